"""A saved model predicts as it did, and a file that is not a whole model is refused."""

import copy
import datetime
import enum
import io
import json
import os
import uuid
import zipfile
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref.backends import Backend, get_backend
from magnet_ref.graphs.intake import GraphWithIds
from magnet_ref.graphs.operators import CONVS

A, Y = mr.dsbm(40, clusters=2, density=0.3)
DENSE = np.random.default_rng(0).normal(size=(40, 3))
WORDS = sp.random_array((40, 50), density=0.1, rng=0)
PAIRS = np.argwhere(np.ones((6, 6)))
QUICK = {"conv": "magnet", "q": 0.2, "hidden": 4, "epochs": 4, "backend": "numpy"}
FIXTURES = Path(__file__).parents[1] / "fixtures"


def fitted(X=DENSE, y=Y, **settings):
    return mr.NodeClassifier(**QUICK | settings).fit(A, X, y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def reloaded(model, path):
    model.save(path)
    return mr.load(path)


@pytest.mark.parametrize("X", [None, DENSE, WORDS], ids=["degrees", "dense", "words"])
@pytest.mark.parametrize(
    "settings",
    [{"conv": conv} for conv in CONVS]
    + [
        {"q": "auto"},
        {"q": "learn"},
        {"order": 0},
        {"order": 2, "layers": 3},
        {"node_vectors": True, "patience": None},
    ],
    ids=str,
)
def test_a_node_model_comes_back_whole(X, settings, path):
    model = fitted(X, **settings)
    again = reloaded(model, path)
    assert os.listdir(path.parent) == ["model"]  # with no .npz added
    assert np.array_equal(again.predict_proba(A, X), model.predict_proba(A, X))
    assert vars(again).keys() == vars(model).keys()
    assert again.get_params() == model.get_params()
    assert (again.architecture_, again.history_, again.trials_) == (model.architecture_, model.history_, model.trials_)


@pytest.mark.parametrize("task", ["existence", "direction", "three_class"])
@pytest.mark.parametrize(("head", "conv"), [("hermitian", "magnet"), ("hermitian", "gcn"), ("linear", "magnet")])
def test_a_link_model_comes_back_whole(task, head, conv, path):
    model = mr.LinkPredictor(task, head=head, **QUICK | {"conv": conv}).fit(A)
    again = reloaded(model.set_params(task="existence"), path)
    assert again.task_ == task
    assert vars(again).keys() == vars(model).keys()
    assert np.array_equal(again.predict_proba(A, None, PAIRS), model.predict_proba(A, None, PAIRS))


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_backend_instance_keeps_its_rounding(backend, path):
    model = fitted(backend=get_backend(backend))
    again = reloaded(model, path)
    assert again.backend == backend
    assert np.array_equal(again.predict_proba(A, DENSE), model.predict_proba(A, DENSE))


@pytest.mark.parametrize("gpu", ["cupy", Backend(xp=object())])
def test_a_gpu_model_opens_anywhere(gpu, path):
    model = fitted()
    expected = model.predict_proba(A, DENSE)
    again = reloaded(model.set_params(backend=gpu), path)
    assert again.backend == "auto"
    np.testing.assert_allclose(again.predict_proba(A, DENSE), expected, atol=1e-5)


def test_numpy_settings_and_a_generator(path):
    model = fitted(rng=np.random.default_rng(1), dtype=np.float64, hidden=np.int64(3), q=np.float32(0.25))
    state, again = copy.deepcopy(model.rng.bit_generator.state), reloaded(model, path)
    assert model.rng.bit_generator.state == state
    assert (type(again.rng), again.dtype, again.hidden, again.q) == (int, "float64", 3, 0.25)
    assert again.fit(A, DENSE, Y).weights_.keys() == model.weights_.keys()


@pytest.mark.parametrize(
    "two",
    [
        ["é", "=1+1"],
        [False, True],
        [0.1, float("inf")],
        [1, 2**80],
        [1, "1"],
        [("a", 1), ("a", (2, None))],
        [b"\xff", frozenset([1, 2.5])],  # the order of a set with text in it differs between processes
        [datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)],
        [datetime.time(1, 2), datetime.timedelta(1, 2, 3)],
        [Decimal("0.10"), Fraction(1, 3)],
        [np.datetime64("2020-01-01T00:00:00.000000001"), "later"],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
        np.array([3, 4], np.uint8),
        np.array(["a", "b"], np.dtypes.StringDType()),
    ],
    ids=ascii,
)
def test_labels_keep_their_types(two, path):
    model = fitted(y=two[Y] if isinstance(two, np.ndarray) else [two[i] for i in Y])
    model.class_weight = {model.classes_.tolist()[0]: 2.0}
    again = reloaded(model, path)
    assert [(type(c), c) for c in again.predict(A, DENSE)] == [(type(c), c) for c in model.predict(A, DENSE)]
    assert [(type(c), c) for c in again.classes_] == [(type(c), c) for c in model.classes_]
    assert again.class_weight == model.class_weight


@pytest.mark.parametrize(
    "name",
    [int, str, lambda i: (i, "a"), lambda i: uuid.UUID(int=i), lambda i: 2**70 + i, datetime.date.fromordinal],
    ids=["int", "text", "tuple", "uuid", "huge", "date"],
)
def test_ids_keep_their_types(name, path):
    ids = [name(i) for i in range(40, 0, -1)]
    model = mr.NodeClassifier(**QUICK, node_vectors=True).fit(GraphWithIds(A, ids), y=Y)
    again = reloaded(model, path)
    assert [(type(node), node) for node in again.node_ids_.tolist()] == [(type(node), node) for node in ids]
    backwards = GraphWithIds(A[::-1][:, ::-1], ids[::-1])
    np.testing.assert_allclose(again.embed(backwards), model.embed(A)[::-1], atol=1e-6)


def test_a_model_that_knows_no_nodes_saves_no_ids_and_no_edges(path):
    mr.NodeClassifier(**QUICK).fit(GraphWithIds(A, [f"secret{i}" for i in range(40)]), DENSE, Y).save(path)
    assert b"secret" not in path.read_bytes()
    assert mr.load(path).fingerprint_ is None


def test_what_cannot_be_loaded_is_not_saved(path):
    colour = enum.Enum("Colour", "red blue")
    misnamed = fitted()
    misnamed.feature_names_ = ["only one"]
    path.write_text("old")
    for model, message in [
        (mr.NodeClassifier(), "not fitted"),
        (fitted(y=[colour(i + 1) for i in Y]), "is a Colour, which cannot be stored"),
        (misnamed, "feature_names_ has 1 entries, not 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.save(path)
    assert path.read_text() == "old"


def test_format_1_still_predicts():
    with np.load(FIXTURES / "format_1/expected.npz") as expected:
        nodes, links = (mr.load(FIXTURES / f"format_1/{name}.npz") for name in ("nodes", "links"))
        np.testing.assert_allclose(nodes.predict_proba(expected["A"], expected["X"]), expected["nodes"], atol=1e-12)
        chances = links.predict_proba(expected["A"], None, expected["pairs"])
        np.testing.assert_allclose(chances, expected["links"], atol=1e-12)
    assert (nodes.classes_.tolist(), nodes.feature_names_) == (["a", ("b", 2), 3], ["age", "size"])
    assert (links.task_, links.node_ids_[29]) == ("three_class", "n29")


def test_format_2_still_predicts():
    nodes, links = (mr.load(FIXTURES / f"format_2/{name}.npz") for name in ("nodes", "links"))
    with np.load(FIXTURES / "format_2/expected.npz") as expected:
        graph = GraphWithIds(expected["A"][::-1, ::-1], expected["ids"][::-1])
        table = pa.table({name: expected[name][::-1] for name in ("town", "age")})
        np.testing.assert_allclose(nodes.predict_proba(graph, table)[::-1], expected["nodes"], atol=1e-6)
        np.testing.assert_allclose(links.predict_proba(graph, None, expected["pairs"]), expected["links"], atol=1e-6)
    assert (nodes.blend_.knows_nodes, links.walk_head_ is not None) == (True, True)


def altered(path, change, write=np.savez):
    with np.load(FIXTURES / "format_1/links.npz") as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("magnet_ref").tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        write(file, magnet_ref=np.frombuffer(json.dumps(header, sort_keys=True).encode(), np.uint8), **arrays)
    return path


def test_the_order_of_names_means_nothing(path):
    def reverse(header, arrays):
        for name in list(arrays)[::-1]:
            arrays[name] = arrays.pop(name)

    with np.load(FIXTURES / "format_1/expected.npz") as expected:
        chances = mr.load(altered(path, reverse)).predict_proba(expected["A"], None, expected["pairs"])
        np.testing.assert_allclose(chances, expected["links"], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: h.update(format=3, kind="new"), "has format 3.*upgrade"),
        (lambda h, a: h.update(format="1"), "format must be an integer"),
        (lambda h, a: h.update(kind="Other"), "kind must be one of"),
        (lambda h, a: h.pop("history"), "lacks 'history'"),
        (lambda h, a: h.update(task="existence"), "classes do not fit"),
        (lambda h, a: h["settings"].update(save=1), "a setting must be one of"),
        (lambda h, a: h["architecture"].update(q=-1), "q must be a number"),
        (lambda h, a: h["architecture"].update(conv="auto"), "undecided"),
        (lambda h, a: h["architecture"].update(head="node"), "head must be"),
        (lambda h, a: h["architecture"].update(hidden=2**16, layers=100), "weights do not fit"),
        (lambda h, a: h["encoder"].update(node_vectors=10**12), "30 entries, not 1,000,000,000,000"),
        (lambda h, a: h["node_ids"].pop(), "29 entries, not 30"),
        (lambda h, a: h.update(node_ids=["a"] * 30), "repeats"),
        (lambda h, a: a.pop("weights/head.bias"), "weights do not fit"),
        (lambda h, a: a["weights/head.bias"].fill(np.nan), "head.bias is not all finite"),
        (lambda h, a: a["encoder/witnesses"].fill(30), "witness is not a node"),
        (lambda h, a: a["encoder/scale"].fill(0), "scale is 0"),
        (lambda h, a: a.update({"encoder/shift": np.zeros(1)}), "differ in shape"),
        (lambda h, a: a.update(classes=np.array([0, 1, 2], object)), "allow_pickle=False"),
    ],
)
def test_inconsistent_files_are_refused(change, message, path):
    with pytest.raises(ValueError, match=message):
        mr.load(altered(path, change))


def test_foreign_and_oversized_files_are_refused(path):
    def refused(message):
        with pytest.raises(ValueError, match=f"model is not a whole magnet-ref model .*{message}"):
            mr.load(path)

    path.write_text("source,target\n")
    refused("not an .npz")
    with path.open("wb") as file:
        sp.save_npz(file, A)
    refused("something else")
    altered(path, lambda h, a: a.update(padding=np.zeros(10**6)), np.savez_compressed)
    refused("more than its own size")
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**15,)})
    with zipfile.ZipFile(altered(path, lambda h, a: None), "a") as archive:
        archive.writestr("huge.npy", claim.getvalue())
    refused("")


def test_damage_is_refused_or_harmless(path):
    whole, rng = (FIXTURES / "format_1/nodes.npz").read_bytes(), np.random.default_rng(0)
    expected, refusals = mr.load(FIXTURES / "format_1/nodes.npz").predict_proba(A, DENSE[:, :2]), 0
    for place in [0, len(whole) - 1, *rng.integers(len(whole), size=100)]:
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="not a whole"):
            mr.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            model = mr.load(path)
        except ValueError:
            refusals += 1
        else:
            assert np.array_equal(model.predict_proba(A, DENSE[:, :2]), expected)
    assert refusals > 50
