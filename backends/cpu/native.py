"""What numba lacks: pointer arithmetic, atomic counters, a call through an address, a clock, and yielding a core.

An `@intrinsic` is given the numba types of its arguments. It returns its signature and an emitter of LLVM code.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

Pointer: TypeAlias = Any  # inside a kernel, the address of an array's first entry
Values: TypeAlias = Sequence[ir.Value]
Intrinsic: TypeAlias = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value | None]]

MAX_ARGUMENTS = 20  # of a kernel
I32, I64 = ir.IntType(32), ir.IntType(64)
TIME_UTC = 1  # the clock that C's `timespec_get` reads

if sys.platform == "win32":
    SYSTEM = {"yield": ctypes.windll.kernel32.SwitchToThread, "clock": ctypes.cdll.ucrtbase._timespec64_get}
else:
    SYSTEM = {"yield": ctypes.CDLL(None).sched_yield, "clock": ctypes.CDLL(None).timespec_get}
for name, function in SYSTEM.items():  # code that calls them by name can be cached, and code that holds an address not
    binding.add_symbol(f"magnet_ref_{name}", ctypes.cast(function, ctypes.c_void_p).value)


def call_system(builder: ir.IRBuilder, name: str, *args: ir.Value) -> None:
    signature = ir.FunctionType(I32, [arg.type for arg in args])
    builder.call(cgutils.get_or_insert_function(builder.module, signature, f"magnet_ref_{name}"), args)


@intrinsic
def after(typing: Context, array: types.CPointer, count: types.Integer) -> Intrinsic:
    """array[count:]."""
    return array(array, types.int64), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@intrinsic
def yield_core(typing: Context) -> Intrinsic:
    """Let another thread have this core, if one wants it."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> None:
        call_system(builder, "yield")

    return types.void(), emit


@intrinsic
def nanoseconds(typing: Context) -> Intrinsic:
    """The time of day."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        timespec = cgutils.alloca_once(builder, ir.ArrayType(I64, 2), zfill=True)
        call_system(builder, "clock", timespec, I32(TIME_UTC))
        seconds, fraction = cgutils.unpack_tuple(builder, builder.load(timespec))
        return builder.add(builder.mul(seconds, I64(10**9)), fraction)

    return types.int64(), emit


@intrinsic
def atomic_read(typing: Context, array: types.CPointer, index: types.Integer) -> Intrinsic:
    """array[index]. Whatever its writer had done before is then visible too."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        pointer, offset = args
        return builder.load_atomic(builder.gep(pointer, [offset]), "acquire", align=8)

    return types.int64(array, types.int64), emit


def atomic(operation: str) -> Callable[[Pointer, int, int], int]:
    """An intrinsic that applies `operation` to array[index] and a value in one step, and returns the old entry."""

    @intrinsic
    def update(typing: Context, array: types.CPointer, index: types.Integer, value: types.Integer) -> Intrinsic:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            pointer, offset, operand = args
            return builder.atomic_rmw(operation, builder.gep(pointer, [offset]), operand, "acq_rel")

        return types.int64(array, types.int64, types.int64), emit

    return update


atomic_add = atomic("add")
atomic_max = atomic("max")


@intrinsic
def call(typing: Context, table: types.CPointer, row: types.Integer, part: types.Integer) -> Intrinsic:
    """Call the C function at the address table[row] with `part` and the words that follow. It ignores spare ones."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> None:
        pointer, offset, first_argument = args
        start = builder.gep(pointer, [offset])
        address, *others = [builder.load(builder.gep(start, [I64(i)])) for i in range(MAX_ARGUMENTS)]
        kernel = ir.FunctionType(ir.VoidType(), [I64] * MAX_ARGUMENTS)
        builder.call(builder.inttoptr(address, kernel.as_pointer()), [first_argument, *others])

    return types.void(table, types.int64, types.int64), emit
