"""Labels and features, which have a row for each node, and their join with a graph by id."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..data import tables
from .arrow import Strings, among, array, matches, pa, pc, strings
from .formats import as_text
from .graph import Graph, note_lookalikes, number_ids
from .numbers import ABSENT, NUMBER
from .options import BY_ID, InputError, Reading, listed, shown
from .table import Table

MANY_CLASSES = 10


class Labels(NamedTuple):
    """What `read_labels` gives."""

    nodes: np.ndarray  # of str, each once
    values: np.ndarray  # of str, or None for an unlabelled node
    reading: Reading


class Features(NamedTuple):
    """What `read_features` gives."""

    nodes: np.ndarray  # of str, each once
    values: Any  # [nodes, features]: an array, or a pyarrow.Table if there is text or an empty cell
    names: list[str] | None  # None if the file does not name them
    reading: Reading

    def select(self, names: Sequence[str]) -> "Features":
        """These columns, in this order, in any letter case. Columns with no name are "1", "2" and so on."""
        try:
            places = tables.places(names, self.names or _numbered(self.values.shape[1]))
        except ValueError as error:
            absent = [name for name in names if name.casefold() not in map(str.casefold, self.names or [])]
            raise InputError(f"{self.reading.file}: no column is named {shown(*absent)}. Add them.") from error
        values = self.values.select(places) if tables.is_table(self.values) else self.values[:, places]
        return self._replace(values=values, names=list(names))


class Joined(NamedTuple):
    """What `join` gives. Row i of each array belongs to `nodes[i]`."""

    adjacency: sp.csr_array
    nodes: np.ndarray
    X: Any  # as `Features.values`, or None
    y: np.ndarray | None
    feature_names: list[str] | None
    notes: list[str]  # those of every file, and of the join
    recipes: dict[str, Any]  # how the edges and features were read, fit for JSON


def labels_of(table: Table) -> Labels:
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
        if matches(classes, r"-?\d*[.,]\d*[1-9].*").mean() > 0.5:
            raise table.error(0, f"column {table.name(label)} holds measurements", "Group them into classes")
        if file.options.column is None and len(table.used) > 2 and len(classes) == len(cells):  # Gephi's Label
            raise table.ask(f"column {table.name(label)} differs on every row, so it holds no classes", "column")
    note_lookalikes(file, "classes", classes)
    values = np.where(labelled, array(cells), None)  # type: ignore[call-overload]
    ids, rows = _one_row_each(table, node, [pc.if_else(labelled, cells, "")], "labels")
    return Labels(ids, values[rows], file.reading)


def features_of(table: Table) -> Features:
    file = table.file
    node = _id_column(table, None)
    columns = [table.find("columns", name) for name in listed(file.options.columns)]
    if not columns:
        ignored = {j for j in table.named("label") if table.name(j).casefold() not in ("y", "category")}
        ignored |= {j for j in table.named("index") if table.names[j].casefold() != "index"}
        columns = [
            j
            for j in range(len(table.columns))
            if j not in ignored and (j in table.used or table.name(j) in table.names)
        ]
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
    parts = _values(table, columns)
    if len(parts) != len(columns):  # lists were unpacked
        names = list(parts) if names and len(columns) > 1 else None
    if all(isinstance(part, np.ndarray) and not np.isnan(part).any() for part in parts.values()):
        return Features(ids, np.column_stack(list(parts.values()))[rows], names, file.reading)
    arrays = [pa.array(part, from_pandas=True) if isinstance(part, np.ndarray) else part for part in parts.values()]
    return Features(ids, pa.table(arrays, names or _numbered(len(parts))).take(rows), names, file.reading)


def join(graph: Graph, labels: Labels | None = None, features: Features | None = None) -> Joined:
    """Line up a graph, labels and features by id.

    Named features are sorted by name, so that neither the row order nor the column order of any file changes the
    result. Features that only repeat the labels are left out, with a note.

    Parameters
    ----------
    graph : Graph
        A node that it lacks is added to it, isolated.
    labels : Labels, optional
        Nodes may lack one.
    features : Features, optional
        Every node needs a row.

    Returns
    -------
    Joined
        `.adjacency` [n, n], `.nodes` [n], `.X` [n, features], `.y` [n], `.feature_names` and `.notes`.

    Examples
    --------
    >>> from magnet_ref.files import read_graph
    >>> labels = Labels(np.array(["b", "c"], object), np.array(["red", "blue"], object), Reading("labels"))
    >>> data = join(read_graph([("b", "a")]), labels)
    >>> data.nodes.tolist(), data.y.tolist()
    (['a', 'b', 'c'], [None, 'red', 'blue'])
    """
    ids, places = number_ids(*(as_text([] if part is None else part.nodes) for part in (graph, labels, features)))
    nodes = array(ids)
    if graph.reading.format == "networkx":  # its own ids come first, in their order
        if len(np.unique(places[0])) < len(graph.nodes):
            raise InputError(f"{graph.reading.file}: two nodes read the same as text, as 7 and '7' do. Relabel them.")
        added = np.delete(np.arange(len(nodes)), places[0])
        nodes = np.concatenate([graph.nodes, nodes[added]]) if len(added) else graph.nodes
        position = np.argsort(np.r_[places[0], added])
        places = [position[place] for place in places]

    notes = list(graph.reading.notes)
    for kind, part, place in zip(("labels", "features"), (labels, features), places[1:], strict=True):
        if part is None:
            continue
        new = part.nodes[~np.isin(place, places[0])]
        if len(new) == len(place):
            cause = f"its ids ({shown(*new[:3])}) have none in common with {graph.reading.file}"
            remedy = f"Ids are text, so spell them alike, or name their column with --{kind}-id. {BY_ID}"
            raise InputError(f"{part.reading.file}: {cause} ({shown(*graph.nodes[:3])}). {remedy}.")
        notes += part.reading.notes
        if len(new):
            which = f"{len(new):,} of the nodes: {shown(*new[:9])}"
            notes.append(f"{part.reading.file}: isolated, as not in the graph, {which}")

    edges = graph.adjacency.tocoo()
    A = checks.canonical(sp.coo_array((edges.data, (places[0][edges.row], places[0][edges.col])), (len(nodes),) * 2))
    y = None
    if labels is not None:
        y = np.full(len(nodes), None, object)
        y[places[1]] = labels.values
    if features is None:
        return Joined(A, nodes, None, y, None, notes, graph.recipes)

    if len(lacking := np.delete(nodes, places[2])):
        cause = f"there is no row for {len(lacking):,} of the nodes: {shown(*lacking[:9])}"
        raise InputError(f"{features.reading.file}: {cause}. Add their features, or leave the file out.")
    rows = places[2].argsort()
    features = features._replace(
        values=features.values.take(rows) if tables.is_table(features.values) else features.values[rows]
    )
    if features.names:
        features = features.select(sorted(features.names, key=lambda name: (name.casefold(), name)))
    if labels is not None and y is not None and not sp.issparse(features.values):
        features = _without_labels(features, labels, y, notes)
    X = features.values if features.values.shape[1] else None
    return Joined(A, nodes, X, y, features.names or None, notes, graph.recipes | {"features": features.reading.recipe})


def _without_labels(features: Features, labels: Labels, y: np.ndarray, notes: list[str]) -> Features:
    """The features without the column that the labels came from, and without any that spell the labels out."""
    file = features.reading.file
    names = features.names or _numbered(features.values.shape[1])
    known = np.flatnonzero(y.astype(bool))
    columns = tables.read(features.values)
    copies = {names[j] for j in tables.copies_of_labels(columns, y[known], known)}
    if os.path.realpath(labels.reading.file) == os.path.realpath(file):
        column = labels.reading.columns["label"]
        if features.names:
            copies |= {column} & set(names)
        elif not copies and column not in features.reading.columns["ignored"].split(","):
            raise InputError(
                f"{file}: column {column} holds the labels, not a feature. Pass --features-ignore {column}."
            )
    if copies:
        notes.append(f"{file}: features left out, as they repeat the labels: {shown(*sorted(copies))}")
        return features.select([name for name in names if name not in copies])
    with suppress(ValueError):  # with so few labels, it may be luck
        numbers = y[known].astype(float)
        for name, cells in zip(names, columns, strict=True):
            if len(known) and isinstance(cells, np.ndarray) and (cells[known] == numbers).all():
                notes.append(f"{file}: feature {shown(name)} equals the labels. See --features-ignore")
                break
    return features


def _numbered(count: int) -> list[str]:
    return [str(j + 1) for j in range(count)]


def _id_column(table: Table, label: int | None) -> int:
    """The column of ids: by option, by name, or else the first."""
    if (node := table.choose("id", table.named("id") or table.named("name"))) is not None:
        return node
    node, *rest = (j for j in table.used if j != label)
    if node not in table.named("index"):
        if table.file.kind == "features" and table.names:
            table.file.note(f"column {shown(table.name(node))} was taken for the ids, and is not a feature")
    elif len(table.used) > 2 and table.counts_rows(node):  # pandas' index may be the ids, or count rows beside them
        cells = table.columns[rest[0]]
        if len(cells.unique()) == len(cells) and not matches(cells, r"-?\d*[.,]\d+").any():
            raise table.ask(f"the ids may be in column 1 or in column {table.name(rest[0])}", "id")
    return node


def _values(table: Table, columns: list[int]) -> dict[str, np.ndarray | Strings]:
    """Each column as floats with NaN for an empty cell, or as text with null. One of lists gives several."""
    remedy = (
        f"Correct it, or pass {table.file.flag('ignore')} with the column or {table.file.flag('missing')} with the cell"
    )
    missing = strings(["", *listed(table.file.options.missing)])
    parts: dict[int, dict[str, np.ndarray | Strings]] = {}
    numeric = {}
    for j in columns:
        cells = table.columns[j]
        if table.file.options.missing is None and _are_plain_numbers(cells):
            numeric[j] = cells
            continue
        cells = pc.if_else(among(cells, missing), None, cells)
        filled = pc.if_else(matches(cells.fill_null(""), ABSENT), None, cells)
        given = filled.drop_null()
        others = given.filter(~matches(given, NUMBER))
        if len(others) and matches(others, rf"\[? *(?:{NUMBER} *, *)+{NUMBER} *\]?").any():
            parts[j] = _unpacked(table, j, remedy)
        elif not len(others) or (5 * len(others) <= len(given) and len(given.unique()) > MANY_CLASSES):
            # a few words among many numbers are mistakes, not categories
            numeric[j] = filled
        else:
            note_lookalikes(table.file, f"values of {shown(table.name(j))}", others.unique())
            parts[j] = {table.name(j): pc.if_else(cells.is_null(), None, table.text(j))}
    for j, values in zip(numeric, table.numbers(numeric, remedy), strict=True):
        parts[j] = {table.name(j): values}
    return {name: values for j in columns for name, values in parts[j].items()}


def _are_plain_numbers(cells: Strings) -> bool:
    with suppress(pa.ArrowInvalid):
        return not pc.any(pc.is_nan(cells.cast(pa.float64()))).as_py()
    return False


def _unpacked(table: Table, j: int, remedy: str) -> dict[str, np.ndarray]:
    """A column of lists such as 0,1,0, as WebKB has."""
    lists = pc.split_pattern(pc.utf8_trim(table.columns[j], "[]"), ",")
    sizes = array(pc.list_value_length(lists))
    if (odd := sizes != sizes[0]).any():
        cause = f"there are {sizes[odd.argmax()]} features, but line {table.lines[0]} has {sizes[0]}"
        raise table.error(odd.argmax(), cause, "Give every node as many")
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
