"""Adam, and the training loop that every task shares."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .. import checks
from .objectives import Objective
from .parameters import Parameters, Weights

BETA1 = 0.9
BETA2 = 0.999
EPS = 1e-8
DIVERGED = 1e4  # a training loss this many times the first, or than 1 if that is more
KEY_STRIDE = 0x9E3779B9  # 2³² divided by the golden ratio, which keeps successive dropout keys far apart
MONITORS = ("loss", "accuracy", "last")


class Diverged(ValueError):
    """The loss grew without bound."""


class Adam:
    """Adam with the L2 penalty added to the gradient. `advance` does its scalar part and `update` its arrays."""

    def __init__(self, parameters: Parameters, lr: float, weight_decay: float) -> None:
        self.ops = parameters.ops
        self.flat = parameters.flat
        self.lr = lr
        self.weight_decay = weight_decay
        self.steps = 0

        weights = self.flat.value
        self.mean = self.ops.zeros(weights.shape, weights.dtype)
        self.square = self.ops.zeros(weights.shape, weights.dtype)
        self.tiny = float(np.finfo(weights.dtype).tiny) ** (1 / 3)
        self.settings = self.ops.zeros((6,), weights.dtype)  # the scalars of `formulas.adam`
        self.ops.write(self.settings, (0, 0, 0, 0, EPS, 0))  # until the first `advance`, `update` changes nothing

    def advance(self) -> None:
        # lr m̂ / (√v̂ + ε), with m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ), is step · m / (√v + ε · root).
        self.steps += 1
        root = math.sqrt(1 - BETA2**self.steps)
        step = self.lr * root / (1 - BETA1**self.steps)
        self.ops.write(self.settings, (self.weight_decay, 1 - BETA1, 1 - BETA2, step, EPS * root, self.tiny))

    def update(self) -> None:
        self.ops.adam(self.flat.value, self.flat.grad, self.mean, self.square, self.settings)


@dataclass
class History:
    """The scores after each epoch. Those on the training set are taken with dropout on.

    Attributes
    ----------
    train_loss, val_loss : list of float
    train_accuracy, val_accuracy : list of float
        Empty for a loss that has no accuracy.
    seconds : list of float
        The time spent in training so far.
    best_epoch : int
        The index of the epoch whose weights were kept.
    interrupted : bool
        Whether Ctrl-C ended the training.
    by_accuracy : bool
        Whether epochs are ranked by validation accuracy first, and not by validation loss alone.

    Examples
    --------
    >>> History(val_loss=[0.7, 0.4], val_accuracy=[0.5, 0.75], by_accuracy=True).badness(1)
    (0.25, 0.4)
    """

    train_loss: list[float] = field(default_factory=list)
    train_accuracy: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list, compare=False)
    best_epoch: int = 0
    interrupted: bool = False
    by_accuracy: bool = False

    def badness(self, epoch: int) -> tuple[float, float]:
        """The validation loss, or `by_accuracy` the share of errors with the loss to break ties."""
        errors = round(1 - self.val_accuracy[epoch], 6) if self.by_accuracy else 0
        return errors, self.val_loss[epoch]

    def keep_whole_epochs(self) -> None:
        """Drop the scores of an epoch that Ctrl-C cut short. `seconds` is the last to be written."""
        for scores in (self.train_loss, self.train_accuracy, self.val_loss, self.val_accuracy):
            del scores[len(self.seconds) :]


class Trainer:
    """Trains an objective, some epochs at a time, and keeps the weights of its best epoch. `train` has the settings."""

    def __init__(
        self,
        objective: Objective,
        lr: float,
        weight_decay: float,
        patience: int | None,
        monitor: str,
        rng: np.random.Generator,
    ) -> None:
        checks.choice("monitor", monitor, MONITORS if objective.has_accuracy else ["loss", "last"])
        self.objective = objective
        self.patience = patience
        self.monitor = monitor
        self.history = History(by_accuracy=monitor == "accuracy")
        self.adam = Adam(objective.parameters, lr, weight_decay)
        self.seed = int(rng.integers(2**32))
        self.ops = objective.parameters.ops
        self.weights = objective.parameters.flat.value

        # A replayed step reads and writes these same two arrays in every epoch.
        self.key = self.ops.zeros((1,), np.uint32)  # seeds the dropout mask
        self.scores = self.ops.zeros((2, 2), self.weights.dtype)  # [train, val] by [loss, accuracy]

        # The best weights, and a spare row to copy the next into, so that Ctrl-C never finds them half written.
        self.kept = self.ops.empty((2, len(self.weights)), self.weights.dtype)
        self.best_row: int | None = None

        # The step must not refer to `self`: that cycle would keep a finished fit's memory until a garbage collection.
        adam = self.adam
        key = self.key
        scores = self.scores

        def step() -> None:  # the gradient comes last, so that its forward pass also scores the new weights
            adam.update()
            objective.gradient(key, scores)

        with np.errstate(all="ignore"):
            self.step = self.ops.capture(step) if objective.can_replay else step
            first_loss, *_ = self.run_step()
        self.loss_limit = DIVERGED * max(abs(first_loss), 1)

    @property
    def out_of_patience(self) -> bool:
        since_best = len(self.history.seconds) - 1 - self.history.best_epoch
        return self.patience is not None and since_best >= self.patience

    @np.errstate(all="ignore")  # an overflow is reported by its effect on the loss
    def run(self, epochs: int, after_epoch: Callable[[History], None] | None = None) -> History:
        """Train until there have been `epochs` in all, or patience runs out, or Ctrl-C."""
        history = self.history
        start = time.perf_counter() - (history.seconds[-1] if history.seconds else 0)
        try:
            while len(history.seconds) < epochs and not self.out_of_patience:
                self.adam.advance()
                self.record(*self.run_step())
                history.seconds.append(time.perf_counter() - start)
                self.keep_if_best()
                if after_epoch is not None:
                    after_epoch(history)
        except KeyboardInterrupt:
            if self.best_row is None:
                raise
            history.interrupted = True
            history.keep_whole_epochs()
        return history

    def best_weights(self) -> Weights:
        assert self.best_row is not None, "no epoch has run"
        return self.objective.parameters.named(self.ops.to_numpy(self.kept[self.best_row]).copy())

    def run_step(self) -> list[float]:
        """Update the weights and find their gradient. Returns the four `scores`."""
        self.objective.resample()
        self.ops.write(self.key, (self.seed + KEY_STRIDE * self.adam.steps) % 2**32)
        self.step()
        return self.ops.to_numpy(self.scores).ravel().tolist()

    def record(self, train_loss: float, train_accuracy: float, val_loss: float, val_accuracy: float) -> None:
        if not (train_loss < self.loss_limit and val_loss < math.inf):  # NaN fails both
            raise Diverged(
                f"the loss diverged to {max(train_loss, val_loss):.3g} at epoch {self.adam.steps}; "
                f"lower lr, which is {self.adam.lr}, or bring X to a smaller scale"
            )
        self.history.train_loss.append(train_loss)
        self.history.val_loss.append(val_loss)
        if self.objective.has_accuracy:
            self.history.train_accuracy.append(train_accuracy)
            self.history.val_accuracy.append(val_accuracy)

    def keep_if_best(self) -> None:
        history = self.history
        epoch = len(history.seconds) - 1
        if not epoch or self.monitor == "last" or history.badness(epoch) < history.badness(history.best_epoch):
            spare_row = 1 if self.best_row == 0 else 0
            self.kept[spare_row] = self.weights
            self.best_row = spare_row
            history.best_epoch = epoch


def train(
    objective: Objective,
    epochs: int = 1000,
    *,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    patience: int | None = 100,
    monitor: str = "loss",
    rng: int | np.random.Generator = 0,
) -> History:
    """Minimise `objective` with Adam, and leave its network with the weights of the best epoch.

    Ctrl-C ends it early, and keeps the best so far. A loss that diverges raises ValueError.

    Parameters
    ----------
    objective : Objective
        As from `supervised`.
    epochs : int
        The most steps to take, each on the whole graph.
    lr, weight_decay : float
        Adam's step, and the L2 penalty added to the gradient.
    patience : int or None
        Stop this many epochs after the best one.
    monitor : {"loss", "accuracy", "last"}
        The best epoch has the lowest validation loss, has the highest validation accuracy, or is the last.
    rng : int or Generator
        Seeds the dropout masks.

    Returns
    -------
    History

    Examples
    --------
    >>> from magnet_ref.nn import Convolution, CrossEntropy, Network, NodeHead, supervised
    >>> network = Network([Convolution(8)], NodeHead(2), features=1, backend="numpy")
    >>> A, X = np.kron(np.eye(2), np.eye(2, k=1)), np.ones((4, 1))  # 0 → 1 and 2 → 3
    >>> history = train(supervised(network, A, X, CrossEntropy(), ([0, 1], [0, 1]), ([2, 3], [0, 1])), epochs=50)
    >>> network.predict(A, X).argmax(axis=1).tolist()
    [0, 1, 0, 1]
    """
    epochs = checks.integer("epochs", epochs, 1)
    lr = checks.number("lr", lr)
    weight_decay = checks.number("weight_decay", weight_decay)
    patience = None if patience is None else checks.integer("patience, if it is not None,", patience, 1)
    trainer = Trainer(objective, lr, weight_decay, patience, monitor, np.random.default_rng(rng))
    history = trainer.run(epochs)
    for name, array in trainer.best_weights().items():
        trainer.ops.write(objective.parameters[name].value, array)
    return history
