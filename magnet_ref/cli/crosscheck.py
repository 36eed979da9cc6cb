"""`magnet-ref check` and `magnet-ref vectors`."""

import argparse
import contextlib
import inspect
import json
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from .. import checks
from ..atomic import atomic_write
from ..crosscheck import CONVENTIONS, Report, activation, conv, gradients, laplacian
from ..crosscheck.trials import PRECISIONS
from ..crosscheck.vectors import vectors
from ..graphs.operators import CONVS

CHECKS: dict[str, Callable[..., Report]] = {check.__name__: check for check in (laplacian, conv, gradients, activation)}
ARITIES = {1: "activation", 2: "laplacian", 4: "conv", 5: "gradients"}
FLAGS = {"normalized": "--unnormalized", "conv": "--conv", "orders": "--orders", "max_q": "--max-q"}  # of some checks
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


def add_commands(subparsers: Any) -> None:
    """Add both commands. Each sets `run`, a function of the parsed arguments that returns the exit status."""

    def command(name: str, run: Callable[[argparse.Namespace], int], summary: str, epilog: str) -> Any:
        parser = subparsers.add_parser(
            name, help=summary, description=summary, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        parser.add_argument("--seed", type=int, default=0, help="seed of the random cases (default: 0)")
        parser.set_defaults(run=run)
        return parser

    add = command("check", run_check, "check another MagNet, and say how it differs", CHECK_HELP).add_argument
    add("function", metavar="module:function", help="imported from the current folder or the Python path")
    add("--kind", choices=CHECKS, help="what the function computes")
    add(
        "--unnormalized",
        dest="normalized",
        action="store_false",
        default=None,
        help="expect L_U of a laplacian, not L_N",
    )
    add("--conv", choices=CONVS, help="the kind of layer (default: magnet)")
    add("--orders", type=int, nargs="+", metavar="K", help="the orders that the layer supports")
    add(
        "--convention",
        action="append",
        default=[],
        choices=CONVENTIONS,
        metavar="NAME",
        help="a difference that is intended, as a report names it; may be repeated",
    )
    add("--max-q", type=float, metavar="Q", help="the largest q that it accepts (default: no limit)")
    add("--precision", choices=PRECISIONS, help="hold it to this precision (default: judge by its results)")
    add("--json", action="store_true", help="print the report as JSON")

    examples = "examples:\n  magnet-ref vectors -o vectors.json\n  magnet-ref vectors --seed 1 > vectors.json\n"
    add = command("vectors", run_vectors, "write JSON test vectors: inputs, outputs, gradients", examples).add_argument
    add("-o", "--output", metavar="FILE", help="where to write them (default: standard output)")


def run_check(args: argparse.Namespace) -> int:
    seed = checks.integer("--seed", args.seed, 0)
    with contextlib.redirect_stdout(sys.stderr):  # their prints must not end up in the JSON
        fn = imported(args.function)
        kind = args.kind or kind_of(fn)
        options = {name: getattr(args, name) for name in FLAGS if getattr(args, name) is not None}
        for name in options.keys() - inspect.signature(CHECKS[kind]).parameters.keys():
            raise ValueError(f"{FLAGS[name]} does not apply to the {kind} check; leave it out, or pass --kind")
        report = CHECKS[kind](fn, conventions=args.convention, precision=args.precision, rng=seed, **options)
    print(json.dumps(report.as_dict()) if args.json else report)
    return 0 if report.agrees else 1


def run_vectors(args: argparse.Namespace) -> int:
    text = json.dumps(vectors(checks.integer("--seed", args.seed, 0)))
    if args.output is None:
        print(text)
    else:
        with atomic_write(args.output) as file:
            file.write(f"{text}\n".encode())
    return 0


def imported(name: str) -> Callable[..., Any]:
    sys.path.insert(0, os.getcwd())  # and it stays, for imports inside the function
    try:
        fn = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        remedy = "write module:function, such as mine:laplacian for mine.py in the current folder"
        raise ValueError(f"cannot import {name} ({type(error).__name__}: {error}); {remedy}") from error
    if not callable(fn):
        raise ValueError(f"{name} is a {type(fn).__name__}, not a function; write module:function")
    return fn


def kind_of(fn: Callable[..., Any]) -> str:
    """The check that passes as many arguments as `fn` requires."""
    parameters = inspect.signature(fn).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty or p.name == "q" for p in positional)
    if required not in ARITIES:
        raise ValueError(f"cannot tell what a function of {required} arguments is; pass --kind, and see --help")
    return ARITIES[required]
