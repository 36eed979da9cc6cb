"""A fitted link model at work on one graph: probabilities, recommendations, and how good they are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from ... import metrics
from ...backends import Array, Backend, gpu_memory
from ...data.splits import TASKS, with_reverses
from ...nn.network import Network
from ..work import Progress
from . import ranking
from .heuristics import heuristics
from .ranking import EDGE
from .walk_head import PairScorer

BATCH = 2**16  # pairs that the network scores at a time
WALK_BATCH = 2**18  # and the walk head
MISSING = 0.2  # the share of its edges that a graph is taken to lack: as many as `split_links` holds out
SURE = 10  # log-odds beyond which a chance is 1 in any case
HITS = 100
MOST_SOURCES = 2000  # on which recommendations are tested
FEWEST_SOURCES = 200
TESTED_PAIRS = 2 * 10**8  # sources × nodes, between those limits


def can_recommend(task: str) -> bool:
    """Whether the task has a class for pairs with no link."""
    return "unlinked" in TASKS[task]


def link_scores(labels: np.ndarray, probabilities: np.ndarray, task: str) -> dict[str, float]:
    """The scores of `evaluate` that need only the probabilities. Ranking needs class 1 and some other."""
    predicted = probabilities.argmax(axis=1)
    scores = {"accuracy": metrics.accuracy(labels, predicted)}
    is_edge = labels == EDGE
    if is_edge.any() and not is_edge.all():
        scores["auc"] = metrics.auc(is_edge, probabilities[:, EDGE])
        scores[f"hits@{HITS}"] = metrics.hits_at_k(is_edge, probabilities[:, EDGE], HITS)
        scores["mrr"] = metrics.mrr(is_edge, probabilities[:, EDGE])
    if task == "sign":
        scores["macro_f1"] = metrics.macro_f1(labels, predicted)
    return scores


@dataclass(frozen=True, eq=False)
class Applied:
    """A fitted model on one graph, whose nodes go by row."""

    task: str
    A: sp.csr_array
    network: Network
    Z: Array  # the last layer's output
    walks: PairScorer | None
    progress: bool

    def network_logits(self, pairs: np.ndarray) -> np.ndarray:
        """MagNet's own logits, [m, classes]."""
        ops = self.network.ops
        logits = np.empty((len(pairs), len(TASKS[self.task])), self.Z.dtype)
        for start in range(0, len(pairs), BATCH):
            outputs, _ = self.network.outputs(self.Z, ops.asarray(pairs[start : start + BATCH], np.int32))
            logits[start : start + BATCH] = ops.to_numpy(outputs)[:, 0]
        return logits

    def probabilities(self, pairs: np.ndarray) -> np.ndarray:
        """Each class's, [m, classes]."""
        logits = self.network_logits(pairs)
        if self.walks:
            by_source = np.argsort(pairs[:, 0], kind="stable")
            starts = range(0, len(pairs), WALK_BATCH)
            with Progress("scoring pairs", "batch", self.progress and len(starts) > 1, len(starts)) as progress:
                for start in starts:
                    rows = by_source[start : start + WALK_BATCH]
                    logits[rows] = self.walks.logits(pairs[rows], logits[rows])
                    progress.advance()
        return softmax(logits.astype(np.float64), axis=1)  # in float64, so that sure ones can still be ranked

    @gpu_memory()
    def recommend(self, sources: np.ndarray, k: int, missing: float) -> tuple[np.ndarray, np.ndarray]:
        """The best targets and their chances, each [sources, k]."""
        shifts = np.zeros(len(TASKS[self.task]))
        if self.walks:  # unlinked pairs are not as common as missing edges, but this much more so
            log_missing_per_edge = math.log(missing / (1 - missing))
            shifts[TASKS[self.task].index("unlinked")] = -self.walks.head.log_prevalence - log_missing_per_edge
        scores, cost = ranking.edge_odds(self.network, self.Z, self.walks, shifts)
        targets, odds = ranking.best_targets(self.network.ops, scores, self.A, sources, k, self.progress, cost)

        # The missing edges were among the walk head's negatives, so its odds are missing edges for each pair without
        # an edge: already a chance. Taken as a Poisson rate, they stay nearly the same when small, and never pass 1.
        chances = -np.expm1(-np.exp(np.minimum(odds, SURE))) if self.walks else np.exp(-np.logaddexp(0, -odds))
        return targets, np.where(targets >= 0, chances, np.nan)

    def recall(self, edges: np.ndarray, k: int) -> dict[str, Any]:
        """What `evaluate_recommendations` returns, for these held-out edges."""
        if not len(edges):
            raise ValueError("no pair is labelled 1, so there is no edge to find; give some held-out edges")
        if self.task == "existence":
            edges = with_reverses(self.A, edges)
        sources = np.unique(edges[:, 0])
        most = min(max(TESTED_PAIRS // self.A.shape[0], FEWEST_SOURCES), MOST_SOURCES)
        if len(sources) > most:
            sources = np.sort(np.random.default_rng(0).choice(sources, most, replace=False))
            edges = edges[np.isin(edges[:, 0], sources)]

        def found(targets: np.ndarray) -> tuple[float, float]:
            return metrics.recall_at_k(edges, sources, targets), metrics.precision_at_k(edges, sources, targets)

        targets, chances = self.recommend(sources, k, MISSING)
        recall, precision = found(targets)
        untrained = {
            name: found(ranking.best_targets(Backend(), scores, self.A, sources, k, self.progress)[0])
            for name, scores in heuristics(self.A).items()
        }
        best = max(untrained, key=untrained.__getitem__)
        return {
            "recall": recall,
            "precision": precision,
            "mean_chance": float(np.nansum(chances) / chances.size),
            "heuristic": best,
            "heuristic_recall": untrained[best][0],
            "heuristic_precision": untrained[best][1],
            "heuristics": {name: {"recall": each[0], "precision": each[1]} for name, each in untrained.items()},
            "sources": len(sources),
        }
