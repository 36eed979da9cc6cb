"""Long work: running its pieces side by side, and saying how far it has come."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from threading import Event, Lock
from typing import Self, TypeVar

from tqdm import tqdm

from ..backends import Backend, get_backend

LOG_SECONDS = 10  # between lines of progress, where there is no terminal for a bar

logger = logging.getLogger("magnet_ref")

Job = TypeVar("Job")
Result = TypeVar("Result")
Other = TypeVar("Other")


def shared_out(ops: Backend, jobs: int) -> tuple[Backend, int]:
    """The backend for each of several jobs that run side by side, and how many do at a time.

    A small graph cannot keep many threads busy in one epoch, so there the jobs share the threads out.
    """
    workers = min(ops.threads, jobs)
    if workers < 2:
        return ops, 1
    share = get_backend("numba", ops.threads // workers)
    return (share, workers) if type(share) is type(ops) else (ops, 1)  # a subclass may do more, or keep state


def side_by_side(function: Callable[[Job], Result], jobs: Sequence[Job], threads: int, stop: Event) -> list[Result]:
    """`function` of each job, in order, on up to `threads` threads.

    An error or Ctrl-C sets `stop`, on which the jobs under way should end soon. They are waited for.

    >>> side_by_side(abs, [-1, -2, 3], threads=2, stop=Event())
    [1, 2, 3]
    """
    if threads < 2 or len(jobs) < 2:
        return [function(job) for job in jobs]
    failed: list[int] = []

    def attempt(place: int, job: Job) -> Result:
        if min(failed, default=place) < place:  # the earlier job's error comes first, so this one is never seen
            raise CancelledError
        try:
            return function(job)
        except BaseException:
            failed.append(place)
            raise

    with ThreadPoolExecutor(threads, thread_name_prefix="magnet-ref-fit") as pool:
        try:
            return list(pool.map(attempt, range(len(jobs)), jobs))
        except BaseException:
            stop.set()
            raise


def both(first: Callable[[], Result], second: Callable[[], Other], threads: int) -> tuple[Result, Other]:
    """Two results, found at the same time if there are two `threads`. NumPy and SciPy release the GIL as they work.

    >>> both(lambda: 1, lambda: "two", threads=2)
    (1, 'two')
    """
    if threads < 2:
        return first(), second()
    with ThreadPoolExecutor(1, thread_name_prefix="magnet-ref-fit") as pool:
        later = pool.submit(copy_context().run, second)  # the context holds NumPy's error state
        return first(), later.result()


class Bar(tqdm):
    monitor_interval = 0  # or tqdm starts a thread that outlives the work


class Progress:
    """A count of `unit`s: a bar on a terminal, or else a line for the logger "magnet_ref" every `LOG_SECONDS`."""

    def __init__(self, doing: str, unit: str, shown: bool, total: int | None = None) -> None:
        self.doing = doing
        self.unit = unit
        self.total = total
        self.bar = Bar(desc=doing, total=total, unit=unit, leave=False, miniters=1, disable=None if shown else True)
        self.logs = shown and self.bar.disable
        self.count = 0
        self.last_line = time.monotonic()
        self.lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def advance(self, detail: str = "") -> None:
        """Count one more. Any thread may call this."""
        with self.lock:
            self.count += 1
            if self.bar.update():
                self.bar.set_postfix_str(detail, refresh=False)
            if self.logs and time.monotonic() - self.last_line >= LOG_SECONDS:
                self.last_line = time.monotonic()
                out_of = "" if self.total is None else f" of {self.total:,}"
                logger.info(f"{self.doing}: {self.unit} {self.count:,}{out_of}; {detail}".removesuffix("; "))
