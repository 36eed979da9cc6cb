"""Runs lists of kernels on several cores without returning to Python.

A kernel is a C function `kernel(part, parts, *args)` of pointers and integers, which does one of `parts`
independent shares of an operation. A `Program` is a table of such calls. Each thread walks the table, claims the
parts that nobody has taken, and waits until a step is complete before it starts the next. So the caller never
waits for a helper to wake, and since the order of every sum depends on sizes alone, the thread count changes no result.

numba's own thread pools are not used: its OpenMP layer kills forked children, its workqueue layer aborts on
concurrent calls, and neither can keep its threads inside a whole epoch.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from numba.np.ufunc import parallel

from .. import limits
from ..recording import Call, Scratch
from .compiler import Kernel, compiled, inlined
from .native import MAX_ARGUMENTS, Pointer, atomic_add, atomic_max, atomic_read, call, nanoseconds, yield_core

MAX_PARTS = 256

# A row of `Program.table`: the kernel's address, the number of parts, and the kernel's other arguments.
PARTS = 1
TABLE_ROW = MAX_ARGUMENTS  # the address takes the place of `part`

# A row of `Program.state` holds a step's counters, which only ever rise: the parts done over all runs, then for each
# part the last run that claimed it. They start on separate cache lines. Row 0 is for the program as a whole.
DONE, CLAIMS = 0, 8
RUNS, CLOSED = 0, 1
STATE_ROW = CLAIMS + MAX_PARTS

SPIN_NS = 50_000  # a waiting thread keeps its core this long: on a busy machine, yielding loses it for milliseconds
LINGER_NS = 1_000_000  # a helper awaits a program's next run this long, and then sleeps
IDLE_SECONDS = 0.05  # it sleeps this long, and then ends


def allowed_threads() -> int:
    """The fewest threads that the system, `OMP_NUM_THREADS` and numba's own setting allow."""
    # Asking numba would start its thread pool. `numba.set_num_threads` starts it too, so until then it is unset.
    for_numba = numba.get_num_threads() if parallel._is_initialized else numba.config.NUMBA_NUM_THREADS
    return min(limits.cores(), for_numba)


class Launch(NamedTuple):
    """A kernel, its number of parts, and the names of its arguments after `part` and `parts`."""

    kernel: Kernel
    parts: int
    names: tuple[str, ...]


class Program:
    """Calls to make in order, on up to `threads` threads. If it `repeats`, the helpers await its next run.

    Each call is a `Launch` with row-major arrays and integers. Its scratch arrays lie in `block`.
    """

    def __init__(self, calls: Sequence[Call], threads: int, repeats: bool, block: np.ndarray | None = None) -> None:
        self.calls = calls  # these two keep the arrays alive
        self.block = block
        block_address = 0 if block is None else block.ctypes.data
        table = np.array([table_row(call, block_address) for call in calls], np.int64).reshape(-1, TABLE_ROW)
        state = np.zeros((len(calls) + 1, STATE_ROW), np.int64)
        threads = min(threads, int(table[:, PARTS].max(initial=1)))

        # A ctypes call lets go of the GIL, and the pointers keep the table and the state alive for a late helper.
        walker = compiled(walk, WALK_PARAMETERS).ctypes
        pointers = [array.ctypes.data_as(walker.argtypes[0]) for array in (table, state)]
        shared = partial(walker, *pointers, len(calls), threads, repeats)
        self.walks = [partial(shared, thread) for thread in range(threads)]
        if repeats:
            weakref.finalize(self, state.__setitem__, (0, CLOSED), 1)

    def __call__(self) -> None:
        for thread in range(1, len(self.walks)):
            helper(thread).invite(self.walks[thread])
        self.walks[0]()


def table_row(call: Call, block_address: int) -> list[int]:
    launch, args = call
    parameters: list[tuple[str, np.dtype | None]] = [("part", None), ("parts", None)]
    words = []
    for name, arg in zip(launch.names, args, strict=True):
        if isinstance(arg, Scratch):
            words.append(block_address + arg.allocation.start + arg.offset)
        elif not isinstance(arg, np.ndarray):
            words.append(arg)
        elif arg.flags.c_contiguous:
            words.append(arg.ctypes.data)
        else:
            raise ValueError("the numba backend needs row-major arrays; pass them through backend.asarray")
        parameters.append((name, arg.dtype if isinstance(arg, Scratch | np.ndarray) else None))
    row = [compiled(launch.kernel, tuple(parameters)).address, launch.parts, *words]
    return row + [0] * (TABLE_ROW - len(row))


class Helper:
    """A thread that all programs share. It starts when it is invited, and ends once it has been idle for a moment."""

    def __init__(self) -> None:
        self.job: Callable[[], None] = lambda: None
        self.invited = threading.Event()
        self.alive = threading.Lock()  # held for as long as the thread exists

    def invite(self, job: Callable[[], None]) -> None:
        """Make `job` the next one. It may replace another, or never run: a program's caller can do all the work."""
        self.job = job
        if not self.invited.is_set():
            self.invited.set()
        if self.alive.acquire(blocking=False):
            try:
                threading.Thread(target=self.serve, name="magnet-ref", daemon=False).start()
            except RuntimeError:  # the system gives no more threads, or Python is shutting down
                self.alive.release()

    def serve(self) -> None:
        while self.invited.wait(IDLE_SECONDS):
            self.invited.clear()
            self.job()
        self.alive.release()


HELPERS: dict[int, Helper] = {}


def helper(thread: int) -> Helper:
    return HELPERS.get(thread) or HELPERS.setdefault(thread, Helper())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=HELPERS.clear)  # a child has none of its parent's threads


@inlined
def pause(since: int) -> int:
    """One turn of a wait that began at the time `since`. Returns how long it has lasted."""
    waited = abs(nanoseconds() - since)  # the clock may be set back
    if waited > SPIN_NS:
        yield_core()
    return waited


@inlined
def do_step(table: Pointer, state: Pointer, step: int, run: int, thread: int, threads: int) -> None:
    """Do every part of a step that no other thread has claimed, then wait until all the parts are done."""
    row = step * TABLE_ROW
    counters = (step + 1) * STATE_ROW
    parts = table[row + PARTS]
    if thread < parts:
        # A thread starts with its own parts, whose data are in its cache, then helps the others from the far end.
        first = thread * parts // min(threads, parts)
        own = max(parts // threads, 1)
        finished = 0
        for turn in range(parts):
            distance = turn if turn < own else parts - 1 - (turn - own)
            part = (first + distance) % parts
            claim = counters + CLAIMS + part
            if atomic_read(state, claim) < run and atomic_max(state, claim, run) < run:
                call(table, row, part)
                finished += 1
        if finished:
            atomic_add(state, counters + DONE, finished)
    if atomic_read(state, counters + DONE) < run * parts:
        since = nanoseconds()
        while atomic_read(state, counters + DONE) < run * parts:
            pause(since)


def walk(table: Pointer, state: Pointer, steps: int, threads: int, stay: int, thread: int) -> None:
    """Thread 0 starts a run of the program. The others join it, and the runs that soon follow if they `stay`.

    No part can be claimed once thread 0 has returned, so a late helper touches nothing but `table` and `state`.
    """
    if thread == 0:
        atomic_add(state, RUNS, 1)
    run = 0
    while run == 0 or (thread > 0 and stay):
        since = nanoseconds()
        while atomic_read(state, RUNS) == run:
            if pause(since) > LINGER_NS or atomic_read(state, CLOSED):
                return
        run = atomic_read(state, RUNS)
        for step in range(steps):
            do_step(table, state, step, run, thread, threads)


WORD = np.dtype(np.int64)
WALK_PARAMETERS = ("table", WORD), ("state", WORD), ("steps", None), ("threads", None), ("stay", None), ("thread", None)
