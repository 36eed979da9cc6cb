"""The array operations under the layers. `plain` states them; `cpu` and `gpu` make them fast."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp

from . import limits
from .plain import Array, Backend, SparseMatrix, on_device, to_host
from .targets import PairNetwork, TargetScorer
from .walks import Walker

__all__ = [
    "NAMES",
    "Array",
    "Backend",
    "SparseMatrix",
    "get_backend",
    "get_target_scorer",
    "get_walker",
    "gpu_memory",
    "home",
    "on_device",
    "to_host",
]

NAMES = ("auto", "numpy", "numba", "cupy")
LOADING_BYTES = 3e8  # to load numba and compile a first kernel


def get_backend(backend: str | Backend = "auto", threads: int | None = None) -> Backend:
    """The backend of that name. Only the one asked for is imported.

    Parameters
    ----------
    backend : {"auto", "numpy", "numba", "cupy"} or Backend
        "auto" is numba, and never CuPy. Under `NUMBA_DISABLE_JIT`, numba is NumPy. An instance is returned as it is.
    threads : int, optional
        For numba. By default, as many as the system, `OMP_NUM_THREADS` and numba's own setting allow.

    Returns
    -------
    Backend

    Examples
    --------
    >>> get_backend("numpy").zeros((2,), "float32")
    array([0., 0.], dtype=float32)
    """
    if isinstance(backend, Backend):
        return backend
    if backend == "numpy":
        return Backend()
    if backend in ("auto", "numba"):
        return numba_backend(threads)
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


def numba_backend(threads: int | None) -> Backend:
    if "numba" not in sys.modules:
        limits.require_for_numba(LOADING_BYTES)
    from numba import config

    if config.DISABLE_JIT:
        return Backend()
    from .cpu import NumbaBackend

    return NumbaBackend(threads)


def get_walker(ops: Backend, links: sp.csr_array, dtype: np.dtype) -> Walker:
    """What counts walks on `links` for a CPU backend: numba's kernels, or else SciPy."""
    if not ops.is_numba:
        return Walker(links, dtype)
    from .cpu.walks import NumbaWalker

    return NumbaWalker(links, dtype, ops.threads)


def get_target_scorer(
    ops: Backend, walker: Walker, steps: np.ndarray, tolerance: float, network: PairNetwork
) -> TargetScorer:
    """What scores every target of some sources on `ops`. For a CPU backend, `walker` is from `get_walker`."""
    if not ops.is_numba:
        return TargetScorer(ops, walker, steps, tolerance, network)
    from .cpu.targets import NumbaTargetScorer
    from .cpu.walks import NumbaWalker

    assert isinstance(walker, NumbaWalker)
    return NumbaTargetScorer(walker, steps, tolerance, network)


def home(array: object) -> Backend:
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
