"""Time a default link fit and what follows it on a generated graph with hubs, and report the peak memory.

python -m benchmarks.link_speed                                   100,000 edges
python -m benchmarks.link_speed --features 64                     the same, with dense features
python -m benchmarks.link_speed --edges 14000000 --epochs 2       the memory of a very large fit
"""

import argparse
import logging
import resource
import time

import magnet_ref as mr

from .workloads import heavy_tailed

EDGES_PER_NODE = 4.8
SOURCES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edges", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=mr.LinkPredictor.epochs)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO)

    def graph(edges: int) -> tuple[object, object]:
        work = heavy_tailed(int(edges / EDGES_PER_NODE), edges, max(options.features, 1), classes=5, hidden=0)
        return work.A, work.X if options.features else None

    def report(what: str, wall: float, cpu: float) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{what}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU, {peak:.2f} GiB")

    small = graph(2000)
    mr.LinkPredictor(epochs=2).fit(*small).recommend(*small)  # loads the kernels
    A, X = graph(options.edges)
    start = time.perf_counter(), time.process_time()
    model = mr.LinkPredictor(epochs=options.epochs).fit(A, X)
    report("fit", *start)
    sources = max(min(SOURCES, SOURCES * 100_000 // options.edges), 1)
    start = time.perf_counter(), time.process_time()
    model.recommend(A, X, range(sources))
    report(f"recommend for {sources:,} sources", *start)


if __name__ == "__main__":
    main()
