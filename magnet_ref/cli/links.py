"""`magnet-ref links`."""

import argparse
import unicodedata
from typing import Any

import numpy as np

from .. import checks, memory, plot
from ..data.splits import TASKS, split_links
from ..files import Joined, shown, write_table
from ..models.links import LinkPredictor
from . import common, fitting
from .common import Args, Findings

VAL, TEST, TOP = 0.05, 0.15, 10
BYTES_PER_ROW = 100  # peak memory for each recommended link
HELP = """\
Some links are held out from training and from every choice of settings, to score the model. It is then fitted
once more, with those links too, and that one predicts.

examples:
  magnet-ref links edges.csv --out links.csv
  magnet-ref links edges.csv --from ann bob --top 3 --out links.csv --save model.npz
  magnet-ref links edges.csv --task direction --pairs pairs.csv --out scores.csv
"""


def add_commands(subparsers: Any) -> None:
    usage = "links EDGES --out FILE"
    parser = common.command(subparsers, usage, run, "find the likeliest missing links, or score given pairs", HELP)
    add = parser.add_argument
    add("--out", required=True, metavar="FILE", help="a CSV of source, target and probability")
    add("--task", choices=TASKS, default="existence", help="what to learn about a pair (default: existence)")
    add("--test", type=float, default=TEST, metavar="SHARE", help=f"links to hold out, or 0 (default: {TEST})")
    add_question(parser)
    fitting.add_model_arguments(parser, LinkPredictor)
    common.add_inputs(parser, "features", "pairs")


def add_question(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--top", type=common.whole(1), metavar="K", help=f"missing links to list for each source (default: {TOP})")
    add("--from", dest="sources", nargs="+", metavar="ID", help="the sources of missing links (default: every node)")


def run(args: Args, report: Findings) -> None:
    model = fitting.configured(LinkPredictor, args, task=args.task)
    checks.number("--test", args.test, below=1 - VAL)
    data = common.join(report, *common.read(args))
    A, X, asked = data.adjacency, data.X, question(args, report, data, args.task)
    try:
        split = split_links(A, args.task, VAL, args.test, args.seed)
    except ValueError as error:  # "A is too small ...; change val and test"
        cause = str(error).removeprefix("A ").split(";")[0]
        raise ValueError(f"{args.edges} {cause}. Try another --test or --task, or a larger graph.") from error
    with fitting.trainer(args, model) as train:
        tested = train(split.graph, X, val=split.val)
    model = fitting.refit(tested, A, X, val=split.val) if args.test else tested
    fitting.describe(report, model)
    report.add({"task": args.task, "test": None})
    if args.test:
        scores, count, chance = (
            tested.evaluate(split.graph, X, *split.test),
            len(split.test.labels),
            len(model.classes_),
        )
        if (split.test.labels != 1).sum() <= 100:  # then every link is a hit
            del scores["hits@100"]
        report.add(
            {"test": {"pairs": count, **scores, "baseline": {"accuracy": 1 / chance, "auc": 0.5}}},
            tested_on=f"{count:,} pairs, held out from training and selection: {' or '.join(TASKS[args.task])}",
            accuracy=f"{scores['accuracy']:.1%} (chance {1 / chance:.1%})",
            AUC=f"{scores['auc']:.3f} (chance 0.500)",
        )
    write(args, report, model, data, asked)
    fitting.save(model, data, args.save)
    if args.plot:
        names, results = np.array(TASKS[args.task]), None
        if args.test:
            results = names[split.test.labels], names[tested.predict(split.graph, X, split.test.pairs)]
        plot.save(plot.summary(model, A, None, results), args.plot)


def question(args: Args, report: Findings, data: Joined, task: str) -> np.ndarray:
    """The pairs to score [m, 2], or else the sources to find links for [m]."""
    if args.pairs is not None:
        if args.top or args.sources:
            raise ValueError("--top and --from choose missing links, and --pairs scores given ones. Pass only one.")
        pairs = common.read_pairs(args, data.nodes)
        report.note(*pairs.reading.notes)
        return pairs.indices
    if task == "direction":
        raise ValueError("a direction model cannot say which links are missing. Pass --pairs FILE.")
    sources = np.arange(len(data.nodes))
    if args.sources:
        ids = list(dict.fromkeys(unicodedata.normalize("NFC", node).strip() for node in args.sources))
        if (sources := common.positions(data.nodes, ids)).min() < 0:
            raise ValueError(f"--from: {shown(ids[sources.argmin()])} is not a node of {args.edges}.")
    rows = len(sources) * min(args.top or TOP, len(data.nodes))
    memory.require(BYTES_PER_ROW * rows, f"listing {rows:,} links", "lower --top, or name some sources with --from")
    return sources


def write(args: Args, report: Findings, model: LinkPredictor, data: Joined, asked: np.ndarray) -> None:
    """Write P(source → target): for pairs in their own order, and for missing links the likeliest first."""
    if asked.ndim == 2:
        pairs, chances = asked, model.predict_proba(data.adjacency, data.X, asked)[:, 1]
    else:
        targets, chances = model.recommend(data.adjacency, data.X, asked, min(args.top or TOP, len(data.nodes)))
        row, rank = np.nonzero(targets >= 0)
        order = np.argsort(-chances[row, rank], kind="stable")
        pairs, chances = np.column_stack([asked[row], targets[row, rank]])[order], chances[row, rank][order]
    write_table(args.out, ["source", "target", "probability"], [*data.nodes[pairs.T], chances])
    report.add({"rows": len(pairs)}, **{"pairs_scored" if asked.ndim == 2 else "missing_links": f"{len(pairs):,}"})
