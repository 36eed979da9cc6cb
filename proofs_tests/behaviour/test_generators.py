"""The block models have the densities and directions that their definitions give."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

from magnet_ref.graphs.generators import BYTES_PER_ITEM, KINDS, dsbm


def edge_chance(kind, i, j, clusters, density, between, forward):
    """P(u → v) for u in cluster i and v in cluster j."""
    if i == j:
        return density / 2
    if kind == "ordered":
        return between * (forward if i < j else 1 - forward)
    if j == (i + 1) % clusters:
        return between * forward
    if i == (j + 1) % clusters:
        return between * (1 - forward)
    return between / 2 if kind == "noisy-cyclic" else 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("clusters", "between", "forward"), [(3, None, 0.95), (4, 0.02, 0.3), (7, 0.2, 0.7)])
def test_every_block_has_its_density_and_direction(kind, clusters, between, forward):
    A, labels = dsbm(1501, clusters, kind, 0.1, forward, between=between)
    member = np.eye(clusters)[labels]
    counts, sizes = member.T @ (A @ member), np.bincount(labels)
    for i, j in np.ndindex(clusters, clusters):
        chance = edge_chance(kind, i, j, clusters, 0.1, between or 0.1, forward)
        assert stats.binomtest(int(counts[i, j]), sizes[i] * (sizes[j] - (i == j)), chance).pvalue > 1e-4, (i, j)


@pytest.mark.parametrize("kind", KINDS)
def test_every_single_pair_has_its_chance(kind):
    rng, draws = np.random.default_rng(0), 600
    graphs = [dsbm(9, 4, kind, 0.7, 0.8, rng, between=0.4) for _ in range(draws)]
    counts, labels = sum(A.toarray() for A, _ in graphs), graphs[0][1]
    for u, v in np.ndindex(9, 9):
        chance = 0 if u == v else edge_chance(kind, labels[u], labels[v], 4, 0.7, 0.4, 0.8)
        assert stats.binomtest(int(counts[u, v]), draws, chance).pvalue > 1e-4, (u, v)


@pytest.mark.parametrize("kind", KINDS)
def test_a_link_is_one_edge_of_weight_one(kind):
    A, labels = dsbm(103, 5, kind, density=0.6)
    assert set((A + A.T).data) == {1}
    assert np.ptp(np.bincount(labels)) == 1


def test_extreme_sizes_and_densities():
    assert dsbm(50, density=0)[0].nnz == dsbm(50, density=1e-300)[0].nnz == dsbm(1, 1)[0].nnz == 0
    assert dsbm(50, density=1)[0].nnz == dsbm(50, 1, density=1)[0].nnz == dsbm(50, 50, density=1)[0].nnz == 50 * 49 / 2


def test_the_seed_decides_the_graph():
    first, again, other = (dsbm(200, rng=seed)[0].toarray() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("n", "clusters", "kind", "density", "edges"),
    [(10**6, 5, "ordered", 2e-6, 1e6), (10**6, 10**5, "cyclic", 0.02, 2.9e5), (3000, 5, "noisy-cyclic", 0.06, 2.7e5)],
)
def test_memory_follows_the_edges(n, clusters, kind, density, edges):
    tracemalloc.start()
    A, _ = dsbm(n, clusters, kind, density)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert A.nnz == pytest.approx(edges, rel=0.01)
    assert peak < 2 * BYTES_PER_ITEM * (n + A.nnz)


def test_a_graph_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="lower n or density"):
        dsbm(10**8)


@pytest.mark.parametrize(
    "bad",
    [{"n": 0}, {"n": 10.0}, {"clusters": 11}, {"clusters": 2}, {"kind": "ring"}, {"density": 1.1}, {"forward": -0.1}],
    ids=str,
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must"):
        dsbm(**{"n": 10, "kind": "cyclic"} | bad)
