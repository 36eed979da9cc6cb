"""The readers' options, each both a keyword argument and a command-line flag, and the record of one reading."""

import argparse
from dataclasses import dataclass, field, fields
from typing import Any

from .. import checks

KINDS = ("edges", "labels", "features", "pairs")
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
BY_ID = "Files are joined by id, never by row order, so each needs a column of ids"


class InputError(ValueError):
    """An input is wrong or ambiguous. The message gives the file, the line, the cause and the remedy."""


def _option(default: Any, help: str, kinds: tuple[str, ...] = KINDS, **argument: Any) -> Any:
    return field(default=default, metadata={"kinds": kinds, "argument": {"help": help, **argument}})


_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_COLUMN: dict[str, Any] = {"metavar": "COLUMN"}  # a name, or a number counted from 1


@dataclass
class Options:
    """How to read one file. `None` leaves it to the file's content."""

    encoding: str = _option("utf-8", "such as cp1252 or utf-16 (default: utf-8)", metavar="NAME")
    delimiter: str | None = _option(None, f"{', '.join(DELIMITERS)}, or one character", metavar="NAME")
    header: bool | None = _option(None, "whether the first row names the columns", **_SWITCH)
    skip: int = _option(0, "lines to skip at the top", type=int, metavar="N")
    comments: str | None = _option(None, "characters that start a comment, or none", metavar="MARKS")
    quotes: bool = _option(True, 'whether " encloses cells (default: it does)', **_SWITCH)
    decimal: str | None = _option(None, "the decimal mark: . or ,", ("edges", "features"), metavar="MARK")
    source: str | int | None = _option(None, "where edges start: a name, or 1, 2, ...", ("edges", "pairs"), **_COLUMN)
    target: str | int | None = _option(None, "where edges end", ("edges", "pairs"), **_COLUMN)
    weight: Any = _option(None, "the weights", ("edges",), **_COLUMN)  # noqa: RUF009
    unweighted: bool = _option(False, "ignore weights", ("edges",), action="store_true")
    directed: bool | None = _option(None, "whether a row is a one-way edge", ("edges",), **_SWITCH)
    id: str | int | None = _option(None, "the node ids: a name, or 1, 2, ...", ("labels", "features"), **_COLUMN)
    column: str | int | None = _option(None, "the labels", ("labels",), **_COLUMN)
    missing: str | None = _option(
        None, "labels that mean unlabelled, such as NA,-1; or ''", ("labels",), metavar="LIST"
    )
    ignore: str | None = _option(None, "columns that are not features, such as name,3", ("features",), metavar="LIST")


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
    recipe: dict[str, Any] = field(default_factory=dict)  # how to read such a file again, fit for JSON


class Input:
    """One input being read: its options, the record so far, and the wording of its errors."""

    def __init__(self, name: object, kind: str, options: dict[str, Any]) -> None:
        for option in options:
            checks.choice(f"an option for {kind}", option, _arguments(kind))
        self.kind, self.options, self.reading = kind, Options(**options), Reading(str(name))
        self.reading.recipe = {name: value for name, value in options.items() if isinstance(value, str | int)}
        checks.integer("skip", self.options.skip, 0)
        if self.options.decimal is not None:
            checks.choice(self.flag("decimal"), self.options.decimal, (".", ","))
        if self.options.unweighted and self.options.weight is not None:
            raise self.error(None, "--weight and --unweighted contradict each other", "Pass only one")

    def flag(self, option: str) -> str:
        return _flag(self.kind, option)

    def error(self, line: int | None, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.reading.file}{f', line {line}' if line else ''}: {cause}. {remedy}.")

    def note(self, text: str) -> None:
        self.reading.notes.append(f"{self.reading.file}: {text}")

    def limit(self, what: str, count: int, most: int) -> None:
        if count > most:
            raise self.error(None, f"it is past the limit of {most:,} {what}", "Use a part of the data")


def add_reader_arguments(parser: argparse.ArgumentParser, *kinds: str) -> None:
    """Add the flags for these kinds of file: `--delimiter` for edges, `--labels-delimiter` for labels, and so on.

    >>> parser = argparse.ArgumentParser()
    >>> add_reader_arguments(parser, "edges", "labels")
    >>> reader_options(parser.parse_args(["--encoding", "cp1252", "--no-labels-header"]), "labels")
    {'encoding': 'cp1252', 'header': False}
    """
    for kind in kinds:
        group = parser.add_argument_group(f"reading the {checks.choice('kind', kind, KINDS)} file")
        for name, argument in _arguments(kind).items():
            group.add_argument(_flag(kind, name), dest=f"{kind}_{name}", default=None, **argument)


def reader_options(arguments: argparse.Namespace, kind: str) -> dict[str, Any]:
    """The keyword arguments for one kind's reader. `--encoding` serves every file that is not given its own."""
    given = [("encoding", getattr(arguments, "edges_encoding", None))]
    given += [(name, getattr(arguments, f"{kind}_{name}")) for name in _arguments(kind)]
    return {name: value for name, value in given if value is not None}


def shown(*values: object) -> str:
    """The first few values, quoted and cut to a length that suits a message."""
    texts = [repr(text if len(text) <= 50 else text[:50] + "...") for text in map(str, values[:8])]
    return ", ".join(texts) + (", ..." if len(values) > 8 else "")


def _flag(kind: str, option: str) -> str:
    return f"--{option}" if kind == "edges" else f"--{kind}-{option}"


def _arguments(kind: str) -> dict[str, dict[str, Any]]:
    return {option.name: option.metadata["argument"] for option in fields(Options) if kind in option.metadata["kinds"]}
