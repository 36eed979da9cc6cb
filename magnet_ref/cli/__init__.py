"""The `magnet-ref` command. Each module adds its commands, and each command sets `run`."""

import argparse
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .. import __version__
from . import clusters, crosscheck, demo, info, links, nodes, predict, spectrum
from .common import Formatter

# Exit statuses. `check` has 1 for "differs".
ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141
EXAMPLES = """\
examples:
  magnet-ref demo
  magnet-ref nodes edges.csv --labels labels.csv --out predictions.csv
  magnet-ref links edges.csv --out links.csv
  magnet-ref nodes --help
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. What the user can put right is one line, with no traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # an encoding such as cp1252 lacks → and θ
    try:
        try:
            args = parser().parse_args(argv)
            with _messages_on_stderr():
                return args.run(args) or 0
        finally:
            sys.stdout.flush()  # so that a closed pipe is noticed here
    except KeyboardInterrupt:
        print("magnet-ref: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        return BROKEN_PIPE
    except (ValueError, OSError, MemoryError, ImportError, RuntimeError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        cause = cause or ("out of memory" if isinstance(error, MemoryError) else type(error).__name__)
        print(f"magnet-ref: error: {cause}", file=sys.stderr)
        return ERROR


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """Show each warning as one line, and progress as lines of the log where there is no terminal for a bar."""
    logger = logging.getLogger("magnet_ref")
    handler = logging.StreamHandler(sys.stderr)
    level = logger.level
    if not sys.stderr.isatty():
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            warnings.filterwarnings("ignore", "training was interrupted")  # it ends the command
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="magnet-ref",
        description="Label the nodes and predict the links of a directed graph, with MagNet.",
        epilog=EXAMPLES,
        formatter_class=Formatter,
    )
    top.add_argument("--version", action="version", version=f"magnet-ref {__version__}")
    top.set_defaults(run=lambda args: top.print_help())
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")
    for module in (demo, nodes, links, predict, info, clusters, spectrum, crosscheck):
        module.add_commands(subparsers)
    return top
