"""Common mistakes and published operators, each written here as its author might, and named by the cross-check."""

from functools import partial

import numpy as np
import pytest

import magnet_ref as mr
from magnet_ref import crosscheck
from magnet_ref.graphs.operators import CONVS


def masked(d):
    return np.where(d > 0, d, np.inf) ** -0.5


def theirs(A, q, root=masked, degree=None, read=np.asarray, combine=np.subtract):
    """L_N from an edge list, in float32. It is right for unsigned graphs; each keyword is a place to go wrong."""
    A = read(A).astype(np.float32)
    u, v = np.nonzero((A != 0) | (A.T != 0))
    mean = (A[u, v] + A[v, u]) / 2
    scale = root(degree(A) if degree else np.bincount(u, mean, len(A)).astype(np.float32))
    N = np.zeros(A.shape, np.complex64)
    N[u, v] = scale[u] * mean * scale[v] * np.exp(2j * np.pi * q * (A[u, v] - A[v, u]))
    return combine(np.eye(len(A), dtype=np.float32), N)


def layer(A, q, X, W, shift=np.subtract, step=lambda MT, before: 2 * MT - before, laplacian=theirs, **options):
    M = shift(laplacian(A, q, **options), np.eye(len(A)))
    before, last = X, M @ X
    Z = X @ W[0]
    for weight in W[1:]:
        Z = Z + last @ weight
        before, last = last, step(M @ last, before)
    return Z


def backward(A, q, X, W, G, **options):
    """Each filter, found by passing I through the layer."""
    identity = np.eye(len(A))
    T = [layer(A, q, identity, [identity * (j == k) for j in range(k + 1)], **options) for k in range(len(W))]
    return sum(Tk.conj().T @ G @ Wk.T for Tk, Wk in zip(T, W, strict=True)), [((Tk @ X).conj().T @ G).real for Tk in T]


def by_size(A):
    return (abs(A).sum(0) + abs(A).sum(1)) / 2


def loopless_and_reversed(A):
    return (A - np.diag(A.diagonal())).T


IN_THE_MATRIX = [
    ("out-degree", {"degree": lambda A: A.sum(1)}),
    ("out-degree", {"degree": lambda A: A.sum(1), "root": lambda d: np.where(d == 0, 1, d) ** -0.5}),
    ("in-degree", {"degree": lambda A: A.sum(0)}),
    ("degree-epsilon", {"root": lambda d: (d + 1e-12) ** -0.5}),
    ("degree-epsilon", {"root": lambda d: (d + 3e-5) ** -0.5}),
    ("degree-epsilon", {"root": lambda d: 1 / (np.sqrt(d) + 1e-8)}),
    ("degree-clamped", {"root": lambda d: d.clip(min=1) ** -0.5}),
    ("degree-clamped", {"root": lambda d: d.clip(min=np.finfo(np.float32).eps) ** -0.5}),
    ("sign-flipped", {"combine": np.add}),
    ("sign-flipped", {"combine": lambda identity, N: N - identity}),
]
IN_THE_LAYER = [
    ("recurrence-without-2", {"step": np.subtract}),
    ("shift-missing", {"shift": lambda L, identity: L}),
    ("sign-flipped", {"shift": lambda L, identity: identity - L}),
    ("sign-flipped", {"shift": np.add}),
    ("sign-flipped", {"step": lambda MT, before: 2 * MT + before}),
]


@pytest.mark.parametrize(("name", "mistake"), IN_THE_MATRIX)
def test_a_mistake_in_the_laplacian_is_named_alone_and_beside_conventions(name, mistake):
    assert crosscheck.laplacian(partial(theirs, **mistake)).names == [name]

    def reversed_phase(A, q):
        return theirs(A - np.diag(A.diagonal()), -q, **mistake)

    assert crosscheck.laplacian(reversed_phase).names == ["self-loops-dropped", "phase-conjugated", name]


@pytest.mark.parametrize(("name", "mistake"), IN_THE_MATRIX[::3] + IN_THE_LAYER)
def test_a_mistake_is_named_through_a_layer(name, mistake):
    (finding,) = crosscheck.conv(partial(layer, **mistake)).findings
    assert (finding.name, finding.kind) == (name, "fault")
    assert len(finding.counterexample.adjacency) <= 2


@pytest.mark.parametrize(("name", "mistake"), IN_THE_LAYER[:3])
def test_a_mistake_in_a_layer_is_named_beside_conventions_and_from_its_gradients(name, mistake):
    report = crosscheck.conv(partial(layer, read=loopless_and_reversed, **mistake))
    assert report.names == ["self-loops-dropped", "phase-conjugated", name]
    assert crosscheck.gradients(partial(backward, **mistake), orders=[1, 2, 3]).names == [name]


def test_several_mistakes_are_named_at_once():
    fn = partial(layer, step=np.subtract, shift=lambda L, identity: L, root=lambda d: (d + 1e-9) ** -0.5)
    assert crosscheck.conv(fn).names == ["degree-epsilon", "shift-missing", "recurrence-without-2"]


def test_a_mistake_is_named_where_another_looks_the_same_until_a_convention_is_known():
    def combine(identity, N):
        return identity * N.any(axis=1) + N

    assert crosscheck.conv(partial(layer, combine=combine), orders=[1]).names == [
        "isolated-diagonal-zero",
        "sign-flipped",
    ]


@pytest.mark.parametrize(
    ("root", "text"),
    [
        (lambda d: (d + 7e-7) ** -0.5, "7e-07 is added to each degree"),
        (lambda d: 1 / (d**0.5 + 1e-10), "1e-10 is added to each √d"),
        (lambda d: d.clip(min=1e-12) ** -0.5, "degrees below 1e-12"),
    ],
)
def test_the_report_gives_the_size_and_place_of_an_epsilon(root, text):
    assert text in str(crosscheck.laplacian(partial(theirs, root=root)))


@pytest.mark.parametrize("epsilon", [1e-12, 1e-5])
def test_an_epsilon_is_named_where_it_also_bends_the_diagonal(epsilon):
    def fn(A, q):
        scale = np.diag((by_size(A) + epsilon) ** -0.5)
        return scale @ (np.diag(by_size(A)) - (A + A.T) / 2 * np.exp(2j * np.pi * q * (A - A.T))) @ scale

    assert crosscheck.laplacian(fn).names == ["isolated-diagonal-zero", "degree-epsilon"]
    assert crosscheck.laplacian(fn, conventions=["isolated-diagonal-zero"]).names == ["degree-epsilon"]


def test_a_clamp_is_named_where_weights_are_ignored():
    fn = partial(theirs, read=np.sign, root=lambda d: d.clip(min=1) ** -0.5)
    assert crosscheck.laplacian(fn).names == ["weights-ignored", "degree-clamped"]


@pytest.mark.parametrize(
    "mistake",
    [
        {"step": lambda MT, before: 3 * MT - before},
        {"step": lambda MT, before: 2 * MT},
        {"shift": lambda L, identity: L - identity / 2},
        {"root": lambda d: masked(d) ** 2},
        {"root": lambda d: masked(d * (d > 1e-6))},
        {"root": lambda d: masked(d.clip(max=100))},
        {"degree": lambda A: np.maximum(A.sum(0), A.sum(1))},
    ],
)
def test_a_near_miss_is_not_given_a_name(mistake):
    assert crosscheck.conv(partial(layer, **mistake), orders=[1, 2, 3]).names == ["unknown"]


def geisler(A, q):
    edge = A != 0
    linked = edge | edge.T
    one_way = (linked & ~(edge & edge.T)).sum() // 2
    angle = 2 * np.pi * q / (min(one_way, len(A)) or 1)
    scale = np.diag(linked.sum(0).clip(min=1) ** -0.5)
    return np.eye(len(A)) - scale @ (linked * np.exp(1j * angle * (1 * edge - 1 * edge.T))) @ scale


def huang(A, q):
    np.fill_diagonal(A := A.copy(), 0)
    scale = np.diag(masked(A.sum(0) + A.sum(1)))
    N = scale @ A @ scale
    return np.eye(len(A)) - np.exp(2j * np.pi * q) * N - np.exp(-2j * np.pi * q) * N.T


@pytest.mark.parametrize(
    ("laplacian", "names", "credit"),
    [
        (geisler, ["weights-ignored", "q-relative", "symmetrised-by-max"], "Geisler"),
        (huang, ["self-loops-dropped", "phase-per-edge"], "Huang, Wang and Li"),
    ],
)
def test_the_operators_of_positional_encodings_are_known_conventions(laplacian, names, credit):
    report = crosscheck.laplacian(laplacian)
    assert report.names == names
    assert credit in str(report)
    crosscheck.assert_agrees(crosscheck.laplacian(laplacian, conventions=names, precision="float64"))
    wrong_layer = partial(layer, laplacian=laplacian, step=np.subtract)
    assert crosscheck.conv(wrong_layer).names == [*names, "recurrence-without-2"]


def test_a_function_that_never_claimed_signs_is_given_none():
    def strict(A, q):
        assert A.min() >= 0
        return theirs(A.T, q)

    assert crosscheck.laplacian(strict).names == ["phase-conjugated"]  # not even while shrinking
    assert "exception" in crosscheck.laplacian(strict, signed=True).names


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ([], {"degree": by_size}),
        (["degree-signed"], {}),
        (["degree-after-cancelling"], {"degree": lambda A: abs(A + A.T).sum(1) / 2}),
        (["signs-ignored"], {"read": abs}),
        (["negative-edges-dropped"], {"read": lambda A: A * (A > 0)}),
    ],
)
def test_the_ways_to_read_signs_are_told_apart(names, options):
    assert crosscheck.laplacian(partial(theirs, **options), signed=True).names == names
    assert crosscheck.conv(partial(layer, **options), signed=True, orders=[1, 2]).names == names


@pytest.mark.parametrize("normalized", [True, False])
def test_our_signed_laplacians_agree(normalized):
    fn = partial(mr.magnetic_laplacian, normalized=normalized)
    crosscheck.assert_agrees(crosscheck.laplacian(fn, normalized, signed=True, precision="float64"))


@pytest.mark.parametrize("conv", [name for name, operator in CONVS.items() if not operator.chebyshev])
def test_a_layer_of_one_matrix_is_checked_on_signs_if_it_has_a_meaning_for_them(conv):
    def fn(A, q, X, W, G):
        M = mr.propagation_matrix(A, conv, q)
        return M.conj().T @ G @ W[0].T, [((M @ X).conj().T @ G).real]

    if conv == "digcn":
        with pytest.raises(ValueError, match="no meaning for negative weights"):
            crosscheck.gradients(fn, conv, signed=True)
    else:
        crosscheck.assert_agrees(crosscheck.gradients(fn, conv, signed=True, precision="float64"))
