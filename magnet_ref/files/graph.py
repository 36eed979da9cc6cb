"""A graph under its user's own ids, with the nodes in an order that no file's row order can change."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks, memory
from .arrow import Strings, among, array, joined, matches, pa, pc
from .options import InputFile, Reading, shown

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


def check_size(file: InputFile, nodes: int) -> None:
    file.limit("nodes", nodes, MAX_NODES)
    memory.require(BYTES_PER_NODE * nodes, f"a graph of {nodes:,} nodes", f"check {file.reading.file}")


def counted_ids(file: InputFile, count: int, start: int = 0) -> np.ndarray:
    check_size(file, count)
    return array(pa.array(np.arange(start, start + count)).cast(pa.string()))


def note_lookalikes(file: InputFile, what: str, distinct: Strings) -> None:
    """Note values in scientific notation, or that differ only by case, a no-break space or a final . or .0."""
    odd = distinct.filter(pc.invert(pc.ascii_is_decimal(distinct)))
    if len(rounded := odd.filter(matches(odd, r"\d(?:[.,]\d+)?[eE]\+\d\d"))):
        file.note(f"{what} such as {shown(rounded[0])} are read as text; if they are whole numbers, write them in full")
    plain = pc.replace_substring(pc.replace_substring_regex(pc.utf8_lower(odd), r"\.0?$", ""), "\u00a0", " ")
    differs = pc.not_equal(plain, odd)
    if len(twins := distinct.filter(among(distinct, plain.filter(differs)))):
        other = odd.filter(pc.and_(differs, pc.equal(plain, twins[0])))[0]
        file.note(f"{shown(twins[0])} and {shown(other)} are different {what}")


def assemble(
    file: InputFile, ids: np.ndarray, u: np.ndarray, v: np.ndarray, weights: np.ndarray | None, two_way: Any = False
) -> Graph:
    """The graph with the edges u → v, and also v → u where `two_way`. Repeats add up if there are weights."""
    if not len(ids):
        raise file.error(None, "it has no nodes", "Give a graph with at least one")
    file.reading.rows = len(u)
    if file.options.unweighted:
        weights = None
    if weights is not None and not np.isfinite(weights).all():
        i = np.isfinite(weights).argmin()
        cause = f"the edge from {shown(ids[u[i]])} to {shown(ids[v[i]])} has the weight {weights[i]}"
        raise file.error(None, cause, "Make every weight finite")
    if file.options.directed is not None:
        two_way = not file.options.directed
    two_way = two_way & (u != v)

    if two_way.any():
        file.note(f"each undirected edge runs both ways, in {two_way.sum():,} of the rows")
        u, v = np.r_[u, v[two_way]], np.r_[v, u[two_way]]
        weights = None if weights is None else np.r_[weights, weights[two_way]]
    A = sp.csr_array((np.ones(len(u), bool) if weights is None else weights, (u, v)), shape=(len(ids), len(ids)))
    duplicates = len(u) - A.nnz
    if duplicates and two_way.any():  # count the rows, not the two ways of each
        rows = file.reading.rows
        low = np.where(two_way, np.minimum(u[:rows], v[:rows]), u[:rows]).astype(np.int64)
        duplicates = rows - len(np.unique(low * len(ids) + (u[:rows] + v[:rows] - low)))
    if weights is not None:
        if A.nnz < len(u):  # add in order of size, so that the order of the rows cannot touch the rounding
            entry = np.unique(u.astype(np.int64) * len(ids) + v, return_inverse=True)[1]
            order = weights.argsort()
            A.data = np.bincount(entry[order], weights[order])
        if not np.isfinite(A.data).all():
            raise file.error(None, "repeated weights add up to infinity", "Scale them down")
        if zeros := np.count_nonzero(A.data == 0):
            file.note(f"a weight of 0, or repeats that add up to 0, makes no edge for {zeros:,} of the pairs")
        if negative := np.count_nonzero(A.data < 0):
            file.note(f"the graph is signed: {negative:,} of its weights are negative")
    return Graph(checks.canonical(A), ids, weights is not None, duplicates, file.reading)
