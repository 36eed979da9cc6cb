"""`magnet-ref check` and `magnet-ref vectors`."""

import argparse
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import magnet_ref as mr
from magnet_ref import specification
from magnet_ref.cli.crosscheck import add_commands

MODULE = """
import magnet_ref as mr
print("chatter on import")

def right(A, q=0.25, normalized=True):
    print("chatter in a call")
    return mr.magnetic_laplacian(A, q)

def unnormalized(A, q):
    return mr.magnetic_laplacian(A, q, False)

def unsigned(A, q):
    return right(abs(A), q)

def backwards(A, q):
    return right(A.T, q)

def loopless(A, q, X, W):
    return X @ W[0] + mr.propagation_matrix(A, q=q, self_loops="drop") @ X @ W[1]

def anything(*arguments):
    return right(*arguments)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "broken.py").write_text("raise SystemExit(0)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    parser = argparse.ArgumentParser()
    add_commands(parser.add_subparsers())

    def run(line):
        args = parser.parse_args(line.split())
        return args.run(args)

    yield run
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("mine:right --seed 3 --max-q 0.5", 0, "agrees"),
        ("mine:right --signed", 0, "agrees"),
        ("mine:unsigned", 0, "agrees"),
        ("mine:unsigned --signed", 1, "signs-ignored (fault)"),
        ("mine:anything --kind laplacian", 0, "agrees"),
        ("mine:unnormalized", 1, "differs"),
        ("mine:unnormalized --unnormalized --precision float64", 0, "agrees"),
        ("mine:loopless --orders 1", 1, "self-loops-dropped (convention)"),
        ("mine:loopless --orders 1 --convention self-loops-dropped", 0, "agrees"),
        ("mine:loopless --conv gcn", 1, "IndexError"),
    ],
)
def test_the_exit_status_says_whether_it_agrees(run, capsys, arguments, status, text):
    assert run(f"check {arguments}") == status
    assert text in capsys.readouterr().out


def test_the_report_is_printed_in_an_encoding_that_lacks_its_symbols(run):
    command = [sys.executable, "-m", "magnet_ref", "check", "mine:backwards"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 1
    assert "phase-conjugated (convention): the phase is exp(" in done.stdout.decode("cp1252")


def test_json_is_all_that_reaches_standard_output(run, capsys):
    assert run("check mine:right --unnormalized --json") == 1
    report = json.loads(capsys.readouterr().out)
    assert report["agrees"] is False
    assert report["findings"][0]["counterexample"]["adjacency"] == [[0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent:fn", "No module named 'absent'"),
        ("mine:absent", "no attribute 'absent'"),
        ("mine.py:right", "write module:function"),
        ("broken:fn", "SystemExit"),
        ("mine", "not a function"),
        ("mine:anything", "pass --kind"),
        ("mine:right --orders 1", "--orders does not apply"),
        ("mine:loopless --unnormalized", "--unnormalized does not apply"),
        ("mine:right --seed -1", "--seed"),
    ],
)
def test_a_bad_command_says_what_to_do(run, arguments, message):
    with pytest.raises(ValueError, match=message):
        run(f"check {arguments}")


def decoded(value):
    return np.array(value["real"]) + 1j * np.array(value["imag"]) if isinstance(value, dict) else np.array(value)


def test_the_vectors_are_seeded_and_hold_the_right_answers(run, capsys, tmp_path):
    assert run("vectors -o vectors.json --seed 1 --signed") == run("vectors --seed 1 --signed") == 0
    text = (tmp_path / "vectors.json").read_text()
    assert text == capsys.readouterr().out
    run("vectors")
    unsigned = json.loads(capsys.readouterr().out)["conv"]
    assert json.loads(text)["conv"][0] != unsigned[0]
    assert min(np.min(vector["inputs"]["adjacency"]) for vector in unsigned) == 0
    assert min(np.min(vector["inputs"]["adjacency"]) for vector in json.loads(text)["conv"]) < 0

    def layer(A, q, X, weights):
        M = mr.propagation_matrix(A, q=float(q)).toarray()
        return specification.convolution(specification.chebyshev(M, len(weights) - 1), X, weights)

    answers = {
        "laplacian": lambda A, q: [mr.magnetic_laplacian(A, float(q)).toarray()],
        "unnormalized_laplacian": lambda A, q: [mr.magnetic_laplacian(A, float(q), False).toarray()],
        "conv": lambda *inputs: layer(*inputs)[:1],
        "gradients": lambda A, q, X, weights, G: layer(A, q, X, weights)[1](G)[:2],
        "activation": lambda X: specification.complex_relu(X)[:1],
    }
    document = json.loads(text)
    for section, answer in answers.items():
        assert len(document[section]) > 30
        for vector in document[section]:
            results = answer(*map(decoded, vector["inputs"].values()))
            for (name, output), result in zip(vector["outputs"].items(), results, strict=True):
                assert abs(decoded(output) - result).max() <= vector["slack"][name] * 2**-52
