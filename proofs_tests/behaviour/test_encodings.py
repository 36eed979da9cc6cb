"""Positional encodings are the specification's eigenpairs, padded, for graphs in any container."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import magnet_ref as mr
from magnet_ref import specification
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs import encodings

options = st.fixed_dictionaries(
    {
        "normalized": st.booleans(),
        "phase": st.sampled_from(["weight", "ratio", "presence"]),
        "self_loops": st.sampled_from(["keep", "drop"]),
    }
)


@given(
    st.lists(graphs(signed=True), max_size=5), st.lists(charges(), min_size=1, max_size=3), st.integers(1, 9), options
)
def test_they_are_the_lowest_eigenpairs_padded_with_zeros(batch, qs, k, options):
    for A, (values, vectors) in zip(batch, mr.positional_encodings(batch, qs, k, **options), strict=True):
        assert (values.shape, vectors.shape) == ((len(qs), k), (len(A), len(qs), k))
        real = min(k, len(A))
        assert not values[:, real:].any()
        assert not vectors[:, :, real:].any()
        for q, lowest, U in zip(qs, values[:, :real], vectors[:, :, :real].swapaxes(0, 1), strict=True):
            L = specification.magnetic_laplacian(A, q, **options)
            assert_allclose(lowest, np.linalg.eigvalsh(L)[:k], atol=1e-10)
            assert_allclose(L @ U, U * lowest, atol=1e-10)
            assert_allclose(U.conj().T @ U, np.eye(real), atol=1e-10)


def test_many_batches_and_a_large_graph_keep_their_places(monkeypatch):
    monkeypatch.setattr(encodings, "BATCH_ENTRIES", 200)
    rng = np.random.default_rng(0)
    batch = [rng.random((n, n)) for n in rng.integers(6, 9, size=20)]
    batch.insert(7, mr.dsbm(400, density=0.03)[0])
    for A, (values, vectors) in zip(batch, mr.positional_encodings(iter(batch), 0.2, 3), strict=True):
        expected = mr.spectrum(A, 0.2, 3)
        assert_allclose(values[0], expected.values, atol=1e-10)
        assert_allclose(vectors[:, 0], expected.vectors, atol=1e-7)


def test_any_container_gives_the_same_rows():
    G = nx.DiGraph([("c", "a"), ("a", "b"), ("c", "b"), ("b", "d")])
    A = nx.to_numpy_array(G)
    forms = [G, mr.read_graph(G), A.astype(bool), A.tolist(), sp.csr_matrix(A), nx.to_pandas_adjacency(G)]
    expected, *others = mr.positional_encodings([A, *forms], np.array([0.1]), 3)
    for form, (_, vectors) in zip(forms, others, strict=True):
        rows = [list(G).index(node) for node in getattr(form, "nodes", G)]
        assert_allclose(vectors, expected.vectors[rows], atol=1e-10)


def test_a_graph_with_no_nodes_is_all_padding():
    empty, edge = mr.positional_encodings([np.zeros((0, 0)), np.eye(2, k=1)], 0.25, 2)
    assert (empty.values.tolist(), empty.vectors.shape) == ([[0, 0]], (0, 1, 2))
    assert_allclose(edge.values, [[0, 2]])


def test_a_relative_q_is_divided_by_the_nodes_or_the_one_way_edges():
    few = np.eye(6, k=1) + np.eye(6, k=-1) + np.eye(6, k=3)  # three one-way edges
    many = np.triu(np.ones((6, 6)), 1)
    none = many + many.T
    found = mr.positional_encodings([few, many, none], 0.25, 6, relative=True)
    for A, divisor, (values, _) in zip([few, many, none], [3, 6, 1], found, strict=True):
        assert_allclose(values[0], mr.spectrum(A, 0.25 / divisor).values, atol=1e-12)


@pytest.mark.parametrize(
    ("batch", "q", "k", "message"),
    [
        (np.eye(3), 0.1, 2, r"pass \[A\]"),
        (sp.eye_array(3), 0.1, 2, r"pass \[A\]"),
        (nx.path_graph(3), 0.1, 2, r"pass \[A\]"),
        (None, 0.1, 2, r"pass \[A\]"),
        ([np.eye(2), np.ones((2, 3))], 0.1, 2, r"graphs\[1\].*square"),
        ([np.eye(2), [[np.nan]]], 0.1, 2, r"graphs\[1\].*NaN"),
        ([np.eye(2)], [], 2, "q must"),
        ([np.eye(2)], [0.1, -1], 2, "q must"),
        ([np.eye(2)], 0.1, 0, "k must"),
    ],
)
def test_bad_input_is_named(batch, q, k, message):
    with pytest.raises(ValueError, match=message):
        mr.positional_encodings(batch, q, k)


def test_what_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="lower k"):
        mr.positional_encodings([np.eye(2)], 0.1, 10**13)
