"""The graphs that speed is measured on, and the model that every implementation trains on them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import magnet_ref as mr


class Workload(NamedTuple):
    A: sp.csr_array
    X: Any
    y: Any  # None for link prediction
    train: Any  # node indices; None for link prediction
    val: Any  # node indices, or (pairs, labels)
    hidden: int = 32
    conv: str = "magnet"
    order: int = 1
    layers: int = 2
    dtype: str = "float32"
    q: float | str = 0.15


def simple_graph(source: np.ndarray, target: np.ndarray, n: int) -> sp.csr_array:
    """A 0/1 adjacency without self-loops, which every peer reads the same way."""
    keep = source != target
    ends = source[keep].astype(np.int32), target[keep].astype(np.int32)
    A = sp.csr_array((np.ones(keep.sum(), np.float32), ends), shape=(n, n))
    A.data[:] = 1
    return A


def public(name: str) -> Workload:
    data = mr.datasets.load(name)
    A = simple_graph(*data.adjacency.nonzero(), len(data.labels))
    return Workload(A, data.features.astype(np.float32), data.labels, *data.split(0)[:2])


def ordered_dsbm() -> Workload:
    A, y = mr.dsbm(2500)
    X = np.random.default_rng(0).standard_normal((len(y), 1), np.float32)
    return Workload(A, X, y, *mr.datasets.per_class_split(y, 10, 500)[:2])


def heavy_tailed(n: int, edges: int, features: int, classes: int, hidden: int) -> Workload:
    """A generated graph with a few very large hubs, and ogbn-arxiv's shares of training and validation nodes."""
    rng = np.random.default_rng(0)
    target = rng.permutation(n)[(n * rng.random(edges) ** 3).astype(np.int64)]
    A = simple_graph(rng.integers(n, size=edges), target, n)
    y = rng.integers(classes, size=n)
    X = rng.standard_normal((n, features), np.float32)
    centres = 0.2 * rng.standard_normal((classes, features), np.float32)
    for start in range(0, n, 2**14):  # in pieces, so that making the graph is not what sets the peak memory
        X[start : start + 2**14] += centres[y[start : start + 2**14]]
    train, val, _ = np.split(rng.permutation(n), [int(0.54 * n), int(0.72 * n)])
    return Workload(A, X, y, train, val, hidden)


def write_edges(path: Path, A: sp.csr_array) -> None:
    import pyarrow.csv  # here, so that it is in no other measure of memory

    source, target = A.nonzero()
    pyarrow.csv.write_csv(pyarrow.table({"source": source, "target": target}), path)


def links(work: Workload) -> Workload:
    """Link prediction on the same graph, with `LinkPredictor`'s default shape."""
    split = mr.split_links(work.A, val=0.05, test=0)
    return work._replace(
        A=split.graph, y=None, train=None, val=split.val, conv="magnet-gcn", hidden=64, order=2, layers=1
    )


WORKLOADS = {
    "texas": lambda: public("texas"),
    "citeseer": lambda: public("citeseer"),
    "dsbm": ordered_dsbm,
    "arxiv-size": lambda: heavy_tailed(169_343, 1_166_243, 128, 40, 64),
    "patents-size": lambda: heavy_tailed(2_900_000, 14_000_000, 64, 5, 32),
    "cora_ml": lambda: public("cora_ml"),
    "squirrel": lambda: public("squirrel"),
    "medium": lambda: heavy_tailed(20_000, 150_000, 300, 10, 32),
    "dense": lambda: heavy_tailed(20_000, 600_000, 20, 10, 24),
    "cora_ml-links": lambda: links(public("cora_ml")),
    "million-links": lambda: links(heavy_tailed(150_000, 1_060_000, 64, 5, 32)),
}
MAIN = ["texas", "citeseer", "dsbm", "arxiv-size"]


def load(description: str) -> Workload:
    """A workload by name, with any changes to the model after commas: "citeseer,hidden=48,order=2"."""
    name, *changes = description.split(",")
    work = WORKLOADS[name]()
    for change in changes:
        setting, text = change.split("=")
        kind = str if text == "learn" else type(getattr(work, setting))
        work = work._replace(**{setting: kind(text)})
    return work
