"""What the words in a header mean."""

import re
from collections.abc import Sequence
from functools import lru_cache

_SOURCE = "source|src|from|sender|origin|origen|orig|quelle|citing"
_TARGET = "target|tgt|trg|dst|dest|destination|destino|ziel|to|receiver|recipient|cited"
_NODE = "(node|vertex)?(id|name|index)?"
ROLES = {
    "source": f"({_SOURCE}){_NODE}|(node|vertex|id)(1|from)|startid",
    "target": f"({_TARGET}){_NODE}|(node|vertex|id)(2|to)|endid",
    "weight": "(edge|link)?(weights?|sign)|w|wt|count|value|strength|freq|frequency",
    "rating": "rating|vote|trust|score|sentiment|polarity",
    "time": r"\w*(time(stamp|set)?|date)|unixts|ts|year|created(at)?",
    "type": "(edge)?type|directed",
    "index": "|unnamed0|indexlevel0",  # the row index, as pandas and R write it
    "id": "(node|vertex)(id|name)?|id",
    "name": "name",
    "label": "(node|class)?label|class|category|y",
}
_ANY_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in ROLES.items()))

# Words that mark an end wherever they stand in a name, such as dst_ip or cited_by
_MARKS = (
    re.compile(rf".*\b({_SOURCE}|start|follower)\b.*|.*ed by"),
    re.compile(rf"(?!.*ed by$).*\b({_TARGET}|end|followee|followed|follows)\b.*"),
)
# What turns a source's name into its target's, as with srcaddr and dstaddr, user1 and user2, or caller and callee
_PARTNERS = {_SOURCE: _TARGET, r"\b1\b": "2", r"(?<= )a$": "b", "^u$": "v", "^i$": "j", r"\B([eo]r|ing)\b": "ee|ed|ing"}
# Pairs that usually run this way, but not for everyone
_CUSTOMS = {
    "parent|ancestor|manager|boss|user": "child|descendant|employee|report|friend",
    "pre|cause|subject": "post|suc|effect|object",
    "lender|creditor|exporter|supplier": "borrower|debtor|importer|customer",
}


@lru_cache(4096)
def role(name: str) -> str | None:
    """What a column of this name holds, whatever its letter case, punctuation or unit in brackets.

    >>> role("FromNodeId"), role("Edge weight (kg)"), role("colour")
    ('source', 'weight', None)
    """
    key = re.sub(r"(?<=\w) ?[(\[（].*|[\W_]", "", name[:100].casefold())
    return found.lastgroup if (found := _ANY_ROLE.fullmatch(key)) else None


def named_ends(names: Sequence[str]) -> tuple[list[int], list[int]]:
    """The columns that may be the source, and those that may be the target. A usual name beats a word in a name.

    >>> named_ends(["dst_ip", "src_ip"]), named_ends(["callee", "minutes", "caller"]), named_ends(["ann", "bob"])
    (([1], [0]), ([2], [0]), ([], []))
    """
    words = {j: _words(name) for j, name in enumerate(names) if role(name) is None and not name.isdecimal()}
    column = {text: j for j, text in words.items()}
    sources, targets = ({j for j, text in words.items() if mark.fullmatch(text)} for mark in _MARKS)
    for j, text in words.items():
        partners = {re.sub(old, new, text) for old, options in _PARTNERS.items() for new in options.split("|")}
        for partner in partners & column.keys() - {text}:
            sources.add(j)
            targets.add(column[partner])
    usual = [[j for j, name in enumerate(names) if role(name) == end] for end in ("source", "target")]
    return usual[0] or sorted(sources), usual[1] or sorted(targets)


def weight_names(names: Sequence[str]) -> list[str]:
    """The names that may be the weight's. One with that very word beats the others, such as `count`."""
    usual = [name for name in names if role(name) == "weight"]
    return [name for name in usual if "weight" in name.casefold()] or usual


def may_be_reversed(first: str, second: str) -> bool:
    """Whether two names that do not give a direction usually stand in the other order.

    >>> may_be_reversed("child_id", "parent_id"), may_be_reversed("b", "a"), may_be_reversed("parent", "child")
    (True, True, False)
    """
    both = f"{_words(first)},{_words(second)}"
    if re.fullmatch("[a-z],[a-z]", both):
        return both[0] > both[2]
    return any(re.search(rf"\b({targets}).*,.*\b({sources})", both) for sources, targets in _CUSTOMS.items())


def is_usual_header(kind: str, cells: Sequence[str]) -> bool:
    """Whether these cells are surely a header for this kind of file."""
    cells = [cell for cell in [*cells[:100], *cells[100:][-2:]] if cell]
    roles = list(map(role, cells))
    if kind in ("labels", "features"):
        return len(roles) > 1 and ("id" in (roles[0], roles[-1]) or {"id", "label"} <= set(roles))
    sources, targets = ({re.sub(rf"\b({end})\b", "*", _words(cell)) for cell in cells} for end in (_SOURCE, _TARGET))
    return {"source", "target"} <= set(roles) or any("*" in rest for rest in sources & targets)  # src_ip and dst_ip


def _words(name: str) -> str:
    """A name's words and numbers, in lower case: `srcIP_2` gives `src ip 2`."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:100]).casefold()))
