"""Read graphs, labels, features and pairs as people have them, and write tables that spreadsheets can open.

Libraries parse: PyArrow the tables (`delimited`), and SciPy, igraph and networkx the other formats (`formats`).
The rest decides which row is the header (`header`) and which column is which (`data.headers`, `edges`, `nodes`).
"""

from .edges import Pairs
from .graph import Graph
from .joining import Joined, join
from .nodes import Features, Labels
from .options import InputError, Reading
from .options import shown as shown
from .readers import read_features, read_graph, read_labels, read_pairs
from .write import write_table

__all__ = [
    "Features",
    "Graph",
    "InputError",
    "Joined",
    "Labels",
    "Pairs",
    "Reading",
    "join",
    "read_features",
    "read_graph",
    "read_labels",
    "read_pairs",
    "write_table",
]
