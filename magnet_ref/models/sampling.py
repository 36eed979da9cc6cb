"""Fresh training examples for link prediction, every epoch.

A model trained on edges that it can see learns to read them off its input, which is no use for missing ones. So each
epoch hides a third of the links from M and from the degree features, and asks for those, against the same pairs
reversed and against new random pairs. A link is a pair of nodes with an edge either way or both.
"""

import numpy as np
import scipy.sparse as sp

from ..backends import Array, Backend
from ..backends.formulas import random_bits
from ..data.splits import TASKS
from ..graphs.matrices import both_ways, rows_of, unweighted
from ..nn.blocks import Blocks
from ..nn.inputs import GraphInput
from .architecture import Architecture
from .features import Encoder

GROUP = 3  # one link of each group of this many is hidden
REVERSED = 0.05  # the weight of reversed edges among an existence model's negatives


class Links:
    """The links that `task` can ask for, numbered in random order. Each points along an edge."""

    def __init__(self, A: sp.csr_array, task: str, rng: np.random.Generator) -> None:
        self.both = both_ways(A)
        u, v, out, back = rows_of(self.both), self.both.indices, self.both.data.real, self.both.data.imag
        one_way, two_way = back == 0, (out > 0) & (back > 0) & (u < v)
        chosen = rng.permutation(np.flatnonzero(one_way | two_way if task == "existence" else one_way))
        if not len(chosen):
            raise ValueError(f"A has no {'' if task == 'existence' else 'one-way '}edges to learn {task!r} from")
        self.ends, self.two_way, self.count = np.column_stack([u[chosen], v[chosen]]), two_way[chosen], len(chosen)
        self.group = min(GROUP, self.count)
        self.per_epoch = self.count // self.group

    def numbers(self, S: sp.csr_array) -> np.ndarray:
        """The link to which each stored entry of S belongs; for entries that are never hidden, `count`."""
        from_one = sp.csr_array((np.arange(1, self.count + 1), self.ends.T), shape=S.shape)
        aligned = (unweighted(S) + 1j * (from_one + from_one.T)).data
        return (aligned.imag[aligned.real > 0].astype(np.int32) - 1) % (self.count + 1)


class Thinner:
    """Rewrites a `mutable` graph as if some of its links were not there. `pattern` has the stored entries of M."""

    def __init__(
        self, graph: GraphInput, architecture: Architecture, pattern: sp.csr_array, encoder: Encoder, links: Links
    ) -> None:
        ops, dtype, both = graph.ops, architecture.dtype, links.both
        self.ops, self.graph, self.nodes, self.propagates = ops, graph, both.shape[0], architecture.order > 0
        self.shown = ops.zeros((links.count + 1, 1, 1), dtype)  # 1 or 0 for each link, and 1 for all that stays
        self.entries = [ops.asarray(x, np.intp) for x in (links.numbers(pattern), rows_of(pattern), pattern.indices)]

        # Every kind of degree is linear in `shown`, so one product with `tally` recounts them all.
        out, back = both.data.real, both.data.imag
        unit, mean = max(out.max(), 0 if architecture.operator.chebyshev else 1), out[out > 0].mean()
        kinds = [(out + back) / (2 * unit)]  # those of A_s, which normalise M, in a unit that cannot overflow
        if encoder.from_degrees:
            kinds += [out > 0, back > 0, out / mean, back / mean]  # those of `features.degrees`
        layout, shape = (links.numbers(both), both.indptr), (self.nodes, links.count + 1)
        tally = sp.vstack([sp.csr_array((kind.astype(float), *layout), shape=shape) for kind in kinds], "csr")
        self.tally = Blocks(ops, tally, dtype)[tally.shape]

        self.loop = 0 if architecture.operator.chebyshev else float(1 / unit)  # the GCN forms add I to A_s
        self.degree = ops.asarray(tally[: self.nodes].sum(axis=1) + self.loop, dtype)
        self.scaling = [ops.asarray(x, dtype) for x in (encoder.shift, encoder.scale)] if encoder.from_degrees else None
        self.boost = links.count / max(links.count - links.per_epoch, 1)

    def hide(self, hidden: Array) -> None:
        """Take these links out of M and normalise it again, and recount the degree features."""
        xp, shown, (link, row, column) = self.ops.xp, self.shown.reshape(-1), self.entries
        shown[...] = 1
        shown[hidden] = 0
        degrees = self.ops.propagate(self.tally, self.shown).reshape(-1, self.nodes)
        if self.propagates:
            left = degrees[0] + self.loop
            gain = xp.sqrt(self.degree / xp.where(left > 0, left, 1))
            self.graph.rescale(shown.take(link) * gain.take(row) * gain.take(column))
        if self.scaling:  # boosted to the size that they will have when nothing is hidden
            self.graph.X.dense[:, 0] = (xp.log1p(self.boost * degrees[1:].T) - self.scaling[0]) / self.scaling[1]


class Sampler:
    """An epoch's examples: m hidden links, the same reversed and, unless the task is direction, m random pairs.

    `resample` rewrites `pairs`, `labels`, `weights` and the graph in place.
    """

    def __init__(self, ops: Backend, task: str, links: Links, thinner: Thinner, rng: np.random.Generator) -> None:
        self.ops, self.thinner, self.rng, self.existence = ops, thinner, rng, task == "existence"
        self.group, self.count, self.nodes = links.group, links.per_epoch, links.both.shape[0]
        m, n, dtype = self.count, self.nodes, thinner.shown.dtype
        self.ends, self.two_way = ops.asarray(links.ends, np.int32), ops.asarray(links.two_way)
        self.counter = ops.asarray(np.arange(3 * m), np.uint32)

        kinds = ["edge", "reverse", "unlinked"][: 2 if task == "direction" else 3]
        shares = [0.5, REVERSED / 2, (1 - REVERSED) / 2] if self.existence else [1 / len(kinds)] * len(kinds)
        labels = [TASKS[task].index(kind) if kind in TASKS[task] else 0 for kind in kinds]
        self.pairs = ops.zeros((len(kinds) * m, 2), np.int32)
        self.labels = ops.asarray(np.repeat(labels, m), np.int32)
        self.weights, self.unlinked_share = ops.asarray(np.repeat(shares, m) / m, dtype), shares[-1]
        # Of each link and of its reverse. The edges of a two-way link are alike, so they share an edge's weight.
        self.link_weights = ops.asarray(np.where(links.two_way, shares[0] / 2, np.c_[shares[:2]]) / m, dtype)

        # Every linked pair marks its slot. Collisions cost at most 1 in 16 negatives, and on dense graphs none.
        self.slots = min(n * n, 16 * links.both.nnz + 1)
        linked = np.zeros(self.slots, bool)
        linked[self.slot(rows_of(links.both), links.both.indices)] = True
        self.linked = ops.asarray(linked)

    def slot(self, u: Array, v: Array) -> Array:
        return (u.astype(np.int64) * self.nodes + v) % self.slots

    def resample(self) -> None:
        m = self.count
        bits = random_bits(self.counter + np.uint32(self.rng.integers(2**32)))
        hidden = (self.counter[:m] * self.group + bits[:m] % self.group).astype(np.intp)
        self.thinner.hide(hidden)
        self.pairs[:m] = self.ends.take(hidden, axis=0)
        self.pairs[m : 2 * m, 0], self.pairs[m : 2 * m, 1] = self.pairs[:m, 1], self.pairs[:m, 0]
        if self.existence:  # the reverse of a two-way edge is an edge
            self.labels[m : 2 * m] = self.two_way.take(hidden)
            self.weights[: 2 * m] = self.link_weights.take(hidden, axis=1).ravel()
        if len(self.pairs) > 2 * m:
            self.pairs[2 * m :] = (bits[m:] % self.nodes).reshape(m, 2)
            u, v = self.pairs[2 * m :].T
            unlinked = ~self.linked.take(self.slot(u, v)) & (u != v)
            self.weights[2 * m :] = unlinked * (self.unlinked_share / self.ops.xp.maximum(unlinked.sum(), 1))
