"""Structure with no labels: how well and how fast `cluster` finds it, and the speed of `positional_encodings`.

planted     the adjusted Rand index on PyGSD's DSBM generator, beside DIGRAC's (needs PyGSD)
real        the same against the known classes of real graphs, beside two undirected methods
million     seconds and peak memory for a million edges
encodings   seconds for 10,000 small graphs at ten q, beside a loop over `numpy.linalg.eigh`
"""

import argparse
import random
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import scipy.sparse as sp
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score

import magnet_ref as mr
from magnet_ref.graphs.extremes import main_component

from . import workloads

SEEDS = range(10)
NOISES = (0, 0.1, 0.2, 0.3)
# For each meta-graph: its nodes, its density, and DIGRAC's index at each noise, as read off that paper's poster.
FAMILIES = {"cyclic": (5000, 0.01, (0.87, 0.71, 0.43, 0.02)), "complete": (1000, 0.1, (0.99, 0.93, 0.83, 0.38))}
Labelled = tuple[sp.csr_array, np.ndarray]


def table(*header: str) -> None:
    row(*header)
    row(*["---"] * len(header))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def generated(family: str, noise: float, seed: int, cache: Path | None) -> Labelled:
    """Five clusters, one of them ambient, with a size ratio of 1.5. The generator is slow, so graphs can be kept."""
    file = cache / f"{family}-{noise}-{seed}.npz" if cache else None
    if file and file.exists():
        with np.load(file) as kept:
            return workloads.simple_graph(*kept["ends"], len(kept["y"])), kept["y"]

    from torch_geometric_signed_directed.data import DSBM
    from torch_geometric_signed_directed.utils import meta_graph_generation

    np.random.seed(seed)  # noqa: NPY002, as PyGSD draws from both global generators
    random.seed(seed)
    nodes, density, _ = FAMILIES[family]
    A, y = DSBM(nodes, 5, density, meta_graph_generation(family, 5, noise, ambient=True), size_ratio=1.5)
    if file:
        np.savez(file, ends=A.nonzero(), y=y)
    return workloads.simple_graph(*A.nonzero(), nodes), y


def scores(A: sp.csr_array, y: np.ndarray, seed: int = 0) -> tuple[float, float, int]:
    """The index when told k, the index when not, and the k that was then chosen."""
    told = mr.cluster(A, len(set(y)), seed)
    untold = mr.cluster(A, None, seed)
    return adjusted_rand_score(y, told), adjusted_rand_score(y, untold), untold.max() + 1


def span(counts: np.ndarray) -> str:
    return " to ".join(f"{count:.0f}" for count in sorted({counts.min(), counts.max()}))


def planted(args: argparse.Namespace) -> None:
    table("Meta-graph", "Noise", "DIGRAC", "Ours, given k", "Ours, choosing k", "k chosen")
    leads = []
    for family, (_, _, published) in FAMILIES.items():
        for noise, theirs in zip(NOISES, published, strict=True):
            told, untold, chosen = np.array([scores(*generated(family, noise, seed, args.cache)) for seed in SEEDS]).T
            row(family, str(noise), theirs, told.mean(), untold.mean(), span(chosen))
            if theirs > 0.1:
                leads.append(told.mean() - theirs)
    print(f"\nWhere DIGRAC is above 0.1, we lead by {np.mean(leads):.3f} on average and by {min(leads):.3f} at least.")


def email() -> Labelled:
    """The dataset of that name, without its self-loops."""
    data = mr.datasets.load("email")
    return workloads.simple_graph(*data.adjacency.nonzero(), len(data.labels)), data.labels


def spectral_baseline(A: sp.csr_array, y: np.ndarray, seed: int) -> float:
    """scikit-learn's spectral clustering of the main component of A + Aᵀ. The other nodes join its largest cluster."""
    rows = main_component(A)
    S = (A + A.T)[rows][:, rows].astype(float)
    with warnings.catch_warnings(action="ignore"):
        found = SpectralClustering(len(set(y)), affinity="precomputed", random_state=seed, assign_labels="cluster_qr")
        found = found.fit_predict(S)
    labels = np.full(len(y), np.bincount(found).argmax())
    labels[rows] = found
    return adjusted_rand_score(y, labels)


def louvain_baseline(A: sp.csr_array, y: np.ndarray, seed: int) -> float:
    """networkx's Louvain method on A + Aᵀ, which chooses its own k."""
    labels = np.empty(len(y), int)
    for label, members in enumerate(nx.community.louvain_communities(nx.from_scipy_sparse_array(A + A.T), seed=seed)):
        labels[list(members)] = label
    return adjusted_rand_score(y, labels)


def real(args: argparse.Namespace) -> None:
    graphs = {"email": email()}
    for name in ("telegram", "cora_ml", "citeseer"):
        data = mr.datasets.load(name)
        graphs[name] = data.adjacency, data.labels
    table("Graph", "Classes", "Spectral, given k", "Ours, given k", "Louvain", "Ours, choosing k", "k chosen")
    for name, (A, y) in graphs.items():
        told, untold, chosen = np.array([scores(A, y, seed) for seed in SEEDS]).T
        spectral = np.mean([spectral_baseline(A, y, seed) for seed in SEEDS])
        louvain = np.mean([louvain_baseline(A, y, seed) for seed in SEEDS])
        row(name, len(set(y)), spectral, told.mean(), louvain, untold.mean(), span(chosen))


def nested_communities(n: int, edges: int) -> sp.csr_array:
    """Groups of every size, with hubs, so that the search for k goes on to its limit and EM is slow to settle."""
    rng = np.random.default_rng(0)
    sources = rng.integers(n, size=edges)
    width = (n * 0.5 ** rng.integers(0, 12, size=edges)).astype(int)
    targets = np.minimum(sources // width * width + (width * rng.random(edges) ** 2).astype(int), n - 1)
    order = rng.permutation(n)
    return workloads.simple_graph(order[sources], order[targets], n)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def million(args: argparse.Namespace) -> None:
    table("Graph", "Nodes", "Edges", "k chosen", "Seconds", "Peak MB")
    graphs = {
        "a cycle of five": mr.dsbm(50_000, 5, "noisy-cyclic", 40 / 50_000)[0],
        "nested communities": nested_communities(20_000, 110_000),
        "nested communities, ten times the size": nested_communities(200_000, 1_030_000),
    }
    for name, A in graphs.items():
        tracemalloc.start()
        start = time.perf_counter()
        k = mr.cluster(A).max() + 1
        elapsed = time.perf_counter() - start
        row(
            name,
            f"{A.shape[0]:,}",
            f"{A.nnz:,}",
            k,
            f"{elapsed:.1f}",
            f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}",
        )
        tracemalloc.stop()


def eigh_loop(graphs: list[np.ndarray], charges: np.ndarray, k: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The loop that a user would write, in dense NumPy. It neither checks its input nor fixes the phases."""
    results = []
    for A in graphs:
        n = len(A)
        values = np.zeros((len(charges), k))
        vectors = np.zeros((n, len(charges), k), complex)
        for i, q in enumerate(charges):
            A_s = (A + A.T) / 2
            degree = A_s.sum(axis=1)
            scale = np.where(degree > 0, degree, np.inf) ** -0.5
            L = np.eye(n) - scale[:, None] * A_s * scale * np.exp(2j * np.pi * q * (A - A.T))
            found, U = np.linalg.eigh(L)
            values[i, : min(n, k)] = found[:k]
            vectors[:, i, : min(n, k)] = U[:, :k]
        results.append((values, vectors))
    return results


def encodings(args: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    graphs = [np.triu(rng.random((n, n)) < 3 / n, 1) * 1.0 for n in rng.integers(2, 17, size=10_000)]
    charges = np.arange(1, 11) / 40
    for (ours, _), (theirs, _) in zip(
        mr.positional_encodings(graphs[:50], charges, 8), eigh_loop(graphs[:50], charges, 8), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    ours = min(seconds(lambda: mr.positional_encodings(graphs, charges, 8)) for _ in range(3))
    theirs = min(seconds(lambda: eigh_loop(graphs, charges, 8)) for _ in range(2))
    table("Ours, s", "The loop, s", "Ratio")
    row(ours, theirs, f"{theirs / ours:.1f}")


TABLES = {"planted": planted, "real": real, "million": million, "encodings": encodings}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="where to keep generated graphs between runs")
    args = parser.parse_args()
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    TABLES[args.table](args)


if __name__ == "__main__":
    main()
