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

    Node u is in cluster ⌊u · clusters / n⌋. Pairs of nodes are linked at random, and each link then gets one direction,
    so there are no two-way edges and no self-loops. Within a cluster the direction is a coin toss. Time and memory are
    linear in the nodes plus the edges.

    Parameters
    ----------
    n, clusters : int
        How many nodes and clusters.
    kind : {"ordered", "cyclic", "noisy-cyclic"}
        Which way is forward from cluster i to cluster j. "ordered": wherever i < j. "cyclic": where j = i + 1 mod
        `clusters`, and other clusters are not linked. "noisy-cyclic": they are, in a direction that is a coin toss.
    density : float
        The chance that two nodes of one cluster are linked.
    forward : float
        The chance that a link between clusters points forward.
    rng : int or Generator
        The seed.
    between : float, optional
        The chance that two nodes of different clusters are linked. By default, `density`.

    Returns
    -------
    A : csr_array [n, n]
    labels : ndarray [n] of int

    Examples
    --------
    >>> A, labels = dsbm(3, clusters=3, kind="cyclic", density=1, forward=1)
    >>> A.toarray().astype(int).tolist(), labels.tolist()
    ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [0, 1, 2])
    """
    n = checks.integer("n", n, 1, checks.MAX_NODES)
    clusters = checks.integer("clusters", clusters, 1, n)
    if checks.choice("kind", kind, KINDS) != "ordered" and clusters < 3:
        raise ValueError(f"clusters must be at least 3 to form a cycle, not {clusters}; or use kind='ordered'")
    density = probability("density", density)
    forward = probability("forward", forward)
    between = density if between is None else probability("between", between)
    size = n / clusters
    partners_outside = 2 * size if kind == "cyclic" else n - size
    edges = n * (density * (size - 1) + between * partners_outside) / 2
    memory.require(
        BYTES_PER_ITEM * (n + edges),
        f"a graph of {n:,} nodes and {edges:,.0f} edges",
        "lower n or density (density=d/n gives a node about d edges)",
    )
    rng = np.random.default_rng(rng)

    # Each node draws its links to the later nodes of its own cluster, and to the next cluster or all later ones.
    nodes = np.arange(n)
    labels = nodes * clusters // n
    bounds = np.searchsorted(labels, np.arange(clusters + 1))  # cluster c is bounds[c]:bounds[c + 1]
    end_of_own = bounds[labels + 1]
    inside = random_pairs(nodes + 1, end_of_own, density, rng)
    if kind == "cyclic":
        following = (labels + 1) % clusters
        across = random_pairs(bounds[following], bounds[following + 1], between, rng)
    else:
        across = random_pairs(end_of_own, n, between, rng)
    u, v = np.hstack([inside, across])

    step = (labels[v] - labels[u]) % clusters
    if kind == "ordered":
        chance = np.where(step == 0, 0.5, forward)
    else:
        chance = np.select([step == 1, step == clusters - 1], [forward, 1 - forward], 0.5)
    from_u = rng.random(len(u)) < chance
    sources = np.where(from_u, u, v)
    targets = np.where(from_u, v, u)
    return sp.csr_array((np.ones(len(u)), (sources, targets)), shape=(n, n)), labels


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
