"""Which labels a node classifier trains on, and which it holds out to judge its candidates by."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import labels
from .propagation import Seeds

FOLDS = 5
MANY_LABELS = 500  # from here on, one fold holds out enough
MOST_HELD_OUT = 5000
MOST_SCORES = 2**22  # held-out labels times classes; beyond that, a sample of the labels is scored

ClassWeights = Callable[[np.ndarray], np.ndarray]  # from some labels' codes to their weights, which sum to 1


class Fold(NamedTuple):
    """One training run's view of `Folds.rows`."""

    weights: np.ndarray  # in the loss, of the leading rows; 0 for any among them that is held out
    held: slice
    held_weights: np.ndarray
    scored: np.ndarray  # the held-out labels whose logits are kept

    @property
    def size(self) -> int:
        """How many labels it trains on."""
        return len(self.weights) - len(self.weights[self.held]) or len(self.weights)


@dataclass(frozen=True, eq=False)
class Folds:
    """Labelled nodes, ordered so that what each fold holds out is a slice of them."""

    rows: np.ndarray
    codes: np.ndarray  # each one's class, numbered from 0
    classes: int
    folds: list[Fold]
    final: Fold  # what the finished model may learn from

    @classmethod
    def given(cls, rows: np.ndarray, codes: np.ndarray, train: int, classes: int, weigh: ClassWeights) -> "Folds":
        """The first `train` labels train, and the others only ever validate. Without any, the first serve for both."""
        held = slice(train, len(rows)) if train < len(rows) else slice(0, train)
        step = math.ceil((held.stop - held.start) * classes / MOST_SCORES)
        fold = Fold(weigh(codes[:train]), held, weigh(codes[held]), np.arange(held.start, held.stop, step))
        return cls(rows, codes, classes, [fold], final=fold)

    @classmethod
    def drawn(
        cls, rows: np.ndarray, codes: np.ndarray, classes: int, weigh: ClassWeights, rng: np.random.Generator
    ) -> "Folds":
        """Up to five folds of few labels, or one of many. Every label trains in the end.

        >>> even = lambda codes: np.full(len(codes), 1 / len(codes))
        >>> few = Folds.drawn(np.arange(10), np.arange(10) % 2, 2, even, np.random.default_rng(0))
        >>> [sorted(few.codes[fold.held].tolist()) for fold in few.folds]
        [[0, 1], [0, 1], [0, 1], [0, 1], [0, 1]]
        """
        count = np.bincount(codes).max().clip(2, FOLDS)  # so that with two labels a class, a fold leaves one of each
        count = max(count, math.ceil(len(rows) / MOST_HELD_OUT))
        fold_of = deal(codes, count, rng)
        order = np.argsort(fold_of if len(rows) < MANY_LABELS else fold_of == 0, kind="stable")
        rows = rows[order]
        codes = codes[order]
        weights = weigh(codes)
        final = Fold(weights, slice(0, 1), np.ones(1), np.arange(0))  # it is not judged, so any one label will do
        if len(rows) >= MANY_LABELS:
            one = cls.given(rows, codes, int(np.count_nonzero(fold_of)), classes, weigh)
            return cls(rows, codes, classes, one.folds, final)
        ends = np.bincount(fold_of).cumsum().tolist()
        folds = [without(slice(start, stop), codes, weights) for start, stop in zip([0, *ends], ends, strict=False)]
        return cls(rows, codes, classes, folds, final)

    def seeds(self, fold: Fold) -> Seeds:
        """The labels that this fold trains on."""
        used = np.flatnonzero(fold.weights)
        return Seeds(self.rows[used], self.codes[used], fold.weights[used])

    def held_out(self, count: int) -> "HeldOut":
        """The scored labels of the first `count` folds."""
        folds = self.folds[:count]
        codes = np.concatenate([self.codes[fold.scored] for fold in folds])
        weights = np.concatenate([fold.held_weights[fold.scored - fold.held.start] for fold in folds])
        fair = np.concatenate([np.isin(self.codes[fold.scored], self.seeds(fold).codes) for fold in folds])
        return HeldOut(codes, weights / (weights.mean() or 1), fair)


class HeldOut(NamedTuple):
    """The answers against which held-out logits are scored."""

    codes: np.ndarray
    weights: np.ndarray  # 1 on average
    fair: np.ndarray  # whether the fold had any label of that class to learn from

    def accuracy(self, logits: np.ndarray) -> float:
        return float(np.mean(self.weights * (logits.argmax(axis=1) == self.codes)))


def deal(codes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold from 0 to `count` − 1 for each label, dealing out every class evenly.

    A class's only label is held out too. It is sure to be missed, and so stands for the classes that have no label.
    """
    fold_of = labels.folds(codes, count, rng)
    alone = rng.permutation(np.flatnonzero(fold_of < 0))
    fold_of[alone] = np.arange(len(codes) - len(alone), len(codes)) % count
    return fold_of


def without(held: slice, codes: np.ndarray, weights: np.ndarray) -> Fold:
    """The fold that holds these labels out. The rest of each class takes over their weight.

    Otherwise a held-out label's class would always be the rarer in training, and would be predicted too seldom.
    """
    rest = weights.copy()
    rest[held] = 0
    left = np.bincount(codes, rest)
    rest *= (np.bincount(codes, weights) / np.where(left > 0, left, 1))[codes]
    return Fold(
        rest / (rest.sum() or 1),
        held,
        weights[held] * len(weights) / len(weights[held]),
        np.arange(held.start, held.stop),
    )
