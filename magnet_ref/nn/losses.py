"""What is known about some nodes or pairs, and how far a network's outputs are from it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..backends import Array, Backend
from .heads import Places


class Examples(NamedTuple):
    """Nodes or pairs with their right answers, as arrays of a backend."""

    places: Places
    targets: Array  # [m, …]; classes are int32
    weights: Array  # [m], which sum to 1


class Loss(ABC):
    """A weighted mean over examples, on a backend's arrays. For NumPy, see `PlainLoss`.

    It may be `recordable` as a `Layer` may. If it `has_accuracy`, training keeps a history of that too.
    """

    has_accuracy = False

    @abstractmethod
    def forward(self, ops: Backend, outputs: Array, examples: Examples, scores: Array) -> Array:
        """Write the loss to scores[0] and any accuracy to scores[1], and return the gradient of `outputs` [m, 1, k]."""


class CrossEntropy(Loss):
    """−log softmax(outputs)[class], for classes numbered from 0.

    Examples
    --------
    >>> import numpy as np
    >>> examples = Examples(slice(1), targets=np.array([1]), weights=np.ones(1))
    >>> CrossEntropy().forward(Backend(), np.zeros((1, 1, 2)), examples, scores=np.zeros(2)).tolist()
    [[[0.5, -0.5]]]
    """

    recordable = True
    has_accuracy = True

    def forward(self, ops: Backend, outputs: Array, examples: Examples, scores: Array) -> Array:
        return ops.cross_entropy(outputs, examples.targets, examples.weights, scores)
