"""What `nodes` and `links` share: the model's flags, a fit with or without a search, and saving."""

import argparse
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..backends import get_backend
from ..files import Joined
from ..graphs import matrices
from ..graphs.matrices import FLOWS
from ..graphs.operators import CONVS
from ..models.architecture import WEIGHINGS
from ..models.estimator import checked_seed
from ..models.nodes import candidates
from ..models.nodes.blend import Blend
from ..models.nodes.classifier import NodeClassifier
from ..models.space import Space
from ..models.tuning import TRIALS, Model, tune
from .common import Args, Findings, add_plot, whole

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def number_or(*words: str, kind: type = float) -> Callable[[str], float | str]:
    """An argparse type for a number or one of these words."""

    number = "a whole number" if kind is int else "a number"

    def parse(text: str) -> float | str:
        try:
            return text if text in words else kind(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"must be {number} or {' or '.join(words)}, not {text!r}") from None

    return parse


SETTINGS: dict[str, dict[str, Any]] = {
    "conv": {"choices": ["auto", *CONVS], "help": "the kind of layer"},
    "q": {"type": number_or("auto", "learn"), "metavar": "Q", "help": "how much direction counts: 0 to 0.25, or learn"},
    "order": {"type": int, "metavar": "K", "help": "hops in each layer"},
    "layers": {"type": number_or("auto", kind=int), "metavar": "N", "help": "the number of layers"},
    "hidden": {"type": number_or("auto", kind=int), "metavar": "N", "help": "the width of each layer"},
    "normalize": {"action": argparse.BooleanOptionalAction, "help": "scale each layer's rows to unit length"},
    "dropout": {"type": number_or("auto"), "metavar": "RATE", "help": "before the last, linear map"},
    "lr": {"type": float, "metavar": "RATE", "help": "Adam's learning rate"},
    "weight_decay": {"type": number_or("auto"), "metavar": "RATE", "help": "the L2 penalty"},
    "epochs": {"type": int, "metavar": "N", "help": "the most epochs in a fit"},
    "patience": {"type": int, "metavar": "N", "help": "stop after this many epochs with no gain"},
    "phase": {"choices": FLOWS, "help": "how weights enter the phase"},
    "edge_weights": {"choices": ["auto", *WEIGHINGS], "help": "whether weights count"},
    "node_vectors": {"action": argparse.BooleanOptionalAction, "help": "learn a vector for each node"},
    "dtype": {"choices": ["float32", "float64"], "help": "the precision"},
}


def add_model_arguments(parser: argparse.ArgumentParser, estimator: type) -> Any:
    """Add the outputs, the settings and the search. Returns the group of settings."""
    parser.add_argument("--save", metavar="MODEL", help="save the model, for the predict command")
    add_plot(parser, "the training and its results")
    group = parser.add_argument_group("the model")
    for name, argument in SETTINGS.items():
        described: dict[str, Any] = argument | {"help": f"{argument['help']} (default: {getattr(estimator, name)})"}
        group.add_argument(f"--{name.replace('_', '-')}", **described)
    add = parser.add_argument_group("searching").add_argument
    add("--tune", action="store_true", help="search over the settings that no flag gives")
    add("--trials", type=whole(1), metavar="N", help="how many settings to try")
    add("--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster, such as tcp://127.0.0.1:8786")
    return group


def configured(estimator: type, args: Args, **more: Any) -> Any:
    """The estimator that the flags describe, checked before any file is read."""
    if not args.tune and (args.trials or args.scheduler is not None):
        raise ValueError("--trials and --scheduler are for a search. Add --tune.")
    settings = {name: getattr(args, name) for name in (*SETTINGS, "backend")} | more
    if args.edges_unweighted:  # so that `predict` ignores weights and signs too
        settings["edge_weights"] = "unsigned"
    model = estimator(rng=args.seed, **{name: value for name, value in settings.items() if value not in (None, "auto")})
    checked_seed(model)
    get_backend(model.backend)
    return model


@contextmanager
def trainer(args: Args, model: Model) -> Iterator[Callable[..., Any]]:
    """Give a function of `fit`'s arguments that returns a fitted copy of `model`, tuned if the flags say so."""
    with cluster(args.scheduler) as executor:

        def train(A: Any, X: Any, *y: Any, **sets: Any) -> Model:
            if not args.tune:
                return finished(replace(model).fit(A, X, *y, **sets))
            flagged = [name for name in model.get_params() if getattr(args, name, None) not in (None, "auto")]
            space = Space.default(model, matrices.graph(A, model.self_loops), X is not None, fixed=flagged)
            trials = args.trials or TRIALS
            return finished(tune(model, A, X, *y, **sets, space=space, trials=trials, executor=executor).best_)

        yield train


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask. Run: pip install 'magnet-ref[dask]'") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        remedy = "Start one with `dask scheduler` and give the address that it prints, or leave --scheduler out"
        raise OSError(f"cannot reach a Dask scheduler at {address} ({error}). {remedy}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise OSError(f"the scheduler has no workers. Start some with `dask worker {address}`.") from error
        yield client.get_executor()


def finished(model: Any) -> Any:
    """`fit` survives Ctrl-C, but a command must stop, and leave earlier results as they are."""
    if model.history_.interrupted:
        raise KeyboardInterrupt
    return model


def refit(tested: Any, *data: Any, **sets: Any) -> Any:
    """One more fit, on more data, with the settings that `tested` chose and its record of that choice."""
    automatic = [name for name in tested.architecture_._fields if getattr(tested, name, None) == "auto"]
    model = replace(tested, **{name: getattr(tested.architecture_, name) for name in automatic})
    finished(model.fit(*data, **sets)).trials_ = tested.trials_
    return model


def describe(report: Findings, model: Model, same_graph: bool = True) -> None:
    """Report the settings that a model ended up with, and the blend that it uses on its own graph or on another."""
    chosen = model.get_params() | model.architecture_._asdict()
    if isinstance(model, NodeClassifier):
        chosen = candidates.suited(chosen)
    words = [str(model.conv_), f"q = {model.q_:.3g}"]
    words += [f"{name} {chosen[name]}" for name in ("order", "layers", "hidden")]
    if chosen["edge_weights"] != "keep":
        words.append("weights ignored" if chosen["edge_weights"] == "ignore" else "weights and signs ignored")
    if chosen["node_vectors"]:
        words.append("a vector per node")
    if model.columns_ and not model.encoder_.feature_columns:
        words.append("without the features")
    report.add({"settings": {name: chosen[name] for name in SETTINGS}})
    blend = Blend.alone()
    if isinstance(model, NodeClassifier):
        blend = model.blend_ if same_graph else model.blend_.elsewhere()
    if any(term.expert is None for term in blend.terms):
        report.add({}, model=", ".join(words))
    if any(term.expert is not None for term in blend.terms):
        report.add({"blend": [{"expert": term.name, "weight": term.weight} for term in blend.terms]}, blend=blend)


def save(model: Model, data: Joined, path: str | os.PathLike[str] | None) -> None:
    """Save the model, with the names by which `predict` finds its features in other files."""
    if path is not None:
        model.feature_names_ = model.feature_names_ or data.feature_names
        model.reading_ = data.recipes
        model.save(path)
