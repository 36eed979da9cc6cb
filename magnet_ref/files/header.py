"""Whether the first row of a table names its columns, and whether its last row is data."""

import re

import numpy as np

from .arrow import Strings, among, array, joined, matches, pc, strings
from .delimited import TOP, Row, parse_table
from .names import header_score, named_ends, role
from .numbers import ABSENT, NUMBER
from .options import BY_ID, DELIMITERS, InputFile, shown
from .table import FEW, Table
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
    if is_header is None:
        table.names = [] if is_usual else _names_in_comment(table)
        row = [first[j] for j in table.used]
        is_header = is_usual or (not table.names and _is_header(table, row, known))
        if is_header is None:
            remedy = f"Pass {file.flag('header')} if it is a header, a title or counts, or {file.flag('header', False)}"
            raise table.error(0, f"{shown(*row)} may be a header or the first row of data", remedy)
        if is_header and not is_usual:
            file.note(f"line {table.lines[0]} was taken for a header: {shown(*row)}")
    if is_header:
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


def _is_header(table: Table, row: list[str], known: Strings) -> bool | None:
    """Whether a first row without the usual names is a header: it is data if it is like the rest. None if unclear."""
    below = [table.columns[j][1:] for j in table.used]
    ids = joined(below[:2])
    is_edge = table.file.kind == "edges"
    is_number = matches(strings(row), NUMBER)
    numbers_below = matches(joined(cells[:TOP] for cells in below), f"|{NUMBER}").reshape(len(row), -1)
    above_numbers = np.array([cells.size and cells.all() for cells in numbers_below], bool)
    first_again, second_again = (pc.index(ids, cell).as_py() >= 0 for cell in row[:2])
    counting = [str(j) for j in range(len(row))]  # pandas' names for unnamed columns

    if row[0] in ("", "Unnamed: 0"):
        return True
    if row == counting and len(ids) and not first_again:
        if not above_numbers[:2].any():
            return True
        may_be_leaf = len(ids) < 2 * FEW or (second_again and _lone(ids).mean() > RARE)
        if not above_numbers[0] or len(row) > 3 or (is_edge and not may_be_leaf):
            return None
    if is_number[0]:  # data, unless it gives the counts or is the only edge that touches no other
        if not is_edge or len(ids) < 2 * FEW:
            return False
        is_alone = not (first_again or second_again or _lone(ids).all(axis=0).any())
        return None if is_alone or _gives_counts(row, ids) else False
    if first_again or among(known, strings(row[:1])).any():
        return False
    if len(known) and row[1:] == counting[:-1]:
        return None
    if second_again:
        return False
    if is_number.any():
        return None if above_numbers[0] else False
    if (above_numbers & ~matches(strings(row), f"|{ABSENT}")).any():
        return True
    if any(role(cell) in ("weight", "label", "id") and len(cell) > 1 for cell in row):
        return True
    if not is_edge or not len(ids):
        return True if table.file.kind == "labels" and len(known) and row[1] else None

    shapes = pc.replace_substring_regex(ids[:200], r"\d+", "0").to_pylist()
    if re.search(r"\d", row[0]) and re.sub(r"\d+", "0", row[0]) in shapes:  # n1 above n3
        return False
    if all(named_ends(row)):
        return True
    if all(re.search(r"[\d@]", cell) for cell in row[:2]):  # codes and addresses
        return False if all(re.search(r"[\d@]", shape) for shape in shapes) else None
    lone_edges = 1 + _lone(ids).all(axis=0).sum()
    return True if lone_edges <= RARE * len(below[0]) else None


def _gives_counts(row: list[str], ids: Strings) -> bool:
    """Whether a row may hold the numbers of nodes and of edges, which are listed once or both ways."""
    counts = [int(cell) for cell in row if re.fullmatch(r"[0-9]{1,18}", cell)]
    rows = len(ids) // 2
    if len(counts) < len(row):
        return False
    nodes = len(ids.unique())
    if {rows, rows / 2} & set(counts[1:]):
        return nodes <= counts[0] <= 2 * nodes  # some may have no edges
    return counts[0] == nodes and pc.index(ids, row[1]).as_py() < 0 and counts[1] > nodes + 1


def _lone(ids: Strings) -> np.ndarray:
    """Which of the ids in two columns occur only once, [2, rows]."""
    codes = array(ids.dictionary_encode().combine_chunks().indices)
    return (np.bincount(codes)[codes] == 1).reshape(2, -1)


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
