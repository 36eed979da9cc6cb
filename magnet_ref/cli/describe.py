"""`magnet-ref info` and `magnet-ref spectrum`: what a graph is like, with no training."""

from typing import Any

from .. import checks, plot
from ..files import write_table
from ..graphs.matrices import FLOWS
from ..graphs.spectral import spectrum
from . import common
from .common import Args, Report

EIGENPAIRS = 6
INFO_HELP = """\
A two-way pair counts as two edges, and a self-loop as one. Components are weakly connected.

examples:
  magnet-ref info edges.csv
  magnet-ref info calls.tsv.gz --source caller --target callee --weight minutes --json
  magnet-ref info texas
"""
SPECTRUM_HELP = """\
examples:
  magnet-ref spectrum edges.csv
  magnet-ref spectrum edges.csv --q 0.1 -k 20 --out vectors.csv
  magnet-ref spectrum edges.csv --labels labels.csv --plot phases.png
"""


def add_commands(subparsers: Any) -> None:
    summary = "count a graph's nodes and edges, and say how its file was read"
    common.add_inputs(common.command(subparsers, "info EDGES", run_info, summary, INFO_HELP))

    summary = "find the lowest eigenpairs of the magnetic Laplacian"
    parser = common.command(subparsers, "spectrum EDGES", run_spectrum, summary, SPECTRUM_HELP)
    add = parser.add_argument
    add("--q", type=float, default=0.25, help="how much direction counts (default: 0.25)")
    add("-k", "--k", type=common.whole(1), help=f"how many eigenpairs (default: {EIGENPAIRS})")
    add("--unnormalized", action="store_true", help="use L_U in place of L_N")
    add("--phase", choices=FLOWS, default="ratio", help="how weights enter it; the paper's is weight (default: ratio)")
    add("--out", metavar="FILE", help="a CSV of the eigenvectors: node, real_1, imag_1, real_2, ...")
    common.add_plot(parser, "the nodes by their phase, coloured by any --labels,")
    common.add_inputs(parser, "labels")


def run_info(args: Args, report: Report) -> None:
    graph = common.read(args)[0]
    summary, reading = graph.summary(), graph.reading
    report.note(*reading.notes)
    words = {"two_way_edges": "two-way edges", "self_loops": "self-loops"}
    report.add(summary, **{words.get(name, name): f"{n:,}" for name, n in summary.items() if type(n) is int})
    weights = graph.adjacency.data
    lines = {
        "weights": f"{weights.min():g} to {weights.max():g}" if (weights != 1).any() else "none",
        "read_as": f"{reading.format}, {reading.rows:,} rows",
        "delimiter": reading.delimiter,
        "header": reading.delimiter and (f"line {reading.header_line}" if reading.header_line else "none"),
        "columns": ", ".join(f"{role} = {column}" for role, column in reading.columns.items()),
        "comment_lines": reading.comment_lines,
    }
    report.add({}, **{name: text for name, text in lines.items() if text})


def run_spectrum(args: Args, report: Report) -> None:
    checks.number("--q", args.q)
    data = common.join(report, *common.read(args))
    A, n, normalized = data.adjacency, len(data.nodes), not args.unnormalized
    k = checks.integer("-k", args.k or min(EIGENPAIRS, n), 1, n)
    values, vectors = spectrum(A, args.q, k, normalized, phase=args.phase)
    report.add(
        {"q": args.q, "phase": args.phase, "normalized": normalized, "eigenvalues": values.tolist()},
        matrix=f"{'L_N' if normalized else 'L_U'}, q = {args.q:g}, phase {args.phase}",
        eigenvalues=" ".join(f"{value:.6g}" for value in values),
    )
    if args.out:
        names = [f"{part}_{i + 1}" for i in range(k) for part in ("real", "imag")]
        write_table(args.out, ["node", *names], [data.nodes, *vectors.view(float).T])
    if args.plot:
        plot.save(plot.phases(A, data.y, args.q, normalized=normalized, phase=args.phase), args.plot)
