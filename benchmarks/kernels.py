"""How near each kernel of an epoch comes to this machine's matrix-product rate or memory bandwidth.

python -m benchmarks.kernels                            the arxiv-size epoch
python -m benchmarks.kernels dense medium,hidden=24     any workloads, as for `benchmarks.epoch`
"""

import argparse
import timeit
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from magnet_ref.backends.cpu import NumbaBackend
from magnet_ref.backends.cpu.native import Pointer, nanoseconds
from magnet_ref.backends.cpu.runtime import Launch, Program
from magnet_ref.backends.recording import Call

from . import epoch, workloads

PASSES = 7
EPOCHS = 25
LEAST_SHARE = 0.01  # of the epoch, for a kernel to be listed


class Recorder(NumbaBackend):
    """Keeps the last epoch that it recorded."""

    program: Program

    def capture(self, step: Callable[[], None]) -> Program:
        program = super().capture(step)
        assert isinstance(program, Program)
        self.program = program
        return program


def fastest(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=PASSES))


def read_clock(part: int, parts: int, out: Pointer) -> None:
    out[0] = nanoseconds()


def seconds_of_calls(ops: Recorder) -> np.ndarray:
    """Each call's median time within the whole epoch, where the threads are awake and the caches as they really are."""
    calls = ops.program.calls
    clock = np.zeros((len(calls) + 1, 1), np.int64)
    first, *others = (Call(Launch(read_clock, 1, ("out",)), (reading,)) for reading in clock)
    interleaved = [first, *chain.from_iterable(zip(calls, others, strict=True))]
    program = Program(interleaved, ops.threads, repeats=True, block=ops.program.block)
    runs = []
    for _ in range(EPOCHS):
        program()
        runs.append(np.diff(clock[:, 0]))
    return np.median(runs, axis=0) / 1e9


def machine_limits(threads: int) -> tuple[float, float]:
    """NumPy's float32 operations a second in a large product, and its bytes a second read and written in a copy."""
    square = np.ones((4096, 4096), np.float32)
    product_seconds = fastest(lambda: square @ square)
    source, target = np.ones((2, threads, 2**26), np.float32)
    with ThreadPoolExecutor(threads) as pool:
        copy_seconds = fastest(lambda: list(pool.map(np.copyto, target, source)))
    return 2 * len(square) ** 3 / product_seconds, 2 * source.nbytes / copy_seconds


def work_of(call: Call) -> tuple[str, float]:
    """A call's name, and its float32 operations if it is a dense product, or else the bytes that it moves."""
    name = call.kernel.kernel.__qualname__.partition(".")[0]
    args = dict(zip(call.kernel.names, call.args, strict=True))
    if name == "gemm":
        operations = 2 * args["rows"] * args["depth"] * args["width"] * args["out"].itemsize / 4
        return "gemm, X W" if args["across"] == 1 else "gemm, XᵀG", operations
    if name == "propagate":  # the result, the matrix, and a row of X for each entry
        gathered = len(args["indices"]) * args["X"].nbytes / len(args["X"])
        return name, gathered + sum(args[array].nbytes for array in ("out", "indptr", "indices", "M"))

    arrays = {id(arg): arg for arg in call.args if hasattr(arg, "shape")}
    rewritten = {"activate": ["Z"], "adam": ["w", "m", "v"]}.get(name, [])
    if name == "total" and args["mask"] is not args["G"]:
        rewritten = ["G"]
    return name, sum(array.nbytes for array in arrays.values()) + sum(args[array].nbytes for array in rewritten)


def report(description: str, rate: float, bandwidth: float, in_detail: bool) -> None:
    ops = Recorder()
    epoch.ours(workloads.load(description), 2, ops)
    seconds: Counter[str] = Counter()
    work: Counter[str] = Counter()
    for call, taken in zip(ops.program.calls, seconds_of_calls(ops), strict=True):
        name, amount = work_of(call)
        seconds[name] += taken
        work[name] += amount

    if in_detail:
        print(f"\n| Kernel of {description} | ms | Rate | Share of the machine's |\n| --- | --- | --- | --- |")
    seconds_at_limit = 0.0
    for name, taken in seconds.most_common():
        limit, unit = (rate, "GFLOP/s") if "gemm" in name else (bandwidth, "GB/s")
        speed = work[name] / taken
        seconds_at_limit += min(work[name] / limit, taken)  # data in the cache earn no credit
        if in_detail and taken > LEAST_SHARE * seconds.total():
            print(f"| {name} | {1e3 * taken:.3g} | {speed / 1e9:.0f} {unit} | {speed / limit:.0%} |")
    title = "All, none counted above 100%" if in_detail else description
    print(f"| {title} | {1e3 * seconds.total():.3g} | | {seconds_at_limit / seconds.total():.0%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["arxiv-size"], help=", ".join(workloads.WORKLOADS))
    parser.add_argument("--totals", action="store_true", help="one line for each workload")
    args = parser.parse_args()
    rate, bandwidth = machine_limits(NumbaBackend().threads)
    print(f"NumPy multiplies at {rate / 1e9:.0f} GFLOP/s, and copies at {bandwidth / 1e9:.0f} GB/s, reads and writes.")
    for description in args.workloads:
        report(description, rate, bandwidth, in_detail=not args.totals)


if __name__ == "__main__":
    main()
