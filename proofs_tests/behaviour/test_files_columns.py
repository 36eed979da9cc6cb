"""Which column is which: every layout gives the right graph, or a question whose answer does."""

import numpy as np
import pytest

from magnet_ref.files import InputError, read_graph


def draw(seed, first=0, nodes=30, count=60):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation([(u, v) for u in range(nodes) for v in range(nodes) if u != v])[:count]
    return (pairs + first).tolist()


PAIRS = draw(0, first=100)
GRAPH = {(str(u), str(v)): 1 for u, v in PAIRS}


def lines(row, pairs=PAIRS):
    return "".join(row.format(u=u, v=v, i=i, w=i * 7 % 5 + 1, j=i * 37 % 60) + "\n" for i, (u, v) in enumerate(pairs))


@pytest.fixture
def read(tmp_path):
    def read(text, name="edges.txt", **options):
        (tmp_path / name).write_text(text)
        graph = read_graph(tmp_path / name, **options)
        A = graph.adjacency.tocoo()
        return {(graph.nodes[u], graph.nodes[v]): w for u, v, w in zip(A.row, A.col, A.data, strict=True)}

    return read


@pytest.mark.parametrize(
    "names",
    [
        *["source_user,target_user", "src_ip,dst_ip", "citing_paper_id,cited_paper_id", "follower,followee"],
        *[
            "SrcAddr,DstAddr",
            "From Bank,To Bank",
            "caller,callee",
            "user1,user2",
            "u,v",
            "User_A,User_B",
            "follower,user",
        ],
        *["cited_by,paper", ":START_ID,:END_ID", "start_station,end_station", "employer,employee", "user,reply_to"],
        *[
            "srcaddr,dstaddr",
            "FROMUSER,TOUSER",
            "sources,targets",
            "mentor,mentee",
            "sender_email,recipient_email",
            "follower,following",
        ],
    ],
)
def test_the_words_of_a_header_beat_position(read, names):
    source, target = names.split(",")
    for pairs, prefix in [(PAIRS, ""), (PAIRS, "n")]:
        expected = {(f"{prefix}{u}", f"{prefix}{v}"): 1 for u, v in pairs}
        u, v = prefix + "{u}", prefix + "{v}"
        assert read(f"{source},{target}\n" + lines(f"{u},{v}")) == expected
        assert read(f"{target},{source}\n" + lines(f"{v},{u}")) == expected
        assert read(f"{target},time,{source},:TYPE\n" + lines(f"{v},{{i}},{u},KNOWS")) == expected


@pytest.mark.parametrize("names", ["parent,child", "ParentId,ChildId", "a,b", "x,y", "pre_id,post_id", "cause,effect"])
def test_words_that_suggest_a_reversal_raise_a_question(read, names):
    source, target = names.split(",")
    assert read(f"{names}\n" + lines("{u},{v}")) == GRAPH
    swapped = f"{target},{source}\n" + lines("{v},{u}")
    with pytest.raises(InputError, match=r"or the other way.*--source and --target"):
        read(swapped)
    assert read(swapped, source=source, target=target) == GRAPH


@pytest.mark.parametrize(
    "text",
    [
        "# dst_ip src_ip\n" + lines("{v} {u}"),
        "Traffic,,\ndst_ip,src_ip,start_time\n" + lines("{v},{u},{i}"),
        "from to\n------\n" + lines("{u} {v}") + "------\n",
        "------ ------\n" + lines("{u} {v}"),
        "source,target\n-----,-----\n" + lines("{u},{v}"),
        "source,target,source_type,rating\n" + lines("{u},{v},x,{w}"),
        "% asym unweighted\n" + lines("{u} {v} 1 {w}"),
        ":START_ID,role,:END_ID,:TYPE\n" + lines("{u},lead,{v},ACTED_IN"),
        "30\n" + lines("{u} {v}"),
    ],
    ids=lambda text: text[:30],
)
def test_right_without_a_question(read, text):
    assert read(text) == GRAPH


ENDS_LAST = {"source": 2, "target": 3}


@pytest.mark.parametrize(
    ("text", "advice", "options"),
    [
        (lines("1{j:02} {u} {v}"), "--source", ENDS_LAST),
        (lines("50{i:02},{u},{v}"), "--source", ENDS_LAST),
        (lines("0.{j} {u} {v}"), "--source", ENDS_LAST),
        (lines("{u} -> {v}"), "--source", {"source": 1, "target": 3}),
        (lines("{u} pp {v}"), "--source", {"source": 1, "target": -1}),
        ("home,away,goals1,goals2\n" + lines("{u},{v},{w},{w}"), "--source", {"source": "home", "target": "away"}),
        ("src_ip,src_port,dst_ip\n" + lines("{u},80,{v}"), "--source", {"source": 1, "target": 3}),
        ("ToNodeId\t# FromNodeId\n" + lines("{v}\t{u}"), "--comments none", {"comments": "none"}),
        ("0,1\n" + lines("{u},{v}"), "--header", {"header": True}),
        ("30 60\n" + lines("{u} {v}"), "--header", {"header": True}),
        ("30 60\n" + lines("{u} {v} 1"), "--skip 1", {"skip": 1}),
        ("130 130 60\n" + lines("{u} {v} 1"), "--header", {"header": True}),
        (lines("{u},{v},453{j:02}"), "Excel's dates.*--unweighted", {"unweighted": True}),
        (lines("{u},{v},{i}.25"), "rising times.*--unweighted", {"unweighted": True}),
        (lines("{u} {v} 10820409{j:02} {w}"), "--unweighted", {"unweighted": True}),
        (lines("{u},{v}") + "100,NULL\n\\N,101\n", r"--missing='NULL,\\N'", {"missing": "NULL,\\N"}),
        (lines("{u},{v}") + "100,NA\n", "--missing='NA'", {"missing": "NA"}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_question_and_its_answer(read, text, advice, options):
    with pytest.raises(InputError, match=advice):
        read(text)
    assert read(text, **options) == GRAPH


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("({u}, {v})"), "no brackets"),
        (lines("[{u}, {v}],"), "no brackets"),
        ("source,target\n" + lines("{u},{v}.0"), "plain whole numbers"),
        (lines("{u}: {v}"), "no brackets or colons"),
        ("digraph {\n" + lines("{u} -> {v};") + "}\n", "DOT"),
        ('{"links": [[1, 2]]}', "JSON"),
        ("c roads\np sp 130 60\n" + lines("a {u} {v} {w}"), "DIMACS"),
        ("% asym dynamic\n1 2 1 5\n1 2 -1 6\n", "dynamic"),
        ("".join(f"{u} {(7 * u + 1) % 30} {(11 * u + 3) % 30}\n" for u in range(30)), "one edge to a row"),
        ("".join(f"n{u} n{(7 * u + 1) % 30} n{(11 * u + 3) % 30}\n" for u in range(30)), "one edge to a row"),
        ("1 2 3\n2 3\n3 1 2 4\n4 1\n", "alike|same columns"),
    ],
    ids=lambda value: value[:20],
)
def test_where_no_flag_gives_the_graph_none_is_advised(read, text, cause):
    for options in ({}, {"unweighted": True}):
        with pytest.raises(InputError, match=cause) as refusal:
            read(text, **options)
        assert not any(flag in str(refusal.value) for flag in ("--unweighted", "--source", "--skip"))


def test_a_title_or_a_header_of_numbers_leaves_the_weights_as_they_are(read):
    weighted = read(lines("{u},{v},{w}"))
    assert set(weighted.values()) == {1, 2, 3, 4, 5}
    assert read("Trust network data\n\n" + lines("{u} {v} {w}")) == weighted
    for top in ("0,1,2\n", "130,130,60\n"):
        assert read(top + lines("{u},{v},{w}"), header=True) == weighted


def test_a_cites_file_lists_the_cited_paper_first(read):
    assert read(lines("{v}\t{u}"), "cora.cites") == GRAPH
    assert read(lines("{u}\t{v}"), "cora.cites", source=1, target=2) == GRAPH


def test_signs_are_kept_and_repeats_add_up(read):
    rows = "1,2,10,1289241911.7\n2,1,-3,1289241941.5\n2,3,1,1289243140.3\n2,3,-1,1289245277.3\n2,1,1,1289254254.4\n"
    expected = {("1", "2"): 10, ("2", "1"): -2}
    assert read(rows) == read("SOURCE,TARGET,RATING,TIME\n" + rows) == read("u,v,sign,time\n" + rows) == expected
    with pytest.raises(InputError, match="line 6") as refusal:
        read(rows + "3,1,oops,1289254300.1\n")
    assert "--unweighted" not in str(refusal.value)


@pytest.mark.parametrize(("nodes", "count"), [(12, 20), (30, 60), (100, 120), (60, 900)])
def test_ordinary_lists_raise_no_question(read, nodes, count):
    for seed in range(5):
        pairs = draw(seed, seed % 2, nodes, count)
        pairs = sorted(pairs) if seed > 2 else pairs
        assert read(lines("{u} {v}", pairs)) == {(str(u), str(v)): 1 for u, v in pairs}
        assert read(lines("{u},{v},{w}", pairs)) == {(str(u), str(v)): i * 7 % 5 + 1 for i, (u, v) in enumerate(pairs)}
