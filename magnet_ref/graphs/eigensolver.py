"""The lowest eigenpairs of one large, sparse, connected Laplacian. `docs/spectral.md` says why SciPy's will not do.

Lanczos, as in `eigsh`, is quickest on a small, well-connected graph. But it grows from one vector, and so can see a
repeated eigenvalue only once. Its answer is kept only if a second search finds nothing that it missed.

Everything else goes to a block Jacobi–Davidson method. A block X of more than k random vectors is improved in rounds.
For each Ritz pair (θ, x) with residual r = Lx − θx, conjugate gradients roughly solve (L − θ) w = r in the complement
of X. The lowest Ritz pairs of [X, W] are the next X. A block sees an eigenvalue as often as it is wanted. Nor is a
lower one passed over: the random start has a part along its vector, and conjugate gradients that stop at negative
curvature only amplify the parts below θ.
"""

import numpy as np
import scipy.sparse as sp

from ..backends import get_backend
from .preconditioner import TOLERANCE, Preconditioner

LARGE = 200_000  # entries of L from which the block method beats Lanczos, and the numba kernel repays its loading
WELL_CONNECTED = 6  # entries in a row of L, on average; paths, trees and grids have fewer
LANCZOS_RESTARTS = 30
DISTINCT = 1e-7  # Lanczos is trusted with eigenvalues that lie further apart than this
MAX_ROUNDS = 200
MAX_STEPS = 10_000  # of conjugate gradients, in all rounds together
FIRST_STEPS = 20  # a round may take this many more steps than all the rounds before it
SLOW_ROUNDS = 30  # past this many rounds or steps, the eigenvalues may differ by less than single precision can tell
SLOW_STEPS = 2000
REDUCTION = 1e-3  # of a correction's squared residual
COPIES = 16  # peak memory, in blocks

Pairs = tuple[np.ndarray, np.ndarray]  # ascending values [k], and orthonormal vectors [n, k]


def lowest(L: sp.csr_array, k: int) -> Pairs:
    """The k lowest eigenvalues of L and their vectors, or RuntimeError."""
    scale = abs(L.data).max()
    L = L / scale
    suits_lanczos = WELL_CONNECTED * L.shape[0] < L.nnz < LARGE
    values, vectors = (lanczos(L, k) if suits_lanczos else None) or jacobi_davidson(L, k)
    return values * scale, vectors


def lanczos(L: sp.csr_array, k: int) -> Pairs | None:
    """The answer of `eigsh`, if it comes quickly and is right."""
    top = 2  # no eigenvalue is above twice the diagonal. ARPACK's tolerance is relative, so it works on top − L
    starts = np.random.default_rng(0).standard_normal((2, L.shape[0])).astype(L.dtype)
    flipped = top * sp.eye_array(L.shape[0], format="csr") - L
    options = {"which": "LA", "maxiter": LANCZOS_RESTARTS}
    try:
        _, X = sp.linalg.eigsh(flipped, k, v0=starts[0], ncv=2 * k + 20, tol=TOLERANCE / 4, **options)
        X = np.linalg.qr(X).Q
        rest = sp.linalg.LinearOperator(L.shape, lambda x: flipped @ x - top * projected(X, x), dtype=L.dtype)
        (beyond,), _ = sp.linalg.eigsh(rest, 1, v0=starts[1], tol=DISTINCT / 100, **options)
    except sp.linalg.ArpackError:
        return None
    values, X, R = ritz_pairs(L, X, k)
    distinct = np.diff(values, append=top - beyond).min() > DISTINCT
    return (values, X) if distinct and norms(R).max() <= TOLERANCE else None


def projected(X: np.ndarray, x: np.ndarray) -> np.ndarray:
    """X Xᴴ x, without NumPy's BLAS: inside ARPACK its threads fight those of SciPy's own, at ten times the cost."""
    return np.einsum("nk,k->n", X, np.einsum("nk,n->k", X, x.conj()).conj())


def block_size(k: int) -> int:
    """The spare columns keep the k-th eigenvalue apart from those outside the block."""
    return k + max(4, k // 4)


def jacobi_davidson(L: sp.csr_array, k: int) -> Pairs:
    """`lowest` of an L whose largest entry is 1."""
    n = L.shape[0]
    width = block_size(k)
    X = np.empty((n, 0), L.dtype)
    W = np.random.default_rng(0).standard_normal((n, width)).astype(L.dtype)
    preconditioner = Preconditioner(L, width)
    spent = 0  # steps of conjugate gradients
    for rounds in range(MAX_ROUNDS):
        values, X, R = ritz_pairs(L, np.hstack([X, orthonormal(W, X)]), width)
        errors = norms(R)
        if errors[:k].max() <= TOLERANCE:
            return values[:k], X[:, :k]
        if spent >= MAX_STEPS:
            break

        active = np.flatnonzero(errors > TOLERANCE)
        found = int(active[0])
        if rounds >= SLOW_ROUNDS or spent > SLOW_STEPS:
            preconditioner.dtype = L.dtype
        preconditioner.adapt(spent, found, values[found], errors[found], X[:, found])

        # A shift a little below an unsettled θ meets negative curvature later, and so gets further in a round.
        shifts = np.minimum(values, values[k - 1]) - errors / 5
        shifts = np.maximum(shifts[active], preconditioner.shift)
        limit = min(FIRST_STEPS + spent, MAX_STEPS - spent)
        W, steps = corrections(L, X, R[:, active] / errors[active], shifts, active < k, preconditioner, limit)
        spent += steps
        X, W = apply_small_corrections(X, W, active, errors[active])
    raise RuntimeError(
        f"the {k} lowest eigenpairs of a component of {n:,} nodes did not converge (residual {errors[:k].max():.0e}): "
        "its eigenvalues lie too close together; try another k, normalized=True, or weights of a narrower range"
    )


def ritz_pairs(L: sp.csr_array, basis: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lowest values θ and vectors X of L within an orthonormal basis, and their residuals L X − X θ."""
    image = times(L, basis)
    values, rotation = np.linalg.eigh(basis.conj().T @ image)
    values = values[:count]
    X = basis @ rotation[:, :count]
    return values, X, image @ rotation[:, :count] - X * values


def corrections(
    L: sp.csr_array,
    X: np.ndarray,
    R: np.ndarray,
    shifts: np.ndarray,
    wanted: np.ndarray,
    preconditioner: Preconditioner,
    limit: int,
) -> tuple[np.ndarray, int]:
    """W ⟂ X with (L − shift) w ≈ r in each column, and the number of steps, which end with the `wanted` columns.

    This is preconditioned conjugate gradients, on all columns at once. P holds the search directions.
    """
    L = L.astype(preconditioner.dtype)
    X = X.astype(preconditioner.dtype)
    R = R.astype(preconditioner.dtype, order="C")
    shifts = shifts.astype(R.real.dtype)
    Xh = X.conj().T
    W = np.zeros_like(R)
    P = np.zeros_like(R)
    running = np.ones(len(shifts), bool)
    previous_size = np.ones_like(shifts)
    for step in range(limit):
        R -= X @ (Xh @ R)
        Z = preconditioner.solve(R)
        if Z is not R:
            Z -= X @ (Xh @ Z)
        size = dots(R, Z)
        if step == 0:
            goal = REDUCTION * abs(size)
        running &= abs(size) > goal
        if not running[wanted].any():
            break

        P *= np.divide(size, previous_size, out=np.zeros_like(size), where=running)
        P += Z
        image = times(L, P)
        image -= shifts * P
        curvature = dots(P, image)
        length = np.divide(size, abs(curvature), out=np.zeros_like(size), where=running & (curvature != 0))
        W += length * P
        running &= curvature > 0  # otherwise P leads below the shift, which is all the better
        image *= length * running
        R -= image
        previous_size = size
    return W, step + 1


def apply_small_corrections(X: np.ndarray, W: np.ndarray, columns: np.ndarray, errors: np.ndarray) -> Pairs:
    """X with its last, small corrections made, and the rest of W.

    Ritz values are blind to residuals below √ε, so among equal eigenvalues they could pick a worse vector from [X, W]
    than the one in hand.
    """
    small = (errors < 1e-7) & (errors * norms(W) < 1e-2)
    if not small.any():
        return X, W
    X[:, columns[small]] -= W[:, small] * errors[small]
    return orthonormal(X, X[:, :0]), W[:, ~small]


def times(L: sp.csr_array, X: np.ndarray) -> np.ndarray:
    """L X, for X of L's dtype. SciPy's complex product is several times slower than the layers' planar one."""
    if L.dtype.kind != "c" or L.nnz < LARGE:
        return L @ X
    ops = get_backend("numba", threads=1)  # BLAS's threads are still spinning on the other cores
    planar = ops.propagate(L, ops.asarray(np.stack([X.real, X.imag], axis=1), L.data.real.dtype))
    product = np.empty(X.shape, X.dtype)
    product.real = planar[:, 0]
    product.imag = planar[:, 1]
    return product


def orthonormal(W: np.ndarray, X: np.ndarray) -> np.ndarray:
    """An orthonormal basis of what W adds to the orthonormal X."""
    for _ in range(2):  # the second pass removes the first one's rounding errors
        W = W - X @ (X.conj().T @ W)
        W /= np.maximum(norms(W), 1e-300)
        squares, axes = np.linalg.eigh(W.conj().T @ W)
        independent = squares > 1e-12
        W = W @ (axes[:, independent] / np.sqrt(squares[independent]))
    return W


def dots(U: np.ndarray, V: np.ndarray) -> np.ndarray:
    """Re(uᴴv) for each pair of columns, without temporaries."""
    parts = np.einsum("ij,ij->j", *(np.ascontiguousarray(M).view(M.real.dtype) for M in (U, V)))
    return parts[::2] + parts[1::2] if U.dtype.kind == "c" else parts


def norms(U: np.ndarray) -> np.ndarray:
    return np.sqrt(dots(U, U))
