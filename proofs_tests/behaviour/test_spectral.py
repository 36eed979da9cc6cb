"""Eigenpairs against dense LAPACK and closed forms; the Fourier transform; a Chebyshev layer as an exact filter."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial.chebyshev import Chebyshev
from numpy.testing import assert_allclose

import magnet_ref as mr
from magnet_ref import specification
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs import eigensolver, preconditioner, spectral
from magnet_ref.graphs.spectral import fourier_transform, inverse_fourier_transform, spectral_filter, spectrum


def edges(u, v, weights=None):
    n = max(np.max(u), np.max(v)) + 1
    return sp.csr_array((np.ones(len(u)) if weights is None else weights, (u, v)), shape=(n, n))


def tree(n, children):
    return edges(np.arange(n - 1) // children, np.arange(1, n))


def cycle(n):
    return edges(np.arange(n), (np.arange(n) + 1) % n)


def wheel(n):
    return sp.block_array([[None, np.ones((1, n))], [np.zeros((n, 1)), cycle(n)]])


def hypercube(d):
    return tree(2, 1) if d == 1 else sp.kronsum(hypercube(d - 1), tree(2, 1))


def random_graph(n, spread=0.0, tail=1):
    rng = np.random.default_rng(0)
    return edges(
        rng.integers(n, size=4 * n), (n * rng.random(4 * n) ** tail).astype(int), rng.lognormal(0, spread, 4 * n)
    )


def joined(*parts):
    A = sp.block_diag(parts, format="lil")
    A[0, -1] = 1
    return A.tocsr()


def signals(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2)) @ [1, 1j]


FAMILIES = {
    "random": random_graph(330),
    "hubs": random_graph(330, tail=4),
    "uneven weights": random_graph(330, spread=4),
    "self-loops": random_graph(330) + sp.diags_array(np.arange(330.0)),
    "signed": random_graph(330) - random_graph(330, tail=2),
    "path": tree(330, 1),
    "binary tree": tree(1000, 2),
    "star": tree(330, 330),
    "cycle": cycle(330),
    "wheel": wheel(330),
    "torus": sp.kronsum(cycle(18), cycle(18)),
    "hypercube": hypercube(9),
    "twins": sp.kron(cycle(5), np.ones((66, 66))),
    "nearly twins": sp.kron(cycle(5), 1 + 1e-7 * np.random.default_rng(0).random((66, 66))),
    "lollipop": joined(random_graph(150), tree(180, 1)),
    "components": sp.block_diag([cycle(310), cycle(310), *[cycle(3), tree(3, 2), [[0]], [[2]]] * 2, cycle(7)]),
}


def check(A, q, k, normalized=True, expected=None, **options):
    """The pairs are the k lowest, orthonormal, converged and in the fixed phase."""
    L = mr.magnetic_laplacian(A, q, normalized, **options)
    values, U = spectrum(A, q, k, normalized, **options)
    expected = np.linalg.eigvalsh(L.toarray()) if expected is None else np.sort(expected)
    tolerance = 2e-12 * abs(L).max() + 1e-14 * (1 if normalized else abs(A).max())  # self-loops cancel in L, roughly
    assert_allclose(values, expected[:k], rtol=0, atol=tolerance)
    assert (np.diff(values, prepend=0) >= 0).all()
    assert abs(L @ U - U * values).max() <= tolerance
    assert U.dtype == np.complex128
    assert_allclose(U.conj().T @ U, np.eye(len(values)), atol=1e-12)
    for vector in U.T:
        pivot = vector[abs(vector) >= (1 - 1e-6) * abs(vector).max()][0]
        assert pivot == abs(pivot)
    return values, U


@given(graphs(signed=True), charges(), st.booleans(), st.sampled_from(["weight", "ratio", "presence"]), st.data())
def test_small_graphs_agree_with_the_specification(A, q, normalized, phase, data):
    options = {"phase": phase, "self_loops": data.draw(st.sampled_from(["keep", "drop"]))}
    expected = np.linalg.eigvalsh(specification.magnetic_laplacian(A, q, normalized, **options))
    k = data.draw(st.none() | st.integers(1, len(A)))
    assert_allclose(spectrum(A, q, k, normalized, **options).values, expected[:k], atol=1e-11)
    check(A, q, k, normalized, **options)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("q", "k", "normalized"), [(0, 12, True), (0.25, 10, True), (0.1, 2, False)])
@pytest.mark.parametrize("max_fill", [preconditioner.MAX_FILL, -1], ids=["factorising", "not factorising"])
def test_the_lowest_pairs_agree_with_lapack(family, q, k, normalized, max_fill, monkeypatch):
    monkeypatch.setattr(preconditioner, "MAX_FILL", max_fill)
    if max_fill < 0:
        monkeypatch.setattr(eigensolver, "lanczos", lambda L, k: None)  # so that the block method meets every family
    check(FAMILIES[family], q, k, normalized)


def test_lanczos_answers_only_if_it_missed_nothing():
    L = mr.magnetic_laplacian(FAMILIES["random"], 0.25)
    assert_allclose(eigensolver.lanczos(L, 5)[0], np.linalg.eigvalsh(L.toarray())[:5], atol=1e-12)
    twice = sp.block_diag([L, L], format="csr")  # every eigenvalue repeats
    assert [eigensolver.lanczos(twice, k) for k in (1, 2, 3)] == [None] * 3


@pytest.mark.parametrize("scale", [1e-280, 1e280])
def test_extreme_weights(scale):
    check(scale * FAMILIES["random"], 0.1, 3, normalized=False, phase="ratio")


def test_the_compiled_product_of_large_graphs_gives_the_same_pairs(monkeypatch):
    A = mr.dsbm(600, density=0.02)[0]
    expected = spectrum(A, 0.2, 6)
    monkeypatch.setattr(eigensolver, "LARGE", 0)
    for actual, wanted in zip(spectrum(A, 0.2, 6), expected, strict=True):
        assert_allclose(actual, wanted, atol=1e-8)


def test_a_long_cycle_has_its_closed_form():
    n, q = 30_001, 0.25
    check(cycle(n), q, 5, expected=1 - np.cos(2 * np.pi * (np.arange(n) / n + q)))


def test_a_tight_cluster_far_from_zero_is_resolved():
    n = 10_000
    check(wheel(n), 0, 5, expected=[0, *(1 - 2 / 3 * np.cos(2 * np.pi * np.arange(1, n) / n))])


def test_a_large_star_repeats_its_eigenvalue():
    check(tree(100_000, 100_000), 0.25, 6, expected=[0, 1, 1, 1, 1, 1])


def test_many_tiny_components_are_solved_in_batches(monkeypatch):
    calls, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda M: calls.append(M.shape) or eigh(M))
    monkeypatch.setattr(spectral, "BATCH_ENTRIES", 2**17)
    triangles = sp.kron(sp.eye_array(100_000), cycle(3))
    lowest = 1 - np.cos(2 * np.pi * (0.25 - 1 / 3))
    check(sp.block_diag([triangles, tree(3, 1), tree(2, 1)]), 0.25, 4, expected=[0, 0, lowest, lowest])
    assert len(calls) < 10


def test_zero_eigenvalues_go_to_larger_components_first():
    _, U = spectrum(sp.block_diag([tree(2, 1), tree(5, 2), tree(3, 1), tree(5, 1)]), 0.1, 3)
    assert [np.flatnonzero(vector)[0] for vector in U.T] == [2, 10, 7]


def test_vectors_are_repeatable_and_follow_the_nodes():
    star = FAMILIES["star"]
    assert np.array_equal(spectrum(star, 0.1, 5).vectors, spectrum(star, 0.1, 5).vectors)
    A, order = FAMILIES["random"], np.random.default_rng(0).permutation(330)
    assert_allclose(spectrum(A[order][:, order], 0.1, 5).vectors, spectrum(A, 0.1).vectors[order, :5], atol=1e-8)


@pytest.mark.parametrize("limit", ["MAX_ROUNDS", "MAX_STEPS"])
def test_unconverged_pairs_are_never_returned(limit, monkeypatch):
    monkeypatch.setattr(eigensolver, limit, 3)
    monkeypatch.setattr(eigensolver, "LANCZOS_RESTARTS", 1)
    with pytest.raises(RuntimeError, match="did not converge"):
        spectrum(FAMILIES["random"], 0.25, 5)


@pytest.mark.parametrize("k", [None, 200_000])
@pytest.mark.parametrize("connected", [True, False])
def test_what_cannot_fit_is_refused(connected, k):
    A = cycle(10**6) if connected else sp.csr_array((10**6, 10**6))
    with pytest.raises(MemoryError, match="smaller k"):
        spectrum(A, 0.25, k)


@given(graphs(), charges(), st.booleans())
def test_the_transform_is_unitary(A, q, normalized):
    basis, X = spectrum(A, q, normalized=normalized), signals(len(A), 3)
    coefficients = fourier_transform(basis, X)
    assert_allclose(coefficients.conj().T @ coefficients, X.conj().T @ X, atol=1e-12)
    assert_allclose(inverse_fourier_transform(basis, coefficients), X, atol=1e-12)
    assert_allclose(fourier_transform(basis, basis.vectors), np.eye(len(A)), atol=1e-12)


@given(graphs(), charges(), st.integers(0, 5))
def test_a_chebyshev_layer_is_the_exact_filter_of_its_polynomial(A, q, order):
    basis, X, weights = spectrum(A, q), signals(len(A), 2), signals(order + 1, 2, 3).real
    exact = [
        sum(spectral_filter(basis, X[:, i], Chebyshev(weights[:, i, out], domain=[0, 2])) for i in range(2))
        for out in range(3)
    ]
    M = mr.propagation_matrix(A, "magnet", q)
    assert_allclose(
        specification.convolution(specification.chebyshev(M.toarray(), order), X, weights)[0].T, exact, atol=1e-10
    )
    assert_allclose(mr.chebyshev_conv(M, X, weights, backend="numpy")[0].T, exact, atol=1e-10)


def test_a_partial_spectrum_filters_within_its_band():
    A, X = FAMILIES["random"], sp.eye_array(330, 4)
    band, full = spectrum(A, 0.1, 4), spectrum(A, 0.1)
    low_pass = spectral_filter(full, X, np.where(np.arange(330) < 4, full.values, 0))
    assert_allclose(spectral_filter(band, X, band.values), low_pass, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda basis: spectrum(cycle(3), 0.1, 0), "k must"),
        (lambda basis: spectrum(cycle(3), 0.1, 4), "k must"),
        (lambda basis: fourier_transform(basis, np.ones((2, 3))), "X must .* each node"),
        (lambda basis: fourier_transform(basis, [1, np.nan, 1]), "X contains NaN"),
        (lambda basis: inverse_fourier_transform(basis, np.ones(3)), "coefficients must .* each eigenvalue"),
        (lambda basis: spectral_filter(basis, np.ones(3), np.ones((2, 2))), "response must"),
        (lambda basis: spectral_filter(basis, np.ones(3), lambda values: values + np.inf), "response contains"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(spectrum(cycle(3), 0.1, 2))
