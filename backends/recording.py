"""Recording a step's calls, so that a backend can repeat them without the layer code.

While a step is recorded nothing is computed. The arrays that its operations return are `Scratch`: shapes with no
memory behind them. Afterwards `Recording.pack` gives each a place in one block, which they share where their lives
do not overlap.

A replay repeats the backend's calls and nothing else, so `record` gives up on a step that does more.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike


class Unrecordable(Exception):
    """A step did something that a replay would not repeat."""


@dataclass(eq=False)
class Allocation:
    """The memory that a scratch array and its views will need."""

    size: int  # in bytes
    first: int = -1  # the first and the last call that use it
    last: int = -1
    start: int = 0  # its place in the block, once packed


class Scratch:
    """A row-major array that has no values yet. It can be reshaped and cut to a range of rows, and nothing else."""

    def __init__(self, allocation: Allocation, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.allocation = allocation
        self.offset = offset  # in bytes, from the start of the allocation
        self.shape = shape
        self.dtype = dtype
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.itemsize = dtype.itemsize
        self.nbytes = self.size * self.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, *shape: Any) -> "Scratch":
        without_memory = np.empty(self.shape, np.dtype([]))  # NumPy checks the shape, and works out a −1
        return Scratch(self.allocation, self.offset, without_memory.reshape(*shape).shape, self.dtype)

    def __getitem__(self, rows: object) -> "Scratch":
        if not isinstance(rows, slice) or rows.step is not None:
            self.refuse()
        kept = range(len(self))[rows]
        row_bytes = math.prod(self.shape[1:]) * self.itemsize
        return Scratch(self.allocation, self.offset + kept.start * row_bytes, (len(kept), *self.shape[1:]), self.dtype)

    def within(self, block: Any) -> Any:
        """The real array, in the NumPy or CuPy `block` of bytes that `Recording.pack` asked for."""
        start = self.allocation.start + self.offset
        return block[start : start + self.nbytes].view(self.dtype).reshape(self.shape)

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        forbid("computing with the result of an operation")
        raise Unrecordable("a scratch array was kept beyond its recording")

    # Everything else fails by itself, as on any object: arithmetic, assignment, `Z.sum()`. These would not.
    __array__ = __bool__ = __eq__ = __ne__ = refuse


class Call(NamedTuple):
    """What a backend runs, and its arguments: arrays, `Scratch` arrays and scalars."""

    kernel: Any
    args: Sequence[Any]


class Recording:
    """The calls that a step made, in order."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.allocations: list[Allocation] = []
        self.complete = True  # whether the calls are all that the step did

    def scratch(self, shape: tuple[int, ...], dtype: DTypeLike) -> Scratch:
        array = Scratch(Allocation(0), 0, tuple(shape), np.dtype(dtype))
        array.allocation.size = array.nbytes
        self.allocations.append(array.allocation)
        return array

    def add(self, kernel: Any, args: Sequence[Any]) -> None:
        now = len(self.calls)
        self.calls.append(Call(kernel, args))
        for arg in args:
            if isinstance(arg, Scratch):
                if arg.allocation.first < 0:
                    arg.allocation.first = now
                arg.allocation.last = now

    def pack(self, alignment: int) -> int:
        """Place the allocations, largest first, each in the lowest gap that is free throughout its life.

        Returns the bytes that the block needs.
        """
        placed: list[Allocation] = []
        for new in sorted(self.allocations, key=lambda allocation: -allocation.size):
            alive = [old for old in placed if old.first <= new.last and new.first <= old.last]
            new.start = 0
            for old in sorted(alive, key=lambda allocation: allocation.start):
                if new.start + new.size > old.start:
                    new.start = max(new.start, math.ceil((old.start + old.size) / alignment) * alignment)
            placed.append(new)
        return max((allocation.start + allocation.size for allocation in placed), default=0)


current: ContextVar[Recording | None] = ContextVar("recording", default=None)


def forbid(action: str) -> None:
    """Give up the recording in progress, if there is one, because a replay would not repeat `action`."""
    if recording := current.get():
        recording.complete = False  # in case the step catches the exception
        raise Unrecordable(f"{action} cannot be recorded")


def record(step: Callable[[], None], identify: Callable[[Any], object]) -> Recording | None:
    """The calls that `step` makes, or None if repeating them would not be the same as running it.

    A step that computes with a scratch array, as in `0.5 * Z`, fails at once. One that passes on an array of its own
    making, as in `matmul(X, 0.5 * W)`, is found by recording it twice: the array is then a different one. For that
    comparison `identify` turns a real array into its address, and leaves a scalar as it is.
    """
    first = attempt(step)
    second = first and attempt(step)
    if first is None or second is None:
        return None

    def arguments(recording: Recording) -> list[object]:
        args = [arg for call in recording.calls for arg in call.args]
        return [(arg.offset, arg.shape) if isinstance(arg, Scratch) else identify(arg) for arg in args]

    return second if arguments(first) == arguments(second) else None


def attempt(step: Callable[[], None]) -> Recording | None:
    recording = Recording()
    token = current.set(recording)
    try:
        step()
    except Exception:  # a fault of the step's own shows again when it is run plainly
        return None
    finally:
        current.reset(token)
    return recording if recording.complete else None
