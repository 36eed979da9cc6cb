"""One answer from several experts: networks, logistic regression and label propagation, whose logits add up.

    P(class | node) = softmax(Σₑ wₑ · logitsₑ)

`stacking` finds the weights.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from ... import checks
from ...backends import Array, Backend, gpu_memory
from ...nn.parameters import Weights
from .. import saving
from ..architecture import Architecture
from ..estimator import forward
from ..features import Encoder
from ..given import ForModel
from ..identity import OtherGraph
from ..saving import State, require
from .linear import Linear
from .propagation import FAR, Propagation, Seeds, Spreader
from .scores import Scores, class_blocks


class Trained(NamedTuple):
    """A network that can predict."""

    architecture: Architecture
    encoder: Encoder
    weights: Weights

    def scores(self, ops: Backend, data: ForModel) -> Scores:
        """Its logits for every node."""
        _, Z = forward(ops, *self, data)
        return lambda columns: head_logits(ops, Z, self.weights, columns)


def head_logits(ops: Backend, Z: Array, weights: Weights, columns: slice) -> np.ndarray:
    """[Re Z, Im Z] W + b, for these classes only."""
    W = ops.asarray(weights["head.weight"][:, columns], Z.dtype)
    bias = ops.asarray(weights["head.bias"][columns], Z.dtype)
    return ops.to_numpy(ops.matmul(Z.reshape(len(Z), 1, -1), W, plus=bias))[:, 0]


class Term(NamedTuple):
    """One expert of a blend.

    Attributes
    ----------
    expert : Trained, Linear, Propagation or None
        None stands for the model's own network, the one in `weights_`.
    weight : float
        On the graph of the fit, also when that has grown.
    weight_elsewhere : float
        On any other graph. It is 0 for an expert that rests on particular nodes.
    """

    expert: Trained | Linear | Propagation | None
    weight: float
    weight_elsewhere: float

    @property
    def name(self) -> str:
        if self.expert is None:
            return "the network"
        if isinstance(self.expert, Propagation):
            return f"label propagation (α = {self.expert.alpha})"
        if isinstance(self.expert, Linear):
            return "logistic regression"
        architecture = self.expert.architecture
        return f"{architecture.conv}" + " with node vectors" * architecture.node_vectors


@dataclass(frozen=True, eq=False)
class Blend:
    """The experts of a fitted `NodeClassifier`.

    Attributes
    ----------
    terms : list of Term
    seeds : Seeds or None
        The known labels, which propagation spreads.

    Examples
    --------
    >>> print(Blend([Term(None, 0.5, 1.0), Term(FAR, 0.25, 0.0)]))
    0.5 × the network + 0.25 × label propagation (α = 0.9)
    """

    terms: list[Term]
    seeds: Seeds | None = None

    @classmethod
    def alone(cls) -> "Blend":
        """The model's own network, as it is."""
        return cls([Term(None, 1.0, 1.0)])

    def __str__(self) -> str:
        return " + ".join(f"{term.weight:.2g} × {term.name}" for term in self.terms)

    @property
    def knows_nodes(self) -> bool:
        """Whether it treats its own graph otherwise than another."""
        return self.seeds is not None or any(not term.weight_elsewhere for term in self.terms)

    def elsewhere(self) -> "Blend":
        """What is left of it on another graph."""
        return Blend([term._replace(weight=term.weight_elsewhere) for term in self.terms if term.weight_elsewhere])

    def logits(
        self, ops: Backend, own: Trained, data: ForModel, fitted_nodes: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each run of classes, and its logits [nodes, that many]. `own` is the model's own network."""
        classes = len(own.weights["head.bias"])
        terms = self.elsewhere().terms if self.knows_nodes and data.fitted_rows is None else self.terms
        if not terms:
            raise OtherGraph(
                f"this model rests on the labels of particular nodes among {fitted_nodes:,}, so A must have the same "
                "nodes, by id or else as its first rows, and most of the same edges; to predict on other graphs, fit "
                "with features or with node_vectors=False"
            )

        def scores_of(expert: Trained | Linear | Propagation) -> Scores:
            if not isinstance(expert, Propagation):
                return expert.scores(ops, data)
            assert self.seeds is not None
            assert data.fitted_rows is not None
            return Spreader(ops, data.A, expert).scores(self.seeds.moved(data.fitted_rows, fitted_nodes), classes)

        with gpu_memory():
            weighted = [(term.weight, scores_of(term.expert or own)) for term in terms]
            for columns in class_blocks(data.nodes.count, classes):
                logits = np.zeros((data.nodes.count, columns.stop - columns.start))
                for weight, scores in weighted:
                    logits += weight * scores(columns)
                yield columns, logits

    def state(self) -> State:
        """Plain values and arrays, for saving."""

        def packed(term: Term) -> State:
            state: State = {"weight": term.weight, "weight_elsewhere": term.weight_elsewhere}
            if isinstance(term.expert, Trained):
                state["network"] = saving.pack_network(*term.expert)
            elif isinstance(term.expert, Linear):
                state["linear"] = term.expert._asdict() | {"encoder": asdict(term.expert.encoder)}
            elif term.expert is not None:
                state["propagation"] = term.expert._asdict()
            return state

        return {"terms": [packed(term) for term in self.terms], "seeds": self.seeds and self.seeds._asdict()}

    @classmethod
    def restored(cls, state: State, classes: int, nodes: int, features: int) -> "Blend":
        """What `state` gave, checked against the model's numbers of classes, known nodes and feature columns."""
        seeds = state["seeds"] and Seeds(**state["seeds"])
        if seeds:
            require(seeds.rows.shape == seeds.codes.shape == seeds.weights.shape, "the known labels are uneven")
            require(seeds.rows.dtype.kind == seeds.codes.dtype.kind == "i", "the known labels are not numbered")
            checks.in_range("the known nodes", seeds.rows, nodes)
            checks.in_range("the known classes", seeds.codes, classes)
            saving.require_finite("the known labels' weights", seeds.weights)

        def unpacked(term: State) -> Term:
            weight = checks.number("an expert's weight", term["weight"])
            weight_elsewhere = checks.number("an expert's weight", term["weight_elsewhere"])
            expert: Trained | Linear | Propagation | None = None
            if "network" in term:
                expert = Trained(*saving.unpack_network(term["network"], classes, nodes))
                require(expert.encoder.feature_columns in (0, features), "an encoder does not fit the columns")
            elif "linear" in term:
                expert = Linear(**term["linear"] | {"encoder": Encoder(**term["linear"]["encoder"])})
                expert.check(features, classes)
            elif "propagation" in term:
                expert = Propagation(**term["propagation"])
                require(seeds and not weight_elsewhere, "there are no labels to spread")
                checks.number("alpha", expert.alpha, below=1)
                checks.integer("steps", expert.steps, 1, FAR.steps)
                checks.number("evenness", expert.evenness)
            return Term(expert, weight, weight_elsewhere)

        return cls([unpacked(term) for term in state["terms"]], seeds)
