"""MagNet's theorems as assertions about any `fn(A, q)` that returns a matrix. They need no reference.

Each raises an AssertionError where the theorem fails.
"""

from collections.abc import Callable

import numpy as np

from .. import checks
from ..graphs import intake
from .calls import as_array

MatrixFunction = Callable[[np.ndarray, float], object]


def assert_hermitian(fn: MatrixFunction, A: object, q: float, tolerance: float = 1e-5) -> None:
    """M = Mᴴ, for H, both Laplacians, and the matrix of every layer but "dir-out" and "dir-in".

    Parameters
    ----------
    fn : callable
        Takes a dense float64 A [n, n] and q, and returns an array, sparse matrix or tensor [n, n].
    A : matrix [n, n] or graph
        The graph to try.
    q : float
        The charge to try.
    tolerance : float
        Relative to the largest entry or self-loop. The default suits float32.

    Examples
    --------
    >>> from magnet_ref import hermitian_adjacency
    >>> assert_hermitian(hermitian_adjacency, [[0, 1], [0, 0]], 0.25)
    """
    M, allowed = evaluate(fn, dense(A), q, tolerance)
    require(abs(M - M.conj().T).max(), allowed, "the matrix is not Hermitian")


def assert_positive_semidefinite(fn: MatrixFunction, A: object, q: float, tolerance: float = 1e-5) -> None:
    """Theorem 1: L_U and L_N are Hermitian, with no negative eigenvalue.

    Parameters
    ----------
    fn, A, q, tolerance
        As in `assert_hermitian`.

    Examples
    --------
    >>> from magnet_ref import magnetic_laplacian
    >>> assert_positive_semidefinite(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    assert_hermitian(fn, A, q, tolerance)
    L, allowed = evaluate(fn, dense(A), q, tolerance)
    require(-np.linalg.eigvalsh(L)[0], allowed, "an eigenvalue is below 0")


def assert_eigenvalues_within_0_and_2(fn: MatrixFunction, A: object, q: float, tolerance: float = 1e-5) -> None:
    """Theorem 2: the eigenvalues of L_N lie in [0, 2].

    Parameters
    ----------
    fn, A, q, tolerance
        As in `assert_hermitian`.

    Examples
    --------
    >>> from magnet_ref import magnetic_laplacian
    >>> assert_eigenvalues_within_0_and_2(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    assert_positive_semidefinite(fn, A, q, tolerance)
    L, allowed = evaluate(fn, dense(A), q, tolerance)
    require(np.linalg.eigvalsh(L)[-1] - 2, allowed, "an eigenvalue is above 2")


def assert_four_kinds_of_pair(fn: MatrixFunction, A: object, tolerance: float = 1e-5) -> None:
    """On the 0/1 pattern of A at q = ¼, H is 0 for no edge, 1 for two-way, i/2 along an edge and −i/2 against it.

    Parameters
    ----------
    fn, A, tolerance
        As in `assert_hermitian`.

    Examples
    --------
    >>> from magnet_ref import hermitian_adjacency
    >>> assert_four_kinds_of_pair(hermitian_adjacency, [[0, 1, 0], [0, 0, 1], [0, 1, 0]])
    """
    edge = dense(A) != 0
    H, allowed = evaluate(fn, edge, 0.25, tolerance)
    wanted = np.select([edge & edge.T, edge, edge.T], [1, 0.5j, -0.5j], 0)
    np.fill_diagonal(wanted, H.diagonal())  # a node is no pair
    require(abs(H - wanted).max(), allowed, "a pair is not 0, 1, i/2 or −i/2 as its edges demand")


def assert_reversal_conjugates(fn: MatrixFunction, A: object, q: float, tolerance: float = 1e-5) -> None:
    """Reversing every edge conjugates the matrix. Those of "digcn", "dir-out" and "dir-in" are the exceptions.

    Parameters
    ----------
    fn, A, q, tolerance
        As in `assert_hermitian`.

    Examples
    --------
    >>> from magnet_ref import magnetic_laplacian
    >>> assert_reversal_conjugates(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    M, allowed = evaluate(fn, dense(A), q, tolerance)
    backwards, _ = evaluate(fn, dense(A).T, q, tolerance)
    require(abs(backwards - M.conj()).max(), allowed, "reversing the edges does not conjugate the matrix")


def assert_relabelling_permutes(
    fn: MatrixFunction, A: object, q: float, tolerance: float = 1e-5, rng: int | np.random.Generator | None = 0
) -> None:
    """Relabelling the nodes, here so that every one moves, permutes the rows and columns.

    Parameters
    ----------
    fn, A, q, tolerance
        As in `assert_hermitian`.
    rng : int or Generator
        Seeds the relabelling.

    Examples
    --------
    >>> from magnet_ref import magnetic_laplacian
    >>> assert_relabelling_permutes(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    M, allowed = evaluate(fn, dense(A), q, tolerance)
    ring = np.random.default_rng(rng).permutation(len(M))
    order = np.empty_like(ring)
    order[ring] = np.roll(ring, 1)  # each node takes the place of the next around a random ring
    shuffle = np.ix_(order, order)
    relabelled, _ = evaluate(fn, dense(A)[shuffle], q, tolerance)
    require(abs(relabelled - M[shuffle]).max(), allowed, "relabelling the nodes does not permute the matrix")


def dense(A: object) -> np.ndarray:
    return intake.adjacency(A).toarray()


def evaluate(fn: MatrixFunction, A: np.ndarray, q: float, tolerance: float) -> tuple[np.ndarray, float]:
    """`fn` of a float64 copy of A, and the absolute error allowed."""
    M = as_array(fn(np.array(A, np.float64, order="C"), q)).astype(np.complex128)
    if M.shape != A.shape or not np.isfinite(M).all():
        raise AssertionError(f"the result must be a finite matrix of shape {A.shape}, not\n{M}")
    scale = max(abs(M).max(), abs(A.diagonal()).max())  # a self-loop cancels in L_U, but not its rounding
    return M, checks.number("tolerance", tolerance) * scale


def require(error: float, allowed: float, message: str) -> None:
    if error > allowed:
        raise AssertionError(f"{message}: off by {error:.3g}, where rounding explains {allowed:.3g}")
