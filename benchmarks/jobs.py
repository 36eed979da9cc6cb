"""Seconds for each thing that a user waits for, on a small and a large input, beside its peer.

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
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric_signed_directed.nn.directed import MagNetConv, complex_relu_layer
from torch_geometric_signed_directed.utils import get_magnetic_Laplacian, link_class_split

import magnet_ref as mr
from magnet_ref import files
from magnet_ref.models.features import as_dense

from . import epoch, job_peers, torch_peers, workloads
from .workloads import Workload

Call = Callable[[], object]

EPOCHS = 100
FEW_EPOCHS = 20
LINK_EPOCHS = 5
CHARGES = (0.05, 0.1, 0.15, 0.25)
SOURCES = 2000
ENOUGH_SECONDS = 2  # a call is repeated until it has taken this long

TUNED = "`tuned` PyTorch"
SPREAD = "PyG's label propagation"
COMMON = "common neighbours"
LOUVAIN = "igraph's Louvain"


class Job(NamedTuple):
    name: str
    ours: Call
    peer: str
    theirs: Call


@cache
def seconds(call: Call, runs: int = 5) -> float:
    """The least of a few runs. A peer that serves two rows is timed once."""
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

    @cache
    def default() -> mr.NodeClassifier:
        return mr.NodeClassifier().fit(A, X, y, train, val)

    def fit_default() -> None:
        default.cache_clear()
        default()

    def save_and_load() -> object:
        default().save(folder / "saved.npz")
        return mr.load(folder / "saved.npz")

    def save_and_load_weights() -> object:
        torch.save({name: torch.tensor(array) for name, array in default().weights_.items()}, folder / "saved.pt")
        return torch.load(folder / "saved.pt")

    def tune() -> object:
        model = mr.NodeClassifier("magnet", epochs=FEW_EPOCHS, patience=None, blend=False)
        return mr.tune(model, A, X, y, train, val, space={"q": CHARGES})

    def try_each() -> object:
        return min(CHARGES, key=lambda q: torch_peers.run("tuned", work._replace(q=q), FEW_EPOCHS, "cpu")[1])

    single = epoch.ours(work, 1)
    tuned = partial(torch_peers.run, "tuned", work, device="cpu")
    tuned_in_full = partial(tuned, EPOCHS)
    forward = partial(torch_peers.predict, work)
    yield Job(f"One network, {EPOCHS} epochs", partial(epoch.ours, work, EPOCHS), TUNED, tuned_in_full)
    yield Job(
        "The same, learning q",
        partial(epoch.ours, work._replace(q="learn"), EPOCHS),
        f"{TUNED}, q fixed",
        tuned_in_full,
    )
    yield Job("Its set-up and one epoch", partial(epoch.ours, work, 1), TUNED, partial(tuned, 1))
    yield Job("Its `predict`", partial(single.predict, A, X), TUNED, forward)
    yield Job("Default node `fit`", fit_default, SPREAD, partial(job_peers.label_propagation, A, y, train))
    yield Job("Its `predict`, blended", lambda: default().predict(A, X), f"{TUNED}, one network", forward)
    yield Job("Its `save` and `load`", save_and_load, "`torch.save`, one network", save_and_load_weights)
    yield Job(f"`tune` over {len(CHARGES)} q, {FEW_EPOCHS} epochs", tune, f"A loop over {TUNED}", try_each)


def link_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    A, X, *_ = work
    graph = Data(edge_index=edge_index(work), edge_weight=torch.ones(A.nnz), num_nodes=A.shape[0])
    pairs = np.random.default_rng(0).integers(A.shape[0], size=(SOURCES, 2))
    linked = workloads.links(work)

    @cache
    def default() -> mr.LinkPredictor:
        return mr.LinkPredictor().fit(A, X)

    def fit_default() -> None:
        default.cache_clear()
        default()

    yield Job(
        "`split_links`", lambda: mr.split_links(A), "PyGSD", lambda: link_class_split(graph, splits=1, task="existence")
    )
    yield Job(
        f"One link network, {LINK_EPOCHS} epochs",
        lambda: epoch.ours(linked, LINK_EPOCHS),
        TUNED,
        lambda: torch_peers.run("tuned", linked, LINK_EPOCHS, "cpu"),
    )
    yield Job("Default link `fit`", fit_default, f"`svds`, rank {job_peers.RANK}", lambda: job_peers.low_rank(A))
    yield Job(
        f"`recommend`, {SOURCES:,} sources",
        lambda: default().recommend(A, X, range(SOURCES)),
        COMMON,
        lambda: job_peers.most_common_neighbours(A, SOURCES),
    )
    yield Job(
        f"`predict_proba`, {SOURCES:,} pairs",
        lambda: default().predict_proba(A, X, pairs),
        COMMON,
        lambda: job_peers.common_neighbours(A, pairs),
    )


def file_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    edges, features, out = (folder / name for name in ("edges.csv", "features.csv", "out.csv"))
    pd.DataFrame(as_dense(work.X)).add_prefix("x").to_csv(features, index_label="node")
    ends = pd.read_csv(edges, dtype=str)

    def read_with_pandas() -> object:
        return pd.factorize(pd.read_csv(edges, dtype=str).to_numpy().ravel())

    yield Job("`read_graph`", partial(mr.read_graph, edges), "pandas, factorize", read_with_pandas)
    yield Job("`read_features`", partial(files.read_features, features), "pandas", partial(pd.read_csv, features))
    write = partial(files.write_table, out, list(ends), list(ends.to_numpy().T))
    yield Job("`write_table`, the edges", write, "pandas", partial(ends.to_csv, out, index=False))


def matrix_jobs(work: Workload, folder: Path) -> Iterator[Job]:
    A = work.A
    edges = edge_index(work)
    M = mr.propagation_matrix(A)
    Z = np.random.default_rng(0).standard_normal((A.shape[0], 64), np.float32).view(np.complex64)
    W = np.ones((2, 32, 32), np.float32)
    layer = MagNetConv(32, 32, 1, 0.25, False, cached=True)
    planes = [torch.tensor(plane, requires_grad=True) for plane in (Z.real, Z.imag)]
    yield Job(
        "`magnetic_laplacian`", lambda: mr.magnetic_laplacian(A, 0.25), "PyGSD", lambda: get_magnetic_Laplacian(edges)
    )
    yield Job(
        "`chebyshev_conv` and back",
        lambda: mr.chebyshev_conv(M, Z, W)[1](Z),
        "PyGSD",
        lambda: sum(layer(*planes, edges)).sum().backward(),
    )
    yield Job(
        "`complex_relu` and back",
        lambda: mr.complex_relu(Z)[1](Z),
        "PyGSD",
        lambda: sum(complex_relu_layer()(*planes)).sum().backward(),
    )
    yield Job(
        "`spectrum`, k = 6",
        lambda: mr.spectrum(A, 0.25, 6),
        "`eigsh`",
        lambda: job_peers.lowest_eigenvectors(A.astype(float)),
    )
    yield Job("`cluster`", lambda: mr.cluster(A), LOUVAIN, lambda: job_peers.louvain(A))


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
    peers = ["SciPy", SPREAD, SPREAD, COMMON, LOUVAIN, "`eigsh`"]
    for (name, rest), peer in zip(arguments.items(), peers, strict=True):
        script = python("-m", "benchmarks.job_peers", name, folder)
        yield Job(f"`magnet-ref {name}`", python("-m", "magnet_ref", name, *rest), f"A script: {peer}", script)


def jobs(work: Workload, folder: Path) -> Iterator[Job]:
    workloads.write_edges(folder / "edges.csv", work.A)
    for group in (node_jobs, link_jobs, file_jobs, matrix_jobs, command_jobs):
        yield from group(work, folder)


def start_up(folder: str) -> None:
    demo = python("-m", "magnet_ref", "demo", NUMBA_CACHE_DIR=folder)
    check = python("-c", "import magnet_ref as mr; mr.crosscheck.laplacian(mr.magnetic_laplacian)")
    print(f"\n`import magnet_ref`, with Python's own start: {seconds(python('-c', 'import magnet_ref')):.2f} s")
    print(f"That, and a cross-check: {seconds(check):.2f} s")
    print(f"The demo: {seconds(demo, runs=1):.1f} s the first time, and {seconds(demo):.1f} s afterwards")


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
                cells = [f"{float(f'{seconds(call):.2g}'):g}" for call in calls]
                print("| " + " | ".join([small.name, *cells[:2], small.peer, *cells[2:]]) + " |", flush=True)
        if any(part in "start-up" for part in wanted):
            start_up(first)


if __name__ == "__main__":
    main()
