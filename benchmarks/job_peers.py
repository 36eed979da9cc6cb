"""What a user might run in place of each of our jobs. As a program, it stands beside a `magnet-ref` command:

python -m benchmarks.job_peers COMMAND FOLDER      reads edges.csv and labels.csv there with pandas, and writes out.csv

Each function imports its own library, so that a command's peer pays only for what it uses.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

TOP = 10
RANK = 64
TILE = 100  # sources at a time


def label_propagation(A: sp.csr_array, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    import torch
    from torch_geometric.nn import LabelPropagation
    from torch_geometric.utils import to_undirected

    edges = to_undirected(torch.tensor(np.array(A.nonzero(), np.int64)), num_nodes=A.shape[0])
    return LabelPropagation(50, 0.5)(torch.tensor(y), edges, torch.tensor(train)).argmax(dim=1).numpy()


def most_common_neighbours(A: sp.csr_array, sources: int) -> np.ndarray:
    """The top targets of the first so many nodes."""
    S = (A + A.T).tocsr()
    counts = S[:sources] @ S
    tiles = (counts[start : start + TILE].toarray() for start in range(0, sources, TILE))
    return np.concatenate([np.argpartition(-tile, TOP)[:, :TOP] for tile in tiles])


def common_neighbours(A: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    S = (A + A.T).tocsr()
    return S[pairs[:, 0]].multiply(S[pairs[:, 1]]).sum(axis=1)


def low_rank(A: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The simplest fitted model of links."""
    return sp.linalg.svds(A, RANK, rng=0)


def louvain(A: sp.csr_array) -> np.ndarray:
    import igraph

    graph = igraph.Graph(A.shape[0], np.column_stack(sp.triu(A + A.T).nonzero()))
    return np.array(graph.community_multilevel().membership)


def lowest_eigenvectors(A: sp.csr_array, k: int = 6) -> np.ndarray:
    """Of the normalised magnetic Laplacian at q = ¼, by `eigsh`."""
    H = (A + A.T).tocoo()
    phases = np.exp(0.5j * np.pi * (A[H.coords] - A.T[H.coords]))
    roots = np.sqrt(H.sum(axis=1))
    M = sp.csr_array((H.data * phases / (roots[H.row] * roots[H.col]), H.coords), shape=H.shape)
    return sp.linalg.eigsh(sp.eye_array(A.shape[0]) - M, k, which="SA")[1]


def main(command: str, folder: Path) -> None:
    import pandas as pd

    ends, ids = pd.factorize(pd.read_csv(folder / "edges.csv").to_numpy().ravel())
    A = sp.csr_array((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), shape=(len(ids), len(ids)))
    if command == "info":
        answer = np.array([A.nnz, A.multiply(A.T).nnz, sp.csgraph.connected_components(A)[0]])
    elif command in ("nodes", "predict"):
        known = pd.read_csv(folder / "labels.csv", index_col="node")["label"].reindex(ids)
        answer = label_propagation(A, known.fillna(0).to_numpy(np.int64), np.flatnonzero(known.notna()))
    elif command == "links":
        answer = ids[most_common_neighbours(A, TILE)]
    elif command == "clusters":
        answer = louvain(A)
    else:
        answer = np.angle(lowest_eigenvectors(A))
    pd.DataFrame(answer).to_csv(folder / "out.csv")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
