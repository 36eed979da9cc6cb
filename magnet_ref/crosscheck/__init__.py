"""Check any other MagNet against the dense specification, and say how it differs.

Each check calls `fn` with NumPy float64 or complex128 arrays, and takes back arrays, sparse matrices or tensors.
Whatever `fn` raises becomes a finding. The options are:

    conventions   names from CONVENTIONS that `fn` follows on purpose
    precision     "float16", "float32" or "float64". By default the results' dtype decides, and float64 results that
                  are right to float32's precision agree, with a note
    max_q         the largest q that `fn` accepts, if it has a limit; at least 0.25
    rng           the seed of the random cases
"""

from collections.abc import Callable, Iterable
from typing import Any

from .. import checks
from ..graphs.operators import CONVS
from . import tasks, theorems
from .cases import ORDERS
from .diagnosis import diagnose
from .differences import CONVENTIONS
from .report import Counterexample, Finding, Report

__all__ = [
    "CONVENTIONS",
    "Counterexample",
    "Finding",
    "Report",
    "activation",
    "assert_agrees",
    "conv",
    "gradients",
    "laplacian",
    "theorems",
]


def laplacian(
    fn: Callable[..., Any],
    normalized: bool = True,
    *,
    conventions: Iterable[str] = (),
    precision: str | None = None,
    max_q: float | None = None,
    rng: Any = 0,
) -> Report:
    """Check `fn(A, q)` against L_N, or against L_U if not `normalized`.

    >>> from magnet_ref import magnetic_laplacian
    >>> report = laplacian(lambda A, q: magnetic_laplacian(A.T, q))
    >>> report.agrees, report.names, report.counterexample.adjacency.tolist()
    (False, ['phase-conjugated'], [[0.0, 1.0], [0.0, 0.0]])
    """
    return diagnose(tasks.Laplacian(normalized), fn, conventions, precision, rng, max_q)


def conv(
    fn: Callable[..., Any],
    conv: str = "magnet",
    *,
    orders: Iterable[int] = ORDERS,
    conventions: Iterable[str] = (),
    precision: str | None = None,
    max_q: float | None = None,
    rng: Any = 0,
) -> Report:
    """Check `fn(A, q, X, weights)` against Z = Σₖ Tₖ(M) X Wₖ, with no bias and no activation.

    X is [n, in] and `weights` is real, [K + 1, in, out], for each K in `orders`. The GCN forms of `conv` are
    Z = M X W, with `weights` [1, in, out]. The real kinds get a real X and q = 0.

    >>> from magnet_ref import propagation_matrix
    >>> conv(lambda A, q, X, W: X @ W[0] + propagation_matrix(A, q=q) @ X @ W[1], orders=[1]).agrees
    True
    """
    return diagnose(tasks.Conv(conv, layer_orders(conv, orders)), fn, conventions, precision, rng, max_q)


def gradients(
    fn: Callable[..., Any],
    conv: str = "magnet",
    *,
    orders: Iterable[int] = ORDERS,
    conventions: Iterable[str] = (),
    precision: str | None = None,
    max_q: float | None = None,
    rng: Any = 0,
) -> Report:
    """Check `fn(A, q, X, weights, G)` against (dX, dweights) of the layer that `conv` checks.

    G is ∂loss/∂Re Z + i ∂loss/∂Im Z, and dX is laid out likewise: dX = Σₖ Tₖ G Wₖᵀ and dWₖ = Re(Xᴴ Tₖ G).

    >>> from magnet_ref import propagation_matrix
    >>> def backward(A, q, X, W, G):
    ...     MG = propagation_matrix(A, "magnet-gcn", q) @ G
    ...     return MG @ W[0].T, [(X.T @ MG).real]
    >>> gradients(backward, "magnet-gcn").names
    ['missing-conjugate']
    """
    return diagnose(tasks.Gradients(conv, layer_orders(conv, orders)), fn, conventions, precision, rng, max_q)


def activation(
    fn: Callable[..., Any], *, conventions: Iterable[str] = (), precision: str | None = None, rng: Any = 0
) -> Report:
    """Check `fn(Z)`, for a complex Z [n, width], against z where −π/2 ≤ arg z < π/2, else 0.

    >>> activation(lambda Z: Z * (Z.real >= 0)).names
    ['relu-passes-plus-i']
    """
    return diagnose(tasks.Activation(), fn, conventions, precision, rng)


def assert_agrees(report: Report) -> None:
    """Raise an AssertionError that shows the report, unless it agrees.

    >>> assert_agrees(activation(lambda Z: Z * (Z.real >= 0), conventions=["relu-passes-plus-i"]))
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if not isinstance(report, Report):
        raise ValueError("report must be the result of a check, as in assert_agrees(crosscheck.laplacian(fn))")
    if not report.agrees:
        raise AssertionError(str(report))


def layer_orders(conv: str, orders: Iterable[int]) -> list[int]:
    """The orders to try. The GCN forms have one weight matrix, like order 0."""
    if not isinstance(orders, Iterable) or not (found := {checks.integer("each of orders", k, 0, 64) for k in orders}):
        raise ValueError(f"orders must list at least one order, such as [1, 2], not {orders!r}")
    return sorted(found) if CONVS[checks.choice("conv", conv, CONVS)].chebyshev else [0]
