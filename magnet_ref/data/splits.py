"""Split a graph's links into training, validation and test parts that reveal nothing about each other.

A link is a pair of nodes with an edge either way or both. Links are what gets dealt out, so holding one out removes
every trace of it from the training graph. Only signs are dealt out edge by edge: that the edge exists is then given.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs import intake
from ..graphs.intake import GraphWithIds
from ..graphs.matrices import rows_of, with_values

TASKS = {  # what the pair (u, v) is, for each label from 0 up
    "existence": ("unlinked", "edge"),
    "direction": ("reverse", "edge"),
    "three_class": ("reverse", "edge", "unlinked"),
    "sign": ("negative", "positive"),
}
FORWARD = 1  # a bit of a link: row → column
BACKWARD = 2  # column → row
TRAIN, VAL, TEST = range(3)
UNLABELLED = -1
MIRRORED = 0.99  # the share of edges with a reverse from which a graph is taken to be undirected
SAMPLE = 5000
CHEAP_LINKS = 2  # so many for each node join most of a graph


class LabelledPairs(NamedTuple):
    """Ordered pairs of nodes [m, 2], and the class of each [m]."""

    pairs: np.ndarray
    labels: np.ndarray


class LinkSplit(NamedTuple):
    """What `split_links` returns."""

    graph: sp.csr_array | GraphWithIds  # A without the pairs of `val` and `test`: all that a model may see
    train: LabelledPairs
    val: LabelledPairs
    test: LabelledPairs


class CannotSplit(ValueError):
    """The graph does not suit the task or the shares. `cause` completes the sentence "A …"."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause

    def __str__(self) -> str:
        return "A {}; {}".format(*self.args)


def split_links(
    A: object, task: str = "existence", val: float = 0.05, test: float = 0.15, rng: int | np.random.Generator | None = 0
) -> LinkSplit:
    """Hold out some of a graph's links, and label each part for a task.

                        label 0     label 1     label 2
        "existence"     unlinked    u → v
        "direction"     v → u       u → v
        "three_class"   v → u       u → v       unlinked
        "sign"          negative    positive

    "Unlinked" means no edge either way in `A`. Existence labels both edges of a two-way pair. Direction and
    three_class label each one-way pair in both orders, and leave two-way pairs in the graph, unlabelled and outside
    the shares. These three tasks have equally many pairs of each class, and keep a random spanning forest in the graph
    unless no other pair is left to hold out. Sign holds out single edges, the same share of each sign, so a test
    edge's reverse may be known, unless the graph is undirected. Self-loops always stay.

    Parameters
    ----------
    A : matrix [n, n] or graph
    task : {"existence", "direction", "three_class", "sign"}
    val, test : float
        The shares to hold out. Either may be 0.
    rng : int or Generator
        The result depends only on this, on which edges exist and, for "sign", on their signs.

    Returns
    -------
    LinkSplit
        `graph` is A without the held-out links. `train`, `val` and `test` are each (pairs [m, 2], labels [m]), in
        random order. Where A has ids, so do `graph` and the pairs.

    Examples
    --------
    >>> A = np.eye(20, k=1) + np.eye(20, k=2) + np.eye(20, k=3)  # 54 edges
    >>> split = split_links(A, "direction", val=0.1, test=0.2)
    >>> split.graph.nnz, split.val.pairs.shape, np.bincount(split.test.labels).tolist()
    (38, (10, 2), [11, 11])
    """
    checks.choice("task", task, TASKS)
    val = checks.number("val", val, below=1)
    test = checks.number("test", test, below=1)
    if val + test >= 1:
        raise ValueError(f"val + test must be below 1 to leave edges for training, not {val} + {test}")
    adjacency = intake.adjacency(A)
    nodes = intake.nodes(A)
    parts = labelled_parts(adjacency, task, val, test, np.random.default_rng(rng))
    held = np.concatenate([parts[VAL].pairs, parts[TEST].pairs])
    graph = intake.with_ids(without(adjacency, held, task), nodes)
    return LinkSplit(graph, *(LabelledPairs(nodes.ids_of(pairs), labels) for pairs, labels in parts))


def without(A: sp.csr_array, pairs: np.ndarray, task: str) -> sp.csr_array:
    """A less what gives away the class of these pairs: the edge u → v, and v → u if it is a class or a mere copy."""
    held = sp.csr_array((np.ones(len(pairs), bool), pairs.T.astype(A.indices.dtype)), shape=A.shape)
    if "reverse" in TASKS[task] or is_undirected(A):
        held = held + held.T
    return checks.canonical(A - A.multiply(held))


def is_undirected(A: sp.csr_array) -> bool:
    """Whether nearly every edge has a reverse of the same sign, judged on an even sample of them."""
    entries = np.arange(0, A.nnz, A.nnz // SAMPLE + 1)
    sources = np.searchsorted(A.indptr, entries, side="right") - 1
    targets = A.indices[entries]
    between = sources != targets
    if not between.any():
        return False
    mirrored = np.sign(A[targets, sources] * 1.0) == np.sign(A.data[entries] * 1.0)
    return bool(mirrored[between].mean() >= MIRRORED)


def with_reverses(A: sp.csr_array, edges: np.ndarray) -> np.ndarray:
    """The edges [m, 2], which if A is undirected stand for their reverses too."""
    return np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0) if is_undirected(A) else edges


def are_edges(A: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Whether A has each of the edges [m, 2]. Asked for none, SciPy would give a sparse matrix."""
    return A[pairs[:, 0], pairs[:, 1]] != 0 if len(pairs) else np.zeros(0, bool)


def labelled_parts(
    A: sp.csr_array, task: str, val: float, test: float, rng: np.random.Generator, most_train: int | None = None
) -> list[LabelledPairs]:
    """The training, validation and test pairs of a checked graph, as rows. `most_train` edges may do for the first."""
    if task == "sign":
        return signed_parts(A, val, test, rng)
    classes = TASKS[task]
    links = linked_pairs(A)
    labelled = askable(links, task)
    n_val, n_test = part_sizes(int(labelled.sum()), val, test, task)
    held = hold_out(links, labelled, n_val + n_test, rng)
    part = np.where(labelled, TRAIN, UNLABELLED)
    part[held[:n_val]] = VAL
    part[held[n_val:]] = TEST
    edges = [edges_of(links, part == which) for which in (TRAIN, VAL, TEST)]
    edges[TRAIN] = edges[TRAIN][:most_train]
    if "unlinked" not in classes:
        return [label(classes, each, each[:0], rng) for each in edges]

    n_held = len(edges[VAL]) + len(edges[TEST])
    pool = unlinked_pairs(links, n_held + len(edges[TRAIN]), rng)
    spare = len(pool) - n_held
    if spare < 1:
        raise CannotSplit(
            f"is too dense for task={task!r}: it has {len(pool):,} unlinked pairs, and this split needs more "
            f"than {n_held:,} as negatives",
            "lower val and test, drop weak edges, or use task='direction'",
        )
    if spare < len(edges[TRAIN]):  # train labels only as many edges as it can balance
        edges[TRAIN] = rng.choice(edges[TRAIN], spare, replace=False)
    unlinked = np.split(pool, [spare, spare + len(edges[VAL])])
    return [label(classes, *each, rng) for each in zip(edges, unlinked, strict=True)]


def signed_parts(A: sp.csr_array, val: float, test: float, rng: np.random.Generator) -> list[LabelledPairs]:
    """Single edges, labelled by sign."""
    edges = np.column_stack([rows_of(A), A.indices]).astype(np.int64)
    is_labelled = edges[:, 0] != edges[:, 1]
    if is_undirected(A):  # each link once, since its two edges are one fact
        is_labelled &= (edges[:, 0] < edges[:, 1]) | ~are_edges(A, edges[:, ::-1])
    order = rng.permutation(np.flatnonzero(is_labelled))
    edges = edges[order]
    labels = (A.data[order] > 0).astype(np.int64)
    if labels.all() or not labels.any():
        raise CannotSplit(
            f"has no {'negative' if labels.all() else 'positive'} edge, so there are no signs to tell apart",
            "give its edges their signs as weights, or use another task",
        )
    n_val, n_test = part_sizes(len(edges), val, test, "sign")

    # Spread each sign evenly from 0 to 1, so that every run of the edges in that order has its share of both.
    place = np.empty(len(edges))
    for members in (labels == 0, labels == 1):
        place[members] = (np.arange(members.sum()) + 0.5) / members.sum()
    in_val, in_test, in_train = np.split(np.argsort(place, kind="stable"), [n_val, n_val + n_test])
    return [LabelledPairs(edges[rows], labels[rows]) for rows in map(rng.permutation, (in_train, in_val, in_test))]


def linked_pairs(A: sp.csr_array) -> sp.coo_array:
    """Each linked pair once, with row > column, in row-major order. Its value says which ways its edges run."""
    pattern = with_values(A, np.ones(A.nnz, np.int8))
    return sp.tril(FORWARD * pattern + BACKWARD * pattern.T, k=-1, format="coo")


def askable(links: sp.coo_array, task: str) -> np.ndarray:
    """The mask of the links that `task` labels. A two-way link has no direction."""
    if "reverse" in TASKS[task]:
        return links.data != (FORWARD | BACKWARD)
    return np.ones(links.nnz, bool)


def part_sizes(total: int, val: float, test: float, task: str) -> tuple[int, int]:
    """How many of `total` pairs validate and test. No part that was asked for may be empty."""
    n_val = round(val * total)
    n_test = round(test * total)
    if (val and not n_val) or (test and not n_test) or n_val + n_test >= total:
        kind = "one-way" if "reverse" in TASKS[task] else "linked"
        remedy = "change val and test" if total else "check that its edges are there"
        raise CannotSplit(
            f"is too small to split for task={task!r}: its {total:,} {kind} pairs give {n_val:,} to val={val}, "
            f"{n_test:,} to test={test} and {total - n_val - n_test:,} to training",
            f"{remedy}, or use a larger graph",
        )
    return n_val, n_test


def hold_out(links: sp.coo_array, allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of `count` allowed links, in random order, whose removal adds the fewest components."""
    # Distinct random costs give a random forest. Links that stay anyway are the cheapest, which frees the others.
    cost = 1 + rng.permutation(links.nnz) + links.nnz * allowed
    needed = cheapest_forest(links, cost)
    free = np.flatnonzero(allowed & ~needed)
    harmless = rng.choice(free, min(count, len(free)), replace=False)
    cuts = rng.choice(np.flatnonzero(allowed & needed), count - len(harmless), replace=False)
    return rng.permutation(np.concatenate([harmless, cuts]))


def cheapest_forest(links: sp.coo_array, cost: np.ndarray) -> np.ndarray:
    """The mask of the links in the minimum spanning forest, for distinct whole costs above 0."""
    from scipy.sparse.csgraph import connected_components, minimum_spanning_tree  # slow to import

    def graph_of(chosen: np.ndarray) -> sp.csr_array:
        return sp.csr_array((cost[chosen].astype(float), (links.row[chosen], links.col[chosen])), shape=links.shape)

    # A link whose ends the cheapest links join already is not in it, and need not be sorted.
    last_cheap = min(CHEAP_LINKS * links.shape[0], links.nnz - 1)
    is_cheap = cost <= np.partition(cost, last_cheap)[last_cheap]
    _, component = connected_components(graph_of(is_cheap), directed=False)
    forest = minimum_spanning_tree(graph_of(is_cheap | (component[links.row] != component[links.col])), overwrite=True)
    return np.isin(cost, forest.data.astype(np.int64), kind="table")


def edges_of(links: sp.coo_array, chosen: np.ndarray) -> np.ndarray:
    """The directed edges [m, 2] of the links in the mask `chosen`."""
    pairs = np.column_stack([links.row[chosen], links.col[chosen]])
    ways = links.data[chosen]
    return np.concatenate([pairs[ways != BACKWARD], pairs[ways != FORWARD, ::-1]])


def unlinked_pairs(links: sp.coo_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` different pairs [m, 2] with no edge either way, or all that exist, drawn uniformly.

    Number the pairs below the diagonal row by row. The r-th unlinked one has the number r plus the count of links
    that come before it, so no draw is ever rejected, however dense the graph.
    """
    n = links.shape[0]
    nodes = np.arange(n, dtype=np.int64)
    starts = nodes * (nodes - 1) // 2  # the number of each row's first pair
    unlinked_before = starts[links.row] + links.col - np.arange(links.nnz)
    total = n * (n - 1) // 2 - links.nnz
    ranks = np.sort(rng.choice(total, min(count, total), replace=False, shuffle=False))  # sorted keys search faster
    numbers = ranks + np.searchsorted(unlinked_before, ranks, side="right")
    rows = np.searchsorted(starts, numbers, side="right") - 1
    pairs = np.column_stack([rows, numbers - starts[rows]]).astype(links.row.dtype)
    return rng.permuted(pairs.take(rng.permutation(len(pairs)), axis=0), axis=1)


def label(classes: tuple[str, ...], edges: np.ndarray, unlinked: np.ndarray, rng: np.random.Generator) -> LabelledPairs:
    """One pair of each class for every edge, shuffled so that position says nothing about the label."""
    examples = {"edge": edges, "reverse": edges[:, ::-1], "unlinked": unlinked}
    pairs = np.concatenate([examples[name] for name in classes])
    order = rng.permutation(len(pairs))
    return LabelledPairs(pairs.take(order, axis=0).astype(np.int64), order // len(edges))
