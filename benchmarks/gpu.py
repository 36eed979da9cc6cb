"""On a machine with an NVIDIA GPU: run the GPU tests and, if they pass, time the sparse product and whole epochs."""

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
REPEATS = 20


def seconds(ops: Backend, work: Callable[[], object]) -> float:
    """The median time that the device takes over `work`. The first batch compiles and captures, and is left out."""
    marks, flag = [], ops.zeros((1,), bool)
    for _ in range(6):
        for _ in range(REPEATS):
            work()
        ops.to_numpy(flag)  # waits for all that came before
        marks.append(time.perf_counter())
    return float(np.median(np.diff(marks))) / REPEATS


def sparse_product(name: str) -> str:
    """A table row for M X on a workload, beside a plain copy on the same device."""
    ops, work, rng = get_backend("cupy"), workloads.load(name), np.random.default_rng(0)
    n, source = work.A.shape[0], ops.asarray(rng.random(2**28, np.float32))
    target = ops.empty(source.shape, source.dtype)
    bandwidth = 2 * source.nbytes / seconds(ops, lambda: ops.write(target, source))

    M = Blocks(ops, mr.propagation_matrix(work.A, work.conv, work.q), np.float32)[n, n]
    X = ops.asarray(rng.standard_normal((n, 2, work.hidden), np.float32))
    taken = seconds(ops, ops.capture(lambda: ops.propagate(M, X)))
    once = M.data.nbytes + M.indices.nbytes + M.indptr.nbytes + X.nbytes  # the matrix and the result
    shares = [(once + read) / taken / bandwidth for read in (X.nbytes, M.nnz * X[0].nbytes)]
    return f"| {name} | {1e3 * taken:.2f} | {bandwidth / 1e9:,.0f} | {shares[0]:.0%} | {shares[1]:.0%} |"


def python(*arguments: str) -> None:
    if status := subprocess.run([sys.executable, "-m", *arguments], check=False).returncode:
        sys.exit(status)


def main() -> None:
    python("pytest", "--gpu", "-q", "-k", "cupy or gpu", "proofs_tests")
    print("\n| Sparse product | ms | A copy, GB/s | Share of that, reading X once | Reading a row for each entry |")
    print("| --- " * 5 + "|", *(epoch.isolated(sparse_product, name) for name in LARGE), "", sep="\n", flush=True)
    python("benchmarks.epoch", *workloads.MAIN, LARGE[-1], "--device", "cuda", "--peers", "tuned", "--rounds", "1")


if __name__ == "__main__":
    main()
