"""Layers and a head, with their weights."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike

from .. import checks
from ..backends import Array, Backend, get_backend
from ..graphs import matrices
from ..graphs.matrices import Polar
from . import steps
from .blocks import Blocks, Reach
from .heads import Head, Places
from .inputs import GraphInput, Input
from .layers import Layer
from .parameters import Parameters, Shapes, Weights, initial_weights
from .steps import Backprop, Dropout


def weight_shapes(layers: Sequence[Layer], head: Head, features: int) -> Shapes:
    """The shape of every array of weights: "conv0.weight", "conv0.bias", …, "head.weight", "head.bias"."""
    parts = {}
    width = features
    for i, layer in enumerate(layers):
        shapes = layer.shapes(width)
        if not all(isinstance(shape, tuple) and shape for shape in shapes.values()):
            raise ValueError(f"{type(layer).__name__}.shapes must give tuples, with (1,) for a number, not {shapes}")
        parts[f"conv{i}"] = shapes
        width = layer.width
    planes = 2 if layers[-1].operator.magnetic else 1
    parts["head"] = head.shapes(planes, width)
    return {f"{part}.{name}": shape for part, shapes in parts.items() for name, shape in shapes.items()}


def is_recordable(part: object) -> bool:
    """Whether the part's own class says so. A subclass may add array code that a replay would skip."""
    return bool(vars(type(part)).get("recordable", False))


class Network:
    """X + iX, or for a real operator X, through the layers and then the head.

    Parameters
    ----------
    layers : list of Layer
        One or more, all with the same operator.
    head : Head
        What it gives for a node or a pair.
    features : int
        The number of columns of X.
    q : float or "learn"
        The charge. Only layers of `Convolution` can learn it.
    phase : {"ratio", "weight", "presence"}
        As for `hermitian_adjacency`.
    weights : dict of arrays, optional
        Where to start. By default they are drawn from `rng`.
    rng : int or Generator
    backend : str or Backend
    dtype : {"float32", "float64"}

    Examples
    --------
    >>> from magnet_ref.nn import Convolution, NodeHead
    >>> network = Network([Convolution(8), Convolution(8)], NodeHead(3), features=1, backend="numpy")
    >>> network.predict(np.eye(5, k=1), np.ones((5, 1))).shape
    (5, 3)
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        head: Head,
        features: int,
        *,
        q: float | str = 0.25,
        phase: str = "ratio",
        weights: Weights | None = None,
        rng: int | np.random.Generator = 0,
        backend: str | Backend = "auto",
        dtype: DTypeLike = "float32",
    ) -> None:
        if not all(isinstance(layer, Layer) for layer in layers) or not isinstance(head, Head):
            raise ValueError("layers and head must be objects, such as [Convolution(16)] and NodeHead(2)")
        if not layers or any(layer.operator != layers[0].operator for layer in layers):
            raise ValueError("layers must be a list of one or more layers, all with the same operator")
        self.layers = list(layers)
        self.head = head
        self.features = checks.integer("features", features, 1)
        self.operator = layers[0].operator
        self.q = q if q == "learn" else checks.number('q, if it is not "learn",', q)
        self.phase = phase
        self.ops = get_backend(backend)
        self.dtype = np.dtype(dtype)
        checks.choice("dtype", self.dtype.name, ["float32", "float64"])

        shapes = weight_shapes(layers, head, features)
        if weights is None:
            weights = initial_weights(shapes, np.random.default_rng(rng))
        if {name: array.shape for name, array in weights.items()} != shapes:  # the kernels check no bounds
            raise ValueError(f"the weights do not suit this network; give it arrays of the shapes {shapes}")
        if q == "learn":
            if not self.operator.magnetic or any(layer.hops is None for layer in layers):
                raise ValueError("only magnetic layers of Convolution can learn q; give q as a number")
            weights = weights | {"charge": np.zeros(1)}
        self.parameters = Parameters(self.ops, weights, self.dtype)
        self.layer_parameters = [self.parameters.of(f"conv{i}") for i in range(len(layers))]
        self.head_parameters = self.parameters.of("head")

    @property
    def hops(self) -> int:
        """How many products lie between the features and the output, counting the layers that say."""
        return sum(layer.hops or 0 for layer in self.layers)

    @property
    def recordable(self) -> bool:
        return all(map(is_recordable, [*self.layers, self.head]))

    def on(
        self, polar: Polar, X: Input, reach: Reach | None = None, order: np.ndarray | None = None, mutable: bool = False
    ) -> GraphInput:
        """The graph as this network reads it. `reach` and `order` are from `by_reach`, if that was used."""
        if reach is None or not self.operator.local or any(layer.hops is None for layer in self.layers):
            reach = Reach.everything(polar.magnitude.shape[0], self.hops)
        reach = reach.between(0, self.hops)
        return GraphInput(self.ops, self.operator, polar, self.q, X, reach, self.dtype, order, mutable)

    def embed(self, graph: GraphInput) -> tuple[Array, Backprop]:
        """The last layer's output on the leading `graph.reach.forward[0]` rows, and the way back."""
        if graph.learns_q:
            graph.turn(self.parameters["charge"])
        X = graph.X
        hops_left = self.hops
        backprops = []
        for layer, parameters in zip(self.layers, self.layer_parameters, strict=True):
            hops = layer.hops or 0
            Z, backprop = layer.forward(graph, X, parameters, graph.reach.between(hops_left - hops, hops_left))
            backprops.append(backprop)
            X = Input(Z)
            hops_left -= hops
        return Z, steps.chain(backprops)

    def outputs(self, Z: Array, places: Places, drop: Dropout | None = None) -> tuple[Array, Backprop]:
        """The head's outputs [m, 1, outputs] at `places`, and the way back to Z."""
        return self.head.forward(self.ops, Z, places, self.head_parameters, drop)

    def predict(self, A: object, X: ArrayLike | sp.sparray, pairs: ArrayLike | None = None) -> np.ndarray:
        """The outputs [nodes, outputs] of every node of the graph A, or [m, outputs] of `pairs` [m, 2] of rows."""
        adjacency = matrices.graph(A, "keep")
        nodes = adjacency.shape[0]
        graph = self.on(self.operator.polar(adjacency, self.phase), self.input(X, np.arange(nodes)))
        places = slice(nodes) if pairs is None else self.ops.asarray(checked_rows("pairs", pairs, nodes), np.int32)
        Z, _ = self.embed(graph)
        outputs, _ = self.outputs(Z, places)
        return self.ops.to_numpy(outputs)[:, 0]

    def input(self, X: ArrayLike | sp.sparray, order: np.ndarray) -> Input:
        """The caller's features, checked, on the backend, with their rows in this order."""
        table = checks.matrix("X", X)
        if table.shape != (len(order), self.features):
            raise ValueError(f"X must have the shape {(len(order), self.features)}, not {table.shape}")
        if not sp.issparse(table):
            checks.finite("X", table)
            return Input(self.ops.asarray(table[order][:, None], self.dtype))
        table = checks.canonical(table)[order]
        checks.finite("X", table.data)
        return Input(None, Blocks(self.ops, table, self.dtype), Blocks(self.ops, table.T.tocsr(), self.dtype))


def checked_rows(name: str, places: ArrayLike, nodes: int) -> np.ndarray:
    """Row numbers of nodes [m], or of pairs of them [m, 2]."""
    rows = np.asarray(places)
    if rows.dtype.kind not in "iu" or rows.shape[1:] not in [(), (2,)] or not rows.ndim or not rows.size:
        raise ValueError(f"{name} must hold rows of nodes [m] or of pairs [m, 2], not {rows.dtype} {rows.shape}")
    return checks.in_range(name, rows, nodes)
