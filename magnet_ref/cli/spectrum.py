"""`magnet-ref spectrum`."""

import numpy as np

from .. import checks, plot
from ..files import shown, write_table
from ..graphs import extremes, intake, spectral
from ..graphs.matrices import FLOWS
from . import common
from .common import Args, Commands, Findings

EIGENPAIRS = 6
HELP = """\
It describes the main (largest weakly connected) component, since tiny ones would take all the lowest eigenvalues.

examples:
  magnet-ref spectrum edges.csv
  magnet-ref spectrum edges.csv --q 0.1 -k 20 --out vectors.csv
  magnet-ref spectrum edges.csv --labels labels.csv --plot phases.png
"""


def add_commands(subparsers: Commands) -> None:
    summary = "find the lowest eigenpairs of the magnetic Laplacian"
    parser = common.command(subparsers, "spectrum EDGES", run, summary, HELP)
    add = parser.add_argument
    add("--q", type=float, default=0.25, help="how much direction counts (default: 0.25)")
    add("-k", "--k", type=common.whole(1), help=f"how many eigenpairs (default: {EIGENPAIRS})")
    add("--unnormalized", action="store_true", help="use L_U in place of L_N")
    add("--phase", choices=FLOWS, default="ratio", help="how weights enter it; the paper's is weight (default: ratio)")
    add("--all-components", action="store_true", help="use the whole graph in place of its main component")
    add("--out", metavar="FILE", help="a CSV of the eigenvectors: node, real_1, imag_1, real_2, ...")
    common.add_plot(parser, "the main component's nodes by their phase, coloured by any --labels,")
    common.add_inputs(parser, "labels")


def run(args: Args, report: Findings) -> None:
    checks.number("--q", args.q)
    normalized = not args.unnormalized
    data = common.join(report, *common.read(args))
    n = len(data.nodes)
    main = extremes.main_component(data.adjacency)
    rows = np.arange(n) if args.all_components else main
    A = data.adjacency[rows][:, rows]
    k = checks.integer("-k", args.k or min(EIGENPAIRS, len(rows)), 1, n)
    if k > len(rows):
        raise ValueError(f"the main component has only {len(rows):,} nodes; lower -k, or pass --all-components.")
    if len(rows) < n:
        report.add({}, main_component=f"{len(rows):,} nodes; the other {n - len(rows):,} need --all-components")

    values, vectors = spectral.spectrum(A, args.q, k, normalized, phase=args.phase)
    settings = {"q": args.q, "phase": args.phase, "normalized": normalized}
    report.add(
        settings | {"nodes_described": len(rows), "eigenvalues": values.tolist()},
        matrix=f"{'L_N' if normalized else 'L_U'}, q = {args.q:g}, phase {args.phase}",
        eigenvalues=" ".join(f"{value:.6g}" for value in values),
    )
    if len(rows) == len(main) and extremes.phase_follows_edges(A, args.q, args.phase):
        report_ends(report, extremes.ends(A, vectors[:, 0]), data.nodes[rows])
    report_largest(report, vectors, data.nodes[rows])

    if args.out:
        everywhere = np.zeros((n, k), complex)  # still eigenvectors, of the whole graph
        everywhere[rows] = vectors
        names = [f"{part}_{i + 1}" for i in range(k) for part in ("real", "imag")]
        write_table(args.out, ["node", *names], [data.nodes, *everywhere.view(float).T])
    if args.plot:
        graph = intake.GraphWithIds(data.adjacency, data.nodes)
        plot.save(plot.phases(graph, data.y, args.q, normalized=normalized, phase=args.phase), args.plot)


def report_ends(report: Findings, ends: dict[str, np.ndarray], nodes: np.ndarray) -> None:
    for end, rows in ends.items():
        report.add({end: nodes[rows].tolist()}, **{end: shown(*nodes[rows])})
    if not ends:
        report.add({}, ends="none, as the phases go round the circle; a smaller --q may unroll them")


def report_largest(report: Findings, vectors: np.ndarray, nodes: np.ndarray) -> None:
    names = [nodes[extremes.largest(u)].tolist() for u in vectors.T]
    lines = {f"vector_{i}": f"largest at {shown(*each)}" for i, each in enumerate(names[:EIGENPAIRS], 1)}
    report.add({"largest": names}, **lines)
