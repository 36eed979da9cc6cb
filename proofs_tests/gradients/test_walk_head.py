"""The walk head's gradients against finite differences, and its fast path against the specification."""

from unittest import mock

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse as sp
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import specification as spec
from magnet_ref.backends import get_backend
from magnet_ref.crosscheck.strategies import graphs
from magnet_ref.graphs.walks import Walks
from magnet_ref.models.links import walk_examples, walk_fitting, walk_head
from magnet_ref.nn.parameters import initial_weights
from magnet_ref.nn.scorer import Scorer, scorer_shapes

rng = np.random.default_rng(0)
X = rng.standard_normal((9, 5))
JOINED = np.arange(9) % 3 > 0
LABELS = rng.integers(3, size=9)
WEIGHTS = initial_weights(scorer_shapes(5, 3), rng)


def loss_and_gradients(weights):
    logits, backprop = spec.walk_scorer(X, JOINED, weights)
    loss, G = spec.cross_entropy(logits, LABELS)
    return loss, backprop(G)


@pytest.mark.parametrize("name", WEIGHTS)
def test_the_specifications_scorer_has_the_gradient_of_its_loss(name):
    step = 1e-7 * np.random.default_rng(1).standard_normal(WEIGHTS[name].shape)
    above, below = (loss_and_gradients(WEIGHTS | {name: WEIGHTS[name] + move})[0] for move in (step, -step))
    assert (above - below) / 2 == pytest.approx((loss_and_gradients(WEIGHTS)[1][name] * step).sum(), rel=1e-5, abs=0)


def test_the_scorer_equals_the_specification(backend):
    scorer = Scorer(walk_head.on_cpu(get_backend(backend)), WEIGHTS, np.float64)
    logits, backprop = scorer.forward(X[:, None], (X * JOINED[:, None])[:, None])
    np.testing.assert_allclose(logits[:, 0], spec.walk_scorer(X, JOINED, WEIGHTS)[0], atol=1e-13)
    backprop(spec.cross_entropy(logits[:, 0], LABELS)[1][:, None])
    for name, gradient in loss_and_gradients(WEIGHTS)[1].items():
        np.testing.assert_allclose(scorer.parameters[name].grad, gradient, atol=1e-13)


def test_the_blend_has_the_gradient_of_its_loss():
    examples = walk_examples.WalkExamples(None, LABELS, 1.0 * JOINED[:, None], X[:, :3])
    with mock.patch.object(scipy.optimize, "minimize", wraps=scipy.optimize.minimize) as minimize:
        walk_fitting.fit_blend(np.ones((2, 5)), examples, X[:, 1:4], X[:, 2:])
    both = minimize.call_args.args[0]
    assert scipy.optimize.check_grad(lambda w: both(w)[0], lambda w: both(w)[1], np.linspace(-1, 1, 5)) < 1e-5


@pytest.mark.parametrize(("task", "signs"), [("existence", [1]), ("three_class", [1, 3]), ("sign", [1, -2])])
def test_a_fitted_model_equals_the_specification(backend, task, signs, monkeypatch):
    monkeypatch.setattr(walk_fitting, "PAGERANK_WORK", 5000)  # so that some pairs are out of its reach
    A = sp.csr_array(mr.dsbm(60, density=0.06)[0])
    A.data = np.resize(signs, A.nnz).astype(float)
    model = mr.LinkPredictor(task, conv="magnet", q=0.1, epochs=3, dtype="float64", backend=backend).fit(A)
    head = model.walk_head_
    pairs = np.random.default_rng(0).integers(60, size=(300, 2))

    inputs = spec.walk_inputs(A.toarray(), pairs, head.weighted, head.tolerance)
    close = inputs[:, 1:15].any(axis=1)
    joined = close | (inputs[:, 17] > 0)
    assert 0 < close.sum() <= joined.sum() < len(pairs)
    from_walks, _ = spec.walk_scorer(inputs, joined, head.weights)
    product, _ = spec.hermitian_product(spec.rewind(model.embed(A)), pairs)
    from_network, _ = spec.linear(spec.unwind(product)[0], model.weights_["head.weight"], model.weights_["head.bias"])
    blend = head.blend[1 * close]
    logits = blend[:, :1] * from_walks + blend[:, 1:2] * from_network + blend[:, 2:]
    np.testing.assert_allclose(model.predict_proba(A, None, pairs), scipy.special.softmax(logits, axis=1), atol=1e-10)


@given(
    A=graphs() | graphs(signed=True),
    weighted=st.booleans(),
    tolerance=st.sampled_from([1e-9, 0.013, 0.11]),
    rivals=st.sampled_from([[0], [0, 2]]),
)
def test_every_target_scores_as_in_the_specification(backend, A, weighted, tolerance, rivals):
    weighted &= bool((A - np.diag(np.diag(A))).any())
    sources = np.arange(20)[::-1] % len(A)  # more than spread together, and with repeats
    pairs = np.array([(u, v) for u in sources for v in range(len(A))])
    inputs = spec.walk_inputs(A, pairs, weighted, tolerance)
    draw = np.random.default_rng(0).standard_normal
    weights = {name: draw(shape) for name, shape in scorer_shapes(inputs.shape[1], len(rivals) + 1).items()}
    head = walk_head.WalkHead(weighted, tolerance, 0.0, weights, draw((2, 3 + len(rivals))))

    close = inputs[:, 1:15].any(axis=1)
    logits, _ = spec.walk_scorer(inputs, close | (inputs[:, 17] > 0), weights)
    logits = head.blend[1 * close, :1] * logits + head.blend[1 * close, 2:]
    ops = get_backend(backend)
    found = head.on(ops, sp.csr_array(A)).of_targets(ops, 1, rivals)(ops.asarray(sources))
    margins, found_close = map(ops.to_numpy, found)
    new = A[*pairs.T] == 0
    np.testing.assert_array_equal(found_close.ravel()[new], close[new])
    expected = logits[:, [1]] - logits[:, rivals]
    np.testing.assert_allclose(margins.reshape(len(rivals), -1).T[new], expected[new], atol=1e-9)


def test_negatives_are_drawn_as_often_as_their_offsets_assume():
    A = sp.csr_array(np.array([[0, 1, 1, 0, 0], [1, 0, 1, 0, 0], [0, 0, 0, 5, 0], [0] * 5, [0] * 5], float))
    walks = Walks(get_backend("numpy"), A, False, 1, np.float64)
    rates = np.array([1, 2, 1, 3, 1]) * 5000.0
    drawn = np.zeros((5, 5))
    np.add.at(drawn, tuple(walk_examples.walk_ends(walks, rates, np.random.default_rng(0)).T), 1)
    pairs = np.argwhere(np.ones((5, 5)))
    expected = walk_examples.expected_draws(walks, rates, pairs, walks.routes(pairs))
    assert (abs(drawn.ravel() - expected) < 4 * np.sqrt(expected)).all()
