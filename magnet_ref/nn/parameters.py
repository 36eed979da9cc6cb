"""A network's weights and their gradients."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..backends import Array, Backend

Shapes = dict[str, tuple[int, ...]]
Weights = dict[str, np.ndarray]

ALIGNMENT = 16  # entries: a 64-byte cache line of float32, or two of float64
BIAS_RANGE = 0.01


class Parameter(NamedTuple):
    """An array of real weights, and the array of the same shape into which a backward pass writes its gradient."""

    value: Array
    grad: Array


class Parameters(dict[str, Parameter]):
    """Parameters by name. Each is a view into one `flat` pair of arrays, so that Adam is a single operation."""

    def __init__(self, ops: Backend, weights: Mapping[str, np.ndarray], dtype: DTypeLike) -> None:
        self.ops = ops
        self.layout: dict[str, tuple[slice, tuple[int, ...]]] = {}  # where each array lies in `flat`, and its shape
        size = 0
        for name, array in weights.items():
            self.layout[name] = slice(size, size + array.size), array.shape
            size += math.ceil(array.size / ALIGNMENT) * ALIGNMENT
        self.flat = Parameter(value=ops.zeros((size,), dtype), grad=ops.zeros((size,), dtype))

        values = self.named(self.flat.value)
        grads = self.named(self.flat.grad)
        for name, array in weights.items():
            ops.write(values[name], array)
            self[name] = Parameter(values[name], grads[name])

    def named(self, flat: Array) -> dict[str, Array]:
        """An array that is laid out like `flat`, as views by name."""
        return {name: flat[span].reshape(shape) for name, (span, shape) in self.layout.items()}

    def of(self, part: str) -> dict[str, Parameter]:
        """The parameters named "part.name", by their short names."""
        prefix = f"{part}."
        return {name.removeprefix(prefix): parameter for name, parameter in self.items() if name.startswith(prefix)}


def initial_weights(shapes: Shapes, rng: np.random.Generator) -> Weights:
    """Glorot-uniform arrays. Biases are small and random, since zero ones leave values on the ReLU's jump."""
    weights = {}
    for name, shape in shapes.items():
        if name.endswith("bias"):
            weights[name] = rng.uniform(-BIAS_RANGE, BIAS_RANGE, shape)
        else:
            inputs_and_outputs = sum(shape[-2:])
            weights[name] = rng.uniform(-1, 1, shape) * math.sqrt(6 / inputs_and_outputs)
    return weights
