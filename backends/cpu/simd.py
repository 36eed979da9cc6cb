"""A numba type for a run of columns held in vector registers, with NumPy's operators.

LLVM's own vectoriser keeps accumulators in memory and prefers 256 bits. A `Vector` is instead a few of the
machine's widest registers, and stays in them through a loop. Everything here emits LLVM code, register by register.
A kernel uses it like this:

    cols = columns(X, LANES, RAGGED, width - j)                # which lanes lie within the row
    store(out, at, cols, 2 * load(X, at, cols))                # out[at + cols] = 2 * X[at + cols]
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import TypeAlias

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .native import I32, I64, Intrinsic, Pointer, Values

FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()
AVX512 = "+avx512f" in FEATURES
REGISTER_BYTES = 64 if AVX512 else 32
REGISTERS = 32 if AVX512 else 16
LINE = 64  # bytes in a cache line
FUSE = ["contract"]  # a * b + c may round once; nothing is reordered

Binary: TypeAlias = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]  # emits an operation on two registers


class Vector(types.Type):
    """`count` registers of `lanes` floats, uint32s or booleans. If it is `ragged`, some lanes may be off."""

    def __init__(self, dtype: types.Type, count: int, lanes: int, ragged: bool = False) -> None:
        self.dtype = dtype
        self.count = count
        self.lanes = lanes
        self.ragged = ragged
        super().__init__(f"Vector({dtype}, {count}, {lanes}, {ragged})")

    def of(self, dtype: types.Type) -> "Vector":
        return Vector(dtype, self.count, self.lanes)


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    """To LLVM, a `Vector` is an array of registers."""

    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        register = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
        super().__init__(manager, vector, ir.ArrayType(register, vector.count))


pack = cgutils.pack_array  # registers to a Vector
unpack = cgutils.unpack_tuple  # and back


def splat(builder: ir.IRBuilder, scalar: ir.Value, lanes: int) -> ir.Value:
    """A register with `scalar` in every lane."""
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, lanes)(None))


def llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value, flags: tuple[str, ...] = ()) -> ir.Value:
    """Call the LLVM intrinsic `name`, in which {} stands for the first vector type in its signature."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    vectors = [kind for kind in (result, *signature.args) if isinstance(kind, ir.VectorType)]
    if vectors:
        name = name.format(f"v{vectors[0].count}{vectors[0].element.intrinsic_name}")
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, args, fastmath=flags)


def places(vector: Vector) -> Values:
    """Registers that hold 0, 1, 2, … for the lanes of `vector`."""
    register = ir.VectorType(I32, vector.lanes)
    starts = range(0, vector.count * vector.lanes, vector.lanes)
    return [register([I32(start + lane) for lane in range(vector.lanes)]) for start in starts]


# Memory.


@intrinsic(prefer_literal=True)
def columns(
    typing: Context, array: types.CPointer, width: types.Literal, ragged: types.Literal, wanted: types.Integer
) -> Intrinsic:
    """The first `wanted` of `width` columns of `array`. Unless `ragged` that is all, and needs no masks."""
    lanes = REGISTER_BYTES * 8 // array.dtype.bitwidth
    vector = Vector(types.boolean, width.literal_value // lanes, lanes, bool(ragged.literal_value))

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        count = builder.trunc(args[-1], I32) if vector.ragged else I32(width.literal_value)
        stop = splat(builder, count, lanes)
        return pack(builder, [builder.icmp_signed("<", place, stop) for place in places(vector)])

    return vector(array, width, ragged, types.int64), emit


@intrinsic
def zeros(typing: Context, array: types.CPointer, cols: Vector) -> Intrinsic:
    """Zeros of the dtype of `array`."""
    vector = cols.of(array.dtype)
    return vector(array, cols), lambda context, builder, signature, args: context.get_value_type(vector)(None)


@intrinsic
def count_from(typing: Context, first: types.Integer, cols: Vector) -> Intrinsic:
    """first, first + 1, … as uint32s, which wrap around."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        start = splat(builder, builder.trunc(args[0], I32), cols.lanes)
        return pack(builder, [builder.add(start, place) for place in places(cols)])

    return cols.of(types.uint32)(types.int64, cols), emit


@intrinsic
def like(typing: Context, array: types.CPointer, number: types.Number) -> Intrinsic:
    """A scalar in the dtype of `array`. Otherwise numba widens single precision wherever it meets a constant."""
    return array.dtype(array, array.dtype), lambda context, builder, signature, args: args[1]


def addresses(builder: ir.IRBuilder, array: ir.Value, start: ir.Value, cols: ir.Value) -> list[Values]:
    """Where each register of array[start + cols] lies, and its mask."""
    masks = unpack(builder, cols)
    register = ir.VectorType(array.type.pointee, masks[0].type.count)
    first = builder.bitcast(builder.gep(array, [start]), register.as_pointer())
    return [(builder.gep(first, [I32(i)]), mask) for i, mask in enumerate(masks)]


@intrinsic
def load(typing: Context, array: types.CPointer, start: types.Integer, cols: Vector) -> Intrinsic:
    """array[start + cols], with zeros in the lanes that are off."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        zero = ir.VectorType(context.get_data_type(array.dtype), cols.lanes)(None)
        registers = []
        for address, mask in addresses(builder, *args):
            if cols.ragged:
                register = llvm(builder, "masked.load.{}.p0", zero.type, address, I32(1), mask, zero)
            else:
                register = builder.load(address, align=1)
            if array.dtype == types.boolean:  # a byte in memory, and a bit in a register
                register = builder.icmp_unsigned("!=", register, zero)
            registers.append(register)
        return pack(builder, registers)

    return cols.of(array.dtype)(array, types.int64, cols), emit


@intrinsic
def store(typing: Context, array: types.CPointer, start: types.Integer, cols: Vector, vector: Vector) -> Intrinsic:
    """array[start + cols] = vector."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> None:
        *place, value = args
        for (address, mask), register in zip(addresses(builder, *place), unpack(builder, value), strict=True):
            if array.dtype == types.boolean:
                register = builder.zext(register, address.type.pointee)
            if cols.ragged:
                masked_store(builder, register, address, mask)
            else:
                builder.store(register, address, align=1)

    return types.void(array, types.int64, cols, vector), emit


def masked_store(builder: ir.IRBuilder, register: ir.Value, address: ir.Value, mask: ir.Value) -> None:
    """Store the lanes that are on. AVX2's instruction for that is very slow on AMD, so it is the last resort."""
    store_some = partial(llvm, builder, "masked.store.{}.p0", ir.VoidType(), register, address, I32(1), mask)
    if AVX512:
        store_some()
        return
    bits = builder.bitcast(mask, ir.IntType(mask.type.count))
    with builder.if_else(builder.icmp_signed("==", bits, bits.type(-1))) as (all_on, otherwise):
        with all_on:
            builder.store(register, address, align=1)
        with otherwise, builder.if_then(builder.icmp_signed("!=", bits, bits.type(0))):
            store_some()


@intrinsic
def line(typing: Context, array: types.CPointer) -> Intrinsic:
    """How many entries of `array` fill a cache line."""
    entries = LINE * 8 // array.dtype.bitwidth
    return types.int64(array), lambda context, builder, signature, args: I64(entries)


def prefetcher(for_writing: bool) -> Callable[[Pointer, int], None]:
    """An intrinsic that starts fetching the cache line of array[index]. An address outside the array is harmless."""

    @intrinsic
    def fetch_line(typing: Context, array: types.CPointer, index: types.Integer) -> Intrinsic:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> None:
            pointer, offset = args
            address = builder.bitcast(builder.gep(pointer, [offset]), cgutils.voidptr_t)
            nearest_cache, as_data = I32(3), I32(1)
            llvm(builder, "prefetch.p0", ir.VoidType(), address, I32(int(for_writing)), nearest_cache, as_data)

        return types.void(array, types.int64), emit

    return fetch_line


prefetch = prefetcher(for_writing=False)
reserve = prefetcher(for_writing=True)  # a store would otherwise wait for every other core to give the line up


# Arithmetic.


def define(build: Binary, *operators: Callable[..., object], compares: bool = False) -> None:
    """Make the binary `operators` work lane by lane. A scalar or a mask is first promoted to the vector beside it."""

    def common(a: types.Type, b: types.Type) -> Vector:
        vectors = [kind for kind in (a, b) if isinstance(kind, Vector)]
        return max(vectors, key=lambda vector: vector.dtype != types.boolean)

    def result_type(a: types.Type, b: types.Type) -> Vector | None:
        if not isinstance(a, Vector) and not isinstance(b, Vector):
            return None
        vector = common(a, b)
        return vector.of(types.boolean if compares else vector.dtype)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        target = common(*signature.args)

        def promote(value: ir.Value, kind: types.Type) -> Values:
            if not isinstance(kind, Vector):
                scalar = context.cast(builder, value, kind, target.dtype)
                return [splat(builder, scalar, target.lanes)] * target.count
            if kind.dtype == target.dtype:
                return unpack(builder, value)
            register = context.get_value_type(target).element
            return [builder.uitofp(mask, register) for mask in unpack(builder, value)]

        left, right = map(promote, args, signature.args)
        return pack(builder, [build(builder, x, y) for x, y in zip(left, right, strict=True)])

    for symbol in operators:
        type_callable(symbol)(lambda context: result_type)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(symbol, *operands)(emit)


def multiply(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    return builder.mul(x, y) if x.type.element == I32 else builder.fmul(x, y, flags=FUSE)


def at_most(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    return builder.icmp_unsigned("<=", x, y) if x.type.element == I32 else builder.fcmp_ordered("<=", x, y)


# Integers have only what `formulas.random_bits` and its test need.
define(lambda builder, x, y: builder.fadd(x, y, flags=FUSE), operator.add, operator.iadd)
define(lambda builder, x, y: builder.fsub(x, y, flags=FUSE), operator.sub, operator.isub)
define(multiply, operator.mul)
define(lambda builder, x, y: builder.fdiv(x, y), operator.truediv)
define(lambda builder, x, y: llvm(builder, "pow.{}", x.type, x, y, flags=("ninf", "nsz")), operator.pow)  # for √x
define(lambda builder, x, y: builder.and_(x, y), operator.and_)
define(lambda builder, x, y: builder.or_(x, y), operator.or_)
define(lambda builder, x, y: builder.xor(x, y), operator.xor)
define(lambda builder, x, y: builder.lshr(x, y), operator.rshift)
define(lambda builder, x, y: builder.fcmp_ordered("<", x, y), operator.lt, compares=True)
define(at_most, operator.le, compares=True)
define(lambda builder, x, y: builder.fcmp_ordered("==", x, y), operator.eq, compares=True)
define(lambda builder, x, y: builder.fcmp_ordered(">", x, y), operator.gt, compares=True)


@intrinsic
def multiply_add(typing: Context, a: types.Float, b: types.Float, c: types.Float) -> Intrinsic:
    """a · b + c for scalars, as one instruction where the processor has it."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.fadd(builder.fmul(args[0], args[1], flags=FUSE), args[2], flags=FUSE)

    return a(a, a, a), emit


def reduction(combine: Binary, neutral: float) -> Callable[[Vector, Vector], float]:
    """An intrinsic that combines the lanes that are on: register with register, then half with half."""

    @intrinsic
    def reduce_lanes(typing: Context, vector: Vector, cols: Vector) -> Intrinsic:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            registers, masks = (unpack(builder, arg) for arg in args)
            kept = [builder.select(on, x, x.type(neutral)) for x, on in zip(registers, masks, strict=True)]
            x = reduce(partial(combine, builder), kept)
            while half := x.type.count // 2:
                lanes = [I32(lane) for lane in range(2 * half)]
                lower = builder.shuffle_vector(x, x, ir.VectorType(I32, half)(lanes[:half]))
                upper = builder.shuffle_vector(x, x, ir.VectorType(I32, half)(lanes[half:]))
                x = combine(builder, lower, upper)
            return builder.extract_element(x, I32(0))

        return vector.dtype(vector, cols), emit

    return reduce_lanes


sum_of = reduction(lambda builder, x, y: builder.fadd(x, y), neutral=0.0)
max_of = reduction(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y), neutral=-math.inf)


@intrinsic
def exp(typing: Context, vector: Vector) -> Intrinsic:
    """eˣ for x ≤ 0, as 2ᵏ times a Taylor series in x − k ln 2. It levels off at eps², clear of the subnormals."""
    bits = vector.dtype.bitwidth
    mantissa_bits = {32: 23, 64: 52}[bits]
    exponent_bias = {32: 127, 64: 1023}[bits]
    degree = {32: 7, 64: 13}[bits]
    whole = ir.VectorType(ir.IntType(bits), vector.lanes)

    def of_register(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        real = x.type
        fused = partial(llvm, builder, "fmuladd.{}", real)
        floor = real(-2 * mantissa_bits * math.log(2))
        x = builder.select(builder.fcmp_ordered("<", x, floor), floor, x)
        k = llvm(builder, "rint.{}", real, builder.fmul(x, real(1 / math.log(2))))
        remainder = fused(k, real(-math.log(2)), x)

        series = real(1 / math.factorial(degree))
        for n in reversed(range(degree)):
            series = fused(series, remainder, real(1 / math.factorial(n)))

        exponent = builder.add(builder.fptosi(k, whole), whole(exponent_bias))
        two_to_the_k = builder.bitcast(builder.shl(exponent, whole(mantissa_bits)), real)
        return builder.fmul(series, two_to_the_k)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return pack(builder, [of_register(builder, x) for x in unpack(builder, args[0])])

    return vector(vector), emit


@intrinsic
def log(typing: Context, vector: Vector) -> Intrinsic:
    """ln x for finite x ≥ 1, as k ln 2 + 2 artanh((m − 1) / (m + 1)), where x = 2ᵏ m and m lies within √2 of 1."""
    bits = vector.dtype.bitwidth
    mantissa_bits = {32: 23, 64: 52}[bits]
    terms = {32: 4, 64: 10}[bits]
    whole = ir.VectorType(ir.IntType(bits), vector.lanes)

    def of_register(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        real = x.type
        fused = partial(llvm, builder, "fmuladd.{}", real)
        pattern = builder.bitcast(x, whole)
        above_least = builder.sub(pattern, builder.bitcast(real(math.sqrt(0.5)), whole))
        k = builder.lshr(above_least, whole(mantissa_bits))
        m = builder.bitcast(builder.sub(pattern, builder.shl(k, whole(mantissa_bits))), real)
        ratio = builder.fdiv(builder.fsub(m, real(1.0)), builder.fadd(m, real(1.0)))

        square = builder.fmul(ratio, ratio)
        series = real(2 / (2 * terms - 1))
        for n in reversed(range(terms - 1)):
            series = fused(series, square, real(2 / (2 * n + 1)))
        return fused(builder.sitofp(k, real), real(math.log(2)), builder.fmul(series, ratio))

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return pack(builder, [of_register(builder, x) for x in unpack(builder, args[0])])

    return vector(vector), emit
