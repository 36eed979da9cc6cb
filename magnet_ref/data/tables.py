"""A table of features as people have it, with text and empty cells, turned into numbers the same way every time.

A table is a DataFrame of pandas or Polars, or a `pyarrow.Table`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs.index import is_labelled_table, spelling
from . import labels

MOST_CATEGORIES = 1000  # of one column, the commonest are kept
NO_NUMBER = {"", "na", "n/a", "#n/a", "null", "none", "<na>", "?", "-"}  # among numbers, these mean an empty cell
STRAY_WORDS = 0.1  # a column holds numbers if no more than this share of its different values are words
LUCK = 0.01  # a column copies the labels if chance would make one do so less often than this


class ColumnsLeftOut(UserWarning):
    """Some columns of a table of features are not used."""


class Text(NamedTuple):
    """A column whose cell i is `values[codes[i]]`. An empty cell is ""."""

    codes: np.ndarray
    values: list[str]
    declared: bool = False  # whether its owner called it categorical, even if its values are numbers


Column = np.ndarray | Text  # an array holds numbers, with NaN for an empty cell


@dataclass(frozen=True, eq=False)
class Columns:
    """How the columns that a model uses become numbers: first the numbers, then the flags, then the categories.

    Attributes
    ----------
    fills : array [columns]
        What an empty cell of each column of numbers becomes: the mean at the time of the fit.
    flagged : list of int
        The columns of numbers that had empty cells. Each adds a column that is 1 where its cell is empty.
    categories : dict
        For each column of text, the values that get a column of 0 and 1. Any other value has 0 in all of them.
    notes : list of str
        What was done to the table, for its owner to read.

    Examples
    --------
    >>> import pyarrow
    >>> table = pyarrow.table({"age": [30, None, 50, 40], "town": ["Ely", "Ayr", "Ely", "Ayr"]})
    >>> used, columns = fit(read(table), names(table))
    >>> columns.numbers(read(table), used).toarray()[:2].tolist()
    [[30.0, 0.0, 0.0, 1.0], [40.0, 1.0, 1.0, 0.0]]
    """

    fills: np.ndarray
    flagged: list[int] = field(default_factory=list)
    categories: dict[int, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """How many columns go in."""
        return len(self.fills)

    @property
    def width(self) -> int:
        """How many come out."""
        return self.count - len(self.categories) + len(self.flagged) + sum(map(len, self.categories.values()))

    def numbers(self, table: Sequence[Column], places: Sequence[int], names: Sequence[str] | None = None) -> Any:
        """The matrix [rows, width] of the columns at `places` in `table`. It is sparse if there are categories."""
        filled = []
        flags = []
        indicators = []
        for j, place in enumerate(places):
            if j in self.categories:
                indicators.append(_indicators(_as_text(table[place]), self.categories[j]))
                continue
            try:
                values = _as_numbers(table[place])
            except ValueError as error:
                name = names[place] if names else place + 1
                raise ValueError(f"column {name!r} of X held numbers in the fit, and {error}; correct it") from None
            empty = np.isnan(values)
            filled.append(np.where(empty, self.fills[j], values) if empty.any() else values)
            if j in self.flagged:
                flags.append(empty)
        if not filled:
            return sp.hstack(indicators, format="csr")
        dense = np.stack(filled + flags).T
        return sp.hstack([checks.canonical(dense), *indicators], format="csr") if indicators else dense


def is_table(X: object) -> bool:
    """Whether X has named columns, each of its own type."""
    return is_labelled_table(X) or (hasattr(type(X), "__arrow_c_stream__") and hasattr(type(X), "columns"))


def names(X: object) -> list[str] | None:
    """The names of a table's columns, if they tell the columns apart."""
    if not is_table(X):
        return None
    found = list(map(str, _as_frame(X).columns if is_labelled_table(X) else _as_arrow(X).column_names))
    return found if 0 < len(found) == len(set(found)) else None


def places(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each of `wanted` is among `names`. Letter case matters only where it must.

    >>> places(["age", "size"], ["id", "Size", "age"])
    [2, 1]
    """
    exact = {name: place for place, name in enumerate(names)}
    folded = {name.casefold(): exact[name] for name in sorted(exact.keys() - set(wanted))}
    found = [exact.get(name, folded.get(name.casefold(), -1)) for name in wanted]
    lacking = [name for name, place in zip(wanted, found, strict=True) if place < 0]
    if lacking:
        raise ValueError(f"X lacks columns that the model was fitted on: {checks.a_few(lacking)}; add them")
    return found


def read(X: Any) -> list[Column]:
    """The columns of a table, or of a dense array."""
    if is_labelled_table(X):
        return [_from_pandas(column) for _, column in _as_frame(X).items()]
    if is_table(X):
        return [_from_arrow(column) for column in _as_arrow(X).columns]
    return list(X.T)


def fit(table: Sequence[Column], names: Sequence[str] | None, leaks: Sequence[int] = ()) -> tuple[list[int], Columns]:
    """Which columns of `table` to use, and how. Free text, empty columns and `leaks` of the labels are left out."""
    used: list[int] = []
    fills = []
    flagged = []
    categories = {}
    remarks: dict[str, list[object]] = {}

    def remark(what: str, place: int) -> None:
        remarks.setdefault(what, []).append(names[place] if names else place + 1)

    for place, column in enumerate(table):
        if place in leaks:
            remark("left out of X, as they only repeat the labels", place)
            continue
        if _holds_categories(column):
            common = _categories(_as_text(column))
            if not common:
                remark("left out of X, as free text", place)
                continue
            remark("taken as categories", place)
            categories[len(used)] = common
            fills.append(0.0)
        else:
            values = _as_numbers(column)
            empty = np.isnan(values)
            if empty.all():
                remark("left out of X, as empty", place)
                continue
            if empty.any():
                remark("filled with their mean where empty, and flagged", place)
                flagged.append(len(used))
            fills.append(float(means(values[~empty])))
        used.append(place)
    notes = [f"columns {what}: {checks.a_few(which, 8)}" for what, which in remarks.items()]
    return used, Columns(np.array(fills), flagged, categories, notes)


def means(X: Any) -> np.ndarray:
    """The mean of each column, or 0 where the sum overflows."""
    with np.errstate(all="ignore"):
        total = checks.host(X.sum(axis=0, dtype=np.float64))
    return np.where(np.isfinite(total), total / X.shape[0], 0)


def copies_of_labels(table: Sequence[Column], y: np.ndarray, rows: np.ndarray | None = None) -> list[int]:
    """The columns that spell out the labels `y` of `rows`, or of all rows, under other names or as dummies.

    Each has one value for a whole class, and together they tell every class from the others. A single such column
    may have some empty cells. Too few labels to rule out luck give none.

    >>> y = np.array(["ham", "spam"] * 10)
    >>> copies_of_labels([np.arange(20.0), (y == "spam") * 1.0], y)
    [1]
    """
    if not len(y):
        return []
    codes = labels.encode(y)[1]
    _, first, sizes = np.unique(codes, return_index=True, return_counts=True)
    if _may_be_luck(sizes, len(table)):
        return []
    with_gaps = []
    by_class = {}  # for each such column, its value in each class
    for place, column in enumerate(table):
        cells = column.codes if isinstance(column, Text) else column
        cells = cells if rows is None else cells[rows]
        filled = cells != column.values.index("") if isinstance(column, Text) else cells == cells
        cells = np.where(filled, cells, np.inf) if cells.dtype.kind == "f" else cells
        if (cells[first][codes] == cells).all() and (cells[first] != cells[0]).any():
            by_class[place] = cells[first].tolist()
        elif len(y) / 2 < filled.sum() < len(y) and _renames(cells[filled], codes[filled], len(sizes), len(table)):
            with_gaps.append(place)
    whole_copies = [place for place, values in by_class.items() if len(set(values)) == len(sizes)]
    dummies = {place: values for place, values in by_class.items() if place not in whole_copies}
    if len(set(zip(*dummies.values(), strict=True))) < len(sizes):
        return sorted(whole_copies + with_gaps)
    return sorted([*by_class, *with_gaps])


def _may_be_luck(sizes: np.ndarray, columns: int) -> bool:
    """Whether classes of these sizes can be drawn in so few ways that one of the columns might match by chance."""
    log_groupings = math.lgamma(sizes.sum() + 1) - math.lgamma(len(sizes) + 1) - sum(map(math.lgamma, sizes + 1))
    return log_groupings < math.log(max(columns, 1) / LUCK)


def _renames(cells: np.ndarray, codes: np.ndarray, classes: int, columns: int) -> bool:
    """Whether the cells give each of the classes a value of its own, beyond luck."""
    value_of = np.zeros(classes, cells.dtype)
    value_of[codes] = cells
    sizes = np.bincount(codes, minlength=classes)
    is_one_to_one = sizes.all() and (value_of[codes] == cells).all() and len(set(value_of)) == classes
    return bool(is_one_to_one) and not _may_be_luck(sizes, columns)


def _as_frame(X: Any) -> Any:
    return X.to_frame() if X.ndim == 1 else X


def _as_arrow(X: object) -> Any:
    import pyarrow  # slow to import

    return pyarrow.table(X)


def _from_pandas(column: Any) -> Column:
    kind = column.dtype.kind
    declared = str(column.dtype) == "category"
    if kind in "biuf" and not declared:
        is_masked = not isinstance(column.dtype, np.dtype) and column.hasnans
        return column.to_numpy(float, na_value=np.nan) if is_masked else np.asarray(column)
    if kind in "mM" and not declared:
        return _seconds(column.to_numpy(f"{kind}8[us]"))
    if kind == "c":
        raise ValueError(f"X must be real, and column {column.name!r} is complex; give its two parts a column each")
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise ValueError(f"column {column.name!r} of X holds collections; give each number a column") from error
    return _text(codes, values.tolist(), declared)


def _from_arrow(column: Any) -> Column:
    column = column.combine_chunks()
    name = str(column.type)
    if name.startswith(("int", "uint", "float", "double", "halffloat")):
        return column.to_numpy(zero_copy_only=False)
    if name.startswith(("timestamp", "date", "duration")):
        return _seconds(column.to_numpy(zero_copy_only=False))
    if column.type.num_fields:
        raise ValueError(f"a column of X holds collections ({name}); give each number a column")
    coded = column.dictionary_encode()
    return _text(
        coded.indices.cast("int64").fill_null(-1).to_numpy(),
        coded.dictionary.to_pylist(),
        name.startswith("dictionary"),
    )


def _seconds(times: np.ndarray) -> np.ndarray:
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")


def _text(codes: np.ndarray, values: list[object], declared: bool = False) -> Text:
    """The column with these distinct values, where the code −1 is an empty cell. Values spelt alike become one."""
    code_of: dict[str, int] = {}
    spelt = ["" if value is None else spelling(value).strip() for value in [*values, None]]
    merged = np.array([code_of.setdefault(text, len(code_of)) for text in spelt])
    return Text(merged[codes], list(code_of), declared)


def _as_text(column: Column) -> Text:
    if isinstance(column, Text):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return _text(np.where(np.isnan(column), -1, codes), values.tolist())


def _number(text: str) -> float | None:
    """The number that `text` spells, NaN for an empty cell, or None for a word."""
    folded = text.casefold()
    if folded in ("true", "false"):
        return float(folded == "true")
    if folded in NO_NUMBER:
        return math.nan
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isinf(number) else number


def _as_numbers(column: Column) -> np.ndarray:
    """The column as numbers, with a stray word such as "unknown" taken for empty. More words raise ValueError."""
    if not isinstance(column, Text):
        return column
    numbers = np.full(len(column.values), np.nan)
    words = []
    for code, text in enumerate(column.values):
        number = _number(text)
        if number is not None:
            numbers[code] = number
            continue
        words.append(text)
        if len(words) > STRAY_WORDS * len(column.values):
            raise ValueError(f"it holds {checks.a_few(words)}")
    return numbers[column.codes]


def _holds_categories(column: Column) -> bool:
    if isinstance(column, Text) and column.declared:
        return True
    try:
        _as_numbers(column)
    except ValueError:
        return True
    return False


def _categories(column: Text) -> list[str]:
    """The values that occur twice or more, sorted. Free text has none: most of its filled cells occur once."""
    counts = np.bincount(column.codes, minlength=len(column.values))
    filled = np.delete(counts, column.values.index(""))
    if not filled.any() or (not column.declared and 2 * np.count_nonzero(filled == 1) > filled.sum()):
        return []
    repeated = [(-counts[code], column.values[code]) for code in np.flatnonzero(counts > 1)]
    return sorted(value for _, value in sorted(repeated)[:MOST_CATEGORIES])


def _indicators(column: Text, categories: list[str]) -> sp.csr_array:
    """A column of 0 and 1 for each of `categories`."""
    place_of = {value: place for place, value in enumerate(categories)}
    places = np.array([place_of.get(value, -1) for value in column.values])[column.codes]
    rows = np.flatnonzero(places >= 0)
    return sp.csr_array((np.ones(len(rows)), (rows, places[rows])), shape=(len(places), len(categories)))
