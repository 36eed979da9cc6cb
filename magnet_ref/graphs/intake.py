"""Whatever a user gives for a graph, as a checked adjacency matrix and the ids of its nodes.

Graphs of other packages are told by their attributes, so none of those packages is imported.

| Given | Ids | Weights |
| --- | --- | --- |
| A dense or sparse matrix, of any framework | None | Its entries |
| A DataFrame of the adjacency matrix | Its index | Its entries |
| A networkx graph | `list(G)` | The attribute `weight`, or 1 |
| PyG's `Data` | 0 to `num_nodes` − 1 | `edge_weight`, or 1 |
| `read_graph`'s result, or anything else with `.adjacency` and `.nodes` | `.nodes` | Those of `.adjacency` |
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from .index import ABSENT, NodeIndex, as_ids, is_default_index, is_labelled_table


@dataclass(frozen=True, eq=False)
class GraphWithIds:
    """`adjacency[u, v]` is the weight of the edge `nodes[u]` → `nodes[v]`."""

    adjacency: sp.csr_array
    nodes: np.ndarray


def adjacency(A: object, stay: bool = False) -> sp.csr_array:
    """The adjacency matrix of any kind of graph, with its rows in the order of `nodes(A)`.

    Parameters
    ----------
    A : graph
        Any in this module's table. An undirected edge runs both ways. A repeated edge counts once in a graph without
        weights, and adds up in one with them.
    stay : bool
        Whether a matrix of CuPy's may stay on its GPU.

    Returns
    -------
    CSR [n, n]
        A canonical float64 copy.

    Examples
    --------
    >>> adjacency(GraphWithIds([[0, 2], [0, 0]], ["ann", "bob"])).toarray().tolist()
    [[0.0, 2.0], [0.0, 0.0]]
    """
    return checks.adjacency(unchecked_matrix(A), stay)


def unchecked_matrix(A: Any) -> Any:
    """`adjacency` before its checks and its copy, for a caller that checks many graphs at once."""
    if isinstance(A, str | os.PathLike):
        raise ValueError(f"A must be a graph, not the name of a file; pass magnet_ref.read_graph({os.fspath(A)!r})")
    if is_labelled_table(A):
        return _square_frame(A)
    if is_networkx(A):
        return _networkx_matrix(A)
    if _is_pyg(A):
        return _pyg_matrix(A)
    if isinstance(A, Mapping) and not checks.is_sparse(A):  # a DOK matrix is a dict too
        raise ValueError("A must be a graph, not a dict; for a dict of neighbours, pass networkx.DiGraph(A)")
    if isinstance(A, list) and A and isinstance(A[0], tuple) and len(A[0]) != len(A):
        raise ValueError("A must be square, or a graph; for an edge list, use magnet_ref.read_graph(edges)")
    return A.adjacency if _has_ids(A) else A


def nodes(A: Any) -> NodeIndex:
    """The nodes of a graph that `adjacency` takes, in its own order.

    >>> nodes(GraphWithIds([[0, 2], [0, 0]], ["ann", "bob"])).ids.tolist(), nodes(np.eye(2)).ids
    (['ann', 'bob'], None)
    """
    if is_labelled_table(A):
        ids = as_ids(_square_frame(A).index)
    elif is_networkx(A):
        ids = as_ids(iter(A))
    elif _is_pyg(A):
        ids = np.arange(A.num_nodes)
    elif _has_ids(A):
        ids = as_ids(A.nodes)
        if len(ids) != _order(A.adjacency):
            raise ValueError(f"A.nodes has {len(ids):,} ids for the {_order(A.adjacency):,} rows of A.adjacency")
    else:
        return NodeIndex(_order(A))
    return NodeIndex(len(ids), ids)


def with_ids(A: sp.csr_array, index: NodeIndex) -> sp.csr_array | GraphWithIds:
    """The matrix `A` under the ids of `index`, or as it is if there are none."""
    return A if index.ids is None else GraphWithIds(A, index.ids)


def _order(matrix: object) -> int:
    return int(matrix.shape[0]) if hasattr(matrix, "shape") else len(checks.imported(matrix))


def is_networkx(A: object) -> bool:
    return hasattr(type(A), "is_multigraph")


def _is_pyg(A: object) -> bool:
    return hasattr(type(A), "edge_attrs")


def _has_ids(A: object) -> bool:
    return hasattr(A, "adjacency") and hasattr(A, "nodes")


def _square_frame(frame: Any) -> Any:
    """A DataFrame of the adjacency matrix, with the ids as its index and its columns in the same order."""
    if frame.ndim != 2 or frame.shape[0] != frame.shape[1] or frame.empty:
        raise ValueError(f"A must be square, not {frame.shape}; for an edge list, use magnet_ref.read_graph(edges)")
    if not (frame.index.is_unique and frame.columns.is_unique):
        raise ValueError("A gives one id to two rows or to two columns; give each node its own")
    rows = NodeIndex(len(frame), as_ids(frame.index)).find(as_ids(frame.columns))
    if np.array_equal(rows, np.arange(len(frame))):
        return frame
    same_ids = (rows != ABSENT).all()
    if is_default_index(frame.index) or is_default_index(frame.columns):
        if not same_ids:  # only one side is named
            return frame.set_axis(frame.columns) if is_default_index(frame.index) else frame
    elif same_ids:
        return frame.iloc[:, np.argsort(rows)]
    elif (rows == ABSENT).all():  # such as the rows "from ann" and the columns "to ann"
        return frame
    raise ValueError(
        f"A names its rows ({checks.a_few(frame.index, 3)}) and its columns ({checks.a_few(frame.columns, 3)}) "
        "differently; give both the ids, and pass A.reindex(index=nodes, columns=nodes, fill_value=0)"
    )


def _networkx_matrix(G: Any) -> sp.sparray:
    """`G.adjacency()` lists an undirected edge from both its ends, and a self-loop once."""
    row_of = {node: row for row, node in enumerate(G)}
    neighbours = dict(G.adjacency())
    sources = np.repeat([row_of[node] for node in neighbours], [len(ends) for ends in neighbours.values()])
    targets = np.fromiter(map(row_of.get, chain.from_iterable(neighbours.values())), np.int64)
    edges = list(chain.from_iterable(ends.values() for ends in neighbours.values()))
    if G.is_multigraph():
        copies = [len(parallel) for parallel in edges]
        sources = np.repeat(sources, copies)
        targets = np.repeat(targets, copies)
        edges = [edge for parallel in edges for edge in parallel.values()]
    weighted = any("weight" in edge for edge in edges)
    return _edge_matrix(sources, targets, [edge.get("weight", 1) for edge in edges] if weighted else None, len(G))


def _pyg_matrix(data: Any) -> sp.sparray:
    if hasattr(type(data), "to_homogeneous"):
        raise ValueError("A has several types of node or edge; pass A.to_homogeneous()")
    if getattr(data, "edge_index", None) is None:
        raise ValueError("A has no edge_index; give it one, or pass its adjacency matrix")
    ends = checks.host(data.edge_index)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise ValueError(f"A.edge_index must hold integers [2, edges], not {ends.dtype} {ends.shape}")
    count = checks.integer("A.num_nodes", data.num_nodes, 1, checks.MAX_NODES)
    if ends.size and not 0 <= ends.min() <= ends.max() < count:
        raise ValueError(f"A.edge_index must run from 0 to {count - 1:,}, not {ends.min()} to {ends.max()}")
    weights = getattr(data, "edge_weight", None)
    return _edge_matrix(ends[0], ends[1], None if weights is None else checks.host(weights).reshape(-1), count)


def _edge_matrix(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | list[object] | None, count: int
) -> sp.sparray:
    ends = sources.astype(np.int32), targets.astype(np.int32)
    if weights is None:
        return sp.csr_array((np.ones(len(sources), bool), ends), shape=(count, count))  # True + True is True
    try:
        return sp.coo_array((np.asarray(weights, float), ends), shape=(count, count))
    except (TypeError, ValueError) as error:
        raise ValueError(f"A must have one real number for the weight of each edge ({error})") from error
