"""What each check passes to a function, what it expects back, and how far rounding may move that."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..graphs.operators import CONVS
from . import differences
from .cases import Case, activation_cases, graph_cases, twins


class Task:
    """What is asked of a function."""

    inputs: ClassVar[tuple[str, ...]]  # fields of a case, in the order that the function takes them
    outputs: ClassVar[tuple[str, ...]]
    stages: ClassVar[tuple[str, ...]]  # of the differences that can show
    orders: Sequence[int] = (0,)

    def cases(self, rng: np.random.Generator) -> list[Case]:
        return graph_cases(rng, self.orders)

    def twins(self) -> list[tuple[Case, Case]]:
        return list(twins(sorted(self.orders)[:2][-1]))

    def arguments(self, case: Case) -> dict[str, Any]:
        return {name: getattr(case, name) for name in self.inputs}

    def suspects(self) -> list[str]:
        return [key for key, difference in differences.DIFFERENCES.items() if difference.stage in self.stages]

    def expected(self, case: Case, on: Set[str]) -> tuple[np.ndarray, ...]:
        """The outputs, with the differences `on` applied."""
        raise NotImplementedError

    def slack(self, case: Case, expected: Sequence[np.ndarray]) -> tuple[Any, ...]:
        """For each output, the error allowed in its entries, in units of the machine epsilon."""
        raise NotImplementedError


def matrix_slack(case: Case) -> float:
    """The relative error of an entry: a few roundings, a sum for each degree, and a few roundings of Θ."""
    return 8 + np.sqrt(len(case.adjacency)) + 4 * 2 * np.pi * case.q * case.adjacency.max()


@dataclass
class Laplacian(Task):
    normalized: bool
    inputs, outputs, stages = ("adjacency", "q"), ("L",), ("matrix",)

    def expected(self, case: Case, on: Set[str]) -> tuple[np.ndarray, ...]:
        return (differences.laplacian(case.adjacency, case.q, self.normalized, on),)

    def slack(self, case: Case, expected: Sequence[np.ndarray]) -> tuple[Any, ...]:
        A = case.adjacency
        diagonal = np.eye(len(A)) if self.normalized else np.diag((A + A.T).sum(axis=1))  # before it cancels
        return (matrix_slack(case) * (abs(expected[0]) + diagonal),)


@dataclass
class Conv(Task):
    conv: str
    orders: Sequence[int]
    inputs: ClassVar[tuple[str, ...]] = ("adjacency", "q", "X", "weights")
    outputs: ClassVar[tuple[str, ...]] = ("Z",)
    stages: ClassVar[tuple[str, ...]] = ("matrix", "layer")

    def cases(self, rng: np.random.Generator) -> list[Case]:
        return [self.narrowed(case) for case in super().cases(rng)]

    def twins(self) -> list[tuple[Case, Case]]:
        return [(self.narrowed(first), self.narrowed(second)) for first, second in super().twins()]

    def narrowed(self, case: Case) -> Case:
        """The real kinds of layer get real arrays and q = 0."""
        return case if CONVS[self.conv].magnetic else replace(case, q=0.0, X=case.X.real, G=case.G.real)

    def matrix(self, case: Case, on: Set[str]) -> np.ndarray:
        return differences.propagation_matrix(case.adjacency, case.q, self.conv, on)

    def expected(self, case: Case, on: Set[str]) -> tuple[np.ndarray, ...]:
        return (differences.layer(self.matrix(case, on), case.X, case.weights, self.conv, on),)

    def growth(self, case: Case) -> np.ndarray:
        """The relative error of each Tₖ(M), shaped like the weights: Tₖ's slope on [−1, 1] is at most k²."""
        return matrix_slack(case) * np.maximum(np.arange(len(case.weights)), 1)[:, None, None] ** 2

    def slack(self, case: Case, expected: Sequence[np.ndarray]) -> tuple[Any, ...]:
        return (abs(case.X).max() * np.linalg.norm(self.growth(case) * case.weights, axis=1).sum(axis=0),)


class Gradients(Conv):
    inputs, outputs, stages = (*Conv.inputs, "G"), ("dX", "dweights"), (*Conv.stages, "backward")

    def suspects(self) -> list[str]:
        """Without the forward pass, a conjugated phase cannot be told from a missing conjugate; assume the worse."""
        return [key for key in super().suspects() if key != "phase-conjugated"]

    def expected(self, case: Case, on: Set[str]) -> tuple[np.ndarray, ...]:
        return differences.gradients(self.matrix(case, on), case.X, case.weights, case.G, self.conv, on)

    def slack(self, case: Case, expected: Sequence[np.ndarray]) -> tuple[Any, ...]:
        dX = abs(case.G).max() * np.linalg.norm(self.growth(case) * case.weights, axis=2).sum(axis=0)
        return dX, self.growth(case) * np.outer(np.linalg.norm(case.X, axis=0), np.linalg.norm(case.G, axis=0))


class Activation(Task):
    inputs, outputs, stages = ("X",), ("Z",), ("activation",)

    def cases(self, rng: np.random.Generator) -> list[Case]:
        return activation_cases(rng)

    def twins(self) -> list[tuple[Case, Case]]:
        return []

    def expected(self, case: Case, on: Set[str]) -> tuple[np.ndarray, ...]:
        return (differences.activation(case.X, on),)

    def slack(self, case: Case, expected: Sequence[np.ndarray]) -> tuple[Any, ...]:
        return (4 * abs(case.X),)
