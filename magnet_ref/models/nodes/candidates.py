"""The networks that a node classifier tries, where its settings are "auto"."""

from typing import Any, NamedTuple

from ...graphs.operators import operator_of
from ..architecture import Architecture

Settings = dict[str, Any]  # arguments of `NodeClassifier`, by name

DECAY_PRIOR = 0.25  # weight_decay="auto" is this over the number of training nodes, as a fixed prior gives
MOST_DECAY = 3e-3
INPUTS = ("features", "degrees", "both")

# Where a search starts. Labels may follow the features or the degrees, or be known only by who is linked to whom.
STARTS: list[Settings] = [
    {"conv": "magnet", "q": 0.1, "inputs": "features", "node_vectors": False},
    {"conv": "magnet-gcn", "q": 0.0, "inputs": "features", "node_vectors": False},
    {"conv": "magnet-gcn", "q": 0.25, "inputs": "degrees", "node_vectors": True},
    {"conv": "magnet-gcn", "q": 0.0, "inputs": "degrees", "node_vectors": True},
    {"conv": "dir-out", "q": 0.0, "inputs": "features", "node_vectors": False},
    {"conv": "dir-in", "q": 0.0, "inputs": "features", "node_vectors": False},
    {"conv": "magnet-gcn", "q": 0.2, "inputs": "features", "node_vectors": False},
    {"conv": "magnet", "q": 0.1, "inputs": "degrees", "node_vectors": False},
    {"conv": "dir-out", "q": 0.0, "inputs": "degrees", "node_vectors": True},
    {"conv": "dir-in", "q": 0.0, "inputs": "degrees", "node_vectors": True},
]
PAPER: Settings = {"inputs": "features", "node_vectors": False, "edge_weights": "keep"}

# What suits each kind of layer.
TWO_WAY: Settings = {"layers": 2, "hidden": 32, "normalize": False, "dropout": 0.5}
ONE_WAY: Settings = {"layers": 1, "hidden": 64, "normalize": True, "dropout": 0.2}
ONE_WAY_CONVS = ("dir-out", "dir-in")
ONE_WAY_DECAY = 0.1  # times that of the others


class Candidate(NamedTuple):
    """A network and how to train it."""

    architecture: Architecture
    inputs: str
    dropout: float
    monitor: str
    weight_decay: float | str

    @classmethod
    def of(cls, settings: Settings) -> "Candidate":
        """From settings in which `conv`, `q`, `inputs`, `node_vectors` and `edge_weights` are decided."""
        settings = suited(settings)
        architecture = Architecture(**{name: settings[name] for name in Architecture._fields})
        return cls(architecture, *(settings[name] for name in cls._fields[1:]))

    @property
    def name(self) -> str:
        architecture = self.architecture
        return f"{architecture.conv}, q={architecture.q}, {self.inputs}" + ", node vectors" * architecture.node_vectors

    def decay(self, labels: int) -> float:
        """The L2 penalty when this many labels train."""
        if self.weight_decay != "auto":
            return float(self.weight_decay)
        if self.inputs == "degrees":  # then there may be node vectors, which few labels reach, and which decay erases
            return 0.0
        share = ONE_WAY_DECAY if self.architecture.conv in ONE_WAY_CONVS else 1
        return share * min(DECAY_PRIOR / labels, MOST_DECAY)


def filled(given: Settings, choices: Settings) -> Settings:
    """`given`, with `choices` in place of the settings that are "auto".

    >>> filled({"q": "auto", "layers": 3}, {"q": 0.1, "layers": 2})
    {'q': 0.1, 'layers': 3}
    """
    return given | {name: value for name, value in choices.items() if given[name] == "auto"}


def suited(given: Settings) -> Settings:
    """`given`, with what suits its kind of layer in place of "auto"."""
    return filled(given, ONE_WAY if given["conv"] in ONE_WAY_CONVS else TWO_WAY)


def is_magnetic(conv: Any) -> bool:
    """Whether q means anything to this kind of layer: a name, an `Operator` or a `Layer`."""
    return operator_of(getattr(conv, "operator", conv)).magnetic


def is_decided(given: Settings) -> bool:
    """Whether the layers' matrix is given."""
    return given["conv"] != "auto" and (given["q"] != "auto" or not is_magnetic(given["conv"]))


def settled(given: Settings, choices: Settings, has_features: bool) -> Settings:
    """`filled`, in the one form that all the settings of the same network have."""
    settings = filled(filled(given, choices), PAPER)
    if not is_magnetic(settings["conv"]):
        settings["q"] = 0.0
    if not has_features:
        settings["inputs"] = "degrees"
    return settings


def single(given: Settings, has_features: bool) -> Settings:
    """The settings of a fit that is no search."""
    return settled(given, {"conv": "magnet", "q": 0.25, "monitor": "loss"}, has_features)


def starts(given: Settings, has_features: bool, is_signed: bool) -> list[Settings]:
    """The settings with which a search begins. What is `given` holds in all of them.

    Signs that say nothing can hide all that the edges do say, so a signed graph is tried without them too.
    """
    unsigned = [start | {"edge_weights": "unsigned"} for start in STARTS] if is_signed else []
    result = []
    for start in STARTS + unsigned:
        if start["conv"] in ONE_WAY_CONVS and given["conv"] == "auto" and given["q"] != "auto":
            continue  # a q is asked for, and these have none
        if start["inputs"] == "degrees" and given["order"] == 0:
            continue  # the graph is not to be used
        if start["conv"] in ONE_WAY_CONVS and start["inputs"] == "features" and not has_features:
            continue
        settings = settled(given, start, has_features)
        if settings not in result:
            result.append(settings)
    return result
