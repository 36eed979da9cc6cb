"""An estimator's arguments, checked and lined up by row, and what a model remembers so as to take them again."""

import warnings
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..data import ids, labels, tables
from ..data.tables import Columns
from ..graphs import intake, matrices
from ..graphs.index import NodeIndex, as_ids
from .architecture import Architecture
from .features import Features, as_dense
from .identity import Fingerprint, OtherFeatures


@dataclass(frozen=True, eq=False)
class ForFit:
    """The arguments of `fit`. Row i of `A`, `X` and `y` is node i of `nodes`, and `train` and `val` hold rows."""

    A: sp.csr_array
    nodes: NodeIndex
    X: Features
    columns: Columns | None  # None if no X was given
    feature_names: list[str] | None
    y: np.ndarray  # empty for links, as is `train`
    train: np.ndarray
    val: np.ndarray | None  # None if it was not given
    reading: dict[str, Any] | None  # how the files were read, if A comes from files


@dataclass(frozen=True, eq=False)
class ForModel:
    """A graph and its features, as a fitted model takes them."""

    A: sp.csr_array
    nodes: NodeIndex
    X: Features
    fitted_rows: np.ndarray | None  # see `fitted_rows`


class Fitted(Protocol):
    """The attributes of a model that `remember` sets and `for_model` reads."""

    architecture_: Architecture
    columns_: Columns | None
    feature_names_: list[str] | None
    fingerprint_: Fingerprint | None
    node_ids_: Any
    reading_: dict[str, Any] | None


UNLABELLED = object()  # the `y` of a task that has no labels for nodes


def for_fit(
    A: Any, X: Any, self_loops: str, stay: bool = False, y: object = UNLABELLED, train: Any = None, val: Any = None
) -> ForFit:
    """Check the arguments of `fit`, join them by id, and decide how a table of features becomes numbers."""
    adjacency = matrices.graph(A, self_loops, stay)
    nodes = intake.nodes(A)
    if y is UNLABELLED:
        by_row = train = np.empty(0, np.int64)
    else:
        ids.refuse_two_orders(X, y, nodes)
        by_row = ids.labels(y, nodes)
        train, val = labels.known(by_row, ids.node_set("train", train, nodes), ids.node_set("val", val, nodes), nodes)

    X = nodes.aligned("X", X)
    names = tables.names(X)
    if X is None:
        columns = None
    elif tables.is_table(X):
        labelled = train if val is None else np.concatenate([train, val])
        table = _read_table(X, nodes.count)
        leaks = tables.copies_of_labels(table, by_row[labelled], labelled)
        X, columns, names = _fit_table(table, names, leaks, nodes.count)
    else:
        X = checked_features(X, nodes.count)
        columns = Columns(tables.means(X).reshape(-1))
    return ForFit(adjacency, nodes, X, columns, names, by_row, train, val, getattr(A, "recipes", None))


def remember(model: Fitted, data: ForFit, knows_nodes: bool, by_features: bool = False) -> None:
    """Keep what prediction needs. A model that `knows_nodes` has something, such as a vector, for particular nodes.

    One that knows them `by_features` too takes the same edges with unrelated features for another graph.
    """
    model.columns_ = data.columns
    model.feature_names_ = data.feature_names
    model.node_ids_ = data.nodes.ids.copy() if knows_nodes and data.nodes.ids is not None else None
    model.reading_ = data.reading
    model.fingerprint_ = Fingerprint.of(data.A, data.X if by_features else None) if knows_nodes else None


def for_model(model: Fitted, A: object, X: object) -> ForModel:
    """Check the arguments of a prediction, treat the features as in the fit, and find the nodes that `model` knows."""
    adjacency = matrices.graph(A, model.architecture_.self_loops, stay=True)
    nodes = intake.nodes(A)
    X = _features_as_fitted(model, nodes.aligned("X", X), nodes.count)
    rows = fitted_rows(model, adjacency, nodes)
    if rows is not None and model.fingerprint_ is not None and not model.fingerprint_.has_features(X, rows):
        rows = None
        warnings.warn(
            "the graph has the edges of the fit, but its features are unrelated to those of the fit, so it counts as "
            "another graph and the known labels are not used. If the nodes are the same, fit again on these features",
            OtherFeatures,
            stacklevel=4,
        )
    return ForModel(adjacency, nodes, X, rows)


def fitted_rows(model: Fitted, A: sp.csr_array, nodes: NodeIndex) -> np.ndarray | None:
    """The row that each node had in the fit, or −1, by the edges alone. None for another graph or no nodes."""
    if model.fingerprint_ is None:
        return None
    fitted_ids = None if model.node_ids_ is None else as_ids(model.node_ids_)
    if fitted_ids is not None and len(fitted_ids) != model.fingerprint_.count:
        raise ValueError(f"node_ids_ has {len(fitted_ids):,} entries, not {model.fingerprint_.count:,}")
    return model.fingerprint_.fitted_rows(A, nodes, fitted_ids)


def checked_features(X: Any, nodes: int) -> Features:
    """X as a dense array that may be the caller's, or as a canonical sparse copy, where it was. None stays None."""
    if X is None:
        return None
    X = checks.matrix("X", X, stay=True)
    _require_shape(X.shape, nodes)
    if checks.is_sparse(X):
        X = checks.canonical(X, np.result_type(X.dtype, np.float32))
    checks.finite("X", [float(X.min()), float(X.max())])
    return X


def _require_shape(shape: tuple[int, ...], nodes: int) -> None:
    if shape[0] != nodes or 0 in shape:
        raise ValueError(
            f"X must have a row for each of the {nodes} nodes of A and a column or more, not shape {shape}"
        )


def _read_table(X: Any, nodes: int) -> list[tables.Column]:
    _require_shape(X.shape, nodes)
    return tables.read(X)


def _fit_table(
    table: list[tables.Column], names: list[str] | None, leaks: list[int], nodes: int
) -> tuple[Features, Columns, list[str] | None]:
    """The table as numbers, how it became so, and the names of the columns that are used."""
    used, columns = tables.fit(table, names, leaks)
    if len(used) < len(table):
        left_out = "; ".join(note for note in columns.notes if note.startswith("columns left out"))
        if names is None:
            raise ValueError(f"{left_out}; to find the others again, X needs a name of its own for each column")
        warnings.warn(left_out, tables.ColumnsLeftOut, stacklevel=5)
    X = checked_features(columns.numbers(table, used, names), nodes) if used else None
    return X, columns, names and [names[place] for place in used]


def _features_as_fitted(model: Fitted, X: Any, nodes: int) -> Features:
    columns = model.columns_
    if columns is not None and not columns.count:  # every column was left out
        return None
    if X is None and columns is None:
        return None
    if X is None or columns is None:
        raise _other_features(columns)
    if not tables.is_table(X):
        X = checked_features(X, nodes)
        if X.shape[1] != columns.count:
            raise _other_features(columns)
        if not (columns.flagged or columns.categories):
            return X
        X = checks.host(as_dense(X))
    table = _read_table(X, nodes)
    names = tables.names(X)
    if names and model.feature_names_:
        places = tables.places(list(model.feature_names_), names)
    elif len(table) == columns.count:
        places = list(range(columns.count))
    else:
        raise _other_features(columns)
    return checked_features(columns.numbers(table, places, names), nodes)


def _other_features(columns: Columns | None) -> ValueError:
    wanted = "X=None" if columns is None else f"an X with {columns.count} columns"
    return ValueError(f"this model was fitted with {wanted}, and needs the same to predict")
