"""The CPU kernels. Each is a function of compile-time constants that returns `kernel(part, parts, ...)`.

Arrays arrive as flat pointers, and nothing checks their bounds. A row is handled `LANES` columns at a time, held in
registers; `RAGGED` says that the last run of columns may be short. `plain.Backend` states what each kernel computes.
"""

import math
from functools import cache

import numpy as np
from numba import int64

from .. import formulas
from ..formulas import LENGTH_FLOOR
from .compiler import Kernel, inlined
from .native import Pointer
from .simd import (
    Vector,
    columns,
    count_from,
    exp,
    like,
    line,
    load,
    max_of,
    multiply_add,
    prefetch,
    reserve,
    store,
    sum_of,
    zeros,
)

ROW_COST = 4  # starting and storing a row of a sparse product takes as long as this many entries
STRIPS_AHEAD = 2  # how far ahead a dense product reserves its result's cache lines
ROWS_AHEAD = 4  # and a sparse one

passes = inlined(formulas.passes)
random_bits = inlined(formulas.random_bits)
adam_formula = inlined(formulas.adam)


@inlined
def share(part: int, parts: int, count: int) -> tuple[int, int]:
    """The range of `count` things that falls to `part`."""
    return count * part // parts, count * (part + 1) // parts


@inlined
def fetch(array: Pointer, start: int, count: int) -> None:
    """Start to fetch array[start : start + count]."""
    for at in range(start, start + count, line(array)):
        prefetch(array, at)


@inlined
def reserve_all(array: Pointer, start: int, count: int) -> None:
    """The same, to be written. That pays where cores share no cache, and another has just read those lines."""
    for at in range(start, start + count, line(array)):
        reserve(array, at)


# Products.


@cache
def gemm(LANES: int, RAGGED: bool, STRIP: int, STEADY: bool) -> Kernel:
    """out[chunk] = A B + plus, with A[i, k] at i · down + k · across, and the sum over k split into `chunks`.

    A tile of `STRIP` rows, 4 or 6, by `LANES` columns stays in registers while it sums `block` terms.
    Row i adds row i >> `shift` of `plus`, if i < `plus_rows`.

    Each tile starts by fetching its share of what comes next: the following strip of A or, if A is transposed, the
    following blocks of A and B. Where that would be a long wait, a `STEADY` kernel fetches as it multiplies.
    """

    def kernel(
        part: int, parts: int, out: Pointer, A: Pointer, B: Pointer, rows: int, depth: int, width: int,
        down: int, across: int, chunks: int, block: int, plus: Pointer, plus_rows: int, shift: int,
    ) -> None:  # fmt: skip
        slabs = parts // chunks  # the rows are shared out too
        chunk, slab = divmod(part, slabs)
        first_strip, last_strip = share(slab, slabs, (rows + STRIP - 1) // STRIP)
        start, stop = share(chunk, chunks, depth)
        tiles = (width + LANES - 1) // LANES  # in a strip
        a_share = 0 if STEADY else STRIP * min(block, depth) // tiles
        b_share = 0 if across == 1 else block * width // max(tiles * (last_strip - first_strip), 1)

        for k_start in range(start, stop, block):
            k_stop = min(k_start + block, stop)
            next_a = k_stop * across + first_strip * STRIP * block
            next_b = k_stop * width
            for i in range(first_strip * STRIP, last_strip * STRIP, STRIP):
                # Where each row of the strip starts in A. A short strip repeats its last row.
                last = (rows - 1) * down
                a0 = i * down
                a1 = min(a0 + down, last)
                a2 = min(a1 + down, last)
                a3 = min(a2 + down, last)
                a4 = min(a3 + down, last)
                a5 = min(a4 + down, last)

                if across == 1:
                    next_a = (i + STRIP) * down

                for j in range(0, width, LANES):
                    fetch(A, next_a, a_share)
                    fetch(B, next_b, b_share)
                    next_a += a_share
                    next_b += b_share
                    if across == 1 and k_start == start:
                        reserve_all(out, (i + STRIPS_AHEAD * STRIP) * width + j * STRIP, STRIP * LANES)
                    for row in range(i, min(i + STRIP, plus_rows)):
                        fetch(plus, (row >> shift) * width + j, LANES)

                    cols = columns(out, LANES, RAGGED, width - j)
                    c0 = c1 = c2 = c3 = c4 = c5 = zeros(out, cols)
                    for k in range(k_start, k_stop):
                        if STEADY:
                            prefetch(A, next_a + k * STRIP)
                        b = load(B, k * width + j, cols)
                        at = k * across
                        c0 += A[a0 + at] * b
                        c1 += A[a1 + at] * b
                        c2 += A[a2 + at] * b
                        c3 += A[a3 + at] * b
                        if STRIP == 6:
                            c4 += A[a4 + at] * b
                            c5 += A[a5 + at] * b
                    for row in range(i, min(i + STRIP, rows)):
                        at = (chunk * rows + row) * width + j
                        if k_start > start:
                            c0 += load(out, at, cols)
                        elif row < plus_rows:
                            c0 += load(plus, (row >> shift) * width + j, cols)
                        store(out, at, cols, c0)
                        c0, c1, c2, c3, c4 = c1, c2, c3, c4, c5  # registers cannot be indexed, so they move up

    return kernel


@cache
def transpose() -> Kernel:
    def kernel(part: int, parts: int, out: Pointer, W: Pointer, rows: int, width: int) -> None:
        start, stop = share(part, parts, rows)
        for i in range(start, stop):
            for j in range(width):
                out[i * width + j] = W[j * rows + i]

    return kernel


@inlined
def first_row(part: int, parts: int, indptr: Pointer, rows: int) -> int:
    """Where a part of a sparse product starts, so that each has as much work. It is found by bisection."""
    goal = (indptr[rows] + ROW_COST * rows) * part // parts
    low = 0
    high = rows
    while low < high:
        middle = (low + high) >> 1
        if indptr[middle] + ROW_COST * middle < goal:
            low = middle + 1
        else:
            high = middle
    return low


@cache
def propagate(LANES: int, RAGGED: bool, COMPLEX: bool, PLANES: int, FAR: bool) -> Kernel:
    """out = scale · M X + plus − minus, for X of `PLANES` planes. If X is `FAR`, it is prefetched `ahead` entries."""
    OUT_PLANES = 2 if COMPLEX else 1

    def kernel(
        part: int, parts: int, out: Pointer, indptr: Pointer, indices: Pointer, M: Pointer, X: Pointer,
        rows: int, width: int, scale: int, ahead: int,
        plus: Pointer, plus_rows: int, plus_planes: int, minus: Pointer, minus_rows: int, minus_planes: int,
    ) -> None:  # fmt: skip
        stride = PLANES * width
        last_entry = indptr[rows] - 1
        start = first_row(part, parts, indptr, rows)
        stop = first_row(part + 1, parts, indptr, rows)
        for i in range(start, stop):
            for j in range(0, width, LANES):
                for plane in range(OUT_PLANES):
                    reserve_all(out, ((i + ROWS_AHEAD) * OUT_PLANES + plane) * width + j, LANES)

                cols = columns(out, LANES, RAGGED, width - j)
                # The sums are kept apart, so that no addition waits for the one before. For a complex M they are
                # the four products of Re and Im; for a real one, the first two take turns.
                re_re = im_im = im_re = re_im = zeros(out, cols)
                for e in range(int64(indptr[i]), int64(indptr[i + 1])):
                    if FAR:
                        soon = indices[min(e + ahead, last_entry)] * stride + j
                        for plane in range(PLANES):
                            for lane in range(0, LANES, line(X)):
                                prefetch(X, soon + plane * width + lane)
                    at = indices[e] * stride + j
                    x = load(X, at, cols)
                    if COMPLEX:
                        re_re += M[2 * e] * x
                        im_re += M[2 * e + 1] * x
                        if PLANES == 2:
                            y = load(X, at + width, cols)
                            im_im += M[2 * e + 1] * y
                            re_im += M[2 * e] * y
                    else:
                        re_re, im_im = im_im + M[e] * x, re_re
                if COMPLEX and PLANES == 1:  # x stands for x + ix
                    im_im = im_re
                    re_im = re_re

                z = re_re - im_im if COMPLEX else re_re + im_im
                for plane in range(OUT_PLANES):
                    z = scale * z
                    if i < plus_rows:  # an addend of one plane serves as both
                        z += load(plus, (i * plus_planes + plane * (plus_planes - 1)) * width + j, cols)
                    if i < minus_rows:
                        z -= load(minus, (i * minus_planes + plane * (minus_planes - 1)) * width + j, cols)
                    store(out, (i * OUT_PLANES + plane) * width + j, cols, z)
                    z = im_re + re_im

    return kernel


# Sums.


@cache
def fold(LANES: int, RAGGED: bool) -> Kernel:
    def kernel(part: int, parts: int, out: Pointer, G: Pointer, rows: int, width: int) -> None:
        start, stop = share(part, parts, rows)
        for i in range(start, stop):
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                at = 2 * i * width + j
                store(out, i * width + j, cols, load(G, at, cols) + load(G, at + width, cols))

    return kernel


@cache
def total(LANES: int, RAGGED: bool, GATED: bool) -> Kernel:
    """out[part] = the sum of this part's rows of G, which if `GATED` are first multiplied by `mask` in place."""

    def kernel(
        part: int, parts: int, out: Pointer, G: Pointer, mask: Pointer, rows: int, planes: int, width: int
    ) -> None:
        start, stop = share(part, parts, rows)
        for j in range(0, width, LANES):
            cols = columns(out, LANES, RAGGED, width - j)
            sums = zeros(out, cols)
            for i in range(start, stop):
                row = zeros(out, cols)
                for plane in range(planes):
                    at = (i * planes + plane) * width + j
                    g = load(G, at, cols)
                    if GATED:
                        g = g * load(mask, i * width + j, cols)
                        store(G, at, cols, g)
                    row += g
                sums += row
            store(out, part * width + j, cols, sums)

    return kernel


# A learned q.


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """By Horner's rule, from the highest power down."""
    value = coefficients[0]
    for i in range(1, len(coefficients)):
        value = multiply_add(value, x, coefficients[i])
    return value


@cache
def turn(BITS: int, DERIVATIVE: bool) -> Kernel:
    """`out` holds Re and Im in turn. The sine and cosine are Taylor series, so that LLVM can vectorise the loop."""
    real = {32: np.float32, 64: np.float64}[BITS]
    terms = {32: 7, 64: 11}[BITS]  # enough for that precision up to π/2
    SINE = tuple(real((-1) ** n / math.factorial(2 * n + 1)) for n in reversed(range(terms)))
    COSINE = tuple(real((-1) ** n / math.factorial(2 * n)) for n in reversed(range(terms)))

    def kernel(part: int, parts: int, out: Pointer, t: Pointer, magnitudes: Pointer, flows: Pointer, size: int) -> None:
        start, stop = share(part, parts, size)
        q = like(t, (1 + math.tanh(2 * t[0])) / 8)
        speed = like(t, 2 * math.pi * 4 * q * (1 - 4 * q))  # 2π dq/dt
        for e in range(start, stop):
            turns = q * flows[e]
            half_angle = like(t, math.pi) * (turns - np.rint(turns))
            sine = polynomial(SINE, half_angle * half_angle) * half_angle
            cosine = polynomial(COSINE, half_angle * half_angle)
            re = magnitudes[e] * (cosine - sine) * (cosine + sine)
            im = magnitudes[e] * (sine + sine) * cosine
            if DERIVATIVE:
                re, im = -im * speed * flows[e], re * speed * flows[e]
            out[2 * e] = re
            out[2 * e + 1] = im

    return kernel


@cache
def clear() -> Kernel:
    def kernel(part: int, parts: int, out: Pointer, size: int) -> None:
        start, stop = share(part, parts, size)
        for i in range(start, stop):
            out[i] = 0

    return kernel


@cache
def inner(LANES: int) -> Kernel:
    """out[part] = this part's share of the sum of U ⊙ V."""

    def kernel(part: int, parts: int, out: Pointer, U: Pointer, V: Pointer, size: int) -> None:
        start, stop = share(part, parts, size)
        every = columns(out, LANES, False, LANES)
        sums = zeros(out, every)
        for i in range(start, stop, LANES):
            cols = columns(out, LANES, True, min(stop - i, LANES))
            sums += load(U, i, cols) * load(V, i, cols)
        out[part] = sum_of(sums, every)

    return kernel


@cache
def add_all() -> Kernel:
    """out[0] += the sum of `terms`, in one part."""

    def kernel(part: int, parts: int, out: Pointer, terms: Pointer, size: int) -> None:
        for i in range(size):
            out[0] += terms[i]

    return kernel


# Row by row.


@cache
def activate(LANES: int, RAGGED: bool) -> Kernel:
    def kernel(
        part: int, parts: int, Z: Pointer, mask: Pointer, bias: Pointer, rows: int, planes: int, width: int, relu: int
    ) -> None:
        start, stop = share(part, parts, rows)
        for i in range(start, stop):
            for j in range(0, width, LANES):
                cols = columns(Z, LANES, RAGGED, width - j)
                re_at = i * planes * width + j
                im_at = re_at + (planes - 1) * width  # a single plane serves as both
                offset = load(bias, j, cols)
                re = load(Z, re_at, cols) + offset
                im = load(Z, im_at, cols) + offset
                everywhere = zeros(Z, cols) == 0
                passed = passes(re, im) if relu else everywhere
                store(Z, re_at, cols, re * passed)
                store(Z, im_at, cols, im * passed)
                store(mask, i * width + j, cols, passed)

    return kernel


@cache
def normalize(LANES: int, RAGGED: bool) -> Kernel:
    """Here a row's planes lie end to end, and `width` counts them all."""

    def kernel(part: int, parts: int, Z: Pointer, scales: Pointer, rows: int, width: int) -> None:
        start, stop = share(part, parts, rows)
        every = columns(Z, LANES, False, LANES)
        for i in range(start, stop):
            squares = zeros(Z, every)
            for j in range(0, width, LANES):
                z = load(Z, i * width + j, columns(Z, LANES, RAGGED, width - j))
                squares += z * z
            scale = like(Z, 1 / math.sqrt(sum_of(squares, every) + LENGTH_FLOOR))
            scales[i] = scale
            for j in range(0, width, LANES):
                cols = columns(Z, LANES, RAGGED, width - j)
                store(Z, i * width + j, cols, load(Z, i * width + j, cols) * scale)

    return kernel


@cache
def normalize_grad(LANES: int, RAGGED: bool) -> Kernel:
    """Here a row's planes lie end to end, and `width` counts them all."""

    def kernel(part: int, parts: int, G: Pointer, Z: Pointer, scales: Pointer, rows: int, width: int) -> None:
        start, stop = share(part, parts, rows)
        every = columns(G, LANES, False, LANES)
        for i in range(start, stop):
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


@inlined
def dropout_factors(X: Pointer, counter: int, cols: Vector, keep: int) -> Vector:
    """What dropout multiplies by, in the dtype of X, for the entries from `counter` on."""
    kept = random_bits(count_from(counter, cols)) <= keep - 1  # `keep` itself may need 33 bits
    return (zeros(X, cols) + like(X, 2.0**32 / keep)) * kept


@cache
def dropout(LANES: int) -> Kernel:
    def kernel(part: int, parts: int, out: Pointer, X: Pointer, size: int, keep: int, key: Pointer) -> None:
        start, stop = share(part, parts, (size + LANES - 1) // LANES)
        offset = key[0]
        for i in range(start * LANES, stop * LANES, LANES):
            cols = columns(out, LANES, True, min(size - i, LANES))
            store(out, i, cols, load(X, i, cols) * dropout_factors(X, i + offset, cols, keep))

    return kernel


@cache
def cross_entropy(LANES: int, RAGGED: bool) -> Kernel:
    """The gradient in G, and this part's share of the loss and the accuracy in out[part]."""

    def kernel(
        part: int, parts: int, out: Pointer, G: Pointer, logits: Pointer, labels: Pointer, weights: Pointer,
        rows: int, width: int,
    ) -> None:  # fmt: skip
        start, stop = share(part, parts, rows)
        loss = accuracy = 0.0
        for i in range(start, stop):
            at = i * width
            truth = top = logits[at + labels[i]]
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                top = max(top, max_of(load(logits, at + j, cols), cols))

            norm = ties = like(out, 0)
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
        out[2 * part] = loss
        out[2 * part + 1] = accuracy

    return kernel


# The optimiser.


@cache
def adam(LANES: int, RAGGED: bool) -> Kernel:
    def kernel(
        part: int, parts: int, w: Pointer, g: Pointer, m: Pointer, v: Pointer, size: int, settings: Pointer
    ) -> None:
        start, stop = share(part, parts, (size + LANES - 1) // LANES)
        scalars = settings[0], settings[1], settings[2], settings[3], settings[4], settings[5]
        for i in range(start * LANES, stop * LANES, LANES):
            cols = columns(w, LANES, RAGGED, min(size - i, LANES))
            old = load(w, i, cols), load(g, i, cols), load(m, i, cols), load(v, i, cols)
            new_w, new_m, new_v = adam_formula(*(old + scalars))
            store(w, i, cols, new_w)
            store(m, i, cols, new_m)
            store(v, i, cols, new_v)

    return kernel
