"""The network: X + iX, then layers with a bias and the complex ReLU, unwind, dropout and a linear head."""

import numpy as np

from ..backends import Array, Backend
from ..graphs.matrices import Polar
from ..models.architecture import Architecture, Weights, charge
from . import layers
from .blocks import Blocks, Reach
from .layers import Backprop, Filter, Input, Parameter, Slope


class Graph:
    """What a network runs on: M, the features X, and how many rows matter. A `mutable` one may change in place."""

    def __init__(
        self, ops: Backend, architecture: Architecture, polar: Polar, X: Input, reach: Reach, mutable: bool = False
    ) -> None:
        self.X, self.reach, self.learning = X, reach, architecture.q == "learn"
        matrix, dtype = architecture.matrix(polar), architecture.dtype
        self.M = Blocks(ops, matrix, dtype, mutable or self.learning)
        self.P = Filter(ops, self.M, architecture.degree, architecture.chebyshev)
        self.expanded: list[Array] | None = None
        if self.M.mutable:
            self.whole = self.values = self.M.data.copy()
        if self.learning:
            self.angle, self.dM = ops.asarray(2 * np.pi * polar.flow, dtype), Blocks(ops, matrix, dtype, mutable=True)

    def precompute(self, architecture: Architecture) -> None:
        """Propagate fixed, narrow, dense features once and for all, if that takes at most a gibibyte."""
        X = self.X.dense
        narrow = not self.X.sparse and X.shape[2] <= 2 * architecture.hidden
        if narrow and not self.M.mutable and self.P.order * architecture.planes * X.nbytes <= 2**30:
            self.expanded = self.P.expand(X, self.reach.forward[::-1])

    def rescale(self, factors: Array) -> None:
        """Make each stored entry of M its first value times a factor."""
        self.values = self.whole * factors
        if not self.learning:
            self.M.assign(self.values)

    def turn(self, t: Parameter) -> Slope:
        """Set M for a learned q. M = values ⊙ exp(iq · angle), so dM/dt = i · angle ⊙ M · 4q (1 − 4q)."""
        q, xp = charge(t.value), self.P.ops.xp
        turned = self.values * (xp.cos(q * self.angle) + 1j * xp.sin(q * self.angle))
        self.M.assign(turned)
        self.dM.assign(turned * self.angle * (4j * q * (1 - 4 * q)))
        t.grad[...] = 0
        return Slope(self.dM, t.grad)


class Network:
    """Weights and gradients, each a view into one flat array so that Adam is a single operation."""

    def __init__(self, ops: Backend, architecture: Architecture, weights: Weights) -> None:
        self.ops, self.architecture, self.layout, size = ops, architecture, {}, 0
        for name, array in weights.items():
            self.layout[name] = slice(size, size + array.size), array.shape
            size += -(-array.size // 16) * 16  # each starts on a cache line
        self.flat = Parameter(ops.zeros((size,), architecture.dtype), ops.zeros((size,), architecture.dtype))
        values, grads = map(self.named, self.flat)
        self.parameters = {name: Parameter(values[name], grads[name]) for name in weights}
        for name in weights:
            ops.write(values[name], weights[name])

    def named(self, flat: Array) -> dict[str, Array]:
        return {name: flat[span].reshape(shape) for name, (span, shape) in self.layout.items()}

    def embed(self, graph: Graph) -> tuple[Array, list[Backprop]]:
        """The last layer's output on the leading `graph.reach.forward[0]` rows, and the way back."""
        P, X, depth, backprops = graph.P, graph.X, self.architecture.layers, []
        slope = graph.turn(self.parameters["charge"]) if graph.learning else None
        for i in range(depth):
            W, bias = self.parameters[f"conv{i}.weight"], self.parameters[f"conv{i}.bias"]
            reach = graph.reach.between((depth - i - 1) * P.order, (depth - i) * P.order)
            if i == 0 and graph.expanded:
                Z, back = layers.propagate_then_project(P, graph.expanded, W, reach, needs_dX=False)
            elif i == 0 or slope:
                Z, back = layers.project_then_propagate(P, X, W, reach, needs_dX=i > 0, slope=slope)
            else:
                Z, back = layers.propagate_then_project(P, P.expand(X.dense, reach.forward[::-1]), W, reach)
            signed = i == depth - 1 and self.architecture.head == "hermitian"  # a product needs both signs
            Z, back_activation = layers.activation(self.ops, Z, bias, self.architecture.activation and not signed)
            X = Input(Z)
            backprops += [back, back_activation]
        return Z, backprops

    def head(self, Z: Array, pairs: Array = None, rate: float = 0, key: Array = None) -> tuple[Array, list[Backprop]]:
        """The logits [rows, 1, classes] of the rows of Z or of `pairs` of them, and the way back."""
        backprops = []
        if pairs is not None:
            Z, back_pairs = layers.pairs_of(self.ops, Z, pairs, product=self.architecture.head == "hermitian")
            backprops.append(back_pairs)
        Z, back_unwind = layers.unwind(Z)
        Z, back_dropout = layers.dropout(self.ops, Z, rate, key)
        Z, back_linear = layers.linear(self.ops, Z, self.parameters["head.weight"], self.parameters["head.bias"])
        return Z, [*backprops, back_unwind, back_dropout, back_linear]
