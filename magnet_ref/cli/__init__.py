"""The `magnet-ref` command. Each module adds its commands, and each command sets `run`."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from . import crosscheck, demo, info, links, nodes, predict, spectrum
from .common import Formatter

ERROR, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # exit statuses; `check` has 1 for "differs"
EXAMPLES = """\
examples:
  magnet-ref demo
  magnet-ref nodes edges.csv --labels labels.csv --out predictions.csv
  magnet-ref links edges.csv --out links.csv
  magnet-ref nodes --help
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. What the user can put right is one line, with no traceback."""
    try:
        try:
            args = parser().parse_args(argv)
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
                warnings.filterwarnings("ignore", "training was interrupted")  # it ends the command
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
        print(f"magnet-ref: error: {cause or type(error).__name__}", file=sys.stderr)
        return ERROR


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="magnet-ref",
        description="Label the nodes and predict the links of a directed graph, with MagNet.",
        epilog=EXAMPLES,
        formatter_class=Formatter,
    )
    top.add_argument("--version", action=Version, nargs=0, help="print the version and exit")
    top.set_defaults(run=lambda args: top.print_help())
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")
    for module in (demo, nodes, links, predict, info, spectrum, crosscheck):
        module.add_commands(subparsers)
    return top


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slow to import

        print(f"magnet-ref {version('magnet-ref')}")
        parser.exit()
