"""Find the table in a text, past its comments and titles, and have PyArrow parse it.

While it is tidied, the text starts with a line end and loses no other, so a line's number is the count of those above.
"""

import re
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from ..data.headers import is_usual_header, named_ends
from .arrow import Strings, array, csv, joined, matches, pa, pc
from .options import DELIMITERS, InputFile, shown
from .table import Table
from .text import MAX_CELLS, MAX_COLUMNS, MAX_LINE_BYTES

TOP = 30  # a header is looked for in this many rows
SAMPLE_ROWS = 200  # these show the delimiter and the number of columns
SAMPLE_CHARACTERS = 2**15
QUOTED = r'"(?:[^"]++|"")*+"'
COMMENT = r"(?:[#%](?:[ \t#%=*!-].*)?$|(?=[-=_+|:,; \t]*?(?:--|==|__))[-=_+|:,; \t]++$|```\w*$)"  # or a rule: --+--
HIDDEN = {" ": "\0s", "\t": "\0t", "\n": "\n\0n"}  # inside quotes, for a while. No text holds a NUL.


class Row(NamedTuple):
    """A row near the top, with no remark, and with only letters and digits inside quotes."""

    offset: int
    line: int
    text: str


def split(row: str, delimiter: str) -> list[str]:
    """The cells of a row whose quotes hide no delimiter. " " stands for any white space."""
    return [cell.strip().strip('"') for cell in row.split(None if delimiter == " " else delimiter)]


def parse_table(file: InputFile, text: str, known: Strings) -> Table:
    """The table in `text`, with any header as its first row. `known` ids help to tell a row from a comment."""
    options = file.options
    if declared := re.match(r'(?i)"?sep=(.)"?[^\w\n]*\n', text):  # Excel's
        options.delimiter = options.delimiter or declared[1]
        options.skip = max(options.skip, 1)
    marks = "" if options.comments == "none" else options.comments
    comment = COMMENT if marks is None else f"[{re.escape(marks)}].*" if marks else "(?!)"
    rows = _top_rows(file, text, comment)
    delimiter = _delimiter(file, [row.text for row in rows])
    file.reading.delimiter = next((name for name, mark in DELIMITERS.items() if mark == delimiter), delimiter)
    cells = [split(row.text, delimiter) for row in rows]
    width = mode(map(len, reversed(cells)))

    is_from_r = width - 1 == len(cells[0]) == rows[0].text.count('"') / 2 > 1
    is_from_r = is_from_r and all(re.match(r'"\d+"', row.text) for row in rows[1:])
    first = 0 if is_from_r else _first_row(file, rows, cells, width)
    corner = f'""{delimiter}' if is_from_r else ""  # write.table puts no name above its row numbers
    width = max(width, len(cells[first]))
    file.limit("columns", width, MAX_COLUMNS)
    file.limit("cells", width * text.count("\n"), MAX_CELLS)
    remarks = re.findall(rf"(?m)^ *{comment}", text[: rows[first].offset])
    file.reading.comment_lines = len(remarks)

    text = "".join(["\n" * rows[first].line, corner, text[rows[first].offset :], "\n"])
    text = _hide_quoted(file, text, delimiter, comment)
    text = _cut_comments(file, text, delimiter, width, comment, known)
    if delimiter == " ":
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        text = text.replace(" \n", "\n").replace("\n ", "\n")
    for character, hidden in HIDDEN.items() if "\0" in text else []:
        text = text.replace(hidden, character)
    return Table(file, *_columns(file, text, delimiter, width), remarks="\n".join(remarks))


def _top_rows(file: InputFile, text: str, comment: str) -> list[Row]:
    quoted = rf"(?<![^\s,;|]){QUOTED}(?![^\s,;|])" if file.options.quotes else "(?!)"
    rows: list[Row] = []
    line = 1
    for found in re.finditer(rf'(?m)(?:^ *+{comment}|(?P<row>(?:[^"\n]++|{quoted}|")*+))\n*', text):
        if line > file.options.skip and re.search(r"[^\s,;|]", found["row"] or ""):
            plain = re.sub(quoted, lambda cell: '"' + re.sub(r"\W", "_", cell[0][1:-1]) + '"', found["row"])
            before = re.sub(r"(?<=[^\s,;|])\s+# .*", "", plain).strip()
            has_remark = file.options.comments != "none" and before != plain.strip() and re.search(r"[\s,;|]", before)
            rows.append(Row(found.start(), line, before if has_remark else plain))
            if len(rows) == SAMPLE_ROWS or (len(rows) > 10 and found.end() - rows[0].offset > SAMPLE_CHARACTERS):
                break
        line += found[0].count("\n")
    if not rows:
        raise file.error(None, "it has no rows", "Check that it is the right file")
    return rows


def _delimiter(file: InputFile, rows: list[str]) -> str:
    """The delimiter that gives a usual header, or else the one that most rows hold. A tab beats the others."""
    flag = file.flag("delimiter")
    if (given := file.options.delimiter) is not None:
        given = DELIMITERS.get(given, given.replace("\\t", "\t"))
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise file.error(None, f"{shown(given)} is no delimiter", f"Give {flag} one of {', '.join(DELIMITERS)}")
        return given
    body = rows[len(rows) // 2 :]  # clear of any title
    fits = [mark for mark in "\t;,|" if 2 * sum(mark in row.strip() for row in body) >= len(body)]
    for mark in [*fits, " "] if fits else []:
        width = mode(len(split(row, mark)) for row in body)
        if any(len(split(row, mark)) == width and is_usual_header(file.kind, split(row, mark)) for row in rows[:TOP]):
            return mark
    if len(fits) > 1 and not re.search(r"(?<!\d),|,(?!\d)", "\n".join(body)):  # every comma may be a decimal one
        fits = [mark for mark in fits if mark != ","]
    if not fits or all(re.fullmatch(r" *(?:[^\s,;|]+ +){1,2}[-+\d][-+\d.,eE ]*", row[:1000]) for row in body):
        fits.append(" ")  # as in `a b 1,5`
    if len(fits) > 1 and fits[0] != "\t":
        choices = " or ".join(f"{flag} {name}" for name, mark in DELIMITERS.items() if mark in fits)
        raise file.error(None, f"the cells of {shown(body[0])} may be parted in two ways", f"Pass {choices}")
    return fits[0]


def _first_row(file: InputFile, rows: list[Row], cells: list[list[str]], width: int) -> int:
    """Where the table starts: at a header with the usual names, or else at the first row that is like the rest."""
    filled = [sum(map(bool, row)) for row in cells[:TOP]]
    spaced = file.reading.delimiter == "space"
    gap = next((i for i in range(1, len(filled)) if rows[i].line > rows[i - 1].line + 1), 0)  # the first blank line
    if spaced and cells[gap][0].isdecimal() and not file.options.header:  # words set apart from numbers are prose
        is_set_apart = all("".join(row).isalpha() and not any(named_ends(row)) for row in cells[:gap])
    else:
        is_set_apart = max(filled[:gap], default=0) < 2  # as Excel pads a title with empty cells
    is_row = [len(row) > 1 and (len(row) == width or not spaced) for row in cells[:TOP]]
    headers = [i for i, row in enumerate(cells[:TOP]) if is_usual_header(file.kind, row)]
    if headers and file.options.header is not False:
        first = max(headers, key=lambda i: filled[i] == width)
    else:
        first = next((i for i in range(gap if is_set_apart else 0, len(is_row)) if is_row[i]), 0)
    ids = {cell for row in cells[first:] for cell in row[:2]} - {""}
    if any(set(row[:2]) <= ids and len(row) != width for row in cells[:first]):
        return 0  # no title, but a row of another length
    if first:
        above = rows[first - 1]
        is_like_a_row = filled[first - 1] == filled[first] and above.line + 1 == rows[first].line
        if is_like_a_row or (filled[first - 1] > 1 and "".join(cells[first - 1]).isdecimal()):
            remedy = (
                f"If it is a title or gives counts, pass {file.flag('skip')} {above.line}; else make the rows alike"
            )
            raise file.error(above.line, f"{shown(above.text)} may be a row, but the table starts below it", remedy)
        file.note(f"skipped as a title, up to line {above.line}: {shown(*(row.text for row in rows[:first]))}")
    return first


def _line(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start() + 1)


def _hide_quoted(file: InputFile, text: str, delimiter: str, comment: str) -> str:
    """Hide whatever tidying would change in a quoted cell, and drop the spaces around it."""
    gap = r" \t" if delimiter == " " else re.escape(delimiter)
    harmless = r'[^"\s#]| [^"\s#]' if delimiter == " " else r'[^"\n#]'
    tidy = rf'(?:(?:"(?:{harmless}|"")*"| *(?:[^" {gap}\n][^{gap}\n]*)?)[{gap}\n])*'
    if not file.options.quotes or '"' not in text:
        return text
    if file.options.comments is None and matches(pa.array([text], pa.large_string()), tidy)[0]:
        return text

    def hide(found: re.Match[str]) -> str:
        if found["open"]:
            remedy = f"Mend it, or pass {file.flag('quotes', False)} if quotes are plain text"
            raise file.error(_line(found), "a quoted cell is not closed properly", remedy)
        return found["cell"].translate(str.maketrans(HIDDEN)) if found["cell"] else found[0]

    pad = "" if delimiter == " " else " *+"
    quoted = rf'(?<![^{gap}\n]){pad}(?:(?P<cell>{QUOTED}){pad}(?=[{gap}\n])|(?P<open>"))'
    return re.sub(rf"(?m)\n *+{comment}|{quoted}", hide, text)


def _cut_comments(file: InputFile, text: str, delimiter: str, width: int, comment: str, known: Strings) -> str:
    """Cut what is surely a comment, or what the option makes one. Ask about any other # or % that may start one."""
    given = file.options.comments
    if given in ("none", "") or not any(mark in text for mark in given or "#%-=_`"):
        return text
    if found := re.search(rf"(?m)\n *+{comment}", text):
        text, count = found.re.subn("\n", text)
        file.reading.comment_lines += count
        file.note(f"skipped as comments, {count:,} of the lines among the rows, first line {_line(found)}")

    mark = f"[{re.escape(given or '#')}]"
    remark = rf"(?<=[^\s,;|])(?:[ \t]++{mark} " + ("" if delimiter == " " else rf"| ++{mark}[^\d\s,;|]") + ").*"
    if given:
        return re.sub(remark, "", text)
    if "#" not in text and "%" not in text:
        return text
    has_tags = matches(known, "[#%].*").any() or re.search(rf'[\t"{re.escape(delimiter)}] *[#%][^\s#%]', text)

    def cut(found: re.Match[str]) -> str:
        cells = split(found[0], delimiter)
        if found[0][0] == "\n" and (is_usual_header(file.kind, cells) or len(cells) != width):
            return found[0] if len(cells) == width else "\n"
        flag = file.flag("comments")
        remedy = f"Pass {flag} '{found[0].strip()[0]}' to cut comments off, or {flag} none to read them as cells"
        raise file.error(_line(found), f"{shown(found[0].strip())} may be a comment", remedy)

    return re.sub(remark if has_tags else rf"{remark}|\n *+[#%].*", cut, text)


def _columns(file: InputFile, text: str, delimiter: str, width: int) -> tuple[list[Strings], np.ndarray]:
    """The rows that hold anything, and their lines. A row may lack empty cells at its end, or have too many."""
    names = [str(j) for j in range(width)]
    mended: dict[int, str] = {}  # by the number of the row, from 0
    ragged = []

    def mend(row: Any) -> str:
        lacking = width - row.actual_columns
        cells = row.text.rstrip(" ")
        if delimiter != " " and lacking > 0 and (row.actual_columns > 1 or not cells.strip()):
            mended[row.number - 1] = cells + delimiter * lacking
        elif lacking < 0 and cells.endswith(delimiter * -lacking):
            mended[row.number - 1] = cells[:lacking]
        else:
            ragged.append(row.text)
        return "error" if ragged else "skip"

    settings = (
        csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * MAX_LINE_BYTES),
        csv.ParseOptions(
            delimiter=delimiter,
            quote_char=file.options.quotes and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=mend,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    try:
        parsed = csv.read_csv(pa.py_buffer(text.encode()), *settings)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise file.error(None, f"PyArrow cannot read it as a table ({error})", "Mend it") from error
        line = text.count("\n", 0, text.find(f"\n{ragged[0]}\n") + 1)
        remedy = f"Give every row the same columns, and quote cells that hold a {file.reading.delimiter}"
        raise file.error(line, f"{shown(ragged[0])} does not have {width} cells as other rows do", remedy) from None
    if mended:
        whole = np.delete(np.arange(len(parsed) + len(mended)), list(mended))
        again = csv.read_csv(pa.py_buffer("\n".join([*mended.values(), ""]).encode()), *settings)
        parsed = pa.concat_tables([parsed, again]).take(np.argsort(np.r_[whole, list(mended)]))

    lines = np.arange(len(parsed), dtype=np.int32)
    cells = joined(parsed.columns)  # one column after another, so that a wide table takes no more calls
    del parsed
    if len(lines) < text.count("\n"):
        inner = array(pc.count_substring(cells, "\n")).reshape(width, -1).sum(axis=0)
        file.note(f"quoted cells run over several lines in {np.count_nonzero(inner):,} of the rows")
        lines = lines + np.cumsum(inner) - inner
    cells = pc.utf8_trim_whitespace(cells)
    filled = array(pc.not_equal(cells, "")).reshape(width, -1).any(axis=0)
    cells = cells.filter(np.tile(filled, width))
    cells = cells.chunk(0) if cells.num_chunks == 1 else cells  # a plain array is much quicker to slice and join
    lines = lines[filled]
    return [cells.slice(j * len(lines), len(lines)) for j in range(width)], lines
