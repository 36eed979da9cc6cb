"""A fitted model as one `.npz` file: a JSON header and plain arrays, all stored by name. See `docs/saving.md`."""

import copy
import datetime
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, BinaryIO
from uuid import UUID

import numpy as np

from .. import checks, memory
from ..atomic import FilePath, atomic_write
from ..backends import Backend
from ..data.splits import TASKS
from ..nn.training import History
from .architecture import Architecture
from .estimator import Estimator
from .features import Encoder
from .links import LinkPredictor
from .nodes import NodeClassifier
from .selection import Trial

FORMAT = 1
HEADER = "magnet_ref"  # the member that holds the JSON, and marks the file as ours
KINDS = {"NodeClassifier": NodeClassifier, "LinkPredictor": LinkPredictor}
NAMES = ("node_ids", "feature_names")  # optional lists of text, as attributes that end in `_`

# What JSON lacks is {tag: content}. For each tag: the type, the way to its content, and the way back.
TAGS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda x: list(map(to_json, x)), lambda x: tuple(map(from_json, x))),
    "frozenset": (frozenset, lambda x: list(map(to_json, x)), lambda x: frozenset(map(from_json, x))),
    "dict": (Mapping, lambda x: list(map(to_json, x.items())), lambda x: dict(map(from_json, x))),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda x: [x.days, x.seconds, x.microseconds], lambda x: datetime.timedelta(*x)),
    "datetime64": (np.datetime64, str, np.datetime64),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, Fraction.as_integer_ratio, lambda x: Fraction(*x)),
    "uuid": (UUID, str, UUID),
}


def save(model: Estimator, path: FilePath) -> None:
    """Write a fitted model to exactly `path`, atomically. What `load` would refuse is refused here."""
    try:
        header, arrays = dismantle(model)
        text = json.dumps(header)
        assemble(json.loads(text), arrays)
    except ValueError as error:
        raise ValueError(f"cannot save {path}: {error}") from error
    with atomic_write(path) as file:
        np.savez(file, **arrays, **{HEADER: np.frombuffer(text.encode(), np.uint8)})  # type: ignore[arg-type]


def load(path: FilePath) -> Any:
    """The `NodeClassifier` or `LinkPredictor` that `model.save(path)` wrote. Nothing is unpickled.

    A model that was fitted on a GPU gets `backend="auto"`. A damaged, foreign or newer file raises ValueError.

    >>> import tempfile
    >>> from magnet_ref import dsbm
    >>> A, y = dsbm(50)
    >>> model = NodeClassifier("magnet", q=0.25, epochs=5, backend="numpy").fit(A, None, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.npz")
    ...     np.array_equal(load(f"{folder}/model.npz").predict_proba(A), model.predict_proba(A))
    True
    """
    with open(path, "rb") as file:
        memory.require(os.fstat(file.fileno()).st_size, f"loading {path}", "check that it is a model")
        try:
            header, arrays = unpack(file)
            if (version := checks.integer("format", header["format"], 1)) <= FORMAT:
                return assemble(header, arrays)
        except Exception as error:  # a damaged archive can raise nearly anything
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise ValueError(
                f"{path} is not a whole magnet-ref model ({cause}); give a file written by --save or model.save"
            ) from error
    raise ValueError(f"{path} has format {version}, and this magnet-ref reads up to {FORMAT}; upgrade magnet-ref")


def unpack(file: BinaryIO) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays. They are stored uncompressed, so the file's size bounds the memory."""
    if not zipfile.is_zipfile(file):
        raise ValueError("it is cut short, or is not an .npz file")
    archive: Any
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if HEADER not in archive.files:
            raise ValueError("it is an archive of something else")
        if sum(member.file_size for member in archive.zip.infolist()) > os.fstat(file.fileno()).st_size:
            raise ValueError("it unpacks to more than its own size")
        arrays = {name: archive[name] for name in archive.files}
    return json.loads(arrays.pop(HEADER).tobytes()), arrays


def dismantle(model: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays of a fitted model."""
    architecture, encoder = model._fitted(), asdict(model.encoder_)
    kind = next(name for name, cls in KINDS.items() if isinstance(model, cls))
    settings = {field.name: getattr(model, field.name) for field in fields(KINDS[kind])}
    settings |= {"backend": backend_name(model.backend), "dtype": np.dtype(model.dtype).name}
    if isinstance(model.rng, np.random.Generator):
        settings["rng"] = copy.deepcopy(model.rng).integers(2**63)
    arrays = {f"weights/{name}": array for name, array in model.weights_.items()}
    arrays |= {f"encoder/{name}": encoder.pop(name) for name in list(encoder) if isinstance(encoder[name], np.ndarray)}

    def record(values: dict[str, Any]) -> dict[str, Any]:
        return {name: to_json(value) for name, value in values.items()}

    header = {
        "format": FORMAT,
        "kind": kind,
        "settings": record(settings),
        "architecture": record(architecture._asdict()),
        "encoder": record(encoder),
        "history": asdict(model.history_),
        "trials": [record(trial._asdict()) for trial in model.trials_],
    }
    if model.classes_.dtype.hasobject:
        header["classes"] = [to_json(label) for label in model.classes_]
    else:
        arrays["classes"] = model.classes_
    if kind == "LinkPredictor":
        header["task"] = model.task_
    for name in NAMES:
        if (values := getattr(model, f"{name}_", None)) is not None:
            header[name] = list(map(str, values))
    return header, arrays


def assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Estimator:
    """The model that `dismantle` took apart, checked."""

    def record(values: dict[str, Any]) -> dict[str, Any]:
        return {name: from_json(value) for name, value in values.items()}

    def folder(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    model: Any = KINDS[checks.choice("kind", header["kind"], KINDS)]().set_params(**record(header["settings"]))
    model.architecture_ = Architecture(**record(header["architecture"]))
    model.encoder_ = Encoder(**record(header["encoder"]), **folder("encoder/"))
    model.weights_ = folder("weights/")
    model.history_ = History(**header["history"])
    model.trials_ = [Trial(**record(trial)) for trial in header["trials"]]
    model.classes_ = (
        np.fromiter(map(from_json, header["classes"]), object) if "classes" in header else arrays["classes"]
    )
    if isinstance(model, LinkPredictor):
        model.task_ = checks.choice("task", header["task"], TASKS)
    model.feature_names_ = None
    for name in header.keys() & NAMES:
        setattr(model, f"{name}_", header[name])
    check(model)
    return model


def check(model: Any) -> None:
    """Refuse parts that do not fit each other. The kernels trust their shapes, and check no bounds."""
    architecture, encoder, classes, links = model.architecture_, model.encoder_, model.classes_, hasattr(model, "task_")

    def require(holds: Any, problem: str) -> None:
        if not holds:
            raise ValueError(problem)

    decided, plain = architecture._asdict(), type(model)()
    replace(plain, **{name: decided[name] for name in decided.keys() & plain.get_params().keys()})._check()
    require("auto" not in architecture and architecture.q != "learn", "the architecture is undecided")
    checks.choice("self_loops", architecture.self_loops, ["keep", "drop"])
    checks.choice("head", architecture.head, ["hermitian", "linear"] if links else ["node"])
    require(classes.ndim == 1 and len(set(classes)) == len(classes) > 1, "the classes are not two or more, distinct")
    require(not links or classes.tolist() == list(range(len(TASKS[model.task_]))), "the classes do not fit the task")

    nodes, witnesses = checks.integer("node_vectors", encoder.node_vectors, 0), encoder.witnesses
    require(encoder.shift.shape == encoder.scale.shape == (len(encoder.scale),), "shift and scale differ in shape")
    require(encoder.scale.all(), "a feature's scale is 0")
    require(bool(nodes) == architecture.node_vectors, "the encoder does not fit the architecture")
    require(witnesses.dtype.kind == "i" and witnesses.shape[1:] == (2,), "the witnesses are not pairs of nodes")
    require(((witnesses >= 0) & (witnesses < nodes)).all(), "a witness is not a node")

    shapes = architecture.shapes(encoder.width, len(classes))
    require(shapes == {name: w.shape for name, w in model.weights_.items()}, "the weights do not fit the architecture")
    for name, array in (model.weights_ | {"shift": encoder.shift, "scale": encoder.scale}).items():
        require(array.dtype.kind == "f" and np.isfinite(array).all(), f"{name} is not all finite, real numbers")

    for name, count in zip(NAMES, [nodes, len(encoder.scale)], strict=True):
        if (values := getattr(model, f"{name}_", None)) is not None:
            require(isinstance(values, list) and set(map(type, values)) == {str}, f"{name}_ is not a list of text")
            require(len(set(values)) == len(values), f"{name}_ has repeats")
            require(count in (0, len(values)), f"{name}_ has {len(values):,} entries, not {count:,}")


def backend_name(backend: str | Backend) -> str:
    """A CPU backend keeps its name, and with it its rounding. The next machine may have no other."""
    if isinstance(backend, Backend) and backend.xp is np:
        backend = {"Backend": "numpy", "NumbaBackend": "numba"}.get(type(backend).__name__, "auto")
    return str(backend) if backend in ("numpy", "numba") else "auto"


def to_json(value: Any) -> Any:
    """A label or a setting in a form that JSON keeps. A subclass comes back as its plain type, if that is equal."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    for tag, (cls, content, restore) in TAGS.items():
        if isinstance(value, cls) and restore(result := content(value)) == value:
            return {tag: result}
    raise ValueError(
        f"the label or setting {value!r} is a {type(value).__name__}, which cannot be stored without pickle; "
        "use text, numbers, dates or tuples of them"
    )


def from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    return TAGS[checks.choice("a tag", tag, TAGS)][2](content)
