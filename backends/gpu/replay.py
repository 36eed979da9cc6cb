"""Repeating a recorded step with few launches, in little memory."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import NamedTuple

import cupy
import numpy as np

from ..plain import Array
from ..recording import Allocation, Call, Recording, Scratch
from . import launch
from .schedule import Stage, schedule

ALIGNMENT = 256  # bytes, as CUDA's own allocations have


class Action(NamedTuple):
    run: Callable[[], object]
    is_launch: bool  # or a library's routine, such as cuBLAS or a sort, which CuPy cannot capture


class Replay:
    """Runs a recording. From the second time on, each run of launches is one CUDA graph."""

    def __init__(self, recording: Recording) -> None:
        stages = schedule(recording.calls)
        self.block = cupy.empty(pack(recording, stages), np.uint8)
        self.actions: list[Action] = []
        for stage in stages:
            for routine, args in (placed(call, self.block) for call in stage.routines):
                self.actions.append(Action(partial(routine, *args), is_launch=False))
            if stage.chains:
                chains = [[placed(call, self.block) for call in chain] for chain in stage.chains]
                self.actions.append(Action(launch.prepare(chains), is_launch=True))
        self.has_run = False  # the first run compiles and loads the kernels, which a capture does not allow
        self.captured: list[Callable[[], object]] = []

    def __call__(self) -> None:
        if self.has_run and not self.captured:
            self.captured = self.capture()
        for run in self.captured or [action.run for action in self.actions]:
            run()
        self.has_run = True

    def capture(self) -> list[Callable[[], object]]:
        captured = []
        for is_launch, actions in groupby(self.actions, lambda action: action.is_launch):
            runs = [action.run for action in actions]
            captured += [graph_of(runs)] if is_launch else runs
        return captured


def pack(recording: Recording, stages: list[Stage]) -> int:
    """Place the scratch arrays in one block, and return its size. The calls of a stage count as simultaneous."""
    lives: dict[Allocation, list[int]] = defaultdict(list)
    for now, stage in enumerate(stages):
        for call in stage.calls():
            for arg in call.args:
                if isinstance(arg, Scratch):
                    lives[arg.allocation].append(now)
    for allocation, times in lives.items():
        allocation.first = times[0]
        allocation.last = times[-1]
    return recording.pack(ALIGNMENT)


def placed(call: Call, block: Array) -> Call:
    """The call, with real arrays for its scratch ones."""
    return Call(call.kernel, [arg.within(block) if isinstance(arg, Scratch) else arg for arg in call.args])


def graph_of(launches: list[Callable[[], object]]) -> Callable[[], object]:
    """A function that makes these launches as one CUDA graph. Capturing does not run them."""
    with cupy.cuda.Stream(non_blocking=True) as stream:  # the default stream cannot be captured
        stream.begin_capture()
        try:
            for run in launches:
                run()
        finally:
            graph = stream.end_capture()
    return graph.launch
