"""The matrices obey MagNet's theorems, equal the dense specification, and take any container."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import specification
from magnet_ref.crosscheck import theorems
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.matrices import FLOWS
from magnet_ref.graphs.operators import CONVS

TIGHT = 1e-12
options = st.fixed_dictionaries(
    {"phase": st.sampled_from(list(FLOWS)), "self_loops": st.sampled_from(["keep", "drop"])}
)


def matrices(module):
    """Every matrix as fn(A, q, **options)."""

    def propagation(A, q, conv, **options):
        return module.propagation_matrix(A, conv, q, **options)

    return {
        "H": module.hermitian_adjacency,
        "L_N": module.magnetic_laplacian,
        "L_U": partial(module.magnetic_laplacian, normalized=False),
        **{conv: partial(propagation, conv=conv) for conv in CONVS},
        "digcn renormalized": partial(propagation, conv="digcn", renormalize=True),
    }


OURS, DENSE = matrices(mr), matrices(specification)


@pytest.mark.parametrize("name", OURS)
@given(graphs(), charges(), options)
def test_every_matrix_equals_the_specification(name, A, q, options):
    M = OURS[name](A, q, **options)
    assert isinstance(M, sp.csr_array)
    np.testing.assert_allclose(M.toarray(), DENSE[name](A, q, **options), rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", OURS)
@given(graphs(), charges(), options, st.integers(0, 99))
def test_every_matrix_is_hermitian_and_follows_relabelling(name, A, q, options, seed):
    theorems.assert_hermitian(partial(OURS[name], **options), A, q, TIGHT)
    theorems.assert_relabelling_permutes(partial(OURS[name], **options), A, q, TIGHT, seed)


@pytest.mark.parametrize("name", [name for name in OURS if "digcn" not in name])
@given(graphs(), charges(), options)
def test_reversing_the_edges_conjugates(name, A, q, options):
    theorems.assert_reversal_conjugates(partial(OURS[name], **options), A, q, TIGHT)


@pytest.mark.parametrize("name", ["L_N", "L_U"])
@given(graphs(), charges(10), options)
def test_theorem_1_both_laplacians_are_positive_semidefinite(name, A, q, options):
    theorems.assert_positive_semidefinite(partial(OURS[name], **options), A, q, TIGHT)


@given(graphs(), charges(10), options)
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


def split_entries(A):
    """COO with each entry stored as two halves, and a stored zero everywhere."""
    row, col = np.indices(A.shape).reshape(2, -1)
    values = np.concatenate([A.ravel() / 2, A.ravel() / 2, 0 * A.ravel()])
    return sp.coo_array((values, (np.tile(row, 3), np.tile(col, 3))), shape=A.shape)


def untidy_csr(A):
    """CSR with duplicates, stored zeros and columns in descending order."""
    n = len(A)
    halves, columns = np.tile(A[:, ::-1] / 2, 2), np.tile(np.arange(n)[::-1], 2 * n)
    return sp.csr_array((halves.ravel(), columns, np.arange(n + 1) * 2 * n), shape=A.shape)


def read_only(A):
    return np.broadcast_to(A, A.shape)


DTYPES = [bool, np.uint8, np.int8, np.uint64, np.float32]
CONTAINERS = {
    "list": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
    "read-only": read_only,
    "float16": partial(np.array, dtype=np.float16),
    "COO duplicates": split_entries,
    "untidy CSR": untidy_csr,
    "csr_matrix": sp.csr_matrix,
    **{name: getattr(sp, f"{name}_array") for name in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")},
    **{f"dense {np.dtype(dtype)}": partial(np.array, dtype=dtype) for dtype in DTYPES},
    **{f"sparse {np.dtype(dtype)}": partial(sp.csr_array, dtype=dtype) for dtype in DTYPES},
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_matrices_and_is_left_as_it_was(container):
    A = np.sign(GRAPH) * 1.0 if "bool" in container else GRAPH * 40.0  # A + Aᵀ would overflow int8
    given_ = CONTAINERS[container](A.copy())
    before = pickle.dumps(given_)
    for name, fn in OURS.items():
        for options in ({}, {"phase": "presence", "self_loops": "drop"}, {"phase": "ratio"}):
            M = fn(given_, 0.11, **options)
            np.testing.assert_allclose(M.toarray(), DENSE[name](A, 0.11, **options), rtol=0, atol=1e-11)
            M.data[:] = 0  # shared memory would show below
    assert pickle.dumps(given_) == before


@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_duplicates_in_a_narrow_dtype_are_summed_without_wrapping(form):
    data = np.array([200, 200], np.uint8)
    layouts = {"coo": (data, ([0, 0], [1, 1])), "csr": (data, [1, 1], [0, 2, 2]), "csc": (data, [0, 0], [0, 0, 2])}
    A = getattr(sp, f"{form}_array")(layouts[form], shape=(2, 2))
    assert mr.hermitian_adjacency(A, 0)[0, 1] == 200


@pytest.mark.parametrize("name", ["H", "L_N", "L_U", "magnet", "magnet-gcn"])
@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("A must be square", {"A": np.ones((2, 3))}),
        ("A must be a two-dimensional", {"A": np.ones(3)}),
        ("A must be a two-dimensional", {"A": None}),
        ("A is ragged", {"A": [[0, 1], [1]]}),
        ("real numbers", {"A": np.eye(2) * 1j}),
        ("real numbers", {"A": [["a"]]}),
        ("A must have from 1", {"A": np.zeros((0, 0))}),
        ("A has negative", {"A": -sp.eye_array(2)}),
        ("A contains NaN or infinity", {"A": [[np.nan]]}),
        ("A contains NaN or infinity", {"A": sp.csr_array([[np.inf]])}),
        ("could overflow", {"A": np.full((2, 2), 1e308)}),
        *[("q must be a number", {"q": q}) for q in (-0.1, np.nan, np.inf, "0.25", None)],
        ("phase must be one of", {"phase": "sign"}),
        ("self_loops must be one of", {"self_loops": False}),
    ],
)
def test_bad_input_names_the_argument(name, message, arguments):
    with pytest.raises(ValueError, match=message):
        OURS[name](**{"A": GRAPH, "q": 0.25, **arguments})


def test_an_unknown_layer_is_refused():
    with pytest.raises(ValueError, match="conv must be one of"):
        mr.propagation_matrix(GRAPH, "sage")
