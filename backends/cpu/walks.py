"""`Walker` in numba. Each part of a kernel keeps a row of scratch for every node, and clears only those it touched."""

from functools import cache

import numpy as np
import scipy.sparse as sp

from ..recording import Call
from ..walks import CONTINUES, ROUNDS, ROUTES, Walker, runs
from .backend import aligned
from .compiler import Kernel
from .native import Pointer
from .runtime import Launch, Program
from .simd import columns, like, load, max_of, store, zeros

LANES = 16  # sources whose PageRank spreads together: a node's row is then a cache line, and one vector operation
WALKED = 8  # a node's row in `count_routes`: its 2 routes of one step, its 4 of two, whether it is touched, and padding
TOUCHED = 6
SCRATCH = 2**30  # bytes, for all the parts together


@cache
def count_routes() -> Kernel:
    """Two steps are pushed out from each source, and the third is pulled in by each of its targets.

    Source i has the targets[starts[i] : starts[i + 1]].
    """

    def kernel(
        part: int, parts: int, counts: Pointer, indptr: Pointer, indices: Pointer, steps: Pointer, nodes: int,
        sources: Pointer, count: int, starts: Pointer, targets: Pointer, walked: Pointer, touched: Pointer,
    ) -> None:  # fmt: skip
        own = part * (nodes + 1)  # where this part's scratch begins
        for i in range(part, count, parts):
            end = own
            for first in range(indptr[sources[i]], indptr[sources[i] + 1]):
                middle = indices[first]
                at = (own + middle) * WALKED
                touched[end] = middle  # it stays in the list only if `end` moves on
                end += walked[at + TOUCHED] == 0
                walked[at + TOUCHED] = 1
                forward = walked[at] = steps[2 * first]
                backward = walked[at + 1] = steps[2 * first + 1]
                for second in range(indptr[middle], indptr[middle + 1]):
                    at = (own + indices[second]) * WALKED
                    touched[end] = indices[second]
                    end += walked[at + TOUCHED] == 0
                    walked[at + TOUCHED] = 1
                    then_forward = steps[2 * second]
                    then_backward = steps[2 * second + 1]
                    walked[at + 2] += forward * then_forward
                    walked[at + 3] += forward * then_backward
                    walked[at + 4] += backward * then_forward
                    walked[at + 5] += backward * then_backward

            for pair in range(starts[i], starts[i + 1]):
                target = targets[pair]
                fff = ffb = fbf = fbb = bff = bfb = bbf = bbb = like(counts, 0)
                for third in range(indptr[target], indptr[target + 1]):
                    at = (own + indices[third]) * WALKED
                    backward = steps[2 * third]  # this entry is the step as seen from the target
                    forward = steps[2 * third + 1]
                    fff += walked[at + 2] * forward
                    ffb += walked[at + 2] * backward
                    fbf += walked[at + 3] * forward
                    fbb += walked[at + 3] * backward
                    bff += walked[at + 4] * forward
                    bfb += walked[at + 4] * backward
                    bbf += walked[at + 5] * forward
                    bbb += walked[at + 5] * backward
                for route in range(6):
                    counts[pair * ROUTES + route] = walked[(own + target) * WALKED + route]
                for route, value in enumerate((fff, ffb, fbf, fbb, bff, bfb, bbf, bbb)):
                    counts[pair * ROUTES + 6 + route] = value

            for place in range(own, end):
                for column in range(WALKED):
                    walked[(own + touched[place]) * WALKED + column] = 0

    return kernel


@cache
def push_pagerank() -> Kernel:
    """Source i fills ranks[starts[i] : starts[i + 1]], for those `targets`, or if `everywhere` for every node.

    `held` is what each node may still pass on, and `spent` what it has. `received` is the last round in which
    anything reached it, or 0. Only a round's `receivers` can be among the next round's `senders`, with their `shares`.
    """

    def kernel(
        part: int, parts: int, ranks: Pointer, indptr: Pointer, indices: Pointer, tolerance: Pointer, nodes: int,
        sources: Pointer, count: int, starts: Pointer, targets: Pointer, everywhere: int,
        held: Pointer, spent: Pointer, shares: Pointer,
        received: Pointer, touched: Pointer, receivers: Pointer, senders: Pointer,
    ) -> None:  # fmt: skip
        own = part * (nodes + 1)
        cols = columns(ranks, LANES, False, LANES)
        for first in range(part * LANES, count, parts * LANES):
            lanes = min(LANES, count - first)
            touched_end = own
            for lane in range(lanes):
                node = sources[first + lane]
                held[(own + node) * LANES + lane] = 1
                touched[touched_end] = receivers[touched_end] = node
                touched_end += received[own + node] == 0
                received[own + node] = 1
            receivers_end = touched_end

            for now in range(2, ROUNDS + 2):
                senders_end = own
                for place in range(own, receivers_end):
                    node = receivers[place]
                    at = (own + node) * LANES
                    neighbours = like(ranks, max(indptr[node + 1] - indptr[node], 1))
                    mass = load(held, at, cols)
                    moved = mass * (mass > tolerance[0] * neighbours)
                    if max_of(moved, cols) > 0:
                        store(held, at, cols, mass - moved)
                        store(spent, at, cols, load(spent, at, cols) + moved)
                        store(shares, senders_end * LANES, cols, moved * (CONTINUES / neighbours))
                        senders[senders_end] = node
                        senders_end += 1

                receivers_end = own
                for place in range(own, senders_end):
                    share = load(shares, place * LANES, cols)
                    for entry in range(indptr[senders[place]], indptr[senders[place] + 1]):
                        node = indices[entry]
                        if received[own + node] != now:
                            touched[touched_end] = receivers[receivers_end] = node  # it stays only if the end moves on
                            touched_end += received[own + node] == 0
                            receivers_end += 1
                            received[own + node] = now
                        at = (own + node) * LANES
                        store(held, at, cols, load(held, at, cols) + share)

            for lane in range(lanes):
                start = starts[first + lane]
                wanted = touched_end - own if everywhere else starts[first + lane + 1] - start
                for j in range(wanted):
                    node = touched[own + j] if everywhere else targets[start + j]
                    at = (own + node) * LANES + lane
                    ranks[start + (node if everywhere else j)] = held[at] + spent[at]

            for place in range(own, touched_end):
                received[own + touched[place]] = 0
                store(held, (own + touched[place]) * LANES, cols, zeros(ranks, cols))
                store(spent, (own + touched[place]) * LANES, cols, zeros(ranks, cols))

    return kernel


class NumbaWalker(Walker):
    """Shares the sources among `threads` threads, which change no result."""

    def __init__(self, links: sp.csr_array, dtype: np.dtype, threads: int) -> None:
        super().__init__(links, dtype)
        self.graph = {"indptr": links.indptr.astype(np.int64), "indices": links.indices.astype(np.int32, copy=False)}
        self.threads = threads
        self.parts = max(min(threads, SCRATCH // (3 * LANES * dtype.itemsize * self.nodes)), 1)

        # The kernels leave their scratch as they need to find it, so it is made once. Untouched zeros take no memory.
        rows = self.parts * (self.nodes + 1)
        self.walked = aligned(rows * WALKED * dtype.itemsize, np.zeros).view(dtype)
        self.masses = {
            name: aligned(rows * LANES * dtype.itemsize, np.zeros).view(dtype) for name in ("held", "spent", "shares")
        }
        self.lists = {name: np.zeros(rows, np.int32) for name in ("received", "touched", "receivers", "senders")}

    def routes(self, steps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        counts = np.empty((len(pairs), ROUTES), self.dtype)
        scratch = {"walked": self.walked, "touched": self.lists["touched"]}
        asked = self._asked(*runs(pairs), pairs[:, 1])
        self.run(count_routes(), counts=counts, **self.graph, steps=steps, **asked, **scratch)
        return counts

    def pagerank_at(self, pairs: np.ndarray, tolerance: float) -> np.ndarray:
        return self._ranks(len(pairs), tolerance, self._asked(*runs(pairs), pairs[:, 1]), everywhere=False)

    def pagerank(self, sources: np.ndarray, tolerance: float) -> np.ndarray:
        """`pagerank_at` for every target, [sources, nodes]."""
        starts = self.nodes * np.arange(len(sources) + 1)
        asked = self._asked(sources, starts, targets=sources)
        return self._ranks(starts[-1], tolerance, asked, everywhere=True).reshape(len(sources), self.nodes)

    def _ranks(self, size: int, tolerance: float, asked: dict[str, np.ndarray | int], everywhere: bool) -> np.ndarray:
        ranks = np.zeros(size, self.dtype)
        settings = {"tolerance": np.array([tolerance], self.dtype), **asked, "everywhere": int(everywhere)}
        self.run(push_pagerank(), ranks=ranks, **self.graph, **settings, **self.masses, **self.lists)
        return ranks

    def _asked(self, sources: np.ndarray, starts: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray | int]:
        return {
            "nodes": self.nodes,
            "sources": sources.astype(np.int32),
            "count": len(sources),
            "starts": starts.astype(np.int64),
            "targets": targets.astype(np.int32),
        }

    def run(self, kernel: Kernel, **args: np.ndarray | int) -> None:
        call = Call(Launch(kernel, self.parts, tuple(args)), tuple(args.values()))
        Program([call], self.threads, repeats=False)()
