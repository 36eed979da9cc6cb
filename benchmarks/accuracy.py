"""Rebuild the tables of docs/accuracy.md: what a default NodeClassifier achieves, beside the simplest methods.

python -m benchmarks.accuracy                       every table
python -m benchmarks.accuracy few --jobs 8          one table, on eight cores
python -m benchmarks.accuracy --resume runs.jsonl   keep each result there, and skip those that it already has
"""

import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import magnet_ref as mr
from magnet_ref import cli
from magnet_ref.backends import get_backend
from magnet_ref.models.nodes.assessment import label_propagation

from .runner import SPLITS, Runner, parser, running, show

NAMES = {
    "cornell": "Cornell",
    "texas": "Texas",
    "wisconsin": "Wisconsin",
    "cora_ml": "Cora-ML",
    "citeseer": "CiteSeer",
    "telegram": "Telegram",
    "chameleon": "Chameleon",
    "squirrel": "Squirrel",
    "chameleon_filtered": "Filtered Chameleon",
    "email": "Email",
}
FEATURELESS = ("telegram", "email")
SMALL = ("cornell", "texas", "wisconsin", "telegram")  # they test on so few nodes that the seed matters
SEEDS = (0, 1, 2)  # for those
TUNED = {"chameleon": SPLITS, "squirrel": range(3)}
PER_CLASS = (2, 10)
EMAIL_LABELS = (50, 100, 300)
NOISY_FORWARD = (0.95, 0.9, 0.85, 0.8)

Result = dict[str, Any]


class Problem(NamedTuple):
    A: Any
    X: Any
    y: np.ndarray
    train: np.ndarray
    val: np.ndarray | None
    test: np.ndarray

    def accuracy(self, predicted: np.ndarray) -> float:
        return 100 * float(np.mean(predicted[self.test] == self.y[self.test]))

    def outcome(self, model: mr.NodeClassifier) -> Result:
        predicted, chances = model.likeliest(self.A, self.X)
        confidence = 100 * float(chances[self.test].mean())
        return {"test": self.accuracy(predicted), "confidence": confidence, "conv": model.conv_, "q": model.q_}

    def baselines(self) -> Result:
        """Label propagation, and scikit-learn's logistic regression on the features as they come."""
        from sklearn.linear_model import LogisticRegression

        result = {"propagation": self.accuracy(label_propagation(self.A, self.y, self.train)), "regression": np.nan}
        if self.X is not None:
            regression = LogisticRegression(max_iter=1000).fit(self.X[self.train], self.y[self.train])
            result["regression"] = self.accuracy(regression.predict(self.X))
        return result


def public(name: str, split: int) -> Problem:
    data = mr.datasets.load(name)
    return Problem(data.adjacency, data.features, data.labels, *data.split(split))


def drawn(name: str, count: int, per_class: bool, draw: int) -> Problem:
    """Labels for `count` random nodes, or for that many of each class but at most half of it. The rest are tested."""
    data = mr.datasets.load(name)
    y = data.labels
    shuffled = np.random.default_rng(draw).permutation(len(y))
    train = shuffled[:count]
    if per_class:
        classes = [shuffled[y[shuffled] == label] for label in np.unique(y)]
        train = np.concatenate([members[: min(count, max(len(members) // 2, 1))] for members in classes])
    return Problem(data.adjacency, data.features, y, train, None, np.setdiff1d(shuffled, train))


def generated(kind: str, nodes: int, train: int, val: int, forward: float, seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    A, y = mr.dsbm(nodes, kind=kind, forward=forward, rng=rng)
    return with_noise(Problem(A, None, y, *mr.datasets.per_class_split(y, train, val, rng)), rng)


def with_noise(problem: Problem, rng: np.random.Generator) -> Problem:
    """The paper gives a graph without features one N(0, 1) column."""
    return problem._replace(X=rng.standard_normal((len(problem.y), 1))) if problem.X is None else problem


def classifier(seed: int = 0, **settings: Any) -> mr.NodeClassifier:
    return mr.NodeClassifier(rng=seed, backend=get_backend("numba", threads=1), progress=False, **settings)


def defaults(problem: Problem, seed: int = 0) -> Result:
    return problem.outcome(classifier(seed).fit(*problem[:5])) | problem.baselines()


def on_split(name: str, seed: int, split: int) -> Result:
    return defaults(public(name, split), seed)


def tuned(name: str, split: int) -> Result:
    problem = public(name, split)
    search = mr.tune(classifier(), *problem[:5])
    return problem.outcome(search.best_) | {"chosen": search.best_params_}


def on_few(name: str, features: bool, count: int, draw: int) -> Result:
    problem = drawn(name, count, True, draw)
    return defaults(problem if features else problem._replace(X=None))


def on_noisy_cycle(forward: float, seed: int) -> Result:
    return defaults(generated("noisy-cyclic", 500, 60, 100, forward, seed))


def by_command(count: int, draw: int) -> Result:
    """What `magnet-ref nodes` reports on the email graph, and how right the file that it writes is."""
    problem = drawn("email", count, False, draw)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as printed:
        given = Path(folder, "labels.csv")
        given.write_text("node,label\n" + "".join(f"{node},{problem.y[node]}\n" for node in problem.train))
        with contextlib.redirect_stderr(io.StringIO()):
            cli.main(["nodes", "email", "--labels", str(given), "--out", f"{folder}/out.csv", "--json"])
        rows = [row for row in csv.DictReader(Path(folder, "out.csv").read_text().splitlines()) if row["given"] == "no"]
    report = json.loads(printed.getvalue())["test"]
    accuracy = float(np.mean([int(row["label"]) == problem.y[int(row["node"])] for row in rows]))
    low, high = report["interval"]
    return problem.baselines() | {
        "test": 100 * accuracy,
        "confidence": 100 * float(np.mean([float(row["probability"]) for row in rows])),
        "reported": 100 * report["accuracy"],
        "half_width": 50 * (high - low),
        "held": low <= accuracy <= high,
    }


def on_grown(count: int, draw: int) -> Result:
    """Fit on nine tenths of the email graph's nodes, and predict on them all."""
    data = mr.datasets.load("email")
    order = np.random.default_rng(draw).permutation(len(data.labels))
    A = data.adjacency[order][:, order]
    y = data.labels[order]
    old = round(0.9 * len(y))
    model = classifier().fit(A[:old, :old], None, y[:old], range(count))
    right = 100 * (model.predict(A) == y)
    return {"old": right[count:old].mean(), "new": right[old:].mean()}


def mean(results: list[Result], key: str) -> float | str:
    value = float(np.mean([result[key] for result in results]))
    return "" if np.isnan(value) else value


def spread(results: list[Result]) -> list[float]:
    return [result["test"] for result in results]


def email_table(run: Runner) -> None:
    command = [run(by_command, [count], SPLITS) for count in EMAIL_LABELS]
    grown = [run(on_grown, [count], SPLITS) for count in EMAIL_LABELS]
    rows = {
        "Accuracy of the written file": map(spread, command),
        "Label propagation": [mean(each, "propagation") for each in command],
        "Mean probability in the file": [mean(each, "confidence") for each in command],
        "Reported accuracy": [mean(each, "reported") for each in command],
        "Half the width of its interval": [mean(each, "half_width") for each in command],
        "Draws in which the interval held": [str(sum(result["held"] for result in each)) for each in command],
        "Grown graph: nodes of the fit": [mean(each, "old") for each in grown],
        "Grown graph: nodes added since": [mean(each, "new") for each in grown],
    }
    show("Email, labels", [*EMAIL_LABELS], rows)


def few_table(run: Runner) -> None:
    rows = {}
    leads = []
    gaps = []
    for name, title in NAMES.items():
        for features in [False] if name in FEATURELESS else [True, False]:
            cells = []
            for count in PER_CLASS:
                results = run(on_few, [name], [features], [count], SPLITS)
                keys = ["test", "propagation", "regression"] if features else ["test", "propagation"]
                ours, *others = (np.mean([result[key] for result in results]) for key in keys)
                cells.append(f"{ours:.1f} ({', '.join(f'{other:.1f}' for other in others)})")
                leads.append(ours - max(others))
                gaps.append(np.mean([result["confidence"] for result in results]) - ours)
            rows[f"{title} | {'Yes' if features else 'No'}"] = cells
    show("Graph | Features", [f"{count} labels a class" for count in PER_CLASS], rows)
    summary = {
        "Lead over the better baseline, mean": np.reshape(leads, (-1, len(PER_CLASS))).mean(axis=0),
        "Lead, least": np.reshape(leads, (-1, len(PER_CLASS))).min(axis=0),
        "Confidence less accuracy, least": np.reshape(gaps, (-1, len(PER_CLASS))).min(axis=0),
        "Confidence less accuracy, most": np.reshape(gaps, (-1, len(PER_CLASS))).max(axis=0),
    }
    show("Over the rows", [f"{count} labels a class" for count in PER_CLASS], summary)


def splits_table(run: Runner) -> None:
    rows = {}
    for name, title in NAMES.items():
        results = run(on_split, [name], SEEDS if name in SMALL else [0], SPLITS)
        rows[title] = [spread(results), *(mean(results, key) for key in ("confidence", "propagation", "regression"))]
    show("Graph", ["Defaults", "Confidence", "Label propagation", "Logistic regression"], rows)


def tuned_table(run: Runner) -> None:
    rows = {}
    for name, splits in TUNED.items():
        results = run(tuned, [name], splits)
        untuned = mean(run(on_split, [name], [0], splits), "test")
        rows[NAMES[name]] = [str(len(splits)), spread(results), mean(results, "confidence"), untuned]
    show("Graph", ["Splits", "`tune`", "Confidence", "Defaults"], rows)


def noisy_table(run: Runner) -> None:
    results = [run(on_noisy_cycle, [forward], SPLITS) for forward in NOISY_FORWARD]
    rows = {
        "Defaults": map(spread, results),
        "Label propagation": [mean(each, "propagation") for each in results],
        "Logistic regression": [mean(each, "regression") for each in results],
    }
    show("Noisy cyclic", [f"{forward:.2f}" for forward in NOISY_FORWARD], rows)


TABLES = {"email": email_table, "few": few_table, "splits": splits_table, "tuned": tuned_table, "noisy": noisy_table}


def main() -> None:
    options = parser(__doc__, TABLES).parse_args()
    with running(options) as run:
        for name in [options.table] if options.table else TABLES:
            TABLES[name](run)


if __name__ == "__main__":
    main()
