"""Labels of any type, and the training and validation nodes."""

import warnings
from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from .. import checks
from ..graphs.index import NodeIndex, is_labelled_table

VAL_SHARE = 0.2  # of each class, when the caller gives no validation set
MANY_CLASSES = 20  # with no more values than this, whole numbers are never taken for measurements
SCATTERED = 10  # whole numbers that span this many times their count are no numbering of classes
FEW_CLASSES = 5  # and with no more than this, nor are fractions


def as_array(y: Any) -> np.ndarray:
    """Labels as an array. A list becomes objects, so that NaN and −1 among strings do not become strings.

    A masked label becomes None, and a tensor in a list its value: equal tensors would hash as different classes.
    """
    if isinstance(y, list | tuple | np.ma.MaskedArray):
        return np.fromiter((x.tolist() if hasattr(x, "ndim") and not np.isscalar(x) else x for x in y), object)
    if is_labelled_table(y) and y.ndim == 1 and y.hasnans and y.dtype.kind not in "fmM":
        return y.to_numpy(object)  # pandas would turn integers with gaps into floats
    y = checks.host(y)
    return y.astype(object) if y.dtype.kind == "T" else y  # NumPy's variable-width strings may hold None or NaN


def as_labels(y: object, nodes: int) -> np.ndarray:
    """A vector of labels from a vector or a single column. None of them is judged yet."""
    y = as_array(y)
    y = y[:, 0] if y.shape == (nodes, 1) else y
    if y.shape != (nodes,):
        raise ValueError(
            f"y must hold one label for each of the {nodes} nodes of A, not shape {y.shape}; use -1 for none, "
            "or give a dict of labels by node"
        )
    return y


def present(y: np.ndarray) -> np.ndarray:
    """Where `y` is not None, NaN, NaT or pandas' NA."""
    if y.dtype.kind != "O":
        return y == y
    return np.fromiter((not (x is None or type(x).__name__ == "NAType" or x != x) for x in y), bool, len(y))


def labelled(y: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
    """Where `y` has a label. −1 is none, unless it is one of `classes`.

    >>> labelled(np.array([0, -1, np.nan])).tolist(), labelled(np.array([0, -1]), classes=np.array([-1, 1])).tolist()
    ([True, False, False], [True, True])
    """
    found = present(y)
    if y.dtype.kind in "ifO" and (classes is None or -1 not in classes.tolist()):
        found[found] = y[found] != -1
    return found


def numbers_among(y: np.ndarray) -> np.ndarray:
    """The distinct values of `y`, sorted, if all that are present are real numbers. Otherwise, none."""
    if y.dtype.kind == "O":
        y = y[present(y)]
        if not all(issubclass(kind, Real) for kind in set(map(type, y))):
            return np.empty(0)
        return np.unique(y.astype(float))
    return np.unique(y[present(y)]) if y.dtype.kind in "iuf" else np.empty(0)


def on_a_signed_scale(values: np.ndarray) -> bool:
    """Whether −1 may be a class among these sorted numbers: they are signs, or they go on below −1."""
    return -1 in values and (values[0] < -1 or set(values.tolist()) <= {-1, 0, 1})


def refuse_measurements(values: np.ndarray, labels: int, nodes: int) -> None:
    """Ask if these distinct numbers, among so many `labels`, are too many or too scattered to be classes."""
    if len(values) <= FEW_CLASSES:
        return
    are_many = len(values) > MANY_CLASSES
    seldom_repeat = len(values) > labels / 2
    if (values != np.floor(values)).any():
        are_measurements = are_many or seldom_repeat
    else:  # the numbers of classes leave few gaps, even with one label each
        are_scattered = seldom_repeat and np.ptp(values) > SCATTERED * len(values)
        are_measurements = are_many and (are_scattered or len(values) > nodes / 2)
    if are_measurements:
        raise ValueError(
            f"y looks continuous: it has {len(values):,} different numbers ({checks.a_few(values, 3)}), and each "
            "would be a class. Put them in bins, as np.digitize does; or if they are classes, give them as text"
        )


def is_mask(nodes: np.ndarray, count: int) -> bool:
    """`count` zeros and ones are a mask, whatever their dtype."""
    return nodes.shape == (count,) and nodes.dtype.kind in "biuf" and bool(((nodes == 0) | (nodes == 1)).all())


def node_set(name: str, nodes: object, count: int) -> np.ndarray:
    """Indices or a mask, as indices in the order given."""
    nodes = checks.unmasked(name, sorted(nodes) if isinstance(nodes, Set) else nodes)
    if is_mask(nodes, count):
        return np.flatnonzero(nodes)
    if nodes.ndim != 1 or (nodes.dtype.kind not in "iu" and nodes.size):
        raise ValueError(
            f"{name} must be integer node indices or a mask of length {count}, not {nodes.dtype} {nodes.shape}"
        )
    nodes = checks.in_range(name, nodes, count)
    if nodes.size and (times := np.bincount(nodes)).max() > 1:
        raise ValueError(f"{name} repeats node {times.argmax()}; list each node once, or give a mask of length {count}")
    return nodes


def labelled_set(
    name: str, nodes: object, y: np.ndarray, classes: np.ndarray | None = None, index: NodeIndex | None = None
) -> np.ndarray:
    """Sorted indices of nodes that must all be labelled; None means all that are. −1 may be one of `classes`."""
    if nodes is None:
        return np.flatnonzero(labelled(y, classes))
    nodes = np.sort(node_set(name, nodes, len(y)))
    unlabelled = nodes[~labelled(y[nodes], classes)]
    if len(unlabelled):
        raise ValueError(
            f"{name} includes node {_named(unlabelled[0], index)}, whose y is -1, None or NaN; label it or leave it out"
        )
    return nodes


def _named(row: int, index: NodeIndex | None) -> str:
    """A node as its owner knows it, for a message."""
    return f"number {row}" if index is None or index.ids is None else checks.a_few(index.ids[[row]])


def known(
    y: np.ndarray, train: object, val: object, index: NodeIndex | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The sorted rows to learn from, and those of `val` if it is given. Given `train`, no other label is read.

    −1 means unlabelled. Among signs it may as well be a class, and then `train` must say which nodes are labelled.

    >>> known(np.array([2, -1, 0, 1]), None, [0])
    (array([2, 3]), array([0]))
    >>> known(np.array([-1, 1, 0, -1]), [0, 1], None)
    (array([0, 1]), None)
    """
    offered = y if train is None else y[node_set("train", train, len(y))]
    values = numbers_among(offered)
    refuse_measurements(values, int(labelled(offered).sum()) if len(values) else 0, len(y))
    signed = on_a_signed_scale(values)
    if signed and train is None:
        raise ValueError(
            f"y holds {checks.a_few(values)}, so -1 may be a class or may mean unlabelled. Name the labelled nodes "
            "with train=; any -1 among them is then a class. If -1 means unlabelled, that is train=y != -1"
        )
    classes = values if signed else None
    rows = labelled_set("train", train, y, classes, index)
    if train is None and y.dtype.kind in "OU" and "" in y[rows].tolist():
        raise ValueError(
            "y holds empty text, which may be a class or may mean unlabelled. Mark the unlabelled with None, or name "
            "the labelled nodes with train=, such as y != ''"
        )
    if y.dtype.kind == "U" and np.isin(y[rows], ["-1", "nan"]).any():
        warnings.warn(
            "y has the text '-1' or 'nan', which counts as a class; an array of strings turns -1 and NaN into text, "
            "so mark unlabelled nodes in y.astype(object)",
            stacklevel=5,
        )
    if val is None:
        return rows, None
    val = labelled_set("val", val, y, classes, index)
    shared = np.isin(rows, val)
    if shared.any() and train is not None:
        raise ValueError(
            f"train and val overlap, as at node {_named(rows[shared][0], index)}; put each node in at most one of them"
        )
    return rows[~shared], val


def encode(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's index among them."""
    if y.dtype.kind != "O":
        return np.unique(y, return_inverse=True)
    try:
        distinct = set(y)
    except TypeError as error:
        raise ValueError(
            "y must hold one hashable label for each node; for one-hot rows, pass y.argmax(axis=1)"
        ) from error
    try:
        classes = sorted(distinct)
    except TypeError:
        classes = sorted(distinct, key=repr)
    index = {label: i for i, label in enumerate(classes)}
    uniform = len({type(label) for label in classes}) == 1
    array = np.array(classes) if uniform and np.isscalar(classes[0]) else np.fromiter(classes, object)
    return array, np.array([index[label] for label in y], np.intp)


def folds(y: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold from 0 to `count` − 1 for each label, dealing out every class evenly.

    A class's only member is in no fold (−1), and so always trains.
    """
    codes = encode(y)[1]
    shuffled = rng.permutation(len(y))
    dealt = shuffled[np.argsort(codes[shuffled], kind="stable")]
    dealt = dealt[np.bincount(codes)[codes[dealt]] > 1]
    fold = np.full(len(y), -1)
    fold[dealt] = np.arange(len(dealt)) % count
    return fold


def split(
    y: np.ndarray, rows: np.ndarray, val: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The training and validation nodes, from what `known` gave. Without `val`, a fifth of each class validates."""
    if val is not None:
        return rows, val
    held = folds(y[rows], round(1 / VAL_SHARE), rng) == 0
    return rows[~held], rows[held]


def class_weights(class_weight: object, classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A weight for each of these labels; together they sum to 1."""
    if class_weight is None:
        weights = np.ones(len(codes))
    elif isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class; use {classes.tolist()}")
        weights = np.array([checks.number("class_weight", class_weight.get(c, 1)) for c in classes.tolist()])[codes]
    else:
        checks.choice("class_weight, if it is not None or a dict,", class_weight, ["balanced"])
        weights = 1 / np.bincount(codes)[codes]
    if not weights.any():
        raise ValueError("class_weight gives every training or validation label the weight 0; raise at least one")
    return weights / weights.sum()
