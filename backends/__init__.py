"""The array operations under the layers. `plain` states them; `cpu` and `gpu` make them fast."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from .plain import Array, Backend, SparseMatrix, on_device, to_host

__all__ = ["NAMES", "Array", "Backend", "SparseMatrix", "get_backend", "gpu_memory", "home", "on_device", "to_host"]

NAMES = ("auto", "numpy", "numba", "cupy")


def get_backend(backend: str | Backend = "auto", threads: int | None = None) -> Backend:
    """The backend of that name; an instance is returned as it is. Only the one asked for is imported.

    "auto" is numba, and never CuPy. `threads` limits the numba backend.
    """
    if isinstance(backend, Backend):
        return backend
    if backend == "numpy":
        return Backend()
    if backend in ("auto", "numba"):
        from .cpu import NumbaBackend

        return NumbaBackend(threads)
    if backend == "cupy":
        if not find_spec("cupy"):
            raise ModuleNotFoundError(
                "backend='cupy' needs the CuPy package; pip install 'magnet-ref[cuda12]' or 'magnet-ref[cuda13]', "
                "whichever CUDA version nvidia-smi shows",
                name="cupy",
            )
        from .gpu import CupyBackend

        return CupyBackend()
    raise ValueError(f"backend must be one of {', '.join(map(repr, NAMES))} or a Backend, not {backend!r}")


def home(array: Any) -> Backend:
    """The backend where a dense or sparse array lives. Set-up works through it, and so leaves arrays where they are."""
    return get_backend("cupy" if on_device(array) else "numpy")


@contextmanager
def gpu_memory() -> Iterator[None]:
    """Give one error, with the remedy, whether it is CuPy's pool, the driver or cuBLAS that runs out of memory."""
    try:
        yield
    except Exception as error:
        if on_device(error) and re.search("out of memory|ALLOC_FAILED", str(error), re.IGNORECASE):
            raise MemoryError(
                f"the GPU has too little free memory ({error}); lower hidden, order or layers, free the GPU, "
                "or pass backend='numba'"
            ) from error
        raise
