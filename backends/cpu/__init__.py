"""The numba backend: `backend` plans each operation as calls of `kernels`, which `runtime` runs on several cores.

The kernels are written on the registers of `simd`, and built by `compiler`. `native` has the runtime's primitives.
"""

from .backend import NumbaBackend

__all__ = ["NumbaBackend"]
