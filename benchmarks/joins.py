"""The time to join a shuffled Series of labels to a graph by id, beside pandas' own `reindex`."""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from magnet_ref.data import ids
from magnet_ref.graphs.index import NodeIndex


def seconds(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    count = parser.parse_args().nodes
    rng = np.random.default_rng(0)
    numbers = rng.permutation(count)
    kinds = {
        "0 to n − 1": numbers,
        "scattered integers": numbers * 1_000_003,
        "text": np.array([f"user{number}" for number in numbers], object),
    }
    print("| Ids | Ours, s | pandas, s |\n| --- | --- | --- |")
    for kind, names in kinds.items():
        y = pd.Series(rng.integers(5, size=count), names).iloc[rng.permutation(count)]
        ours = seconds(ids.labels, y, NodeIndex(count, names))
        theirs = seconds(y.reindex, names)
        print(f"| {kind} | {ours:.2f} | {theirs:.2f} |")


if __name__ == "__main__":
    main()
