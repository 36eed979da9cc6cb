"""Deciding the "auto" settings: train each candidate from one seed, and keep the best on validation data."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import scipy.sparse as sp

from ..nn.parameters import Weights
from ..nn.training import History
from .architecture import Architecture
from .features import Encoder

CHARGES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25)  # what q="auto" tries
FEW_CHARGES = (0.0, 0.125, 0.25)  # and on a large graph
LINK_CHARGES = (0.05, 0.15)  # and for links; at 0, u → v and v → u would score alike
LARGE_NODES, LARGE_EDGES = 10_000, 500_000


class Trial(NamedTuple):
    """One candidate, and its scores at its best epoch."""

    conv: str
    q: float
    edge_weights: str
    node_vectors: bool
    val_loss: float
    val_accuracy: float
    epochs: int
    inputs: str = "features"  # for nodes, what the network reads
    folds: int = 1  # how many it was scored on


class Run(NamedTuple):
    """A trained network."""

    architecture: Architecture
    encoder: Encoder
    weights: Weights
    history: History

    @property
    def badness(self) -> tuple[float, float]:
        return self.history.badness(self.history.best_epoch)

    @property
    def trial(self) -> Trial:
        settings, history = self.architecture, self.history
        scores = history.val_loss[history.best_epoch], history.val_accuracy[history.best_epoch], len(history.val_loss)
        return Trial(str(settings.conv), float(settings.q), settings.edge_weights, settings.node_vectors, *scores)


def is_large(A: sp.csr_array) -> bool:
    return A.shape[0] >= LARGE_NODES or A.nnz >= LARGE_EDGES


def is_weighted(A: sp.csr_array) -> bool:
    """Whether the weights differ in size."""
    sizes = abs(A.data)
    return bool(A.nnz and sizes.min() < sizes.max())


def automatic_options(A: sp.csr_array, X: Any, head: str) -> dict[str, Any]:
    """What "auto" may mean for each setting. The first ones, which the features depend on, vary slowest."""
    return {
        "edge_weights": ["keep", "ignore"] if is_weighted(A) else ["keep"],
        "node_vectors": [False, True] if X is None else [False],
        "conv": ["magnet", "magnet-gcn"],
        "q": LINK_CHARGES if head == "hermitian" else FEW_CHARGES if is_large(A) else CHARGES,
    }


def candidates(given: Architecture, A: sp.csr_array, X: Any) -> list[Architecture]:
    """Every combination of the settings that are "auto" in `given`. A given `conv` and `q` leave exactly one."""
    if given.conv != "auto" and not given.operator.magnetic:
        given = given._replace(q=0.0)
    options = automatic_options(A, X, given.head)
    if "auto" not in (given.conv, given.q):
        options |= {"edge_weights": ["keep"], "node_vectors": [X is None and given.head != "node"]}
    options = {name: values for name, values in options.items() if getattr(given, name) == "auto"}
    return [
        given._replace(**dict(zip(options, values, strict=True))) for values in itertools.product(*options.values())
    ]


def select(
    run: Callable[[Architecture, int], Run], choices: list[Architecture], large: bool, epochs: int, patience: int | None
) -> tuple[Run, list[Trial]]:
    """The run that does best on validation data, and every candidate's scores. Ctrl-C ends the search early.

    On a `large` graph the candidates share the epochs of about two fits, and only the best is then trained in full.
    """
    budget, trials, best = epochs, [], None
    if large and len(choices) > 2:
        budget = min(2 * min(epochs, 2 * (patience or epochs)) // len(choices) + 1, epochs)
    try:
        for choice in choices:
            latest = run(choice, budget)
            trials.append(latest.trial)
            if best is None or latest.badness < best.badness:
                best, winner = latest, choice
            if latest.history.interrupted:
                raise KeyboardInterrupt
        assert best
        if best.trial.epochs == budget < epochs:
            latest = run(winner, epochs)
            best = min(latest, best, key=lambda run: run.badness)
            best.history.interrupted = latest.history.interrupted
    except KeyboardInterrupt:
        if best is None:
            raise
        best.history.interrupted = True
    return best, trials
