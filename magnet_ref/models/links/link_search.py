"""Training a link model's network, and deciding its "auto" settings on validation pairs."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ... import checks, memory
from ...backends import Backend
from ...data.splits import TASKS, LabelledPairs, without
from ...nn.losses import CrossEntropy, Examples
from ...nn.network import Network
from ...nn.objectives import Supervised
from ...nn.training import History, Trainer
from ..architecture import Architecture
from ..estimator import Estimator
from ..features import Encoder, Features
from ..selection import CHARGES, FEW_CHARGES, Run, Trial, is_large, is_weighted
from ..work import Progress
from .sampling import GROUP, Links, Sampler, Thinner

PRIOR = 0.5  # weight_decay="auto" is this over the number of edges: a fixed one erases a large graph's node vectors
MOST_DECAY = 1e-3
LINK_CHARGES = (0.05, 0.15)  # what q="auto" tries under the Hermitian head, which at 0 scores u → v and v → u alike
HEAT = 5  # on a large graph, each candidate first gets one epoch in this many, and only the best is trained in full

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
        self.require_memory(given)

        choices = self.candidates(given)
        first_epochs = epochs // HEAT + 1 if large and len(choices) > 1 else epochs
        trials = []
        best = None
        try:
            for choice in choices:
                run = self.run(choice, first_epochs)
                trials.append(run.trial)
                if best is None or run.badness < best.badness:
                    best = run
                    winner = choice
                if run.history.interrupted:
                    raise KeyboardInterrupt
            assert best is not None
            if best.trial.epochs == first_epochs < epochs:
                run = self.run(winner, epochs)
                best = min(run, best, key=lambda each: each.badness)
                best.history.interrupted = run.history.interrupted
        except KeyboardInterrupt:
            if best is None:
                raise
            best.history.interrupted = True
        return best, trials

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

    def require_memory(self, given: Architecture) -> None:
        size = np.dtype(given.dtype).itemsize
        pairs = min(self.A.nnz, GROUP * self.most_asked) if self.train is None else len(self.train.pairs)
        products = 4 * given.hidden * pairs  # [Re, Im], twice
        memory.require(products * size, "scoring every training pair", "lower hidden")
        given.require_memory(self.A.shape[0])

    def run(self, architecture: Architecture, epochs: int) -> Run:
        model = self.model
        A = architecture.weighed(self.A)
        encoder = Encoder.fit(A, self.X, model.scaling, architecture.node_vectors)
        classes = len(TASKS[self.task])
        rng = np.random.default_rng([self.seed, 1])
        weights = architecture.initial_weights(encoder.width, classes, rng)
        network = architecture.network(self.ops, encoder.width, classes, weights)
        del weights  # the network has its own copy, and node vectors are large
        objective = self.objective(architecture, network, encoder, A)

        decay = min(PRIOR / max(A.nnz, 1), MOST_DECAY) if model.weight_decay == "auto" else float(model.weight_decay)
        trainer = Trainer(objective, model.lr, decay, model.patience, "loss", rng)
        doing = f"training {architecture.conv}, q={architecture.q}"
        with Progress(doing, "epoch", model.progress, epochs) as progress:

            def show(history: History) -> None:
                progress.advance(f"kept validation loss {history.val_loss[history.best_epoch]:.4f}")

            history = trainer.run(epochs, show)

        architecture, weights = architecture.after_training(trainer.best_weights())
        return Run(architecture, encoder, weights, history)

    def objective(self, architecture: Architecture, network: Network, encoder: Encoder, A: sp.csr_array) -> Supervised:
        dtype = architecture.dtype
        dropout = self.model.dropout
        polar = architecture.polar(A)
        X = encoder.encode(self.ops, A, self.X, dtype)
        whole = network.on(polar, X)
        stride = len(self.val.pairs) // (2 * self.most_asked) + 1
        val = self.examples(self.val.pairs[::stride], self.val.labels[::stride], dtype)
        if self.train is not None:
            return Supervised(network, whole, CrossEntropy(), self.examples(*self.train, dtype), val, dropout)

        if encoder.from_degrees:  # they are counted again in every epoch
            assert X.dense is not None
            X = X._replace(dense=X.dense.copy())
        thinned = network.on(polar, X, mutable=True)
        pattern = polar.magnitude.astype(bool, copy=False)
        del polar
        rng = np.random.default_rng([self.seed, 2])
        links = Links(A, self.task, rng)
        thinner = Thinner(thinned, architecture, pattern, encoder, links)
        sampler = Sampler(self.task, links, thinner, self.most_asked, dtype, rng)
        return Supervised(network, whole, CrossEntropy(), sampler.examples, val, dropout, thinned, sampler.resample)

    def examples(self, pairs: np.ndarray, labels: np.ndarray, dtype: str) -> Examples:
        ops = self.ops
        weights = np.full(len(labels), 1 / len(labels), dtype)
        return Examples(ops.asarray(pairs, np.int32), ops.asarray(labels, np.int32), ops.asarray(weights))
