"""The pictures show the numbers that they claim to, keep labels as text, and leave matplotlib as they found it."""

import copy
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref import plot
from magnet_ref.plot.canvas import COLOURS
from magnet_ref.plot.eigenvectors import MAX_POINTS

matplotlib = pytest.importorskip("matplotlib")

A, Y = mr.dsbm(120, clusters=3, kind="cyclic", density=0.3)
AWKWARD = np.array([r"$\nonsense{$", "_hidden", "$x$"], object)


@pytest.fixture(scope="module")
def model():
    return mr.NodeClassifier("magnet", q="auto", hidden=4, epochs=10, backend="numpy").fit(A, None, AWKWARD[Y])


def angles(figure, classes=3):
    """The mean direction of each colour's points, in the order of the classes."""
    points = figure.axes[0].collections[0]
    z, colours = (
        np.asarray(points.get_offsets()) @ [1, 1j],
        np.array(list(map(matplotlib.colors.to_hex, points.get_fc()))),
    )
    return np.array([(z / abs(z))[colours == colour].mean() for colour in COLOURS[:classes]])


def test_training_shows_the_history(model):
    train, val, kept = plot.training(model).axes[0].lines
    assert (list(train.get_ydata()), list(val.get_ydata())) == (model.history_.train_loss, model.history_.val_loss)
    assert kept.get_xydata().tolist() == [[model.history_.best_epoch + 1, min(model.history_.val_loss)]]


def test_charge_shows_the_best_trial_at_each_q(model):
    curve, chosen = plot.charge(model).axes[0].lines
    assert list(curve.get_xdata()) == sorted({trial.q for trial in model.trials_})
    for q, accuracy in curve.get_xydata():
        assert accuracy == 100 * min((t for t in model.trials_ if t.q == q), key=lambda t: t.val_loss).val_accuracy
    assert chosen.get_xdata()[0] == model.q_


def test_a_layer_with_no_q_is_not_drawn_as_ignoring_direction(model):
    mixed = copy.copy(model)
    mixed.trials_ = [*model.trials_, model.trials_[0]._replace(conv="dir-out", q=0.0, val_accuracy=0.5, val_loss=9.0)]
    level = plot.charge(mixed).axes[0].lines[0]
    assert (level.get_label(), list(level.get_ydata())) == ("dir-out (no q)", [50, 50])


def test_confusion_has_a_row_for_each_true_class():
    (ax,) = plot.confusion(["a", "a", "a", "b"], ["a", "b", "b", "b"]).axes
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}
    assert ax.get_title().startswith("2 of 4")
    (ax,) = plot.confusion(np.arange(500), np.arange(500)[::-1]).axes
    assert (ax.get_yticklabels()[-1].get_text(), ax.get_title()[:8]) == ("481 others", "0 of 500")
    with pytest.raises(ValueError, match="unlabelled"):
        plot.confusion([1, -1], [1, 1])


@pytest.mark.parametrize("n", [120, 6000])
def test_edges_run_clockwise(n):
    graph, y = mr.dsbm(n, clusters=3, kind="cyclic", density=30 / n)
    figure = plot.phases(graph, y, q=0.25)
    means = angles(figure)
    assert abs(means).min() > 0.9
    np.testing.assert_allclose(np.angle(np.roll(means, -1) / means), -2 * np.pi / 3, atol=0.2)
    assert len(figure.axes[0].collections[0].get_offsets()) == min(n, MAX_POINTS)


def test_a_slow_eigenvector_is_cut_short_and_says_so():
    caption = plot.phases(sp.eye_array(6000, k=1)).axes[0].get_xlabel()
    assert caption == "approximate eigenvector 1, q = 0.25, 5,000 of 6,000 nodes"


@pytest.mark.parametrize("graph", [np.zeros((1, 1)), np.zeros((3, 3)), np.eye(3, k=1), np.ones((3, 3))])
@pytest.mark.parametrize("label", [None, "a"])
def test_tiny_graphs(graph, label):
    assert np.isfinite(plot.phases(graph, [label] * len(graph)).axes[0].collections[0].get_offsets()).all()


def test_labels_stay_text(model, tmp_path):
    y = np.where(np.arange(120) % 2, AWKWARD[Y], None)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot.save(plot.summary(model, A, y, (AWKWARD[Y], model.predict(A))), tmp_path / "a.svg")
    svg = (tmp_path / "a.svg").read_text()
    assert [svg.count(f">{label}<") for label in [*AWKWARD, "unlabelled"]] == [3, 3, 3, 1]  # a legend and two axes


def test_the_main_components_ends_are_named_by_id_as_text(tmp_path):
    first, middle, last = AWKWARD
    G = nx.DiGraph([("u", "v"), (middle, last), (first, middle)])
    figure = plot.phases(G, {last: "sink", "u": "elsewhere"}, q=0.1)
    (ax,) = figure.axes
    assert [text.get_text() for text in ax.texts][-4:] == ["upstream", first, "downstream", last]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["sink", "unlabelled"]
    assert ax.get_xlabel().endswith("main component: 3 of 5 nodes")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot.save(figure, tmp_path / "a.svg")
    assert f">{last}<" in (tmp_path / "a.svg").read_text()


def test_phases_that_go_round_the_circle_have_no_ends():
    texts = {text.get_text() for text in plot.phases(*mr.dsbm(200, 4, "cyclic", 0.2)).axes[0].texts}
    assert {"largest entries", "upstream"} & texts == {"largest entries"}


def test_hostile_camps_lie_opposite():
    y = np.arange(120) % 2
    figure = plot.phases((A + A.T).toarray() * np.where(y[:, None] == y, 1, -1), y)
    first, second = angles(figure, 2)
    assert first == pytest.approx(-second)
    assert "edges" not in {text.get_text() for text in figure.axes[0].texts}


def test_clusters_shows_who_sends_to_whom(tmp_path):
    G = nx.DiGraph()
    G.add_weighted_edges_from([("a", "b", 3), ("a", "c", -1), ("c", "b", 5), ("b", "d", 9)])
    figure = plot.clusters(G, {"c": AWKWARD[0], "b": AWKWARD[2], "a": AWKWARD[0]})
    flow, sends, negative = figure.axes
    assert [(arrow.xyann, arrow.xy) for arrow in flow.texts] == [((0, 0), (0, 1))]
    assert {text.get_position(): text.get_text() for text in sends.texts} == {(0, 0): "11", (1, 0): "89"}
    assert {text.get_position(): text.get_text() for text in negative.texts} == {(0, 0): "100"}
    plot.save(figure, tmp_path / "a.png")  # which would fail on the first label, read as mathematics
    with pytest.raises(ValueError, match="no node in a cluster"):
        plot.clusters(A, np.full(120, -1))


def test_confusion_joins_by_id():
    assert plot.confusion({"u": 0, "v": 1}, {"w": 0, "v": 1, "u": 0}).axes[0].get_title().startswith("2 of 2")
    with pytest.raises(ValueError, match="no class for 'v'"):
        plot.confusion({"u": 0, "v": 1}, {"u": 0})


@pytest.mark.parametrize("draw", [plot.training, plot.charge])
def test_an_untrained_model_is_refused(draw, model):
    imported = copy.copy(model)
    imported.history_, imported.trials_ = type(model.history_)(), []
    for untrained in (mr.NodeClassifier(), imported):
        with pytest.raises(ValueError, match="call fit first"):
            draw(untrained)


def test_drawing_on_given_axes(model):
    figure = plot.figure(1, 2)
    left, right = figure.subplots(1, 2)
    assert plot.training(model, left) is plot.phases(A, ax=right) is figure


def test_saving_is_atomic(tmp_path):
    figure, path = plot.confusion([0, 1], [0, 1]), tmp_path / "a.PNG"
    plot.save(figure, path)
    whole = path.read_bytes()
    figure.suptitle(AWKWARD[0])
    with pytest.raises(ValueError, match="nonsense"):
        plot.save(figure, path)
    with pytest.raises(ValueError, match=r"\.png, \.svg, \.pdf"):
        plot.save(figure, tmp_path / "a.txt")
    assert (whole[1:4], path.read_bytes(), list(tmp_path.iterdir())) == (b"PNG", whole, [path])


def test_no_global_state(tmp_path):
    script = """
import sys, magnet_ref as mr, magnet_ref.cli
assert not {"matplotlib", "numba", "distributed"} & set(sys.modules)
import matplotlib
settings = lambda: {k: matplotlib.rcParams[k] for k in matplotlib.rcParams if k != "backend"}  # it loads pyplot
before = settings()
mr.plot.save(mr.plot.phases(*mr.dsbm(20)), "a.pdf")
assert settings() == before and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
