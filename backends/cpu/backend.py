"""Plans each operation of `plain.Backend` for the CPU kernels: how many columns at a time, in how many parts."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numba
import numpy as np

from ..plain import Array, Backend, SparseMatrix
from . import kernels, runtime
from .simd import LINE, REGISTER_BYTES, REGISTERS
from .steps import Recording, Step, aligned

GRAIN = 1 << 17  # bytes that a part should at least read or write; a multiply-add of a matrix product counts 1/16
NEAR = 1 << 21  # an array of up to this many bytes is taken to stay in cache
FETCH = 1 << 13  # how many bytes ahead a sparse product prefetches the rows of a larger one

recording: ContextVar[Recording | None] = ContextVar("recording", default=None)


def tile(array: Array, width: int, registers: int) -> tuple[int, bool]:
    """A kernel's LANES and RAGGED: the fewest equal runs of at most `registers` registers that cover `width`."""
    unit = REGISTER_BYTES // array.itemsize
    needed = math.ceil(width / unit)
    lanes = unit * math.ceil(needed / math.ceil(needed / registers))
    return lanes, width % lanes != 0


def split(cost: float, most: int = runtime.MAX_PARTS) -> int:
    """How many parts an operation is worth: a power of two, so that it divides evenly among threads."""
    return 1 << max(int(min(cost / GRAIN, most, runtime.MAX_PARTS)).bit_length() - 1, 0)


class NumbaBackend(Backend):
    """Vectorised kernels on `threads` threads: by default, as many as numba would use (`NUMBA_NUM_THREADS`)."""

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = threads or numba.config.NUMBA_NUM_THREADS

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        size, record = math.prod(shape) * np.dtype(dtype).itemsize, recording.get()
        return (record.placeholder(size) if record else aligned(size)).view(dtype).reshape(shape)

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        record = Recording()
        token = recording.set(record)
        try:
            step()
        finally:
            recording.reset(token)
        return runtime.Program(record.packed(), self.threads, repeats=True)

    def matmul(self, X: Array, W: Array, plus: Array | None = None) -> Array:
        (n, planes, depth), width = X.shape, W.shape[1]
        if not W.flags.c_contiguous:
            W, transposed = self.empty(W.shape, W.dtype), W.T
            self._run(kernels.transpose, (), split(8 * W.nbytes), W, transposed, depth, width)
        out, rows = self.empty((n, planes, width), X.dtype), n * planes
        if plus is None or plus.ndim == 1:
            addend = (out, 0, 0) if plus is None else (plus, rows, 62)
        else:
            addend = (plus, len(plus) * planes, planes - plus.shape[1])
        parts = split(X.size * width / 16 + X.nbytes + out.nbytes)
        self._gemm(parts, out, X, W, rows, depth, width, depth, 1, 1, 512, *addend)
        return out

    def outer(self, X: Array, G: Array, out: Array) -> None:
        (rows, width), depth = out.shape, X.shape[0] * X.shape[1]
        parts = split(X.size * width / 16 + X.nbytes + G.nbytes)
        chunks = split(GRAIN * depth / 256, min(parts, 64, (1 << 22) // out.size))
        sums = self.empty((chunks, 1, out.size), out.dtype) if chunks > 1 else out
        slabs = split(GRAIN * rows / 96, min(parts, 64) // chunks)
        self._gemm(chunks * slabs, sums, X, G, rows, depth, width, 1, rows, chunks, 64, out, 0, 0)
        if chunks > 1:
            self._total(sums, None, out, 1)

    def propagate(
        self,
        M: SparseMatrix,
        X: Array,
        scale: int = 1,
        plus: Array | None = None,
        minus: Array | None = None,
        out: Array | None = None,
    ) -> Array:
        rows, (_, planes, width), is_complex = M.shape[0], X.shape, M.dtype.kind == "c"
        if out is None:
            out = self.empty((rows, 1 + is_complex, width), X.dtype)
        constants = (*tile(X, width, REGISTERS // 8), is_complex, planes)
        far = max(FETCH // X[0].nbytes, 2) if X.nbytes > NEAR else 0
        addends = [arg for a in (plus, minus) for arg in ((out, 0, 1) if a is None else (a, *a.shape[:2]))]
        parts = split(M.nnz * planes * max(width * X.itemsize, LINE) + out.nbytes)
        arrays = out, M.indptr, M.indices, M.data.view(X.dtype), X
        self._run(kernels.propagate, constants, parts, *arrays, rows, width, scale, far, *addends)
        return out

    def fold(self, G: Array) -> Array:
        rows, _, width = G.shape
        out = self.empty((rows, 1, width), G.dtype)
        self._run(kernels.fold, tile(G, width, 2), split(2 * G.nbytes), out, G, rows, width)
        return out

    def total(self, G: Array, out: Array) -> None:
        self._total(G, None, out, split(G.nbytes))

    def activate(self, Z: Array, bias: Array, relu: bool = True) -> Array:
        mask = self.empty((len(Z), Z.shape[2]), np.bool_)
        self._run(kernels.activate, tile(Z, Z.shape[2], 2), split(2 * Z.nbytes), Z, mask, bias, *Z.shape, int(relu))
        return mask

    def gate(self, G: Array, mask: Array, out: Array) -> None:
        self._total(G, mask, out, split(2 * G.nbytes))

    def normalize(self, Z: Array) -> Array:
        rows = len(Z)
        width = math.prod(Z.shape[1:])
        scales = self.empty((rows,), Z.dtype)
        self._run(kernels.normalize, tile(Z, width, 4), split(2 * Z.nbytes), Z, scales, rows, width)
        return scales

    def normalize_grad(self, Z: Array, scales: Array, G: Array) -> None:
        width = math.prod(G.shape[1:])
        self._run(kernels.normalize_grad, tile(G, width, 4), split(3 * G.nbytes), G, Z, scales, len(G), width)

    def dropout(self, X: Array, keep: int, key: Array) -> Array:
        out, scale = self.empty(X.shape, X.dtype), np.array([2**32 / keep, 0], X.dtype)
        self._run(kernels.dropout, (), split(4 * X.nbytes), out, X, X.size, keep, key, scale)
        return out

    def cross_entropy(self, logits: Array, labels: Array, weights: Array, out: Array) -> Array:
        (rows, _, width), G = logits.shape, self.empty(logits.shape, logits.dtype)
        parts = split(1024 * rows + 4 * G.nbytes)
        sums = self.empty((parts, 1, 2), G.dtype) if parts > 1 else out
        self._run(kernels.cross_entropy, tile(G, width, 4), parts, sums, G, logits, labels, weights, rows, width)
        if parts > 1:
            self._total(sums, None, out, 1)
        return G

    def pair(self, Z: Array, pairs: Array, product: bool) -> Array:
        _, planes, width = Z.shape
        out = self.empty((len(pairs), planes, width if product else 2 * width), Z.dtype)
        constants = (*tile(Z, width, 2), product)
        self._run(kernels.pair, constants, split(3 * out.nbytes), out, Z, pairs, len(pairs), planes, width)
        return out

    def pair_grad(self, Z: Array, pairs: Array, product: bool, G: Array) -> Array:
        out, constants = self.empty(Z.shape, Z.dtype), (*tile(Z, Z.shape[2], 2), product)
        parts = min(split(5 * G.nbytes), self.threads)  # here alone, the parts do not affect the rounding
        self._run(kernels.pair_grad, constants, parts, out, Z, pairs, G, len(pairs), *Z.shape)
        return out

    def adam(self, w: Array, g: Array, m: Array, v: Array, settings: Array) -> None:
        lanes = REGISTER_BYTES // w.itemsize
        self._run(kernels.adam, (lanes, w.size % lanes != 0), split(7 * w.nbytes), w, g, m, v, w.size, settings)

    def _gemm(self, parts: int, out: Array, A: Array, B: Array, rows: int, depth: int, width: int, *rest: Any) -> None:
        self._run(kernels.gemm, tile(out, width, REGISTERS // 8), parts, out, A, B, rows, depth, width, *rest)

    def _total(self, G: Array, mask: Array | None, out: Array, parts: int) -> None:
        sums = self.empty((parts, 1, G.shape[2]), G.dtype) if parts > 1 else out
        constants = (*tile(G, G.shape[2], 4), mask is not None)
        self._run(kernels.total, constants, parts, sums, G, G if mask is None else mask, *G.shape)
        if parts > 1:
            self._total(sums, None, out, 1)

    def _run(self, factory: Callable[..., Any], constants: tuple[int, ...], parts: int, *args: Any) -> None:
        step = Step(factory, constants, parts, args)
        if record := recording.get():
            record.steps.append(step)
        else:
            runtime.Program([step], self.threads, repeats=False)()
