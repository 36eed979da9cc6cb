"""A node classifier's default fit: the best networks, blended with logistic regression and label propagation."""

import math
from typing import NamedTuple

import numpy as np

from ...nn.training import History
from .. import selection
from ..selection import Trial
from . import linear, stacking
from .blend import Blend, Term, Trained
from .folds import HeldOut
from .linear import Linear, LinearFitter
from .node_fitting import NodeFitter
from .propagation import FAR, NEAR, Propagation, Spreader
from .race import Entry, Race
from .scores import class_blocks
from .stacking import Prior

NEGLIGIBLE = 0.01  # an expert with less weight is left out, unless other graphs need it

# With few labels the simple experts are believed most. As labels grow, belief moves to the best network.
NETWORK_PRIOR = Prior(0.15, 0.7)
LINEAR_PRIOR = Prior(1.2, 0.7)
FAR_PRIOR = Prior(0.5, 0.7)
NEAR_PRIOR = Prior(0.1, 0.5)
BEST_NETWORK_WEIGHT = 0.6
HALFWAY = 60  # training labels
MOST_MOVED = 0.9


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


def search(fitter: NodeFitter) -> Found:
    """Find the experts, weigh them on the held-out labels, and let those that count learn from every label."""
    given = fitter.given
    folds = fitter.folds
    # Held-out labels train the networks too, unless they are the caller's `val` or it would cost much for little.
    is_worth_it = len(folds.folds) > 1 or not fitter.large or fitter.data.val is not None
    refits = folds.final is not folds.folds[0] and is_worth_it
    truth = folds.held_out(len(folds.folds))

    race = Race(fitter)
    experts = [network_expert(entry) for entry in race.winners(both_kinds=given["blend"])]
    if given["blend"]:
        experts += best_alone(linear_experts(fitter, refits), truth)
        if given["order"]:
            experts += best_alone(far_experts(fitter), truth)
            experts.append(propagation_expert(fitter, NEAR, NEAR_PRIOR))
    else:
        experts = [experts[0]._replace(prior=stacking.ALONE)]

    here, elsewhere = weights(experts, truth, fitter)
    kept = [i for i in range(len(experts)) if i == 0 or elsewhere[i] or here[i] >= NEGLIGIBLE * here.max()]
    sources = [experts[i].source for i in kept]
    entries = [source for source in sources if isinstance(source, Entry)]
    simple = [source for source in sources if not isinstance(source, Entry)]
    own, *others = race.retrained(entries) if refits else [entry.trained for entry in entries if entry.trained]
    terms = [
        Term(expert, float(here[i]), float(elsewhere[i]))
        for expert, i in zip([None, *others, *simple], kept, strict=True)
    ]
    seeds = folds.seeds(folds.final) if given["blend"] else None
    trials = [entry.trial for entry in race.entries if entry.trial]
    return Found(own, entries[0].history, trials, Blend(terms, seeds))


def network_expert(entry: Entry) -> Expert:
    """Logits that lie far apart come from learning few labels by heart, so the prior discounts them."""
    logits = np.concatenate(entry.logits)
    spread = max(math.sqrt(logits.var(axis=1).mean()), 1)
    return Expert(entry, logits, NETWORK_PRIOR._replace(weight=NETWORK_PRIOR.weight / spread))


def linear_experts(fitter: NodeFitter, refits: bool) -> list[Expert]:
    """Logistic regression on the features, in each of their scalings."""
    if fitter.data.X is None or fitter.given["inputs"] == "degrees":
        return []
    folds = fitter.folds
    experts = []
    for encoder in linear.encoders(fitter.data, fitter.given["scaling"], folds.classes):
        regression = LinearFitter(fitter.ops, fitter.data, folds, encoder)
        models = [regression.fit(fold) for fold in folds.folds]
        logits = np.concatenate(list(map(regression.held_out_logits, models, folds.folds)))
        experts.append(Expert(regression.fit(folds.final) if refits else models[0], logits, LINEAR_PRIOR))
    return experts


def far_experts(fitter: NodeFitter) -> list[Expert]:
    """Labels spread far, with the edges' weights and signs, and without."""
    given = fitter.given["edge_weights"]
    options = selection.weighings(fitter.data.A) if given == "auto" else [given]
    if not selection.is_weighted(fitter.data.A):  # then an edge that runs both ways counts once
        options = ["ignore" if option == "keep" else option for option in options]
    return [propagation_expert(fitter, FAR._replace(edge_weights=option), FAR_PRIOR) for option in options]


def propagation_expert(fitter: NodeFitter, propagation: Propagation, prior: Prior) -> Expert:
    """Each held-out label is scored from the labels of its own fold."""
    folds = fitter.folds
    spreader = Spreader(fitter.ops, fitter.data.A, propagation)
    rows = folds.rows[np.concatenate([fold.scored for fold in folds.folds])]
    own_fold = np.repeat(np.arange(len(folds.folds)), [len(fold.scored) for fold in folds.folds])
    scores = spreader.scores_together([folds.seeds(fold) for fold in folds.folds], folds.classes)
    blocks = class_blocks(spreader.nodes * len(folds.folds), folds.classes)
    logits = np.hstack([scores(columns)[rows, own_fold] for columns in blocks])
    return Expert(propagation, logits, prior)


def best_alone(options: list[Expert], truth: HeldOut) -> list[Expert]:
    """The one that does best by itself, if there is any."""
    if len(options) < 2:
        return options
    return [min(options, key=lambda each: stacking.likeliest_weights([each.logits], [each.prior], truth)[1])]


def weights(experts: list[Expert], truth: HeldOut, fitter: NodeFitter) -> tuple[np.ndarray, np.ndarray]:
    """Each expert's weight on this graph, and on any other.

    Without features, the portable network may be no better than a guess. Unless it has half of the blend's lead over
    guessing, or was asked for, every weight on other graphs is 0, and they are refused.
    """

    def calibrated(some: list[Expert]) -> tuple[np.ndarray, float]:
        beliefs = priors(some, fitter.folds.folds[0].size)
        return stacking.calibrated_weights([each.logits for each in some], beliefs, truth)

    here, accuracy = calibrated(experts)
    elsewhere = np.zeros(len(experts))
    portable = [i for i, expert in enumerate(experts) if expert.is_portable]
    if portable:
        portable_weights, portable_accuracy = calibrated([experts[i] for i in portable])
        guessing = np.bincount(truth.codes, truth.weights).max() / len(truth.codes)
        is_asked_for = fitter.data.X is not None or fitter.given["node_vectors"] != "auto"
        if is_asked_for or portable_accuracy >= min((guessing + accuracy) / 2, accuracy):
            elsewhere[portable] = portable_weights
    return here, elsewhere


def priors(experts: list[Expert], labels: int) -> list[Prior]:
    """The experts' priors when so many labels train. The first is the best network."""
    moved = min(labels**2 / (labels**2 + HALFWAY**2), MOST_MOVED)
    first, *others = experts
    weights = [(1 - moved) * first.prior.weight + moved * BEST_NETWORK_WEIGHT]
    weights += [each.prior.weight * (1 if isinstance(each.source, Entry) else 1 - moved) for each in others]
    return [each.prior._replace(weight=weight) for each, weight in zip(experts, weights, strict=True)]
