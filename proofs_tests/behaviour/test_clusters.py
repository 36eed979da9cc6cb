"""`cluster` finds what was planted and nothing else, in order; the `clusters` and `spectrum` commands report it."""

import csv
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import magnet_ref as mr
from magnet_ref import cli
from magnet_ref.crosscheck.strategies import graphs
from magnet_ref.graphs import blockmodel, clusters

Y = np.arange(240) // 80
SAME = Y[:, None] == Y


def uniform(seed, n=240):
    return np.random.default_rng(seed).random((n, n))


def chance(p, seed=0):
    return (uniform(seed) < p) * 1.0


def random_signs(seed=1):
    return np.where(uniform(seed) < 0.5, -1, 1)


HUBS = np.random.default_rng(0).lognormal(0, 1, 240)
PLANTED = {
    "communities": chance(np.where(SAME, 0.15, 0.02)),
    "communities with hubs": chance(np.where(SAME, 0.3, 0.02) * np.outer(HUBS, HUBS) ** 0.5),
    "a cycle of flow": mr.dsbm(240, 3, "noisy-cyclic", 0.15)[0],
    "components": chance(0.1 * SAME),
    "weights alone": chance(0.15) * np.where(SAME, 10, 1),
    "weights of a complete graph": uniform(0) + 0.3 * SAME,
    "signs alone": chance(0.15) * np.where(SAME ^ (uniform(1) < 0.1), 1, -1),
    "communities under random signs": chance(np.where(SAME, 0.2, 0.02)) * random_signs(),
}
NOISE = {
    "random": chance(0.05),
    "sparse, in pieces": chance(0.005),
    "dense": chance(0.9),
    "complete": np.ones((40, 40)),
    "nearly complete": np.minimum(chance(0.99), chance(0.99).T)[:40, :40],
    "undirected": np.maximum(chance(0.05), chance(0.05).T),
    "a tournament": mr.dsbm(100, 1, density=1)[0],
    "hubs": chance(0.02 * np.outer(HUBS, HUBS)),
    "wild weights": chance(0.05) * np.exp(40 * uniform(1)),
    "signs": chance(0.1) * random_signs(),
    "lead and lag": uniform(0, 80) - uniform(0, 80).T,
}


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.parametrize("k", [3, None])
def test_planted_clusters_are_found(name, k):
    labels = mr.cluster(PLANTED[name], k)
    assert labels.max() == 2
    assert adjusted_rand_score(Y, labels) > 0.9


@pytest.mark.parametrize("name", NOISE)
def test_noise_is_one_cluster(name):
    assert not mr.cluster(NOISE[name]).any()


def test_many_equal_cliques_are_counted():
    assert adjusted_rand_score(np.arange(200) // 10, mr.cluster(np.kron(np.eye(20), np.ones((10, 10))))) == 1


def test_clusters_are_numbered_downstream():
    A, y = mr.dsbm(300, 4, density=0.3)
    order = np.random.default_rng(0).permutation(300)
    assert np.array_equal(mr.cluster(A[order][:, order]), y[order])
    assert np.array_equal(mr.cluster(A.T), 3 - y)


@given(st.permutations(range(7)))
def test_a_cycle_is_cut_at_its_weakest_step(cycle):
    between = np.ones((7, 7))
    between[cycle, np.roll(cycle, -1)] = [5, 9, 4, 8, 6, 7, 3]
    assert clusters.places_downstream(between, np.ones(7))[cycle].tolist() == list(range(7))


@pytest.mark.parametrize("k", [3, None])
def test_strays_use_up_no_cluster(k):
    A, y = mr.dsbm(241, 3, density=0.6)  # cluster 0 is the largest
    pieces = sp.block_diag([A, sp.kron(sp.eye_array(500), np.eye(2, k=1)), sp.eye_array(5), sp.csr_array((5, 5))])
    assert mr.cluster(pieces, k, stray=-1).tolist() == [*y, *[-1] * 1010]
    assert mr.cluster(pieces, k).tolist() == [*y, *[0] * 1010]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_weights_does_not_matter(unit):
    A = PLANTED["weights alone"]
    assert np.array_equal(mr.cluster(unit * A), mr.cluster(A))


@given(graphs(2, signed=True), st.data())
def test_any_graph_gets_exactly_k_clusters(A, data):
    A[0, 1] = data.draw(st.sampled_from([1, 1e-250, -1e250]))
    placed = np.count_nonzero(mr.cluster(A, stray=-1) >= 0)
    k = data.draw(st.integers(1, placed))
    assert sorted(set(mr.cluster(A, k))) == list(range(k))


def test_the_seed_fixes_the_result():
    first, again, other = (mr.cluster(NOISE["random"], 4, rng) for rng in (1, np.random.default_rng(1), 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_em_raises_the_evidence():
    model = blockmodel.BlockModel(mr.dsbm(240, 3, "noisy-cyclic", 0.1)[0])
    start = np.eye(3, dtype=np.float32)[np.where(uniform(0)[0] < 0.5, Y, np.arange(240) % 3)]
    assert (np.diff([model.fit(start, steps).evidence for steps in range(5)]) > 0).all()


def test_a_merge_keeps_the_sums_true():
    model = blockmodel.BlockModel(sp.csr_array(PLANTED["signs alone"] * (1 - np.eye(240))))
    merged = model.fit(np.eye(4, dtype=np.float32)[np.where(np.arange(240) < 40, 3, Y)], 0).merged()
    whole = model.fit(np.eye(3, dtype=np.float32)[Y], 0)
    for name in ("membership", "sizes", "mass", "observed", "expected"):
        np.testing.assert_allclose(getattr(merged, name), getattr(whole, name), rtol=1e-4)


def test_the_dispersion_is_the_variance_over_the_mean():
    A = (chance(0.3) * np.exp(4 * uniform(1)))[:30, :30] * (1 - np.eye(30))
    degree = (A + A.T).sum(axis=0)
    mean = np.outer(degree, degree) * (1 - np.eye(30))
    mean *= A.sum() / mean.sum()
    expected = max(np.sum((A + A.T - 2 * mean) ** 2), np.sum((A - A.T) ** 2)) / (2 * A.sum())
    assert blockmodel.dispersion(sp.csr_array(A)) == pytest.approx(expected)


def test_a_graph_with_ids_keeps_its_own_order():
    G = nx.DiGraph((f"{a}{i}", f"{b}{j}") for a, b in ["ma", "zm"] for i in range(4) for j in range(4))
    assert mr.cluster(G).tolist() == ["zma".index(node[0]) for node in G]


@pytest.mark.parametrize(
    ("A", "k", "message"),
    [
        (np.eye(3), None, "no edges between different nodes"),
        (np.eye(3, k=1), 4, "give a k of at most 3, or leave it out"),
        (np.eye(5, k=4), 3, "not counting 3 that are isolated"),
        (sp.eye_array(2000, k=1), 1001, "at most 1,000"),
        (np.eye(3, k=1), 0, "k must"),
        (np.eye(3, k=1), 2.5, "k must"),
    ],
)
def test_bad_input_names_the_remedy(A, k, message):
    with pytest.raises(ValueError, match=message):
        mr.cluster(A, k)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder whose edges.csv flows z → m → =a, beside the lone edge u → v."""
    monkeypatch.chdir(tmp_path)
    pairs = [(f"{a}{i}", f"{b}{j}") for a, b in [("m", "=a"), ("z", "m")] for i in range(7) for j in range(7)]
    Path("edges.csv").write_text("source,target\nu,v\n" + "".join(f"{u},{v}\n" for u, v in pairs))

    def run(command, status=0):
        assert cli.main(command.split()) == status
        return capsys.readouterr()

    return run


def rows(path):
    with open(path, newline="") as file:
        return list(csv.reader(file))


def test_the_clusters_command(run):
    out, err = run("clusters edges.csv --out out.csv --plot flow.png")
    assert "3, the likeliest number" in out
    assert [line[line.index("sends") :] for line in out.splitlines() if line.startswith("cluster ")] == [
        "sends 100% to 1",
        "sends 100% to 2",
        "sends nothing",
    ]
    assert "2 of the nodes are isolated or in tiny components" in err
    header, *table = rows("out.csv")
    assert header == ["node", "cluster"]
    assert {(node.rstrip("0123456"), label) for node, label in table} == set(
        zip(["z", "m", "'=a", "u", "v"], "01200", strict=True)
    )
    assert Path("flow.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(run("clusters edges.csv --json").out)["flow"] == [[0, 49, 0], [0, 0, 49], [0, 0, 0]]
    assert "at most 21" in run("clusters edges.csv -k 22", status=2).err


def test_the_spectrum_command_describes_the_main_component(run):
    report = json.loads(run("spectrum edges.csv --q 0.1 -k 2 --out out.csv --json").out)
    assert report["nodes_described"] == 21
    assert report["eigenvalues"] == pytest.approx([0, 1])
    assert [{node[0] for node in report[end]} for end in ("upstream", "downstream")] == [{"z"}, {"="}]
    assert {node[0] for node in report["largest"][0]} == {"m"}
    assert [node for node, *entries in rows("out.csv")[1:] if not any(map(float, entries))] == ["u", "v"]
    assert "the other 2 need --all-components" in run("spectrum edges.csv").out

    report = json.loads(run("spectrum edges.csv -k 2 --all-components --json").out)
    assert (report["eigenvalues"], report["largest"][1]) == ([0, 0], ["u", "v"])
    assert "pass --all-components" in run("spectrum edges.csv -k 22", status=2).err
