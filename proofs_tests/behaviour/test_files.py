"""Every way of writing an input gives the clean file's result, or an error with the line and the flag."""

import csv
import gzip
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from magnet_ref import files
from magnet_ref.files import InputError, join, read_features, read_graph, read_labels, read_pairs, write_table

WEIGHTED = {("a", "b"): 1.5, ("b", "c"): 1234, ("c", "a"): 2}
PLAIN = dict.fromkeys(WEIGHTED, 1)
NUMBERED = {("1", "2"): 1, ("2", "3"): 1}
ROWS = "a,b,1.5\nb,c,1234\nc,a,2\n"
CLEAN = "source,target,weight\n" + ROWS
NODES = ["a", "b", "c"]


@pytest.fixture
def put(tmp_path):
    def put(content, name="input.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return put


def edges(graph):
    A = graph.adjacency.tocoo()
    return {(graph.nodes[u], graph.nodes[v]): w for u, v, w in zip(A.row, A.col, A.data, strict=True)}


def npz(A):
    sp.save_npz(buffer := io.BytesIO(), A)
    return buffer.getvalue()


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " ", "|", " , ", "  \t "])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("top", ["", "\ufeff", "My graph of 3 nodes\n\n", '# a 5" comment, here\n% too\n'])
def test_layouts(put, delimiter, header, quote, top):
    rows = [line.split(",") for line in (CLEAN if header else ROWS).split()]
    text = top + "".join(delimiter.join(quote + cell + quote for cell in row) + " \n\n" for row in rows)
    assert edges(read_graph(put(text))) == WEIGHTED
    assert edges(read_graph(put(gzip.compress(text.replace("\n", "\r\n").encode())))) == WEIGHTED
    if delimiter.strip() != "," and (header or delimiter.strip()):
        assert edges(read_graph(put(text.replace("1.5", "1,5")))) == WEIGHTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Weight (kg),TO,From\n1.5,b,a\n1234,c,b\n2,a,c", WEIGHTED),
        (",source,target,weight\n0,a,b,1.5\n1,b,c,1234\n2,c,a,2\n", WEIGHTED),
        (",buyer,seller,weight\n0,a,b,1.5\n1,b,c,1234\n2,c,a,2\n", WEIGHTED),
        ("sep=;\nTitle;;\n;;\nsource;target;weight;\na;b;1,5;\nb;c;1.234;\n;;\nc;a;2;\n;;\n", WEIGHTED),
        (",,,\n,source,target,weight\n,a,b,1.5\n,b,c,1234\n,c,a,2\n", WEIGHTED),
        ("Exported,by me,today\nRows,3\n\n" + CLEAN, WEIGHTED),
        ("#" + CLEAN, WEIGHTED),
        ("# target,source\nb,a\nc,b\na,c\n", PLAIN),
        (CLEAN.replace("1234", '"1,234.0"').replace("\n", "\r"), WEIGHTED),
        (CLEAN.replace("1234", "1\u00a0234"), WEIGHTED),
        ("a,b,1\na,b,.5\nb,c,1.234e3\nc,a,+2\nc,b,0\n", WEIGHTED),
        ('source,target,note\na,b,"one, ""two""\n\n# three"\nb,c,5" disk\nc,a\n', PLAIN),
        ("a,b\nb,c\n#a remark\na,b\nc,a\n", PLAIN),
        ("from to tags\na b x,y\nb c x,z\nc a y,z\n", PLAIN),
        ("root 1\n\n1 2\n", {("root", "1"): 1, ("1", "2"): 1}),
        ("a b {}\nb c {}\nc a {}\n", PLAIN),
        *[(f"{names}\na,b\nb,c\nc,a\n", PLAIN) for names in ["0,1", "u,v", "V1,V2", "User_A,User_B", "caller,callee"]],
        ("fan,star\n" + "a,b\nb,c\nc,a\n" * 4, PLAIN),
        ("n1,n2\nn3,n4\n", {("n1", "n2"): 1, ("n3", "n4"): 1}),
        ("a@x,b@x\nc@y,d@y\n", {("a@x", "b@x"): 1, ("c@y", "d@y"): 1}),
        ("fan,star,km\n" + ROWS, PLAIN),
        ("fan,star,km\n1,2,0.5\n2,3,2\n", NUMBERED),
        ("user1,user2,rating\n1,2,5\n2,3,2\n", NUMBERED),
        ("a,b,friend\nb,c,foe\nc,a,friend\n", PLAIN),
        ('"from" "to" "weight"\n"1" "a" "b" 1.5\n"2" "b" "c" 1234\n"3" "c" "a" 2\n', WEIGHTED),
        ('"V1","V2"\n"1",1,2\n"2",2,3\n', NUMBERED),
        ('from,to\nApt #3, #b\n"c # d",e\n', {("Apt #3", "#b"): 1, ("c # d", "e"): 1}),
        ('# 5" x\nfrom,to\n"a,b","c"\n"d,""e",f\n"g,","a,b"\n', {("a,b", "c"): 1, ('d,"e', "f"): 1, ("g,", "a,b"): 1}),
        ("a b 1082040961\nb c 1082155839\nc a 1082414391\n", PLAIN),
        ("a,b,2024-01-31 10:00\nb,c,2024-02-01 11:00\nc,a,2024-02-01 12:00\n", PLAIN),
        ("from,to,timestamp\na,b,1\nb,c,2\nc,a,3\n", PLAIN),
        ("# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", NUMBERED),
        ("node_id\tnode_id\n1\t2\n2\t3\n", NUMBERED),
        ("# Undirected graph: x\n1\t2\n", {("1", "2"): 1, ("2", "1"): 1}),
        ("% asym posweighted\n% 2 3 3\n1 2  4 1082040961\n2 3  5 1082040962\n", {("1", "2"): 4, ("2", "3"): 5}),
        ("% sym posweighted\n1 2 4\n2 2 5\n", {("1", "2"): 4, ("2", "1"): 4, ("2", "2"): 5}),
        ("% bip unweighted\n1 1\n", {("left:1", "right:1"): 1, ("right:1", "left:1"): 1}),
        (
            "Source,Target,Type,Id,Label,timeset,Weight\na,b,Directed,0,,,2.0\nb,c,Undirected,1,,,3.0\n",
            {("a", "b"): 2, ("b", "c"): 3, ("c", "b"): 3},
        ),
        ("NA,7\n007,7\n", {("NA", "7"): 1, ("007", "7"): 1}),
        ("#a,#b\n#b,c\n", {("#a", "#b"): 1, ("#b", "c"): 1}),
        ('"New York" "a,b"\n"a,b" c\n', {("New York", "a,b"): 1, ("a,b", "c"): 1}),
        ("New York\tRome, Italy\nOslo\tNew York\n", {("New York", "Rome, Italy"): 1, ("Oslo", "New York"): 1}),
        ('from,to\n"a \n b","a\nb"\n', {("a \n b", "a\nb"): 1}),
        pytest.param(f'from,to,note\na,b,"{"so, " * 50_000}"\nb,c,\nc,a,\n', PLAIN, id="a quoted cell of 200 KB"),
        ("| from | to |\n|---|---|\n| a | b |\n| b | c |\n| c | a |\n", PLAIN),
        ("\u00e9,b\nb,e\u0301\n", {("é", "b"): 1, ("b", "é"): 1}),
    ],
)
def test_forms(put, text, expected):
    assert edges(read_graph(put(text))) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("fan,star\na,b\nb,c\nc,a\n", "line 1: .*--header .* --no-header", {"header": True}, PLAIN),
        ("1,2 # why, not\n2,3\n", "line 1: .*comment.*--comments '#'", {"comments": "#"}, NUMBERED),
        ('1 2\n2 3\t# "so"\n', "line 2: .*comment", {"comments": "#"}, NUMBERED),
        ("1,2\n2,3 #why\n", "line 2: .*comment", {"comments": "#"}, NUMBERED),
        ("from,to\nb,Room # 5\n", "line 2: .*--comments none", {"comments": "none"}, {("b", "Room # 5"): 1}),
        ("0,1,1\n1,0,1\n1,1,0\n", "adjacency matrix", {"source": 1, "target": 2}, {("0", "1"): 1, ("1", "0"): 1}),
        ("id,fan,star\n1,1,2\n2,2,3\n", "--source", {"source": 2, "target": 3}, NUMBERED),
        ("Room # 5,b\nb,c\n", "line 1: .*none", {"comments": "none"}, {("Room # 5", "b"): 1, ("b", "c"): 1}),
        ("a,likes,b\nb,likes,c\nc,likes,a\n", "line 1", {"source": 1, "target": 3, "unweighted": True}, PLAIN),
        ("made,by,me\n" + CLEAN, "line 1: .*--skip 1", {"skip": 1}, WEIGHTED),
        ("1,2\n#3,4\n2,3\n", "line 2: .*--comments '#'", {"comments": "#"}, NUMBERED),
        ("#a,b\nc,b\n", "line 1: .*--comments none", {"comments": "none"}, {("#a", "b"): 1, ("c", "b"): 1}),
        ("a b 1,5\nb c 1234\nc a 2,0\n", "--delimiter space", {"delimiter": "space"}, WEIGHTED),
        ("a;b,c\nc,d;a\n", "--delimiter", {"delimiter": ";"}, {("a", "b,c"): 1, ("c,d", "a"): 1}),
        ("a\tb\t1,234\nb\ta\t2\n", "line 1: .*--decimal", {"decimal": "."}, {("a", "b"): 1234, ("b", "a"): 2}),
        ("a;b;2\nb;a;1.234\n", "line 2: .*--decimal", {"decimal": ","}, {("a", "b"): 2, ("b", "a"): 1234}),
        ("1 2 1999\n2 3 2005\n", "years.*--unweighted", {"unweighted": True}, NUMBERED),
        ("".join(f"1 2 {t}\n2 3 {t}\n" for t in range(30)), "rising times", {"unweighted": True}, NUMBERED),
        ("tx,buyer,seller\n7,1,2\n8,2,3\n", "--source and --target", {"source": "Buyer", "target": 3}, NUMBERED),
        ("1082040961 1 2\n1082040962 2 3\n", "--source", {"source": 2, "target": 3}, NUMBERED),
        ("0,1,2\n1,2,3\n2,1,2\n3,1,2\n4,1,2\n", "--source", {"source": 2, "target": 3}, NUMBERED),
        ('from\tto\n"Al"_Y\tb\n', "line 2: .*--no-quotes", {"quotes": False}, {('"Al"_Y', "b"): 1}),
        ("from,to\né,b\n".encode("cp1252"), "line 2: .*--encoding", {"encoding": "cp1252"}, {("é", "b"): 1}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}, WEIGHTED),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, WEIGHTED),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(put, text, message, options, expected):
    with pytest.raises(InputError, match=f"input.csv.*{message}"):
        read_graph(put(text))
    assert edges(read_graph(put(text), **options)) == expected


MARKET = "%%MatrixMarket matrix coordinate real general\n% remark\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("source,target\n", "no rows"),
        ("a\nb\n", "one column"),
        ("0 2.5 0 1\n1 0 3 0\n0 0 0 1\n4 0 0 0\n", "adjacency matrix"),
        (",a,b,c\na,0,1,0\nb,0,0,1\nc,1,0,0\n", "adjacency matrix"),
        ("target,weight\nb,1\nc,2\n", "--source"),
        ("a,1.5\nb,1.5\n", "--source"),
        ("source,target\n,b\na,b\n", "line 2: .*no id"),
        (CLEAN + "d\n", "line 5"),
        (CLEAN + "a,c,1,5\n", "line 5: .*3 cells"),
        ("1 2 3\n2 3\n3 1 1\n", "line 2: .*3 cells"),
        (CLEAN + CLEAN, "line 5: the header comes again"),
        (CLEAN + "Total,,1237.5\n", "line 5: .*totals"),
        (CLEAN + 'a,"c,1\nb,a,1\n', "line 5: .*not closed"),
        ("a;b;1,5\nb;a;1.5\n", "line 2: .*decimal mark"),
        *[(CLEAN + f"\n# x\na,c,{weight}\n", "line 7") for weight in ["", "nan", "inf", "1e999", "n/a", "3 kg"]],
        ("a,b,1e308\na,b,1e308\n", "infinity"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (MARKET + f"{10**12} {10**12} 1\n1 1 1\n", "limit of .* nodes"),
        (MARKET + f"2 2 {10**12}\n1 1 1\n", "line 3: .*promises"),
        (MARKET + "2 2 1\n1 3 1\n", "Line 4: .*index"),
        (MARKET + "2 2 1\n1 2 1,5\n", "line 4: .*plain numbers"),
        (MARKET.replace("real", "pattern") + "2 2 1\n1 2 7\n", "line 4: .*2 plain numbers"),
        (MARKET + "2 3 1\n1 2 1\n", "square"),
        (MARKET.replace("real", "complex") + "2 2 1\n1 2 1 1\n", "complex"),
    ],
)
def test_wrong_edge_files(put, text, message):
    with pytest.raises(InputError, match=f"input.csv.*{message}"):
        read_graph(put(text))


def test_limits_and_damaged_archives(put, monkeypatch):
    outside = sp.csr_array(np.eye(2))
    outside.indices[1] = 9
    for content, message in [
        (npz(sp.coo_array((10**12, 10**12))), "limit of .* nodes"),
        (npz(outside), "cannot be read as SciPy"),
        (npz(sp.eye_array(3))[:-30], "cannot be read as SciPy"),
        (gzip.compress(b"x" * 2**24, 1) * 500, "line is over"),
    ]:
        with pytest.raises(InputError, match=message):
            read_graph(put(content))
    monkeypatch.setattr(files.text, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_graph(put(gzip.compress(b"1 2\n" * 1000)))


@given(st.lists(st.sampled_from([*"ab012,;\t \n\n\"#%.-'", "source", "target", "id", "label", "\u00a0"]), max_size=25))
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    for read in (read_graph, read_labels, read_features, lambda path: read_pairs(path, NODES)):
        try:
            assert read(path).reading.rows > 0
        except InputError as error:
            assert "any.csv" in str(error)  # noqa: PT017


def test_summary_and_notes(put):
    graph = read_graph(put("Friends\n# c\nfrom,to,km\n1,2,5\n1,2,5\n# 8,9,5\n2,1,5\n3,3,5\n3.0,10,5\n"))
    assert graph.nodes.tolist() == ["1", "2", "3", "10", "3.0"]
    summary = json.loads(json.dumps(graph.summary()))
    counts = {"nodes": 5, "edges": 4, "two_way_edges": 2, "self_loops": 1, "duplicates": 1, "components": 3}
    assert summary.items() >= counts.items()
    assert summary["reading"].items() >= {"delimiter": "comma", "header_line": 3, "rows": 5, "comment_lines": 2}.items()
    for words in ["title", "line 6", "--weight", "'3' and '3.0'"]:
        assert words in str(graph.reading.notes).replace("\\", "")


def test_matrices_and_objects(put):
    A = sp.csr_array([[0, 2.5, 0, 0], [0, 0, 1, 0], [3, 0, 4, 0], [0, 0, 0, 0]])
    index = np.array(A.nonzero())
    graphs = [read_graph(A), *(read_graph(put(npz(A.asformat(form)))) for form in ("csr", "csc", "coo", "dia"))]
    graphs += [read_graph(ends, weight=A.data, num_nodes=4) for ends in (index, index.T)]
    for graph in graphs:
        assert graph.nodes.tolist() == list("0123")
        np.testing.assert_array_equal(graph.adjacency.toarray(), A.toarray())
    for B, field in [(A, None), (A + A.T, None), ((A > 0) * 1, "pattern"), (sp.csr_array((4, 4)), None)]:
        scipy.io.mmwrite(buffer := io.BytesIO(), B, field=field)
        graph = read_graph(put(buffer.getvalue()))
        assert graph.nodes.tolist() == list("1234")
        np.testing.assert_array_equal(graph.adjacency.toarray(), B.toarray())
    for bad in [np.eye(3), -index, np.array([[0], [10**12]]), A * np.nan, [("a", "b"), ("a", "b", 1)], [], None]:
        with pytest.raises(InputError):
            read_graph(bad)


def test_networkx():
    nx = pytest.importorskip("networkx")
    graph = nx.MultiDiGraph([(u, v, {"km": w / 2}) for (u, v), w in WEIGHTED.items()] * 2)
    graph.add_node(7)
    assert edges(read_graph(graph, weight="km")) == WEIGHTED
    assert edges(read_graph(graph)) == PLAIN
    assert read_graph(graph).nodes.tolist() == [*NODES, 7]
    assert edges(read_graph(nx.Graph([(1, 2)]))) == {(1, 2): 1, (2, 1): 1}


def test_files_join_a_networkx_graph_in_its_own_order(put):
    nx = pytest.importorskip("networkx")
    graph = read_graph(nx.DiGraph([(10, 9), (9, 2)]))
    data = join(graph, read_labels(put("id,label\n2,x\n10,y\n1,z\n"), graph.nodes))
    assert (data.nodes.tolist(), data.y.tolist()) == ([10, 9, 2, "1"], ["y", None, "x", "z"])
    assert edges(data) == {(10, 9): 1, (9, 2): 1}
    with pytest.raises(InputError, match="same as text"):
        join(read_graph(nx.DiGraph([(7, "7")])))


def test_nested_lists_are_rows_or_raise_a_question():
    rows = [[u, v, w] for (u, v), w in WEIGHTED.items()]
    assert edges(read_graph(rows)) == WEIGHTED
    assert edges(read_graph([[1, 2, 5], [2, 3, 7]] * 2)) == {("1", "2"): 10, ("2", "3"): 14}
    assert edges(read_graph([[1, 2]] + [[2, 3]] * 2)) == edges(read_graph([[1, 2, 1, 2], [2, 3, 2, 3]])) == NUMBERED
    for either in ([[0, 1], [2, 3]], [[0, 1, 5], [1, 2, 7]], [[0, 1, 0], [0, 0, 1], [1, 0, 0]]):
        with pytest.raises(InputError, match="as tuples"):
            read_graph(either)


@pytest.mark.parametrize("delimiter", " ,\t")
def test_edge_lists_that_networkx_writes(tmp_path, delimiter):
    nx, path = pytest.importorskip("networkx"), tmp_path / "input.txt"
    graph = nx.DiGraph([(u, v, {"kind": "x, y", "weight": np.float64(w), "km": 7}) for (u, v), w in WEIGHTED.items()])
    graph.add_edge("c", "d")
    nx.write_edgelist(graph, path, delimiter=delimiter)
    for options, expected in [
        ({}, WEIGHTED),
        ({"unweighted": True}, PLAIN),
        ({"weight": "km"}, dict.fromkeys(PLAIN, 7)),
    ]:
        assert edges(read_graph(path, **options)) == expected | {("c", "d"): 1}
    with pytest.raises(InputError, match="attribute 'miles'"):
        read_graph(path, weight="miles")


def test_likely_mistakes_are_noted(put):
    for twin in ["A b", "a\u00a0b", "a b."]:
        assert "are different nodes" in read_graph(put(f"from,to\na b,{twin}\n")).reading.notes[0]
    assert "'1e+05' are read as text" in read_graph(put("99999,1e+05\n")).reading.notes[0]
    graph, labels = read_graph(put("0,1\n1,2\n")), read_labels(put("id,label\n0,1\n2,0\n", "labels.csv"))
    assert not join(graph, labels, read_features(put("id,p\n0,1\n1,0\n2,1\n"))).notes
    notes = str(join(graph, labels, read_features(put("degree,p,target\n0,1,1.0\n1,1,5\n2,1,0\n"))).notes)
    assert "'degree' was taken for the ids" in notes
    assert "'target' equals the labels" in notes


@pytest.mark.parametrize("text", ["0.5\n0.2\n0.7\n", "age,height\n31,1.8\n45,1.7\n", "0,1,0\n1,0,0\n0,0,1\n"])
def test_features_without_ids_are_refused(put, text):
    graph = read_graph(put("0,1\n1,2\n"))
    with pytest.raises(InputError, match="needs a column of ids"):
        join(graph, features=read_features(put(text), graph.nodes))


def test_data_frame():
    frame = pytest.importorskip("pandas").read_csv(io.StringIO(CLEAN))
    assert edges(read_graph(frame.iloc[:, ::-1])) == WEIGHTED
    assert edges(read_graph(frame.set_axis(range(3), axis=1))) == WEIGHTED


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,x\nb,\nc,y\n", {}),
        ("Labels,\n\nClass;Node ID\ny;c\nx;a\n;b\nx;a\n", {}),
        ("person,party\na,x\nb,\nc,y\n", {}),
        (",party\na,x\nb,\nc,y\n", {}),
        (",node,label,probability\n0,a,x,1\n1,b,,1\n2,c,y,1\n", {}),
        ("Id,Label,party\na,Ann,x\nb,Bob,NA\nc,Cat,y\n", {"column": "party", "missing": "NA,-1"}),
    ],
)
def test_labels(put, text, options):
    labels = read_labels(put(text), NODES, **options)
    assert (labels.nodes.tolist(), labels.values.tolist()) == (NODES, ["x", None, "y"])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a 1 0 2.5\nb 0 1 -3\n", None),
        ("node_id\tfeature\tlabel\nb\t0,1,-3\t4\na\t1,0,2.5\t3\n", None),
        ("person;p;q;r\na;1;0;2,5\nb;0;1;−3\n", list("pqr")),
        (",p,q,id,r,Class\n0,True,False,a,2.5,1\n1,False,True,b,-3,0\n", list("pqr")),
        (",0,1,2\na,1,0,2.5\nb,0,1,-3\n", list("012")),
    ],
)
def test_features(put, text, names):
    features = read_features(put(text), NODES)
    assert (features.names, features.values.tolist()) == (names, [[1, 0, 2.5], [0, 1, -3]])


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_labels, "a,x\nb,y\na,y\n", "line 3: .*two different labels.*line 1"),
        (read_labels, "a,x\nb,NA\n", "line 2: .*--labels-missing"),
        (read_labels, "a,x\nb y\nc,x\nd,x\n", "line 2"),
        (read_labels, "id,age,party\na,1,x\n", "--labels-column"),
        (read_labels, "Id,Label,party\n" + "".join(f"{i},n{i},x\n" for i in range(20)), "--labels-column"),
        (read_labels, ",paper,label\n0,5,x\n1,7,y\n", "--labels-id"),
        (read_labels, "person,0\na,0\nb,1\n", "--no-labels-header"),
        (read_features, "id,p\n" + "".join(f"{i},{i}\n" for i in range(30)) + "a,3 kg\n", "line 32: '3 kg'"),
        (read_features, "id,p\na,1\nb,inf\n", "line 3: .*not a finite number"),
        (read_labels, "id,label\n" + "".join(f"{i},0.{i}1\n" for i in range(30)), "measurements"),
        *[(read_labels, f"a,x\nb,{label}\n", "line 2: .*--labels-missing") for label in ["unknown", "\\N", "-"]],
        (read_features, "id,p,q\n,1,2\n,2,3\n", "line 2: .*no id"),
        (read_features, "id,p\na,1\na,2\n", "line 3: .*two different"),
        (read_features, "id,p,p\na,1,2\n", "same name"),
        (read_features, "a\t1,0,1\nb\t1,0\n", "line 2: there are 2 features"),
        (read_pairs, "a,b\nb,z\n", "line 2: 'z' is not a node"),
    ],
)
def test_wrong_node_files(put, read, text, message):
    with pytest.raises(InputError, match=f"input.csv.*{message}"):
        read(put(text), NODES)


@given(st.randoms(use_true_random=True))
def test_the_join_is_by_id_in_any_order(tmp_path_factory, random):
    def shuffled(name, header, rows):
        order = random.sample(range(len(header)), len(header))
        columns = list(zip(*random.sample(rows, len(rows)), strict=True))
        path = tmp_path_factory.getbasetemp() / name
        write_table(path, [header[j] for j in order], [columns[j] for j in order])
        return path

    rows = [("10", "a", 0.1), ("10", "a", 0.2), ("10", "a", 0.3), ("a", "9", 1)]
    graph = read_graph(shuffled("e", ["from", "to", "weight"], rows))
    labels = read_labels(shuffled("l", ["id", "label"], [("a", "x"), ("B", "y")]), graph.nodes)
    rows = [("9", 1, 2), ("10", 3, 4), ("B", 5, 6), ("a", 7, 8), ("z", 9, 0)]
    data = join(graph, labels, read_features(shuffled("f", ["id", "p", "q"], rows), graph.nodes))
    assert data.nodes.tolist() == ["9", "10", "B", "a", "z"]
    assert edges(data) == {("10", "a"): 0.1 + 0.2 + 0.3, ("a", "9"): 1}
    assert data.y.tolist() == [None, None, "y", "x", None]
    assert (data.feature_names, data.X.tolist()) == (["p", "q"], [list(row[1:]) for row in rows])
    assert sum("isolated" in note for note in data.notes) == 2


def test_wrong_joins(put):
    graph = read_graph(put(CLEAN))
    with pytest.raises(InputError, match="none in common"):
        join(graph, read_labels(put("id,label\nA,x\n")))
    with pytest.raises(InputError, match="no row for 1 of the nodes: 'c'"):
        join(graph, features=read_features(put("id,p\na,1\nb,2\n")))
    both = put("id,p,party\na,5,0\nb,6,1\nc,7,0\n")
    assert join(graph, read_labels(both, column=3), read_features(both)).feature_names == ["p"]
    nameless = put("a,5,0\nb,6,1\nc,7,0\n", "nameless.csv")
    with pytest.raises(InputError, match="--features-ignore 3"):
        join(graph, read_labels(nameless, NODES, column=-1), read_features(nameless, NODES))
    assert join(graph, read_labels(both, column=3), read_features(both, ignore=3)).X.tolist() == [[5], [6], [7]]
    assert read_features(both).select(["PARTY", "p"]).values[0].tolist() == [0, 5]
    with pytest.raises(InputError, match="no column is named 'q'"):
        read_features(both).select(["p", "q"])


def test_features_with_text_and_empty_cells(put):
    features = read_features(put("id;town;age;v\nc;;NA;[1, 2]\nb;Ely;1,5;[3, 4]\na;Ayr;;[5, 6]\n"))
    data = join(read_graph(put(CLEAN)), features=features)
    expected = {"age": [None, 1.5, None], "town": ["Ayr", "Ely", None], "v[0]": [5, 3, 1], "v[1]": [6, 4, 2]}
    assert data.X.to_pydict() == expected
    assert data.feature_names == list(expected)
    assert read_features(put("id,p,q\na,-999,1\nb,2,2\n"), missing=-999, columns="p").values["p"].to_pylist() == [
        None,
        2,
    ]


def test_features_that_repeat_the_labels_are_left_out(put):
    graph = read_graph([(i, i + 1) for i in range(29)])
    labels = read_labels(put("id,label\n" + "".join(f"{i},{['ham', 'spam'][i % 2]}\n" for i in range(24))))
    rows = "".join(f"{i},{i % 3},{i % 2}\n" for i in range(30))
    for header, kept in [("id,size,y\n", "size"), ("", "1")]:
        data = join(graph, labels, read_features(put(header + rows, "features.csv"), graph.nodes))
        assert (data.feature_names, data.X[:, 0].tolist()) == ([kept], [i % 3 for i in range(30)])
        assert "left out" in data.notes[-1]


def test_the_last_of_many_columns_is_minus_one(put):
    path = put("".join(f"{node} {'0 1 ' * 900}{label}\n" for node, label in zip(NODES, "xyx", strict=True)))
    with pytest.raises(InputError, match=r"'1802' \(the last is -1\)"):
        read_labels(path, NODES)
    assert read_labels(path, NODES, column=-1).values.tolist() == list("xyx")
    assert read_features(path, NODES, ignore=-1).values.shape == (3, 1800)


def test_written_tables_are_safe_and_read_back(tmp_path):
    ids = ["=1+1", "'=1+1", "+a", "@b", "-c", "-7", "'-7", "-1e5", "'d", "#e", "# f", "% g", 'h"i', "j,k", "l;=m"]
    ids += ["n\no", "p\tq", "007", "NA", "é", "-2+3", "r # s", "t #u"]
    write_table(path := tmp_path / "out.csv", ["node", "label"], [ids, np.array(ids[::-1])])
    with path.open(newline="", encoding="utf-8") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-7", "-1e5"]
    labels = read_labels(path, missing="")
    assert dict(zip(labels.nodes, labels.values, strict=True)) == dict(zip(ids, ids[::-1], strict=True))
    write_table(path, ["source", "target", "score"], [ids, ids[::-1], np.ones(len(ids))])
    assert read_pairs(path, ids).indices.tolist() == [[i, len(ids) - 1 - i] for i in range(len(ids))]


def test_importing_does_not_load_the_parser():
    code = "import sys, magnet_ref.files; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
