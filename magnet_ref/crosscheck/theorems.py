"""MagNet's theorems as assertions about any `fn(A, q)` that returns a matrix. They need no reference.

Each raises an AssertionError where the theorem fails. `tolerance` is relative to the largest entry or self-loop;
the default suits float32.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import checks
from .calls import as_array

Matrix = Callable[[np.ndarray, float], Any]


def assert_hermitian(fn: Matrix, A: Any, q: float, tolerance: float = 1e-5) -> None:
    """M = Mᴴ, for H, both Laplacians and every propagation matrix.

    >>> from magnet_ref import hermitian_adjacency
    >>> assert_hermitian(hermitian_adjacency, [[0, 1], [0, 0]], 0.25)
    """
    M, allowed = evaluate(fn, A, q, tolerance)
    require(abs(M - M.conj().T).max(), allowed, "the matrix is not Hermitian")


def assert_positive_semidefinite(fn: Matrix, A: Any, q: float, tolerance: float = 1e-5) -> None:
    """Theorem 1: L_U and L_N are Hermitian, with no negative eigenvalue.

    >>> from magnet_ref import magnetic_laplacian
    >>> assert_positive_semidefinite(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    assert_hermitian(fn, A, q, tolerance)
    L, allowed = evaluate(fn, A, q, tolerance)
    require(-np.linalg.eigvalsh(L)[0], allowed, "an eigenvalue is below 0")


def assert_eigenvalues_within_0_and_2(fn: Matrix, A: Any, q: float, tolerance: float = 1e-5) -> None:
    """Theorem 2: the eigenvalues of L_N lie in [0, 2].

    >>> from magnet_ref import magnetic_laplacian
    >>> assert_eigenvalues_within_0_and_2(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    assert_positive_semidefinite(fn, A, q, tolerance)
    L, allowed = evaluate(fn, A, q, tolerance)
    require(np.linalg.eigvalsh(L)[-1] - 2, allowed, "an eigenvalue is above 2")


def assert_four_kinds_of_pair(fn: Matrix, A: Any, tolerance: float = 1e-5) -> None:
    """On the 0/1 pattern of A at q = ¼, H is 0 for no edge, 1 for two-way, i/2 along an edge and −i/2 against it.

    >>> from magnet_ref import hermitian_adjacency
    >>> assert_four_kinds_of_pair(hermitian_adjacency, [[0, 1, 0], [0, 0, 1], [0, 1, 0]])
    """
    edge = checks.adjacency(A).toarray() > 0
    H, allowed = evaluate(fn, edge, 0.25, tolerance)
    wanted = np.select([edge & edge.T, edge, edge.T], [1, 0.5j, -0.5j], 0)
    np.fill_diagonal(wanted, H.diagonal())  # a node is no pair
    require(abs(H - wanted).max(), allowed, "a pair is not 0, 1, i/2 or −i/2 as its edges demand")


def assert_reversal_conjugates(fn: Matrix, A: Any, q: float, tolerance: float = 1e-5) -> None:
    """Reversing every edge conjugates the matrix. DiGCN's is the exception.

    >>> from magnet_ref import magnetic_laplacian
    >>> assert_reversal_conjugates(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    M, allowed = evaluate(fn, A, q, tolerance)
    backwards, _ = evaluate(fn, checks.adjacency(A).T, q, tolerance)
    require(abs(backwards - M.conj()).max(), allowed, "reversing the edges does not conjugate the matrix")


def assert_relabelling_permutes(fn: Matrix, A: Any, q: float, tolerance: float = 1e-5, rng: Any = 0) -> None:
    """Relabelling the nodes, here so that every one moves, permutes the rows and columns.

    >>> from magnet_ref import magnetic_laplacian
    >>> assert_relabelling_permutes(magnetic_laplacian, [[0, 1], [0, 0]], 0.25)
    """
    M, allowed = evaluate(fn, A, q, tolerance)
    ring = np.random.default_rng(rng).permutation(len(M))
    order = np.roll(ring, 1)[np.argsort(ring)]
    relabelled, _ = evaluate(fn, checks.adjacency(A)[order][:, order], q, tolerance)
    require(abs(relabelled - M[order][:, order]).max(), allowed, "relabelling the nodes does not permute the matrix")


def evaluate(fn: Matrix, A: Any, q: float, tolerance: float) -> tuple[np.ndarray, float]:
    """`fn` of a dense float64 copy of A, and the absolute error allowed."""
    A = checks.adjacency(A)
    M = as_array(fn(A.toarray(), q)).astype(np.complex128)
    if M.shape != A.shape or not np.isfinite(M).all():
        raise AssertionError(f"the result must be a finite matrix of shape {A.shape}, not\n{M}")
    return M, checks.number("tolerance", tolerance) * max(abs(M).max(), A.diagonal().max())


def require(error: float, allowed: float, message: str) -> None:
    if error > allowed:
        raise AssertionError(f"{message}: off by {error:.3g}, where rounding explains {allowed:.3g}")
