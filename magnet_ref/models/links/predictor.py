"""Link prediction."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ... import checks, metrics
from ...backends import get_backend, gpu_memory, to_host
from ...data import ids, leaks
from ...data.pairs import checked_examples, hold_out
from ...data.splits import TASKS, LabelledPairs, without
from .. import given
from ..estimator import Estimator, fitted_architecture, given_architecture, plain
from ..given import ForFit, ForModel
from ..saving import State, require
from . import link_search
from .link_scoring import HITS, MISSING, Applied, can_recommend, link_scores
from .ranking import EDGE
from .walk_fitting import WalkSettings, fit_walk_head
from .walk_head import WalkHead

HEADS = ("auto", "walks", "hermitian", "linear")
TOP = 10
ONE_SIDED = 0.1  # what "auto" means where no given `val` shows how links go missing


class LearnedOfLinks:
    """What `fit` finds beyond the network. It is declared apart, so that it is no argument of the constructor."""

    task_: str
    walk_head_: WalkHead | None = None


@dataclass(eq=False, repr=False)
class LinkPredictor(Estimator, LearnedOfLinks):
    """MagNet, or one of the models it generalises, trained to say which edges exist, which way, or of which sign.

    Parameters
    ----------
    task : {"existence", "direction", "three_class", "sign"}
        The classes of a pair (u, v) are those of `split_links`. Class 1 is u → v, or for "sign" a positive edge.
    head : {"auto", "walks", "hermitian", "linear"}
        What scores a pair. "linear" is the paper's, on z_u beside z_v. "hermitian" reads z_u ⊙ conj(z_v). "walks"
        blends that with the pair's own entries in the powers of the magnetic matrix. "auto" is "walks", or
        "hermitian" if `fit` is given training pairs.
    one_sided : float or "auto"
        For the walk head, the share of the missing two-way links that still have one of their edges: 0 if links go
        missing whole, and 1 if edges do singly. "auto" is whichever holds for `val`, or without `val` 0.1.
    {settings}

    Attributes
    ----------
    task_, head_ : str
        The task and the head that were fitted.
    walk_head_ : WalkHead or None
        The scorer of walks, and how it is blended with the network.
    {attributes}

    Examples
    --------
    >>> from magnet_ref import dsbm, split_links
    >>> split = split_links(dsbm(200, density=0.2)[0], "direction")
    >>> model = LinkPredictor("direction", epochs=20, backend="numpy").fit(split.graph, val=split.val)
    >>> model.score(split.graph, None, *split.test) > 0.8
    True
    """

    task: str = "existence"
    head: str = field(default="auto", kw_only=True)
    one_sided: float | str = field(default="auto", kw_only=True)
    order: int = field(default=2, kw_only=True)
    layers: int = field(default=1, kw_only=True)
    hidden: int = field(default=64, kw_only=True)

    @property
    def SCORES(self) -> tuple[str, ...]:
        """The keys of `evaluate` by which `tune` can rank."""
        own = {"sign": ["macro_f1"], "direction": []}.get(self.task, [f"recall@{TOP}", f"precision@{TOP}"])
        return ("accuracy", "auc", f"hits@{HITS}", "mrr", *own)

    @property
    def head_(self) -> str:
        head = fitted_architecture(self).head
        return "walks" if self.walk_head_ else head

    @gpu_memory()
    def fit(self, A: object, X: object = None, train: object = None, val: object = None) -> Self:
        """Train on a graph, keeping the weights and the "auto" settings that do best on validation pairs.

        Parameters
        ----------
        A : matrix [n, n] or graph
            `A[u, v]` is the weight of the edge u → v. The pairs of `val` are taken out of it, if they are still there.
        X : array, table or None
            A row of features for each node.
        train : (pairs [m, 2], labels [m]), optional
            Fixed pairs to learn from. Without them, training hides edges of A and predicts those.
        val : (pairs [m, 2], labels [m]), optional
            By default a fifth of `train`, or else a tenth of A's links.

        Returns
        -------
        self
        """
        seed = self._check()
        if self.head == "walks" and train is not None:
            raise ValueError("head='walks' learns from edges that it hides itself; leave out train, or head")
        with_walks = self.head in ("auto", "walks") and train is None
        one_sided = ONE_SIDED if self.one_sided == "auto" and val is None else self.one_sided
        data = given.for_fit(A, X, self.self_loops)
        train, val = hold_out(data.A, self.task, train, val, np.random.default_rng([seed, 0]), data.nodes)
        ops = get_backend(self.backend)

        architecture = given_architecture(self, "linear" if self.head == "linear" else "hermitian")
        search = link_search.LinkSearch(ops, plain(self), self.task, data.A, data.X, train, val, with_walks, seed)
        best, self.trials_ = search.best(architecture)
        del search
        self.architecture_, self.encoder_, self.weights_, self.history_ = best
        self.classes_ = np.arange(len(TASKS[self.task]))
        self.task_ = self.task
        self.walk_head_ = None
        given.remember(self, data, knows_nodes=self.architecture_.node_vectors)

        try:
            if with_walks and not self.history_.interrupted:
                self.walk_head_ = self._fit_walks(data, val, one_sided, seed)
        except KeyboardInterrupt:
            self.history_.interrupted = True
        if self.history_.interrupted:
            warnings.warn("training was interrupted; the model keeps the best weights so far", stacklevel=3)
        return self

    def predict_proba(self, A: object, X: object, pairs: object) -> np.ndarray:
        """The probability of each class for each pair, given the graph.

        Edges, reversed edges and unlinked pairs are taken to be equally common, as they are in `split_links`.
        Signs are taken to be as common as in the fitted graph.

        Parameters
        ----------
        A : matrix [n, n] or graph
        X : array, table or None
            Features of the kind that `fit` was given.
        pairs : [m, 2]
            Rows (u, v) of ids, or of row numbers if A has no ids.

        Returns
        -------
        array [m, classes]
            Column 1 is P(u → v), or for "sign" P(positive) given that the edge exists.
        """
        data = self._given(A, X)
        return self._apply(data).probabilities(ids.pairs("pairs", pairs, data.nodes))

    def predict(self, A: object, X: object, pairs: object) -> np.ndarray:
        """The likeliest class [m] of each pair. The parameters are those of `predict_proba`."""
        return self.predict_proba(A, X, pairs).argmax(axis=1)

    def score(self, A: object, X: object, pairs: object, labels: object) -> float:
        """The accuracy on held-out pairs. The parameters are those of `evaluate`."""
        applied, examples = self._tested(A, X, pairs, labels)
        return metrics.accuracy(examples.labels, applied.probabilities(examples.pairs).argmax(axis=1))

    def evaluate(self, A: object, X: object, pairs: object, labels: object) -> dict[str, float]:
        """The scores on held-out pairs. Their edges are first taken out of A, if they are still in it.

        Parameters
        ----------
        A, X, pairs
            As for `predict_proba`.
        labels : [m]
            The class of each pair.

        Returns
        -------
        dict
            "accuracy", and the "auc", "hits@100" and "mrr" of class 1 against the rest. For "sign", also "macro_f1".
            For a model that can recommend, also the "recall@10" and "precision@10" of `evaluate_recommendations`, and
            the best heuristic's as "heuristic_recall@10" and "heuristic_precision@10".
        """
        applied, examples = self._tested(A, X, pairs, labels)
        scores = link_scores(examples.labels, applied.probabilities(examples.pairs), self.task_)
        edges = examples.pairs[examples.labels == EDGE]
        if can_recommend(self.task_) and len(edges):
            found = applied.recall(edges, TOP)
            for key in ("recall", "precision", "heuristic_recall", "heuristic_precision"):
                scores[f"{key}@{TOP}"] = found[key]
        return scores

    def evaluate_recommendations(
        self, A: object, X: object, pairs: object, labels: object, k: int = TOP
    ) -> dict[str, Any]:
        """How many held-out edges `recommend` finds, beside the best of three heuristics on the same sources.

        The sources are those of the pairs labelled 1, or on a large graph a fixed sample of up to 2,000 of them.

        Parameters
        ----------
        A, X, pairs, labels
            As for `evaluate`.
        k : int
            The number of targets for each source.

        Returns
        -------
        dict
            "recall", the mean share of a source's held-out edges that is among its k targets; "precision", the share of
            the targets that are such edges; "mean_chance", the mean of what `recommend` says of them; the name of the
            "heuristic" with the best recall, and "heuristic_recall" and "heuristic_precision"; the same for all
            three as "heuristics"; and how many "sources".
        """
        self._require_existence()
        applied, examples = self._tested(A, X, pairs, labels)
        return applied.recall(examples.pairs[examples.labels == EDGE], checks.integer("k", k, 1))

    def recommend(
        self, A: object, X: object = None, sources: object = None, k: int = TOP, missing: float = MISSING
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest new targets of each source, exactly and best first.

        Parameters
        ----------
        A, X
            As for `predict_proba`.
        sources : node, nodes or mask, optional
            By default, every node.
        k : int
            The number of targets for each source.
        missing : float
            The share of the true links that A is taken to lack, at random. It scales the chances.

        Returns
        -------
        targets : array [sources, k]
            Never the source, or a target that it has. Where too few are left, a row ends in −1, or among ids in None.
        chances : array [sources, k]
            That each is a missing edge, or NaN. The heads other than "walks" give `predict_proba`'s numbers instead.
        """
        self._require_existence()
        k = checks.integer("k", k, 1)
        if not checks.number("missing", missing, below=1):
            raise ValueError("missing must be above 0; it is the share of the true links that A lacks")
        data = self._given(A, X)
        rows = ids.sources(sources, data.nodes)
        targets, chances = self._apply(data).recommend(rows, k, missing)
        return data.nodes.ids_of(targets), chances

    def _fit_walks(self, data: ForFit, val: LabelledPairs, one_sided: float | str, seed: int) -> WalkHead:
        A = without(data.A, val.pairs, self.task)
        applied = self._apply(ForModel(A, data.nodes, data.X, fitted_rows=np.arange(data.nodes.count)))
        settings = WalkSettings(self.task, one_sided, int(self.epochs), self.architecture_.dtype, self.progress)
        rng = np.random.default_rng([seed, 4])
        return fit_walk_head(applied.network.ops, applied.A, val, applied.network_logits, settings, rng)

    def _apply(self, data: ForModel) -> Applied:
        network, Z = self._forward(data)
        A = self.architecture_.weighed(sp.csr_array(to_host(data.A)))
        walks = self.walk_head_.on(network.ops, A) if self.walk_head_ else None
        return Applied(self.task_, A, network, Z, walks, self.progress)

    def _tested(self, A: object, X: object, pairs: object, labels: object) -> tuple[Applied, LabelledPairs]:
        """The model on the graph without these pairs, and the pairs as rows."""
        data = self._given(A, X)
        examples = checked_examples("pairs and labels", (pairs, labels), data.nodes, self.task_)
        unseen = without(sp.csr_array(to_host(data.A)), examples.pairs, self.task_)
        edges = examples.pairs if self.task_ == "sign" else examples.pairs[examples.labels == EDGE]
        if data.X is not None and (leaky := leaks.counts_held_out(to_host(data.X), unseen, edges)).any():
            warnings.warn(
                f"X gives the held-out links away: its columns {checks.a_few(np.flatnonzero(leaky))} count them, as "
                "degrees do. Compute such columns from the training graph, or leave them out",
                stacklevel=3,
            )
        return self._apply(data if unseen.nnz == data.A.nnz else replace(data, A=unseen)), examples

    def _require_existence(self) -> None:
        fitted_architecture(self)
        if not can_recommend(self.task_):
            raise ValueError(
                f"a {self.task_} model cannot say whether a link exists; fit with task='existence' to recommend"
            )

    def _check(self) -> int:
        checks.choice("task", self.task, TASKS)
        checks.choice("head", self.head, HEADS)
        if self.one_sided != "auto" and checks.number('one_sided, if it is not "auto",', self.one_sided) > 1:
            raise ValueError(f"one_sided is a share, so it must be at most 1, not {self.one_sided}")
        return super()._check()

    def _state(self) -> State:
        return {"task": self.task_, "walk_head": self.walk_head_ and vars(self.walk_head_)}

    def _restore(self, state: State) -> None:
        self.task_ = checks.choice("task", state["task"], TASKS)
        checks.choice("head", self.architecture_.head, ["hermitian", "linear"])
        require(self.classes_.tolist() == list(range(len(TASKS[self.task_]))), "the classes do not fit the task")
        self.walk_head_ = WalkHead(**state["walk_head"]) if state.get("walk_head") else None
        if self.walk_head_:
            self.walk_head_.check(len(self.classes_), self.architecture_.dtype)
