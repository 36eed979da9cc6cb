"""An approximate inverse of L − shift for the eigensolver, which grows stronger and costlier as the iteration drags on.

"diagonal"   enough for well-connected graphs, and in single precision, since a correction need only be rough
"exact"      L itself, factorised once that costs less than the steps so far. Paths, grids and trees have tiny gaps
             between eigenvalues but sparse factors. The shift then follows the lowest unconverged eigenvalue
"tree"       a heaviest spanning tree of L, where L is too costly to factorise and has eigenvalues near 0, which
             come of dangling chains or of very uneven weights
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

TOLERANCE = 1e-12  # on ‖Lx − θx‖, relative to the largest entry of L
MAX_FILL = 1e8  # entries; a factor that could be larger is not tried
STEPS_BEFORE_EXACT = 20
STEPS_BEFORE_TREE = 150
STEPS_BETWEEN_SHIFTS = 8
NEAR_ZERO = 0.01  # of the diagonal where the eigenvector lies
UNIFORM = 4  # a diagonal that varies by less than this factor is not worth dividing by


class Preconditioner:
    """For a Laplacian whose largest entry is 1, and a block of `width` vectors. `solve(R)` applies it, in `dtype`."""

    def __init__(self, L: sp.csr_array, width: int) -> None:
        self.L = L
        self.step_cost = width * (L.nnz + 10 * L.shape[0])  # operations: a product, and the work on the vectors
        self.stage = "diagonal"
        self.shift = 0.0
        self.shifted_at = 0  # the step
        self.dtype: np.dtype = np.dtype(np.complex64 if L.dtype.kind == "c" else np.float32)
        self.diagonal = np.maximum(L.diagonal().real, TOLERANCE)
        inverse = (1 / self.diagonal).astype(np.float32)[:, None]
        uniform = inverse.max() < UNIFORM * inverse.min()
        self.solve: Callable[[np.ndarray], np.ndarray] = lambda R: R if uniform else inverse * R

    def adapt(self, steps: int, found: int, value: float, error: float, vector: np.ndarray) -> None:
        """Prepare for a round, given the steps so far, how many pairs have converged, and the next Ritz pair."""
        if self.stage == "exact":
            shift = value - 2 * error - 100 * TOLERANCE  # safely below the eigenvalue that this pair nears
            if steps > self.shifted_at + STEPS_BETWEEN_SHIFTS and shift > self.shift:
                self.shifted_at = steps
                self.move(shift, found)
        elif steps >= STEPS_BEFORE_EXACT and self.factor_cost < 2 * steps * self.step_cost:
            self.adopt("exact", self.L)
        elif self.stage == "diagonal" and steps >= STEPS_BEFORE_TREE:
            local_diagonal = self.diagonal @ abs(vector) ** 2
            if value < NEAR_ZERO * local_diagonal:
                tree = sp.csgraph.minimum_spanning_tree(-abs(sp.triu(self.L, 1))).astype(bool)
                self.adopt("tree", self.L.multiply(tree + tree.T) + sp.diags_array(self.diagonal))

    def adopt(self, stage: str, S: sp.csr_array) -> None:
        """Solve with S from now on."""
        factors = factorise(S, -TOLERANCE, "MMD_AT_PLUS_A")
        self.stage = stage
        self.dtype = S.dtype
        self.places = factors.perm_c.copy()  # kept for `move`: ordering a graph with hubs is slow
        self.solve = lambda R: np.ascontiguousarray(factors.solve(R))

    def move(self, shift: float, found: int) -> None:
        """Factorise at a new shift, and keep that if it is accurate and passes no eigenvalue that is not yet found."""
        places = self.places
        order = np.argsort(places)
        L = self.L[order][:, order]
        try:
            factors = factorise(L, shift, "NATURAL")
        except RuntimeError:  # exactly singular
            return
        passed = (factors.U.diagonal().real < 0).sum()  # Sylvester: one negative pivot for each eigenvalue below
        probe = np.random.default_rng(0).standard_normal(len(order))
        solved = factors.solve(probe)
        stable = abs(L @ solved - shift * solved - probe).max() < 1e-3  # without pivoting, it may not be
        if passed <= found and stable:
            self.shift = shift
            self.solve = lambda R: np.ascontiguousarray(factors.solve(R[order])[places])

    @cached_property
    def factor_cost(self) -> float:
        """The operations to factorise L in the better of two simple orders, which minimum degree usually beats."""
        return min(
            float(lengths @ lengths) if lengths.sum() < MAX_FILL else np.inf
            for lengths in (rows_after_pruning(self.L), rows_in_a_band(self.L))
        )


def rows_after_pruning(L: sp.csr_array) -> np.ndarray:
    """The length of each row of a factor that takes leaves and chains first, and is dense in what remains."""
    n = L.shape[0]
    links = (L.nnz - n) // 2
    cycles = max(0, links - n + 1)
    return np.arange(min(n, 2 * cycles), dtype=float)


def rows_in_a_band(L: sp.csr_array) -> np.ndarray:
    """The length of each row of a factor that is a narrow band, with the hubs last."""
    is_hub = np.diff(L.indptr) > 10 * L.shape[0] ** 0.5
    hub_rows = np.arange(is_hub.sum(), dtype=float)
    if is_hub.all():
        return hub_rows
    rest = L[~is_hub][:, ~is_hub]
    order = sp.csgraph.reverse_cuthill_mckee(rest, symmetric_mode=True)
    rest = rest[order][:, order] + sp.eye_array(len(order))  # so that no row is empty
    first_column = np.minimum.reduceat(rest.indices, rest.indptr[:-1])
    return np.concatenate([np.arange(len(order)) - first_column + len(hub_rows), hub_rows])


def factorise(S: sp.csr_array, shift: float, ordering: str) -> "sp.linalg.SuperLU":
    """The LU factors of S − shift, with diagonal pivots, so that U's diagonal is that of LDLᴴ."""
    shifted = (S - shift * sp.eye_array(S.shape[0])).tocsc()
    return sp.linalg.splu(shifted, ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})
