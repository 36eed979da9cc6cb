"""`magnet-ref clusters`."""

import numpy as np
import scipy.sparse as sp

from .. import plot
from ..files import shown, write_table
from ..graphs import clusters, matrices
from . import common
from .common import Args, Commands, Findings

MAX_LINES = 64
MOST_TARGETS = 3
LEAST_SHARE = 0.005  # less would print as 0%
HELP = """\
A cluster may be a community or a stage of a flow. They are numbered from upstream to downstream.

examples:
  magnet-ref clusters edges.csv --out clusters.csv
  magnet-ref clusters edges.csv -k 5 --plot flow.png
"""


def add_commands(subparsers: Commands) -> None:
    summary = "group the nodes that send and receive alike, with no labels"
    parser = common.command(subparsers, "clusters EDGES", run, summary, HELP)
    parser.add_argument("-k", "--k", type=common.whole(1), help="how many clusters (default: the likeliest number)")
    parser.add_argument("--out", metavar="FILE", help="a CSV of the clusters: node, cluster")
    common.add_plot(parser, "who sends to whom")
    common.add_inputs(parser)


def run(args: Args, report: Findings) -> None:
    data = common.join(report, *common.read(args))
    A = matrices.graph(data.adjacency, "drop")
    labels = clusters.cluster(A, args.k, args.seed, stray=-1)
    strays = labels < 0
    sizes = np.bincount(labels[~strays])
    k = len(sizes)
    largest = int(sizes.argmax())
    if k > 1 and strays.any():
        report.note(
            f"{strays.sum():,} of the nodes are isolated or in tiny components, and are not counted below; "
            f"--out puts them in the largest cluster, {largest}"
        )
    if args.k is None and k == clusters.GUESSES[-1]:
        report.note(f"{k} is the most clusters that are chosen unasked; pass a larger -k for more")

    if args.k is not None:
        verdict = f"{k:,}"
    elif k == 1:
        verdict = "1: the edges show no groups beyond chance"
    else:
        verdict = f"{k}, the likeliest number"
    report.add({"clusters": k, "sizes": sizes.tolist(), "strays": int(strays.sum())}, clusters=verdict)
    report_flows(report, A, labels, data.nodes)

    if args.out:
        write_table(args.out, ["node", "cluster"], [data.nodes, np.where(strays, largest, labels)])
    if args.plot:
        plot.save(plot.clusters(A, labels), args.plot)


def report_flows(report: Findings, A: sp.csr_array, labels: np.ndarray, nodes: np.ndarray) -> None:
    """A line for each cluster: its size, its best connected node, and where its edges' weight goes."""
    between = clusters.weights_between(abs(A), labels)
    negative = clusters.weights_between((-A).maximum(0), labels)
    report.add({"flow": between.tolist()} | ({"negative_flow": negative.tolist()} if negative.any() else {}))
    if len(between) == 1:
        return

    degree = matrices.degrees(matrices.both_ways(A))
    cells = []
    for source in range(min(len(between), MAX_LINES)):
        members = np.flatnonzero(labels == source)
        hub = nodes[members[degree[members].argmax()]]
        size = f"{len(members):,} node{'s' * (len(members) > 1)}, such as {shown(hub)}"
        cells.append((size, destinations(source, between[source], negative[source])))
    width = max(len(size) for size, _ in cells)
    report.add({}, **{f"cluster_{source}": f"{size:{width}}  {sends}" for source, (size, sends) in enumerate(cells)})
    if len(between) > MAX_LINES:
        report.add({}, the_rest="are in --json")


def destinations(source: int, weights: np.ndarray, negative: np.ndarray) -> str:
    """Such as "sends 60% to 2, 30% to itself"."""
    if not weights.any():
        return "sends nothing"
    parts: list[str] = []
    for target in np.argsort(-weights, kind="stable")[:MOST_TARGETS]:
        share = weights[target] / weights.sum()
        if share > LEAST_SHARE or not parts:
            hostile = negative[target] / weights[target]
            sign = f" ({hostile:.0%} negative)" if hostile > LEAST_SHARE else ""
            parts.append(f"{share:.0%} to {'itself' if target == source else target}{sign}")
    return f"sends {', '.join(parts)}"
