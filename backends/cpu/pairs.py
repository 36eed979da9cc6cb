"""The CPU kernels that read pairs of nodes, written as those of `kernels.py` are."""

from functools import cache

from .compiler import Kernel, inlined
from .kernels import dropout_factors, fetch, first_row, share
from .native import Pointer, after
from .simd import Vector, columns, load, prefetch, store, sum_of, zeros

AHEAD = 12  # how many pairs ahead their rows are prefetched
MOST_OUTPUTS = 3  # of `hermitian_head`, which keeps a sum for each in registers


@inlined
def fetch_row(array: Pointer, row: int, width: int) -> None:
    fetch(array, row * width, width)


@inlined
def hermitian_product(Z: Pointer, u: int, v: int, width: int, cols: Vector) -> tuple[Vector, Vector]:
    """Re and Im of z_u ⊙ conj(z_v), for the columns that start at Z[u] and Z[v]."""
    u_re = load(Z, u, cols)
    u_im = load(Z, u + width, cols)
    v_re = load(Z, v, cols)
    v_im = load(Z, v + width, cols)
    return u_re * v_re + u_im * v_im, u_im * v_re - u_re * v_im


@cache
def pair(LANES: int, RAGGED: bool, PRODUCT: bool) -> Kernel:
    def kernel(
        part: int, parts: int, out: Pointer, Z: Pointer, pairs: Pointer, count: int, planes: int, width: int
    ) -> None:
        start, stop = share(part, parts, count)
        stride = planes * width
        for p in range(start, stop):
            soon = min(p + AHEAD, stop - 1)
            fetch_row(Z, pairs[2 * soon], stride)
            fetch_row(Z, pairs[2 * soon + 1], stride)
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                u = pairs[2 * p] * stride + j
                v = pairs[2 * p + 1] * stride + j
                if PRODUCT:
                    re, im = hermitian_product(Z, u, v, width, cols)
                    store(out, 2 * p * width + j, cols, re)
                    store(out, (2 * p + 1) * width + j, cols, im)
                else:
                    for plane in range(planes):
                        at = 2 * (p * planes + plane) * width + j
                        store(out, at, cols, load(Z, u + plane * width, cols))
                        store(out, at + width, cols, load(Z, v + plane * width, cols))

    return kernel


@cache
def pair_grad(LANES: int, RAGGED: bool, PRODUCT: bool) -> Kernel:
    """Each part owns a range of nodes and reads through all the pairs, so every sum is taken in their order."""

    def kernel(
        part: int, parts: int, out: Pointer, Z: Pointer, pairs: Pointer, G: Pointer,
        count: int, nodes: int, planes: int, width: int,
    ) -> None:  # fmt: skip
        start, stop = share(part, parts, nodes)
        stride = planes * width
        for at in range(start * stride, stop * stride):
            out[at] = 0

        # pairs[end] is a node of pair end >> 1, and pairs[end ^ 1] is that pair's other node.
        for end in range(2 * count):
            soon = min(end + 2 * AHEAD, 2 * count - 1)
            if start <= pairs[soon] < stop:
                fetch_row(out, pairs[soon], stride)
                fetch_row(Z, pairs[soon ^ 1], stride)
                fetch_row(G, soon >> 1, stride)
            if not start <= pairs[end] < stop:
                continue
            p = end >> 1
            second = end & 1
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                to = pairs[end] * stride + j
                if PRODUCT:
                    at = p * stride + j
                    other = pairs[end ^ 1] * stride + j
                    g_re = load(G, at, cols)
                    g_im = load(G, at + width, cols) * (1 - 2 * second)  # the second node gets the conjugate
                    z_re = load(Z, other, cols)
                    z_im = load(Z, other + width, cols)
                    store(out, to, cols, load(out, to, cols) + g_re * z_re - g_im * z_im)
                    store(out, to + width, cols, load(out, to + width, cols) + g_re * z_im + g_im * z_re)
                else:
                    for plane in range(planes):
                        g = load(G, (2 * (p * planes + plane) + second) * width + j, cols)
                        store(out, to + plane * width, cols, load(out, to + plane * width, cols) + g)

    return kernel


# The whole Hermitian head, which never stores a pair's row. Z is [nodes, 2, width], and Wt is [outputs, 2, width].


@cache
def hermitian_head(LANES: int, RAGGED: bool, OUTPUTS: int, DROPS: bool) -> Kernel:
    """out = dropout(z_u ⊙ conj(z_v)) W + bias."""

    def kernel(
        part: int, parts: int, out: Pointer, Z: Pointer, pairs: Pointer, Wt: Pointer, bias: Pointer,
        count: int, width: int, keep: int, key: Pointer,
    ) -> None:  # fmt: skip
        start, stop = share(part, parts, count)
        stride = 2 * width
        every = columns(out, LANES, False, LANES)
        for p in range(start, stop):
            soon = min(p + AHEAD, stop - 1)
            fetch_row(Z, pairs[2 * soon], stride)
            fetch_row(Z, pairs[2 * soon + 1], stride)
            first = second = third = zeros(out, every)
            for j in range(0, width, LANES):
                cols = columns(out, LANES, RAGGED, width - j)
                re, im = hermitian_product(Z, pairs[2 * p] * stride + j, pairs[2 * p + 1] * stride + j, width, cols)
                if DROPS:
                    re = re * dropout_factors(Z, key[0] + p * stride + j, cols, keep)
                    im = im * dropout_factors(Z, key[0] + p * stride + j + width, cols, keep)
                first += re * load(Wt, j, cols) + im * load(Wt, width + j, cols)
                if OUTPUTS > 1:
                    second += re * load(Wt, stride + j, cols) + im * load(Wt, stride + width + j, cols)
                if OUTPUTS > 2:
                    third += re * load(Wt, 2 * stride + j, cols) + im * load(Wt, 2 * stride + width + j, cols)
            for output in range(OUTPUTS):
                out[p * OUTPUTS + output] = sum_of(first, every) + bias[output]
                first, second = second, third  # registers cannot be indexed, so they move up

    return kernel


@cache
def sort_ends() -> Kernel:
    """List the ends of `pairs` by node, in one part. Node i has ends[indptr[i] : indptr[i + 1]], facing `others`.

    End 2p is the first node of pair p, and end 2p + 1 the second. `indptr` has a spare entry.
    """

    def kernel(
        part: int, parts: int, indptr: Pointer, ends: Pointer, others: Pointer, pairs: Pointer, count: int, nodes: int
    ) -> None:
        for node in range(nodes + 2):
            indptr[node] = 0
        for end in range(2 * count):
            indptr[pairs[end] + 2] += 1
        for node in range(nodes):
            indptr[node + 2] += indptr[node + 1]
        for end in range(2 * count):  # indptr[node + 1] moves from where the node's ends start to where they stop
            place = indptr[pairs[end] + 1]
            indptr[pairs[end] + 1] += 1
            ends[place] = end
            others[place] = pairs[end ^ 1]

    return kernel


@cache
def hermitian_head_grad(LANES: int, RAGGED: bool, OUTPUTS: int, DROPS: bool) -> Kernel:
    """The gradient dZ, node by node, and this part's share of the gradient of Wt in dWt[part]."""

    def kernel(
        part: int, parts: int, dZ: Pointer, dWt: Pointer, Z: Pointer, Wt: Pointer, G: Pointer,
        indptr: Pointer, ends: Pointer, others: Pointer, nodes: int, width: int, keep: int, key: Pointer,
    ) -> None:  # fmt: skip
        stride = 2 * width
        dWt = after(dWt, part * OUTPUTS * stride)
        for at in range(OUTPUTS * stride):
            dWt[at] = 0

        for node in range(first_row(part, parts, indptr, nodes), first_row(part + 1, parts, indptr, nodes)):
            for at in range(node * stride, (node + 1) * stride):
                dZ[at] = 0
            for place in range(indptr[node], indptr[node + 1]):
                soon = min(place + AHEAD, indptr[nodes] - 1)
                fetch_row(Z, others[soon], stride)
                prefetch(G, (ends[soon] >> 1) * OUTPUTS)
                p = ends[place] >> 1
                is_second = ends[place] & 1
                for j in range(0, width, LANES):
                    cols = columns(dZ, LANES, RAGGED, width - j)
                    own = node * stride + j
                    other = others[place] * stride + j
                    re_factors = im_factors = zeros(Z, cols) + 1
                    if DROPS:
                        re_factors = dropout_factors(Z, key[0] + p * stride + j, cols, keep)
                        im_factors = dropout_factors(Z, key[0] + p * stride + j + width, cols, keep)

                    g_re = g_im = zeros(Z, cols)  # G Wᵀ, the gradient of the pair's row
                    for output in range(OUTPUTS):
                        g_re += G[p * OUTPUTS + output] * load(Wt, output * stride + j, cols)
                        g_im += G[p * OUTPUTS + output] * load(Wt, output * stride + width + j, cols)
                    g_re = g_re * re_factors
                    g_im = g_im * im_factors * (1 - 2 * is_second)  # the second node gets the conjugate
                    z_re = load(Z, other, cols)
                    z_im = load(Z, other + width, cols)
                    store(dZ, own, cols, load(dZ, own, cols) + g_re * z_re - g_im * z_im)
                    store(dZ, own + width, cols, load(dZ, own + width, cols) + g_re * z_im + g_im * z_re)

                    if not is_second:  # each pair adds to dW once
                        re, im = hermitian_product(Z, own, other, width, cols)
                        for output in range(OUTPUTS):
                            at = output * stride + j
                            g = G[p * OUTPUTS + output]
                            store(dWt, at, cols, load(dWt, at, cols) + re * re_factors * g)
                            store(dWt, at + width, cols, load(dWt, at + width, cols) + im * im_factors * g)

    return kernel
