"""Label propagation (Zhou et al., 2004): known labels spread along the edges, whichever way those point.

    F = Σₖ (αS)ᵏ Y,  for k = 0, 1, …, steps

S is A + Aᵀ without self-loops, normalised symmetrically. Y has a row for each node, with a known label's weight in the
column of its class. A negative edge passes a label on as evidence against its class.

A vote may follow. Every node that was reached takes its likeliest class, and those labels move one step: V = S Ŷ. Far
more nodes have a guess than a label, so V is steadier than F wherever most guesses are right.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ... import checks
from ...backends import Backend, SparseMatrix
from ...graphs import matrices
from ...graphs.index import ABSENT
from ...nn.blocks import Blocks
from .scores import Scores, class_blocks, likeliest

FLOOR = 0.2  # a class that gets under this share of an even split has about as little evidence as one that gets none
KEPT_BLOCKS = 4  # of F, which a vote reads twice


Move = Callable[[SparseMatrix, np.ndarray], np.ndarray]


class Propagation(NamedTuple):
    """One way to spread labels."""

    alpha: float  # the share that each step passes on
    steps: int
    evenness: float  # each column of F is divided by its sum to this power, so that no class drowns the others
    edge_weights: str  # "keep", "ignore" or "unsigned"
    vote: bool = False  # whether the evidence is the mean of that of F and of V


NEAR = Propagation(alpha=0.5, steps=10, evenness=0.0, edge_weights="unsigned")
FAR = Propagation(alpha=0.9, steps=30, evenness=0.5, edge_weights="ignore", vote=True)


class Seeds(NamedTuple):
    """The labels to spread."""

    rows: np.ndarray
    codes: np.ndarray  # each one's class, numbered from 0
    weights: np.ndarray

    def moved(self, fitted_rows: np.ndarray, fitted_count: int) -> "Seeds":
        """Those whose nodes are in a later graph, at their rows there. See `Fingerprint.fitted_rows`."""
        row_now = np.full(fitted_count, ABSENT)
        old = np.flatnonzero(fitted_rows != ABSENT)
        row_now[fitted_rows[old]] = old
        present = row_now[self.rows] != ABSENT
        return Seeds(row_now[self.rows[present]], self.codes[present], self.weights[present])


class Spreader:
    """A `Propagation` on one graph.

    Examples
    --------
    >>> path = sp.eye_array(4, k=1, format="csr")
    >>> ends = Seeds(rows=np.array([0, 3]), codes=np.array([0, 1]), weights=np.ones(2))
    >>> Spreader(Backend(), path, NEAR).scores(ends, classes=2)(slice(0, 2)).argmax(axis=1).tolist()
    [0, 0, 1, 1]
    """

    def __init__(self, ops: Backend, A: sp.csr_array, propagation: Propagation) -> None:
        self.ops = ops
        self.nodes = A.shape[0]
        self.propagation = propagation
        S = undirected(A, propagation.edge_weights)
        degrees = matrices.row_sums(matrices.with_values(S, abs(S.data)))
        S = matrices.normalised(S, degrees, degrees)
        self.signed = self.unsigned = self.on_backend(S, propagation.alpha * S.data)
        if matrices.is_signed(S):
            self.unsigned = self.on_backend(S, propagation.alpha * abs(S.data))

    def on_backend(self, S: sp.csr_array, values: np.ndarray) -> SparseMatrix:
        return Blocks(self.ops, matrices.with_values(S, values), np.float32)[S.shape]

    def spread(self, M: SparseMatrix, Y: np.ndarray) -> np.ndarray:
        """Σₖ Mᵏ Y by Horner's rule, for Y [nodes, …]."""
        start = self.ops.asarray(Y.reshape(self.nodes, 1, -1), np.float32)
        F = start
        for _ in range(self.propagation.steps):
            F = self.ops.propagate(M, F, plus=start)
        return self.ops.to_numpy(F).reshape(Y.shape)

    def step(self, M: SparseMatrix, Y: np.ndarray) -> np.ndarray:
        """M Y."""
        moved = self.ops.propagate(M, self.ops.asarray(Y.reshape(self.nodes, 1, -1), np.float32))
        return self.ops.to_numpy(moved).reshape(Y.shape)

    def scores(self, seeds: Seeds, classes: int) -> Scores:
        """Evidence like a logit: about the logarithm of each class's share of a node's row of F, and 0 for no share."""
        of_classes = self.scores_together([seeds], classes)
        return lambda columns: of_classes(columns)[:, 0]

    def scores_together(self, sets: list[Seeds], classes: int) -> Scores:
        """`scores` [nodes, sets, classes] from several sets of labels, which costs little more than from one."""
        spread, reached = self.evidence(self.spread, sets, classes)
        if not self.propagation.vote:
            return spread
        kept = lru_cache(KEPT_BLOCKS)(lambda start, stop: spread(slice(start, stop)))
        blocks = class_blocks(self.nodes * len(sets), classes)
        guesses, _ = likeliest(((columns, kept(columns.start, columns.stop)) for columns in blocks), chances=False)
        voters = []
        for i, seeds in enumerate(sets):
            guesses[seeds.rows, i] = seeds.codes
            rows = np.flatnonzero(reached[:, i])
            voters.append(Seeds(rows, guesses[rows, i], np.ones(len(rows))))
        votes, _ = self.evidence(self.step, voters, classes)
        return lambda columns: (kept(columns.start, columns.stop) + votes(columns)) / 2

    def evidence(self, move: Move, sets: list[Seeds], classes: int) -> tuple[Scores, np.ndarray]:
        """The scores once the labels have been moved, and whether any reached a node, as [nodes, sets]."""
        sets = [seeds._replace(weights=seeds.weights / (seeds.weights.max(initial=0) or 1)) for seeds in sets]
        if self.propagation.evenness:
            influence = move(self.unsigned, np.ones(self.nodes))  # what a label adds to its column, as S is symmetric
            sets = [evened(seeds, influence, self.propagation.evenness) for seeds in sets]
        all_classes = np.zeros((self.nodes, len(sets), 1), np.float32)
        for i, seeds in enumerate(sets):
            all_classes[seeds.rows, i, 0] = seeds.weights
        totals = move(self.unsigned, all_classes)
        reached = totals[:, :, 0] > 0
        totals[~reached] = 1

        def of_classes(columns: slice) -> np.ndarray:
            Y = np.zeros((self.nodes, len(sets), columns.stop - columns.start), np.float32)
            for i, seeds in enumerate(sets):
                wanted = (columns.start <= seeds.codes) & (seeds.codes < columns.stop)
                Y[seeds.rows[wanted], i, seeds.codes[wanted] - columns.start] = seeds.weights[wanted]
            shares = move(self.signed, Y) / totals
            return np.arcsinh(shares * (classes / FLOOR))  # like a logarithm, but odd

        return of_classes, reached


def evened(seeds: Seeds, influence: np.ndarray, power: float) -> Seeds:
    """The seeds with weights that divide each class's column by its sum to this power."""
    sums = np.bincount(seeds.codes, seeds.weights * influence[seeds.rows])
    return seeds._replace(weights=seeds.weights / np.where(sums > 0, sums, 1)[seeds.codes] ** power)


def undirected(A: sp.csr_array, edge_weights: str) -> sp.csr_array:
    """A + Aᵀ without self-loops, or only the signs of that, or only where it has entries."""
    A = matrices.unweighted(A) if edge_weights == "unsigned" else A
    S = A + A.T.tocsr()
    S.data[matrices.rows_of(S) == S.indices] = 0
    S = checks.canonical(S)
    return S if edge_weights == "keep" else matrices.signs(S)
