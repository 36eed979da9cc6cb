"""Layers, heads and losses that are written in plain NumPy, in the manner of `specification.py`.

They run on every backend and give the same result there. They see every node, in the caller's order, as copies on
the host. An epoch that holds one is never replayed.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from ..backends import Array, Backend, to_host
from .blocks import Reach
from .heads import Head, Places
from .inputs import GraphInput, Input
from .layers import Layer
from .losses import Examples, Loss
from .parameters import Parameter, Weights
from .steps import Backprop

Result = TypeVar("Result")


class PlainLayer(Layer):
    """A layer in complex NumPy. Subclass it, with `shapes` and `apply`.

    Parameters
    ----------
    width : int
        The number of columns that it gives.
    operator : Operator
        Where M comes from. The default is MagNet's, L_N − I. With a real one, X and Z are real too.

    Examples
    --------
    >>> class Propagate(PlainLayer):
    ...     def shapes(self, inputs):
    ...         return {"weight": (inputs, self.width)}
    ...
    ...     def apply(self, M, X, weights):
    ...         def backprop(G):
    ...             U = M.conj().T @ G
    ...             return U @ weights["weight"].T, {"weight": (X.conj().T @ U).real}
    ...
    ...         return M @ X @ weights["weight"], backprop
    >>> Propagate(4).shapes(2)
    {'weight': (2, 4)}
    """

    @abstractmethod
    def apply(
        self, M: sp.csr_array, X: np.ndarray, weights: Weights
    ) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, Weights]]]:
        """Z [n, width] from M [n, n] and X [n, inputs], and `backprop`.

        That takes G = ∂loss/∂Re Z + i ∂loss/∂Im Z to the same for X, and to the real gradient of each of `weights`.
        """

    def forward(
        self, graph: GraphInput, X: Input, parameters: dict[str, Parameter], reach: Reach
    ) -> tuple[Array, Backprop]:
        ops = graph.ops
        planes = 2 if self.operator.magnetic else 1
        nodes = graph.M.shape[0]
        # Training may have reordered the nodes. A plain layer sees the caller's order, as it will when it predicts.
        order = np.arange(nodes) if graph.order is None else graph.order
        restore = np.argsort(order)
        M = sp.csr_array(to_host(graph.M[graph.M.shape]))[restore][:, restore]
        dtype = M.data.real.dtype
        inputs = columns_of(ops, X, planes)[restore]
        weights = {name: ops.to_numpy(parameter.value).copy() for name, parameter in parameters.items()}
        Z, back = as_pair(self, "apply", "Z, backprop", self.apply(M, inputs, weights))
        require_shape(self, "output", Z, (nodes, self.width))

        def backprop(G: Array) -> Array:
            dZ = padded(from_planar(ops, G, planes), nodes)[restore]
            dX, gradients = as_pair(self, "backprop", "dX, {name: gradient}", back(dZ))
            require_shape(self, "gradient for X", dX, inputs.shape)
            for name, parameter in parameters.items():
                require_shape(self, f"gradient for {name!r}", gradients.get(name), weights[name].shape)
                ops.write(parameter.grad, np.real(gradients[name]))
            return to_planar(ops, dX[order], planes, dtype)

        return to_planar(ops, Z[order], planes, dtype), backprop


class PlainHead(Head):
    """A head that reads its rows in complex NumPy; dropout and a linear map follow. Subclass it, with `apply`.

    If its rows have another width than the last layer's, say so in `columns`.

    Parameters
    ----------
    outputs : int
        The number of classes, or of values to predict.

    Examples
    --------
    >>> class Difference(PlainHead):  # z_u − z_v, for each pair (u, v)
    ...     def apply(self, Z, places):
    ...         u, v = places.T
    ...
    ...         def backprop(G):
    ...             dZ = np.zeros_like(Z)
    ...             np.add.at(dZ, u, G)
    ...             np.subtract.at(dZ, v, G)
    ...             return dZ
    ...
    ...         return Z[u] - Z[v], backprop
    >>> Difference(2).apply(np.array([[3j], [1j]]), np.array([[0, 1]]))[0].tolist()
    [[2j]]
    """

    @abstractmethod
    def apply(self, Z: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """A row for each of `places`, nodes [m] or pairs [m, 2], and `backprop`, from their gradient to that of Z."""

    def read(self, ops: Backend, Z: Array, places: Places) -> tuple[Array, Backprop]:
        nodes, planes, width = Z.shape
        asked = np.arange(nodes)[places] if isinstance(places, slice) else ops.to_numpy(places).copy()
        rows, back = as_pair(self, "apply", "rows, backprop", self.apply(from_planar(ops, Z, planes), asked))
        require_shape(self, "output", rows, (len(asked), self.columns(width)))

        def backprop(G: Array) -> Array:
            dZ = back(from_planar(ops, G, planes))
            require_shape(self, "gradient", dZ, (nodes, width))
            return to_planar(ops, dZ, planes, Z.dtype)

        return to_planar(ops, rows, planes, Z.dtype), backprop


class PlainLoss(Loss):
    """A loss in NumPy. Subclass it, with `apply`.

    Examples
    --------
    >>> class AbsoluteError(PlainLoss):
    ...     def apply(self, outputs, targets):
    ...         return abs(outputs - targets).sum(axis=1), np.sign(outputs - targets)
    >>> AbsoluteError().apply(np.array([[1.0], [5.0]]), np.array([[2.0], [2.0]]))[0].tolist()
    [1.0, 3.0]
    """

    @abstractmethod
    def apply(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each example's loss [m], and its gradient [m, outputs] for that example's row of `outputs`."""

    def forward(self, ops: Backend, outputs: Array, examples: Examples, scores: Array) -> Array:
        values = from_planar(ops, outputs, planes=1)
        weights = ops.to_numpy(examples.weights)
        targets = ops.to_numpy(examples.targets).copy()
        losses, gradient = as_pair(self, "apply", "losses, gradient", self.apply(values, targets))
        require_shape(self, "losses", losses, weights.shape)
        require_shape(self, "gradient", gradient, values.shape)
        ops.write(scores, (weights @ losses, 0))
        return to_planar(ops, weights[:, None] * gradient, 1, outputs.dtype)


def to_planar(ops: Backend, Z: np.ndarray, planes: int, dtype: DTypeLike) -> Array:
    """Rows [n, width] as a new array [n, planes, width] of the backend."""
    return ops.asarray(np.stack([Z.real, Z.imag][:planes], axis=1, dtype=np.dtype(dtype)))


def from_planar(ops: Backend, Z: Array, planes: int) -> np.ndarray:
    """A planar array as a new NumPy one [n, width], complex if there are to be two `planes`."""
    parts = ops.to_numpy(Z)
    if planes == 1:
        return parts[:, 0].copy()
    joined = parts[:, 0].astype(np.result_type(parts.dtype, 1j))
    joined.imag = parts[:, -1]  # a single plane x stands for x + ix
    return joined


def columns_of(ops: Backend, X: Input, planes: int) -> np.ndarray:
    """All the columns of a layer's input, dense."""
    parts = []
    if X.dense is not None:
        parts.append(from_planar(ops, X.dense, planes))
    if X.sparse is not None:
        columns = to_host(X.sparse[X.sparse.shape]).toarray()
        parts.append(columns * (1 + 1j) if planes == 2 else columns)
    return np.hstack(parts)


def padded(G: np.ndarray, rows: int) -> np.ndarray:
    """A gradient with the rows of zeros that it had left out."""
    return np.pad(G, [(0, rows - len(G)), (0, 0)])


def as_pair(part: object, function: str, wanted: str, result: Result) -> Result:
    if not isinstance(result, tuple) or len(result) != 2:
        raise ValueError(f"{type(part).__name__}'s {function} must end in: return {wanted}")
    return result


def require_shape(part: object, what: str, array: np.ndarray | None, shape: tuple[int, ...]) -> None:
    """The kernels check no bounds, so nothing of another shape may reach them."""
    if array is None or np.shape(array) != shape:
        found = "nothing" if array is None else np.shape(array)
        raise ValueError(f"{type(part).__name__}'s {what} must have the shape {shape}, not {found}")
