"""Nested values as one `.npz` file: a JSON header and plain arrays, with nothing pickled. See `docs/saving.md`."""

import datetime
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, BinaryIO, NamedTuple
from uuid import UUID

import numpy as np

from .. import checks

HEADER = "magnet_ref"  # the member that holds the JSON, and marks the file as ours
MARK = "$"  # a value that JSON has no type for is written {"$tag": content}
JSON_SCALARS = {str, int, float, bool, type(None)}

Arrays = dict[str, np.ndarray]


class Tag(NamedTuple):
    """A type that JSON lacks, the way to a content that can be stored, and the way back."""

    kind: type
    content: Callable[[Any], Any]
    restore: Callable[[Any], Any]


TAGS = {
    "tuple": Tag(tuple, list, tuple),
    "frozenset": Tag(frozenset, list, frozenset),
    "dict": Tag(Mapping, lambda x: list(x.items()), dict),
    "bytes": Tag(bytes, bytes.hex, bytes.fromhex),
    "datetime": Tag(datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": Tag(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": Tag(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": Tag(
        datetime.timedelta, lambda x: [x.days, x.seconds, x.microseconds], lambda x: datetime.timedelta(*x)
    ),
    "datetime64": Tag(np.datetime64, str, np.datetime64),
    "decimal": Tag(Decimal, str, Decimal),
    "fraction": Tag(Fraction, lambda x: list(x.as_integer_ratio()), lambda x: Fraction(*x)),
    "uuid": Tag(UUID, str, UUID),
}


def to_json(value: object, arrays: Arrays, path: str = "") -> Any:
    """`value` in a form that JSON keeps. Its arrays go into `arrays`, named by the path of keys that leads to each.

    A subclass comes back as its plain type, if that is equal.

    >>> arrays = {}
    >>> to_json({"pair": (1, 2), "weights": {"bias": np.zeros(2)}}, arrays), list(arrays)
    ({'pair': {'$tuple': [1, 2]}, 'weights': {'bias': {'$array': 'weights/bias'}}}, ['weights/bias'])
    """
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {f"{MARK}objects": to_json(list(value), arrays, path)}
        name = path.removeprefix("/")
        arrays[name] = value
        return {f"{MARK}array": name}
    if isinstance(value, list):
        if set(map(type, value)) <= JSON_SCALARS:  # a million ids need no call each
            return value
        return [to_json(item, arrays, f"{path}/{place}") for place, item in enumerate(value)]
    if isinstance(value, Mapping) and all(isinstance(key, str) and not key.startswith(MARK) for key in value):
        return {key: to_json(item, arrays, f"{path}/{key}") for key, item in value.items()}
    for name, tag in TAGS.items():
        if isinstance(value, tag.kind) and tag.restore(tag.content(value)) == value:
            return {MARK + name: to_json(tag.content(value), arrays, path)}
    raise ValueError(
        f"the label, id or setting {value!r} is a {type(value).__name__}, which cannot be stored without pickle; "
        "use text, numbers, dates or tuples of them"
    )


def from_json(value: object, arrays: Arrays) -> Any:
    """What `to_json` was given."""
    if isinstance(value, list):
        return value if set(map(type, value)) <= JSON_SCALARS else [from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if not any(key.startswith(MARK) for key in value):
        return {key: from_json(item, arrays) for key, item in value.items()}
    ((key, content),) = value.items()
    name = checks.choice("a tag", key.removeprefix(MARK), ["array", "objects", *TAGS])
    if name == "array":
        return arrays[content]
    content = from_json(content, arrays)
    return np.fromiter(content, object) if name == "objects" else TAGS[name].restore(content)


def write(file: BinaryIO, header: str, arrays: Arrays) -> None:
    """Store the JSON text `header` and the arrays, uncompressed."""
    members: dict[str, Any] = arrays | {HEADER: np.frombuffer(header.encode(), np.uint8)}
    np.savez(file, **members)


def read(file: BinaryIO) -> tuple[dict[str, Any], Arrays]:
    """The header, parsed, and the arrays. They are stored uncompressed, so the file's size bounds the memory."""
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
