"""Computing fewer rows. Nodes are ordered so that each product needs only a leading block of its matrix."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from .. import checks
from ..backends import Array, Backend, SparseMatrix, home, to_host
from ..graphs.matrices import Polar, is_signed, unweighted, with_values


class Reach(NamedTuple):
    """How many leading rows matter k products away from the output, for k = 0, 1, …"""

    forward: list[int]  # rows that the outputs depend on
    backward: list[int]  # rows that the gradient can have reached

    @classmethod
    def everything(cls, nodes: int, hops: int) -> "Reach":
        return cls([nodes] * (hops + 1), [nodes] * (hops + 1))

    @property
    def from_input(self) -> "Reach":
        """The same counts k products away from the input, which is how far Pₖ X is."""
        return Reach(self.forward[::-1], self.backward[::-1])

    def between(self, start: int, stop: int) -> "Reach":
        """The reach of the part of a network that lies from `start` to `stop` products away from its output."""
        return Reach(self.forward[start : stop + 1], self.backward[start : stop + 1])


def by_reach(A: sp.csr_array, train: np.ndarray, val: np.ndarray, hops: int) -> tuple[np.ndarray, Reach]:
    """An order of the nodes: `train`, `val`, the neighbours of `train`, those of `val`, and so on outwards."""
    ops = home(A)
    A = unweighted(A) if is_signed(A) else A  # or edges could cancel in the sums below

    # Ring 2d holds the nodes d hops from `train`, and ring 2d + 1 those d hops from `val`. A node takes its lowest.
    unreached = 2 * hops + 2
    ring = np.full(A.shape[0], unreached, np.int16)
    ring[val] = 1
    ring[train] = 0
    for level in range(2, unreached):
        one_hop_in = ops.asarray(ring == level - 2, A.dtype)
        neighbours = to_host(ops.matvec(A, one_hop_in) + ops.matvec(A.T, one_hop_in) > 0)
        ring[neighbours & (ring > level)] = level

    rows_through = np.bincount(ring, minlength=unreached + 1).cumsum().tolist()  # nodes in rings 0 … r
    forward = [rows_through[2 * d + 1] for d in range(hops + 1)]  # both sets are scored
    backward = [rows_through[2 * d] for d in range(hops + 1)]  # only `train` sends gradients
    return np.argsort(ring, kind="stable"), Reach(forward, backward)


class Blocks:
    """A sparse matrix on a backend. `M[rows, columns]` is its leading block of that shape, made once."""

    def __init__(self, ops: Backend, matrix: sp.csr_array, dtype: DTypeLike, mutable: bool = False) -> None:
        checks.integer("the number of entries in a sparse matrix", matrix.nnz, 0, checks.MAX_NODES)
        self.ops = ops
        self.shape = matrix.shape
        self.mutable = mutable
        self.data = ops.asarray(matrix.data, np.result_type(dtype, 1j) if matrix.dtype.kind == "c" else dtype)
        if mutable:
            self.data = self.data.copy()  # or `assign` would write into `matrix`
        self.indices = ops.asarray(matrix.indices, np.int32)
        self.indptr = ops.asarray(matrix.indptr, np.int32)
        self.made: dict[tuple[int, int], SparseMatrix] = {}
        self.entries: dict[tuple[int, int], slice | Array] = {}  # if mutable, where each block's values lie in `data`

    def __getitem__(self, shape: tuple[int, int]) -> SparseMatrix:
        if shape not in self.made:
            entries, indptr = self.cut(*shape)
            self.made[shape] = self.ops.operator(self.data[entries], self.indices[entries], indptr, shape)
            if self.mutable:
                self.entries[shape] = entries
        return self.made[shape]

    def cut(self, rows: int, columns: int) -> tuple[slice | Array, Array]:
        """Which stored entries lie in a leading block, and where each of its rows starts among them."""
        xp = self.ops.xp
        indptr = self.indptr[: rows + 1]
        in_rows = slice(int(indptr[-1]))
        in_columns = self.indices[in_rows] < columns
        if in_columns.all():
            return in_rows, indptr  # a slice copies nothing
        entries = xp.flatnonzero(in_columns)
        return entries, xp.searchsorted(entries, indptr).astype(np.int32)

    def assign(self, data: Array) -> None:
        """Give a `mutable` matrix new stored values, in every block."""
        self.data = data.astype(self.data.dtype, copy=False)
        for shape, entries in self.entries.items():
            self.made[shape].data[...] = self.data[entries]


class TurningBlocks(Blocks):
    """The blocks of magnitude ⊙ exp(2πi q flow) for a q that is being learned. `data` holds the magnitudes.

    A block's values are worked out from the weight `t` each time that it is asked for, so they are never stale.
    """

    t: Array

    def __init__(self, ops: Backend, polar: Polar, dtype: DTypeLike, mutable: bool = False) -> None:
        super().__init__(ops, polar.magnitude, dtype, mutable)
        self.flows = Blocks(ops, with_values(polar.magnitude, polar.flow), dtype)
        self.turned: dict[tuple[int, int], SparseMatrix] = {}

    def __getitem__(self, shape: tuple[int, int]) -> SparseMatrix:
        return self.turn(shape, derivative=False)

    def turn(self, shape: tuple[int, int], derivative: bool) -> SparseMatrix:
        """A block of M, or of its `derivative` dM/dt. The two share their memory."""
        magnitudes = super().__getitem__(shape)
        if shape not in self.turned:
            values = self.ops.xp.empty(magnitudes.data.shape, np.result_type(self.data.dtype, 1j))
            self.turned[shape] = self.ops.operator(values, magnitudes.indices, magnitudes.indptr, shape)
        block = self.turned[shape]
        self.ops.turn(self.t, magnitudes.data, self.flows[shape].data, block.data, derivative)
        return block
