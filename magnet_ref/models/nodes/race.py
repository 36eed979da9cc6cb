"""Choosing a node classifier's networks: candidates race on held-out labels, and the hopeless drop out early.

There are two kinds of network. One learns a vector for each node, and the other is portable to any graph. They go wrong
in different places, so the race has a winner of each kind.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ...graphs.matrices import is_signed
from ...nn.training import History
from .. import selection
from ..selection import Trial
from . import candidates, stacking
from .blend import Trained
from .candidates import Candidate, Settings
from .node_fitting import NodeFitter, Order

ENOUGH_TO_STOP = 30  # fewer held-out labels cannot say when to stop
FIXED_EPOCHS = 100  # how long training then runs
PROBE_EPOCHS = 20  # what each candidate gets on a large graph
FIRST_ROUND = 40  # a fold with fewer labels is too little to drop candidates by, and two are taken


@dataclass(eq=False)
class Entry:
    """A candidate, and how it has done on the first few folds or on all."""

    settings: Settings
    logits: list[np.ndarray] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    losses: dict[int, float] = field(default_factory=dict)  # by the number of folds, once the logits are best scaled
    trial: Trial | None = None
    trained: Trained | None = None  # on the latest fold

    @property
    def has_vectors(self) -> bool:
        return bool(self.settings["node_vectors"])

    @property
    def history(self) -> History:
        """Each epoch's mean over the folds, which ran equally long."""
        names = "train_loss", "train_accuracy", "val_loss", "val_accuracy", "seconds"
        means = {name: np.mean([getattr(each, name) for each in self.histories], axis=0).tolist() for name in names}
        return replace(self.histories[0], **means)


class Race:
    """Decides the settings that are "auto", by the held-out labels of `fitter`'s folds."""

    def __init__(self, fitter: NodeFitter) -> None:
        self.fitter = fitter
        self.given = fitter.given
        self.folds = fitter.folds.folds
        self.has_features = fitter.data.X is not None
        self.entries: list[Entry] = []

        held = len(self.folds[0].held_weights)
        self.first_round = min(1 if held >= FIRST_ROUND else 2, len(self.folds))
        self.stops_early = len(self.folds) == 1 and held >= ENOUGH_TO_STOP
        self.epochs = self.given["epochs"]
        if not self.stops_early and self.given["patience"] is not None:
            self.epochs = min(self.epochs, FIXED_EPOCHS)

    def winners(self, both_kinds: bool) -> list[Entry]:
        """The best entry, and for `both_kinds` the best of the other kind, each scored on every fold."""
        self.enter(candidates.starts(self.given, self.has_features, is_signed(self.fitter.data.A)))
        if selection.is_weighted(self.fitter.data.A):
            self.enter(other for entry in self.leaders() for other in self.varied(entry, "edge_weights", ["ignore"]))
        if self.has_features and self.given["order"]:
            self.enter(self.varied(self.leader(self.entries), "inputs", ["both"]))
        charges = selection.CHARGES if self.stops_early and not self.fitter.large else selection.FEW_CHARGES
        self.enter(self.varied(self.leader(self.entries), "q", charges))

        best, *second = self.leaders()
        if not second and best.has_vectors and self.has_features:  # other graphs must not be left without a network
            second = [Entry(best.settings | {"node_vectors": False, "inputs": "features"})]
        winners = [best, *second] if both_kinds else [best]
        if self.fitter.large:  # they have only been probed
            for entry in winners:
                limit = self.epochs if entry is best else PROBE_EPOCHS if entry.has_vectors else FIXED_EPOCHS
                entry.logits.clear()
                entry.histories.clear()
                self.advance([entry], len(self.folds), min(limit, self.epochs))
        self.advance(winners, len(self.folds), self.epochs)
        return winners

    def retrained(self, entries: list[Entry]) -> list[Trained]:
        """These entries' networks, trained on every label for as long as they did best on the folds."""
        final = [self.fitter.folds.final]
        orders = [
            Order(self.candidate(entry)._replace(monitor="last"), final, entry.history.best_epoch + 1)
            for entry in entries
        ]
        batches = [[order] for order in orders] if self.fitter.large else [orders]
        return [outcome.trained for batch in batches for (outcome,) in self.fitter.run(batch)]

    def varied(self, entry: Entry, name: str, values: Iterable[object]) -> list[Settings]:
        """The entry's settings with each other value of one setting, if that is "auto"."""
        if self.given[name] != "auto":
            return []
        return [candidates.settled(entry.settings | {name: value}, {}, self.has_features) for value in values]

    def enter(self, entrants: Iterable[Settings]) -> None:
        """Score new candidates on the first folds, and on the others unless they are hopeless by then."""
        tried = [entry.settings for entry in self.entries]
        new = []
        for settings in entrants:
            if settings not in tried:
                tried.append(settings)
                new.append(Entry(settings))
        self.entries += new
        if self.fitter.large:
            rivals = self.entries if len(self.entries) > 1 else []  # one alone wins with no probe
            unprobed = [entry for entry in rivals if entry.trial is None]
            for entry in sorted(unprobed, key=lambda entry: str(entry.settings["conv"])):  # so that they share a matrix
                self.advance([entry], self.first_round, min(PROBE_EPOCHS, self.epochs))
                entry.trained = None  # it may be large
        else:
            self.advance(new, self.first_round, self.epochs)
            self.advance([entry for entry in new if self.has_hope(entry)], len(self.folds), self.epochs)

    def has_hope(self, entry: Entry) -> bool:
        """Whether it leads its kind, or is within about two standard errors of the best of all."""
        rivals = {other: other.losses[self.first_round] for other in self.entries}
        of_its_kind = [loss for other, loss in rivals.items() if other.has_vectors == entry.has_vectors]
        margin = math.sqrt(len(self.fitter.folds.held_out(self.first_round).codes))
        return rivals[entry] <= max(min(of_its_kind), min(rivals.values()) + margin)

    def advance(self, entries: list[Entry], folds: int, epochs: int) -> None:
        """Train these entries until each has been scored on the first `folds` folds."""
        entries = [entry for entry in entries if len(entry.logits) < folds]
        orders = [Order(self.candidate(entry), self.folds[len(entry.logits) : folds], epochs) for entry in entries]
        truth = self.fitter.folds.held_out(folds)
        for entry, outcomes in zip(entries, self.fitter.run(orders), strict=True):
            entry.logits += [outcome.logits for outcome in outcomes]
            entry.histories += [outcome.history for outcome in outcomes]
            entry.trained = outcomes[-1].trained
            logits = np.concatenate(entry.logits)
            _, entry.losses[folds] = stacking.likeliest_weights([logits], [stacking.ALONE], truth)
            architecture = entry.trained.architecture
            entry.trial = Trial(
                conv=str(architecture.conv),
                q=float(architecture.q),
                edge_weights=architecture.edge_weights,
                node_vectors=architecture.node_vectors,
                val_loss=entry.losses[folds] / (float(truth.weights[truth.fair].sum()) or 1),
                val_accuracy=truth.accuracy(logits),
                epochs=len(entry.histories[0].val_loss),
                inputs=entry.settings["inputs"],
                folds=folds,
            )

    def candidate(self, entry: Entry) -> Candidate:
        # Node vectors have no decay, so their loss turns up long before their accuracy stops rising.
        monitor = "accuracy" if entry.has_vectors else "loss"
        settings = candidates.filled(entry.settings, {"monitor": monitor})
        return Candidate.of(settings if self.stops_early else settings | {"monitor": "last"})

    def leader(self, entries: list[Entry]) -> Entry:
        """Of those scored on the most folds, the one with the least loss, or if so asked the most accurate."""

        def badness(entry: Entry) -> tuple[float, ...]:
            assert entry.trial is not None
            errors = 1 - entry.trial.val_accuracy if self.given["monitor"] == "accuracy" else 0
            return -entry.trial.folds, errors, entry.trial.val_loss

        return entries[0] if len(entries) == 1 else min(entries, key=badness)

    def leaders(self) -> list[Entry]:
        """The best entry, and then the best of the other kind if there is one."""
        best = self.leader(self.entries)
        others = [entry for entry in self.entries if entry.has_vectors != best.has_vectors]
        return [best, self.leader(others)] if others else [best]
