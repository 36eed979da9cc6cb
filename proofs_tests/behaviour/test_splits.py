"""Every way in which a link split is known to leak or mislead, as a property."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given, reject
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from magnet_ref.data.splits import CannotSplit, split_links
from magnet_ref.graphs.intake import GraphWithIds

MEANINGS = {  # (u → v exists, v → u exists) to the label
    "existence": {(False, False): 0, (True, False): 1, (True, True): 1},
    "direction": {(False, True): 0, (True, False): 1},
    "three_class": {(False, True): 0, (True, False): 1, (False, False): 2},
}
every_task = pytest.mark.parametrize("task", MEANINGS)


@st.composite
def cases(draw):
    """A weighted graph, from a forest to nearly complete, with self-loops and two-way pairs; and how to split it."""
    n, density = draw(st.integers(6, 24)), draw(st.sampled_from([0.2, 0.05, 0.1, 0.4, 0.6]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    A = rng.integers(1, 9, (n, n)) * (rng.random((n, n)) < density)
    shares = st.sampled_from([0.15, 0, 0.3, 0.45])
    return A, {"val": draw(shares), "test": draw(shares), "rng": draw(st.integers(0, 2**32))}


def split_of(A, task, options):
    try:
        return split_links(A, task, **options)
    except CannotSplit:
        reject()


def unordered(pairs):
    return {frozenset(pair) for pair in pairs.tolist()}


def eligible(A, task):
    """The mask of the edges that `task` labels."""
    return (A > 0) & (~np.eye(len(A), dtype=bool) if task == "existence" else A.T == 0)


def held_edges(split):
    return np.concatenate([pairs[labels == 1] for pairs, labels in (split.val, split.test)])


def contents(split):
    return [split.graph.toarray().tolist(), *(array.tolist() for part in split[1:] for array in part)]


@every_task
@given(cases())
def test_the_graph_loses_the_held_out_pairs_both_ways_and_nothing_else(task, case):
    A, options = case
    split = split_of(A, task, options)
    expected = A.copy()
    for u, v in [*split.val.pairs, *split.test.pairs]:
        expected[u, v] = expected[v, u] = 0
    assert isinstance(split.graph, sp.csr_array)
    assert np.array_equal(split.graph.toarray(), expected)
    assert split.graph.nnz == np.count_nonzero(expected)  # a stored zero would show in degrees counted from indptr


@every_task
@given(cases())
def test_the_graph_and_its_degrees_say_nothing_of_held_out_directions_or_weights(task, case):
    A, options = case
    split = split_of(A, task, options)
    u, v = held_edges(split).T
    other = A.copy()
    other[u, v], other[v, u] = 3 * A[v, u], 3 * A[u, v]
    assert np.array_equal(split_links(other, task, **options).graph.toarray(), split.graph.toarray())


@every_task
@given(cases())
def test_no_pair_is_repeated_or_in_two_parts(task, case):
    parts = split_of(case[0], task, case[1])[1:]
    for one, other in combinations(parts, 2):
        assert not unordered(one.pairs) & unordered(other.pairs)
    for pairs, _ in parts:
        assert len(np.unique(pairs, axis=0)) == len(pairs)


@every_task
@given(cases())
def test_labels_are_true_so_no_edge_is_a_negative(task, case):
    A, options = case
    for pairs, labels in split_of(A, task, options)[1:]:
        assert labels.tolist() == [MEANINGS[task][A[u, v] > 0, A[v, u] > 0] for u, v in pairs]
        assert (pairs[:, 0] != pairs[:, 1]).all()


@every_task
@given(cases())
def test_parts_are_balanced_and_of_the_size_asked_for(task, case):
    A, options = case
    split = split_of(A, task, options)
    for pairs, labels in split[1:]:
        assert pairs.shape == (len(labels), 2)
        assert pairs.dtype == labels.dtype == np.int64
        assert np.ptp(np.bincount(labels, minlength=max(MEANINGS[task].values()) + 1)) == 0
    total = len(unordered(np.argwhere(eligible(A, task))))
    for (pairs, labels), share in (split.val, options["val"]), (split.test, options["test"]):
        assert abs(len(unordered(pairs[labels == 1])) - share * total) <= 0.5
    room = np.inf if task == "direction" else np.tril(A + A.T == 0, -1).sum()
    assert sum(labels.tolist().count(1) for _, labels in split[1:]) == min(eligible(A, task).sum(), room)


@every_task
@given(cases())
def test_the_graph_gains_the_fewest_components_possible(task, case):
    A, options = case
    split = split_of(A, task, options)
    before, after, bare = (connected_components(each)[0] for each in (A, split.graph, A * ~eligible(A, task)))
    spare = len(unordered(np.argwhere(eligible(A, task)))) - (bare - before)  # each other pair joins two components
    assert after == before + max(0, len(unordered(held_edges(split))) - spare)


@every_task
@given(cases())
def test_duplicates_stored_zeros_order_and_container_change_nothing(task, case):
    A, options = case
    expected = contents(split_of(A, task, options))
    rng = np.random.default_rng(0)
    entries = [(1, u, v) for u, v in np.argwhere(A) for _ in range(A[u, v])] + [(0, u, 0) for u in range(len(A))]
    data, rows, columns = rng.permutation(entries).T
    repeated = sp.coo_array((data, (rows, columns)), shape=A.shape)
    for container in repeated, sp.csc_matrix(A), sp.lil_array(A), np.asfortranarray(A, np.uint8), A.tolist():
        assert contents(split_links(container, task, **options)) == expected
    assert repeated.nnz == len(entries)  # the caller's matrix is untouched
    assert contents(split_links(A > 0, task, **options))[1:] == expected[1:]


def test_two_way_pairs_carry_the_connection_so_that_bridges_are_spared():
    path, chords = np.eye(20, k=1) + np.eye(20, k=-1), np.eye(20, k=2)
    A = np.block([[path + chords, np.eye(20)], [np.zeros((20, 40))]])  # 18 chords, and 20 bridges to leaves
    graph = split_links(A, "direction", val=0, test=18 / 38).graph
    assert np.array_equal(graph[:20, :20].toarray(), path)


def test_a_generator_acts_as_its_seed_and_seeds_differ():
    A = np.random.default_rng(0).random((30, 30)) < 0.1
    assert contents(split_links(A, rng=np.random.default_rng(1))) == contents(split_links(A, rng=1))
    assert contents(split_links(A, rng=1)) != contents(split_links(A, rng=2))


def test_negatives_edges_and_positions_are_drawn_evenly():
    A = np.roll(np.eye(6), 1, axis=1)  # a ring: 6 edges, and 18 ordered pairs that are unlinked
    tests = [split_links(A, val=0, rng=seed).test for seed in range(900)]
    for label, kinds in (0, 18), (1, 6):
        counts = Counter(tuple(pairs[labels == label][0]) for pairs, labels in tests)
        assert len(counts) == kinds
        assert max(abs(count - 900 / kinds) for count in counts.values()) < 4 * np.sqrt(900 / kinds)
    assert np.mean([labels[0] for _, labels in tests]) == pytest.approx(0.5, abs=0.07)


def test_a_million_nodes_neither_overflow_nor_need_square_memory():
    n = 1_000_000
    sources = np.arange(1000, n, 100)
    A = sp.csr_array((np.ones(len(sources)), (sources, sources - 7)), shape=(n, n))
    pairs, labels = split_links(A).test
    assert np.array_equal(A[pairs[:, 0], pairs[:, 1]], labels)
    assert pairs[labels == 0].mean() == pytest.approx(n / 2, rel=0.05)


def test_an_undirected_graph_has_existence_but_no_direction():
    A = np.eye(30, k=1) + np.eye(30, k=-1)
    assert split_links(A).test.labels.sum() == 2 * round(0.15 * 29)
    with pytest.raises(ValueError, match="its 0 one-way pairs"):
        split_links(A, "direction")


@pytest.mark.parametrize("task", ["existence", "three_class"])
def test_density_is_refused_only_when_training_would_get_no_negative(task):
    A = np.tri(10, k=-1)
    A[9, :8] = 0  # 37 edges, of which 2 + 6 are held out, and 8 unlinked pairs
    with pytest.raises(ValueError, match=r"too dense.*8 unlinked pairs"):
        split_links(A, task)
    assert len(split_links(A, "direction").test.labels) == 12
    A[8, 0] = 0  # 36 edges, of which 2 + 5 are held out, and 9 unlinked pairs
    assert split_links(A, task).train.labels.tolist().count(1) == 2


@given(cases(), st.sampled_from([0.1, 0.5]))
def test_signs_are_dealt_out_edge_by_edge_and_in_proportion(case, negative):
    A, options = case
    A = A * np.where(np.random.default_rng(0).random(A.shape) < negative, -1, 1)
    between = A * ~np.eye(len(A), dtype=bool)
    assume(between.min() < 0 < between.max())
    split = split_of(A, "sign", options)
    every = np.concatenate([pairs for pairs, _ in split[1:]])
    assert sorted(every.tolist()) == np.argwhere(between).tolist()
    for pairs, labels in split[1:]:
        assert np.array_equal(labels, A[*pairs.T] > 0)
        assert abs(labels.sum() - len(labels) * (between > 0).sum() / len(every)) <= 2
    expected = A.copy()
    expected[*split.val.pairs.T] = expected[*split.test.pairs.T] = 0
    assert np.array_equal(split.graph.toarray(), expected)


@every_task
def test_signs_change_no_other_split(task):
    A = np.random.default_rng(0).choice([0, 0, 0, 0, 1, -1], (20, 20))
    assert contents(split_links(A, task))[1:] == contents(split_links(abs(A), task))[1:]


def test_a_graph_with_ids_is_split_in_its_ids():
    A = np.random.default_rng(0).random((20, 20)) < 0.2
    names = np.array([f"n{20 - row}" for row in range(20)], object)
    by_id = split_links(GraphWithIds(A, names))
    by_row = split_links(A)
    assert by_id.graph.nodes.tolist() == names.tolist()
    assert (by_id.graph.adjacency != by_row.graph).nnz == 0
    assert by_id.test.pairs.tolist() == names[by_row.test.pairs].tolist()


@pytest.mark.parametrize(
    ("A", "options", "message"),
    [
        (np.eye(1), {}, "too small"),
        (np.zeros((9, 9)), {"val": 0, "test": 0}, "too small"),
        (np.eye(9, k=1), {}, "0 to val"),
        (np.eye(3, k=1), {"val": 0}, "0 to test"),
        (np.eye(3, k=1), {"val": 0.4, "test": 0.4}, "0 to training"),
        (np.eye(30, k=1), {"task": "weight"}, "task must be one of"),
        (np.eye(30, k=1), {"task": "sign"}, "no negative edge"),
        (np.eye(30, k=1), {"val": -0.1}, "val must be"),
        (np.eye(30, k=1), {"test": 15}, "test must be"),
        (np.eye(30, k=1), {"val": 0.5, "test": 0.5}, r"val \+ test"),
        (np.ones((30, 2)), {}, "square"),
    ],
)
def test_bad_input_is_refused(A, options, message):
    with pytest.raises(ValueError, match=message):
        split_links(A, **options)
