"""`magnet-ref spectrum`."""

from typing import Any

from .. import checks, plot
from ..files import write_table
from ..graphs.matrices import FLOWS
from ..graphs.spectral import spectrum
from . import common
from .common import Args, Findings

EIGENPAIRS = 6
HELP = """\
examples:
  magnet-ref spectrum edges.csv
  magnet-ref spectrum edges.csv --q 0.1 -k 20 --out vectors.csv
  magnet-ref spectrum edges.csv --labels labels.csv --plot phases.png
"""


def add_commands(subparsers: Any) -> None:
    summary = "find the lowest eigenpairs of the magnetic Laplacian"
    parser = common.command(subparsers, "spectrum EDGES", run, summary, HELP)
    add = parser.add_argument
    add("--q", type=float, default=0.25, help="how much direction counts (default: 0.25)")
    add("-k", "--k", type=common.whole(1), help=f"how many eigenpairs (default: {EIGENPAIRS})")
    add("--unnormalized", action="store_true", help="use L_U in place of L_N")
    add("--phase", choices=FLOWS, default="ratio", help="how weights enter it; the paper's is weight (default: ratio)")
    add("--out", metavar="FILE", help="a CSV of the eigenvectors: node, real_1, imag_1, real_2, ...")
    common.add_plot(parser, "the nodes by their phase, coloured by any --labels,")
    common.add_inputs(parser, "labels")


def run(args: Args, report: Findings) -> None:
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
