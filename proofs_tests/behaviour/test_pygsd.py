"""Weights to and from PyGSD. The comparisons with the real package need the `peers` extra."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import objective_of

import magnet_ref as mr

RNG = np.random.default_rng(0)
A = sp.random_array((60, 60), density=0.1, rng=RNG, format="csr")  # weighted, with self-loops and two-way edges
X, Y = 5 + RNG.standard_normal((60, 7)), RNG.integers(3, size=60)
PAIRS = RNG.integers(60, size=(40, 2))
THEIR_WAY = {"conv": "magnet", "q": 0.2, "phase": "weight", "self_loops": "drop", "order": 2, "hidden": 5, "epochs": 9}


def fitted(links, features=X, **settings):
    if links:
        return mr.LinkPredictor("three_class", head="linear", **THEIR_WAY | settings).fit(A, features)
    return mr.NodeClassifier(**THEIR_WAY | settings).fit(A, features, Y, range(30), range(30, 40))


def probabilities(model, features):
    return model.predict_proba(A, features, *([PAIRS] if isinstance(model, mr.LinkPredictor) else []))


@pytest.mark.parametrize("links", [False, True])
@pytest.mark.parametrize("features", [X, sp.random_array((60, 50), density=0.1, rng=0), None])
def test_export_then_load_changes_nothing(links, features):
    model = fitted(links, features)
    export = mr.pygsd.export(model, A, features)
    again = mr.pygsd.load(export.state, 0.2, activation=True, task="three_class")
    np.testing.assert_allclose(probabilities(again, export.inputs["real"]), probabilities(model, features), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"conv": "magnet-gcn"}, {"self_loops": "keep"}, {"phase": "ratio"}, {"order": 0}, {"normalize": True}],
)
def test_what_pygsd_would_compute_differently_is_not_exported(settings):
    with pytest.raises(ValueError, match=r"PyGSD .* fit with"):
        mr.pygsd.export(fitted(False, **settings), A, X)


def test_the_default_link_head_is_not_exported():
    with pytest.raises(ValueError, match="head='linear'"):
        mr.pygsd.export(mr.LinkPredictor(**THEIR_WAY).fit(A, X), A, X)


def test_a_signed_graph_is_not_exported():
    with pytest.raises(ValueError, match="negative weights"):
        mr.pygsd.export(fitted(False), A - A.T, X)


def test_a_chosen_model_is_exported_with_its_calibration_and_a_blend_is_refused():
    graph, y = mr.dsbm(60, 2, density=0.3, between=0.03, rng=0)
    settings = THEIR_WAY | {"q": "auto", "normalize": False, "backend": "numpy"}
    with pytest.raises(ValueError, match="blend=False"):
        mr.pygsd.export(mr.NodeClassifier(**settings).fit(graph, X, y), graph, X)
    model = mr.NodeClassifier(**settings, blend=False).fit(graph, X, y)
    export = mr.pygsd.export(model, graph, X)
    again = mr.pygsd.load(export.state, export.arguments["q"], activation=True)
    np.testing.assert_allclose(
        again.predict_proba(graph, export.inputs["real"]), model.predict_proba(graph, X), atol=1e-5
    )


@pytest.mark.parametrize(
    ("trained", "options", "q"),
    [
        ((0.263, 0.27), {}, 0.25),
        ((-0.01, 0), {}, 0),
        ((0.125, 0.125), {}, 0.125),
        ((0.375, 0.375), {"max_q": 1}, 0.375),
    ],
)
def test_a_trained_q_is_clamped_as_pygsd_clamps_it(trained, options, q):
    state = mr.pygsd.export(fitted(False), A, X).state
    state |= {f"Chebs.{layer}.q": np.float32([value]) for layer, value in enumerate(trained)}
    assert mr.pygsd.load(state, 0.2, activation=True, **options).q == q


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra.bias": 0}, "with keys"),
        ({"Chebs.1.bias": np.zeros(4)}, "Chebs.1.bias does not fit"),
        ({"Conv.bias": np.full(3, np.nan)}, "Conv.bias contains NaN"),
        ({"Chebs.0.q": np.array([0.1])}, "trained q"),
    ],
)
def test_a_bad_state_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        mr.pygsd.load(mr.pygsd.export(fitted(False), A, X).state | change, 0.2, activation=True)


@pytest.fixture
def torch():
    with warnings.catch_warnings(action="ignore"):  # their own deprecations
        pytest.importorskip("torch_geometric_signed_directed")
        yield pytest.importorskip("torch")


def their_model(torch, export, links):
    from torch_geometric_signed_directed.nn import directed

    net = (directed.MagNet_link_prediction if links else directed.MagNet_node_classification)(**export.arguments)
    net.double().eval().load_state_dict({name: torch.tensor(array) for name, array in export.state.items()})
    inputs = export.inputs | ({"query_edges": PAIRS} if links else {})
    return net, {name: torch.tensor(array) for name, array in inputs.items()}


@pytest.mark.parametrize("activation", [False, True])
@pytest.mark.parametrize("links", [False, True])
def test_pygsd_gives_the_same_probabilities(torch, links, activation):
    model = fitted(links, activation=activation, dtype="float64")
    net, inputs = their_model(torch, mr.pygsd.export(model, A, X), links)
    theirs = net(**inputs).exp().detach().numpy()
    np.testing.assert_allclose(theirs[:, [1, 0, 2]] if links else theirs, probabilities(model, X), atol=1e-12)
    again = mr.pygsd.load(net.state_dict(), 0.2, activation=activation, task="three_class", edge_class=1)
    np.testing.assert_allclose(probabilities(again, inputs["real"]), theirs, atol=1e-12)


@pytest.mark.parametrize("trained", [0.263, 0.125, -0.01])
def test_a_state_with_a_trained_q_gives_pygsds_probabilities(torch, trained):
    export = mr.pygsd.export(fitted(False, dtype="float64"), A, X)
    export.arguments["trainable_q"] = True
    export.state.update({f"Chebs.{layer}.q": np.array([trained]) for layer in range(2)})
    net, inputs = their_model(torch, export, links=False)
    model = mr.pygsd.load(net.state_dict(), 0.2, activation=True)  # before a forward pass clamps the state itself
    theirs = net(**inputs).exp().detach().numpy()
    np.testing.assert_allclose(probabilities(model, inputs["real"]), theirs, atol=1e-12)


def test_autograd_agrees_with_the_whole_networks_gradients(torch, backend):
    model = mr.NodeClassifier(**THEIR_WAY, layers=3, lr=0, dropout=0, dtype="float64", backend=backend)
    network = objective_of(lambda: model.fit(A, X, Y, range(30), range(30, 40))).network
    net, inputs = their_model(torch, mr.pygsd.export(model, A, X), links=False)
    torch.nn.functional.nll_loss(net(**inputs)[:30], torch.tensor(Y[:30])).backward()
    for ours, theirs in mr.pygsd.their_names(3, links=False).items():
        expected = net.get_parameter(theirs).grad.numpy()
        expected = expected[:, :, 0].T if ours == "head.weight" else expected
        np.testing.assert_allclose(network.ops.to_numpy(network.parameters[ours].grad), expected, rtol=0, atol=1e-12)
