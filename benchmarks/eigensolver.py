"""CPU seconds for the ten lowest eigenpairs of hard graphs: our solver beside each of SciPy's.

Every answer is judged against the lowest eigenvalues that any solver found with orthonormal vectors and small
residuals. Such pairs are true ones, so a solver whose values are higher has missed some.
"""

import argparse
import signal
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, lobpcg, splu

import magnet_ref as mr
from magnet_ref.graphs import eigensolver
from magnet_ref.graphs.extremes import main_component

from . import workloads

K = 10
TOLERANCE = 1e-10  # a hundred times looser than ours
Pairs = tuple[np.ndarray, np.ndarray]


def path(n: int) -> sp.sparray:
    return sp.eye_array(n, k=1)


def cycle(n: int) -> sp.sparray:
    return path(n) + sp.eye_array(n, k=1 - n)


def hypercube(dimensions: int) -> sp.sparray:
    return path(2) if dimensions == 1 else sp.kronsum(hypercube(dimensions - 1), path(2))


def hubs(n: int, degree: int, spread: float = 0) -> sp.sparray:
    A = workloads.heavy_tailed(n, degree * n, 1, 2, 1).A.astype(float)
    A.data = np.random.default_rng(0).lognormal(0, spread, A.nnz)
    return A


def with_tails(A: sp.sparray, count: int, length: int) -> sp.sparray:
    """A with this many equal chains hanging from its node 0."""
    joined = sp.block_diag([A, *[path(length)] * count], format="lil")
    joined[0, A.shape[0] + length * np.arange(count)] = 1
    return joined


def wheel(n: int) -> sp.sparray:
    return sp.block_array([[None, np.ones((1, n))], [np.zeros((n, 1)), cycle(n)]])


# Each is (the graph, q, whether L is normalised).
CASES: dict[str, Callable[[], tuple[sp.sparray, float, bool]]] = {
    "Hubs, 2,000 nodes": lambda: (hubs(2000, 16), 0.25, True),
    "Hubs, 10,000 nodes": lambda: (hubs(10_000, 8), 0.25, True),
    "The same with four chains of 200": lambda: (with_tails(hubs(10_000, 8), 4, 200), 0.25, True),
    "Uneven weights in L_U, 10,000 nodes": lambda: (hubs(10_000, 4, spread=3), 0.1, False),
    "Hypercube, 4,096 nodes": lambda: (hypercube(12), 0.25, True),
    "Torus, 10,000 nodes": lambda: (sp.kronsum(cycle(100), cycle(100)), 0.25, True),
    "Cycle, 30,001 nodes": lambda: (cycle(30_001), 0.25, True),
    "Wheel, 10,001 nodes": lambda: (wheel(10_000), 0, True),
}


def lanczos(L: sp.csr_array) -> Pairs:
    return eigsh(L, K, which="SA", tol=TOLERANCE, rng=0)


def deflated(L: sp.csr_array, transformed: Callable[[np.ndarray], np.ndarray]) -> Pairs:
    """The largest pairs of a positive, decreasing function of L, by `eigsh`, searching on until none was missed."""
    found = np.empty((L.shape[0], 0), L.dtype)
    gains = np.empty(0)
    while True:

        def outside(x: np.ndarray, U: np.ndarray = found) -> np.ndarray:
            y = transformed(x)
            return y - U @ (y.conj() @ U).conj()

        operator = LinearOperator(L.shape, outside, dtype=L.dtype)
        more, vectors = eigsh(operator, 1 if len(gains) else K, which="LA", tol=TOLERANCE / 10, rng=len(gains))
        if len(gains) and more[0] <= np.sort(gains)[-K] * (1 + TOLERANCE):
            values, rotation = np.linalg.eigh(found.conj().T @ (L @ found))
            return values[:K], found @ rotation[:, :K]
        found = np.linalg.qr(np.hstack([found, vectors]))[0]
        gains = np.append(gains, more)


def checked_lanczos(L: sp.csr_array) -> Pairs:
    return deflated(L, lambda x: 2 * x - L @ x)


def checked_shift_invert(L: sp.csr_array) -> Pairs:
    shifted = (L + 1e-6 * sp.eye_array(L.shape[0])).tocsc()
    return deflated(L, splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve)


def block_gradients(L: sp.csr_array) -> Pairs:
    start = np.random.default_rng(0).standard_normal((L.shape[0], K + 4)).astype(L.dtype)
    with warnings.catch_warnings(action="ignore"):
        values, vectors = lobpcg(
            L, start, M=sp.diags_array(1 / L.diagonal()), tol=TOLERANCE, maxiter=10**6, largest=False
        )
    return values[:K], vectors[:, :K]


SOLVERS: dict[str, Callable[[sp.csr_array], Pairs]] = {
    "Ours": partial(eigensolver.lowest, k=K),
    "`eigsh`": lanczos,
    "`eigsh`, checked": checked_lanczos,
    "Shift-invert, checked": checked_shift_invert,
    "`lobpcg`": block_gradients,
}


def attempt(solver: str, L: sp.csr_array, limit: float) -> tuple[float, np.ndarray | None]:
    """The CPU time, and the eigenvalues if the pairs are true ones. The process ends if it runs past the limit."""
    signal.setitimer(signal.ITIMER_PROF, limit)
    start = time.process_time()
    try:
        values, U = SOLVERS[solver](L)
    except (RuntimeError, ArpackError):
        return time.process_time() - start, None
    seconds = time.process_time() - start
    signal.setitimer(signal.ITIMER_PROF, 0)
    U = np.linalg.qr(U[:, values.argsort()])[0]  # for complex L, `eigsh` leaves a repeated value's vectors oblique
    values = np.sort(values)
    return seconds, values if abs(L @ U - U * values).max() < 10 * TOLERANCE else None


def row(L: sp.csr_array, limit: float) -> list[str]:
    results = {}
    for solver in SOLVERS:
        try:
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                results[solver] = pool.submit(attempt, solver, L, limit).result()
        except BrokenProcessPool:
            continue
    lowest = np.min([values for _, values in results.values() if values is not None] or [0], axis=0)
    cells = dict.fromkeys(SOLVERS, f"over {limit:g}")
    for solver, (seconds, values) in results.items():
        if values is None:
            cells[solver] = "fails"
        else:
            cells[solver] = "**wrong**" if (values > lowest + 100 * TOLERANCE).any() else f"{seconds:.2g}"
    return list(cells.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a row's name")
    parser.add_argument("--limit", type=float, default=8, help="CPU seconds that each solver may take (default: 8)")
    args = parser.parse_args()
    print("| Graph | " + " | ".join(SOLVERS) + " |\n" + "| --- " * (len(SOLVERS) + 1) + "|")
    for name, case in CASES.items():
        if args.only in name:
            A, q, normalized = case()
            A = sp.csr_array(A)
            rows = main_component(A)
            L = mr.magnetic_laplacian(A[rows][:, rows], q, normalized, phase="ratio")
            L = (L if q else L.real) / abs(L.data).max()
            print("| " + " | ".join([name, *row(L, args.limit)]) + " |", flush=True)


if __name__ == "__main__":
    main()
