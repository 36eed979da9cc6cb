"""`tune`: seeded, honest about validation, and the same on every executor."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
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
    assert serial.best_.trials_[0].val_accuracy == pytest.approx(serial.trials_[0]["accuracy"])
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
    found = search(mr.NodeClassifier(epochs=20, class_weight=class_weight), scoring=scoring, trials=3)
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


def test_the_search_starts_from_what_fit_tries_and_repeats_no_network():
    with mock.patch.object(tuning, "trial", return_value={"val_loss": 1}):
        rows = search(mr.NodeClassifier(epochs=2), trials=60).trials_
    starts = {(row["conv"], row["inputs"], row["node_vectors"], row["layers"]) for row in rows[:10]}
    assert starts >= {
        ("dir-out", "features", False, 1),
        ("dir-in", "degrees", True, 1),
        ("magnet", "features", False, 2),
    }
    assert len({str(row) for row in rows}) == 60
    assert all(row["q"] == 0 for row in rows if row["conv"].startswith("dir"))


def test_a_default_space_that_runs_out_ends_the_search():
    model = mr.NodeClassifier("gcn", order=2, layers=1, hidden=4, lr=0.1, weight_decay=0, dropout=0, epochs=2)
    assert len(mr.tune(model, A, None, Y, TRAIN, VAL).trials_) == 4  # node_vectors by normalize


def test_the_best_model_is_calibrated_though_its_network_is_overconfident():
    graph, y = mr.dsbm(900, clusters=3, density=0.03, forward=0.8)
    model = mr.NodeClassifier("magnet-gcn", node_vectors=True, epochs=150)
    train, val, test = np.split(np.random.default_rng(0).permutation(900), [200, 500])
    best = mr.tune(model, graph, None, y, train, val, space={"q": [0.1, 0.2]}).best_
    predicted, chances = best.likeliest(graph)
    assert chances[test].mean() == pytest.approx((predicted == y)[test].mean(), abs=0.06)


def test_one_sweep_finds_the_best_of_each_setting_and_of_the_shape():
    with mock.patch.object(tuning, "trial", bowl):
        assert search(trials=37, scoring="val_loss").trials_[0]["val_loss"] == 0


@pytest.mark.parametrize("space", [{"order": [1, 4], "layers": [2, 1], "q": [0, 0.2], "dropout": [0, 0.5, 0.8]}, {}])
def test_enough_trials_cover_the_whole_space(space):
    with mock.patch.object(tuning, "trial", return_value={"val_loss": 1}):
        rows = search(space=space, trials=100).trials_
    assert len(rows) == len({str(row) for row in rows}) == (24 if space else 1)


@pytest.mark.parametrize(("cv", "count"), [(3, 3), (None, 5)])
def test_cross_validation_validates_on_every_training_node_once(cv, count):
    with mock.patch.object(tuning, "fold_scores", wraps=tuning.fold_scores) as fit:
        found = search(val=None, cv=cv, space={"q": [0, 0.25], "conv": ["magnet"]})
    folds = [call.args[2:] for call in fit.call_args_list[:count]]
    assert sorted(np.concatenate([val for _, val in folds])) == sorted(TRAIN)
    assert all(sorted(np.r_[train, val]) == sorted(TRAIN) for train, val in folds)
    assert found.best_params_ == {"q": 0.25, "conv": "magnet"}


@pytest.mark.parametrize("refit", [False, True])
def test_only_refit_learns_from_the_validation_nodes(refit):
    learned = search(trials=2, refit=refit).best_.blend_.seeds.rows
    assert sorted(learned) == sorted([*TRAIN, *VAL] if refit else TRAIN)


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

        client.amm.stop()  # or, every two seconds, Dask drops the copy of any worker that is idle just then
        assert_same(search(executor=client), serial)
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


@pytest.mark.filterwarnings("ignore")
def test_dask_gives_the_serial_result_for_signs_walks_and_one_way_layers():
    distributed = pytest.importorskip("distributed")
    signed = A.copy()
    signed.data = np.resize([1.0, 1, -1], A.nnz)
    links = mr.LinkPredictor(conv="magnet-gcn", epochs=3, hidden=16)
    charges = {"space": {"q": [0.05, 0.2]}}
    searches = [
        partial(mr.tune, replace(links, task="sign"), signed, scoring="macro_f1", **charges),
        partial(mr.tune, links, A, scoring="recall@10", **charges),
        partial(search, space={"conv": ["dir-out", "dir-in"], "inputs": ["degrees", "both"]}),
    ]
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        for each in searches:
            assert_same(each(executor=client), each())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": 3}, "either val or cv"),
        ({"cv": 100, "val": None}, "more folds"),
        ({"space": {"width": [1]}}, "a setting must be one of"),
        ({"space": {"q": 0.1}}, "must be a list"),
        ({"space": {"hidden": [8, -1]}}, "hidden must be"),
        ({"trials": 0}, "trials must be"),
        ({"scoring": "auc"}, "scoring must be one of"),
        ({"model": mr.LinkPredictor()}, "y is for node labels"),
        ({"model": mr.LinkPredictor(), "y": None, "refit": True}, "refit is for node labels"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        search(**arguments)
