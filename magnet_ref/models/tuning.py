"""A seeded search over an estimator's settings, here or on any `concurrent.futures.Executor`."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from .. import checks
from ..backends import get_backend
from ..data import labels, tables
from ..graphs import matrices
from ..nn.training import Diverged
from . import links
from .estimator import Estimator, checked_seed, given_architecture
from .given import checked_features
from .links import LinkPredictor
from .nodes import NodeClassifier
from .selection import automatic_options

SPACE: dict[str, Sequence[Any]] = {
    "conv": ("magnet", "magnet-gcn"),
    "order": (1, 2, 4),
    "layers": (2, 1),
    "q": (0.1, 0.0, 0.05, 0.15, 0.2, 0.25),
    "weight_decay": (0.0, 1e-4, 5e-4, 2e-3, 5e-3),
    "lr": (0.01, 0.03),
    "dropout": (0.5, 0.2, 0.8),
    "hidden": (32, 64),
}
SHAPE = ("conv", "order", "layers")  # the best of each depends on the others, so they are swept together
ROUNDS, PARENTS = 2, 4  # after the sweep, each trial redraws settings of one of the best few so far

Settings = dict[str, Any]


@dataclass
class Search:
    """What `tune` found. Printing it shows the table of trials."""

    best_: Any  # the estimator, fitted with the best settings
    best_params_: Settings
    trials_: list[dict[str, Any]]  # the settings and mean validation scores of each trial, best first

    def __str__(self) -> str:
        names = list(self.trials_[0])
        cells = [[f"{x:.4g}" if isinstance(x, float) else str(x) for x in map(row.get, names)] for row in self.trials_]
        widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in [names, *cells])


class Job(NamedTuple):
    """Everything that a worker needs for any trial."""

    model: Any
    A: Any
    X: Any
    y: Any
    folds: list[tuple[Any, Any]]  # (train, val)


def tune(
    model: NodeClassifier | LinkPredictor,
    A: Any,
    X: Any = None,
    y: Any = None,
    train: Any = None,
    val: Any = None,
    *,
    cv: int | None = None,
    space: Mapping[str, Sequence[Any]] | None = None,
    trials: int = 40,
    scoring: str | None = None,
    refit: bool = False,
    executor: Executor | None = None,
) -> Search:
    """Try up to `trials` settings from `space`, and fit a copy of `model` with the best. `model.rng` seeds it all.

    The data are as for `model.fit`. Trials are scored on `val`, or else over `cv` folds of the training nodes (for
    links, `cv` random hold-outs). `space` maps settings to their values; by default it is `SPACE`, less the settings
    that `model` changes. `scoring` is "val_loss" or a key of `model.evaluate`. By default it is the loss for
    links and the accuracy for nodes, balanced if their `class_weight` is. No `executor` changes the result.
    With `refit`, the best node classifier is trained again on the validation nodes too, for as many epochs.

    >>> from magnet_ref import dsbm
    >>> A, y = dsbm(200, clusters=3, density=0.3)
    >>> model = NodeClassifier("magnet", epochs=50, backend="numpy")
    >>> tune(model, A, np.ones((200, 1)), y, space={"q": [0, 0.25]}).best_params_
    {'q': 0.25}
    """
    if not isinstance(model, NodeClassifier | LinkPredictor):
        raise TypeError(f"model must be a NodeClassifier() or a LinkPredictor(), not {model!r}")
    seed, trials, checked = (
        checked_seed(model),
        checks.integer("trials", trials, 1),
        matrices.graph(A, model.self_loops),
    )
    names, X, rng = tables.names(X), checked_features(X, checked.shape[0]), np.random.default_rng([seed, 3])
    model = replace(model, rng=model.rng if isinstance(model.rng, Integral) else seed)
    space = checked_space(model, default_space(model, checked, X) if space is None else space)
    model, scoring = aimed(model, scoring)
    if refit and isinstance(model, LinkPredictor):
        raise ValueError("refit is for node labels; leave it out for a LinkPredictor")
    if cv is not None and val is not None:
        raise ValueError("give either val or cv, not both; for cv over all the labelled nodes, put them all in train")
    job = Job(replace(model, progress=False), checked, X, y, folds(model, checked, y, train, val, cv, rng))

    def badness(row: dict[str, Any]) -> tuple[float, float]:
        return 0 if scoring == "val_loss" else -row.get(scoring, -math.inf), row["val_loss"]

    rows: list[dict[str, Any]] = []
    trials, shared = min(trials, math.prod(map(len, space.values()))), share(job, executor)
    with tqdm(total=trials, desc="tune", unit="trial", leave=False, disable=None if model.progress else True) as bar:
        for batch in batches(space, rows, trials, rng):
            jobs, one_thread = [shared] * len(batch), [executor is not None] * len(batch)
            results = (executor.map if executor else map)(trial, jobs, one_thread, batch)
            for settings, scores in zip(batch, results, strict=True):
                rows.append(settings | scores)
                bar.update()
            rows.sort(key=badness)
    best = {name: rows[0][name] for name in space}
    model = fit(replace(model, **best), job, *((train, None) if cv else job.folds[0]))
    if refit:
        model = fit(replace(model, epochs=model.history_.best_epoch + 1), job, np.concatenate(job.folds[0]), [])
    model.feature_names_ = names
    return Search(model, best, rows)


def aimed(model: Any, scoring: str | None) -> tuple[Any, str]:
    """The model and the score. If that is the accuracy that a fit tracks, each fit keeps its most accurate epoch."""
    tracked = "val_loss"
    if isinstance(model, NodeClassifier):
        tracked = "balanced_accuracy" if model.class_weight == "balanced" else "accuracy"
    scoring = checks.choice("scoring", tracked if scoring is None else scoring, ["val_loss", *model.SCORES])
    return replace(model, monitor="accuracy") if scoring == tracked != "val_loss" else model, scoring


def default_space(model: Estimator, A: Any, X: Any) -> dict[str, Sequence[Any]]:
    """`SPACE`, starting from the estimator's own defaults, less the settings that `model` changes."""
    default, head = type(model)(), getattr(model, "head", "node")
    space = {name: values for name, values in automatic_options(A, X, head).items() if name not in SPACE} | SPACE
    for name in ("order", "layers", "hidden", "weight_decay"):
        space[name] = [getattr(default, name), *space[name]]
    if model.conv != "auto" and not given_architecture(model, head).operator.magnetic:
        del space["q"]
    elif head == "hermitian":  # at q = 0 it cannot tell an edge from its reverse
        space["q"] = [q for q in space["q"] if q]
    return {name: values for name, values in space.items() if getattr(model, name) == getattr(default, name)}


def checked_space(model: Estimator, space: Any) -> dict[str, list[Any]]:
    """The values to try of each setting, without repeats, and all valid."""
    result = {}
    for name, values in space.items():
        if isinstance(values, str) or not np.iterable(values) or not (values := list(values)):
            raise ValueError(f"space[{name!r}] must be a list of one or more values to try, not {values!r}")
        result[name] = [value for i, value in enumerate(values) if value not in values[:i]]
        for value in values:
            checked_seed(replace(model).set_params(**{name: value}))
    return result


def folds(model: Any, A: Any, y: Any, train: Any, val: Any, cv: int | None, rng: np.random.Generator) -> list[Any]:
    """The (train, val) of each fold, the same for every trial."""
    count = 1 if cv is None else checks.integer("cv", cv, 2)
    if isinstance(model, LinkPredictor):
        if y is not None:
            raise ValueError("y is for node labels; give a LinkPredictor its labelled pairs as train= and val=")
        return [links.hold_out(A, model.task, train, val, rng) for _ in range(count)]
    y = labels.as_labels(y, A.shape[0])
    if cv is None:
        return [labels.split(y, train, val, rng)]
    train = labels.labelled_set("train", train, y)
    fold = labels.folds(y[train], count, rng)
    if fold.max(initial=-1) + 1 < count:
        raise ValueError(f"cv={cv} is more folds than the {len(train)} training nodes can fill; lower cv")
    return [(train[fold != i], train[fold == i]) for i in range(count)]


def batches(
    space: dict[str, list[Any]], tried: list[Settings], trials: int, rng: np.random.Generator
) -> Iterator[list[Settings]]:
    """The settings to try next. Before it asks for more, the caller adds them to `tried` and puts the best first.

    The search starts from each setting's first value, sweeps one setting after another, and then varies the best.
    """
    groups = dict.fromkeys(SHAPE if name in SHAPE else (name,) for name in space or SHAPE)
    for group in groups:
        taken = [{name: row[name] for name in space} for row in tried]
        axes = [values if name in group else [taken[0][name] if taken else values[0]] for name, values in space.items()]
        sweep = (dict(zip(space, values, strict=True)) for values in itertools.product(*axes))
        yield [settings for settings in sweep if settings not in taken][: trials - len(tried)]
    for left in range(ROUNDS, 0, -1):
        yield variations(space, tried, math.ceil((trials - len(tried)) / left), rng)


def variations(
    space: dict[str, list[Any]], tried: list[Settings], count: int, rng: np.random.Generator
) -> list[Settings]:
    """`count` new settings, each one of the best of `tried` with some values redrawn."""
    batch: list[Settings] = []
    taken, chance = [{name: row[name] for name in space} for row in tried], 0.2
    while len(batch) < count:
        parent = taken[rng.integers(min(PARENTS, len(taken)))]
        settings = {
            name: values[rng.integers(len(values))] if rng.random() < chance else parent[name]
            for name, values in space.items()
        }
        if settings in taken or settings in batch:
            chance += 0.005  # look further afield
        else:
            batch.append(settings)
    return batch


def share(job: Job, executor: Executor | None) -> Any:
    """On Dask, a task whose result is `job`: each worker fetches it once, and it outlives the loss of any of them."""
    if type(executor).__name__ != "ClientExecutor":
        return job
    return executor._client.submit(Carrier(job), pure=False)  # type: ignore[union-attr]


@dataclass
class Carrier:
    """Keeps Dask from searching the job for tasks."""

    job: Job

    def __call__(self) -> Job:
        return self.job


def fit(model: Any, job: Job, train: Any, val: Any) -> Any:
    return model.fit(job.A, job.X, *([] if job.y is None else [job.y]), train=train, val=val)


def trial(job: Job, one_thread: bool, settings: Settings) -> dict[str, float]:
    """The mean validation scores of these settings. An executor's workers already fill the cores."""
    model, scores = replace(job.model, **settings), []
    model.backend = get_backend(model.backend, threads=1) if one_thread else model.backend
    for train, val in job.folds:
        try:
            history = fit(model, job, train, val).history_
        except Diverged:
            return {"val_loss": math.inf}
        if history.interrupted:
            raise KeyboardInterrupt
        data = (
            (links.without(job.A, val.pairs), job.X, *val)
            if job.y is None
            else (job.A, job.X, job.y, val if len(val) else train)
        )
        scores.append({"val_loss": history.val_loss[history.best_epoch]} | model.evaluate(*data))
    return {name: float(np.mean([fold[name] for fold in scores])) for name in scores[0]}
