"""What the walk head learns from: edges that are hidden from a graph, against pairs that have none.

Nearly all pairs are far apart, and plainly no edge. So most negatives are drawn where short random walks end, and each
example's logits get an offset that undoes how often it would be drawn. The head then estimates what it would have
with every pair as a negative.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...backends.walks import OF_LENGTH
from ...data import splits
from ...data.splits import BACKWARD, FORWARD, TASKS, LabelledPairs
from ...graphs.walks import Walks

HIDDEN = 0.1  # the share of the links that a fold hides
MOST_EXAMPLES = 200_000
MOST_WORK = 1e9  # walks of two steps to count; only a graph with huge hubs has more


class WalkExamples(NamedTuple):
    """Pairs [m, 2] sorted by source, their classes [m], their routes [m, ROUTES] and their offsets [m, classes]."""

    pairs: np.ndarray
    labels: np.ndarray
    routes: np.ndarray
    offsets: np.ndarray


def hidden_edges(A: sp.csr_array, task: str, one_sided: float, rng: np.random.Generator) -> Iterator[LabelledPairs]:
    """For fold after fold, the edges to hide and their classes, chosen as `split_links` chooses.

    A share `one_sided` of the chosen two-way links keep one of their edges.
    """
    links = splits.linked_pairs(A)
    allowed = splits.askable(links, task)
    while True:
        if task == "sign":
            edges = splits.edges_of(links, allowed)
            edges = rng.choice(edges, max(round(HIDDEN * len(edges)), 1), replace=False)
            yield LabelledPairs(edges, A[edges[:, 0], edges[:, 1]] > 0)
            continue
        held = splits.hold_out(links, allowed, max(round(HIDDEN * allowed.sum()), 1), rng)
        ways = links.data[held]
        is_halved = (ways == FORWARD | BACKWARD) & (rng.random(len(held)) < one_sided)
        ways[is_halved] = rng.choice([FORWARD, BACKWARD], is_halved.sum())
        chosen = sp.coo_array((ways, (links.row[held], links.col[held])), shape=links.shape)
        edges = splits.edges_of(chosen, np.ones(len(held), bool))
        yield LabelledPairs(edges, np.ones(len(edges), np.int64))


def draw_examples(
    walks: Walks, whole: sp.csr_array, hidden: LabelledPairs, task: str, negatives: int, rng: np.random.Generator
) -> WalkExamples:
    """Examples on the graph of `walks`, which is `whole` less the edges `hidden`. Each edge gets some `negatives`."""
    classes = TASKS[task]
    pairs = hidden.pairs.astype(np.int64)
    labels = hidden.labels.astype(np.int64)
    edges = len(pairs)
    if "reverse" in classes:
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
        labels = np.repeat([classes.index("edge"), classes.index("reverse")], edges)

    # On a large graph only some sources take part. They are chosen blindly, so the offsets need not allow for it.
    size = len(pairs) + negatives * edges * ("unlinked" in classes)
    share = min(MOST_EXAMPLES / size, MOST_WORK / max(walks.two_step_count, 1))
    chosen = rng.random(whole.shape[0]) < share
    chosen[pairs[0, 0]] = True  # so that there is an example
    labels = labels[chosen[pairs[:, 0]]]
    pairs = pairs[chosen[pairs[:, 0]]]

    if "unlinked" in classes:
        activity = walks.out_degree + 1
        rates = chosen * activity * (negatives * edges / activity.sum() / (len(OF_LENGTH) + 1))
        ends = walk_ends(walks, rates, rng)
        is_unlinked = (ends[:, 0] != ends[:, 1]) & ~splits.are_edges(whole, ends)
        if "reverse" in classes:
            is_unlinked &= ~splits.are_edges(whole, ends[:, ::-1])
        pairs = np.concatenate([pairs, ends[is_unlinked]])
        labels = np.append(labels, np.full(is_unlinked.sum(), classes.index("unlinked")))

    order = np.argsort(pairs[:, 0], kind="stable")
    pairs = pairs[order]
    routes = walks.routes(pairs)
    offsets = np.zeros((len(pairs), len(classes)), routes.dtype)
    if "unlinked" in classes:  # how much more often this negative is drawn than if the classes were balanced
        draws = expected_draws(walks, rates, pairs, routes)
        offsets[:, classes.index("unlinked")] = np.log(draws * unlinked_count(whole) / edges)
    return WalkExamples(pairs, labels[order], routes, offsets)


def walk_ends(walks: Walks, rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pairs [m, 2]. Each node u starts about rates[u] jumps to anywhere, and as many random walks of each length."""
    nodes = len(rates)
    degree = (walks.out_degree + walks.in_degree).astype(np.int64)
    neighbours = np.repeat(walks.links.indices, walks.exists.sum(axis=1))  # a two-way link is twice as likely
    first = np.cumsum(degree) - degree

    sources = np.repeat(np.arange(nodes), rng.poisson(rates))
    found = [np.column_stack([sources, rng.integers(nodes, size=len(sources))])]
    for length in OF_LENGTH:
        sources = ends = np.repeat(np.arange(nodes), rng.poisson(rates * (degree > 0)))
        for _ in range(length):
            ends = neighbours[first[ends] + rng.integers(degree[ends])]
        found.append(np.column_stack([sources, ends]))
    return np.concatenate(found)


def expected_draws(walks: Walks, rates: np.ndarray, pairs: np.ndarray, routes: np.ndarray) -> np.ndarray:
    """How often `walk_ends` gives each pair. A walk of l steps ends at v with chance (N + Nᵀ)ˡᵤᵥ √(d_v / d_u)."""
    u, v = pairs.T
    degree = np.maximum(walks.out_degree + walks.in_degree, 1)
    return rates[u] * (1 / len(rates) + routes.sum(axis=1) * np.sqrt(degree[v] / degree[u]))


def edge_count(A: sp.csr_array) -> int:
    """How many ordered pairs of different nodes have an edge."""
    return int(A.nnz - np.count_nonzero(A.diagonal()))


def unlinked_count(A: sp.csr_array) -> int:
    """How many have none, or 1 if all have."""
    return max(A.shape[0] * (A.shape[0] - 1) - edge_count(A), 1)
