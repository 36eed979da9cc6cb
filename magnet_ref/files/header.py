"""Whether the first row of a table names its columns, and whether its last row is data."""

import re

import numpy as np

from .arrow import Strings, among, array, joined, matches, pc, strings
from .delimited import Row, parse_table
from .names import header_score, named_ends, role
from .numbers import ABSENT, NUMBER
from .options import BY_ID, DELIMITERS, InputFile, shown
from .table import Table
from .write import FORMULA

RARE = 0.1  # of rows or of ids


def read_table(file: InputFile, text: str, known: Strings) -> Table:
    """The table in `text`. `known` are the graph's ids, which help to tell data from a header."""
    table = parse_table(file, text, known)
    if len(table.used) < 2:
        remedy = f"Give at least two columns, or name the character between them with {file.flag('delimiter')}"
        remedy += f". {BY_ID}" if file.kind in ("labels", "features") else ""
        raise table.error(0, "only one column has values", remedy)
    first = [re.sub(f"^'(?={FORMULA})", "", name) for name in table.row(0)]
    is_usual = header_score(file.kind, first) > 0
    is_header = file.options.header
    if is_header is None and not is_usual:
        table.names = _names_in_comment(table)
        is_header = not table.names and _is_header(table, known)
    if is_header or (is_header is None and is_usual):
        file.reading.header_line = int(table.lines[0])
        table = Table(file, [cells[1:] for cells in table.columns], table.lines[1:], first, table.remarks)
        _check_header(table)
    file.reading.recipe["header"] = first if is_usual else table.names
    _check_last_row(table, known)
    return table


def _names_in_comment(table: Table) -> list[str]:
    """SNAP and NumPy write the header as a comment."""
    delimiter = table.file.reading.delimiter or " "
    for remark in reversed(table.remarks.splitlines()[-200:]):
        for mark in (DELIMITERS.get(delimiter, delimiter), " "):
            names = Row(0, remark.lstrip("#% \t")).cells(mark)
            if len(names) == len(table.columns) and header_score(table.file.kind, names):
                return names
    return []


def _is_header(table: Table, known: Strings) -> bool:
    """Whether a first row without the usual names is a header: it is data if it is like the rows below."""
    file = table.file
    row = [table.columns[j][0].as_py() for j in table.used]
    verdict = _verdict(table, row, known)
    if verdict is None:
        remedy = f"Pass {file.flag('header')} if it is a header, a title or counts, or {file.flag('header', False)}"
        raise table.error(0, f"{shown(*row)} may be a header or the first row of data", remedy)
    if verdict:
        file.note(f"line {table.lines[0]} was taken for a header: {shown(*row)}")
    return verdict


def _verdict(table: Table, row: list[str], known: Strings) -> bool | None:
    """True for a header, False for data, and None where it may be either."""
    kind = table.file.kind
    below = [table.columns[j][1:] for j in table.used]
    is_number = matches(strings(row), NUMBER)
    above_numbers = np.array([len(cells) > 0 and matches(cells[:200], f"|{NUMBER}").all() for cells in below])
    counting = [str(j) for j in range(len(row))]  # pandas' names for unnamed columns

    def comes_again(cell: str) -> bool:
        return any(pc.index(cells, cell).as_py() >= 0 for cells in below[:2])

    if row[0] in ("", "Unnamed: 0"):
        return True
    if not len(below[0]):
        return False if is_number[0] or row[0] in known.to_pylist() else None
    if row == counting and not above_numbers[0] and not comes_again("0"):
        return None if above_numbers[1] else True
    if row == counting and (len(row) > 3 or (kind == "edges" and not comes_again("0") and _lone_ids(below) < RARE)):
        return None
    if is_number[0]:
        return None if kind == "edges" and above_numbers[0] and _may_be_counts(row, below) else False
    if among(known, strings(row[:1])).any() or comes_again(row[0]):
        return False
    if len(known) and row[1:] == counting[:-1]:
        return None
    if comes_again(row[1]):
        return False
    if is_number.any():
        return None if above_numbers[0] else False
    if (above_numbers & ~matches(strings(row), f"|{ABSENT}")).any():
        return True
    if any(role(cell) in ("weight", "label", "id") and len(cell) > 1 for cell in row):
        return True
    if kind != "edges":
        return True if len(known) and row[1] else None
    shapes = pc.replace_substring_regex(joined(below[:2])[:200], r"\d+", "0").to_pylist()
    if re.search(r"\d", row[0]) and re.sub(r"\d+", "0", row[0]) in shapes:  # n1 above n3
        return False
    if all(named_ends(row)):
        return True
    if all(re.search(r"[\d@]", cell) for cell in row[:2]):  # codes and addresses
        return False if all(re.search(r"[\d@]", shape) for shape in shapes) else None
    return True if _lone_rows(below) <= RARE else None


def _may_be_counts(row: list[str], below: list[Strings]) -> bool:
    """Whether a first row of numbers gives the numbers of nodes and edges, or lies outside the ids of the rest."""
    rows = len(below[0])
    if rows < 5 or not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in row):
        return False
    counts = [int(cell) for cell in row]
    if rows in counts or 2 * counts[1] == rows:
        ids = len(joined(below[:2]).unique())
        if any(ids <= count <= 2 * ids for count in counts) and counts.count(rows) < len(counts):
            return True
    if any(pc.index(cells, cell).as_py() >= 0 for cell in row[:2] for cells in below[:2]):
        return False
    numbers = joined(below[:2])
    numbers = array(numbers.filter(matches(numbers, r"\d{1,18}")).cast("int64"))
    outside = len(numbers) and all(not numbers.min() < count < numbers.max() for count in counts[:2])
    return bool(outside and _lone_rows(below) <= RARE)


def _is_lone(below: list[Strings]) -> np.ndarray:
    """Which ids of the first two columns occur only once, [2, rows]."""
    ids = joined(below[:2])
    codes = array(pc.index_in(ids, ids.unique()))
    return (np.bincount(codes)[codes] == 1).reshape(2, -1)


def _lone_ids(below: list[Strings]) -> float:
    """The share of rows, with the first, that hold an id which no other row does."""
    return (_is_lone(below).any(axis=0).sum() + 1) / len(below[0])


def _lone_rows(below: list[Strings]) -> float:
    """The share of rows, with the first, that touch no other."""
    return (_is_lone(below).all(axis=0).sum() + 1) / len(below[0])


def _check_header(table: Table) -> None:
    if len(table.used) < 2:
        cause = "only one column has values" if len(table.lines) else "there are no rows below the header"
        raise table.file.error(table.file.reading.header_line, cause, "Check the export")
    last = table.used[-1]
    if not any(table.names[last:]) and any(table.names):
        row = array(pc.not_equal(table.columns[last], "")).argmax()
        raise table.error(row, "the row has more cells than the header", "Quote cells that hold the delimiter")
    left, right = (array(pc.equal(table.columns[j], table.names[j])) for j in table.used[:2])
    if (left & right).any() and not table.names[table.used[0]].isdecimal():
        raise table.error((left & right).argmax(), "the header comes again", "Remove that line")


def _check_last_row(table: Table, known: Strings) -> None:
    first, *rest = (table.columns[j][-1].as_py() for j in table.used)
    if re.fullmatch("(?i:(grand )?totals?|sum):?", first) and matches(strings(rest), f"|{NUMBER}").all():
        ids = joined([known, *(table.columns[j] for j in table.used[:2])])
        if among(ids, strings([first])).sum() == 1:
            raise table.error(-1, f"{shown(first)} looks like a row of totals", "Remove it, or move it up if not")
