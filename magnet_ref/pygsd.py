"""Weights to and from PyGSD 1.2.0 (`torch_geometric_signed_directed`), as plain arrays. PyTorch is not needed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from . import checks
from .backends import Backend, to_host
from .data.splits import TASKS
from .data.tables import Columns
from .graphs import matrices
from .graphs.operators import propagation_matrix
from .models import given
from .models.estimator import checked_seed, fitted_architecture, given_architecture, require_known_nodes
from .models.features import Encoder
from .models.links.predictor import LinkPredictor
from .models.nodes.classifier import NodeClassifier
from .nn.parameters import Weights
from .nn.training import History

__all__ = ["Export", "export", "load"]

THEIR_SETTINGS = {  # what PyGSD's MagNet always does
    "conv": "magnet",
    "phase": "weight",
    "self_loops": "drop",
    "edge_weights": "keep",
    "scaling": False,
    "node_vectors": False,
    "normalize": False,
}
THEIR_TASKS = ("existence", "direction", "three_class")
HEAD = ("head.weight", "head.bias")
SAME_Q = 1e-6  # PyGSD stores a trained q in float32
SAME_MATRIX = 1e-12


class Export(NamedTuple):
    """All that PyGSD needs to give the same probabilities.

    Attributes
    ----------
    arguments : dict
        For `MagNet_node_classification` or `MagNet_link_prediction`.
    state : dict of arrays
        For its `load_state_dict`.
    inputs : dict of arrays
        For its `forward`: the scaled features and the graph.
    """

    arguments: dict[str, float]
    state: dict[str, np.ndarray]
    inputs: dict[str, np.ndarray]


def load(
    state: Mapping[str, ArrayLike],
    q: float,
    *,
    activation: bool,
    task: str = "existence",
    edge_class: int = 0,
    max_q: float = 0.25,
) -> NodeClassifier | LinkPredictor:
    """A fitted model from the `state_dict` of a PyGSD MagNet with its default normalisation.

    Parameters
    ----------
    state : mapping of arrays or tensors
        `Chebs.i.weight` [K + 1, in, out] and `Chebs.i.bias` for each layer, and a head named `Conv` or `linear`.
    q, activation
        As the model was built; a state records neither. A trained q, which it does record, replaces `q`.
    task : str
        For links, what the model was trained on.
    edge_class : {0, 1}
        For links, the class that meant u → v, which is 0 for labels from PyGSD's splitter. Here it becomes class 1.
    max_q : float
        As the layers were built. PyGSD clamps a trained q to [0, max_q] whenever it runs.

    Returns
    -------
    NodeClassifier or LinkPredictor
        It gives PyGSD's probabilities on any graph without negative weights.

    Examples
    --------
    >>> state = {"Chebs.0.weight": np.ones((2, 1, 3)), "Chebs.0.bias": np.zeros(3)}
    >>> state |= {"Conv.weight": np.zeros((2, 6, 1)), "Conv.bias": np.log([1, 3])}
    >>> model = load(state, q=0.25, activation=True).set_params(backend="numpy")
    >>> model.predict_proba([[0]], [[5.0]]).round(2).tolist()
    [[0.25, 0.75]]
    """
    arrays = {name: np.array(checks.host(value)) for name, value in state.items()}
    links = "linear.weight" in arrays
    layers = sum(name.endswith(".weight") for name in arrays) - 1  # one is the head's
    names = their_names(max(layers, 1), links)
    if {name for name in arrays if not name.endswith(".q")} != set(names.values()):
        raise ValueError(
            f"state must be the state_dict of a PyGSD MagNet, with keys {[*names.values()]}, not {[*state]}"
        )

    weights = {ours: arrays[theirs] for ours, theirs in names.items()}
    weights["head.weight"] = weights["head.weight"].reshape(len(weights["head.weight"]), -1).T
    first = weights["conv0.weight"]
    if first.ndim != 3:
        raise ValueError("state's Chebs.0.weight must have the shape [K + 1, in, out]")
    terms, width, hidden = first.shape
    classes = weights["head.bias"].size

    model = LinkPredictor(task, head="linear") if links else NodeClassifier()
    model.set_params(
        **THEIR_SETTINGS,
        q=running_q(arrays, layers, checks.number("q", q), checks.number("max_q", max_q)),
        order=terms - 1,
        layers=layers,
        hidden=hidden,
        activation=activation,
        dtype="float64" if first.dtype == np.float64 else "float32",
    )
    checked_seed(model)
    model.architecture_ = given_architecture(model, "linear" if links else "node")
    for name, shape in model.architecture_.shapes(width, classes).items():
        checks.finite(f"state's {names[name]}", weights[name])
        if weights[name].shape != shape:
            raise ValueError(f"state's {names[name]} does not fit the other weights; pass one model's whole state_dict")

    if isinstance(model, LinkPredictor):
        model.task_ = checks.choice("task", task, THEIR_TASKS)
        if classes != len(TASKS[task]):
            raise ValueError(f"state has {classes} classes, which task={task!r} does not; pass the task it learned")
        weights = with_edge_class(weights, edge_class)
    model.weights_ = weights
    model.classes_ = np.arange(classes)
    model.encoder_ = Encoder(np.zeros(width), np.ones(width))
    model.columns_ = Columns(np.zeros(width))
    model.history_ = History()
    model.trials_ = []
    return model


def running_q(arrays: Mapping[str, np.ndarray], layers: int, q: float, max_q: float) -> float:
    """The one q that PyGSD would run every layer at."""
    charges = []
    for layer in range(layers):
        trained = arrays.get(f"Chebs.{layer}.q")
        charges.append(q if trained is None else float(np.clip(trained, 0, max_q).item()))
    checks.finite("state's trained q", charges)
    if max(charges) - min(charges) > SAME_Q:
        raise ValueError(
            f"state has a trained q for each layer, {np.round(charges, 6).tolist()}, and here all layers share one; "
            "train with trainable_q=False, or give the layers one parameter"
        )
    return charges[0]


def export(model: NodeClassifier | LinkPredictor, A: object, X: object = None, *, edge_class: int = 0) -> Export:
    """A fitted model and its inputs in PyGSD's terms, or an error if PyGSD would compute something else.

    Parameters
    ----------
    model : NodeClassifier or LinkPredictor
        One network of "magnet" layers; for links, with the linear head.
    A, X
        The graph and features, as `predict_proba` takes them.
    edge_class : {0, 1}
        For links, the class that is to mean u → v. PyGSD's splitter has 0.

    Returns
    -------
    Export
        The constructor's arguments, the state and the inputs.

    Examples
    --------
    >>> model = NodeClassifier("magnet", q=0.25, epochs=1, backend="numpy")
    >>> A, X = np.eye(6, k=1), np.eye(6)
    >>> export(model.fit(A, X, [0, 1] * 3, [0, 1], [2, 3]), A, X).inputs["edge_index"].tolist()
    [[0, 1, 2, 3, 4], [1, 2, 3, 4, 5]]
    """
    architecture = fitted_architecture(model)
    require_their_model(model)
    data = given.for_model(model, A, X)
    graph = architecture.weighed(to_host(data.A))
    require_their_matrix(model, graph)

    require_known_nodes(model.encoder_, data)
    dense, sparse, _ = model.encoder_.encode(Backend(), graph, data.X, architecture.dtype, fitted_rows=data.fitted_rows)
    blocks = []
    if dense is not None:
        blocks.append(dense[:, 0])  # its one plane is both Re and Im
    if sparse:
        blocks.append(sparse[sparse.shape].toarray())
    features = np.hstack(blocks)
    inputs = {
        "real": features,
        "imag": features,
        "edge_index": np.array(graph.nonzero(), np.int64),
        "edge_weight": graph.data.astype(architecture.dtype),
    }

    if isinstance(model, LinkPredictor):
        weights = with_edge_class(model.weights_, edge_class)
        weights["head.weight"] = weights["head.weight"].T
    else:
        (term,) = model.blend_.terms  # its weight calibrates the logits, and a linear head can absorb that
        weights = model.weights_ | {name: term.weight * model.weights_[name] for name in HEAD}
        weights["head.weight"] = weights["head.weight"].T[:, :, None]  # their head is a convolution of width 1
    names = their_names(architecture.layers, links=isinstance(model, LinkPredictor))
    state = {theirs: weights[ours].copy() for ours, theirs in names.items()}

    arguments = {
        "num_features": features.shape[1],
        "hidden": architecture.hidden,
        "q": float(architecture.q),
        "K": architecture.order,
        "label_dim": len(model.classes_),
        "layer": architecture.layers,
        "activation": architecture.activation,
    }
    return Export(arguments, state, inputs)


def require_their_model(model: NodeClassifier | LinkPredictor) -> None:
    """Refuse a model with any part that PyGSD's MagNet lacks."""
    architecture = fitted_architecture(model)
    remedies = []
    if architecture.conv != "magnet":
        remedies.append("conv='magnet'")
    if architecture.order == 0:
        remedies.append("an order of 1 or more")
    if architecture.normalize:
        remedies.append("normalize=False")
    if isinstance(model, LinkPredictor) and architecture.head != "linear":
        remedies.append("head='linear'")
    if isinstance(model, NodeClassifier) and len(model.blend_.terms) > 1:
        remedies.append("blend=False")
    if remedies:
        raise ValueError(f"PyGSD has no such model, and would give other probabilities; fit with {', '.join(remedies)}")


def require_their_matrix(model: NodeClassifier | LinkPredictor, A: sp.csr_array) -> None:
    """Refuse a graph on which PyGSD's layers would multiply by another matrix than the model's."""
    if matrices.is_signed(A):
        raise ValueError("A has negative weights, and PyGSD's MagNet lets them cancel in the degrees; use model.save")
    theirs = propagation_matrix(A, "magnet", float(model.architecture_.q), phase="weight", self_loops="drop")
    if abs(model.propagation_matrix(A) - theirs).max() > SAME_MATRIX:
        raise ValueError(
            "PyGSD reads this graph's self-loops or weights differently; fit with self_loops='drop', phase='weight'"
        )


def their_names(layers: int, links: bool) -> dict[str, str]:
    """PyGSD's name for each of our arrays of weights."""
    modules = {f"conv{layer}": f"Chebs.{layer}" for layer in range(layers)}
    modules["head"] = "linear" if links else "Conv"
    return {f"{ours}.{part}": f"{theirs}.{part}" for ours, theirs in modules.items() for part in ("weight", "bias")}


def with_edge_class(weights: Weights, edge_class: int) -> Weights:
    """The weights with classes 0 and 1 swapped, unless `edge_class` is 1."""
    edge_class = checks.integer("edge_class", edge_class, 0, 1)
    order = [1 - edge_class, edge_class, 2][: len(weights["head.bias"])]
    return weights | {name: weights[name][..., order] for name in HEAD}
