"""From the caller's X, or from the graph when there is none, to the first layer's input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import Array, Backend, home, to_host
from ..graphs.matrices import row_sums, unweighted, with_values
from ..nn.blocks import Blocks
from ..nn.inputs import Input

WIDE, SPARSE = 32, 0.25  # X is a bag of words if it has this many columns, and at most this share of nonzeros
NOISE = 1e-5  # degrees this close differ only by rounding, as when the rows of a float32 A sum to 1
CHUNK = 2**16  # entries of a dense X handled at a time


def checked(X: Any, nodes: int) -> Any:
    """X as a dense array that may be the caller's, or as a canonical sparse copy, where it was. None stays None."""
    if X is None:
        return None
    X = checks.matrix("X", X, stay=True)
    if X.shape[0] != nodes or not X.shape[1]:
        raise ValueError(
            f"X must have a row for each of the {nodes} nodes of A and a column or more, not shape {X.shape}"
        )
    X = checks.canonical(X, np.result_type(X.dtype, np.float32)) if checks.is_sparse(X) else X
    checks.finite("X", [float(X.min()), float(X.max())])
    return X


def degrees(A: sp.csr_array) -> np.ndarray:
    """Each node's numbers of edges out and in, then their weights in units of the mean weight."""
    counts, weights = unweighted(A), with_values(A, A.data / (float(A.data.mean()) if A.nnz else 1))
    return np.column_stack([row_sums(S) for S in (counts, counts.T, weights, weights.T)])


def names(X: Any) -> list[str] | None:
    """The names of a DataFrame's columns, if they tell the columns apart."""
    columns = list(map(str, getattr(X, "columns", [])))
    return columns if 0 < len(columns) == len(set(columns)) else None


def telling(A: sp.csr_array, dense: float) -> sp.csr_array:
    """The edges that tell a graph's nodes apart: all, or the heavier ones if A is denser than `dense`."""
    if A.nnz <= dense * A.shape[0] ** 2 or A.data.min() == A.data.max():
        return A
    return checks.canonical(with_values(A, A.data * (A.data > A.data.mean())))


def sample_edges(A: sp.csr_array) -> np.ndarray:
    """Up to 1,000 edges (u, v), evenly spread. Self-loops are left out: they survive any renumbering."""
    edges = telling(A, 0.5).tocoo(copy=False)
    between = np.flatnonzero(edges.row != edges.col)
    sample = between[:: len(between) // 1000 + 1]
    return to_host(np.column_stack([edges.row[sample], edges.col[sample]]))


@dataclass(frozen=True)
class Encoder:
    """Feature scaling, fitted once: (X − shift) / scale, after which a bag of words gets rows of unit length.

    It goes by the content of X and never by its container. Without X, the features are the logarithms of the
    `degrees`. With `node_vectors`, columns of the identity follow, so the first layer learns a vector per node.
    """

    shift: np.ndarray
    scale: np.ndarray
    sparse: bool
    unit_rows: bool
    from_degrees: bool
    node_vectors: int  # how many; 0 for none
    witnesses: np.ndarray  # with node vectors, a sample of edges by which to know the same nodes again

    @classmethod
    def fit(cls, A: sp.csr_array, X: Any, scaling: bool, node_vectors: bool) -> "Encoder":
        table = np.log1p(degrees(A)) if X is None else X
        rows, width = table.shape
        sparse = (
            width >= WIDE
            and (table.nnz if checks.is_sparse(table) else np.count_nonzero(table)) <= SPARSE * rows * width
        )
        shift, scale = np.zeros(width), np.ones(width)
        if scaling:
            noise = NOISE if X is None else 0
            fitted = word_scales(as_sparse(table)) if sparse else standardisation(as_dense(table), noise)
            shift, scale = map(to_host, fitted)
        witnesses = sample_edges(A) if node_vectors else np.empty((0, 2), np.int32)
        return cls(shift, scale, bool(sparse), bool(sparse and scaling), X is None, rows * node_vectors, witnesses)

    @property
    def width(self) -> int:
        return len(self.scale) + self.node_vectors

    def check(self, A: sp.csr_array, X: Any) -> None:
        """Refuse inputs that are not of the kind that this was fitted on."""
        if (X is None) != self.from_degrees or (X is not None and X.shape[1] != len(self.scale)):
            wanted = "X=None" if self.from_degrees else f"an X with {len(self.scale)} columns"
            raise ValueError(f"this model was fitted with {wanted}, and needs the same to predict")
        if self.node_vectors and (A.shape[0] != self.node_vectors or not self.recognises(A)):
            raise ValueError(
                f"this model learned a vector for each of {self.node_vectors} nodes, so A must have the same nodes in "
                "the same order, and most of the same edges; to predict on other graphs, fit with node_vectors=False"
            )

    def recognises(self, A: sp.csr_array) -> bool:
        """Whether the share of witnesses found in A is nearer to all of them than to what chance gives."""
        A = telling(A, 0.75)  # above the witnesses' 0.5, so that adding edges never hides one
        return not len(self.witnesses) or (A[*self.witnesses.T] > 0).mean() >= (1 + A.nnz / A.shape[0] ** 2) / 2

    def encode(self, ops: Backend, A: sp.csr_array, X: Any, dtype: Any, rows: np.ndarray | None = None) -> Input:
        """The scaled features of the nodes `rows`, or of all."""
        rows = np.arange(A.shape[0]) if rows is None else rows
        table = np.log1p(degrees(A)) if X is None else X
        matrices, blocks = home(table).sparse, [self.scale_sparse(as_sparse(table)[rows])] if self.sparse else []
        if self.node_vectors:
            blocks.append(matrices.eye_array(self.node_vectors, format="csr")[rows])
        dense = None if self.sparse else self.scale_dense(ops, as_dense(table), rows, dtype)
        if not blocks:
            return Input(dense)
        sparse = (matrices.hstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]).astype(dtype)
        return Input(dense, Blocks(ops, sparse, dtype), Blocks(ops, sparse.T.tocsr(), dtype))

    def scale_dense(self, ops: Backend, X: np.ndarray, rows: np.ndarray, dtype: Any) -> Array:
        out, step = ops.empty((len(rows), 1, X.shape[1]), dtype), CHUNK // X.shape[1] + 1
        rows, shift, scale = map(home(X).asarray, (rows, self.shift, self.scale))
        for start in range(0, len(rows), step):
            ops.write(out[start : start + step, 0], (X[rows[start : start + step]] - shift) / scale)
        return out

    def scale_sparse(self, X: sp.csr_array) -> sp.csr_array:
        ops = home(X)
        if self.shift.any():
            X = X - as_sparse(ops.xp.ones((X.shape[0], 1))) @ as_sparse(ops.asarray(self.shift[None]))
        X = with_values(X, X.data / ops.asarray(self.scale)[X.indices])
        if self.unit_rows:
            length = np.sqrt(row_sums(with_values(X, X.data**2)))
            X.data /= np.repeat(np.where(length > 0, length, 1), np.diff(X.indptr))
        return X


def standardisation(X: np.ndarray, noise: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation. A constant column is scaled to ±1 instead, since ones are a useful input.

    A column counts as constant if its range is at most `noise` times its size.
    """
    low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    middle, half = low / 2 + high / 2, high / 2 - low / 2
    varies = half > noise / 2 * abs(middle)
    half = np.where(varies, half, 1)
    sums, squares, step = np.zeros_like(low), np.zeros_like(low), CHUNK // X.shape[1] + 1
    for start in range(0, len(X), step):
        chunk = home(X).asarray(X[start : start + step] - middle) / half  # in [−1, 1]: no overflow
        sums += chunk.sum(axis=0)
        squares += np.einsum("ij,ij->j", chunk, chunk)
    mean = sums / len(X)
    deviation = half * np.sqrt(abs(squares / len(X) - mean**2))
    return np.where(varies, middle + half * mean, 0), np.where(varies, deviation, np.where(high, abs(high), 1))


def word_scales(X: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each word's mean nonzero magnitude. A column that most rows fill, not all alike, is standardised instead."""
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sums = row_sums(with_values(X, abs(X.data)).T)
    shift, scale = np.zeros_like(sums), np.where(counts, sums, sums.sum() / max(X.nnz, 1) or 1) / np.maximum(counts, 1)
    full = np.flatnonzero(counts > X.shape[0] / 2)
    columns = X[:, full].toarray()
    measured = ((columns != 0) & (columns != columns.max(axis=0))).any(axis=0)
    if measured.any():
        shift[full[measured]], scale[full[measured]] = standardisation(columns[:, measured])
    return shift, scale


def as_sparse(X: Any) -> sp.csr_array:
    return X if checks.is_sparse(X) else checks.canonical(X, np.result_type(X.dtype, np.float32))


def as_dense(X: Any) -> np.ndarray:
    return X.toarray() if checks.is_sparse(X) else X
