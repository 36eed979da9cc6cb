"""The CPU time of `NodeClassifier().fit`, and its test accuracy, beside those of another checkout.

python -m benchmarks.default_fit --against ../magnet-ref-0.1.0

It uses only what version 0.1.0 has too. Set NUMBA_NUM_THREADS=1, or idle threads count as well.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import magnet_ref as mr

LARGE = 30_000


def workloads() -> Iterator[tuple[str, Any, Any, np.ndarray, np.ndarray, np.ndarray | None]]:
    """Each one's name, and A, X, y, train and val."""
    for name in ("texas", "telegram", "cora_ml", "chameleon"):
        data = mr.datasets.load(name)
        yield name, data.adjacency, data.features, data.labels, *data.split(0)[:2]
    data = mr.datasets.load("cora_ml")
    for count in (5, 60):
        train = mr.datasets.per_class_split(data.labels, count, 0).train
        yield f"cora_ml, {len(train)} labels, no val", data.adjacency, data.features, data.labels, train, None
    rng = np.random.default_rng(0)
    A, y = mr.dsbm(500, kind="noisy-cyclic")
    yield "noisy cyclic", A, rng.standard_normal((500, 1)), y, *mr.datasets.per_class_split(y, 60, 100)[:2]
    A, y = mr.dsbm(LARGE, density=20 / LARGE, between=6 / LARGE, forward=0.8)
    X = np.eye(5, 32)[y] + rng.standard_normal((LARGE, 32))
    for count, features in [(10_000, X), (10_000, None), (100, X)]:
        name = f"{LARGE:,} nodes, {count:,} labels" + ", no features" * (features is None)
        yield name, A, features, y, rng.permutation(LARGE)[:count], None


def measured() -> dict[str, tuple[float, float]]:
    """Seconds and accuracy, by workload. A short fit comes first, so that no kernel is compiled in the timed one."""
    results = {}
    for name, A, X, y, train, val in workloads():
        mr.NodeClassifier(epochs=1, progress=False).fit(A, X, y, train, val)
        start = time.process_time()
        model = mr.NodeClassifier(progress=False).fit(A, X, y, train, val)
        seconds = time.process_time() - start
        test = np.setdiff1d(np.arange(len(y)), train if val is None else np.concatenate([train, val]))
        results[name] = seconds, 100 * model.score(A, X, y, test)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="without it, the figures are printed as JSON")
    options = parser.parse_args()
    ours = measured()
    if options.against is None:
        print(json.dumps(ours))
        return
    environment = os.environ | {"PYTHONPATH": str(options.against.resolve())}
    theirs = json.loads(subprocess.check_output([sys.executable, "-P", __file__], env=environment))
    print("| Workload | Seconds | The other's | Ratio | Accuracy | The other's |", "| --- " * 6 + "|", sep="\n")
    for name, (seconds, accuracy) in ours.items():
        before, was = theirs[name]
        print(f"| {name} | {seconds:.2f} | {before:.2f} | {seconds / before:.2f} | {accuracy:.1f} | {was:.1f} |")


if __name__ == "__main__":
    main()
