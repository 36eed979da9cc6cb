"""The weights of a blend's experts, found from what each made of the same held-out labels.

They are the likeliest weights given those labels. Each has a prior, which is most of what there is to go by with ten
labels, and counts for nothing with a thousand.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads `optimize` when it is first used
from scipy.special import log_softmax, softmax

from .folds import HeldOut

LOG_WEIGHTS = (-10, 5)  # how far a weight may stray from its prior's
SCALES = (0.1, 1.5)  # how far calibration may scale the weights
TRUST = 10  # the blend's own confidence counts as this many held-out labels
LUCK = 1  # right answers that are discounted, since the same labels chose the blend


class Prior(NamedTuple):
    """A belief that an expert's weight w is near `weight`: with r = w / weight, it costs strength · (r − log r − 1)."""

    weight: float
    strength: float


ALONE = Prior(0.7, 1)  # for a network that is judged by itself


def likeliest_weights(logits: list[np.ndarray], priors: list[Prior], truth: HeldOut) -> tuple[np.ndarray, float]:
    """The experts' weights, and the loss that they leave: the sum of the cross-entropies and the priors' costs.

    >>> truth = HeldOut(codes=np.arange(200) % 2, weights=np.ones(200), fair=np.ones(200, bool))
    >>> right = np.eye(2)[truth.codes]
    >>> weights, _ = likeliest_weights([right, 1 - right], [ALONE, ALONE], truth)
    >>> bool(weights[0] > 10 * weights[1])
    True
    """
    experts = np.stack([each[truth.fair] for each in logits])  # [experts, labels, classes]
    counts = truth.weights[truth.fair]
    answers = np.arange(len(counts)), truth.codes[truth.fair]
    centre, strength = np.array(priors).T

    def loss_and_gradient(log_ratios: np.ndarray) -> tuple[float, np.ndarray]:
        ratios = np.exp(log_ratios)
        log_chances = log_softmax(np.einsum("e,elc->lc", centre * ratios, experts), axis=1)
        loss = -(counts * log_chances[answers]).sum() + (strength * (ratios - log_ratios - 1)).sum()
        errors = np.exp(log_chances)
        errors[answers] -= 1
        slopes = np.einsum("lc,elc->e", counts[:, None] * errors, experts)
        return loss, centre * ratios * slopes + strength * (ratios - 1)

    start = np.zeros(len(priors))
    found = scipy.optimize.minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=[LOG_WEIGHTS] * len(priors)
    )
    return centre * np.exp(found.x), float(found.fun)


def calibrated_weights(logits: list[np.ndarray], priors: list[Prior], truth: HeldOut) -> tuple[np.ndarray, float]:
    """The likeliest weights, scaled until confidence on the held-out labels matches accuracy; and that accuracy."""
    weights, _ = likeliest_weights(logits, priors, truth)
    blended = np.sum([weight * each for weight, each in zip(weights, logits, strict=True)], axis=0)
    accuracy = truth.accuracy(blended)
    if not truth.fair.any():  # one label a class says nothing about accuracy
        return weights, accuracy

    def confidence(scale: float) -> float:
        return float(np.mean(truth.weights * softmax(scale * blended, axis=1).max(axis=1)))

    count = len(truth.codes)
    wanted = (count * accuracy - LUCK + TRUST * confidence(1)) / (count + TRUST)
    least, most = map(confidence, SCALES)
    wanted = min(max(wanted, least), most)
    return weights * scipy.optimize.brentq(lambda scale: confidence(scale) - wanted, *SCALES, xtol=1e-3), accuracy
