"""Logistic regression on the features alone: the simplest use of them, which a blend can always fall back on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # which loads `optimize` when it is first used

from ...backends import Array, Backend
from ...nn.inputs import Input
from ..features import Encoder
from ..given import ForFit, ForModel
from ..saving import require, require_finite
from .folds import Fold, Folds
from .scores import Scores

DTYPE = np.float32
MOST_WEIGHTS = 2**20  # beyond that, L-BFGS takes too much memory
LBFGS = {"maxiter": 40, "maxcor": 5, "ftol": 1e-5}
UNEVEN = 1.5  # if one column's scale is this many times another's, the scales may be telling


class Linear(NamedTuple):
    """The logits X W + b."""

    encoder: Encoder
    weight: np.ndarray  # [features, classes]
    bias: np.ndarray

    def scores(self, ops: Backend, data: ForModel) -> Scores:
        """Its logits for every node."""
        X = self.encoder.encode(ops, data.A, data.X, DTYPE)
        return lambda columns: ops.to_numpy(self.logits(ops, X, data.nodes.count, columns))[:, 0]

    def logits(self, ops: Backend, X: Input, rows: int, columns: slice = slice(None)) -> Array:
        """[rows, 1, classes] for the leading rows of X."""
        return X.times(ops, ops.asarray(self.weight[:, columns], DTYPE), rows) + ops.asarray(self.bias[columns], DTYPE)

    def check(self, features: int, classes: int) -> None:
        """Refuse loaded parts that do not fit each other. The kernels check no bounds."""
        encoder = self.encoder
        shapes = encoder.shift.shape, encoder.scale.shape, self.weight.shape, self.bias.shape
        fits = shapes == ((features,), (features,), (features, classes), (classes,))
        require(fits and not encoder.degree_columns and not encoder.node_vectors, "the linear model has other shapes")
        require(encoder.scale.all(), "a feature's scale is 0")
        for array in (encoder.shift, encoder.scale, self.weight, self.bias):
            require_finite("the linear model", array)


def encoders(data: ForFit, scaling: bool, classes: int) -> list[Encoder]:
    """The ways to scale X: all its columns alike, since the largest may matter most, or each by itself."""
    own = Encoder.fit(data.A, data.X, scaling, node_vectors=False)
    if own.width * classes > MOST_WEIGHTS:
        return []
    largest = own.scale.max()
    if largest < UNEVEN * own.scale.min():
        return [own]
    common = largest * np.sqrt(np.mean((own.scale / largest) ** 2))
    return [own, replace(own, scale=np.full_like(own.scale, common))]


class LinearFitter:
    """Fits a `Linear` to any fold of these labels."""

    def __init__(self, ops: Backend, data: ForFit, folds: Folds, encoder: Encoder) -> None:
        self.ops = ops
        self.folds = folds
        self.encoder = encoder
        self.X = encoder.encode(ops, data.A, data.X, DTYPE, folds.rows)
        entries = self.X.dense if self.X.sparse is None else self.X.sparse.data
        assert entries is not None
        self.mean_square = float((entries**2).sum()) / max(entries.size, 1) or 1.0

    def fit(self, fold: Fold) -> Linear:
        """Minimise the mean cross-entropy plus ‖W‖² / (2 · labels), in units in which X's entries are about 1."""
        ops = self.ops
        rows = len(fold.weights)
        codes = ops.asarray(self.folds.codes[:rows], np.int32)
        weights = ops.asarray(fold.weights, DTYPE)
        shape = self.encoder.width + 1, self.folds.classes  # the last row is the bias
        penalty = self.mean_square / fold.size
        scores = ops.zeros((2,), DTYPE)
        dW = ops.empty((self.encoder.width, self.folds.classes), DTYPE)

        def unpacked(flat: np.ndarray) -> Linear:
            table = flat.reshape(shape).astype(DTYPE)
            return Linear(self.encoder, table[:-1], table[-1])

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            model = unpacked(flat)
            G = ops.cross_entropy(ops.asarray(model.logits(ops, self.X, rows)), codes, weights, scores)
            self.X.adjoint_times(ops, G, dW)
            loss = float(scores[0]) + penalty / 2 * float((model.weight**2).sum())
            gradient = [ops.to_numpy(dW) + penalty * model.weight, ops.to_numpy(G.sum(axis=0))]
            return loss, np.concatenate(gradient, axis=None, dtype=np.float64)

        start = np.zeros(shape).ravel()
        found = scipy.optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=LBFGS)
        return unpacked(found.x)

    def held_out_logits(self, model: Linear, fold: Fold) -> np.ndarray:
        logits = model.logits(self.ops, self.X, fold.held.stop)
        return self.ops.to_numpy(logits[self.ops.asarray(fold.scored)])[:, 0]
