"""What the searches for "auto" settings share: a trained network, its record, and the kinds of graph."""

from typing import NamedTuple

import scipy.sparse as sp

from ..backends import Backend, on_device
from ..graphs.matrices import is_signed
from ..nn.parameters import Weights
from ..nn.training import History
from .architecture import Architecture
from .features import Encoder

CHARGES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25)  # what q="auto" tries
FEW_CHARGES = (0.0, 0.125, 0.25)  # and on a large graph
LARGE_NODES = 10_000
LARGE_EDGES = 500_000


class Trial(NamedTuple):
    """One candidate, and its scores at its best epoch. In a search for nodes, the loss is that after calibration."""

    conv: str
    q: float
    edge_weights: str
    node_vectors: bool
    val_loss: float
    val_accuracy: float
    epochs: int
    inputs: str = "features"  # for nodes, what the network reads
    folds: int = 1  # how many it was scored on


class Run(NamedTuple):
    """A trained network."""

    architecture: Architecture
    encoder: Encoder
    weights: Weights
    history: History

    @property
    def badness(self) -> tuple[float, float]:
        return self.history.badness(self.history.best_epoch)

    @property
    def trial(self) -> Trial:
        settings = self.architecture
        history = self.history
        scores = history.val_loss[history.best_epoch], history.val_accuracy[history.best_epoch], len(history.val_loss)
        return Trial(str(settings.conv), float(settings.q), settings.edge_weights, settings.node_vectors, *scores)


def is_large(A: sp.csr_array) -> bool:
    """Whether a search must be sparing."""
    return A.shape[0] >= LARGE_NODES or A.nnz >= LARGE_EDGES


def set_up_threads(ops: Backend, A: sp.csr_array) -> int:
    """How many threads may prepare the matrix and the features. A GPU's current device belongs to one thread."""
    return ops.threads if is_large(A) and not on_device(A) else 1


def is_weighted(A: sp.csr_array) -> bool:
    """Whether the weights differ in size."""
    sizes = abs(A.data)
    return bool(A.nnz and sizes.min() < sizes.max())


def weighings(A: sp.csr_array) -> list[str]:
    """The values of `edge_weights` that give different graphs."""
    return ["keep"] + ["ignore"] * is_weighted(A) + ["unsigned"] * is_signed(A)
