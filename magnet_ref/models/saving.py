"""The file of a fitted model, and the parts that every model has. `docs/saving.md` describes the format.

A model's *state* is a nested dict of plain values and arrays. Nothing here knows an estimator.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np

from .. import checks, memory
from ..atomic import FilePath, atomic_write
from ..data.tables import Columns
from ..graphs.index import as_ids
from ..graphs.matrices import FLOWS
from ..graphs.operators import CONVS
from ..nn.parameters import Weights
from . import archive
from .architecture import HEADS, WEIGHINGS, Architecture
from .features import DEGREES, Encoder
from .given import Fitted
from .identity import Fingerprint
from .settings import check_sizes

FORMAT = 2

State = dict[str, Any]
Model = TypeVar("Model")


def write(path: FilePath, state: State, restore: Callable[[State], object]) -> None:
    """Write `state` to exactly `path`, atomically. What `restore` would refuse on loading is refused here."""
    arrays: archive.Arrays = {}
    try:
        header = json.dumps(archive.to_json({"format": FORMAT} | state, arrays))
        restore(archive.from_json(json.loads(header), arrays))
    except ValueError as error:
        raise ValueError(f"cannot save {path}: {error}") from error
    with atomic_write(path) as file:
        archive.write(file, header, arrays)


def read(path: FilePath, restore: Callable[[State], Model]) -> Model:
    """What `restore` makes of the state in a file of any format so far. Any other file raises ValueError."""
    with open(path, "rb") as file:
        memory.require(os.fstat(file.fileno()).st_size, f"loading {path}", "check that it is a model")
        try:
            header, arrays = archive.read(file)
            version = checks.integer("format", header["format"], 1)
            if version == 1:
                return restore(from_format_1(header, arrays))
            if version == FORMAT:
                return restore(archive.from_json(header, arrays))
        except Exception as error:  # a damaged archive can raise nearly anything
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise ValueError(
                f"{path} is not a whole magnet-ref model ({cause}); give a file written by --save or model.save"
            ) from error
    raise ValueError(f"{path} has format {version}, and this magnet-ref reads up to {FORMAT}; upgrade magnet-ref")


def require(holds: object, problem: str) -> None:
    """Refuse a state whose parts do not fit each other. The kernels trust their shapes, and check no bounds."""
    if not holds:
        raise ValueError(problem)


def require_finite(name: str, array: np.ndarray) -> None:
    """Refuse an array that is not all finite floats."""
    require(array.dtype.kind == "f" and np.isfinite(array).all(), f"{name} is not all finite, real numbers")


def pack_network(architecture: Architecture, encoder: Encoder, weights: Weights) -> State:
    """The state of one trained network."""
    require(isinstance(architecture.conv, str), "a layer of your own cannot be stored without pickle; pickle the model")
    return {"architecture": architecture._asdict(), "encoder": asdict(encoder), "weights": dict(weights)}


def unpack_network(state: State, classes: int, nodes: int) -> tuple[Architecture, Encoder, Weights]:
    """What `pack_network` was given, checked against the model's numbers of `classes` and of known `nodes`."""
    architecture = Architecture(**state["architecture"])
    encoder = Encoder(**state["encoder"])
    weights = state["weights"]

    require("auto" not in architecture and architecture.q != "learn", "the architecture is undecided")
    checks.number("q", architecture.q)
    check_sizes(architecture.order, architecture.layers, architecture.hidden)
    checks.choice("conv", architecture.conv, CONVS)
    checks.choice("head", architecture.head, HEADS)
    checks.choice("phase", architecture.phase, FLOWS)
    checks.choice("self_loops", architecture.self_loops, ["keep", "drop"])
    checks.choice("edge_weights", architecture.edge_weights, WEIGHINGS)
    checks.choice("dtype", architecture.dtype, ["float32", "float64"])

    require(encoder.shift.shape == encoder.scale.shape == (len(encoder.scale),), "shift and scale differ in shape")
    require(encoder.scale.all(), "a feature's scale is 0")
    require(encoder.degree_columns in (0, DEGREES, 2 * DEGREES), "the degree signals are not 0, 4 or 8")
    require(encoder.feature_columns >= bool(encoder.sparse), "the encoder lacks columns")
    checks.integer("node_vectors", encoder.node_vectors, 0)
    require(bool(encoder.node_vectors) == architecture.node_vectors, "the encoder does not fit the architecture")

    shapes = {name: array.shape for name, array in weights.items()}
    require(shapes == architecture.shapes(encoder.width, classes), "the weights do not fit the architecture")
    require(encoder.node_vectors in (0, nodes), "the node vectors do not fit the graph")
    for name, array in (weights | {"shift": encoder.shift, "scale": encoder.scale}).items():
        require_finite(name, array)
    return architecture, encoder, weights


def pack_inputs(model: Fitted) -> State:
    """The state of what `given.remember` set. A user may have set the ids and the names, to any sequence."""
    ids = model.node_ids_
    return {
        "columns": model.columns_ and asdict(model.columns_),
        "feature_names": None if model.feature_names_ is None else list(map(str, model.feature_names_)),
        "fingerprint": model.fingerprint_ and asdict(model.fingerprint_),
        "node_ids": ids if ids is None or isinstance(ids, list) else as_ids(ids),
        "reading": model.reading_,
    }


def unpack_inputs(model: Fitted, state: State) -> None:
    """Set what `pack_inputs` took, checked."""
    columns = None if state["columns"] is None else Columns(**state["columns"])
    if columns is not None:
        require(columns.fills.ndim == 1, "the fills are not a vector")
        require_finite("fills", columns.fills)
        places = [*columns.flagged, *columns.categories]
        require(len(set(places) & set(range(columns.count))) == len(places), "a flag or a category has no column")
    fingerprint = None if state["fingerprint"] is None else Fingerprint(**state["fingerprint"])
    if fingerprint is not None:
        witnesses = fingerprint.witnesses
        count = checks.integer("the number of nodes", fingerprint.count, 1)
        require(witnesses.dtype.kind == "i" and witnesses.shape[1:] == (2,), "the witnesses are not pairs of nodes")
        require(((witnesses >= 0) & (witnesses < count)).all(), "a witness is not a node")
        if fingerprint.sketch is not None:
            require(len(fingerprint.sketch) == len(fingerprint.sketched), "the sketch does not fit the nodes")
            spread = np.asarray(fingerprint.spread)
            require(columns and spread.shape == (columns.width,), "the sketch does not fit the columns")
    require_names("feature_names_", state["feature_names"], columns.count if columns else None)
    require(all(isinstance(name, str) for name in state["feature_names"] or ()), "feature_names_ is not all text")
    require_names("node_ids_", state["node_ids"], fingerprint.count if fingerprint else None)
    require(isinstance(state["reading"], dict | None), "reading_ is not a dict")

    model.columns_ = columns
    model.feature_names_ = state["feature_names"]
    model.fingerprint_ = fingerprint
    model.node_ids_ = state["node_ids"]
    model.reading_ = state["reading"]


def require_names(name: str, values: Any, count: int | None) -> None:
    """Refuse names that repeat, or that are not `count`, if that is known."""
    if values is not None:
        require(isinstance(values, list | np.ndarray), f"{name} is not a list")
        require(len(set(as_ids(values).tolist())) == len(values), f"{name} has repeats")
        require(count in (None, len(values)), f"{name} has {len(values):,} entries, not {count or 0:,}")


def from_format_1(header: State, arrays: archive.Arrays) -> State:
    """The state in a file of format 1. Its arrays are found by name, its tags have no mark, and it has no tables."""

    def marked(value: object) -> Any:
        if isinstance(value, dict):
            return {archive.MARK + tag: marked(content) for tag, content in value.items()}
        return list(map(marked, value)) if isinstance(value, list) else value

    def record(values: State) -> State:
        return {name: archive.from_json(marked(value), {}) for name, value in values.items()}

    architecture = record(header["architecture"])
    encoder = record(header["encoder"]) | {name: arrays[f"encoder/{name}"] for name in ("shift", "scale")}
    encoder["degree_columns"] = DEGREES if encoder.pop("from_degrees") else 0
    fingerprint = {
        "count": encoder["node_vectors"],
        "witnesses": arrays["encoder/witnesses"],
        "by_weight": architecture["edge_weights"] == "keep",
    }
    objects = header.get("classes")
    return {
        "kind": header["kind"],
        "settings": record(header["settings"]),
        "architecture": architecture,
        "encoder": encoder,
        "weights": {name.removeprefix("weights/"): arrays[name] for name in arrays if name.startswith("weights/")},
        "classes": arrays["classes"] if objects is None else archive.from_json(marked({"objects": objects}), {}),
        "history": header["history"],
        "trials": list(map(record, header["trials"])),
        "columns": None if encoder["degree_columns"] else {"fills": encoder["shift"]},
        "feature_names": header.get("feature_names"),
        "fingerprint": fingerprint if encoder["node_vectors"] else None,
        "node_ids": header.get("node_ids"),
        "reading": None,
        "own": {"task": header["task"]} if "task" in header else {},
    }
