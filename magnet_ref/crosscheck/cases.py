"""The inputs that a check tries, simplest first, and the ways to make one simpler still.

Every array holds only numbers that float32 holds exactly, so casting one loses nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

Corner = tuple[np.ndarray | Sequence[object], float]  # a graph, or its rows, and its q

ORDERS = (1, 2, 3, 4, 5, 8, 12)
SMALL = 12  # nodes; larger graphs are tried too, but are too slow to search for an explanation on
TINY = 2.0**-50  # the squares of these two still fit float32
HEAVY = 2.0**40

PATH = np.eye(3, k=1)  # 0 → 1 → 2
CYCLE = np.roll(np.eye(3), 1, axis=1)
TRIANGLE = np.array([[0, 1, 2], [1, 0, 0.5], [2, 0.5, 0]])  # undirected and weighted
MIXED = np.array([[0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0]])  # 0 ⇄ 1, and one-way cycles

# Each corner case shows as few things as it can, so that differences can be told apart.
CORNERS: list[Corner] = [
    ([[0]], 0.25),
    ([[1]], 0.25),
    ([[0, 0], [0, 0]], 0.25),
    *[([[0, 1], [0, 0]], q) for q in (0, 0.25, 0.1, 0.375)],
    ([[0, 0], [1, 0]], 0.125),
    ([[0, 1], [1, 0]], 0.25),
    *[([[loop, 1], [0, 0]], 0) for loop in (1, 3)],
    ([[2, 1], [1, 0]], 0),
    *[([[0, weight], [0, 0]], q) for weight, q in ((2, 0), (3, 0.25), (0.5, 0.25))],
    *[([[0, 2], [0.5, 0]], q) for q in (0, 0.25)],
    *[(graph, q) for graph in (PATH, CYCLE, TRIANGLE, MIXED) for q in (0, 0.2)],
    *[(CYCLE, q) for q in (0.25, 0.5, 0.8)],
    (CYCLE * 0.3, 2.3),
    *[(np.pad(PATH, padding), 0.25) for padding in ((0, 1), (1, 0))],  # an isolated node last, then first
    (PATH + np.diag([0, 0.5, 2]), 0),
    (CYCLE + np.diag([1, 0, 0]), 0.2),
    (np.triu(TRIANGLE), 0),
    (TRIANGLE + PATH, 0),
    *[(MIXED * scale, 0.25) for scale in (2.0**-12, 2.0**-24, TINY)],
    *[(MIXED * scale, 0.25 / scale) for scale in (2.0**9, 2.0**17, HEAVY)],  # a small q keeps the phase exact
    (PATH * [0, 2.0**20, 2.0**-24], 0),
    (TRIANGLE * 2.0**10 + PATH, 0.001),
    (PATH * 1001, 0.25),  # a phase of many turns shows a rounded π
]
SIGNED_CORNERS: list[Corner] = [
    ([[-1]], 0.25),
    *[([[0, -1], [0, 0]], q) for q in (0, 0.25)],
    ([[0, -1], [-1, 0]], 0.25),
    ([[0, 1], [-1, 0]], 0.125),  # A_s is 0, though neither node is isolated
    *[([[0, 2], [-1, 0]], q) for q in (0, 0.1)],
    ([[-0.5, 2], [0, 0]], 0),
    (PATH * [0, 1, -1], 0),  # the middle node's weights sum to 0
    (CYCLE * [1, 1, -1], 0.2),
    (TRIANGLE - 2 * PATH, 0.2),
    *[(MIXED * [1, -1, 1, -1] * scale, 0) for scale in (TINY, HEAVY)],
]
SMALL_SIZES = (3, 4, 5, 6, 8, SMALL)
LARGE_GRAPHS = ((20, 0.9), (45, 0.1), (110, 0.02), (300, 0.01))  # nodes and density


@dataclass(frozen=True, eq=False)
class Case:
    """One set of inputs. Each check passes on only those that its function takes."""

    adjacency: np.ndarray  # [n, n]
    q: float
    X: np.ndarray  # [n, in]
    weights: np.ndarray  # [order + 1, in, out]
    G: np.ndarray  # [n, out], the gradient that arrives from above

    def on_nodes(self, nodes: np.ndarray) -> "Case":
        return replace(self, adjacency=self.adjacency[np.ix_(nodes, nodes)], X=self.X[nodes], G=self.G[nodes])


def normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32).astype(np.float64)


def complex_normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return normal(rng, *shape) + 1j * normal(rng, *shape)


def on_graph(A: object, q: float, order: int, rng: np.random.Generator, widths: tuple[int, int] = (2, 3)) -> Case:
    """A case with random features, weights and gradient, for a layer whose in and out are `widths`."""
    adjacency = np.array(A, np.float32).astype(np.float64)
    X = complex_normal(rng, len(adjacency), widths[0])
    G = complex_normal(rng, len(adjacency), widths[1])
    weights = normal(rng, order + 1, *widths)
    return Case(adjacency, float(q), X, weights, G)


def usual_order(orders: Sequence[int]) -> int:
    """The second lowest order. That is 2 by default, where a lost last term still leaves the graph visible."""
    return sorted(orders)[:2][-1]


def random_graph(n: int, density: float, rng: np.random.Generator) -> np.ndarray:
    """Weights that are 1, whole or real; self-loops half of the time; an isolated node a third of the time."""
    kinds_of_weight = [np.ones((n, n)), rng.integers(1, 5, (n, n)), rng.uniform(0.05, 3, (n, n))]
    weights = kinds_of_weight[rng.integers(3)]
    A = (rng.random((n, n)) < density) * weights
    if rng.integers(2):
        np.fill_diagonal(A, 0)
    if rng.integers(3) == 0:
        alone = rng.integers(n)
        A[alone] = 0
        A[:, alone] = 0
    return A


def random_case(n: int, orders: Sequence[int], rng: np.random.Generator) -> Case:
    """A random graph of n nodes, with a random q, order and widths."""
    q = rng.choice([0, 0.25, rng.uniform(0, 0.25), rng.uniform(0, 0.25), rng.uniform(0.25, 1)])
    widths = int(rng.integers(1, 5)), int(rng.integers(1, 5))
    A = random_graph(n, rng.uniform(0.15, 0.7), rng)
    return on_graph(A, q, rng.choice(orders), rng, widths)


def graph_cases(rng: np.random.Generator, orders: Sequence[int]) -> list[Case]:
    """Corner cases, every order, random graphs, tiny and huge features, wide layers, and large graphs with a hub."""
    usual = usual_order(orders)
    cases = [on_graph(A, q, usual, rng) for A, q in CORNERS]
    cases += [on_graph(CYCLE + PATH @ PATH, 0.2, order, rng) for order in orders]
    cases += [random_case(n, orders, rng) for n in np.repeat(SMALL_SIZES, 4)]
    square = on_graph(MIXED, 0.2, usual, rng, (4, 4))  # every axis has one length
    cases += [replace(square, X=square.X * scale, G=square.G * scale) for scale in (1, 2.0**-30, 2.0**30)]
    cases += [on_graph(MIXED, 0.2, usual, rng, widths) for widths in ((70, 3), (3, 70))]
    for n, density in LARGE_GRAPHS:
        A = random_graph(n, density, rng)
        A[1, 2:] = 1  # the hub
        cases.append(on_graph(A, 0.2, usual, rng))
    return cases


def signed_cases(rng: np.random.Generator, orders: Sequence[int]) -> list[Case]:
    """Corner cases with negative weights, then random graphs in which about a third of the edges are negative."""
    cases = [on_graph(A, q, usual_order(orders), rng) for A, q in SIGNED_CORNERS]
    for n in (*np.repeat(SMALL_SIZES, 2), 4 * SMALL):
        case = random_case(n, orders, rng)
        signs = rng.choice([1, 1, -1], (n, n))
        cases.append(replace(case, adjacency=signs * case.adjacency + 0))  # adding 0 turns −0 into 0
    return cases


def activation_cases(rng: np.random.Generator) -> list[Case]:
    """Points on, beside and far from both axes, with zeros of both signs; then random arrays."""
    parts = (1, -1, 0.0, -0.0, 2.0**-18, -(2.0**-18))
    points = np.array([[complex(real, imag) for imag in parts] for real in parts])
    arrays = [np.array([[z]]) for z in points.flat]
    arrays += [points * scale for scale in (1, TINY, HEAVY)]
    arrays += [complex_normal(rng, n, width) for n, width in ((2, 3), (7, 1), (300, 70))]
    blanks = [on_graph(np.zeros((len(Z), len(Z))), 0, 0, rng, (Z.shape[1], 1)) for Z in arrays]
    return [replace(blank, X=Z) for blank, Z in zip(blanks, arrays, strict=True)]


def twins(order: int) -> dict[str, tuple[Case, Case]]:
    """Pairs alike in every size, by what the second changes. Run back to back, they show a stale cache."""
    rng = np.random.default_rng(0)
    path = on_graph(PATH, 0.15, order, rng, (1, 1))
    fork = replace(path, adjacency=np.outer([1.0, 0, 0], [0, 1, 1]))
    longer = on_graph(np.eye(4, k=1), 0.15, order, rng, (1, 1))
    return {"graph with as many nodes and edges": (path, fork), "q": (longer, replace(longer, q=0.05))}


def probe(order: int) -> Case:
    """Two nodes with tiny degrees. In every check of a graph, entry [0, -1] of the first output is M₀₁ or L₀₁."""
    second_node = np.array([[0j], [1]])
    weights = np.zeros((order + 1, 1, 1))
    weights[min(order, 1)] = 1
    return Case(TINY * (1 - np.eye(2)), 0.0, second_node, weights, second_node)


def simplifications(case: Case, orders: Sequence[int]) -> Iterator[Case]:
    """Cases one step simpler, the largest steps first."""
    yield from fewer_nodes(case)
    yield from smaller_layers(case, orders)
    yield from plainer_graphs(case)
    yield from (replace(case, q=q) for q in before(case.q, (0.0, 0.25, 0.125)))
    yield from (replace(case, weights=weights) for weights in plainer_arrays(case.weights))
    yield from (replace(case, X=X) for X in plainer_arrays(case.X))
    yield from (replace(case, G=G) for G in plainer_arrays(case.G))


def fewer_nodes(case: Case) -> Iterator[Case]:
    """Without the last half of the nodes, the last quarter, and so on; then without each single node."""
    nodes = np.arange(len(case.adjacency))
    dropped = len(nodes) // 2
    while dropped:
        yield case.on_nodes(nodes[:-dropped])
        dropped //= 2
    for node in nodes[:-1]:
        yield case.on_nodes(np.delete(nodes, node))


def smaller_layers(case: Case, orders: Sequence[int]) -> Iterator[Case]:
    """A lower order, then fewer columns in, then fewer out."""
    for order in sorted(orders):
        if order + 1 < len(case.weights):
            yield replace(case, weights=case.weights[: order + 1])
    for columns in shorter(case.X.shape[1]):
        yield replace(case, X=case.X[:, columns], weights=case.weights[:, columns])
    for columns in shorter(case.G.shape[1]):
        yield replace(case, G=case.G[:, columns], weights=case.weights[:, :, columns])


def plainer_graphs(case: Case) -> Iterator[Case]:
    """No edges; then one edge removed, or given a plainer weight. No edge becomes negative."""
    A = case.adjacency
    if A.any():
        yield replace(case, adjacency=np.zeros_like(A))
    for u, v in np.argwhere(A):
        plain = (0, 1, 2, 0.5) if A[u, v] > 0 else (0, 1, -1, -2)
        for weight in before(A[u, v], plain):
            changed = A.copy()
            changed[u, v] = weight
            yield replace(case, adjacency=changed)


def plainer_arrays(array: np.ndarray) -> Iterator[np.ndarray]:
    """All ones; then 1, 2, 3, …; then rounded. It stops at one that `array` already is."""
    counting = np.arange(1, array.size + 1).reshape(array.shape)
    for plain in (np.ones(array.shape), counting, array.round() + 0):
        if np.array_equal(plain, array):
            return
        yield plain.astype(array.dtype)


def shorter(length: int) -> list[slice]:
    """The first half, the second half, and all but the last."""
    return [slice(length // 2), slice(length // 2, None), slice(-1)] if length > 1 else []


def before(value: float, plain: tuple[float, ...]) -> tuple[float, ...]:
    """The values that come before `value` in `plain`, or all of them."""
    return plain[: plain.index(value)] if value in plain else plain
