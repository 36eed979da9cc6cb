"""What one GPU thread does in each operation of `plain.Backend`. `cupyx.jit` turns these functions into CUDA C++.

A kernel is called once for each (row, column) of its result. Neighbouring threads take neighbouring columns, so their
reads coalesce. Threads share nothing: there are no barriers and no atomics, and a long sum takes several calls. So
results never depend on the order in which threads run.

The annotation of each array says how it is used, which tells `schedule` what may run together. A thread's *own*
entries are those of its row and column, in every plane; where a row has a single thread, the whole row.

A last parameter called `zero` gets a 0 of the first array's type. An array's `ndim` is known when a kernel compiles,
so testing it costs nothing. `last` is the plane that holds Im: for a single plane, the one that also holds Re.
"""

import math
import warnings
from enum import Enum, auto
from typing import Annotated, TypeAlias

import cupy
from cupyx import jit

from .. import formulas
from ..plain import Array


class Access(Enum):
    READS_ANY = auto()
    READS_OWN = auto()
    WRITES_OWN = auto()


In: TypeAlias = Annotated[Array, Access.READS_ANY]
Own: TypeAlias = Annotated[Array, Access.READS_OWN]
Out: TypeAlias = Annotated[Array, Access.WRITES_OWN]  # which the thread may read, too

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # CuPy calls `jit` experimental
    device_rawkernel = jit.rawkernel(device=True)  # marks a function that kernels call

passes = device_rawkernel(formulas.passes)
random_bits = device_rawkernel(formulas.random_bits)
adam_step = device_rawkernel(formulas.adam)

AHEAD = 4  # entries that a thread of the sparse product takes at a time


@device_rawkernel
def addend(A: Array, row: int, plane: int, column: int, zero: float) -> float:
    """An entry of a vector, or of a planar array that is extended with rows of zeros and repeats its last plane."""
    if A.ndim == 1:
        return A[column]
    else:
        return A[row, min(plane, A.shape[1] - 1), column] if row < A.shape[0] else zero


# The sparse product. Complex values are [entries, 2], and real ones [entries].


@device_rawkernel
def sum_entries(
    values: Array, indices: Array, X: Array, start: int, stop: int, gap_at: int, gap: int, column: int, zero: float
) -> tuple[float, float]:
    """Re and Im of Σ values[e] X[indices[e], column] for start ≤ e < stop, leaving out `gap` entries from `gap_at`."""
    re = zero
    im = zero
    length = stop - start - gap
    for done in range(0, length, AHEAD):
        # This loop has no branch, so its loads can overlap. Past the end it reads the last entry again, and adds 0.
        for ahead in jit.range(AHEAD, unroll=True):
            entry = start + min(done + ahead, length - 1)
            entry += gap if entry >= gap_at else 0
            counts = done + ahead < length
            x = X[indices[entry], 0, column]
            if values.ndim == 1:
                re += values[entry] * x * counts
            else:
                y = X[indices[entry], X.shape[1] - 1, column]
                re += (values[entry, 0] * x - values[entry, 1] * y) * counts
                im += (values[entry, 0] * y + values[entry, 1] * x) * counts
    return re, im


@device_rawkernel
def row_of(entry: int, indptr: Array) -> int:
    """The row of a CSR matrix that holds a stored entry, by bisection."""
    low = 0
    high = cupy.int32(indptr.shape[0] - 1)
    while high - low > 1:  # indptr[low] ≤ entry < indptr[high]
        middle = low + ((high - low) >> 1)
        if indptr[middle] <= entry:
            low = middle
        else:
            high = middle
    return low


def sum_pieces(
    piece: int, column: int, sums: Out, values: In, indices: In, indptr: In, X: In, bits: int, limit: int, zero: float
) -> None:
    """Cut the stored entries into pieces of 2ᵇⁱᵗˢ, and sum each that lies within a row of more than `limit` entries."""
    start = cupy.int32(piece << bits)
    stop = start + (1 << bits)
    row = row_of(start, indptr)
    if stop <= indptr[row + 1] and indptr[row + 1] - indptr[row] > limit:
        re, im = sum_entries(values, indices, X, start, stop, stop, 0, column, zero)
        sums[piece, 0, column] = re
        if values.ndim == 2:
            sums[piece, 1, column] = im


def propagate(
    row: int,
    column: int,
    out: Out,
    sums: In,
    values: In,
    indices: In,
    indptr: In,
    X: In,
    plus: Own,
    minus: Own,
    scale: float,
    bits: int,
    limit: int,
    zero: float,
) -> None:
    """A long row is some entries, then whole pieces that `sum_pieces` has summed, then some more entries."""
    start = indptr[row]
    stop = indptr[row + 1]
    first_piece = ((start - 1) >> bits) + 1
    pieces = (stop >> bits) - first_piece if stop - start > limit else 0
    re, im = sum_entries(values, indices, X, start, stop, first_piece << bits, pieces << bits, column, zero)
    for piece in range(first_piece, first_piece + pieces):
        re += sums[piece, 0, column]
        if values.ndim == 2:
            im += sums[piece, 1, column]

    re = scale * re + addend(plus, row, 0, column, zero) - addend(minus, row, 0, column, zero)
    if values.ndim == 2:
        out[row, 1, column] = scale * im + addend(plus, row, 1, column, zero) - addend(minus, row, 1, column, zero)
    out[row, 0, column] = re


# Dense products and sums


def matmul(row: int, column: int, out: Out, X: In, W: In, down: int, across: int, plus: Own, zero: float) -> None:
    """W is flat, with entry (k, column) at k · down + column · across, so that it may be a transpose."""
    last = out.shape[1] - 1
    re = zero
    im = zero
    for k in range(X.shape[2]):
        weight = W[k * down + column * across]
        re += X[row, 0, k] * weight
        im += X[row, last, k] * weight
    re += addend(plus, row, 0, column, zero)
    im += addend(plus, row, last, column, zero)
    out[row, 0, column] = re
    out[row, last, column] = im


def add(row: int, column: int, Z: Out, plus: Own, zero: float) -> None:
    last = Z.shape[1] - 1
    re = Z[row, 0, column] + addend(plus, row, 0, column, zero)
    im = Z[row, last, column] + addend(plus, row, last, column, zero)
    Z[row, 0, column] = re
    Z[row, last, column] = im


def outer(row: int, column: int, sums: Out, X: In, G: In, parts: int, zero: float) -> None:
    """`sums` stacks `parts` matrices, of which each is XᵀG over the rows part, part + parts, …"""
    part = row // X.shape[1]
    k = row - part * X.shape[1]
    value = zero
    for i in range(part, X.shape[0], parts):
        value += X[i, k] * G[i, column]
    sums[row, column] = value


def total(part: int, column: int, sums: Out, G: In, zero: float) -> None:
    """sums[part] = the sum of the rows part, part + len(sums), … of G."""
    value = zero
    for row in range(part, G.shape[0], sums.shape[0]):
        value += G[row, column]
    sums[part, column] = value


def fold(row: int, column: int, out: Out, G: Own) -> None:
    value = G[row, 0, column]
    if G.shape[1] == 2:
        value += G[row, 1, column]
    out[row, 0, column] = value


def fill(i: int, _: int, out: Out, value: float) -> None:
    out[i] = value


# A learned q


def turn(entry: int, _: int, out: Out, t: In, magnitudes: In, flows: In, derivative: bool) -> None:
    """`out` is [entries, 2], for Re and Im."""
    q = (1 + cupy.tanh(2 * t[0])) / 8
    angle = math.tau * flows[entry]
    re = magnitudes[entry] * cupy.cos(q * angle)
    im = magnitudes[entry] * cupy.sin(q * angle)
    if derivative:  # times i · angle · dq/dt
        slope = angle * 4 * q * (1 - 4 * q)
        out[entry, 0] = -im * slope
        out[entry, 1] = re * slope
    else:
        out[entry, 0] = re
        out[entry, 1] = im


# Between the layers


def activate(row: int, column: int, Z: Out, mask: Out, bias: In, relu: bool) -> None:
    last = Z.shape[1] - 1
    re = Z[row, 0, column] + bias[column]
    im = Z[row, last, column] + bias[column]
    passed = passes(re, im) or not relu
    Z[row, 0, column] = re * passed
    Z[row, last, column] = im * passed
    mask[row, column] = passed


def gate(row: int, column: int, G: Out, mask: Own) -> None:
    passed = mask[row, column]
    G[row, 0, column] *= passed
    if G.shape[1] == 2:
        G[row, 1, column] *= passed


def dropout(row: int, column: int, out: Out, X: Own, keep: int, key: In, scale: float) -> None:
    counter = key[0] + row * X.shape[1] * X.shape[2] + column
    out[row, 0, column] = X[row, 0, column] * (random_bits(counter) < keep) * scale
    if X.shape[1] == 2:
        out[row, 1, column] = X[row, 1, column] * (random_bits(counter + X.shape[2]) < keep) * scale


def row_products(row: int, _: int, out: Out, A: In, B: In, zero: float) -> None:
    """out[row, 0] = ⟨A[row], B[row]⟩, for matrices."""
    value = zero
    for column in range(A.shape[1]):
        value += A[row, column] * B[row, column]
    out[row, 0] = value


def inverse_root(row: int, _: int, squares: Out) -> None:
    squares[row, 0] = 1 / cupy.sqrt(squares[row, 0] + formulas.LENGTH_FLOOR)


def scale_rows(row: int, column: int, Z: Out, scales: In) -> None:
    Z[row, 0, column] *= scales[row, 0]
    if Z.shape[1] == 2:
        Z[row, 1, column] *= scales[row, 0]


def normalize_grad(row: int, column: int, G: Out, Z: Own, products: In, scales: In) -> None:
    G[row, 0, column] = (G[row, 0, column] - Z[row, 0, column] * products[row, 0]) * scales[row]
    if G.shape[1] == 2:
        G[row, 1, column] = (G[row, 1, column] - Z[row, 1, column] * products[row, 0]) * scales[row]


# Heads, the loss and Adam


def pair(row: int, column: int, out: Out, Z: In, pairs: In, product: bool) -> None:
    u = pairs[row, 0]
    v = pairs[row, 1]
    last = Z.shape[1] - 1
    u_re = Z[u, 0, column]
    u_im = Z[u, last, column]
    v_re = Z[v, 0, column]
    v_im = Z[v, last, column]
    if product:  # z_u conj(z_v)
        out[row, 0, column] = u_re * v_re + u_im * v_im
        out[row, 1, column] = u_im * v_re - u_re * v_im
    else:
        out[row, 0, column] = u_re
        out[row, last, column] = u_im
        out[row, 0, Z.shape[2] + column] = v_re
        out[row, last, Z.shape[2] + column] = v_im


def send(row: int, column: int, sent: Out, Z: In, pairs: In, G: In, product: bool) -> None:
    """sent[2i] and sent[2i + 1] = the gradients that pair i sends to its u and its v."""
    i = row >> 1
    end = row & 1
    last = Z.shape[1] - 1
    if product:  # G, conjugated for v, times the other end
        other = pairs[i, 1 - end]
        g_re = G[i, 0, column]
        g_im = G[i, 1, column] * (1 - 2 * end)
        z_re = Z[other, 0, column]
        z_im = Z[other, 1, column]
        sent[row, 0, column] = g_re * z_re - g_im * z_im
        sent[row, 1, column] = g_re * z_im + g_im * z_re
    else:
        place = end * Z.shape[2] + column
        sent[row, 0, column] = G[i, 0, place]
        sent[row, last, column] = G[i, last, place]


def row_starts(node: int, _: int, indptr: Out, ends: In, order: In) -> None:
    """indptr[node] = how many of `ends` are less than `node`, by bisection. `order` sorts them."""
    low = 0
    high = cupy.int32(order.shape[0])
    while low < high:
        middle = low + ((high - low) >> 1)
        if ends[order[middle]] < node:
            low = middle + 1
        else:
            high = middle
    indptr[node] = low


def cross_entropy(row: int, _: int, G: Out, scores: Out, logits: Own, labels: In, weights: In, zero: float) -> None:
    """A thread for each row, which gets its gradient in G and its weighted loss and accuracy in `scores`."""
    classes = G.shape[2]
    label = labels[row]
    weight = weights[row]

    top = logits[row, 0, 0]
    for c in range(classes):
        top = logits[row, 0, c] if logits[row, 0, c] > top else top
    norm = zero
    ties = zero
    for c in range(classes):
        norm += cupy.exp(logits[row, 0, c] - top)
        ties += logits[row, 0, c] == top

    for c in range(classes):
        G[row, 0, c] = weight * (cupy.exp(logits[row, 0, c] - top) / norm - (c == label))
    scores[row, 0] = weight * (cupy.log(norm) - (logits[row, 0, label] - top))
    scores[row, 1] = weight * (logits[row, 0, label] == top) / ties


def adam(i: int, _: int, w: Out, g: In, m: Out, v: Out, s: In) -> None:
    """`s` holds the six settings."""
    w[i], m[i], v[i] = adam_step(w[i], g[i], m[i], v[i], s[0], s[1], s[2], s[3], s[4], s[5])
