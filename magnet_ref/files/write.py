"""Write a CSV that is safe to open in a spreadsheet, and that the readers read back unchanged."""

import re
from collections.abc import Collection, Sequence

from ..atomic import FilePath, atomic_write

FORMULA = r"'*[-=+@\t\r]"  # earlier apostrophes count, so that adding one can always be undone
_FORMULA = re.compile(rf"(?!-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?\Z){FORMULA}")
_NEEDS_QUOTES = re.compile(r'^[#%]|\s#|[",;\t\r\n]')


def write_table(path: FilePath, header: Sequence[str], columns: Sequence[Collection[object]]) -> None:
    """Write columns of equal length as UTF-8 CSV, atomically. `None` is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which the readers take off again.

    Parameters
    ----------
    path : str or Path
    header : list of str
        A name for each column.
    columns : list of collections
        The cells of each column, from top to bottom.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(f"{folder}/out.csv", ["node", "label"], [["=1+1", "-7"], ["a,b", None]])
    ...     print(pathlib.Path(folder, "out.csv").read_text(), end="")
    node,label
    '=1+1,"a,b"
    -7,
    """
    if len(header) != len(columns) or len({len(column) for column in columns}) > 1:
        raise ValueError("columns must hold one column for each name in header, all of the same length")
    with atomic_write(path) as file:
        file.write(_line(header))
        file.writelines(map(_line, zip(*columns, strict=True)))


def _line(row: Sequence[object]) -> bytes:
    return (",".join(map(_cell, row)) + "\n").encode()


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
