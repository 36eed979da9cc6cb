"""Edge lists and lists of pairs: which columns are the ends, and which is the weight."""

import re
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from .arrow import Strings, among, array, joined, matches, pc, strings
from .graph import Graph, assemble, check_size, note_lookalikes, number_ids
from .names import named_ends, role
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
CALENDARS = {"years": (1900, 2100), "Excel's dates": (25_569, 55_153)}  # the second is from 1970 to 2050
NEGATIVE = r"[-−][\d.,]+"
SOME = 0.2  # of the values of two columns: sharing fewer means little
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
    form, weighting = konect.groups() if konect else (None, None)
    if weighting == "dynamic":
        raise file.error(None, "in KONECT's dynamic form, rows add and remove edges", "List the edges of one moment")
    source, target = _ends(table)
    _check_spelling(table, source, target)
    weight = _weight(table, source, target, is_konect=form is not None)

    is_undirected = form in ("sym", "bip") or bool(re.search(r"(?im)^# *undirected graph", table.remarks))
    two_way = np.full(len(table.lines), is_undirected)
    types = [j for j in table.named("type") if j not in (source, target, weight)]  # Gephi's
    for j in types:
        says_two_way = "(?i:false|no|0)" if table.name(j).casefold() == "directed" else "(?i:undirected|mutual)"
        two_way |= matches(table.columns[j], says_two_way)
    table.record({"source": source, "target": target, "weight": weight}, types if two_way.any() else [])

    weights = None
    if weight is not None:
        cells = table.columns[weight]
        remedy = "Correct it, or name another column with --weight"
        if not matches(table.sample(weight), NEGATIVE).any():  # a signed graph would lose its signs
            remedy += ", or pass --unweighted"
        weights = table.numbers({weight: cells}, remedy)[0]
    ends = [table.ids(source), table.ids(target)]
    if form == "bip":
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
    if present.all():
        return assemble(file, array(ids), u, v, weights, two_way)
    rows = present[u] & present[v]
    file.note(f"an end is missing, so there is no edge, in {np.count_nonzero(~rows):,} of the rows")
    place = np.cumsum(present) - 1
    weights = None if weights is None else weights[rows]
    return assemble(file, array(ids)[present], place[u[rows]], place[v[rows]], weights, two_way[rows])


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
    key = str(given.weight or "weight")
    weight = re.compile(rf"'{re.escape(key)}': (?:np\.\w+\()?([^,)}}]*)")
    if not given.unweighted and weight.search(text):
        file.options = replace(given, header=False, source=given.source or 1, target=given.target or 2, weight=3)
        return attributes.sub(lambda row: row[1] + (found[1] if (found := weight.search(row[2])) else "1"), text)
    if given.weight is not None:
        raise file.error(None, f"no edge has the attribute {shown(key)}", "Check --weight")
    if "{'" in text:
        file.note("the edges' attributes are not used; if one holds weights, name it with --weight")
    file.options = replace(given, header=False)
    return attributes.sub("", text)


def _ends(table: Table) -> tuple[int, int]:
    """The columns of the source and the target: by option, or by name, or else the first two if they fit best."""
    options = table.file.options
    names = {"source": options.source, "target": options.target, "weight": options.weight}
    given = {option: table.find(option, name) for option, name in names.items() if name is not None}
    if "source" in given and "target" in given:
        return given["source"], given["target"]
    _check_is_edge_list(table)

    sources, targets = ([j for j in named if j not in given.values()] for named in named_ends(table.names))
    sources = [given["source"]] if "source" in given else sources
    targets = [given["target"]] if "target" in given else targets
    taken = {*given.values(), *sources, *targets, *table.named("weight", "time", "type")}
    taken |= set(table.named("rating")) - set(table.used[:2])
    free = [j for j in table.used if j not in taken]
    if len(free) > (not sources) + (not targets):
        free = [j for j in free if j not in table.named("index")]

    if sources and targets:
        is_clear = len(sources) == len(targets) == 1 and not _word_misleads(table, sources[0], targets[0], free)
    elif sources or targets:
        is_clear = len(sources + targets) == len(free) == 1
    else:
        is_clear = 2 <= len(free) <= 4 and _lead(table, *free)
    if not is_clear:
        raise table.ask("it is not clear which columns are the ends of an edge", "source", "target")
    if sources or targets:
        return (sources or free)[0], (targets or free)[0]

    first, second = free[:2]
    if not table.has_words and re.search(r"\.cites(\.\w+)?$", table.file.reading.file):
        table.file.note("a .cites file lists the cited paper first, so edges run from column 2 to column 1")
        return second, first
    if table.has_words and table.name(first) != table.name(second):
        table.file.note(f"edges run from {shown(table.name(first))} to {shown(table.name(second))}, by their order")
    return first, second


def _word_misleads(table: Table, source: int, target: int, others: list[int]) -> bool:
    """Whether names such as `valid_from` or `goals1` stand over dates, or after two columns that share ids."""
    if role(table.name(source)) == "source" and role(table.name(target)) == "target":
        return False
    earlier = [j for j in others[:FEW] if j < min(source, target)]
    return _kind(table, source) == "dates" or any(_overlap(table, *pair) > SOME for pair in combinations(earlier, 2))


def _lead(table: Table, u: int, v: int, *others: int) -> bool:
    """Whether columns u and v look like one set of ids, and no other column fits either of them better."""
    kinds = {_kind(table, u), _kind(table, v)}
    shared = _overlap(table, u, v)
    if len(kinds) > 1 and not shared:
        return not others and not kinds & {"dates", "fractions"}
    rows = len(table.lines)
    for other, end in product(others, (u, v)):
        if _kind(table, other) not in kinds:
            continue
        rival = _overlap(table, other, end)
        if "words" in kinds:
            fits = rival >= shared / 2
        elif table.has_words:  # the header has a third name, so nothing says that it is a weight
            fits = rows < FEW or rival >= shared
        elif table.counts_rows(u) and rows > 4:
            fits = end == v and rival > max(0.8 * shared, SOME)
        else:  # small weights are ids too, so it takes many of them
            is_varied = _distinct(table, other) >= max(FEW, _distinct(table, end) / 2)
            fits = is_varied and rival > max(1.2 * shared, SOME * min(1, SAMPLE / rows))
        if fits:
            return False
    return True


def _check_spelling(table: Table, source: int, target: int) -> None:
    """Refuse ends that would never meet, since one is written as 7 and the other as 7.0 or 7)."""
    for end, other in [(source, target), (target, source)]:
        cells = table.sample(end)
        is_respelt = matches(cells, RESPELT).all() and matches(table.sample(other), r"\d+").all()
        if is_respelt or matches(cells, HALF_IN_BRACKETS).all():
            cause = f"{shown(cells[0])} and {shown(table.columns[other][0])} are not ids of one form"
            raise table.error(0, cause, "Write one edge to a row, with no brackets or colons, and plain whole numbers")


def _check_is_edge_list(table: Table) -> None:
    if any(matches(table.sample(j), HALF_IN_BRACKETS).all() for j in table.used[:2]):
        _check_spelling(table, *table.used[:2])
    if _is_matrix(table):
        remedy = "Give a row for each edge, or Matrix Market. If it is an edge list, pass --source and --target"
        raise table.error(0, "it looks like an adjacency matrix", remedy)
    if not table.has_words and table.file.options.weight is None and _is_adjacency_list(table):
        remedy = "If it holds weights, pass --weight 3; if it holds targets, write one edge to a row"
        raise table.error(0, "each source has one row, and column 3 holds ids too", remedy)


def _kind(table: Table, j: int) -> str:
    cells = table.sample(j)
    cells = cells.filter(~matches(cells, f"|{ABSENT}"))
    return next((kind for kind, pattern in KINDS.items() if 2 * matches(cells, pattern).sum() > len(cells)), "words")


def _overlap(table: Table, i: int, j: int) -> float:
    """The share of two columns' distinct values that both hold."""
    left = table.sample(i).unique()
    right = table.sample(j).unique()
    shared = among(left, right).sum()
    return shared / (len(left) + len(right) - shared)


def _distinct(table: Table, j: int) -> int:
    return len(table.sample(j).unique())


def _is_matrix(table: Table) -> bool:
    """Whether the table is a square of numbers, with 0 on its diagonal or only 0 and 1, perhaps beside the ids."""
    n = len(table.lines)
    if n < 3 or len(table.used) - bool(table.names) != n:
        return False
    corner = np.array([table.columns[j][:30].to_pylist() for j in table.used[-n:][:30]], object)
    cells = strings(corner.ravel())
    zero_diagonal = matches(strings(corner.diagonal()), r"0(?:\.0*(?:e\+00)?)?").all()
    return bool(matches(cells, NUMBER).all() and (zero_diagonal or matches(cells, r"[01](?:\.0*(?:e\+00)?)?").all()))


def _is_adjacency_list(table: Table) -> bool:
    """Whether each row may be a node and several of its targets."""
    if len(table.used) < 3 or len(table.lines) < FEW:
        return False
    u, v, third = table.used[:3]
    if _distinct(table, u) < len(table.sample(u)) or 2 * _distinct(table, third) < _distinct(table, v):
        return False
    targets = joined([table.columns[v], table.columns[third]])
    return among(table.sample(third), table.columns[u]).mean() > 0.8 and among(table.sample(u), targets).mean() > 0.7


def _weight(table: Table, source: int, target: int, is_konect: bool) -> int | None:
    """The column of weights: by option, by name, or else the next one if it is neither a time nor an id."""
    file = table.file
    rest = [j for j in table.used if j not in (source, target)]
    if file.options.unweighted:
        return None
    if table.has_words or file.options.weight is not None:
        named = [j for j in table.named("weight") if j in rest]
        named = [j for j in named if "weight" in table.name(j).casefold()] or named
        signed = [j for j in table.named("rating") if j in rest and matches(table.columns[j], NEGATIVE).any()]
        weight = table.choose("weight", named or signed)
        unnamed = [j for j in rest[:FEW] if j not in table.named("time", "index", "id", "label")]
        if weight is None and (numbers := [j for j in unnamed if _kind(table, j) in ("whole numbers", "fractions")]):
            file.note(f"the graph is unweighted; if {shown(table.name(numbers[0]))} holds weights, pass --weight")
        return weight

    rest = [j for j in rest if j > min(source, target)]
    if is_konect:  # its handbook has weights in column 3, and times in column 4
        return 2 if 2 in rest else None
    numeric = [j for j in rest if _kind(table, j) in ("whole numbers", "fractions")]
    for j in rest:
        if _kind(table, j) == "times":
            file.note(f"column {j + 1} looks like timestamps; if it holds weights, pass --weight {j + 1}")
    if not numeric:
        return None
    j = numeric[0]
    doubt = _time_like(table.sample(j)) if j == rest[0] else "another kind of value"
    if doubt:
        remedy = f"Pass --weight {j + 1} if they are weights, or else --unweighted"
        raise table.error(0, f"column {j + 1} may hold weights, or {doubt}", remedy)
    return j


def _time_like(cells: Strings) -> str | None:
    """The kind of time that these numbers may be."""
    cells = pc.replace_substring(cells, ",", ".")
    if not matches(cells, r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?").all():
        return None
    values = array(cells.cast("float64"))
    if (values[1:] >= values[:-1]).all() and len(np.unique(values)) > FEW:
        return "rising times"
    return next((name for name, (low, high) in CALENDARS.items() if low <= values.min() <= values.max() <= high), None)
