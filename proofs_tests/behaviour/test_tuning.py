"""`tune`: seeded, honest about validation, and the same on every executor."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import magnet_ref as mr
from magnet_ref.models import tuning

A, Y = mr.dsbm(200, clusters=3, density=0.2)
X = np.random.default_rng(0).standard_normal((200, 2))
TRAIN, VAL, TEST = np.split(np.random.default_rng(0).permutation(200), [60, 120])
MODEL = mr.NodeClassifier(epochs=40, hidden=16)


def search(model=MODEL, y=Y, **arguments):
    return mr.tune(model, A, X, y, **{"train": TRAIN, "val": VAL, "trials": 8} | arguments)


def assert_same(first, second):
    assert first.trials_ == second.trials_
    np.testing.assert_equal(first.best_.weights_, second.best_.weights_)


@pytest.fixture(scope="module")
def serial():
    return search()


def test_the_best_trial_is_fitted_and_the_model_is_left_alone(serial):
    assert len({str(row) for row in serial.trials_}) == len(str(serial).splitlines()) - 1 == 8
    assert serial.best_params_.items() <= serial.trials_[0].items()
    assert serial.best_params_.items() <= serial.best_.get_params().items()
    assert serial.best_.score(A, X, Y, VAL) == serial.trials_[0]["accuracy"]
    assert serial.best_.hidden == 16  # the caller chose it
    assert not hasattr(MODEL, "weights_")


@pytest.mark.parametrize(
    ("class_weight", "scoring", "column", "monitor"),
    [
        (None, None, "accuracy", "accuracy"),
        ("balanced", None, "balanced_accuracy", "accuracy"),
        (None, "balanced_accuracy", "balanced_accuracy", "loss"),
        (None, "val_loss", "val_loss", "loss"),
    ],
)
def test_the_score_ranks_the_trials_and_picks_the_epoch(class_weight, scoring, column, monitor):
    found = search(mr.NodeClassifier(epochs=20, class_weight=class_weight), scoring=scoring)
    scores = [row[column] for row in found.trials_]
    assert scores == sorted(scores, reverse=column != "val_loss")
    assert found.best_.monitor == monitor


def test_test_labels_are_never_read(serial):
    assert_same(search(y=np.where(np.isin(np.arange(200), TEST), 7, Y)), serial)


def test_the_seed_decides_the_trials(serial):
    assert search(mr.NodeClassifier(epochs=40, hidden=16, rng=1)).trials_ != serial.trials_


def bowl(job, one_thread, settings):
    """A score for which a change of order or of layers alone does harm."""
    shape = {(1, 2): 1, (4, 1): 0}.get((settings["order"], settings["layers"]), 2)
    loss = shape + abs(settings["q"] - 0.2) + abs(settings["dropout"] - 0.8) + (settings["weight_decay"] != 0)
    return {"val_loss": loss}


@pytest.mark.parametrize(("model", "y"), [(mr.NodeClassifier(epochs=2), Y), (mr.LinkPredictor(epochs=2), None)])
def test_the_search_starts_from_the_defaults(model, y):
    first = mr.tune(model, A, X, y, trials=1).best_params_
    for name in tuning.SPACE.keys() - {"conv", "q"}:
        assert first[name] == getattr(model, name)


def test_one_sweep_finds_the_best_of_each_setting_and_of_the_shape():
    with mock.patch.object(tuning, "trial", bowl):
        assert search(trials=26, scoring="val_loss").trials_[0]["val_loss"] == 0


@pytest.mark.parametrize("space", [{"order": [1, 4], "layers": [2, 1], "q": [0, 0.2], "dropout": [0, 0.5, 0.8]}, {}])
def test_enough_trials_cover_the_whole_space(space):
    with mock.patch.object(tuning, "trial", return_value={"val_loss": 1}):
        rows = search(space=space, trials=100).trials_
    assert len(rows) == len({str(row) for row in rows}) == (24 if space else 1)


def test_cross_validation_validates_on_every_training_node_once():
    with mock.patch.object(tuning, "fit", wraps=tuning.fit) as fit:
        found = search(val=None, cv=3, space={"q": [0, 0.25], "conv": ["magnet"]})
    folds = [call.args[2:] for call in fit.call_args_list[:3]]
    assert sorted(np.concatenate([val for _, val in folds])) == sorted(TRAIN)
    assert all(sorted(np.r_[train, val]) == sorted(TRAIN) for train, val in folds)
    assert found.best_params_ == {"q": 0.25, "conv": "magnet"}


@pytest.mark.parametrize("sets", [{}, {"train": np.r_[TRAIN, VAL], "val": None, "cv": 2}])
def test_refit_trains_on_the_validation_nodes_too(sets):
    plain, again = (search(trials=2, refit=refit, **sets).best_ for refit in (False, True))
    plain.set_params(epochs=plain.history_.best_epoch + 1).fit(A, X, Y, np.r_[TRAIN, VAL], [])
    np.testing.assert_equal(again.weights_, plain.weights_)


def test_a_diverging_trial_comes_last():
    found = search(space={"lr": [1e9, 0.01], "q": [0.25], "conv": ["magnet"]}, scoring="balanced_accuracy")
    assert [row["val_loss"] == np.inf for row in found.trials_] == [False, True]
    assert "inf" in str(found)


@pytest.mark.parametrize("cv", [None, 2])
def test_links(cv):
    model = mr.LinkPredictor("direction", conv="magnet", epochs=40)
    found = mr.tune(model, A, X, cv=cv, space={"q": [0, 0.25]}, scoring="auc")
    assert found.best_.q_ == 0.25


def test_threads_give_the_serial_result(serial):
    with ThreadPoolExecutor(2) as pool:
        assert_same(search(executor=pool), serial)


@pytest.mark.filterwarnings("ignore")
def test_dask_gives_the_serial_result_though_a_worker_is_killed(serial):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:

        def transfers(dask_worker):
            return sum("Carrier" in key for entry in dask_worker.transfer_incoming_log for key in entry["keys"])

        assert_same(search(executor=client.get_executor()), serial)
        assert sum(client.run(transfers).values()) == 1  # made on one worker, and copied once to the other

        executor, victims = client.get_executor(), list(client.run(os.getpid).values())

        def kill_after_submitting(*arguments, submit=executor.map):
            results = submit(*arguments)
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
            return results

        executor.map = kill_after_submitting
        assert_same(search(executor=executor), serial)
        assert not victims


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": 3}, "either val or cv"),
        ({"cv": 100, "val": None}, "more folds"),
        ({"space": {"width": [1]}}, "a setting must be one of"),
        ({"space": {"q": 0.1}}, "must be a list"),
        ({"space": {"hidden": [8, -1]}}, "hidden must be"),
        ({"scoring": "auc"}, "scoring must be one of"),
        ({"model": mr.LinkPredictor()}, "y is for node labels"),
        ({"model": mr.LinkPredictor(), "y": None, "refit": True}, "refit is for node labels"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        search(**arguments)
