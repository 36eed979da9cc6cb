"""What can be measured of the GPU backend without a GPU: launches, waits, bytes and the time to compile.

python -m benchmarks.gpu_counts                     an epoch of the main workloads, and the kernels of default fits
python -m benchmarks.gpu_counts patents-size        an epoch of any workloads

Fits run on the tests' stand-in for CuPy, which counts kernels and does not run them. It needs the `dev` extra.
"""

import argparse
import copy
import gc
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import magnet_ref as mr
from magnet_ref.backends.gpu import replay

from . import epoch, workloads

sys.path.append(str(Path(__file__).parents[1] / "proofs_tests" / "backends"))
import fake_cupy
import fake_gpu

EPOCHS = 4  # the first ones compile and capture


def bytes_on_device() -> int:
    """The memory behind all the stand-in's arrays and sparse matrices that are still in use."""
    gc.collect()
    arrays = []
    for value in gc.get_objects():
        if type(value) is fake_cupy.ndarray:
            arrays.append(value.host)
        elif type(value) is fake_cupy.Sparse and value.format == "csr":
            arrays += [value.host.data, value.host.indices, value.host.indptr]
    owners = [array if array.base is None else array.base for array in arrays]
    return sum({id(owner): np.asarray(owner).nbytes for owner in owners}.values())


def count_epoch(description: str) -> str:
    """A table row for what the last epoch of a short fit asks of the device, from one replay to the next."""
    states = []
    memory = []
    run_replay = replay.Replay.__call__

    def watched(self: replay.Replay) -> None:
        states.append(copy.deepcopy(fake_cupy.state))
        if len(states) == EPOCHS:
            memory.extend([self.block.nbytes, bytes_on_device()])
        run_replay(self)

    with pytest.MonkeyPatch.context() as patch:
        fake_gpu.install(patch, execute=False)
        patch.setattr(replay.Replay, "__call__", watched)
        epoch.ours(workloads.load(description), EPOCHS, "cupy")
    before, after = states[-2:]
    counts = [
        after.launches - before.launches,
        after.graph_launches - before.graph_launches,
        after.routines - before.routines,
        after.uploads - before.uploads,
        len(after.downloads) - len(before.downloads),
    ]
    return row(description, *counts, *(f"{size / 1e6:,.1f}" for size in memory))


def time_compiling(name: str, fit: Callable[[], object]) -> str:
    """A table row for the processor time that NVRTC takes over the kernels of a fit, with nothing cached."""
    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):  # no kernel runs, so every result is 0
        sources = fake_gpu.install(patch, execute=False)
        fit()
    start = time.process_time()
    for source in sources:
        fake_gpu.compile_for_h100(source)
    return row(name, len(sources), f"{time.process_time() - start:.1f}")


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*names: str) -> str:
    return row(*names) + "\n" + row(*["---"] * len(names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=", ".join(workloads.WORKLOADS))
    names = parser.parse_args().workloads

    counted = ["Launches", "CUDA graphs", "CuPy calls", "Uploads", "Waits", "Scratch, MB", "All arrays, MB"]
    print(header("An epoch", *counted))
    for name in names or [*workloads.MAIN, "cora_ml-links"]:
        print(count_epoch(name), flush=True)
    if names:
        return

    print("\n" + header("A first fit", "Kernels", "NVRTC, s"))
    work = workloads.load("texas")
    nodes = mr.NodeClassifier(backend="cupy", epochs=EPOCHS)
    links = mr.LinkPredictor(backend="cupy", epochs=EPOCHS)
    print(time_compiling("texas, one network", lambda: epoch.ours(work, EPOCHS, "cupy")), flush=True)
    print(time_compiling("texas, default node fit", lambda: nodes.fit(work.A, work.X, work.y)), flush=True)
    print(time_compiling("texas, default link fit", lambda: links.fit(work.A, work.X)))


if __name__ == "__main__":
    main()
