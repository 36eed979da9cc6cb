"""A graph under its user's own ids, with the nodes in an order that no file's row order can change."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import checks, memory
from .arrow import Strings, array, joined, matches, pa, pc
from .options import InputFile, Reading, shown

TwoWay = bool | np.ndarray  # for all the edges, or for each

MAX_NODES = 50_000_000
BYTES_PER_NODE = 100  # for its id, as a Python string


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph with ids, as `read_graph` gives it. The estimators take it in place of `A`.

    Attributes
    ----------
    adjacency : CSR [n, n]
        `adjacency[u, v]` is the weight of the edge `nodes[u]` → `nodes[v]`.
    nodes : array [n]
        The ids, as text: whole numbers in numeric order, then the others in code-point order.
        A networkx graph keeps its own ids and order.
    weighted : bool
        Whether the input gave weights.
    duplicates : int
        The rows that repeated an earlier edge.
    reading : Reading
        How the input was read, with notes on what was skipped or assumed.
    attributes : dict of lists [n]
        What the input says about each node, for `read_labels(graph)` and `read_features(graph)`.
    """

    adjacency: sp.csr_array
    nodes: np.ndarray
    weighted: bool
    duplicates: int
    reading: Reading
    attributes: dict[str, list[Any]] = field(default_factory=dict, repr=False)

    @property
    def recipes(self) -> dict[str, Any]:
        """How the edges were read, which a model that is fitted on this graph remembers."""
        return {"edges": self.reading.recipe}

    def summary(self) -> dict[str, Any]:
        """Counts, and how the input was read, fit for JSON. u ⇄ v is two of the `edges` and two `two_way_edges`."""
        present = self.adjacency.astype(bool)
        loops = int(present.diagonal().sum())
        return {
            "nodes": len(self.nodes),
            "edges": int(present.nnz),
            "negative_edges": int(np.count_nonzero(self.adjacency.data < 0)),
            "two_way_edges": int(present.multiply(present.T).nnz) - loops,
            "self_loops": loops,
            "duplicates": self.duplicates,
            "components": int(sp.csgraph.connected_components(present, connection="weak")[0]),
            "weighted": self.weighted,
            "attributes": list(self.attributes),
            "reading": asdict(self.reading),
        }


def number_ids(*columns: Strings) -> tuple[Strings, list[np.ndarray]]:
    """The distinct ids in the order of `Graph.nodes`, and each column as positions among them."""
    coded = joined(columns).dictionary_encode().combine_chunks()
    ids = coded.dictionary
    digits = pc.if_else(pc.ascii_is_decimal(ids), pc.binary_length(ids), np.iinfo(np.int32).max)
    order = array(pc.sort_indices(pa.table({"a": digits, "b": ids}), [("a", "ascending"), ("b", "ascending")]))
    rank = np.empty(len(ids), np.int32)
    rank[order] = np.arange(len(ids))
    starts = np.cumsum([len(column) for column in columns[:-1]], dtype=int)
    return ids.take(order), np.split(rank[array(coded.indices)], starts)


def check_size(file: InputFile, nodes: int, bytes_each: int = BYTES_PER_NODE) -> None:
    file.limit("nodes", nodes, MAX_NODES)
    memory.require(bytes_each * nodes, f"a graph of {nodes:,} nodes", f"check {file.reading.file}")


def counted_ids(file: InputFile, count: int, start: int = 0) -> np.ndarray:
    check_size(file, count)
    return array(pa.array(np.arange(start, start + count)).cast(pa.string()))


def note_lookalikes(file: InputFile, what: str, distinct: Strings) -> None:
    """Note values such as 1e+05, or that differ only in case, in the form of a character or by a final . or .0."""
    odd = distinct.filter(pc.invert(pc.ascii_is_decimal(distinct)))
    if len(rounded := odd.filter(matches(odd, r"\d(?:[.,]\d+)?[eE]\+\d\d"))):
        file.note(f"{what} such as {shown(rounded[0])} are read as text; if they are whole numbers, write them in full")
    if len(odd):
        plain = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(distinct, "NFKC")), r"\.0?$", "")
        first = array(pc.index_in(plain, plain))
        if len(twins := np.flatnonzero(first != np.arange(len(first)))):
            file.note(f"{shown(distinct[first[twins[0]]])} and {shown(distinct[twins[0]])} are different {what}")


def assemble(
    file: InputFile, ids: np.ndarray, u: np.ndarray, v: np.ndarray, weights: ArrayLike | None, two_way: TwoWay = False
) -> Graph:
    """The graph with the edges u → v, and also v → u where `two_way`. Repeats add up if there are weights."""
    if not len(ids):
        raise file.error(None, "it has no nodes", "Give a graph with at least one")
    file.reading.rows = len(u)
    weights = None if weights is None or file.options.unweighted else checks.host(weights)
    if weights is not None and (weights.shape != u.shape or weights.dtype.kind not in "biuf"):
        raise file.error(None, f"the weights are not {len(u):,} real numbers", "Give one for each edge")
    if file.options.directed is not None:
        two_way = not file.options.directed
    two_way = two_way & (u != v)

    if two_way.any():
        file.note(f"each undirected edge runs both ways, in {two_way.sum():,} of the rows")
        A, duplicates = _matrix(len(ids), u, v, weights, ~two_way)
        upper, more = _matrix(len(ids), np.minimum(u, v), np.maximum(u, v), weights, two_way)
        A = A + (upper + upper.T)
        duplicates += more
    else:
        A, duplicates = _matrix(len(ids), u, v, weights, slice(None))
    if weights is not None:
        if not np.isfinite(A.data).all():
            raise file.error(None, "a weight is NaN or infinite, or repeats add up to infinity", "Make them finite")
        if not (A.data.all() and weights.all()):
            file.note("a weight of 0, or repeats that add up to 0, made no edge")
        if negative := np.count_nonzero(A.data < 0):
            file.note(f"the graph is signed: {negative:,} of its weights are negative")
    return Graph(checks.canonical(A), ids, weights is not None, duplicates, file.reading)


def _matrix(
    n: int, u: np.ndarray, v: np.ndarray, weights: np.ndarray | None, rows: np.ndarray | slice
) -> tuple[sp.csr_array, int]:
    """The matrix of the edges in `rows`, and how many of them repeat another."""
    u = u[rows]
    v = v[rows]
    data = np.ones(len(u), bool) if weights is None else weights[rows].astype(float, copy=False)  # True + True is True
    A = sp.csr_array((data, (u, v)), shape=(n, n))
    if weights is not None and A.nnz < len(u):  # add in order of size, so that the file's order cannot touch rounding
        has_repeats = np.bincount(u, minlength=n) > np.diff(A.indptr)
        again = np.flatnonzero(has_repeats[u])
        again = again[data[again].argsort()]
        entry = np.unique(u[again].astype(np.int64) * n + v[again], return_inverse=True)[1]
        A.data[np.repeat(has_repeats, np.diff(A.indptr))] = np.bincount(entry, data[again])
    return A, len(u) - A.nnz
