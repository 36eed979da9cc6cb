"""Whole networks: outputs against the dense specification, and gradients against finite differences."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import specification as spec
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.operators import CONVS
from magnet_ref.models import estimator

seeds = st.integers(0, 2**32)
PLAIN = {"hidden": 3, "epochs": 1, "scaling": False, "dtype": "float64"}
shapes = st.fixed_dictionaries(
    {"conv": st.sampled_from(list(CONVS)), "order": st.integers(0, 3), "layers": st.integers(1, 3), "rng": seeds}
)
kinds_of_features = st.sampled_from(
    ["narrow", "wide", "sparse", None]
)  # each takes its own way through the first layer


def features(kind, n, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "sparse":
        return sp.random_array((n, 40), density=0.2, rng=rng, format="csr")
    return kind and rng.standard_normal((n, 2 if kind == "narrow" else 9))


def fitted(A, X, **settings):
    return mr.NodeClassifier(**PLAIN | settings).fit(A, X, np.arange(len(A)) % 2, train=[0, 1], val=[2])


def objective_of(fit):
    """The loss that `fit` goes on to train."""
    with mock.patch.object(estimator, "train", wraps=estimator.train) as train:
        fit()
    return train.call_args.args[0]


def assert_gradient_is_right(objective):
    """Compare with finite differences along a random direction, for each array of weights."""
    network, ops, rng = objective.network, objective.network.ops, np.random.default_rng(0)
    key, scores = ops.asarray([7], np.uint32), ops.zeros((2, 2), np.float64)

    def loss(parameter, value):
        ops.write(parameter.value, value)
        objective.gradient(key, scores)
        return float(scores[0, 0])

    for name, parameter in network.parameters.items():
        start, along = ops.to_numpy(parameter.value).copy(), rng.standard_normal(parameter.value.shape)
        above, below, middle = (loss(parameter, start + step * along) for step in (1e-7, -1e-7, 0))
        assume(abs(above + below - 2 * middle) < 1e-11)  # or the step crossed the ReLU's jump
        slope = np.vdot(ops.to_numpy(parameter.grad), along)
        assert (above - below) / 2e-7 == pytest.approx(slope, rel=1e-5, abs=1e-7), name


@given(
    A=graphs(3, 12),
    q=charges(),
    shape=shapes,
    kind=kinds_of_features.filter(bool),
    loops=st.sampled_from(["keep", "drop"]),
)
def test_predictions_and_the_validation_loss_match_the_specification(backend, A, q, shape, kind, loops):
    X = features(kind, len(A))
    model = fitted(A, X, q=q, self_loops=loops, backend=backend, **shape)
    M = spec.propagation_matrix(A, shape["conv"], q, phase="ratio", self_loops=loops)
    Z = spec.embedding(M, X.toarray() if sp.issparse(X) else X, model.weights_, shape["conv"], shape["order"])
    expected = spec.probabilities(Z, model.weights_)
    np.testing.assert_allclose(model.embed(A, X), Z, atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(A, X), expected, atol=1e-10)
    assert model.history_.val_loss[0] == pytest.approx(-np.log(expected[2, 0]))  # computed on the reachable rows alone


@pytest.mark.parametrize("kind", ["narrow", "wide", "sparse", None])
@given(A=graphs(3, 16), q=charges() | st.just("learn"), shape=shapes, vectors=st.booleans())
def test_node_gradients_match_finite_differences(backend, kind, A, q, shape, vectors):
    settings = {"q": q, "node_vectors": vectors, "class_weight": {0: 3}, "backend": backend, **shape}
    assert_gradient_is_right(objective_of(lambda: fitted(A, features(kind, len(A)), **settings)))


@pytest.mark.parametrize("head", ["hermitian", "linear"])
@given(
    A=graphs(6, 12),
    q=charges() | st.just("learn"),
    shape=shapes,
    kind=kinds_of_features,
    task=st.sampled_from(["existence", "direction", "three_class"]),
    train=st.sampled_from([None, ([[2, 3], [3, 2], [4, 4], [3, 5]], [1, 0, 0, 1])]),
)
def test_link_gradients_match_finite_differences(backend, head, A, q, shape, kind, task, train):
    A[2, 3], A[3, 2] = 1, 0
    model = mr.LinkPredictor(task, head=head, q=q, dropout=0.3, backend=backend, **PLAIN, **shape)
    assert_gradient_is_right(objective_of(lambda: model.fit(A, features(kind, len(A)), train, val=([[0, 1]], [1]))))


@given(A=graphs(3), q=charges(), shape=shapes, kind=kinds_of_features, seed=seeds)
def test_relabelling_the_nodes_permutes_the_output(backend, A, q, shape, kind, seed):
    X, order = features(kind, len(A)), np.random.default_rng(seed).permutation(len(A))
    model = fitted(A, X, q=q, backend=backend, scaling=True, **shape)
    moved = model.predict_proba(A[order][:, order], kind and X[order])
    np.testing.assert_allclose(moved, model.predict_proba(A, X)[order], atol=1e-9)


def real_chebnet(A, X, weights, layers):
    """ChebNet on the symmetrised graph, from the eigenvalues: Tₖ(λ) = cos(k arccos λ)."""
    S = (A + A.T) / 2
    root = np.sqrt(np.where(S.any(axis=1), S.sum(axis=1), 1))
    values, U = np.linalg.eigh(-S / np.outer(root, root))
    for layer in range(layers):
        filters = [U * np.cos(k * np.arccos(values.clip(-1, 1))) @ U.T for k in range(len(weights["conv0.weight"]))]
        X = sum(T @ X @ W for T, W in zip(filters, weights[f"conv{layer}.weight"], strict=True))
        X = np.maximum(X + weights[f"conv{layer}.bias"], 0)
    return X


@given(A=graphs(3), order=st.integers(1, 3), layers=st.integers(1, 3), seed=seeds)
def test_q_zero_is_chebnet(backend, A, order, layers, seed):
    X = features("narrow", len(A))
    model = fitted(A, X, conv="magnet", q=0, order=order, layers=layers, rng=seed, backend=backend)
    Z, (W_re, W_im) = real_chebnet(A, X, model.weights_, layers), np.split(model.weights_["head.weight"], 2)
    odds = np.exp(Z @ (W_re + W_im) + model.weights_["head.bias"])
    np.testing.assert_allclose(model.embed(A, X), np.hstack([Z, Z]), atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(A, X), odds / odds.sum(axis=1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize("q", [0.2, "learn"])
@pytest.mark.parametrize("conv", ["magnet", "gcn"])
@pytest.mark.parametrize("task", ["nodes", "links"])
def test_every_backend_trains_as_numpy_does(backend, task, conv, q):
    (A, y), settings = mr.dsbm(400, density=0.05), {"conv": conv, "q": q, "order": 2, "epochs": 20, "dtype": "float64"}
    ours, plain = (
        mr.NodeClassifier(backend=name, **settings).fit(A, features("sparse", 400), y)
        if task == "nodes"
        else mr.LinkPredictor(backend=name, dropout=0.3, **settings).fit(A)
        for name in (backend, "numpy")
    )
    np.testing.assert_allclose(ours.history_.train_loss, plain.history_.train_loss, rtol=0, atol=1e-8)
    np.testing.assert_allclose(ours.history_.val_loss, plain.history_.val_loss, rtol=0, atol=1e-8)
