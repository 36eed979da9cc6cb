"""A seeded search over an estimator's settings, here or on any `concurrent.futures.Executor`."""

import math
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import get_backend
from ..data import labels, pairs, tables
from ..nn.training import Diverged
from . import given
from .estimator import checked_seed
from .features import Features
from .given import ForFit
from .links.predictor import LinkPredictor
from .nodes import candidates, folds
from .nodes.candidates import Settings
from .nodes.classifier import NodeClassifier, is_search
from .space import Space
from .work import Progress

TRIALS = 40

Model = NodeClassifier | LinkPredictor
Scores = dict[str, float]


@dataclass
class Search:
    """What `tune` found. Printing it shows the table of trials.

    Attributes
    ----------
    best_ : NodeClassifier or LinkPredictor
        Fitted with the best settings.
    best_params_ : dict
    trials_ : list of dict
        The settings and the mean validation scores of each trial, best first.

    Examples
    --------
    >>> print(Search(None, {"q": 0.25}, [{"q": 0.25, "val_loss": 0.5}, {"q": 0, "val_loss": 1.1}]))
       q  val_loss
    0.25       0.5
       0       1.1
    """

    best_: Any
    best_params_: Settings
    trials_: list[dict[str, Any]]

    def __str__(self) -> str:
        names = list(self.trials_[0])
        cells = [[f"{x:.4g}" if isinstance(x, float) else str(x) for x in map(row.get, names)] for row in self.trials_]
        widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in [names, *cells])


class Job(NamedTuple):
    """Everything that a worker needs for any trial."""

    model: Model
    A: sp.csr_array
    X: Features
    y: np.ndarray
    folds: list[tuple[Any, Any]]  # (train, val), as rows


def tune(
    model: Model,
    A: Any,
    X: Any = None,
    y: Any = None,
    train: Any = None,
    val: Any = None,
    *,
    cv: int | None = None,
    space: Mapping[str, Sequence[Any]] | Space | None = None,
    trials: int = TRIALS,
    scoring: str | None = None,
    refit: bool = False,
    executor: Any = None,
) -> Search:
    """Try many settings on held-out data, and fit a copy of `model` with the best.

    Parameters
    ----------
    model : NodeClassifier or LinkPredictor
        It is left unchanged. Its `rng` seeds the whole search.
    A, X, y, train, val
        As for its `fit`. Links have no `y`.
    cv : int, optional
        In place of `val`, score on so many folds of the training nodes, or for links on so many random hold-outs.
        Without either, under 500 node labels get five folds.
    space : dict, optional
        A list of values for each setting. By default that of `docs/tuning.md`, less the settings that `model` changes.
    trials : int
        The most settings to try.
    scoring : str, optional
        "val_loss", or a key of `model.evaluate`. By default the loss for links, and for nodes the accuracy, balanced
        if their `class_weight` is.
    refit : bool
        For nodes, whether the best model learns from the labels of `val` too.
    executor : Executor or Dask Client, optional
        Runs trials side by side. It never changes the result.

    Returns
    -------
    Search

    Examples
    --------
    >>> from magnet_ref import dsbm
    >>> A, y = dsbm(200, clusters=3, density=0.3)
    >>> model = NodeClassifier("magnet", epochs=30, backend="numpy")
    >>> tune(model, A, np.ones((200, 1)), y, val=range(0, 200, 4), space={"q": [0, 0.25]}).best_params_
    {'q': 0.25}
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a NodeClassifier() or a LinkPredictor(), not {model!r}")
    seed = checked_seed(model)
    trials = checks.integer("trials", trials, 1)
    executor = checked_executor(executor)
    if isinstance(model, LinkPredictor) and y is not None:
        raise ValueError("y is for node labels; give a LinkPredictor its labelled pairs as train= and val=")
    if isinstance(model, LinkPredictor) and refit:
        raise ValueError("refit is for node labels; leave it out for a LinkPredictor")
    if cv is not None and val is not None:
        raise ValueError("give either val or cv, not both; for cv over all the labelled nodes, put them all in train")

    model = replace(model, rng=model.rng if isinstance(model.rng, Integral) else seed)
    with warnings.catch_warnings(action="ignore", category=tables.ColumnsLeftOut):  # the last fit says it
        known = {"y": y, "train": train, "val": val} if isinstance(model, NodeClassifier) else {}
        data = given.for_fit(A, X, model.self_loops, **known)
    if not isinstance(space, Space):
        space = Space.default(model, data.A, data.X is not None) if space is None else Space.given(model, space)
    model, scoring = with_scoring(model, scoring)

    rng = np.random.default_rng([seed, 3])
    count = None if cv is None else checks.integer("cv", cv, 2)
    parts: list[tuple[Any, Any]]
    if isinstance(model, NodeClassifier):
        parts = node_folds(data, count, rng)
    else:
        parts = [pairs.hold_out(data.A, model.task, train, val, rng, data.nodes) for _ in range(count or 1)]
    job = Job(replace(model, progress=False), data.A, data.X, data.y, parts)
    with Progress("tuning", "trial", model.progress, min(trials, space.size)) as progress:
        ranked = ranked_trials(job, space, trials, scoring, rng, executor, progress)

    best_settings, _ = ranked[0]
    best = configured(model, best_settings, data.X is not None)
    if isinstance(best, LinkPredictor):
        best.fit(A, X, train, val)
    elif refit:
        rows = data.train if data.val is None else np.union1d(data.train, data.val)
        best.fit(A, X, y, train=data.nodes.ids_of(rows), val=[])
    else:
        best.fit(A, X, y, train, val)
    return Search(best, best_settings, [settings | scores for settings, scores in ranked])


def with_scoring(model: Model, scoring: str | None) -> tuple[Model, str]:
    """Settle the score that ranks the trials, and have each fit keep its best epoch by that score where it can."""
    if isinstance(model, LinkPredictor):
        default = "val_loss"
    elif model.class_weight == "balanced":
        default = "balanced_accuracy"
    else:
        default = "accuracy"
    scoring = checks.choice("scoring", default if scoring is None else scoring, ["val_loss", *model.SCORES])
    if isinstance(model, NodeClassifier) and scoring == default and model.monitor == "auto":
        model = replace(model, monitor="accuracy")
    return model, scoring


def node_folds(data: ForFit, count: int | None, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """The (train, val) of each fold, the same for every trial."""
    if data.val is not None and len(data.val):
        return [(data.train, data.val)]
    fold_of = labels.folds(data.y[data.train], count or folds.FOLDS, rng)
    filled = fold_of.max(initial=-1) + 1
    if filled < (count or 1):
        raise ValueError(f"{count or folds.FOLDS} is more folds than the {len(data.train)} training nodes can fill")
    used = 1 if count is None and len(data.train) >= folds.MANY_LABELS else filled
    return [(data.train[fold_of != i], data.train[fold_of == i]) for i in range(used)]


def ranked_trials(
    job: Job,
    space: Space,
    trials: int,
    scoring: str,
    rng: np.random.Generator,
    executor: Executor | None,
    progress: Progress,
) -> list[tuple[Settings, Scores]]:
    """The settings and the scores of every trial, best first."""

    def badness(row: tuple[Settings, Scores]) -> tuple[float, float]:
        _, scores = row
        return 0 if scoring == "val_loss" else -scores.get(scoring, -math.inf), scores["val_loss"]

    shared = share(job, executor)
    ranked: list[tuple[Settings, Scores]] = []
    tried: list[Settings] = []
    for batch in space.batches(tried, min(trials, space.size), rng):
        arguments = [shared] * len(batch), [executor is not None] * len(batch), batch
        results = executor.map(trial, *arguments) if executor else map(trial, *arguments)
        for settings, scores in zip(batch, results, strict=True):
            ranked.append((settings, scores))
            progress.advance()
        ranked.sort(key=badness)
        tried[:] = [settings for settings, _ in ranked]
    return ranked


def configured(model: Model, settings: Settings, has_features: bool) -> Model:
    """A copy with these settings. If it is one network for nodes, it is made a search among that one.

    That does not trust a few labels to say when to stop, and it calibrates the probabilities.
    """
    model = replace(model, **settings)
    if isinstance(model, LinkPredictor) or is_search(model):
        return model
    return replace(model, **candidates.single(model.get_params(), has_features)).set_params(search=True)


def trial(job: Job, one_thread: bool, settings: Settings) -> Scores:
    """The mean validation scores of these settings. An executor's workers already fill the cores."""
    model = configured(job.model, settings, job.X is not None)
    if one_thread:
        model.backend = get_backend(model.backend, threads=1)
    try:
        scores = [fold_scores(model, job, train, val) for train, val in job.folds]
    except Diverged:
        return {"val_loss": math.inf}
    return {name: float(np.mean([fold[name] for fold in scores])) for name in scores[0]}


def fold_scores(model: Model, job: Job, train: Any, val: Any) -> Scores:
    """Fit on one fold, and score on it. A node classifier's network is judged by itself."""
    if isinstance(model, NodeClassifier):
        fitted: Model = replace(model, blend=False).fit(job.A, job.X, job.y, train, val)
        loss = min(each.val_loss for each in fitted.trials_)
        answers = job.y, val
    else:
        fitted = model.fit(job.A, job.X, train, val)
        loss = fitted.history_.val_loss[fitted.history_.best_epoch]
        answers = val
    if fitted.history_.interrupted:
        raise KeyboardInterrupt
    return {"val_loss": loss} | fitted.evaluate(job.A, job.X, *answers)


def checked_executor(executor: Any) -> Executor | None:
    """An `Executor`, from one or from a Dask client."""
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor()
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}")
    return executor


def share(job: Job, executor: Executor | None) -> Any:
    """On Dask, a task whose result is `job`: workers keep it between trials, and it outlives the loss of any."""
    if type(executor).__name__ != "ClientExecutor":
        return job
    return executor._client.submit(Carrier(job), pure=False)  # type: ignore[union-attr]


@dataclass
class Carrier:
    """Keeps Dask from searching the job for tasks."""

    job: Job

    def __call__(self) -> Job:
        return self.job
