"""The matrices obey MagNet's theorems, on signed graphs too, and equal the dense specification."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import DENSE, OURS
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref.crosscheck import theorems
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.matrices import FLOWS

TIGHT = 1e-12
HERMITIAN = [name for name in OURS if not name.startswith("dir-")]
SIGNED = [name for name in OURS if "digcn" not in name]
signed_or_not = graphs() | graphs(signed=True)
options = st.fixed_dictionaries(
    {"phase": st.sampled_from(list(FLOWS)), "self_loops": st.sampled_from(["keep", "drop"])}
)


@pytest.mark.parametrize("name", OURS)
@given(graphs(), charges(), options)
def test_every_matrix_equals_the_specification(name, A, q, options):
    M = OURS[name](A, q, **options)
    assert isinstance(M, sp.csr_array)
    np.testing.assert_allclose(M.toarray(), DENSE[name](A, q, **options), rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", SIGNED)
@given(graphs(signed=True), charges(), options)
def test_every_signed_matrix_equals_the_specification(name, A, q, options):
    M = OURS[name](A, q, **options)
    np.testing.assert_allclose(M.toarray(), DENSE[name](A, q, **options), rtol=0, atol=1e-11)


@given(signed_or_not)
def test_the_one_direction_matrices_are_transposes_that_never_lengthen_a_vector(A):
    out, into = (mr.propagation_matrix(A, conv).toarray() for conv in ("dir-out", "dir-in"))
    np.testing.assert_allclose(into, out.T, atol=TIGHT)
    np.testing.assert_array_equal(np.sign(out), np.sign(A))
    assert np.linalg.norm(out, 2) <= 1 + TIGHT


@given(graphs(), st.integers(0, 2**32))
def test_two_hostile_camps_have_the_spectrum_of_the_unsigned_graph(A, seed):
    side = np.random.default_rng(seed).choice([-1, 1], len(A))
    signed, plain = (mr.magnetic_laplacian(B, 0).toarray() for B in (A * np.outer(side, side), A))
    np.testing.assert_allclose(np.linalg.eigvalsh(signed), np.linalg.eigvalsh(plain), atol=TIGHT)


@pytest.mark.parametrize("name", HERMITIAN)
@given(graphs(), charges(), options, st.integers(0, 99))
def test_every_matrix_is_hermitian_and_follows_relabelling(name, A, q, options, seed):
    theorems.assert_hermitian(partial(OURS[name], **options), A, q, TIGHT)
    theorems.assert_relabelling_permutes(partial(OURS[name], **options), A, q, TIGHT, seed)


@pytest.mark.parametrize("name", [name for name in HERMITIAN if name in SIGNED])
@given(signed_or_not, charges(), options)
def test_reversing_the_edges_conjugates(name, A, q, options):
    theorems.assert_reversal_conjugates(partial(OURS[name], **options), A, q, TIGHT)


@pytest.mark.parametrize("name", ["L_N", "L_U"])
@given(signed_or_not, charges(10), options)
def test_theorem_1_both_laplacians_are_positive_semidefinite(name, A, q, options):
    theorems.assert_positive_semidefinite(partial(OURS[name], **options), A, q, TIGHT)


@given(signed_or_not, charges(10), options)
def test_theorem_2_the_normalised_spectrum_lies_within_0_and_2(A, q, options):
    theorems.assert_eigenvalues_within_0_and_2(partial(mr.magnetic_laplacian, **options), A, q, TIGHT)


@given(graphs(), options)
def test_four_kinds_of_pair(A, options):
    theorems.assert_four_kinds_of_pair(partial(mr.hermitian_adjacency, **options), A, TIGHT)


@given(graphs())
def test_without_charge_h_is_the_symmetrised_graph(A):
    np.testing.assert_array_equal(mr.hermitian_adjacency(A, 0).toarray(), (A + A.T) / 2)


@given(graphs(weighted=False), charges())
def test_the_phases_agree_on_unweighted_graphs(A, q):
    for phase in FLOWS:
        assert (mr.hermitian_adjacency(A, q, phase=phase) != mr.hermitian_adjacency(A, q)).nnz == 0


@given(graphs(), charges(), st.sampled_from([1e-280, 1e-30, 1e30, 1e280]))
def test_the_scale_of_the_weights_cancels_in_the_normalised_laplacian(A, q, scale):
    scaled, plain = (mr.magnetic_laplacian(B, q, phase="ratio").toarray() for B in (A * scale, A))
    np.testing.assert_allclose(scaled, plain, rtol=0, atol=TIGHT)


H, L = DENSE["H"], DENSE["L_N"]
GRAPH = np.array([[1, 1, 0, 0], [1, 0, 2, 0], [3, 0, 0, 0], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("message", "theorem", "wrong"),
    [
        ("not Hermitian", theorems.assert_hermitian, lambda A, q: H(A, q) * A),
        ("finite matrix", theorems.assert_hermitian, lambda A, q: H(A, q) * np.nan),
        ("finite matrix", theorems.assert_hermitian, lambda A, q: np.eye(1)),
        ("below 0", theorems.assert_positive_semidefinite, lambda A, q: np.diag(A.sum(1)) / 2 - H(A, q)),
        ("above 2", theorems.assert_eigenvalues_within_0_and_2, DENSE["L_U"]),
        ("does not conjugate", theorems.assert_reversal_conjugates, lambda A, q: np.diag(A.sum(1)) - H(A, q)),
        ("does not permute", theorems.assert_relabelling_permutes, lambda A, q: L(np.triu(A), q)),
        ("a pair", lambda fn, A, q: theorems.assert_four_kinds_of_pair(fn, A), lambda A, q: H(A, -q)),
        ("a pair", lambda fn, A, q: theorems.assert_four_kinds_of_pair(fn, A), lambda A, q: H(A, q) * (A != A.T)),
    ],
)
def test_each_theorem_check_can_fail(message, theorem, wrong):
    with pytest.raises(AssertionError, match=message):
        theorem(wrong, GRAPH, 0.1)


@pytest.mark.parametrize(
    "wanted",
    [
        lambda A: len(A) > 2 and not A.any(),
        lambda A: A.trace() > 0,
        lambda A: A.any() and not (A + A.T).any(axis=0).all(),
        lambda A: np.triu((A > 0) & (A == A.T), 1).any(),
        lambda A: ((A > A.T) & (A.T > 0)).any(),
        lambda A: (A % 1 > 0).any(),
    ],
    ids=["no edges", "self-loop", "isolated node", "two-way edge", "unequal two-way edge", "real weight"],
)
def test_the_strategy_reaches_every_kind_of_graph(wanted):
    assert wanted(find(graphs(), wanted, settings=settings(max_examples=200, phases=[Phase.generate])))
