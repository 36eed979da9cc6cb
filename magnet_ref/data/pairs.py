"""The caller's labelled pairs: checked, turned into rows, and divided between training and validation."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs.index import NodeIndex, is_default_index, is_labelled_table
from . import ids, labels
from .splits import TASKS, VAL, LabelledPairs, is_undirected, labelled_parts

VAL_SHARE = 0.1  # of the linked pairs, when the caller gives no validation set


def hold_out(
    A: sp.csr_array, task: str, train: object, val: object, rng: np.random.Generator, nodes: NodeIndex | None = None
) -> tuple[LabelledPairs | None, LabelledPairs]:
    """The training pairs, if any, and validation pairs that give none of them away, as rows of the checked graph A.

    `train` and `val` name their nodes as `nodes` does, or by row.
    """
    nodes = nodes or NodeIndex(A.shape[0])
    validation = None if val is None else checked_examples("val", val, nodes, task)
    if train is None:
        return None, validation or labelled_parts(A, task, VAL_SHARE, 0, rng, most_train=1)[VAL]

    def keys(part: LabelledPairs) -> np.ndarray:
        """Equal for a pair and its reverse, unless each has a sign of its own."""
        ends = part.pairs if task == "sign" and not is_undirected(A) else np.sort(part.pairs, axis=1)
        return ends[:, 0] * A.shape[0] + ends[:, 1]

    training = checked_examples("train", train, nodes, task)
    if validation is None:
        distinct = np.unique(keys(training))
        held = np.isin(keys(training), rng.choice(distinct, round(labels.VAL_SHARE * len(distinct)), replace=False))
        if not held.any():
            raise ValueError("train has too few pairs to spare some for validation; add more, or give val")
        validation = LabelledPairs(training.pairs[held], training.labels[held])
        training = LabelledPairs(training.pairs[~held], training.labels[~held])
    elif (shared := np.isin(keys(training), keys(validation))).any():
        pair = nodes.ids_of(training.pairs[shared][0]).tolist()
        raise ValueError(f"train and val both have the pair {pair} or its reverse; keep it in one")
    if np.ptp(training.labels) == 0:
        raise ValueError(
            "train has fewer than two classes; add pairs of another class, or leave train out to use A's edges"
        )
    return training, validation


def checked_examples(name: str, examples: object, nodes: NodeIndex, task: str) -> LabelledPairs:
    """(pairs, labels) as rows and classes of `task`."""
    if not isinstance(examples, tuple | list) or len(examples) != 2:
        raise ValueError(f"{name} must be (pairs, labels), such as a part of magnet_ref.split_links(A, {task!r})")
    pairs = ids.pairs(name, examples[0], nodes)
    classes = checks.host(_in_order_of(*examples))
    if not len(pairs) or classes.shape != (len(pairs),) or not np.isin(classes, range(len(TASKS[task]))).all():
        meanings = ", ".join(f"{label} for {meaning}" for label, meaning in enumerate(TASKS[task]))
        raise ValueError(
            f"{name} must have a pair or more, each with a label from 0 to {len(TASKS[task]) - 1} for {task!r}: "
            f"{meanings}"
        )
    return LabelledPairs(pairs.astype(np.int64, copy=False), classes.astype(np.int64))


def _in_order_of(pairs: Any, classes: Any) -> Any:
    """A Series of classes is joined to a DataFrame of pairs if it has the same index, in whatever order."""
    if not (is_labelled_table(pairs) and is_labelled_table(classes)) or pairs.index.equals(classes.index):
        return classes
    if len(pairs) != len(classes) or not pairs.index.isin(classes.index).all():
        return classes
    if is_default_index(pairs.index) or is_default_index(classes.index) or not classes.index.is_unique:
        raise ValueError(
            "the pairs and their labels have the same index in different orders. If it says which label is whose, "
            "pass labels.loc[pairs.index]; if they are in the same order, labels.to_numpy()"
        )
    return classes.loc[pairs.index]
