"""What the estimators share: their settings, training a network for a task, and the forward pass."""

import os
import warnings
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import checks, memory
from ..backends import Array, Backend, get_backend, gpu_memory
from ..graphs import matrices
from ..graphs.operators import CONVS, Operator
from ..nn.layers import Layer
from ..nn.network import Network
from . import features, selection
from .architecture import Architecture
from .fitting import Fitter, Problem


@dataclass(eq=False, kw_only=True)
class Estimator:
    """Follows scikit-learn's conventions: the constructor only stores, and what `fit` finds ends in `_`."""

    conv: str | Operator | Layer = "auto"
    q: float | str = "auto"
    order: int = 1
    layers: int = 2
    hidden: int = 32
    activation: bool = True
    normalize: bool = False
    dropout: float = 0.5
    lr: float = 0.01
    weight_decay: float | str = "auto"
    epochs: int = 1000
    patience: int | None = 100
    phase: str = "ratio"
    self_loops: str = "keep"
    renormalize: bool = False
    edge_weights: str = "auto"
    node_vectors: bool | str = "auto"
    scaling: bool = True
    backend: str | Backend = "auto"
    dtype: Any = "float32"
    rng: int | np.random.Generator | None = 0
    progress: bool = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change settings for the next `fit`. Only `backend` affects a model that is already fitted."""
        for name, value in params.items():
            setattr(self, checks.choice("a setting", name, self.get_params()), value)
        return self

    @property
    def conv_(self) -> str | Operator | Layer:
        """The kind of layer that was fitted."""
        return self.architecture_.conv

    @property
    def q_(self) -> float:
        """The q that was given, chosen or learned; 0 for the real kinds of layer."""
        return float(self.architecture_.q)

    def propagation_matrix(self, A: Any) -> sp.csr_array:
        """The matrix that the fitted layers multiply by on the graph A."""
        architecture = self._fitted()
        polar = architecture.polar(matrices.graph(A, architecture.self_loops))
        return architecture.operator.at(polar, self.q_)

    def embed(self, A: Any, X: Any = None) -> np.ndarray:
        """The last layer's output, a row [Re, Im] for each node. The real kinds of layer have only [Re]."""
        network, Z = self._forward(A, X)
        return network.ops.to_numpy(Z).reshape(len(Z), -1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one `.npz` file, which `magnet_ref.load` reads back."""
        from .saving import save  # which imports the estimators

        save(self, path)

    def _check(self) -> int:
        """Refuse bad settings, and return the seed of every random draw in a fit."""
        if not isinstance(self.conv, Operator | Layer):
            checks.choice("conv", self.conv, ["auto", *CONVS])
        if isinstance(self.q, str):
            checks.choice("q, if it is not a number,", self.q, ["auto", "learn"])
        else:
            checks.number("q", self.q)
        for name, low, high in [("order", 0, 100), ("layers", 1, 100), ("hidden", 1, 2**16), ("epochs", 1, np.inf)]:
            checks.integer(name, getattr(self, name), low, high)
        checks.integer("patience, if it is not None,", 1 if self.patience is None else self.patience, 1)
        checks.number("dropout", self.dropout, below=1)
        checks.number("lr", self.lr)
        checks.number('weight_decay, if it is not "auto",', 0 if self.weight_decay == "auto" else self.weight_decay)
        checks.choice("phase", self.phase, matrices.FLOWS)
        checks.choice("edge_weights", self.edge_weights, ["auto", "keep", "ignore"])
        checks.choice("dtype", getattr(self.dtype, "__name__", str(self.dtype)), ["float32", "float64"])
        for name in ("node_vectors", "activation", "normalize", "scaling", "renormalize", "progress"):
            if getattr(self, name) not in (options := [True, False, *["auto"] * (name == "node_vectors")]):
                raise ValueError(f"{name} must be one of {options}, not {getattr(self, name)!r}")
        if self.rng is not None and not isinstance(self.rng, np.random.Generator):
            checks.integer("rng, if it is not None or a Generator,", self.rng, 0)
        return int(np.random.default_rng(self.rng).integers(2**63))

    def _plain(self) -> Self:
        """A copy with Python's scalars in place of NumPy's, in which sizes would overflow and rates lose digits."""
        scalars = {name: value.item() for name, value in self.get_params().items() if isinstance(value, np.generic)}
        return replace(self, **scalars)

    def _architecture(self, head: str) -> Architecture:
        """The settings that define the network, some of which may still be "auto"."""
        given: dict[str, Any] = self._plain().get_params() | {"head": head, "dtype": np.dtype(self.dtype).name}
        return Architecture(*(given[name] for name in Architecture._fields))

    @gpu_memory()
    def _search(
        self, A: sp.csr_array, X: Any, task: Problem, classes: np.ndarray, head: str, decay: float, seed: int
    ) -> None:
        """Train on `task` with each candidate for the "auto" settings, and keep the best.

        `decay` is what the task takes weight_decay="auto" to mean.
        """
        decay = decay if self.weight_decay == "auto" else float(self.weight_decay)
        given, candidates = self._plain(), selection.candidates(self._architecture(head), A, X)
        numbers = given.layers * given.hidden * (A.shape[0] + given.hidden)  # the least that the layers hold
        memory.require(numbers * np.dtype(self.dtype).itemsize, "training", "lower hidden or layers")
        training = given.lr, decay, given.patience, self.progress, seed
        fitter = Fitter(task, A, X, len(classes), self.scaling, *training, only_one=len(candidates) == 1)
        large = selection.is_large(A)
        best, self.trials_ = selection.select(fitter.run, candidates, large, given.epochs, given.patience)
        self.classes_, (self.architecture_, self.encoder_, self.weights_, self.history_) = classes, best
        if self.history_.interrupted:
            warnings.warn("training was interrupted; the model keeps the best weights so far", stacklevel=4)

    def _fitted(self) -> Architecture:
        if not hasattr(self, "architecture_"):
            raise ValueError(f"this {type(self).__name__} is not fitted; call fit first")
        return self.architecture_

    @gpu_memory()
    def _forward(self, A: Any, X: Any) -> tuple[Network, Array]:
        """The fitted network, and its last layer's output for every node of the graph given."""
        architecture, ops = self._fitted(), get_backend(self.backend)
        A = architecture.weighed(matrices.graph(A, architecture.self_loops, stay=True))
        fitted, given = getattr(self, "feature_names_", None), features.names(X)
        if fitted and given and fitted != given:
            raise ValueError("X has other columns than in fit, or in another order; pass X[model.feature_names_]")
        X = features.checked(X, A.shape[0])
        self.encoder_.check(A, X)
        shapes = architecture.shapes(self.encoder_.width, len(self.classes_))
        if {name: array.shape for name, array in self.weights_.items()} != shapes:  # kernels do not check bounds
            raise ValueError(f"weights_ does not suit this model; give it arrays of the shapes {shapes}")
        network = architecture.network(ops, self.encoder_.width, len(self.classes_), self.weights_)
        with np.errstate(all="ignore"):
            encoded = self.encoder_.encode(ops, A, X, architecture.dtype)
            Z, _ = network.embed(network.on(architecture.polar(A), encoded))
            if not ops.xp.isfinite(Z.sum()):
                raise ValueError(
                    f"X is so large that {architecture.dtype} overflows; give it in the units used for fit"
                )
        return network, Z


def softmax(logits: np.ndarray) -> np.ndarray:
    """Probabilities [rows, classes], in float64 so that confident ones can still be ranked."""
    odds = np.exp(np.subtract(logits[:, 0], logits.max(axis=2), dtype=np.float64))
    return odds / odds.sum(axis=1, keepdims=True)
