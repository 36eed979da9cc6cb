"""What each check passes to a function, what it expects back, and how far rounding may move that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from ..graphs.operators import CONVS
from . import cases
from .cases import Case
from .differences import TABLE, Difference, Stage
from .variants import Variant


class Expected(NamedTuple):
    """One output of a function."""

    value: np.ndarray
    slack: np.ndarray  # the error allowed in each entry, in machine epsilons; it broadcasts against `value`


@dataclass(kw_only=True)
class Contract(ABC):
    """What is asked of a function."""

    name: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]]  # fields of a case, in the order that the function takes them
    outputs: ClassVar[tuple[str, ...]]
    stages: ClassVar[tuple[Stage, ...]]  # of the differences that can show

    orders: Sequence[int] = (0,)
    signed: bool = False
    max_q: float = np.inf

    @abstractmethod
    def expected(self, case: Case, variant: Variant) -> list[Expected]:
        """The outputs that `variant` gives."""

    def cases(self, rng: np.random.Generator) -> list[Case]:
        found = cases.graph_cases(rng, self.orders)
        if self.signed:
            found += cases.signed_cases(rng, self.orders)
        return [self.admitted(case) for case in found]

    def admitted(self, case: Case) -> Case:
        """`case`, brought within what the function accepts."""
        return replace(case, q=min(case.q, self.max_q))

    def arguments(self, case: Case) -> dict[str, np.ndarray | float]:
        return {name: getattr(case, name) for name in self.inputs}

    def suspects(self) -> list[Difference]:
        """The known differences that could show in this check."""
        stages = (*self.stages, "signs") if self.signed else self.stages
        return [difference for difference in TABLE if difference.stage in stages]


def matrix_slack(case: Case) -> float:
    """The relative error of an entry of L or M: a few roundings, a sum for each degree, and a few roundings of Θ."""
    A = case.adjacency
    largest_flow = A.max(initial=0) - A.min(initial=0)
    largest_angle = 2 * np.pi * case.q * largest_flow
    return 8 + np.sqrt(len(A)) + 4 * largest_angle


@dataclass(kw_only=True)
class LaplacianContract(Contract):
    name = "laplacian"
    inputs = ("adjacency", "q")
    outputs = ("L",)
    stages = ("matrix",)

    normalized: bool = True

    def expected(self, case: Case, variant: Variant) -> list[Expected]:
        A = case.adjacency
        L = variant.laplacian(A, case.q, self.normalized)

        # Rounding is relative to the sizes that go into an entry, before any of them cancel.
        sizes = abs(L)
        if A.min() < 0 or "phase-per-edge" in variant:  # then u → v can cancel v → u
            sizes = np.maximum(sizes, abs(variant.laplacian(abs(A), 0, self.normalized)))
        sizes += np.eye(len(A)) if self.normalized else np.diag((abs(A) + abs(A.T)).sum(axis=1))
        return [Expected(L, matrix_slack(case) * sizes)]


@dataclass(kw_only=True)
class ConvContract(Contract):
    name = "conv"
    inputs: ClassVar[tuple[str, ...]] = ("adjacency", "q", "X", "weights")
    outputs: ClassVar[tuple[str, ...]] = ("Z",)
    stages: ClassVar[tuple[Stage, ...]] = ("matrix", "layer")

    conv: str = "magnet"

    def admitted(self, case: Case) -> Case:
        """The real kinds of layer get real arrays and q = 0."""
        if CONVS[self.conv].magnetic:
            return super().admitted(case)
        return replace(case, q=0.0, X=case.X.real, G=case.G.real)

    def filters(self, case: Case, variant: Variant) -> tuple[np.ndarray, np.ndarray]:
        M = variant.propagation_matrix(case.adjacency, case.q, self.conv)
        return variant.split_filters(M, self.conv, len(case.weights))

    def expected(self, case: Case, variant: Variant) -> list[Expected]:
        T, U = self.filters(case, variant)
        Z = variant.layer(T, U, case.X, case.weights)
        weighted = filter_slack(case, T, U) * case.weights
        return [Expected(Z, abs(case.X).max() * np.linalg.norm(weighted, axis=1).sum(axis=0))]


def filter_slack(case: Case, T: np.ndarray, U: np.ndarray) -> np.ndarray:
    """The error of each Tₖ(M), as [K + 1, 1, 1].

    On [−1, 1], Tₖ is at most 1 and its slope at most k². A fault can take M's spectrum outside, and Tₖ then grows.
    """
    slopes = np.arange(len(T)).clip(min=1) ** 2
    sizes = np.maximum(abs(T), abs(U)).max(axis=(1, 2), initial=1)
    return (matrix_slack(case) * slopes * sizes)[:, None, None]


class GradientsContract(ConvContract):
    name = "gradients"
    inputs = ("adjacency", "q", "X", "weights", "G")
    outputs = ("dX", "dweights")
    stages = ("matrix", "layer", "backward")

    def suspects(self) -> list[Difference]:
        """Without the forward pass, a conjugated phase cannot be told from a missing conjugate; assume the worse."""
        return [difference for difference in super().suspects() if difference.key != "phase-conjugated"]

    def expected(self, case: Case, variant: Variant) -> list[Expected]:
        T, U = self.filters(case, variant)
        dX, dweights = variant.gradients(T, U, case.X, case.weights, case.G)
        slack = filter_slack(case, T, U)
        dX_slack = abs(case.G).max() * np.linalg.norm(slack * case.weights, axis=2).sum(axis=0)
        dweights_slack = slack * np.outer(np.linalg.norm(case.X, axis=0), np.linalg.norm(case.G, axis=0))
        return [Expected(dX, dX_slack), Expected(dweights, dweights_slack)]


class ActivationContract(Contract):
    name = "activation"
    inputs = ("X",)
    outputs = ("Z",)
    stages = ("activation",)

    def cases(self, rng: np.random.Generator) -> list[Case]:
        return cases.activation_cases(rng)

    def expected(self, case: Case, variant: Variant) -> list[Expected]:
        return [Expected(variant.activation(case.X), 4 * abs(case.X))]
