"""`magnet-ref links`."""

import argparse
import unicodedata

import numpy as np

from .. import checks, memory, metrics, plot
from ..data import leaks, tables
from ..data.splits import TASKS, CannotSplit, LabelledPairs, split_links
from ..files import Joined, shown, write_table
from ..graphs import intake
from ..models.links.link_scoring import HITS, can_recommend, link_scores
from ..models.links.predictor import HEADS, TOP, LinkPredictor
from ..models.links.ranking import EDGE
from . import common, fitting
from .common import Args, Findings

VAL = 0.05
TEST = 0.15
BYTES_PER_ROW = 100  # peak memory for each recommended link
HELP = """\
Some links are held out from training and from every choice of settings, to score the model. It then predicts from
the whole graph. A missing link's probability assumes that the graph lacks a fifth of its links.

examples:
  magnet-ref links edges.csv --out links.csv
  magnet-ref links edges.csv --from ann bob --top 3 --out links.csv --save model.npz
  magnet-ref links edges.csv --task direction --pairs pairs.csv --out scores.csv
  magnet-ref links ratings.csv --task sign --pairs pairs.csv --out scores.csv
"""


def add_commands(subparsers: common.Commands) -> None:
    """Add `links`."""
    usage = "links EDGES --out FILE"
    parser = common.command(subparsers, usage, run, "find the likeliest missing links, or score given pairs", HELP)
    add = parser.add_argument
    add("--out", required=True, metavar="FILE", help="a CSV of source, target and probability")
    add("--task", choices=TASKS, default="existence", help="what to learn about a pair (default: existence)")
    add("--test", type=float, default=TEST, metavar="SHARE", help=f"links to hold out, or 0 (default: {TEST})")
    add_question(parser)
    add = fitting.add_model_arguments(parser, LinkPredictor).add_argument
    add("--head", choices=HEADS, help="what scores a pair (default: auto, which is walks)")
    meaning = "1 if an edge may be missing where its reverse is not, or 0 if links go missing whole (default: 0)"
    add("--one-sided", type=float, metavar="SHARE", help=meaning)
    common.add_inputs(parser, "features", "pairs")


def add_question(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say which missing links to list."""
    add = parser.add_argument
    add("--top", type=common.whole(1), metavar="K", help=f"missing links to list for each source (default: {TOP})")
    add("--from", dest="sources", nargs="+", metavar="ID", help="the sources of missing links (default: every node)")


def run(args: Args, report: Findings) -> None:
    """Fit on some of the links, test on others, and answer the question on the whole graph."""
    model = fitting.configured(LinkPredictor, args, task=args.task, head=args.head, one_sided=args.one_sided)
    checks.number("--test", args.test, below=1 - VAL)
    data = without_link_counts(report, common.join(report, *common.read(args)))
    asked = question(args, report, data, args.task)
    try:
        split = split_links(data, args.task, VAL, args.test, args.seed)
    except CannotSplit as error:
        raise ValueError(f"{args.edges} {error.cause}. Try another --test or --task, or another graph.") from error

    seen = data._replace(adjacency=intake.adjacency(split.graph))
    with fitting.trainer(args, model) as train:
        model = tested = train(seen, data.X, val=split.val)
    if args.test and tested.head_ != "walks":  # the walk head reads the held-out links from the graph that it is given
        model = fitting.refit(tested, data, data.X, val=split.val)
    if model.columns_:
        report.note(*model.columns_.notes)
    fitting.describe(report, model)
    report.add({"task": args.task, "head": model.head_, "test": None}, head=model.head_)
    if args.test:
        describe_test(report, tested, seen, split.test, args.top or TOP)
    write(args, report, model, data, asked)
    fitting.save(model, data, args.save)
    if args.plot:
        results = None
        if args.test:
            names = np.array(TASKS[args.task])
            results = names[split.test.labels], names[tested.predict(seen, data.X, split.test.pairs)]
        plot.save(plot.summary(model, data.adjacency, None, results), args.plot)


def without_link_counts(report: Findings, data: Joined) -> Joined:
    """The data less any features, such as degrees, that would tell the model where links were held out."""
    if data.X is None or not (leaky := leaks.counts_links(data.X, data.adjacency, data.feature_names)).any():
        return data
    names = np.array(data.feature_names or [f"column {place + 1}" for place in range(len(leaky))], object)
    report.note(
        f"features left out, as they count the graph's links, held-out ones too: {shown(*names[leaky][:9])}. "
        "The model counts degrees itself"
    )
    kept = np.flatnonzero(~leaky)
    if not len(kept):
        return data._replace(X=None, feature_names=None)
    X = data.X.select(kept.tolist()) if tables.is_table(data.X) else data.X[:, kept]
    return data._replace(X=X, feature_names=data.feature_names and names[kept].tolist())


def describe_test(report: Findings, model: LinkPredictor, seen: Joined, test: LabelledPairs, k: int) -> None:
    """Report the scores on the held-out pairs, each beside what needs no training."""
    classes = TASKS[model.task_]
    count = len(test.labels)
    scores = link_scores(test.labels, model.predict_proba(seen, seen.X, test.pairs), model.task_)
    if (test.labels != EDGE).sum() <= HITS:  # then every link is a hit
        scores.pop(f"hits@{HITS}", None)
    commonest = np.bincount(test.labels).argmax()
    baseline = {"accuracy": float(np.mean(test.labels == commonest)), "auc": 0.5}
    guess = f"always {classes[commonest]}" if model.task_ == "sign" else "chance"
    lines = {
        "tested_on": f"{count:,} pairs, held out from training and selection: {' or '.join(classes)}",
        "accuracy": f"{scores['accuracy']:.1%} ({guess} {baseline['accuracy']:.1%})",
    }
    if seen.X is not None:
        lines["tested_on"] += ". The scores hold only if no feature was computed from this graph"
    if "auc" in scores:
        lines["AUC"] = f"{scores['auc']:.3f} (chance 0.500)"
    if model.task_ == "sign":
        baseline["macro_f1"] = metrics.macro_f1(test.labels, np.full(count, commonest))
        lines["macro-F1"] = f"{scores['macro_f1']:.3f} ({guess} {baseline['macro_f1']:.3f})"

    facts: dict[str, object] = {"pairs": count, **scores}
    untrained: dict[str, object] = {**baseline}
    if can_recommend(model.task_):
        k = min(k, len(seen.nodes))
        found = model.evaluate_recommendations(seen, seen.X, *test, k)
        facts["sources"] = found["sources"]
        untrained["heuristic"] = found["heuristic"]
        meanings = {"recall": "of a source's held-out links are in its top", "precision": "are right, of its top"}
        for name, meaning in meanings.items():
            facts[f"{name}@{k}"] = found[name]
            rival = untrained[f"{name}@{k}"] = found[f"heuristic_{name}"]
            lines[f"{name}@{k}"] = f"{found[name]:.1%} {meaning} {k} ({found['heuristic']} {rival:.1%})"
    report.add({"test": facts | {"baseline": untrained}}, **lines)


def question(args: Args, report: Findings, data: Joined, task: str) -> np.ndarray:
    """The pairs to score [m, 2], or else the sources to find links for [m]."""
    if args.pairs is not None:
        if args.top or args.sources:
            raise ValueError("--top and --from choose missing links, and --pairs scores given ones. Pass only one.")
        pairs = common.read_pairs(args, data.nodes)
        report.note(*pairs.reading.notes)
        return pairs.indices
    if not can_recommend(task):
        raise ValueError(f"a {task} model cannot say which links are missing. Pass --pairs FILE.")
    sources = np.arange(len(data.nodes))
    if args.sources:
        ids = list(dict.fromkeys(unicodedata.normalize("NFC", node).strip() for node in args.sources))
        if (sources := intake.nodes(data).find(np.array(ids, object))).min() < 0:
            raise ValueError(f"--from: {shown(ids[sources.argmin()])} is not a node of {args.edges}.")
    rows = len(sources) * min(args.top or TOP, len(data.nodes))
    memory.require(BYTES_PER_ROW * rows, f"listing {rows:,} links", "lower --top, or name some sources with --from")
    return sources


def write(args: Args, report: Findings, model: LinkPredictor, data: Joined, asked: np.ndarray) -> None:
    """Write the probability of class 1: for pairs in their own order, and for missing links the likeliest first."""
    if asked.ndim == 2:
        pairs = data.nodes[asked]
        chances = model.predict_proba(data, data.X, pairs)[:, EDGE]
        if can_recommend(model.task_):
            report.note(
                "the probabilities of given pairs assume that edges are as common among them as unlinked pairs, "
                "so they are far higher than the chances that are listed for missing links"
            )
    else:
        sources = data.nodes[asked]
        targets, chances = model.recommend(data, data.X, sources, min(args.top or TOP, len(data.nodes)))
        row, rank = np.nonzero(~np.isnan(chances))
        order = np.argsort(-chances[row, rank], kind="stable")
        pairs = np.column_stack([sources[row], targets[row, rank]])[order]
        chances = chances[row, rank][order]
    write_table(args.out, ["source", "target", "probability"], [*pairs.T, chances])
    report.add({"rows": len(pairs)}, **{"pairs_scored" if asked.ndim == 2 else "missing_links": f"{len(pairs):,}"})
