"""Seconds for each thing that a user waits for, on a small and a large input, beside its peer where there is one.

python -m benchmarks.jobs                  everything
python -m benchmarks.jobs recommend        the rows that have this in their name

Small is Chameleon (2,277 nodes, 36,000 edges). Large is generated (100,000 nodes, a million edges, 50 features).
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.sparse.linalg import eigsh
from torch_geometric.data import Data
from torch_geometric.nn import LabelPropagation
from torch_geometric.utils import to_undirected
from torch_geometric_signed_directed.nn.directed import MagNetConv
from torch_geometric_signed_directed.utils import get_magnetic_Laplacian, link_class_split

import magnet_ref as mr

from . import epoch, torch_peers, workloads
from .workloads import Workload

Call = Callable[[], object]

EPOCHS = 100
SOURCES = 2000
ENOUGH_SECONDS = 2  # a call is repeated until it has taken this long


class Job(NamedTuple):
    name: str
    ours: Call
    peer: str = ""
    theirs: Call | None = None


def seconds(call: Call, runs: int = 5) -> float:
    """The least of a few runs."""
    times: list[float] = []
    while len(times) < runs and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments: object, **environment: str) -> Call:
    line = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(line, env=os.environ | environment, check=True, capture_output=True)


def edge_index(work: Workload) -> torch.Tensor:
    return torch.tensor(np.array(work.A.nonzero(), np.int64))


def node_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    A, X, y, train, val, *_ = work

    def spread() -> torch.Tensor:
        return LabelPropagation(50, 0.5)(torch.tensor(y), to_undirected(edge_index(work)), torch.tensor(train))

    @cache
    def default() -> mr.NodeClassifier:
        return mr.NodeClassifier().fit(A, X, y, train, val)

    def fit_default() -> None:
        default.cache_clear()
        default()

    single = epoch.ours(work, 1)
    yield Job(
        f"One network, {EPOCHS} epochs",
        lambda: epoch.ours(work, EPOCHS),
        "`tuned` PyTorch",
        lambda: torch_peers.run("tuned", work, EPOCHS, "cpu"),
    )
    yield Job("The same, learning q", lambda: epoch.ours(work._replace(q="learn"), EPOCHS))
    yield Job(
        "Its set-up and one epoch",
        lambda: epoch.ours(work, 1),
        "`tuned` PyTorch",
        lambda: torch_peers.run("tuned", work, 1, "cpu"),
    )
    yield Job("Its `predict`", lambda: single.predict(A, X))
    yield Job("Default node `fit`", fit_default, "PyG's label propagation", spread)
    yield Job("Its `predict`, blended", lambda: default().predict(A, X))
    yield Job("`save` and `load`", lambda: (default().save(folder / "saved.npz"), mr.load(folder / "saved.npz")))
    yield Job("`tune`, 2 trials", lambda: mr.tune(mr.NodeClassifier(), A, X, y, train, val, trials=2))


def link_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    A, X, *_ = work
    graph = Data(edge_index=edge_index(work), edge_weight=torch.ones(A.nnz), num_nodes=A.shape[0])
    pairs = np.random.default_rng(0).integers(A.shape[0], size=(SOURCES, 2))

    @cache
    def default() -> mr.LinkPredictor:
        return mr.LinkPredictor().fit(A, X)

    def fit_default() -> None:
        default.cache_clear()
        default()

    def common_neighbours() -> list[np.ndarray]:
        S = (A + A.T).tocsr()
        counts = S[:SOURCES] @ S
        return [np.argpartition(-counts[start : start + 100].toarray(), 10)[:, :10] for start in range(0, SOURCES, 100)]

    yield Job(
        "`split_links`", lambda: mr.split_links(A), "PyGSD", lambda: link_class_split(graph, splits=1, task="existence")
    )
    yield Job("Default link `fit`", fit_default)
    yield Job(
        f"`recommend`, {SOURCES:,} sources",
        lambda: default().recommend(A, X, range(SOURCES)),
        "Common neighbours",
        common_neighbours,
    )
    yield Job(f"`predict_proba`, {SOURCES:,} pairs", lambda: default().predict_proba(A, X, pairs))


def matrix_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    A = work.A
    edges = edge_index(work)
    M = mr.propagation_matrix(A)
    Z = np.random.default_rng(0).standard_normal((A.shape[0], 64), np.float32).view(np.complex64)
    W = np.ones((2, 32, 32), np.float32)
    layer = MagNetConv(32, 32, 1, 0.25, False, cached=True)
    planes = [torch.tensor(plane, requires_grad=True) for plane in (Z.real, Z.imag)]
    path = folder / "edges.csv"

    def read_with_pandas() -> object:
        return pd.factorize(pd.read_csv(path, dtype=str).to_numpy().ravel())

    yield Job("`read_graph`", lambda: mr.read_graph(path), "pandas, factorize", read_with_pandas)
    yield Job(
        "`magnetic_laplacian`", lambda: mr.magnetic_laplacian(A, 0.25), "PyGSD", lambda: get_magnetic_Laplacian(edges)
    )
    yield Job(
        "`chebyshev_conv` and back",
        lambda: mr.chebyshev_conv(M, Z, W)[1](Z),
        "PyGSD",
        lambda: sum(layer(*planes, edges)).sum().backward(),
    )
    yield Job("`complex_relu` and back", lambda: mr.complex_relu(Z)[1](Z))
    yield Job(
        "`spectrum`, k = 6",
        lambda: mr.spectrum(A, 0.25, 6),
        "`eigsh`",
        lambda: eigsh(mr.magnetic_laplacian(A, 0.25), 6, which="SA"),
    )
    yield Job("`cluster`", lambda: mr.cluster(A))


def command_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    edges, labels, model, out = (folder / name for name in ("edges.csv", "labels.csv", "model.npz", "out.csv"))
    pd.DataFrame({"node": work.train, "label": work.y[work.train]}).to_csv(labels, index=False)
    arguments = {
        "info": [edges],
        "nodes": [edges, "--labels", labels, "--out", out, "--save", model],
        "predict": [model, edges, "--out", out],
        "links": [edges, "--out", out, "--from", *work.A.nonzero()[0][:1000:10]],
        "clusters": [edges, "--out", out],
        "spectrum": [edges, "--out", out],
    }
    for name, rest in arguments.items():
        yield Job(f"`magnet-ref {name}`", python("-m", "magnet_ref", name, *rest))


def jobs(work: Workload, folder: Path) -> Iterator[Job]:
    workloads.write_edges(folder / "edges.csv", work.A)
    for group in (node_jobs, link_jobs, matrix_jobs, command_jobs):
        yield from group(work, folder)


def start_up(folder: str) -> None:
    demo = python("-m", "magnet_ref", "demo", NUMBA_CACHE_DIR=folder)
    check = python("-c", "import magnet_ref as mr; mr.crosscheck.laplacian(mr.magnetic_laplacian)")
    print(f"\n`import magnet_ref`, with Python's own start: {seconds(python('-c', 'import magnet_ref')):.2f} s")
    print(f"That, and a cross-check: {seconds(check):.2f} s")
    print(f"The demo: {seconds(demo, 1):.1f} s the first time, and {seconds(demo):.1f} s afterwards")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", default=[""], help="parts of rows' names, or start-up")
    wanted = parser.parse_args().only
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small_jobs = jobs(workloads.public("chameleon"), Path(first))
        large_jobs = jobs(workloads.heavy_tailed(100_000, 1_000_000, 50, 7, 32), Path(second))
        print("| Job | Small, s | Large, s | Peer | Small, s | Large, s |\n" + "| --- " * 6 + "|")
        for small, large in zip(small_jobs, large_jobs, strict=True):
            if any(part in small.name for part in wanted):
                small.ours()  # compiles the kernels
                calls = small.ours, large.ours, small.theirs, large.theirs
                cells = [f"{float(f'{seconds(call):.2g}'):g}" if call else "" for call in calls]
                print("| " + " | ".join([small.name, *cells[:2], small.peer, *cells[2:]]) + " |", flush=True)
        if any(part in "start-up" for part in wanted):
            start_up(first)


if __name__ == "__main__":
    main()
