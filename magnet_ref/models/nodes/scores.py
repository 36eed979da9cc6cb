"""Scores of nodes for classes, a run of classes at a time, so that memory does not grow with nodes times classes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

BLOCK = 2**20  # nodes times classes that are scored at a time, few enough to stay in cache
LEAST_COLUMNS = 16

Scores = Callable[[slice], np.ndarray]  # from a run of classes to their scores [nodes, that many]


def likeliest(blocks: Iterable[tuple[slice, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Each node's likeliest class and its probability, from runs of classes with their logits.

    >>> codes, chances = likeliest([(slice(0, 2), np.log([[1.0, 2.0]])), (slice(2, 3), np.log([[5.0]]))])
    >>> codes.tolist(), chances.round(3).tolist()
    ([2], [0.625])
    """
    codes: Any = 0
    highest: Any = -np.inf
    total: Any = 0.0  # the sum of exp(logit − highest) so far
    for columns, logits in blocks:
        previous = highest
        highest = np.maximum(previous, logits.max(axis=-1))
        codes = np.where(highest > previous, columns.start + logits.argmax(axis=-1), codes)
        odds = np.exp(logits - highest[..., None])
        total = total * np.exp(previous - highest) + odds.sum(axis=-1)
    return codes, 1 / total


def class_blocks(nodes: int, classes: int) -> Iterator[slice]:
    """Runs of classes whose scores for all the nodes fit in little memory."""
    step = LEAST_COLUMNS * max(BLOCK // nodes // LEAST_COLUMNS, 1)
    return (slice(start, min(start + step, classes)) for start in range(0, classes, step))
