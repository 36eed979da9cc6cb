"""The small steps of a network, each with its gradient beneath it. `specification.py` has them in plain NumPy.

A step returns its output and `backprop`, which takes G = ∂loss/∂Re Z + i ∂loss/∂Im Z, writes the gradients of the
step's weights, and returns the same for its input. Arrays are planar, [rows, planes, width]: see `backends.plain`.
A gradient may have fewer rows than its array, and is then zero on the rest.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..backends import Array, Backend
from .parameters import Parameter

Backprop = Callable[[Array], Array]

ALWAYS = 2**32  # chances are counted in 32-bit random numbers


def chain(backprops: list[Backprop]) -> Backprop:
    """One way back through these steps, last first. It runs once, and lets go of each step's arrays on the way."""

    def backprop(G: Array) -> Array:
        while backprops:
            G = backprops.pop()(G)
        return G

    return backprop


def activation(ops: Backend, Z: Array, bias: Parameter, relu: bool = True) -> tuple[Array, Backprop]:
    """The complex ReLU of Z + bias · (1 + i). Both directions overwrite their argument."""
    passed = ops.activate(Z, bias.value, relu)

    def backprop(G: Array) -> Array:
        ops.gate(G, passed[: len(G)], bias.grad)  # G passes where Z did, and dbias sums Re G + Im G
        return G

    return Z, backprop


def unit_rows(ops: Backend, Z: Array) -> tuple[Array, Backprop]:
    """Each row divided by its length. Both directions overwrite their argument."""
    scales = ops.normalize(Z)

    def backprop(G: Array) -> Array:
        ops.normalize_grad(Z, scales, G)  # G loses its part along Z, and is scaled as Z was
        return G

    return Z, backprop


def unwind(Z: Array) -> tuple[Array, Backprop]:
    """Complex rows as real ones twice as long, [Re, Im]. For planar arrays that moves nothing."""
    rows, planes, width = Z.shape
    return Z.reshape(rows, 1, planes * width), lambda G: G.reshape(len(G), planes, width)


class Dropout(NamedTuple):
    """The share of entries to drop, and the one-entry uint32 array that decides which."""

    rate: float
    key: Array


def chance_to_keep(drop: Dropout | None) -> int:
    return ALWAYS if drop is None else max(round((1 - float(drop.rate)) * ALWAYS), 1)


def dropout(ops: Backend, X: Array, drop: Dropout | None) -> tuple[Array, Backprop]:
    """Zero entries at random and rescale the rest. That is a real diagonal map, so it is its own adjoint."""
    keep = chance_to_keep(drop)
    if drop is None or keep == ALWAYS:
        return X, lambda G: G
    return ops.dropout(X, keep, drop.key), lambda G: ops.dropout(G, keep, drop.key)


def linear(ops: Backend, X: Array, W: Parameter, bias: Parameter) -> tuple[Array, Backprop]:
    """X W + bias."""

    def backprop(G: Array) -> Array:
        ops.outer(X, G, W.grad)  # dW = Xᵀ G
        ops.total(G, bias.grad)
        return ops.matmul(G, W.value.T)  # dX = G Wᵀ

    return ops.matmul(X, W.value, plus=bias.value), backprop
