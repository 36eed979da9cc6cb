"""Which calls of a recorded step may share a launch.

A small epoch spends its time on launches, and a large one on passes over memory. Two rules cut both:

- A call that needs only its threads' own results from the calls before it joins their *chain*, and is made by the
  same threads. So a product, its bias and its ReLU are one pass.
- Calls that do not depend on each other run side by side, as chains of one launch.

Two calls depend on each other if one writes bytes that the other uses. Results are those of making the calls in order.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ..recording import Allocation, Call, Scratch
from .kernels import Access
from .launch import Chain, Grid, accesses, address

MOST_CALLS = 12  # in a launch, whose arguments CUDA limits to 4 KiB
LARGE_BYTES = 1 << 24  # calls that use more stay in order, since running them early would only hold more memory


@dataclass
class Stage:
    """Calls that need nothing from each other's threads: some of libraries, such as cuBLAS, and one launch."""

    routines: list[Call] = field(default_factory=list)
    chains: list[Chain] = field(default_factory=list)

    def calls(self) -> list[Call]:
        return self.routines + [call for chain in self.chains for call in chain]


class Use(NamedTuple):
    """The bytes that a call reads or writes through one of its arrays."""

    memory: Allocation | None  # None is the device's memory at large
    start: int
    stop: int
    writes: bool
    ownership: tuple[object, ...] | None  # equal for two uses if each thread has the same entries, and only those


class Place(NamedTuple):
    stage: int
    chain: int | None  # None for a library's routine


def uses_of(call: Call) -> list[Use]:
    grid = call.kernel if isinstance(call.kernel, Grid) else None
    declared = accesses(grid.function)[2:] if grid else accesses(call.kernel)
    uses = []
    for array, access in zip(call.args, declared, strict=False):
        if access is None or not array.size:
            continue
        memory = array.allocation if isinstance(array, Scratch) else None
        start = address(array)
        ownership = None
        if grid and access is not Access.READS_ANY and array.ndim > 1:
            threads_fit = grid.packed or grid.columns in (1, array.shape[-1])
            ownership = (start, array.shape[1:], array.dtype, grid.columns) if threads_fit else None
        uses.append(Use(memory, start, start + array.nbytes, access is Access.WRITES_OWN, ownership))
    return uses


def schedule(calls: list[Call]) -> list[Stage]:
    """Put each call in the first stage that it can run in."""
    stages: dict[int, Stage] = defaultdict(Stage)
    history: dict[Allocation | None, list[tuple[Use, Place]]] = defaultdict(list)
    last_large = -1  # the stage of the latest large call

    for call in calls:
        uses = uses_of(call)
        needs = [
            (place, use.ownership is not None and use.ownership == earlier.ownership)
            for use in uses
            for earlier, place in history[use.memory]
            if (use.writes or earlier.writes) and use.start < earlier.stop and earlier.start < use.stop
        ]
        stage, chain = earliest(needs)
        is_large = sum(use.stop - use.start for use in uses) > LARGE_BYTES
        if is_large and stage <= last_large and (chain is None or stage < last_large):
            stage = last_large + 1
            chain = None
        while len(stages[stage].calls()) >= MOST_CALLS:
            stage += 1
            chain = None

        chains = stages[stage].chains
        if not isinstance(call.kernel, Grid):
            stages[stage].routines.append(call)
        elif chain is None:
            chain = len(chains)
            chains.append([call])
        else:
            chains[chain].append(call)

        for use in uses:
            history[use.memory].append((use, Place(stage, chain)))
        if is_large:
            last_large = stage
    return [stages[stage] for stage in sorted(stages)]


def earliest(needs: list[tuple[Place, bool]]) -> Place:
    """The place for a call, given those of the calls that it must follow and whether each need stays within a thread.

    The chain is None if the call cannot join one.
    """
    latest = max((place.stage for place, _ in needs), default=-1)
    pressing = {(place, within_thread) for place, within_thread in needs if place.stage == latest}
    if len(pressing) == 1:
        ((place, within_thread),) = pressing
        if within_thread:
            return place
    return Place(latest + 1, None)
