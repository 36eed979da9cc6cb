"""The settings that `tune` may try, and the order in which it tries them."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..graphs.matrices import is_signed
from . import selection
from .estimator import Estimator, checked_seed
from .nodes import candidates
from .nodes.candidates import Settings
from .nodes.classifier import NodeClassifier

Values = dict[str, Sequence[Any]]

TRAINING: Values = {
    "weight_decay": ("auto", 0.0, 1e-4, 5e-4, 2e-3, 5e-3),
    "lr": (0.01, 0.03),
}
FOR_NODES: Values = {
    "conv": ("magnet", "magnet-gcn", "dir-out", "dir-in"),
    "order": (1, 2, 4),
    "layers": ("auto", 1, 2, 3),
    "inputs": candidates.INPUTS,
    "node_vectors": (False, True),
    "q": (0.1, 0.0, 0.05, 0.15, 0.2, 0.25),
    **TRAINING,
    "dropout": ("auto", 0.2, 0.5, 0.8),
    "hidden": ("auto", 32, 64, 128),
    "normalize": ("auto", False, True),
}
FOR_LINKS: Values = {
    "node_vectors": (False, True),
    "conv": ("magnet-gcn", "magnet"),
    "order": (2, 1, 4),
    "layers": (1, 2),
    "q": (0.05, 0.0, 0.1, 0.15, 0.2, 0.25),
    **TRAINING,
    "dropout": (0.5, 0.2, 0.8),
    "hidden": (64, 32),
}
SHAPE = ("conv", "order", "layers")  # the best of each depends on the others, so they are swept together
ROUNDS = 2  # after the sweep
PARENTS = 4  # each trial of those rounds redraws some settings of one of the best few
REDRAWN = 0.2  # the chance of each, which grows whenever the result has been tried already
DRAWS_PER_POINT = 50  # after so many for each point of the space, nothing new is left


@dataclass
class Space:
    """The values of each setting.

    Attributes
    ----------
    starts : list of dict
        What to try first. Without any, the search starts from each setting's first value.
    tidy : function
        Gives all the settings of one network the same form, so that none is tried twice.
    """

    values: Values
    starts: list[Settings] = field(default_factory=list)
    tidy: Callable[[Settings], Settings] = dict

    @classmethod
    def given(cls, model: Estimator, values: Mapping[str, Any]) -> "Space":
        """A caller's values, without repeats, and all valid."""
        result: Values = {}
        for name, options in values.items():
            listed = [] if isinstance(options, str) or not np.iterable(options) else list(options)
            if not listed:
                raise ValueError(f"space[{name!r}] must be a list of one or more values to try, not {options!r}")
            for value in listed:
                checked_seed(replace(model).set_params(**{name: value}))
            result[name] = [value for i, value in enumerate(listed) if value not in listed[:i]]
        return cls(result)

    @classmethod
    def default(cls, model: Estimator, A: sp.csr_array, has_features: bool, fixed: Collection[str] = ()) -> "Space":
        """The estimator's own space, less the settings that are `fixed` or that `model` changes."""
        given = model.get_params()
        values: Values = {"edge_weights": selection.weighings(A)}
        values |= FOR_NODES if isinstance(model, NodeClassifier) else FOR_LINKS
        default = type(model)().get_params()
        values = {name: values[name] for name in values if name not in fixed and given[name] == default[name]}
        if given["conv"] != "auto" and not candidates.is_magnetic(given["conv"]):
            values.pop("q", None)

        if not isinstance(model, NodeClassifier):
            if "edge_weights" in values:
                values["edge_weights"] = [each for each in values["edge_weights"] if each != "unsigned"]
            if "q" in values and given["head"] != "linear":  # at q = 0 it cannot tell an edge from its reverse
                values["q"] = [q for q in values["q"] if q]
            if "node_vectors" in values and has_features:
                values["node_vectors"] = (False,)
            return cls(values)

        if "conv" in values and given["q"] != "auto":
            values["conv"] = [conv for conv in values["conv"] if candidates.is_magnetic(conv)]
        if not has_features:
            values.pop("inputs", None)

        def tidy(settings: Settings) -> Settings:
            whole = candidates.suited(candidates.settled(given | settings, {}, has_features))
            return {name: whole[name] for name in values}

        return cls(values, [tidy(start) for start in candidates.starts(given, has_features, is_signed(A))], tidy)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def batches(self, tried: list[Settings], trials: int, rng: np.random.Generator) -> Iterator[list[Settings]]:
        """The settings to try next. Before it asks for more, the caller adds them to `tried` and puts the best first.

        After the starts, the search sweeps one setting after another from the best so far, and then varies the best.
        """
        yield self.starts[:trials]
        shape = SHAPE[1:] if self.starts else SHAPE  # the starts have compared the kinds of layer
        for group in dict.fromkeys(shape if name in shape else (name,) for name in self.values or shape):
            if self.starts and group == ("conv",):
                continue
            best = tried[0] if tried else {name: options[0] for name, options in self.values.items()}
            axes = [options if name in group else [best[name]] for name, options in self.values.items()]
            sweep: list[Settings] = []
            for point in itertools.product(*axes):
                self.add(dict(zip(self.values, point, strict=True)), sweep, tried)
            yield sweep[: trials - len(tried)]
        for rounds_left in range(ROUNDS, 0, -1):
            yield self.variations(tried, math.ceil((trials - len(tried)) / rounds_left), rng)

    def variations(self, tried: list[Settings], count: int, rng: np.random.Generator) -> list[Settings]:
        """Up to `count` new settings, each one of the best of `tried` with some values redrawn."""
        batch: list[Settings] = []
        chance = REDRAWN
        for _ in range(DRAWS_PER_POINT * self.size):
            if len(batch) >= count:
                break
            parent = tried[rng.integers(min(PARENTS, len(tried)))]
            settings = {
                name: options[int(rng.integers(len(options)))] if rng.random() < chance else parent[name]
                for name, options in self.values.items()
            }
            if not self.add(settings, batch, tried):
                chance += 0.005  # look further afield
        return batch

    def add(self, settings: Settings, batch: list[Settings], tried: list[Settings]) -> bool:
        """Add these settings to `batch` if they are new, and say whether they were."""
        settings = self.tidy(settings)
        is_new = settings not in batch and settings not in tried
        if is_new:
            batch.append(settings)
        return is_new
