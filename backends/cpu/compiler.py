"""Compiles kernels to C functions, and keeps them in the user's cache folder.

numba's own `cache=True` writes beside the source, where the files would outlive an uninstall and leave an empty
package to be imported. It also fails on a damaged file or a full disk, when it could simply compile.
"""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import TypeAlias

import numba
import numpy as np
from numba import types
from numba.core import caching
from numba.core.base import BaseContext
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.typing import Signature

from .. import limits

Kernel: TypeAlias = Callable[..., None]
Parameters: TypeAlias = tuple[
    tuple[str, np.dtype | None], ...
]  # each name, with an array's dtype or None for an integer

COMPILING_BYTES = 7e7  # to compile a kernel: glibc maps a thread's heap 64 MiB at a time

# numba's cache watches only the file that defines a function, but kernels inline code from their neighbours.
HERE = Path(__file__).parent
SOURCES = [*sorted(HERE.glob("*.py")), *(HERE.parent / f"{name}.py" for name in ("formulas", "walks", "targets"))]
VERSION = zlib.crc32(b"".join(source.read_bytes() for source in SOURCES))

# For a function that kernels call. It becomes part of them, and is never compiled for Python.
inlined = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class OutsideThePackage(caching.CompileResultCacheImpl):
    _locator_classes = (caching.UserProvidedCacheLocator, caching.UserWideCacheLocator)  # NUMBA_CACHE_DIR, ~/.cache


class ForgivingCache(caching.FunctionCache):
    """What cannot be read is compiled again, and what cannot be written is not kept."""

    _impl_class = OutsideThePackage

    def load_overload(self, signature: Signature, context: BaseContext) -> CompileResult | None:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Signature, result: CompileResult) -> None:
        with suppress(Exception):  # saving reads the index first
            super().save_overload(signature, result)


@cache
def compiled(kernel: FunctionType, parameters: Parameters) -> CFunc:
    """`kernel` as a C function of pointers and 64-bit integers. `parameters` must follow its own, name for name."""
    names = [name for name, _ in parameters]
    if names != list(inspect.signature(kernel).parameters):
        raise TypeError(f"{kernel.__qualname__} does not take {names}")
    if len({dtype for _, dtype in parameters if dtype is not None and dtype.kind == "f"}) > 1:
        raise TypeError("the arrays of one operation must all be float32, or all be float64")

    # Variants need distinct names, since those loaded from the cache share one symbol table.
    constants = [cell.cell_contents for cell in kernel.__closure__ or ()]
    checksum = zlib.crc32(repr((constants, parameters)).encode(), VERSION)
    name = f"{kernel.__qualname__.partition('.')[0]}_{checksum:08x}"
    variant = FunctionType(kernel.__code__, kernel.__globals__, name, closure=kernel.__closure__)
    variant.__qualname__ = name

    kinds = [types.int64 if dtype is None else types.CPointer(numba.from_dtype(dtype)) for _, dtype in parameters]
    function = CFunc(variant, (kinds, types.void), locals={}, options={"error_model": "numpy"})
    with suppress(RuntimeError):  # no folder is writable
        function._cache = ForgivingCache(variant)
    limits.require_for_numba(COMPILING_BYTES)
    function.compile()
    return function
