"""Columns of text that know their names and lines, whatever format they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.headers import role
from .arrow import Strings, among, array, joined, matches, pc, strings
from .numbers import parse_numbers
from .options import BY_ID, InputError, InputFile, listed, shown
from .write import FORMULA

FEW = 8  # fewer rows or values than this are no evidence
SAMPLE = 20_000  # rows that show what a column holds


@dataclass
class Table:
    """Row i of column j is `columns[j][i]`, and comes from line `lines[i]`."""

    file: InputFile
    columns: list[Strings]
    lines: range | np.ndarray
    names: list[str] = field(default_factory=list)  # empty if there is no header
    remarks: str = ""  # the comments above the table

    def __post_init__(self) -> None:
        filled = array(pc.not_equal(joined(self.columns), "")).reshape(len(self.columns), len(self.lines))
        self.used: list[int] = np.flatnonzero(filled.any(axis=1)).tolist()  # the columns that hold anything
        if not self.used:
            raise self.file.error(None, "it has no rows of data", "Check that it is the right file")
        if len(self.used) == 1:
            remedy = f"Give two or more, or name the character between them with {self.file.flag('delimiter')}"
            raise self.error(0, "only one column has values", f"{remedy}. {BY_ID}" if self.file.of_nodes else remedy)

    @property
    def has_words(self) -> bool:
        """Whether there is a header that says anything, unlike pandas' 0,1,2."""
        return not all(name.isdecimal() for name in self.names)

    def sample(self, j: int) -> Strings:
        """Cells from all over a column, in their order."""
        cells = self.columns[j]
        return cells if len(cells) <= SAMPLE else cells.take(np.linspace(0, len(cells) - 1, SAMPLE).astype(int))

    def row(self, i: int) -> list[str]:
        return [cells[i].as_py() for cells in self.columns]

    def name(self, j: int) -> str:
        return self.names[j] if self.names and self.names[j] else str(j + 1)

    def error(self, row: int | np.integer, cause: str, remedy: str) -> InputError:
        return self.file.error(int(self.lines[row]), cause, remedy)

    def ask(self, cause: str, *options: str) -> InputError:
        """The error that asks which columns to use."""
        names = [self.name(j) for j in self.used]
        columns = shown(*names) if len(names) <= 8 else f"{shown(*names[:6])}, ..., {shown(names[-1])} (the last is -1)"
        remedy = f"Choose among the columns {columns} with {' and '.join(map(self.file.flag, options))}"
        return self.file.error(self.file.reading.header_line or int(self.lines[0]), cause, remedy)

    def named(self, *roles: str) -> list[int]:
        """The columns whose names give them one of these roles."""
        return [j for j, name in enumerate(self.names) if role(name) in roles]

    def find(self, option: str, wanted: str | int) -> int:
        """The column that an option gives by name, or else by its number from 1, or from −1 for the last."""
        wanted = str(wanted).strip()
        for fold in (str, str.casefold):
            found = [j for j, name in enumerate(self.names) if fold(name) == fold(wanted)]
            if len(found) == 1:
                return found[0]
        number = int(wanted) if wanted.removeprefix("-").isdecimal() else 0
        if not -len(self.used) <= number <= len(self.columns) or not number:
            raise self.ask(f"there is no single column {shown(wanted)}", option)
        return number - 1 if number > 0 else self.used[number]

    def choose(self, option: str, candidates: Sequence[int]) -> int | None:
        """The column that an option gives, or else the only candidate."""
        if (given := getattr(self.file.options, option)) is not None:
            return self.find(option, given)
        if len(candidates) > 1:
            raise self.ask(f"{shown(*map(self.name, candidates))} may each be the {option}", option)
        return candidates[0] if candidates else None

    def record(self, roles: dict[str, int | None], also_read: Sequence[int] = ()) -> None:
        """Record which column has which role, and note the columns that go unread."""
        chosen = {part: j for part, j in roles.items() if j is not None}
        if len(set(chosen.values())) < len(chosen):
            raise self.file.error(None, f"one column has two of the roles {', '.join(chosen)}", "Give each its own")
        self.file.reading.columns = {part: self.name(j) for part, j in chosen.items()}
        self.file.reading.recipe["columns"] = dict(self.file.reading.columns)
        self.file.reading.rows = len(self.lines)
        if unread := sorted(set(self.used) - {*chosen.values(), *also_read}):
            self.file.note(f"columns not used: {shown(*map(self.name, unread))}")

    def text(self, j: int) -> Strings:
        """A column without the apostrophes that keep a spreadsheet from seeing formulas."""
        cells = self.columns[j]
        if pc.any(pc.starts_with(cells, "'")).as_py():
            return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
        return cells

    def ids(self, j: int) -> Strings:
        if (row := pc.index(self.columns[j], "").as_py()) >= 0:
            raise self.error(row, f"column {self.name(j)} has no id", "Fill it in or remove the row")
        return self.text(j)

    def missing(self, columns: Sequence[int], distinct: Strings, pattern: str, meanings: tuple[str, str]) -> Strings:
        """The values that mean "none", by the option. Without it, ask about any of `distinct` that fit `pattern`."""
        given = self.file.options.missing
        if given is None and len(doubtful := distinct.filter(matches(distinct, pattern))):
            row = np.any([among(self.columns[j], doubtful) for j in columns], axis=0).argmax()
            values = doubtful.to_pylist()
            flag = self.file.flag("missing")
            remedy = f"Pass {flag}='{','.join(values)}' for {meanings[0]}, or {flag}='' for {meanings[1]}"
            raise self.error(row, f"{shown(*values)} may be {' or '.join(meanings)}", remedy)
        return strings(listed(given))

    def numbers(self, columns: dict[int, Strings], remedy: str, each: int = 1) -> np.ndarray:
        """The cells of these columns, which have `each` for a row, as floats [columns, rows × each]."""
        cells = joined(columns.values())

        def error(cell: int, problem: str, remedy: str = remedy) -> InputError:
            column, row = divmod(cell // each, len(self.lines))
            name = self.name(list(columns)[column])
            text = cells[cell].as_py()
            return self.error(
                row, f"{shown(text)} in column {name} {problem}" if text else f"column {name} is empty", remedy
            )

        return parse_numbers(self.file, cells, error).reshape(len(columns), len(self.lines) * each)
