"""Labels of any type, and the training and validation nodes."""

import warnings
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from .. import checks
from ..backends import to_host

VAL_SHARE = 0.2  # of each class, when the caller gives no validation set


def as_array(y: Any) -> np.ndarray:
    """Labels as an array. A list becomes objects, so that NaN and −1 among strings do not become strings.

    A masked label becomes None, and a tensor in a list its value: equal tensors would hash as different classes.
    """
    if isinstance(y, list | tuple | np.ma.MaskedArray):
        return np.fromiter((x.tolist() if hasattr(x, "ndim") and not np.isscalar(x) else x for x in y), object)
    y = np.asarray(to_host(y))
    return y.astype(object) if y.dtype.kind == "T" else y  # NumPy's variable-width strings may hold None or NaN


def as_labels(y: Any, nodes: int) -> np.ndarray:
    """A vector of labels from a vector or a single column. None of them is judged yet."""
    y = as_array(y)
    y = y[:, 0] if y.shape == (nodes, 1) else y
    if y.shape != (nodes,):
        raise ValueError(
            f"y must hold one label for each of the {nodes} nodes of A, not shape {y.shape}; use -1 for none"
        )
    return y


def labelled(y: np.ndarray) -> np.ndarray:
    """Where `y` is not −1, None, NaN, NaT or pandas' NA."""
    if y.dtype.kind == "O":
        return np.array([not (x is None or type(x).__name__ == "NAType" or x != x or x == -1) for x in y], bool)
    return (y == y) & (y != -1) if y.dtype.kind in "if" else y == y


def is_mask(nodes: np.ndarray, count: int) -> bool:
    """`count` zeros and ones are a mask, whatever their dtype."""
    return nodes.shape == (count,) and nodes.dtype.kind in "biuf" and bool(((nodes == 0) | (nodes == 1)).all())


def in_range(name: str, indices: np.ndarray, nodes: int) -> np.ndarray:
    if indices.size and not 0 <= indices.min() <= indices.max() < nodes:
        raise ValueError(f"{name} must hold node indices from 0 to {nodes - 1}, not {indices.min()} to {indices.max()}")
    return indices.astype(np.int64)


def node_set(name: str, nodes: Any, count: int) -> np.ndarray:
    """Indices or a mask, as indices in the order given."""
    nodes = checks.unmasked(name, sorted(nodes) if isinstance(nodes, Set) else nodes)
    if is_mask(nodes, count):
        return np.flatnonzero(nodes)
    if nodes.ndim != 1 or (nodes.dtype.kind not in "iu" and nodes.size):
        raise ValueError(
            f"{name} must be integer node indices or a mask of length {count}, not {nodes.dtype} {nodes.shape}"
        )
    nodes = in_range(name, nodes, count)
    if nodes.size and (times := np.bincount(nodes)).max() > 1:
        raise ValueError(f"{name} repeats node {times.argmax()}; list each node once, or give a mask of length {count}")
    return nodes


def labelled_set(name: str, nodes: Any, y: np.ndarray) -> np.ndarray:
    """Sorted indices of nodes that must all be labelled; None means all that are."""
    if nodes is None:
        return np.flatnonzero(labelled(y))
    nodes = np.sort(node_set(name, nodes, len(y)))
    if not (known := labelled(y[nodes])).all():
        raise ValueError(
            f"{name} includes node {nodes[~known][0]}, whose y is -1, None or NaN; label it or leave it out"
        )
    return nodes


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
    index, uniform = {label: i for i, label in enumerate(classes)}, len({type(label) for label in classes}) == 1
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


def split(y: np.ndarray, train: Any, val: Any, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The training and validation nodes. Given `train`, no other label is read unless it is in `val`."""
    rest = labelled_set("train", train, y)
    if y.dtype.kind == "U" and np.isin(y[rest], ["-1", "nan"]).any():
        warnings.warn(
            "y has the text '-1' or 'nan', which counts as a class; an array of strings turns -1 and NaN into text, "
            "so mark unlabelled nodes in y.astype(object)",
            stacklevel=3,
        )
    if val is None:
        held = folds(y[rest], round(1 / VAL_SHARE), rng) == 0
        return rest[~held], rest[held]
    val = labelled_set("val", val, y)
    if (shared := np.isin(rest, val)).any() and train is not None:
        raise ValueError(f"train and val overlap, as at node {rest[shared][0]}; put each node in at most one of them")
    return rest[~shared], val


def class_weights(class_weight: Any, classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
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
