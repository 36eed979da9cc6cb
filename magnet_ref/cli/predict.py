"""`magnet-ref predict`."""

import warnings

import numpy as np

from ..files import Features, Graph, Joined, Labels, Reading, shown
from ..graphs import intake
from ..graphs.index import ABSENT, as_ids, spelling
from ..models import given
from ..models.estimator import Estimator
from ..models.identity import OtherFeatures, OtherGraph
from ..models.links.predictor import LinkPredictor
from ..models.loading import load
from . import common, fitting, links, nodes
from .common import Args, Findings

HELP = """\
The files are read as they were for the fit, unless a flag says otherwise. Nodes are matched by id and feature
columns by name. The graph may have gained nodes and edges.

examples:
  magnet-ref predict model.npz edges.csv --out predictions.csv
  magnet-ref predict model.npz new-edges.csv --features new-features.csv --out predictions.csv
  magnet-ref predict link-model.npz edges.csv --pairs pairs.csv --out scores.csv
"""


def add_commands(subparsers: common.Commands) -> None:
    """Add `predict`."""
    parser = common.command(subparsers, "predict MODEL EDGES --out FILE", run, "apply a saved model to a graph", HELP)
    parser.add_argument("model", metavar="MODEL", help="a file written by --save or by model.save")
    parser.add_argument("--out", required=True, metavar="FILE", help="a CSV, as the nodes or links command writes it")
    nodes.add_output(parser)
    links.add_question(parser)
    common.add_inputs(parser, "features", "pairs")


def run(args: Args, report: Findings) -> None:
    """Write what `nodes` or `links` would, from a saved model."""
    model = load(args.model)
    model.backend = args.backend or model.backend
    if not isinstance(model, LinkPredictor) and (args.pairs or args.top or args.sources):
        raise ValueError(f"{args.model} labels nodes, so --pairs, --top and --from do not apply. Leave them out.")
    graph, _, features = common.read(args, model.reading_)
    features = fitted_features(args, report, model, features)
    unlisted = fitted_nodes(args, model, graph) if features is None else None  # features list every node
    data = common.join(report, graph, unlisted, features)._replace(y=None)
    describe_nodes(args, report, model, data)
    warnings.simplefilter("ignore", OtherFeatures)  # it has been said by now, and `main` restores the filters
    fitting.describe(report, model, report.facts.get("same_graph", True))
    try:
        if isinstance(model, LinkPredictor):
            links.write(args, report, model, data, links.question(args, report, data, model.task_))
        else:
            nodes.write(args.out, model, data, args.all_probabilities)
    except OtherGraph as error:
        raise ValueError(
            f"{args.model} rests on what it knows of particular nodes, and {args.edges} lacks those nodes or most of "
            "their edges. For other graphs, fit again with --no-node-vectors."
        ) from error


def fitted_features(args: Args, report: Findings, model: Estimator, features: Features | None) -> Features | None:
    """The columns that the model uses, in its order. They lose their names, by which the join would sort them."""
    if model.columns_ is None:
        if args.features is not None:
            raise ValueError(f"{args.model} was fitted without features. Leave --features out.")
        return None
    wanted = model.columns_.count
    if not wanted:
        return None
    if features is None:
        raise ValueError(f"{args.model} was fitted with {wanted:,} features. Pass them with --features FILE.")
    file = features.reading.file
    found = features.values.shape[1]
    if model.feature_names_:
        features = features.select(model.feature_names_)
        if found > wanted:
            report.note(f"{file}: the model does not use {found - wanted:,} of the columns")
    elif found != wanted:
        raise ValueError(f"{file}: it has {found:,} features, and {args.model} was fitted with {wanted:,}. Give those.")
    elif features.names:
        report.note(f"{file}: the model has no names for its features, so the columns are taken in the file's order")
    return features._replace(names=None)


def fitted_nodes(args: Args, model: Estimator, graph: Graph) -> Labels | None:
    """The model's nodes as a table without labels, if this is its graph. The join keeps those that have no edges."""
    rows = given.fitted_rows(model, graph.adjacency, intake.nodes(graph))
    if rows is None or model.node_ids_ is None or np.count_nonzero(rows != ABSENT) == len(model.node_ids_):
        return None
    ids = np.fromiter(map(spelling, as_ids(model.node_ids_)), object)
    return Labels(ids, np.full(len(ids), None), Reading(args.model))


def describe_nodes(args: Args, report: Findings, model: Estimator, data: Joined) -> None:
    """Say which nodes are new to a model that knows nodes."""
    if model.fingerprint_ is None:
        return
    rows = given.for_model(model, data, data.X).fitted_rows
    new = data.nodes if rows is None else data.nodes[rows == ABSENT]
    report.add({"same_graph": rows is not None, "new_nodes": len(new)})
    if rows is None:
        report.note(f"{args.edges}: this is not the graph of the fit, so nothing known of that one's nodes is used")
    elif len(new):
        report.note(f"{args.edges}: new since the fit, {len(new):,} of the nodes: {shown(*new[:9])}")
