"""`magnet-ref demo`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import plot
from ..datasets import per_class_split
from ..graphs.generators import dsbm
from ..models.nodes.classifier import NodeClassifier
from . import common, fitting
from .common import Args, Findings

NODES = 500
CLUSTERS = 5
DENSITY = 0.2
Q = 1 / CLUSTERS  # one turn of the phase for one trip around the cycle
SETTINGS: dict[str, Any] = {
    "layers": 1,
    "hidden": 16,
    "node_vectors": True,
    "lr": 0.05,
    "weight_decay": 5e-4,
    "epochs": 150,
    "patience": None,
}
HELP = f"""\
Any two of {NODES} nodes are linked with the same chance, but edges between {CLUSTERS} hidden clusters tend to run
around a cycle. Neither degrees nor the undirected graph reveal the clusters. Nothing is downloaded.

examples:
  magnet-ref demo
  magnet-ref demo --seed 1 --plot demo.png
"""


def add_commands(subparsers: common.Commands) -> None:
    """Add `demo`."""
    parser = common.command(subparsers, "demo", run, "find clusters that show only in the direction of edges", HELP)
    common.add_plot(parser, "the graph and the results")


def run(args: Args, report: Findings) -> None:
    """Train the same network with direction and without."""
    A, y = dsbm(NODES, CLUSTERS, "noisy-cyclic", DENSITY, rng=args.seed)
    X = np.ones((NODES, 1))
    train, val, test = per_class_split(y, 0.4, 0.2, args.seed)
    model = NodeClassifier("magnet-gcn", **SETTINGS, backend=args.backend or "auto", rng=args.seed)
    directed = fitting.finished(replace(model, q=Q).fit(A, X, y, train, val))
    undirected = fitting.finished(replace(model, q=0.0).fit(A, X, y, train, val))
    ours = directed.score(A, X, y, test)
    blind = undirected.score(A, X, y, test)
    report.add(
        {"nodes": NODES, "edges": A.nnz, "clusters": CLUSTERS, "q": Q, "accuracy": ours, "accuracy_at_q0": blind},
        graph=f"{NODES} nodes, {A.nnz:,} edges, {CLUSTERS} clusters that show only in the direction of edges",
        tested_on=f"{len(test)} nodes, held out from training; chance is {1 / CLUSTERS:.0%}",
        **{f"MagNet, q = {Q}": f"{ours:6.1%} accurate", "MagNet, q = 0": f"{blind:6.1%} accurate, blind to direction"},
    )
    if args.plot:
        plot.save(plot.summary(directed, A, y, (y[test], directed.predict(A, X)[test])), args.plot)
