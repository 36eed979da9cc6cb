"""Training a link model's network, and deciding its "auto" settings on validation pairs."""

import itertools
from dataclasses import dataclass
from functools import partial
from threading import Event, Lock
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ... import checks, memory
from ...backends import Backend
from ...data.splits import TASKS, LabelledPairs, without
from ...nn.inputs import Input
from ...nn.losses import CrossEntropy, Examples
from ...nn.objectives import Supervised
from ...nn.training import History, Trainer
from ..architecture import Architecture
from ..estimator import Estimator
from ..features import Encoder, Features
from ..selection import CHARGES, FEW_CHARGES, Run, Trial, is_large, is_weighted, set_up_threads
from ..work import Progress, both, shared_out, side_by_side
from .sampling import GROUP, Links, Sampler, Thinner

PRIOR = 0.5  # weight_decay="auto" is this over the number of edges: a fixed one erases a large graph's node vectors
MOST_DECAY = 1e-3
LINK_CHARGES = (0.05, 0.15)  # what q="auto" tries under the Hermitian head, which at 0 scores u → v and v → u alike
HEAT = 5  # on a large graph, each candidate first gets one epoch in this many, and only the best is trained in full
SHARED_BYTES = 2**28  # for all the candidates that run side by side
COPIES = 6  # of each weight and each layer's output, counting gradients and Adam's

# Beside the walk head the network matters less, and is held to a budget.
BESIDE_WALKS = {"magnet-gcn": 0.05, "magnet": 0.15}  # the candidates: one for communities, and one for roles and flows
MOST_ASKED = 2**17  # links in an epoch
WORK = 1.6e7  # epochs × `size`
NODE_COST = 2  # as much of an epoch as this many edges
SPARSE_COST = 0.1  # of an entry of X
DENSE_COST = 0.01
FEWEST_EPOCHS = 30
LARGE_SIZE = 40_000  # beyond which the candidates run heats
ROOM = 2**25  # nodes × hidden
NARROWEST = 16
MOST_VECTORS = 2**18  # more would fill the memory, and get too few epochs to learn anything


class Entrant(NamedTuple):
    """A trained candidate, and its place among them, which breaks ties."""

    place: int
    run: Run

    @property
    def badness(self) -> tuple[float, ...]:
        return *self.run.badness, self.place


@dataclass
class LinkSearch:
    """Trains candidates from one seed: on fixed `train` pairs, or else on those that a `Sampler` draws."""

    ops: Backend
    model: Estimator
    task: str
    A: sp.csr_array
    X: Features
    train: LabelledPairs | None
    val: LabelledPairs
    with_walks: bool
    seed: int

    def __post_init__(self) -> None:
        held = self.val.pairs
        self.A = without(self.A, held if self.task == "sign" else np.concatenate([held, held[:, ::-1]]), self.task)
        self.most_asked = MOST_ASKED if self.with_walks else max(self.A.nnz, len(held))
        self.stop = Event()
        self.trials: dict[int, Trial] = {}  # by the candidate's place
        self.leader: Entrant | None = None

    @property
    def size(self) -> float:
        """What an epoch costs, in edges."""
        size = self.A.nnz + NODE_COST * self.A.shape[0]
        if self.X is not None:  # a sparse matrix's size is that of its stored entries
            size += self.X.size * (SPARSE_COST if checks.is_sparse(self.X) else DENSE_COST)
        return size

    def best(self, given: Architecture) -> tuple[Run, list[Trial]]:
        """The run with the least validation loss, and every candidate's scores. Ctrl-C ends the search early."""
        epochs = self.model.epochs
        large = is_large(self.A)
        if self.with_walks and "auto" in (given.conv, given.q):  # a size that the user has set always holds
            defaults = type(self.model)
            if epochs == defaults.epochs:
                epochs = min(epochs, max(int(WORK / self.size), FEWEST_EPOCHS))
                large |= self.size > LARGE_SIZE
            if given.hidden == defaults.hidden:
                room = ROOM // self.A.shape[0] // NARROWEST * NARROWEST
                given = given._replace(hidden=min(given.hidden, max(room, NARROWEST)))
            if given.node_vectors == "auto" and self.A.shape[0] > MOST_VECTORS:
                given = given._replace(node_vectors=False)
        memory.require(self.pair_bytes(given), "scoring every training pair", "lower hidden")
        given.require_memory(self.A.shape[0])

        choices = self.candidates(given)
        first_epochs = epochs // HEAT + 1 if large and len(choices) > 1 else epochs
        try:
            self.race(choices, first_epochs)
            assert self.leader
            place, best = self.leader
            if best.trial.epochs == first_epochs < epochs:
                run = self.run(self.ops, choices[place], epochs)
                best = min(run, best, key=lambda each: each.badness)
                best.history.interrupted = run.history.interrupted
        except KeyboardInterrupt:
            if self.leader is None:
                raise
            best = self.leader.run
            best.history.interrupted = True
        return best, [trial for _, trial in sorted(self.trials.items())]

    def race(self, choices: list[Architecture], epochs: int) -> None:
        """Train each candidate, and keep the `leader`. On a small graph they run side by side, with the same result.

        None is dropped early: the one that leads after a hundred epochs often loses.
        """
        most = min(len(choices), SHARED_BYTES // max(map(self.run_bytes, choices)))
        ops, workers = shared_out(self.ops, most if isinstance(choices[0].conv, str) and not is_large(self.A) else 1)
        lock = Lock()

        def enter(place: int) -> None:
            entry = Entrant(place, self.run(ops, choices[place], epochs))
            with lock:
                self.trials[place] = entry.run.trial
                if self.leader is None or entry.badness < self.leader.badness:
                    self.leader = entry
            if entry.run.history.interrupted:
                raise KeyboardInterrupt

        side_by_side(enter, range(len(choices)), workers, self.stop)

    def candidates(self, given: Architecture) -> list[Architecture]:
        """The ways to settle what is "auto" in `given`. A given `conv` and `q` leave exactly one."""
        if given.conv != "auto" and not given.operator.magnetic:
            given = given._replace(q=0.0)
        options: dict[str, Any] = {
            "edge_weights": ["keep"],
            "node_vectors": [self.X is None],
            "conv": list(BESIDE_WALKS) if self.with_walks else ["magnet", "magnet-gcn"],
            "q": LINK_CHARGES if given.head == "hermitian" else FEW_CHARGES if is_large(self.A) else CHARGES,
        }
        if "auto" in (given.conv, given.q) and not self.with_walks:
            options["edge_weights"] = ["keep", "ignore"] if is_weighted(self.A) else ["keep"]
            options["node_vectors"] = [False, True] if self.X is None else [False]
        options = {name: values for name, values in options.items() if getattr(given, name) == "auto"}
        every = [given._replace(**dict(zip(options, row, strict=True))) for row in itertools.product(*options.values())]
        if self.with_walks and given.conv == given.q == "auto":
            return [each for each in every if each.q == BESIDE_WALKS[str(each.conv)]]
        return every

    def pair_bytes(self, given: Architecture) -> int:
        """The memory of the head's rows for the training pairs, unless the backend never stores them."""
        if given.head == "hermitian" and len(TASKS[self.task]) <= self.ops.most_fused_outputs:
            return 0
        pairs = min(self.A.nnz, GROUP * self.most_asked) if self.train is None else len(self.train.pairs)
        return 4 * given.hidden * pairs * np.dtype(given.dtype).itemsize  # [Re, Im], twice

    def run_bytes(self, candidate: Architecture) -> int:
        """Roughly the memory that training a candidate takes."""
        nodes = self.A.shape[0]
        entries, features = (0, 0) if self.X is None else (self.X.size, self.X.shape[1])
        rows = features + nodes * candidate.node_vectors + 2 * nodes * candidate.layers  # of weights, then of outputs
        numbers = entries + COPIES * (candidate.order + 1) * rows * candidate.hidden
        return numbers * np.dtype(candidate.dtype).itemsize + self.pair_bytes(candidate)

    def run(self, ops: Backend, architecture: Architecture, epochs: int) -> Run:
        model = self.model
        rng = np.random.default_rng([self.seed, 1])
        objective, encoder = self.objective(ops, architecture, rng)
        edges = max(self.A.nnz, 1)
        decay = min(PRIOR / edges, MOST_DECAY) if model.weight_decay == "auto" else float(model.weight_decay)
        trainer = Trainer(objective, model.lr, decay, model.patience, "loss", rng)
        doing = f"training {architecture.conv}, q={architecture.q}"
        with Progress(doing, "epoch", model.progress, epochs) as progress:

            def after_epoch(history: History) -> None:
                progress.advance(f"kept validation loss {history.val_loss[history.best_epoch]:.4f}")
                if self.stop.is_set():
                    raise KeyboardInterrupt

            history = trainer.run(epochs, after_epoch)

        architecture, weights = architecture.after_training(trainer.best_weights())
        return Run(architecture, encoder, weights, history)

    def objective(
        self, ops: Backend, architecture: Architecture, rng: np.random.Generator
    ) -> tuple[Supervised, Encoder]:
        """What a new network minimises, and the encoder of its input. `rng` draws its weights."""
        dtype = architecture.dtype
        dropout = self.model.dropout
        A = architecture.weighed(self.A)
        threads = set_up_threads(ops, A)

        encoded, polar = both(partial(self.encoded, ops, architecture, A), partial(architecture.polar, A), threads)
        encoder, X = encoded
        classes = len(TASKS[self.task])
        weights = architecture.initial_weights(encoder.width, classes, rng)
        network = architecture.network(ops, encoder.width, classes, weights)
        del weights  # the network has its own copy, and node vectors are large

        stride = len(self.val.pairs) // (2 * self.most_asked) + 1
        val = examples(ops, self.val.pairs[::stride], self.val.labels[::stride], dtype)
        if self.train is not None:
            train = examples(ops, *self.train, dtype)
            return Supervised(network, network.on(polar, X), CrossEntropy(), train, val, dropout), encoder

        draws = np.random.default_rng([self.seed, 2])
        whole, links = both(partial(network.on, polar, X), partial(Links, A, self.task, draws), threads)
        if encoder.from_degrees:  # they are counted again in every epoch
            assert X.dense is not None
            X = X._replace(dense=X.dense.copy())
        thinned = network.on(polar, X, mutable=True)
        pattern = polar.magnitude.astype(bool, copy=False)
        del polar
        thinner = Thinner(thinned, architecture, pattern, encoder, links)
        sampler = Sampler(self.task, links, thinner, self.most_asked, dtype, draws)
        objective = Supervised(
            network, whole, CrossEntropy(), sampler.examples, val, dropout, thinned, sampler.resample
        )
        return objective, encoder

    def encoded(self, ops: Backend, architecture: Architecture, A: sp.csr_array) -> tuple[Encoder, Input]:
        encoder = Encoder.fit(A, self.X, self.model.scaling, architecture.node_vectors)
        return encoder, encoder.encode(ops, A, self.X, architecture.dtype)


def examples(ops: Backend, pairs: np.ndarray, labels: np.ndarray, dtype: str) -> Examples:
    weights = np.full(len(labels), 1 / len(labels), dtype)
    return Examples(ops.asarray(pairs, np.int32), ops.asarray(labels, np.int32), ops.asarray(weights))
