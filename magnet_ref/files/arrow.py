"""PyArrow, which works on millions of strings at once, imported on first use."""

import math
import unicodedata
from collections.abc import Iterable
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from ..graphs.index import spelling

Strings: TypeAlias = Any  # a pyarrow.Array or ChunkedArray of strings
MANY_CHUNKS = 200


class _Lazy:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module(self._module), name))


pa = _Lazy("pyarrow")
pc = _Lazy("pyarrow.compute")
csv = _Lazy("pyarrow.csv")
parquet = _Lazy("pyarrow.parquet")


def strings(values: Iterable[str]) -> Strings:
    return pa.array(values, pa.string())


def as_text(values: Iterable[object]) -> Strings:
    """Ids or attributes as a table would hold them: 7.0 is 7, a list is 0,1,0, and None or NaN is empty."""

    def text(value: object) -> str:
        if type(value) is str and value.isascii():
            return value.strip()
        if isinstance(value, list | np.ndarray):
            return ",".join(map(text, value))
        if value is None or isinstance(value, dict) or (isinstance(value, float) and math.isnan(value)):
            return ""
        return unicodedata.normalize("NFC", spelling(value)).strip()

    return strings([text(value) for value in values])


def joined(columns: Iterable[Strings]) -> Strings:
    """The columns end to end. A call costs something for each chunk, so many chunks are copied into one."""
    chunks = [
        chunk for column in columns for chunk in (column.chunks if isinstance(column, pa.ChunkedArray) else [column])
    ]
    return pa.chunked_array([pa.concat_arrays(chunks)] if len(chunks) > MANY_CHUNKS else chunks, pa.string())


def array(values: Any) -> np.ndarray:
    """An Arrow array as a NumPy array, which may be read-only. Strings become objects."""
    return values.to_numpy(zero_copy_only=False)


def matches(values: Strings, pattern: str) -> np.ndarray:
    """Which values match `pattern` from start to end."""
    return array(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def among(values: Strings, others: Strings) -> np.ndarray:
    """Which values occur in `others`."""
    return array(pc.is_in(values, others))


def without(values: Strings, absent: np.ndarray) -> Strings:
    """The values with null where `absent`. (In PyArrow 18, `if_else` garbles a slice of strings.)"""
    return values.take(pa.array(np.arange(len(values)), mask=absent))
