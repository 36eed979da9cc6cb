"""Split a graph's links into training, validation and test parts that reveal nothing about each other.

What gets dealt out is the unordered pair of nodes {u, v}, never the single edge. So a pair's reverse and its
duplicates go wherever it goes, and holding it out removes every trace of it from the training graph.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs.matrices import with_values

TASKS = {  # what the pair (u, v) is, for each label from 0 up
    "existence": ("unlinked", "edge"),
    "direction": ("reverse", "edge"),
    "three_class": ("reverse", "edge", "unlinked"),
}
FORWARD, BACKWARD = 1, 2  # bits of a link: row → column, column → row
TRAIN, VAL, TEST = 0, 1, 2


class LabelledPairs(NamedTuple):
    """Ordered pairs of nodes in random order, equally many of each class."""

    pairs: np.ndarray  # [m, 2]
    labels: np.ndarray  # [m]


class LinkSplit(NamedTuple):
    """What `split_links` returns."""

    graph: sp.csr_array  # A without the pairs of `val` and `test`: all that a model may see
    train: LabelledPairs
    val: LabelledPairs
    test: LabelledPairs


def split_links(A: Any, task: str = "existence", val: float = 0.05, test: float = 0.15, rng: Any = 0) -> LinkSplit:
    """Hold out the shares `val` and `test` of the linked pairs, and label each part for `task`.

                        label 0     label 1     label 2
        "existence"     unlinked    u → v
        "direction"     v → u       u → v
        "three_class"   v → u       u → v       unlinked

    "Unlinked" means no edge either way in `A`. Existence labels both edges of a two-way pair. The other tasks label
    each one-way pair in both orders, and leave two-way pairs in the graph, unlabelled and outside the shares.
    Self-loops always stay. A random spanning forest stays too, and is cut only when no other pair is left to hold
    out. Where unlinked pairs are scarce, `train` labels only as many of the graph's edges as they can balance.

    The result depends only on which edges exist and on `rng`, a seed or a NumPy generator.

    >>> A = np.eye(20, k=1) + np.eye(20, k=2) + np.eye(20, k=3)  # 54 edges
    >>> split = split_links(A, "direction", val=0.1, test=0.2)
    >>> split.graph.nnz, split.val.pairs.shape, np.bincount(split.test.labels).tolist()
    (38, (10, 2), [11, 11])
    """
    classes = TASKS[checks.choice("task", task, TASKS)]
    val, test = checks.number("val", val, below=1), checks.number("test", test, below=1)
    if val + test >= 1:
        raise ValueError(f"val + test must be below 1 to leave edges for training, not {val} + {test}")
    rng = np.random.default_rng(rng)
    A = checks.adjacency(A)

    links = linked_pairs(A)
    labelled = links.data != (FORWARD | BACKWARD) if "reverse" in classes else np.ones(links.nnz, bool)
    n_val, n_test = part_sizes(int(labelled.sum()), val, test, task)
    held = hold_out(links, labelled, n_val + n_test, rng)
    part = np.where(labelled, TRAIN, -1)
    part[held[:n_val]], part[held[n_val:]] = VAL, TEST
    edges = [edges_of(links, part == which) for which in (TRAIN, VAL, TEST)]  # each [m, 2]
    hidden = np.concatenate(edges[VAL:])

    unlinked = [hidden[:0]] * 3
    if "unlinked" in classes:
        pool = unlinked_pairs(links, len(hidden) + len(edges[TRAIN]), rng)
        spare = len(pool) - len(hidden)
        if spare < 1:
            raise ValueError(
                f"A is too dense for task={task!r}: it has {len(pool):,} unlinked pairs, and this split needs more "
                f"than {len(hidden):,} as negatives; lower val and test, drop weak edges, or use task='direction'"
            )
        if spare < len(edges[TRAIN]):
            edges[TRAIN] = rng.choice(edges[TRAIN], spare, replace=False)
        unlinked = np.split(pool, [spare, spare + len(edges[VAL])])

    mask = sp.csr_array((np.ones(len(hidden), bool), hidden.T), shape=A.shape)
    return LinkSplit(A - A.multiply(mask), *(label(classes, *each, rng) for each in zip(edges, unlinked, strict=True)))


def linked_pairs(A: sp.csr_array) -> sp.coo_array:
    """Each linked pair once, with row > column, in row-major order. Its value says which ways its edges run."""
    pattern = with_values(A, np.ones(A.nnz, np.int8))
    return sp.tril(FORWARD * pattern + BACKWARD * pattern.T, k=-1, format="coo")


def part_sizes(total: int, val: float, test: float, task: str) -> tuple[int, int]:
    """How many of `total` pairs validate and test. No part that was asked for may be empty."""
    n_val, n_test = round(val * total), round(test * total)
    if (val and not n_val) or (test and not n_test) or n_val + n_test >= total:
        kind = "one-way" if "reverse" in TASKS[task] else "linked"
        remedy = "change val and test" if total else "check that its edges are there"
        raise ValueError(
            f"A is too small to split for task={task!r}: its {total:,} {kind} pairs give {n_val:,} to val={val}, "
            f"{n_test:,} to test={test} and {total - n_val - n_test:,} to training; {remedy}, or use a larger graph"
        )
    return n_val, n_test


def hold_out(links: sp.coo_array, allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of `count` allowed links, in random order, whose removal adds the fewest components."""
    from scipy.sparse.csgraph import minimum_spanning_tree  # slow to import

    # Distinct random costs give a random forest. Links that stay anyway are the cheapest, which frees the others.
    cost = 1 + rng.permutation(links.nnz) + links.nnz * allowed
    forest = minimum_spanning_tree(sp.csr_array((cost.astype(float), links.coords), shape=links.shape), overwrite=True)
    needed = np.isin(cost, forest.data.astype(np.int64), kind="table")
    free = np.flatnonzero(allowed & ~needed)
    harmless = rng.choice(free, min(count, len(free)), replace=False)
    cuts = rng.choice(np.flatnonzero(allowed & needed), count - len(harmless), replace=False)
    return rng.permutation(np.concatenate([harmless, cuts]))


def edges_of(links: sp.coo_array, chosen: np.ndarray) -> np.ndarray:
    """The directed edges [m, 2] of the links in the mask `chosen`."""
    pairs, ways = np.column_stack([links.row[chosen], links.col[chosen]]), links.data[chosen]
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
