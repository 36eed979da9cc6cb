"""The first layer's input, made of up to three parts: degree signals, the caller's X, and a vector for each node."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from .. import checks
from ..backends import Array, Backend, home, to_host
from ..graphs.index import ABSENT
from ..graphs.matrices import is_signed, row_sums, with_values
from ..nn.blocks import Blocks
from ..nn.inputs import Input
from .scaling import chunks, standardisation, word_scales

Features: TypeAlias = Array | sp.csr_array | None  # [nodes, features], on the host or a GPU; a CSR is canonical

WORDS_WIDTH = 32  # X is a bag of words if it has at least this many columns
WORDS_DENSITY = 0.25  # and at most this share of nonzeros
DEGREE_NOISE = 1e-5  # degrees this close differ only by rounding, as when the rows of a float32 A sum to 1
DEGREES = 4  # how many degree signals an unsigned graph has; a signed one has twice as many


def degrees(A: sp.csr_array, signed: bool = False) -> Array:
    """Each node's numbers of edges out and in, then their weights in units of the mean magnitude: [nodes, 4].

    If `signed`, these four for the positive edges and then for the negative ones: [nodes, 8].

    >>> degrees(sp.csr_array([[0, 3.0], [-1, 0]]), signed=True)[0].tolist()
    [1.0, 0.0, 1.5, 0.0, 0.0, 1.0, 0.0, 0.5]
    """
    magnitudes = abs(A.data)
    magnitudes /= float(magnitudes.mean()) if A.nnz else 1
    columns = []
    for counted in (A.data > 0, A.data < 0) if signed else (np.ones_like(A.data),):
        for values in (counted.astype(np.float64), counted * magnitudes):
            edges = with_values(A, values)
            columns += [row_sums(edges), row_sums(edges.T)]
    return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Encoder:
    """The input's parts and their scaling, fitted once. It goes by the content of X, and never by its container.

    The columns are log(1 + `degrees`), then X, each as (column − shift) / scale. Columns of the identity follow, for
    which the first layer's weights are the node vectors.

    Attributes
    ----------
    shift, scale : arrays [degree_columns + feature_columns]
    sparse : bool
        Whether X is a bag of words, and so is kept sparse.
    unit_rows : bool
        Whether its rows are then scaled to unit length.
    degree_columns : int
        0, or 4, or for a signed graph 8.
    node_vectors : int
        The number of nodes that have one, or 0.

    Examples
    --------
    >>> A = sp.eye_array(3, k=1, format="csr")
    >>> Encoder.fit(A, np.ones((3, 2)), scaling=True, node_vectors=True, degrees=True).width  # 4 + 2 + 3
    9
    """

    shift: np.ndarray
    scale: np.ndarray
    sparse: bool = False
    unit_rows: bool = False
    degree_columns: int = 0
    node_vectors: int = 0

    @classmethod
    def fit(cls, A: sp.csr_array, X: Features, scaling: bool, node_vectors: bool, degrees: bool = False) -> "Encoder":
        """The encoder of X, with `degrees` and `node_vectors` beside it or not. Without X, degrees are always used."""
        sparse = X is not None and is_bag_of_words(X)
        degree_columns = 0
        if degrees or X is None:
            degree_columns = 2 * DEGREES if is_signed(A) else DEGREES
        width = degree_columns + (0 if X is None else X.shape[1])
        shift = np.zeros(width)
        scale = np.ones(width)
        if scaling and degree_columns:
            fitted = standardisation(degree_signals(A, degree_columns), DEGREE_NOISE)
            shift[:degree_columns], scale[:degree_columns] = map(to_host, fitted)
        if scaling and X is not None:
            fitted = word_scales(as_sparse(X)) if sparse else standardisation(as_dense(X))
            shift[degree_columns:], scale[degree_columns:] = map(to_host, fitted)
        return cls(shift, scale, sparse, bool(sparse and scaling), degree_columns, A.shape[0] if node_vectors else 0)

    @property
    def from_degrees(self) -> bool:
        """Whether the input begins with degree signals."""
        return self.degree_columns > 0

    @property
    def feature_columns(self) -> int:
        """How many columns of X are used. If none are, `encode` ignores X."""
        return len(self.scale) - self.degree_columns

    @property
    def width(self) -> int:
        """The number of columns in all."""
        return len(self.scale) + self.node_vectors

    def encode(
        self,
        ops: Backend,
        A: sp.csr_array,
        X: Features,
        dtype: DTypeLike,
        rows: np.ndarray | None = None,
        fitted_rows: np.ndarray | None = None,
    ) -> Input:
        """The input for the nodes `rows` of A, or for all.

        `fitted_rows` says whose vector each node of A gets, if A is not the graph of the fit. At −1 it gets zeros.
        """
        rows = np.arange(A.shape[0]) if rows is None else rows
        dense = []
        sparse = []
        if self.from_degrees:
            dense.append(degree_signals(A, self.degree_columns))
        if self.sparse:
            sparse.append(self.scale_sparse(as_sparse(X)[rows]))
        elif self.feature_columns:
            dense.append(as_dense(X))
        place = home(X if self.sparse else A)
        if self.node_vectors:
            sparse.append(one_hot(place, rows if fitted_rows is None else fitted_rows[rows], self.node_vectors))

        scaled = self.scale_dense(ops, dense, rows, dtype) if dense else None
        if not sparse:
            return Input(scaled)
        joined = (place.sparse.hstack(sparse, format="csr") if len(sparse) > 1 else sparse[0]).astype(dtype)
        return Input(scaled, Blocks(ops, joined, dtype), Blocks(ops, joined.T.tocsr(), dtype))

    def scale_dense(self, ops: Backend, parts: list[Array], rows: np.ndarray, dtype: DTypeLike) -> Array:
        """These rows of the leading `parts` of the input, scaled and side by side: [rows, 1, columns]."""
        out = ops.empty((len(rows), 1, sum(part.shape[1] for part in parts)), dtype)
        start = 0
        for part in parts:
            columns = slice(start, start + part.shape[1])
            wanted = home(part).asarray(rows)
            shift = home(part).asarray(self.shift[columns])
            scale = home(part).asarray(self.scale[columns])
            for chunk in chunks(len(rows), part.shape[1]):
                values = part[wanted[chunk]].astype(np.float64, copy=False)
                values -= shift
                values /= scale
                ops.write(out[chunk, 0, columns], values)
            start = columns.stop
        return out

    def scale_sparse(self, X: sp.csr_array) -> sp.csr_array:
        """A bag of words, scaled."""
        ops = home(X)
        shift = self.shift[self.degree_columns :]
        scale = ops.asarray(self.scale[self.degree_columns :])
        if shift.any():
            X = X - as_sparse(ops.xp.ones((X.shape[0], 1))) @ as_sparse(ops.asarray(shift[None]))
        X = with_values(X, X.data / scale[X.indices])
        if self.unit_rows:
            length = np.sqrt(row_sums(with_values(X, X.data**2)))
            X.data /= np.repeat(np.where(length > 0, length, 1), np.diff(X.indptr))
        return X


def degree_signals(A: sp.csr_array, columns: int) -> Array:
    """The logarithms of the 4 unsigned or the 8 signed `degrees`."""
    return np.log1p(degrees(A, signed=columns > DEGREES))


def one_hot(ops: Backend, columns: np.ndarray, width: int) -> sp.csr_array:
    """A row for each of `columns`, with a 1 there, or with nothing for −1."""
    present = columns != ABSENT
    indices = ops.asarray(columns[present], np.int32)
    indptr = ops.asarray(np.concatenate([[0], present.cumsum()]), np.int32)
    return ops.sparse.csr_array((ops.xp.ones(len(indices)), indices, indptr), shape=(len(columns), width))


def is_bag_of_words(X: Any) -> bool:
    """Whether X is wide and mostly zero."""
    rows, width = X.shape
    if width < WORDS_WIDTH:
        return False
    nonzeros = X.nnz if checks.is_sparse(X) else np.count_nonzero(X)
    return bool(nonzeros <= WORDS_DENSITY * rows * width)


def as_sparse(X: Any) -> sp.csr_array:
    """X as a CSR matrix of floats."""
    return X if checks.is_sparse(X) else checks.canonical(X, np.result_type(X.dtype, np.float32))


def as_dense(X: Any) -> Array:
    """X as a dense array."""
    return X.toarray() if checks.is_sparse(X) else X
