"""Tables with a row for each node: which column holds the ids, the labels and the features."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..data import tables
from .arrow import Strings, among, array, joined, matches, pa, pc, strings, without
from .graph import note_lookalikes, number_ids
from .numbers import ABSENT, NUMBER
from .options import BY_ID, InputError, Reading, listed, shown
from .table import Table

MANY_CLASSES = 10


class Labels(NamedTuple):
    """A label for each of some nodes, as `read_labels` gives them."""

    nodes: np.ndarray  # of str, each once
    values: np.ndarray  # of str, or None for an unlabelled node
    reading: Reading


class Features(NamedTuple):
    """A row of features for each node, as `read_features` gives them."""

    nodes: np.ndarray  # of str, each once
    values: Any  # [nodes, features]: an array, or a pyarrow.Table if there is text or an empty cell
    names: list[str] | None  # None if the file does not name them
    reading: Reading

    @property
    def columns(self) -> list[str]:
        """The names, or "1", "2" and so on if there are none."""
        return self.names or _numbered(self.values.shape[1])

    def select(self, names: Sequence[str]) -> "Features":
        """These columns, in this order, in any letter case."""
        try:
            places = tables.places(names, self.columns)
        except ValueError as error:
            absent = [name for name in names if name.casefold() not in map(str.casefold, self.columns)]
            raise InputError(f"{self.reading.file}: no column is named {shown(*absent)}. Add them.") from error
        values = self.values.select(places) if tables.is_table(self.values) else self.values[:, places]
        return self._replace(values=values, names=list(names))


def labels_of(table: Table) -> Labels:
    """The labels are in the column that an option or a name gives, or else in the only one beside the ids."""
    file = table.file
    label = table.choose("column", table.named("label"))
    node = _id_column(table, label)
    if label is None:
        rest = sorted(set(table.used) - {node, *table.named("index")})
        if len(rest) != 1:
            raise table.ask("it is not clear which column holds the labels", "column")
        label = rest[0]
    table.record({"id": node, "label": label})

    cells = table.text(label)
    missing = table.missing([label], cells.unique(), rf"{ABSENT}|-1(?:\.0)?", ("no label", "a class"))
    labelled = ~among(cells, strings(["", *missing.to_pylist()]))
    classes = cells.filter(labelled).unique()
    if len(classes) > max(MANY_CLASSES, labelled.sum() / 2):
        are_names = file.options.column is None and len(table.used) > 2 and len(classes) == len(cells)  # Gephi's Label
        if are_names or matches(classes, r"-?\d*[.,]\d*[1-9].*").mean() > 0.5:
            raise table.ask(f"column {table.name(label)} holds names or measurements, not classes", "column")
    note_lookalikes(file, "classes", classes)
    values = np.where(labelled, array(cells), None)  # type: ignore[call-overload]
    ids, rows = _one_row_each(table, node, [without(cells, ~labelled).fill_null("")], "labels")
    return Labels(ids, values[rows], file.reading)


def features_of(table: Table) -> Features:
    """The features are the columns that an option lists, or else all but the ids, labels and row numbers."""
    file = table.file
    node = _id_column(table, None)
    columns = [table.find("columns", name) for name in listed(file.options.columns)]
    if not columns:
        ignored = {j for j in table.named("label") if table.name(j).casefold() not in ("y", "category")}
        ignored |= {j for j in table.named("index") if table.names[j].casefold() != "index"}
        named = {j for j, name in enumerate(table.names) if name}  # an empty column may be a model's feature
        columns = sorted({*table.used, *named} - ignored)
    ignored = {node, *(table.find("ignore", name) for name in listed(file.options.ignore))}
    columns = [j for j in dict.fromkeys(columns) if j not in ignored]
    if not columns:
        raise table.error(0, "no column is left to hold features", "Add some, or leave the file out")
    table.record({"id": node}, columns)
    file.reading.columns["ignored"] = ",".join(map(table.name, sorted(set(table.used) - {node, *columns})))
    names = [table.name(j) for j in columns] if table.names else None
    if names and len(set(names)) < len(names):
        raise file.error(file.reading.header_line, "two columns have the same name", "Rename one")

    ids, rows = _one_row_each(table, node, [table.columns[j] for j in columns], "rows of features")
    if _are_plain_numbers(table, columns):  # then a wide table takes no call for each column
        values = table.numbers({j: table.columns[j] for j in columns}, "Correct it")
        return Features(ids, values.T[rows], names, file.reading)
    parts = _values(table, columns)
    if len(parts) != len(columns):  # lists were unpacked
        names = list(parts) if names and len(columns) > 1 else None
    if all(isinstance(part, np.ndarray) and not np.isnan(part).any() for part in parts.values()):
        return Features(ids, np.array(list(parts.values())).T[rows], names, file.reading)
    arrays = [pa.array(part, from_pandas=True) if isinstance(part, np.ndarray) else part for part in parts.values()]
    return Features(ids, pa.table(arrays, names or _numbered(len(parts))).take(rows), names, file.reading)


def _numbered(count: int) -> list[str]:
    return [str(j + 1) for j in range(count)]


def _id_column(table: Table, label: int | None) -> int:
    """The column of ids: by option, by name, or else the first."""
    if (node := table.choose("id", table.named("id") or table.named("name"))) is not None:
        return node
    others = [j for j in table.used if j != label]
    node, *rest = sorted(others, key=lambda j: table.name(j) != "__index_level_0__")  # pandas puts it last in Parquet
    if node not in table.named("index"):
        if table.file.kind == "features" and table.names:
            table.file.note(f"column {shown(table.name(node))} was taken for the ids, and is not a feature")
    elif len(table.used) > 2 and table.columns[node][:2].to_pylist() in (["0", "1"], ["1", "2"]):  # ids, or row numbers
        cells = table.columns[rest[0]]
        if len(cells.unique()) == len(cells) and not matches(cells, r"-?\d*[.,]\d+").any():
            raise table.ask(f"the ids may be in column 1 or in column {table.name(rest[0])}", "id")
    return node


def _values(table: Table, columns: list[int]) -> dict[str, np.ndarray | Strings]:
    """Each column as floats with NaN for an empty cell, or as text with null. One of lists gives several."""
    flag = table.file.flag
    remedy = f"Correct it, or pass {flag('ignore')} with the column or {flag('missing')} with the cell"
    missing = strings(["", *listed(table.file.options.missing)])
    parts: dict[int, dict[str, np.ndarray | Strings]] = {}
    numeric = {}
    for j in columns:
        cells = table.columns[j]
        if _are_plain_numbers(table, [j]):
            numeric[j] = cells
            continue
        is_empty = among(cells, missing)
        filled = without(cells, is_empty | matches(cells, ABSENT))
        given = filled.drop_null()
        others = given.filter(~matches(given, NUMBER))
        are_mistakes = 5 * len(others) <= len(given) and len(given.unique()) > MANY_CLASSES  # and no categories
        if len(others) and matches(others, rf"\[? *(?:{NUMBER} *, *)+{NUMBER} *\]?").all():
            parts[j] = _unpacked(table, j, remedy)
        elif are_mistakes or not len(others):
            numeric[j] = filled
        else:
            note_lookalikes(table.file, f"values of {shown(table.name(j))}", others.unique())
            parts[j] = {table.name(j): without(table.text(j), is_empty)}
    for j, values in zip(numeric, table.numbers(numeric, remedy), strict=True):
        parts[j] = {table.name(j): values}
    return {name: values for j in columns for name, values in parts[j].items()}


def _are_plain_numbers(table: Table, columns: list[int]) -> bool:
    with suppress(pa.ArrowInvalid):
        values = joined(table.columns[j] for j in columns).cast(pa.float64())
        return table.file.options.missing is None and not pc.any(pc.is_nan(values)).as_py()
    return False


def _unpacked(table: Table, j: int, remedy: str) -> dict[str, np.ndarray]:
    """A column of lists such as 0,1,0, as WebKB has."""
    lists = pc.split_pattern(pc.utf8_trim(table.columns[j], "[]"), ",")
    sizes = array(pc.list_value_length(lists))
    if (odd := sizes != sizes[0]).any():
        cause = f"there are {sizes[odd.argmax()]} features, but line {table.lines[0]} has {sizes[0]}"
        raise table.error(odd.argmax(), cause, f"Give every node as many, or see {table.file.flag('ignore')}")
    values = table.numbers({j: pc.utf8_trim_whitespace(pc.list_flatten(lists))}, remedy, int(sizes[0]))
    return {f"{table.name(j)}[{i}]": part for i, part in enumerate(values.reshape(len(sizes), -1).T)}


def _one_row_each(table: Table, column: int, values: list[Strings], what: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and a row for each. A node may come twice only with the same values."""
    ids, (codes,) = number_ids(table.ids(column))
    rows = np.unique(codes, return_index=True)[1]
    repeats = np.delete(np.arange(len(codes)), rows)
    firsts = rows[codes[repeats]]
    for cells in values if len(repeats) else []:
        if (differs := array(pc.not_equal(cells.take(repeats), cells.take(firsts)))).any():
            row = repeats[differs.argmax()]
            cause = f"node {shown(ids[codes[row]])} has two different {what}, here and on line"
            remedy = f"Keep one, or name the column of ids with {table.file.flag('id')}. {BY_ID}"
            raise table.error(row, f"{cause} {table.lines[firsts[differs.argmax()]]}", remedy)
    if len(repeats):
        table.file.note(f"a node comes again, with the same values, in {len(repeats):,} of the rows")
    return array(ids), rows
