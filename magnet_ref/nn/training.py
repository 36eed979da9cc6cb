"""Adam, and the training loop that every task shares."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..backends import Array
from ..models.architecture import Weights
from .network import Network

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8
DIVERGED = 1e4  # a training loss this many times the first, or than 1 if that is more


class Diverged(ValueError):
    """The loss grew without bound."""


class Adam:
    """Adam with the L2 penalty added to the gradient. `advance` does its scalar part and `update` its arrays."""

    def __init__(self, network: Network, lr: float, weight_decay: float) -> None:
        self.ops, self.flat, self.lr, self.weight_decay, self.steps = network.ops, network.flat, lr, weight_decay, 0
        shape, dtype = self.flat.value.shape, self.flat.value.dtype
        self.m, self.v, self.settings = (self.ops.zeros(size, dtype) for size in (shape, shape, (6,)))
        self.tiny = float(np.finfo(dtype).tiny) ** (1 / 3)
        self.ops.write(self.settings, (0, 0, 0, 0, EPS, 0))  # until the first `advance`, `update` changes nothing

    def advance(self) -> None:
        # lr m̂ / (√v̂ + ε), with m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ), is step · m / (√v + ε · root).
        self.steps += 1
        root = math.sqrt(1 - BETA2**self.steps)
        step = self.lr * root / (1 - BETA1**self.steps)
        self.ops.write(self.settings, (self.weight_decay, 1 - BETA1, 1 - BETA2, step, EPS * root, self.tiny))

    def update(self) -> None:
        self.ops.adam(*self.flat, self.m, self.v, self.settings)


class Objective(NamedTuple):
    """A task, ready to train."""

    network: Network
    gradient: Callable[[Array, Array], None]  # given the dropout key, fills the gradients and the scores
    resample: Callable[[], None] | None = None  # changes the inputs in place before each epoch
    by_accuracy: bool = False  # whether the best epoch is that of the highest validation accuracy


@dataclass
class History:
    """The scores after each epoch. Those on the training set are taken with dropout on."""

    train_loss: list[float] = field(default_factory=list)
    train_accuracy: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list, compare=False)  # since the first epoch began
    best_epoch: int = 0  # the index of the least `badness`
    interrupted: bool = False
    by_accuracy: bool = False

    def badness(self, epoch: int) -> tuple[float, float]:
        """The validation loss, or `by_accuracy` the share of errors with the loss to break ties."""
        return round(1 - self.val_accuracy[epoch], 6) * self.by_accuracy, self.val_loss[epoch]


@np.errstate(all="ignore")  # an overflow is reported below, by its effect on the loss
def train(
    objective: Objective,
    lr: float,
    weight_decay: float,
    epochs: int,
    patience: int | None,
    rng: np.random.Generator,
    bar: Any,
) -> tuple[Weights, History]:
    """The weights that do best on validation data. Stops `patience` epochs after them, or at Ctrl-C."""
    network, gradient, resample, by_accuracy = objective
    ops, weights, history = network.ops, network.flat.value, History(by_accuracy=by_accuracy)
    adam, key, scores = Adam(network, lr, weight_decay), ops.zeros((1,), np.uint32), ops.zeros((2, 2), weights.dtype)
    seed, kept, best, least = int(rng.integers(2**32)), ops.empty((2, len(weights)), weights.dtype), 0, math.inf

    def run(step: Callable[[], None]) -> list[float]:
        if resample:
            resample()
        ops.write(key, (seed + 0x9E3779B9 * adam.steps) % 2**32)
        step()
        return ops.to_numpy(scores).ravel().tolist()

    def step() -> None:  # the gradient comes last, so that its forward pass also scores the new weights
        adam.update()
        gradient(key, scores)

    replay = step if network.architecture.q == "learn" else ops.capture(step)  # a moving q takes plain array code
    limit = DIVERGED * max(run(replay)[0], 1)
    columns = history.train_loss, history.train_accuracy, history.val_loss, history.val_accuracy, history.seconds
    start = time.perf_counter()
    try:
        for epoch in range(epochs):
            adam.advance()
            loss, _, val_loss, _ = row = run(replay)
            if not (loss < limit and val_loss < math.inf):
                raise Diverged(
                    f"the loss diverged to {max(loss, val_loss):.3g} at epoch {epoch + 1}; lower lr, which is {lr}, "
                    "or bring X to a smaller scale"
                )
            for column, value in zip(columns, [*row, time.perf_counter() - start], strict=True):
                column.append(value)
            if not epoch or history.badness(epoch) < history.badness(history.best_epoch):
                kept[1 - best] = weights  # into the spare row, so that Ctrl-C never finds the best half written
                best, least, history.best_epoch = 1 - best, val_loss, epoch
            if bar.update():
                bar.set_postfix_str(f"kept validation loss {least:.4f}", refresh=False)
            if patience is not None and epoch - history.best_epoch >= patience:
                break
    except KeyboardInterrupt:
        if least == math.inf:
            raise
        history.interrupted = True
        for column in columns:
            del column[len(history.seconds) :]
    return network.named(ops.to_numpy(kept[best]).copy()), history
