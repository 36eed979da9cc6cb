"""What training minimises: one pass forwards and backwards through a network and a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import checks
from ..backends import Array
from ..graphs import matrices
from .blocks import by_reach
from .heads import NodeHead, Places
from .inputs import GraphInput
from .losses import CrossEntropy, Examples, Loss
from .network import Network, checked_rows, is_recordable
from .parameters import Parameters
from .steps import Dropout


class Objective(ABC):
    """Anything that `train` can minimise."""

    parameters: Parameters
    has_accuracy = True
    can_replay = False  # whether `gradient` does all of its work through the backend's operations

    @abstractmethod
    def gradient(self, key: Array, scores: Array) -> None:
        """Fill every gradient, and `scores`, which is [train, val] by [loss, accuracy]. `key` seeds any dropout."""

    def resample(self) -> None:  # noqa: B027
        """Change the inputs in place, before each epoch."""


class Supervised(Objective):
    """A network's loss on examples. It trains on `training_graph`, if that is not the one that it validates on."""

    def __init__(
        self,
        network: Network,
        graph: GraphInput,
        loss: Loss,
        train: Examples,
        val: Examples,
        dropout: float,
        training_graph: GraphInput | None = None,
        resample: Callable[[], None] = lambda: None,
    ) -> None:
        self.network = network
        self.graph = graph
        self.loss = loss
        self.train = train
        self.val = val
        self.dropout = dropout
        self.training_graph = training_graph
        self.draw = resample
        self.parameters = network.parameters
        self.has_accuracy = loss.has_accuracy
        self.can_replay = type(self) is Supervised and network.recordable and is_recordable(loss)
        if graph.expanded is None:
            network.layers[0].prepare(graph)

    def gradient(self, key: Array, scores: Array) -> None:
        network = self.network
        train_scores, val_scores = scores

        Z, back_layers = network.embed(self.graph)
        outputs, _ = network.outputs(Z, self.val.places)
        self.loss.forward(network.ops, outputs, self.val, val_scores)

        # Dropout comes after the layers, so on one graph one pass through them serves both sets.
        if self.training_graph is not None:
            del Z, back_layers, outputs, _  # make room
            Z, back_layers = network.embed(self.training_graph)
        outputs, back_head = network.outputs(Z, self.train.places, Dropout(self.dropout, key))
        G = self.loss.forward(network.ops, outputs, self.train, train_scores)
        G = back_head(G)
        back_layers(G)

    def resample(self) -> None:
        self.draw()


def supervised(
    network: Network,
    A: object,
    X: ArrayLike | sp.sparray,
    loss: Loss,
    train: tuple[ArrayLike, ArrayLike],
    val: tuple[ArrayLike, ArrayLike],
    dropout: float = 0.0,
) -> Objective:
    """The mean loss of a network on some nodes or pairs of a graph, ready for `train` and `check_gradients`.

    Parameters
    ----------
    network : Network
    A : matrix [n, n] or graph
        `A[u, v]` is the weight of the edge u → v.
    X : matrix [n, features]
        Real features, dense or sparse. They are not scaled.
    loss : Loss
    train, val : (places, targets)
        The places are row numbers of nodes [m], with none in both sets, or for a link head of pairs [m, 2]. There is
        a target for each.
    dropout : float
        The share of the head's inputs to drop in training.

    Returns
    -------
    Objective

    Examples
    --------
    >>> from magnet_ref.nn import Convolution, NodeHead, train
    >>> network = Network([Convolution(8)], NodeHead(2), features=1, backend="numpy")
    >>> A, X = np.kron(np.eye(2), np.eye(2, k=1)), np.ones((4, 1))  # 0 → 1 and 2 → 3
    >>> objective = supervised(network, A, X, CrossEntropy(), train=([0, 1], [0, 1]), val=([2, 3], [0, 1]))
    >>> train(objective, epochs=50).val_accuracy[-1]
    1.0
    """
    ops = network.ops
    adjacency = matrices.graph(A, "keep")
    nodes = adjacency.shape[0]
    train_rows = checked_rows("train", train[0], nodes)
    val_rows = checked_rows("val", val[0], nodes)
    if train_rows.ndim != val_rows.ndim:
        raise ValueError("train and val must both hold nodes, or both hold pairs")

    if not isinstance(loss, Loss):
        raise ValueError(f"loss must be an object of a subclass of Loss, such as CrossEntropy(), not {loss!r}")
    known = np.concatenate([train_rows, val_rows])
    if known.ndim == 1 and len(np.unique(known)) < len(known):
        raise ValueError("train and val must list each node at most once between them")

    train_places: Places
    val_places: Places
    if known.ndim == 2 or not isinstance(network.head, NodeHead):
        order = np.arange(nodes)
        reach = None
        train_places = ops.asarray(train_rows, np.int32)
        val_places = ops.asarray(val_rows, np.int32)
    else:  # it reads runs of rows, so the known nodes go first
        order, reach = by_reach(adjacency, train_rows, val_rows, network.hops)
        order[: len(known)] = known  # the same nodes, in the order of their targets
        train_places = slice(len(train_rows))
        val_places = slice(len(train_rows), len(known))

    def examples(name: str, places: Places, count: int, answers: ArrayLike) -> Examples:
        targets = np.asarray(answers)
        if targets.shape[:1] != (count,):
            raise ValueError(f"{name} must have a target for each of its {count} places, not shape {targets.shape}")
        checks.finite(f"{name}'s targets", targets)
        is_classes = isinstance(loss, CrossEntropy)
        if is_classes and (targets.ndim != 1 or not np.isin(targets, range(network.head.outputs)).all()):
            raise ValueError(f"{name}'s targets must be classes from 0 to {network.head.outputs - 1}")
        weights = ops.asarray(np.full(count, 1 / count), network.dtype)
        dtype = np.int32 if is_classes else network.dtype if targets.dtype.kind == "f" else targets.dtype
        return Examples(places, ops.asarray(targets, dtype), weights)

    polar = network.operator.polar(adjacency[order][:, order].sorted_indices(), network.phase)
    return Supervised(
        network,
        network.on(polar, network.input(X, order), reach, order),
        loss,
        examples("train", train_places, len(train_rows), train[1]),
        examples("val", val_places, len(val_rows), val[1]),
        checks.number("dropout", dropout, below=1),
    )
