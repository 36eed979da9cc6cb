"""What a default `NodeClassifier` promises: it chooses on folds, blends, calibrates, and knows its own graph."""

import logging
import threading
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.models import selection, work
from magnet_ref.models.nodes import assessment, scores
from magnet_ref.models.nodes.folds import Folds
from magnet_ref.models.nodes.propagation import FAR, FLOOR, NEAR, Seeds, Spreader
from magnet_ref.nn import training

N = 300
RNG = np.random.default_rng(0)
COMMUNITIES, Y = mr.dsbm(N, clusters=3, density=0.12, between=0.015, forward=0.5)
CYCLE, _ = mr.dsbm(N, clusters=3, kind="cyclic", density=0.1)
NOISE = RNG.standard_normal((N, 40))
SIGNAL = np.eye(3)[Y] + 0.4 * RNG.standard_normal((N, 3))
FEW = np.arange(0, N, 20)
REST = np.setdiff1d(np.arange(N), FEW)


def fit(A, X=None, y=Y, train=FEW, val=None, **settings):
    return mr.NodeClassifier(**{"epochs": 40, "hidden": 16} | settings).fit(A, X, y, train, val)


@pytest.fixture(scope="module")
def both():
    """A model for which the features and the graph both count."""
    return fit(COMMUNITIES, SIGNAL, train=range(0, N, 5))


@pytest.mark.parametrize("propagation", [NEAR, FAR, FAR._replace(edge_weights="keep")])
def test_propagation_is_its_formula(backend, propagation):
    A = sp.random_array((12, 12), density=0.2, rng=0, data_sampler=lambda size: RNG.normal(size=size)).toarray()
    A[-1] = A[:, -1] = 0
    S = (abs(A) + abs(A.T) if propagation.edge_weights == "unsigned" else A + A.T) * (1 - np.eye(12))
    S = S if propagation.edge_weights == "keep" else np.sign(S)
    roots = np.sqrt(abs(S).sum(axis=1)).clip(1e-30)
    S = propagation.alpha * S / roots / roots[:, None]
    K, K_abs = (sum(np.linalg.matrix_power(M, k) for k in range(propagation.steps + 1)) for M in (S, abs(S)))
    seeds = Seeds(np.array([0, 3, 4, 7]), np.array([0, 1, 1, 2]), np.array([2.0, 1, 1, 1]))
    known = np.zeros((12, 3))
    known[seeds.rows, seeds.codes] = seeds.weights

    def evidence(K, K_abs, Y):
        Y = Y / (K_abs @ Y).sum(axis=0).clip(1e-30) ** propagation.evenness
        return np.arcsinh(3 * K @ Y / (K_abs @ Y).sum(axis=1, keepdims=True).clip(1e-30) / FLOOR)

    expected = evidence(K, K_abs, known)
    if propagation.vote:
        guesses = np.eye(3)[expected.argmax(axis=1)] * expected.any(axis=1, keepdims=True)
        guesses[seeds.rows] = np.eye(3)[seeds.codes]
        expected = (expected + evidence(S, abs(S), guesses)) / 2

    spread = Spreader(get_backend(backend), sp.csr_array(A), propagation).scores(seeds, 3)
    found = np.hstack([spread(slice(0, 1)), spread(slice(1, 3))])
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("count", [2, 23, 600])
def test_no_fold_trains_on_what_it_holds_out_and_the_end_trains_on_everything(count):
    codes = np.minimum(np.arange(count), 4) % 4
    folds = Folds.drawn(np.arange(count), codes, 4, lambda codes: np.full(len(codes), 1 / len(codes)), RNG)
    assert folds.codes.tolist() == codes[folds.rows].tolist()
    held = [folds.rows[fold.held] for fold in folds.folds]
    for fold, rows in zip(folds.folds, held, strict=True):
        assert sorted([*folds.seeds(fold).rows, *rows]) == list(range(count))
    assert len(np.unique(np.concatenate(held))) == (count if count < 500 else count // 5)
    assert len(folds.seeds(folds.final).rows) == count


def test_useless_features_do_not_hurt():
    baseline = (assessment.label_propagation(COMMUNITIES, Y, FEW) == Y)[REST].mean()
    assert fit(COMMUNITIES, NOISE).score(COMMUNITIES, NOISE, Y, REST) >= baseline - 0.02
    graph, y = mr.dsbm(N, kind="noisy-cyclic", density=0.3)
    assert fit(graph, NOISE, y, train=range(0, N, 3)).score(graph, NOISE, y) > 0.9


def test_a_useless_graph_does_not_hurt():
    graph = sp.random_array((N, N), density=0.03, rng=0)
    train = np.arange(0, N, 10)
    means = np.stack([SIGNAL[train][Y[train] == label].mean(axis=0) for label in range(3)])
    nearest = np.linalg.norm(SIGNAL[:, None] - means, axis=2).argmin(axis=1)
    assert fit(graph, SIGNAL, train=train, epochs=100).score(graph, SIGNAL, Y) >= (nearest == Y).mean() - 0.03


def test_one_direction_is_chosen_where_only_it_tells():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=N)  # a node points to three of the kind that is its class
    targets = np.array([rng.choice(np.flatnonzero(kinds == label), 3, replace=False) for label in Y])
    A = sp.csr_array((np.ones(3 * N), (np.repeat(np.arange(N), 3), targets.ravel())), shape=(N, N))
    for graph, conv in [(A, "dir-out"), (A.T, "dir-in")]:
        model = fit(graph, np.eye(3)[kinds], train=range(0, N, 4), val=range(1, N, 4), node_vectors=False)
        perfect = {trial.conv for trial in model.trials_ if trial.val_accuracy > 0.99}
        assert perfect & {"dir-out", "dir-in"} == {conv}
        assert model.score(graph, np.eye(3)[kinds], Y) > 0.98


@pytest.mark.parametrize(("conv", "expected"), [("dir-out", (1, 64, True)), ("gcn", (2, 32, False))])
def test_automatic_sizes_go_by_the_kind_of_layer(conv, expected):
    model = mr.NodeClassifier(conv, epochs=1).fit(CYCLE, None, Y)
    assert (model.architecture_.layers, model.architecture_.hidden, model.architecture_.normalize) == expected
    assert len(model.trials_) == len(model.blend_.terms) == 1


@pytest.mark.parametrize("kind", ["weights", "signs"])
def test_weights_and_signs_count_where_they_tell(kind):
    A = sp.random_array((N, N), density=0.05, rng=0, format="coo")
    A.data = np.where(Y[A.row] == Y[A.col], *((30.0, 1.0) if kind == "weights" else (1.0, -1.0)))
    assert fit(A).score(A, None, Y, REST) > 0.9


@pytest.mark.parametrize("A", [COMMUNITIES, mr.dsbm(N, clusters=3, kind="noisy-cyclic", density=0.2)[0]])
def test_signs_that_say_nothing_hide_nothing(A, tmp_path):
    signed = A.copy()
    signed.data *= np.random.default_rng(0).choice([-1, 1], A.nnz)
    fit(signed, train=range(0, N, 10), epochs=20).save(tmp_path / "model")
    assert mr.load(tmp_path / "model").score(signed, None, Y) > 0.85


def test_the_labels_of_val_are_never_learned():
    noise = np.random.default_rng(1).integers(3, size=N)
    model = fit(COMMUNITIES, y=noise, train=range(0, N, 2), val=range(1, N, 2))
    assert model.score(COMMUNITIES, None, noise, range(1, N, 2)) < 0.45
    assert model.blend_.seeds.rows.tolist() == list(range(0, N, 2))


def test_confidence_is_near_accuracy_with_noisy_labels():
    rng = np.random.default_rng(1)
    noisy = np.where(rng.random(N) < 0.5, Y, rng.integers(3, size=N))
    predicted, chances = fit(COMMUNITIES, y=noisy, train=range(0, N, 2)).likeliest(COMMUNITIES)
    assert chances[1::2].mean() == pytest.approx((predicted == noisy)[1::2].mean(), abs=0.08)


def test_new_nodes_are_labelled_and_a_saved_model_does_the_same(tmp_path):
    order = np.random.default_rng(0).permutation(N)
    grown, y = COMMUNITIES[order][:, order], Y[order]
    model = fit(grown[:250, :250], y=y[:250], train=range(30))
    assert model.score(grown, None, y, range(250, N)) > model.score(grown, None, y, range(30, 250)) - 0.07
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(mr.load(tmp_path / "model").predict_proba(grown), model.predict_proba(grown))


def test_another_graph_gets_neither_labels_nor_vectors(both):
    other, _ = mr.dsbm(N, clusters=3, density=0.12, between=0.015, forward=0.5, rng=1)
    order = np.random.default_rng(0).permutation(N)
    straight = both.predict_proba(other, SIGNAL)
    shuffled = both.predict_proba(other[order][:, order], SIGNAL[order])
    np.testing.assert_allclose(shuffled, straight[order], atol=1e-4)
    assert (straight.argmax(axis=1) == Y).mean() > 0.9


def test_without_features_another_graph_is_refused_unless_degrees_tell():
    with pytest.raises(ValueError, match="particular nodes"):
        fit(COMMUNITIES, train=range(0, N, 5)).predict(COMMUNITIES[::-1, ::-1])
    ordered, other = (mr.dsbm(N, clusters=3, density=0.2, rng=seed)[0] for seed in (0, 1))
    assert fit(ordered).score(other, None, Y) > 0.9


def test_given_node_vectors_still_leave_a_network_for_other_graphs():
    model = fit(COMMUNITIES, SIGNAL, node_vectors=True, q=0, train=range(0, N, 5))
    assert model.score(COMMUNITIES[::-1, ::-1], SIGNAL[::-1], Y[::-1]) > 0.9
    assert len(model.embed(CYCLE[:50, :50], SIGNAL[:50])) == 50


def test_the_fitted_attributes_describe_the_best_network(both):
    best = min((trial for trial in both.trials_ if trial.folds == 5), key=lambda trial: trial.val_loss)
    assert (both.conv_, both.q_, both.architecture_.node_vectors) == (best.conv, best.q, best.node_vectors)
    assert both.history_.val_accuracy[-1] == pytest.approx(best.val_accuracy, abs=1e-5)
    assert any(trial.folds < 5 for trial in both.trials_)  # the hopeless were dropped


def test_without_a_blend_the_network_alone_answers():
    model = fit(CYCLE, SIGNAL, blend=False)
    (term,) = model.blend_.terms
    logits = model.embed(CYCLE, SIGNAL) @ model.weights_["head.weight"] + model.weights_["head.bias"]
    odds = np.exp(term.weight * logits)
    np.testing.assert_allclose(model.predict_proba(CYCLE, SIGNAL), odds / odds.sum(axis=1)[:, None], atol=1e-5)


def test_order_zero_ignores_the_graph():
    models = [fit(A, SIGNAL, order=0) for A in (COMMUNITIES, CYCLE)]
    np.testing.assert_allclose(*(model.predict_proba(CYCLE, SIGNAL) for model in models), atol=1e-4)


def test_threads_change_nothing_and_none_is_left(both):
    names = set()

    def advance(adam, advance=training.Adam.advance):
        names.add(threading.current_thread().name)
        advance(adam)

    with mock.patch.object(training.Adam, "advance", advance):
        model = fit(COMMUNITIES, SIGNAL, train=range(0, N, 5), backend=get_backend("numba", threads=3))
    assert model.trials_ == both.trials_
    np.testing.assert_array_equal(model.predict_proba(COMMUNITIES, SIGNAL), both.predict_proba(COMMUNITIES, SIGNAL))
    assert len(names) > 1
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("magnet-ref-fit")]


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_in_a_search_keeps_the_best_network_so_far(threads):
    steps = iter(range(10**6))

    def advance(adam, advance=training.Adam.advance):
        if next(steps) == 300:
            raise KeyboardInterrupt
        advance(adam)

    with mock.patch.object(training.Adam, "advance", advance), pytest.warns(UserWarning, match="interrupted"):
        model = fit(COMMUNITIES, SIGNAL, backend=get_backend("numba", threads=threads))
    assert model.history_.interrupted
    assert next(steps) < 600  # of thousands
    assert model.score(COMMUNITIES, SIGNAL, Y) > 0.7


def test_a_large_graph_costs_under_three_fits():
    graph, y = mr.dsbm(selection.LARGE_NODES, density=0.0005)
    with mock.patch.object(training.Adam, "advance", autospec=True, side_effect=training.Adam.advance) as advance:
        model = fit(graph, y=y, train=None, epochs=150, patience=None, hidden=4)
    assert len(model.history_.val_loss) == 150
    assert advance.call_count <= 3 * 150


def test_a_lone_candidate_on_a_large_graph_trains_once():
    graph, y = mr.dsbm(selection.LARGE_NODES, density=0.0005)
    lone = {"conv": "magnet", "q": 0.1, "node_vectors": False, "search": True}
    with mock.patch.object(training.Adam, "advance", autospec=True, side_effect=training.Adam.advance) as advance:
        model = fit(graph, y=y, train=None, epochs=30, patience=None, hidden=4, **lone)
    assert [trial.epochs for trial in model.trials_] == [30]
    assert advance.call_count == 30


def test_many_classes_are_predicted_in_pieces(monkeypatch):
    y = np.arange(3000) // 6
    graph = sp.kron(sp.eye_array(500), np.ones((6, 6)), format="csr")
    model = fit(graph, y=y, train=np.flatnonzero(np.arange(3000) % 2), conv="gcn", search=True, epochs=2, hidden=4)
    whole = model.predict_proba(graph)
    monkeypatch.setattr(scores, "BLOCK", 1)
    tracemalloc.start()
    predicted, chances = model.likeliest(graph)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < whole.nbytes / 2
    assert predicted.tolist() == y.tolist()
    np.testing.assert_allclose(chances, whole.max(axis=1), rtol=1e-4)


@pytest.mark.parametrize("progress", [False, True])
def test_off_a_terminal_progress_is_logged(progress, caplog, monkeypatch):
    monkeypatch.setattr(work, "LOG_SECONDS", 0)
    with caplog.at_level(logging.INFO, "magnet_ref"):
        fit(CYCLE, conv="gcn", epochs=2, progress=progress)
    assert ("training: epoch 2 of 2" in caplog.text) == progress
