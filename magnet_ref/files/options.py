"""The readers' options, each both a keyword argument and a command-line flag, and the record of one reading."""

from dataclasses import dataclass, field
from itertools import chain
from types import SimpleNamespace
from typing import Any

from .. import checks

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
LAYOUT = ("encoding", "delimiter", "header", "skip", "comments", "quotes")
OPTIONS = {
    "edges": (*LAYOUT, "decimal", "source", "target", "weight", "unweighted", "directed", "missing", "id"),
    "labels": (*LAYOUT, "id", "column", "missing"),
    "features": (*LAYOUT, "decimal", "id", "columns", "ignore", "missing"),
    "pairs": (*LAYOUT, "source", "target"),
}
DEFAULTS = {"encoding": "utf-8", "skip": 0, "quotes": True}  # any other is None, which leaves it to the content
LISTS = ("columns", "ignore", "missing")
BY_ID = "Files are joined by id, never by row order, so each needs a column of ids"


class InputError(ValueError):
    """An input is wrong or ambiguous. The message gives the file, the line, the cause and the remedy."""


@dataclass
class Reading:
    """How an input was read. `notes` holds all that was skipped or assumed, and is meant to be shown to the user."""

    file: str
    format: str = "table"
    delimiter: str | None = None
    header_line: int | None = None
    columns: dict[str, str] = field(default_factory=dict)  # role → the column's name or number
    rows: int = 0
    comment_lines: int = 0
    notes: list[str] = field(default_factory=list)
    recipe: dict[str, Any] = field(default_factory=dict)  # the options, header and columns, fit for JSON


class InputFile:
    """One input being read: its options, the record so far, and the wording of its errors."""

    def __init__(self, name: object, kind: str, options: dict[str, Any]) -> None:
        for option in options:
            checks.choice(f"an option for {kind}", option, OPTIONS[kind])
        self.kind = kind
        self.of_nodes = kind in ("labels", "features")
        self.options = SimpleNamespace(**dict.fromkeys(chain(*OPTIONS.values())) | DEFAULTS | options)
        given = {option: value for option, value in options.items() if isinstance(value, str | int)}
        given |= {option: ",".join(listed(options[option])) for option in LISTS if options.get(option) is not None}
        self.reading = Reading(str(name), recipe={"options": given, "header": []})
        checks.integer("skip", self.options.skip, 0)
        if self.options.decimal is not None:
            checks.choice(self.flag("decimal"), self.options.decimal, (".", ","))
        if self.options.unweighted and self.options.weight is not None:
            raise self.error(None, "--weight and --unweighted contradict each other", "Pass only one")

    def flag(self, option: str, value: bool = True) -> str:
        return flag(self.kind, option, value)

    def error(self, line: int | None, cause: str, remedy: str) -> InputError:
        unit = "line" if self.reading.format in ("table", "Matrix Market") else "row"
        return InputError(f"{self.reading.file}{f', {unit} {line}' if line else ''}: {cause}. {remedy}.")

    def note(self, text: str) -> None:
        self.reading.notes.append(f"{self.reading.file}: {text}")

    def limit(self, what: str, count: int, most: int) -> None:
        if count > most:
            raise self.error(None, f"it is past the limit of {most:,} {what}", "Use a part of the data")


def flag(kind: str, option: str, value: bool = True) -> str:
    """An option as a flag: `--header` for edges, `--labels-header` for labels, and `--no-…` for the value False."""
    return ("--" if value else "--no-") + (option if kind == "edges" else f"{kind}-{option}")


def listed(values: object) -> list[str]:
    """An option's values, given as a list, or as text with commas."""
    if not isinstance(values, list | tuple):
        values = [] if values is None else str(values).split(",")
    return [text for value in values if (text := str(value).strip())]


def shown(*values: object) -> str:
    """The first few values as text, quoted and cut to a length that suits a message."""
    return checks.a_few(map(str, values), 8)
