"""Every operation of every backend against the plain one, on sizes that cross the kernels' tile boundaries."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp

from magnet_ref.backends import Backend, get_backend
from magnet_ref.nn.heads import HermitianHead
from magnet_ref.nn.parameters import Parameter
from magnet_ref.nn.steps import Dropout

PLAIN = Backend()
SHAPES = [(1, 1, "float64"), (7, 5, "float32"), (2000, 32, "float32"), (333, 70, "float32"), (900, 32, "float64")]
SHAPES += [(50, 24, "float32")]


def sparse(rng, rows, columns, dtype):
    """A random matrix with empty rows and one full row."""
    M = (rng.random((rows, columns)) < 3 / columns) * rng.standard_normal((rows, columns))
    M[rows // 2] = rng.standard_normal(columns) / np.sqrt(columns)
    return sp.csr_array((M * np.exp(1j * rng.random(M.shape)) if dtype.kind == "c" else M).astype(dtype))


def matmul(ops, new, n, width):
    X, W = new(n, 2, 9), new(9, width)
    addends = [None, new(width), new(n + 3, 2, width), new(n // 2, 2, width), new(n, 1, width)]
    return [ops.matmul(X, W, plus) for plus in addends] + [ops.matmul(new(n, 1, 600), new(width, 600).T)]


def outer(ops, new, n, width):
    outs = [new(1, width), new(200, width)]
    for out in outs:
        ops.outer(new(n, 2, len(out)), new(n, 2, width), out)
    return outs


def propagate(ops, new, n, width):
    results, out = [], new(n, 1, width)
    for dtype, planes in [(out.dtype, 1), (np.result_type(out.dtype, 1j), 1), (np.result_type(out.dtype, 1j), 2)]:
        M = sparse(np.random.default_rng(1), n, n + 2, dtype)
        M = ops.operator(*map(ops.asarray, (M.data, M.indices, M.indptr)), M.shape)
        X, both = new(n + 2, planes, width), 1 + (dtype.kind == "c")
        results.append(ops.propagate(M, X, out=out if both == 1 else None))
        results.append(ops.propagate(M, X, 2, plus=new(n + 1, 1, width), minus=new(n // 2, both, width)))
        results.append(ops.propagate(M, X, 1, plus=new(n // 2, both, width), minus=new(n, 1, width)))
    return [*results, out]


def activate(ops, new, n, width):
    results = []
    for planes, relu in [(1, True), (2, True), (2, False)]:
        Z, G, dbias = new(n, planes, width), new(n, planes, width), new(width)
        mask = ops.activate(Z, new(width), relu)
        ops.gate(G, mask, dbias)
        results += [Z, mask, G, dbias]
    return results


def normalize(ops, new, n, width):
    results = []
    for planes in (1, 2):
        Z, G = new(n + 1, planes, width), new(n, planes, width)
        Z[n] = 0
        scales = ops.normalize(Z)
        ops.normalize_grad(Z, scales, G)
        results += [Z, scales[:n], scales[n:], G]
    return results


def sums(ops, new, n, width):
    G, out = new(n, 2, width), new(width)
    ops.total(G, out)
    return [out, ops.fold(G)]


def learned_q(ops, new, n, width):
    t, magnitudes, flows, total = new(1), new(n), new(n) * width / 10, new(1)
    results = []
    for derivative in (False, True):
        values = ops.empty((n,), np.result_type(t.dtype, 1j))
        ops.turn(t, magnitudes, flows, values, derivative)
        results += [values.real, values.imag]
    U = new(n, 2, width)
    ops.add_inner(U, U + new(n, 2, width), total)
    ops.clear(U)
    return [*results, total, U]


def dropout(ops, new, n, width):
    return [ops.dropout(new(n, 1, width), 3 << 30, ops.asarray([key], np.uint32)) for key in (0, 2**32 - 3)]


def cross_entropy(ops, new, n, width):
    labels, results = ops.asarray(np.arange(n) % width, np.int32), []
    for spread in (0, 1, 300):
        out, logits = new(2), new(n, 1, width) * spread
        results += [ops.cross_entropy(logits, labels, abs(new(n)), out), out]
    return results


def pairs(ops, new, n, width):
    ends, results = ops.asarray(np.random.default_rng(1).integers(n, size=(3 * n, 2)), np.int32), []
    for planes, product in [(2, True), (2, False), (1, False)]:
        Z = new(n, planes, width)
        features = ops.pair(Z, ends, product)
        results += [features, ops.pair_grad(Z, ends, product, new(*features.shape))]
    return results


def hermitian_head(ops, new, n, width):
    ends, results = ops.asarray(np.random.default_rng(1).integers(n, size=(3 * n, 2)), np.int32), []
    for outputs, drop in [(2, None), (3, Dropout(0.25, ops.asarray([2**32 - 9], np.uint32)))]:
        W, bias = (Parameter(new(*shape), new(*shape)) for shape in [(2 * width, outputs), (outputs,)])
        logits, backprop = HermitianHead(outputs).forward(
            ops, new(n, 2, width), ends, {"weight": W, "bias": bias}, drop
        )
        results += [logits, backprop(new(*logits.shape)), W.grad, bias.grad]
    return results


def adam(ops, new, n, width):
    w, g, m, v = new(n * width), new(n * width), new(n * width), abs(new(n * width))
    ops.adam(w, g, m, v, ops.asarray([0.01, 0.1, 0.001, 0.05, 1e-8, 1e-13], w.dtype))
    return [w, m, v]


OPERATIONS = [matmul, outer, propagate, activate, normalize, sums, learned_q, dropout, cross_entropy, adam]
OPERATIONS += [pairs, hermitian_head]


def run(operation, ops, n, width, dtype):
    rng = np.random.default_rng(0)
    results = operation(ops, lambda *shape: ops.asarray(rng.standard_normal(shape), dtype), n, width)
    return [ops.to_numpy(result) for result in results]


@pytest.mark.parametrize(("n", "width", "dtype"), SHAPES)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_agrees_with_the_plain_backend(fast_backend, operation, n, width, dtype):
    results = zip(
        run(operation, get_backend(fast_backend), n, width, dtype), run(operation, PLAIN, n, width, dtype), strict=True
    )
    for actual, expected in results:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert actual.dtype in (dtype, bool)
        tolerance = 100 * np.finfo(dtype).eps * max(1, np.abs(expected).max())
        np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=tolerance)


def test_auto_is_never_cupy_and_asking_for_it_names_the_missing_package(monkeypatch):
    assert get_backend("auto").xp is np
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ModuleNotFoundError, match=r"needs the CuPy package; pip install 'magnet-ref\[cuda12\]'"):
        get_backend("cupy")


def test_numba_refuses_shapes_and_dtypes_that_would_take_a_kernel_out_of_bounds():
    ops, X = get_backend("numba"), np.ones((4, 2, 3))
    with pytest.raises(ValueError, match=r"W must have the shape \(3, 5\), not \(2, 5\)"):
        ops.matmul(X, np.ones((2, 5)))
    with pytest.raises(ValueError, match="X must have the shape"):
        ops.propagate(sp.csr_matrix(np.eye(5, dtype=complex)), X)
    with pytest.raises(TypeError, match="must all be float32, or all be float64"):
        ops.matmul(X, np.ones((3, 5), np.float32))
