"""`magnet-ref check` and `magnet-ref vectors`."""

import argparse
import contextlib
import inspect
import json
import os
import pkgutil
import sys
from collections.abc import Callable

from .. import checks, crosscheck
from ..atomic import atomic_write
from ..crosscheck.calls import Function
from ..crosscheck.diagnosis import PRECISIONS
from ..crosscheck.vectors import vectors
from ..graphs.operators import CONVS
from .common import Args, Commands, Formatter

AGREES = 0  # exit statuses
DIFFERS = 1
CHECKS: dict[str, Callable[..., crosscheck.Report]] = {
    "laplacian": crosscheck.laplacian,
    "conv": crosscheck.conv,
    "gradients": crosscheck.gradients,
    "activation": crosscheck.activation,
}
KIND_BY_ARGUMENTS = {1: "activation", 2: "laplacian", 4: "conv", 5: "gradients"}
FLAGS = {  # of the options that only some checks take
    "normalized": "--unnormalized",
    "conv": "--conv",
    "orders": "--orders",
    "signed": "--signed",
    "max_q": "--max-q",
}
CHECK_HELP = """\
The function's required arguments say what it is, unless --kind does:
  laplacian    fn(A, q) -> L
  conv         fn(A, q, X, weights) -> Z
  gradients    fn(A, q, X, weights, G) -> (dX, dweights)
  activation   fn(Z) -> Z

The exit status is 0 only if it agrees, and 1 if it differs.

examples:
  magnet-ref check mine:laplacian
  magnet-ref check mine:layer --orders 1 2 --convention self-loops-dropped
  magnet-ref check my_package.layers:backward --kind gradients --json
"""
VECTORS_HELP = """\
examples:
  magnet-ref vectors -o vectors.json
  magnet-ref vectors --seed 1 > vectors.json
"""


def add_commands(subparsers: Commands) -> None:
    """Add both commands. Each sets `run`, a function of the parsed arguments that returns the exit status."""

    def command(name: str, run: Callable[[Args], int], summary: str, epilog: str) -> argparse.ArgumentParser:
        parser = subparsers.add_parser(
            name, help=summary, description=summary, epilog=epilog, formatter_class=Formatter
        )
        parser.add_argument("--seed", type=int, default=0, help="seed of the random cases (default: 0)")
        parser.add_argument("--signed", action="store_true", default=None, help="add graphs with negative weights")
        parser.set_defaults(run=run)
        return parser

    check = command("check", run_check, "check another MagNet, and say how it differs", CHECK_HELP)
    check.add_argument("function", metavar="module:function", help="imported from this folder or the Python path")
    check.add_argument("--kind", choices=CHECKS, help="what the function computes")
    check.add_argument(
        "--unnormalized", dest="normalized", action="store_false", default=None, help="expect L_U, not L_N"
    )
    check.add_argument("--conv", choices=CONVS, help="the kind of layer (default: magnet)")
    check.add_argument("--orders", type=int, nargs="+", metavar="K", help="the orders that the layer supports")
    check.add_argument(
        "--convention",
        action="append",
        default=[],
        choices=crosscheck.CONVENTIONS,
        metavar="NAME",
        help="a difference that is intended, as a report names it; may be repeated",
    )
    check.add_argument("--max-q", type=float, metavar="Q", help="the largest q that it accepts (default: no limit)")
    check.add_argument("--precision", choices=PRECISIONS, help="hold it to this (default: judge by its results)")
    check.add_argument("--json", action="store_true", help="print the report as JSON")

    write = command("vectors", run_vectors, "write JSON test vectors: inputs, outputs, gradients", VECTORS_HELP)
    write.add_argument("-o", "--output", metavar="FILE", help="where to write them (default: standard output)")


def run_check(args: Args) -> int:
    seed = checks.integer("--seed", args.seed, 0)
    options = {name: getattr(args, name) for name in FLAGS if getattr(args, name) is not None}
    with contextlib.redirect_stdout(sys.stderr):  # the function's own prints must not end up in the JSON
        fn = imported(args.function)
        kind = args.kind or kind_of(fn)
        check = CHECKS[kind]
        for name in options:
            if name not in inspect.signature(check).parameters:
                raise ValueError(f"{FLAGS[name]} does not apply to the {kind} check; leave it out, or pass --kind")
        report = check(fn, conventions=args.convention, precision=args.precision, rng=seed, **options)
    print(json.dumps(report.as_dict()) if args.json else report)
    return AGREES if report.agrees else DIFFERS


def run_vectors(args: Args) -> int:
    seed = checks.integer("--seed", args.seed, 0)
    text = json.dumps(vectors(seed, bool(args.signed)))
    if args.output is None:
        print(text)
    else:
        with atomic_write(args.output) as file:
            file.write(f"{text}\n".encode())
    return 0


def imported(name: str) -> Function:
    """The function that `module:function` names."""
    sys.path.insert(0, os.getcwd())  # and it stays, for imports inside the function
    try:
        fn = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        remedy = "write module:function, such as mine:laplacian for mine.py in the current folder"
        raise ValueError(f"cannot import {name} ({type(error).__name__}: {error}); {remedy}") from error
    if not callable(fn):
        raise ValueError(f"{name} is a {type(fn).__name__}, not a function; write module:function")
    return fn


def kind_of(fn: Function) -> str:
    """The check that passes as many arguments as `fn` requires. An argument `q` counts even if it has a default."""
    parameters = inspect.signature(fn).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty or p.name == "q" for p in positional)
    if required not in KIND_BY_ARGUMENTS:
        raise ValueError(f"cannot tell what a function of {required} arguments is; pass --kind, and see --help")
    return KIND_BY_ARGUMENTS[required]
