"""Every format gives the edge list's graph, or names itself and the reason why not."""

import bz2
import gzip
import io
import lzma
import random
import sys
import tracemalloc

import networkx as nx
import pyarrow as pa
import pyarrow.parquet
import pytest

from magnet_ref import files
from magnet_ref.files import InputError, join, read_features, read_graph, read_labels

EDGES = {("zoë", "bob"): 1.5, ("bob", "c d"): -2, ("c d", "zoë"): 1}
BOTH_WAYS = EDGES | {(v, u): w for (u, v), w in EDGES.items()}
NODES = ["bob", "c d", "lone", "zoë"]
PAJEK = '% a remark\n*Network n\n*Vertices 4\n1 "zoë"\n2 "bob"\n3 "c d"\n4 "lone"\n'
MARKET = "%%MatrixMarket matrix coordinate real symmetric\n% a remark\n3 3 2\n2 1 1.5\n3 3 -2\n"
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}<graph edgedefault="directed">{}</graph></graphml>'
A_TO_B = '<node id="a"/><node id="b"/><edge source="a" target="b"/>'


def written(form, kind=nx.DiGraph):
    G = kind()
    G.add_nodes_from([("zoë", {"club": "x", "age": 30}), ("bob", {"club": "y", "age": 41}), ("lone", {"club": "x"})])
    G.add_weighted_edges_from((u, v, float(w)) for (u, v), w in EDGES.items())
    getattr(nx, f"write_{form}")(G, buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


PARQUET = parquet(dst=[v for _, v in EDGES], src=[u for u, _ in EDGES], weight=list(EDGES.values()))


@pytest.fixture
def put(tmp_path):
    def put(content):
        (tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "input"

    return put


def edges(graph):
    A = graph.adjacency.tocoo()
    return {(graph.nodes[u], graph.nodes[v]): w for u, v, w in zip(A.row, A.col, A.data, strict=True)}


@pytest.mark.parametrize("form", ["graphml", "gml", "gexf"])
def test_edges_and_attributes(put, form):
    assert edges(read_graph(put(written(form, nx.Graph)))) == BOTH_WAYS
    with pytest.raises(InputError, match="declares its edges undirected"):
        read_graph(put(written(form, nx.Graph)), directed=True)
    assert edges(read_graph(put(written(form)), directed=False)) == BOTH_WAYS
    graph = read_graph(path := put(written(form)))
    assert (graph.nodes.tolist(), edges(graph)) == (NODES, EDGES)
    for source in (graph, path):
        data = join(graph, read_labels(source, column="club"), read_features(source))
        assert data.y.tolist() == ["y", None, "x", "x"]
        assert data.X.to_pydict() == {"age": [41, None, None, 30]}
    with pytest.raises(InputError, match="no attribute 'km'"):
        read_graph(path, weight="km")
    with pytest.raises(InputError, match="no columns"):
        read_graph(path, source=2, target=1)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_packed_files(put, pack):
    for content in (written("graphml"), PARQUET, "zoë,bob,1.5\nbob,c d,-2\nc d,zoë,1\n".encode()):
        assert edges(read_graph(put(pack(content)))) == EDGES
    with pytest.raises(InputError, match="cut short"):
        read_graph(put(pack(content)[:-9]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PAJEK + '*Arcs :1 "likes"\n1 2 1.5\n*Arcs :2\n2 3 -2 c Red\n3 1\n*Edges\n', EDGES),
        (PAJEK + "*edges\n1 2 1.5\n2 3 -2\n3 1 1\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n", BOTH_WAYS),
        (PAJEK + "*Matrix\n0 1.5 0 0\n0 0 -2 0\n1 0 0 0\n0 0 0 0\n", EDGES),
        (
            "*Vertices 3\n*Edges\n\n1 2 1\n\n*Arcslist\n3 1 2\n",
            dict.fromkeys([("1", "2"), ("2", "1"), ("3", "1"), ("3", "2")], 1),
        ),
        (
            'Creator "x"\ngraph\n[ directed 1 node [ id 0 ] node [ id 5 ]'
            + " edge [ source 5 target 0 value 2 ]" * 2
            + "]",
            {("5", "0"): 4},
        ),
        (written("gexf").replace(b"1.2draft", b"1.3"), EDGES),
        (written("graphml").decode().replace("utf-8", "utf-16").encode("utf-16"), EDGES),
        (
            GRAPHML.format(
                '<key id="w" for="edge" attr.name="weight" attr.type="int"><default>3</default></key>', A_TO_B
            ),
            {("a", "b"): 3},
        ),
        (parquet(source=[1.0, 2.0], target=[2, 3], about=[{"a": 1}, None]), {("1", "2"): 1, ("2", "3"): 1}),
    ],
    ids=range(9),
)
def test_dialects(put, text, expected):
    assert edges(read_graph(put(text))) == expected


@pytest.mark.parametrize("banner", ["%%MatrixMarket", "%MatrixMarket", " %%MatrixMarket", "\n%% matrixmarket"])
@pytest.mark.parametrize("options", [{}, {"skip": 2}])
def test_matrix_market(put, banner, options):
    text = MARKET.replace("%%MatrixMarket", banner)
    assert edges(read_graph(put(text), **options)) == {("1", "2"): 1.5, ("2", "1"): 1.5, ("3", "3"): -2}
    text = text.replace("real", "unsigned-integer").replace("1.5", "4").replace("-2", "2")
    assert edges(read_graph(put(text), directed=True)) == {("2", "1"): 4, ("3", "3"): 2}


def test_node_tables_in_parquet(put):
    path = put(parquet(id=[7, 3], label=["x", None], vector=[[0.1, 2], [3, 4]]))
    assert read_labels(path).values.tolist() == [None, "x"]
    assert read_features(path).values.tolist() == [[3, 4], [0.1, 2]]
    features = read_features(put(parquet(size=[5, 6], __index_level_0__=["e\u0301", "a"])))
    assert (features.nodes.tolist(), features.values.tolist()) == (["a", "\u00e9"], [[6], [5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRAPHML.format("", A_TO_B + '<edge source="b" target="a" directed="false"/>'), "GraphML.*mixes"),
        (GRAPHML.format("", f'<node id="g"><graph edgedefault="directed">{A_TO_B}</graph></node>'), "GraphML.*nested"),
        (written("graphml")[:-40], "XML.*line"),
        (written("gml")[:-9], "GML.*line"),
        (written("gexf").replace(b"<edge ", b'<edge type="undirected" '), "GEXF.*Undirected edge"),
        (PAJEK + "*Arcs\n1 9\n", "Pajek"),
        (PARQUET[:-20], "Parquet"),
        ('<?xml version="1.0"?><svg/>', "neither GraphML nor GEXF"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_format_and_the_reason(put, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(put(text))


def test_a_missing_library_names_the_extra(put, monkeypatch):
    path = put(written("gml"))
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(ImportError, match=r"GML needs igraph.*magnet-ref\[formats\]"):
        read_graph(path)


@pytest.mark.parametrize("form", ["graphml", "gexf"])
def test_xml_neither_expands_nor_fetches(put, tmp_path, form):
    (tmp_path / "outside.dtd").write_text('<!ENTITY e "fetched">')
    address = (tmp_path / "outside.dtd").as_uri()
    body = written(form).decode().partition("?>")[2]
    for doctype in ('[<!ENTITY e "expanded">]', f'[<!ENTITY e SYSTEM "{address}">]', f'SYSTEM "{address}"'):
        for encoding in ("utf-8", "utf-16"):
            with pytest.raises(InputError, match="no XML entity"):
                read_graph(put(f"<!DOCTYPE {form} {doctype}>{body.replace('bob', '&e;')}".encode(encoding)))


def test_past_a_limit_little_is_held(put, monkeypatch):
    monkeypatch.setattr(files.text, "MAX_LINE_BYTES", 2**16)
    monkeypatch.setattr(files.text, "HELD_BYTES", 2**17)
    rows = b"1 2\n" * 2**16
    assert edges(read_graph(put(gzip.compress(rows)))) == {("1", "2"): 1}
    monkeypatch.setattr(files.text, "MAX_BYTES", 2**23)
    monkeypatch.setattr(files.formats, "MAX_BYTES", 2**23)
    long_ids = pa.DictionaryArray.from_arrays([0] * 10_000, ["x" * 10_000])
    for content in [
        gzip.compress(rows) * 100,
        gzip.compress(b"<graphml>") + gzip.compress(rows) * 100,
        parquet(source=long_ids, target=long_ids),
        "*Vertices 2000000000\n*Arcs\n1 2\n",
    ]:
        path = put(content)
        tracemalloc.start()
        with pytest.raises(InputError, match="past the limit"):
            read_graph(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**22


@pytest.mark.parametrize("form", ["graphml", "gml", "gexf", "pajek", "market", "parquet"])
def test_damaged_files_are_read_or_refused_cleanly(put, form):
    samples = {"pajek": (PAJEK + "*Arcs\n1 2 3\n*Edges\n2 3\n").encode(), "market": MARKET.encode(), "parquet": PARQUET}
    whole = samples.get(form) or written(form)
    rng = random.Random(0)
    refused = 0
    for _ in range(100):
        start = rng.randrange(len(whole))
        piece = rng.choice([b"", b"\n", b'"', b"-1", b"9" * 12, b"\xff", whole[rng.randrange(len(whole)) :][:20]])
        try:
            graph = read_graph(put(whole[:start] + piece + whole[start + rng.randrange(9) :]))
            assert graph.adjacency.shape == (len(graph.nodes),) * 2
        except InputError:
            refused += 1
    assert refused
