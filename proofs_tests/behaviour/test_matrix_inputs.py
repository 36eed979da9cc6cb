"""The matrix functions take any container, and name what is wrong with bad input."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import DENSE, OURS

import magnet_ref as mr

GRAPH = np.array([[1, 1, 0, 0], [1, 0, 2, 0], [3, 0, 0, 0], [0, 0, 0, 0]])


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
        ("A contains NaN or infinity", {"A": [[np.nan]]}),
        ("A contains NaN or infinity", {"A": sp.csr_array([[np.inf]])}),
        *[("could overflow", {"A": np.full((2, 2), weight)}) for weight in (1e308, -1e308)],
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


def test_a_layer_with_no_signed_meaning_says_so():
    with pytest.raises(ValueError, match="negative weights, and this kind of layer has no meaning"):
        mr.propagation_matrix(-GRAPH, "digcn")
