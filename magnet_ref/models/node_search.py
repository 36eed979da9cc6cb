"""A node classifier's search: networks race on held-out labels, and the winners are blended with label propagation.

There are two kinds of network. One learns a vector for each node, and the other is portable to any graph. They go wrong
in different places, so the best of each kind joins the blend.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..nn.training import History
from . import blend, candidates, linear, selection
from .blend import Blend, Prior, Term, Trained
from .candidates import Candidate, Settings
from .folds import HeldOut
from .linear import Linear, LinearFitter
from .node_fitting import NodeFitter, Order
from .propagation import FAR, NEAR, Propagation, Spreader
from .selection import Trial

ENOUGH_TO_STOP = 30  # fewer held-out labels cannot say when to stop
FIXED_EPOCHS = 100  # how long training then runs
PROBE_EPOCHS = 20  # what each candidate gets on a large graph
FIRST_ROUND = 40  # a fold with fewer labels is too little to drop candidates by, and two are taken
NEGLIGIBLE = 0.01  # an expert with less weight is left out

# With few labels the simple experts are believed most. As labels grow, belief moves to the best network.
NETWORK_PRIOR = Prior(0.15, 0.7)
LINEAR_PRIOR = Prior(1.2, 0.7)
FAR_PRIOR = Prior(0.5, 0.7)
NEAR_PRIOR = Prior(0.1, 0.5)
BEST_NETWORK_WEIGHT = 0.6
HALFWAY = 60  # training labels
MOST_MOVED = 0.9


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

    def expert(self) -> "Expert":
        """Logits that lie far apart come from learning few labels by heart, so the prior discounts them."""
        logits = np.concatenate(self.logits)
        spread = max(math.sqrt(logits.var(axis=1).mean()), 1)
        return Expert(self, logits, NETWORK_PRIOR._replace(weight=NETWORK_PRIOR.weight / spread))


class Expert(NamedTuple):
    """What may join the blend, with its held-out logits."""

    source: Entry | Linear | Propagation
    logits: np.ndarray
    prior: Prior

    @property
    def is_portable(self) -> bool:
        return not self.source.has_vectors if isinstance(self.source, Entry) else isinstance(self.source, Linear)


class Found(NamedTuple):
    """The result of a search."""

    network: Trained
    history: History
    trials: list[Trial]
    blend: Blend


class NodeSearch:
    """Decides the settings that are "auto", by the held-out labels of `fitter`'s folds."""

    def __init__(self, fitter: NodeFitter) -> None:
        self.fitter = fitter
        self.given = fitter.given
        self.folds = fitter.folds.folds
        self.has_features = fitter.data.X is not None
        self.is_weighted = selection.is_weighted(fitter.data.A)
        self.entries: list[Entry] = []

        held = len(self.folds[0].held_weights)
        self.first_round = min(1 if held >= FIRST_ROUND else 2, len(self.folds))
        self.stops_early = len(self.folds) == 1 and held >= ENOUGH_TO_STOP
        # Held-out labels train the winners too, unless they are the caller's `val` or it would cost much for little.
        is_worth_it = len(self.folds) > 1 or not fitter.large or fitter.data.val is not None
        self.refits = fitter.folds.final is not self.folds[0] and is_worth_it
        self.epochs = self.given["epochs"]
        if not self.stops_early and self.given["patience"] is not None:
            self.epochs = min(self.epochs, FIXED_EPOCHS)

    def run(self) -> Found:
        self.race(candidates.starts(self.given, self.has_features))
        if self.is_weighted:
            self.race(other for entry in self.finalists() for other in self.varied(entry, edge_weights=["ignore"]))
        if self.has_features and self.given["order"]:
            self.race(self.varied(self.leader(self.entries), inputs=["both"]))
        charges = selection.CHARGES if self.stops_early and not self.fitter.large else selection.FEW_CHARGES
        self.race(self.varied(self.leader(self.entries), q=charges))

        winner, *runner_up = self.finalists()
        if self.fitter.large:
            self.rerun(winner, self.epochs)
        if not self.given["blend"]:
            return self.blended([winner.expert()._replace(prior=blend.ALONE)])
        others = self.second_network(winner, runner_up) + self.linear_model() + self.propagations()
        return self.blended([winner.expert(), *others])

    def varied(self, entry: Entry, **options: Iterable[object]) -> list[Settings]:
        """The entry's settings with each other value of one setting, if that is "auto"."""
        ((name, values),) = options.items()
        if self.given[name] != "auto":
            return []
        return [candidates.settled(entry.settings | {name: value}, {}, self.has_features) for value in values]

    def race(self, entrants: Iterable[Settings]) -> None:
        """Score new candidates on the first folds, and on the others unless they are hopeless by then."""
        tried = [entry.settings for entry in self.entries]
        new = []
        for settings in entrants:
            if settings not in tried:
                tried.append(settings)
                new.append(Entry(settings))
        self.entries += new
        if self.fitter.large:
            for entry in sorted(new, key=lambda entry: str(entry.settings["conv"])):  # so that they share a matrix
                self.advance([entry], self.first_round, min(PROBE_EPOCHS, self.epochs))
                entry.trained = None  # it may be large
        else:
            self.advance(new, self.first_round, self.epochs)
            self.advance([entry for entry in new if self.has_hope(entry)], len(self.folds), self.epochs)

    def has_hope(self, entry: Entry) -> bool:
        """Whether it leads its kind, or is within about two standard errors of the best of all."""
        rivals = {other: other.losses[self.first_round] for other in self.entries}
        of_its_kind = [loss for other, loss in rivals.items() if other.has_vectors == entry.has_vectors]
        margin = math.sqrt(len(self.truth(self.first_round).codes))
        return rivals[entry] <= max(min(of_its_kind), min(rivals.values()) + margin)

    def advance(self, entries: list[Entry], folds: int, epochs: int) -> None:
        """Train these entries until each has been scored on the first `folds` folds."""
        entries = [entry for entry in entries if len(entry.logits) < folds]
        orders = [Order(self.candidate(entry), self.folds[len(entry.logits) : folds], epochs) for entry in entries]
        truth = self.truth(folds)
        for entry, outcomes in zip(entries, self.fitter.run(orders), strict=True):
            entry.logits += [outcome.logits for outcome in outcomes]
            entry.histories += [outcome.history for outcome in outcomes]
            entry.trained = outcomes[-1].trained
            logits = np.concatenate(entry.logits)
            _, entry.losses[folds] = blend.likeliest_weights([logits], [blend.ALONE], truth)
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

    def rerun(self, entry: Entry, epochs: int) -> None:
        """Train a candidate from the start, on every fold."""
        entry.logits = []
        entry.histories = []
        self.advance([entry], len(self.folds), epochs)

    def candidate(self, entry: Entry) -> Candidate:
        # Node vectors have no decay, so their loss turns up long before their accuracy stops rising.
        monitor = "accuracy" if entry.has_vectors else "loss"
        settings = candidates.filled(entry.settings, {"monitor": monitor})
        return Candidate.of(settings if self.stops_early else settings | {"monitor": "last"})

    def truth(self, folds: int) -> HeldOut:
        return self.fitter.folds.held_out(folds)

    def leader(self, entries: list[Entry]) -> Entry:
        """The one with the least loss, among those that have been scored on the most folds."""
        return min(entries, key=lambda entry: (-len(entry.logits), entry.losses[len(entry.logits)]))

    def finalists(self) -> list[Entry]:
        """The best entry, and then the best of the other kind if there is one."""
        best = self.leader(self.entries)
        others = [entry for entry in self.entries if entry.has_vectors != best.has_vectors]
        return [best, self.leader(others)] if others else [best]

    def second_network(self, winner: Entry, runner_up: list[Entry]) -> list[Expert]:
        """The best of the other kind."""
        if not runner_up and winner.has_vectors and self.has_features:  # other graphs must not be left without one
            runner_up = [Entry(winner.settings | {"node_vectors": False, "inputs": "features"})]
        if self.fitter.large:
            for entry in runner_up:
                self.rerun(entry, min(PROBE_EPOCHS if entry.has_vectors else FIXED_EPOCHS, self.epochs))
        self.advance(runner_up, len(self.folds), self.epochs)
        return [entry.expert() for entry in runner_up]

    def linear_model(self) -> list[Expert]:
        """Logistic regression on the features, in the scaling that suits it best."""
        fitter = self.fitter
        if not self.has_features or self.given["inputs"] == "degrees":
            return []
        options = []
        for encoder in linear.encoders(fitter.data, self.given["scaling"], fitter.folds.classes):
            regression = LinearFitter(fitter.ops, fitter.data, fitter.folds, encoder)
            models = [regression.fit(fold) for fold in self.folds]
            logits = np.concatenate(list(map(regression.held_out_logits, models, self.folds)))
            final = regression.fit(fitter.folds.final) if self.refits else models[0]
            options.append(Expert(final, logits, LINEAR_PRIOR))
        return self.best_alone(options)

    def best_alone(self, options: list[Expert]) -> list[Expert]:
        """The one that does best by itself, if there is any."""
        truth = self.truth(len(self.folds))
        return sorted(options, key=lambda each: blend.likeliest_weights([each.logits], [each.prior], truth)[1])[:1]

    def propagations(self) -> list[Expert]:
        """Labels spread near and far. The edges' weights count in the latter if that does better."""
        if not self.given["order"]:
            return []
        options = ["ignore"]
        if self.is_weighted:
            options = ["keep", "ignore"] if self.given["edge_weights"] == "auto" else [self.given["edge_weights"]]
        far = [self.propagation(FAR._replace(edge_weights=option), FAR_PRIOR) for option in options]
        return [*self.best_alone(far), self.propagation(NEAR, NEAR_PRIOR)]

    def propagation(self, propagation: Propagation, prior: Prior) -> Expert:
        folds = self.fitter.folds
        spreader = Spreader(self.fitter.ops, self.fitter.data.A, propagation)
        rows = folds.rows[np.concatenate([fold.scored for fold in self.folds])]
        own_fold = np.repeat(np.arange(len(self.folds)), [len(fold.scored) for fold in self.folds])
        scores = spreader.scores_together([folds.seeds(fold) for fold in self.folds], folds.classes, rows)
        blocks = blend.class_blocks(spreader.nodes * len(self.folds), folds.classes)
        logits = np.hstack([scores(columns)[np.arange(len(rows)), own_fold] for columns in blocks])
        return Expert(propagation, logits, prior)

    def weights(self, experts: list[Expert]) -> tuple[np.ndarray, np.ndarray]:
        """Each expert's weight on this graph, and on any other."""
        truth = self.truth(len(self.folds))

        def calibrated(some: list[Expert]) -> tuple[np.ndarray, float]:
            return blend.calibrated_weights([each.logits for each in some], priors(some, self.folds[0].size), truth)

        here, accuracy = calibrated(experts)
        elsewhere = np.zeros(len(experts))
        portable = [i for i, expert in enumerate(experts) if expert.is_portable]
        if portable:
            weights, portable_accuracy = calibrated([experts[i] for i in portable])
            guessing = np.bincount(truth.codes, truth.weights).max() / len(truth.codes)
            is_asked_for = self.has_features or self.given["node_vectors"] != "auto"
            if is_asked_for or portable_accuracy >= min((guessing + accuracy) / 2, accuracy):  # or it had better refuse
                elsewhere[portable] = weights
        return here, elsewhere

    def blended(self, experts: list[Expert]) -> Found:
        """The finished model. The first expert is its own network."""
        here, elsewhere = self.weights(experts)
        kept = [i for i in range(len(experts)) if not i or max(here[i], elsewhere[i]) >= NEGLIGIBLE * here.max()]
        entries = [source for i in kept if isinstance(source := experts[i].source, Entry)]
        histories = [mean_history(entry.histories) for entry in entries]
        networks = [entry.trained for entry in entries]
        if self.refits:
            orders = [
                Order(self.candidate(entry)._replace(monitor="last"), [self.fitter.folds.final], history.best_epoch + 1)
                for entry, history in zip(entries, histories, strict=True)
            ]
            batches = [[order] for order in orders] if self.fitter.large else [orders]
            networks = [outcome.trained for batch in batches for (outcome,) in self.fitter.run(batch)]

        own, *others = networks
        assert own is not None
        sources = [None, *others, *(source for i in kept if not isinstance(source := experts[i].source, Entry))]
        terms = [Term(source, float(here[i]), float(elsewhere[i])) for source, i in zip(sources, kept, strict=True)]
        seeds = self.fitter.folds.seeds(self.fitter.folds.final) if self.given["blend"] else None
        return Found(own, histories[0], self.trials(), Blend(terms, seeds))

    def trials(self) -> list[Trial]:
        return [entry.trial for entry in self.entries if entry.trial]


def priors(experts: list[Expert], labels: int) -> list[Prior]:
    """The experts' priors when so many labels train. The first is the best network."""
    moved = min(labels**2 / (labels**2 + HALFWAY**2), MOST_MOVED)
    first, *others = experts
    weights = [(1 - moved) * first.prior.weight + moved * BEST_NETWORK_WEIGHT]
    weights += [each.prior.weight * (1 if isinstance(each.source, Entry) else 1 - moved) for each in others]
    return [each.prior._replace(weight=weight) for each, weight in zip(experts, weights, strict=True)]


def mean_history(histories: list[History]) -> History:
    """Each epoch's mean over the folds, which ran equally long."""
    names = "train_loss", "train_accuracy", "val_loss", "val_accuracy", "seconds"
    means = {name: np.mean([getattr(history, name) for history in histories], axis=0).tolist() for name in names}
    return replace(histories[0], **means)
