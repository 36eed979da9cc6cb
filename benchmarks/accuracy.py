"""Rebuild the tables of docs/accuracy.md: test accuracy over ten splits, with every choice made on validation nodes.

python -m benchmarks.accuracy                       every table
python -m benchmarks.accuracy tuned --jobs 8        one table, on eight cores
python -m benchmarks.accuracy --resume runs.jsonl   keep each result there, and skip those that it already has
"""

import argparse
import itertools
import json
import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.graphs.operators import CONVS

SPLITS = range(10)
NAMES = {"cornell": "Cornell", "texas": "Texas", "wisconsin": "Wisconsin", "cora_ml": "Cora-ML", "citeseer": "CiteSeer"}
NAMES |= {"telegram": "Telegram", "chameleon": "Chameleon", "squirrel": "Squirrel"}
SIX = list(NAMES)[:6]
PUBLISHED = [70.3, 82.4, 82.4, 70.0, 60.4, 91.3, 58.2, 39.0]  # MagNet: the PyGSD paper, then Dir-GNN and FaberNet
BEST_PUBLISHED = [70.3, 82.4, 82.4, 81.2, 65.5, 91.3, 80.3, 76.7]  # the best method in the same tables
PUBLISHED_ORDERED = [99.6, 99.0, 97.5, 94.3, 88.9, 79.4, 68.4, 52.1]  # the MagNet authors' result files

PAPER = {"order": 1, "layers": 2, "dropout": 0.5, "weight_decay": 5e-4, "epochs": 3000, "patience": 500}
PAPER |= {"phase": "weight", "edge_weights": "ignore", "scaling": False}
GRID = {"q": (0.0, 0.05, 0.1, 0.15, 0.2, 0.25), "hidden": (16, 32, 64), "lr": (1e-2, 5e-3, 1e-3)}


class Family(NamedTuple):
    nodes: int
    train: int  # of each class
    val: int
    layers: int
    forward: tuple[float, ...]


FAMILIES = {
    "ordered": Family(2500, 10, 500, 2, (0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6)),
    "cyclic": Family(2500, 50, 500, 3, (0.95, 0.9, 0.85, 0.8, 0.75, 0.7)),
    "noisy-cyclic": Family(500, 60, 100, 2, (0.95, 0.9, 0.85, 0.8)),
}


class Problem(NamedTuple):
    A: Any
    X: Any
    y: np.ndarray
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def score(self, model: mr.NodeClassifier, nodes: np.ndarray) -> float:
        return 100 * model.score(self.A, self.X, self.y, nodes)


def public(name: str, split: int) -> Problem:
    data = mr.datasets.load(name)
    return Problem(data.adjacency, data.features, data.labels, *data.split(split))


def generated(kind: str, forward: float, seed: int) -> Problem:
    family, rng = FAMILIES[kind], np.random.default_rng(seed)
    A, y = mr.dsbm(family.nodes, kind=kind, forward=forward, rng=rng)
    return with_noise(Problem(A, None, y, *mr.datasets.per_class_split(y, family.train, family.val, rng)), rng)


def with_noise(problem: Problem, rng: np.random.Generator) -> Problem:
    """The paper gives a graph without features one N(0, 1) column."""
    return problem._replace(X=rng.standard_normal((len(problem.y), 1))) if problem.X is None else problem


def classifier(seed: int, **settings: Any) -> mr.NodeClassifier:
    return mr.NodeClassifier(rng=seed, backend=get_backend("numba", threads=1), progress=False, **settings)


def grid_search(problem: Problem, seed: int, whole: bool, **settings: Any) -> tuple[mr.NodeClassifier, dict[str, Any]]:
    """The model and the point of `GRID` with the best validation accuracy, then loss.

    Unless the `whole` grid is wanted, start from its first width and rate, and settle one setting after another.
    """
    grid = GRID if CONVS[settings["conv"]].magnetic else GRID | {"q": (0.0,)}

    @cache
    def fitted(point: tuple[Any, ...]) -> tuple[tuple[float, float], mr.NodeClassifier]:
        model = classifier(seed, **PAPER | settings, **dict(zip(grid, point, strict=True))).fit(*problem[:5])
        return (problem.score(model, problem.val), -min(model.history_.val_loss)), model

    best = [values[0] for values in grid.values()]
    for free in [grid] if whole else [[name] for name in grid]:
        axes = [grid[name] if name in free else [value] for name, value in zip(grid, best, strict=True)]
        best = max(itertools.product(*axes), key=lambda point: fitted(point)[0])
    return fitted(best)[1], dict(zip(grid, best, strict=True))


def paper(conv: str, name: str, split: int) -> dict[str, Any]:
    problem = with_noise(public(name, split), np.random.default_rng(split))
    model, chosen = grid_search(problem, split, conv == "magnet", conv=conv)
    return {"test": problem.score(model, problem.test), "chosen": chosen}


def pilot(conv: str, kind: str) -> dict[str, Any] | None:
    """A large family's settings, chosen on one more graph from the middle of its range. Small graphs each search."""
    family, seed = FAMILIES[kind], len(SPLITS)
    if family.nodes < 1000:
        return None
    problem = generated(kind, family.forward[len(family.forward) // 2], seed)
    return grid_search(problem, seed, False, conv=conv, layers=family.layers)[1]


def blocks(conv: str, kind: str, chosen: dict[str, Any] | None, forward: float, seed: int) -> dict[str, Any]:
    problem, settings = generated(kind, forward, seed), {"conv": conv, "layers": FAMILIES[kind].layers}
    if chosen:
        model = classifier(seed, **PAPER | settings | chosen).fit(*problem[:5])
    else:
        model, _ = grid_search(problem, seed, False, **settings)
    return {"test": problem.score(model, problem.test)}


def default(name: str, split: int) -> dict[str, Any]:
    problem = public(name, split)
    model = classifier(split).fit(*problem[:5])
    return {"test": problem.score(model, problem.test), "chosen": {"conv": model.conv_, "q": model.q_}}


def tuned(name: str, split: int) -> dict[str, Any]:
    problem = public(name, split)
    search = mr.tune(classifier(split), *problem[:5])
    return {"test": problem.score(search.best_, problem.test), "chosen": search.best_params_}


def refitted(name: str, chosen: dict[str, Any], split: int) -> dict[str, Any]:
    """What `refit=True` gives, without repeating the search."""
    problem, space = public(name, split), {setting: [value] for setting, value in chosen.items()}
    search = mr.tune(classifier(split), *problem[:5], space=space, refit=True)
    return {"test": problem.score(search.best_, problem.test)}


class Runner:
    """Calls a function on every combination of arguments, except those whose results are in the file."""

    def __init__(self, pool: Executor, file: Path | None) -> None:
        self.pool, self.file = pool, file
        self.known = dict(map(json.loads, file.read_text().splitlines())) if file and file.exists() else {}

    def __call__(self, function: Callable[..., Any], *axes: Iterable[Any]) -> list[Any]:
        calls = {f"{function.__name__}{arguments}": arguments for arguments in itertools.product(*axes)}
        futures = {key: self.pool.submit(function, *calls[key]) for key in calls if key not in self.known}
        for key, future in futures.items():
            self.known[key] = future.result()
            if self.file:
                with self.file.open("a") as file:
                    print(json.dumps([key, self.known[key]]), file=file)
        return [self.known[key] for key in calls]

    def accuracies(self, function: Callable[..., Any], *axes: Iterable[Any]) -> np.ndarray:
        """Test accuracies [combinations, splits]."""
        return np.reshape([result["test"] for result in self(function, *axes, SPLITS)], (-1, len(SPLITS)))


def show(title: str, columns: list[Any], rows: dict[str, Any]) -> None:
    """Print a Markdown table. Each cell is a published figure, or the accuracies of the splits."""
    lines = [[title, *map(str, columns)], ["---"] * (len(columns) + 1)]
    for name, cells in rows.items():
        lines.append([name, *(f"{x.mean():.1f} ± {x.std():.1f}" if np.ndim(x) else f"{x:.1f}" for x in cells)])
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def tuned_table(run: Runner, plot: Path | None) -> None:
    rows = {"Defaults": run.accuracies(default, NAMES), "`tune`": run.accuracies(tuned, NAMES)}
    again = [
        run(refitted, [name], [found["chosen"]], [split])[0]["test"]
        for (name, split), found in zip(itertools.product(NAMES, SPLITS), run(tuned, NAMES, SPLITS), strict=True)
    ]
    rows["`tune`, `refit=True`"] = np.reshape(again, (len(NAMES), -1))
    show("Model", [*NAMES.values()], rows | {"Published MagNet": PUBLISHED, "Best published": BEST_PUBLISHED})


def paper_table(run: Runner, plot: Path | None) -> None:
    rows = {f"`{conv}`": run.accuracies(paper, [conv], SIX) for conv in CONVS}
    show("Layer", [NAMES[name] for name in SIX], rows | {"Published MagNet": PUBLISHED[:6]})


def dsbm_table(run: Runner, plot: Path | None) -> None:
    results = {}
    for kind, family in FAMILIES.items():
        results[kind] = {
            conv: run.accuracies(blocks, [conv], [kind], [chosen], family.forward)
            for conv, chosen in zip(CONVS, run(pilot, CONVS, [kind]), strict=True)
        }
        rows = {f"`{conv}`": row for conv, row in results[kind].items()}
        published = {"Published MagNet": PUBLISHED_ORDERED} if kind == "ordered" else {}
        show(kind.capitalize(), [f"{share:.2f}" for share in family.forward], rows | published)
    if plot:
        draw(results, plot)


def draw(results: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for panel, (kind, rows) in zip(panels, results.items(), strict=True):
        forward = FAMILIES[kind].forward
        for (conv, row), marker in zip(rows.items(), "osv^D", strict=True):
            mean, deviation = row.mean(axis=1), row.std(axis=1)
            panel.plot(forward, mean, marker=marker, markersize=4, label=conv)
            panel.fill_between(forward, mean - deviation, mean + deviation, alpha=0.15)
        panel.set(title=kind.capitalize(), xlabel="Share of edges that point forward", xticks=forward, ylim=(0, 102))
        panel.invert_xaxis()
        panel.grid(alpha=0.3)
    panels[0].plot(FAMILIES["ordered"].forward, PUBLISHED_ORDERED, "k:x", label="published MagNet")
    panels[0].set_ylabel("Test accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(path, dpi=110)


TABLES = {"tuned": tuned_table, "paper": paper_table, "dsbm": dsbm_table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", nargs="?", choices=TABLES)
    parser.add_argument("--jobs", type=int, help="processes to run at once (default: one for each core)")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="where to keep results between runs")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="where to draw the dsbm tables")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        run = Runner(pool, options.resume)
        for name in [options.table] if options.table else TABLES:
            TABLES[name](run, options.plot)


if __name__ == "__main__":
    main()
