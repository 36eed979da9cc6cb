"""Numbers with a decimal point or a decimal comma, and with or without grouped thousands."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from .arrow import Strings, array, matches, pa, pc
from .options import InputError, InputFile, shown

ABSENT = r"(?i:na|n\.a\.|#?n/a|nan|null|none|<na>|unknown|missing)|\\N|\?|[-–—]+|#[A-Z/0]+[!?]"  # "no value"
GROUPING = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}  # by decimal mark


def _spelling(mark: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{GROUPING[mark]}\d{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:true|false)"


NUMBER = f"(?:{_spelling('.')}|{_spelling(',')})"


def parse_numbers(file: InputFile, cells: Strings, error: Callable[..., InputError]) -> np.ndarray:
    """The cells as finite floats, and NaN for a null. `error(cell, problem, remedy)` says where a cell is.

    One cell that only one decimal mark can explain, such as 0,5, settles the mark for all. With no such cell, 1,234
    is an error, and so is 1.234 between semicolons, the delimiter of countries that group thousands with points.
    """
    mark = file.options.decimal if file.reading.format == "table" else "."
    doubtful = "[.,]" if file.reading.delimiter == "semicolon" else ","
    if mark == "." or (mark is None and doubtful == ","):
        with suppress(pa.ArrowInvalid):
            values = cells.cast(pa.float64())
            if pc.all(pc.is_finite(values), min_count=0).as_py():
                return array(values)
    filled = cells.fill_null("0")
    fits = {mark: matches(filled, _spelling(mark)) for mark in GROUPING}
    telling = fits["."] != fits[","]
    if mark is None and not telling.any() and (either := fits["."] & matches(filled, f".*{doubtful}.*")).any():
        remedy = f"Name the decimal mark: {file.flag('decimal')} . or {file.flag('decimal')} ,"
        raise error(either.argmax(), "may be a fraction or a number with grouped thousands", remedy)
    mark = mark or ("," if telling.any() and fits[","][telling.argmax()] else ".")
    good = fits[mark]
    if good.all():
        plain = pc.replace_substring_regex(pc.ascii_lower(cells), GROUPING[mark], "")
        for old, new in {",": ".", "−": "-", "true": "1", "false": "0"}.items():
            plain = pc.replace_substring(plain, old, new)
        values = array(plain.cast(pa.float64()))
        good = ~np.isinf(values)
    if not good.all():
        because = f" with the decimal mark {shown(mark)}" if telling[good.argmin()] else ""
        raise error(good.argmin(), f"is not a finite number{because}")
    return values
