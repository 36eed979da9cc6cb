"""The fast network against the specification: its outputs, its loss, every gradient, and whole runs of training."""

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import features, objective_of, specified
from hypothesis import assume, given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import nn
from magnet_ref import specification as spec
from magnet_ref.backends import get_backend
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.operators import CONVS
from magnet_ref.nn import steps
from magnet_ref.nn.inputs import charge

PLAIN = {"hidden": 3, "dropout": 0.5, "epochs": 1, "scaling": False, "dtype": "float64"}
PAIRS, PAIR_LABELS = np.array([[2, 3], [3, 2], [4, 4], [3, 5]]), np.array([1, 0, 0, 1])
HERMITIAN = [name for name, operator in CONVS.items() if operator.hermitian]

seeds = st.integers(0, 2**32)
kinds_of_features = st.sampled_from(["narrow", "wide", "sparse"])


def shapes(convs=tuple(CONVS)):
    sizes = {"order": st.integers(0, 3), "layers": st.integers(1, 3)}
    return st.fixed_dictionaries({"conv": st.sampled_from(convs), "normalize": st.booleans(), **sizes})


def any_graphs(least, most):
    return graphs(least, most) | graphs(least, most, signed=True)


def fitted(A, X, **settings):
    return mr.NodeClassifier(**PLAIN | settings).fit(A, X, np.arange(len(A)) % 2, train=[0, 1], val=[2])


def dense(X):
    return X.toarray() if sp.issparse(X) else X


def assert_matches_specification(objective, A, X, places, labels, q, shape, head="node"):
    """One pass with dropout on gives the specification's loss and gradients, that of a learned q among them."""
    ops, parameters = objective.parameters.ops, objective.parameters
    key, scores = ops.asarray([7], np.uint32), ops.zeros((2, 2), np.float64)
    objective.gradient(key, scores)
    weights = {name: ops.to_numpy(parameter.value) for name, parameter in parameters.items()}
    q = charge(weights["charge"]) if "charge" in weights else 0 if q == "learn" else q

    ones = np.ones((len(places), 1, len(weights["head.weight"])))
    kept, _ = steps.dropout(get_backend("numpy"), ones, steps.Dropout(0.5, np.array([7], np.uint32)))
    net = specified(A, q=q, head=head, **shape)
    loss, expected = spec.loss_and_gradients(net, weights, dense(X), places, labels, kept[:, 0])
    if "charge" in weights:  # q = ¼ · sigmoid(4t)
        dq = spec.charge_gradient(A, shape["conv"], q, shape["order"], expected, phase="ratio")
        expected["charge"] = [dq * 4 * q * (1 - 4 * q)]

    assert float(scores[0, 0]) == pytest.approx(loss, abs=1e-10)
    for name, parameter in parameters.items():
        np.testing.assert_allclose(ops.to_numpy(parameter.grad), expected[name], rtol=1e-8, atol=1e-10, err_msg=name)


@given(A=any_graphs(3, 12), q=charges(), shape=shapes(), kind=kinds_of_features, drop=st.booleans(), seed=seeds)
def test_predictions_and_the_validation_loss_match_the_specification(backend, A, q, shape, kind, drop, seed):
    assume(CONVS[shape["conv"]].signed or A.min() >= 0)
    X = features(kind, len(A))
    shape = shape | {"self_loops": "drop" if drop else "keep"}
    model = fitted(A, X, q=q, rng=seed, backend=backend, **shape)
    net = specified(A, q=q, **shape)
    Z, _ = spec.embed(net, model.weights_, dense(X))
    expected = spec.probabilities(net, model.weights_, dense(X), np.arange(len(A)))
    np.testing.assert_allclose(model.embed(A, X), spec.unwind(Z)[0], atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(A, X), expected, atol=1e-10)
    assert model.history_.val_loss[0] == pytest.approx(-np.log(expected[2, 0]))  # computed on the reachable rows alone


@pytest.mark.parametrize("kind", ["narrow", "wide", "sparse"])
@given(A=any_graphs(3, 16), q=charges() | st.just("learn"), shape=shapes(), seed=seeds)
def test_node_gradients_match_the_specification(backend, kind, A, q, shape, seed):
    assume(CONVS[shape["conv"]].signed or A.min() >= 0)
    X = features(kind, len(A))
    objective = objective_of(lambda: fitted(A, X, q=q, rng=seed, backend=backend, **shape))
    assert_matches_specification(objective, A, X, np.array([0, 1]), np.array([0, 1]), q, shape)


@pytest.mark.parametrize("conv", ["magnet", "magnet-gcn"])
@pytest.mark.parametrize("heaviest", [1, 2])
def test_a_learned_q_propagates_narrow_features_once_if_it_has_three_flows(backend, conv, heaviest):
    rng = np.random.default_rng(0)
    A = (rng.random((30, 30)) < 0.2) * rng.choice([1.0, heaviest], (30, 30))
    X, shape = features("narrow", 30), {"conv": conv, "order": 1, "layers": 2}
    objective = objective_of(lambda: fitted(A, X, q="learn", backend=backend, **shape))
    assert (objective.graph.by_flow is not None) == (heaviest == 1)
    assert_matches_specification(objective, A, X, np.array([0, 1]), np.array([0, 1]), "learn", shape)


@pytest.mark.parametrize("head", ["hermitian", "linear"])
@given(A=graphs(6, 12), q=charges() | st.just("learn"), shape=shapes(), kind=kinds_of_features, seed=seeds)
def test_link_gradients_match_the_specification(backend, head, A, q, shape, kind, seed):
    A[0, 1] = A[1, 0] = 0  # the pair that validates
    X = features(kind, len(A))
    model = mr.LinkPredictor(head=head, q=q, rng=seed, backend=backend, **PLAIN, **shape)
    objective = objective_of(lambda: model.fit(A, X, (PAIRS, PAIR_LABELS), val=([[0, 1]], [1])))
    assert_matches_specification(objective, A, X, PAIRS, PAIR_LABELS, q, shape, head)


@given(A=graphs(3, 16), q=charges() | st.just("learn"), shape=shapes(), kind=st.none() | kinds_of_features, seed=seeds)
def test_gradients_with_node_vectors_and_class_weights_match_finite_differences(backend, A, q, shape, kind, seed):
    settings = {"q": q, "node_vectors": True, "class_weight": {0: 3}, "rng": seed, "backend": backend, **shape}
    assert nn.check_gradients(objective_of(lambda: fitted(A, features(kind, len(A)), **settings)))


@pytest.mark.parametrize("head", ["hermitian", "linear"])
@given(
    A=graphs(6, 12),
    q=charges() | st.just("learn"),
    shape=shapes(HERMITIAN),
    kind=st.none() | kinds_of_features,
    task=st.sampled_from(["existence", "direction", "three_class"]),
)
def test_gradients_with_hidden_links_match_finite_differences(backend, head, A, q, shape, kind, task):
    A[2, 3], A[3, 2] = 1, 0
    model = mr.LinkPredictor(task, head=head, q=q, backend=backend, **PLAIN, **shape)
    assert nn.check_gradients(objective_of(lambda: model.fit(A, features(kind, len(A)), val=([[0, 1]], [1]))))


@pytest.mark.parametrize("conv", ["magnet", "dir-out"])
def test_training_follows_the_specification(backend, conv):
    A, y = mr.dsbm(40, clusters=3, density=0.3)
    X, train, val = features("narrow", 40), np.arange(30, 0, -2), np.arange(1, 30, 2)
    layers = [nn.Convolution(4, order=2, operator=CONVS[conv])] * 2
    network = nn.Network(layers, nn.NodeHead(3), 2, q=0.2, rng=5, backend=backend, dtype="float64")
    objective = nn.supervised(network, A, X, nn.CrossEntropy(), (train, y[train]), (val, y[val]))
    nn.train(objective, epochs=25, weight_decay=5e-4, monitor="last")

    net, rng = specified(A.toarray(), conv, 0.2, 2), np.random.default_rng(5)
    start = spec.initial_weights(net, 2, 4, 3, rng)
    expected = spec.train(net, start, X, train, y[train], rng, epochs=25, dropout=0)
    for name, parameter in network.parameters.items():
        np.testing.assert_allclose(network.ops.to_numpy(parameter.value), expected[name], atol=1e-9)
