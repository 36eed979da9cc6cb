"""The settings that define an estimator's network, and the layers and head that they stand for."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import memory
from ..backends import Backend
from ..graphs import matrices
from ..graphs.matrices import Polar
from ..graphs.operators import Operator, operator_of
from ..nn.heads import Head, HermitianHead, NodeHead, SideBySideHead
from ..nn.inputs import charge
from ..nn.layers import Convolution, Layer
from ..nn.network import Network, weight_shapes
from ..nn.parameters import Shapes, Weights, initial_weights

HEADS: dict[str, type[Head]] = {"node": NodeHead, "hermitian": HermitianHead, "linear": SideBySideHead}
WEIGHINGS: dict[str, Callable[[sp.csr_array], sp.csr_array]] = {
    "keep": lambda A: A,
    "ignore": matrices.signs,
    "unsigned": matrices.unweighted,
}


class Architecture(NamedTuple):
    """The estimators describe each field. In a fitted model none is "auto", and q is a number."""

    conv: str | Operator | Layer
    q: float | str
    order: int
    layers: int
    hidden: int
    activation: bool
    head: str  # a key of HEADS
    phase: str
    self_loops: str
    renormalize: bool
    edge_weights: str
    node_vectors: bool
    dtype: str
    normalize: bool = False

    @property
    def operator(self) -> Operator:
        if isinstance(self.conv, Layer):
            return self.conv.operator
        operator = operator_of(self.conv, self.renormalize)
        if self.order == 0:  # then a layer is X W, which is the GCN form with M = I
            return replace(operator, build=no_edges, chebyshev=False, hermitian=True, signed=True)
        return operator

    @property
    def hops(self) -> int:
        """How many times the network multiplies by M."""
        each = (self.conv.hops or 0) if isinstance(self.conv, Layer) else max(self.order, 1)
        return self.layers * each

    def weighed(self, A: sp.csr_array) -> sp.csr_array:
        """A checked graph, with its weights kept, or only their signs, or neither."""
        return WEIGHINGS[self.edge_weights](A)

    def polar(self, A: sp.csr_array) -> Polar:
        """The propagation matrix of a checked graph, for every q."""
        return self.operator.polar(self.weighed(A), self.phase)

    def stack(self) -> list[Layer]:
        """The layers, first to last."""
        if isinstance(self.conv, Layer):
            return [self.conv] * self.layers
        layer = Convolution(self.hidden, max(self.order, 1), self.activation, self.normalize, operator=self.operator)
        last = layer
        if self.head == "hermitian":  # a product needs both signs, and a real layer must supply both Re and Im
            last = replace(layer, relu=False, width=self.hidden if self.operator.magnetic else 2 * self.hidden)
        return [*[layer] * (self.layers - 1), last]

    def shapes(self, features: int, classes: int) -> Shapes:
        """The shape of each weight and bias."""
        return weight_shapes(self.stack(), HEADS[self.head](classes), features)

    def initial_weights(self, features: int, classes: int, rng: np.random.Generator) -> Weights:
        return initial_weights(self.shapes(features, classes), rng)

    def require_memory(self, nodes: int) -> None:
        """Refuse at once if the least that the layers hold cannot fit."""
        numbers = self.layers * self.hidden * (nodes + self.hidden)
        memory.require(numbers * np.dtype(self.dtype).itemsize, "training", "lower hidden or layers")

    def after_training(self, weights: Weights) -> tuple["Architecture", Weights]:
        """Both as a fitted model keeps them: q is a number here, and a learned one is no longer among the weights."""
        q = charge(weights["charge"]) if self.q == "learn" else float(self.q)
        return self._replace(q=q), {name: array for name, array in weights.items() if name != "charge"}

    def network(self, ops: Backend, features: int, classes: int, weights: Weights) -> Network:
        return Network(
            self.stack(),
            HEADS[self.head](classes),
            features,
            q=self.q,
            phase=self.phase,
            weights=weights,
            backend=ops,
            dtype=self.dtype,
        )


def no_edges(A: sp.csr_array, phase: str) -> Polar:
    """An operator's `build` under which each node sees only itself."""
    return Polar.real(matrices.identity(A))
