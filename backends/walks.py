"""Counts of the walks between pairs of nodes, in SciPy. `cpu/walks.py` makes them fast.

It runs on the host, whatever the backend. The work is that of the neighbourhoods visited, never of all nodes.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

ROUTES = 2 + 4 + 8  # the orders of forward and backward steps, for walks of one, two and three steps
OF_LENGTH = {1: slice(0, 2), 2: slice(2, 6), 3: slice(6, ROUTES)}  # where the routes of each length lie
CONTINUES = 0.85  # PageRank's chance of taking another step
ROUNDS = 16  # and its most steps
BLOCK_ENTRIES = 2**21  # sources × nodes at a time, which bounds the memory where a hub brings every node near
ROUTE_SCALE = 1e3  # a count x enters the walk head as log(1 + scale · x)
RANK_SCALE = 1e6


class Walker:
    """Walks on `links`, a symmetric CSR pattern. Pairs are [m, 2], best with each source's together."""

    def __init__(self, links: sp.csr_array, dtype: np.dtype) -> None:
        self.links = links
        self.dtype = dtype
        self.nodes = links.shape[0]

    def routes(self, steps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Entry (u, v) of every product of one to three factors N or Nᵀ, [m, ROUTES], the last factor varying fastest.

        `steps` [entries, 2] holds N and Nᵀ at each stored entry of `links`.
        """
        factors = [self.with_values(values) for values in steps.T]
        counts = np.empty((len(pairs), ROUTES), self.dtype)
        for span, sources, rows in self._blocks(pairs):
            products = [self._rows_of_identity(sources)]
            for shorter in range(ROUTES // 2):
                products += [products[shorter] @ factor for factor in factors]
            for route, product in enumerate(products[1:]):
                product.sum_duplicates()  # sorts it, so that entries are found by bisection
                counts[span, route] = product[rows, pairs[span, 1]]
        return counts

    def pagerank_at(self, pairs: np.ndarray, tolerance: float) -> np.ndarray:
        """The mass that reaches each pair's target from its source, [m].

        In each round a node passes CONTINUES of what it holds to its neighbours, but only if it holds more than
        `tolerance` for each of them. So a round follows at most 1 / tolerance links, however large the graph.
        """
        ranks = np.empty(len(pairs), self.dtype)
        for span, sources, rows in self._blocks(pairs):
            ranks[span] = self._pushed(sources, tolerance)[rows, pairs[span, 1]]
        return ranks

    def _pushed(self, sources: np.ndarray, tolerance: float) -> sp.csr_array:
        neighbours = np.maximum(np.diff(self.links.indptr), 1).astype(self.dtype)
        step = self.with_values(np.full(self.links.nnz, CONTINUES, self.dtype))
        held = arrived = self._rows_of_identity(sources)
        for _ in range(ROUNDS):
            shares = held.copy()
            shares.data /= neighbours[held.indices]
            stays = shares.data <= tolerance
            if stays.all():
                break
            shares.data[stays] = 0
            shares.eliminate_zeros()
            passed = shares @ step
            held = sp.csr_array((held.data * stays, held.indices, held.indptr), held.shape) + passed
            arrived = arrived + passed
        return arrived

    def _blocks(self, pairs: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Runs of pairs, each with its sources and the place among them of each pair's source."""
        sources, starts = runs(pairs)
        rows = np.repeat(np.arange(len(sources)), np.diff(starts))
        size = BLOCK_ENTRIES // self.nodes + 1
        for first in range(0, len(sources), size):
            span = slice(starts[first], starts[min(first + size, len(sources))])
            yield span, sources[first : first + size], rows[span] - first

    def with_values(self, values: np.ndarray) -> sp.csr_array:
        """The matrix with these values at the entries of `links`, less its zeros."""
        matrix = sp.csr_array((values, self.links.indices, self.links.indptr), self.links.shape, copy=True)
        matrix.eliminate_zeros()
        return matrix

    def _rows_of_identity(self, sources: np.ndarray) -> sp.csr_array:
        ones = np.ones(len(sources), self.dtype)
        return sp.csr_array((ones, sources, np.arange(len(sources) + 1)), shape=(len(sources), self.nodes))


def runs(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The source of each run of pairs that share one; and where each run begins, and then where the last ends."""
    firsts = np.flatnonzero(np.diff(pairs[:, 0], prepend=-1))
    return pairs[firsts, 0], np.append(firsts, len(pairs))
