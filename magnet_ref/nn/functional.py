"""The two complex layers on ordinary complex arrays, for use and comparison outside a model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import Array, Backend, get_backend
from . import layers
from .blocks import Blocks, Reach


def chebyshev_conv(
    M: Any, X: Any, weights: Any, *, backend: str | Backend = "auto"
) -> tuple[np.ndarray, Callable[[Any], tuple[np.ndarray, np.ndarray]]]:
    """Z = Σₖ Tₖ(M) X Wₖ, for a Hermitian M, a complex X [n, in] and real weights [K + 1, in, out].

    Returns Z and `backprop`, which takes G = ∂loss/∂Re Z + i ∂loss/∂Im Z to dX = Σₖ Tₖ G Wₖᵀ and dWₖ = Re(Xᴴ Tₖ G).
    The work is in single precision if X and the weights both are, and otherwise in double.

    >>> M = [[0, -1j], [1j, 0]]
    >>> Z, backprop = chebyshev_conv(M, [[1], [2]], [[[1.0]], [[10.0]]], backend="numpy")  # X + 10 M X
    >>> Z.tolist()
    [[(1-20j)], [(2+10j)]]
    >>> backprop([[1j], [0]])[1].ravel().tolist()  # the gradient of Im Z[0]
    [0.0, -2.0]
    """
    ops, M, X = get_backend(backend), hermitian(M), complex_matrix("X", X)
    n, weights = M.shape[0], checks.unmasked("weights", weights)
    if len(X) != n:
        raise ValueError(f"X must have a row for each of the {n} nodes of M, not {len(X)}")
    if weights.ndim != 3 or weights.shape[1] != X.shape[1] or not weights.size or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"weights must be real, of shape [K + 1, {X.shape[1]}, out], not {weights.dtype} {weights.shape}"
        )
    checks.finite("weights", weights)
    dtype, order, shape = precision(X, weights), len(weights) - 1, (n, weights.shape[2])
    W = layers.Parameter(ops.asarray(weights.astype(dtype)), ops.empty(weights.shape, dtype))
    P, reach = layers.Filter(ops, Blocks(ops, M, dtype), order, chebyshev=True), Reach.everything(n, order)
    if X.shape[1] > weights.shape[2]:
        Z, back = layers.project_then_propagate(P, layers.Input(planar(ops, X, dtype)), W, reach)
    else:
        Z, back = layers.propagate_then_project(P, P.expand(planar(ops, X, dtype), reach.forward), W, reach)

    def backprop(dZ: Any) -> tuple[np.ndarray, np.ndarray]:
        dX = back(planar(ops, complex_matrix("dZ", dZ, shape), dtype))
        return from_planar(ops, dX), ops.to_numpy(W.grad).copy()

    return from_planar(ops, Z), backprop


def complex_relu(Z: Any, *, backend: str | Backend = "auto") -> tuple[np.ndarray, Callable[[Any], np.ndarray]]:
    """z where −π/2 ≤ arg z < π/2, else 0, and `backprop`, which passes a gradient in the same places.

    >>> complex_relu([1 + 1j, -1 + 1j, 1j, -1j], backend="numpy")[0].imag.tolist()
    [1.0, 0.0, 0.0, -1.0]
    """
    ops, shape = get_backend(backend), np.shape(Z)

    def rows(name: str, values: Any) -> np.ndarray:
        if np.shape(values) != shape:
            raise ValueError(f"{name} must have the shape of Z, {shape}, not {np.shape(values)}")
        values = values if sp.issparse(values) else checks.unmasked(name, values)
        return complex_matrix(name, values.reshape(-1, shape[-1] if len(shape) > 1 else 1))

    Z = rows("Z", Z)
    dtype = precision(Z)
    no_bias = layers.Parameter(ops.zeros(Z.shape[1:], dtype), ops.empty(Z.shape[1:], dtype))
    out, back = layers.activation(ops, planar(ops, Z, dtype), no_bias)

    def backprop(dZ: Any) -> np.ndarray:
        return from_planar(ops, back(planar(ops, rows("dZ", dZ), dtype))).reshape(shape)

    return from_planar(ops, out).reshape(shape), backprop


def hermitian(M: Any) -> sp.csr_array:
    M = checks.canonical(checks.matrix("M", M, "biufc"), np.complex128)
    checks.finite("M", M.data)
    if M.shape[0] != M.shape[1] or (M.nnz and abs((M - M.conj().T).data).max(initial=0) > 1e-5 * abs(M.data).max()):
        raise ValueError("M must be square and Hermitian; get it from magnet_ref.propagation_matrix(A, 'magnet', q)")
    return M


def complex_matrix(name: str, values: Any, shape: tuple[int, int] | None = None) -> np.ndarray:
    values = checks.matrix(name, values, "biufc")
    values = values.toarray() if sp.issparse(values) else values
    if not values.size or shape not in (None, values.shape):
        raise ValueError(
            f"{name} must have {f'the shape {shape}' if shape else 'some entries'}, not the shape {values.shape}"
        )
    checks.finite(name, values)
    return values


def precision(*arrays: np.ndarray) -> Any:
    return np.float32 if all(array.dtype in (np.float32, np.complex64) for array in arrays) else np.float64


def planar(ops: Backend, Z: np.ndarray, dtype: Any) -> Array:
    return ops.asarray(np.stack([Z.real, Z.imag], axis=1, dtype=dtype))


def from_planar(ops: Backend, Z: Array) -> np.ndarray:
    Z = ops.to_numpy(Z)
    out = Z[:, 0].astype(np.result_type(Z.dtype, 1j))
    out.imag = Z[:, 1]
    return out
