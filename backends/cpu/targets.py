"""`TargetScorer` in numba. It visits only the nodes that walks join to a source, and no pair's row reaches main memory.

A batch of pairs lies across the vector lanes: row k of the scratch X holds input k of each pair, and the hidden units
follow the inputs.
"""

from functools import cache

import numpy as np

from ..targets import DISTANT, RANK, UNJOINED, PairNetwork, TargetScorer
from ..walks import RANK_SCALE, ROUTE_SCALE, ROUTES
from .backend import aligned
from .compiler import Kernel, inlined
from .native import Pointer, after
from .simd import REGISTER_BYTES, Vector, columns, like, line, load, log, prefetch, store, zeros
from .walks import LANES, NumbaWalker

COUNTS = ROUTES + 2  # a node's row: its routes, then their totals for two steps and for three
TWO_STEPS, THREE_STEPS = ROUTES, ROUTES + 1
BATCH_REGISTERS = 8  # enough sums to keep the multipliers busy
AHEAD = 16  # how many nodes ahead their rows are prefetched
ROWS_AHEAD = 4  # and their links


@inlined
def extend(
    counts: Pointer, reached: Pointer, indptr: Pointer, indices: Pointer, steps: Pointer, spare: Pointer,
    node: int, first: int, last: int, total: int,
) -> None:  # fmt: skip
    """Take the routes from `first` to `last` that end at `node` one step on. Route r becomes 2r + 2 and 2r + 3."""
    cols = columns(counts, COUNTS, False, COUNTS)
    store(spare, 0, cols, zeros(counts, cols))
    store(spare, COUNTS, cols, zeros(counts, cols))
    walks = like(counts, 0)
    for route in range(first, last):
        spare[2 * route + 2] = spare[COUNTS + 2 * route + 3] = counts[node * COUNTS + route]
        walks += counts[node * COUNTS + route]
    spare[total] = spare[COUNTS + total] = walks

    if_forward = load(spare, 0, cols)
    if_backward = load(spare, COUNTS, cols)
    for entry in range(indptr[node], indptr[node + 1]):
        at = indices[entry] * COUNTS
        arriving = if_forward * steps[2 * entry] + if_backward * steps[2 * entry + 1]
        store(counts, at, cols, load(counts, at, cols) + arriving)
        reached[indices[entry]] = 1


@inlined
def count_routes_from(
    counts: Pointer, reached: Pointer, listed: Pointer, indptr: Pointer, indices: Pointer, steps: Pointer,
    spare: Pointer, nodes: int, source: int,
) -> None:  # fmt: skip
    """Fill the rows of `counts` that lie within three steps of the source, and say which are `reached`."""
    for node in range(nodes):
        reached[node] = 0
    for entry in range(indptr[source], indptr[source + 1]):
        counts[indices[entry] * COUNTS] = steps[2 * entry]
        counts[indices[entry] * COUNTS + 1] = steps[2 * entry + 1]
        reached[indices[entry]] = 1
    for entry in range(indptr[source], indptr[source + 1]):
        extend(counts, reached, indptr, indices, steps, spare, indices[entry], 0, 2, TWO_STEPS)

    end = 0
    for node in range(nodes):
        listed[end] = node  # it stays in the list only if `end` moves on
        end += reached[node]
    for place in range(end):
        soon = indptr[listed[min(place + ROWS_AHEAD, end - 1)]]
        prefetch(indices, soon)
        prefetch(steps, 2 * soon)
        prefetch(steps, 2 * soon + line(steps))
        extend(counts, reached, indptr, indices, steps, spare, listed[place], 2, 6, THREE_STEPS)


@inlined
def move_counts(counts: Pointer, node: int, wanted: int, column: Pointer, batch: int) -> None:
    """Copy the first counts of a node down a column of X, and clear them."""
    for k in range(wanted):
        column[k * batch] = counts[node * COUNTS + k]
    cols = columns(counts, COUNTS, False, COUNTS)
    store(counts, node * COUNTS, cols, zeros(counts, cols))


@inlined
def weighed(X: Pointer, batch: int, cols: Vector, weights: Pointer, count: int) -> Vector:
    """Σₖ weights[k] · row k of X."""
    total = zeros(X, cols)
    for k in range(count):
        total += weights[k] * load(X, k * batch, cols)
    return total


@cache
def score_joined(BATCH: int, WEIGHTED: bool, DEGREES: int, HIDDEN: int, OUTPUTS: int) -> Kernel:
    """Say which v are `close` to source i, and write out[output, i, v] for those and for any that have a rank."""
    LOGARITHMS = RANK + 1 + ROUTES * WEIGHTED  # where the inputs that need one end
    INPUTS = LOGARITHMS + 2 * DEGREES
    ROWS = INPUTS + HIDDEN + 1  # of X; the last is spare

    def kernel(
        part: int, parts: int, out: Pointer, close: Pointer, ranks: Pointer, indptr: Pointer, indices: Pointer,
        steps: Pointer, degrees: Pointer, nodes: int, sources: Pointer, count: int,
        hidden: Pointer, last: Pointer, blend: Pointer,
        counts: Pointer, weighted: Pointer, listed: Pointer, X: Pointer,
    ) -> None:  # fmt: skip
        own = part * (nodes + 1)  # where this part's scratch begins
        counts = after(counts, own * COUNTS)
        weighted = after(weighted, own * COUNTS)
        listed = after(listed, own)
        X = after(X, part * ROWS * BATCH)
        spare = after(X, (ROWS - 1) * BATCH)
        cols = columns(X, BATCH, False, BATCH)

        for i in range(part, count, parts):
            source = sources[i]
            reached = after(close, i * nodes)
            count_routes_from(counts, reached, listed, indptr, indices, steps, spare, nodes, source)
            if WEIGHTED:
                weighted_steps = after(steps, 2 * indptr[nodes])
                count_routes_from(weighted, reached, listed, indptr, indices, weighted_steps, spare, nodes, source)
            end = 0
            for node in range(nodes):
                listed[end] = node
                end += reached[node] | (ranks[i * nodes + node] > 0)

            store(X, 0, cols, zeros(X, cols) + 1)
            for k in range(DEGREES):
                store(X, (LOGARITHMS + k) * BATCH, cols, zeros(X, cols) + degrees[source * DEGREES + k])

            for first in range(0, end, BATCH):
                for lane in range(BATCH):  # a short batch repeats its last node
                    node = listed[min(first + lane, end - 1)]
                    prefetch(counts, listed[min(first + lane + AHEAD, end - 1)] * COUNTS)
                    move_counts(counts, node, COUNTS, after(X, BATCH + lane), BATCH)
                    X[RANK * BATCH + lane] = ranks[i * nodes + node]
                    if WEIGHTED:
                        move_counts(weighted, node, ROUTES, after(X, (RANK + 1) * BATCH + lane), BATCH)
                    for k in range(DEGREES):
                        X[(LOGARITHMS + DEGREES + k) * BATCH + lane] = degrees[node * DEGREES + k]

                for k in range(1, LOGARITHMS):
                    x = load(X, k * BATCH, cols) * (RANK_SCALE if k == RANK else ROUTE_SCALE)
                    if WEIGHTED:
                        sign = 1 - 2 * (zeros(X, cols) + (x < 0))
                        store(X, k * BATCH, cols, sign * log(1 + sign * x))
                    else:
                        store(X, k * BATCH, cols, log(1 + x))

                for unit in range(HIDDEN):
                    z = weighed(X, BATCH, cols, after(hidden, unit * INPUTS), INPUTS)
                    store(X, (INPUTS + unit) * BATCH, cols, z * (z > 0))

                for output in range(OUTPUTS):
                    z = weighed(X, BATCH, cols, after(last, output * (INPUTS + HIDDEN)), INPUTS + HIDDEN)
                    store(spare, 0, cols, z)
                    for lane in range(min(BATCH, end - first)):
                        node = listed[first + lane]
                        row = after(blend, (DISTANT + reached[node]) * (1 + OUTPUTS))
                        out[(output * count + i) * nodes + node] = row[0] * spare[lane] + row[1 + output]

    return kernel


class NumbaTargetScorer(TargetScorer):
    """Shares the sources among the threads of `walker`, and uses its scratch."""

    cost = 1

    def __init__(self, walker: NumbaWalker, steps: np.ndarray, tolerance: float, network: PairNetwork) -> None:
        self.walker = walker
        self.steps = steps
        self.tolerance = tolerance
        self.network = network

        # Where no walk joins u and v, the only inputs are the 1 and the degrees. So an output is a term for each.
        degrees, hidden, last, blend = network
        factor, *bias = blend[UNJOINED]
        direct = factor * last[:, : hidden.shape[1]]
        of_source, of_target = np.split(direct[:, -2 * degrees.shape[1] :], 2, axis=1)
        self.by_source = np.einsum("ok,nk->on", of_source, degrees) + (direct[:, 0] + bias)[:, None]
        self.by_target = np.einsum("ok,nk->on", of_target, degrees, order="C")

    def __call__(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        walker = self.walker
        degrees, hidden, last, blend = self.network
        out = np.add(self.by_source[:, sources, None], self.by_target[:, None], order="C")
        close = np.empty(out.shape[1:], np.uint8)
        batch = BATCH_REGISTERS * REGISTER_BYTES // out.itemsize
        assert COUNTS == LANES, "PageRank's scratch holds the counts"
        assert batch >= 2 * COUNTS, "`extend` builds two rows of counts in one of X"
        X = aligned(walker.parts * (last.shape[1] + 1) * batch * out.itemsize).view(out.dtype)
        walker.run(
            score_joined(batch, len(self.steps) > 1, degrees.shape[1], len(hidden), len(last)),
            out=out, close=close, ranks=walker.pagerank(sources, self.tolerance), **walker.graph, steps=self.steps,
            degrees=degrees, nodes=walker.nodes, sources=sources.astype(np.int32), count=len(sources),
            hidden=hidden, last=last, blend=blend,
            counts=walker.masses["held"], weighted=walker.masses["spent"], listed=walker.lists["touched"], X=X,
        )  # fmt: skip
        return out, close.view(bool)
