"""The lowest eigenpairs of one large, sparse, connected Laplacian, by a block Jacobi–Davidson method.

A block X of more than k random vectors is improved in rounds. For each Ritz pair (θ, x) with residual r = Lx − θx,
conjugate gradients roughly solve (L − θ) w = r in the complement of X; the lowest Ritz pairs of [X, W] are the next X.

Lanczos, as in `eigsh`, grows from one vector and so can see a repeated eigenvalue only once. A block sees it as often
as it is wanted. Nor is a lower eigenvalue passed over: the random start has a part along its vector, and conjugate
gradients that stop at negative curvature only amplify the parts below θ.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from ..backends import get_backend

TOLERANCE = 1e-12  # on ‖Lx − θx‖, relative to the largest entry of L
MAX_ROUNDS = 200
MAX_STEPS = 10_000  # of conjugate gradients, in all rounds together
MAX_FILL = 1e8  # entries; a factor that could be larger is not tried
COMPILED = 200_000  # entries of a complex L from which the numba kernel repays its loading
COPIES = 16  # peak memory, in blocks


def block_size(k: int) -> int:
    """The spare columns keep the k-th eigenvalue apart from those outside the block."""
    return k + max(4, k // 4)


def lowest(L: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k lowest eigenvalues of L and their orthonormal vectors, or RuntimeError."""
    scale = abs(L.data).max()
    L = L / scale
    n, width = L.shape[0], block_size(k)
    X, W = np.empty((n, 0), L.dtype), np.random.default_rng(0).standard_normal((n, width)).astype(L.dtype)
    preconditioner, spent = Preconditioner(L, width), 0
    for rounds in range(MAX_ROUNDS):
        basis = np.hstack([X, orthonormal(W, X)])
        image = times(L, basis)
        values, rotation = np.linalg.eigh(basis.conj().T @ image)
        values, X = values[:width], basis @ rotation[:, :width]
        R = image @ rotation[:, :width] - X * values
        errors = np.sqrt(dots(R, R))
        if errors[:k].max() <= TOLERANCE:
            return values[:k] * scale, X[:, :k]
        if spent >= MAX_STEPS:
            break
        if rounds >= 30 or spent > 2000:  # this slow, the eigenvalues may differ by less than single precision can tell
            preconditioner.dtype = L.dtype
        (active,) = np.nonzero(errors > TOLERANCE)
        found = int(active[0])
        preconditioner.adapt(spent, found, values[found], errors[found], X[:, found])
        # A shift a little below an unsettled θ meets negative curvature later, and so gets further in a round.
        shifts = np.maximum(np.minimum(values, values[k - 1]) - errors / 5, preconditioner.shift)[active]
        limit = min(20 + spent, MAX_STEPS - spent)
        W, steps = corrections(L, X, R[:, active] / errors[active], shifts, active < k, preconditioner, limit)
        spent += steps
        # Ritz values are blind to residuals below √ε, so among equal eigenvalues they could pick a worse vector from
        # [X, W] than the one in hand. The last, small corrections are therefore simply applied.
        small = (errors[active] < 1e-7) & (errors[active] * np.sqrt(dots(W, W)) < 1e-2)
        if small.any():
            X[:, active[small]] -= W[:, small] * errors[active[small]]
            X, W = orthonormal(X, X[:, :0]), W[:, ~small]
    raise RuntimeError(
        f"the {k} lowest eigenpairs of a component of {n:,} nodes did not converge (residual {errors[:k].max():.0e}): "
        "its eigenvalues lie too close together; try another k, normalized=True, or weights of a narrower range"
    )


def corrections(
    L: sp.csr_array,
    X: np.ndarray,
    R: np.ndarray,
    shifts: np.ndarray,
    wanted: np.ndarray,
    preconditioner: "Preconditioner",
    limit: int,
) -> tuple[np.ndarray, int]:
    """W ⟂ X with (L − shift) w ≈ r in each column, and the number of steps, which end with the `wanted` columns."""
    L, X, R = (M.astype(preconditioner.dtype) for M in (L, X, np.ascontiguousarray(R)))
    shifts, Xh = shifts.astype(R.real.dtype), X.conj().T
    W, P = np.zeros_like(R), np.zeros_like(R)
    running, previous = np.ones(len(shifts), bool), np.ones_like(shifts)
    for step in range(limit):
        R -= X @ (Xh @ R)
        if (Z := preconditioner.solve(R)) is not R:
            Z -= X @ (Xh @ Z)
        size = dots(R, Z)
        if step == 0:
            goal = 1e-3 * abs(size)
        running &= abs(size) > goal
        if not running[wanted].any():
            break
        P *= np.divide(size, previous, out=np.zeros_like(size), where=running)
        P += Z
        Q = times(L, P)
        Q -= shifts * P
        curvature = dots(P, Q)
        length = np.divide(size, abs(curvature), out=np.zeros_like(size), where=running & (curvature != 0))
        W += length * P
        running &= curvature > 0
        Q *= length * running
        R -= Q
        previous = size
    return W, step + 1


class Preconditioner:
    """An approximate inverse of L − shift, which grows stronger and costlier as the iteration drags on.

    "diagonal"   enough for well-connected graphs, and in single precision, since W need only be rough
    "exact"      L itself, factorised once that costs less than the steps so far. Paths, grids and trees have tiny gaps
                 between eigenvalues but sparse factors. The shift then follows the lowest unconverged eigenvalue
    "tree"       a heaviest spanning tree of L, where L is too costly to factorise and has eigenvalues near 0, which
                 come of dangling chains or of very uneven weights
    """

    def __init__(self, L: sp.csr_array, width: int) -> None:
        self.L, self.step_cost = L, width * (L.nnz + 10 * L.shape[0])
        self.stage, self.shift, self.factorised_at = "diagonal", 0.0, 0
        self.dtype: Any = np.complex64 if L.dtype.kind == "c" else np.float32
        self.diagonal = np.maximum(L.diagonal().real, TOLERANCE)
        inverse = (1 / self.diagonal).astype(np.float32)[:, None]
        uniform = inverse.max() < 4 * inverse.min()
        self.solve: Callable[[np.ndarray], np.ndarray] = lambda R: R if uniform else inverse * R

    def adapt(self, steps: int, found: int, value: float, error: float, vector: np.ndarray) -> None:
        """Prepare for a round, given the steps so far, how many pairs have converged, and the next Ritz pair."""
        L, shift = self.L, value - 2 * error - 100 * TOLERANCE
        if self.stage == "exact":
            if steps > self.factorised_at + 8 and shift > self.shift:
                self.factorised_at = steps
                self.move(shift, found)
        elif steps >= 20 and self.factor_cost < 2 * steps * self.step_cost:
            self.adopt("exact", L)
        elif steps >= 150 and self.stage == "diagonal" and value < 0.01 * self.diagonal @ abs(vector) ** 2:
            edges = csgraph.minimum_spanning_tree(-abs(sp.triu(L, 1))).astype(bool)
            self.adopt("tree", L.multiply(edges + edges.T) + sp.diags_array(self.diagonal))

    def adopt(self, stage: str, S: sp.csr_array) -> None:
        factors = factorise(S, -TOLERANCE, "MMD_AT_PLUS_A")
        self.stage, self.dtype, self.places = stage, S.dtype, factors.perm_c.copy()
        self.solve = lambda R: np.ascontiguousarray(factors.solve(R))

    def move(self, shift: float, found: int) -> None:
        """Factorise at a new shift, and keep that if it is accurate and passes no eigenvalue that is not yet found."""
        places, order = self.places, np.argsort(self.places)  # reused: ordering a graph with hubs is slow
        L, probe = self.L[order][:, order], np.random.default_rng(0).standard_normal(len(order))
        try:
            factors = factorise(L, shift, "NATURAL")
        except RuntimeError:  # exactly singular
            return
        below = (factors.U.diagonal().real < 0).sum()  # Sylvester: one negative pivot for each eigenvalue below
        solved = factors.solve(probe)  # without pivoting, an indefinite factorisation can be unstable
        if below <= found and abs(L @ solved - shift * solved - probe).max() < 1e-3:
            self.shift, self.solve = shift, lambda R: np.ascontiguousarray(factors.solve(R[order])[places])

    @cached_property
    def factor_cost(self) -> float:
        """The operations to factorise L in the better of two simple orders, which minimum degree usually beats."""
        n, degrees = self.L.shape[0], np.diff(self.L.indptr)
        core = min(n, max(0, self.L.nnz - 3 * n + 2))  # without leaves and chains, at most two nodes for each cycle
        orders = [np.arange(core, dtype=float)]  # the length of each row of the factor
        if not (hub := degrees > 10 * n**0.5).all():  # a band, with the hubs last
            rest = self.L[~hub][:, ~hub]
            order = csgraph.reverse_cuthill_mckee(rest, symmetric_mode=True)
            rest = rest[order][:, order] + sp.eye_array(len(order))
            band = np.arange(len(order)) - np.minimum.reduceat(rest.indices, rest.indptr[:-1])
            orders.append(np.concatenate([band + hub.sum(), np.arange(hub.sum(), dtype=float)]))
        return min(float(rows @ rows) if rows.sum() < MAX_FILL else np.inf for rows in orders)


def factorise(S: sp.csr_array, shift: float, ordering: str) -> Any:
    """The LU factors of S − shift, with diagonal pivots, so that U's diagonal is that of LDLᴴ."""
    shifted = (S - shift * sp.eye_array(S.shape[0])).tocsc()
    return splu(shifted, ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})


def times(L: sp.csr_array, X: np.ndarray) -> np.ndarray:
    """L X, for X of L's dtype. SciPy's complex product is several times slower than the layers' planar one."""
    if L.dtype.kind != "c" or L.nnz < COMPILED:
        return L @ X
    ops = get_backend("numba", threads=1)  # BLAS's threads are still spinning on the other cores
    planar = ops.propagate(L, ops.asarray(np.stack([X.real, X.imag], axis=1), L.data.real.dtype))
    out = np.empty(X.shape, X.dtype)
    out.real, out.imag = planar[:, 0], planar[:, 1]
    return out


def orthonormal(W: np.ndarray, X: np.ndarray) -> np.ndarray:
    """An orthonormal basis of what W adds to the orthonormal X."""
    for _ in range(2):  # the second pass removes the first one's rounding errors
        W = W - X @ (X.conj().T @ W)
        W /= np.maximum(np.sqrt(dots(W, W)), 1e-300)
        squares, axes = np.linalg.eigh(W.conj().T @ W)
        keep = squares > 1e-12
        W = W @ (axes[:, keep] / np.sqrt(squares[keep]))
    return W


def dots(U: np.ndarray, V: np.ndarray) -> np.ndarray:
    """Re(uᴴv) for each pair of columns, without temporaries."""
    parts = np.einsum("ij,ij->j", *(np.ascontiguousarray(M).view(M.real.dtype) for M in (U, V)))
    return parts[::2] + parts[1::2] if U.dtype.kind == "c" else parts
