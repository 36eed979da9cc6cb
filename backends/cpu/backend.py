"""Plans each operation of `plain.Backend` for the CPU kernels: how many columns at a time, in how many parts.

A sum's rounding depends on its parts, so their number depends on sizes alone and never on the threads.
"""

import math
from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from .. import recording
from ..plain import Array, Backend, SparseMatrix
from . import kernels
from . import pairs as pair_kernels
from .compiler import Kernel
from .runtime import MAX_PARTS, Launch, Program, allowed_threads
from .simd import LINE, REGISTER_BYTES, REGISTERS

GRAIN = 1 << 17  # bytes that a part should at least read or write
MULTIPLY_ADD = 1 / 16  # one in a matrix product takes as long as moving this many bytes
SOFTMAX_ROW = 1024  # and likewise the logarithm and the divisions in a row of the cross-entropy
SINE = 64  # and the sine and cosine of an entry
WORTH_WAKING = 32  # the parts from which a single operation is worth waking the helper threads

NEAR = 1 << 21  # an array of up to this many bytes is taken to stay in cache
FETCH = 1 << 13  # how many bytes ahead a sparse product prefetches the rows of X,
MOST_AHEAD = 24  # and at most how many rows
SUMS = REGISTERS * 3 // 4  # the registers that a product may fill with its sums

MATMUL_BLOCK = 512  # the terms of a dense product's sum that are taken at a time
OUTER_BLOCK = 64  # and those of XᵀG
BURST_TERMS = 64  # the most terms of each row that a tile fetches at once
OUTER_PARTS = 64  # the most parts of XᵀG
CHUNK_TERMS = 256  # each of them sums at least this many terms,
SLAB_ROWS = 96  # for at least this many rows of the result,
CHUNK_ENTRIES = 1 << 22  # and their partial sums hold at most this many entries
EVERY_ROW = 62  # a shift that takes every row number to 0


def tile(array: Array, width: int, registers: int) -> tuple[int, bool]:
    """A kernel's LANES and RAGGED: the fewest equal runs of at most `registers` registers that cover `width`."""
    per_register = REGISTER_BYTES // array.itemsize
    needed = math.ceil(width / per_register)
    runs = math.ceil(needed / registers)
    lanes = per_register * math.ceil(needed / runs)
    return lanes, width % lanes != 0


def product_tile(array: Array, width: int) -> tuple[int, bool]:
    """The tile of a product that keeps four or six sums for each column. It is wider only where that wastes less."""
    narrow = tile(array, width, REGISTERS // 8)
    wide = tile(array, width, SUMS // 4)
    return min(narrow, wide, key=lambda choice: -width % choice[0])


def power_of_two(limit: float) -> int:
    """The greatest power of two up to `limit`, or 1. So many parts divide evenly among threads."""
    return 1 << max(int(limit).bit_length() - 1, 0)


def split(cost: float) -> int:
    """How many parts an operation is worth, given the bytes that it moves."""
    return power_of_two(min(cost / GRAIN, MAX_PARTS))


def aligned(size: int, make: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """`size` bytes that start on a cache line."""
    memory = make(size + LINE, np.uint8)
    start = -memory.ctypes.data % LINE
    return memory[start : start + size]


def expect(name: str, array: Array, shape: tuple[int, ...]) -> None:
    """Where NumPy would refuse a wrong shape, a kernel would run past the array's end."""
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")


def address(arg: Array | int) -> int:
    return arg.ctypes.data if isinstance(arg, np.ndarray) else arg


class NumbaBackend(Backend):
    """Vectorised kernels, compiled by numba.

    Parameters
    ----------
    threads : int, optional
        How many threads to use. By default, as many as the process's affinity, a container's CPU quota,
        `OMP_NUM_THREADS`, `NUMBA_NUM_THREADS` and `numba.set_num_threads` all allow.
    """

    is_numba = True
    most_fused_outputs = pair_kernels.MOST_OUTPUTS

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.requested_threads = threads

    @property
    def threads(self) -> int:
        return self.requested_threads or allowed_threads()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        if record := recording.current.get():
            return cast(Array, record.scratch(shape, dtype))
        return aligned(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        record = recording.record(step, identify=address)
        if record is None:
            return step
        block = aligned(record.pack(alignment=LINE))
        return Program(record.calls, self.threads, repeats=True, block=block)

    # Products.

    def matmul(self, X: Array, W: Array, plus: Array | None = None) -> Array:
        count, planes, depth = X.shape
        rows = count * planes
        width = W.shape[1]
        expect("W", W, (depth, width))
        if isinstance(W, np.ndarray) and not W.flags.c_contiguous:
            W = self._transpose(W.T, self.empty(W.shape, W.dtype))
        out = self.empty((count, planes, width), X.dtype)

        # Row i of the result adds row i >> shift of the addend, if i < plus_rows.
        if plus is None:
            plus = out
            plus_rows = 0
            shift = 0
        elif plus.ndim == 1:
            expect("plus", plus, (width,))
            plus_rows = rows
            shift = EVERY_ROW
        else:
            plus, addend_rows, addend_planes = self._addend(plus, out)
            plus_rows = addend_rows * planes
            shift = planes - addend_planes  # 1 where one plane serves as both Re and Im

        parts = split(MULTIPLY_ADD * X.size * width + X.nbytes + out.nbytes)
        self._run(
            self._gemm(out, width, depth), parts, out=out, A=X, B=W, rows=rows, depth=depth, width=width,
            down=depth, across=1, chunks=1, block=MATMUL_BLOCK, plus=plus, plus_rows=plus_rows, shift=shift,
        )  # fmt: skip
        return out

    def outer(self, X: Array, G: Array, out: Array) -> None:
        count, planes, rows = X.shape
        depth = count * planes
        width = G.shape[2]
        expect("G", G, (count, planes, width))
        expect("out", out, (rows, width))

        # The result is small and its sums are long. So they are cut into chunks first, and the result into slabs next.
        parts = min(split(MULTIPLY_ADD * X.size * width + X.nbytes + G.nbytes), OUTER_PARTS)
        chunks = power_of_two(min(parts, depth / CHUNK_TERMS, CHUNK_ENTRIES // out.size))
        slabs = power_of_two(min(parts // chunks, rows / SLAB_ROWS))
        sums = self.empty((chunks, 1, out.size), out.dtype) if chunks > 1 else out
        kernel = self._gemm(out, width, OUTER_BLOCK)
        self._run(
            kernel, chunks * slabs, out=sums, A=X, B=G, rows=rows, depth=depth, width=width,
            down=1, across=rows, chunks=chunks, block=OUTER_BLOCK, plus=out, plus_rows=0, shift=0,
        )  # fmt: skip
        if chunks > 1:
            self._total(sums, out, parts=1)

    def propagate(
        self,
        M: SparseMatrix,
        X: Array,
        scale: int = 1,
        plus: Array | None = None,
        minus: Array | None = None,
        out: Array | None = None,
    ) -> Array:
        rows, columns = M.shape
        _, planes, width = X.shape
        is_complex = M.dtype.kind == "c"
        shape = rows, 2 if is_complex else 1, width
        if out is None:
            out = self.empty(shape, X.dtype)
        expect("X", X, (columns, planes, width))
        expect("out", out, shape)
        plus, plus_rows, plus_planes = self._addend(plus, out)
        minus, minus_rows, minus_planes = self._addend(minus, out)

        lanes, ragged = product_tile(X, width) if planes == 2 else tile(X, width, SUMS // 2)
        row_bytes = planes * width * X.itemsize
        is_far = row_bytes >= LINE or X.nbytes > NEAR  # even a small X may lie in another core's cache
        parts = split(len(M.data) * max(row_bytes, planes * LINE) + out.nbytes)
        self._run(
            kernels.propagate(lanes, ragged, is_complex, planes, is_far), parts,
            out=out, indptr=M.indptr, indices=M.indices, M=M.data.view(M.data.real.dtype), X=X,
            rows=rows, width=width, scale=scale, ahead=min(max(FETCH // row_bytes, 2), MOST_AHEAD),
            plus=plus, plus_rows=plus_rows, plus_planes=plus_planes,
            minus=minus, minus_rows=minus_rows, minus_planes=minus_planes,
        )  # fmt: skip
        return out

    # Sums.

    def fold(self, G: Array) -> Array:
        rows, planes, width = G.shape
        expect("G", G, (rows, 2, width))
        out = self.empty((rows, 1, width), G.dtype)
        self._run(kernels.fold(*tile(G, width, 2)), split(planes * G.nbytes), out=out, G=G, rows=rows, width=width)
        return out

    def total(self, G: Array, out: Array) -> None:
        expect("out", out, G.shape[2:])
        self._total(G, out, split(G.nbytes))

    # A learned q.

    def turn(self, t: Array, magnitudes: Array, flows: Array, out: Array, derivative: bool = False) -> None:
        expect("magnitudes", magnitudes, out.shape)
        expect("flows", flows, out.shape)
        self._run(
            kernels.turn(8 * t.itemsize, derivative), split(SINE * out.size),
            out=out.view(out.real.dtype), t=t, magnitudes=magnitudes, flows=flows, size=out.size,
        )  # fmt: skip

    def clear(self, out: Array) -> None:
        self._run(kernels.clear(), split(out.nbytes), out=out, size=out.size)

    def add_inner(self, U: Array, V: Array, out: Array) -> None:
        expect("V", V, U.shape)
        parts = split(U.nbytes + V.nbytes)
        sums = self.empty((parts,), U.dtype)
        self._run(kernels.inner(4 * REGISTER_BYTES // U.itemsize), parts, out=sums, U=U, V=V, size=U.size)
        self._run(kernels.add_all(), 1, out=out, terms=sums, size=parts)

    # Row by row.

    def activate(self, Z: Array, bias: Array, relu: bool = True) -> Array:
        rows, planes, width = Z.shape
        expect("bias", bias, (width,))
        mask = self.empty((rows, width), np.bool_)
        self._run(
            kernels.activate(*tile(Z, width, 2)), split(2 * Z.nbytes),
            Z=Z, mask=mask, bias=bias, rows=rows, planes=planes, width=width, relu=int(relu),
        )  # fmt: skip
        return mask

    def gate(self, G: Array, mask: Array, out: Array) -> None:
        rows, _, width = G.shape
        expect("mask", mask, (rows, width))
        expect("out", out, (width,))
        self._total(G, out, split(2 * G.nbytes), mask)

    def normalize(self, Z: Array) -> Array:
        rows = len(Z)
        width = math.prod(Z.shape[1:])
        scales = self.empty((rows,), Z.dtype)
        kernel = kernels.normalize(*tile(Z, width, 4))
        self._run(kernel, split(2 * Z.nbytes), Z=Z, scales=scales, rows=rows, width=width)
        return scales

    def normalize_grad(self, Z: Array, scales: Array, G: Array) -> None:
        rows = len(G)
        width = math.prod(G.shape[1:])
        expect("G", G, Z[:rows].shape)
        kernel = kernels.normalize_grad(*tile(G, width, 4))
        self._run(kernel, split(3 * G.nbytes), G=G, Z=Z, scales=scales, rows=rows, width=width)

    def dropout(self, X: Array, keep: int, key: Array) -> Array:
        out = self.empty(X.shape, X.dtype)
        kernel = kernels.dropout(4 * REGISTER_BYTES // X.itemsize)
        self._run(kernel, split(4 * X.nbytes), out=out, X=X, size=X.size, keep=keep, key=key)
        return out

    def cross_entropy(self, logits: Array, labels: Array, weights: Array, out: Array) -> Array:
        rows, _, width = logits.shape
        expect("labels", labels, (rows,))
        expect("weights", weights, (rows,))
        G = self.empty(logits.shape, logits.dtype)
        parts = split(SOFTMAX_ROW * rows + 4 * G.nbytes)
        sums = self.empty((parts, 1, 2), G.dtype) if parts > 1 else out
        self._run(
            kernels.cross_entropy(*tile(G, width, 4)), parts,
            out=sums, G=G, logits=logits, labels=labels, weights=weights, rows=rows, width=width,
        )  # fmt: skip
        if parts > 1:
            self._total(sums, out, parts=1)
        return G

    # Pairs of nodes.

    def pair(self, Z: Array, pairs: Array, product: bool) -> Array:
        _, planes, width = Z.shape
        out = self.empty((len(pairs), planes, width if product else 2 * width), Z.dtype)
        kernel = pair_kernels.pair(*tile(Z, width, 2), product)
        self._run(
            kernel, split(3 * out.nbytes), out=out, Z=Z, pairs=pairs, count=len(pairs), planes=planes, width=width
        )
        return out

    def pair_grad(self, Z: Array, pairs: Array, product: bool, G: Array) -> Array:
        nodes, planes, width = Z.shape
        expect("G", G, (len(pairs), planes, width if product else 2 * width))
        out = self.empty(Z.shape, Z.dtype)
        parts = min(split(5 * G.nbytes), self.threads)  # here alone, the parts do not affect the rounding
        self._run(
            pair_kernels.pair_grad(*tile(Z, width, 2), product), parts,
            out=out, Z=Z, pairs=pairs, G=G, count=len(pairs), nodes=nodes, planes=planes, width=width,
        )  # fmt: skip
        return out

    def hermitian_head(
        self, Z: Array, pairs: Array, W: Array, bias: Array, keep: int, key: Array | None
    ) -> tuple[Array, Callable[[Array, Array], Array]]:
        """`pair`, `dropout` if there is a key, and `matmul` in one, for W of up to `most_fused_outputs` columns.

        Returns the result, and a function of its gradient and of dW that fills dW and returns the gradient of Z.
        """
        nodes, _, width = Z.shape
        count = len(pairs)
        (outputs,) = bias.shape
        Wt = self._transpose(W, self.empty((outputs, 2 * width), W.dtype))
        variant = *tile(Z, width, 2), outputs, key is not None
        shared = {"width": width, "keep": keep, "key": pairs if key is None else key}
        cost = 2 * count * width * 2 * Z.itemsize
        out = self.empty((count, 1, outputs), Z.dtype)
        kernel = pair_kernels.hermitian_head(*variant)
        self._run(kernel, split(cost), out=out, Z=Z, pairs=pairs, Wt=Wt, bias=bias, count=count, **shared)

        def backprop(G: Array, dW: Array) -> Array:
            expect("G", G, out.shape)
            sizes = {"indptr": nodes + 2, "ends": 2 * count, "others": 2 * count}
            by_node = {name: self.empty((size,), np.int32) for name, size in sizes.items()}
            self._run(pair_kernels.sort_ends(), 1, **by_node, pairs=pairs, count=count, nodes=nodes)

            parts = split(cost + Z.nbytes)
            dZ = self.empty(Z.shape, Z.dtype)
            shares = self.empty((parts, 1, W.size), W.dtype)
            kernel = pair_kernels.hermitian_head_grad(*variant)
            self._run(kernel, parts, dZ=dZ, dWt=shares, Z=Z, Wt=Wt, G=G, **by_node, nodes=nodes, **shared)
            dWt = self.empty(Wt.shape, W.dtype)
            self._total(shares, dWt, parts=1)
            self._transpose(dWt, dW)
            return dZ

        return out, backprop

    # The optimiser.

    def adam(self, w: Array, g: Array, m: Array, v: Array, settings: Array) -> None:
        kernel = kernels.adam(*tile(w, w.size, 1))
        self._run(kernel, split(7 * w.nbytes), w=w, g=g, m=m, v=v, size=w.size, settings=settings)

    def _transpose(self, W: Array, out: Array) -> Array:
        rows, width = out.shape
        expect("W", W, (width, rows))
        self._run(kernels.transpose(), split(8 * W.nbytes), out=out, W=W, rows=rows, width=width)
        return out

    def _gemm(self, out: Array, width: int, terms: int) -> Kernel:
        lanes, ragged = product_tile(out, width)
        registers = lanes * out.itemsize // REGISTER_BYTES
        is_steady = terms > BURST_TERMS * math.ceil(width / lanes)
        return kernels.gemm(lanes, ragged, 6 if 6 * registers <= SUMS else 4, is_steady)

    def _addend(self, addend: Array | None, out: Array) -> tuple[Array, int, int]:
        """An addend with its rows and planes. A missing one has no rows, and so is never read."""
        if addend is None:
            return out, 0, 1
        rows, planes, _ = addend.shape
        expect("an addend", addend, (rows, min(planes, out.shape[1]), out.shape[2]))
        return addend, rows, planes

    def _total(self, G: Array, out: Array, parts: int, mask: Array | None = None) -> None:
        rows, planes, width = G.shape
        sums = self.empty((parts, 1, width), G.dtype) if parts > 1 else out
        kernel = kernels.total(*tile(G, width, 4), mask is not None)
        self._run(kernel, parts, out=sums, G=G, mask=G if mask is None else mask, rows=rows, planes=planes, width=width)
        if parts > 1:
            self._total(sums, out, parts=1)

    def _run(self, kernel: Kernel, parts: int, **args: Array | int) -> None:
        """Call `kernel(part, parts, **args)` for every part, or record that call."""
        call = recording.Call(Launch(kernel, parts, tuple(args)), tuple(args.values()))
        if record := recording.current.get():
            record.add(*call)
        else:
            Program([call], self.threads if parts >= WORTH_WAKING else 1, repeats=False)()
