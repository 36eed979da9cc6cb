"""The powers of the magnetic matrix count walks, and the fast counts equal the specification's."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import specification as spec
from magnet_ref.backends import get_backend
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.walks import Walks
from magnet_ref.models.links.walk_head import on_cpu

signed_or_not = graphs() | graphs(signed=True)
lengths = st.integers(1, 3)


def from_profile(A, q, length):
    """Σⱼ Φ(l, j) e^(iθ(2j − l))."""
    return sum(spec.walk_profile(A, length, j) * np.exp(2j * np.pi * q * (2 * j - length)) for j in range(length + 1))


def every_pair(nodes):
    return np.argwhere(np.ones((nodes, nodes)))


@given(graphs(weighted=False, self_loops=False), charges(), lengths)
def test_the_powers_of_magnets_matrix_are_sums_of_the_walk_profile(A, q, length):
    A = A - np.triu(A * A.T)  # no two-way edges
    H = np.eye(len(A)) - mr.magnetic_laplacian(A, q).toarray()
    np.testing.assert_allclose(np.linalg.matrix_power(H, length), from_profile(A, q, length), atol=1e-12)


@given(signed_or_not, charges(), lengths)
def test_the_identity_holds_with_weights_signs_and_two_way_edges(A, q, length):
    N = spec.routes(A)[">"]
    H = np.exp(2j * np.pi * q) * N + np.exp(-2j * np.pi * q) * N.T
    np.testing.assert_allclose(np.linalg.matrix_power(H, length), from_profile(A, q, length), atol=1e-12)


@given(graphs(max_nodes=4, self_loops=False, signed=True), lengths)
def test_the_profile_is_what_following_every_walk_gives(A, length):
    degree = abs(A).sum(axis=0) + abs(A).sum(axis=1)
    profile = np.zeros((length + 1, *A.shape))
    for walk in itertools.product(range(len(A)), repeat=length + 1):
        for forwards in itertools.product([True, False], repeat=length):
            edges = [(a, b) if along else (b, a) for a, b, along in zip(walk, walk[1:], forwards, strict=False)]
            if all(A[edge] for edge in edges):
                weight = np.prod([A[a, b] / np.sqrt(degree[a] * degree[b]) for a, b in edges])
                profile[sum(forwards), walk[0], walk[-1]] += weight
    np.testing.assert_allclose([spec.walk_profile(A, length, j) for j in range(length + 1)], profile, atol=1e-12)


@given(A=signed_or_not, tolerance=st.sampled_from([1e-9, 0.013, 0.11]))
def test_the_fast_counts_equal_the_specification(backend, A, tolerance):
    walks = Walks(on_cpu(get_backend(backend)), sp.csr_array(A), True, tolerance, np.float64)
    pairs = np.roll(every_pair(len(A)), 1, axis=0)  # one source comes in two runs
    for counts, graph in (walks.routes(pairs), A != 0), (walks.weighted_routes(pairs), A):
        expected = np.column_stack([R[*pairs.T] for R in spec.routes(graph).values()])
        np.testing.assert_allclose(counts, expected, atol=1e-12)
    ranks = spec.pushed_pagerank(A, tolerance)
    np.testing.assert_allclose(walks.pagerank_at(pairs), ranks[*pairs.T], atol=1e-12)


@given(graphs(self_loops=False))
def test_with_no_tolerance_pushing_sums_the_first_terms_of_personalised_pagerank(A):
    links = (A + A.T) > 0
    step = 0.85 * links / np.maximum(links.sum(axis=1, keepdims=True), 1)
    series = sum(np.linalg.matrix_power(step, k) for k in range(17))
    np.testing.assert_allclose(spec.pushed_pagerank(A, 0), series, atol=1e-12)


def test_threads_change_no_count():
    A = sp.csr_array(mr.dsbm(100, density=0.05)[0])
    one, three = (Walks(get_backend("numba", threads), A, False, 1e-4, np.float32) for threads in (1, 3))
    pairs = every_pair(100)
    np.testing.assert_array_equal(one.routes(pairs), three.routes(pairs))
    np.testing.assert_array_equal(one.pagerank_at(pairs), three.pagerank_at(pairs))
    assert one.pagerank_at(pairs).sum() == pytest.approx(spec.pushed_pagerank(A.toarray(), 1e-4).sum(), rel=1e-4)
