"""The caller's pairs of nodes: checked, divided between training and validation, and taken out of the graph."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import to_host
from . import labels
from .splits import TASKS, LabelledPairs, split_links

VAL_SHARE = 0.1  # of the linked pairs, when the caller gives no validation set


def hold_out(
    A: sp.csr_array, task: str, train: Any, val: Any, rng: np.random.Generator
) -> tuple[LabelledPairs | None, LabelledPairs]:
    """The checked training pairs, if any, and validation pairs that share no pair of nodes with them."""
    n = A.shape[0]
    val = None if val is None else checked_examples("val", val, n, task)
    if train is None:
        return None, val or split_links(A, task, val=VAL_SHARE, test=0, rng=rng).val

    def keys(part: LabelledPairs) -> np.ndarray:
        return part.pairs.min(axis=1) * n + part.pairs.max(axis=1)

    train = checked_examples("train", train, n, task)
    if val is None:
        distinct = np.unique(keys(train))
        held = np.isin(keys(train), rng.choice(distinct, round(labels.VAL_SHARE * len(distinct)), replace=False))
        if not held.any():
            raise ValueError("train has too few pairs to spare some for validation; add more, or give val")
        train, val = (LabelledPairs(train.pairs[part], train.labels[part]) for part in (~held, held))
    elif (shared := np.isin(keys(train), keys(val))).any():
        raise ValueError(
            f"train and val both have the pair {train.pairs[shared][0].tolist()} or its reverse; keep it in one"
        )
    if np.ptp(train.labels) == 0:
        raise ValueError(
            "train has fewer than two classes; add pairs of another class, or leave train out to use A's edges"
        )
    return train, val


def without(A: sp.csr_array, pairs: np.ndarray) -> sp.csr_array:
    """A with no edge either way between these pairs."""
    held = sp.csr_array((np.ones(len(pairs), bool), pairs.T), shape=A.shape)
    return checks.canonical(A - A.multiply(held + held.T))


def checked_pairs(name: str, pairs: Any, nodes: int) -> np.ndarray:
    pairs = np.asarray(to_host(pairs))
    if not pairs.size:
        return np.empty((0, 2), np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must hold integer node indices, a row (u, v) for each pair, not {pairs.dtype} {pairs.shape}"
        )
    return labels.in_range(name, pairs, nodes)


def checked_sources(sources: Any, nodes: int) -> np.ndarray:
    """Node indices, which may repeat, from one or more of them, from a mask, or from None for all."""
    if sources is None:
        return np.arange(nodes)
    sources = np.atleast_1d(to_host(sources))
    if sources.dtype == bool or labels.is_mask(sources, nodes):
        return labels.node_set("sources", sources, nodes)
    if sources.ndim != 1 or (sources.size and sources.dtype.kind not in "iu"):
        raise ValueError(f"sources must be integer node indices or a mask, not {sources.dtype} {sources.shape}")
    return labels.in_range("sources", sources, nodes)


def checked_examples(name: str, examples: Any, nodes: int, task: str) -> LabelledPairs:
    if not isinstance(examples, tuple | list) or len(examples) != 2:
        raise ValueError(f"{name} must be (pairs, labels), such as a part of magnet_ref.split_links(A, {task!r})")
    pairs, classes = checked_pairs(name, examples[0], nodes), np.asarray(to_host(examples[1]))
    if not len(pairs) or classes.shape != (len(pairs),) or not np.isin(classes, range(len(TASKS[task]))).all():
        raise ValueError(
            f"{name} must have a pair or more, each with a label from 0 to {len(TASKS[task]) - 1} for {task!r}"
        )
    return LabelledPairs(pairs, classes.astype(np.int64))
