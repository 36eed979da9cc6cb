"""The CuPy backend. Read its modules in this order:

- `kernels`: what one thread does in each operation.
- `backend`: which kernels an operation calls, on how many threads.
- `launch`: one CUDA kernel from one or more such calls.
- `schedule`: which calls of a recorded step may share a launch.
- `replay`: those launches repeated as a CUDA graph.
"""

from .backend import CupyBackend

__all__ = ["CupyBackend"]
