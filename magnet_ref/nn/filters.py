"""Z = Σₖ Pₖ(M) X Wₖ and its gradients, in both orders of multiplication, with no Pₖ(M) ever formed.

`specification.convolution` is the same in five lines, and `docs/gradients.md` derives it.
"""

from typing import NamedTuple

from ..backends import Array, Backend
from .blocks import Blocks, Reach
from .inputs import Input, Slope
from .parameters import Parameter
from .steps import Backprop


class Filter(NamedTuple):
    """Polynomials P₀ … P_K of M: Chebyshev's, Pₖ = 2M Pₖ₋₁ − Pₖ₋₂, or the powers, Pₖ = M Pₖ₋₁.

    A Chebyshev layer has weights for every Pₖ; a layer in GCN form, for the last alone.
    """

    ops: Backend
    M: Blocks
    M_adjoint: Blocks  # M itself, if that is Hermitian
    order: int
    chebyshev: bool

    @property
    def adjoint(self) -> "Filter":
        """The same polynomials of Mᴴ. Their coefficients are real, so they are the Pₖᴴ."""
        return self._replace(M=self.M_adjoint, M_adjoint=self.M)

    @property
    def degrees(self) -> range:
        """The k that have weights."""
        return range(0 if self.chebyshev else self.order, self.order + 1)

    def factor(self, k: int) -> int:
        """The factor of M in the recurrence for Pₖ."""
        return 2 if self.chebyshev and k > 1 else 1

    def expand(self, X: Array, rows: list[int]) -> list[Array]:
        """[P₀X, …, P_K X], each on the leading rows[k] rows."""
        terms = [X]
        for k in range(1, self.order + 1):
            last = terms[k - 1]
            before_last = terms[k - 2] if self.chebyshev and k > 1 else None
            terms.append(self.ops.propagate(self.M[rows[k], len(last)], last, self.factor(k), minus=before_last))
        return terms

    def combine(self, Y: dict[int, Array], rows: list[int], last_k: int = 0) -> dict[int, Array]:
        """The partial sums bₖ = Yₖ + factorₖ₊₁ M bₖ₊₁ − bₖ₊₂ of Clenshaw's recurrence, which ends in b₀ = Σₖ Pₖ Yₖ.

        Each has rows[k] rows, and they stop at `last_k`. In GCN form there is no bₖ₊₂.
        """
        sums = {self.order: Y[self.order]}
        for k in reversed(range(last_k, self.order)):
            last = sums[k + 1]
            before_last = sums.get(k + 2) if self.chebyshev else None
            block = self.M[rows[k], len(last)]
            sums[k] = self.ops.propagate(block, last, self.factor(k + 1), plus=Y.get(k), minus=before_last)
        return sums


def project_then_propagate(
    P: Filter, X: Input, W: Parameter, reach: Reach, needs_dX: bool = True, slope: Slope | None = None
) -> tuple[Array, Backprop]:
    """Z = Σₖ Pₖ (X Wₖ): the cheaper order when W narrows, and the one that keeps a sparse X sparse.

    Unless it `needs_dX`, `backprop` only writes the gradient of W, and hands G back.
    """
    ops = P.ops
    projected = {k: X.times(ops, Wk, reach.forward[k]) for k, Wk in zip(P.degrees, W.value, strict=True)}
    partial_sums = P.combine(projected, reach.forward)
    Z = partial_sums[0]
    if slope is None:
        partial_sums = {}  # only a learned q needs them again, so do not keep them alive

    def backprop(G: Array) -> Array:
        U = P.adjoint.expand(G, reach.backward)  # Uₖ = Pₖᴴ G
        dX = None
        for k, Wk, dWk in zip(P.degrees, W.value, W.grad, strict=True):
            X.adjoint_times(ops, U[k], dWk)  # dWₖ = Re(Xᴴ Uₖ)
            if needs_dX:
                dX = ops.matmul(U[k], Wk.T, plus=dX)  # dX = Σₖ Uₖ Wₖᵀ
        if slope is not None:  # dt = Σₖ factorₖ₊₁ ⟨Uₖ, (dM/dt) bₖ₊₁⟩
            for k in range(P.order):
                slope.add(P.factor(k + 1), X=partial_sums[k + 1], G=U[k])
        return G if dX is None else dX

    return Z, backprop


def propagate_then_project(
    P: Filter, expanded: list[Array], W: Parameter, reach: Reach, needs_dX: bool = True, slope: Slope | None = None
) -> tuple[Array, Backprop]:
    """Z = Σₖ (Pₖ X) Wₖ, given `P.expand(X)`: the same layer, cheaper when W widens or those are already known."""
    ops = P.ops
    Z = None
    for k, Wk in zip(P.degrees, W.value, strict=True):
        Z = ops.matmul(expanded[k][: reach.forward[0]], Wk, plus=Z)
    assert Z is not None

    def backprop(G: Array) -> Array:
        for k, dWk in zip(P.degrees, W.grad, strict=True):
            Input(expanded[k]).adjoint_times(ops, G, dWk)  # dWₖ = Re((Pₖ X)ᴴ G)
        if not needs_dX and (slope is None or not P.order):
            return G
        # Clenshaw's partial sums are the gradients of P₀X, P₁X, …. Only dX needs the first; a learned q, the others.
        last_k = 0 if needs_dX else 1
        projected = {k: ops.matmul(G, Wk.T) for k, Wk in zip(P.degrees, W.value, strict=True) if k >= last_k}
        gradients = P.adjoint.combine(projected, reach.from_input.backward, last_k)
        if slope is not None:
            for k in range(P.order):
                slope.add(P.factor(k + 1), X=expanded[k], G=gradients[k + 1])
        return gradients[0] if needs_dX else G  # dX = Σₖ Pₖᴴ (G Wₖᵀ)

    return Z, backprop
