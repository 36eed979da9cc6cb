"""Training the walk head.

MagNet remembers the edges that it was trained on, so its logits on them say nothing of new ones. The scorer of walks
is therefore trained apart, and the validation links, which neither has seen, decide how to blend the two.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...backends import Backend
from ...data import splits
from ...data.splits import TASKS, LabelledPairs
from ...graphs.walks import STEP_BACK, Walks
from ...nn.scorer import BATCH, train_scorer
from ..work import Progress
from .walk_examples import MOST_WORK, WalkExamples, draw_examples, edge_count, hidden_edges, unlinked_count
from .walk_head import WalkHead, inputs, is_close, on_cpu

MOST_FOLDS = 20
ENOUGH_EXAMPLES = 100_000
NEGATIVES = 12  # drawn for each hidden edge
MOST_STEPS = 4000  # of Adam
MOST_PASSES = 50  # over the examples, which is fewer steps on a small graph

PAGERANK_WORK = 2e8  # its tolerance is the number of nodes over this, so that any graph's sources cost alike in all
NO_PAGERANK = 1.0  # a tolerance at which nothing moves, for the tasks in which the two nodes are known to be linked

BLEND_NEGATIVES = 60  # for each validation edge, since those are few
BLEND_START = [(0.8, 0.3), (1.0, 0.0)]  # the weights of the walks and of MagNet, for distant and for close pairs
BLEND_PRIOR = 5.0  # the L2 penalty for leaving them

NetworkLogits = Callable[[np.ndarray], np.ndarray]  # from pairs [m, 2] to [m, classes]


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
    held = val
    if task != "sign":
        edges = val.pairs[val.labels == 1]
        edges = splits.with_reverses(A, edges) if task == "existence" else edges
        held = LabelledPairs(edges, np.ones(len(edges), np.int64))
    val_is_one_sided = bool(splits.are_edges(A, held.pairs[:, ::-1]).any())
    if settings.one_sided == "auto" or splits.is_undirected(A):
        settings = settings._replace(one_sided=float(val_is_one_sided))
    head = fit_scorer(ops, A, settings, rng)
    if not len(held.pairs):
        return head

    scorer = head.on(ops, A)
    whole = A.astype(bool) + sp.csr_array((np.ones(len(held.pairs), bool), held.pairs.T), shape=A.shape)
    examples = draw_examples(scorer.walks, whole, held, task, BLEND_NEGATIVES, rng)
    if not val_is_one_sided:  # then it has nothing to say about pairs whose reverse is an edge
        examples = WalkExamples(*(part[examples.routes[:, STEP_BACK] == 0] for part in examples))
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

    edges = edge_count(A)
    if "reverse" in TASKS[task]:
        edges = int(splits.askable(splits.linked_pairs(A), task).sum())
    blend = np.zeros((2, 2 + len(TASKS[task])), dtype)
    blend[:, :2] = BLEND_START
    return WalkHead(weighted, tolerance, math.log(edges / unlinked_count(A)), weights, blend)


def fit_blend(
    start: np.ndarray, examples: WalkExamples, from_walks: np.ndarray, from_network: np.ndarray
) -> np.ndarray:
    """The blend with the least cross-entropy, summed over the examples, plus a penalty for leaving `start`."""
    close = is_close(examples.routes)
    parts = from_walks, from_network, examples.offsets, np.eye(from_walks.shape[1])[examples.labels]
    blend = start.copy()
    for row, chosen in zip(blend, (~close, close), strict=True):
        row[:] = fit_blend_row(row, *(np.array(part[chosen].T, np.float64, order="C") for part in parts))
    return blend


def fit_blend_row(
    start: np.ndarray, from_walks: np.ndarray, from_network: np.ndarray, offsets: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """The two weights and the biases for one kind of pair. The other arrays are [classes, pairs]."""
    from scipy.optimize import minimize  # slow to import

    def loss_and_gradient(row: np.ndarray) -> tuple[float, np.ndarray]:
        logits = row[0] * from_walks + row[1] * from_network + row[2:, None] + offsets
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        G = odds / totals - truth
        gradient = np.array([(G * from_walks).sum(), (G * from_network).sum(), *G.sum(axis=1)])
        moved = row - start
        loss = np.log(totals).sum() - (truth * logits).sum() + BLEND_PRIOR / 2 * (moved**2).sum()
        return loss, gradient + BLEND_PRIOR * moved

    return minimize(loss_and_gradient, start.astype(np.float64), jac=True, method="L-BFGS-B").x
