"""Run a function on every case, turn what goes wrong into findings, and shrink the evidence for each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .. import checks
from . import cases
from .calls import Function, FunctionCall, distance, failing
from .cases import Case
from .contracts import Contract
from .differences import CONVENTIONS, DIFFERENCES, Difference
from .report import Counterexample, Finding, Report
from .search import Explainer
from .variants import Variant

Seed = int | np.random.Generator | None
Symptom = Callable[[FunctionCall], bool]  # whether a call shows a finding

PRECISIONS = ("float16", "float32", "float64")  # coarsest first, which is also their order as text
FLOAT16_RANGE = 2.0**8  # sizes between its inverse and it have products that fit float16
SHRINKING_CALLS = 1000  # for each finding
ENTRIES_PER_CALL = 5000  # a graph counts as one more call for each so many entries of A
REPEATED_CALLS = 5  # unexplained cases that are run again, to see whether the results change


def diagnose(contract: Contract, fn: Function, conventions: Iterable[str], precision: str | None, rng: Seed) -> Report:
    """Hold `fn` to `contract`. The arguments are those of the public checks."""
    if not callable(fn):
        raise ValueError(f"fn must be a function of ({', '.join(contract.inputs)}), not {type(fn).__name__}")
    declared = declared_variant(conventions)
    if precision is not None:
        checks.choice("precision", precision, PRECISIONS)

    def run(case: Case) -> FunctionCall:
        return FunctionCall(contract, fn, contract.admitted(case))

    takes_graph = "adjacency" in contract.inputs
    order = cases.usual_order(contract.orders)
    pairs = cases.twins(order) if takes_graph else {}
    twins = {change: (run(first), run(second)) for change, (first, second) in pairs.items()}  # while caches are empty
    calls = [run(case) for case in contract.cases(np.random.default_rng(rng))]
    calls += [call for pair in twins.values() for call in pair]
    calls.sort(key=lambda call: len(call.case.adjacency))
    probe = run(cases.probe(order)) if takes_graph else None

    returned = returned_precision(calls)
    held_to = precision or min(returned, "float32")  # float64 results often come of float32 arithmetic
    if held_to == "float16":
        calls = [call for call in calls if fits_float16(call.case)]
    judge = Judge(contract, run, declared, probe, eps=float(np.finfo(held_to).eps))

    stale = judge.stale_cache(twins)
    variant = declared if stale else judge.explain(calls)
    findings = [stale] if stale else judge.findings(calls, variant)  # after a stale result, none can be trusted

    if precision is None and returned == "float64":
        worst = max((call.error(variant) for call in calls if call.comparable), default=0)
        needed_float32 = np.finfo(np.float64).eps < worst <= judge.eps
        held_to = "float32" if needed_float32 else "float64"
    return Report(contract.name, len(calls), returned, held_to, tuple(sorted(declared.keys)), tuple(findings))


def declared_variant(conventions: Iterable[str]) -> Variant:
    """The specification with the `conventions` that the caller intends."""
    names = [conventions] if isinstance(conventions, str) else conventions
    variant = Variant(DIFFERENCES[checks.choice("each of conventions", name, CONVENTIONS)] for name in names)
    if len({difference.slot for difference in variant.differences}) < len(variant.differences):
        raise ValueError(
            f"some of the conventions {sorted(variant.keys)} exclude each other; declare only one of those"
        )
    return variant


def returned_precision(calls: Sequence[FunctionCall]) -> str:
    """The coarsest precision among the results' dtypes."""
    dtypes = {result.real.dtype.name for call in calls for result in call.results}
    return min(dtypes.intersection(PRECISIONS), default="float64")


def fits_float16(case: Case) -> bool:
    sizes = [*abs(case.adjacency[case.adjacency != 0]), abs(case.X).max() or 1]
    return all(1 / FLOAT16_RANGE < size < FLOAT16_RANGE for size in sizes)


@dataclass
class Judge:
    """Turns calls into findings, at the machine epsilon `eps`."""

    contract: Contract
    run: Callable[[Case], FunctionCall]
    declared: Variant
    probe: FunctionCall | None
    eps: float

    def matches(self, call: FunctionCall, variant: Variant) -> bool:
        return call.error(variant) <= self.eps

    def explain(self, calls: Sequence[FunctionCall]) -> Variant:
        """The variant that best explains the calls on small graphs."""
        small = [call for call in calls if len(call.case.adjacency) <= cases.SMALL]
        return Explainer(small, self.contract.suspects(), self.probe, self.eps).explain(self.declared)

    def stale_cache(self, twins: dict[str, tuple[FunctionCall, FunctionCall]]) -> Finding | None:
        """A finding if one twin got the other's result, where the function's own formula would give another."""
        for change, (first, second) in twins.items():
            if second.repeats(first, self.eps):
                variant = self.explain([first])
                if self.matches(first, variant) and not self.matches(second, variant):
                    text = f"given a new {change}, it repeated its last result; turn its cache off and check again"
                    return self.finding("stale-cache", "fault", text, second)
        return None

    def findings(self, calls: Sequence[FunctionCall], variant: Variant) -> list[Finding]:
        """Misbehaviour first, then each way in which `variant` is not as declared, then what it leaves unexplained."""
        problems = dict.fromkeys(name for call in calls for name in call.problems)
        findings = [self.problem(name, calls) for name in problems]

        conventions = {difference.name for difference in variant.differences if difference.kind == "convention"}
        followed = conventions & self.declared.keys  # in any of their forms
        differences = variant.differences ^ self.declared.differences
        for difference in sorted(differences, key=lambda difference: list(DIFFERENCES).index(difference.key)):
            if difference.name not in followed and (finding := self.known(difference, variant, calls)):
                findings.append(finding)

        if unexplained := failing(calls, variant, self.eps):
            findings.append(self.not_repeatable(unexplained) or self.unknown(variant, unexplained))
        return findings

    def problem(self, name: str, calls: Sequence[FunctionCall]) -> Finding:
        def shows(call: FunctionCall) -> bool:
            return name in call.problems

        call = self.shrink(next(filter(shows, calls)), shows)
        return self.finding(name, "fault", call.problems[name], call)

    def known(self, difference: Difference, variant: Variant, calls: Sequence[FunctionCall]) -> Finding | None:
        """A finding for `difference`, if some call cannot be explained without it."""
        rivals = variant.toggled(difference), self.declared

        def shows(call: FunctionCall) -> bool:
            return self.matches(call, variant) and not any(self.matches(call, rival) for rival in rivals)

        first = next(filter(shows, calls), None)
        if first is None:
            return None
        call = self.shrink(first, shows)
        if difference in self.declared.differences:
            text = f"{difference.key} was declared, but it does otherwise"
            return self.finding("convention-not-followed", "fault", text, call)
        text = difference.description.format(epsilon=f"{difference.epsilon:.2g}")
        return self.finding(difference.name, difference.kind, text, call)

    def not_repeatable(self, unexplained: Sequence[FunctionCall]) -> Finding | None:
        for call in unexplained[:REPEATED_CALLS]:
            if not self.run(call.case).repeats(call, self.eps):
                text = "the same inputs gave two results; look for dropout, random weights or state kept between calls"
                return self.finding("not-repeatable", "fault", text, call)
        return None

    def unknown(self, variant: Variant, unexplained: Sequence[FunctionCall]) -> Finding:
        def shows(call: FunctionCall) -> bool:
            return call.comparable and not self.matches(call, variant) and not self.matches(call, self.declared)

        first = next(filter(shows, unexplained), unexplained[0])
        text = f"no known difference explains {len(unexplained)} of the cases"
        return self.finding("unknown", "unknown", text, self.shrink(first, shows))

    def shrink(self, call: FunctionCall, shows: Symptom) -> FunctionCall:
        """Simplify one step at a time for as long as the finding still shows."""
        budget = float(SHRINKING_CALLS)
        start = 0  # the steps before this one have just failed, so they wait until the later ones are used up
        while True:
            steps = enumerate(cases.simplifications(call.case, self.contract.orders))
            for position, case in islice(steps, start, None):
                budget -= 1 + case.adjacency.size / ENTRIES_PER_CALL
                if budget < 0:
                    return call
                simpler = self.run(case)
                if shows(simpler):
                    call = simpler
                    start = position
                    break
            else:  # no step from `start` onwards helped
                if start == 0:
                    return call
                start = 0

    def finding(self, name: str, kind: str, text: str, call: FunctionCall) -> Finding:
        """A finding whose counterexample shows the output of `call` that is furthest off."""
        expected = call.expected(self.declared)
        worst = int(np.argmax(list(map(distance, call.results, expected)))) if call.comparable else 0
        example = Counterexample(
            **{name: getattr(call.case, name) for name in self.contract.inputs},
            output=self.contract.outputs[worst],
            expected=expected[worst].value,
            actual=call.results[worst] if call.results else None,
        )
        return Finding(name, kind, text, example)
