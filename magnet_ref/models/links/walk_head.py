"""The default link head: a pair's own walks, scored by a small network and blended with MagNet's logits.

A product of node vectors tells edges from random pairs well, and a source's ten best targets from its next hundred
badly. What it lacks is the pair's own entry in the powers of the magnetic matrix. Part 6 of `specification.py` states
this head plainly, and `walk_fitting.py` trains it.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ... import checks
from ...backends import Backend, get_backend, get_target_scorer
from ...backends.targets import RANK, PairNetwork, TargetScorer
from ...backends.walks import OF_LENGTH, RANK_SCALE, ROUTE_SCALE, ROUTES
from ...graphs.walks import DEGREE_COLUMNS, STEP_FORWARD, Walks
from ...nn.parameters import Weights
from ...nn.scorer import Scorer, scorer_shapes
from ..saving import require, require_finite

ROWS = 2**15  # scored at a time


@dataclass(frozen=True, eq=False)
class WalkHead:
    """The fitted head. It holds nothing about particular nodes, so it serves any graph."""

    weighted: bool  # whether the walks are also counted with their weights and signs
    tolerance: float  # PageRank's
    log_prevalence: float  # log(edges / unlinked pairs) in the fitted graph
    weights: Weights  # the scorer's
    blend: np.ndarray  # [2, 2 + classes]: for distant and for close pairs, the two weights and each class's bias

    @property
    def classes(self) -> int:
        return self.blend.shape[1] - 2

    def on(self, ops: Backend, A: sp.csr_array) -> "PairScorer":
        """The head at work on a checked graph."""
        ops = on_cpu(ops)
        walks = Walks(ops, A, self.weighted, self.tolerance, self.blend.dtype)
        return PairScorer(self, walks, Scorer(ops, self.weights, self.blend.dtype))

    def check(self, classes: int, dtype: str) -> None:
        """Refuse a loaded head whose parts do not fit each other."""
        checks.flag("weighted", self.weighted)
        checks.number("tolerance", self.tolerance)
        require(math.isfinite(self.log_prevalence), "log_prevalence is not finite")
        width = RANK + 1 + ROUTES * self.weighted + 2 * DEGREE_COLUMNS[self.weighted]  # as in `inputs`
        shapes = {"blend": (2, 2 + classes)} | scorer_shapes(width, classes)
        arrays = {"blend": self.blend} | self.weights
        require({name: array.shape for name, array in arrays.items()} == shapes, "the walk head has the wrong shapes")
        for name, array in arrays.items():
            require_finite(name, array)
            require(array.dtype == dtype, f"{name} is not {dtype}")


@dataclass(frozen=True, eq=False)
class PairScorer:
    """A walk head on one graph."""

    head: WalkHead
    walks: Walks
    scorer: Scorer

    def logits(self, pairs: np.ndarray, from_network: np.ndarray) -> np.ndarray:
        """The blended logits [m, classes] of pairs [m, 2], best sorted by source."""
        routes = self.walks.routes(pairs)
        return blended(self.head.blend, self.from_walks(pairs, routes), from_network, is_close(routes))

    def from_walks(self, pairs: np.ndarray, routes: np.ndarray) -> np.ndarray:
        """The scorer's own logits."""
        weighted = self.walks.weighted_routes(pairs)
        ranks = self.walks.pagerank_at(pairs)
        logits = np.empty((len(pairs), self.head.classes), routes.dtype)
        for start in range(0, len(pairs), ROWS):
            rows = slice(start, start + ROWS)
            X, joined = inputs(self.walks, pairs[rows], routes[rows], weighted[rows], ranks[rows])
            logits[rows] = self.scorer.logits(X, joined)
        return logits

    def of_targets(self, ops: Backend, winner: int, rivals: list[int]) -> TargetScorer:
        """What gives the margins of one class over each rival for every target, less the term for MagNet's own."""
        weights = self.head.weights
        blend = self.head.blend
        classes = np.eye(self.head.classes, dtype=blend.dtype)
        contrast = classes[:, [winner]] - classes[:, rivals]  # turns logits into margins

        hidden = weights["hidden.weight"].T.copy()
        hidden[:, 0] += weights["hidden.bias"]  # the first input is 1
        last = np.concatenate([weights["direct.weight"], weights["output.weight"]]) @ contrast

        distant, close = np.column_stack([blend[:, 0], blend[:, 2:] @ contrast])
        unjoined = distant.copy()  # its hidden units see their biases alone
        unjoined[1:] += distant[0] * (weights["hidden.bias"].clip(min=0) @ weights["output.weight"] @ contrast)

        walks = self.walks
        network = PairNetwork(walks.degrees, hidden, last.T.copy(), np.stack([unjoined, distant, close]))
        return get_target_scorer(ops, walks.walker, walks.steps, walks.tolerance, network)


def inputs(
    walks: Walks, pairs: np.ndarray, routes: np.ndarray, weighted: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scorer's row for each pair, and whether any walk joins the pair."""
    totals = [np.einsum("ij->i", routes[:, OF_LENGTH[length]]) for length in (2, 3)]  # quicker than sum
    counts = np.column_stack([routes, *totals])
    is_edge = routes[:, STEP_FORWARD] > 0
    if is_edge.any():  # training never asks about an edge that is there, so its link is taken as hidden
        weighted = weighted.copy()
        counts[is_edge, OF_LENGTH[1]] = weighted[is_edge, OF_LENGTH[1]] = 0
    columns = [
        np.ones(len(pairs), routes.dtype),
        np.log(1 + ROUTE_SCALE * counts),
        np.log(1 + RANK_SCALE * ranks),
        np.copysign(np.log(1 + ROUTE_SCALE * abs(weighted)), weighted),
        walks.degrees.take(pairs[:, 0], axis=0),
        walks.degrees.take(pairs[:, 1], axis=0),
    ]
    return np.column_stack(columns), is_close(routes) | (ranks > 0)


def is_close(routes: np.ndarray) -> np.ndarray:
    """Whether a walk of at most three steps joins each pair."""
    return np.einsum("ij->i", routes) > 0


def blended(blend: np.ndarray, from_walks: np.ndarray, from_network: np.ndarray, close: np.ndarray) -> np.ndarray:
    """a · from_walks + b · from_network + bias, with one (a, b, bias) for close pairs and another for the rest."""
    own = blend.take(close.view(np.uint8), axis=0)
    return own[:, :1] * from_walks + own[:, 1:2] * from_network + own[:, 2:]


def on_cpu(ops: Backend) -> Backend:
    """Given pairs' walks are counted and scored on the host, even when MagNet runs on a GPU."""
    return ops if ops.xp is np else get_backend("numba")
