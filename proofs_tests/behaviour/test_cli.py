"""The commands, used as a person would use them."""

import csv
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref import cli, datasets
from magnet_ref.cli import fitting
from magnet_ref.nn import training

N = 90
A, Y = mr.dsbm(N, clusters=3, density=0.3)
IDS = [f"n{i * 7 % N}" for i in range(N)]  # so that the order of ids is not that of the rows
NAMES = ["red", "green, pale", "$blue$"]
X = np.random.default_rng(0).normal(Y[:, None] * [1, 0], [0.2, 5])
EDGES = [(IDS[u], IDS[v]) for u, v in zip(*A.nonzero(), strict=True)]
QUICK = "--conv magnet --q 0.2 --hidden 8 --lr 0.05 --epochs 40 --backend numpy"
TESTED = f"nodes edges.csv --labels labels.csv --out out.csv {QUICK} --layers 1 --epochs 15 --backend numba"
NODES = f"{TESTED} --test-folds 0"
LINKS = f"links edges.csv --out out.csv {QUICK}"


def write(path, header, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def table(path="out.csv"):
    return list(csv.reader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("edges.csv", "source,target", EDGES)
    write("labels.csv", "node,label", [(IDS[i], NAMES[Y[i]]) for i in range(N) if i % 3])
    write("features.csv", "id,signal,noise", [(IDS[i], *X[i]) for i in range(N)])
    write("pairs.csv", "source,target", [EDGES[0], EDGES[1][::-1], EDGES[0]])


@pytest.fixture
def run(capsys):
    def run(command):
        status, (out, err) = cli.main([*shlex.split(command), "--json"]), capsys.readouterr()
        assert status == 0, err
        report = json.loads(out)
        assert err == "".join(f"note: {note}\n" for note in report["notes"])
        return report

    return run


@pytest.fixture
def refused(capsys):
    def refused(command, message):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        status, (out, err) = cli.main(shlex.split(command)), capsys.readouterr()
        assert (status, out) == (2, "")
        assert re.fullmatch(f"magnet-ref: error: .*{message}.*", err.splitlines()[-1])
        assert {path: path.read_bytes() for path in Path().iterdir()} == before

    return refused


@pytest.fixture
def fits(monkeypatch):
    """The arguments of each fit."""
    calls = []
    for cls in (mr.NodeClassifier, mr.LinkPredictor):

        def fit(self, *data, original=cls.fit, **sets):
            calls.append((data, sets))
            return original(self, *data, **sets)

        monkeypatch.setattr(cls, "fit", fit)
    return calls


def test_demo(run):
    report = run("demo --backend numpy")
    assert report["accuracy"] > 0.9
    assert report["accuracy_at_q0"] < 0.35


def test_nodes_labels_the_unlabelled(run):
    report = run(TESTED)
    header, *rows = table()
    assert header == ["node", "label", "probability", "given"]
    found = {node: label for node, label, *_ in rows}
    assert len(rows) == len(found) == N
    assert np.mean([found[IDS[i]] == NAMES[Y[i]] for i in range(0, N, 3)]) > 0.8
    assert all(1 / 3 <= float(row[2]) <= 1 for row in rows)
    test = report["test"]
    assert test["labels"] == 60
    assert test["interval"][0] < test["accuracy"] <= test["interval"][1] <= 1
    assert test["baseline"]["accuracy"] == pytest.approx(1 / 3)
    assert test["label_propagation"]["accuracy"] < 0.5  # it is blind to direction
    assert np.mean([test["recall"][name] for name in NAMES]) == pytest.approx(test["balanced_accuracy"])
    assert test["graph_helped"]
    assert not report["notes"]


def test_nodes_keeps_and_marks_the_given_labels_and_so_does_predict(run):
    given = {IDS[i]: NAMES[(Y[i] + (i == 1)) % 3] for i in range(N) if i % 3}  # one of them is wrong
    write("labels.csv", "node,label", given.items())
    run(f"{NODES} --all-probabilities --save model")
    header, *rows = table()
    assert header[4:] == [f"probability_{name}" for name in sorted(NAMES)]
    assert {node: label for node, label, _, mark, *_ in rows if mark == "yes"} == given
    for _, label, chance, _, *chances in rows:
        assert chance == chances[sorted(NAMES).index(label)] == max(chances, key=float)
        assert sum(map(float, chances)) == pytest.approx(1, abs=1e-5)
    run("predict model edges.csv --out again.csv --all-probabilities")
    assert table("again.csv") == table()


def test_nodes_says_when_the_graph_did_not_help_and_a_class_is_never_predicted(run):
    write("edges.csv", "source,target", np.random.default_rng(0).choice(IDS, (600, 2)))
    write("labels.csv", "node,label", [(IDS[i], "rare" if i in (1, 2) else NAMES[Y[i]]) for i in range(N) if i % 3])
    report = run(f"{NODES} --features features.csv --test-folds 2 --epochs 40")
    assert report["test"]["features_only"]["accuracy"] > 0.85
    assert not report["test"]["graph_helped"]
    assert any("the graph did not help" in note and "features alone" in note for note in report["notes"])
    assert any(re.match("never predicted.*rare", note) for note in report["notes"])


def test_on_another_graph_predict_uses_and_reports_only_what_carries_over(run):
    fitted = run(f"{NODES} --features features.csv --save model")
    write("other.csv", "source,target", [edge[::-1] for edge in EDGES])
    report = run("predict model other.csv --features features.csv --out out.csv")
    assert any("propagation" in term["expert"] for term in fitted["blend"])
    assert not any("propagation" in term["expert"] or "vectors" in term["expert"] for term in report["blend"])
    assert {row[3] for row in table()[1:]} == {"no"}


def test_a_setting_that_no_flag_gives_stays_automatic(run):
    communities, y = mr.dsbm(N, clusters=3, density=0.4, between=0.02, forward=0.5)
    write("edges.csv", "source,target", [(IDS[u], IDS[v]) for u, v in zip(*communities.nonzero(), strict=True)])
    settings = run(f"{NODES} --conv magnet-gcn --q 0")["settings"]
    assert (settings["conv"], settings["q"], settings["node_vectors"]) == ("magnet-gcn", 0, True)
    assert np.mean([label == NAMES[y[IDS.index(node)]] for node, label, *_ in table()[1:]]) > 0.95


def test_the_score_is_on_labels_that_were_never_seen(run, fits):
    labels = np.random.default_rng(0).choice(["a", "b"], N)  # noise, which a vector per node can learn by heart
    write("labels.csv", "node,label", zip(IDS, labels, strict=True))
    report = run(f"{NODES} --node-vectors --test-folds 5")
    assert report["test"]["labels"] == N
    assert report["test"]["accuracy"] < 0.65
    final, *tests = [np.not_equal(y, None) for (_, _, y), _ in fits]
    assert final.all()
    assert np.sum(tests, axis=0).tolist() == [4] * N


@pytest.mark.parametrize(("labels", "tested"), [("ab", 0), ("aab", 3), ("aabb", 4), ("aaabbbc", 7)])
def test_very_few_labels(run, labels, tested):
    write("labels.csv", "node,label", zip(IDS, labels, strict=False))
    report = run(TESTED)
    assert (report["test"] or {"labels": 0})["labels"] == tested
    assert any("too few to test" in note for note in report["notes"]) == (tested < len(labels))
    assert len(table()) == N + 1


def test_the_seed_decides_and_the_order_of_rows_does_not(run):
    run(NODES)
    first = table()
    write("edges.csv", "to,from", [edge[::-1] for edge in EDGES[::-1]])
    run(NODES)
    assert table() == first
    run(f"{NODES} --seed 1")
    assert table() != first


def test_predict_matches_features_by_name(run, refused):
    run(f"{NODES} --features features.csv --no-node-vectors --save model")
    write("other.csv", "Signal,extra,id,NOISE", [(X[i, 0], i, IDS[i], X[i, 1]) for i in range(N)[::-1]])
    assert "does not use 1" in run("predict model edges.csv --features other.csv --out again.csv")["notes"][0]
    assert table("again.csv") == table()
    write("other.csv", "id,signal,colour", [(IDS[i], *X[i]) for i in range(N)])
    refused("predict model edges.csv --features other.csv --out x.csv", "no column is named 'noise'")
    refused("predict model edges.csv --out x.csv", "Pass them with --features")
    refused("predict model edges.csv --pairs pairs.csv --out x.csv", "labels nodes")


def test_predict_keeps_the_order_of_unnamed_features(run):
    Path("bare.csv").write_text(Path("features.csv").read_text().split("\n", 1)[1])
    run(f"{NODES} --features bare.csv --save model")
    assert "file's order" in run("predict model edges.csv --features features.csv --out again.csv")["notes"][0]
    assert table("again.csv") == table()


@pytest.mark.parametrize("flag", ["", "--read-afresh"])
def test_a_model_fitted_without_weights_ignores_them_and_their_signs_later(run, flag):
    write("edges.csv", "source,target,weight", [(*edge, i % 7 - 2.5) for i, edge in enumerate(EDGES)])
    run(f"{NODES} --unweighted --save model")
    run(f"predict model edges.csv --out again.csv {flag}")
    assert table("again.csv") == table()


def test_links_are_new_and_best_first(run, fits):
    report = run(f"{LINKS} --top 3 --save model")
    header, *rows = table()
    assert (header, len(rows), report["rows"]) == (["source", "target", "probability"], 3 * N, 3 * N)
    assert not any(u == v or (u, v) in EDGES for u, v, _ in rows)
    assert rows == sorted(rows, key=lambda row: -float(row[2]))
    assert report["test"]["auc"] > 0.6
    assert report["test"]["baseline"].keys() >= {"heuristic", "recall@3", "precision@3"}
    ((tested, _),) = fits
    assert tested[0].adjacency.nnz == A.nnz - round(0.05 * A.nnz) - report["test"]["pairs"] // 2
    run("predict model edges.csv --top 3 --out again.csv")
    assert table("again.csv") == table()
    run("predict model edges.csv --top 1000000000 --from n7 n7 --out again.csv")
    assert len(table("again.csv")) == N - sum(u == "n7" for u, _ in EDGES)


def test_a_link_model_without_walks_is_fitted_again_with_the_test_links(run, fits):
    assert run(f"{LINKS} --head hermitian")["head"] == "hermitian"
    (tested, _), (final, _) = fits
    assert tested[0].adjacency.nnz < final[0].adjacency.nnz == A.nnz


def test_links_scores_pairs_in_their_order(run):
    assert run(f"{LINKS} --task direction --pairs pairs.csv --test 0 --save model")["test"] is None
    assert [row[:2] for row in table()] == table("pairs.csv")
    data, pairs = mr.read_graph("edges.csv"), np.array(table("pairs.csv")[1:], object)
    expected = mr.load("model").predict_proba(data.adjacency, None, data.nodes.searchsorted(pairs))
    assert [float(row[2]) for row in table()[1:]] == expected[:, 1].tolist()


def test_info_and_spectrum(run):
    Path("small.txt").write_text("# a comment\na b\nb a\nb c\nb c\nd d\n")
    counts = {"nodes": 4, "edges": 4, "two_way_edges": 2, "self_loops": 1, "duplicates": 1, "components": 2}
    assert run("info small.txt").items() >= counts.items()
    values = run("spectrum small.txt --q 0.1 --unnormalized --out out.csv")["eigenvalues"]
    vectors = np.array(table())[1:, 1:].astype(float).view(complex)
    L = mr.magnetic_laplacian(mr.read_graph("small.txt").adjacency, 0.1, normalized=False)
    np.testing.assert_allclose(vectors.conj().T @ L @ vectors, np.diag(values), atol=1e-12)


def test_a_dataset_stands_for_files(run, monkeypatch):
    monkeypatch.setattr(datasets, "load", lambda name: datasets.Dataset(name, A, sp.csr_array(X), Y, "us", []))
    report = run(f"nodes texas --out out.csv --save model {QUICK} --epochs 5 --test-folds 0")
    assert (report["features"], report["classes"]) == (2, {"0": 30, "1": 30, "2": 30})
    assert np.mean([int(label) == Y[int(node)] for node, label, *_ in table()[1:]]) > 0.8
    run("predict model texas --out again.csv")
    assert table("again.csv") == table()
    Path("texas").write_text("1 2\n")
    assert run("info texas")["nodes"] == 2


@pytest.mark.parametrize("command", [f"{NODES} --test-folds 1", LINKS, "spectrum edges.csv --labels labels.csv"])
def test_plots_and_words(command, capsys):
    pytest.importorskip("matplotlib")
    assert cli.main(shlex.split(f"{command} --plot plot.png")) == 0
    assert re.fullmatch(rf"graph +90 nodes, {A.nnz:,} edges\n(.+\n)+wrote +.*plot.png\n", capsys.readouterr().out)
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{NODES} --out labels.csv", "it is the input labels.csv"),
        (f"{NODES} --save out.csv", "also the output"),
        (f"{NODES} --save nowhere/model", "no folder"),
        (f"{NODES} --out ''", "it is a folder"),
        (f"{NODES} --out out.XLSX", "plain CSV"),
        ("links pairs.csv --out out.csv", "pairs.csv is too small to split.*--test"),
        (f"{NODES} --out -", "Name a file"),
        (f"{NODES} --plot plot.doc", "end its name with"),
        (f"{NODES} --labels gone.csv", "gone.csv"),
        (f"{NODES} --dropout 1", "dropout must be"),
        (f"{NODES} --trials 3", "Add --tune"),
        ("nodes edges.csv --out out.csv", "Pass --labels"),
        ("nodes texsa --out out.csv", "no such file, and the datasets are .*texas"),
        (f"{LINKS} --task direction", "Pass --pairs"),
        (f"{LINKS} --pairs pairs.csv --top 3", "Pass only one"),
        (f"{LINKS} --from n1 nobody", "'nobody' is not a node"),
        (f"{LINKS} --test 1", "--test must be"),
        ("predict edges.csv labels.csv --out out.csv", "not a whole magnet-ref model"),
        ("predict gone.npz edges.csv --out out.csv", "gone.npz: No such file"),
        ("spectrum edges.csv -k 91", "-k must be an integer from 1 to 90"),
        ("check nowhere:nothing", "cannot import"),
    ],
)
def test_mistakes_are_refused_before_training(command, message, refused, fits):
    refused(command, message)
    assert not fits


def test_missing_extras(refused, monkeypatch, fits):
    for name in ("matplotlib", "matplotlib.figure", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    refused(f"{NODES} --plot plot.png", r"magnet-ref\[plot\]")
    refused(f"{NODES} --tune --scheduler tcp://127.0.0.1:0", r"magnet-ref\[dask\]")
    assert not fits


@pytest.mark.parametrize("command", [NODES, LINKS, f"{NODES} --tune"])
def test_ctrl_c_writes_nothing(command, monkeypatch, capsys):
    def advance(self, original=training.Adam.advance):
        if self.steps == 3:
            raise KeyboardInterrupt
        original(self)

    monkeypatch.setattr(training.Adam, "advance", advance)
    assert cli.main(shlex.split(command)) == 130
    assert capsys.readouterr() == ("", "magnet-ref: interrupted\n")
    assert not Path("out.csv").exists()


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "magnet_ref", "info", "edges.csv"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("command", ["", "demo", "nodes", "links", "predict", "info", "spectrum", "check", "vectors"])
def test_the_examples_in_the_help_parse(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*command.split(), "--help"])
    examples = re.findall(r"(?m)^  magnet-ref ([^>\n]*)", capsys.readouterr().out)
    assert examples
    for example in examples:
        cli.parser().parse_args(shlex.split(example.replace("nodes --help", "demo")))


@pytest.mark.parametrize(("command", "estimator"), [(NODES, mr.NodeClassifier), (LINKS, mr.LinkPredictor)])
def test_each_default_can_be_typed(command, estimator):
    for name in fitting.SETTINGS.keys() - {"node_vectors", "normalize"}:
        default = getattr(estimator, name)
        args = cli.parser().parse_args([*command.split(), f"--{name.replace('_', '-')}", str(default)])
        assert getattr(args, name) == default


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    assert re.fullmatch(r"magnet-ref \d\S+\n", capsys.readouterr().out)


def test_tuning_keeps_every_setting_that_a_flag_gives(run, monkeypatch):
    searches = []
    monkeypatch.setattr(fitting, "tune", lambda *a, **k: searches.append(mr.tune(*a, **k)) or searches[-1])
    dropout = 0.5
    report = run(f"{NODES} --tune --trials 3 --hidden 7 --dropout {dropout} --order 1 --weight-decay auto")
    assert report["settings"].items() >= {"hidden": 7, "q": 0.2, "dropout": dropout}.items()
    assert searches[0].best_params_.keys() & {"hidden", "q", "dropout", "order", "weight_decay"} == {"weight_decay"}


def test_tuning_on_dask_gives_the_serial_result(run):
    distributed = pytest.importorskip("distributed")
    command = f"{NODES} --tune --trials 4 --test-folds 1"
    serial = run(command), table()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_port=0) as cluster:
        assert (run(f"{command} --scheduler {cluster.scheduler_address}"), table()) == serial
        assert cluster.scheduler.n_tasks >= 4


def test_a_scheduler_that_cannot_be_reached(refused, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(fitting, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:  # bound, so that nothing else can listen there
        closed.bind(("127.0.0.1", 0))
        refused(
            f"{NODES} --tune --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}", "cannot reach a Dask scheduler"
        )
