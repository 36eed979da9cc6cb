"""`magnet-ref nodes`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import metrics, plot
from ..data import labels
from ..files import Joined, shown, write_table
from ..models.nodes import NodeClassifier
from . import common, fitting
from .common import Args, Findings

FOLDS, ENOUGH = 5, 30  # folds are tested in turn until this many labels have been
HELP = f"""\
A fifth of the labels is held out from training and from every choice of settings, to measure the accuracy.
The model is then fitted once more, using all the labels, and that one predicts.

examples:
  magnet-ref nodes edges.csv --labels labels.csv --out predictions.csv
  magnet-ref nodes edges.csv --labels labels.csv --features features.csv --out predictions.csv --save model.npz
  magnet-ref nodes texas --tune --test-folds {FOLDS} --out predictions.csv --plot texas.png
"""


def add_commands(subparsers: Any) -> None:
    usage = "nodes EDGES --labels FILE --out FILE"
    parser = common.command(subparsers, usage, run, "label every node, from the labels of some", HELP)
    parser.add_argument("--out", required=True, metavar="FILE", help="a CSV of node, label and probability")
    parser.add_argument(
        "--test-folds",
        type=int,
        choices=range(FOLDS + 1),
        metavar="N",
        help=f"how many fifths of the labels to test in turn, 0 to {FOLDS} (default: enough for {ENOUGH} labels)",
    )
    group = fitting.add_model_arguments(parser, NodeClassifier)
    group.add_argument("--class-weight", choices=["balanced"], help="make rare classes count as much as common ones")
    common.add_inputs(parser, "labels", "features")


def run(args: Args, report: Findings) -> None:
    model = fitting.configured(NodeClassifier, args, class_weight=args.class_weight)
    data = common.join(report, *common.read(args))
    if data.y is None:
        raise ValueError("there are no labels to learn from. Pass --labels FILE, a table of node ids and labels.")
    A, X, y, known = data.adjacency, data.X, data.y, np.flatnonzero(labels.labelled(data.y))
    classes, sizes = np.unique(y[known], return_counts=True)
    if len(classes) < 2:
        found = f"every label is {shown(*classes)}" if len(classes) else "every label is empty"
        raise ValueError(f"{args.labels}: {found}. Label nodes of two classes or more.")
    report.add(
        {"labelled": len(known), "classes": dict(zip(classes, sizes.tolist(), strict=True))},
        labels=f"{len(known):,} nodes in {len(classes):,} classes",
    )
    if len(alone := classes[sizes == 1]):
        report.note(f"one label is too few to test a class, in {len(alone):,} of the classes: {shown(*alone[:9])}")

    with fitting.trainer(args, model) as train:
        first, tested, predicted = cross_test(train, data, known, args.test_folds, args.seed)
        model = train(A, X, y) if first is None else fitting.refit(first, A, X, y)
    fitting.describe(report, model)
    report.add({"test": None})
    if len(tested):
        score(report, y[tested], predicted, classes[sizes.argmax()])
    write(args.out, model, data)
    fitting.save(model, data, args.save)
    if args.plot:
        plot.save(plot.summary(model, A, y, (y[tested], predicted) if len(tested) else None), args.plot)


def cross_test(
    train: Callable[..., Any], data: Joined, known: np.ndarray, folds: int | None, seed: int
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The first model, the tested nodes, and their labels as predicted by models that knew nothing of them."""
    A, X, y = data.adjacency, data.X, np.asarray(data.y)
    fold = labels.folds(y[known], FOLDS, np.random.default_rng([seed, 4]))
    first, tested, predicted = None, known[:0], y[:0]
    for i in range(min(FOLDS if folds is None else folds, fold.max() + 1)):
        if folds is None and len(tested) >= ENOUGH:
            break
        model, held = train(A, X, y, train=known[fold != i]), known[fold == i]
        first, tested, predicted = first or model, np.r_[tested, held], np.r_[predicted, model.predict(A, X)[held]]
    return first, tested, predicted


def score(report: Findings, truth: np.ndarray, predicted: np.ndarray, majority: str) -> None:
    """Findings both accuracies, beside those of always answering with the commonest class."""
    ours, baseline = (
        {name: getattr(metrics, name)(truth, guess) for name in NodeClassifier.SCORES}
        for guess in (predicted, np.full(len(truth), majority, object))
    )
    low, high = interval(ours["accuracy"], len(truth))
    report.add(
        {"test": {"labels": len(truth), **ours, "interval": [low, high], "baseline": {"label": majority, **baseline}}},
        tested_on=f"{len(truth):,} labels, held out from training and selection",
        accuracy=f"{ours['accuracy']:.1%} (95% interval {low:.0%} to {high:.0%})",
        balanced_accuracy=f"{ours['balanced_accuracy']:.1%}",
        majority_baseline=f"{baseline['accuracy']:.1%}, balanced {baseline['balanced_accuracy']:.1%} "
        f"(always {shown(majority)})",
    )


def interval(share: float, count: int, z: float = 1.96) -> tuple[float, float]:
    """Wilson's interval for a share of `count` trials.

    >>> [round(end, 2) for end in interval(1, 4)]
    [0.51, 1.0]
    """
    middle, half = count * share + z**2 / 2, z * math.sqrt(count * share * (1 - share) + z**2 / 4)
    return max((middle - half) / (count + z**2), 0.0), min((middle + half) / (count + z**2), 1.0)


def write(path: str, model: NodeClassifier, data: Joined) -> None:
    """Write each node's likeliest label."""
    chances = model.predict_proba(data.adjacency, data.X)
    columns = [data.nodes, model.classes_[chances.argmax(axis=1)], chances.max(axis=1).round(6)]
    write_table(path, ["node", "label", "probability"], columns)
