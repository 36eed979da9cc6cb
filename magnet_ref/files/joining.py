"""A graph, its labels and its features, lined up by id."""

import os
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..data import tables
from .arrow import array, as_text
from .graph import Graph, number_ids
from .nodes import Features, Labels
from .options import BY_ID, InputError, shown


class Joined(NamedTuple):
    """What `join` gives. Row i of each array belongs to `nodes[i]`."""

    adjacency: sp.csr_array
    nodes: np.ndarray
    X: Any  # as `Features.values`, or None
    y: np.ndarray | None
    feature_names: list[str] | None
    notes: list[str]  # those of every file, and of the join
    recipes: dict[str, Any]  # how the edges and features were read, fit for JSON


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
    >>> from magnet_ref.files import Reading, read_graph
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
    values = features.values.take(rows) if tables.is_table(features.values) else features.values[rows]
    features = features._replace(values=values)
    if features.names:
        features = features.select(sorted(features.names, key=lambda name: (name.casefold(), name)))
    if labels is not None and y is not None and not sp.issparse(features.values):
        features = _without_labels(features, labels, y, notes)
    X = features.values if features.values.shape[1] else None
    return Joined(A, nodes, X, y, features.names or None, notes, graph.recipes | {"features": features.reading.recipe})


def _without_labels(features: Features, labels: Labels, y: np.ndarray, notes: list[str]) -> Features:
    """The features without the column that the labels came from, and without any that spell the labels out."""
    file = features.reading.file
    names = features.columns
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
