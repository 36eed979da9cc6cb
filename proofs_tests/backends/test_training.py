"""Whole fits, Adam and dropout on each backend."""

import numpy as np
import pytest
from helpers import features

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.nn import steps
from magnet_ref.nn.parameters import Parameters
from magnet_ref.nn.training import KEY_STRIDE, Adam


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        *[(task, {"conv": conv, "q": 0.2}) for task in ("nodes", "links") for conv in ("magnet", "gcn")],
        *[(task, {"conv": "magnet", "q": "learn"}) for task in ("nodes", "links")],
        ("nodes", {"conv": "dir-out", "q": 0, "normalize": True}),
        ("nodes", {"conv": "dir-in", "q": 0}),
    ],
    ids=str,
)
def test_a_fast_backend_trains_as_numpy_does(fast_backend, task, settings):
    A, y = mr.dsbm(400, density=0.05)
    settings = settings | {"order": 2, "epochs": 20, "dtype": "float64"}

    def history(backend):
        if task == "nodes":
            return mr.NodeClassifier(backend=backend, **settings).fit(A, features("sparse", 400), y).history_
        return mr.LinkPredictor(backend=backend, head="hermitian", dropout=0.3, **settings).fit(A).history_

    fast, plain = history(fast_backend), history("numpy")
    np.testing.assert_allclose(fast.train_loss, plain.train_loss, rtol=0, atol=1e-8)
    np.testing.assert_allclose(fast.val_loss, plain.val_loss, rtol=0, atol=1e-8)


def test_adam_is_the_textbook_one(backend):
    ops = get_backend(backend)
    rng = np.random.default_rng(0)
    w, m, v = np.linspace(-1, 1, 16), 0, 0
    parameters = Parameters(ops, {"w": w}, float)
    adam = Adam(parameters, lr=0.1, weight_decay=0.3)
    for t in range(1, 9):
        g = rng.standard_normal(16)
        ops.write(parameters["w"].grad, g)
        adam.advance()
        adam.update()
        m = 0.9 * m + 0.1 * (g + 0.3 * w)
        v = 0.999 * v + 0.001 * (g + 0.3 * w) ** 2
        w = w - 0.1 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(ops.to_numpy(parameters["w"].value), w, atol=1e-12)


def test_weight_decay_leaves_no_subnormal_numbers(backend):
    ops = get_backend(backend)
    parameters = Parameters(ops, {"w": np.linspace(-1, 1, 16)}, "f")
    adam = Adam(parameters, lr=0.01, weight_decay=5e-4)
    for _ in range(3000):
        adam.advance()
        adam.update()
        state = abs(np.concatenate([ops.to_numpy(x) for x in (parameters.flat.value, adam.mean, adam.square)]))
        assert state[state > 0].min() >= np.finfo("f").tiny
    assert not state[:32].any()


def test_dropout_masks_are_fair_and_new_each_epoch(backend):
    ops = get_backend(backend)

    def mask(key):
        drop = steps.Dropout(0.2, ops.asarray([key], np.uint32))
        return ops.to_numpy(steps.dropout(ops, ops.asarray(np.ones((1000, 1, 64))), drop)[0])

    first, second = mask(5), mask(5 + KEY_STRIDE)
    assert (first == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert (first * second).mean() == pytest.approx(1, abs=0.02)
    assert (first[1:] * first[:-1]).mean() == pytest.approx(1, abs=0.02)
    A, y = mr.dsbm(100)
    model = mr.NodeClassifier("magnet", q=0.2, lr=0, epochs=5, backend=backend).fit(A, None, y)
    assert len(set(model.history_.train_loss)) == 5
