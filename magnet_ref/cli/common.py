"""What every command has: the shared flags, the input files, and a report in words or in JSON."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import backends, datasets, files, plot
from ..atomic import check_destinations
from ..files import Features, Graph, Joined, Labels, Reading, reader_options

Args = argparse.Namespace
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Formatter = argparse.RawDescriptionHelpFormatter
NOT_CSV = (".xlsx", ".xls", ".json", ".parquet", ".npz", ".gz", ".zip", ".tsv")
INPUTS = {
    "edges": f"an edge list, a Matrix Market or SciPy .npz file, or a dataset: {', '.join(datasets.NAMES)}",
    "labels": "a table of node ids and labels; it need not list every node",
    "features": "a table of node ids and numbers (default: use the graph alone)",
    "pairs": "score these sources and targets, in place of finding missing links",
}


def command(subparsers: Any, usage: str, run: Callable[[Args, "Findings"], None], summary: str, epilog: str) -> Any:
    """A command's parser. Before `run` starts, the destinations are checked; after it, its report is printed."""

    def checked(args: Args) -> None:
        given = vars(args).get
        outputs = [given(name) for name in ("out", "save", "plot")]
        if "-" in outputs:
            raise ValueError("results go to files, not to -. Name a file.")
        if (given("out") or "").lower().endswith(NOT_CSV):
            raise ValueError(f"cannot write {args.out}: the output is plain CSV. End its name with .csv.")
        check_destinations(outputs, [given(name) for name in ("model", *INPUTS)])
        if given("plot"):
            plot.file_format(args.plot)
        report = Findings()
        run(args, report)
        report.add({name: given(name) for name in ("out", "save", "plot") if given(name)})
        if written := list(filter(None, outputs)):
            report.add({}, wrote=", ".join(written))
        report.show(args.json)

    parser = subparsers.add_parser(
        usage.split()[0],
        usage=f"magnet-ref {usage} [options]",
        help=summary,
        description=summary,
        epilog=epilog,
        formatter_class=Formatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=checked)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--seed", type=whole(0), default=0, metavar="N", help="seeds any random choice (default: 0)")
    parser.add_argument("--backend", choices=backends.NAMES, help="what any network runs on (default: auto)")
    return parser


def add_inputs(parser: argparse.ArgumentParser, *kinds: str) -> None:
    """Add EDGES, these other files, and the flags that say how to read them. Call it last, for the sake of --help."""
    parser.add_argument("edges", metavar="EDGES", help=INPUTS["edges"])
    for kind in kinds:
        parser.add_argument(f"--{kind}", metavar="FILE", help=INPUTS[kind])
    files.add_reader_arguments(parser, "edges", *kinds)


def add_plot(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", metavar="FILE", help=f"draw {what} to a .png, .svg or .pdf file")


def whole(least: int) -> Callable[[str], int]:
    """An argparse type for integers from `least` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number of at least {least}, not {text!r}")
        return int(text)

    return parse


class Findings:
    """What a command found, both as facts for JSON and as lines for people."""

    def __init__(self) -> None:
        self.facts: dict[str, Any] = {}
        self.lines: dict[str, Any] = {}
        self.notes: list[str] = []

    def add(self, facts: dict[str, Any], **lines: Any) -> None:
        self.facts |= facts
        self.lines |= lines

    def note(self, *notes: str) -> None:
        """Say at once what was skipped or assumed, since training may take long."""
        for note in notes:
            print(f"note: {note}", file=sys.stderr)
        self.notes += notes

    def show(self, as_json: bool) -> None:
        width = max(map(len, self.lines))
        lines = [f"{name.replace('_', ' '):{width}}  {text}" for name, text in self.lines.items()]
        text = json.dumps(self.facts | {"notes": self.notes}) if as_json else "\n".join(lines)
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))


def read(args: Args, recipes: dict[str, Any] | None = None) -> tuple[Graph, Labels | None, Features | None]:
    """The graph, labels and features. A dataset brings its own, for the commands that take them."""
    options = (recipes or {}).get("edges", {}) | reader_options(args, "edges")
    given = vars(args)
    labels = features = None
    if args.edges in datasets.NAMES and not os.path.isfile(args.edges):
        dataset, reading = datasets.load(args.edges), Reading(args.edges)
        graph = files.read_graph(dataset.adjacency, **options)
        graph.reading.file, graph.reading.format = args.edges, f"dataset by {dataset.credit}"
        if "labels" in given:
            labels = Labels(graph.nodes, dataset.labels.astype(str).astype(object), Reading(f"{args.edges}'s labels"))
        if "features" in given and dataset.features is not None:
            features = Features(graph.nodes, dataset.features, None, reading)
    elif not os.path.exists(args.edges):
        raise ValueError(f"{args.edges}: there is no such file, and the datasets are {', '.join(datasets.NAMES)}.")
    else:
        graph = files.read_graph(args.edges, **options)
    if given.get("labels") is not None:
        labels = files.read_labels(args.labels, graph.nodes, **reader_options(args, "labels"))
    if given.get("features") is not None:
        features = files.read_features(args.features, graph.nodes, **reader_options(args, "features"))
    return graph, labels, features


def read_pairs(args: Args, nodes: np.ndarray) -> files.Pairs:
    """The file that --pairs names, as positions in `nodes`."""
    return files.read_pairs(args.pairs, nodes, **reader_options(args, "pairs"))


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


def positions(nodes: Any, ids: Any) -> np.ndarray:
    """Where each of `ids` is among `nodes`, or −1."""
    index = {node: i for i, node in enumerate(nodes)}
    return np.array([index.get(node, -1) for node in ids], np.intp)
