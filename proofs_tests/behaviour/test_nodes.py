"""What `NodeClassifier` promises."""

import copy
import io
import pickle
import sys
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref.models.features import Encoder
from magnet_ref.nn import training

A, Y = mr.dsbm(300, clusters=3, density=0.2)
X = np.random.default_rng(0).standard_normal((300, 2))
TRAIN, VAL, TEST = np.split(np.random.default_rng(0).permutation(300), [90, 150])


def fit(A=A, X=X, y=Y, train=TRAIN, val=VAL, **settings):
    return mr.NodeClassifier(**{"conv": "magnet", "q": 0.25, "epochs": 60} | settings).fit(A, X, y, train, val)


def assert_same(first, second):
    np.testing.assert_equal(first.weights_, second.weights_)
    assert first.history_ == second.history_


def test_learns_from_direction_alone_which_q_zero_cannot(backend):
    assert fit(backend=backend).score(A, X, Y, TEST) > 0.95
    assert fit(backend=backend, q=0).score(A, X, Y, TEST) < 0.5


@pytest.mark.parametrize("q", ["auto", "learn"])
def test_q_is_found(q):
    model = fit(q=q, epochs=150)
    assert model.q_ > 0.13
    assert model.score(A, X, Y, TEST) > 0.95
    assert model.q_ == min(model.trials_, key=lambda trial: trial.val_loss).q
    assert len({trial.q for trial in model.trials_}) == (6 if q == "auto" else 1)


@pytest.mark.parametrize("q", [0.25, "learn"])
def test_early_stopping_keeps_the_best_weights(backend, q):
    y = np.random.default_rng(1).integers(3, size=300)
    model = fit(y=y, q=q, epochs=1000, patience=7, dtype="float64", backend=backend)
    losses = model.history_.val_loss
    assert len(losses) == np.argmin(losses) + 8 == model.history_.best_epoch + 8
    assert -np.log(model.predict_proba(A, X)[VAL, y[VAL]]).mean() == pytest.approx(min(losses))
    assert len(fit(y=y, patience=None).history_.val_loss) == 60


def test_monitoring_accuracy_keeps_the_most_accurate_epoch():
    y = np.where(np.random.default_rng(1).random(300) < 0.5, Y, np.arange(300) % 3)
    model = fit(y=y, epochs=1000, patience=30, monitor="accuracy")
    history = model.history_
    assert len(history.val_loss) == history.best_epoch + 31
    assert history.best_epoch != np.argmin(history.val_loss)
    assert model.score(A, X, y, VAL) == pytest.approx(max(history.val_accuracy))


def test_one_seed_gives_one_result(backend):
    assert_same(fit(backend=backend), fit(backend=backend))
    assert fit(backend=backend).history_ != fit(backend=backend, rng=1).history_


def test_a_model_predicts_on_any_backend_and_on_a_new_graph(backend):
    model, (other, y) = fit(X=None, backend=backend), mr.dsbm(330, clusters=3, density=0.18, rng=5)
    expected = model.predict_proba(other)
    assert model.score(other, None, y) > 0.95
    assert model.score(other.T, None, y) < 0.5  # as many edges, so nothing may be cached
    np.testing.assert_allclose(model.set_params(backend="numpy", order=3).predict_proba(other), expected, atol=1e-4)


@pytest.mark.parametrize(("X", "nodes", "expected"), [(X, 10, 3e-3), (X, 125, 2e-3), (X, 250, 1e-3), (None, 10, 0)])
def test_automatic_weight_decay_falls_as_labels_grow(X, nodes, expected):
    train, val = np.split(np.r_[TRAIN, VAL, TEST], [nodes])
    model = fit(X=X, train=train, val=val, epochs=5)
    assert_same(model, fit(X=X, train=train, val=val, epochs=5, weight_decay=expected))
    assert model.weight_decay == "auto"


@pytest.mark.parametrize(
    "names", [["a", "b", "c"], [0.5, 2.0, 7.0], [5, 0, 10**12], [(0, 1), (1, 0), (2, 2)], ["x", 1, 2.5]]
)
@pytest.mark.parametrize("missing", [-1, None, np.nan])
def test_labels_of_any_type(names, missing):
    y = [missing if i in set(TEST) else names[c] for i, c in enumerate(Y)]
    model = fit(y=y, train=None, val=None)
    assert set(model.classes_.tolist()) == set(names)
    assert np.mean([p == names[c] for p, c in zip(model.predict(A, X).tolist(), Y, strict=True)]) > 0.95
    assert model.score(A, X, y) > 0.95


def test_masks_and_indices_agree_and_other_labels_are_never_read():
    masks = [np.isin(np.arange(300), nodes) for nodes in (TRAIN, VAL)]
    for dtype in (bool, np.uint8, float):
        assert_same(fit(), fit(train=masks[0].astype(dtype), val=masks[1].astype(dtype)))
    y = Y.astype(object)
    y[TEST] = mock.Mock(__eq__=None, __ne__=None, __hash__=None)
    assert_same(fit(), fit(y=y))
    assert_same(fit(val=None), fit(y=np.where(masks[0], Y, 9), val=None))


def test_one_label_a_class_is_enough():
    assert fit(X=None, train=[0, 150, 299], val=None).score(A, None, Y) > 0.7


@pytest.mark.parametrize("density", [0.05, 0.9])
def test_dense_and_sparse_copies_of_x_agree_and_stay_unchanged(density):
    sparse = sp.random_array((300, 50), density=density, rng=0, format="coo")
    inputs = sp.coo_array(A), sparse, sparse.toarray(), Y, TRAIN
    before = pickle.dumps(copy.deepcopy(inputs))
    assert_same(fit(A=inputs[0], X=sparse), fit(A=A.toarray().astype(np.uint8), X=np.asfortranarray(inputs[2])))
    assert pickle.dumps(copy.deepcopy(inputs)) == before


@pytest.mark.parametrize("words", [0, 200])
def test_columns_on_very_different_scales(words):
    rng = np.random.default_rng(0)
    signal = 2000 + 1e-3 * (Y + 0.1 * rng.standard_normal(300))
    table = np.column_stack([signal, 1e9 * rng.random(300), np.full(300, 1e30), rng.random((300, words)) < 0.01])
    assert fit(A=A * 0, X=table, epochs=300).score(A * 0, table, Y, TEST) > 0.85


def test_scaling_is_fitted_once():
    model, empty = fit(), np.zeros((300, 300))
    np.testing.assert_allclose(model.embed(empty[:5, :5], X[:5]), model.embed(empty, X)[:5], atol=1e-6)


def test_heavy_weights_do_not_wrap_the_phase():
    assert fit(A=4 * A).score(4 * A, X, Y, TEST) > 0.95
    assert fit(A=4 * A, phase="weight").score(4 * A, X, Y, TEST) < 0.5


def test_class_weight_finds_a_rare_class():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.04
    data = sp.csr_array((2000, 2000)), y[:, None] * 1.5 + rng.standard_normal((2000, 1)), y
    plain, balanced = (fit(*data, None, None, class_weight=weight).evaluate(*data) for weight in (None, "balanced"))
    assert plain["accuracy"] > 0.9
    assert balanced["balanced_accuracy"] > 0.72 > plain["balanced_accuracy"]


def test_ctrl_c_keeps_the_best_weights_so_far():
    def advance(adam, advance=training.Adam.advance):
        if adam.steps == 20:
            raise KeyboardInterrupt
        advance(adam)

    with mock.patch.object(training.Adam, "advance", advance), pytest.warns(UserWarning, match="interrupted"):
        model = fit(conv="auto")
    assert model.history_.interrupted
    np.testing.assert_equal(model.weights_, fit(epochs=20).weights_)


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal(terminal, progress):
    with mock.patch.object(sys, "stderr", io.StringIO()) as stderr:
        stderr.isatty = lambda: terminal
        fit(progress=progress)
    assert ("epoch" in stderr.getvalue()) == (terminal and progress)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.ones((300, 2))}, "A must be square"),
        ({"X": X[:10]}, "X must have a row for each of the 300 nodes"),
        ({"X": X * np.nan}, "X contains NaN"),
        ({"X": sp.csr_array(X * np.inf)}, "X contains NaN or infinity"),
        ({"X": X * 1j}, "X must be .* real"),
        ({"y": Y[:10]}, "y must hold one label for each"),
        ({"y": np.eye(3)[Y].tolist()}, "one-hot"),
        ({"y": Y * 0}, "fewer than two classes"),
        ({"train": []}, "fewer than two classes"),
        ({"y": np.where(Y, Y, -1)}, "train includes node .* whose y is -1"),
        ({"val": TRAIN[:3]}, "train and val overlap"),
        ({"train": [1, 299, 1]}, "train repeats node 1"),
        ({"val": [-1]}, "val must hold node indices from 0 to 299"),
        ({"train": np.ones(7, bool)}, "mask of length 300"),
        ({"lr": 1e6}, "diverged.*lower lr"),
        ({"lr": 1e30, "backend": "numpy"}, "diverged.*lower lr"),
        ({"q": -0.1}, "q must be"),
        ({"q": "best"}, "q, if it is not a number, must be"),
        ({"conv": "gat"}, "conv must be one of"),
        ({"weight_decay": "best"}, "weight_decay, if it is not .auto., must be"),
        ({"dropout": 1}, "dropout must be"),
        ({"monitor": "auc"}, "monitor must be one of"),
        ({"hidden": 0}, "hidden must be"),
        ({"dtype": "float16"}, "dtype must be"),
        ({"class_weight": {"a": 2}}, "class_weight names 'a'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        fit(**change)


def test_bad_prediction_input_is_named():
    with pytest.raises(ValueError, match="not fitted"):
        mr.NodeClassifier().predict(A, X)
    for other, message in [(None, "an X with 2 columns"), (X[:, :1], "an X with 2 columns"), (X * 1e60, "overflows")]:
        with pytest.raises(ValueError, match=message):
            fit().predict(A, other)


def test_encoder_gives_a_bag_of_words_unit_rows():
    words = sp.random_array((300, 100), density=0.1, rng=0, format="csr")
    scaled = Encoder.fit(A, words, True, False).scale_sparse(words)
    np.testing.assert_allclose(np.linalg.norm(scaled.toarray(), axis=1), 1)
