"""Plans each operation of `plain.Backend` for the GPU kernels, or for cuBLAS where a matrix product is large."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

import cupy
import numpy as np
from cupyx.scipy import sparse
from numpy.typing import ArrayLike, DTypeLike

from .. import recording
from ..plain import Array, Backend, SparseMatrix, on_device, to_host
from ..recording import Call, Scratch
from . import kernels, launch
from .kernels import In, Out
from .launch import PACK_BYTES, Function, Grid, address
from .replay import Replay

MOST_TERMS = 64  # that one thread adds in a dense sum, or in a row of a small sparse matrix
CUBLAS_FROM = 1 << 26  # multiply-adds from which a matrix product is worth leaving the CUDA graph for cuBLAS
PACKED_FROM = 1 << 21  # entries of a result from which a quarter as many threads still fill a large GPU
INSPECTED_ROWS = 1 << 16  # a recording looks for long rows in matrices up to this size; in larger ones it expects some

Argument: TypeAlias = Array | np.generic | int


def parts(terms: int) -> int:
    """How many threads share a sum. Their results are summed in turn, until one thread is enough."""
    if terms <= MOST_TERMS:
        return 1
    return max(math.isqrt(terms), math.ceil(terms / MOST_TERMS))


def piece_bits(entries: int) -> int:
    """log₂ of the entries in a piece of a sparse row. About √entries / 16 keeps a hub's pieces both short and few."""
    return max(entries.bit_length() // 2 - 4, 4)


class CSR(NamedTuple):
    values: Array  # [entries] if real, and [entries, 2] if complex
    indices: Array
    indptr: Array


# The routines of libraries. They are annotated as kernels are.


def cublas_matmul(out: Out, X: In, W: In, transposed: bool) -> None:
    cupy.matmul(X, W.T if transposed else W, out=out)


def cublas_outer(out: Out, X: In, G: In) -> None:
    cupy.matmul(X.T, G, out=out)


def stable_argsort(order: Out, keys: In) -> None:
    order[...] = cupy.argsort(keys)


class CupyBackend(Backend):
    """Deterministic kernels on CuPy's current device and stream."""

    def __init__(self) -> None:
        try:
            cupy.cuda.runtime.getDeviceCount()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            missing = "no NVIDIA GPU" if "NoDevice" in str(error) else "no NVIDIA driver that this CuPy can use"
            raise RuntimeError(
                f"backend='cupy' found {missing} ({error}); check nvidia-smi, or pass backend='numba'"
            ) from error
        super().__init__(cupy, sparse)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        if record := recording.current.get():
            return cast(Array, record.scratch(shape, dtype))
        return super().empty(shape, dtype)

    def write(self, array: cupy.ndarray, values: ArrayLike) -> None:
        recording.forbid("writing to an array")
        if on_device(values) or not array.flags.c_contiguous:
            super().write(array, values)
        else:  # one copy, with no temporary and no kernel
            array.set(np.broadcast_to(np.asarray(values, array.dtype), array.shape))

    def matvec(self, M: SparseMatrix, x: Array) -> Array:
        # cuSPARSE does not promise the same rounding on every run.
        matrix = M.tocsr().astype(x.dtype, copy=False)
        return self.propagate(matrix, self.asarray(x).reshape(-1, 1, 1)).ravel()

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        record = recording.record(step, identify=lambda arg: address(arg) if on_device(arg) else arg)
        return Replay(record) if record else step

    def matmul(self, X: Array, W: Array, plus: Array | None = None) -> Array:
        rows, planes, depth = X.shape
        width = W.shape[1]
        out = self.empty((rows, planes, width), X.dtype)
        transposed = not is_row_major(W)
        stored = W.T if transposed else W
        if X.size * width < CUBLAS_FROM:
            steps = (1, depth) if transposed else (width, 1)  # from one row of W to the next, and from one column
            self._each(kernels.matmul, out, X, stored.reshape(-1), *steps, addend(plus, out))
        else:
            self._run(cublas_matmul, as_matrix(out), as_matrix(X), stored, transposed)
            if plus is not None:
                self._each(kernels.add, out, plus)
        return out

    def outer(self, X: Array, G: Array, out: Array) -> None:
        X = as_matrix(X)
        G = as_matrix(G)
        depth, width = out.shape
        count = parts(len(X))
        if X.size * width >= CUBLAS_FROM:
            self._run(cublas_outer, out, X, G)
        elif count == 1:
            self._each(kernels.outer, out, X, G, count)
        else:
            sums = self.empty((count * depth, width), out.dtype)
            self._each(kernels.outer, sums, X, G, count)
            self._total(sums.reshape(count, -1), out)

    def propagate(
        self,
        M: SparseMatrix,
        X: Array,
        scale: int = 1,
        plus: Array | None = None,
        minus: Array | None = None,
        out: Array | None = None,
    ) -> Array:
        is_complex = M.dtype.kind == "c"
        values = M.data.view(X.dtype).reshape(M.nnz, 2) if is_complex else M.data
        if out is None:
            out = self.empty((M.shape[0], 2 if is_complex else 1, X.shape[2]), X.dtype)
        self._propagate(out, CSR(values, M.indices, M.indptr), X, scale, plus, minus)
        return out

    def fold(self, G: Array) -> Array:
        rows, _, width = G.shape
        out = self.empty((rows, 1, width), G.dtype)
        self._run(linear_grid(kernels.fold, G, [out]), out, G)  # packed like the product before it, so it can join that
        return out

    def total(self, G: Array, out: Array) -> None:
        self._total(as_matrix(G), out)

    def turn(self, t: Array, magnitudes: Array, flows: Array, out: Array, derivative: bool = False) -> None:
        re_and_im = out.view(t.dtype).reshape(len(out), 2)
        self._run(Grid(kernels.turn, len(out), 1), re_and_im, t, magnitudes, flows, derivative)

    def clear(self, out: Array) -> None:
        self._each(kernels.fill, out.reshape(-1), out.dtype.type(0))

    def add_inner(self, U: Array, V: Array, out: Array) -> None:
        inner = self.empty((1,), U.dtype)
        self._total(self._row_products(U, V), inner)
        self._each(kernels.add, out.reshape(1, 1, 1), inner)

    def activate(self, Z: Array, bias: Array, relu: bool = True) -> Array:
        rows, _, width = Z.shape
        mask = self.empty((rows, width), np.bool_)
        self._each(kernels.activate, Z, mask, bias, bool(relu))
        return mask

    def gate(self, G: Array, mask: Array, out: Array) -> None:
        self._each(kernels.gate, G, mask)
        self.total(G, out)

    def normalize(self, Z: Array) -> Array:
        scales = self._row_products(Z, Z)
        self._run(Grid(kernels.inverse_root, len(Z), 1), scales)
        self._each(kernels.scale_rows, Z, scales)
        return scales.reshape(-1)

    def normalize_grad(self, Z: Array, scales: Array, G: Array) -> None:
        self._each(kernels.normalize_grad, G, Z, self._row_products(G, Z), scales)

    def dropout(self, X: Array, keep: int, key: Array) -> Array:
        out = self.empty(X.shape, X.dtype)
        self._each(kernels.dropout, out, X, np.int64(keep), key, X.dtype.type(2**32 / keep))
        return out

    def cross_entropy(self, logits: Array, labels: Array, weights: Array, out: Array) -> Array:
        G = self.empty(logits.shape, logits.dtype)
        scores = self.empty((len(logits), 2), logits.dtype)
        self._run(Grid(kernels.cross_entropy, len(G), 1), G, scores, logits, labels, weights)
        self._total(scores, out)
        return G

    def pair(self, Z: Array, pairs: Array, product: bool) -> Array:
        _, planes, width = Z.shape
        out = self.empty((len(pairs), planes, width if product else 2 * width), Z.dtype)
        self._run(Grid(kernels.pair, len(pairs), width), out, Z, pairs, product)
        return out

    def pair_grad(self, Z: Array, pairs: Array, product: bool, G: Array) -> Array:
        nodes, planes, width = Z.shape
        ends = pairs.reshape(-1)
        sent = self.empty((len(ends), planes, width), Z.dtype)
        self._each(kernels.send, sent, Z, pairs, G, product)

        # Sorting the ends by node makes a CSR matrix of ones, whose product sums what each node is sent.
        gather = CSR(
            values=self.empty(ends.shape, Z.dtype),
            indices=self.empty(ends.shape, np.int32),
            indptr=self.empty((nodes + 1,), np.int32),
        )
        self._run(stable_argsort, gather.indices, ends)
        self._each(kernels.fill, gather.values, Z.dtype.type(1))
        self._each(kernels.row_starts, gather.indptr, ends, gather.indices)
        out = self.empty((nodes, 1, planes * width), Z.dtype)
        self._propagate(out, gather, sent.reshape(len(ends), 1, planes * width))
        return out.reshape(Z.shape)

    def adam(self, w: Array, g: Array, m: Array, v: Array, settings: Array) -> None:
        self._each(kernels.adam, w, g, m, v, settings)

    def _propagate(
        self, out: Array, M: CSR, X: Array, scale: int = 1, plus: Array | None = None, minus: Array | None = None
    ) -> None:
        _, planes, width = out.shape
        bits = piece_bits(len(M.values))
        limit = max(MOST_TERMS, 2 << bits)  # the longest row that is not cut into pieces
        pieces = len(M.values) >> bits if may_have_long_rows(M, limit) else 0
        sums = self.empty((pieces, planes, width), X.dtype)
        addends = [addend(plus, out), addend(minus, out)]

        grid = linear_grid(kernels.propagate, out, [X, *addends])
        self._run(grid._replace(function=kernels.sum_pieces, rows=pieces), sums, *M, X, bits, limit)
        self._run(grid, out, sums, *M, X, *addends, X.dtype.type(scale), bits, limit)

    def _total(self, G: Array, out: Array) -> None:
        """Put the sum of the rows of the matrix G in `out`, which may have any shape."""
        while (count := parts(len(G))) > 1:
            sums = self.empty((count, G.shape[1]), G.dtype)
            self._each(kernels.total, sums, G)
            G = sums
        self._each(kernels.total, out.reshape(1, -1), G)

    def _row_products(self, A: Array, B: Array) -> Array:
        """The inner product [rows, 1] of each row of the planar A with that of B, which may have more rows."""
        rows, planes, width = A.shape
        out = self.empty((rows, 1), A.dtype)
        self._each(kernels.row_products, out, A.reshape(rows, planes * width), B[:rows].reshape(rows, planes * width))
        return out

    def _each(self, function: Function, out: Array, *args: Argument) -> None:
        """Call a kernel for each row and column of its first array."""
        columns = out.shape[-1] if out.ndim > 1 else 1
        self._run(Grid(function, len(out), columns), out, *args)

    def _run(self, kernel: Grid | Function, *args: Argument) -> None:
        """Launch a kernel or call a library's routine, now or in the replay of the step being recorded."""
        if isinstance(kernel, Grid) and not kernel.rows * kernel.columns:
            return  # CUDA refuses an empty grid
        typed = [with_dtype(arg) for arg in args]
        if not all(map(is_row_major, typed)):
            raise ValueError("the cupy backend needs row-major arrays; pass them through backend.asarray")
        if record := recording.current.get():
            record.add(kernel, typed)
        elif isinstance(kernel, Grid):
            launch.prepare([[Call(kernel, typed)]])()
        else:
            kernel(*typed)


def with_dtype(arg: Argument) -> Array | np.generic:
    """CUDA converts no argument, so a Python scalar needs a definite type."""
    if isinstance(arg, bool):
        return np.bool_(arg)
    return np.int32(arg) if isinstance(arg, int) else arg


def is_row_major(array: Array | np.generic) -> bool:
    return isinstance(array, Scratch) or array.flags.c_contiguous


def as_matrix(planar: Array) -> Array:
    """The planes of each row, one below the other."""
    rows, planes, width = planar.shape
    return planar.reshape(rows * planes, width)


def addend(array: Array | None, out: Array) -> Array:
    """An addend is extended with zeros, so one with no rows stands for none."""
    return out[:0] if array is None else array


def linear_grid(function: Function, leading: Array, others: list[Array]) -> Grid:
    """Threads for each row of `leading`, which take 16 bytes each if it is large and all the arrays allow it."""
    rows, _, width = leading.shape
    row_bytes = width * leading.itemsize
    starts = [address(array) for array in (leading, *others)]
    if leading.size >= PACKED_FROM and not any(size % PACK_BYTES for size in (row_bytes, *starts)):
        return Grid(function, rows, row_bytes // PACK_BYTES, packed=True)
    return Grid(function, rows, width)


def may_have_long_rows(M: CSR, limit: int) -> bool:
    """Looking costs a wait for the device, which only a recording earns back. The answer changes no result."""
    if recording.current.get() and not isinstance(M.indptr, Scratch) and len(M.indptr) <= INSPECTED_ROWS:
        return bool(np.diff(to_host(M.indptr)).max(initial=0) > limit)
    return len(M.values) > limit
