"""The two complex layers on ordinary complex arrays, for use and comparison outside a model."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import checks
from ..backends import Backend, get_backend
from . import steps
from .blocks import Blocks, Reach
from .filters import Filter, project_then_propagate, propagate_then_project
from .inputs import Input
from .parameters import Parameter
from .plain import from_planar, to_planar

Matrix: TypeAlias = ArrayLike | sp.sparray

ASYMMETRY = 1e-5  # how far M may be from Mᴴ, relative to its largest entry: enough for rounding in float32


def chebyshev_conv(
    M: Matrix, X: Matrix, weights: ArrayLike, *, backend: str | Backend = "auto"
) -> tuple[np.ndarray, Callable[[Matrix], tuple[np.ndarray, np.ndarray]]]:
    """Z = Σₖ Tₖ(M) X Wₖ, with its backward pass.

    The work is in single precision if X and the weights both are, and otherwise in double.

    Parameters
    ----------
    M : matrix [n, n]
        Hermitian, as from `propagation_matrix`.
    X : matrix [n, in]
        Complex or real.
    weights : array [K + 1, in, out]
        Real.
    backend : str or Backend

    Returns
    -------
    Z : ndarray [n, out]
    backprop : function
        Takes G = ∂loss/∂Re Z + i ∂loss/∂Im Z to dX = Σₖ Tₖ G Wₖᵀ and dWₖ = Re(Xᴴ Tₖ G).

    Examples
    --------
    >>> M = [[0, -1j], [1j, 0]]
    >>> Z, backprop = chebyshev_conv(M, [[1], [2]], [[[1.0]], [[10.0]]], backend="numpy")  # X + 10 M X
    >>> Z.tolist()
    [[(1-20j)], [(2+10j)]]
    >>> backprop([[1j], [0]])[1].ravel().tolist()  # the gradient of Im Z[0]
    [0.0, -2.0]
    """
    ops = get_backend(backend)
    matrix = hermitian(M)
    signal = complex_matrix("X", X)
    nodes, inputs = signal.shape
    if nodes != matrix.shape[0]:
        raise ValueError(f"X must have a row for each of the {matrix.shape[0]} nodes of M, not {nodes}")
    weights = checks.unmasked("weights", weights)
    if weights.ndim != 3 or weights.shape[1] != inputs or not weights.size or weights.dtype.kind not in "biuf":
        raise ValueError(f"weights must be real, of shape [K + 1, {inputs}, out], not {weights.dtype} {weights.shape}")
    checks.finite("weights", weights)

    dtype = precision(signal, weights)
    order = len(weights) - 1
    outputs = weights.shape[2]
    W = Parameter(value=ops.asarray(weights.astype(dtype)), grad=ops.empty(weights.shape, dtype))
    blocks = Blocks(ops, matrix, dtype)
    P = Filter(ops, blocks, blocks, order, chebyshev=True)
    reach = Reach.everything(nodes, order)
    planar = to_planar(ops, signal, 2, dtype)
    if inputs > outputs:
        Z, back = project_then_propagate(P, Input(planar), W, reach)
    else:
        Z, back = propagate_then_project(P, P.expand(planar, reach.forward), W, reach)

    def backprop(dZ: Matrix) -> tuple[np.ndarray, np.ndarray]:
        G = complex_matrix("dZ", dZ, (nodes, outputs))
        dX = back(to_planar(ops, G, 2, dtype))
        return from_planar(ops, dX, 2), ops.to_numpy(W.grad).copy()

    return from_planar(ops, Z, 2), backprop


def complex_relu(Z: Matrix, *, backend: str | Backend = "auto") -> tuple[np.ndarray, Callable[[Matrix], np.ndarray]]:
    """z where −π/2 ≤ arg z < π/2, else 0, with its backward pass.

    Parameters
    ----------
    Z : array of any shape
        Complex or real.
    backend : str or Backend

    Returns
    -------
    output : ndarray of that shape
    backprop : function
        Passes a gradient in the same places.

    Examples
    --------
    >>> complex_relu([1 + 1j, -1 + 1j, 1j, -1j], backend="numpy")[0].imag.tolist()
    [1.0, 0.0, 0.0, -1.0]
    """
    ops = get_backend(backend)
    shape = np.shape(Z)
    width = shape[-1] if len(shape) > 1 else 1

    def as_rows(name: str, values: Matrix) -> np.ndarray:
        if np.shape(values) != shape:
            raise ValueError(f"{name} must have the shape of Z, {shape}, not {np.shape(values)}")
        array = sp.coo_array(values).toarray() if sp.issparse(values) else checks.unmasked(name, values)
        return complex_matrix(name, array.reshape(-1, width))

    rows = as_rows("Z", Z)
    dtype = precision(rows)
    no_bias = Parameter(value=ops.zeros((width,), dtype), grad=ops.empty((width,), dtype))
    output, back = steps.activation(ops, to_planar(ops, rows, 2, dtype), no_bias)

    def backprop(dZ: Matrix) -> np.ndarray:
        G = back(to_planar(ops, as_rows("dZ", dZ), 2, dtype))
        return from_planar(ops, G, 2).reshape(shape)

    return from_planar(ops, output, 2).reshape(shape), backprop


def hermitian(M: Matrix) -> sp.csr_array:
    matrix = checks.canonical(checks.matrix("M", M, "biufc"), np.complex128)
    checks.finite("M", matrix.data)
    allowed = ASYMMETRY * abs(matrix.data).max(initial=0)
    if matrix.shape[0] != matrix.shape[1] or (abs((matrix - matrix.conj().T).data) > allowed).any():
        raise ValueError("M must be square and Hermitian; get it from magnet_ref.propagation_matrix(A, 'magnet', q)")
    return matrix


def complex_matrix(name: str, values: Matrix, shape: tuple[int, int] | None = None) -> np.ndarray:
    matrix = checks.matrix(name, values, "biufc")
    array = matrix.toarray() if sp.issparse(matrix) else matrix
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not the shape {array.shape}")
    if not array.size:
        raise ValueError(f"{name} must have some entries, not the shape {array.shape}")
    checks.finite(name, array)
    return array


def precision(*arrays: np.ndarray) -> type[np.floating]:
    is_single = all(array.dtype in (np.float32, np.complex64) for array in arrays)
    return np.float32 if is_single else np.float64
