"""Random directed graphs whose clusters show in the direction of their edges."""

import numpy as np
import scipy.sparse as sp

from .. import checks, memory

KINDS = ("ordered", "cyclic", "noisy-cyclic")
BYTES_PER_ITEM = 80  # peak memory for each edge and each node


def dsbm(
    n: int,
    clusters: int = 5,
    kind: str = "ordered",
    density: float = 0.1,
    forward: float = 0.95,
    rng: int | np.random.Generator | None = 0,
    *,
    between: float | None = None,
) -> tuple[sp.csr_array, np.ndarray]:
    """A directed stochastic block model, as in the MagNet paper: a 0/1 adjacency and each node's cluster.

    Node u is in cluster ⌊u · clusters / n⌋. Two nodes are linked with probability `density` within a cluster and
    `between` across clusters (by default `density` too). Each link then gets one direction, so there are no two-way
    edges and no self-loops. Within a cluster the direction is a coin toss. From cluster i to cluster j:

        "ordered"        i → j with probability `forward` wherever i < j
        "cyclic"         i → j with probability `forward` where j = i + 1 mod `clusters`; other clusters are not linked
        "noisy-cyclic"   as "cyclic", but the other clusters are linked too, in a direction that is a coin toss

    Time and memory are linear in the nodes plus the edges.

    >>> A, labels = dsbm(3, clusters=3, kind="cyclic", density=1, forward=1)
    >>> A.toarray().astype(int).tolist(), labels.tolist()
    ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [0, 1, 2])
    """
    n = checks.integer("n", n, 1, checks.MAX_NODES)
    clusters = checks.integer("clusters", clusters, 1, n)
    if checks.choice("kind", kind, KINDS) != "ordered" and clusters < 3:
        raise ValueError(f"clusters must be at least 3 to form a cycle, not {clusters}; or use kind='ordered'")
    density, forward = probability("density", density), probability("forward", forward)
    between = density if between is None else probability("between", between)
    size = n / clusters
    edges = n * (density * (size - 1) + between * (2 * size if kind == "cyclic" else n - size)) / 2
    memory.require(
        BYTES_PER_ITEM * (n + edges),
        f"a graph of {n:,} nodes and {edges:,.0f} edges",
        "lower n or density (density=d/n gives a node about d edges)",
    )
    rng = np.random.default_rng(rng)

    nodes = np.arange(n)
    labels = nodes * clusters // n
    bounds = np.searchsorted(labels, np.arange(clusters + 1))  # cluster c is bounds[c]:bounds[c + 1]
    following, end = (labels + 1) % clusters, bounds[labels + 1]
    start, stop = (bounds[following], bounds[following + 1]) if kind == "cyclic" else (end, n)
    u, v = np.hstack([random_pairs(nodes + 1, end, density, rng), random_pairs(start, stop, between, rng)])

    step = (labels[v] - labels[u]) % clusters
    if kind == "ordered":
        chance = np.where(step == 0, 0.5, forward)
    else:
        chance = np.select([step == 1, step == clusters - 1], [forward, 1 - forward], 0.5)
    keep = rng.random(len(u)) < chance
    return sp.csr_array((np.ones(len(u)), (np.where(keep, u, v), np.where(keep, v, u))), shape=(n, n)), labels


def random_pairs(start: np.ndarray, stop: np.ndarray | int, chance: float, rng: np.random.Generator) -> np.ndarray:
    """Each pair (u, v) with start[u] ≤ v < stop[u], independently with this chance, as [2, pairs].

    The pairs are numbered row by row and only the chosen numbers are drawn, so the others cost nothing.
    """
    first = np.concatenate([[0], np.cumsum(stop - start)])  # the number of each row's first pair
    chosen = np.sort(rng.choice(first[-1], rng.binomial(first[-1], chance), replace=False, shuffle=False))
    u = np.searchsorted(first, chosen, side="right") - 1
    return np.array([u, start[u] + chosen - first[u]], dtype=np.int32)


def probability(name: str, value: float) -> float:
    """`value` as a float in [0, 1]."""
    if checks.number(name, value) > 1:
        raise ValueError(f"{name} must be a probability, from 0 to 1, not {value!r}")
    return float(value)
