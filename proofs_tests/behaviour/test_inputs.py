"""Every container that callers bring gives the result of the plain array, or a clear error: never another result."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref import metrics
from magnet_ref.backends import get_backend
from magnet_ref.models import features

N, RNG = 40, np.random.default_rng(0)
A, X, Y = (RNG.random((N, N)) < 0.15) * 1.0, RNG.integers(2, size=(N, 5)) * 1.0, RNG.integers(3, size=N)
HELD = np.arange(N) >= 30
SETTINGS = {"conv": "magnet", "q": 0.2, "epochs": 3, "backend": "numpy"}


def pandas():
    return pytest.importorskip("pandas")


def torch():
    return pytest.importorskip("torch")


def fit(A=A, X=X, y=Y, train=None, **settings):
    return mr.NodeClassifier(**SETTINGS | settings).fit(A, X, y, train)


def chances(A=A, X=X, **rest):
    return fit(A, X, **rest).predict_proba(A, X)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "matrix": lambda a: a.view(np.matrix),
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "strided": lambda a: np.repeat(a.T, 2, axis=0)[::2].T,
    "nothing masked": np.ma.array,
    "mixed frame": lambda a: pandas().DataFrame(a).astype({0: bool}),
    "nullable frame": lambda a: pandas().DataFrame(a).convert_dtypes(),
    "tensor": lambda a: torch().tensor(a),
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in ("float16", "uint8", "bool", "object", ">f8")},
    **{kind: getattr(sp, f"{kind}_matrix") for kind in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")},
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_any_container_of_a_matrix(container):
    np.testing.assert_allclose(chances(container(A), container(X)), chances(), atol=1e-6)


@pytest.mark.parametrize("entry", ["word", None, 1j])
def test_objects_that_are_not_real_numbers_are_refused(entry):
    with pytest.raises(ValueError, match=r"^X (must be .* real numbers|contains NaN)"):
        fit(X=np.where(X > 0, np.array(entry, object), X))


@pytest.mark.parametrize(
    "y",
    [
        lambda: np.ma.array(Y, mask=HELD),
        lambda: list(np.ma.array(Y, mask=HELD)),
        lambda: np.where(HELD, -1, Y)[:, None],
        lambda: np.where(HELD, np.datetime64("NaT", "D"), Y.astype("datetime64[D]")),
        lambda: np.where(HELD, None, Y.astype(str)).astype(np.dtypes.StringDType(na_object=None)),
        lambda: np.where(HELD, np.nan, Y.astype(str).astype(object)).astype(np.dtypes.StringDType(na_object=np.nan)),
        lambda: pandas().Series(Y.astype(str), dtype="category").mask(HELD),
        lambda: pandas().Series(Y.astype(str), dtype="string").mask(HELD),
        lambda: list(torch().tensor(np.where(HELD, -1, Y))),
    ],
)
def test_every_way_to_leave_a_node_unlabelled(y):
    np.testing.assert_array_equal(chances(y=y()), chances(train=~HELD))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("A", lambda: fit(A=np.ma.masked_equal(A, 1))),
        ("X", lambda: fit(X=np.ma.masked_equal(X, 1))),
        ("train", lambda: fit(train=np.ma.array(np.arange(N), mask=HELD))),
        ("Z", lambda: mr.complex_relu(np.ma.masked_equal(X, 1), backend="numpy")),
        ("scores", lambda: metrics.auc([0, 1], np.ma.masked_equal([0, 1], 1))),
    ],
)
def test_what_a_mask_hides_is_never_read(name, call):
    with pytest.raises(ValueError, match=f"^{name} has masked entries"):
        call()


@pytest.mark.parametrize("labels", [["a", np.nan], ["a", -1], np.ma.masked_equal(["a", "b"], "b")])
def test_a_missing_label_among_strings_is_not_scored_as_a_class(labels):
    with pytest.raises(ValueError, match="unlabelled"):
        metrics.accuracy(labels, ["a", "a"])


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("index", [-1, N, 10**8])
def test_sparse_indices_out_of_bounds_are_refused(kind, index):
    S = kind((np.ones(N), np.r_[1:N, index], np.arange(N + 1)), shape=(N, N))
    for call in (lambda: fit(A=S), lambda: fit(X=S), lambda: mr.chebyshev_conv(S, X, np.ones((2, 5, 1)))):
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            call()


def test_a_frame_must_name_its_rows_and_columns_alike():
    table = pandas().crosstab(np.array(["a", "b"]), np.array(["b", "c"]))  # square, but a → b lies on its diagonal
    with pytest.raises(ValueError, match="reindex"):
        mr.hermitian_adjacency(table, 0)
    table = table.reindex(index=list("abc"), columns=list("abc"), fill_value=0)
    assert (2 * mr.hermitian_adjacency(table, 0)).toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("name", "value"),
    [("hidden", np.int8(100)), ("order", np.uint8(2)), ("dropout", np.float16(0.5)), ("lr", np.float16(0.01))],
)
def test_numpy_scalars_as_settings(name, value):
    np.testing.assert_array_equal(chances(**{name: value}), chances(**{name: value.item()}))
    links = [mr.LinkPredictor(**SETTINGS, **{name: x}).fit(A, X).embed(A, X) for x in (value, value.item())]
    np.testing.assert_array_equal(*links)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_in_equal_degrees_does_not_become_a_feature(dtype):
    rng = np.random.default_rng(1)
    walk = (A * rng.random(A.shape) + np.roll(np.eye(N), 1, axis=1)).astype(dtype)
    walk /= walk.sum(axis=1, keepdims=True)
    model, order = fit(walk, None), rng.permutation(N)
    encoded = model.encoder_.encode(get_backend("numpy"), mr.checks.adjacency(walk), None, float)
    np.testing.assert_allclose(encoded.dense[:, 0, 2], 1, atol=1e-6)  # the weight of the edges out
    np.testing.assert_allclose(model.predict_proba(walk[order][:, order]), model.predict_proba(walk)[order], atol=1e-5)


@pytest.mark.parametrize("unit", [1e-310, 1e289])
def test_degree_features_have_no_unit(unit):
    np.testing.assert_allclose(features.degrees(sp.csr_array(A * unit)), features.degrees(sp.csr_array(A)))


@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_a_model_that_holds_a_backend_can_be_copied(name):
    model = fit(backend=get_backend(name, threads=3))
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert (type(twin.backend), vars(twin.backend)) == (type(model.backend), vars(model.backend))
        np.testing.assert_array_equal(twin.predict_proba(A, X), model.predict_proba(A, X))


@pytest.mark.parametrize("name", ["conv0.weight", "conv1.bias", "head.weight"])
def test_weights_of_the_wrong_shape_never_reach_a_kernel(name):
    model = fit()
    model.weights_[name] = model.weights_[name][..., :1]
    with pytest.raises(ValueError, match="weights_ does not suit"):
        model.predict(A, X)


@pytest.mark.parametrize("missing", [-1, np.nan])
def test_a_missing_label_that_numpy_turned_into_text_draws_a_warning(missing):
    y = np.array(["red", "green", "blue"])[Y]
    y[HELD] = missing
    with pytest.warns(UserWarning, match="counts as a class"):
        fit(y=y)
    assert fit(y=y, train=~HELD).classes_.tolist() == ["blue", "green", "red"]


def test_self_loops_do_not_pass_other_nodes_off_as_the_same():
    path, order = np.eye(N) + np.eye(N, k=1), np.random.default_rng(0).permutation(N)
    model = fit(path, None, node_vectors=True)
    assert len(model.predict(path)) == N
    with pytest.raises(ValueError, match="same nodes"):
        model.predict(path[order][:, order])


def test_complex_relu_of_a_tensor():
    assert mr.complex_relu(torch().tensor([[1j, -1j]]), backend="numpy")[0].tolist() == [[0, -1j]]


def test_node_vectors_tell_two_complete_graphs_apart_by_their_weights():
    complete, other = RNG.random((2, N, N))
    model = fit(complete, None, node_vectors=True)
    assert model.predict(complete * 1.1).shape == (N,)
    with pytest.raises(ValueError, match="learned a vector"):
        model.predict(other)


def test_a_dataframes_columns_are_found_by_name(tmp_path):
    frame = pandas().DataFrame(X, columns=list("abcde"))
    tuned = mr.tune(mr.NodeClassifier(**SETTINGS), A, frame, Y, trials=1).best_
    fit(X=frame).save(tmp_path / "model.npz")
    for model in (mr.load(tmp_path / "model.npz"), tuned, mr.LinkPredictor(**SETTINGS).fit(A, frame)):
        np.testing.assert_array_equal(model.embed(A, frame), model.embed(A, X))
        np.testing.assert_array_equal(model.embed(A, frame[list("edcba")].assign(f="extra")), model.embed(A, X))
        with pytest.raises(ValueError, match=r"lacks columns .* 'e'"):
            model.embed(A, frame.rename(columns={"e": "f"}))


def test_scoring_refuses_labels_of_another_kind():
    with pytest.raises(ValueError, match="none of the labels"):
        fit().score(A, X, Y.astype(str))
    with pytest.raises(ValueError, match="a label from 0 to 1"):
        mr.LinkPredictor(**SETTINGS).fit(A, X).score(A, X, [[0, 1]], [5])


def test_links_on_tiny_weights_and_from_a_mask_of_sources():
    model = mr.LinkPredictor(**SETTINGS | {"conv": "gcn"}).fit(A * 1e-45, X)
    np.testing.assert_equal(model.recommend(A, X, HELD.astype(np.uint8)), model.recommend(A, X, np.flatnonzero(HELD)))


def test_a_numpy_integer_seeds_tune_as_an_int_does():
    first, second = (mr.tune(mr.NodeClassifier(**SETTINGS, rng=seed), A, X, Y, trials=2) for seed in (3, np.int64(3)))
    assert first.trials_ == second.trials_
