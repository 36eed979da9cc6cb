"""Link prediction."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import checks, memory, metrics
from ..backends import Backend, get_backend
from ..data.pairs import checked_examples, checked_pairs, checked_sources, hold_out, without
from ..data.splits import TASKS, LabelledPairs
from ..graphs.matrices import Polar
from ..nn.inputs import Input
from ..nn.losses import CrossEntropy, Examples
from ..nn.network import Network
from ..nn.objectives import Objective, Supervised
from . import given
from .architecture import Architecture
from .estimator import Estimator, softmax
from .features import Encoder
from .ranking import best_targets
from .sampling import Links, Sampler, Thinner
from .saving import State, require

PRIOR, MOST_DECAY = 0.5, 1e-3  # weight_decay="auto" is PRIOR / edges
BATCH = 2**16  # pairs scored at a time


@dataclass(eq=False, repr=False)
class LinkPredictor(Estimator):
    """MagNet, or one of the models it generalises, trained to say which edges exist and which way they point.

    The classes of a pair (u, v) are those of `split_links`; in every task, 1 means u → v. `docs/links.md` describes
    every setting.

    >>> from magnet_ref import dsbm, split_links
    >>> split = split_links(dsbm(200, density=0.2)[0], "direction")
    >>> model = LinkPredictor("direction", conv="magnet", q=0.25, backend="numpy").fit(split.graph, val=split.val)
    >>> model.score(split.graph, None, *split.test) > 0.8
    True
    """

    SCORES = ("accuracy", "auc", "hits@100", "mrr")

    task: str = "existence"
    head: str = field(default="hermitian", kw_only=True)
    order: int = field(default=2, kw_only=True)
    layers: int = field(default=1, kw_only=True)
    hidden: int = field(default=64, kw_only=True)

    def fit(self, A: Any, X: Any = None, train: Any = None, val: Any = None) -> Self:
        """Train on the graph A, keeping the weights and the "auto" settings that do best on `val`.

        `train` and `val` are each (pairs, labels). Without `train`, every epoch hides new edges of A and predicts
        them. Without `val`, a fifth of `train` validates, or else a tenth of A's links. Links in `val` are taken
        out of A for the fit.
        """
        seed = self._check()
        data = given.for_fit(A, X, self.self_loops)
        A, X, rng = data.A, data.X, np.random.default_rng([seed, 0])
        train, val = hold_out(A, self.task, train, val, rng)
        A = without(A, val.pairs)
        products = 4 * int(self.hidden) * (A.nnz if train is None else len(train.pairs))  # [Re, Im], twice
        memory.require(products * np.dtype(self.dtype).itemsize, "scoring every training pair", "lower hidden")
        task = LinkTask(get_backend(self.backend), self, A, train, val, seed)
        # The loss is a mean over edges, so a fixed decay would hold the node vectors of a large graph at zero.
        decay = min(PRIOR / max(A.nnz, 1), MOST_DECAY)
        self._search(A, X, task, np.arange(len(TASKS[self.task])), self.head, decay, seed)
        self.task_ = self.task
        given.remember(self, data, knows_nodes=self.architecture_.node_vectors)
        return self

    def _state(self) -> State:
        return {"task": self.task_}

    def _restore(self, state: State) -> None:
        self.task_ = checks.choice("task", state["task"], TASKS)
        checks.choice("head", self.architecture_.head, ["hermitian", "linear"])
        require(self.classes_.tolist() == list(range(len(TASKS[self.task_]))), "the classes do not fit the task")

    def predict_proba(self, A: Any, X: Any, pairs: Any) -> np.ndarray:
        """The probability of each class for each of `pairs` [m, 2], given the graph A. Column 1 is P(u → v)."""
        network, Z = self._forward(A, X)
        ops, pairs = network.ops, checked_pairs("pairs", pairs, len(Z))
        out = np.empty((len(pairs), len(self.classes_)))
        for start in range(0, len(pairs), BATCH):
            logits, _ = network.outputs(Z, ops.asarray(pairs[start : start + BATCH], np.int32))
            out[start : start + BATCH] = softmax(ops.to_numpy(logits))
        return out

    def predict(self, A: Any, X: Any, pairs: Any) -> np.ndarray:
        """The likeliest class of each pair."""
        return self.predict_proba(A, X, pairs).argmax(axis=1)

    def evaluate(self, A: Any, X: Any, pairs: Any, labels: Any) -> dict[str, float]:
        """The accuracy on labelled pairs, and how well P(u → v) ranks class 1 above the rest."""
        probabilities = self.predict_proba(A, X, pairs)
        labels = checked_examples("pairs and labels", (pairs, labels), np.shape(A)[0], self.task_).labels
        ranking = labels == 1, probabilities[:, 1]
        ranks = metrics.auc(*ranking), metrics.hits_at_k(*ranking, 100), metrics.mrr(*ranking)
        return dict(zip(self.SCORES, [metrics.accuracy(labels, probabilities.argmax(axis=1)), *ranks], strict=True))

    def score(self, A: Any, X: Any, pairs: Any, labels: Any) -> float:
        """The accuracy on labelled pairs."""
        predicted = self.predict(A, X, pairs)
        labels = checked_examples("pairs and labels", (pairs, labels), np.shape(A)[0], self.task_).labels
        return metrics.accuracy(labels, predicted)

    def recommend(self, A: Any, X: Any = None, sources: Any = None, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """For each of `sources`, or of all nodes, the k likeliest new targets and their P(u → v), best first.

        A target is never the source or one that it has already. Where fewer than k are left, the row ends in
        targets of −1 with scores of NaN.
        """
        network, Z = self._forward(A, X)
        if self.task_ == "direction":
            raise ValueError(
                "a direction model cannot say whether a link exists; fit with task='existence' to recommend"
            )
        sources, k = checked_sources(sources, len(Z)), checks.integer("k", k, 1)
        return best_targets(network, Z, checks.adjacency(A), sources, k)

    def _check(self) -> int:
        checks.choice("task", self.task, TASKS)
        checks.choice("head", self.head, ["hermitian", "linear"])
        return super()._check()


class LinkTask:
    """The loss on pairs of nodes: on fixed ones, or on those that a `Sampler` draws."""

    order: np.ndarray | None = None
    monitor = "loss"

    def __init__(
        self,
        ops: Backend,
        model: LinkPredictor,
        A: sp.csr_array,
        train: LabelledPairs | None,
        val: LabelledPairs,
        seed: int,
    ) -> None:
        def on_backend(part: LabelledPairs) -> Examples:
            weights = np.full(len(part.labels), 1 / len(part.labels), model.dtype)
            return Examples(ops.asarray(part.pairs, np.int32), ops.asarray(part.labels, np.int32), ops.asarray(weights))

        self.ops, self.A, self.task, self.dropout, self.seed = ops, A, model.task, model.dropout, seed
        self.train, self.val = train and on_backend(train), on_backend(val)

    def objective(
        self, architecture: Architecture, network: Network, polar: Polar, encoder: Encoder, X: Input
    ) -> Objective:
        whole = network.on(polar, X)
        if self.train is not None:
            return Supervised(network, whole, CrossEntropy(), self.train, self.val, self.dropout)

        if encoder.from_degrees:
            X = X._replace(dense=X.dense.copy())
        thinned = network.on(polar, X, mutable=True)
        rng = np.random.default_rng([self.seed, 2])
        links = Links(architecture.weighed(self.A), self.task, rng)
        thinner = Thinner(thinned, architecture, polar.magnitude, encoder, links)
        sampler = Sampler(self.ops, self.task, links, thinner, rng)
        drawn = Examples(sampler.pairs, sampler.labels, sampler.weights)
        return Supervised(network, whole, CrossEntropy(), drawn, self.val, self.dropout, thinned, sampler.resample)
