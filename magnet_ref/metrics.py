"""Scores for predicted classes and for ranked links.

The ranking metrics rank each positive against all the negatives, and not against the other positives. A positive
with `above` negatives scoring higher and `tied` scoring the same is equally likely to take any rank from
above + 1 to above + tied + 1. Each metric is its exact mean over those ranks, so a constant score earns what a
random one does.
"""

from typing import Any

import numpy as np

from . import checks
from .data.labels import as_array, labelled

MAX_CLASSES = 10_000  # a confusion matrix of 800 MB


def accuracy(labels: Any, predicted: Any) -> float:
    """The share of predictions that equal their label.

    >>> accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.75
    """
    _, true, guess = encoded(labels, predicted)
    return float(np.mean(true == guess))


def balanced_accuracy(labels: Any, predicted: Any) -> float:
    """The mean, over the classes that occur in `labels`, of the accuracy within that class.

    >>> balanced_accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5
    """
    _, true, guess = encoded(labels, predicted)
    right, sizes = np.bincount(true, weights=true == guess), np.bincount(true)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def confusion_matrix(labels: Any, predicted: Any) -> np.ndarray:
    """C[i, j] counts class i predicted as class j. The classes are those in either argument, sorted.

    >>> confusion_matrix(["a", "a", "a", "b"], ["a", "a", "a", "a"]).tolist()
    [[3, 0], [1, 0]]
    """
    n, true, guess = encoded(labels, predicted)
    if n > MAX_CLASSES:
        raise ValueError(f"labels and predicted hold {n:,} classes, above {MAX_CLASSES:,}; pass classes, not scores")
    return np.bincount(true * n + guess, minlength=n * n).reshape(n, n)


def auc(labels: Any, scores: Any) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative, a tie counting a half.

    >>> auc([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1])
    0.875
    """
    above, tied, negatives = standings(labels, scores)
    return float(1 - np.mean(above + tied / 2) / negatives)


def hits_at_k(labels: Any, scores: Any, k: int) -> float:
    """The share of positives that outscore the k-th best negative. It is 1 if there are fewer than k negatives.

    >>> hits_at_k([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1], k=1)
    0.75
    """
    k = checks.integer("k", k, 1)
    above, tied, negatives = standings(labels, scores)
    return float(np.mean(np.clip((min(k, negatives + 1) - above) / (tied + 1), 0, 1)))


def mrr(labels: Any, scores: Any) -> float:
    """The mean reciprocal rank of the positives.

    >>> mrr([1, 1, 0], [0.9, 0.5, 0.5])  # the second is first or second: (1 + (1 + 1/2)/2)/2
    0.875
    """
    above, tied, negatives = standings(labels, scores)
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, negatives + 2)))  # 1 + 1/2 + … + 1/i
    return float(np.mean((harmonic[above + tied + 1] - harmonic[above]) / (tied + 1)))


def encoded(labels: Any, predicted: Any) -> tuple[int, np.ndarray, np.ndarray]:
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


def standings(labels: Any, scores: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """For each positive, how many negatives score higher and how many tie with it; and the number of negatives."""
    labels, scores = aligned(checks.unmasked("labels", labels), checks.unmasked("scores", scores), "scores")
    if scores.dtype.kind not in "biuf" or np.isnan(scores).any():
        raise ValueError("scores must be real numbers with no NaN; NaN often means that training diverged")
    positive, negative = labels == 1, labels == 0
    if not (positive | negative).all():
        raise ValueError("labels must be 0 or 1 to rank by; for one class against the rest, pass labels == that_class")
    if positive.all() or negative.all():
        raise ValueError(f"labels are all {int(labels[0])}; ranking needs at least one 1 and one 0")
    positives, negatives = np.sort(scores[positive]), np.sort(scores[negative])
    below, not_above = np.searchsorted(negatives, positives, "left"), np.searchsorted(negatives, positives, "right")
    return len(negatives) - not_above, not_above - below, len(negatives)


def aligned(labels: np.ndarray, values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """`labels` and the argument called `name`, which must be non-empty vectors of one length."""
    if labels.ndim != 1 or labels.shape != values.shape or not len(labels):
        raise ValueError(
            f"labels and {name} must be non-empty, one-dimensional and equally long, not of shapes {labels.shape} and "
            f"{values.shape}; pass one value for each label, such as predict(...) or predict_proba(...)[:, 1]"
        )
    return labels, values
