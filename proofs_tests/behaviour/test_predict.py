"""`magnet-ref predict` reads files as the fit did, and knows nodes by id."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import magnet_ref as mr
from magnet_ref import cli

N = 90
A, Y = mr.dsbm(N, clusters=3, density=0.3)
RNG = np.random.default_rng(0)
IDS = np.array([f"n{i * 7 % N}" for i in range(N)])
EDGES = pd.DataFrame({"a": IDS[A.nonzero()[0]], "b": IDS[A.nonzero()[1]], "calls": RNG.integers(1, 50, A.nnz)})
QUICK = "--conv magnet --q 0.2 --hidden 8 --lr 0.05 --epochs 20 --backend numpy"
NODES = f"nodes edges.csv --labels labels.csv --out out.csv --save model --test-folds 0 {QUICK}"
LINKS = f"links edges.csv --out out.csv --save model --test 0 {QUICK}"
PREDICT = "predict model edges.csv --out again.csv"


def write(path, table):
    pd.DataFrame(table).to_csv(path, index=False)


def predictions(path):
    return pd.read_csv(path).iloc[:, :3]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("edges.csv", {"source": EDGES.a, "target": EDGES.b})
    write("labels.csv", {"node": IDS[::2], "label": np.array(["ham", "spam", "eggs"])[Y[::2]]})


@pytest.fixture
def run(capsys):
    """The report of a command, or its error."""

    def run(command, status=0):
        found = cli.main([*shlex.split(command), "--json"])
        out, err = capsys.readouterr()
        assert found == status, err
        assert "warning" not in err
        return err if status else json.loads(out)

    return run


@pytest.mark.parametrize("fit", [NODES, LINKS], ids=["nodes", "links"])
@pytest.mark.parametrize("flags", ["--source b --target a --weight calls", "--source a --target b --no-directed"])
def test_no_reading_flag_is_needed_again(fit, flags, run):
    write("edges.csv", EDGES)
    run(f"{fit} {flags}")
    run(PREDICT)
    pd.testing.assert_frame_equal(predictions("again.csv"), predictions("out.csv"))


def test_a_flag_overrides_what_is_remembered(run):
    write("edges.csv", EDGES)
    run(f"{NODES} --source b --target a --weight calls")
    write("edges.csv", EDGES.rename(columns={"a": "b", "b": "a"}))
    run(f"{PREDICT} --source a --target b")
    pd.testing.assert_frame_equal(predictions("again.csv"), predictions("out.csv"))


def test_a_model_fitted_in_python_remembers_too(run):
    graph = mr.read_graph("edges.csv", source="target", target="source")
    model = mr.NodeClassifier("magnet", q=0.2, epochs=20, backend="numpy").fit(graph, y=dict(zip(IDS, Y, strict=True)))
    model.save("model")
    run(PREDICT)
    np.testing.assert_allclose(predictions("again.csv").probability, model.predict_proba(graph).max(axis=1), atol=1e-6)


def test_nodes_without_edges_stay_and_new_nodes_are_named(run):
    with open("labels.csv", "a") as file:
        file.write("alone,ham\n")
    run(f"{NODES} --node-vectors")
    assert "'alone'" in run(PREDICT)["notes"][0]
    pd.testing.assert_frame_equal(predictions("again.csv"), predictions("out.csv"))
    with open("edges.csv", "a") as file:
        file.write("n1,a newcomer\n")  # it sorts first
    report = run(PREDICT)
    assert (report["new_nodes"], "'a newcomer'" in report["notes"][-1]) == (1, True)
    before, after = (predictions(path).set_index("node").label for path in ("out.csv", "again.csv"))
    assert (len(after), (after[before.index] == before).mean()) == (N + 2, pytest.approx(1, abs=0.05))


def test_what_cannot_be_applied_is_refused(run):
    run(f"{NODES} --node-vectors")
    write("features.csv", {"id": IDS, "x": Y})
    assert "fitted without features" in run(f"{PREDICT} --features features.csv", status=2)
    write("edges.csv", {"source": EDGES.b, "target": EDGES.a})
    assert "--no-node-vectors" in run(PREDICT, status=2)
    assert not Path("again.csv").exists()


def test_a_table_with_text_is_encoded_as_in_the_fit(run):
    people = {"id": IDS, "town": RNG.choice(["Ayr", "Ely", ""], N), "age": np.where(Y, RNG.normal(size=N), np.nan)}
    write("features.csv", people | {"bio": [f"about {node}" for node in IDS], "y": Y})
    notes = "".join(run(f"{NODES} --features features.csv")["notes"])
    assert all(word in notes for word in ("free text", "'bio'", "'town'", "'age'", "'y'"))
    write("features.csv", pd.DataFrame(people).iloc[::-1, ::-1])
    run(f"{PREDICT} --features features.csv")
    pd.testing.assert_frame_equal(predictions("again.csv"), predictions("out.csv"))
