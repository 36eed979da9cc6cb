"""The public readers. Each finds out what it was given, and hands it to the module for that."""

import os
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs.intake import is_networkx
from . import formats
from .arrow import Strings, array, as_text, pa, strings
from .edges import Pairs, edge_list, pairs, without_attributes
from .graph import Graph, assemble, counted_ids, number_ids
from .header import read_table
from .nodes import Features, Labels, features_of, labels_of
from .options import InputFile
from .table import Table
from .text import decode, read_bytes

Ids = Sequence[Any] | np.ndarray


def read_graph(source: Any, /, *, num_nodes: int | None = None, **options: Any) -> Graph:
    """Read a graph from a file or from an object in memory. What is wrong or ambiguous raises `InputError`.

    Parameters
    ----------
    source : path, table, list of rows, array, sparse matrix or networkx graph
        A file in any format of docs/files.md; an edge list as a DataFrame, an Arrow table or rows of (source, target)
        or (source, target, weight); an `edge_index` of integers [2, m], or else [m, 2]; or a sparse adjacency matrix.
    num_nodes : int, optional
        For an `edge_index`, whose nodes otherwise run from 0 to its largest index. Its `weight` may be an array [m].
    **options
        The command line's flags: `header=False` is `--no-header`.

    Returns
    -------
    Graph
        A repeated edge counts once without weights, and adds up with them.

    Examples
    --------
    >>> graph = read_graph([("b", "a", 2), ("a", "007", 1), ("b", "a", 3)])
    >>> graph.nodes.tolist(), graph.adjacency.toarray().tolist()
    (['007', 'a', 'b'], [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 5.0, 0.0]])
    """
    file = _input(source, "edges", options)
    if _is_path_or_table(source):
        found = _load(file, source, strings([]))
        graph = edge_list(found) if isinstance(found, Table) else found
    elif sp.issparse(source):
        file.reading.format = "sparse matrix"
        graph = formats.from_matrix(file, source)
    elif is_networkx(source):
        file.reading.format = "networkx"
        graph = formats.from_networkx(file, source)
    elif _are_rows(file, source):
        graph = _rows(file, source)
    else:
        graph = _edge_index(file, source, num_nodes)
    if num_nodes is not None and file.reading.format != "edge_index":
        raise ValueError("num_nodes is only for an edge_index array; leave it out")
    if "source" not in file.reading.columns and (file.options.source or file.options.target):
        raise file.error(None, f"{file.reading.format} has no columns", "Leave --source and --target out")
    return graph


def read_labels(path: object, nodes: Ids = (), **options: Any) -> Labels:
    """Read a table of ids and labels. An empty label means unlabelled.

    Parameters
    ----------
    path : path, table or Graph
        Of a graph, or a graph's file, the nodes' attributes are the columns.
    nodes : array, optional
        The graph's ids, which help to spot a header.
    **options
        The command line's flags: `column="club"` is `--labels-column club`.

    Examples
    --------
    >>> import pyarrow
    >>> read_labels(pyarrow.table({"Label": ["red", None], "Node": ["b", "a"]})).values.tolist()
    [None, 'red']
    """
    return labels_of(_node_table(path, "labels", nodes, options))


def read_features(path: object, nodes: Ids = (), **options: Any) -> Features:
    """Read a table of ids and features: numbers or text, with or without empty cells.

    Parameters
    ----------
    path, nodes, **options
        As for `read_labels`. A column named `label` or `class` is a feature only if `columns` lists it.

    Examples
    --------
    >>> import pyarrow
    >>> features = read_features(pyarrow.table({"id": ["a"], "age": [1.5], "label": ["red"]}))
    >>> features.names, features.values.tolist()
    (['age'], [[1.5]])
    """
    return features_of(_node_table(path, "features", nodes, options))


def read_pairs(path: object, nodes: Ids, **options: Any) -> Pairs:
    """Read a table of sources and targets, in its order. Repeats are kept.

    Parameters
    ----------
    path : path or table
    nodes : array [n]
        The graph's ids. Any other id is an error.
    **options
        The command line's flags: `source="buyer"` is `--pairs-source buyer`.

    Examples
    --------
    >>> import pyarrow
    >>> read_pairs(pyarrow.table({"to": ["a"], "from": ["c"]}), ["a", "b", "c"]).indices.tolist()
    [[2, 0]]
    """
    file = _input(path, "pairs", options)
    known = as_text(nodes)
    table = _load(file, path, known)
    if not isinstance(table, Table):
        raise file.error(None, f"it is {file.reading.format}", "Give the pairs as a table")
    return pairs(table, known)


def _input(source: object, kind: str, options: dict[str, Any]) -> InputFile:
    name = source.reading.file if isinstance(source, Graph) else source
    return InputFile(name if isinstance(name, str | os.PathLike) else f"the {type(source).__name__}", kind, options)


def _is_path_or_table(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "to_csv") or hasattr(source, "__arrow_c_stream__")


def _load(file: InputFile, source: Any, known: Strings) -> Table | Graph:
    if not _is_path_or_table(source):
        raise file.error(None, "it is neither a path nor a table", "Give one")
    if hasattr(source, "to_csv"):  # pandas, whose index may hold the ids of nodes
        vars(file.options).update(header=True, delimiter=",", comments="none")
        text = source.to_csv(index=file.of_nodes, lineterminator="\n")
        return read_table(file, unicodedata.normalize("NFC", text), known)
    if hasattr(source, "__arrow_c_stream__"):
        file.reading.format = "Arrow"
        return formats.from_arrow(file, pa.table(source))
    data = read_bytes(file, source)
    if file.reading.format == "Parquet":
        return formats.read_parquet(file, data)
    if file.reading.format != "table":
        return formats.read_format(file, data)
    text = decode(file, data)
    del data
    return read_table(file, without_attributes(file, text) if file.kind == "edges" else text, known)


def _node_table(source: object, kind: str, nodes: Ids, options: dict[str, Any]) -> Table:
    file = _input(source, kind, options)
    found = source if isinstance(source, Graph) else _load(file, source, as_text(nodes))
    if isinstance(found, Table):
        return found
    if not found.attributes:
        raise file.error(None, "its nodes have no attributes", f"Give the {kind} in a table")
    file.reading.format = found.reading.format
    file.options.id = 1
    columns = [as_text(found.nodes), *map(as_text, found.attributes.values())]
    return Table(file, columns, range(1, len(found.nodes) + 1), ["(id)", *found.attributes])


def _are_rows(file: InputFile, source: object) -> bool:
    """Whether this is a list of rows. Lists of whole numbers that have an `edge_index`'s shape are one."""
    if not isinstance(source, list) or not all(isinstance(row, tuple | list) for row in source):
        return False
    if all(isinstance(row, tuple) for row in source) or any(isinstance(row[0], str) for row in source if row):
        return True
    if (len(source), len(source[0])) in [(2, 2), (2, 3), (3, 3)]:
        remedy = "Give edges as tuples, an edge_index as a NumPy array, or a matrix as scipy.sparse.csr_array(lists)"
        raise file.error(None, "these lists may each be an edge, or the rows of an edge_index or a matrix", remedy)
    return len(source[0]) == 3


def _rows(file: InputFile, rows: list[Sequence[Any]]) -> Graph:
    file.reading.format = "tuples"
    widths = set(map(len, rows))
    if widths - {2} and widths - {3}:
        raise file.error(None, "the rows are not all pairs or all triples", "Give (source, target[, weight])")
    ids, (u, v) = number_ids(*(as_text(row[end] for row in rows) for end in (0, 1)))
    if "" in ids.to_pylist():
        raise file.error(None, "an end of an edge is empty, None or NaN", "Remove that row")
    return assemble(file, array(ids), u, v, [row[2] for row in rows] if widths == {3} else file.options.weight)


def _edge_index(file: InputFile, source: object, num_nodes: int | None) -> Graph:
    file.reading.format = "edge_index"
    ends = checks.unmasked("the edge_index", source)
    if ends.ndim != 2 or 2 not in ends.shape or ends.dtype.kind not in "iu":
        remedy = "Give integers [2, m], a list of (source, target) tuples, or scipy.sparse.csr_array(adjacency)"
        raise file.error(None, f"an array of shape {ends.shape} and dtype {ends.dtype} is no edge_index", remedy)
    if ends.min(initial=0) < 0:
        raise file.error(None, f"the index {ends.min()} is negative", "Number the nodes from 0")
    u, v = ends if len(ends) == 2 else ends.T
    least = int(ends.max()) + 1 if ends.size else 0
    ids = counted_ids(file, least if num_nodes is None else checks.integer("num_nodes", num_nodes, least))
    return assemble(file, ids, u.astype(np.int32), v.astype(np.int32), file.options.weight)
