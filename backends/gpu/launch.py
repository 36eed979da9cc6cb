"""One launch of one CUDA kernel, which makes one or more calls of the functions in `kernels`.

A launch is a list of *chains*, and a chain is a list of calls. Each chain has its own threads, and thread
(row, column) makes the chain's calls one after another. `cupyx.jit` writes the C++ of each function; this module
writes the kernel around them. Sizes are arguments, so the kernel is compiled once for each sequence of `Form`s.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cupy
import numpy as np
from cupyx.jit import _compile, _cuda_types  # the public `jit.rawkernel` always brings the slow headers

from ..plain import Array
from ..recording import Call, Scratch
from .kernels import Access

THREADS = 256  # in a block
PACK_BYTES = 16  # the widest load
OPTIONS = ("--std=c++17",)
PRELUDE = Path(__file__).with_name("prelude.cuh").read_text()
KERNEL = """
extern "C" __global__ void launch({parameters}) {{
  int chain = 0;
  long long first_block = 0, columns = 1;
  {choices}
  long long thread = (blockIdx.x - first_block) * {threads} + threadIdx.x;
  long long row = thread / columns;
  long long column = thread - row * columns;
  switch (chain) {{
    {branches}
  }}
}}
"""

Function: TypeAlias = Callable[..., None]
Chain: TypeAlias = list[Call]  # the `kernel` of each call is a `Grid`, and all have the same number of columns


class Grid(NamedTuple):
    """A function of `kernels`, with a thread for each row and column.

    If `packed`, a column is 16 bytes of neighbouring columns in every planar array. The function must then only add,
    subtract and multiply their entries.
    """

    function: Function
    rows: int
    columns: int
    packed: bool = False


class Form(NamedTuple):
    """All that the C++ of a call depends on."""

    function: Function
    packed: bool
    arguments: tuple[tuple[np.dtype, int], ...]  # the dtype and ndim of each


@cache
def accesses(function: Function) -> list[Access | None]:
    """How a function uses each of its parameters, read from their annotations. Scalars have None."""
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    return [getattr(hint, "__metadata__", [None])[0] for hint in hints]


def address(array: cupy.ndarray | Scratch) -> int:
    """Where an array starts: in the device's memory or, for scratch, in its allocation."""
    return array.offset if isinstance(array, Scratch) else array.data.ptr


def prepare(chains: list[Chain]) -> Callable[[], None]:
    """A function that launches these chains. It holds their arrays, so the memory pool cannot hand them out."""
    forms = []
    values: list[Array | np.generic] = []  # in the order of the parameters that `source` declares
    blocks = 0
    chains = sorted(chains, key=lambda chain: [grid.function.__name__ for grid, _ in chain])  # fewer to compile
    for chain in chains:
        columns = chain[0].kernel.columns
        values += [np.int64(blocks), np.int64(columns)]
        for grid, args in chain:
            forms.append(Form(grid.function, grid.packed, tuple((arg.dtype, arg.ndim) for arg in args)))
            values.append(np.int64(grid.rows))
            for arg in args:
                values += [arg, *map(np.int64, shape_in_kernel(arg, grid.packed))]
        rows = max(grid.rows for grid, _ in chain)
        blocks += math.ceil(rows * columns / THREADS)
    kernel = compiled(tuple(forms), tuple(map(len, chains)))
    return partial(kernel, (blocks, 1, 1), (THREADS, 1, 1), tuple(values))


def shape_in_kernel(array: Array, packed: bool) -> tuple[int, ...]:
    if packed and array.ndim == 3:
        rows, planes, width = array.shape
        return rows, planes, width * array.itemsize // PACK_BYTES
    return array.shape


@cache
def compiled(forms: tuple[Form, ...], chain_lengths: tuple[int, ...]) -> Callable[..., None]:
    """CuPy compiles this at its first launch, and keeps the result on disk."""
    return cupy.RawKernel(source(forms, chain_lengths), "launch", OPTIONS)


def source(forms: tuple[Form, ...], chain_lengths: tuple[int, ...]) -> str:
    """The CUDA C++ of a launch. A block runs the last chain whose first block is not after it."""
    names = {form: f"form{i}" for i, form in enumerate(dict.fromkeys(forms))}
    functions = [f"namespace {name} {{\n{translated(form).code}\n}}" for form, name in names.items()]

    parameters = []
    choices = []
    branches = []
    calls = iter(enumerate(forms))
    for chain, length in enumerate(chain_lengths):
        parameters += [f"long long first_block{chain}", f"long long columns{chain}"]
        choice = f"chain = {chain}, first_block = first_block{chain}, columns = columns{chain};"
        choices.append(f"if (blockIdx.x >= first_block{chain}) {choice}")
        lines = []
        for call, form in islice(calls, length):
            declared, passed = arguments(form, f"call{call}")
            parameters += [f"long long rows{call}", *declared]
            lines.append(f"if (row < rows{call}) {names[form]}::{form.function.__name__}(row, column, {passed});")
        branches += [f"case {chain}:", *lines, "break;"]

    kernel = KERNEL.format(
        parameters=", ".join(parameters), choices="\n".join(choices), branches="\n".join(branches), threads=THREADS
    )
    return "\n".join([PRELUDE, *functions, kernel])


def arguments(form: Form, prefix: str) -> tuple[list[str], str]:
    """The launch's parameters for one call, and the C++ that passes them on to its function."""
    declared = []
    passed = []
    for i, ctype in enumerate(translated(form).types):
        name = f"{prefix}_{i}"
        if isinstance(ctype, ArrayType):
            sizes = [f"{name}_size{axis}" for axis in range(ctype.axes)]
            declared += [f"{ctype.entry}* {name}", *(f"long long {size}" for size in sizes)]
            rows, *inner = sizes
            planes, width = ["1", "1", *inner][-2:]
            passed.append(f"{{{name}, {rows}, int({planes}), int({width})}}")
        elif i < len(form.arguments):
            declared.append(f"{ctype} {name}")
            passed.append(name)
        else:
            passed.append("0")  # `zero`
    return declared, ", ".join(passed)


# `cupyx.jit` has no vector types. A complex number has the right rules for +, − and ×, so it stands in for a `Pack`.
def complex_to_pack(code: str) -> str:
    return code.replace("thrust::complex", "Pack")


class ArrayType(_cuda_types.CArray):
    """Tells `cupyx.jit` to use the prelude's `Array`. Its entries are constant unless the function writes them."""

    def __init__(self, dtype: np.dtype, axes: int, access: Access | None) -> None:
        super().__init__(dtype, axes, is_c_contiguous=True, index_32_bits=False)
        self.axes = axes
        self.entry = ("" if access is Access.WRITES_OWN else "const ") + complex_to_pack(str(self.child_type))

    def __str__(self) -> str:
        return f"Array<{self.entry}, {self.axes}>"


class Translation(NamedTuple):
    code: str  # the C++ of a function and of those that it calls
    types: list[_cuda_types.TypeBase]  # of its parameters after the row and the column


@cache
def translated(form: Form) -> Translation:
    uses = accesses(form.function)[2:]
    types = []
    for (dtype, axes), access in zip(form.arguments, uses, strict=False):
        if form.packed and axes == 3:
            dtype = np.result_type(dtype, 1j)
        types.append(ArrayType(dtype, axes, access) if axes else _cuda_types.Scalar(dtype))
    if "zero" in form.function.__annotations__:
        types.append(types[0].child_type)

    index = _cuda_types.Scalar(np.int64)
    result = _compile.transpile(form.function, ["__device__"], "cuda", [index, index, *types], _cuda_types.void)
    code = result.code.replace('#include "cupy/float16.cuh"', "")
    return Translation(complex_to_pack(code), types)
