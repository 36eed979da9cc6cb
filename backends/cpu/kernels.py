"""The CPU kernels. Each is a function of compile-time constants that returns `kernel(part, parts, ...)`.

Arrays arrive as flat pointers. A row is handled `LANES` columns at a time, held in registers; `RAGGED` says that
the last run of columns may be short. `plain.Backend` states what each kernel computes.
"""

import math
from collections.abc import Callable
from typing import Any

from numba import njit, uint32

from .. import formulas
from ..formulas import LENGTH_FLOOR
from .simd import columns, exp, line, load, max_of, prefetch, store, sum_of, zeros

Kernel = Callable[..., None]
Pointer = Any
STRIP = 6  # rows of a matrix product held in registers at once
AHEAD = 12  # how many pairs ahead their rows are prefetched

inlined = njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
passes, random_bits, adam_formula = map(inlined, (formulas.passes, formulas.random_bits, formulas.adam))


@inlined
def share(part: int, parts: int, count: int) -> tuple[int, int]:
    """The range of `count` things that falls to `part`."""
    return count * part // parts, count * (part + 1) // parts


@inlined
def first_row(part: int, parts: int, indptr: Pointer, rows: int) -> int:
    """Where a part of a sparse product starts, so that each has as many entries; a row counts as four."""
    lo, hi, goal = 0, rows, (indptr[rows] + 4 * rows) * part // parts
    while lo < hi:
        middle = (lo + hi) >> 1
        lo, hi = (middle + 1, hi) if indptr[middle] + 4 * middle < goal else (lo, middle)
    return lo


@inlined
def fetch_row(array: Pointer, row: int, width: int) -> None:
    for at in range(row * width, (row + 1) * width, line(array)):
        prefetch(array, at)


def gemm(LANES: int, RAGGED: bool) -> Kernel:
    """out[chunk] = A B + plus, with A[i, k] at i · down + k · across, and the sum over k split into `chunks`.

    Row i adds row i >> `shift` of `plus`, if i < `plus_rows`. The sum over k proceeds `block` terms at a time.
    """

    def kernel(
        part: int, parts: int, out: Pointer, A: Pointer, B: Pointer, rows: int, depth: int, width: int,
        down: int, across: int, chunks: int, block: int, plus: Pointer, plus_rows: int, shift: int,
    ) -> None:  # fmt: skip
        chunk, slab = divmod(part, parts // chunks)
        lo, hi = share(slab, parts // chunks, (rows + STRIP - 1) // STRIP)
        start, stop = share(chunk, chunks, depth)
        for k0 in range(start, stop, block):
            k1 = min(k0 + block, stop)
            for i in range(lo * STRIP, hi * STRIP, STRIP):
                last = (rows - 1) * down  # a short strip repeats its last row
                a0, a1, a2 = i * down, min((i + 1) * down, last), min((i + 2) * down, last)
                a3, a4, a5 = min((i + 3) * down, last), min((i + 4) * down, last), min((i + 5) * down, last)
                # Meanwhile fetch what comes next: the following strip of A or, if A is transposed, the following block.
                next_a = (i + STRIP) * down if across == 1 else k1 * across + i * block - k0 * STRIP
                next_b = 0 if across == 1 else block * width + (i * 3) % width
                for j in range(0, width, LANES):
                    cols = columns(out, LANES, RAGGED, width - j)
                    c0 = c1 = c2 = c3 = c4 = c5 = zeros(out, cols)
                    for k in range(k0, k1):
                        b, at = load(B, k * width + j, cols), k * across
                        prefetch(A, next_a + k * STRIP)
                        prefetch(B, next_b + k * width)
                        c0 += A[a0 + at] * b
                        c1 += A[a1 + at] * b
                        c2 += A[a2 + at] * b
                        c3 += A[a3 + at] * b
                        c4 += A[a4 + at] * b
                        c5 += A[a5 + at] * b
                    for row in range(i, min(i + STRIP, rows)):
                        at = (chunk * rows + row) * width + j
                        if k0 > start:
                            c0 += load(out, at, cols)
                        elif row < plus_rows:
                            c0 += load(plus, (row >> shift) * width + j, cols)
                        store(out, at, cols, c0)
                        c0, c1, c2, c3, c4 = c1, c2, c3, c4, c5

    return kernel


def transpose() -> Kernel:
    def kernel(part: int, parts: int, out: Pointer, W: Pointer, rows: int, width: int) -> None:
        lo, hi = share(part, parts, rows)
        for i in range(lo, hi):
            for j in range(width):
                out[i * width + j] = W[j * rows + i]

    return kernel


def propagate(LANES: int, RAGGED: bool, COMPLEX: bool, PLANES: int) -> Kernel:
    """out = scale · M X + plus − minus, for X of `PLANES` planes. Rows of X are prefetched `far` entries ahead."""

    def kernel(
        part: int, parts: int, out: Pointer, indptr: Pointer, indices: Pointer, M: Pointer, X: Pointer,
        rows: int, width: int, scale: int, far: int,
        plus: Pointer, plus_rows: int, plus_planes: int, minus: Pointer, minus_rows: int, minus_planes: int,
    ) -> None:  # fmt: skip
        stride, last = PLANES * width, indptr[rows] - 1
        for i in range(first_row(part, parts, indptr, rows), first_row(part + 1, parts, indptr, rows)):
            start, stop = indptr[i], indptr[i + 1]
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                a = b = c = d = zeros(out, cols)  # separate sums, so that no addition waits for the one before
                for e in range(start, stop):
                    if far and j == 0:
                        fetch_row(X, indices[min(e + far, last)], stride)
                    x = load(X, indices[e] * stride + j, cols)
                    if COMPLEX:
                        a += M[2 * e] * x
                        c += M[2 * e + 1] * x
                        if PLANES == 2:
                            y = load(X, indices[e] * stride + width + j, cols)
                            b += M[2 * e + 1] * y
                            d += M[2 * e] * y
                    else:
                        a, b = b + M[e] * x, a
                if PLANES == 1 and COMPLEX:
                    b, d = c, a
                z, next_z = (a - b, c + d) if COMPLEX else (a + b, c)
                for plane in range(2 if COMPLEX else 1):
                    z = scale * z
                    if i < plus_rows:
                        z += load(plus, (i * plus_planes + plane * (plus_planes - 1)) * width + j, cols)
                    if i < minus_rows:
                        z -= load(minus, (i * minus_planes + plane * (minus_planes - 1)) * width + j, cols)
                    store(out, ((2 * i + plane) if COMPLEX else i) * width + j, cols, z)
                    z = next_z

    return kernel


def fold(LANES: int, RAGGED: bool) -> Kernel:
    def kernel(part: int, parts: int, out: Pointer, G: Pointer, rows: int, width: int) -> None:
        lo, hi = share(part, parts, rows)
        for i in range(lo, hi):
            for j in range(0, width, LANES):
                cols, at = columns(out, LANES, RAGGED, width - j), 2 * i * width + j
                store(out, i * width + j, cols, load(G, at, cols) + load(G, at + width, cols))

    return kernel


def total(LANES: int, RAGGED: bool, GATED: bool) -> Kernel:
    """out[part] = the sum of this part's rows of G, which if `GATED` are first multiplied by `mask` in place."""

    def kernel(
        part: int, parts: int, out: Pointer, G: Pointer, mask: Pointer, rows: int, planes: int, width: int
    ) -> None:
        lo, hi = share(part, parts, rows)
        for j in range(0, width, LANES):
            cols = columns(out, LANES, RAGGED, width - j)
            sums = zeros(out, cols)
            for i in range(lo, hi):
                row = zeros(out, cols)
                for at in range(i * planes * width + j, (i + 1) * planes * width, width):
                    g = load(G, at, cols)
                    if GATED:
                        g = g * load(mask, i * width + j, cols)
                        store(G, at, cols, g)
                    row += g
                sums += row
            store(out, part * width + j, cols, sums)

    return kernel


def activate(LANES: int, RAGGED: bool) -> Kernel:
    def kernel(
        part: int, parts: int, Z: Pointer, mask: Pointer, bias: Pointer, rows: int, planes: int, width: int, relu: int
    ) -> None:
        lo, hi = share(part, parts, rows)
        for i in range(lo, hi):
            for j in range(0, width, LANES):
                cols = columns(Z, LANES, RAGGED, width - j)
                first, last, b = i * planes * width + j, ((i + 1) * planes - 1) * width + j, load(bias, j, cols)
                re, im = load(Z, first, cols) + b, load(Z, last, cols) + b
                passed = passes(re, im) if relu else zeros(Z, cols) == 0
                store(Z, first, cols, re * passed)
                store(Z, last, cols, im * passed)
                store(mask, i * width + j, cols, passed)

    return kernel


def normalize(LANES: int, RAGGED: bool) -> Kernel:
    """Here a row's planes lie end to end, and `width` counts them all."""

    def kernel(part: int, parts: int, Z: Pointer, scales: Pointer, rows: int, width: int) -> None:
        lo, hi = share(part, parts, rows)
        every = columns(Z, LANES, False, LANES)
        for i in range(lo, hi):
            squares = zeros(Z, every)
            for j in range(0, width, LANES):
                z = load(Z, i * width + j, columns(Z, LANES, RAGGED, width - j))
                squares += z * z
            scales[i] = 1 / math.sqrt(sum_of(squares, every) + LENGTH_FLOOR)
            scale = scales[i]
            for j in range(0, width, LANES):
                cols = columns(Z, LANES, RAGGED, width - j)
                store(Z, i * width + j, cols, load(Z, i * width + j, cols) * scale)

    return kernel


def normalize_grad(LANES: int, RAGGED: bool) -> Kernel:
    """Here a row's planes lie end to end, and `width` counts them all."""

    def kernel(part: int, parts: int, G: Pointer, Z: Pointer, scales: Pointer, rows: int, width: int) -> None:
        lo, hi = share(part, parts, rows)
        every = columns(G, LANES, False, LANES)
        for i in range(lo, hi):
            products = zeros(G, every)
            for j in range(0, width, LANES):
                cols = columns(G, LANES, RAGGED, width - j)
                products += load(Z, i * width + j, cols) * load(G, i * width + j, cols)
            along = sum_of(products, every)
            for j in range(0, width, LANES):
                cols = columns(G, LANES, RAGGED, width - j)
                at = i * width + j
                store(G, at, cols, (load(G, at, cols) - load(Z, at, cols) * along) * scales[i])

    return kernel


def dropout() -> Kernel:
    def kernel(
        part: int, parts: int, out: Pointer, X: Pointer, size: int, keep: int, key: Pointer, scale: Pointer
    ) -> None:
        lo, hi = share(part, parts, size)
        offset, below, kept, dropped = key[0], uint32(keep), scale[0], scale[1]
        for i in range(lo, hi):
            out[i] = X[i] * (kept if uint32(random_bits(i + offset)) < below else dropped)

    return kernel


def cross_entropy(LANES: int, RAGGED: bool) -> Kernel:
    """The gradient in G, and this part's share of the loss and the accuracy in out[part]."""

    def kernel(
        part: int, parts: int, out: Pointer, G: Pointer, logits: Pointer, labels: Pointer, weights: Pointer,
        rows: int, width: int,
    ) -> None:  # fmt: skip
        lo, hi = share(part, parts, rows)
        loss = accuracy = 0.0
        for i in range(lo, hi):
            at = i * width
            truth = top = logits[at + labels[i]]
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                top = max(top, max_of(load(logits, at + j, cols), cols))
            norm = ties = top - top
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                z = load(logits, at + j, cols) - top
                norm += sum_of(exp(z), cols)
                ties += sum_of(zeros(G, cols) + (z == 0), cols)
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                store(G, at + j, cols, exp(load(logits, at + j, cols) - top) * (weights[i] / norm))
            G[at + labels[i]] -= weights[i]
            loss += weights[i] * (math.log(norm) + (top - truth))
            accuracy += weights[i] / ties * (truth == top)
        out[2 * part], out[2 * part + 1] = loss, accuracy

    return kernel


def pair(LANES: int, RAGGED: bool, PRODUCT: bool) -> Kernel:
    def kernel(
        part: int, parts: int, out: Pointer, Z: Pointer, pairs: Pointer, count: int, planes: int, width: int
    ) -> None:
        lo, hi = share(part, parts, count)
        for p in range(lo, hi):
            fetch_row(Z, pairs[2 * min(p + AHEAD, hi - 1)], planes * width)
            fetch_row(Z, pairs[2 * min(p + AHEAD, hi - 1) + 1], planes * width)
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                u, v = pairs[2 * p] * planes * width + j, pairs[2 * p + 1] * planes * width + j
                if PRODUCT:
                    a, b, c, d = load(Z, u, cols), load(Z, u + width, cols), load(Z, v, cols), load(Z, v + width, cols)
                    store(out, 2 * p * width + j, cols, a * c + b * d)
                    store(out, (2 * p + 1) * width + j, cols, b * c - a * d)
                else:
                    for plane in range(planes):
                        at = 2 * (p * planes + plane) * width + j
                        store(out, at, cols, load(Z, u + plane * width, cols))
                        store(out, at + width, cols, load(Z, v + plane * width, cols))

    return kernel


def pair_grad(LANES: int, RAGGED: bool, PRODUCT: bool) -> Kernel:
    """Each part owns a range of nodes and reads through all the pairs, so every sum is taken in their order."""

    def kernel(
        part: int, parts: int, out: Pointer, Z: Pointer, pairs: Pointer, G: Pointer,
        count: int, nodes: int, planes: int, width: int,
    ) -> None:  # fmt: skip
        lo, hi = share(part, parts, nodes)
        for at in range(lo * planes * width, hi * planes * width):
            out[at] = 0
        for end in range(2 * count):
            p, second, soon = end >> 1, end & 1, min(end + 2 * AHEAD, 2 * count - 1)
            if lo <= pairs[soon] < hi:
                fetch_row(out, pairs[soon], planes * width)
                fetch_row(Z, pairs[soon ^ 1], planes * width)
                fetch_row(G, soon >> 1, planes * width)
            for j in range(0, width if lo <= pairs[end] < hi else 0, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                to = pairs[end] * planes * width + j
                if PRODUCT:
                    at, other = 2 * p * width + j, 2 * pairs[end ^ 1] * width + j
                    a, b = load(G, at, cols), load(G, at + width, cols) * (1 - 2 * second)
                    c, d = load(Z, other, cols), load(Z, other + width, cols)
                    store(out, to, cols, load(out, to, cols) + a * c - b * d)
                    store(out, to + width, cols, load(out, to + width, cols) + a * d + b * c)
                else:
                    for plane in range(planes):
                        g = load(G, (2 * (p * planes + plane) + second) * width + j, cols)
                        store(out, to + plane * width, cols, load(out, to + plane * width, cols) + g)

    return kernel


def adam(LANES: int, RAGGED: bool) -> Kernel:
    def kernel(part: int, parts: int, w: Pointer, g: Pointer, m: Pointer, v: Pointer, size: int, s: Pointer) -> None:
        lo, hi = share(part, parts, (size + LANES - 1) // LANES)
        decay, gain1, gain2, step, eps, tiny = s[0], s[1], s[2], s[3], s[4], s[5]
        for i in range(lo * LANES, hi * LANES, LANES):
            cols = columns(w, LANES, RAGGED, min(size - i, LANES))
            old = load(w, i, cols), load(g, i, cols), load(m, i, cols), load(v, i, cols)
            new = adam_formula(old[0], old[1], old[2], old[3], decay, gain1, gain2, step, eps, tiny)
            store(w, i, cols, new[0])
            store(m, i, cols, new[1])
            store(v, i, cols, new[2])

    return kernel
