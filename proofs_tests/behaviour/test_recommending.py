"""What the default link model promises: good recommendations with real chances, signs, and no leaks."""

import copy
import json
import logging
import threading
import tracemalloc
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.cli import main
from magnet_ref.data import leaks
from magnet_ref.models import work
from magnet_ref.models.links import link_search, ranking, walk_fitting

QUICK = {"conv": "magnet-gcn", "q": 0.05, "hidden": 16, "epochs": 20}


def citations(nodes=500, seed=0):
    """Each new paper cites one at random, and most of what that one cites."""
    rng = np.random.default_rng(seed)
    A = np.zeros((nodes, nodes))
    for paper in range(1, nodes):
        for model in rng.integers(max(paper - 100, 0), paper, 2):
            A[paper, model] = 1
            A[paper, rng.permutation(np.flatnonzero(A[model]))[:3]] = 1
    return sp.csr_array(A)


def noise(nodes=400):
    return sp.csr_array(np.random.default_rng(0).random((nodes, nodes)) < 8 / nodes, dtype=float)


A = citations()
SPLIT = mr.split_links(A)


@pytest.fixture(scope="module")
def fitted():
    return mr.LinkPredictor(**QUICK).fit(SPLIT.graph, val=SPLIT.val)


def test_it_beats_the_heuristics_which_are_those_that_anyone_would_write(fitted):
    found = fitted.evaluate_recommendations(SPLIT.graph, None, *SPLIT.test, k=5)
    assert found["recall"] > found["heuristic_recall"] + 0.05
    assert found["precision"] > found["heuristic_precision"]

    B = SPLIT.graph.toarray()
    S = B + B.T
    scores = {
        "common neighbours": S @ S,
        "resource allocation": S / np.maximum(S.sum(axis=0), 1) @ S,
        "similar sources": B / np.maximum(B.sum(axis=0), 1) ** 0.5 @ B.T / np.maximum(B.sum(axis=1), 1) @ B,
    }[found["heuristic"]]
    targets = np.argsort(1e9 * (B + np.eye(len(B))) - scores - 1e-6 * B.sum(axis=0))[:, :5]
    edges = SPLIT.test.pairs[SPLIT.test.labels == 1]
    assert found["heuristic_recall"] == pytest.approx(mr.metrics.recall_at_k(edges, range(500), targets), abs=0.01)
    assert fitted.evaluate(SPLIT.graph, None, *SPLIT.test)["heuristic_recall@10"] > found["heuristic_recall"]


def test_the_chances_are_the_rate_at_which_recommendations_are_right(fitted):
    targets, chances = fitted.recommend(SPLIT.graph)
    right = A.toarray()[np.arange(500)[:, None], targets]
    for part in (chances < 0.1, chances >= 0.1):
        assert 2 / 3 < chances[part].mean() / right[part].mean() < 3 / 2
    fewer_targets, fewer = fitted.recommend(SPLIT.graph, missing=0.02)
    np.testing.assert_allclose(1 - chances, (1 - fewer) ** ((0.2 / 0.8) / (0.02 / 0.98)), atol=1e-5)
    assert (fewer_targets == targets).mean() > 0.99  # all but ties


@pytest.mark.parametrize("task", ["existence", "three_class"])
@pytest.mark.parametrize(("k", "weights"), [(3, [1, 2, -1.0]), (250, [1, 2, -1.0]), (250, [1.0])])
def test_recommend_is_exact_for_near_and_far_targets(backend, task, k, weights, monkeypatch):
    for name, value in {"TILE": 0, "GPU_TILE": 0, "SOURCES_STEP": 4, "FAN": 7}.items():
        monkeypatch.setattr(ranking, name, value)
    monkeypatch.setattr(walk_fitting, "PAGERANK_WORK", 1e4)
    graph = sp.csr_array(sp.block_diag([citations(100), citations(100, 1)]))
    graph.data = np.resize(weights, graph.nnz)
    model = mr.LinkPredictor(task, **QUICK | {"epochs": 2}, dtype="float64", backend=backend).fit(graph)
    sources = [7, 150, 7, 0, 33, 199]
    for source, row, chances in zip(sources, *model.recommend(graph, None, sources, k), strict=True):
        new = np.setdiff1d(np.arange(200), [source, *graph[[source]].indices])
        odds = model.predict_proba(graph, None, np.c_[np.full(len(new), source), new])
        odds[:, 0 if task == "existence" else 2] *= 4 * np.exp(-model.walk_head_.log_prevalence)
        expected = dict(zip(new, -np.expm1(-odds[:, 1] / np.delete(odds, 1, axis=1).sum(axis=1)), strict=True))
        best = sorted(expected.values(), reverse=True)[:k]
        np.testing.assert_allclose(chances, best + [np.nan] * (k - len(best)))
        np.testing.assert_allclose([expected[target] for target in row[: len(best)]], best)
        assert len(set(row[: len(best)])) == len(best)


def test_the_fused_walk_head_equals_the_plain_one_in_single_precision_on_any_threads(fitted):
    def chances(ops):
        targets, found = copy.copy(fitted).set_params(backend=ops).recommend(SPLIT.graph, sources=range(40), k=500)
        return np.take_along_axis(found, targets.argsort(axis=1), axis=1)

    one, three = (chances(get_backend("numba", threads)) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)
    np.testing.assert_allclose(one, chances("numpy"), rtol=1e-4)


@pytest.mark.parametrize("head", ["walks", "hermitian"])
def test_candidates_side_by_side_give_the_same_model(head):
    settings = {"head": head, "epochs": 5, "hidden": 16}
    one, four = (mr.LinkPredictor(backend=get_backend("numba", threads), **settings).fit(A) for threads in (1, 4))
    assert len(one.trials_) > 1
    assert one.trials_ == four.trials_
    np.testing.assert_equal(one.weights_, four.weights_)


def test_candidates_run_one_at_a_time_if_they_are_large_or_the_backend_is_the_users(monkeypatch):
    class Mine(type(get_backend("numba"))):
        pass

    def workers(ops, **settings):
        with mock.patch.object(link_search, "side_by_side", wraps=work.side_by_side) as spy:
            mr.LinkPredictor(head="hermitian", node_vectors=False, epochs=1, backend=ops, **settings).fit(A)
        return spy.call_args.args[2]

    monkeypatch.setattr(link_search, "SHARED_BYTES", 2**23)
    assert workers(get_backend("numba", 4), hidden=16) == 4
    assert workers(get_backend("numba", 4), hidden=128) == 1
    assert workers(Mine(4), hidden=16) == 1


def test_no_job_starts_after_one_has_failed():
    started, stop = [], threading.Event()

    def job(number):
        started.append(number)
        if number == 1:
            raise ValueError("the second")
        stop.wait(0.2)

    with pytest.raises(ValueError, match="the second"):
        work.side_by_side(job, range(6), 2, stop)
    assert sorted(started) == [0, 1]


def test_a_hub_that_brings_every_node_near_needs_no_memory_for_all_pairs(monkeypatch):
    monkeypatch.setattr(ranking, "TILE", 2**16)
    model = mr.LinkPredictor(**QUICK | {"epochs": 1}, node_vectors=False).fit(A)
    star = sp.csr_array((np.ones(3999), (np.arange(1, 4000), np.zeros(3999, int))), (4000, 4000))
    model.recommend(star, sources=1)
    tracemalloc.start()
    model.recommend(star, sources=range(500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 4000 * 4  # a single score for each pair


def test_the_network_is_the_hermitian_heads_and_fixed_pairs_get_no_walks(fitted):
    alone = mr.LinkPredictor(**QUICK, head="hermitian").fit(SPLIT.graph, val=SPLIT.val)
    np.testing.assert_equal(fitted.weights_, alone.weights_)
    fixed = mr.LinkPredictor(**QUICK).fit(SPLIT.graph, train=SPLIT.train, val=SPLIT.val)
    assert (fitted.head_, alone.head_, fixed.head_) == ("walks", "hermitian", "hermitian")


def test_features_that_explain_the_edges_are_used():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 8))
    likes = X @ np.roll(X, 1, axis=1).T / np.linalg.norm(X, axis=1) - 99 * np.eye(300)
    split = mr.split_links(likes >= np.sort(likes)[:, -4:-3], val=0.1)
    models = [mr.LinkPredictor(hidden=16, epochs=100).fit(split.graph, each, val=split.val) for each in (X, None)]
    given, bare = (model.evaluate(split.graph, x, *split.test) for model, x in zip(models, (X, None), strict=True))
    assert given["recall@10"] > bare["recall@10"] + 0.05


def test_single_missing_edges_are_found_from_their_reverse_if_val_or_a_setting_says_so():
    graph = sp.triu(noise(), 1).toarray()
    graph += graph.T
    held = np.random.default_rng(0).permutation(np.argwhere(graph))[:600]
    graph[*held.T] = 0
    val, test = ((part, np.ones(300, int)) for part in np.split(held, 2))
    for settings, sets, is_found in (
        ({}, {"val": val}, True),
        ({"one_sided": 1}, {}, True),
        ({"one_sided": 0}, {}, False),
    ):
        model = mr.LinkPredictor(**QUICK, **settings).fit(graph, **sets)
        assert (model.evaluate(graph, None, *test)["recall@10"] > 0.7) == is_found


def test_an_edge_that_is_there_is_not_ruled_out_by_its_reverse():
    graph = A + A.T
    model = mr.LinkPredictor(**QUICK, one_sided=0).fit(graph)
    assert model.predict(graph, None, np.argwhere(graph)).mean() > 0.9


def test_questions_about_nothing_and_graphs_without_edges(backend):
    model = mr.LinkPredictor(**QUICK | {"epochs": 1}, node_vectors=False, backend=backend).fit(A[:40, :40])
    assert model.predict_proba(A, None, []).shape == (0, 2)
    assert model.recommend(A, sources=[])[0].shape == (0, 10)
    targets, chances = model.recommend(np.zeros((3, 3)), k=3)
    assert targets.tolist() == [[1, 2, -1], [0, 2, -1], [0, 1, -1]]
    assert np.isfinite(chances[:, :2]).all()


def test_signs_are_learned_from_balance(backend):
    rng = np.random.default_rng(0)
    camps = rng.choice([-1, 1], 80)
    signed = (rng.random((80, 80)) < 0.1) * np.outer(camps, camps)  # no degree tells a sign
    split = mr.split_links(signed, "sign")
    model = mr.LinkPredictor("sign", **QUICK, backend=backend).fit(split.graph, val=split.val)
    scores = model.evaluate(split.graph, None, *split.test)
    assert min(scores["auc"], scores["macro_f1"]) > 0.95
    with pytest.raises(ValueError, match="a sign model cannot"):
        model.recommend(split.graph)


def test_the_network_alone_learns_signs(backend):
    rng = np.random.default_rng(0)
    trusted = rng.choice([-1, 1], 80)
    split = mr.split_links((rng.random((80, 80)) < 0.15) * trusted, "sign")
    model = mr.LinkPredictor("sign", conv="magnet", q=0.15, head="hermitian", epochs=60, backend=backend)
    assert model.fit(split.graph, val=split.val).score(split.graph, None, *split.test) > 0.9


@pytest.mark.parametrize("conv", ["magnet", "magnet-gcn"])
@pytest.mark.parametrize(("low", "high"), [(-50, 0), (-300, 0), (0, 50), (-150, 150)])
def test_weights_of_any_range_train(conv, low, high):
    graph = SPLIT.graph.copy()
    graph.data = 10 ** np.random.default_rng(0).uniform(low, high, graph.nnz)
    model = mr.LinkPredictor(**QUICK | {"conv": conv, "epochs": 5}).fit(graph, val=SPLIT.val)
    assert model.score(graph, None, *SPLIT.test) > 0.8


def test_a_saved_model_recommends_by_id_on_a_graph_that_has_grown(tmp_path):
    G = nx.relabel_nodes(nx.from_scipy_sparse_array(A, create_using=nx.DiGraph), "paper {}".format)
    model = mr.LinkPredictor(**QUICK).fit(G)
    model.save(tmp_path / "model.npz")
    loaded = mr.load(tmp_path / "model.npz")
    np.testing.assert_equal(loaded.recommend(G, sources="paper 7"), model.recommend(G, sources="paper 7"))

    first, *others = G["paper 400"]
    grown = nx.DiGraph([("new", "paper 400"), ("new", first), *G.edges])
    targets, _ = loaded.recommend(grown, sources=["new"], k=15)
    assert len(set(targets[0]) & set(others)) > len(others) / 2


def test_a_damaged_walk_head_is_refused(fitted, tmp_path, monkeypatch):
    monkeypatch.setitem(fitted.walk_head_.weights, "hidden.weight", np.zeros((3, 32), np.float32))
    with pytest.raises(ValueError, match="wrong shapes"):
        fitted.save(tmp_path / "model.npz")


@pytest.mark.parametrize("task", ["existence", "direction", "sign"])
def test_test_edges_that_are_still_in_the_graph_are_taken_out(task):
    graph = noise(200)
    graph.data[::2] = -1
    split = mr.split_links(graph, task, val=0)
    model = mr.LinkPredictor(task, **QUICK | {"epochs": 3}).fit(split.graph)
    assert model.evaluate(graph, None, *split.test) == model.evaluate(split.graph, None, *split.test)
    assert model.score(graph, None, *split.test) == model.score(split.graph, None, *split.test)


def test_an_undirected_edge_is_held_out_both_ways():
    upper = sp.triu(noise(), 1).tocsr()
    upper.data = np.random.default_rng(0).choice([-1.0, 1], upper.nnz)
    graph = upper + upper.T
    split = mr.split_links(graph, "sign", test=0.3)
    model = mr.LinkPredictor("sign", **QUICK | {"epochs": 5}).fit(split.graph, val=split.val)
    assert (split.graph != split.graph.T).nnz == 0
    assert model.evaluate(graph, None, *split.test)["auc"] < 0.6

    split = mr.split_links(graph, val=0.1)
    val, test = ((pairs[once := pairs[:, 0] < pairs[:, 1]], labels[once]) for pairs, labels in split[2:])
    model = mr.LinkPredictor(**QUICK | {"epochs": 5}).fit(split.graph, val=val)
    assert model.evaluate(graph, None, *test)["auc"] == pytest.approx(0.5, abs=0.1)
    assert model.recommend(split.graph)[1].mean() > split.graph.nnz / 4 / 400**2  # what blind guesses would hit


def test_evaluate_says_when_features_count_the_test_edges():
    graph = noise()
    split = mr.split_links(graph)
    model = mr.LinkPredictor(**QUICK | {"epochs": 1}).fit(split.graph, np.ones((400, 1)), val=split.val)
    model.evaluate(split.graph, split.graph.sum(axis=0)[:, None], *split.test)
    with pytest.warns(UserWarning, match="X gives the held-out links away"):
        model.evaluate(split.graph, graph.sum(axis=0)[:, None], *split.test)


def test_counts_of_links_are_known_in_any_monotone_disguise():
    G = nx.from_scipy_sparse_array(noise(), create_using=nx.DiGraph)
    counts = [[value for _, value in each] for each in (G.degree, G.in_degree, G.out_degree, nx.pagerank(G).items())]
    honest = np.random.default_rng(0).random((400, 2)) + np.array(counts[0])[:, None] * [0, 0.05]
    X = np.column_stack([*counts, -np.log1p(counts[1]), honest, np.ones(400)])
    for container in (np.asarray, sp.csr_array):
        assert leaks.counts_links(container(X), noise()).tolist() == [True] * 5 + [False] * 3
    others = [*nx.hits(G), nx.betweenness_centrality(G), nx.closeness_centrality(G)]
    X = np.column_stack([*(list(each.values()) for each in others), np.array(counts[0]) > 18, honest > 1])
    names = ["a", "b", "betweenness", "d", "e", "has a degree", "score"]
    assert leaks.counts_links(X, noise(), names).tolist() == [True] * 5 + [False] * 2


def test_the_command_leaves_out_degrees_and_finds_nothing_in_noise(tmp_path, capsys):
    graph = noise()
    np.savetxt(tmp_path / "edges.csv", np.argwhere(graph), "%d", ",", header="source,target", comments="")
    table = np.c_[np.arange(400), graph.sum(axis=1), graph.sum(axis=0), np.random.default_rng(0).random(400)]
    np.savetxt(
        tmp_path / "nodes.csv",
        np.c_[table, np.arange(400) % 3],
        "%g,%g,%g,%g,town %d",
        header="id,out,in,age,town",
        comments="",
    )
    files = [str(tmp_path / "edges.csv"), "--features", str(tmp_path / "nodes.csv"), "--out", str(tmp_path / "out.csv")]
    assert not main(["links", *files, "--epochs", "40", "--json", "--save", str(tmp_path / "model.npz")])
    report = json.loads(capsys.readouterr().out)
    assert any("left out" in note and "'in', 'out'" in note for note in report["notes"])
    assert report["test"]["auc"] < 0.56
    assert max(report["test"]["recall@10"], report["test"]["baseline"]["recall@10"]) < 0.1
    first = (tmp_path / "out.csv").read_text()
    assert not main(["predict", str(tmp_path / "model.npz"), *files])
    assert (tmp_path / "out.csv").read_text() == first


def test_the_command_scores_signs(tmp_path, capsys):
    edges = np.argwhere(noise(100))
    rows = np.c_[edges, np.where(edges[:, 1] % 4, 1, -1)]
    np.savetxt(tmp_path / "edges.csv", rows, "%d", ",", header="source,target,weight", comments="")
    (tmp_path / "pairs.csv").write_text("source,target\n5,8\n5,9\n")
    files = [str(tmp_path / "edges.csv"), "--pairs", str(tmp_path / "pairs.csv"), "--out", str(tmp_path / "out.csv")]
    assert not main(["links", *files, "--task", "sign", "--epochs", "20", "--json"])
    test = json.loads(capsys.readouterr().out)["test"]
    assert test["macro_f1"] > 0.9 > 0.5 > test["baseline"]["macro_f1"]
    assert np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)[:, 2].round().tolist() == [0, 1]


def test_tune_ranks_by_recall_and_shows_the_heuristic():
    start = mr.LinkPredictor(**QUICK | {"epochs": 2})
    best, other = mr.tune(start, A, space={"order": [1, 2]}, scoring="recall@10").trials_
    assert best["recall@10"] >= other["recall@10"]
    assert best["heuristic_recall@10"] == other["heuristic_recall@10"] > 0.3


def test_a_large_graph_gets_a_smaller_network_unless_its_size_is_given(monkeypatch):
    for name, value in {"WORK": 0, "FEWEST_EPOCHS": 6, "ROOM": 0, "MOST_VECTORS": 0, "MOST_ASKED": 50}.items():
        monkeypatch.setattr(link_search, name, value)
    monkeypatch.setattr(walk_fitting, "MOST_FOLDS", 1)
    cut = mr.LinkPredictor().fit(A)
    given = mr.LinkPredictor(epochs=8, hidden=24, node_vectors=True).fit(A)
    assert [(len(model.history_.val_loss), model.architecture_.hidden) for model in (cut, given)] == [(6, 16), (8, 24)]
    assert [model.architecture_.node_vectors for model in (cut, given)] == [False, True]


def test_progress_is_logged_off_a_terminal(monkeypatch, caplog):
    monkeypatch.setattr(work, "LOG_SECONDS", 0)
    monkeypatch.setattr(ranking, "TILE", 2**17)
    with caplog.at_level(logging.INFO, "magnet_ref"):
        mr.LinkPredictor(**QUICK | {"epochs": 1}).fit(A).recommend(A)
    assert {message.split()[0] for message in caplog.messages} == {"training", "counting", "ranking"}


def test_ctrl_c_during_the_walks_keeps_the_network(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(walk_fitting, "train_scorer", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = mr.LinkPredictor(**QUICK | {"epochs": 1}).fit(A)
    assert model.head_ == "hermitian"
    assert model.recommend(A, sources=3)[0].shape == (1, 10)
