"""Whether the first row of a table names its columns: it does if it is unlike the rows below."""

import re

import numpy as np

from ..data.headers import is_usual_header, named_ends, role
from .arrow import Strings, among, array, joined, matches, pc, strings
from .delimited import TOP, parse_table, split
from .numbers import ABSENT, NUMBER
from .options import DELIMITERS, InputFile, shown
from .table import FEW, Table
from .write import FORMULA

RARE = 0.1  # of the rows
CODE = r".*[\d@].*"  # an id such as n17 or an address


def read_table(file: InputFile, text: str, known: Strings) -> Table:
    """The table in `text`. `known` are the graph's ids, which help to tell data from a header."""
    table = parse_table(file, text, known)
    first = [re.sub(f"^'(?={FORMULA})", "", name) for name in table.row(0)]
    row = [first[j] for j in table.used]
    is_usual = is_usual_header(file.kind, first)
    is_header = file.options.header
    if is_header is None:
        table.names = [] if is_usual else _names_in_comment(table)
        is_header = is_usual or (not table.names and _is_header(table, row, known))
        if is_header is None:
            remedy = f"Pass {file.flag('header')} if it is a header, a title or counts, or {file.flag('header', False)}"
            raise table.error(0, f"{shown(*row)} may be a header or the first row of data", remedy)
        if is_header and not is_usual:
            file.note(f"line {table.lines[0]} was taken for a header: {shown(*row)}")
    if is_header:
        file.reading.header_line = int(table.lines[0])
        table = Table(file, [cells[1:] for cells in table.columns], table.lines[1:], first, table.remarks)
    file.reading.recipe["header"] = first if is_usual else table.names
    _check_rows(table, known)
    return table


def _names_in_comment(table: Table) -> list[str]:
    """SNAP and NumPy write the header as a comment."""
    delimiter = table.file.reading.delimiter or " "
    remarks = [remark.lstrip("#% \t") for remark in reversed(table.remarks.splitlines()[-200:])]
    rows = (split(remark, mark) for remark in remarks for mark in (DELIMITERS.get(delimiter, delimiter), " "))
    return next((row for row in rows if len(row) == len(table.columns) and is_usual_header(table.file.kind, row)), [])


def _is_header(table: Table, row: list[str], known: Strings) -> bool | None:
    """Whether a first row without the usual names is a header, or None if that is not clear."""
    ids = joined(table.columns[j][1:] for j in table.used[:2])
    comes_again = [pc.index(ids, cell).as_py() >= 0 for cell in row[:2]]
    is_number = matches(strings(row), NUMBER)
    below = matches(joined(table.columns[j][1:TOP] for j in table.used), f"|{NUMBER}").reshape(len(row), -1)
    above_numbers = np.asarray(below.all(axis=1)) & (below.size > 0)
    is_long_edge_list = table.file.kind == "edges" and len(ids) >= 2 * FEW

    # pandas leaves its index unnamed, and numbers any other unnamed columns
    if row[0] in ("", "Unnamed: 0"):
        return True
    if pc.index(known, row[0]).as_py() >= 0:
        return False
    if row == [str(j) for j in range(len(row))] and len(ids) and not comes_again[0]:
        if not above_numbers[:2].any():
            return True
        if not above_numbers[0] or len(row) > 3 or is_long_edge_list:
            return None

    # A row is data if it starts with a number, or if its ids come again
    if is_number[0]:
        is_odd = is_long_edge_list and (_gives_counts(row, ids) or not (any(comes_again) or _lone_edges(ids)))
        return None if is_odd else False
    if comes_again[0] or (comes_again[1] and not (len(known) and is_number[1])):
        return False
    if is_number.any():
        return None if above_numbers[0] or (len(known) and not re.fullmatch(CODE, row[0])) else False

    # Words are a header if they stand above numbers, have a meaning, or are unlike the ids
    if (above_numbers & ~matches(strings(row), f"|{ABSENT}")).any():
        return True
    if any(role(cell) in ("weight", "label", "id") for cell in row if len(cell) > 1):
        return True
    if table.file.kind != "edges" or not len(ids):
        return True if table.file.kind == "labels" and len(known) and row[1] else None
    shapes = pc.replace_substring_regex(ids[:200], r"\d+", "0").to_pylist()
    if re.search(r"\d", row[0]) and re.sub(r"\d+", "0", row[0]) in shapes:  # n1 above n3
        return False
    if all(named_ends(row)):
        return True
    if matches(strings(row[:2]), CODE).all():
        return False if matches(ids[:200], CODE).all() else None
    return True if 1 + _lone_edges(ids) <= RARE * len(ids) / 2 else None


def _gives_counts(row: list[str], ids: Strings) -> bool:
    """Whether a row may hold the numbers of nodes, some without edges, and of edges, listed once or both ways."""
    if not re.fullmatch("[0-9]{1,60}", "".join(row)) or not all(row):
        return False
    nodes = len(ids.unique())
    fits_edges = len(ids) in (2 * int(row[-1]), 4 * int(row[-1]))
    is_no_node = pc.index(ids, row[1]).as_py() < 0 and int(row[1]) > int(row[0]) + 1
    return nodes <= int(row[0]) <= 2 * nodes if fits_edges else is_no_node and int(row[0]) == nodes


def _lone_edges(ids: Strings) -> int:
    """How many edges touch no other. `ids` are the sources and then the targets."""
    codes = array(ids.dictionary_encode().combine_chunks().indices)
    return int((np.bincount(codes)[codes] == 1).reshape(2, -1).all(axis=0).sum())


def _check_rows(table: Table, known: Strings) -> None:
    """Refuse rows that are no data: a second header, totals, or one with more cells than the header."""
    first, second, *_ = table.used
    if any(table.names) and not any(table.names[table.used[-1] :]):
        row = array(pc.not_equal(table.columns[table.used[-1]], "")).argmax()
        raise table.error(row, "the row has more cells than the header", "Quote cells that hold the delimiter")
    if table.has_words:
        left, right = (array(pc.equal(table.columns[j], table.names[j])) for j in (first, second))
        if (left & right).any():
            raise table.error((left & right).argmax(), "the header comes again", "Remove that line")
    word = table.columns[first][-1].as_py()
    if re.fullmatch("(?i:(grand )?totals?|sum):?", word):
        ids = joined([known, table.columns[first], table.columns[second]])
        if among(ids, strings([word])).sum() == 1 and matches(table.columns[second][-1:], f"|{NUMBER}")[0]:
            raise table.error(-1, f"{shown(word)} looks like a row of totals", "Remove it, or move it up if not")
