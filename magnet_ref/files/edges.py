"""Edge lists and lists of pairs: which columns are the ends, and which is the weight."""

import re
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .arrow import Strings, among, array, joined, matches, pc, strings
from .graph import Graph, assemble, check_size, note_lookalikes, number_ids
from .names import named_ends, role
from .numbers import ABSENT, NUMBER
from .options import InputFile, Reading, shown
from .table import Table

# What a column holds, by the first pattern that most of its cells match. Other columns hold words.
KINDS = {
    "dates": r"\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4}(?:[ T].*)?|\d\d?:\d\d.*",
    "times": r"(?:19|20)\d\d[01]\d[0-3]\d|[1-9]\d{8,18}(?:[.,]\d*)?|[1-9]\.\d+[eE]\+?(?:0?[89]|1[25])",  # since 1970
    "whole numbers": r"-?\d+(?:\.0*)?|\d(?:\.\d+)?e\+\d\d",  # R writes 1e+05, and NumPy 1.2000e+01
    "fractions": NUMBER,
}
CALENDARS = {"years": (1900, 2100), "Excel's dates": (25_569, 55_153)}  # the second is from 1970 to 2050
FEW = 8  # fewer rows or values than this are no evidence
RESPELT = r"\d+[.,]0+|\d[.,]\d+[eE]\+\d+|\d{1,3}(?:[.,\x{a0}]\d{3})+"  # whole numbers as 7.0, 1.003E+03 or 1,003
HALF_IN_BRACKETS = r"[(\[{][^)\]}]*|[^(\[{]*[)\]}:;]"  # such as `(3`, `7)` and `3:`


class Pairs(NamedTuple):
    """What `read_pairs` gives."""

    indices: np.ndarray  # [m, 2] positions in `nodes`, in the file's order
    reading: Reading


def edge_list(table: Table) -> Graph:
    """The graph that has an edge for each row."""
    file = table.file
    konect = re.search(r"(?m)^ *% *(a?sym|bip)\b *(\w*)", table.remarks)
    if konect and konect[2] == "dynamic":
        raise file.error(None, "in KONECT's dynamic form, rows add and remove edges", "List the edges of one moment")
    source, target = _ends(table)
    for plain, other in [(source, target), (target, source)]:
        if matches(table.sample(plain), r"\d+").all() and matches(table.sample(other), RESPELT).all():
            cause = f"one end is written as {shown(table.columns[plain][0])}, and the other as {shown(table.columns[other][0])}"
            raise table.error(0, cause, "Ids are text, so write both as plain whole numbers")
    weight = _weight(table, source, target, konect is not None)
    two_way = bool(konect and konect[1] != "asym") or bool(re.search(r"(?im)^# *undirected graph", table.remarks))
    for j in set(table.named("type")) - {source, target, weight}:  # Gephi's
        says_two_way = "(?i:false|no|0)" if table.name(j).casefold() == "directed" else "(?i:undirected|mutual)"
        two_way |= matches(table.columns[j], says_two_way)  # type: ignore[arg-type]
    table.record({"source": source, "target": target, "weight": weight}, table.named("type") if np.any(two_way) else [])

    ends = [table.ids(source), table.ids(target)]
    if konect and konect[1] == "bip":
        file.note("the graph is bipartite and each side has its own ids, so they become left:ID and right:ID")
        ends = [pc.binary_replace_slice(ids, 0, 0, side) for ids, side in zip(ends, ("left:", "right:"), strict=True)]
    weights = None
    if weight is not None:
        weights = table.numbers({weight: table.columns[weight]}, "Correct it, or name another column with --weight")[0]
    ids, (u, v) = number_ids(*ends)
    check_size(file, len(ids))
    note_lookalikes(file, "nodes", ids)

    words = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if len(words) > 1 or len(ids) < FEW:  # NA is an id, unless it stands alone among numbers
        words = words.filter(pc.not_equal(words, "NA"))
    absent = among(ids, table.missing([source, target], words, ABSENT, ("no node", "an id")))
    if absent.any():
        keep = ~(absent[u] | absent[v])
        file.note(f"an end is missing, so there is no edge, in {np.count_nonzero(~keep):,} of the rows")
        position = np.cumsum(~absent) - 1
        ids = ids.filter(~absent)
        u, v = position[u[keep]], position[v[keep]]
        weights = None if weights is None else weights[keep]
        two_way = np.broadcast_to(two_way, keep.shape)[keep]  # type: ignore[assignment]
    del ends
    table.columns.clear()  # they are most of the memory in use
    return assemble(file, array(ids), u, v, weights, two_way)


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
    for j in table.used[:2]:
        if matches(table.sample(j), HALF_IN_BRACKETS).all():
            cause = f"the cells of column {table.name(j)}, such as {shown(table.columns[j][0])}, are not plain ids"
            raise table.error(0, cause, "Write one edge to a row, with no brackets or colons")
    if options.source is not None and options.target is not None:
        return table.find("source", options.source), table.find("target", options.target)
    if _is_matrix(table):
        remedy = "Give a row for each edge, or Matrix Market. If it is an edge list, pass --source and --target"
        raise table.error(0, "it looks like an adjacency matrix", remedy)

    if not table.names and options.weight is None and _is_adjacency_list(table):
        remedy = "If it holds weights, pass --weight 3; if it holds targets, write one edge to a row"
        raise table.error(0, "each source has one row, and column 3 holds ids too", remedy)

    taken = {table.find(name, given) for name in ("source", "target", "weight") if (given := getattr(options, name))}
    sources, targets = ([j for j in named if j not in taken] for named in named_ends(table.names))
    unclear = table.ask("it is not clear which columns are the ends of an edge", "source", "target")
    if (len(sources) > 1 and options.source is None) or (len(targets) > 1 and options.target is None):
        raise unclear
    source = table.choose("source", sources)
    target = table.choose("target", targets)
    taken |= {*table.named("weight", "rating", "time", "type")}
    free = [j for j in table.used if j not in taken and j not in (source, target)]
    needed = (source is None) + (target is None)
    if len(free) > needed:
        free = [j for j in free if j not in table.named("index")]

    if source is not None and target is not None:
        if {role(table.name(source)), role(table.name(target))} != {"source", "target"}:  # a word may mislead
            earlier = [j for j in free[:FEW] if j < min(source, target)]
            if _kind(table, source) == "dates" or any(_overlap(table, i, j) > 0.2 for i, j in combinations(earlier, 2)):
                raise unclear
        return source, target
    if len(free) < needed or (needed == 1 and len(free) > 1):
        raise unclear
    if needed == 1:
        return (free[0], target) if target is not None else (source or 0, free[0])
    if len(free) > 4 or not _lead(table, *free):
        raise unclear
    if not table.names and re.search(r"\.cites(\.\w+)?$", table.file.reading.file):
        table.file.note("a .cites file lists the cited paper first, so edges run from column 2 to column 1")
        return free[1], free[0]
    if table.name(free[0]) != table.name(free[1]) and table.names:
        table.file.note(f"edges run from {shown(table.name(free[0]))} to {shown(table.name(free[1]))}, by their order")
    return free[0], free[1]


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


def _lead(table: Table, u: int, v: int, *others: int) -> bool:
    """Whether columns u and v look like one set of ids, and no other column fits either of them better."""
    kinds = {_kind(table, u), _kind(table, v)}
    shared = _overlap(table, u, v) if others or len(kinds) > 1 else 1
    if len(kinds) > 1 and not shared:
        return not others and not kinds & {"dates", "fractions"}
    for j in (j for j in others if _kind(table, j) in kinds):
        rival = max(_overlap(table, j, u), _overlap(table, j, v))
        if "words" in kinds:
            if rival >= shared / 2:
                return False
        elif table.names and (len(table.lines) < FEW or rival >= shared) and not all(named_ends(table.names[:2])):
            return False
        elif len(table.lines) >= FEW:
            if rival > 1.2 * shared and 2 * _distinct(table, j) >= min(_distinct(table, u), _distinct(table, v)):
                return False
        elif len(table.lines) > 4 and table.counts_rows(u) and not table.counts_rows(v):
            return False
    return True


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
    if table.names or file.options.weight is not None:
        named = [j for j in table.named("weight") if j in rest]
        named = [j for j in named if "weight" in table.name(j).casefold()] or named
        signed = [j for j in table.named("rating") if j in rest and matches(table.columns[j], r"[-−][\d.,]+").any()]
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
    if doubt := "another kind of value" if j != rest[0] else _time_like(table.sample(j)):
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
