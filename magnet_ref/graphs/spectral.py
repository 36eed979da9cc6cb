"""The eigenpairs of a magnetic Laplacian, L = U Λ Uᴴ, and the graph Fourier transform that they define."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks, memory
from ..backends import to_host
from .matrices import magnetic_laplacian, with_values

DENSE_NODES = 300  # a component up to this size, or up to DENSE_RATIO · k, is solved as a dense matrix
DENSE_RATIO = 20
BATCH_ENTRIES = 2**20  # dense components of one size are solved together, this many entries at a time
ZERO = 1e-13  # an eigenvalue this small, relative to the largest entry in its component, is a rounded 0


class Spectrum(NamedTuple):
    """Ascending eigenvalues [k], and orthonormal complex eigenvectors as columns [n, k]."""

    values: np.ndarray
    vectors: np.ndarray


def spectrum(
    A: Any, q: float, k: int | None = None, normalized: bool = True, *, phase: str = "weight", self_loops: str = "keep"
) -> Spectrum:
    """The k lowest eigenpairs of `magnetic_laplacian(A, q, normalized)`, or all of them, each as often as it repeats.

    Every vector lies within one weakly connected component, and its largest entry (the first, if several tie) is real
    and positive. Among zero eigenvalues, larger components come first. An isolated node has eigenvalue 1 in L_N and 0
    in L_U. Raises MemoryError at once if the job cannot fit, and RuntimeError rather than return an unconverged pair.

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

    values = np.concatenate([batch.ravel() for _, batch, _ in batches])
    chosen = np.argsort(values, kind="stable")[:k]
    column = np.full(len(values), -1)
    column[chosen] = np.arange(k)
    vectors, start = np.zeros((n, k), np.complex128), 0
    for nodes, batch, local in batches:
        columns = column[start : start + batch.size].reshape(batch.shape)
        component, pair = np.nonzero(columns >= 0)
        vectors[nodes[component], columns[component, pair, None]] = fix_phases(local[component, :, pair])
        start += batch.size
    return Spectrum(values[chosen], vectors)


def fourier_transform(spectrum: tuple[np.ndarray, np.ndarray], X: Any) -> np.ndarray:
    """Uᴴ X, for one signal [n] or several [n, channels]. With every eigenpair, it is unitary.

    >>> fourier_transform(spectrum([[0, 1], [1, 0]], 0.25), [1, 1]).real.round(3).tolist()
    [1.414, 0.0]
    """
    _, U = spectrum
    return (U.T @ signal("X", X, len(U), "node").conj()).conj()  # conjugating U would copy it


def inverse_fourier_transform(spectrum: tuple[np.ndarray, np.ndarray], coefficients: Any) -> np.ndarray:
    """U · coefficients, for [k] or [k, channels]. With only k eigenpairs, a round trip projects onto them.

    >>> inverse_fourier_transform(spectrum([[0, 1], [1, 0]], 0.25), [2**0.5, 0]).real.round(3).tolist()
    [1.0, 1.0]
    """
    values, U = spectrum
    return U @ signal("coefficients", coefficients, len(values), "eigenvalue")


def spectral_filter(spectrum: tuple[np.ndarray, np.ndarray], X: Any, response: Any) -> np.ndarray:
    """U diag(θ) Uᴴ X. `response` is θ, one gain for each eigenvalue, or a function from the eigenvalues to θ.

    >>> spectral_filter(spectrum([[0, 1], [1, 0]], 0.25), [1, 0], lambda values: values < 1).real.round(3).tolist()
    [0.5, 0.5]
    """
    values, U = spectrum
    gains = signal("response", response(values.copy()) if callable(response) else response, len(values), "eigenvalue")
    if gains.ndim != 1:
        raise ValueError(f"response must give one number for each eigenvalue, not an array of shape {gains.shape}")
    return U @ (gains * fourier_transform(spectrum, X).T).T


def component_spectra(L: sp.csr_array, k: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of components of one size, largest first: nodes [b, size], values [b, ≤ k], vectors [b, size, ≤ k]."""
    from scipy.sparse.csgraph import connected_components  # these two are slow to import

    from . import eigensolver

    n, dense_limit = L.shape[0], max(DENSE_NODES, DENSE_RATIO * k)
    _, component = connected_components(abs(L), directed=False)
    sizes = np.bincount(component)
    dense_work = 5 * int(sizes[sizes <= dense_limit].max(initial=0)) ** 2
    sparse_work = eigensolver.COPIES * eigensolver.block_size(k) * int(sizes[sizes > dense_limit].max(initial=0))
    memory.require(
        16 * n * k + L.dtype.itemsize * max(dense_work, sparse_work),
        f"finding {k:,} eigenpairs of a graph of {n:,} nodes",
        "ask for fewer, with a smaller k",
    )
    order = np.lexsort((component, -sizes[component]))
    L, start = L[order][:, order], 0  # block diagonal
    while start < n:
        size = int(sizes[component[order[start]]])
        count = 1 if size > dense_limit else max(1, BATCH_ENTRIES // size**2)
        stop = start + size * int(np.sum(sizes[component[order[start : start + size * count : size]]] == size))
        block = L[start:stop, start:stop]
        if size > dense_limit:
            values, vectors = (part[None] for part in eigensolver.lowest(block, k))
        else:
            stacked = sp.csr_array((block.data, block.indices % size, block.indptr), shape=(stop - start, size))
            values, vectors = np.linalg.eigh(stacked.toarray().reshape(-1, size, size))
            values, vectors = values[:, :k], np.ascontiguousarray(vectors[:, :, :k])
        largest = abs(block.diagonal()).reshape(-1, size).max(axis=1, keepdims=True)
        yield order[start:stop].reshape(-1, size), np.where(values > ZERO * largest, values, 0.0), vectors
        start = stop


def fix_phases(rows: np.ndarray) -> np.ndarray:
    """Turn each row, in place, so that its first entry within a millionth of the largest is real and positive."""
    moduli = abs(rows)
    pivot = np.arange(len(rows)), np.argmax(moduli >= (1 - 1e-6) * moduli.max(axis=1, keepdims=True), axis=1)
    rows *= (moduli[pivot] / rows[pivot])[:, None]
    rows[pivot] = moduli[pivot]
    return rows


def signal(name: str, value: Any, rows: int, each: str) -> np.ndarray:
    """`value` as a finite dense vector or matrix with one row for each node or eigenvalue."""
    value = to_host(value)
    array = np.asarray(value.toarray() if sp.issparse(value) else value)
    if array.ndim not in (1, 2) or len(array) != rows or array.dtype.kind not in "biufc":
        raise ValueError(
            f"{name} must hold numbers, in one row for each {each} ({rows:,}), "
            f"not have shape {array.shape} and dtype {array.dtype}"
        )
    checks.finite(name, array)
    return array
