"""Computing fewer rows. Nodes are ordered so that each product needs only a leading block of its matrix."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import Array, Backend, SparseMatrix, home, to_host


class Reach(NamedTuple):
    """How many leading rows matter k products away from the output, for k = 0, 1, …"""

    forward: list[int]  # rows that the outputs depend on
    backward: list[int]  # rows that the gradient can have reached

    @classmethod
    def everything(cls, nodes: int, hops: int) -> "Reach":
        return cls([nodes] * (hops + 1), [nodes] * (hops + 1))

    def between(self, start: int, stop: int) -> "Reach":
        return Reach(self.forward[start : stop + 1], self.backward[start : stop + 1])


def by_reach(A: sp.csr_array, train: np.ndarray, val: np.ndarray, hops: int) -> tuple[np.ndarray, Reach]:
    """An order of the nodes: `train`, `val`, the neighbours of `train`, those of `val`, and so on outwards."""
    ops, ring = home(A), np.full(A.shape[0], 2 * hops + 2, np.int16)
    ring[val], ring[train] = 1, 0
    for level in range(2, 2 * hops + 2):
        inner = ops.asarray(ring == level - 2, A.dtype)
        ring[to_host(ops.matvec(A, inner) + ops.matvec(A.T, inner) > 0) & (ring > level)] = level
    counts = np.bincount(ring, minlength=2 * hops + 3).cumsum().tolist()
    return np.argsort(ring, kind="stable"), Reach(forward=counts[1:-1:2], backward=counts[0:-1:2])


class Blocks:
    """A sparse matrix on a backend. `M[rows, columns]` is its leading block of that shape, made once."""

    def __init__(self, ops: Backend, matrix: sp.csr_array, dtype: Any, mutable: bool = False) -> None:
        checks.integer("the number of entries in a sparse matrix", matrix.nnz, 0, checks.MAX_NODES)
        self.ops, self.shape, self.mutable = ops, matrix.shape, mutable
        self.data = ops.asarray(matrix.data, np.result_type(dtype, 1j) if matrix.dtype.kind == "c" else dtype)
        self.data = self.data.copy() if mutable else self.data  # or `assign` would write into `matrix`
        self.indices, self.indptr = ops.asarray(matrix.indices, np.int32), ops.asarray(matrix.indptr, np.int32)
        self.made: dict[tuple[int, int], tuple[SparseMatrix, Any]] = {}

    def __getitem__(self, shape: tuple[int, int]) -> SparseMatrix:
        if shape not in self.made:
            xp, indptr = self.ops.xp, self.indptr[: shape[0] + 1]
            entries: Any = slice(int(indptr[-1]))
            if not (inside := self.indices[entries] < shape[1]).all():
                entries = xp.flatnonzero(inside)
                indptr = xp.searchsorted(entries, indptr).astype(np.int32)
            block = self.ops.operator(self.data[entries], self.indices[entries], indptr, shape)
            self.made[shape] = block, entries if self.mutable else None
        return self.made[shape][0]

    def assign(self, data: Array) -> None:
        """Give a `mutable` matrix new stored values, in every block."""
        self.data = data.astype(self.data.dtype, copy=False)
        for block, entries in self.made.values():
            block.data[...] = self.data[entries]
