"""Find the set of known differences that best explains what a function returned."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from .calls import FunctionCall, failing
from .differences import DIFFERENCES, Difference
from .variants import Variant

# Cheapest first: how many differences to toggle at once, and on how many of the simplest failing calls (None: all).
ROUNDS = ((1, 4), (2, 2), (1, None), (2, 6), (3, 2))
EPSILONS = (1e-30, 1e3)  # the range in which an epsilon or a clamp in the degree is measured
HALVINGS = 64  # of that range's logarithm, which leaves nothing but rounding
CLAMP_AT_ONE = DIFFERENCES["degree-clamped"]._replace(epsilon=1.0)  # it shows even where weights are ignored


@dataclass
class Explainer:
    """A climb from one variant to a neighbour under which fewer calls fail, until there is none."""

    calls: Sequence[FunctionCall]  # on small graphs, simplest first
    suspects: Sequence[Difference]
    probe: FunctionCall | None  # on `cases.probe`, if the function takes a graph
    eps: float  # the machine epsilon that the function is held to

    def explain(self, declared: Variant) -> Variant:
        """The best variant found from `declared`, less any difference that fits only by coincidence."""
        variant = declared
        while (better := self.improve(variant)) is not None:
            variant = better
        for difference in sorted(variant.differences ^ declared.differences):
            rival = variant.toggled(difference)
            if not self.beats(variant, rival):
                variant = rival
        return variant

    def improve(self, variant: Variant) -> Variant | None:
        """The best variant that mends one of the failing calls, if it leaves fewer failing in all."""
        failures = failing(self.calls, variant, self.eps)
        if not failures:
            return None
        suspects = [suspect for suspect in self.suspects if suspect.slot != "guard"] + self.guards(variant)
        for size, count in ROUNDS:
            cures = [cure for call in failures[:count] for cure in self.cures(call, variant, suspects, size)]
            best = min(cures, key=self.count_failures, default=variant)
            if self.count_failures(best) < len(failures):
                return best
        return None

    def count_failures(self, variant: Variant) -> int:
        return len(failing(self.calls, variant, self.eps))

    def cures(
        self, call: FunctionCall, variant: Variant, suspects: Sequence[Difference], size: int
    ) -> Iterator[Variant]:
        """`variant` with `size` of the suspects toggled, all of them needed, so that `call` passes."""

        def mends(toggles: Sequence[Difference]) -> bool:
            return call.error(variant.toggled(*toggles)) <= self.eps

        def could_matter(suspect: Difference) -> bool:
            """Whether it changes this case, or could replace a difference that looks the same on it."""
            is_rival = any(suspect.slot == difference.slot for difference in variant.differences)
            return is_rival or call.separation(variant.toggled(suspect), variant) > self.eps

        if size > 1:  # most suspects change nothing on a small case, and combining them all would take seconds
            suspects = list(filter(could_matter, suspects))
        for toggles in combinations(suspects, size):
            compatible = len({toggle.slot for toggle in toggles}) == size
            if compatible and mends(toggles) and not any(map(mends, combinations(toggles, size - 1))):
                yield variant.toggled(*toggles)

    def beats(self, variant: Variant, rival: Variant) -> bool:
        """Whether `variant` is right in most of the calls on which it and `rival` part."""
        wins = [call for call in failing(self.calls, rival, self.eps) if call.error(variant) <= self.eps]
        losses = [call for call in failing(self.calls, variant, self.eps) if call.separation(rival, variant) > self.eps]
        return len(wins) > len(losses)

    def guards(self, variant: Variant) -> list[Difference]:
        """The ways of keeping a degree from 0, each with the epsilon at which it explains the probe."""
        if self.probe is None:
            return []
        current = [difference for difference in variant.differences if difference.slot == "guard"]
        unguarded = variant.toggled(*current)
        guards = list(current)
        if failing([self.probe], unguarded, self.eps):
            measured = [measure(one, unguarded, self.probe) for one in self.suspects if one.slot == "guard"]
            guards += filter(None, measured)
        return [*guards, CLAMP_AT_ONE]


def measure(guard: Difference, variant: Variant, probe: FunctionCall) -> Difference | None:
    """`guard` with the epsilon that gives the probe's edge the size that the function gave it, if there is one."""

    def edge(epsilon: float) -> float:
        guarded = variant.toggled(guard._replace(epsilon=epsilon))
        return abs(probe.expected(guarded)[0].value[0, -1])

    observed = abs(probe.results[0][0, -1])
    low, high = EPSILONS
    if not edge(low) > observed > edge(high):
        return None
    for _ in range(HALVINGS):
        middle = math.sqrt(low * high)
        if edge(middle) > observed:
            low = middle
        else:
            high = middle
    return guard._replace(epsilon=high)
