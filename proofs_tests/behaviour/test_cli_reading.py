"""The command line's reading flags, what a saved model remembers of them, and its standard streams."""

import io
import json
import logging
import shlex
import sys
from functools import partial
from pathlib import Path

import networkx as nx
import pytest

import magnet_ref as mr
from magnet_ref import cli
from magnet_ref.cli import info, reading
from magnet_ref.files import InputError, read_features, read_graph

QUICK = "--conv magnet --q 0.2 --hidden 4 --epochs 5 --test-folds 0 --backend numpy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(capsys, command):
    status = cli.main([*shlex.split(command), "--json"])
    out, err = capsys.readouterr()
    assert status == 0, err
    return json.loads(out)


def again(first, options, later, reader=read_graph, kind="edges", **given):
    """Read the text `later` as `first` was read."""
    Path("file.csv").write_text(first)
    recipe = json.loads(json.dumps(reader("file.csv", **options).reading.recipe))
    Path("file.csv").write_text(later)
    return reading.as_before(partial(reader, "file.csv"), kind, given, recipe)


@pytest.mark.parametrize(
    ("first", "options", "later", "given"),
    [
        ("a,b,km\n1,2,5\n", {"source": "b", "target": "a", "weight": "km"}, "km;b;a\n5;1;2\n", {}),
        ("a,b,km\n1,2,5\n", {"source": 2, "target": 1, "weight": 3}, "b,a,km\n1,2,5\n", {}),
        ("fan,star,weight\n1,2,5\n", {}, "star,fan,weight\n2,1,5\n", {}),
        ("1 2 5\n", {"source": 2, "target": 1}, "2 1 5\n", {}),
        ("1 2 5\n", {"unweighted": True}, "1 2 5\n", {"weight": 3}),
    ],
)
def test_columns_keep_their_roles(first, options, later, given):
    assert again(first, options, later, **given).adjacency.toarray().tolist() == [[0, 5], [0, 0]]


@pytest.mark.parametrize(
    ("first", "options", "later"),
    [
        ("1,2\n", {"source": 2, "target": 1}, "source,target\n1,2\n"),
        ("1,2\n", {"header": False}, "source,target\n1,2\n"),
        ("0,1\n5,6\n", {"header": True}, "5,6\n6,7\n"),
        ("made,by\nsource,target\n1,2\n", {"skip": 1}, "source,target\n1,2\n2,3\n"),
        ("a,b\n1,2\n", {"source": "b", "target": "a"}, "source,target\n1,2\n"),
    ],
)
def test_options_for_another_layout_raise_a_question(first, options, later):
    with pytest.raises(InputError, match="--read-afresh"):
        again(first, options, later)


def test_an_ignored_feature_may_be_gone():
    features = again("id,p,q\na,1,2\n", {"ignore": ["q"]}, "id,p\na,3\n", read_features, "features")
    assert features.values.tolist() == [[3]]


def test_attributes_are_labels_and_features_and_are_remembered(capsys):
    A, y = mr.dsbm(45, clusters=3, density=0.3)
    G = nx.DiGraph(A)
    for node, data in G.nodes(data=True):
        data.update(club="abc"[y[node]], code=int(y[node]), age=node % 7, town="xy"[node % 2])
    nx.write_graphml(G, "g.graphml")
    assert sorted(run(capsys, "info g.graphml")["attributes"]) == ["age", "club", "code", "town"]
    for flag in ("--features g.graphml", "--features-columns age,town"):
        report = run(capsys, f"nodes g.graphml --labels-column club {flag} --out a.csv --save m.npz {QUICK}")
        assert (report["features"], report["labelled"]) == (2, 45)
        run(capsys, "predict m.npz g.graphml --out b.csv")
        assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_flags_are_the_keyword_arguments_and_can_be_forgotten(capsys):
    Path("e.csv").write_bytes("a,b\n".encode("cp1252") + b"".join(b"%d,%d\n" % (i, (i + 1) % 20) for i in range(20)))
    Path("l.csv").write_bytes("".join(f"{i},{['é', 'x', '-1'][i % 3]}\n" for i in range(20)).encode("cp1252"))
    flags = "--source b --target a --encoding cp1252 --no-labels-header --labels-missing=-1"
    assert run(capsys, f"nodes e.csv --labels l.csv {flags} --out a.csv --save m.npz {QUICK}")["labelled"] == 14
    Path("e.csv").write_text("from,to\n" + "".join(f"{(i + 1) % 20},{i}\n" for i in range(20)))
    assert cli.main(["predict", "m.npz", "e.csv", "--out", "b.csv"]) == 2
    run(capsys, "predict m.npz e.csv --out b.csv --read-afresh")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_output_survives_an_encoding_that_lacks_its_characters(monkeypatch):
    Path("e.csv").write_text("from θ,to θ\n1,2\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli.main(["info", "e.csv"]) == 0
    assert b"source = from \\u03b8" in sys.stdout.buffer.getvalue()


def test_progress_is_logged_only_while_a_command_runs_off_a_terminal(capsys, monkeypatch):
    def working(args, report):
        logging.getLogger("magnet_ref.anything").info("halfway")
        report.add({}, done="yes")

    monkeypatch.setattr(info, "run", working)
    for is_terminal, expected in [(False, "halfway\n"), (True, "")]:
        monkeypatch.setattr(sys.stderr, "isatty", lambda is_terminal=is_terminal: is_terminal)
        assert cli.main(["info", "e.csv"]) == 0
        logging.getLogger("magnet_ref").info("afterwards")
        assert capsys.readouterr().err == expected
