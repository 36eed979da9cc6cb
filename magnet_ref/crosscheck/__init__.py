"""Check any other MagNet against the dense specification, and say how it differs.

Each check calls `fn` with NumPy float64 or complex128 arrays, and takes back arrays, sparse matrices or tensors.
Whatever `fn` raises becomes a finding.

A check reads in this order: `contracts` says what is asked, on the inputs in `cases`; `calls` runs the function;
`search` looks among the known `differences` for the one of their `variants` that gives the same results; and
`diagnosis` turns that into a `report`.
"""

from collections.abc import Iterable

import numpy as np

from .. import checks
from ..graphs.operators import CONVS
from . import theorems
from .calls import Function
from .cases import ORDERS
from .contracts import ActivationContract, ConvContract, GradientsContract, LaplacianContract
from .diagnosis import Seed, diagnose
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

MAX_ORDER = 64


def laplacian(
    fn: Function,
    normalized: bool = True,
    *,
    signed: bool = False,
    conventions: Iterable[str] = (),
    precision: str | None = None,
    max_q: float | None = None,
    rng: Seed = 0,
) -> Report:
    """Check `fn(A, q)` against L_N = I − D^-½ H D^-½, where H = A_s ⊙ exp(iΘ).

    Parameters
    ----------
    fn : callable
        Takes a dense A [n, n] and a float q, and returns L [n, n].
    normalized : bool
        If false, L_U = D − H is expected.
    signed : bool
        Whether `fn` takes negative weights. A_s then keeps their signs, and D comes from (|A| + |Aᵀ|)/2.
    conventions : iterable of str
        Names from `CONVENTIONS` that `fn` follows on purpose.
    precision : {"float16", "float32", "float64"}, optional
        By default the results' dtype decides, and float64 results that are right to float32's precision agree, with
        a note.
    max_q : float, optional
        The largest q that `fn` accepts, if it has a limit; at least 0.25.
    rng : int or Generator
        Seeds the random cases.

    Returns
    -------
    Report
        Each difference, with a small counterexample.

    Examples
    --------
    >>> from magnet_ref import magnetic_laplacian
    >>> report = laplacian(lambda A, q: magnetic_laplacian(A.T, q))
    >>> report.agrees, report.names, report.counterexample.adjacency.tolist()
    (False, ['phase-conjugated'], [[0.0, 1.0], [0.0, 0.0]])
    """
    contract = LaplacianContract(normalized=normalized, signed=signed, max_q=q_limit(max_q))
    return diagnose(contract, fn, conventions, precision, rng)


def conv(
    fn: Function,
    conv: str = "magnet",
    *,
    orders: Iterable[int] = ORDERS,
    signed: bool = False,
    conventions: Iterable[str] = (),
    precision: str | None = None,
    max_q: float | None = None,
    rng: Seed = 0,
) -> Report:
    """Check `fn(A, q, X, weights)` against Z = Σₖ Tₖ(M) X Wₖ, with no bias and no activation.

    Parameters
    ----------
    fn : callable
        Takes A [n, n], q, a complex X [n, in] and real `weights` [K + 1, in, out], and returns Z [n, out].
    conv : str
        The kind of layer, which gives M. All but "magnet" and "chebnet" are Z = M X W, with `weights` [1, in, out].
        The kinds without a phase get a real X and q = 0.
    orders : iterable of int
        The orders K that `fn` supports.
    signed, conventions, precision, max_q, rng
        As in `laplacian`.

    Returns
    -------
    Report
        Each difference, with a small counterexample.

    Examples
    --------
    >>> from magnet_ref import magnetic_laplacian
    >>> conv(lambda A, q, X, W: X @ W[0] + magnetic_laplacian(A, q) @ X @ W[1], orders=[1]).names
    ['shift-missing']
    """
    contract = layer_contract(ConvContract, conv, orders, signed, max_q)
    return diagnose(contract, fn, conventions, precision, rng)


def gradients(
    fn: Function,
    conv: str = "magnet",
    *,
    orders: Iterable[int] = ORDERS,
    signed: bool = False,
    conventions: Iterable[str] = (),
    precision: str | None = None,
    max_q: float | None = None,
    rng: Seed = 0,
) -> Report:
    """Check `fn(A, q, X, weights, G)` against dX = Σₖ Tₖᴴ G Wₖᵀ and dWₖ = Re(Xᴴ Tₖᴴ G).

    Parameters
    ----------
    fn : callable
        Takes the arguments of the layer that `conv` checks, and G [n, out] = ∂loss/∂Re Z + i ∂loss/∂Im Z. It returns
        dX [n, in], laid out like G, and dweights [K + 1, in, out].
    conv, orders
        As in `conv`.
    signed, conventions, precision, max_q, rng
        As in `laplacian`.

    Returns
    -------
    Report
        Each difference, with a small counterexample.

    Examples
    --------
    >>> from magnet_ref import propagation_matrix
    >>> def backward(A, q, X, W, G):
    ...     MG = propagation_matrix(A, "magnet-gcn", q) @ G
    ...     return MG @ W[0].T, [(X.T @ MG).real]
    >>> gradients(backward, "magnet-gcn").names
    ['missing-conjugate']
    """
    contract = layer_contract(GradientsContract, conv, orders, signed, max_q)
    return diagnose(contract, fn, conventions, precision, rng)


def activation(fn: Function, *, conventions: Iterable[str] = (), precision: str | None = None, rng: Seed = 0) -> Report:
    """Check `fn(Z)` against the complex ReLU: z where −π/2 ≤ arg z < π/2, else 0.

    Parameters
    ----------
    fn : callable
        Takes a complex Z [n, width], and returns an array of that shape.
    conventions, precision, rng
        As in `laplacian`.

    Returns
    -------
    Report
        Each difference, with a small counterexample.

    Examples
    --------
    >>> activation(lambda Z: Z * (Z.real >= 0)).names
    ['relu-passes-plus-i']
    """
    return diagnose(ActivationContract(), fn, conventions, precision, rng)


def assert_agrees(report: Report) -> None:
    """Raise an AssertionError that shows the report, unless it agrees.

    Parameters
    ----------
    report : Report
        The result of a check.

    Examples
    --------
    >>> assert_agrees(activation(lambda Z: Z * (Z.real >= 0), conventions=["relu-passes-plus-i"]))
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if not isinstance(report, Report):
        raise ValueError("report must be the result of a check, as in assert_agrees(crosscheck.laplacian(fn))")
    if not report.agrees:
        raise AssertionError(str(report))


def q_limit(max_q: float | None) -> float:
    return np.inf if max_q is None else checks.number("max_q", max_q, 0.25)


def layer_contract(
    kind: type[ConvContract], conv: str, orders: Iterable[int], signed: bool, max_q: float | None
) -> ConvContract:
    """A contract of that `kind`, from a caller's arguments."""
    listed = list(orders) if isinstance(orders, Iterable) else []
    if not listed:
        raise ValueError(f"orders must list at least one order, such as [1, 2], not {orders!r}")
    tried = sorted({checks.integer("each of orders", order, 0, MAX_ORDER) for order in listed})
    operator = CONVS[checks.choice("conv", conv, CONVS)]
    if signed and not operator.signed:
        raise ValueError(f"conv={conv!r} has no meaning for negative weights; check it without signed")
    if not operator.chebyshev:
        tried = [0]  # one matrix of weights
    return kind(conv=conv, orders=tried, signed=signed, max_q=q_limit(max_q))
