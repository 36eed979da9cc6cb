"""Plans each operation of `plain.Backend` for the GPU kernels, or for cuBLAS where a matrix product is large."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupyx.scipy import sparse

from ..plain import Array, Backend, SparseMatrix, on_device
from . import kernels
from .replay import Call, Replay

THREADS = 256  # in a block
RUN = 64  # the most terms that one thread adds in a dense sum
LARGE = 1 << 26  # multiply-adds from which a matrix product is worth leaving the CUDA graph for cuBLAS

recording: ContextVar[list[Call] | None] = ContextVar("recording", default=None)


def parts(terms: int) -> int:
    """How many threads share a sum. Their results are summed in turn, until one thread is enough."""
    return 1 if terms <= RUN else max(math.isqrt(terms), math.ceil(terms / RUN))


def piece_bits(entries: int) -> int:
    """log₂ of the entries in a piece of a sparse row. About √entries / 16 keeps a hub's pieces both short and few."""
    return max(entries.bit_length() // 2 - 4, 4)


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

    def write(self, array: Array, values: Any) -> None:
        if on_device(values) or not array.flags.c_contiguous:
            super().write(array, values)
        else:  # one copy, with no temporary and no kernel
            array.set(np.broadcast_to(np.asarray(values, array.dtype), array.shape))

    def matvec(self, M: SparseMatrix, x: Array) -> Array:
        # cuSPARSE does not promise the same rounding on every run.
        return self.propagate(M.tocsr().astype(x.dtype, copy=False), x[:, None, None]).ravel()

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        calls: list[Call] = []
        token = recording.set(calls)
        try:
            step()
        finally:
            recording.reset(token)
        return Replay(calls)

    def matmul(self, X: Array, W: Array, plus: Array | None = None) -> Array:
        (rows, planes, depth), width, zero = X.shape, W.shape[1], X.dtype.type(0)
        out = self.empty((rows, planes, width), X.dtype)
        if X.size * width < LARGE:
            self._launch(kernels.matmul, rows, width, out, X, W, out[:0] if plus is None else plus, zero)
        else:
            self._run(partial(self.xp.matmul, X.reshape(-1, depth), W, out=out.reshape(-1, width)))
            if plus is not None:
                self._launch(kernels.add, rows, width, out, plus, zero)
        return out

    def outer(self, X: Array, G: Array, out: Array) -> None:
        X, G, (depth, width) = X.reshape(-1, X.shape[2]), G.reshape(-1, G.shape[2]), out.shape
        if X.size * width < LARGE:
            sums = self.empty((parts(len(X)), depth, width), out.dtype) if len(X) > RUN else out[None]
            self._launch(kernels.outer, len(sums) * depth, width, sums, X, G, out.dtype.type(0))
            if len(X) > RUN:
                self._total(sums.reshape(len(sums), -1), out.reshape(-1))
        else:
            self._run(partial(self.xp.matmul, X.T, G, out=out))

    def propagate(
        self,
        M: SparseMatrix,
        X: Array,
        scale: int = 1,
        plus: Array | None = None,
        minus: Array | None = None,
        out: Array | None = None,
    ) -> Array:
        values = M.data.view(X.dtype).reshape(M.nnz, 2) if M.dtype.kind == "c" else M.data
        if out is None:
            out = self.empty((M.shape[0], values.ndim, X.shape[2]), X.dtype)
        self._propagate(out, (values, M.indices, M.indptr), X, scale, plus, minus)
        return out

    def fold(self, G: Array) -> Array:
        out = self.empty((len(G), 1, G.shape[2]), G.dtype)
        self._launch(kernels.fold, len(G), G.shape[2], out, G)
        return out

    def total(self, G: Array, out: Array) -> None:
        self._total(G.reshape(-1, G.shape[2]), out)

    def activate(self, Z: Array, bias: Array, relu: bool = True) -> Array:
        mask = self.empty((len(Z), Z.shape[2]), np.bool_)
        self._launch(kernels.activate, len(Z), Z.shape[2], Z, mask, bias, relu)
        return mask

    def gate(self, G: Array, mask: Array, out: Array) -> None:
        self._launch(kernels.gate, len(G), G.shape[2], G, mask)
        self.total(G, out)

    def dropout(self, X: Array, keep: int, key: Array) -> Array:
        out, scale = self.empty(X.shape, X.dtype), X.dtype.type(2**32 / keep)
        self._launch(kernels.dropout, X.size, 1, out.reshape(-1), X.reshape(-1), np.int64(keep), key, scale)
        return out

    def cross_entropy(self, logits: Array, labels: Array, weights: Array, out: Array) -> Array:
        G, scores = self.empty(logits.shape, logits.dtype), self.empty((len(logits), 2), logits.dtype)
        self._launch(kernels.cross_entropy, len(G), 1, G[:, 0], scores, logits[:, 0], labels, weights, G.dtype.type(0))
        self._total(scores, out)
        return G

    def pair(self, Z: Array, pairs: Array, product: bool) -> Array:
        _, planes, width = Z.shape
        out = self.empty((len(pairs), planes, width if product else 2 * width), Z.dtype)
        self._launch(kernels.pair, len(pairs), width, out, Z, pairs, product)
        return out

    def pair_grad(self, Z: Array, pairs: Array, product: bool, G: Array) -> Array:
        # Sorting the ends by node makes a CSR matrix of ones, whose product sums what each node is sent.
        xp, ends = self.xp, pairs.reshape(-1)
        nodes, ones = xp.arange(len(Z) + 1, dtype=np.int32), xp.ones(len(ends), Z.dtype)
        indices, indptr = self.empty(ends.shape, np.int32), self.empty(nodes.shape, np.int32)

        def sort() -> None:
            order = xp.argsort(ends)  # CuPy's sort is stable
            indices[...], indptr[...] = order, xp.searchsorted(ends[order], nodes)

        sent, out = self.empty((len(ends), *Z.shape[1:]), Z.dtype), self.empty(Z.shape, Z.dtype)
        self._run(sort)
        self._launch(kernels.send, len(ends), Z.shape[2], sent, Z, pairs, G, product)
        self._propagate(out.reshape(len(Z), 1, -1), (ones, indices, indptr), sent.reshape(len(ends), 1, -1))
        return out

    def adam(self, w: Array, g: Array, m: Array, v: Array, settings: Array) -> None:
        self._launch(kernels.adam, len(w), 1, w, g, m, v, settings)

    def _propagate(
        self, out: Array, csr: tuple[Array, ...], X: Array, scale: int = 1, plus: Array = None, minus: Array = None
    ) -> None:
        (rows, planes, width), bits, real = out.shape, piece_bits(len(csr[0])), X.dtype.type
        sums = self.empty((len(csr[0]) >> bits, planes, width), X.dtype)
        addends = [out[:0] if addend is None else addend for addend in (plus, minus)]
        self._launch(kernels.sum_pieces, len(sums), width, sums, *csr, X, bits, real(0))
        self._launch(kernels.propagate, rows, width, out, sums, *csr, X, *addends, real(scale), bits, real(0))

    def _total(self, G: Array, out: Array) -> None:
        """out = the sum of the rows of the two-dimensional G."""
        sums = self.empty((parts(len(G)), len(out)), G.dtype) if len(G) > RUN else out[None]
        self._launch(kernels.total, sums.size, 1, sums, G, G.dtype.type(0))
        if len(G) > RUN:
            self._total(sums, out)

    def _launch(self, kernel: Any, rows: int, columns: int, *args: Any) -> None:
        """Run `kernel` with a thread for each (row, column); see `kernels.position`."""
        if rows and columns:  # CUDA refuses an empty grid
            across = math.ceil(columns / THREADS)
            x = math.ceil(columns / across)
            grid, block = (math.ceil(rows / (THREADS // x)), across, 1), (x, THREADS // x, 1)
            self._run(partial(kernel, grid, block, args), is_kernel=True)

    def _run(self, run: Callable[[], Any], is_kernel: bool = False) -> None:
        if (calls := recording.get()) is None:
            run()
        else:
            calls.append(Call(run, is_kernel))
