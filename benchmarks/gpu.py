"""On a machine with an NVIDIA GPU: run the GPU tests and, if they pass, time the sparse product and whole epochs.

`benchmarks.gpu_counts` has what can be measured without one.
"""

import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import magnet_ref as mr
from magnet_ref.backends import Backend, get_backend
from magnet_ref.nn.blocks import Blocks

from . import epoch, workloads

LARGE = ["arxiv-size", "patents-size"]
BATCHES = 6
REPEATS = 20  # in a batch
COPIED = 2**28  # float32 entries: a gibibyte, far more than any cache holds
EPOCHS = 100


def seconds(ops: Backend, work: Callable[[], object]) -> float:
    """The median time that the device takes over `work`. The first batch compiles and captures, and is left out."""
    flag = ops.zeros((1,), bool)
    marks = []
    for _ in range(BATCHES):
        for _ in range(REPEATS):
            work()
        ops.to_numpy(flag)  # waits for all that came before
        marks.append(time.perf_counter())
    return float(np.median(np.diff(marks))) / REPEATS


def sparse_product(name: str) -> str:
    """A table row for M X on a workload, beside a plain copy on the same device."""
    ops = get_backend("cupy")
    rng = np.random.default_rng(0)
    source = ops.asarray(rng.random(COPIED, np.float32))
    target = ops.empty(source.shape, source.dtype)
    bandwidth = 2 * source.nbytes / seconds(ops, lambda: ops.write(target, source))

    work = workloads.load(name)
    n = work.A.shape[0]
    M = Blocks(ops, mr.propagation_matrix(work.A, work.conv, work.q), np.float32)[n, n]
    X = ops.asarray(rng.standard_normal((n, 2, work.hidden), np.float32))
    taken = seconds(ops, ops.capture(lambda: ops.propagate(M, X)))
    once = M.data.nbytes + M.indices.nbytes + M.indptr.nbytes + X.nbytes  # the matrix and the result
    shares = [(once + read) / taken / bandwidth for read in (X.nbytes, M.nnz * X[0].nbytes)]
    return f"| {name} | {1e3 * taken:.2f} | {bandwidth / 1e9:,.0f} | {shares[0]:.0%} | {shares[1]:.0%} |"


def our_epoch(name: str) -> tuple[float, int]:
    """The median seconds of an epoch, and the bytes in CuPy's pool afterwards."""
    import cupy

    model = epoch.ours(workloads.load(name), EPOCHS, "cupy")
    return float(np.median(np.diff(model.history_.seconds))), cupy.get_default_memory_pool().total_bytes()


def graphed_epoch(name: str) -> tuple[float, int]:
    """The same for `tuned` PyTorch as a CUDA graph, with the most bytes that its tensors took."""
    import torch

    from . import torch_peers

    times, _ = torch_peers.run("tuned", workloads.load(name), EPOCHS, "cuda", graph=True)
    return float(np.median(times[1:])), torch.cuda.max_memory_allocated()


def epochs(name: str) -> str:
    """A table row for an epoch beside PyTorch, each in a process of its own."""
    ours, our_bytes = epoch.isolated(our_epoch, name)
    theirs, their_bytes = epoch.isolated(graphed_epoch, name)
    times = f"{1e3 * ours:#.3g} | {1e3 * theirs:#.3g} | {theirs / ours:.1f}x"
    return f"| {name} | {times} | {our_bytes / 1e6:,.0f} | {their_bytes / 1e6:,.0f} |"


def main() -> None:
    tests = [sys.executable, "-m", "pytest", "--gpu", "-q", "-k", "cupy or gpu", "proofs_tests"]
    if status := subprocess.run(tests, check=False).returncode:
        sys.exit(status)

    print("\n| Sparse product | ms | A copy, GB/s | Share of that, reading X once | Reading a row for each entry |")
    print("| --- " * 5 + "|")
    for name in LARGE:
        print(epoch.isolated(sparse_product, name), flush=True)

    print("\n| Workload | Ours, ms | PyTorch as a CUDA graph, ms | Our lead | Ours, MB | PyTorch, MB |")
    print("| --- " * 6 + "|")
    for name in [*workloads.MAIN, "patents-size"]:
        print(epochs(name), flush=True)


if __name__ == "__main__":
    main()
