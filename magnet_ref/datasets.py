"""Public directed graphs for node classification: downloaded once, checked against a SHA-256 and never unpickled."""

import csv
import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from . import checks
from .atomic import atomic_write

__all__ = ["NAMES", "Dataset", "load", "per_class_split"]

MANIFEST = Path(__file__).with_name("datasets.tsv")  # each file's size, checksum and address
TIMEOUT = 30  # seconds that a server may stay silent
SPLITS = 10


class Split(NamedTuple):
    """Three disjoint, sorted arrays of node indices."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    """A graph as it was published, weights and self-loops included.

    Attributes
    ----------
    name, credit : str
        One of `NAMES`, and who collected and prepared the data.
    adjacency : csr_array [n, n]
        `adjacency[u, v]` is the weight of the edge u → v.
    features : float32 csr_array [n, features], or None
        None where the nodes have none.
    labels : array [n]
        Integers from 0.
    """

    name: str
    adjacency: sp.csr_array
    features: sp.csr_array | None
    labels: np.ndarray
    credit: str
    _splits: list[Split] = field(repr=False)

    def split(self, i: int = 0) -> Split:
        """Split `i` of ten: the published one if there is one, or else `per_class_split`'s with seed `i`."""
        split = self._splits[checks.integer("i", i, 0, SPLITS - 1)]
        return Split(*(part.copy() for part in split))


def load(name: str) -> Dataset:
    """A public graph with labelled nodes.

    Files are downloaded once, to `$XDG_CACHE_HOME/magnet-ref` or `~/.cache/magnet-ref`. If `MAGNET_REF_DATA` is set,
    they are read from that folder instead, and nothing is downloaded or written.

    Parameters
    ----------
    name : str
        One of `NAMES`.

    Returns
    -------
    Dataset
        The graph, its features and labels, and ten splits.

    Examples
    --------
    >>> load("texas").adjacency.shape  # doctest: +SKIP
    (183, 183)
    """
    read, credit = SOURCES[checks.choice("name", name, NAMES)]
    A, X, labels, splits = read(name)
    features = None if X is None else checks.canonical(X, np.float32)
    return Dataset(name, checks.adjacency(A), features, labels.astype(np.int64), credit, splits)


def per_class_split(
    labels: ArrayLike, train: float = 20, val: float = 500, rng: int | np.random.Generator | None = 0
) -> Split:
    """A seeded split in which the test nodes are those left over.

    Parameters
    ----------
    labels : array [n]
        Each node's class. Every value is a class.
    train : int or float
        A count of nodes from each class; or, below 1, a share of each class, rounded, and at least one node.
    val : int or float
        A count of nodes in all, drawn from the rest; or, below 1, a share of each class, rounded.
    rng : int or Generator
        Seeds the draw.

    Returns
    -------
    train, val, test : arrays
        Disjoint, sorted node indices.

    Examples
    --------
    >>> [len(part) for part in per_class_split([0] * 10 + [1] * 20, train=2, val=0.2)]
    [4, 6, 20]
    """
    labels = np.asarray(labels)
    if labels.ndim != 1 or not len(labels):
        raise ValueError(f"labels must hold one class for each node, not have shape {labels.shape}")

    # Shuffle the nodes, and give each its rank among those of its class. Every array below is in shuffled order.
    nodes = np.random.default_rng(rng).permutation(len(labels))
    _, classes, sizes = np.unique(labels[nodes], return_inverse=True, return_counts=True)
    class_starts = np.cumsum(sizes) - sizes
    rank = np.empty_like(nodes)
    rank[np.argsort(classes, kind="stable")] = np.arange(len(nodes)) - np.repeat(class_starts, sizes)

    if isinstance(train, Integral):
        train_sizes = np.full(len(sizes), checks.integer("train", train, 1, sizes.min()))
    else:
        train_sizes = np.rint(checks.number("train", train, below=1) * sizes).clip(min=1)
    in_train = rank < train_sizes[classes]

    if isinstance(val, Integral):
        before_test = np.cumsum(~in_train) <= checks.integer("val", val, 0, np.sum(~in_train))
    else:
        val_sizes = np.rint(checks.number("val", val, below=1) * sizes)
        before_test = rank < (train_sizes + val_sizes)[classes]
    in_val = ~in_train & before_test
    in_test = ~in_train & ~before_test

    if not in_test.any():
        raise ValueError(f"train={train} and val={val} leave no test nodes among {len(labels):,}; lower one of them")
    return Split(np.sort(nodes[in_train]), np.sort(nodes[in_val]), np.sort(nodes[in_test]))


class Published(NamedTuple):
    """What a dataset's files hold, before it is checked."""

    adjacency: sp.sparray
    features: sp.sparray | np.ndarray | None
    labels: np.ndarray
    splits: list[Split]


def webkb(name: str) -> Published:
    edges = np.loadtxt(fetch(f"{name}/out1_graph_edges.txt"), np.int64, skiprows=1)
    table = fetch(f"{name}/out1_node_feature_label.txt").read().replace(b"\t", b",")
    nodes = np.loadtxt(BytesIO(table), np.int64, delimiter=",", skiprows=1)  # index, features…, label
    files = [np.load(fetch(f"{name}/{name}_split_0.6_0.2_{i}.npz"), allow_pickle=False) for i in range(SPLITS)]
    splits = [from_masks(file["train_mask"], file["val_mask"], file["test_mask"]) for file in files]
    return Published(from_edges(edges, len(nodes)), nodes[:, 1:-1], nodes[:, -1], splits)


def citations(name: str) -> Published:
    file = np.load(fetch(f"{name}/{name}.npz"), allow_pickle=False)
    labels = file["labels"]
    splits = seeded_splits(labels, train=20, val=500)
    return Published(from_csr_parts(file, "adj"), from_csr_parts(file, "attr"), labels, splits)


def telegram(name: str) -> Published:
    A = sp.load_npz(fetch(f"{name}/{name}_adj.npz"))
    labels = np.load(fetch(f"{name}/{name}_labels.npy"), allow_pickle=False)
    return Published(A, None, labels, seeded_splits(labels, train=0.6, val=0.2))


def wikipedia(name: str) -> Published:
    file = np.load(fetch(f"{name}/{name}_directed.npz"), allow_pickle=False)
    labels = file["node_labels"]
    splits = list(map(from_masks, file["train_masks"], file["val_masks"], file["test_masks"]))
    return Published(from_edges(file["edges"], len(labels)), file["node_features"], labels, splits)


def email(name: str) -> Published:
    edges = np.loadtxt(fetch(f"{name}/email-Eu-core.txt"), np.int64)
    nodes = np.loadtxt(fetch(f"{name}/email-Eu-core-department-labels.txt"), np.int64)  # index, department
    labels = nodes[:, 1]
    return Published(from_edges(edges, len(labels)), None, labels, seeded_splits(labels, train=0.6, val=0.2))


WEBKB = "CMU's WebKB project, as prepared by Pei et al. (Geom-GCN, 2020)"
WIKIPEDIA = "Rozemberczki et al. (2021), as prepared by Platonov et al. (2023)"
SOURCES: dict[str, tuple[Callable[[str], Published], str]] = {  # each dataset's reader and credit
    "cornell": (webkb, WEBKB),
    "texas": (webkb, WEBKB),
    "wisconsin": (webkb, WEBKB),
    "cora_ml": (citations, "McCallum et al. (2000), as prepared by Bojchevski and Günnemann (2018)"),
    "citeseer": (citations, "Sen et al. (2008), as prepared by Bojchevski and Günnemann (2018)"),
    "telegram": (telegram, "Bovet and Grindrod (2020)"),
    "chameleon": (wikipedia, WIKIPEDIA),
    "squirrel": (wikipedia, WIKIPEDIA),
    "chameleon_filtered": (wikipedia, WIKIPEDIA),
    "email": (email, "Yin, Benson, Leskovec and Gleich (2017), from SNAP"),
}
NAMES = tuple(SOURCES)


def from_edges(edges: np.ndarray, n: int) -> sp.coo_array:
    sources, targets = edges.T
    return sp.coo_array((np.ones(len(edges)), (sources, targets)), shape=(n, n))


def from_csr_parts(file: Mapping[str, np.ndarray], matrix: str) -> sp.csr_array:
    parts = file[f"{matrix}_data"], file[f"{matrix}_indices"], file[f"{matrix}_indptr"]
    return sp.csr_array(parts, shape=tuple(file[f"{matrix}_shape"]))


def from_masks(train: np.ndarray, val: np.ndarray, test: np.ndarray) -> Split:
    return Split(np.flatnonzero(train), np.flatnonzero(val), np.flatnonzero(test))


def seeded_splits(labels: np.ndarray, train: float, val: float) -> list[Split]:
    return [per_class_split(labels, train, val, rng=i) for i in range(SPLITS)]


def fetch(file: str) -> BytesIO:
    """The content of a file in the manifest. It is checked on every read, and a damaged cache is downloaded again."""
    rows = csv.DictReader(MANIFEST.read_text("utf-8").splitlines(), delimiter="\t")
    entry = next(row for row in rows if row["file"] == file)
    folder = os.environ.get("MAGNET_REF_DATA")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "magnet-ref")
    path = Path(folder or cache, file).expanduser()
    if path.is_file() and intact(content := path.read_bytes(), entry):
        return BytesIO(content)
    if folder:
        problem = "has the wrong checksum" if path.is_file() else "is missing"
        raise OSError(f"{path} {problem}; copy it from {entry['url']}, or unset MAGNET_REF_DATA to have it downloaded")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as cached:
            content = download(entry)
            cached.write(content)
    except (OSError, ValueError) as error:
        raise OSError(
            f"could not download {entry['url']} to {path} ({error}); "
            "try again, or set MAGNET_REF_DATA to a folder that has the files"
        ) from error
    return BytesIO(content)


def download(entry: dict[str, str]) -> bytes:
    """What the entry's address holds, if that has the entry's checksum."""
    import urllib.request  # slow to import
    from http.client import HTTPException

    try:
        with urllib.request.urlopen(entry["url"], timeout=TIMEOUT) as response:
            content = response.read(int(entry["bytes"]) + 1)  # bounded, whatever the server sends
    except urllib.error.HTTPError as error:
        error.close()
        raise
    except HTTPException as error:
        raise OSError(f"broken reply: {error!r}") from error
    if not intact(content, entry):
        raise OSError(f"wrong checksum: got {len(content):,} bytes of {int(entry['bytes']):,}, cut short or altered")
    return content


def intact(content: bytes, entry: dict[str, str]) -> bool:
    return hashlib.sha256(content).hexdigest() == entry["sha256"]
