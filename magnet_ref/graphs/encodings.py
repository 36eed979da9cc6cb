"""Magnetic eigenvectors as positional encodings, for many small graphs at once."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks, memory
from ..backends import limits
from . import intake, matrices, spectral
from .spectral import Spectrum

BATCH_ENTRIES = 2**17  # of the dense matrices that a thread solves together
HOPS = 32  # how far a node's fingerprint sees


def positional_encodings(
    graphs: Iterable[object],
    q: float | Iterable[float],
    k: int,
    normalized: bool = True,
    *,
    relative: bool = False,
    phase: str = "weight",
    self_loops: str = "keep",
) -> list[Spectrum]:
    """The k lowest eigenpairs of each graph's magnetic Laplacian, at each q.

    Each vector is turned so that its largest entry is real and positive. A tie is settled by what the graph looks like
    from each node, so renumbering the nodes only renumbers the entries, unless the eigenvalue repeats or the tied nodes
    look the same. A graph of fewer than k nodes has zeros for the values and vectors that it lacks.

    Parameters
    ----------
    graphs : list of matrices or graphs
        Each as for `magnetic_laplacian`. They may differ in size.
    q : float or list of Q floats
        The charges. A single one counts as Q = 1.
    k : int
        How many eigenpairs for each q.
    relative : bool
        Divide each q by the lesser of the graph's numbers of nodes and of one-way edges, as Geisler et al. do, so that
        the phase cannot wrap along a long path.
    normalized, phase, self_loops
        As for `magnetic_laplacian`.

    Returns
    -------
    list of Spectrum
        For each graph, `values` [Q, k] and complex `vectors` [n, Q, k], with its rows in the graph's own node order.

    Examples
    --------
    >>> edge, path = np.eye(2, k=1), np.eye(5, k=1)
    >>> (values, vectors), _ = positional_encodings([edge, path], q=[0.1, 0.25], k=3)
    >>> values.round(6).tolist(), vectors.shape
    ([[0.0, 2.0, 0.0], [0.0, 2.0, 0.0]], (2, 2, 3))
    """
    charges = checked_charges(q)
    k = checks.integer("k", k, 1)
    if not isinstance(graphs, Iterable) or sp.issparse(graphs):
        raise ValueError("graphs must be a list of graphs; for a single one, pass [A]")
    edge_lists = [edge_list(A, place) for place, A in enumerate(graphs)]
    sizes = np.array([edges.nodes for edges in edge_lists], np.int64)
    memory.require(
        np.dtype(complex).itemsize * int(sizes.sum() + len(sizes)) * len(charges) * k,
        f"encoding {len(sizes):,} graphs",
        "pass fewer at a time, or lower k",
    )

    # The graphs become the blocks of one matrix, largest first, so that those of one size lie together.
    order = np.argsort(-sizes, kind="stable")
    first_rows = np.cumsum(sizes[order]) - sizes[order]
    values = np.zeros((len(sizes), len(charges), k))
    vectors = np.zeros((sizes.sum(), len(charges), k), complex)

    def solve(batch: tuple[int, slice]) -> None:
        size, rows = batch
        first = np.searchsorted(first_rows, rows.start)
        members = order[first : first + (rows.stop - rows.start) // size]
        A = matrices.graph(side_by_side([edge_lists[member] for member in members]), self_loops)
        priority = fingerprints(A).reshape(-1, 1, size)
        scales = relative_scales(A, size) if relative else np.ones(len(members))
        for column, (found, U) in enumerate(eigenpairs(A, scales, charges, k, normalized, phase)):
            spectral.fix_phases(U.transpose(0, 2, 1), priority)
            values[members, column, : min(k, size)] = found
            vectors[rows, column, : min(k, size)] = U.reshape(-1, min(k, size))

    with ThreadPoolExecutor(limits.cores()) as pool:  # LAPACK releases the interpreter's lock
        list(pool.map(solve, spectral.batches_of_one_size(sizes[order], k, BATCH_ENTRIES)))

    starts = first_rows[order.argsort()]
    return [
        Spectrum(each, vectors[start : start + size]) for each, start, size in zip(values, starts, sizes, strict=True)
    ]


def checked_charges(q: object) -> list[float]:
    given = checks.unmasked("q", list(q) if isinstance(q, Iterator) else q)
    if given.ndim > 1 or not given.size:
        raise ValueError(f"q must be a number or a list of at least one, not of shape {given.shape}")
    return [checks.number("q", charge) for charge in given.reshape(-1).tolist()]


class EdgeList(NamedTuple):
    """One graph, in the form that is cheapest to make and to join to others."""

    nodes: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def edge_list(A: object, place: int) -> EdgeList:
    """The graph at this place in the user's list."""
    try:
        M = checks.matrix("it", intake.unchecked_matrix(A))
        if M.shape[0] != M.shape[1]:
            raise ValueError(f"it must be square, not {M.shape}")
        if sp.issparse(M):
            M = M.tocoo()
            edges = EdgeList(M.shape[0], M.row, M.col, M.data)
        else:
            sources, targets = M.nonzero()
            edges = EdgeList(len(M), sources, targets, M[sources, targets])
        checks.finite("it", edges.weights)
    except ValueError as error:
        hint = ". For a single graph, pass [A]" if place == 0 else ""
        raise ValueError(f"graphs[{place}] is not a usable graph: {error}{hint}") from error
    return edges


def side_by_side(graphs: list[EdgeList]) -> sp.coo_array:
    """The block-diagonal matrix of graphs of one size."""
    sizes, sources, targets, weights = zip(*graphs, strict=True)
    offsets = np.repeat(sizes[0] * np.arange(len(graphs)), [len(each) for each in weights])
    ends = np.concatenate(sources) + offsets, np.concatenate(targets) + offsets
    return sp.coo_array((np.concatenate(weights, dtype=float), ends), shape=(sum(sizes), sum(sizes)))


def relative_scales(A: sp.csr_array, size: int) -> np.ndarray:
    """1 / min(nodes, one-way edges) for each block of A."""
    present = matrices.unweighted(A)
    one_way = matrices.row_sums(present - present.multiply(present.T)).reshape(-1, size).sum(axis=1)
    return 1 / np.clip(one_way, 1, size)


def eigenpairs(
    A: sp.csr_array, scales: np.ndarray, charges: list[float], k: int, normalized: bool, phase: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At each charge, times each block's scale: values [blocks, at most k] and vectors [blocks, size, at most k]."""
    size = A.shape[0] // len(scales)
    if not spectral.is_dense(size, k):
        for q in charges:
            values, vectors = spectral.spectrum(A, q * scales[0], k, normalized, phase=phase)
            yield values[None], vectors[None]
        return

    # L = diagonal − H, and only the phases of H depend on q.
    H = matrices.normalised_adjacency(A, phase) if normalized else matrices.symmetrised(A, phase)
    H = H._replace(flow=H.flow * scales[H.magnitude.indices // size])
    diagonal = np.ones(A.shape[0]) if normalized else matrices.degrees(matrices.both_ways(A))
    D = sp.diags_array(diagonal, format="csr")
    for q in charges:
        L = D - H.at(q)
        values, vectors = spectral.lowest_of_blocks(L, size, k)
        yield spectral.with_exact_zeros(values, L), vectors


def fingerprints(A: sp.csr_array) -> np.ndarray:
    """A positive hash of the edges and weights around each node, by colour refinement.

    Its sums are of integers that wrap around, which unlike floats come out the same in any order.
    """
    both = matrices.both_ways(A)
    out = np.ascontiguousarray(both.data.real).view(np.uint64)
    back = np.ascontiguousarray(both.data.imag).view(np.uint64)
    edges = matrices.with_values(both, scrambled(scrambled(out) + back) | np.uint64(1))
    colours = np.ones(A.shape[0], np.uint64)
    for _ in range(HOPS):
        colours = scrambled(edges @ colours + colours)
    return colours | np.uint64(1)


def scrambled(x: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, which maps 64-bit integers one to one and mixes all their bits."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return x ^ (x >> 31)
