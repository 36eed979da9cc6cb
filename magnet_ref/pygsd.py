"""Weights to and from PyGSD 1.2.0 (`torch_geometric_signed_directed`), as plain arrays. PyTorch is not needed."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import checks
from .backends import Backend, to_host
from .data.splits import TASKS
from .data.tables import Columns
from .graphs.operators import propagation_matrix
from .models import given
from .models.estimator import checked_seed, fitted_architecture, given_architecture, require_known_nodes
from .models.features import Encoder
from .models.links import LinkPredictor
from .models.nodes import NodeClassifier
from .nn.training import History

CONVENTIONS: dict[str, Any] = {"conv": "magnet", "phase": "weight", "self_loops": "drop"}


class Export(NamedTuple):
    """All that PyGSD needs to give the same probabilities."""

    arguments: dict[str, Any]  # for MagNet_node_classification or MagNet_link_prediction
    state: dict[str, np.ndarray]  # for load_state_dict
    inputs: dict[str, np.ndarray]  # for the model's forward: the scaled features and the graph


def load(
    state: Mapping[str, Any], q: float, *, activation: bool, task: str = "existence", edge_class: int = 0
) -> NodeClassifier | LinkPredictor:
    """A fitted model from the `state_dict` of a PyGSD MagNet with its default normalisation.

    A state does not record `q` or `activation`, so give those that the model was built with. For links, `edge_class`
    is the class that meant u → v, which is 0 for labels from PyGSD's splitter; here it becomes class 1.

    >>> state = {"Chebs.0.weight": np.ones((2, 1, 3)), "Chebs.0.bias": np.zeros(3)}
    >>> state |= {"Conv.weight": np.zeros((2, 6, 1)), "Conv.bias": np.log([1, 3])}
    >>> model = load(state, q=0.25, activation=True).set_params(backend="numpy")
    >>> model.predict_proba([[0]], [[5.0]]).round(2).tolist()
    [[0.25, 0.75]]
    """
    arrays, q = {name: np.array(value) for name, value in state.items()}, checks.number("q", q)
    links, layers = "linear.weight" in arrays, sum(name.endswith(".weight") for name in arrays) - 1
    if any(abs(arrays.pop(name) - q).max() > 1e-6 for name in list(arrays) if name.endswith(".q")):
        raise ValueError(f"state has a trained q that is not q={q}; all layers must share one q, and you must pass it")
    names = their_names(layers, links)
    if layers < 1 or set(arrays) != set(names.values()):
        raise ValueError(
            f"state must be the state_dict of a PyGSD MagNet, with keys {[*names.values()]}, not {[*state]}"
        )
    weights = {ours: arrays[theirs] for ours, theirs in names.items()}
    weights["head.weight"] = weights["head.weight"].reshape(len(weights["head.weight"]), -1).T
    if weights["conv0.weight"].ndim != 3:
        raise ValueError("state's Chebs.0.weight must have the shape [K + 1, in, out]")
    (terms, width, hidden), classes = weights["conv0.weight"].shape, weights["head.bias"].size
    settings: dict[str, Any] = dict(CONVENTIONS, q=q, order=terms - 1, layers=layers, hidden=hidden)
    settings |= {"activation": activation, "scaling": False, "edge_weights": "keep", "node_vectors": False}
    settings |= {"normalize": False}
    settings |= {"dtype": "float64" if weights["conv0.weight"].dtype == np.float64 else "float32"}
    model = LinkPredictor(task, head="linear", **settings) if links else NodeClassifier(**settings)
    checked_seed(model)
    model.architecture_ = given_architecture(model, "linear" if links else "node")
    for name, like in model.architecture_.initial_weights(width, classes, np.random.default_rng(0)).items():
        checks.finite(f"state's {names[name]}", weights[name])
        if weights[name].shape != like.shape:
            raise ValueError(f"state's {names[name]} does not fit the other weights; pass one model's whole state_dict")
    if isinstance(model, LinkPredictor):
        if classes != len(TASKS[checks.choice("task", task, TASKS)]):
            raise ValueError(
                f"state has {classes} classes, which task={task!r} does not; pass the task it was trained on"
            )
        model.task_, weights = task, with_edge_class(weights, edge_class)
    model.encoder_ = Encoder(np.zeros(width), np.ones(width))
    model.columns_ = Columns(np.zeros(width))
    model.weights_, model.classes_, model.history_, model.trials_ = weights, np.arange(classes), History(), []
    return model


def export(model: NodeClassifier | LinkPredictor, A: Any, X: Any = None, *, edge_class: int = 0) -> Export:
    """The fitted `model` and its inputs in PyGSD's terms, or an error if PyGSD would compute something else on A."""
    architecture = fitted_architecture(model)
    links = architecture.head != "node"
    data = given.for_model(model, A, X)
    A = architecture.weighed(to_host(data.A))
    theirs = propagation_matrix(A, q=architecture.q, **CONVENTIONS)
    if architecture.conv != "magnet" or architecture.head == "hermitian" or architecture.order == 0:
        raise ValueError(
            "PyGSD has only conv='magnet' of order 1 or more and, for links, head='linear'; fit with those"
        )
    if abs(model.propagation_matrix(A) - theirs).max() > 1e-12:
        raise ValueError(
            "PyGSD reads this graph's self-loops or weights differently; fit with self_loops='drop', phase='weight'"
        )
    require_known_nodes(model.encoder_, data)
    dense, sparse, _ = model.encoder_.encode(Backend(), A, data.X, architecture.dtype, fitted_rows=data.fitted_rows)
    scaled = np.hstack(([] if dense is None else [dense[:, 0]]) + ([sparse[sparse.shape].toarray()] if sparse else []))
    weights = with_edge_class(model.weights_, edge_class) if links else dict(model.weights_)
    if isinstance(model, NodeClassifier):
        weights |= calibrated_head(model)
    weights["head.weight"] = weights["head.weight"].T if links else weights["head.weight"].T[:, :, None]
    arguments = {
        "num_features": scaled.shape[1],
        "hidden": architecture.hidden,
        "q": architecture.q,
        "K": architecture.order,
    }
    arguments |= {"label_dim": len(model.classes_), "layer": architecture.layers, "activation": architecture.activation}
    graph = {"edge_index": np.array(A.nonzero(), np.int64), "edge_weight": A.data.astype(architecture.dtype)}
    state = {theirs: weights[ours].copy() for ours, theirs in their_names(architecture.layers, links).items()}
    return Export(arguments, state, {"real": scaled, "imag": scaled} | graph)


def calibrated_head(model: NodeClassifier) -> dict[str, np.ndarray]:
    """The head that gives the model's probabilities, or for a blend those of its network as it was trained."""
    own, *others = model.blend_.terms
    if others:
        warnings.warn(
            f"the model is {model.blend_}, and only the network is exported; for PyGSD to give the same "
            "probabilities, fit with blend=False",
            stacklevel=3,
        )
        return {}
    return {name: own.weight * model.weights_[name] for name in ("head.weight", "head.bias")}


def their_names(layers: int, links: bool) -> dict[str, str]:
    """PyGSD's name for each of our arrays of weights."""
    modules = {f"conv{i}": f"Chebs.{i}" for i in range(layers)} | {"head": "linear" if links else "Conv"}
    return {f"{ours}.{part}": f"{theirs}.{part}" for ours, theirs in modules.items() for part in ("weight", "bias")}


def with_edge_class(weights: dict[str, np.ndarray], edge_class: int) -> dict[str, np.ndarray]:
    """The weights with classes 0 and 1 swapped, unless `edge_class` is 1."""
    edge_class = checks.integer("edge_class", edge_class, 0, 1)
    order = [1 - edge_class, edge_class, 2][: len(weights["head.bias"])]
    return weights | {name: weights[name][..., order] for name in ("head.weight", "head.bias")}
