"""Labels, sets of nodes and pairs of nodes, from a user's ids to rows. `docs/ids.md` has the rules."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .. import checks
from ..graphs.index import NodeIndex, is_labelled_table
from . import labels as by_row
from .headers import named_ends


def labels(y: object, nodes: NodeIndex) -> np.ndarray:
    """A label for each row. A dict or a Series is joined by id, and leaves None for the nodes that it lacks.

    >>> labels({"bob": "red"}, NodeIndex(2, np.array(["ann", "bob"], object)))
    array([None, 'red'], dtype=object)
    """
    if y is None:
        raise ValueError("y is missing; pass the labels as fit(A, X, y), or without features as fit(A, y=y)")
    rows = nodes.rows_of_table("y", y)
    if rows is None:
        return by_row.as_labels(y, nodes.count)
    values = by_row.as_labels(list(y.values()) if isinstance(y, Mapping) else y, len(rows))
    if len(rows) == nodes.count:
        joined = np.empty_like(values)
    elif values.dtype.kind in "mM":  # as objects, NumPy's dates may turn into integers
        joined = np.full(nodes.count, "NaT", values.dtype)
    else:
        joined = np.full(nodes.count, None, object)
    joined[rows] = values
    return joined


def node_set(name: str, given: object, nodes: NodeIndex) -> np.ndarray | None:
    """The rows of a set of nodes, which comes as ids or as a mask. None stays None.

    >>> nodes = NodeIndex(3, np.array([30, 10, 20]))
    >>> node_set("train", [20, 30], nodes), node_set("train", [False, True, False], nodes)
    (array([2, 0]), array([1]))
    """
    if given is None:
        return None
    masked = _rows_of_mask(name, given, nodes)
    if masked is not None:
        return masked
    if nodes.ids is None:
        return by_row.node_set(name, given, nodes.count)
    rows = nodes.distinct_rows(name, _collection(name, given))
    return np.sort(rows) if isinstance(given, set | frozenset) else rows


def sources(given: object, nodes: NodeIndex) -> np.ndarray:
    """The rows of one node, of several that may repeat, of a mask, or for None of all.

    >>> sources("bob", NodeIndex(2, np.array(["ann", "bob"], object)))
    array([1])
    """
    if given is None:
        return np.arange(nodes.count)
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or _is_one_id(given, nodes):
        given = [given]
    elif getattr(given, "ndim", None) == 0:
        given = [checks.host(given).item()]
    masked = _rows_of_mask("sources", given, nodes)
    if masked is not None:
        return masked
    if nodes.ids is None:
        return _row_numbers("sources", list(given) if isinstance(given, set | frozenset) else given, nodes, ())
    rows = nodes.rows("sources", given)
    return np.sort(rows) if isinstance(given, set | frozenset) else rows


def pairs(name: str, given: object, nodes: NodeIndex) -> np.ndarray:
    """The rows [m, 2] of pairs (u, v), which come as an array, a list or a DataFrame.

    >>> pairs("pairs", [("bob", "ann")], NodeIndex(2, np.array(["ann", "bob"], object)))
    array([[1, 0]])
    """
    given = checks.imported(_ends_by_name(given))
    if not hasattr(given, "shape"):
        given = list(_collection(name, given))
    if nodes.ids is None:
        return _row_numbers(name, given, nodes, (2,))
    if isinstance(given, list):
        well_formed = all(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in given)
        ends: Any = (end for pair in given for end in pair)
    else:
        array = checks.unmasked(name, given)
        well_formed = array.shape[1:] == (2,) or not array.size
        ends = array.reshape(-1)
    if not well_formed:
        raise ValueError(f"{name} must hold a row (u, v) of two node ids for each pair")
    return nodes.rows(name, ends).reshape(-1, 2)


def refuse_two_orders(X: Any, y: Any, nodes: NodeIndex) -> None:
    """A bare matrix takes tables by position, which cannot be right for both if their ids come in different orders."""
    if nodes.ids is not None or not (is_labelled_table(X) and is_labelled_table(y)) or X.index.equals(y.index):
        return
    if len(X) == len(y) and X.index.isin(y.index).all():
        raise ValueError(
            f"X and y have the same ids in different orders ({checks.a_few(X.index, 3)} and "
            f"{checks.a_few(y.index, 3)}), and A has none. Pass a graph with ids, or put both in the order of A's rows"
        )


def _ends_by_name(table: Any) -> Any:
    """The source and the target of a DataFrame, if its header says which they are."""
    if not is_labelled_table(table) or table.ndim != 2:
        return table
    sources, targets = named_ends(list(map(str, table.columns)))
    if len(sources) == len(targets) == 1 and sources != targets:
        return table.iloc[:, sources + targets]
    return table


def _collection(name: str, given: object) -> Any:
    if isinstance(given, str | bytes) or not (isinstance(given, Iterable) or hasattr(given, "shape")):
        raise ValueError(f"{name} must be a collection, not the single value {given!r}; put it in a list")
    return checks.unmasked(name, given) if isinstance(given, np.ma.MaskedArray) else given


def _is_one_id(given: object, nodes: NodeIndex) -> bool:
    return isinstance(given, tuple | frozenset) and nodes.ids is not None and given in nodes.ids.tolist()


def _row_numbers(name: str, given: object, nodes: NodeIndex, trailing: tuple[int, ...]) -> np.ndarray:
    """Rows that come as they are, since the graph has no ids. Each entry has the shape `trailing`."""
    rows = checks.unmasked(name, given)
    if not rows.size:
        return np.empty((0, *trailing), np.int64)
    if not rows.ndim or rows.shape[1:] != trailing or rows.dtype.kind not in "iu":
        form = ", a row (u, v) for each pair" if trailing else " or a mask"
        raise ValueError(f"{name} must hold integer node indices{form}, not {rows.dtype} {rows.shape}, as A has no ids")
    return checks.in_range(name, rows, nodes.count)


def _rows_of_mask(name: str, given: object, nodes: NodeIndex) -> np.ndarray | None:
    """The rows that a mask picks, or None if this is no mask. A dict or a Series is joined by id."""
    values = list(given.values()) if isinstance(given, dict) else checks.imported(given)
    if isinstance(values, list | tuple):
        if not all(isinstance(value, Real | np.bool_) for value in values):
            return None
    elif getattr(values, "ndim", None) != 1:
        return None
    flags = checks.unmasked(name, values)
    if flags.dtype == object and all(isinstance(flag, bool | np.bool_) for flag in flags):
        flags = flags.astype(bool)
    may_be_ids = nodes.ids is not None and nodes.count <= 2  # among more nodes, zeros and ones would repeat
    if not flags.size or (flags.dtype != bool and (may_be_ids or not by_row.is_mask(flags, nodes.count))):
        return None
    rows = nodes.rows_of_table(name, given)
    if rows is not None:
        return np.sort(rows[flags.astype(bool)])
    if len(flags) != nodes.count:
        raise ValueError(f"{name} must be nodes or a mask of length {nodes.count}, not {len(flags)} booleans")
    return np.flatnonzero(flags.astype(bool))
