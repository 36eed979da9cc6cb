"""Training one candidate architecture on a task."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
from tqdm import tqdm

from ..backends import Backend
from ..graphs.matrices import Polar
from ..nn.inputs import Input, charge
from ..nn.network import Network
from ..nn.objectives import Objective
from ..nn.training import History, Trainer
from .architecture import Architecture
from .features import Encoder
from .selection import Run


class Problem(Protocol):
    """What is to be learned, whatever the architecture."""

    ops: Backend
    order: np.ndarray | None  # of the nodes, if the problem has its own
    monitor: str  # what picks the best epoch

    def objective(
        self, architecture: Architecture, network: Network, polar: Polar, encoder: Encoder, X: Input
    ) -> Objective:
        """The loss of this network, whose propagation matrix is `polar` and whose first layer takes X."""


@dataclass
class Fitter:
    """Trains candidates from one seed. Each reuses the matrix and the features of the one before, where it can."""

    problem: Problem
    A: sp.csr_array
    X: np.ndarray | sp.csr_array | None
    classes: int
    scaling: bool
    lr: float
    weight_decay: float
    patience: int | None
    progress: bool
    seed: int
    only_one: bool  # then nothing is kept for the next

    def __post_init__(self) -> None:
        order = self.problem.order
        self.ordered = self.A if order is None else self.A[order][:, order].sorted_indices()
        self.polars: dict[Architecture, Polar] = {}
        self.inputs: dict[Architecture, tuple[Encoder, Input]] = {}

    def run(self, architecture: Architecture, epochs: int) -> Run:
        rng = np.random.default_rng([self.seed, 1])
        encoder, X = self.features(architecture)
        weights = architecture.initial_weights(encoder.width, self.classes, rng)
        network = architecture.network(self.problem.ops, encoder.width, self.classes, weights)
        objective = self.problem.objective(architecture, network, self.polar(architecture), encoder, X)
        if self.only_one:
            self.polars.clear()  # it is large
        trainer = Trainer(objective, self.lr, self.weight_decay, self.patience, self.problem.monitor, rng)

        name = f"{architecture.conv}, q={architecture.q}"
        with tqdm(desc=name, total=epochs, unit="epoch", leave=False, disable=None if self.progress else True) as bar:

            def show(history: History) -> None:
                if bar.update():
                    kept = history.val_loss[history.best_epoch]
                    bar.set_postfix_str(f"kept validation loss {kept:.4f}", refresh=False)

            history = trainer.run(epochs, show)

        weights = trainer.best_weights()
        q = charge(weights.pop("charge")) if architecture.q == "learn" else float(architecture.q)
        return Run(architecture._replace(q=q), encoder, weights, history)

    def polar(self, architecture: Architecture) -> Polar:
        key = architecture._replace(q=0)
        if key not in self.polars:
            self.polars.clear()
            self.polars[key] = architecture.polar(self.ordered)
        return self.polars[key]

    def features(self, architecture: Architecture) -> tuple[Encoder, Input]:
        key = architecture._replace(conv="", q=0)
        if key not in self.inputs:
            self.inputs.clear()
            A = architecture.weighed(self.A)
            encoder = Encoder.fit(A, self.X, self.scaling, architecture.node_vectors)
            encoded = encoder.encode(self.problem.ops, A, self.X, architecture.dtype, self.problem.order)
            self.inputs[key] = encoder, encoded
        return self.inputs[key]
