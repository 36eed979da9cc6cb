"""The shift and the scale that bring each column of features to a size of about 1."""

import numpy as np
import scipy.sparse as sp

from ..backends import Array
from ..graphs.matrices import row_sums, with_values

CHUNK = 2**16  # entries of a dense X handled at a time


def chunks(rows: int, width: int) -> list[slice]:
    """Runs of rows that are small enough for their float64 temporaries to stay in the cache."""
    step = CHUNK // width + 1
    return [slice(start, start + step) for start in range(0, rows, step)]


def standardisation(X: Array, noise: float = 0) -> tuple[Array, Array]:
    """Each column's mean and deviation. A constant column is scaled to ±1 instead, since ones are a useful input.

    A column counts as constant if its range is at most `noise` times its size.

    >>> standardisation(np.array([[1, 5], [5, 5]]))
    (array([3., 0.]), array([2., 5.]))
    """
    low = X.min(axis=0).astype(np.float64)
    high = X.max(axis=0).astype(np.float64)
    middle = low / 2 + high / 2
    half_range = high / 2 - low / 2
    varies = half_range > noise / 2 * abs(middle)
    half_range = np.where(varies, half_range, 1)

    sums = np.zeros_like(low)
    squares = np.zeros_like(low)
    for rows in chunks(*X.shape):
        chunk = X[rows].astype(np.float64, order="C")
        chunk -= middle
        chunk /= half_range  # now in [−1, 1], so no square overflows
        sums += chunk.sum(axis=0)
        squares += np.einsum("ij,ij->j", chunk, chunk)
    mean = sums / len(X)
    deviation = np.sqrt(abs(squares / len(X) - mean**2))

    shift = np.where(varies, middle + half_range * mean, 0)
    size_of_constant = np.where(high, abs(high), 1)
    return shift, np.where(varies, half_range * deviation, size_of_constant)


def word_scales(X: sp.csr_array) -> tuple[Array, Array]:
    """No shift, and each word's mean nonzero magnitude. A measurement among the words is standardised instead.

    A measurement is a column that most rows fill, and not all alike.

    >>> word_scales(sp.csr_array([[2.0, 1], [0, 3], [0, 1], [4, 3]]))
    (array([0., 2.]), array([3., 1.]))
    """
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sums = row_sums(with_values(X, abs(X.data)).T)
    typical = sums.sum() / max(X.nnz, 1) or 1  # for a word that does not occur yet
    shift = np.zeros_like(sums)
    scale = np.where(counts, sums, typical) / np.maximum(counts, 1)

    full = np.flatnonzero(counts > X.shape[0] / 2)
    columns = X[:, full].toarray()
    measured = ((columns != 0) & (columns != columns.max(axis=0))).any(axis=0)
    if measured.any():
        shift[full[measured]], scale[full[measured]] = standardisation(columns[:, measured])
    return shift, scale
