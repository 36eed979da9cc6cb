"""What a network runs on: the features X and the matrix M, on a backend."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from ..backends import Array, Backend
from ..graphs.matrices import Polar
from ..graphs.operators import Operator
from .blocks import Blocks, Reach, TurningBlocks
from .parameters import Parameter

FLOWS = (-1.0, 0.0, 1.0)  # all that an unweighted graph has


class Input(NamedTuple):
    """A layer's input X: dense columns [rows, planes, width], then sparse ones. Either may be missing."""

    dense: Array | None
    sparse: Blocks | None = None
    transposed: Blocks | None = None  # of `sparse`

    @property
    def dense_width(self) -> int:
        return 0 if self.dense is None else self.dense.shape[2]

    def times(self, ops: Backend, W: Array, rows: int) -> Array:
        """X W on the leading rows."""
        split = self.dense_width  # W[:split] meets the dense columns, and W[split:] the sparse ones
        if self.sparse is None:
            assert self.dense is not None
            return ops.matmul(self.dense[:rows], W)
        from_sparse = ops.propagate(self.sparse[rows, len(W) - split], W[split:, None])
        if self.dense is None:
            return from_sparse
        return ops.matmul(self.dense[:rows], W[:split], plus=from_sparse)

    def adjoint_times(self, ops: Backend, U: Array, out: Array) -> None:
        """out = Re(Xᴴ U)."""
        split = self.dense_width
        planes = 1 if self.dense is None else self.dense.shape[1]
        if planes < U.shape[1]:  # a single plane x stands for x + ix, and then Re(Xᴴ U) = xᵀ(Re U + Im U)
            U = ops.fold(U)
        if self.transposed is not None:
            ops.propagate(self.transposed[len(out) - split, len(U)], U, out=out[split:, None])
        if self.dense is not None:
            ops.outer(self.dense[: len(U)], U, out[:split])


class Slope(NamedTuple):
    """For a learned q: M, and the one-entry array to which each product with M adds its share of ∂loss/∂t."""

    M: TurningBlocks
    dt: Array

    def add(self, factor: int, X: Array, G: Array) -> None:
        """dt += ⟨G, factor · (dM/dt) X⟩, for a product factor · M X whose gradient is G."""
        ops = self.M.ops
        dM = self.M.turn((len(G), len(X)), derivative=True)
        ops.add_inner(G, ops.propagate(dM, X, factor), self.dt)


class ByFlow(NamedTuple):
    """A far smaller M and a taller X with the same product as a learned q's M and fixed features, at every q.

    Where each flow f is −1, 0 or 1, M X = Σ_f exp(2πi q f) (M_f X), and M_f holds the magnitudes with that flow. So
    the new X is [X; M₋₁X; M₀X; M₁X], and a row of the new M has just the three phases.
    """

    M: TurningBlocks
    X: Array

    @classmethod
    def of(cls, M: TurningBlocks, X: Array) -> "ByFlow | None":
        """None if M has other flows, or too few entries for this to pay."""
        ops = M.ops
        nodes = len(X)
        masks = [M.flows.data == flow for flow in FLOWS]
        if len(M.data) <= len(FLOWS) * nodes or sum(int(mask.sum()) for mask in masks) < len(M.data):
            return None
        stacked = ops.empty((1 + len(FLOWS), *X.shape), X.dtype)
        stacked[0] = X
        for mask, out in zip(masks, stacked[1:], strict=True):
            ops.propagate(ops.operator(M.data * mask, M.indices, M.indptr, M.shape), X, out=out)
        picks = sp.hstack([sp.csr_array(M.shape), *[sp.eye_array(nodes, format="csr")] * len(FLOWS)], format="csr")
        phases = TurningBlocks(ops, Polar(picks, np.tile(FLOWS, nodes)), X.dtype)
        return cls(phases, stacked.reshape(-1, *X.shape[1:]))


def charge(t: Array) -> float:
    """A learned q is ¼ · sigmoid(4t), for the weight t named "charge". So it starts at ⅛ and stays in (0, ¼)."""
    return (1 + math.tanh(2 * float(t[0]))) / 8


class GraphInput:
    """M, its adjoint, the features X, and how many rows of them matter. A `mutable` one may change in place.

    `q` is a number, or "learn" for one that `turn` sets before every pass.
    """

    def __init__(
        self,
        ops: Backend,
        operator: Operator,
        polar: Polar,
        q: float | str,
        X: Input,
        reach: Reach,
        dtype: DTypeLike,
        order: np.ndarray | None = None,
        mutable: bool = False,
    ) -> None:
        self.ops = ops
        self.X = X
        self.reach = reach
        self.order = order  # which of the caller's nodes each row is, if they have been reordered
        self.learns_q = q == "learn"
        self.slope: Slope | None = None
        self.expanded: list[Array] | None = None  # the first layer's Pₖ X, if `Layer.prepare` has found it worthwhile
        self.by_flow: ByFlow | None = None  # what it leaves instead for a learned q

        if not operator.hermitian and (mutable or self.learns_q):
            raise ValueError(
                "a layer whose matrix is not Hermitian, such as conv='dir-out', can neither learn q nor hide links "
                "as it trains; use another conv, or give q and training pairs of your own"
            )
        if self.learns_q:
            self.M: Blocks = TurningBlocks(ops, polar, dtype, mutable)
            self.adjoint: Blocks = self.M
        else:
            matrix = operator.at(polar, float(q))
            self.M = Blocks(ops, matrix, dtype, mutable)
            self.adjoint = self.M if operator.hermitian else Blocks(ops, matrix.conj().T.tocsr(), dtype)
        if mutable:
            self.first_values = self.M.data.copy()

    def rescale(self, factors: Array) -> None:
        """Make each stored entry of M its first value times a factor."""
        self.M.assign(self.first_values * factors)

    def turn(self, t: Parameter) -> None:
        """Start a pass in which M follows the weight t, and the layers sum its gradient through `slope`."""
        assert isinstance(self.M, TurningBlocks)
        self.M.t = t.value
        if self.by_flow:
            self.by_flow.M.t = t.value
        self.ops.clear(t.grad)
        self.slope = Slope(self.M, t.grad)
