"""The formats that name their own parts, each parsed by a library. Whatever a library would lose is refused."""

import io
import re
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any
from xml.parsers import expat

import numpy as np
import scipy
import scipy.sparse as sp

from .. import memory
from ..data.headers import weight_names
from ..graphs.index import as_ids
from .arrow import array, as_text, pa, parquet, pc
from .graph import Graph, TwoWay, assemble, check_size, counted_ids, number_ids
from .options import InputError, InputFile, shown
from .table import Table
from .text import MAX_BYTES, MAX_CELLS, MAX_LINES, TREES, decode

Attributes = dict[str, list[Any]]  # for each name, a value for each node or edge
TREE_BYTES = 15  # of memory for each byte of a file that is parsed into a tree
PAJEK_NODE_BYTES = 350  # for each node, which takes no room in the file


@contextmanager
def _parsing(file: InputFile) -> Iterator[None]:
    """Give a library's refusal as an InputError, and its warnings as notes."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        reason = re.sub(r"^Error at \S+ ", "", str(error))[:300] or type(error).__name__
        remedy = "Mend it, or export the graph as an edge list in CSV"
        raise file.error(None, f"it cannot be read as {file.reading.format} ({reason})", remedy) from error
    for warning in caught[:5]:
        if issubclass(warning.category, RuntimeWarning | UserWarning):
            file.note(re.sub(r" (at|Location:) src/\S+$", "", str(warning.message)))


def read_format(file: InputFile, data: bytes) -> Graph:
    """The graph in a file of any format but a table."""
    readers = {"SciPy .npz": _npz, "Matrix Market": _matrix_market, "XML": _xml, "GML": _gml, "Pajek": _pajek}
    if file.reading.format not in readers:
        raise file.error(None, f"it is {file.reading.format}, which is not read", "Export it as GraphML or CSV")
    if file.reading.format in TREES:
        memory.require(TREE_BYTES * len(data), f"reading {file.reading.file}", "export it as an edge list in CSV")
    with _parsing(file):
        return readers[file.reading.format](file, data)


def from_matrix(file: InputFile, A: Any, start: int = 0, two_way: bool = False) -> Graph:
    """The graph of an adjacency matrix, with ids that count from `start`."""
    if A.ndim != 2 or A.shape[0] != A.shape[1] or A.dtype.kind not in "biuf":
        raise file.error(None, f"the matrix is {A.shape}, of {A.dtype}", "Give a square matrix of real numbers")
    ids = counted_ids(file, A.shape[0], start)
    A = sp.coo_array(A)
    stored = A.data != 0
    weights = None if A.dtype == bool else A.data[stored]
    return assemble(file, ids, A.row[stored], A.col[stored], weights, two_way)


def from_networkx(file: InputFile, G: Any) -> Graph:
    """A graph in memory keeps its ids and their order. One that was parsed from a file is as any file's."""
    row = {node: i for i, node in enumerate(G)}
    edges = list(G.edges(data=True))
    ends = np.array([(row[u], row[v]) for u, v, _ in edges], np.int32).reshape(-1, 2)
    nodes = _by_name([data for _, data in G.nodes(data=True)], G.graph.get("node_default", {}))
    links = _by_name([data for *_, data in edges], G.graph.get("edge_default", {}))
    if file.reading.format != "networkx":
        return _from_lists(file, list(G), nodes, ends, links, not G.is_directed())
    weights = _weights(file, links, ["weight"] if "weight" in links else [])
    graph = assemble(file, as_ids(iter(G)), ends[:, 0], ends[:, 1], weights, not G.is_directed())
    return replace(graph, attributes=nodes)


def from_arrow(file: InputFile, columns: Any) -> Table:
    """An Arrow table as text, which keeps every number exactly. A list of numbers becomes 0,1,0."""
    texts = []
    for cells in columns.columns:
        if pa.types.is_dictionary(cells.type):  # a few long strings can stand for very many
            sizes = [pc.binary_length(chunk.dictionary.cast(pa.string())).take(chunk.indices) for chunk in cells.chunks]
            file.limit("bytes", sum(pc.sum(size).as_py() or 0 for size in sizes), MAX_BYTES)
        try:
            if hasattr(cells.type, "value_field"):
                cells = pc.binary_join(cells.cast(pa.list_(pa.string())), ",")
            cells = cells.cast(pa.string()).fill_null("")
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # such as records or bytes, which count as empty
            cells = pa.repeat("", len(cells))
        is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
        texts.append(pc.ascii_trim_whitespace(cells) if is_ascii else as_text(cells.to_pylist()))
    file.reading.recipe["header"] = columns.column_names
    return Table(file, texts, range(1, len(columns) + 1), columns.column_names)


def read_parquet(file: InputFile, data: bytes) -> Table:
    """The table in a Parquet file, whose metadata is held to the limits before any cell is read."""
    with _parsing(file):
        about = parquet.read_metadata(pa.BufferReader(data))
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        cells = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
        file.limit("rows", about.num_rows, MAX_LINES)
        file.limit("cells", cells, MAX_CELLS)
        file.limit("bytes", sum(group.total_byte_size for group in groups), MAX_BYTES)
        memory.require(24 * cells, f"reading {file.reading.file}", "use a part of the data")
        flat = [about.schema.column(j).path for j in range(about.num_columns)]
        source = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=flat)
        return from_arrow(file, source.read(use_threads=False))


def _npz(file: InputFile, data: bytes) -> Graph:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        file.limit("bytes", sum(member.file_size for member in archive.infolist()), MAX_BYTES)
        if "format.npy" not in archive.namelist():
            remedy = "Save a matrix with scipy.sparse.save_npz, or a workbook as CSV"
            raise file.error(None, "it is an archive, but not a SciPy sparse matrix", remedy)
    A = sp.load_npz(io.BytesIO(data))
    if hasattr(A, "check_format"):
        A.check_format(full_check=True)
    return from_matrix(file, A)


def _matrix_market(file: InputFile, data: bytes) -> Graph:
    """SciPy gets a plain banner, and only rows that it reads whole: it would take 1,5 for 1. Ids count from 1."""
    text = decode(file, data)
    banner = re.search(r"(?i)%\s*MatrixMarket\s+matrix\s+(\w+)\s+([\w-]+)[ \t]+([\w-]+).*(?:\s*+%.*)*+\s*+(.*)", text)
    if not banner:
        raise file.error(1, "the Matrix Market banner is not whole", "Name the layout, the field and the symmetry")
    layout, field, symmetry, sizes = (part.lower() for part in banner.groups())
    n, columns, *count = map(int, sizes.split())
    line = text.count("\n", 0, banner.end()) + 1
    if field == "complex" or n != columns:
        raise file.error(line, f"the matrix is {field}, {n} by {columns}", "Give a square matrix of real numbers")
    check_size(file, n)
    body = text[banner.end() :] + "\n"
    body = re.sub(r"\n[ \t]*%.*", "\n", body) if "%" in body else body
    if (count[0] if count else n * (n - 1) // 2) > len(body):
        raise file.error(line, "the header promises more entries than there are", "Check that the file is whole")
    numbers = [r"[0-9]++"] * (2 if layout == "coordinate" else 0)
    numbers += [] if field == "pattern" else [r"-?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"]
    entry = r"[ \t]++".join(numbers)
    if bad := re.search(rf"\n(?![ \t]*+(?:{entry}[ \t]*+)?(?:\n|\Z))(.*)", body):
        cause = f"{shown(bad[1])} is not {len(numbers)} plain numbers, as the banner says"
        raise file.error(line + body.count("\n", 0, bad.start() + 1), cause, "Correct it")
    two_way = layout == "coordinate" and symmetry in ("symmetric", "hermitian")
    kind = f"{layout} {'pattern' if field == 'pattern' else 'real'} {'general' if two_way else symmetry}"
    top = f"%%MatrixMarket matrix {kind}" + "\n" * max(line - 1, 1) + sizes  # its errors then have the right line
    A = scipy.io.mmread(io.BytesIO((top + body).encode()))
    return from_matrix(file, A.astype(bool) if field == "pattern" else A, 1, two_way)


def _xml(file: InputFile, data: bytes) -> Graph:
    """A first pass, which fetches and expands nothing, refuses entities and counts what the library must find."""
    seen: Counter[str] = Counter()
    ways: set[bool] = set()  # whether directed, by the graph's default and by each edge that says

    def refuse_entities(*_: object) -> None:
        raise file.error(None, "it has a DOCTYPE, and no XML entity is fetched or expanded", "Remove the DOCTYPE")

    def count(tag: str, attributes: dict[str, str]) -> None:
        seen[tag.rpartition(":")[2]] += 1
        if way := attributes.get("edgedefault") or (tag == "edge" and attributes.get("directed")):
            ways.add(way in ("directed", "true", "1"))

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_entities
    parser.StartElementHandler = count
    parser.Parse(data, True)
    root = next(iter(seen))
    if root not in ("graphml", "gexf"):
        raise file.error(None, f"it is XML, but <{root[:50]}> is neither GraphML nor GEXF", "Export it as one of those")
    file.reading.format = "GraphML" if root == "graphml" else "GEXF"
    if len(ways) > 1 or seen["hyperedge"]:
        raise ValueError("it mixes directed and undirected edges, or has hyperedges")
    if root == "graphml":
        G = _igraph(file, "Read_GraphML", data)
        graph = _from_igraph(file, G, _attributes(G.vs).get("id", []))
    else:
        networkx = _library(file, "networkx")
        data = re.sub(rb"http://(?:www\.)?gexf\.net/1\.3", b"http://www.gexf.net/1.2draft", data)  # Gephi has both
        graph = from_networkx(file, networkx.read_gexf(io.BytesIO(data)))
    if graph.reading.rows < seen["edge"] or len(graph.nodes) < seen["node"]:
        raise ValueError("it has several or nested graphs, or gives two nodes or edges one id")
    return graph


def _gml(file: InputFile, data: bytes) -> Graph:
    G = _igraph(file, "Read_GML", decode(file, data).encode())
    for name, values in _attributes(G.vs).items():  # networkx writes é as &#233;
        if values and isinstance(values[0], str):
            G.vs[name] = [re.sub(r"&#(\d{1,7});", lambda code: chr(int(code[1])), value) for value in values]
    return _from_igraph(file, G, _attributes(G.vs).get("id", []), "label")


def _pajek(file: InputFile, data: bytes) -> Graph:
    """igraph stops at a blank line, and gives a whole file one direction, so it gets each kind of section apart."""
    text = re.sub(r"\n[ \t]*+(?:%.*)?(?=\n)", "", f"\n{decode(file, data)}\n")
    sections = re.findall(r"\n[ \t]*\*(\w+)(.*)((?:\n(?![ \t]*\*).+)*+)", text)
    if sections[0][0].lower() == "network":
        del sections[0]
    _, sizes, vertices = sections.pop(0)
    check_size(file, int(sizes.split()[0]), PAJEK_NODE_BYTES)
    lists: dict[str, list[str]] = {"arcs": [], "arcslist": [], "matrix": [], "edges": [], "edgeslist": []}
    for heading, _, rows in sections:
        if heading.lower() not in lists:
            file.note(f"only the first network was read, and nothing from *{heading[:50]} on")
            break
        lists[heading.lower()].append(f"*{heading.lower().replace('edges', 'arcs')}{rows}\n")
    G = _igraph(file, "Read_Pajek", f"*Vertices{sizes}{vertices}\n*Arcs\n".encode())
    two_way: list[bool] = []
    for heading in filter(lists.get, lists):
        part = _igraph(file, "Read_Pajek", f"*Vertices{sizes}\n{''.join(lists[heading])}".encode())
        G.add_edges(part.get_edgelist(), _attributes(part.es))
        two_way += [heading.startswith("edges")] * part.ecount()
    return _from_igraph(file, G, range(1, G.vcount() + 1), "name", np.array(two_way, bool))


def _library(file: InputFile, name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"{file.reading.format} needs {name}. Run: pip install 'magnet-ref[formats]'") from error


def _igraph(file: InputFile, reader: str, data: bytes) -> Any:
    igraph = _library(file, "igraph")
    with tempfile.TemporaryFile() as copy:  # igraph reads only real files
        copy.write(data)
        copy.seek(0)
        return getattr(igraph.Graph, reader)(copy)


def _attributes(items: Any) -> Attributes:
    return {name: items[name] for name in items.attribute_names()}


def _by_name(records: list[dict[Any, Any]], defaults: dict[str, Any]) -> Attributes:
    names = dict.fromkeys([*defaults, *(name for record in records for name in record)])
    names.pop("viz", None)  # GEXF's colours and positions
    return {str(name): [record.get(name, defaults.get(name)) for record in records] for name in names}


def _from_igraph(
    file: InputFile, G: Any, ids: Sequence[Any], name: str | None = None, two_way: TwoWay | None = None
) -> Graph:
    """The attribute `name` takes the place of `ids`, if it tells all the nodes apart."""
    nodes = _attributes(G.vs)
    nodes.pop("id", None)
    if file.options.id is None and name in nodes and len(set(nodes[name]) - {""}) == G.vcount():
        ids = nodes.pop(name)
    ends = np.array(G.get_edgelist(), np.int32).reshape(-1, 2)
    return _from_lists(file, ids, nodes, ends, _attributes(G.es), not G.is_directed() if two_way is None else two_way)


def _from_lists(
    file: InputFile, ids: Sequence[Any], nodes: Attributes, ends: np.ndarray, edges: Attributes, two_way: TwoWay
) -> Graph:
    if two_way is True and file.options.directed:  # the libraries do not keep the order of the ends
        raise file.error(None, "the file declares its edges undirected", "Declare them directed in the file")
    ids = _attribute(file, nodes | {"id": list(ids)}, "id", file.options.id or "id")
    distinct, (position,) = number_ids(as_text(ids))
    if len(distinct) < len(ids) or pc.index(distinct, "").as_py() >= 0:
        raise file.error(None, "some nodes have no id, or the same one", "Name an attribute that differs with --id")
    weights = _weights(file, edges, weight_names(list(edges)))
    graph = assemble(file, array(distinct), position[ends[:, 0]], position[ends[:, 1]], weights, two_way)
    order = position.argsort().tolist()
    return replace(graph, attributes={name: [values[i] for i in order] for name, values in nodes.items()})


def _attribute(file: InputFile, attributes: Attributes, option: str, name: str) -> list[Any]:
    if name not in attributes:
        raise file.error(None, f"there is no attribute {shown(name)}, only [{shown(*attributes)}]", f"Check --{option}")
    return attributes[name]


def _weights(file: InputFile, edges: Attributes, candidates: list[str]) -> np.ndarray | None:
    """The attribute that the option names, or else the only candidate. An edge that lacks it weighs 1."""
    names = candidates if file.options.weight is None else [str(file.options.weight)]
    if not names or file.options.unweighted:
        return None
    if len(names) > 1:
        raise file.error(None, f"{shown(*names)} may each be the weight", "Choose one with --weight")
    file.reading.columns["weight"] = names[0]
    values = _attribute(file, edges, "weight", names[0])
    try:
        weights = np.array([None if isinstance(value, str) and not value else value for value in values], float)
    except (TypeError, ValueError) as error:
        raise file.error(None, f"{shown(*names)} is no number on some edge", "Name another with --weight") from error
    return np.where(np.isnan(weights), 1, weights)
