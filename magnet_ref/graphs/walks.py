"""What joins two nodes: their entries in the powers of the magnetic matrix, taken apart by route.

Let N = D^-½ A D^-½, with D the in- plus out-degree, and H = e^(iθ) N + e^(−iθ) Nᵀ. Multiplying out Hˡ gives one term
for each route, an order of l forward and backward steps. The routes with j forward steps add up to the walk profile
Φ(l, j), and (Hˡ)ᵤᵥ = Σⱼ Φ(l, j)ᵤᵥ e^(iθ(2j − l)). So the routes hold H, H² and H³ for every θ at once.
"""

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from .. import checks
from ..backends import Backend, get_walker
from .matrices import both_ways, row_sums, rows_of, with_values

STEP_FORWARD, STEP_BACK = range(2)  # the routes of one step
NEGLIGIBLE = 1e-12  # a step so light that three of them would leave float32's normal range, and be slow
DEGREE_COLUMNS = {False: 3, True: 9}  # of `Walks.degrees`, by whether they are weighted


class Walks:
    """The walks on a checked graph, less its self-loops. Pairs are [m, 2], and quickest when sorted by source.

    Parameters
    ----------
    ops : Backend
        One that runs on the CPU.
    A : csr_array [n, n]
    weighted : bool
        Whether to count each route a second time, with the weights and signs of its edges.
    tolerance : float
        PageRank's: see `Walker.pagerank_at`.
    dtype : {"float32", "float64"}

    Examples
    --------
    >>> walks = Walks(Backend(), sp.eye_array(3, k=1, format="csr"), False, 1e-3, "float64")  # 0 → 1 → 2
    >>> walks.routes(np.array([[0, 2], [2, 0]]))[:, 2:6].round(3).tolist()  # →→, →←, ←→, ←←
    [[0.5, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.5]]
    """

    def __init__(self, ops: Backend, A: sp.csr_array, weighted: bool, tolerance: float, dtype: DTypeLike) -> None:
        self.tolerance = tolerance
        self.dtype = np.dtype(dtype)
        both = both_ways(checks.canonical(with_values(A, A.data * (rows_of(A) != A.indices))))
        self.links = with_values(both, np.ones(both.nnz, bool))  # u and v have an edge, either way or both
        self.walker = get_walker(ops, self.links, self.dtype)

        weights = both.data.view(np.float64).reshape(-1, 2)  # of u → v and of v → u, for each link (u, v)
        self.exists = weights != 0
        self.steps = np.empty((1 + weighted, *weights.shape), self.dtype)  # with every edge as 1, then with its weight
        self.steps[0] = self.normalised(self.exists)
        self.out_degree, self.in_degree = self.sums(self.exists).T
        counts = [self.out_degree, self.in_degree, self.sums(self.exists.all(axis=1, keepdims=True))]

        if weighted:
            weights = weights / (abs(weights).max(initial=0) or 1)  # so that no sum overflows
            self.steps[1] = self.normalised(weights)
            mean = abs(weights).sum() / max(self.exists.sum(), 1) or 1
            for part in (weights < 0, weights.clip(min=0) / mean, -weights.clip(max=0) / mean):
                counts.append(self.sums(part))

        # The logarithms of each node's numbers of edges out, in and both ways. If weighted, then out and in for each
        # of its negative edges, its positive weights and its negative weights.
        self.degrees = np.log1p(np.column_stack(counts)).astype(self.dtype, order="C")

    @property
    def two_step_count(self) -> float:
        """The number of walks of two steps, which is what counting the routes from every source costs."""
        return float((np.diff(self.links.indptr).astype(float) ** 2).sum())

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each node's totals [n, k] of values [links, k]."""
        return np.column_stack([row_sums(with_values(self.links, column.astype(float))) for column in values.T])

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        """N and Nᵀ at each link, [links, 2]."""
        degree = self.sums(abs(weights)).sum(axis=1)
        root = np.sqrt(np.where(degree > 0, degree, np.inf))
        roots = root[rows_of(self.links)] * root[self.links.indices]
        steps = np.divide(weights, roots[:, None], out=np.empty(weights.shape, self.dtype), casting="same_kind")
        steps[abs(steps) < NEGLIGIBLE] = 0
        return steps

    def routes(self, pairs: np.ndarray) -> np.ndarray:
        """Each pair's entry in N, Nᵀ, N N, N Nᵀ, Nᵀ N, …, Nᵀ Nᵀ Nᵀ, [m, ROUTES], with every edge counted as 1."""
        return self.walker.routes(self.steps[0], pairs)

    def weighted_routes(self, pairs: np.ndarray) -> np.ndarray:
        """The same with the edges' own weights and signs, or no columns unless `weighted`."""
        if len(self.steps) == 1:
            return np.empty((len(pairs), 0), self.dtype)
        return self.walker.routes(self.steps[1], pairs)

    def pagerank_at(self, pairs: np.ndarray) -> np.ndarray:
        """The source's personalised PageRank at the target, [m]. It sums the longer walks, whatever their route."""
        return self.walker.pagerank_at(pairs, self.tolerance)
