"""Labels and features, which have a row for each node, and their join with a graph by id."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..atomic import FilePath
from .arrow import Strings, among, array, matches, pc, strings
from .graph import Graph, note_lookalikes, number_ids
from .layout import read_table
from .numbers import ABSENT, NUMBER, parse_numbers
from .options import BY_ID, Input, InputError, Reading, shown
from .table import Table
from .text import decode, read_bytes, trimmed

Ids = Sequence[str] | np.ndarray


class Labels(NamedTuple):
    nodes: np.ndarray  # of str, each once
    values: np.ndarray  # of str, or None for an unlabelled node
    reading: Reading


class Features(NamedTuple):
    nodes: np.ndarray  # of str, each once
    values: np.ndarray  # [nodes, features]
    names: list[str] | None  # None if the file does not name them
    reading: Reading

    def select(self, names: Sequence[str]) -> "Features":
        """These columns, in this order, as a model that was fitted on them needs. Letter case does not matter."""
        places = {fold(name): j for fold in (str.casefold, str) for j, name in enumerate(self.names or [])}
        found = [places.get(name, places.get(name.casefold(), -1)) for name in names]
        if absent := [name for name, j in zip(names, found, strict=True) if j < 0]:
            raise InputError(f"{self.reading.file}: no column is named {shown(*absent)}. Add them, with a header.")
        return self._replace(values=self.values[:, found], names=list(names))


class Joined(NamedTuple):
    """Row i of each array belongs to `nodes[i]`."""

    adjacency: sp.csr_array
    nodes: np.ndarray
    X: np.ndarray | None
    y: np.ndarray | None
    feature_names: list[str] | None
    notes: list[str]  # those of every file, and of the join
    recipes: dict[str, Any]  # how the edges and features were read, fit for JSON


def read_labels(path: FilePath, nodes: Ids = (), **options: Any) -> Labels:
    """Read a table of ids and labels. An empty label means unlabelled. `nodes`, the graph's, help to spot a header.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "labels.csv").write_text("Label;Node\\nred;b\\n;a\\n")
    ...     read_labels(f"{folder}/labels.csv").values.tolist()
    [None, 'red']
    """
    file = Input(path, "labels", options)
    table = read_table(file, decode(file, read_bytes(file, path)), nodes)
    label = table.choose("column", "label")
    node = _id_column(table, label)
    if label is None:
        rest = sorted(set(table.used) - {node, *table.named("index")})
        if len(rest) != 1:
            raise table.ask("it is not clear which column holds the labels", "column")
        label = rest[0]
    table.record({"id": node, "label": label})
    cells, flag = table.text(label), file.flag("missing")
    if file.options.missing is None:
        for row in np.flatnonzero(matches(cells, rf"{ABSENT}|-1(?:\.0)?"))[:1]:
            remedy = f"Pass {flag}='{cells[row]}' if it means unlabelled, or {flag}='' if it is a class"
            raise table.error(row, f"{shown(cells[row])} may be a class or a missing label", remedy)
    labelled = ~among(cells, strings(["", *_listed(file.options.missing)]))
    classes = cells.filter(labelled).unique()
    if file.options.column is None and len(table.used) > 2 and len(classes) == len(cells) > 10:  # Gephi's Label
        raise table.ask(f"column {table.name(label)} differs on every row, so it holds no classes", "column")
    note_lookalikes(file, "classes", classes)
    values = np.where(labelled, array(cells), None)  # type: ignore[call-overload]
    ids, rows = _one_row_each(table, node, values[:, None], "labels")
    return Labels(ids, values[rows], file.reading)


def read_features(path: FilePath, nodes: Ids = (), **options: Any) -> Features:
    """Read a table of ids and numbers. A column named `label` or `class` is never a feature.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "features.csv").write_text("id;age;label\\na;1,5;red\\n")
    ...     features = read_features(f"{folder}/features.csv")
    >>> features.names, features.values.tolist()
    (['age'], [[1.5]])
    """
    file = Input(path, "features", options)
    table = read_table(file, decode(file, read_bytes(file, path)), nodes)
    node = _id_column(table, None)
    ignored = {node, *(table.find("ignore", name) for name in _listed(file.options.ignore))}
    ignored |= {j for j in table.named("label") if table.name(j).casefold() not in ("y", "category")}
    ignored |= {j for j in table.named("index") if table.names[j] in ("", "Unnamed: 0")}
    columns = [j for j in table.used if j not in ignored]
    if not columns:
        raise table.error(0, "no column is left to hold features", "Add columns of numbers, or leave the file out")
    table.record({"id": node}, *columns)
    file.reading.columns["ignored"] = ",".join(map(table.name, sorted(ignored - {node})))
    remedy = f"Give every node a number there, or leave the column out with {file.flag('ignore')}"
    values, names = _packed(table, columns, remedy), None
    if values is None:
        values, names = table.numbers(columns, remedy), [table.name(j) for j in columns] if table.names else None
    if names and len(set(names)) < len(names):
        raise file.error(file.reading.header_line, "two columns have the same name", "Rename one")
    ids, rows = _one_row_each(table, node, values, "rows of features")
    return Features(ids, values[rows], names, file.reading)


def join(graph: Graph, labels: Labels | None = None, features: Features | None = None) -> Joined:
    """Line up a graph, labels and features by id. A node that the graph lacks is added to it, isolated.

    Nodes may lack a label, but none may lack features. Named features are sorted by name, so that neither the row
    order nor the column order of any file changes the result.

    >>> from magnet_ref.files import read_graph
    >>> labels = Labels(np.array(["b", "c"], object), np.array(["red", "blue"], object), Reading("labels"))
    >>> data = join(read_graph([("b", "a")]), labels)
    >>> data.nodes.tolist(), data.y.tolist()
    (['a', 'b', 'c'], [None, 'red', 'blue'])
    """
    parts = [graph, labels, features]
    ids, places = number_ids(*(strings([] if part is None else part.nodes) for part in parts))
    nodes, notes = array(ids), list(graph.reading.notes)
    for part, place in zip((labels, features), places[1:], strict=True):
        if part is not None:
            name, new = part.reading.file, part.nodes[~np.isin(place, places[0])]
            if len(new) == len(place):
                cause = f"its ids ({shown(*new[:3])}) have none in common with {graph.reading.file}"
                flag = "--labels-id" if part is labels else "--features-id"
                remedy = f"Ids are text, so spell them alike, or name their column with {flag}. {BY_ID}"
                raise InputError(f"{name}: {cause} ({shown(*graph.nodes[:3])}). {remedy}.")
            notes += part.reading.notes
            if len(new):
                notes.append(f"{name}: isolated, as not in the graph, {len(new):,} of the nodes: {shown(*new[:9])}")
    A, X, y, names = graph.adjacency.tocoo(), None, None, None
    A = checks.canonical(sp.coo_array((A.data, (places[0][A.row], places[0][A.col])), shape=(len(nodes),) * 2))
    if labels is not None:
        y = np.full(len(nodes), None, object)
        y[places[1]] = labels.values
    if features is not None:
        if len(lacking := np.delete(nodes, places[2])):
            cause = f"there is no row for {len(lacking):,} of the nodes: {shown(*lacking[:9])}"
            raise InputError(f"{features.reading.file}: {cause}. Add their features, or leave the file out.")
        if labels is not None and os.path.realpath(labels.reading.file) == os.path.realpath(features.reading.file):
            column = labels.reading.columns["label"]
            if column not in features.reading.columns["ignored"].split(","):
                cause = f"column {column} holds the labels, so it cannot be a feature"
                raise InputError(f"{features.reading.file}: {cause}. Pass --features-ignore {column}.")
        if features.names:
            names = sorted(features.names, key=lambda name: (name.casefold(), name))
            features = features.select(names)
        X = features.values[places[2].argsort()]
        for j in [] if y is None else _copies_of_labels(X, y)[:1]:
            column = shown(names[j]) if names else f"number {j + 1}"
            notes.append(f"{features.reading.file}: feature {column} equals the labels. See --features-ignore")
    recipes = {"edges": graph.reading.recipe, "features": features.reading.recipe if features else {}}
    return Joined(A, nodes, X, y, names, notes, recipes)


def _copies_of_labels(X: np.ndarray, y: np.ndarray) -> list[int]:
    """The columns that hold every known label as a number, and so would make any accuracy meaningless."""
    known = np.flatnonzero(y.astype(bool))
    if sp.issparse(X) or not len(known) or not matches(strings(y[known]), r"-?[0-9]+(?:\.[0-9]+)?").all():
        return []
    return np.flatnonzero((X[known] == y[known, None].astype(float)).all(axis=0)).tolist()


def _listed(values: Any) -> list[str]:
    """An option's values, given as a list, or as text with commas."""
    values = [] if values is None else values if isinstance(values, list | tuple) else str(values).split(",")
    return [text for value in values if (text := str(value).strip())]


def _id_column(table: Table, label: int | None) -> int:
    """The column of ids: by option, by name, or else the first."""
    if (node := table.choose("id", "id", "name")) is not None:
        return node
    node, *rest = (j for j in table.used if j != label)
    if rest and node in table.named("index") and (table.counts_rows(node) or table.counts_rows(node, 1)):
        cells = table.column(rest[0])  # pandas' unnamed index may be the ids, or only count rows beside them
        if len(table.used) > 2 and len(cells.unique()) == len(cells) and not matches(cells, r"-?\d*[.,]\d+").any():
            raise table.ask(f"the ids may be in column 1 or in column {table.name(rest[0])}", "id")
    if table.file.kind == "features" and table.names and node not in table.named("index"):
        table.file.note(f"column {shown(table.name(node))} was taken for the ids, and is not a feature")
    return node


def _packed(table: Table, columns: list[int], remedy: str) -> np.ndarray | None:
    """The features, if one column holds them all as lists such as 0,1,0, as WebKB's does."""
    cells: Strings = table.column(columns[0])
    if len(columns) > 1 or not matches(cells, f"(?:{NUMBER} *, *){{2,}}{NUMBER}").any():
        return None
    if matches(cells, r"-?\d{1,3}(?:,\d{3})*(?:\.\d+)?").all():  # grouped thousands
        return None
    lists = pc.split_pattern(cells, ",")
    sizes = np.diff(array(lists.offsets))
    for row in np.flatnonzero(sizes != sizes[0])[:1]:
        raise table.error(row, f"there are {sizes[row]} features, but line {table.lines[0]} has {sizes[0]}", remedy)

    def place(cell: int) -> tuple[int, str]:
        return int(table.lines[cell // sizes[0]]), table.name(columns[0])

    return parse_numbers(table.file, trimmed(lists.flatten()), place, remedy).reshape(len(cells), -1)


def _one_row_each(table: Table, column: int, values: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and a row for each. A node may come twice only with the same values."""
    ids, (codes,) = number_ids(table.ids(column))
    rows = np.unique(codes, return_index=True)[1]
    repeats = np.delete(np.arange(len(codes)), rows)
    for row in repeats[(values[repeats] != values[rows[codes[repeats]]]).any(axis=1)][:1]:
        cause = (
            f"node {shown(ids[codes[row]])} has two different {what}, here and on line {table.lines[rows[codes[row]]]}"
        )
        remedy = f"Keep one, or name the column of ids with {table.file.flag('id')}"
        raise table.error(row, cause, remedy if table.named("id") else f"{remedy}. {BY_ID}")
    if repeats.size:
        table.file.note(f"a node comes again, with the same values, in {repeats.size:,} of the rows")
    return array(ids), rows
