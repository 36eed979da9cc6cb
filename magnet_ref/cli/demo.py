"""`magnet-ref demo`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import plot
from ..datasets import per_class_split
from ..graphs.generators import dsbm
from ..models.nodes import NodeClassifier
from . import common, fitting
from .common import Args, Findings

NODES, CLUSTERS, DENSITY = 500, 5, 0.2
Q = 1 / CLUSTERS  # one turn of the phase for one trip around the cycle
HELP = f"""\
Any two of {NODES} nodes are linked with the same chance, but edges between {CLUSTERS} hidden clusters tend to run
around a cycle. Neither degrees nor the undirected graph reveal the clusters. Nothing is downloaded.

examples:
  magnet-ref demo
  magnet-ref demo --seed 1 --plot demo.png
"""


def add_commands(subparsers: Any) -> None:
    parser = common.command(subparsers, "demo", run, "find clusters that show only in the direction of edges", HELP)
    common.add_plot(parser, "the graph and the results")


def run(args: Args, report: Findings) -> None:
    A, y = dsbm(NODES, CLUSTERS, "noisy-cyclic", DENSITY, rng=args.seed)
    X, (train, val, test) = np.ones((NODES, 1)), per_class_split(y, 0.4, 0.2, args.seed)
    settings: dict[str, Any] = {"order": 1, "layers": 1, "hidden": 16, "lr": 0.05, "epochs": 150, "node_vectors": True}
    settings |= {"dropout": 0.5, "weight_decay": 5e-4, "patience": None}
    model = NodeClassifier("magnet-gcn", **settings, backend=args.backend or "auto", rng=args.seed)
    directed, undirected = (fitting.finished(replace(model, q=q).fit(A, X, y, train, val)) for q in (Q, 0.0))
    ours, blind = (fitted.score(A, X, y, test) for fitted in (directed, undirected))
    report.add(
        {"nodes": NODES, "edges": A.nnz, "clusters": CLUSTERS, "q": Q, "accuracy": ours, "accuracy_at_q0": blind},
        graph=f"{NODES} nodes, {A.nnz:,} edges, {CLUSTERS} clusters that show only in the direction of edges",
        tested_on=f"{len(test)} nodes, held out from training; chance is {1 / CLUSTERS:.0%}",
        **{f"MagNet, q = {Q}": f"{ours:6.1%} accurate", "MagNet, q = 0": f"{blind:6.1%} accurate, blind to direction"},
    )
    if args.plot:
        plot.save(plot.summary(directed, A, y, (y[test], directed.predict(A, X)[test])), args.plot)
