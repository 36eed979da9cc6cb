"""Which row each node has: the way from a user's ids to row numbers, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from .. import checks

ABSENT = -1  # the row of an id that no node has
MANY_IDS = 100_000  # from here on, Arrow finds text so much faster than a dict that it repays its import


def as_ids(values: object) -> np.ndarray:
    """A collection of ids as a vector: int64 if all are integers, and otherwise objects. A tuple is one id.

    >>> as_ids([3, 1]), as_ids([(0, 1), "a"])
    (array([3, 1]), array([(0, 1), 'a'], dtype=object))
    """
    values = checks.imported(values)
    if hasattr(values, "dtype"):
        array = checks.host(values)
        if array.ndim != 1:
            raise ValueError(f"ids must come in a list or a vector, not in an array of shape {array.shape}")
        if np.can_cast(array.dtype, np.int64) and array.dtype != bool:
            return array.astype(np.int64, copy=False)
        if array.dtype.kind != "M":  # pandas turns its own dates into Timestamps, where NumPy would give integers
            values = array.astype(object, copy=False)
    ids = values if isinstance(values, np.ndarray) and values.dtype == object else np.fromiter(values, object)
    if all(type(node) is int or isinstance(node, np.integer) for node in ids):
        try:
            return ids.astype(np.int64)
        except OverflowError:
            return ids
    return ids


def spelling(value: object) -> str:
    """A value as a file would have it, so that 7, 7.0 and "7" agree."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def is_labelled_table(value: object) -> bool:
    """Whether `value` is a Series or a DataFrame, told without importing pandas."""
    return hasattr(type(value), "iloc")


def is_default_index(index: Any) -> bool:
    """Whether this is the 0, 1, 2, … that pandas gives to a table whose owner named no index."""
    return type(index).__name__ == "RangeIndex" and index.name is None and (index.start, index.step) == (0, 1)


@dataclass(frozen=True, eq=False)
class NodeIndex:
    """The nodes of a graph. Without ids, as in a bare matrix, a node goes by its row number.

    Attributes
    ----------
    count : int
    ids : array [count] or None
        The id of each row, as `as_ids` gives them.

    Examples
    --------
    >>> nodes = NodeIndex(3, as_ids(["ann", "7", "bob"]))
    >>> nodes.rows("train", ["bob", 7])
    array([2, 1])
    >>> nodes.ids_of(np.array([0, -1]))
    array(['ann', None], dtype=object)
    """

    count: int
    ids: np.ndarray | None = None

    @property
    def known_as(self) -> np.ndarray:
        """The ids, or else the row numbers."""
        return np.arange(self.count) if self.ids is None else self.ids

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The row of each of `keys`, or ABSENT. A file's ids are text, so text also matches what it spells."""
        ids = self.known_as
        if ids.dtype == keys.dtype == np.int64:
            return _find_integers(ids, keys)
        if len(ids) >= MANY_IDS and _is_text_or_integers(ids) and _is_text_or_integers(keys):
            return _find_text(ids, keys)
        rows = _find_objects(ids.tolist(), keys.tolist())
        unmatched = np.flatnonzero(rows == ABSENT)
        if len(unmatched):
            rows[unmatched] = _find_objects(list(map(spelling, ids.tolist())), list(map(spelling, keys[unmatched])))
        return rows

    def rows(self, name: str, keys: object) -> np.ndarray:
        """The row of each of `keys`, which must all be nodes. `name` is the argument that holds them."""
        keys = as_ids(keys)
        try:
            rows = self.find(keys)
        except TypeError as error:
            raise ValueError(f"{name} must hold node ids, not {checks.a_few(keys, 2)}") from error
        strangers = keys[rows == ABSENT]
        if len(strangers):
            known_by = "has no ids, so its nodes are its rows" if self.ids is None else "knows its nodes by id"
            raise ValueError(
                f"{name} names nodes that A lacks, {len(strangers):,} of {len(keys):,}: {checks.a_few(strangers)}. "
                f"A {known_by}: {checks.a_few(self.known_as)}. Use those, or add the nodes to A"
            )
        return rows

    def distinct_rows(self, name: str, keys: object) -> np.ndarray:
        """`rows`, where no node may come twice."""
        rows = self.rows(name, keys)
        repeated = np.flatnonzero(np.bincount(rows) > 1)
        if len(repeated):
            raise ValueError(f"{name} repeats node {checks.a_few(self.ids_of(repeated))}; give each node once")
        return rows

    def ids_of(self, rows: np.ndarray) -> np.ndarray:
        """The id of each of `rows`, in any shape. ABSENT stays −1 among integer ids that lack it, or becomes None."""
        if self.ids is None:
            return rows
        ids = self.ids[rows]
        absent = rows == ABSENT
        if not absent.any():
            return ids
        if ids.dtype == np.int64 and ABSENT not in self.ids:
            return np.where(absent, ABSENT, ids)
        ids = ids.astype(object)
        ids[absent] = None
        return ids

    def rows_of_table(self, name: str, table: Any) -> np.ndarray | None:
        """The row of each entry of a dict, a Series or a DataFrame. None means that it goes by position."""
        if isinstance(table, Mapping) and not checks.is_sparse(table):  # a DOK matrix is a dict too
            return self.distinct_rows(name, table.keys())
        if not is_labelled_table(table):
            return None
        if self.ids is None:
            self._refuse_shuffled_rows(name, table.index)
            return None
        if is_default_index(table.index):
            self._refuse_unset_index(name, table)
        return self.distinct_rows(name, table.index)

    def aligned(self, name: str, table: Any) -> Any:
        """A dict, a Series or a DataFrame with an entry for every node, in row order. An array is left as it is."""
        rows = self.rows_of_table(name, table)
        if rows is None:
            return table
        if len(rows) < self.count:
            lacking = np.delete(self.known_as, rows)
            raise ValueError(
                f"{name} has no row for {len(lacking):,} of the {self.count:,} nodes of A: {checks.a_few(lacking)}. "
                "Add them, as a table's reindex does"
            )
        entry_of_row = np.empty_like(rows)
        entry_of_row[rows] = np.arange(self.count)
        if isinstance(table, Mapping):
            return np.fromiter(table.values(), object)[entry_of_row].tolist()
        return table if (np.diff(rows) == 1).all() else table.iloc[entry_of_row]

    def _refuse_shuffled_rows(self, name: str, index: Any) -> None:
        """A matrix may have been reordered together with its table, or not: only the caller knows."""
        if len(index) != self.count or index.is_monotonic_increasing:
            return
        rows = self.find(as_ids(index))
        if (rows != np.arange(self.count)).any() and np.array_equal(np.sort(rows), np.arange(self.count)):
            raise ValueError(
                f"the index of {name} holds A's row numbers in another order ({checks.a_few(index)}). If it says "
                f"which node is which, pass {name}.sort_index(); if {name} is in A's order, pass "
                f"{name}.reset_index(drop=True)"
            )

    def _refuse_unset_index(self, name: str, table: Any) -> None:
        """A default index counts as ids only if it is exactly the graph's, and no column holds those instead."""
        counted = np.arange(len(table))
        if len(table) != self.count or (self.find(counted) == ABSENT).any():
            raise ValueError(
                f"{name} has pandas' default index, 0 to {len(table) - 1:,}, and the {self.count:,} nodes of A are "
                f"{checks.a_few(self.known_as)}. Put the ids in the index with set_index; or if they are there "
                f"already, pass {name}.rename_axis('node'); or if {name} is in A's order, {name}.to_numpy()"
            )
        for label, column in table.items() if table.ndim == 2 else ():
            spans_ids = column.dtype.kind in "iu" and not column.hasnans and column.max() == self.count - 1
            if spans_ids and column.min() == 0 and column.is_unique and not column.is_monotonic_increasing:
                raise ValueError(
                    f"column {label!r} of {name} holds every id of A, and so does its default index. Pass "
                    f"{name}.set_index({label!r}); or if the index is right, {name}.rename_axis('node')"
                )


def _is_text_or_integers(ids: np.ndarray) -> bool:
    return ids.dtype == np.int64 or set(map(type, ids)) == {str}


def _find_text(ids: np.ndarray, keys: np.ndarray) -> np.ndarray:
    import pyarrow.compute  # slow to import

    among, wanted = (pyarrow.array(values).cast(pyarrow.large_string()) for values in (ids, keys))
    if among.equals(wanted):
        return np.arange(len(ids))
    return pyarrow.compute.index_in(wanted, among).fill_null(ABSENT).to_numpy().astype(np.int64)


def _find_integers(ids: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Ids that leave few gaps index a table directly. Others are sorted, and searched."""
    low = int(ids.min())
    high = int(ids.max())
    if high - low < 4 * len(ids):
        row_of = np.full(high - low + 1, ABSENT)
        row_of[ids - low] = np.arange(len(ids))
        rows = row_of[keys.clip(low, high) - low]
    else:
        by_id = np.argsort(ids)
        by_key = np.argsort(keys)  # searching in order stays in the cache
        rows = np.empty(len(keys), np.int64)
        rows[by_key] = by_id[np.searchsorted(ids[by_id], keys[by_key]).clip(max=len(ids) - 1)]
    return np.where(ids[rows] == keys, rows, ABSENT)


def _find_objects(ids: list[object], keys: list[object]) -> np.ndarray:
    row_of = dict(zip(ids, range(len(ids)), strict=True))
    return np.fromiter(map(row_of.get, keys, repeat(ABSENT)), np.int64, len(keys))
