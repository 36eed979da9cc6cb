"""A small real network that scores a pair from a row of numbers about it. The walk head is built on it."""

from collections.abc import Callable

import numpy as np

from ..backends import Array, Backend
from . import steps
from .parameters import Parameters, Shapes, Weights, initial_weights
from .training import Adam

HIDDEN = 32
BATCH = 512  # examples in a step
LR = 0.02  # at the first step; it falls evenly to 0
PRIOR = 50.0  # the L2 penalty is this, divided by the number of examples
CONSTANT = 1e-3  # an input that deviates less is taken not to vary


def scorer_shapes(inputs: int, classes: int) -> Shapes:
    return {
        "hidden.weight": (inputs, HIDDEN),
        "hidden.bias": (HIDDEN,),
        "output.weight": (HIDDEN, classes),
        "direct.weight": (inputs, classes),
    }


class Scorer:
    """logits = relu(gated W + b) V + X U, where `gated` is X with zeros in the rows of pairs that no walk joins.

    So the logits of such a pair are linear in X, which lets `recommend` skip it on the CPU.
    A column of ones in X supplies the last bias.

    Examples
    --------
    >>> scorer = Scorer(Backend(), initial_weights(scorer_shapes(5, 2), np.random.default_rng(0)), np.float64)
    >>> scorer.logits(np.ones((3, 5)), np.array([True, False, True])).shape
    (3, 2)
    """

    def __init__(self, ops: Backend, weights: Weights, dtype: np.dtype) -> None:
        self.ops = ops
        self.parameters = Parameters(ops, weights, dtype)

    def forward(self, X: Array, gated: Array, offsets: Array | None = None) -> tuple[Array, Callable[[Array], None]]:
        """The logits [m, 1, classes], plus any `offsets`, from X and `gated` [m, 1, inputs]; and the way back."""
        ops = self.ops
        W = self.parameters["hidden.weight"]
        V = self.parameters["output.weight"]
        U = self.parameters["direct.weight"]
        H, back_relu = steps.activation(ops, ops.matmul(gated, W.value), self.parameters["hidden.bias"])
        logits = ops.matmul(X, U.value, plus=offsets)
        logits = ops.matmul(H, V.value, plus=logits)

        def backprop(G: Array) -> None:
            ops.outer(X, G, U.grad)  # dU = Xᵀ G
            ops.outer(H, G, V.grad)  # dV = Hᵀ G
            G = ops.matmul(G, V.value.T)
            G = back_relu(G)
            ops.outer(gated, G, W.grad)  # dW = gatedᵀ G

        return logits, backprop

    def logits(self, X: np.ndarray, joined: np.ndarray) -> np.ndarray:
        """The logits [m, classes] of the rows of X [m, inputs]. `joined` [m] says whose pair some walk joins."""
        gated = X if joined.all() else X * joined[:, None]
        logits, _ = self.forward(X[:, None], gated[:, None])
        return logits[:, 0]


def train_scorer(
    ops: Backend,
    X: np.ndarray,
    joined: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Weights:
    """The weights after `count` steps of Adam on the cross-entropy of logits + `offsets`, each on a random batch.

    The first column of X must be all ones. Training standardises the others, and the weights then take that over.
    """
    shift = X.mean(axis=0, dtype=np.float64)
    spread = X.std(axis=0, dtype=np.float64)
    gain = 1 / np.where(spread > CONSTANT, spread, np.inf)  # a column that never varied is ignored for good
    shift[0] = 0
    gain[0] = 1
    X = ((X - shift) * gain).astype(X.dtype)

    classes = offsets.shape[1]
    scorer = Scorer(ops, initial_weights(scorer_shapes(X.shape[1], classes), rng), X.dtype)
    adam = Adam(scorer.parameters, LR, PRIOR / len(X))

    # A replayed step reads these same arrays every time.
    batch = ops.zeros((BATCH, 1, X.shape[1]), X.dtype)
    gated = ops.zeros(batch.shape, X.dtype)
    batch_offsets = ops.zeros((BATCH, 1, classes), X.dtype)
    batch_labels = ops.zeros((BATCH,), np.int32)
    shares = np.full(BATCH, 1 / BATCH, X.dtype)
    scores = ops.zeros((2,), X.dtype)

    def step() -> None:
        logits, backprop = scorer.forward(batch, gated, batch_offsets)
        backprop(ops.cross_entropy(logits, batch_labels, shares, scores))
        adam.update()

    replay = ops.capture(step)
    for done in range(count):
        rows = rng.integers(len(X), size=BATCH)
        batch[:, 0] = X.take(rows, axis=0)
        gated[:] = batch * joined.take(rows)[:, None, None]
        batch_offsets[:, 0] = offsets.take(rows, axis=0)
        batch_labels[:] = labels.take(rows)
        adam.lr = LR * (1 - done / count)
        adam.advance()
        replay()

    weights = scorer.parameters.named(scorer.parameters.flat.value.copy())
    for W in (weights["hidden.weight"], weights["direct.weight"]):
        W *= gain[:, None]
        W[0] -= shift @ W
    return weights
