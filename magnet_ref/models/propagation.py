"""Label propagation (Zhou et al., 2004): known labels spread along the edges, whichever way those point.

    F = Σₖ (αS)ᵏ Y,  for k = 0, 1, …, steps

S is A + Aᵀ without self-loops, normalised symmetrically. Y has a row for each node, with a known label's weight in the
column of its class. A negative edge passes a label on as evidence against its class.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import Backend, SparseMatrix
from ..graphs import matrices
from ..graphs.index import ABSENT
from ..nn.blocks import Blocks

FLOOR = 0.2  # a class that gets under this share of an even split has about as little evidence as one that gets none

Scores = Callable[[slice], np.ndarray]  # from a run of classes to their scores [nodes, that many]


class Propagation(NamedTuple):
    """One way to spread labels."""

    alpha: float  # the share that each step passes on
    steps: int
    evenness: float  # each column of F is divided by its sum to this power, so that no class drowns the others
    edge_weights: str  # "keep", "ignore" or "unsigned"


NEAR = Propagation(alpha=0.5, steps=10, evenness=0.0, edge_weights="unsigned")
FAR = Propagation(alpha=0.9, steps=30, evenness=0.5, edge_weights="ignore")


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
        self.steps = propagation.steps
        self.evenness = propagation.evenness
        S = undirected(A, propagation.edge_weights)
        degrees = matrices.row_sums(matrices.with_values(S, abs(S.data)))
        S = matrices.normalised(S, degrees, degrees)
        self.signed = self.unsigned = self.on_backend(S, propagation.alpha * S.data)
        if matrices.is_signed(S):
            self.unsigned = self.on_backend(S, propagation.alpha * abs(S.data))
        if self.evenness:  # since S is symmetric, this is how much a label at each node adds to its column's sum
            self.influence = self.spread(self.unsigned, np.ones(self.nodes))

    def on_backend(self, S: sp.csr_array, values: np.ndarray) -> SparseMatrix:
        return Blocks(self.ops, matrices.with_values(S, values), np.float32)[S.shape]

    def spread(self, M: SparseMatrix, Y: np.ndarray) -> np.ndarray:
        """Σₖ Mᵏ Y by Horner's rule, for Y [nodes, …]."""
        start = self.ops.asarray(Y.reshape(self.nodes, 1, -1), np.float32)
        F = start
        for _ in range(self.steps):
            F = self.ops.propagate(M, F, plus=start)
        return self.ops.to_numpy(F).reshape(Y.shape)

    def scores(self, seeds: Seeds, classes: int) -> Scores:
        """Evidence like a logit: about the logarithm of each class's share of a node's row of F, and 0 for no share."""
        of_classes = self.scores_together([seeds], classes, slice(None))
        return lambda columns: of_classes(columns)[:, 0]

    def scores_together(self, sets: list[Seeds], classes: int, rows: slice | np.ndarray) -> Scores:
        """`scores` [rows, sets, classes] from several sets of labels, which costs little more than from one."""
        sets = [self.evened(seeds, classes) for seeds in sets]
        all_classes = np.zeros((self.nodes, len(sets), 1), np.float32)
        for i, seeds in enumerate(sets):
            all_classes[seeds.rows, i, 0] = seeds.weights
        totals = self.spread(self.unsigned, all_classes)[rows]
        totals[totals == 0] = 1

        def of_classes(columns: slice) -> np.ndarray:
            Y = np.zeros((self.nodes, len(sets), columns.stop - columns.start), np.float32)
            for i, seeds in enumerate(sets):
                wanted = (columns.start <= seeds.codes) & (seeds.codes < columns.stop)
                Y[seeds.rows[wanted], i, seeds.codes[wanted] - columns.start] = seeds.weights[wanted]
            shares = self.spread(self.signed, Y)[rows] / totals
            return np.arcsinh(shares * (classes / FLOOR))  # like a logarithm, but odd

        return of_classes

    def evened(self, seeds: Seeds, classes: int) -> Seeds:
        """The seeds with the weights that divide each column of F by its sum to the power `evenness`."""
        weights = seeds.weights / (seeds.weights.max(initial=0) or 1)
        if self.evenness:
            sums = np.bincount(seeds.codes, weights * self.influence[seeds.rows], classes)
            weights /= sums[seeds.codes] ** self.evenness
        return seeds._replace(weights=weights)


def undirected(A: sp.csr_array, edge_weights: str) -> sp.csr_array:
    """A + Aᵀ without self-loops, or only the signs of that, or only where it has entries."""
    A = matrices.unweighted(A) if edge_weights == "unsigned" else A
    S = A + A.T.tocsr()
    S.data[matrices.rows_of(S) == S.indices] = 0
    S = checks.canonical(S)
    return S if edge_weights == "keep" else matrices.signs(S)
