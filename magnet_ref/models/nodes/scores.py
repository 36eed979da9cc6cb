"""Scores of nodes for classes, a run of classes at a time, so that memory does not grow with nodes times classes."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

BLOCK = 2**20  # nodes times classes that are scored at a time, few enough to stay in cache
LEAST_COLUMNS = 16

Scores = Callable[[slice], np.ndarray]  # from a run of classes to their scores [nodes, that many]


def likeliest(blocks: Iterable[tuple[slice, np.ndarray]], chances: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Each node's likeliest class and its probability, from runs of classes with their logits.

    Without `chances`, which take most of the time, a single NaN stands for the probabilities.

    >>> codes, chances = likeliest([(slice(0, 2), np.log([[1.0, 2.0]])), (slice(2, 3), np.log([[5.0]]))])
    >>> codes.tolist(), chances.round(3).tolist()
    ([2], [0.625])
    """
    codes = np.array(0)
    highest = np.array(-np.inf, np.float32)
    total = np.array(0 if chances else np.nan)  # the sum of exp(logit − highest) so far
    for columns, logits in blocks:
        best = logits.argmax(axis=-1)
        previous = highest
        highest = np.maximum(previous, np.take_along_axis(logits, best[..., None], axis=-1)[..., 0])
        codes = np.where(highest > previous, columns.start + best, codes)
        if chances:
            odds = np.exp(logits - highest[..., None])
            total = total * np.exp(previous - highest) + odds.sum(axis=-1)
    return codes, 1 / total


def class_blocks(nodes: int, classes: int) -> Iterator[slice]:
    """Runs of classes whose scores for all the nodes fit in little memory."""
    step = LEAST_COLUMNS * max(BLOCK // nodes // LEAST_COLUMNS, 1)
    return (slice(start, min(start + step, classes)) for start in range(0, classes, step))
