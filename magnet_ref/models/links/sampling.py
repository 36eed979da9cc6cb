"""Fresh training examples for link prediction, every epoch.

A model trained on edges that it can see learns to read them off its input, which is no use for missing ones. So each
epoch hides a third of the links from M and from the degree features, and asks for those, against the same pairs
reversed and against new random pairs. A link is a pair of nodes with an edge either way or both.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ...backends import Array
from ...backends.formulas import random_bits
from ...data.splits import TASKS
from ...graphs.matrices import both_ways, rows_of, with_values
from ...nn.blocks import Blocks
from ...nn.inputs import GraphInput
from ...nn.losses import Examples
from ..architecture import Architecture
from ..features import DEGREES, Encoder

GROUP = 3  # one link of each group of this many is hidden
REVERSED = 0.05  # the weight of reversed edges among an existence model's negatives
SLOTS_EACH = 16  # for each linked pair, in the table that tells which pairs are linked
WIDEST_RANGE = {"float32": 1e30, "float64": 1e290}  # of weights whose degrees can be divided by each other
SMALL = 2**22  # entries; NumPy indexes fastest by intp, and beyond this it is worth halving the memory instead


class Links:
    """The links that `task` can ask for, numbered in random order. Each points along an edge."""

    def __init__(self, A: sp.csr_array, task: str, rng: np.random.Generator) -> None:
        self.both = both_ways(A)
        self.nodes = A.shape[0]
        u = rows_of(self.both)
        v = self.both.indices
        out = self.both.data.real
        back = self.both.data.imag
        askable = back == 0
        has_direction = "reverse" in TASKS[task]
        if not has_direction:
            askable |= (out != 0) & (u < v)
        chosen = rng.permutation(np.flatnonzero(askable))
        if not len(chosen):
            raise ValueError(f"A has no {'one-way ' * has_direction}edges to learn {task!r} from")

        self.count = len(chosen)
        self.ends = np.column_stack([u[chosen], v[chosen]])
        self.signs = np.sign([out[chosen], back[chosen]]).astype(np.int8)  # [2, count]: 0 where there is no edge
        self.group = min(GROUP, self.count)
        self.per_epoch = self.count // self.group

        # Here the links are numbered from 1, since a sparse matrix does not keep a 0.
        one_way = np.zeros(self.both.nnz, np.int32)
        one_way[chosen] = np.arange(1, self.count + 1)
        self.numbered = with_values(self.both, one_way + with_values(self.both, one_way).T.tocsr().data)

    def numbers(self, S: sp.csr_array | None = None) -> np.ndarray:
        """The link to which each stored entry of S, or of `both`, belongs; `count` for those that are never hidden."""
        numbers = self.numbered.data
        if S is not None:
            on_pattern = with_values(S, np.ones(S.nnz, np.int32))
            numbers = (on_pattern + on_pattern.multiply(self.numbered)).data - 1
        return np.where(numbers > 0, numbers - 1, self.count)


class Thinner:
    """Rewrites a `mutable` graph as if some of its links were not there. `pattern` has the stored entries of M."""

    def __init__(
        self, graph: GraphInput, architecture: Architecture, pattern: sp.csr_array, encoder: Encoder, links: Links
    ) -> None:
        ops = self.ops = graph.ops
        self.graph = graph
        self.nodes = links.nodes
        self.propagates = architecture.order > 0
        self.boost = links.count / max(links.count - links.per_epoch, 1)  # degrees to their size with nothing hidden

        index = np.intp if pattern.nnz < SMALL else np.int32
        self.link_of_entry = ops.asarray(links.numbers(pattern), index)
        self.row_of_entry = ops.asarray(rows_of(pattern), index)
        self.column_of_entry = ops.asarray(pattern.indices, index)

        # Degrees are counted in a unit that cannot overflow, and in float64 if some would underflow.
        sizes = abs(links.both.data.real)
        sizes = sizes[sizes > 0]
        adds_loops = not architecture.operator.chebyshev  # the GCN forms add I to A_s
        unit = float(max(sizes.max(), adds_loops))
        self.loop = adds_loops / unit
        least = float(min(sizes.min(), 1) if adds_loops else sizes.min())
        dtype = architecture.dtype if least > unit / WIDEST_RANGE["float32"] else "float64"
        self.nothing_left = 0 if dtype == "float32" else 1 / WIDEST_RANGE["float64"]

        # Every kind of degree is linear in `shown`, so one product with `tally` recounts them all.
        self.shown = ops.zeros((links.count + 1, 1, 1), dtype)  # 1 or 0 for each link, and 1 for all that stays
        numbers = links.numbers()
        parts: list[sp.csr_array] = []
        for values in degree_terms(links.both, unit, sizes.mean(), encoder.degree_columns):
            part = sp.csr_array((values, numbers, links.both.indptr), shape=(self.nodes, links.count + 1))
            if not parts:
                self.degree = ops.asarray(part.sum(axis=1) + self.loop, dtype)
            parts.append(with_values(part, values.astype(dtype)))
        tally = sp.vstack(parts, "csr")
        self.tally = Blocks(ops, tally, dtype)[tally.shape]

        self.degree_columns = encoder.degree_columns
        self.shift = ops.asarray(encoder.shift[: self.degree_columns], dtype)
        self.scale = ops.asarray(encoder.scale[: self.degree_columns], dtype)

    def hide(self, hidden: Array) -> None:
        """Take these links out of M and normalise it again, and recount the degree features."""
        xp = self.ops.xp
        shown = self.shown.reshape(-1)
        shown[...] = 1
        shown[hidden] = 0
        degrees = self.ops.propagate(self.tally, self.shown).reshape(-1, self.nodes)
        if self.propagates:
            left = degrees[0] + self.loop
            gain = xp.sqrt(self.degree / xp.where(left > self.nothing_left, left, 1))
            factors = shown.take(self.link_of_entry)
            factors *= gain.take(self.row_of_entry)
            factors *= gain.take(self.column_of_entry)
            self.graph.rescale(factors)
        if self.degree_columns:
            assert self.graph.X.dense is not None
            signals = xp.log1p(self.boost * degrees[1:].T)
            self.graph.X.dense[:, 0, : self.degree_columns] = (signals - self.shift) / self.scale


def degree_terms(both: sp.csr_array, unit: float, mean: float, columns: int) -> Iterator[np.ndarray]:
    """What each entry of `both_ways(A)` adds to its row's degree in A_s, and to `columns` of `features.degrees`."""
    out = both.data.real
    back = both.data.imag
    yield (abs(out) + abs(back)) / (2 * unit)
    sides: dict[int, list[np.ufunc]] = {0: [], DEGREES: [np.abs], 2 * DEGREES: [np.positive, np.negative]}
    for side in sides[columns]:  # signed degrees count the positive edges, and then the negative ones
        yield side(out) > 0
        yield side(back) > 0
        yield side(out).clip(min=0) / mean
        yield side(back).clip(min=0) / mean


class Sampler:
    """An epoch's `examples`: m hidden links, the same reversed and, if the task has unlinked pairs, m random ones.

    m is a third of the links, or `most` if that is fewer. `resample` rewrites the examples and the graph in place.
    """

    def __init__(
        self, task: str, links: Links, thinner: Thinner, most: int, dtype: str, rng: np.random.Generator
    ) -> None:
        ops = self.ops = thinner.ops
        self.thinner = thinner
        self.rng = rng
        self.nodes = links.nodes
        self.group = links.group
        self.groups = links.per_epoch
        m = self.asked = min(self.groups, most)
        self.ends = ops.asarray(links.ends, np.int32)
        self.counter = ops.asarray(np.arange(self.groups + 2 * m), np.uint32)

        classes = TASKS[task]
        self.has_unlinked = "unlinked" in classes
        labels, shares, self.unlinked_share = answers(task, links.signs)
        self.link_labels = ops.asarray(labels, np.int32)
        self.link_weights = ops.asarray(shares / m, dtype)
        size = (2 + self.has_unlinked) * m
        self.pairs = ops.zeros((size, 2), np.int32)
        self.labels = ops.asarray(np.full(size, classes.index("unlinked") if self.has_unlinked else 0), np.int32)
        self.weights = ops.zeros((size,), dtype)
        self.examples = Examples(self.pairs, self.labels, self.weights)

        if self.has_unlinked:  # every linked pair marks its slot; on a dense graph no two pairs share one
            self.slots = min(self.nodes**2, SLOTS_EACH * links.both.nnz + 1)
            linked = np.zeros(self.slots, bool)
            linked[self.slot(rows_of(links.both), links.both.indices)] = True
            self.linked = ops.asarray(linked)

    def slot(self, u: Array, v: Array) -> Array:
        return (u.astype(np.int64) * self.nodes + v) % self.slots

    def resample(self) -> None:
        m = self.asked
        groups = self.groups
        bits = random_bits(self.counter + np.uint32(self.rng.integers(2**32)))
        hidden = (self.counter[:groups] * self.group + bits[:groups] % self.group).astype(np.intp)
        self.thinner.hide(hidden)
        if m < groups:  # the links are in random order, so any run of them is a sample
            first = int(self.rng.integers(groups - m + 1))
            hidden = hidden[first : first + m]

        self.pairs[:m] = self.ends.take(hidden, axis=0)
        self.pairs[m : 2 * m, 0] = self.pairs[:m, 1]
        self.pairs[m : 2 * m, 1] = self.pairs[:m, 0]
        self.labels[: 2 * m] = self.link_labels.take(hidden, axis=1).ravel()
        self.weights[: 2 * m] = self.link_weights.take(hidden, axis=1).ravel()
        if self.has_unlinked:
            self.pairs[2 * m :] = (bits[groups:] % self.nodes).reshape(m, 2)
            u, v = self.pairs[2 * m :].T
            unlinked = ~self.linked.take(self.slot(u, v)) & (u != v)
            self.weights[2 * m :] = unlinked * (self.unlinked_share / self.ops.xp.maximum(unlinked.sum(), 1))


def answers(task: str, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The class and the share of the loss of each link and its reverse, both [2, links]; and unlinked pairs' share."""
    is_edge = signs != 0
    if task == "sign":
        return signs > 0, is_edge / is_edge.sum(axis=0).mean(), 0
    if task == "existence":  # the edges of a two-way link are alike, so they share one edge's weight
        shares = np.where(is_edge[1], 1 / 4, [[1 / 2], [REVERSED / 2]])
        return is_edge, shares, (1 - REVERSED) / 2
    share = 1 / len(TASKS[task])
    return is_edge, np.full(signs.shape, share), share
