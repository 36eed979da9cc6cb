"""`magnet-ref nodes`."""

import argparse
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .. import plot
from ..data import labels, tables
from ..files import Joined, shown, write_table
from ..graphs.matrices import is_signed
from ..models.nodes import assessment, candidates
from ..models.nodes.assessment import Method, Tested, label_propagation
from ..models.nodes.classifier import NodeClassifier, known_labels
from ..models.nodes.folds import FOLDS
from . import common, fitting
from .common import Args, Findings

MOST_LISTED = 9  # classes in a note
MOST_RECALLS = 50  # classes in the printed report; --json has them all
HELP = f"""\
The whole fit, with every choice that it makes, is repeated without a fifth of the labels and tested on that fifth.
The report sets this beside simpler methods. The fit on all the labels writes the predictions.

examples:
  magnet-ref nodes edges.csv --labels labels.csv --out predictions.csv
  magnet-ref nodes edges.csv --labels labels.csv --features features.csv --out predictions.csv --save model.npz
  magnet-ref nodes texas --tune --test-folds {FOLDS} --out predictions.csv --plot texas.png
"""


def add_commands(subparsers: common.Commands) -> None:
    """Add `nodes`."""
    usage = "nodes EDGES --labels FILE --out FILE"
    parser = common.command(subparsers, usage, run, "label every node, from the labels of some", HELP)
    parser.add_argument("--out", required=True, metavar="FILE", help="a CSV of node, label, probability and given")
    add_output(parser)
    parser.add_argument(
        "--test-folds",
        type=int,
        choices=range(FOLDS + 1),
        metavar="N",
        help=f"how many fifths of the labels to test, 0 to {FOLDS} (default: enough for {assessment.ENOUGH} labels)",
    )
    group = fitting.add_model_arguments(parser, NodeClassifier)
    group.add_argument("--inputs", choices=["auto", *candidates.INPUTS], help="what a network reads (default: auto)")
    group.add_argument("--class-weight", choices=["balanced"], help="make rare classes count as much as common ones")
    common.add_inputs(parser, "labels", "features")


def add_output(parser: argparse.ArgumentParser) -> None:
    """Add the flag that `write` takes."""
    parser.add_argument("--all-probabilities", action="store_true", help="for nodes, add a column for each class")


def run(args: Args, report: Findings) -> None:
    """Test the fit on folds of the labels, and then predict from them all."""
    model = fitting.configured(NodeClassifier, args, class_weight=args.class_weight, inputs=args.inputs, search=True)
    data = common.join(report, *common.read(args))
    if data.y is None:
        raise ValueError("there are no labels to learn from. Pass --labels FILE, a table of node ids and labels.")
    y = data.y
    known = np.flatnonzero(labels.labelled(y))
    describe_labels(report, args.labels or args.edges, y[known])

    with (
        fitting.trainer(args, model) as train,
        warnings.catch_warnings(action="ignore", category=tables.ColumnsLeftOut),
    ):

        def fit(rows: np.ndarray) -> NodeClassifier:
            return train(data, data.X, only(y, rows))

        fitted = fit(known)
        report.note(*fitted.columns_.notes if fitted.columns_ else [])
        methods = {"model": lambda rows: fit(rows).predict(data, data.X)} | simpler_methods(fitted, model, data)
        tested = assessment.cross_test(methods, y, known, args.test_folds, np.random.default_rng([args.seed, 4]))

    fitting.describe(report, fitted)
    report.add({"test": None})
    if len(tested.truth):
        describe_test(report, tested, len(known), len(y) - len(known), is_balanced=args.class_weight is not None)
    predicted = write(args.out, fitted, data, args.all_probabilities)
    unused = np.setdiff1d(fitted.classes_, np.delete(predicted, known))
    if len(unused) and len(known) < len(y):
        advice = "" if args.class_weight else ". If rare classes matter, pass --class-weight balanced"
        report.note(f"never predicted, {len(unused):,} of the classes: {shown(*unused[:MOST_LISTED])}{advice}")
    fitting.save(fitted, data, args.save)
    if args.plot:
        outcome = (tested.truth, tested.guesses["model"]) if len(tested.truth) else None
        plot.save(plot.summary(fitted, data.adjacency, y, outcome), args.plot)


def only(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The labels of these rows, and None for the rest."""
    kept = np.full(len(y), None)
    kept[rows] = y[rows]
    return kept


def simpler_methods(fitted: NodeClassifier, model: NodeClassifier, data: Joined) -> dict[str, Method]:
    """What the model is set beside. Each labels every node, from the labels of some rows."""
    A = data.adjacency
    y = np.asarray(data.y)
    methods: dict[str, Method] = {
        "baseline": lambda rows: np.full(len(y), assessment.commonest(y[rows]), object),
        "label_propagation": lambda rows: label_propagation(A, y, rows, model.backend),
    }
    if is_signed(A):
        methods["signed_propagation"] = lambda rows: label_propagation(A, y, rows, model.backend, signed=True)
    if fitted.columns_ and fitted.columns_.count:
        blind = replace(model, conv="gcn", order=0, inputs="features", node_vectors=False, edge_weights="keep")

        def features_only(rows: np.ndarray) -> np.ndarray:
            return fitting.finished(blind.fit(data, data.X, only(y, rows))).predict(data, data.X)

        methods["features_only"] = features_only
    return methods


def describe_labels(report: Findings, file: str, known: np.ndarray) -> None:
    """Count the classes, and refuse a single one."""
    classes, sizes = np.unique(known, return_counts=True)
    if len(classes) < 2:
        found = f"every label is {shown(*classes)}" if len(classes) else "every label is empty"
        raise ValueError(f"{file}: {found}. Label nodes of two classes or more.")
    report.add(
        {"labelled": len(known), "classes": dict(zip(classes, sizes.tolist(), strict=True))},
        labels=f"{len(known):,} nodes in {len(classes):,} classes",
    )
    alone = classes[sizes == 1]
    if len(alone) == len(classes):
        report.note("one label a class is too few to test anything, so the accuracy is unknown")
    elif len(alone):
        which = f"{len(alone):,} of the classes: {shown(*alone[:MOST_LISTED])}"
        report.note(f"a class's only label counts as a miss when it is tested, in {which}")


def describe_test(report: Findings, tested: Tested, labelled: int, unlabelled: int, is_balanced: bool) -> None:
    """Report the model's scores beside the simpler methods', and say if the graph did not help."""
    count = len(tested.truth)
    scores = {name: tested.scores(name) for name in tested.guesses}
    ours = scores.pop("model")
    low, high = assessment.interval(ours["accuracy"], count, labelled, unlabelled)
    majority = assessment.commonest(tested.guesses["baseline"])
    blind = "features_only" if "features_only" in scores else "baseline"
    helped = tested.beats(blind, is_balanced)
    recalls = tested.recalls()

    facts: dict[str, Any] = {"labels": count, **ours, "interval": [low, high], "features_only": None, **scores}
    facts["baseline"] = {"label": majority, **scores["baseline"]}
    facts["graph_helped"] = helped
    facts["recall"] = {label: found / size for label, (found, size) in recalls.items()}
    lines = {name: f"{each['accuracy']:.1%}, balanced {each['balanced_accuracy']:.1%}" for name, each in scores.items()}
    lines["majority_baseline"] = f"{lines.pop('baseline')} (always {shown(majority)})"
    listed = [f"{shown(label)} {found}/{size}" for label, (found, size) in recalls.items()]
    report.add(
        {"test": facts},
        tested_on=f"{count:,} labels, each by a whole fit that had not seen it",
        accuracy=f"{ours['accuracy']:.1%} (95% interval {low:.0%} to {high:.0%})",
        balanced_accuracy=f"{ours['balanced_accuracy']:.1%}",
        **lines,
        recall=", ".join(listed[:MOST_RECALLS]) + (", …" if len(listed) > MOST_RECALLS else ""),
    )
    if not helped:
        score = "balanced_accuracy" if is_balanced else "accuracy"
        source = "from the features alone" if blind == "features_only" else "by always giving the commonest class"
        report.note(
            f"the graph did not help, as far as {count:,} labels can tell: {ours[score]:.1%} with it, "
            f"and {scores[blind][score]:.1%} {source}"
        )


def write(path: str, model: NodeClassifier, data: Joined, all_probabilities: bool = False) -> np.ndarray:
    """Write and return each node's label: the one that the model was given, or else its likeliest."""
    if all_probabilities:
        table = model.predict_proba(data, data.X)
        predicted = model.classes_[table.argmax(axis=1)]
        chances = table.max(axis=1)
    else:
        table = np.empty((len(data.nodes), 0))
        predicted, chances = model.likeliest(data, data.X)

    rows, codes = known_labels(model, data, data.X)
    predicted[rows] = model.classes_[codes]
    chances[rows] = 1
    table[rows] = codes[:, None] == np.arange(table.shape[1])
    given = np.full(len(predicted), "no", object)
    given[rows] = "yes"

    header = ["node", "label", "probability", "given"]
    header += [f"probability_{label}" for label in model.classes_[: table.shape[1]]]
    write_table(path, header, [data.nodes, predicted, chances.round(6), given, *table.round(6).T])
    return predicted
