"""Time an epoch beside the PyTorch peers, each run in a process of its own, and report peak memory.

python -m benchmarks.epoch                          the four main workloads, beside both peers
python -m benchmarks.epoch --variants               other widths, orders, depths, precisions, layers and tasks
python -m benchmarks.epoch citeseer,hidden=48       any workload, with changes to the model
python -m benchmarks.epoch cora_ml cora_ml,q=learn --peers      a learned q beside a fixed one
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean
from typing import Any

import numpy as np

import magnet_ref as mr

from . import workloads

CHANGES = ["hidden=24", "hidden=48", "hidden=256", "order=2", "order=3", "layers=3", "dtype=float64"]
CHANGES += [f"conv={conv}" for conv in ("magnet-gcn", "chebnet", "gcn", "digcn")]
VARIANTS = [name + change for name in ("cora_ml", "medium") for change in ["", *(f",{c}" for c in CHANGES)]]
VARIANTS += ["squirrel", "dense", "cora_ml-links", "million-links"]

# How many epochs to time, by the nodes times the width.
EPOCHS = {"cpu": [(2e5, 300), (4e6, 30), (2e7, 8), (np.inf, 4)], "cuda": [(2e7, 300), (np.inf, 4)]}
PYGSD_SLOWNESS = 30


def ours(work: workloads.Workload, epochs: int, backend: Any = "numba") -> mr.NodeClassifier | mr.LinkPredictor:
    """The workload's model, fitted through the public interface."""
    settings = {name: getattr(work, name) for name in ("conv", "q", "order", "layers", "hidden", "dtype")}
    settings |= {"epochs": epochs, "patience": None, "scaling": False, "backend": backend, "progress": False}
    if work.y is None:
        return mr.LinkPredictor(head="hermitian", weight_decay=0, **settings).fit(work.A, work.X, val=work.val)
    return mr.NodeClassifier(weight_decay=5e-4, **settings).fit(work.A, work.X, work.y, work.train, work.val)


def measure(who: str, description: str, device: str) -> tuple[float, float]:
    """The median milliseconds an epoch, without the first, and the process's peak resident megabytes."""
    work = workloads.load(description)
    size = work.A.shape[0] * work.hidden * (PYGSD_SLOWNESS if who == "pygsd" else 1)
    epochs = next(count for below, count in EPOCHS[device] if size < below)
    if who == "ours":
        seconds = np.diff(ours(work, epochs, "cupy" if device == "cuda" else "numba").history_.seconds)
    else:
        from . import torch_peers

        seconds = np.array(torch_peers.run(who, work, epochs, device)[0][1:])
    return 1e3 * float(np.median(seconds)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def isolated(function: Any, *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=", ".join(workloads.WORKLOADS))
    parser.add_argument("--variants", action="store_true")
    parser.add_argument("--peers", nargs="*", choices=["tuned", "pygsd"])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=3, help="the fastest of this many runs counts; PyGSD runs once")
    args = parser.parse_args()
    names = args.workloads or (VARIANTS if args.variants else workloads.MAIN)
    peers = args.peers if args.peers is not None else ["tuned", "pygsd"] if names == workloads.MAIN else ["tuned"]
    header = ["Workload", "Ours, ms", "MB", *(cell for peer in peers for cell in (f"{peer}, ms", "MB", "Our lead"))]
    print("| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    leads: dict[str, list[float]] = {peer: [] for peer in peers}
    for name in names:
        runs: dict[str, list[tuple[float, float]]] = {who: [] for who in ["ours", *peers]}
        for repeat in range(args.rounds):
            for who in runs:
                if who != "pygsd" or not repeat:
                    runs[who].append(isolated(measure, who, name, args.device))
        cells = [name]
        for who, results in runs.items():
            ms, megabytes = np.min(results, axis=0)
            cells += [f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}", f"{megabytes:,.0f}"]
            if who != "ours":
                leads[who].append(ms / min(runs["ours"])[0])
                cells.append(f"{leads[who][-1]:.1f}x")
        print("| " + " | ".join(cells) + " |", flush=True)
    for peer, ratios in leads.items():
        print(f"\nGeometric mean of the lead over {peer}: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
