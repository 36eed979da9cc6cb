"""Find the table in a text, past its comments and titles, and have PyArrow parse it."""

import re
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from .arrow import Strings, array, csv, joined, matches, pa, pc
from .names import header_score, named_ends
from .options import DELIMITERS, InputFile, shown
from .table import Table
from .text import MAX_CELLS, MAX_COLUMNS, MAX_LINE_BYTES

TOP = 30  # a header is looked for in this many rows
SAMPLE_ROWS = 200  # these show the delimiter and the number of columns
SAMPLE_CHARACTERS = 2**22
QUOTED = r'"(?:[^"]++|"")*+"'
RULE = r"(?=[-=_+|:,; \t]*?(?:--|==|__))[-=_+|:,; \t]++$|```\w*$"  # such as -----+-----
HIDDEN = {" ": "\0s", "\t": "\0t", "\n": "\n\0n"}  # inside quotes, for a while. No text holds a NUL.


class Row(NamedTuple):
    """A row near the top, where only letters and digits are left inside quotes."""

    offset: int
    text: str

    def cells(self, delimiter: str) -> list[str]:
        return [cell.strip().strip('"') for cell in self.text.split(None if delimiter == " " else delimiter)]


def parse_table(file: InputFile, text: str, known: Strings) -> Table:
    """The table in `text`, with any header as its first row. `known` ids help to tell a row from a comment."""
    start = re.match(rf"(?:.*+\n?){{{min(file.options.skip, len(text))}}}+", text).end()  # type: ignore[union-attr]
    given = file.options.delimiter
    if declared := re.match(r'(?i)"?sep=(.)"?[^\w\n]*\n', text):  # Excel's
        start = max(start, declared.end())
        given = given or declared[1]
    rows = _top_rows(file, text, start)
    delimiter = _delimiter(file, given, rows)
    rows = [row for row in rows if any(row.cells(delimiter))]
    if not rows:
        raise file.error(None, "it has no rows", "Check that it is the right file")
    file.reading.delimiter = next((name for name, mark in DELIMITERS.items() if mark == delimiter), delimiter)
    usual = mode(len(row.cells(delimiter)) for row in reversed(rows))
    rows = rows[_titles(file, text, rows, delimiter, usual) :]

    remarks = re.findall(rf"(?m)^ *{_comment(file)}", text[: rows[0].offset])
    file.reading.comment_lines = len(remarks)
    line = text.count("\n", 0, rows[0].offset) + 1
    names = rows[0].cells(delimiter)
    width = len(names) if delimiter == " " else max(len(names), usual)
    body = text[rows[0].offset :]
    if file.options.header is not False and _has_row_numbers(rows, delimiter):
        file.note("the header has one cell fewer than the rows, so column 1 was taken for R's row names")
        body = f'""{delimiter}{body}'
        width = len(names) + 1
    file.limit("columns", width, MAX_COLUMNS)
    file.limit("cells", width * body.count("\n"), MAX_CELLS)
    body = _tidy(file, f"\n{body}\n", delimiter, width, line, known)
    table = _parse(file, body, delimiter, width, line)
    table.remarks = "\n".join(remarks)
    return table


def _comment(file: InputFile) -> str:
    """The pattern of a line that is surely a comment."""
    marks = file.options.comments
    if marks is None:
        return rf"(?:[#%](?:[ \t#%=*!-].*)?$|{RULE})"
    return "(?!)" if marks in ("none", "") else f"[{re.escape(marks)}].*"


def _top_rows(file: InputFile, text: str, start: int) -> list[Row]:
    quoted = rf"(?<![^\s,;|]){QUOTED}(?![^\s,;|])" if file.options.quotes else "(?!)"
    lines = re.compile(rf'(?m)^ *+{_comment(file)}|(?P<row>(?:[^"\n]++|{quoted}|")++)')
    rows: list[Row] = []
    for line in lines.finditer(text, start):
        if line["row"] and line["row"].strip(",;| \t"):
            plain = re.sub(quoted, lambda cell: '"' + re.sub(r"\W", "_", cell[0][1:-1]) + '"', line["row"])
            before_remark = re.sub(r"(?<=[^\s,;|])\s+# .*", "", plain)
            if file.options.comments != "none" and re.search(r"[\s,;|]", before_remark.strip()):
                plain = before_remark
            rows.append(Row(line.start(), plain))
            if len(rows) == SAMPLE_ROWS or (len(rows) > 5 and line.end() - rows[0].offset > SAMPLE_CHARACTERS):
                break
    return rows


def _delimiter(file: InputFile, given: str | None, rows: list[Row]) -> str:
    """The delimiter that most rows hold. A header settles a tie, and " " stands for any white space."""
    flag = file.flag("delimiter")
    if given is not None:
        given = DELIMITERS.get(given, given.replace("\\t", "\t"))
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise file.error(None, f"{shown(given)} is no delimiter", f"Give {flag} one of {', '.join(DELIMITERS)}")
        return given
    body = rows[len(rows) // 2 :]  # clear of any title
    held = [mark for mark in "\t;,|" if 2 * sum(mark in row.text.strip() for row in body) >= max(len(body), 1)]
    if not held:
        return " "
    for mark in [*held, " "]:
        width = mode(len(row.cells(mark)) for row in body)
        if any(len(row.cells(mark)) == width and header_score(file.kind, row.cells(mark)) for row in rows[:TOP]):
            return mark
    best = held[0]
    rivals = [] if best == "\t" else held[1:]
    if not any(re.search(r"(?<!\d),|,(?!\d)", row.text) for row in body):  # every comma may be a decimal one
        rivals = [mark for mark in rivals if mark != ","]
    spaced = r" *[^\s,;|]+ +(?:[^\s,;|]+ +)?[-+\d][-+\d.,eE ]*"  # as in `a b 1,5`
    if all(re.fullmatch(spaced, row.text[:1000]) for row in body):
        rivals.append(" ")
    if rivals:
        names = [name for name, mark in DELIMITERS.items() if mark in (best, rivals[0])]
        cause = f"the cells of {shown(body[0].text)} may be parted by a {' or a '.join(names)}"
        raise file.error(None, cause, "Pass " + " or ".join(f"{flag} {name}" for name in names))
    return best


def _titles(file: InputFile, text: str, rows: list[Row], delimiter: str, usual: int) -> int:
    """How many rows are titles: all above a header with the usual names, or else those that cannot be data."""
    cells = [row.cells(delimiter) for row in rows]
    filled = [sum(map(bool, row)) for row in cells]
    scores = [header_score(file.kind, row) for row in cells[:TOP]]

    def line(i: int) -> int:
        return text.count("\n", 0, rows[i].offset) + 1

    if file.options.header is not False and any(scores):
        count = int(np.argmax(scores))
        if count and filled[count - 1] == filled[count] and line(count - 1) == line(count) - 1:
            cause = f"{shown(rows[count].text)} looks like a header, but the line above looks like a row"
            remedy = f"If the lines above are no data, pass {file.flag('skip')} {line(count) - 1}; else remove this one"
            raise file.error(line(count), cause, remedy)
    else:  # a title has one cell, or any number of words
        is_row = [size > 1 and (delimiter != " " or len(row) == usual) for size, row in zip(filled, cells, strict=True)]
        if (
            delimiter == " " and len(rows) > 2 and line(1) - line(0) > line(2) - line(1) == 1
        ):  # words set apart from numbers
            is_row[0] &= not ("".join(cells[0]).isalpha() and cells[1][0].isdecimal() and not any(named_ends(cells[0])))
        count = int(np.argmax(is_row[:TOP]))
        ids = {cell for row in cells[count:] for cell in row[:2]}
        for i, row in enumerate(cells[:count]):
            if delimiter != " " and len(row) > 1 and line(count - 1) == line(count) - 1:
                return 0  # a row with empty cells: Excel's title has a blank line below
            if delimiter == " " and not all(is_row[count:]) and set(row[:2]) <= ids:
                return 0  # rows of any length
            if delimiter == " " and len(row) > 1 and (set(row[:2]) <= ids or "".join(row).isdecimal()):
                cause = f"{shown(rows[i].text)} has {len(row)} cells, and most rows have {usual}"
                remedy = f"If it is a title or gives counts, pass {file.flag('skip')} {line(i)}; else make rows alike"
                raise file.error(line(i), cause, remedy)
    if count:
        file.note(f"skipped as a title, up to line {line(count - 1)}: {shown(*(row.text for row in rows[:count]))}")
    return count


def _has_row_numbers(rows: list[Row], delimiter: str) -> bool:
    """Whether these are from R's `write.table`, whose header has no cell above the rows' quoted numbers."""
    header, *body = rows
    width = len(header.cells(delimiter)) + 1
    numbered = all(re.match(r'"\d+"', row.text) and len(row.cells(delimiter)) == width for row in body)
    return numbered and header.text.count('"') == 2 * (width - 1) and len({row.cells(delimiter)[0] for row in body}) > 1


def _tidy(file: InputFile, text: str, delimiter: str, width: int, first_line: int, known: Strings) -> str:
    """The text as strict CSV: comments are blank lines, and one space parts cells. It starts and ends with \\n."""
    gap = r" \t" if delimiter == " " else re.escape(delimiter)
    comment = rf"(?m:\n *+{_comment(file)})"
    marks = file.options.comments
    flag = file.flag("comments")

    def line(found: re.Match[str]) -> int:
        return first_line + text.count("\n", 1, found.start() + 1)

    def hide(found: re.Match[str]) -> str:
        if found["open"]:
            remedy = f"Mend it, or pass {file.flag('quotes', False)} if quotes are plain text"
            raise file.error(line(found), "a quoted cell is not closed properly", remedy)
        return found["cell"].translate(str.maketrans(HIDDEN)) if found["cell"] else found[0]

    if file.options.quotes and '"' in text:  # hide whatever the steps below would change in a quoted cell
        harmless = r'[^"\s#]| [^"\s#]' if delimiter == " " else r'[^"\n#]'
        cell = rf'(?:"(?:{harmless}|"")*"| *(?:[^" {gap}\n][^{gap}\n]*)?)'
        if marks or not matches(pa.array([text], pa.large_string()), rf"(?:{cell}[{gap}\n])*")[0]:
            pad = "" if delimiter == " " else " *+"
            quoted = rf'(?<![^{gap}\n]){pad}(?:(?P<cell>{QUOTED}){pad}(?=[{gap}\n])|(?P<open>"))'
            text = re.sub(f"{comment}|{quoted}", hide, text)

    if any(mark in text for mark in marks or "#%-=_`") and (found := re.search(comment, text)):
        first = line(found)
        text, count = re.subn(comment, "\n", text)
        file.reading.comment_lines += count
        file.note(f"skipped as comments, {count:,} of the lines among the rows, first line {first}")

    has_tags = marks is None and ("#" in text or "%" in text)  # "#tag" starts a comment, unless other ids start so
    if has_tags and not re.search(rf'[{gap}"] *[#%][^\s#%]', text) and not matches(known, "[#%].*").any():
        for found in re.finditer(r"\n *+(([#%]).*)", text):
            cells = Row(0, found[1]).cells(delimiter)
            if len(cells) == width and not header_score(file.kind, cells):
                remedy = f"Pass {flag} '{found[2]}' to skip such lines, or {flag} none to read them"
                raise file.error(line(found), f"{shown(found[1])} may be a comment or a row", remedy)
        text = text[:2] + re.sub(r"\n *+[#%].*", "\n", text[2:])

    for mark in "#" if marks is None else "" if marks == "none" else marks:  # `Room # 5` may be an id, so ask
        remark = rf"(?<=[^\s,;|])[ \t]++{re.escape(mark)} .*"
        remark += "" if delimiter == " " else rf"|(?<=[^\s,;|]) ++{re.escape(mark)}[^\d\s,;|].*"
        if mark in text and (found := re.search(remark, text)):
            if marks is None:
                remedy = f"Pass {flag} '#' to cut remarks off, or {flag} none to read them as part of a cell"
                raise file.error(line(found), f"{shown(found[0].strip())} may be a remark", remedy)
            file.note(f"remarks were cut off the ends of rows, first on line {line(found)}")
            text = re.sub(remark, "", text)

    if delimiter == " ":
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        text = text.replace(" \n", "\n").replace("\n ", "\n")
    if "\0" in text:
        for character, hidden in HIDDEN.items():
            text = text.replace(hidden, character)
    return text


def _parse(file: InputFile, text: str, delimiter: str, width: int, first_line: int) -> Table:
    """The rows that hold anything. A row may lack empty cells at its end, or have too many."""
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
            ragged.append(row)
        return "error" if ragged else "skip"

    def parse(text: str) -> Any:
        names = [str(j) for j in range(width)]
        quote = '"' if file.options.quotes else False
        return csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * MAX_LINE_BYTES),
            csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=mend,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    try:
        parsed = parse(text)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise file.error(None, f"PyArrow cannot read it as a table ({error})", "Mend it") from error
        line = first_line + text.count("\n", 0, text.find(f"\n{ragged[0].text}\n"))
        cause = f"{shown(ragged[0].text)} does not have {width} cells as other rows do, but {ragged[0].actual_columns}"
        remedy = f"Give every row the same columns, and quote cells that hold a {file.reading.delimiter}"
        raise file.error(line, cause, remedy) from None
    if mended:
        whole = np.delete(np.arange(len(parsed) + len(mended)), list(mended))
        parsed = pa.concat_tables([parsed, parse("\n".join(mended.values()) + "\n")])
        parsed = parsed.take(np.argsort(np.r_[whole, list(mended)]))

    height = len(parsed)
    cells = joined(parsed.columns)  # one column after another, so that a wide table takes no more calls
    del parsed
    lines = np.arange(first_line - 1, first_line - 1 + height, dtype=np.int32)
    if height < text.count("\n"):
        inner = array(pc.count_substring(cells, "\n")).reshape(width, height).sum(axis=0)
        file.note(f"quoted cells run over several lines in {np.count_nonzero(inner):,} of the rows")
        lines = lines + np.cumsum(inner) - inner
    cells = pc.utf8_trim_whitespace(cells)
    filled = array(pc.not_equal(cells, "")).reshape(width, height).any(axis=0)
    if not filled.any():
        raise file.error(None, "it has no rows", "Check that it is the right file")
    cells = cells.filter(np.tile(filled, width))
    lines = lines[filled]
    return Table(file, [cells.slice(j * len(lines), len(lines)) for j in range(width)], lines)
