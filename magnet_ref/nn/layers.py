"""The layers, each with its hand-derived gradient beneath it. `docs/gradients.md` has the derivation.

A layer returns its output and `backprop`, which takes G = ∂loss/∂Re Z + i ∂loss/∂Im Z, writes the gradients of the
layer's weights, and returns the same for its input. Arrays are planar, [rows, planes, width]: see `backends.plain`.
A gradient may have fewer rows than its array, and is then zero on the rest.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..backends import Array, Backend
from .blocks import Blocks, Reach

Backprop = Callable[[Array], Array]


class Parameter(NamedTuple):
    value: Array
    grad: Array


class Filter(NamedTuple):
    """Polynomials P₀ … P_K of a Hermitian M: Chebyshev's, Pₖ = 2M Pₖ₋₁ − Pₖ₋₂, or the powers, Pₖ = M Pₖ₋₁.

    A Chebyshev layer has weights for every Pₖ; a layer in GCN form, for the last alone.
    """

    ops: Backend
    M: Blocks
    order: int
    chebyshev: bool

    @property
    def degrees(self) -> range:
        return range(0 if self.chebyshev else self.order, self.order + 1)

    def factor(self, k: int) -> int:
        """The factor of M in the recurrence for Pₖ."""
        return 2 if self.chebyshev and k > 1 else 1

    def expand(self, X: Array, rows: list[int]) -> list[Array]:
        """[P₀X, …, P_K X], each on the leading rows[k] rows."""
        B = [X]
        for k in range(1, self.order + 1):
            older = B[k - 2] if self.chebyshev and k > 1 else None
            B.append(self.ops.propagate(self.M[rows[k], len(B[-1])], B[-1], self.factor(k), minus=older))
        return B

    def combine(self, Y: dict[int, Array], rows: list[int]) -> dict[int, Array]:
        """Clenshaw's recurrence, the adjoint of `expand`: b[0] = Σₖ Pₖ Yₖ, and b[k] has rows[k] rows."""
        b = {self.order: Y[self.order]}
        for k in reversed(range(self.order)):
            older = b.get(k + 2) if self.chebyshev else None
            b[k] = self.ops.propagate(self.M[rows[k], len(b[k + 1])], b[k + 1], self.factor(k + 1), Y.get(k), older)
        return b


class Input(NamedTuple):
    """A layer's input: dense columns, then sparse ones. Either may be missing."""

    dense: Array  # or None
    sparse: Blocks | None = None
    transposed: Blocks | None = None

    def times(self, ops: Backend, W: Array, rows: int) -> Array:
        """X W on the leading rows."""
        d, Y = 0 if self.dense is None else self.dense.shape[2], None
        if self.sparse:
            Y = ops.propagate(self.sparse[rows, len(W) - d], W[d:, None])
        return Y if self.dense is None else ops.matmul(self.dense[:rows], W[:d], plus=Y)

    def adjoint_times(self, ops: Backend, U: Array, out: Array) -> None:
        """out = Re(Xᴴ U). A single plane x stands for x + ix, and then that is xᵀ(Re U + Im U)."""
        _, planes, d = (0, 1, 0) if self.dense is None else self.dense.shape
        U = ops.fold(U) if planes < U.shape[1] else U
        if self.transposed:
            ops.propagate(self.transposed[len(out) - d, len(U)], U, out=out[d:, None])
        if self.dense is not None:
            ops.outer(self.dense[: len(U)], U, out[:d])


def project_then_propagate(
    P: Filter, X: Input, W: Parameter, reach: Reach, needs_dX: bool = True, slope: "Slope | None" = None
) -> tuple[Array, Backprop]:
    """Z = Σₖ Pₖ (X Wₖ): the cheaper order when W narrows, and the one that keeps a sparse X sparse."""
    ops = P.ops
    b = P.combine(
        {k: X.times(ops, Wk, reach.forward[k]) for k, Wk in zip(P.degrees, W.value, strict=True)}, reach.forward
    )
    Z, b = b[0], b if slope else {}

    def backprop(G: Array) -> Array:
        U, dX = P.expand(G, reach.backward), None  # Uₖ = Pₖ G, since Pₖ is Hermitian
        for k, Wk, dWk in zip(P.degrees, *W, strict=True):
            X.adjoint_times(ops, U[k], dWk)  # dWₖ = Re(Xᴴ Uₖ)
            if needs_dX:
                dX = ops.matmul(U[k], Wk.T, plus=dX)  # dX = Σₖ Uₖ Wₖᵀ
        for k in range(P.order if slope else 0):  # dq = Σₖ factorₖ₊₁ Re⟨Uₖ, (dM/dq) bₖ₊₁⟩
            assert slope
            moved = ops.propagate(slope.dM[len(U[k]), len(b[k + 1])], b[k + 1], P.factor(k + 1))
            slope.dq[...] += (U[k] * moved).sum()
        return dX

    return Z, backprop


def propagate_then_project(
    P: Filter, B: list[Array], W: Parameter, reach: Reach, needs_dX: bool = True
) -> tuple[Array, Backprop]:
    """Z = Σₖ (Pₖ X) Wₖ, given B = P.expand(X): the same layer, cheaper when W widens or B is already known."""
    ops, Z = P.ops, None
    for k, Wk in zip(P.degrees, W.value, strict=True):
        Z = ops.matmul(B[k][: reach.forward[0]], Wk, plus=Z)

    def backprop(G: Array) -> Array:
        for k, dWk in zip(P.degrees, W.grad, strict=True):
            Input(B[k]).adjoint_times(ops, G, dWk)  # dWₖ = Re((Pₖ X)ᴴ G)
        if needs_dX:  # dX = Σₖ Pₖ (G Wₖᵀ)
            Y = {k: ops.matmul(G, Wk.T) for k, Wk in zip(P.degrees, W.value, strict=True)}
            return P.combine(Y, reach.backward[::-1])[0]
        return None

    return Z, backprop


class Slope(NamedTuple):
    """For a learned q: dM/dq, and the one-entry array to which each layer adds its share of ∂loss/∂q."""

    dM: Blocks
    dq: Array


def activation(ops: Backend, Z: Array, bias: Parameter, relu: bool = True) -> tuple[Array, Backprop]:
    """The complex ReLU of Z + bias · (1 + i). Both directions overwrite their argument."""
    mask = ops.activate(Z, bias.value, relu)

    def backprop(G: Array) -> Array:
        ops.gate(G, mask[: len(G)], bias.grad)  # G passes where Z did, and dbias sums Re G + Im G
        return G

    return Z, backprop


def unwind(Z: Array) -> tuple[Array, Backprop]:
    """Complex rows as real ones twice as long, [Re, Im]. For planar arrays that moves nothing."""
    shape = Z.shape[1:]
    return Z.reshape(len(Z), 1, -1), lambda G: G.reshape(len(G), *shape)


def dropout(ops: Backend, X: Array, rate: float, key: Array) -> tuple[Array, Backprop]:
    """Zero each entry with chance `rate` and rescale the rest. That is a diagonal map, so it is its own adjoint."""
    keep = max(round((1 - float(rate)) * 2**32), 1)

    def apply(X: Array) -> Array:
        return ops.dropout(X, keep, key) if keep < 2**32 else X

    return apply(X), apply


def linear(ops: Backend, X: Array, W: Parameter, bias: Parameter) -> tuple[Array, Backprop]:
    """X W + bias."""

    def backprop(G: Array) -> Array:
        ops.outer(X, G, W.grad)  # dW = Xᵀ G
        ops.total(G, bias.grad)
        return ops.matmul(G, W.value.T)  # dX = G Wᵀ

    return ops.matmul(X, W.value, plus=bias.value), backprop


def pairs_of(ops: Backend, Z: Array, pairs: Array, product: bool) -> tuple[Array, Backprop]:
    """For each pair (u, v), z_u ⊙ conj(z_v) if `product`, or else z_u beside z_v.

    The product's real part is symmetric and its imaginary part antisymmetric. So that real layers can tell u → v
    from v → u too, the halves of their rows serve as Re and Im.
    """
    planar = Z.reshape(len(Z), 2, -1) if product else Z
    return ops.pair(planar, pairs, product), lambda G: ops.pair_grad(planar, pairs, product, G).reshape(Z.shape)


def chain(backprops: list[Backprop], G: Array) -> Array:
    """Take G back through the layers, last first, letting go of each one's arrays on the way."""
    while backprops:
        G = backprops.pop()(G)
    return G
