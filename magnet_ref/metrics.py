"""Scores for predicted classes and for ranked links.

The ranking metrics rank each positive against all the negatives, and not against the other positives. A positive
with `above` negatives scoring higher and `tied` scoring the same is equally likely to take any rank from
above + 1 to above + tied + 1. Each metric is its exact mean over those ranks, so a constant score earns what a
random one does.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .data.labels import as_array, labelled

__all__ = [
    "accuracy",
    "auc",
    "balanced_accuracy",
    "confusion_matrix",
    "hits_at_k",
    "macro_f1",
    "mrr",
    "precision_at_k",
    "recall_at_k",
]

Nodes = Sequence[Hashable] | np.ndarray  # by row or by id
Rows = Sequence[Nodes] | np.ndarray

MAX_CLASSES = 10_000  # a confusion matrix of 800 MB


def accuracy(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The share of predictions that equal their label.

    Parameters
    ----------
    labels, predicted : [m]
        The true and the predicted classes: numbers, text or any sortable values.

    Examples
    --------
    >>> accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.75
    """
    _, true, guess = encoded(labels, predicted)
    return float(np.mean(true == guess))


def balanced_accuracy(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The mean, over the classes that occur in `labels`, of the accuracy within that class.

    Parameters
    ----------
    labels, predicted : [m]
        The true and the predicted classes: numbers, text or any sortable values.

    Examples
    --------
    >>> balanced_accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5
    """
    _, true, guess = encoded(labels, predicted)
    right = np.bincount(true, weights=true == guess)
    sizes = np.bincount(true)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def macro_f1(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The mean, over the classes in either argument, of F1 = 2 · right / (its labels + its predictions).

    Parameters
    ----------
    labels, predicted : [m]
        The true and the predicted classes: numbers, text or any sortable values.

    Examples
    --------
    >>> macro_f1([1, 1, 1, 0, 0], [1, 1, 1, 1, 1])
    0.375
    """
    n, true, guess = encoded(labels, predicted)
    right = np.bincount(true, weights=true == guess, minlength=n)
    return float(np.mean(2 * right / (np.bincount(true, minlength=n) + np.bincount(guess, minlength=n))))


def confusion_matrix(labels: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    """C[i, j] counts class i predicted as class j. The classes are those in either argument, sorted.

    Parameters
    ----------
    labels, predicted : [m]
        The true and the predicted classes: numbers, text or any sortable values.

    Examples
    --------
    >>> confusion_matrix(["a", "a", "a", "b"], ["a", "a", "a", "a"]).tolist()
    [[3, 0], [1, 0]]
    """
    n, true, guess = encoded(labels, predicted)
    if n > MAX_CLASSES:
        raise ValueError(f"labels and predicted hold {n:,} classes, above {MAX_CLASSES:,}; pass classes, not scores")
    return np.bincount(true * n + guess, minlength=n * n).reshape(n, n)


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative, a tie counting a half.

    Parameters
    ----------
    labels : [m]
        1 for a positive, and 0 for a negative.
    scores : [m]
        Higher for a likelier positive.

    Examples
    --------
    >>> auc([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1])
    0.875
    """
    above, tied, negatives = standings(labels, scores)
    return float(1 - np.mean(above + tied / 2) / negatives)


def hits_at_k(labels: ArrayLike, scores: ArrayLike, k: int) -> float:
    """The share of positives that outscore the k-th best negative. It is 1 if there are fewer than k negatives.

    Parameters
    ----------
    labels : [m]
        1 for a positive, and 0 for a negative.
    scores : [m]
        Higher for a likelier positive.
    k : int

    Examples
    --------
    >>> hits_at_k([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1], k=1)
    0.75
    """
    k = checks.integer("k", k, 1)
    above, tied, negatives = standings(labels, scores)
    return float(np.mean(np.clip((min(k, negatives + 1) - above) / (tied + 1), 0, 1)))


def mrr(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean reciprocal rank of the positives.

    Parameters
    ----------
    labels : [m]
        1 for a positive, and 0 for a negative.
    scores : [m]
        Higher for a likelier positive.

    Examples
    --------
    >>> mrr([1, 1, 0], [0.9, 0.5, 0.5])  # the second is first or second: (1 + (1 + 1/2)/2)/2
    0.875
    """
    above, tied, negatives = standings(labels, scores)
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, negatives + 2)))  # 1 + 1/2 + … + 1/i
    return float(np.mean((harmonic[above + tied + 1] - harmonic[above]) / (tied + 1)))


def recall_at_k(edges: Rows, sources: Nodes, targets: Rows) -> float:
    """The share of a source's missing edges that is among its targets, as a mean over the sources that have any.

    Parameters
    ----------
    edges : [m, 2]
        The missing edges (u, v).
    sources : [s]
    targets : [s, k]
        As from `LinkPredictor.recommend`.

    Examples
    --------
    >>> recall_at_k([("ann", "bob"), ("ann", "cy")], ["ann"], [["bob", "di", "ed", "flo"]])
    0.5
    """
    hits, wanted = hits_and_wanted(edges, sources, targets)
    if not wanted.any():
        raise ValueError("no source has a missing edge to find; take the sources from the first column of edges")
    return float(np.mean(hits[wanted > 0] / wanted[wanted > 0]))


def precision_at_k(edges: Rows, sources: Nodes, targets: Rows) -> float:
    """The share of the targets that are missing edges.

    Parameters
    ----------
    edges, sources, targets
        As for `recall_at_k`.

    Examples
    --------
    >>> precision_at_k([("ann", "bob"), ("ann", "cy")], ["ann"], [["bob", "di", "ed", "flo"]])
    0.25
    """
    hits, _ = hits_and_wanted(edges, sources, targets)
    return float(hits.mean() / len(targets[0]))


def hits_and_wanted(edges: Any, sources: Any, targets: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each source, how many of its missing edges are among its targets, and how many it has."""
    edges, sources, targets = (each.tolist() if hasattr(each, "tolist") else each for each in (edges, sources, targets))
    if len(sources) != len(targets) or not len(targets) or not len(targets[0]):
        raise ValueError(f"targets must have a row for each of the {len(sources):,} sources, and a target or more")
    missing = defaultdict(set)
    for source, target in edges:
        missing[source].add(target)
    hits = [len(missing[source].intersection(row)) for source, row in zip(sources, targets, strict=True)]
    return np.array(hits), np.array([len(missing[source]) for source in sources])


def encoded(labels: ArrayLike, predicted: ArrayLike) -> tuple[int, np.ndarray, np.ndarray]:
    """The number of classes, and both arguments as positions among the sorted classes."""
    both = aligned(as_array(labels), as_array(predicted), "predicted")
    kinds = {array.dtype.kind for array in both}
    alike = len(kinds) == 1 or kinds <= set("biuf")  # otherwise NumPy would turn 1 into "1"
    try:
        classes, codes = np.unique(np.concatenate(both, dtype=None if alike else object), return_inverse=True)
    except TypeError as error:
        raise ValueError(
            "labels and predicted must hold one sortable kind of value, such as numbers or strings, with none "
            "missing; convert them alike and leave out unlabelled entries"
        ) from error
    if not labelled(classes).all():
        raise ValueError("labels or predicted contains -1, None or NaN, which mean unlabelled; leave those entries out")
    return len(classes), codes[: len(both[0])], codes[len(both[0]) :]


def standings(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray, int]:
    """For each positive, how many negatives score higher and how many tie with it; and the number of negatives."""
    labels, scores = aligned(checks.unmasked("labels", labels), checks.unmasked("scores", scores), "scores")
    if scores.dtype.kind not in "biuf" or np.isnan(scores).any():
        raise ValueError("scores must be real numbers with no NaN; NaN often means that training diverged")
    positive = labels == 1
    negative = labels == 0
    if not (positive | negative).all():
        raise ValueError("labels must be 0 or 1 to rank by; for one class against the rest, pass labels == that_class")
    if positive.all() or negative.all():
        raise ValueError(f"labels are all {int(labels[0])}; ranking needs at least one 1 and one 0")
    positives = np.sort(scores[positive])
    negatives = np.sort(scores[negative])
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return len(negatives) - not_above, not_above - below, len(negatives)


def aligned(labels: np.ndarray, values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """`labels` and the argument called `name`, which must be non-empty vectors of one length."""
    if labels.ndim != 1 or labels.shape != values.shape or not len(labels):
        raise ValueError(
            f"labels and {name} must be non-empty, one-dimensional and equally long, not of shapes {labels.shape} and "
            f"{values.shape}; pass one value for each label, such as predict(...) or predict_proba(...)[:, 1]"
        )
    return labels, values
