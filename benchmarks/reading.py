"""Time and peak memory of `read_graph` for each format, each in a process of its own."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import magnet_ref as mr

from .epoch import isolated

TABLES = ["CSV", "SNAP", "weighted", "quoted", "Matrix Market", "Parquet"]
DOCUMENTS = ["GraphML", "GML", "Pajek", "GEXF"]  # these get a hundredth of the edges


def write(path: Path, form: str, edges: int) -> None:
    """A random graph with ten edges for each node."""
    rng = np.random.default_rng(0)
    nodes = edges // 10
    source, target = rng.integers(1, nodes + 1, (2, edges))
    columns = {"source": source, "target": target}
    if form in DOCUMENTS:
        import networkx

        graph = networkx.DiGraph(zip(source.tolist(), target.tolist(), strict=True))
        getattr(networkx, f"write_{form.lower()}")(graph, path)
        return
    if form in ("weighted", "Matrix Market"):
        columns["weight"] = rng.uniform(1, 2, edges).round(4)
    if form == "quoted":
        columns = {name: pc.utf8_replace_slice(pc.cast(ids, "string"), 0, 0, "user") for name, ids in columns.items()}
    if form == "Parquet":
        pyarrow.parquet.write_table(pa.table(columns), path)
        return
    top, delimiter = {
        "SNAP": ("# FromNodeId\tToNodeId\n", "\t"),
        "weighted": ("", " "),
        "Matrix Market": (f"%%MatrixMarket matrix coordinate real general\n{nodes} {nodes} {edges}\n", " "),
    }.get(form, ("source,target\n", ","))
    with path.open("wb") as file:
        file.write(top.encode())
        pyarrow.csv.write_csv(
            pa.table(columns), file, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
        )


def measure(path: Path) -> tuple[float, float]:
    """Seconds, and the process's peak in megabytes."""
    start = time.perf_counter()
    mr.read_graph(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--formats", nargs="+", choices=TABLES + DOCUMENTS, default=TABLES + DOCUMENTS)
    args = parser.parse_args()
    print("| Format | Edges | File, MB | Seconds | Peak, MB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph")
        for form in args.formats:
            edges = args.edges // 100 if form in DOCUMENTS else args.edges
            isolated(write, path, form, edges)
            seconds, peak = isolated(measure, path)
            print(
                f"| {form} | {edges:,} | {path.stat().st_size / 1e6:,.0f} | {seconds:.1f} | {peak:,.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
