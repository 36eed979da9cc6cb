"""Rebuild the tables of docs/paper-accuracy.md: single networks, trained and chosen as in the MagNet paper.

python -m benchmarks.paper_accuracy --plot docs/images/dsbm.png   every table
python -m benchmarks.paper_accuracy depth --jobs 8                one table, on eight cores
"""

import itertools
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import magnet_ref as mr
from magnet_ref.graphs.operators import CONVS

from .accuracy import NAMES, Problem, Result, classifier, generated, public, with_noise
from .runner import SPLITS, Runner, parser, running, show

LAYERS = ("magnet", "magnet-gcn", "chebnet", "gcn", "digcn")
PUBLISHED = {  # MagNet, in the PyGSD paper
    "cornell": 70.3,
    "texas": 82.4,
    "wisconsin": 82.4,
    "cora_ml": 70.0,
    "citeseer": 60.4,
    "telegram": 91.3,
}
PAPER = {
    "order": 1,
    "layers": 2,
    "dropout": 0.5,
    "weight_decay": 5e-4,
    "epochs": 3000,
    "patience": 500,
    "phase": "weight",
    "edge_weights": "ignore",
    "scaling": False,
}
GRID = {"q": (0.0, 0.05, 0.1, 0.15, 0.2, 0.25), "hidden": (16, 32, 64), "lr": (1e-2, 5e-3, 1e-3)}
DEEP_GRID = {"q": GRID["q"], "layers": (4, 2, 3, 5, 6), "hidden": GRID["hidden"], "lr": GRID["lr"][:1]}

Grid = dict[str, tuple[Any, ...]]


class Family(NamedTuple):
    nodes: int
    train: int  # of each class
    val: int
    layers: int
    published: dict[float, float]  # by the share of edges that point forward, from the MagNet authors' result files


FAMILIES = {
    "ordered": Family(
        2500, 10, 500, 2, {0.95: 99.6, 0.9: 99.0, 0.85: 97.5, 0.8: 94.3, 0.75: 88.9, 0.7: 79.4, 0.65: 68.4, 0.6: 52.1}
    ),
    "cyclic": Family(2500, 50, 500, 3, {0.95: 100, 0.9: 99.9, 0.85: 90.0, 0.8: 97.4, 0.75: 100, 0.7: 97.7}),
    "noisy-cyclic": Family(500, 60, 100, 2, {0.95: 80.5, 0.9: 65.5, 0.85: 55.1, 0.8: 62.5}),
}


def of_family(kind: str, forward: float, seed: int) -> Problem:
    family = FAMILIES[kind]
    return generated(kind, family.nodes, family.train, family.val, forward, seed)


def grid_search(problem: Problem, seed: int, grid: Grid, whole: bool, **settings: Any) -> Result:
    """The point of `grid` with the best validation accuracy, then loss, and its test accuracy.

    Unless the `whole` grid is wanted, start from the first values, and settle one setting after another.
    """
    if not CONVS[settings["conv"]].magnetic:
        grid = grid | {"q": (0.0,)}

    @cache
    def fitted(point: tuple[Any, ...]) -> tuple[tuple[float, float], mr.NodeClassifier]:
        model = classifier(seed, **PAPER | settings | dict(zip(grid, point, strict=True))).fit(*problem[:5])
        return (model.score(*problem[:3], problem.val), -min(model.history_.val_loss)), model

    best = tuple(values[0] for values in grid.values())
    for free in [list(grid)] if whole else [[name] for name in grid]:
        axes = [grid[name] if name in free else [value] for name, value in zip(grid, best, strict=True)]
        best = max(itertools.product(*axes), key=lambda point: fitted(point)[0])
    return problem.outcome(fitted(best)[1]) | {"chosen": dict(zip(grid, best, strict=True))}


def on_public(conv: str, name: str, split: int) -> Result:
    problem = with_noise(public(name, split), np.random.default_rng(split))
    return grid_search(problem, split, GRID, conv == "magnet", conv=conv)


def pilot(conv: str, kind: str) -> Result | None:
    """A large family's settings, chosen on one more graph from the middle of its range. Small graphs each search."""
    family = FAMILIES[kind]
    if family.nodes < 1000:
        return None
    seed = len(SPLITS)
    problem = of_family(kind, list(family.published)[len(family.published) // 2], seed)
    return grid_search(problem, seed, GRID, False, conv=conv, layers=family.layers)["chosen"]


def on_blocks(conv: str, kind: str, chosen: Result | None, forward: float, seed: int) -> Result:
    grid = {name: (value,) for name, value in chosen.items()} if chosen else GRID
    return grid_search(of_family(kind, forward, seed), seed, grid, False, conv=conv, layers=FAMILIES[kind].layers)


def with_depth(forward: float, seed: int) -> Result:
    return grid_search(of_family("noisy-cyclic", forward, seed), seed, DEEP_GRID, False, conv="magnet")


def public_table(run: Runner, plot: Path | None) -> None:
    rows: Result = {f"`{conv}`": run.accuracies(on_public, [conv], PUBLISHED) for conv in LAYERS}
    show("Layer", [NAMES[name] for name in PUBLISHED], rows | {"Published MagNet": PUBLISHED.values()})


def show_family(kind: str, rows: Result) -> None:
    published = FAMILIES[kind].published
    show(kind.capitalize(), [f"{share:.2f}" for share in published], rows | {"Published MagNet": published.values()})


def dsbm_table(run: Runner, plot: Path | None) -> None:
    results = {}
    for kind, family in FAMILIES.items():
        results[kind] = {
            conv: run.accuracies(on_blocks, [conv], [kind], [chosen], family.published)
            for conv, chosen in zip(LAYERS, run(pilot, LAYERS, [kind]), strict=True)
        }
        show_family(kind, {f"`{conv}`": row for conv, row in results[kind].items()})
    if plot:
        draw(results, plot)


def depth_table(run: Runner, plot: Path | None) -> None:
    accuracies = run.accuracies(with_depth, FAMILIES["noisy-cyclic"].published)
    show_family("noisy-cyclic", {"`magnet`, with depth in the search": accuracies})


def draw(results: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for panel, (kind, rows) in zip(panels, results.items(), strict=True):
        forward = list(FAMILIES[kind].published)
        for (conv, row), marker in zip(rows.items(), "osv^D", strict=True):
            mean = row.mean(axis=1)
            deviation = row.std(axis=1)
            panel.plot(forward, mean, marker=marker, markersize=4, label=conv)
            panel.fill_between(forward, mean - deviation, mean + deviation, alpha=0.15)
        panel.set(title=kind.capitalize(), xlabel="Share of edges that point forward", xticks=forward, ylim=(0, 102))
        panel.invert_xaxis()
        panel.grid(alpha=0.3)
    ordered = FAMILIES["ordered"].published
    panels[0].plot(list(ordered), list(ordered.values()), "k:x", label="published MagNet")
    panels[0].set_ylabel("Test accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(path, dpi=110)


TABLES = {"public": public_table, "dsbm": dsbm_table, "depth": depth_table}


def main() -> None:
    arguments = parser(__doc__, TABLES)
    arguments.add_argument("--plot", type=Path, metavar="FILE", help="where to draw the dsbm tables")
    options = arguments.parse_args()
    with running(options) as run:
        for name in [options.table] if options.table else TABLES:
            TABLES[name](run, options.plot)


if __name__ == "__main__":
    main()
