"""Edge lists and lists of pairs: which columns are the ends, and which is the weight."""

import re
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ..data.headers import may_be_reversed, named_ends, role, weight_names
from .arrow import Strings, among, array, joined, matches, pc
from .graph import Graph, assemble, check_size, note_lookalikes, number_ids
from .numbers import ABSENT, NUMBER
from .options import InputFile, Reading, shown
from .table import FEW, SAMPLE, Table

# What a column holds, by the first pattern that most of its cells match. Other columns hold words.
KINDS = {
    "dates": r"\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4}(?:[ T].*)?|\d\d?:\d\d.*",
    "times": r"(?:19|20)\d\d[01]\d[0-3]\d|[1-9]\d{8,18}(?:[.,]\d*)?|[1-9]\.\d+[eE]\+?(?:0?[89]|1[25])",  # since 1970
    "whole numbers": r"-?\d+(?:\.0*)?|\d(?:\.\d+)?e\+\d\d",  # R writes 1e+05, and NumPy 1.2000e+01
    "fractions": NUMBER,
}
AMOUNTS = ("whole numbers", "fractions")
CALENDARS = {"years": (1900, 2100), "Excel's dates": (25_569, 55_153)}  # the second is from 1970 to 2050
NEGATIVE = r"[-−][\d.,]+"
SOME = 0.2  # of the values of two columns: sharing fewer means little
MOST = 0.55  # two random targets for each node would reach 0.63
RESPELT = r"\d+[.,]0+|\d[.,]\d+[eE]\+\d+|\d{1,3}(?:[.,\x{a0}]\d{3})+"  # whole numbers as 7.0, 1.003E+03 or 1,003
HALF_IN_BRACKETS = r"[(\[{][^)\]}]*|[^(\[{]*[)\]}:;]"  # such as `(3`, `7)` and `3:`


class Pairs(NamedTuple):
    """Sources and targets to score, as `read_pairs` gives them."""

    indices: np.ndarray  # [m, 2] positions in `nodes`, in the file's order
    reading: Reading


def edge_list(table: Table) -> Graph:
    """The graph that has an edge for each row."""
    file = table.file
    konect = re.search(r"(?m)^ *% *(a?sym|bip)\b *(\w*)", table.remarks)
    if konect and konect[2] == "dynamic":
        raise file.error(None, "in KONECT's dynamic form, rows add and remove edges", "List the edges of one moment")
    source, target = _ends(table)
    weight = None if file.options.unweighted else _weight(table, source, target, bool(konect))

    is_undirected = re.search(r"(?im)^ *(% *(sym|bip)\b|# *undirected graph)", table.remarks)
    two_way = np.full(len(table.lines), bool(is_undirected))
    types = [j for j in table.named("type") if j not in (source, target, weight)]  # Gephi's
    for j in types:
        says_two_way = "(?i:false|no|0)" if table.name(j).casefold() == "directed" else "(?i:undirected|mutual)"
        two_way |= matches(table.columns[j], says_two_way)
    table.record({"source": source, "target": target, "weight": weight}, types if two_way.any() else [])

    weights = None
    if weight is not None:  # --unweighted would cost a signed graph its signs
        flags = "--weight" if matches(table.sample(weight), NEGATIVE).any() else "--weight, or pass --unweighted"
        weights = table.numbers({weight: table.columns[weight]}, f"Correct it, or name another column with {flags}")[0]
    ends = [table.ids(source), table.ids(target)]
    if konect and konect[1] == "bip":
        file.note("the graph is bipartite and each side has its own ids, so they become left:ID and right:ID")
        ends = [pc.binary_replace_slice(ids, 0, 0, side) for ids, side in zip(ends, ("left:", "right:"), strict=True)]
    ids, (u, v) = number_ids(*ends)
    check_size(file, len(ids))
    note_lookalikes(file, "nodes", ids)

    words = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if len(words) > 1 or len(ids) < FEW:  # NA is an id, unless it stands alone among numbers
        words = words.filter(pc.not_equal(words, "NA"))
    present = ~among(ids, table.missing([source, target], words, ABSENT, ("no node", "an id")))
    ends.clear()
    table.columns.clear()  # they are most of the memory in use
    graph = assemble(file, array(ids), u, v, weights, two_way)
    if present.all():
        return graph
    file.note(f"an end is missing, so there is no edge, in {np.count_nonzero(~present[u] | ~present[v]):,} of the rows")
    return replace(graph, nodes=graph.nodes[present], adjacency=graph.adjacency[present][:, present])


def pairs(table: Table, nodes: Strings) -> Pairs:
    """The two ends of each row, as positions in `nodes`."""
    source, target = _ends(table)
    table.record({"source": source, "target": target})
    ends = [table.ids(source), table.ids(target)]
    indices = np.column_stack([array(pc.index_in(ids, nodes).fill_null(-1)) for ids in ends])
    if (indices < 0).any():
        row, end = np.argwhere(indices < 0)[0]
        raise table.error(row, f"{shown(ends[end][row])} is not a node of the graph", "Correct it or remove the row")
    return Pairs(indices.astype(np.int64), table.file.reading)


def without_attributes(file: InputFile, text: str) -> str:
    """networkx's `write_edgelist` ends each row with a dictionary, such as {'weight': 4}. Only the weight is kept."""
    given = file.options
    attributes = re.compile(r"(?m)([ \t,;|])(\{(?:'[^'\n]*': [^{\n]*)?\})$")
    if given.header or not attributes.search(re.sub(r"(?m)^#.*\n", "", text[:100_000]).partition("\n")[0]):
        return text
    given.header = False
    weight = re.compile(rf"'{re.escape(str(given.weight or 'weight'))}': (?:np\.\w+\()?([^,)}}]*)")
    if not given.unweighted and weight.search(text):
        given.weight = 3
        return attributes.sub(lambda row: row[1] + (found[1] if (found := weight.search(row[2])) else "1"), text)
    if given.weight is not None:
        raise file.error(None, f"no edge has the attribute {shown(given.weight)}", "Check --weight")
    if "{'" in text:
        file.note("the edges' attributes are not used; if one holds weights, name it with --weight")
    return attributes.sub("", text)


def _ends(table: Table) -> tuple[int, int]:
    """The columns of the source and the target: by option, or by name, or else the first two if they fit best."""
    file = table.file
    options = {option: getattr(file.options, option) for option in ("source", "target", "weight")}
    given = {option: table.find(option, name) for option, name in options.items() if name is not None}
    named = ([j for j in columns if j not in given.values()] for columns in named_ends(table.names))
    sources, targets = ([given[end]] if end in given else js for end, js in zip(options, named, strict=False))
    taken = {*given.values(), *sources, *targets, *table.named("weight", "time", "type")}
    taken |= set(table.named("rating")) - set(table.used[:2])
    free = [j for j in table.used if j not in taken]
    if len(free) > (not sources) + (not targets):
        free = [j for j in free if j not in table.named("index")]

    ends = (sources or free) + (targets or free) if sources or targets else free[:2]
    if not {"source", "target"} <= given.keys():
        _refuse_adjacency(table)
        if len(ends) != 2 or not _fit_best(table, ends[0], ends[1], [j for j in free if j not in ends]):
            raise table.ask("it is not clear which columns are the ends of an edge", "source", "target")
    _check_spelling(table, ends)
    source, target = ends
    if sources or targets:
        return source, target
    if not table.has_words and re.search(r"\.cites(\.\w+)?$", file.reading.file):
        file.note("a .cites file lists the cited paper first, so edges run from column 2 to column 1")
        return target, source
    first, second = map(table.name, ends)
    if may_be_reversed(first, second):
        raise table.ask(f"edges may run from {shown(first)} to {shown(second)}, or the other way", "source", "target")
    if table.has_words and first != second:
        file.note(f"edges run from {shown(first)} to {shown(second)}, by their order")
    return source, target


def _fit_best(table: Table, u: int, v: int, others: list[int]) -> bool:
    """Whether columns u and v look like one set of ids, and no `others` fit better."""
    kinds = {_kind(table, u), _kind(table, v)}
    if {role(table.name(u)), role(table.name(v))} == {"source", "target"}:
        return True
    if any(named_ends(table.names)):  # but names such as `valid_from` or `goals1` may follow the real ends
        earlier = combinations([j for j in others[:FEW] if j < min(u, v)], 2)
        return "dates" not in kinds and all(_overlap(table, *pair) <= SOME for pair in earlier)
    shared = _overlap(table, u, v)
    if len(others) > 2 or (len(kinds) > 1 and not shared):
        return not others and not kinds & {"dates", "fractions"}
    for other, end in product([j for j in others if _kind(table, j) in kinds], (u, v)):
        rival = _overlap(table, other, end)
        if table.has_words or "words" in kinds:  # nothing says that it is a weight
            fits = rival >= shared / 2 or (table.has_words and len(table.lines) < FEW)
        else:  # small weights are ids too, so it takes many of them
            may_count_rows = end == v and _never_repeats(table, u)
            is_varied = _distinct(table, other) >= max(0 if may_count_rows else FEW, _distinct(table, end) / 2)
            margin = 0.8 if may_count_rows else 1.2
            fits = is_varied and rival > max(margin * shared, SOME * min(1, SAMPLE / len(table.lines)))
        if fits:
            return False
    return True


def _check_spelling(table: Table, ends: list[int]) -> None:
    """Refuse ends that would never meet, since one is written as 7 and the other as 7.0 or 7)."""
    has_plain = any(matches(table.sample(j), r"\d+").all() for j in ends)
    odd = f"{HALF_IN_BRACKETS}|{RESPELT}" if has_plain else HALF_IN_BRACKETS
    if any(matches(table.sample(j), odd).all() for j in ends):
        cause = f"{shown(*(table.columns[j][0] for j in ends))} are not ids of one form"
        raise table.error(0, cause, "Write one edge to a row, with no brackets or colons, and plain whole numbers")


def _refuse_adjacency(table: Table) -> None:
    """Refuse a table with a row for each node: a square of numbers, or a list whose third column holds targets too."""
    n = len(table.lines)
    if n > 2 and len(table.used) - bool(table.names) == n:
        cells = joined(table.columns[j] for j in table.used[-n:])
        zero_diagonal = matches(cells.take(np.arange(n) * (n + 1)), r"0(?:\.0*(?:e\+00)?)?").all()
        if zero_diagonal or matches(cells, r"[01](?:\.0*(?:e\+00)?)?").all():
            remedy = "Give a row for each edge, or Matrix Market. If it is an edge list, pass --source and --target"
            raise table.error(0, "it looks like an adjacency matrix", remedy)
    if n >= FEW and len(table.used) > 2 and not table.has_words and table.file.options.weight is None:
        u, v, third = table.used[:3]
        if _never_repeats(table, u) and min(_overlap(table, u, v), _overlap(table, u, third)) > MOST:
            remedy = "If it holds weights, pass --weight 3; if it holds targets, write one edge to a row"
            raise table.error(0, "each source has one row, and column 3 holds ids too", remedy)


def _never_repeats(table: Table, j: int) -> bool:
    return _distinct(table, j) == len(table.sample(j)) > FEW / 2


def _kind(table: Table, j: int) -> str:
    cells = table.sample(j)
    cells = cells.filter(~matches(cells, f"|{ABSENT}"))
    return next((kind for kind, pattern in KINDS.items() if 2 * matches(cells, pattern).sum() > len(cells)), "words")


def _overlap(table: Table, i: int, j: int) -> float:
    """The share of two columns' distinct values that both hold."""
    shared = among(table.sample(i).unique(), table.sample(j).unique()).sum()
    return shared / (_distinct(table, i) + _distinct(table, j) - shared)


def _distinct(table: Table, j: int) -> int:
    return len(table.sample(j).unique())


def _weight(table: Table, source: int, target: int, is_konect: bool) -> int | None:
    """The column of weights: by option, by name, or else the next one if it holds numbers that are no times."""
    rest = [j for j in table.used if j not in (source, target)]
    amounts = [j for j in rest[:FEW] if _kind(table, j) in AMOUNTS]
    if table.has_words or table.file.options.weight is not None:
        names = weight_names([table.name(j) for j in rest])
        named = [j for j in rest if table.name(j) in names]
        signed = [j for j in table.named("rating") if j in rest and matches(table.columns[j], NEGATIVE).any()]
        weight = table.choose("weight", named or signed)
    elif is_konect:  # its handbook has weights in column 3, and times in column 4
        weight = 2 if 2 in rest else None
    else:
        weight = next((j for j in amounts if j > min(source, target)), None)
        if weight is not None:
            is_next = not any(min(source, target) < j < weight for j in rest)
            if doubt := _time_like(table.sample(weight)) if is_next else "another kind of value":
                remedy = f"Pass --weight {weight + 1} if they are weights, or else --unweighted"
                raise table.error(0, f"column {weight + 1} may hold weights, or {doubt}", remedy)
    if weight is None and rest:
        table.file.note("the graph is unweighted; if a column holds weights, name it with --weight")
    return weight


def _time_like(cells: Strings) -> str | None:
    """The kind of time that these numbers may be."""
    cells = pc.replace_substring(cells, ",", ".")
    if not matches(cells, r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?").all():
        return None
    values = array(cells.cast("float64"))
    if (values[1:] >= values[:-1]).all() and len(np.unique(values)) > FEW:
        return "rising times"
    return next((name for name, (low, high) in CALENDARS.items() if low <= values.min() <= values.max() <= high), None)
