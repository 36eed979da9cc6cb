"""`magnet-ref predict`."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..files import Features, Joined, shown
from ..models import given
from ..models.estimator import require_known_nodes
from ..models.links import LinkPredictor
from ..models.loading import load
from . import common, fitting, links, nodes
from .common import Args, Findings

HELP = """\
Feature columns are matched by name. A model that learned a vector per node knows its nodes by id, and refuses others.

examples:
  magnet-ref predict model.npz edges.csv --out predictions.csv
  magnet-ref predict model.npz new-edges.csv --features new-features.csv --out predictions.csv
  magnet-ref predict link-model.npz edges.csv --pairs pairs.csv --out scores.csv
"""


def add_commands(subparsers: Any) -> None:
    parser = common.command(subparsers, "predict MODEL EDGES --out FILE", run, "apply a saved model to a graph", HELP)
    parser.add_argument("model", metavar="MODEL", help="a file written by --save or by model.save")
    parser.add_argument("--out", required=True, metavar="FILE", help="a CSV, as the nodes or links command writes it")
    links.add_question(parser)
    common.add_inputs(parser, "features", "pairs")


def run(args: Args, report: Findings) -> None:
    model = load(args.model)
    model.backend = args.backend or model.backend
    if not isinstance(model, LinkPredictor) and (args.pairs or args.top or args.sources):
        raise ValueError(f"{args.model} labels nodes, so --pairs, --top and --from do not apply. Leave them out.")
    graph, _, features = common.read(args)
    features = fitted_features(args, report, model, features)
    data = common.join(report, graph, None, features and features._replace(names=None))  # nameless: kept in this order
    if model.encoder_.node_vectors:
        data = fitted_nodes(args, report, model, data)
    fitting.describe(report, model)
    if isinstance(model, LinkPredictor):
        links.write(args, report, model, data, links.question(args, report, data, model.task_))
    else:
        nodes.write(args.out, model, data)


def fitted_features(args: Args, report: Findings, model: Any, features: Features | None) -> Features | None:
    """The columns that the model was fitted on, in its order."""
    names, width = getattr(model, "feature_names_", None), model.columns_ and model.columns_.count
    if model.columns_ is None:
        if args.features is not None:
            raise ValueError(f"{args.model} was fitted without features. Leave --features out.")
        return None
    if features is None:
        raise ValueError(f"{args.model} was fitted with {width:,} features. Pass them with --features FILE.")
    file, given = features.reading.file, features.values.shape[1]
    if names:
        features = features.select(names)
        if given > width:
            report.note(f"{file}: the model does not use {given - width:,} of the columns")
    elif given != width:
        raise ValueError(f"{file}: it has {given:,} features, and {args.model} was fitted with {width:,}. Give those.")
    elif features.names:
        report.note(f"{file}: the model has no names for its features, so the columns are taken in the file's order")
    return features


def fitted_nodes(args: Args, report: Findings, model: Any, data: Joined) -> Joined:
    """The data on the nodes that the model has vectors for, in its order. Those that the graph lacks are isolated."""
    cause, remedy = f"{args.model} learned a vector for each of its nodes", "fit again with --no-node-vectors"
    if model.node_ids_ is None:
        raise ValueError(f"{cause}, but does not hold their ids. Set model.node_ids_ before saving, or {remedy}.")
    ids = np.array(model.node_ids_, object)
    place = common.positions(ids, data.nodes)
    if len(new := data.nodes[place < 0]):
        raise ValueError(
            f"{cause}, and has none for {len(new):,} of these: {shown(*new[:9])}. For new nodes, {remedy}."
        )
    if len(absent := np.delete(ids, place)):
        which = f"{len(absent):,} of the model's nodes: {shown(*absent[:9])}"
        if data.X is not None:
            raise ValueError(f"{args.features or args.edges}: there is no row for {which}. Add their features.")
        report.note(f"{args.edges}: isolated, as not in the graph, {which}")
    edges = data.adjacency.tocoo()
    A = sp.csr_array((edges.data, (place[edges.row], place[edges.col])), shape=(len(ids), len(ids)))
    data = data._replace(adjacency=A, nodes=ids, X=None if data.X is None else data.X[place.argsort()])
    try:
        require_known_nodes(model.encoder_, given.for_model(model, A, data.X))
    except ValueError as error:
        raise ValueError(f"{cause}, and {args.edges} lacks most of their edges. For other graphs, {remedy}.") from error
    return data
