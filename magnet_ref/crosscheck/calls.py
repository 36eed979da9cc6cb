"""Call someone else's function on one case, survive whatever it does, and compare what it returned."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .cases import Case
from .contracts import Contract, Expected
from .differences import Difference
from .variants import Variant

Function = Callable[..., object]  # the function under test
NO_SLACK = 1e-300  # stands in for a slack of 0, which would divide 0 by 0
REORDERING = 64  # machine epsilons by which two runs may part, if they add in another order


def as_array(value: Any) -> np.ndarray:
    """A NumPy copy of an array, sparse matrix or tensor, from any device."""
    if hasattr(value, "detach"):  # PyTorch
        value = value.detach().to_dense().numpy(force=True)
    if hasattr(value, "toarray"):  # SciPy and CuPy
        value = value.toarray()
    if hasattr(value, "__cuda_array_interface__"):
        value = value.get()
    return np.array(value)


def distance(actual: np.ndarray, expected: Expected) -> float:
    """The least machine epsilon at which rounding could turn `expected` into `actual`."""
    with np.errstate(all="ignore"):
        worst = (abs(actual - expected.value) / (expected.slack + NO_SLACK)).max()
    return np.inf if np.isnan(worst) else float(worst)


class FunctionCall:
    """One call of the function under test.

    `results` holds its outputs, if they have the right shapes. `problems` maps the name of each misbehaviour, such as
    "exception", to its description.
    """

    def __init__(self, contract: Contract, fn: Function, case: Case) -> None:
        self.contract = contract
        self.case = case
        self.results: list[np.ndarray] = []
        self.problems: dict[str, str] = {}
        self._expected: dict[frozenset[Difference], list[Expected]] = {}
        self._errors: dict[frozenset[Difference], float] = {}

        originals = contract.arguments(case)
        copies = copy.deepcopy(originals)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # 0 ** -0.5, masked, is right
                returned = fn(*copies.values())
        except (Exception, SystemExit) as error:
            self.problems["exception"] = f"it raised {type(error).__name__}: {error}"
        else:
            self._read(returned)
        changed = [name for name in originals if not np.array_equal(copies[name], originals[name])]
        if changed:
            self.problems["input-modified"] = f"it overwrote the caller's {' and '.join(changed)}"

    def _read(self, returned: Any) -> None:
        """Keep what the function returned as `results`, or say what is wrong with it."""
        names = self.contract.outputs
        shapes = [output.value.shape for output in self.expected(Variant())]
        wanted = " and ".join(f"{name} of shape {shape}" for name, shape in zip(names, shapes, strict=True))
        its_type = type(returned).__name__
        try:
            results = [as_array(output) for output in (returned if len(names) > 1 else [returned])]
        except Exception as error:
            self.problems["wrong-type"] = f"it must return {wanted}, but its {its_type} gave: {error}"
            return
        if any(result.dtype.kind not in "biufc" for result in results):
            self.problems["wrong-type"] = f"it must return {wanted}, but its {its_type} is not numeric"
        elif [result.shape for result in results] != shapes:
            found = " and ".join(str(result.shape) for result in results)
            self.problems["wrong-shape"] = f"it must return {wanted}, not {found}"
        else:
            self.results = results
            if not all(np.isfinite(result).all() for result in results):
                self.problems["not-finite"] = "it returned NaN or infinity"

    @property
    def comparable(self) -> bool:
        return bool(self.results) and "not-finite" not in self.problems

    def expected(self, variant: Variant) -> list[Expected]:
        """What `variant` gives on this case."""
        if variant.differences not in self._expected:
            with np.errstate(all="ignore"):  # a faulty variant may overflow
                self._expected[variant.differences] = self.contract.expected(self.case, variant)
        return self._expected[variant.differences]

    def error(self, variant: Variant) -> float:
        """The distance of the results from those of `variant`; infinite if they cannot be compared."""
        if not self.comparable:
            return np.inf
        if variant.differences not in self._errors:
            self._errors[variant.differences] = max(map(distance, self.results, self.expected(variant)))
        return self._errors[variant.differences]

    def separation(self, one: Variant, other: Variant) -> float:
        """The distance between two variants on this case, whatever the function returned."""
        values = [output.value for output in self.expected(one)]
        return max(map(distance, values, self.expected(other)))

    def repeats(self, other: "FunctionCall", eps: float) -> bool:
        """Whether two calls with outputs of the same shapes returned the same, but for rounding."""
        if not (self.comparable and other.comparable):
            return False
        widened = [result.astype(np.complex128) for result in other.results]
        earlier = [Expected(result, REORDERING * abs(result).max()) for result in widened]
        return max(map(distance, self.results, earlier)) <= eps


def failing(calls: Sequence[FunctionCall], variant: Variant, eps: float) -> list[FunctionCall]:
    """The calls whose results can be compared with those of `variant`, and are not the same."""
    return [call for call in calls if call.comparable and call.error(variant) > eps]
