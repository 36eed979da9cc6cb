"""Node classification."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import checks, metrics
from ..backends import Backend, get_backend
from ..data import ids, labels
from ..graphs import intake
from ..graphs.matrices import Polar
from ..graphs.operators import Operator
from ..nn.blocks import by_reach
from ..nn.inputs import Input
from ..nn.layers import Layer
from ..nn.losses import CrossEntropy, Examples
from ..nn.network import Network
from ..nn.objectives import Objective, Supervised
from . import given
from .architecture import Architecture
from .estimator import Estimator, given_architecture, softmax
from .features import Encoder

PRIOR, MOST_DECAY = 0.25, 3e-3  # weight_decay="auto" is PRIOR / training nodes, as a fixed prior on the weights gives


@dataclass(eq=False, repr=False)
class NodeClassifier(Estimator):
    """MagNet, or one of the models it generalises, trained to label the nodes of a directed graph.

    `docs/nodes.md` describes every setting.

    >>> from magnet_ref import dsbm
    >>> A, y = dsbm(300, clusters=3, density=0.3)  # only the edges' directions reveal the clusters
    >>> model = NodeClassifier("magnet", q=0.25, backend="numpy").fit(A, None, y, train=range(0, 300, 5))
    >>> model.score(A, None, y) > 0.95
    True
    """

    SCORES = ("accuracy", "balanced_accuracy")

    conv: str | Operator | Layer = "auto"
    monitor: str = field(default="loss", kw_only=True)
    class_weight: str | Mapping[Any, float] | None = field(default=None, kw_only=True)

    def fit(self, A: Any, X: Any = None, y: Any = None, train: Any = None, val: Any = None) -> Self:
        """Train on the nodes `train`, keeping the weights and the "auto" settings that do best on `val`.

        Both are indices or masks. `train` defaults to every labelled node outside `val`, and `val` to a fifth of
        each class of `train`. If that leaves nothing to validate on, the training nodes serve.
        """
        seed = self._check()
        data = given.for_fit(A, X, self.self_loops, stay=True, y=y, train=train, val=val)
        A, X, y = data.A, data.X, data.y
        train, val = labels.split(y, data.train, data.val, np.random.default_rng([seed, 0]))
        classes, codes = labels.encode(y[np.r_[train, val]]) if len(train) else (y[:0], train)
        if len(np.unique(codes[: len(train)])) < 2:
            raise ValueError(
                "y has fewer than two classes among the training nodes; label nodes of another class "
                "(-1, None and NaN mean unlabelled)"
            )
        task = NodeTask(
            get_backend(self.backend), self, A, train, val, classes, codes, given_architecture(self, "node").hops
        )
        # Without X there are node vectors, which few labels reach, and which any decay would erase.
        decay = 0.0 if X is None else min(PRIOR / len(train), MOST_DECAY)
        self._search(A, X, task, classes, "node", decay, seed)
        given.remember(self, data, knows_nodes=self.architecture_.node_vectors)
        return self

    def _check(self) -> int:
        checks.choice("monitor", self.monitor, ["loss", "accuracy"])
        return super()._check()

    def predict_proba(self, A: Any, X: Any = None) -> np.ndarray:
        """The probability of each of `classes_` for each node of A, which need not be the training graph."""
        network, Z = self._forward(A, X)
        return softmax(network.ops.to_numpy(network.outputs(Z, slice(len(Z)))[0]))

    def predict(self, A: Any, X: Any = None) -> np.ndarray:
        """The likeliest class of each node."""
        likeliest = self.predict_proba(A, X).argmax(axis=1)
        return self.classes_[likeliest]

    def evaluate(self, A: Any, X: Any, y: Any, nodes: Any = None) -> dict[str, float]:
        """The accuracy and the balanced accuracy on `nodes`, or on all the labelled ones."""
        predicted = self.predict(A, X)
        index = intake.nodes(A)
        y = ids.labels(y, index)
        nodes = labels.labelled_set("nodes", ids.node_set("nodes", nodes, index), y, self.classes_)
        truth, predicted = y[nodes], predicted[nodes]
        if len(nodes) and {isinstance(x, str) for x in set(truth)}.isdisjoint(
            isinstance(x, str) for x in self.classes_
        ):
            raise ValueError(
                f"none of the labels in y is of the type of classes_, {self.classes_[:3].tolist()}; convert y"
            )
        both = np.concatenate([truth, predicted], dtype=None if y.dtype == predicted.dtype else object)
        codes = labels.encode(both)[1].reshape(2, -1)
        return {name: getattr(metrics, name)(*codes) for name in self.SCORES}

    def score(self, A: Any, X: Any, y: Any, nodes: Any = None) -> float:
        """The accuracy on `nodes`, or on all the labelled ones."""
        return self.evaluate(A, X, y, nodes)["accuracy"]


class NodeTask:
    """The loss on labelled nodes. They are ordered first, so the training and the validation rows are two slices."""

    order: np.ndarray | None

    def __init__(
        self,
        ops: Backend,
        model: NodeClassifier,
        A: sp.csr_array,
        train: np.ndarray,
        val: np.ndarray,
        classes: np.ndarray,
        codes: np.ndarray,
        hops: int,
    ) -> None:
        self.ops = ops
        self.dropout = model.dropout
        self.monitor = model.monitor
        self.order, self.reach = by_reach(A, train, val, hops)

        def examples(rows: slice) -> Examples:
            weights = labels.class_weights(model.class_weight, classes, codes[rows])
            return Examples(rows, ops.asarray(codes[rows], np.int32), ops.asarray(weights, model.dtype))

        self.train = examples(slice(len(train)))
        self.val = examples(slice(len(train), len(codes))) if len(val) else self.train

    def objective(
        self, architecture: Architecture, network: Network, polar: Polar, encoder: Encoder, X: Input
    ) -> Objective:
        graph = network.on(polar, X, self.reach)
        return Supervised(network, graph, CrossEntropy(), self.train, self.val, self.dropout)
