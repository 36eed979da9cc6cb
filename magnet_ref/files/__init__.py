"""Read graphs, labels, features and pairs as people have them, and write tables that spreadsheets can open.

bytes → `text` (lines and cells) → `table` (comments, titles and the header) → `edges` or `nodes` (what columns mean)
"""

from .edges import Pairs, read_pairs
from .graph import Graph
from .nodes import Features, Joined, Labels, join, read_features, read_labels
from .options import InputError, Reading, add_reader_arguments, reader_options, shown
from .sources import read_graph
from .write import write_table

__all__ = [
    "Features",
    "Graph",
    "InputError",
    "Joined",
    "Labels",
    "Pairs",
    "Reading",
    "add_reader_arguments",
    "join",
    "read_features",
    "read_graph",
    "read_labels",
    "read_pairs",
    "reader_options",
    "shown",
    "write_table",
]
