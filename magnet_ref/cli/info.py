"""`magnet-ref info`: what a graph is like, and how its file was read."""

from ..files import shown
from . import common
from .common import Args, Commands, Findings

COUNTS = {
    "nodes": "nodes",
    "edges": "edges",
    "two_way_edges": "two-way edges",
    "self_loops": "self-loops",
    "duplicates": "duplicates",
    "components": "components",
}
HELP = """\
A two-way pair counts as two edges, and a self-loop as one. Components are weakly connected.

examples:
  magnet-ref info edges.csv
  magnet-ref info calls.tsv.gz --source caller --target callee --weight minutes --json
  magnet-ref info texas
"""


def add_commands(subparsers: Commands) -> None:
    summary = "count a graph's nodes and edges, and say how its file was read"
    common.add_inputs(common.command(subparsers, "info EDGES", run, summary, HELP))


def run(args: Args, report: Findings) -> None:
    graph, _, _ = common.read(args)
    reading = graph.reading
    report.note(*reading.notes)
    summary = graph.summary()
    report.add(summary, **{words: f"{summary[name]:,}" for name, words in COUNTS.items()})

    weights = graph.adjacency.data
    lines = {
        "weights": f"{weights.min():g} to {weights.max():g}" if (weights != 1).any() else "none",
        "negative_edges": summary["negative_edges"] and f"{summary['negative_edges']:,}",
        "node_attributes": shown(*graph.attributes),
        "read_as": f"{reading.format}, {reading.rows:,} rows",
        "delimiter": reading.delimiter,
        "header": reading.delimiter and (f"line {reading.header_line}" if reading.header_line else "none"),
        "columns": ", ".join(f"{role} = {column}" for role, column in reading.columns.items()),
        "comment_lines": reading.comment_lines,
    }
    report.add({}, **{name: text for name, text in lines.items() if text})
