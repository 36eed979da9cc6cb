"""The cross-check, tried as its users would: on implementations written here, sharing no code with it."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given

import magnet_ref as mr
from magnet_ref import crosscheck, specification
from magnet_ref.crosscheck import cases, differences
from magnet_ref.crosscheck.contracts import ConvContract, GradientsContract, LaplacianContract
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.crosscheck.variants import Variant
from magnet_ref.graphs.operators import CONVS


def laplacian(
    A,
    q,
    mean=lambda A: (A + A.T) / 2,
    flow=lambda A: A - A.T,
    degree=lambda A, S: S.sum(1),
    kept=lambda A: 1,
    diagonal=np.ones_like,
    pi=np.pi,
):
    """Right as it stands, in the precision of A. Each keyword is a place to go wrong."""
    S = mean(A)
    d = degree(A, S)
    with np.errstate(divide="ignore"):
        root = np.where(d > 0, d**-0.5, 0)
    return np.diag(diagonal(d)) - root[:, None] * S * root * np.exp(2j * pi * q * flow(A)) * kept(A)


def terms(M, X, count, step=lambda k, M, last, before: 2 * M @ last - before):
    T = [X, M @ X]
    for k in range(2, count):
        T.append(step(k, M, T[-1], T[-2]))
    return T[:count]


def shifted(A, q, L=laplacian):
    return L(A, q) - np.eye(len(A), dtype=A.dtype)


def layer(A, q, X, W, M=shifted, **options):
    return sum(T @ w for T, w in zip(terms(M(A, q), X, len(W), **options), W, strict=True))


def backward(A, q, X, W, G, adjoint=lambda M: M.conj().T, conj=np.conj):
    M = shifted(A, q)
    dX = sum(T @ w.T for T, w in zip(terms(adjoint(M), G, len(W)), W, strict=True))
    return dX, np.array([(conj(T).T @ G).real for T in terms(M, X, len(W))])


def relu(Z):
    return Z * ((Z.real > 0) | (Z.real == 0) & (Z.imag < 0))


def in_float32(fn):
    def narrow(x):
        return x if isinstance(x, float) else x.astype(np.complex64 if np.iscomplexobj(x) else np.float32)

    return lambda *arguments: fn(*map(narrow, arguments))


def with_laplacian(L):
    return partial(layer, M=partial(shifted, L=L))


def off_diagonal(A):
    return A * (1 - np.eye(len(A)))


def one_way(A):
    return ~(off_diagonal(A * A.T) > 0)


def old_product(A, q, X, W):
    M = shifted(A, q)
    a, b = layer(A, q, X.real, W, lambda A, q: M.real), layer(A, q, X.imag, W, lambda A, q: M.imag.T)
    return a - b + 1j * (a + b)


def true_lambda_max(A, q):
    L = laplacian(A, q)
    largest = np.linalg.eigvalsh(L)[-1]
    return 2 * L / (largest if largest > 1e-6 else 2) - np.eye(len(A))


def spectral_layer(A, q, X, W):
    values, U = np.linalg.eigh(shifted(A, q))
    gains = np.polynomial.chebyshev.chebvander(values, len(W) - 1)
    return sum(U @ (gain[:, None] * (U.conj().T @ X)) @ w for gain, w in zip(gains.T, W, strict=True))


def clenshaw_layer(A, q, X, W):
    M, last, before = sp.csr_array(shifted(A, q)), 0 * X @ W[0], 0
    for w in W[:0:-1]:
        last, before = X @ w + 2 * (M @ last) - before, last
    return X @ W[0] + M @ last - before


def looped_laplacian(A, q):
    """As in C: one running sum for each degree, and a product of two phases."""
    d = np.cumsum(np.hstack([A, A.T]) / 2, axis=1)[:, -1]
    turn = np.exp(2j * np.pi * q * A)
    return np.eye(len(A)) - np.nan_to_num((A + A.T) / 2 / np.sqrt(np.outer(d, d))) * turn * turn.T.conj()


L, CONV, GRADIENTS, RELU = crosscheck.laplacian, crosscheck.conv, crosscheck.gradients, crosscheck.activation
RIGHT = {
    "dense": (L, laplacian),
    "looped": (L, looped_laplacian),
    "sparse": (L, lambda A, q: sp.coo_matrix(laplacian(A, q))),
    "lists": (L, lambda A, q: laplacian(A, q).tolist()),
    "ours": (L, mr.magnetic_laplacian),
    "unnormalized": (
        partial(L, normalized=False),
        lambda A, q: np.diag((A + A.T).sum(1) / 2) - (A + A.T) / 2 * np.exp(2j * np.pi * q * (A - A.T)),
    ),
    "recurrence": (CONV, layer),
    "spectral": (CONV, spectral_layer),
    "clenshaw": (CONV, clenshaw_layer),
    "backward": (GRADIENTS, backward),
    "signs": (RELU, relu),
    "angle": (RELU, lambda Z: Z * ((-np.pi / 2 <= np.angle(Z)) & (np.angle(Z) < np.pi / 2))),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_implementations_raise_no_alarm(name):
    check, fn = RIGHT[name]
    crosscheck.assert_agrees(check(fn, precision="float64"))
    for seed in range(2):
        crosscheck.assert_agrees(check(in_float32(fn), rng=seed))


@pytest.mark.parametrize("conv", CONVS)
def test_every_kind_of_layer_is_checked_against_its_own_matrix(conv):
    def fn(A, q, X, W):
        M = mr.propagation_matrix(A, conv, q)
        return layer(A, q, X, W, lambda A, q: M) if CONVS[conv].chebyshev else M @ X @ W[0]

    assert CONV(fn, conv).agrees
    assert "self-loops-dropped" in CONV(lambda A, *rest: fn(off_diagonal(A), *rest), conv).names


@given(graphs(signed=True), charges())
def test_with_no_difference_the_expected_values_are_the_specifications(A, q):
    case = cases.on_graph(A, q, 3, np.random.default_rng(0))
    A, same = case.adjacency, partial(np.testing.assert_allclose, atol=1e-12)

    def expected(contract):
        return [output.value for output in contract.expected(case, Variant())]

    for normalized in (True, False):
        same(*expected(LaplacianContract(normalized=normalized)), specification.magnetic_laplacian(A, q, normalized))
    same(Variant().propagation_matrix(A, q, "magnet-gcn"), specification.propagation_matrix(A, "magnet-gcn", q))
    T = specification.chebyshev(specification.propagation_matrix(A, "magnet", q), 3)
    Z, backprop = specification.convolution(T, case.X, case.weights)
    same(*expected(ConvContract()), Z)
    for ours, theirs in zip(expected(GradientsContract()), backprop(case.G)[:2], strict=True):
        same(ours, theirs)


KNOWN = [  # name, kind, the fewest nodes that can show it, check, implementation
    ("self-loops-dropped", "convention", 1, L, lambda A, q: laplacian(off_diagonal(A), q)),
    ("self-loops-zeroed", "fault", 1, L, partial(laplacian, kept=lambda A: ~np.eye(len(A), dtype=bool))),
    ("phase-conjugated", "convention", 2, L, lambda A, q: laplacian(A, q).T),
    ("two-way-edges-dropped", "fault", 2, L, partial(laplacian, kept=one_way)),
    ("two-way-edges-dropped", "fault", 2, L, lambda A, q: laplacian(A * one_way(A), q)),
    ("phase-ignores-weights", "convention", 2, L, partial(mr.magnetic_laplacian, phase="presence")),
    ("phase-from-ratio", "convention", 2, L, partial(mr.magnetic_laplacian, phase="ratio")),
    ("phase-from-sign", "convention", 2, L, partial(laplacian, flow=lambda A: np.sign(A - A.T))),
    ("weights-ignored", "convention", 2, L, lambda A, q: laplacian(np.sign(A), q)),
    ("symmetrised-by-max", "convention", 2, L, partial(laplacian, mean=lambda A: np.maximum(A, A.T))),
    ("symmetrised-by-sum", "convention", 2, partial(L, normalized=False),
     lambda A, q: 2 * mr.magnetic_laplacian(A, q, False)),
    ("isolated-diagonal-zero", "convention", 1, L, partial(laplacian, diagonal=np.sign)),
    ("q-in-radians", "convention", 2, L, partial(laplacian, pi=0.5)),
    ("q-clamped", "convention", 2, L, lambda A, q: laplacian(A, min(q, 0.25))),
    ("k-off-by-one", "convention", 1, CONV, lambda A, q, X, W: layer(A, q, X, W[:-1])),
    ("k-off-by-one", "fault", 1, CONV, lambda A, q, X, W: layer(A, q, X, [0 * W[0], *W])),
    ("lambda-max-computed", "convention", 1, CONV, partial(layer, M=true_lambda_max)),
    ("renormalized", "convention", 2, partial(CONV, conv="digcn"),
     lambda A, q, X, W: mr.propagation_matrix(A, "digcn", renormalize=True) @ X @ W[0]),
    ("not-a-complex-product", "fault", 1, CONV, old_product),
    ("missing-conjugate", "fault", 2, GRADIENTS, partial(backward, adjoint=np.transpose)),
    ("missing-conjugate", "fault", 1, GRADIENTS, partial(backward, conj=np.asarray)),
    ("missing-conjugate", "fault", 2, GRADIENTS, lambda A, q, X, W, G: backward(A.T, q, X, W, G)),
    ("gradient-conjugated", "convention", 1, GRADIENTS, lambda *inputs: [d.conj() for d in backward(*inputs)]),
    ("relu-passes-plus-i", "convention", 1, RELU, lambda Z: Z * (Z.real >= 0)),
    ("relu-blocks-minus-i", "convention", 1, RELU, lambda Z: Z * (Z.real > 0)),
    ("relu-split", "fault", 1, RELU, lambda Z: Z.real.clip(0) + 1j * Z.imag.clip(0)),
]  # fmt: skip


@pytest.mark.parametrize(("name", "kind", "nodes", "check", "fn"), KNOWN, ids=[row[0] for row in KNOWN])
def test_known_differences_are_named_with_a_smallest_counterexample(name, kind, nodes, check, fn):
    report = check(fn)
    assert not report.agrees
    assert [(finding.name, finding.kind) for finding in report.findings] == [(name, kind)]
    example = report.counterexample
    assert len(example.X if example.adjacency is None else example.adjacency) == nodes
    again = fn(*(x for x in (example.adjacency, example.q, example.X, example.weights, example.G) if x is not None))
    again = again[example.output == "dweights"] if check is GRADIENTS else again
    np.testing.assert_array_equal(again.toarray() if sp.issparse(again) else again, example.actual)
    assert not np.allclose(example.actual, example.expected)
    if kind == "convention":
        assert check(in_float32(fn), conventions=[name]).agrees


def test_several_differences_are_named_at_once():
    def many(A, q):
        return laplacian(off_diagonal(A).T, q, mean=lambda A: np.maximum(A, A.T), diagonal=np.sign, pi=0.5)

    names = {"self-loops-dropped", "phase-conjugated", "symmetrised-by-max", "isolated-diagonal-zero", "q-in-radians"}
    assert set(L(in_float32(many)).names) == names
    assert set(CONV(lambda A, q, X, W: with_laplacian(many)(A, q, X, W[:-1])).names) == {*names, "k-off-by-one"}
    assert L(many, conventions=names - {"q-in-radians"}).names == ["q-in-radians"]


def test_an_operator_with_the_pattern_of_its_phase_loses_two_way_edges_and_self_loops():
    assert L(partial(laplacian, kept=lambda A: A != A.T)).names == ["self-loops-zeroed", "two-way-edges-dropped"]


def test_a_known_difference_does_not_hide_an_unknown_one():
    def fn(A, q):
        return laplacian(off_diagonal(A), q, pi=3.14159)

    assert L(fn).names == ["self-loops-dropped", "unknown"]
    assert L(fn, conventions="self-loops-dropped").names == ["unknown"]
    assert RELU(lambda Z: Z * ((Z.real > 0) & (Z.imag >= 0))).names == ["relu-blocks-minus-i", "unknown"]


def test_a_declared_convention_must_be_followed_where_it_applies():
    assert L(laplacian, conventions=["self-loops-dropped"]).names == ["convention-not-followed"]
    assert L(laplacian, conventions=["relu-passes-plus-i", "k-off-by-one"]).agrees
    assert GRADIENTS(lambda A, *rest: backward(A.T, *rest), conventions=["phase-conjugated"]).agrees


def top_neighbours(A):
    return np.cumsum(A + A.T > 0, axis=1) <= 32


def trailing_nodes_lost(A, q):
    n = np.flatnonzero((A + A.T).any(0)).max(initial=0) + 1
    return np.pad(laplacian(A[:n, :n], q), (0, len(A) - n))


WRONG = {
    "neighbours counted": (L, partial(laplacian, degree=lambda A, S: (S > 0).sum(1))),
    "degree of H": (L, lambda A, q: laplacian(A, q, degree=lambda A, S: abs((S * np.cos(q * (A - A.T))).sum(1)))),
    "self-loops doubled": (L, lambda A, q: laplacian(A + np.diag(A.diagonal()), q)),
    "rounded pi": (L, partial(laplacian, pi=3.14159)),
    "q modulo a half": (L, lambda A, q: laplacian(A, q % 0.5)),
    "q modulo one": (L, lambda A, q: laplacian(A, q % 1)),
    "q fixed": (L, lambda A, q: laplacian(A, 0.1)),
    "flow clipped": (L, partial(laplacian, flow=lambda A: (A - A.T).clip(-100, 100))),
    "tiny weights pruned": (L, lambda A, q: laplacian(A * (A > 1e-9), q)),
    "heavy weights saturate": (L, lambda A, q: laplacian(A.clip(0, 65504), q)),
    "small entries pruned": (L, lambda A, q: (M := laplacian(A, q)) * (abs(M) > 1e-6)),
    "32 neighbours at most": (L, partial(laplacian, kept=top_neighbours)),
    "8-bit indices": (L, partial(laplacian, kept=lambda A: np.arange(len(A)) < 256)),
    "size taken from the edges": (L, trailing_nodes_lost),
    "imaginary part lost": (L, lambda A, q: laplacian(A, q).real),
    "powers": (CONV, partial(layer, step=lambda k, M, last, before: M @ last)),
    "elementwise square": (CONV, lambda A, q, X, W: layer(A, q, X, W, lambda A, q: shifted(A, q) ** 2)),
    "wrong past order 9": (CONV, partial(layer, step=lambda k, M, last, before: 2 * M @ last - before * (k < 10))),
    "lambda max of 2.001": (CONV, with_laplacian(lambda A, q: laplacian(A, q) * 2 / 2.001)),
    "input taken as X + iX": (CONV, lambda A, q, X, W: layer(A, q, X.real * (1 + 1j), W)),
    "square weights transposed": (CONV, lambda A, q, X, W: layer(A, q, X, W.mT if W.shape[1] == W.shape[2] else W)),
    "64 columns at most": (CONV, lambda A, q, X, W: layer(A, q, X[:, :64], W[:, :64])),
    "hidden bias": (CONV, lambda *inputs: layer(*inputs) + 1e-9),
    "mean over nodes": (GRADIENTS, lambda A, *rest: ((d := backward(A, *rest))[0], d[1] / len(A))),
    "Wirtinger half": (GRADIENTS, lambda *inputs: [d / 2 for d in backward(*inputs)]),
    "clipped": (GRADIENTS, lambda *inputs: ((d := backward(*inputs))[0], d[1].clip(-1e3, 1e3))),
    "leaky": (RELU, lambda Z: np.where(relu(Z) == Z, Z, 1e-4 * Z)),
    "threshold": (RELU, lambda Z: relu(Z) * (abs(Z) > 1e-12)),
    "sign bit": (RELU, lambda Z: relu(Z) * ~np.signbit(Z.real)),
}


@pytest.mark.parametrize("name", WRONG)
def test_unforeseen_mistakes_are_caught_and_not_mistaken_for_known_ones(name):
    check, fn = WRONG[name]
    assert check(in_float32(fn)).names == ["unknown"]


def test_a_counterexample_shrinks_to_the_size_where_the_fault_begins():
    report = L(lambda A, q: laplacian(A, q) * (1 if len(A) < 27 else 1.01))
    assert report.counterexample.adjacency.shape == (27, 27)
    assert not report.counterexample.adjacency.any()
    assert len(L(partial(laplacian, kept=top_neighbours)).counterexample.adjacency) <= 34


def test_float32_arithmetic_returned_as_float64_agrees_with_a_note_unless_float64_is_demanded():
    def fn(A, q):
        return in_float32(laplacian)(A, q).astype(np.complex128)

    report = L(fn)
    assert (report.agrees, report.returned, report.precision) == (True, "float64", "float32")
    assert "only to the precision of float32" in str(report)
    assert not L(fn, precision="float64").agrees
    assert L(laplacian).precision == "float64"


def test_float16_results_get_a_float16_tolerance():
    def fn(A, q, X, W):
        return layer(A, q, X, W).real.astype(np.float16)

    assert CONV(fn, "chebnet").agrees
    assert not CONV(lambda A, q, X, W: fn(A, q, X, W[:-1]), "chebnet").agrees


def overwriting(A, q):
    result = laplacian(A, q)
    A *= 2
    return result


@pytest.mark.parametrize(
    ("name", "text", "fn"),
    [
        ("exception", "ZeroDivisionError", lambda A, q: laplacian(A, q) + 0 / int(np.count_nonzero(A))),
        ("exception", "TypeError", lambda A: A),
        ("exception", "SystemExit", lambda A, q: sys.exit(0)),
        ("not-finite", "NaN", lambda A, q: laplacian(A, q) + 0 / (A + A.T).sum(1)),
        ("wrong-shape", "(1, 1), not (2, 1, 1)", lambda A, q: (laplacian(A, q).real, laplacian(A, q).imag)),
        ("wrong-type", "NoneType", lambda A, q: None),
        ("wrong-type", "tuple", lambda A, q: (A, [1, 2, 3])),
        ("input-modified", "adjacency", overwriting),
        ("not-repeatable", "two results", lambda A, q, rng=np.random.default_rng(0): rng.random(A.shape)),  # noqa: B008
    ],
)
def test_misbehaviour_is_a_finding_and_not_a_crash(name, text, fn):
    report = L(fn)
    assert report.names == [name]
    assert text in str(report)
    assert len(report.counterexample.adjacency) == 1
    assert json.loads(json.dumps(report.as_dict(), allow_nan=False))["agrees"] is False


def test_gradients_must_come_as_a_pair():
    assert GRADIENTS(lambda *inputs: backward(*inputs)[0]).names == ["wrong-shape"]
    assert GRADIENTS(lambda *inputs: None).names == ["wrong-type"]


@pytest.mark.parametrize("key", [lambda A, q: (len(A), q), lambda A, q: A.tobytes()], ids=["by size", "without q"])
def test_a_stale_cache_is_named_every_time(key):
    cache = {}

    def cached(A, q):
        return cache.setdefault(key(A, q), laplacian(A.T, q))

    assert L(cached).names == L(cached).names == ["stale-cache"]


def test_a_reused_output_buffer_is_no_fault():
    buffers = {}
    assert L(lambda A, q: np.positive(laplacian(A, q), out=buffers.setdefault(len(A), A + 0j))).agrees


def test_orders_limit_what_the_function_is_given():
    def first_order(A, q, X, W):
        return layer(A, q, X, W[:2])

    assert CONV(first_order, orders=[1]).agrees
    assert len(CONV(first_order).counterexample.weights) == 3


def test_max_q_limits_what_the_function_is_given():
    def strict(A, q):
        assert q <= 0.25
        return laplacian(A, q)

    assert L(strict).names == ["exception"]
    assert L(strict, max_q=0.25).agrees


def test_assert_agrees_shows_the_report():
    report = L(lambda A, q: laplacian(A.T, q))
    assert not report
    with pytest.raises(AssertionError, match=r"(?s)phase-conjugated \(convention\).*expected L = \[\[1, -1j\]"):
        crosscheck.assert_agrees(report)


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("fn must be a function", lambda: L(np.eye(2))),
        ("conventions must be one of", lambda: L(laplacian, conventions=["two-way-edges-dropped"])),
        ("exclude each other", lambda: L(laplacian, conventions=["symmetrised-by-max", "symmetrised-by-sum"])),
        ("precision must be", lambda: L(laplacian, precision="double")),
        ("max_q must be", lambda: L(laplacian, max_q=0)),
        ("conv must be", lambda: CONV(layer, "sage")),
        ("orders must list", lambda: CONV(layer, orders=2)),
        ("orders must list", lambda: CONV(layer, orders=[])),
        ("orders must be an integer", lambda: CONV(layer, orders=[10**6])),
        ("result of a check", lambda: crosscheck.assert_agrees(laplacian)),
    ],
)
def test_bad_arguments_are_refused(message, call):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_check_needs_only_numpy_and_scipy():
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["hypothesis", "numba", "torch", "cupy", "pytest"]))
        from magnet_ref import crosscheck, magnetic_laplacian
        assert crosscheck.laplacian(magnetic_laplacian).agrees
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_lists_every_known_difference():
    manual = (Path(__file__).parents[2] / "docs" / "crosscheck.md").read_text(encoding="utf-8")
    for key, difference in differences.DIFFERENCES.items():
        table = manual.split("### Faults")[difference.kind == "fault"]
        assert any(f"`{difference.name}`" in row.split(" | ")[0] for row in table.splitlines()), key


@pytest.mark.parametrize(("real", "precision"), [(np.float32, "float32"), (np.float64, "float64")])
def test_our_own_kernels_agree(backend, real, precision):
    def cast(Z):
        return Z.astype(np.result_type(real, 1j))

    def layer(A, q, X, weights):
        return mr.chebyshev_conv(mr.propagation_matrix(A, "magnet", q), cast(X), weights.astype(real), backend=backend)

    for check, fn in [
        (crosscheck.conv, lambda *inputs: layer(*inputs)[0]),
        (crosscheck.gradients, lambda A, q, X, weights, G: layer(A, q, X, weights)[1](cast(G))),
        (crosscheck.activation, lambda Z: mr.complex_relu(cast(Z), backend=backend)[0]),
    ]:
        crosscheck.assert_agrees(check(fn, precision=precision))
