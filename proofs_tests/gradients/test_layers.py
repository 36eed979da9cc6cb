"""The public layer functions against the dense specification, and their gradients against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import specification as spec
from magnet_ref.crosscheck.strategies import charges, graphs

seeds, orders, widths = st.integers(0, 2**32), st.integers(0, 4), st.integers(1, 5)


def complex_normal(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def layer_inputs(A, order, width, out, seed):
    rng = np.random.default_rng(seed)
    return (
        complex_normal(rng, len(A), width),
        rng.standard_normal((order + 1, width, out)),
        complex_normal(rng, len(A), out),
    )


@pytest.mark.parametrize(("real", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@given(A=graphs(), q=charges(), order=orders, width=widths, out=widths, seed=seeds)
def test_conv_and_its_gradients_match_the_specification(backend, real, tolerance, A, q, order, width, out, seed):
    X, W, G = layer_inputs(A, order, width, out, seed)
    dtype, dense = np.result_type(real, 1j), spec.propagation_matrix(A, "magnet", q)
    Z, backprop = mr.chebyshev_conv(
        mr.propagation_matrix(A, "magnet", q), X.astype(dtype), W.astype(real), backend=backend
    )
    dX, dW = backprop(G)
    assert (Z.dtype, dX.dtype, dW.dtype) == (dtype, dtype, real)
    specified, back = spec.convolution(spec.chebyshev(dense, order), X, W)
    expected = specified, *back(G)[:2]
    for ours, theirs in zip((Z, dX, dW), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


@given(A=graphs(), q=charges(), order=orders, width=widths, out=widths, seed=seeds)
def test_conv_gradients_match_finite_differences(backend, A, q, order, width, out, seed):
    M, (X, W, G) = mr.propagation_matrix(A, "magnet", q), layer_inputs(A, order, width, out, seed)
    along_X, along_W, _ = layer_inputs(A, order, width, out, seed + 1)

    def loss(x, w):
        return np.vdot(G, mr.chebyshev_conv(M, X + x * along_X, W + w * along_W, backend=backend)[0]).real

    dX, dW = mr.chebyshev_conv(M, X, W, backend=backend)[1](G)
    assert (loss(1e-4, 0) - loss(-1e-4, 0)) / 2e-4 == pytest.approx(np.vdot(dX, along_X).real, abs=1e-7)
    assert (loss(0, 1e-4) - loss(0, -1e-4)) / 2e-4 == pytest.approx(np.vdot(dW, along_W), abs=1e-7)


@given(A=graphs(), q=charges(), order=orders, seed=seeds)
def test_reversing_the_edges_conjugates_the_layer(backend, A, q, order, seed):
    X, W, _ = layer_inputs(A, order, 2, 3, seed)
    forward, reverse = (
        mr.chebyshev_conv(mr.propagation_matrix(graph, "magnet", q), x, W, backend=backend)[0]
        for graph, x in [(A, X), (A.T, X.conj())]
    )
    np.testing.assert_allclose(reverse, forward.conj(), atol=1e-11)


def test_relu_passes_the_right_half_plane_and_minus_i(backend):
    Z = np.array([1, 1 + 9j, 1e-300 - 9j, -1j, complex(-0.0, -1), 0, 1j, complex(-0.0, 1), -1e-300 - 1j, -1 + 0j])
    passed = np.arange(len(Z)) < 6
    out, backprop = mr.complex_relu(Z, backend=backend)
    np.testing.assert_array_equal(out, Z * passed)
    np.testing.assert_array_equal(backprop(np.full(len(Z), 2 + 3j)), (2 + 3j) * passed)


@given(seed=seeds, shape=st.sampled_from([(), (3,), (4, 5), (2, 3, 4)]))
def test_relu_and_its_gradient(backend, seed, shape):
    Z, G, along = complex_normal(np.random.default_rng(seed), 3, *shape)
    Z = Z + np.sign(Z.real) * 0.01  # clear of the jump
    out, backprop = mr.complex_relu(Z, backend=backend)
    np.testing.assert_array_equal(out, spec.complex_relu(Z)[0])
    change = mr.complex_relu(Z + 1e-6 * along, backend=backend)[0] - out
    assert np.vdot(G, change).real / 1e-6 == pytest.approx(np.vdot(backprop(G), along).real, abs=1e-7)


def test_layers_neither_change_nor_keep_their_arguments(backend):
    A = np.eye(4, k=1)
    M, (X, W, G) = mr.propagation_matrix(A), layer_inputs(A, 2, 3, 3, 0)
    before = X.copy(), W.copy(), G.copy()
    backprop = mr.chebyshev_conv(M, X, W, backend=backend)[1]
    first = backprop(G)
    mr.complex_relu(X, backend=backend)[1](G)
    np.testing.assert_equal((X, W, G), before)
    X[:], W[:], M.data[:] = 0, 0, 0
    np.testing.assert_array_equal(backprop(2 * G)[0], 2 * first[0])
    np.testing.assert_array_equal(backprop(2 * G)[1], 2 * first[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"M": np.eye(3, k=1)}, "M must be square and Hermitian"),
        ({"M": np.ones((3, 2))}, "M must be square"),
        ({"M": np.full((3, 3), np.nan)}, "M contains NaN"),
        ({"X": np.ones((4, 2))}, "X must have a row for each of the 3"),
        ({"X": np.full((3, 2), np.inf)}, "X contains NaN or infinity"),
        ({"weights": np.ones((2, 5))}, "weights must be real, of shape"),
        ({"weights": np.ones((2, 2, 5), complex)}, "weights must be real"),
        ({"dZ": np.ones((3, 2))}, r"dZ must have the shape \(3, 5\)"),
        ({"backend": "torch"}, "backend must be one of"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"M": np.eye(3), "X": np.ones((3, 2)), "weights": np.ones((2, 2, 5)), "backend": "numpy"} | change
    dZ = arguments.pop("dZ", np.ones((3, 5)))
    with pytest.raises(ValueError, match=message):
        mr.chebyshev_conv(**arguments)[1](dZ)
