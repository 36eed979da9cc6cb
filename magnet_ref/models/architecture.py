"""The settings that define a network, with every "auto" decided."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..graphs import matrices
from ..graphs.matrices import CONVS, Polar

Weights = dict[str, np.ndarray]


class Architecture(NamedTuple):
    conv: str
    q: Any  # a number; while training, it may be "learn"
    order: int
    layers: int
    hidden: int
    activation: bool
    head: str  # "node", or for links "hermitian" or "linear"
    phase: str
    self_loops: str
    renormalize: bool
    edge_weights: str
    node_vectors: bool
    dtype: str

    @property
    def planes(self) -> int:
        return 2 if CONVS[self.conv].magnetic else 1

    @property
    def degree(self) -> int:
        """How many times a layer multiplies by M. At order 0 that is once, and M is I."""
        return max(self.order, 1)

    @property
    def hops(self) -> int:
        return self.layers * self.degree

    @property
    def chebyshev(self) -> bool:
        return CONVS[self.conv].chebyshev and self.order > 0

    def weighed(self, A: sp.csr_array) -> sp.csr_array:
        """A checked graph, with its weights kept or ignored."""
        return A if self.edge_weights == "keep" else matrices.unweighted(A)

    def polar(self, A: sp.csr_array) -> Polar:
        """The propagation matrix of a checked graph, for every q."""
        if self.order == 0:
            eye = matrices.identity(A)
            return Polar(eye, np.zeros_like(eye.data))
        return matrices.polar_propagation(self.weighed(A), self.conv, self.phase, self.renormalize)

    def matrix(self, polar: Polar) -> sp.csr_array:
        return polar.at(0 if self.q == "learn" else self.q) if self.planes == 2 else polar.magnitude

    def shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        """The shape of each weight and bias."""
        widths = [features, *[self.hidden] * self.layers]
        if self.head == "hermitian":  # a real network's last layer supplies both Re and Im
            widths[-1] *= 2 // self.planes
        terms = self.order + 1 if self.chebyshev else 1
        shapes: dict[str, tuple[int, ...]] = {f"conv{i}": (terms, *widths[i : i + 2]) for i in range(self.layers)}
        shapes["head"] = (self.planes * widths[-1] * (2 if self.head == "linear" else 1), classes)
        return {
            f"{name}.{part}": size
            for name, shape in shapes.items()
            for part, size in [("weight", shape), ("bias", shape[-1:])]
        }

    def initial_weights(self, features: int, classes: int, rng: np.random.Generator) -> Weights:
        """Glorot-uniform matrices. Biases are small and random: zero ones leave values on the ReLU's jump."""
        weights = {}
        for name, shape in self.shapes(features, classes).items():
            if name.endswith("bias"):
                weights[name] = rng.uniform(-0.01, 0.01, shape)
            else:
                weights[name] = rng.uniform(-1, 1, shape) * math.sqrt(6 / sum(shape[-2:]))
        return weights | ({"charge": np.zeros(1)} if self.q == "learn" else {})


def charge(t: Any) -> float:
    """A learned q is ¼ · sigmoid(4t), for the weight t named "charge". So it starts at ⅛ and stays in (0, ¼)."""
    return (1 + math.tanh(2 * float(t[0]))) / 8
