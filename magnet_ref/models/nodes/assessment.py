"""How good a node classifier's answers are: its whole fit is tested on folds of the labels, beside simpler methods."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ... import metrics
from ...backends import Backend, get_backend
from ...data import labels
from .folds import FOLDS, deal
from .propagation import NEAR, Seeds, Spreader
from .scores import class_blocks, likeliest

BASELINE = NEAR._replace(steps=50)
ENOUGH = 200  # folds are tested in turn until this many labels have been
Z_INTERVAL = 1.96  # standard errors, for 95% on both sides
Z_BETTER = 1.645  # and on one

Method = Callable[[np.ndarray], np.ndarray]  # from the rows whose labels it may learn from, to a label for every node


class Tested(NamedTuple):
    """Some labels, and what each method made of them without having seen them. "model" is the one on trial."""

    truth: np.ndarray
    guesses: dict[str, np.ndarray]

    def scores(self, method: str) -> dict[str, float]:
        guesses = self.guesses[method]
        return {
            "accuracy": metrics.accuracy(self.truth, guesses),
            "balanced_accuracy": metrics.balanced_accuracy(self.truth, guesses),
        }

    def recalls(self) -> dict[Hashable, tuple[int, int]]:
        """For each class, from the commonest down, how many of its labels the model found, and of how many."""
        classes, codes = labels.encode(self.truth)
        sizes = np.bincount(codes)
        found = np.bincount(codes[self.guesses["model"] == self.truth], minlength=len(sizes))
        names = classes.tolist()
        return {names[i]: (int(found[i]), int(sizes[i])) for i in np.argsort(-sizes, kind="stable")}

    def beats(self, method: str, is_balanced: bool) -> bool:
        """Whether the model is ahead of `method` by more than chance, in accuracy or in balanced accuracy.

        >>> truth = np.arange(20) % 2
        >>> Tested(truth, {"model": truth, "zeros": 0 * truth}).beats("zeros", is_balanced=False)
        True
        """
        gains = (self.guesses["model"] == self.truth).astype(float) - (self.guesses[method] == self.truth)
        if is_balanced:
            _, codes = labels.encode(self.truth)
            gains /= np.bincount(codes)[codes]
        return bool(gains.sum() > Z_BETTER * np.linalg.norm(gains))


def cross_test(
    methods: dict[str, Method], y: np.ndarray, known: np.ndarray, folds: int | None, rng: np.random.Generator
) -> Tested:
    """Every method on the same `folds` fifths of the `known` rows, or by default on `ENOUGH` of them."""
    _, codes = labels.encode(y[known])
    fold_of = deal(codes, FOLDS, rng)
    if np.bincount(codes).max() == 1:  # every label would be missed
        folds = 0
    rows = known[:0]
    guesses = dict.fromkeys(methods, y[:0])
    for fold in range(min(FOLDS if folds is None else folds, len(known))):
        if folds is None and len(rows) >= ENOUGH:
            break
        train = known[fold_of != fold]
        held = known[fold_of == fold]
        rows = np.concatenate([rows, held])
        is_trivial = len(np.unique(codes[fold_of != fold])) < 2
        for name, method in methods.items():
            guess = np.full(len(held), y[train[0]], y.dtype) if is_trivial else method(train)[held]
            guesses[name] = np.concatenate([guesses[name], guess])
    return Tested(y[rows], guesses)


def interval(accuracy: float, tested: int, labelled: int, unlabelled: int) -> tuple[float, float]:
    """A 95% interval for the accuracy on the unlabelled nodes. It is Wilson's, for fewer trials than were `tested`.

    Tested labels are not independent, since each trained the fits that tested the others. That up to doubles the
    variance. The unlabelled nodes are themselves only a sample, which adds theirs.

    >>> [round(end, 2) for end in interval(0.8, tested=100, labelled=100, unlabelled=1000)]
    [0.67, 0.89]
    """
    trials = 1 / ((1 + tested / labelled) / tested + (1 / unlabelled if unlabelled else 0))
    z = Z_INTERVAL
    middle = trials * accuracy + z**2 / 2
    half = z * math.sqrt(trials * accuracy * (1 - accuracy) + z**2 / 4)
    return max((middle - half) / (trials + z**2), 0.0), min((middle + half) / (trials + z**2), 1.0)


def commonest(known: np.ndarray) -> Hashable:
    """The class with the most labels."""
    classes, codes = labels.encode(known)
    return classes.tolist()[np.bincount(codes).argmax()]


def label_propagation(
    A: sp.csr_array, y: np.ndarray, known: np.ndarray, backend: str | Backend = "auto", signed: bool = False
) -> np.ndarray:
    """Each node's class by plain label propagation from the rows `known`. One that none reaches gets the commonest.

    >>> path = sp.eye_array(4, k=1, format="csr")
    >>> label_propagation(path, np.array(list("a??b")), np.array([0, 3]), "numpy").tolist()
    ['a', 'a', 'b', 'b']
    """
    classes, codes = labels.encode(y[known])
    by_size = np.argsort(-np.bincount(codes), kind="stable")  # since a tie goes to the first class
    seeds = Seeds(known, np.argsort(by_size)[codes], np.ones(len(known)))
    propagation = BASELINE._replace(edge_weights="ignore") if signed else BASELINE
    scores = Spreader(get_backend(backend), A, propagation).scores(seeds, len(classes))
    best, _ = likeliest((columns, scores(columns)) for columns in class_blocks(len(y), len(classes)))
    return classes[by_size[best]]
