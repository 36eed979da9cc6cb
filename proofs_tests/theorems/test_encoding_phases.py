"""Renumbering a graph's nodes only renumbers its positional encodings, wherever any rule could achieve that."""

from itertools import permutations

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref.crosscheck.strategies import charges, graphs

# Without weights, many entries tie for the largest, which is what puts the rule to the test.
small_graphs = graphs(1, 6, weighted=False) | graphs(1, 6, signed=True)


def symmetries(A):
    """Every renumbering that leaves the graph as it is."""
    orders = np.array(list(permutations(range(len(A)))))
    return orders[(A[orders[:, :, None], orders[:, None, :]] == A).all(axis=(1, 2))]


def simple(values):
    """Which eigenvalues stand apart. A repeated one has no vector of its own."""
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    return np.flatnonzero(np.minimum(gaps[:-1], gaps[1:]) > 1e-4)


@settings(max_examples=150)
@given(small_graphs, charges(), st.booleans(), st.integers(0, 999))
@example(np.eye(2, k=1), 0.25, True, 3)  # both entries are equally large, and only direction tells them apart
@example(np.eye(6, k=1), 0.1, False, 0)
@example(np.roll(np.eye(5), 1, axis=1), 0.03, True, 0)  # a cycle, which every rotation maps to itself
def test_the_phases_do_not_depend_on_the_numbering(A, q, normalized, seed):
    """Where a symmetry of the graph turns a vector, the two numberings may differ by that symmetry, and no more."""
    order = np.random.default_rng(seed).permutation(len(A))
    first, second = mr.positional_encodings([A, A[order][:, order]], q, len(A), normalized)
    np.testing.assert_allclose(second.values, first.values, atol=1e-10)
    images = symmetries(A)
    for j in simple(first.values[0]):
        u = first.vectors[:, 0, j]
        assert abs(u[images][:, order] - second.vectors[:, 0, j]).max(axis=1).min() < 1e-7


def test_a_symmetry_that_turns_a_vector_defeats_any_rule():
    """Swapping the ends of a two-way edge gives the same matrix, and so the same vector, but should negate it."""
    ((_, vectors),) = mr.positional_encodings([[[0, 1], [1, 0]]], 0.25, 2)
    u = vectors[:, 0, 1]
    np.testing.assert_allclose(u[::-1], -u)


@given(st.lists(small_graphs, min_size=2, max_size=5), charges())
def test_a_graphs_encoding_does_not_depend_on_its_companions(batch, q):
    for A, together in zip(batch, mr.positional_encodings(batch, [q, 0.1], 4), strict=True):
        (alone,) = mr.positional_encodings([A], [q, 0.1], 4)
        np.testing.assert_allclose(together.values, alone.values, atol=1e-12)
        np.testing.assert_allclose(together.vectors, alone.vectors, atol=1e-9)
