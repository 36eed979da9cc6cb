"""What the accuracy benchmarks share: running many fits, keeping their results, and printing tables."""

import argparse
import itertools
import json
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

SPLITS = range(10)


class Runner:
    """Calls a function on every combination of arguments, except those whose results are in the file."""

    def __init__(self, pool: Executor, file: Path | None) -> None:
        self.pool = pool
        self.file = file
        self.known = dict(map(json.loads, file.read_text().splitlines())) if file and file.exists() else {}

    def __call__(self, function: Callable[..., Any], *axes: Iterable[Any]) -> list[Any]:
        calls = {f"{function.__name__}{arguments}": arguments for arguments in itertools.product(*axes)}
        futures = {key: self.pool.submit(function, *calls[key]) for key in calls if key not in self.known}
        for key, future in futures.items():
            self.known[key] = future.result()
            if self.file:
                with self.file.open("a") as file:
                    print(json.dumps([key, self.known[key]]), file=file)
        return [self.known[key] for key in calls]

    def accuracies(self, function: Callable[..., Any], *axes: Iterable[Any], key: str = "test") -> np.ndarray:
        """One figure of each result, as [combinations, splits]. The split is the function's last argument."""
        return np.reshape([result[key] for result in self(function, *axes, SPLITS)], (-1, len(SPLITS)))


def show(title: str, columns: list[Any], rows: dict[str, Any]) -> None:
    """Print a Markdown table. Each cell is text, one figure, or the figures of the splits."""

    def cell(x: Any) -> str:
        if isinstance(x, str):
            return x
        return f"{np.mean(x):.1f} ± {np.std(x):.1f}" if np.ndim(x) else f"{x:.1f}"

    header = [*title.split(" | "), *map(str, columns)]
    lines = [header, ["---"] * len(header), *([name, *map(cell, cells)] for name, cells in rows.items())]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def parser(description: str | None, tables: Iterable[str]) -> argparse.ArgumentParser:
    """The options of a benchmark with these tables."""
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("table", nargs="?", choices=list(tables))
    result.add_argument("--jobs", type=int, help="processes to run at once (default: one for each core)")
    result.add_argument("--resume", type=Path, metavar="FILE", help="where to keep results between runs")
    return result


@contextmanager
def running(options: argparse.Namespace) -> Iterator[Runner]:
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        yield Runner(pool, options.resume)
