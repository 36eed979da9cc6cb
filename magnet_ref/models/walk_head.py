"""The default link head: a pair's own walks, scored by a small network and blended with MagNet's logits.

A product of node vectors tells edges from random pairs well, and a source's ten best targets from its next hundred
badly. The walks between the two nodes are the other way round. MagNet remembers the edges that it was trained on, so
the two are trained apart, and the validation links, which neither has seen, decide how to blend them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import Backend, get_backend
from ..backends.walks import ROUTES
from ..data import splits
from ..data.splits import TASKS, LabelledPairs
from ..graphs.walks import BACKWARD, DEGREE_COLUMNS, OF_LENGTH, Walks
from ..nn.parameters import Weights
from ..nn.scorer import BATCH, Scorer, scorer_shapes, train_scorer
from .saving import require, require_finite
from .walk_examples import MOST_WORK, WalkExamples, draw_examples, hidden_edges, unlinked_count
from .work import Progress

MOST_FOLDS = 20
ENOUGH_EXAMPLES = 100_000
NEGATIVES = 12  # drawn for each hidden edge
MOST_STEPS = 4000  # of Adam
MOST_PASSES = 50  # over the examples, which is fewer steps on a small graph

PAGERANK_WORK = 2e8  # its tolerance is the number of nodes over this, so that any graph's sources cost alike in all
NO_PAGERANK = 1.0  # a tolerance at which nothing moves, for the tasks in which the two nodes are known to be linked
ROUTE_SCALE = 1e3  # a count x enters as log(1 + scale · x)
RANK_SCALE = 1e6
ROWS = 2**15  # scored at a time

BLEND_NEGATIVES = 60  # for each validation edge, since those are few
BLEND_START = [(0.8, 0.3), (1.0, 0.0)]  # the weights of the walks and of MagNet, for distant and for close pairs
BLEND_PRIOR = 5.0  # the L2 penalty for leaving them

NetworkLogits = Callable[[np.ndarray], np.ndarray]  # from pairs [m, 2] to [m, classes]


@dataclass(frozen=True, eq=False)
class WalkHead:
    """The fitted head. It holds nothing about particular nodes, so it serves any graph."""

    weighted: bool  # whether the walks are also counted with their weights and signs
    tolerance: float  # PageRank's
    log_prevalence: float  # log(edges / unlinked pairs) in the fitted graph
    weights: Weights  # the scorer's
    blend: np.ndarray  # [2, 2 + classes]: for distant and for close pairs, the two weights and each class's bias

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
        width = 1 + ROUTES + 2 + 1 + ROUTES * self.weighted + 2 * DEGREE_COLUMNS[self.weighted]  # as in `inputs`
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

    def logits(self, pairs: np.ndarray, from_network: np.ndarray, ranks: np.ndarray | None = None) -> np.ndarray:
        """The blended logits [m, classes] of pairs [m, 2], best sorted by source. Their PageRank may be given."""
        routes = self.walks.routes(pairs)
        return blended(self.head.blend, self.from_walks(pairs, routes, ranks), from_network, is_close(routes))

    def from_walks(self, pairs: np.ndarray, routes: np.ndarray, ranks: np.ndarray | None = None) -> np.ndarray:
        """The scorer's own logits."""
        ranks = self.walks.pagerank_at(pairs) if ranks is None else ranks
        return self.from_counts(pairs, routes, self.walks.weighted_routes(pairs), ranks)

    def from_counts(self, pairs: np.ndarray, routes: np.ndarray, weighted: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        logits = np.empty((len(pairs), self.head.blend.shape[1] - 2), routes.dtype)
        for start in range(0, len(pairs), ROWS):
            rows = slice(start, start + ROWS)
            X, joined = inputs(self.walks, pairs[rows], routes[rows], weighted[rows], ranks[rows])
            logits[rows] = self.scorer.logits(X, joined)
        return logits

    def unjoined(self) -> tuple[np.ndarray, np.ndarray, float]:
        """(a, b, c) such that a pair (u, v) that no walk joins has the logits a[u] + b[v] + c · MagNet's logits."""
        nodes = np.arange(len(self.walks.degrees))
        first = np.zeros_like(nodes)
        none = np.zeros((len(nodes), ROUTES), self.walks.dtype)

        def logits(u: np.ndarray, v: np.ndarray) -> np.ndarray:
            own = self.from_counts(np.column_stack([u, v]), none, none[:, : ROUTES * self.head.weighted], none[:, 0])
            return blended(self.head.blend, own, np.zeros_like(own), is_close(none))

        by_target = logits(first, nodes)
        return logits(nodes, first), by_target - by_target[0], float(self.head.blend[0, 1])


def inputs(
    walks: Walks, pairs: np.ndarray, routes: np.ndarray, weighted: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scorer's row for each pair, and whether any walk joins the pair."""
    totals = [np.einsum("ij->i", routes[:, OF_LENGTH[length]]) for length in (2, 3)]  # quicker than sum
    counts = np.column_stack([routes, *totals])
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
    """Walks are counted and scored on the host, even when MagNet runs on a GPU."""
    return ops if ops.xp is np else get_backend("numba")


class WalkSettings(NamedTuple):
    """What a fit of the walk head takes from its estimator."""

    task: str
    one_sided: float | str
    epochs: int  # which also limits the folds, and the passes over their examples
    dtype: str
    progress: bool


def fit_walk_head(
    ops: Backend,
    A: sp.csr_array,
    val: LabelledPairs,
    network_logits: NetworkLogits,
    settings: WalkSettings,
    rng: np.random.Generator,
) -> WalkHead:
    """Train the scorer on folds of A, which lacks the edges of `val`, and then blend it with MagNet on `val`."""
    ops = on_cpu(ops)
    task = settings.task
    held = val if task == "sign" else LabelledPairs(val.pairs[val.labels == 1], val.labels[val.labels == 1])
    val_is_one_sided = bool(splits.are_edges(A, held.pairs[:, ::-1]).any())
    if settings.one_sided == "auto":
        settings = settings._replace(one_sided=float(val_is_one_sided))
    head = fit_scorer(ops, A, settings, rng)
    if not len(held.pairs):
        return head

    scorer = head.on(ops, A)
    whole = A.astype(bool) + sp.csr_array((np.ones(len(held.pairs), bool), held.pairs.T), shape=A.shape)
    examples = draw_examples(scorer.walks, whole, held, task, BLEND_NEGATIVES, rng)
    if not val_is_one_sided:  # then it has nothing to say about pairs whose reverse is an edge
        examples = WalkExamples(*(part[examples.routes[:, BACKWARD] == 0] for part in examples))
    from_walks = scorer.from_walks(examples.pairs, examples.routes)
    return replace(head, blend=fit_blend(head.blend, examples, from_walks, network_logits(examples.pairs)))


def fit_scorer(ops: Backend, A: sp.csr_array, settings: WalkSettings, rng: np.random.Generator) -> WalkHead:
    """A head that goes by the walks alone."""
    task = settings.task
    dtype = settings.dtype
    weighted = bool(A.data.min() < A.data.max())
    tolerance = A.shape[0] / PAGERANK_WORK if "unlinked" in TASKS[task] else NO_PAGERANK

    parts = []
    work = 0.0
    folds = islice(hidden_edges(A, task, float(settings.one_sided), rng), min(settings.epochs, MOST_FOLDS))
    with Progress("counting walks", "fold", settings.progress) as progress:
        for hidden in folds:
            walks = Walks(ops, splits.without(A, hidden.pairs, task), weighted, tolerance, dtype)
            pairs, labels, routes, offsets = draw_examples(walks, A, hidden, task, NEGATIVES, rng)
            X, joined = inputs(walks, pairs, routes, walks.weighted_routes(pairs), walks.pagerank_at(pairs))
            parts.append((X, joined, labels.astype(np.int32), offsets))
            progress.advance()
            work += walks.two_step_count
            if sum(len(X) for X, *_ in parts) >= ENOUGH_EXAMPLES or work >= MOST_WORK:
                break
    X, joined, labels, offsets = map(np.concatenate, zip(*parts, strict=True))

    steps = min(math.ceil(min(settings.epochs, MOST_PASSES) * len(X) / BATCH), MOST_STEPS)
    weights = train_scorer(ops, X, joined, labels, offsets, steps, rng)

    edges = A.nnz - np.count_nonzero(A.diagonal())
    if "reverse" in TASKS[task]:
        edges = int(splits.askable(splits.linked_pairs(A), task).sum())
    blend = np.zeros((2, 2 + len(TASKS[task])), dtype)
    blend[:, :2] = BLEND_START
    return WalkHead(weighted, tolerance, math.log(edges / unlinked_count(A)), weights, blend)


def fit_blend(
    start: np.ndarray, examples: WalkExamples, from_walks: np.ndarray, from_network: np.ndarray
) -> np.ndarray:
    """The blend with the least cross-entropy, summed over the examples, plus a penalty for leaving `start`."""
    from scipy.optimize import minimize  # slow to import

    close = is_close(examples.routes)
    truth = np.eye(from_walks.shape[1])[examples.labels]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        blend = flat.reshape(start.shape)
        logits = blended(blend, from_walks, from_network, close) + examples.offsets
        log_chances = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        G = np.exp(log_chances) - truth
        each = np.column_stack([(G * from_walks).sum(axis=1), (G * from_network).sum(axis=1), G])
        gradient = np.stack([each[~close].sum(axis=0), each[close].sum(axis=0)])
        moved = blend - start
        loss = -(truth * log_chances).sum() + BLEND_PRIOR / 2 * (moved**2).sum()
        return loss, (gradient + BLEND_PRIOR * moved).ravel()

    best = minimize(loss_and_gradient, start.ravel().astype(np.float64), jac=True, method="L-BFGS-B")
    return best.x.reshape(start.shape).astype(start.dtype)
