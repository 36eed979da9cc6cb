"""The walk head on every target of some sources, in dense arrays on any backend. `cpu/targets.py` makes it fast.

`models/links/walk_head.py` is the same head on given pairs. Here an array has a row for each node and a column for
each source, so that a step of all the walks is one sparse product.
"""

from typing import NamedTuple

import numpy as np

from .plain import Array, Backend, SparseMatrix
from .walks import CONTINUES, OF_LENGTH, RANK_SCALE, ROUNDS, ROUTE_SCALE, ROUTES, Walker

# The inputs are a 1, the routes, their totals for two steps and for three, PageRank, any weighted routes, and then the
# degrees of the source and of the target.
RANK = 1 + ROUTES + 2
UNJOINED, DISTANT, CLOSE = range(3)  # no counted walk joins the pair; only PageRank does; one of three steps does


class PairNetwork(NamedTuple):
    """The walk head's weights, arranged for every target at once."""

    degrees: Array  # [nodes, columns]
    hidden: Array  # [units, inputs], which only a joined pair reaches
    last: Array  # [outputs, inputs + units]
    blend: Array  # [3, 1 + outputs]: for each kind of pair, a factor and then each output's bias


class TargetScorer:
    """Scores on the links of `walker`. `steps` [1 or 2, entries, 2] are the plain ones, and any weighted ones."""

    cost = 8  # its memory for a pair, in units of what ranking needs in any case

    def __init__(self, ops: Backend, walker: Walker, steps: np.ndarray, tolerance: float, network: PairNetwork) -> None:
        def matrix(values: np.ndarray) -> SparseMatrix:
            M = walker.with_values(values)
            indices = ops.asarray(M.indices, np.int32)
            return ops.operator(ops.asarray(M.data), indices, ops.asarray(M.indptr, np.int32), M.shape)

        self.ops = ops
        self.dtype = walker.dtype
        self.tolerance = tolerance
        self.network = PairNetwork(*map(ops.asarray, network))
        self.moves = [(matrix(each[:, 1]), matrix(each[:, 0])) for each in steps]  # a column steps forwards by Nᵀ
        self.spread = matrix(np.full(walker.links.nnz, CONTINUES, self.dtype))
        self.neighbours = ops.asarray(np.maximum(np.diff(walker.links.indptr), 1)[:, None, None], self.dtype)

    def __call__(self, sources: Array) -> tuple[Array, Array]:
        """The outputs [outputs, sources, nodes], and which pairs [sources, nodes] are close.

        Where the source has an edge already, the outputs mean nothing.
        """
        xp = self.ops.xp
        _, hidden, last, blend = self.network
        X = self.inputs(sources)
        shape = X.shape[1], len(sources)
        X = X.reshape(len(X), -1)
        close = X[1:RANK].max(axis=0) > 0
        joined = close | (X[RANK] > 0)

        H = hidden @ X
        xp.maximum(H, 0, out=H)
        z = last[:, : len(X)] @ X + (last[:, len(X) :] @ H) * joined
        as_kind = [row[0] * z + row[1:, None] for row in blend]
        outputs = xp.where(close, as_kind[CLOSE], xp.where(joined, as_kind[DISTANT], as_kind[UNJOINED]))
        return outputs.reshape(len(last), *shape).transpose(0, 2, 1), close.reshape(shape).T

    def inputs(self, sources: Array) -> Array:
        """The network's inputs [inputs, nodes, 1, sources]."""
        ops = self.ops
        xp = ops.xp
        degrees = self.network.degrees
        nodes, columns = degrees.shape
        start = ops.zeros((nodes, 1, len(sources)), self.dtype)
        start[sources, 0, xp.arange(len(sources))] = 1

        X = ops.empty((self.network.hidden.shape[1], *start.shape), self.dtype)
        X[0] = 1
        counts = X[1:RANK]
        self.count(self.moves[0], ROUTE_SCALE * start, counts)
        counts[ROUTES] = counts[OF_LENGTH[2]].sum(axis=0)
        counts[ROUTES + 1] = counts[OF_LENGTH[3]].sum(axis=0)
        xp.log1p(counts, out=counts)
        X[RANK] = xp.log1p(RANK_SCALE * self.pagerank(start))

        if len(self.moves) > 1:
            weighted = X[RANK + 1 : RANK + 1 + ROUTES]
            self.count(self.moves[1], ROUTE_SCALE * start, weighted)
            for route in weighted:
                route[...] = xp.sign(route) * xp.log1p(abs(route))

        X[-2 * columns : -columns] = degrees[sources].T[:, None, None, :]
        X[-columns:] = degrees.T[:, :, None, None]
        return X

    def count(self, moves: tuple[SparseMatrix, SparseMatrix], start: Array, routes: Array) -> None:
        """Fill in the `routes`. A step forwards takes route r to 2r + 2, and one backwards to 2r + 3."""
        for route in range(ROUTES):
            shorter = start if route < 2 else routes[route // 2 - 1]
            self.ops.propagate(moves[route % 2], shorter, out=routes[route])

    def pagerank(self, start: Array) -> Array:
        """As `Walker.pagerank_at`, from a mass of 1 at each source."""
        held = arrived = start
        for _ in range(ROUNDS):
            moved = held * (held > self.tolerance * self.neighbours)
            if not moved.any():
                break
            passed = self.ops.propagate(self.spread, moved / self.neighbours)
            held = held - moved + passed
            arrived = arrived + passed
        return arrived
