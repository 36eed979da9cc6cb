"""A graph with ids gives what its matrix gives, whatever order its labels, features, sets and pairs come in."""

import subprocess
import sys
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref import checks
from magnet_ref.data import ids, labels
from magnet_ref.data.pairs import checked_examples
from magnet_ref.graphs import intake
from magnet_ref.graphs.index import NodeIndex, as_ids
from magnet_ref.models.nodes.classifier import known_labels

N = 60
A, Y = mr.dsbm(N, clusters=3, density=0.3)
RNG = np.random.default_rng(0)
X = RNG.normal(Y[:, None], 1, (N, 2))
SHUFFLE = RNG.permutation(N)
TRAIN, VAL = np.arange(0, N, 2), np.arange(1, N, 4)
QUICK = {"conv": "magnet", "q": 0.2, "hidden": 4, "epochs": 5, "backend": "numpy"}
IDS = {
    "text": [f"n{i}" for i in RNG.permutation(N)],
    "rows in another order": RNG.permutation(N).tolist(),
    "far apart": (RNG.permutation(N) * 10**15 - 1).tolist(),
    "tuples": [divmod(i, 7) for i in RNG.permutation(N).tolist()],
    "mixed": [7, "7", 2**70, *(f"n{i}" for i in range(N - 3))],
    "dates": list(pd.date_range("2020", periods=N)[RNG.permutation(N)]),
}


def digraph(names, A=A):
    G = nx.DiGraph()
    G.add_nodes_from(names)
    G.add_edges_from((names[u], names[v]) for u, v in zip(*A.nonzero(), strict=True))
    return G


def index(names):
    return pd.Index(names, tupleize_cols=False)


def frame(names):
    return pd.DataFrame(A.toarray(), index(names), index(names)).iloc[:, SHUFFLE]


class Data:
    """What PyG's class shows of itself."""

    def __init__(self, edge_index, num_nodes, edge_weight=None):
        self.edge_index, self.num_nodes, self.edge_weight = np.array(edge_index), num_nodes, edge_weight

    def edge_attrs(self):
        return ["edge_index"]


def fit(*data, **sets):
    return mr.NodeClassifier(**QUICK).fit(*data, **sets)


@pytest.fixture(scope="module")
def expected():
    return fit(A, X, Y, TRAIN, VAL).predict_proba(A, X)


@pytest.mark.parametrize("names", IDS.values(), ids=IDS)
@pytest.mark.parametrize("graph", [digraph, frame])
def test_labels_features_and_sets_are_joined_by_id(graph, names, expected):
    G = graph(names)
    y = pd.Series(Y, index(names)).iloc[SHUFFLE]
    table = pd.DataFrame(X, index(names)).iloc[SHUFFLE[::-1]]
    train, val = [names[i] for i in TRAIN], {names[i] for i in VAL}
    for known in (y, dict(y.items())):
        model = fit(G, table, known, train, val)
        np.testing.assert_allclose(model.predict_proba(G, table), expected, atol=1e-6)
    right = model.predict(G, table)[VAL] == Y[VAL]
    assert model.score(G, table, y, val) == pytest.approx(right.mean())


def test_nodes_that_a_dict_lacks_are_unlabelled():
    names = IDS["text"]
    model = fit(digraph(names), y={names[i]: Y[i] for i in TRAIN[::-1]})
    np.testing.assert_equal(model.weights_, fit(A, y=Y, train=TRAIN).weights_)
    np.testing.assert_equal(model.weights_, fit(A, y={i: Y[i] for i in TRAIN}).weights_)


@pytest.mark.parametrize(
    "mask",
    [
        lambda picked, names: picked,
        lambda picked, names: picked.astype(int).tolist(),
        lambda picked, names: pd.Series(picked, names).iloc[SHUFFLE],
        lambda picked, names: pd.Series(picked * 1, names).iloc[SHUFFLE],
        lambda picked, names: pd.Series(picked, names, "boolean")[picked],
        lambda picked, names: dict(zip(names[::-1], picked[::-1].tolist(), strict=True)),
        lambda picked, names: pd.Series(names)[picked],
        lambda picked, names: pd.Index(names)[picked],
    ],
)
def test_every_way_to_give_a_set(mask):
    names = IDS["rows in another order"]
    given = mask(np.isin(np.arange(N), TRAIN), names)
    assert sorted(ids.node_set("train", given, intake.nodes(digraph(names)))) == TRAIN.tolist()


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-5, 5), min_size=1, unique=True), st.data())
def test_integers_are_found_as_a_dict_finds_them(names, data):
    keys = data.draw(st.lists(st.sampled_from(names) | st.integers(-(2**63), 2**63 - 1)))
    wanted = [names.index(key) if key in names else -1 for key in keys]
    for spell_names, spell_keys in [(int, int), (str, int), (int, str), (str, str)]:
        nodes = NodeIndex(len(names), as_ids(map(spell_names, names)))
        for many in (0, len(names) + 1):
            with mock.patch("magnet_ref.graphs.index.MANY_IDS", many):
                assert nodes.find(as_ids(map(spell_keys, keys))).tolist() == wanted


def test_a_files_text_ids_match_the_numbers_that_pandas_reads():
    nodes = NodeIndex(3, as_ids(["10", "007", "2"]))
    assert ids.labels(pd.Series(["a", "b"], [2.0, 10.0]), nodes).tolist() == ["b", None, "a"]
    with pytest.raises(ValueError, match=r"1 of 1: 7\. .* '10', '007', '2'"):
        ids.labels({7: "a"}, nodes)
    with pytest.raises(ValueError, match="repeats node '2'"):
        ids.labels({2: "a", "2": "b"}, nodes)


NAMED = digraph(IDS["text"])
NUMBERED = digraph(IDS["rows in another order"])
TABLE = pd.DataFrame(X, IDS["text"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((NAMED, None, {"n1": 0, "N2": 1, "x": 1}), "y names nodes that A lacks, 2 of 3: 'N2', 'x'"),
        ((NAMED, TABLE.drop("n3"), Y), "X has no row for 1 of the 60 nodes of A: 'n3'"),
        ((NAMED, TABLE.iloc[[0, *range(N)]], Y), "X repeats node 'n"),
        ((NAMED, None, Y, [0, 1, 2]), "train names nodes that A lacks.*knows its nodes by id"),
        ((NAMED, None, Y, "n1"), "put it in a list"),
        ((NAMED, None, Y, [["n1"], ["n2"]]), "train must hold node ids"),
        ((NAMED, None, Y, [True, False]), "mask of length 60"),
        ((NAMED, None, pd.Series(Y)), "default index.*set_index.*to_numpy"),
        ((digraph(range(1, N + 1)), None, pd.Series(Y)), "default index"),
        ((NUMBERED, None, pd.Series(Y[:30])), "default index"),
        ((NUMBERED, pd.DataFrame({"node": SHUFFLE, "x": X[:, 0]}), Y), r"X.set_index\('node'\)"),
        ((A, None, pd.Series(Y).iloc[SHUFFLE]), "another order.*sort_index"),
        ((A, pd.DataFrame(X).iloc[SHUFFLE], Y), "another order.*sort_index"),
        ((A, TABLE, pd.Series(Y, IDS["text"]).iloc[SHUFFLE]), "same ids in different orders"),
        ((A, None, {"n1": 0}), "has no ids, so its nodes are its rows"),
        ((A, Y), "y is missing"),
    ],
)
def test_ids_that_do_not_match_are_shown(data, message):
    with pytest.raises(ValueError, match=message):
        fit(*data)


def test_a_default_index_serves_where_it_is_the_graphs():
    names = IDS["rows in another order"]
    by_id = pd.Series(Y[np.argsort(names)])
    assert ids.labels(by_id, intake.nodes(NUMBERED)).tolist() == Y.tolist()
    partial = ids.labels(by_id[:30].rename_axis("node"), intake.nodes(NUMBERED))
    assert partial.tolist() == [label if node < 30 else None for node, label in zip(names, Y, strict=True)]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_weights_are_its_own(kind):
    G = kind([("b", "a", {"weight": -2}), ("b", "a", {"weight": 5}), ("a", "a", {}), (3, "b", {"weight": 0.5})])
    G.add_node("alone")
    np.testing.assert_array_equal(intake.adjacency(G).toarray(), nx.to_numpy_array(G))
    view = G.subgraph([3, "b"])
    np.testing.assert_array_equal(intake.adjacency(view).toarray(), nx.to_numpy_array(view))
    assert intake.nodes(G).ids.tolist() == list(G)


def test_a_repeated_edge_counts_once_without_weights():
    edges = [(0, 1)] * 256 + [(1, 2)]
    once = [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert intake.adjacency(nx.MultiDiGraph(edges)).toarray().tolist() == once
    assert intake.adjacency(Data(np.transpose(edges), 3)).toarray().tolist() == once
    assert intake.adjacency(Data(np.transpose(edges), 3, np.ones((257, 1), np.uint8)))[0, 1] == 256


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.DiGraph(), "from 1 to"),
        (nx.DiGraph([(0, 1, {"weight": "heavy"})]), "one real number for the weight"),
        (nx.DiGraph([(0, 1, {"weight": None})]), "NaN"),
        (Data([[0], [3]], 3), "from 0 to 2"),
        (Data([[0, 1], [1, 2], [2, 0]], 3), r"integers \[2, edges\]"),
        (Data([[0], [1]], 3, [1, 2]), "one real number for the weight"),
        (pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 0]}), "read_graph"),
        (pd.DataFrame(np.eye(2), ["a", "a"], ["a", "b"]), "one id to two rows"),
        (pd.DataFrame(np.eye(2), columns=[1, 0]), "reindex"),
        ("edges.csv", r"read_graph\("),
    ],
)
def test_a_bad_graph_is_named(graph, message):
    with pytest.raises(ValueError, match=message):
        intake.adjacency(graph)


def test_a_frame_read_from_a_file_has_numbers_down_and_text_across():
    table = pd.DataFrame([[0, 1], [2, 3]], [5, 9], ["9", "5"])
    assert intake.adjacency(table).toarray().tolist() == [[1, 0], [3, 2]]
    assert intake.nodes(table.reset_index(drop=True)).ids.tolist() == ["9", "5"]


def test_pygs_own_data():
    geometric = pytest.importorskip("torch_geometric.data")
    torch = pytest.importorskip("torch")
    data = geometric.Data(torch.tensor(X, requires_grad=True), torch.tensor(np.array(A.nonzero())), y=torch.tensor(Y))
    mask = torch.tensor(np.isin(np.arange(N), TRAIN))
    np.testing.assert_equal(fit(data, data.x, data.y, mask).weights_, fit(A, X, Y, TRAIN).weights_)
    for matrix in (torch.tensor(A.toarray()).to_sparse(), torch.tensor(A.toarray()).bfloat16()):
        assert (intake.adjacency(matrix) != A).nnz == 0
    with pytest.raises(ValueError, match="to_homogeneous"):
        intake.adjacency(geometric.HeteroData())


class Foreign:
    """An array that offers only DLPack, and that says it is on a GPU."""

    def __init__(self, array):
        self.array = np.array(array)

    def __array__(self, *args, **kwargs):
        raise TypeError("no implicit copy to the host")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        assert dl_device == (checks.DLPACK_CPU, 0)
        return self.array.__dlpack__(**options)


def test_arrays_on_another_device_come_through_dlpack(expected):
    graph, features = Foreign(A.toarray()), Foreign(X)
    model = fit(graph, features, Foreign(Y), Foreign(TRAIN), Foreign(VAL))
    np.testing.assert_array_equal(model.predict_proba(graph, features), expected)
    assert ids.pairs("pairs", Foreign([[0, 1]]), intake.nodes(graph)).tolist() == [[0, 1]]


def test_no_optional_package_is_imported():
    code = "import sys, magnet_ref; print(*{'pandas', 'networkx', 'torch', 'sklearn'} & set(sys.modules))"
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip()


@pytest.mark.parametrize("names", IDS.values(), ids=IDS)
def test_pairs_and_sources_go_in_and_come_out_as_ids(names):
    nodes = intake.nodes(digraph(names))
    rows = np.array([[3, 0], [1, 3]])
    listed = [(names[u], names[v]) for u, v in rows]
    for given_pairs in (listed, iter(listed), nodes.ids_of(rows), pd.DataFrame(listed)):
        np.testing.assert_array_equal(ids.pairs("pairs", given_pairs, nodes), rows)
    assert ids.sources(names[3], nodes).tolist() == [3]
    assert ids.sources(frozenset(names[:2]), NodeIndex(1, as_ids([frozenset(names[:2])]))).tolist() == [0]
    assert ids.sources([names[3], names[3], names[1]], nodes).tolist() == [3, 3, 1]
    no_node = nodes.ids_of(np.array([2, -1]))[1]
    assert no_node not in names


@pytest.mark.parametrize("signs", [Y - 1, Y - 2, np.where(Y, 1.0, -1.0), dict(enumerate(Y - 1))], ids=range(4))
def test_minus_one_among_signs_is_a_class_only_with_train(signs):
    with pytest.raises(ValueError, match=r"may be a class or may mean unlabelled.*train="):
        fit(A, X, signs)
    truth = np.array([signs[i] for i in range(N)])
    model = fit(A, X, signs, TRAIN)
    assert model.classes_.tolist() == sorted(set(truth))
    assert model.score(A, X, signs) == pytest.approx((model.predict(A, X) == truth).mean())


def test_minus_one_outside_train_is_unlabelled():
    y = Y - 1
    model = fit(A, X, y, y != -1)
    assert model.classes_.tolist() == [0, 1]
    assert model.score(A, X, y) == model.score(A, X, y, y != -1)


@pytest.mark.parametrize(
    "y",
    [X[:, 0], X[:, 0].round(1), SHUFFLE * 1000, dict(enumerate(X[:9, 0])), dict(enumerate(SHUFFLE[:25] * 1000))],
    ids=range(5),
)
def test_measurements_are_not_taken_for_classes(y):
    with pytest.raises(ValueError, match=r"looks continuous.*as text"):
        fit(A, X, y)


@pytest.mark.parametrize("y", [Y / 2, np.arange(N) // 2, SHUFFLE.astype(str)], ids=["halves", "many", "text"])
def test_classes_that_only_look_like_measurements(y):
    assert len(labels.known(y, None, None)[0]) == N


def grown(new, A=A):
    """A with `new` more nodes at the end, each linked like one of the first."""
    return sp.csr_array(A.toarray()[np.ix_(*[np.r_[:N, :new]] * 2)])


@pytest.fixture(scope="module")
def with_vectors():
    return mr.NodeClassifier(**QUICK, node_vectors=True).fit(NUMBERED, y=Y)


def test_node_vectors_follow_their_ids_and_new_nodes_get_zeros(with_vectors):
    names = IDS["rows in another order"] + ["new", "newer"]
    order = RNG.permutation(N + 2)
    shuffled = digraph([names[i] for i in order], grown(2)[order][:, order])
    padded = mr.NodeClassifier(**QUICK, node_vectors=True).fit(grown(2), y=np.r_[Y, 0, 0])
    padded.encoder_.shift[:], padded.encoder_.scale[:] = with_vectors.encoder_.shift, with_vectors.encoder_.scale
    zeros_for_the_new = np.pad(with_vectors.weights_["conv0.weight"], [(0, 0), (0, 2), (0, 0)])
    padded.weights_ = with_vectors.weights_ | {"conv0.weight": zeros_for_the_new}
    np.testing.assert_allclose(with_vectors.embed(grown(2)), padded.embed(grown(2)), atol=1e-6)
    np.testing.assert_allclose(with_vectors.embed(shuffled), padded.embed(grown(2))[order], atol=1e-5)


def test_a_part_of_the_graph_is_known_by_its_ids(with_vectors):
    assert len(with_vectors.predict(NUMBERED.subgraph(range(40)))) == 40


INSERTED = np.r_[: N - 6, N, N - 6 : N]


@pytest.mark.parametrize(
    "other",
    [
        digraph(IDS["rows in another order"], mr.dsbm(N, clusters=3, density=0.3, rng=1)[0]),
        digraph(range(N)),
        NAMED,
        NUMBERED.subgraph(range(4)),
        A[:-1][:, :-1],
        grown(1)[INSERTED][:, INSERTED],
        sp.block_diag([np.ones((N, N)) - np.eye(N, k=1) - (A.toarray() > 0) * (RNG.random((N, N)) < 0.2), sp.eye(900)]),
    ],
    ids=["same ids", "same rows", "other ids", "too little", "fewer rows", "a row inserted", "a dense corner"],
)
def test_node_vectors_never_reach_another_graph(with_vectors, other):
    with pytest.raises(ValueError, match="learned a vector"):
        with_vectors.predict(other)


NAMES = np.array(IDS["rows in another order"])
BY_ID = pd.Series(Y, NAMES).iloc[SHUFFLE]
FEATURES = pd.DataFrame(X, NAMES).iloc[SHUFFLE]


@pytest.mark.parametrize(
    "call",
    [
        lambda G: mr.magnetic_laplacian(G, 0.1).toarray(),
        lambda G: mr.hermitian_adjacency(G, 0.1).toarray(),
        lambda G: mr.propagation_matrix(G, q=0.1).toarray(),
        lambda G: tuple(mr.spectrum(G, 0.1, 3)),
        lambda G: mr.cluster(G, 3),
        lambda G: tuple(mr.positional_encodings([G], 0.1, 3)[0]),
        lambda G: fit(G, y=Y).propagation_matrix(G).toarray(),
    ],
    ids=["laplacian", "adjacency", "propagation", "spectrum", "cluster", "encodings", "model"],
)
def test_every_function_of_a_graph_takes_every_kind(call):
    expected = call(A)
    for G in (NUMBERED, frame(NAMES), mr.read_graph(NUMBERED), Data(A.nonzero(), N)):
        np.testing.assert_equal(call(G), expected)


@pytest.mark.parametrize("draw", [mr.plot.phases, mr.plot.clusters], ids=["phases", "clusters"])
def test_a_plot_joins_its_labels_by_id(draw):
    def marks(figure):
        points = [dots.get_offsets() for ax in figure.axes for dots in ax.collections]
        return points, [np.asarray(image.get_array()) for ax in figure.axes for image in ax.images]

    np.testing.assert_equal(marks(draw(NUMBERED, BY_ID)), marks(draw(A, Y)))


def test_the_default_classifier_joins_by_id():
    quick = {"epochs": 3, "hidden": 4, "backend": "numpy"}
    by_row = mr.NodeClassifier(**quick).fit(A, X, Y, TRAIN)
    by_id = mr.NodeClassifier(**quick).fit(NUMBERED, FEATURES, BY_ID, NAMES[TRAIN])
    backwards = digraph(NAMES[::-1].tolist(), A[::-1][:, ::-1])
    np.testing.assert_allclose(by_id.predict_proba(backwards, FEATURES)[::-1], by_row.predict_proba(A, X), atol=1e-4)


@pytest.mark.parametrize("sets", [{"train": TRAIN, "val": VAL}, {"train": TRAIN, "cv": 2}], ids=["val", "cv"])
def test_tune_joins_by_id(sets):
    model = mr.NodeClassifier(**QUICK, node_vectors=True)
    named = {name: value if name == "cv" else NAMES[value] for name, value in sets.items()}
    by_row = mr.tune(model, A, X, Y, trials=2, **sets).best_
    by_id = mr.tune(model, NUMBERED, FEATURES, BY_ID, trials=2, **named).best_
    np.testing.assert_allclose(by_id.predict_proba(NUMBERED, FEATURES), by_row.predict_proba(A, X), atol=1e-5)
    assert by_id.node_ids_.tolist() == NAMES.tolist()


@pytest.mark.parametrize("head", [{}, {"head": "linear"}], ids=["default", "linear"])
def test_links_go_in_and_come_out_as_ids(head):
    rows, named = mr.split_links(A), mr.split_links(NUMBERED)
    np.testing.assert_array_equal(named.test.pairs, NAMES[rows.test.pairs])
    by_row = mr.LinkPredictor(**QUICK | head).fit(rows.graph, X, val=rows.val)
    by_id = mr.LinkPredictor(**QUICK | head).fit(named.graph, FEATURES, val=named.val)
    assert by_id.evaluate(named.graph, FEATURES, *named.test) == pytest.approx(
        by_row.evaluate(rows.graph, X, *rows.test)
    )
    targets, chances = by_id.recommend(NUMBERED, FEATURES, NAMES[:5], k=3)
    expected = by_row.recommend(A, X, range(5), k=3)
    np.testing.assert_array_equal(targets, NAMES[expected[0]])
    np.testing.assert_allclose(chances, expected[1], atol=1e-5)


def test_tune_takes_pairs_of_ids():
    rows, named = mr.split_links(A), mr.split_links(NUMBERED)
    model = mr.LinkPredictor(**QUICK)
    by_row = mr.tune(model, rows.graph, X, val=rows.val, trials=2).best_
    by_id = mr.tune(model, named.graph, FEATURES, val=named.val, trials=2).best_
    expected = by_row.predict_proba(rows.graph, X, rows.test.pairs)
    np.testing.assert_allclose(by_id.predict_proba(named.graph, FEATURES, named.test.pairs), expected, atol=1e-5)


def test_the_columns_of_pairs_go_by_their_names():
    nodes = NodeIndex(3)
    for header in (["target", "source"], ["dst_ip", "src_ip"], ["followee", "follower"]):
        assert ids.pairs("pairs", pd.DataFrame([[0, 2]], columns=header), nodes).tolist() == [[2, 0]]
    for header in (["source", "target"], ["ann", "bob"], [0, 1]):
        assert ids.pairs("pairs", pd.DataFrame([[0, 2]], columns=header), nodes).tolist() == [[0, 2]]
    wide = pd.DataFrame({"label": [1], "to": [0], "from": [2]})
    assert ids.pairs("pairs", wide, nodes).tolist() == [[2, 0]]


def test_the_labels_of_pairs_are_joined_by_their_index():
    pairs = pd.DataFrame([[0, 1], [1, 2], [2, 0]], list("abc"))
    joined = checked_examples("val", (pairs, pd.Series([0, 0, 1], list("cba"))), NodeIndex(3), "existence")
    assert joined.labels.tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="different orders"):
        checked_examples("val", (pairs.reset_index(drop=True), pd.Series([0, 0, 1])[::-1]), NodeIndex(3), "existence")


def test_errors_name_a_node_by_its_id():
    names = IDS["text"]
    y = dict(zip(names[:9], Y[:9], strict=True))
    with pytest.raises(ValueError, match=f"train includes node '{names[9]}'"):
        fit(NAMED, y=y, train=names[:10])
    with pytest.raises(ValueError, match=f"overlap, as at node '{names[4]}'"):
        fit(NAMED, y=y, train=names[:5], val=names[4:9])


def test_empty_text_is_a_class_only_with_train():
    y = np.array(["", "ham", "spam"])[Y]
    with pytest.raises(ValueError, match="empty text"):
        fit(A, X, y)
    assert fit(A, X, y, y != "").classes_.tolist() == ["ham", "spam"]
    assert fit(A, X, y, TRAIN).classes_.tolist() == ["", "ham", "spam"]


def test_integer_labels_with_gaps_stay_integers():
    y = pd.Series(2**60 + Y, dtype="Int64").where(np.arange(N) % 2 == 0)
    assert fit(A, X, y).classes_.tolist() == [2**60, 2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize("graph", [list(NAMED.edges), nx.to_dict_of_lists(NAMED)], ids=["edges", "neighbours"])
def test_the_makings_of_a_graph_get_advice(graph):
    with pytest.raises(ValueError, match=r"read_graph|DiGraph"):
        intake.adjacency(graph)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_same_edges_with_other_features_are_another_graph(form, tmp_path):
    def sequence(y):
        return form(np.column_stack([np.eye(3)[y] + RNG.normal(0, 0.5, (N, 3)), np.full(N, 1e9 / 3)]))

    path = np.eye(N, k=1)
    y = np.arange(N) // 20
    features = sequence(y)
    mr.NodeClassifier(epochs=3, hidden=4, backend="numpy").fit(path, features, y, TRAIN).save(tmp_path / "model")
    model = mr.load(tmp_path / "model")
    assert len(known_labels(model, path, features * 1.1)[0]) == len(TRAIN)

    other = sequence((y + 1) % 3)
    with pytest.warns(UserWarning, match="counts as another graph"):
        chances = model.predict_proba(path, other)
    np.testing.assert_allclose(chances, model.predict_proba(path[::-1, ::-1], other[::-1])[::-1], atol=1e-5)
