"""The CuPy backend: on the GPU under `pytest --gpu`, and otherwise on the stand-ins in `fake_cupy` and `fake_gpu`."""

import functools
import gc

import fake_cupy
import fake_gpu
import numpy as np
import pytest
import scipy.sparse as sp
import test_backends
from helpers import features

import magnet_ref as mr
from magnet_ref.backends import Backend, get_backend, recording
from magnet_ref.backends.gpu import backend as planning
from magnet_ref.backends.gpu import schedule
from magnet_ref.models import identity
from magnet_ref.models.links import ranking

A, y = mr.dsbm(150, clusters=3, density=0.1)
A = sp.csr_array(A.astype(float) + sp.eye_array(150, k=0) * (np.arange(150) % 7 == 0))
A.data *= np.random.default_rng(0).uniform(0.5, 2, A.nnz)
SIGNED = A.copy()
SIGNED.data[::3] *= -1
SHORT = {"epochs": 5, "hidden": 6, "order": 2, "dtype": "float64", "q": 0.2, "conv": "magnet"}


@pytest.fixture
def ops(request, monkeypatch):
    if not request.config.getoption("gpu"):
        fake_gpu.install(monkeypatch)
    return get_backend("cupy")


@pytest.fixture
def fake(monkeypatch):
    fake_gpu.install(monkeypatch)
    return get_backend("cupy")


@pytest.fixture
def plain(ops):
    """The plain backend on CuPy. It serves tests of what lies above the kernels, since it has none to compile."""
    return Backend(ops.xp, ops.sparse)


@pytest.fixture
def plain_fake(fake):
    return Backend(fake.xp, fake.sparse)


@pytest.fixture(params=["tuned", "plain"])
def either(request, ops, plain):
    return ops if request.param == "tuned" else plain


def to_device(ops, value):
    if value is None:
        return None
    if not sp.issparse(value):
        return ops.asarray(value)
    parts = map(ops.asarray, (value.data, value.indices, value.indptr))
    return ops.sparse.csr_matrix(tuple(parts), shape=value.shape)


def assert_trained_alike(ours, on_numpy):
    np.testing.assert_allclose(ours.history_.train_loss, on_numpy.history_.train_loss, rtol=0, atol=1e-8)
    np.testing.assert_allclose(ours.history_.val_loss, on_numpy.history_.val_loss, rtol=0, atol=1e-8)
    state = [*ours.weights_.values(), ours.encoder_.shift, ours.encoder_.scale]
    assert {type(array) for array in state} == {np.ndarray}


@pytest.mark.parametrize(("n", "width", "dtype"), [(1, 1, "float64"), (70, 19, "float32"), (3, 301, "float64")])
@pytest.mark.parametrize("operation", test_backends.OPERATIONS)
def test_operations_agree_with_numpy(ops, operation, n, width, dtype):
    test_backends.test_agrees_with_the_plain_backend(ops, operation, n, width, dtype)


@pytest.mark.parametrize("operation", test_backends.OPERATIONS)
def test_the_plain_operations_use_only_what_cupy_has(plain, operation):
    test_backends.test_agrees_with_the_plain_backend(plain, operation, 7, 5, "float32")


@pytest.mark.parametrize("operation", [test_backends.matmul, test_backends.outer])
def test_large_products_agree_with_numpy(ops, monkeypatch, operation):
    monkeypatch.setattr(planning, "CUBLAS_FROM", 0)
    test_backends.test_agrees_with_the_plain_backend(ops, operation, 77, 5, "float64")


@pytest.mark.parametrize(("width", "dtype"), [(12, "float32"), (6, "float32"), (2, "float64")])
def test_wide_loads_agree_with_numpy(ops, monkeypatch, width, dtype):
    monkeypatch.setattr(planning, "PACKED_FROM", 0)
    test_backends.test_agrees_with_the_plain_backend(ops, hubs, 200, width, dtype)


def test_wide_loads_are_not_used_on_misaligned_arrays(ops, monkeypatch):
    monkeypatch.setattr(planning, "PACKED_FROM", 0)
    G = ops.asarray(np.arange(9.0))[1:].reshape(2, 2, 2)
    assert ops.to_numpy(ops.fold(G)).ravel().tolist() == [4, 6, 12, 14]


def test_an_array_that_is_not_row_major_is_refused(ops):
    with pytest.raises(ValueError, match="needs row-major arrays"):
        ops.fold(ops.zeros((3, 2, 4), float)[:, :, :2])


def test_every_operation_has_its_own_kernels():
    """An inherited one would compute while a step is recorded, and never in the replay."""
    outside_steps = {"asarray", "to_numpy", "zeros", "operator", "threads", "is_numba", "most_fused_outputs"}
    inherited = {name for name in vars(Backend).keys() - vars(planning.CupyBackend) if not name.startswith("_")}
    assert inherited <= outside_steps


def hubs(ops, new, n, width):
    """Rows of every length around the pieces' boundaries, between two hubs; and pairs that nearly all share a node."""
    rng = np.random.default_rng(1)
    lengths = np.r_[n, 0, 0, np.arange(100), [80] * 9, 0, n - 1]
    indices = np.concatenate([np.sort(rng.choice(n, length, replace=False)) for length in lengths])
    values = new(len(indices)) + 1j * new(len(indices))
    parts = (ops.asarray(part, np.int32) for part in (indices, np.r_[0, lengths.cumsum()]))
    M = ops.operator(values, *parts, (len(lengths), n))
    pairs = ops.asarray(rng.zipf(3, (n, 2)) % 9, np.int32)
    nothing = ops.operator(values[:0], M.indices[:0], M.indptr * 0, M.shape)
    X = new(n, 2, width)
    total = new(width)
    ops.total(X, total)
    gradient = ops.pair_grad(new(10, 2, width), pairs, True, X)
    return [ops.propagate(M, X), ops.propagate(nothing, X, plus=X), gradient, total]


def test_hubs_and_long_sums_agree_with_numpy(ops):
    test_backends.test_agrees_with_the_plain_backend(ops, hubs, 25_000, 1, "float64")


@pytest.mark.parametrize("operation", [*test_backends.OPERATIONS, hubs])
def test_the_order_of_the_threads_changes_no_bit(fake, monkeypatch, operation):
    forwards = test_backends.run(operation, fake, 110, 3, "float64")
    fake_gpu.install(monkeypatch, backwards=True)
    np.testing.assert_equal(test_backends.run(operation, fake, 110, 3, "float64"), forwards)


@pytest.mark.parametrize("large", [planning.CUBLAS_FROM, 0])
def test_a_captured_step_runs_once_a_call_and_keeps_its_scratch(ops, monkeypatch, large):
    monkeypatch.setattr(planning, "CUBLAS_FROM", large)
    X = ops.asarray(np.ones((100, 1, 2)))
    W = ops.asarray(np.eye(2))
    total = ops.zeros((2,), float)
    replay = ops.capture(lambda: ops.total(ops.matmul(ops.fold(X), W, plus=total), total))
    bystanders = []
    for expected in (0, 100, 10_100, 1_010_100):
        assert ops.to_numpy(total).tolist() == [expected] * 2
        gc.collect(0)
        bystanders += [ops.zeros(X.shape, float) for _ in range(3)]
        replay()
    assert not any(array.any() for array in bystanders)


@pytest.mark.parametrize(
    "halved",
    [
        lambda ops, X: 0.5 * ops.fold(X),
        lambda ops, X: ops.fold(0.5 * X),
        lambda ops, X: ops.asarray(0.5 * ops.to_numpy(X)),
    ],
)
def test_a_step_with_other_array_work_runs_plainly(ops, halved):
    X = ops.zeros((3, 1, 2), float)
    total = ops.zeros((2,), float)
    replay = ops.capture(lambda: ops.total(halved(ops, X), total))
    for value in (2, 4, 6):
        ops.write(X, value)
        replay()
        assert ops.to_numpy(total).tolist() == [1.5 * value] * 2


def stages_of(step):
    """For each launch of a recorded step, the names of the kernels in each of its chains."""
    stages = schedule.schedule(recording.attempt(step).calls)
    return [[[call.kernel.function.__name__ for call in chain] for chain in stage.chains] for stage in stages]


def test_calls_share_a_launch_only_where_no_thread_needs_another(fake):
    X, Y = fake.zeros((2, 8, 2, 4), float)
    W = fake.zeros((4, 4), float)
    bias = fake.zeros((4,), float)

    def stages_after_product(then):
        return stages_of(lambda: then(fake.matmul(X, W)))

    assert stages_after_product(lambda Z: fake.activate(Z[:5], bias)) == [[["matmul", "activate"]]]
    assert stages_after_product(lambda Z: fake.activate(Y, bias)) == [[["matmul"], ["activate"]]]
    for in_turn in (
        lambda Z: fake.activate(Z[1:], bias),  # another thread's row
        lambda Z: fake.activate(Z.reshape(16, 1, 4), bias),  # another thread's plane
        lambda Z: fake.activate(X, bias),  # overwrites what every thread of the row reads
        lambda Z: fake.activate(W.reshape(4, 1, 4), bias),
    ):
        assert stages_after_product(in_turn) == [[["matmul"]], [["activate"]]]


def test_scratch_arrays_share_memory_once_their_last_launch_is_over(fake):
    X = fake.zeros((64, 1, 4), float)
    W = fake.zeros((4, 4), float)
    replay = fake.capture(lambda: functools.reduce(fake.matmul, [W] * 10, X))
    assert replay.block.nbytes == 2 * X.nbytes


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("narrow", {}),
        ("wide", {"conv": "digcn", "renormalize": True, "self_loops": "drop", "layers": 1}),
        ("sparse", {"q": "learn", "node_vectors": True, "order": 1}),
        ("sparse", {"order": 0, "conv": "chebnet"}),
        ("sparse", {"conv": "dir-out", "layers": 1, "order": 1, "normalize": True}),
        (
            None,
            {"conv": "magnet-gcn", "layers": 1, "node_vectors": True, "edge_weights": "ignore", "phase": "presence"},
        ),
    ],
)
def test_nodes_train_as_on_numpy_and_predict_anywhere(either, kind, settings):
    X = features(kind, len(y))
    X = sp.hstack([X, features("narrow", len(y))], "csr") if kind == "sparse" else X  # columns to standardise
    there = to_device(either, A), to_device(either, X)
    on_numpy = mr.NodeClassifier(backend="numpy", **SHORT | settings).fit(A, X, y)
    expected = on_numpy.predict_proba(A, X)
    for inputs in [(A, X), there]:
        ours = mr.NodeClassifier(backend=either, **SHORT | settings).fit(*inputs, y)
        assert_trained_alike(ours, on_numpy)
    for backend in (either, "numpy"):
        for inputs in [(A, X), there, (A, there[1]), (there[0], X)]:
            np.testing.assert_allclose(ours.set_params(backend=backend).predict_proba(*inputs), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (None, {"conv": "magnet-gcn"}),
        ("sparse", {"q": "learn", "task": "three_class", "order": 1}),
        ("wide", {"conv": "gcn", "head": "linear"}),
    ],
)
def test_links_train_and_recommend_as_on_numpy(either, kind, settings):
    X = features(kind, len(y))
    pairs = [[0, 1], [5, 2]]
    there = to_device(either, A), to_device(either, X)
    on_numpy = mr.LinkPredictor(backend="numpy", **SHORT | settings).fit(A, X)
    ours = mr.LinkPredictor(backend=either, **SHORT | settings).fit(*there)
    assert_trained_alike(ours, on_numpy)
    np.testing.assert_allclose(ours.predict_proba(*there, pairs), on_numpy.predict_proba(A, X, pairs), atol=1e-8)
    np.testing.assert_allclose(ours.recommend(*there, k=3)[1], on_numpy.recommend(A, X, k=3)[1], atol=1e-8)


def test_signs_train_as_on_numpy(plain):
    pairs = [[0, 1], [5, 2]]
    there = to_device(plain, SIGNED)
    expected = mr.LinkPredictor("sign", backend="numpy", **SHORT).fit(SIGNED).predict_proba(SIGNED, None, pairs)
    ours = mr.LinkPredictor("sign", backend=plain, **SHORT).fit(there)
    np.testing.assert_allclose(ours.predict_proba(there, None, pairs), expected, atol=1e-8)


@pytest.mark.parametrize("task", ["nodes", "links"])
def test_one_seed_gives_the_same_weights_in_any_order_of_the_threads(ops, monkeypatch, task):
    def weights():  # of two of the models above, whose kernels are compiled already
        if task == "links":
            return mr.LinkPredictor(backend="cupy", **SHORT | {"conv": "magnet-gcn"}).fit(A).weights_
        return mr.NodeClassifier(backend="cupy", **SHORT).fit(A, features("narrow", len(y)), y).weights_

    first = weights()
    if ops.xp is fake_cupy.cupy:
        fake_gpu.install(monkeypatch, backwards=True)
    np.testing.assert_equal(weights(), first)


def test_sampling_links_and_scanning_targets_never_wait_for_the_device(monkeypatch):
    def transfers(epochs):
        monkeypatch.setattr(fake_cupy, "state", state := fake_cupy.State())
        model = mr.LinkPredictor(head="hermitian", backend="cupy", **SHORT | {"epochs": epochs}).fit(A)
        monkeypatch.setattr(ranking, "SOURCES_STEP", len(y) // epochs)  # as many tiles as epochs
        model.recommend(A, k=2)
        return np.array([state.uploads, len(state.downloads)])

    fake_gpu.install(monkeypatch, execute=False)
    monkeypatch.setattr(ranking, "GPU_TILE", 1)
    assert (transfers(3) - transfers(2)).tolist() == [2, 1]  # Adam's settings and the dropout key; the scores


def test_the_walk_head_recommends_on_the_device(monkeypatch):
    def transfers(sources_in_a_tile):
        monkeypatch.setattr(fake_cupy, "state", state := fake_cupy.State())
        monkeypatch.setattr(ranking, "SOURCES_STEP", sources_in_a_tile)
        np.testing.assert_allclose(model.recommend(A, X, k=2)[1], expected)
        return state.uploads, [size for size in state.downloads if size > 1]  # PageRank asks whether it is done

    X = np.ones((len(y), 1))
    model = mr.LinkPredictor(**SHORT).fit(A, X)
    _, expected = model.recommend(A, X, k=2)
    model.set_params(backend="cupy")
    fake_gpu.install(monkeypatch)
    monkeypatch.setattr(ranking, "GPU_TILE", 1)
    uploads, downloads = transfers(8 * len(y))
    assert downloads == [2 * len(y)] * 2  # the targets and their scores
    assert transfers(3 * len(y)) == (uploads, downloads)
    assert model.recommend(sp.csr_array(A.shape), X, sources=0)[0].shape == (1, 10)


@pytest.mark.parametrize("q", [0.2, "learn"])
def test_an_epoch_is_one_graph_of_few_launches_and_one_wait(monkeypatch, q):
    def counts(epochs):
        monkeypatch.setattr(fake_cupy, "state", state := fake_cupy.State())
        model = mr.NodeClassifier("magnet", q=q, epochs=epochs, patience=None, backend="cupy")
        model.fit(A, features("sparse", len(y)), y)
        return np.array([state.graph_launches, len(state.downloads), state.launches])

    fake_gpu.install(monkeypatch, execute=False)
    graphs, waits, launches = counts(4) - counts(3)
    assert (graphs, waits) == (1, 1)
    assert launches <= 20


@pytest.mark.parametrize("kind", ["wide", "sparse", None])
def test_predicting_brings_only_the_result_to_the_host(plain_fake, monkeypatch, kind):
    X = features(kind, len(y))
    model = mr.NodeClassifier(backend=plain_fake, **SHORT).fit(A, X, y)
    monkeypatch.setattr(fake_cupy.state, "downloads", [])
    model.predict(to_device(plain_fake, A), to_device(plain_fake, X))
    assert [size for size in fake_cupy.state.downloads if size > 1] == [3 * len(y)]


@pytest.mark.parametrize(("graph", "kind"), [(A, "sparse"), (SIGNED, "wide")], ids=["unsigned", "signed"])
def test_a_default_node_fit_leaves_its_inputs_on_the_device(plain_fake, monkeypatch, graph, kind):
    monkeypatch.setattr(identity, "MOST_WITNESSES", 10)  # these two samples would be all of so small a graph
    monkeypatch.setattr(identity, "MOST_SKETCHED", 10)
    monkeypatch.setattr(fake_cupy.state, "downloads", [])
    X = features(kind, len(y))
    there = to_device(plain_fake, graph), to_device(plain_fake, X)
    model = mr.NodeClassifier(backend=plain_fake, epochs=2, hidden=1, dtype="float64").fit(*there, y)
    assert not {graph.nnz, X.size} & set(fake_cupy.state.downloads)
    expected = model.predict_proba(*there)
    np.testing.assert_allclose(model.set_params(backend="numpy").predict_proba(graph, X), expected, atol=1e-5)


def test_labels_indices_pairs_and_signals_may_be_on_the_device(plain):
    def results(move):
        graph = move(A)
        nodes = mr.NodeClassifier(backend=plain, **SHORT)
        nodes.fit(graph, None, move(y), move(np.arange(90)), move(np.arange(len(y)) > 99))
        search = mr.tune(nodes, graph, move(features("wide", len(y))), move(y), space={"q": [0, 0.2]})
        pairs, labels = map(move, mr.split_links(A).val)
        links = mr.LinkPredictor(backend=plain, **SHORT).fit(graph, val=(pairs, labels))
        return np.r_[
            nodes.score(graph, None, move(y), move(np.arange(90, 99))),
            search.best_params_["q"],
            list(links.evaluate(graph, None, pairs, labels).values()),
            links.recommend(graph, None, move(np.arange(3)), k=2)[1].ravel(),
            mr.fourier_transform(mr.spectrum(move(np.eye(3, k=1)), 0.2), move(np.arange(3.0))).real,
        ]

    np.testing.assert_allclose(results(lambda value: to_device(plain, value)), results(lambda value: value), atol=1e-8)


@pytest.mark.parametrize("dense", [False, True])
def test_public_functions_take_device_arrays_and_return_host_ones(ops, dense):
    graph = (A > 0).toarray().astype(np.uint8) if dense else A
    there = to_device(ops, graph)
    X = np.ones((len(y), 2), complex)
    W = np.ones((2, 2, 3))
    for function in (mr.hermitian_adjacency, mr.magnetic_laplacian, mr.propagation_matrix):
        M = function(there, q=0.2)
        assert type(M) is sp.csr_array
        assert not (function(graph, q=0.2) != M).nnz
    np.testing.assert_allclose(mr.spectrum(there, 0.2)[0], mr.spectrum(graph, 0.2)[0])
    np.testing.assert_equal(mr.split_links(there).test.pairs, mr.split_links(graph).test.pairs)
    Z = mr.chebyshev_conv(*(to_device(ops, array) for array in (M, X, W)), backend="cupy")[0]
    np.testing.assert_allclose(Z, mr.chebyshev_conv(M, X, W, backend="numpy")[0], atol=1e-12)
    np.testing.assert_equal(mr.complex_relu(ops.asarray(Z), backend="cupy")[0], mr.complex_relu(Z, backend="numpy")[0])
    model = mr.NodeClassifier(backend="cupy", **SHORT).fit(graph, None, y)
    np.testing.assert_allclose(model.embed(there), model.embed(graph), atol=1e-12)


def test_bad_device_input_is_named(ops):
    with pytest.raises(ValueError, match="A contains NaN"):
        mr.NodeClassifier(backend="cupy").fit(ops.asarray([[0, np.nan], [1, 0]], float), None, [0, 1])


@pytest.mark.parametrize(("status", "message"), [(35, "no NVIDIA driver"), (100, "no NVIDIA GPU")])
def test_a_missing_driver_or_gpu_is_named(fake, monkeypatch, status, message):
    def count():
        raise fake_cupy.runtime.CUDARuntimeError(status)

    monkeypatch.setattr(fake_cupy.runtime, "getDeviceCount", count)
    with pytest.raises(RuntimeError, match=message):
        mr.NodeClassifier(backend="cupy").fit(A, None, y)


@pytest.mark.parametrize(
    "error", [fake_cupy.real.cuda.memory.OutOfMemoryError(1, 2), fake_cupy.runtime.CUDARuntimeError(2)]
)
def test_running_out_of_memory_is_named(fake, monkeypatch, error):
    def propagate(*args, **kwargs):
        raise error

    model = mr.NodeClassifier(backend="cupy", **SHORT).fit(A, None, y)
    monkeypatch.setattr(planning.CupyBackend, "propagate", propagate)
    for use in (lambda: model.predict(A), lambda: model.fit(A, None, y)):
        with pytest.raises(MemoryError, match="the GPU has too little free memory"):
            use()


def test_the_stand_in_refuses_to_mix_host_and_device(fake):
    there = fake.asarray(np.ones(150))
    M = to_device(fake, A)
    for mix in (lambda: there + y, lambda: y * there, lambda: np.asarray(there), lambda: M @ y, lambda: M + A):
        with pytest.raises(TypeError):
            mix()
