"""What `LinkPredictor` promises."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import specification as spec
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.operators import CONVS
from magnet_ref.models.links import ranking
from magnet_ref.models.links.sampling import Sampler

A, Y = mr.dsbm(240, clusters=12, kind="cyclic", density=0.02, between=0.5, forward=1)
X = np.eye(12)[Y]
TASKS = ["existence", "direction", "three_class"]


def model(task="existence", **settings):
    return mr.LinkPredictor(
        task, **{"conv": "magnet", "q": 0.2, "hidden": 24, "epochs": 100, "head": "hermitian"} | settings
    )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("conv", [name for name, operator in CONVS.items() if operator.hermitian])
def test_every_layer_learns_every_task(backend, conv, task):
    split = mr.split_links(A, task)
    fitted = model(task, conv=conv, backend=backend).fit(split.graph, X, val=split.val)
    assert fitted.score(split.graph, X, *split.test) > 0.85
    edges = split.test.pairs[split.test.labels == 1]
    forward, backward = (fitted.predict_proba(split.graph, X, pairs)[:, 1] for pairs in (edges, edges[:, ::-1]))
    assert (forward > backward).mean() > 0.9


def test_without_features_or_a_validation_set():
    split = mr.split_links(A)
    scores = model(conv="auto").fit(split.graph).evaluate(split.graph, None, *split.test)
    assert scores["auc"] > 0.9


@pytest.mark.parametrize("head", ["walks", "hermitian"])
def test_probabilities_are_calibrated_on_a_balanced_test_set(head):
    graph, blocks = mr.dsbm(600, clusters=6, kind="cyclic", density=0.02, between=0.1)
    split, features = mr.split_links(graph), np.eye(6)[blocks]
    chances = (
        model(head=head)
        .fit(split.graph, features, val=split.val)
        .predict_proba(split.graph, features, split.test.pairs)
    )
    for side in (chances[:, 1] < 0.5, chances[:, 1] >= 0.5):
        assert chances[side, 1].mean() == pytest.approx(split.test.labels[side].mean(), abs=0.06)


@pytest.mark.parametrize("task", TASKS)
def test_defaults_learn_from_thirty_edges(task):
    edges = np.random.default_rng(0).permutation(np.argwhere(np.tri(14, k=-1)))[:30]  # from high to low
    small = sp.csr_array((np.ones(30), edges.T), (14, 14))
    fitted = mr.LinkPredictor(task, q=0.15, epochs=100).fit(small)
    forward, backward = (fitted.predict_proba(small, None, pairs)[:, 1] for pairs in (edges, edges[:, ::-1]))
    assert (forward > backward).mean() > 0.7


def test_automatic_weight_decay_falls_with_the_number_of_edges():
    split = mr.split_links(A)
    automatic, given = (
        model(epochs=5, weight_decay=decay).fit(split.graph, val=split.val) for decay in ("auto", 0.5 / split.graph.nnz)
    )
    np.testing.assert_equal(automatic.weights_, given.weights_)
    assert automatic.weight_decay == "auto"


@pytest.mark.parametrize("head", ["hermitian", "linear"])
def test_pairs_labelled_by_the_user(head):
    pairs = np.random.default_rng(0).integers(240, size=(900, 2))
    truth = Y[pairs[:, 0]] > Y[pairs[:, 1]]
    fitted = model(head=head).fit(A, X, train=(pairs[:700], truth[:700]))
    assert fitted.score(A, X, pairs[700:], truth[700:]) > 0.85


def test_validation_links_left_in_the_graph_are_not_trained_on():
    split = mr.split_links(A, test=0)
    whole, cut = (model(epochs=5).fit(graph, val=split.val) for graph in (A, split.graph))
    np.testing.assert_equal(whole.weights_, cut.weights_)


@given(
    A=graphs(5, 12) | graphs(5, 12, signed=True, self_loops=False),
    q=charges(),
    conv=st.sampled_from(["magnet", "magnet-gcn", "chebnet", "gcn"]),
    order=st.sampled_from([1, 2, 0]),
    task=st.sampled_from(TASKS),
)
def test_a_training_step_sees_exactly_the_graph_without_its_targets(backend, A, q, conv, order, task):
    A[0, 1], A[1, 0], A[2, 3], A[3, 2] = 0, 0, 1, 0
    settings = {
        "conv": conv,
        "q": q,
        "order": order,
        "epochs": 2,
        "hidden": 3,
        "dtype": "float64",
        "scaling": False,
        "backend": backend,
    }
    with mock.patch.object(Sampler, "resample", autospec=True, side_effect=Sampler.resample) as resample:
        model(task, **settings).fit(A, val=([[0, 1]], [1]))
    sampler = resample.call_args.args[0]
    graph, boost = sampler.thinner.graph, sampler.thinner.boost
    host = sampler.ops.to_numpy
    pairs, labels, weights = map(host, (sampler.pairs, sampler.labels, sampler.weights))
    for (u, v), label in zip(pairs[weights > 0], labels[weights > 0], strict=True):
        kind = "edge" if A[u, v] else "reverse" if A[v, u] and task != "existence" else "unlinked"
        assert mr.data.splits.TASKS[task][label] == kind
        assert u != v
    weight_of = dict(zip(map(tuple, pairs[labels == 1]), weights[labels == 1], strict=True))
    assert all(weight_of.get((v, u), weight) == weight for (u, v), weight in weight_of.items())
    left, (u, v) = A.copy(), pairs[labels == 1].T
    left[u, v] = left[v, u] = 0
    M = graph.M[A.shape]
    M = sp.csr_array(tuple(map(host, (M.data, M.indices, M.indptr))), A.shape).toarray()
    expected = spec.propagation_matrix(left, conv, q, phase="ratio") if order else np.eye(len(A))
    np.testing.assert_allclose(M, expected, atol=1e-12)
    counts = np.expm1(host(graph.X.dense)[:, 0, :2]) / boost  # of the positive edges
    np.testing.assert_allclose(counts, np.c_[(left > 0).sum(axis=1), (left > 0).sum(axis=0)], atol=1e-9)


@pytest.mark.parametrize("conv", ["magnet", "gcn"])
@pytest.mark.parametrize("head", ["hermitian", "linear"])
@pytest.mark.parametrize("task", ["existence", "three_class"])
@pytest.mark.parametrize("k", [3, 250])
def test_recommend_is_the_top_of_predict_proba(backend, conv, head, task, k, monkeypatch):
    for name, value in {"TILE": 0, "GPU_TILE": 0, "SOURCES_STEP": 4, "FAN": 7}.items():
        monkeypatch.setattr(ranking, name, value)
    fitted = model(task, conv=conv, head=head, epochs=5, dtype="float64", backend=backend).fit(A)
    sources = [7, 200, 7, 0, 33, 239]
    targets, scores = fitted.recommend(A, None, sources, k)
    for source, row, chances in zip(sources, targets, scores, strict=True):
        new = np.setdiff1d(np.arange(240), [source, *A[[source]].indices])
        expected = fitted.predict_proba(A, None, np.c_[np.full(len(new), source), new])[:, 1]
        best = np.argsort(-expected)[:k]
        np.testing.assert_array_equal(row, np.r_[new[best], np.full(k - len(best), -1)])
        np.testing.assert_allclose(chances, np.r_[expected[best], np.full(k - len(best), np.nan)])


def test_recommend_needs_no_memory_for_all_the_scores():
    large = sp.eye_array(40_000, k=1)
    fitted, features = model(hidden=2, epochs=1).fit(A, X[:, :1]), np.random.default_rng(0).random((40_000, 1))
    fitted.recommend(A, X[:, :1], 0)
    tracemalloc.start()
    fitted.recommend(large, features, range(2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 40_000 * 2000 / 8


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"task": "weight"}, {}, "task must be one of"),
        ({"task": "sign"}, {}, "no negative edge"),
        ({"one_sided": 2}, {}, "one_sided is a share"),
        ({"conv": "dir-out"}, {}, "not Hermitian"),
        ({"head": "walks"}, {"train": ([[1, 0], [2, 3]], [0, 1])}, "leave out train"),
        ({"head": "dot"}, {}, "head must be one of"),
        ({"weight_decay": "some"}, {}, "weight_decay, if it is not .auto., must be"),
        ({}, {"A": np.eye(3, k=1)}, "too small"),
        ({}, {"A": np.ones((30, 30))}, "too dense"),
        ({"task": "direction"}, {"A": A + A.T, "val": ([[0, 1]], [1])}, "no one-way edges"),
        ({}, {"val": [[0, 1], [1, 2], [2, 3]]}, r"val must be \(pairs, labels\)"),
        ({}, {"val": ([[0, 240]], [1])}, "val must hold node indices from 0 to 239"),
        ({}, {"val": ([[0, 1]], [2])}, "label from 0 to 1"),
        ({}, {"val": ([[0, 1]], [1]), "train": ([[1, 0], [2, 3]], [0, 1])}, "train and val both have"),
        ({}, {"val": ([[0, 1]], [1]), "train": ([[2, 3]], [1])}, "fewer than two classes"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        model(**settings).fit(**{"A": A} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sources": [0.5]}, "sources must hold integer"),
        ({"sources": [[0, 1]]}, "sources must hold integer"),
        ({"sources": -1}, "sources must hold node indices from 0 to 239"),
        ({"k": 0}, "k must be"),
        ({"missing": 0}, "missing must be"),
        ({"missing": 1}, "missing must be"),
        ({"k": 10**12}, "lower k"),
    ],
)
def test_bad_questions_are_named(arguments, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        model(epochs=1).fit(A).recommend(A, **arguments)


def test_a_direction_model_does_not_recommend():
    with pytest.raises(ValueError, match="task='existence'"):
        model("direction", epochs=1).fit(A).recommend(A)
