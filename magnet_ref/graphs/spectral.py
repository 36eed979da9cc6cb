"""The eigenpairs of a magnetic Laplacian, L = U Λ Uᴴ, and the graph Fourier transform that they define."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import checks, memory
from ..backends import to_host
from . import eigensolver
from .matrices import magnetic_laplacian, with_values

DENSE_NODES = 300  # a component up to this size, or up to DENSE_RATIO · k, is solved as a dense matrix
DENSE_RATIO = 20
DENSE_COPIES = 5  # LAPACK's peak memory, in matrices
BATCH_ENTRIES = 2**20  # dense components of one size are solved together, this many entries at a time
ZERO = 1e-13  # an eigenvalue this small, relative to the largest entry in its component, is a rounded 0
TIED = 1e-6  # entries whose moduli differ by less than this share are equally large


class Spectrum(NamedTuple):
    """Ascending eigenvalues and their orthonormal complex eigenvectors.

    Parameters
    ----------
    values : ndarray [k], or [Q, k] from `positional_encodings`
    vectors : ndarray [n, k], or [n, Q, k]
    """

    values: np.ndarray
    vectors: np.ndarray


def spectrum(
    A: object,
    q: float,
    k: int | None = None,
    normalized: bool = True,
    *,
    phase: str = "weight",
    self_loops: str = "keep",
) -> Spectrum:
    """The k lowest eigenpairs of the magnetic Laplacian, L uⱼ = λⱼ uⱼ, each as often as it repeats.

    Every vector lies within one weakly connected component, and its largest entry (the first, if several tie) is real
    and positive. Among zero eigenvalues, larger components come first. An isolated node has eigenvalue 1 in L_N and 0
    in L_U. Raises MemoryError at once if the job cannot fit, and RuntimeError rather than return an unconverged pair.

    Parameters
    ----------
    A : matrix [n, n] or graph
        `A[u, v]` is the weight of the edge u → v, and may be negative.
    q : float
        The charge, at least 0: how much direction counts.
    k : int, optional
        How many eigenpairs. By default, all n.
    normalized, phase, self_loops
        As for `magnetic_laplacian`.

    Returns
    -------
    Spectrum
        `values` [k], and `vectors` [n, k] with its rows in the graph's own node order.

    Examples
    --------
    >>> values, vectors = spectrum([[0, 1, 0], [0, 0, 0], [0, 0, 0]], 0.25)  # 0 → 1, and 2 alone
    >>> values.round(12).tolist(), bool(np.allclose(vectors[:, 0] * 2**0.5, [1, -1j, 0]))
    ([0.0, 1.0, 2.0], True)
    """
    L = magnetic_laplacian(A, q, normalized, phase=phase, self_loops=self_loops)
    n = L.shape[0]
    k = n if k is None else checks.integer("k", k, 1, n)
    if not L.data.imag.any():
        L = with_values(L, L.data.real.copy())
    batches = list(component_spectra(L, k))

    candidates = np.concatenate([batch.values.ravel() for batch in batches])
    chosen = np.argsort(candidates, kind="stable")[:k]
    column_of = np.full(len(candidates), -1)  # where each candidate goes in the result, if anywhere
    column_of[chosen] = np.arange(k)

    vectors = np.zeros((n, k), np.complex128)
    start = 0
    for batch in batches:
        columns = column_of[start : start + batch.values.size].reshape(batch.values.shape)
        component, pair = np.nonzero(columns >= 0)
        vectors[batch.rows[component], columns[component, pair, None]] = fix_phases(batch.vectors[component, :, pair])
        start += batch.values.size
    return Spectrum(candidates[chosen], vectors)


def fourier_transform(spectrum: tuple[np.ndarray, np.ndarray], X: ArrayLike) -> np.ndarray:
    """Uᴴ X. With every eigenpair, it is unitary.

    Parameters
    ----------
    spectrum : Spectrum
        With k eigenpairs.
    X : array [n] or [n, channels]
        Real or complex signals, in the graph's own node order.

    Returns
    -------
    ndarray [k] or [k, channels], complex

    Examples
    --------
    >>> fourier_transform(spectrum([[0, 1], [1, 0]], 0.25), [1, 1]).real.round(3).tolist()
    [1.414, 0.0]
    """
    _, U = spectrum
    return (U.T @ signal("X", X, len(U), "node").conj()).conj()  # conjugating U would copy it


def inverse_fourier_transform(spectrum: tuple[np.ndarray, np.ndarray], coefficients: ArrayLike) -> np.ndarray:
    """U · coefficients. With only k eigenpairs, a round trip projects onto them.

    Parameters
    ----------
    spectrum : Spectrum
        With k eigenpairs.
    coefficients : array [k] or [k, channels]

    Returns
    -------
    ndarray [n] or [n, channels], complex

    Examples
    --------
    >>> inverse_fourier_transform(spectrum([[0, 1], [1, 0]], 0.25), [2**0.5, 0]).real.round(3).tolist()
    [1.0, 1.0]
    """
    values, U = spectrum
    return U @ signal("coefficients", coefficients, len(values), "eigenvalue")


def spectral_filter(
    spectrum: tuple[np.ndarray, np.ndarray], X: ArrayLike, response: ArrayLike | Callable[[np.ndarray], ArrayLike]
) -> np.ndarray:
    """U diag(θ) Uᴴ X.

    Parameters
    ----------
    spectrum : Spectrum
        With k eigenpairs.
    X : array [n] or [n, channels]
        Real or complex signals, in the graph's own node order.
    response : array [k] or function
        θ, one gain for each eigenvalue, or a function from the eigenvalues to θ.

    Returns
    -------
    ndarray in the shape of X, complex

    Examples
    --------
    >>> spectral_filter(spectrum([[0, 1], [1, 0]], 0.25), [1, 0], lambda values: values < 1).real.round(3).tolist()
    [0.5, 0.5]
    """
    values, U = spectrum
    gains = signal("response", response(values.copy()) if callable(response) else response, len(values), "eigenvalue")
    if gains.ndim != 1:
        raise ValueError(f"response must give one number for each eigenvalue, not an array of shape {gains.shape}")
    return U @ (gains * fourier_transform(spectrum, X).T).T


def signal(name: str, value: object, rows: int, each: str) -> np.ndarray:
    """`value` as a finite dense vector or matrix with one row for each node or eigenvalue."""
    given = checks.imported(to_host(value))
    array = checks.unmasked(name, given.toarray() if sp.issparse(given) else given)
    if array.ndim not in (1, 2) or len(array) != rows or array.dtype.kind not in "biufc":
        raise ValueError(
            f"{name} must hold numbers, in one row for each {each} ({rows:,}), "
            f"not have shape {array.shape} and dtype {array.dtype}"
        )
    checks.finite(name, array)
    return array


# Solving each component by itself


class Components(NamedTuple):
    """The lowest eigenpairs of several components of one size."""

    rows: np.ndarray  # [components, size]
    values: np.ndarray  # [components, at most k]
    vectors: np.ndarray  # [components, size, at most k]


def component_spectra(L: sp.csr_array, k: int) -> Iterator[Components]:
    """The k lowest eigenpairs of every component, largest first."""
    _, component = sp.csgraph.connected_components(abs(L), directed=False)
    sizes = np.bincount(component)
    require_memory(L, sizes, k)
    order = np.lexsort((component, -sizes[component]))
    L = L[order][:, order]  # block diagonal
    for size, rows in batches_of_one_size(np.sort(sizes)[::-1], k, BATCH_ENTRIES):
        block = L[rows, rows]
        if is_dense(size, k):
            values, vectors = lowest_of_blocks(block, size, k)
        else:
            values, vectors = (part[None] for part in eigensolver.lowest(block, k))
        yield Components(order[rows].reshape(-1, size), with_exact_zeros(values, block), vectors)


def is_dense(size: int, k: int) -> bool:
    """Whether LAPACK is the quicker way to k eigenpairs of a matrix of this size."""
    return size <= max(DENSE_NODES, DENSE_RATIO * k)


def require_memory(L: sp.csr_array, sizes: np.ndarray, k: int) -> None:
    work = max(
        DENSE_COPIES * size**2 if is_dense(size, k) else eigensolver.COPIES * eigensolver.block_size(k) * size
        for size in np.unique(sizes).tolist()
    )
    n = L.shape[0]
    memory.require(
        np.dtype(complex).itemsize * n * k + L.dtype.itemsize * work,
        f"finding {k:,} eigenpairs of a graph of {n:,} nodes",
        "ask for fewer, with a smaller k",
    )


def batches_of_one_size(sizes: np.ndarray, k: int, entries: int) -> Iterator[tuple[int, slice]]:
    """Cut a block-diagonal matrix, whose blocks have these falling sizes, into (the blocks' size, their rows)."""
    start = 0
    distinct, counts = np.unique(sizes[sizes > 0], return_counts=True)
    for size, count in zip(distinct[::-1].tolist(), counts[::-1].tolist(), strict=True):
        stop = start + size * count
        step = size * (max(1, entries // size**2) if is_dense(size, k) else 1)
        for first in range(start, stop, step):
            yield size, slice(first, min(first + step, stop))
        start = stop


def lowest_of_blocks(L: sp.csr_array, size: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Values [blocks, at most k] and vectors [blocks, size, at most k] of a block-diagonal L, in one call of LAPACK."""
    stacked = sp.csr_array((L.data, L.indices % size, L.indptr), shape=(L.shape[0], size))
    values, vectors = np.linalg.eigh(stacked.toarray().reshape(-1, size, size))
    return values[:, :k], np.ascontiguousarray(vectors[:, :, :k])


def with_exact_zeros(values: np.ndarray, L: sp.csr_array) -> np.ndarray:
    """The eigenvalues [blocks, k] of a block-diagonal L, with 0 for those that are only rounding errors."""
    largest = abs(L.diagonal()).reshape(len(values), -1).max(axis=1, keepdims=True)
    return np.where(values > ZERO * largest, values, 0.0)


def fix_phases(vectors: np.ndarray, priority: np.ndarray | None = None) -> np.ndarray:
    """Turn each vector along the last axis, in place, so that its largest entry is real and positive.

    A tie goes to the entry of highest `priority`, which must be positive, and then to the first.
    """
    moduli = abs(vectors)
    largest = moduli >= (1 - TIED) * moduli.max(axis=-1, keepdims=True)
    pivot = np.argmax(largest if priority is None else largest * priority, axis=-1, keepdims=True)
    modulus = np.take_along_axis(moduli, pivot, axis=-1)
    vectors *= modulus / np.take_along_axis(vectors, pivot, axis=-1)
    np.put_along_axis(vectors, pivot, modulus, axis=-1)  # with no rounding error
    return vectors
