"""What every command has: the shared flags, the input files, and a report in words or in JSON."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .. import backends, datasets, files, plot
from ..atomic import check_destinations
from ..files import Features, Graph, Joined, Labels, Reading
from . import reading

Args = argparse.Namespace
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Formatter = argparse.RawDescriptionHelpFormatter
NOT_CSV = (
    ".xlsx",
    ".xls",
    ".json",
    ".parquet",
    ".npz",
    ".gz",
    ".bz2",
    ".xz",
    ".zip",
    ".tsv",
    ".graphml",
    ".gexf",
    ".gml",
)
OUTPUTS = ("out", "save", "plot")
INPUTS = {
    "edges": "an edge list; a GraphML, GML, GEXF, Pajek, Matrix Market, Parquet or SciPy .npz file; "
    f"or a dataset: {', '.join(datasets.NAMES)}",
    "labels": "a table of node ids and labels; it need not list every node",
    "features": "a table of node ids and numbers or text (default: use the graph alone)",
    "pairs": "score these sources and targets, in place of finding missing links",
}


class Findings:
    """What a command found, both as facts for JSON and as lines for people."""

    def __init__(self) -> None:
        self.facts: dict[str, Any] = {}
        self.lines: dict[str, object] = {}
        self.notes: list[str] = []

    def add(self, facts: dict[str, Any], **lines: object) -> None:
        self.facts |= facts
        self.lines |= lines

    def note(self, *notes: str) -> None:
        """Say at once what was skipped or assumed, since training may take long."""
        for note in notes:
            if note not in self.notes:
                print(f"note: {note}", file=sys.stderr)
                self.notes.append(note)

    def show(self, as_json: bool) -> None:
        if as_json:
            print(json.dumps(self.facts | {"notes": self.notes}))
            return
        width = max(map(len, self.lines))
        for name, text in self.lines.items():
            print(f"{name.replace('_', ' '):{width}}  {text}")


def command(
    subparsers: Commands, usage: str, run: Callable[[Args, Findings], None], summary: str, epilog: str
) -> argparse.ArgumentParser:
    """A command's parser. Before `run` starts, the destinations are checked; after it, its report is printed."""
    parser = subparsers.add_parser(
        usage.split()[0],
        usage=f"magnet-ref {usage} [options]",
        help=summary,
        description=summary,
        epilog=epilog,
        formatter_class=Formatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=partial(_run_checked, run))
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--seed", type=whole(0), default=0, metavar="N", help="seeds any random choice (default: 0)")
    parser.add_argument("--backend", choices=backends.NAMES, help="what any network runs on (default: auto)")
    return parser


def _run_checked(run: Callable[[Args, Findings], None], args: Args) -> None:
    outputs = {name: path for name in OUTPUTS if (path := getattr(args, name, None)) is not None}
    if "-" in outputs.values():
        raise ValueError("results go to files, not to -. Name a file.")
    if outputs.get("out", "").lower().endswith(NOT_CSV):
        raise ValueError(f"cannot write {args.out}: the output is plain CSV. End its name with .csv.")
    check_destinations(outputs.values(), [getattr(args, name, None) for name in ("model", *INPUTS)])
    if "plot" in outputs:
        plot.file_format(args.plot)
    report = Findings()
    run(args, report)
    if outputs:
        report.add(outputs, wrote=", ".join(outputs.values()))
    report.show(args.json)


def add_inputs(parser: argparse.ArgumentParser, *kinds: str) -> None:
    """Add EDGES, these other files, and the flags that say how to read them. Call it last, for the sake of --help."""
    parser.add_argument("edges", metavar="EDGES", help=INPUTS["edges"])
    for kind in kinds:
        parser.add_argument(f"--{kind}", metavar="FILE", help=INPUTS[kind])
    if "MODEL" in (parser.usage or "").split():
        parser.add_argument("--read-afresh", action="store_true", help="forget how the model's files were read")
    reading.add_arguments(parser, "edges", *kinds)


def add_plot(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", metavar="FILE", help=f"draw {what} to a .png, .svg or .pdf file")


def whole(least: int) -> Callable[[str], int]:
    """An argparse type for integers from `least` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number of at least {least}, not {text!r}")
        return int(text)

    return parse


def read(args: Args, recipes: dict[str, Any] | None = None) -> tuple[Graph, Labels | None, Features | None]:
    """The graph, and the labels and features for the commands that take them. `recipes` are a saved model's."""
    if recipes is None or getattr(args, "read_afresh", False):
        recipes = {}
    options = reading.options(args, "edges")
    labels = None
    features = None
    if args.edges in datasets.NAMES and not os.path.isfile(args.edges):
        dataset = datasets.load(args.edges)
        graph = reading.as_before(
            partial(files.read_graph, dataset.adjacency), "edges", options, recipes.get("edges", {})
        )
        graph.reading.file = args.edges
        graph.reading.format = f"dataset by {dataset.credit}"
        if "labels" in args and dataset.labels is not None:
            labels = Labels(graph.nodes, dataset.labels.astype(str).astype(object), Reading(f"{args.edges}'s labels"))
        if "features" in args and dataset.features is not None:
            features = Features(graph.nodes, dataset.features, None, Reading(args.edges))
    elif os.path.exists(args.edges):
        graph = reading.as_before(partial(files.read_graph, args.edges), "edges", options, recipes.get("edges", {}))
    else:
        raise ValueError(f"{args.edges}: there is no such file, and the datasets are {', '.join(datasets.NAMES)}.")

    if "labels" in args and (source := _node_source(args.labels, args.labels_column, graph)):
        labels = files.read_labels(source, graph.nodes, **reading.options(args, "labels"))
    recipe = recipes.get("features", {})
    were_attributes = recipe.get("attributes") and graph.attributes
    if "features" in args and (source := _node_source(args.features, args.features_columns or were_attributes, graph)):
        read_features = partial(files.read_features, source, graph.nodes)
        features = reading.as_before(read_features, "features", reading.options(args, "features"), recipe)
        features.reading.recipe["attributes"] = source is graph
    return graph, labels, features


def _node_source(path: str | None, asked_for_attributes: object, graph: Graph) -> str | Graph | None:
    """Where labels or features come from: their own file, or the attributes of the graph's nodes."""
    if path is None:
        return graph if asked_for_attributes else None
    is_graph_file = os.path.realpath(path) == os.path.realpath(graph.reading.file)
    return graph if graph.attributes and is_graph_file else path


def read_pairs(args: Args, nodes: np.ndarray) -> files.Pairs:
    """The file that --pairs names, as positions in `nodes`."""
    return files.read_pairs(args.pairs, nodes, **reading.options(args, "pairs"))


def join(report: Findings, graph: Graph, labels: Labels | None, features: Features | None) -> Joined:
    """The files lined up by id, with their notes and sizes reported."""
    data = files.join(graph, labels, features)
    report.note(*data.notes)
    sizes = {
        "nodes": len(data.nodes),
        "edges": data.adjacency.nnz,
        "features": 0 if data.X is None else data.X.shape[1],
    }
    report.add(sizes, graph=", ".join(f"{n:,} {what}" for what, n in sizes.items() if n or what != "features"))
    return data
