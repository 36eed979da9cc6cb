"""Training a node classifier's networks on the folds of one graph's labels."""

from functools import cached_property
from threading import Event
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...backends import Backend, get_backend
from ...graphs.matrices import Polar
from ...nn.blocks import Reach, by_reach
from ...nn.inputs import GraphInput, Input
from ...nn.losses import CrossEntropy, Examples
from ...nn.network import Network
from ...nn.objectives import Supervised
from ...nn.training import History, Trainer
from .. import selection
from ..architecture import Architecture
from ..features import Encoder
from ..given import ForFit
from ..work import Progress, both, shared_out, side_by_side
from . import candidates
from .blend import Trained, head_logits
from .candidates import Candidate, Settings
from .folds import Fold, Folds


class Order(NamedTuple):
    """Train this candidate on each of these folds."""

    candidate: Candidate
    folds: list[Fold]
    epochs: int
    is_last: bool = False  # then no matrix is kept for later


class Outcome(NamedTuple):
    """What came of one fold."""

    trained: Trained
    history: History
    inputs: str
    logits: np.ndarray  # of the fold's scored labels


class NodeFitter:
    """Trains networks from one seed. They share the order of the nodes, and each matrix and input that they can."""

    def __init__(self, given: Settings, data: ForFit, folds: Folds, seed: int, progress: Progress) -> None:
        self.given = given
        self.data = data
        self.folds = folds
        self.seed = seed
        self.progress = progress
        self.ops = get_backend(given["backend"])
        self.large = selection.is_large(data.A)
        self.stop = Event()
        self.best_so_far: Outcome | None = None  # what Ctrl-C leaves
        self.polars: dict[object, Polar] = {}
        self.inputs: dict[object, tuple[Encoder, Input]] = {}

        deepest = Candidate.of(candidates.filled(given, {"conv": "magnet"})).architecture
        deepest.require_memory(data.A.shape[0])

        # Labelled nodes come first, then their neighbours, so that a layer computes only the rows that matter.
        train, val = np.split(folds.rows, [len(folds.folds[0].weights)])
        self.order, self.reach = by_reach(data.A, train, val, deepest.hops)
        self.order[: len(folds.rows)] = folds.rows

    @cached_property
    def ordered(self) -> sp.csr_array:
        """A, with its nodes in `order`."""
        return self.data.A[self.order][:, self.order].sorted_indices()

    def run(self, orders: list[Order]) -> list[list[Outcome]]:
        """Each order's outcomes, fold by fold. The number of threads changes none of them."""
        jobs = [(index, fold) for index, order in enumerate(orders) for fold in order.folds]
        is_plain = isinstance(self.given["conv"], str) and self.given["q"] != "learn"  # or runs would share state
        ops, workers = shared_out(self.ops, len(jobs) if is_plain and not self.large else 1)

        graphs = side_by_side(lambda order: self.graph(ops, order), orders, workers, self.stop)

        def train(job: tuple[int, Fold]) -> Outcome:
            index, fold = job
            return self.train(graphs[index], orders[index], fold)

        outcomes = iter(side_by_side(train, jobs, workers, self.stop))
        return [[next(outcomes) for _ in order.folds] for order in orders]

    def graph(self, ops: Backend, order: Order) -> GraphInput:
        """The matrix and the input that all the folds of an order share."""
        architecture = order.candidate.architecture
        reach = self.reach
        if len(order.folds[0].weights) > reach.backward[0]:  # the labels that were held out now send gradients too
            reach = Reach(reach.forward, reach.forward)
        threads = selection.set_up_threads(ops, self.data.A)
        X, polar = both(lambda: self.features(order.candidate)[1], lambda: self.polar(architecture), threads)
        network, _ = self.network(ops, order.candidate)
        graph = network.on(polar, X, reach, self.order)
        del polar
        if order.is_last:
            self.polars.clear()
        network.layers[0].prepare(graph)
        return graph

    def polar(self, architecture: Architecture) -> Polar:
        key = str(architecture.conv), architecture.order, architecture.edge_weights
        if key not in self.polars:
            if self.large:
                self.polars.clear()
            self.polars[key] = architecture.polar(self.ordered)
        return self.polars[key]

    def features(self, candidate: Candidate) -> tuple[Encoder, Input]:
        architecture = candidate.architecture
        key = candidate.inputs, architecture.node_vectors, architecture.edge_weights
        if key not in self.inputs:
            if self.large:
                self.inputs.clear()
            A = architecture.weighed(self.data.A)
            X = None if candidate.inputs == "degrees" else self.data.X
            encoder = Encoder.fit(A, X, self.given["scaling"], architecture.node_vectors, candidate.inputs == "both")
            self.inputs[key] = encoder, encoder.encode(self.ops, A, X, architecture.dtype, self.order)
        return self.inputs[key]

    def network(self, ops: Backend, candidate: Candidate) -> tuple[Network, np.random.Generator]:
        """An untrained network, and the generator that drew its weights."""
        rng = np.random.default_rng([self.seed, 1])
        encoder, _ = self.features(candidate)
        weights = candidate.architecture.initial_weights(encoder.width, self.folds.classes, rng)
        return candidate.architecture.network(ops, encoder.width, self.folds.classes, weights), rng

    def train(self, graph: GraphInput, order: Order, fold: Fold) -> Outcome:
        candidate = order.candidate
        architecture = candidate.architecture
        ops = graph.ops
        network, rng = self.network(ops, candidate)

        def examples(rows: slice, weights: np.ndarray) -> Examples:
            codes = ops.asarray(self.folds.codes[rows], np.int32)
            return Examples(rows, codes, ops.asarray(weights, architecture.dtype))

        def after_epoch(history: History) -> None:
            self.progress.advance(candidate.name)
            if self.stop.is_set():
                raise KeyboardInterrupt

        train = examples(slice(len(fold.weights)), fold.weights)
        val = examples(fold.held, fold.held_weights)
        objective = Supervised(network, graph, CrossEntropy(), train, val, candidate.dropout)
        decay = candidate.decay(fold.size)
        trainer = Trainer(objective, self.given["lr"], decay, self.given["patience"], candidate.monitor, rng)
        history = trainer.run(order.epochs, after_epoch)
        weights = trainer.best_weights()
        del trainer  # make room

        logits = np.empty((0, self.folds.classes))
        if len(fold.scored):
            for name, array in weights.items():
                ops.write(network.parameters[name].value, array)
            Z, _ = network.embed(graph)
            logits = head_logits(ops, Z[ops.asarray(fold.scored)], weights, slice(None))
        architecture, weights = architecture.after_training(weights)
        encoder, _ = self.features(candidate)
        outcome = Outcome(Trained(architecture, encoder, weights), history, candidate.inputs, logits)

        if len(fold.held_weights) > 1 and (self.best_so_far is None or loss_of(outcome) < loss_of(self.best_so_far)):
            self.best_so_far = outcome
        if history.interrupted:
            self.stop.set()
            self.best_so_far = self.best_so_far or outcome
            raise KeyboardInterrupt
        return outcome


def loss_of(outcome: Outcome) -> float:
    return outcome.history.val_loss[outcome.history.best_epoch]
