"""Node classification."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ... import checks, memory, metrics
from ...backends import Array, get_backend, gpu_memory
from ...data import ids, labels
from ...graphs import intake
from ...graphs.operators import Operator
from ...nn.layers import Layer
from ...nn.network import Network
from .. import given
from ..estimator import Estimator, forward, given_architecture, plain
from ..given import ForFit, ForModel
from ..saving import State
from ..selection import Run
from ..work import Progress
from . import candidates, node_search
from .blend import Blend, Trained
from .candidates import Candidate, Settings
from .folds import Folds
from .node_fitting import NodeFitter, Order, Outcome
from .node_search import Found
from .scores import likeliest


@dataclass(eq=False, repr=False)
class NodeClassifier(Estimator):
    """Labels the nodes of a directed graph, from the labels of some.

    Given `conv` and `q`, it is one fit of the paper's MagNet, or of a model that MagNet generalises. Otherwise held-out
    labels choose among networks, and blend the best with label propagation: see `docs/nodes.md`.

    Parameters
    ----------
    {settings}
    inputs : "features", "degrees", "both" or "auto"
        What the network reads: X, each node's degrees, or both. Without X it is always the degrees.
    monitor : "loss", "accuracy" or "auto"
        What picks the best epoch. "auto" is the loss, but in a search the accuracy for networks with node vectors.
    class_weight : "balanced", dict or None
        How much each class counts.
    search : bool or "auto"
        Whether held-out labels decide the "auto" settings and calibrate the probabilities. "auto" means unless `conv`
        and `q` are given. `layers`, `hidden`, `normalize` and `dropout` may be "auto" too, and then go by `conv`.
    blend : bool
        Whether a search may add label propagation, a second network and logistic regression to its best network.

    Attributes
    ----------
    {attributes}
    blend_ : Blend
        The experts whose logits add up to the answer, and their weights. Printing it shows them.

    Examples
    --------
    >>> from magnet_ref import dsbm
    >>> A, y = dsbm(300, clusters=3, density=0.3)  # only the edges' directions reveal the clusters
    >>> model = NodeClassifier("magnet", q=0.25, backend="numpy").fit(A, None, y, train=range(0, 300, 5))
    >>> model.score(A, None, y) > 0.95
    True
    """

    SCORES = ("accuracy", "balanced_accuracy")
    blend_ = Blend.alone()

    conv: str | Operator | Layer = "auto"
    layers: int | str = field(default="auto", kw_only=True)  # type: ignore[assignment]
    hidden: int | str = field(default="auto", kw_only=True)  # type: ignore[assignment]
    normalize: bool | str = field(default="auto", kw_only=True)  # type: ignore[assignment]
    dropout: float | str = field(default="auto", kw_only=True)  # type: ignore[assignment]
    inputs: str = field(default="auto", kw_only=True)
    monitor: str = field(default="auto", kw_only=True)
    class_weight: str | Mapping[Any, float] | None = field(default=None, kw_only=True)
    search: bool | str = field(default="auto", kw_only=True)
    blend: bool = field(default=True, kw_only=True)

    @gpu_memory()
    def fit(self, A: Any, X: Any = None, y: Any = None, train: Any = None, val: Any = None) -> Self:
        """Learn from the labels of the nodes `train`.

        Parameters
        ----------
        A : graph
            `A[u, v]` is the weight of the edge u → v.
        X : array [nodes, features], table or None
        y : array [nodes], or dict or Series by id
            Labels of any hashable type. −1, None and NaN mean unlabelled.
        train : indices, ids or mask, optional
            By default, every labelled node outside `val`.
        val : indices, ids or mask, optional
            Nodes whose labels make every choice, and are never trained on. Without them a search holds out folds of
            `train` and then learns from it all, and a single fit holds out a fifth of each class.

        Returns
        -------
        self
        """
        seed = self._check()
        data = given.for_fit(A, X, self.self_loops, stay=True, y=y, train=train, val=val)
        settings = given_settings(self)
        classes, folds = self._folds(data, np.random.default_rng([seed, 0]))
        with Progress("training", "epoch", self.progress, None if is_search(self) else self.epochs) as progress:
            fitter = NodeFitter(settings, data, folds, seed, progress)
            try:
                found = node_search.search(fitter) if is_search(self) else single_fit(fitter)
            except KeyboardInterrupt:
                if fitter.best_so_far is None:
                    raise
                warnings.warn("training was interrupted; the model keeps the best weights so far", stacklevel=3)
                found = found_alone(fitter.best_so_far)
                found.history.interrupted = True

        self.classes_ = classes
        self.architecture_, self.encoder_, self.weights_ = found.network
        self.history_ = found.history
        self.trials_ = found.trials
        self.blend_ = found.blend
        knows_nodes = self.architecture_.node_vectors or self.blend_.knows_nodes
        given.remember(self, data, knows_nodes, by_features=self.blend_.seeds is not None)
        return self

    def predict_proba(self, A: Any, X: Any = None) -> np.ndarray:
        """Each node's probability of each class.

        Parameters
        ----------
        A : graph
            The graph of the fit, which may have grown since; or another, on which its known labels and node vectors
            are not used.
        X : array, table or None
            Features of the kind that `fit` was given.

        Returns
        -------
        array [nodes, classes]
            In the order of A's nodes and of `classes_`.
        """
        data = self._given(A, X)
        shape = data.nodes.count, len(self.classes_)
        memory.require(8 * shape[0] * shape[1], "a probability for every class", "call predict or likeliest instead")
        chances = np.empty(shape)  # in float64, so that sure ones can still be ranked
        for columns, logits in self._logits(data):
            chances[:, columns] = logits
        chances -= chances.max(axis=1, keepdims=True)
        np.exp(chances, out=chances)
        chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def likeliest(self, A: Any, X: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Each node's likeliest class and its probability, in little memory however many classes there are.

        Parameters
        ----------
        A, X
            As for `predict_proba`.

        Returns
        -------
        labels, probabilities : arrays [nodes]
        """
        codes, chances = likeliest(self._logits(self._given(A, X)))
        return self.classes_[codes], chances

    def predict(self, A: Any, X: Any = None) -> np.ndarray:
        """Each node's likeliest class.

        Parameters
        ----------
        A, X
            As for `predict_proba`.

        Returns
        -------
        array [nodes]
        """
        codes, _ = likeliest(self._logits(self._given(A, X)), chances=False)
        return self.classes_[codes]

    def evaluate(self, A: Any, X: Any, y: Any, nodes: Any = None) -> dict[str, float]:
        """The accuracy, and the balanced accuracy, which is the mean over the classes.

        Parameters
        ----------
        A, X, y
            As for `fit`.
        nodes : indices, ids or mask, optional
            The nodes to score. By default, all the labelled ones.

        Returns
        -------
        dict
            With the keys "accuracy" and "balanced_accuracy".
        """
        predicted = self.predict(A, X)
        index = intake.nodes(A)
        y = ids.labels(y, index)
        rows = labels.labelled_set("nodes", ids.node_set("nodes", nodes, index), y, self.classes_, index)
        truth = y[rows]
        are_text = {isinstance(label, str) for label in set(truth)}
        if len(rows) and are_text.isdisjoint(isinstance(label, str) for label in self.classes_):
            raise ValueError(
                f"none of the labels in y is of the type of classes_, {self.classes_[:3].tolist()}; convert y"
            )
        both = np.concatenate([truth, predicted[rows]], dtype=None if y.dtype == predicted.dtype else object)
        codes = labels.encode(both)[1].reshape(2, -1)
        return {name: getattr(metrics, name)(*codes) for name in self.SCORES}

    def score(self, A: Any, X: Any, y: Any, nodes: Any = None) -> float:
        """The accuracy. The parameters are those of `evaluate`."""
        return self.evaluate(A, X, y, nodes)["accuracy"]

    def _forward(self, A: Any, X: Any = None) -> tuple[Network, Array]:
        """On another graph, the portable network stands in for one with node vectors."""
        data = self._given(A, X)
        if self.architecture_.node_vectors and data.fitted_rows is None:
            for term in self.blend_.elsewhere().terms:
                if isinstance(term.expert, Trained):
                    return forward(get_backend(self.backend), *term.expert, data)
        return super()._forward(data)

    def _check(self) -> int:
        checks.choice("inputs", self.inputs, ["auto", *candidates.INPUTS])
        checks.choice("monitor", self.monitor, ["auto", "loss", "accuracy"])
        checks.flag("blend", self.blend)
        if self.search != "auto":
            checks.flag('search, if it is not "auto",', self.search)
        return Estimator._check(replace(self, **candidates.suited(self.get_params())))

    def _folds(self, data: ForFit, rng: np.random.Generator) -> tuple[np.ndarray, Folds]:
        """The classes, and how the labels are held out."""
        is_drawn = is_search(self) and (data.val is None or not len(data.val))
        train, val = (data.train, data.train[:0]) if is_drawn else labels.split(data.y, data.train, data.val, rng)
        rows = np.concatenate([train, val])
        classes, codes = labels.encode(data.y[rows]) if len(train) else (data.y[:0], train)
        if len(np.unique(codes[: len(train)])) < 2:
            raise ValueError(
                "y has fewer than two classes among the training nodes; label nodes of another class "
                "(-1, None and NaN mean unlabelled)"
            )
        weigh = partial(labels.class_weights, self.class_weight, classes)
        if is_drawn:
            return classes, Folds.drawn(rows, codes, len(classes), weigh, rng)
        return classes, Folds.given(rows, codes, len(train), len(classes), weigh)

    def _logits(self, data: ForModel) -> Iterator[tuple[slice, np.ndarray]]:
        own = Trained(self.architecture_, self.encoder_, self.weights_)
        fitted_nodes = self.fingerprint_.count if self.fingerprint_ else 0
        return self.blend_.logits(get_backend(self.backend), own, data, fitted_nodes)

    def _state(self) -> State:
        return {"blend": self.blend_.state()}

    def _restore(self, state: State) -> None:
        if "blend" in state:
            nodes = self.fingerprint_.count if self.fingerprint_ else 0
            features = self.columns_.width if self.columns_ else 0
            self.blend_ = Blend.restored(state["blend"], len(self.classes_), nodes, features)


def given_settings(model: NodeClassifier) -> Settings:
    """The model's settings as plain values, with every field of an `Architecture` among them."""
    return plain(model).get_params() | given_architecture(model, "node")._asdict()


def known_labels(model: NodeClassifier, A: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the graph A whose labels a blend has kept from its fit, and their places in `classes_`."""
    seeds = model.blend_.seeds
    fitted_rows = given.for_model(model, A, X).fitted_rows
    if seeds is None or fitted_rows is None or model.fingerprint_ is None:
        return np.arange(0), np.arange(0)
    rows, codes, _ = seeds.moved(fitted_rows, model.fingerprint_.count)
    return rows, codes


def is_search(model: NodeClassifier) -> bool:
    """Whether `fit` is a search, or one fit of one network."""
    return not candidates.is_decided(model.get_params()) if model.search == "auto" else bool(model.search)


def single_fit(fitter: NodeFitter) -> Found:
    """One network, trained as in the paper."""
    settings = candidates.single(fitter.given, fitter.data.X is not None)
    fold = fitter.folds.final._replace(scored=np.arange(0))
    ((outcome,),) = fitter.run([Order(Candidate.of(settings), [fold], settings["epochs"], is_last=True)])
    return found_alone(outcome)


def found_alone(outcome: Outcome) -> Found:
    trial = Run(*outcome.trained, outcome.history).trial._replace(inputs=outcome.inputs)
    return Found(outcome.trained, outcome.history, [trial], Blend.alone())
