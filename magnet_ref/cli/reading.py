"""The flags that say how to read each file, and their defaults from a saved model."""

import argparse
from collections.abc import Callable
from typing import Any, TypeVar

from ..files import Features, Graph, InputError
from ..files.options import DELIMITERS, OPTIONS, flag

Read = TypeVar("Read", Graph, Features)
SWITCH = {"action": argparse.BooleanOptionalAction}
COLUMN = {"metavar": "COLUMN"}
LIST = {"metavar": "LIST"}
ARGUMENTS: dict[str, dict[str, Any]] = {
    "encoding": {"help": "such as cp1252 or utf-16 (default: utf-8)", "metavar": "NAME"},
    "delimiter": {"help": f"{', '.join(DELIMITERS)}, or one character", "metavar": "NAME"},
    "header": {"help": "whether the first row names the columns", **SWITCH},
    "skip": {"help": "lines to skip at the top", "type": int, "metavar": "N"},
    "comments": {"help": "characters that start a comment, or none", "metavar": "MARKS"},
    "quotes": {"help": 'whether " encloses cells (default: it does)', **SWITCH},
    "decimal": {"help": "the decimal mark: . or ,", "metavar": "MARK"},
    "source": {"help": "where edges start: a name, or 1, 2, ..., or -1 for the last column", **COLUMN},
    "target": {"help": "where edges end", **COLUMN},
    "weight": {"help": "the weights", **COLUMN},
    "unweighted": {"help": "ignore weights and signs", "action": "store_true"},
    "directed": {"help": "whether a row is a one-way edge", **SWITCH},
    "id": {"help": "the column, or the nodes' attribute, that holds the ids", **COLUMN},
    "column": {"help": "the labels; with no --labels, an attribute of the nodes in EDGES", **COLUMN},
    "columns": {"help": "the features, such as age,town; with no --features, attributes of the nodes in EDGES", **LIST},
    "ignore": {"help": "columns that are not features, such as name,3", **LIST},
    "missing": {"help": "cells that mean no value, such as NA,-1; or ''", **LIST},
}
ROLES = ("source", "target", "weight", "id")


def add_arguments(parser: argparse.ArgumentParser, *kinds: str) -> None:
    """Add the flags for these kinds of file: `--delimiter` for edges, `--labels-delimiter` for labels, and so on.

    >>> parser = argparse.ArgumentParser()
    >>> add_arguments(parser, "edges", "labels")
    >>> options(parser.parse_args(["--encoding", "cp1252", "--no-labels-header"]), "labels")
    {'encoding': 'cp1252', 'header': False}
    """
    for kind in kinds:
        group = parser.add_argument_group(f"reading the {kind} file")
        for name in OPTIONS[kind]:
            group.add_argument(flag(kind, name), dest=f"{kind}_{name}", default=None, **ARGUMENTS[name])


def options(args: argparse.Namespace, kind: str) -> dict[str, Any]:
    """The keyword arguments for one kind's reader. `--encoding` serves every file that is not given its own."""
    given = [("encoding", args.edges_encoding)]
    given += [(name, getattr(args, f"{kind}_{name}")) for name in OPTIONS[kind]]
    return {name: value for name, value in given if value is not None}


def as_before(read: Callable[..., Read], kind: str, given: dict[str, Any], recipe: dict[str, Any]) -> Read:
    """Call `read` with the options of a fitted model's `recipe`, under those `given` now.

    A column keeps its role by name, wherever it has moved. Options that count lines or columns hold only for a file
    with the same header.
    """
    settled = set(given) | ({"weight", "unweighted"} if given.keys() & {"weight", "unweighted"} else set())
    remembered = {name: value for name, value in recipe.get("options", {}).items() if name not in settled}
    flags = " ".join(_spelt(kind, name, value) for name, value in remembered.items())
    advice = f"The model's file was read with {flags}. Pass other values, or --read-afresh to forget them."
    try:
        result = read(**remembered, **given)
    except InputError as error:
        if "ignore" in remembered and recipe.get("header"):  # the model picks its columns by name anyway
            del remembered["ignore"]
            return as_before(read, kind, given, recipe | {"options": remembered})
        if remembered:
            raise InputError(f"{error} {advice}") from error
        raise

    header = result.reading.recipe["header"]
    if recipe and header != recipe.get("header"):
        roles = {
            role: name for role, name in recipe.get("columns", {}).items() if role in ROLES and role not in settled
        }
        if roles and recipe.get("header") and set(roles.values()) <= set(header):
            if not roles.items() <= result.reading.columns.items():
                result = read(**remembered | roles | given)
        elif any(name in ("skip", "header") or _is_position(name, value) for name, value in remembered.items()):
            raise InputError(f"{result.reading.file}: its header is not that of the model's file. {advice}")
    if remembered:
        result.reading.notes.append(f"{result.reading.file}: read with {flags}, as the model's file was")
    return result


def _is_position(name: str, value: object) -> bool:
    return name in (*ROLES, "columns", "ignore") and any(part.strip("- ").isdecimal() for part in str(value).split(","))


def _spelt(kind: str, name: str, value: object) -> str:
    return flag(kind, name, value) if isinstance(value, bool) else f"{flag(kind, name)}={value}"
