"""The untrained ways to recommend links that a model has to beat."""

from functools import reduce
from operator import matmul

import numpy as np
import scipy.sparse as sp

from ...backends import Array
from ...graphs.matrices import unweighted
from .ranking import Scores

TIE_BREAK = 1e-9  # for each edge into the target


def heuristics(A: sp.csr_array) -> dict[str, Scores]:
    """Ways to score every target of some sources, by name. Each ignores weights, and on a tie prefers popular targets.

    "common neighbours" counts the nodes that are linked to both. "resource allocation" counts each as 1 / its degree.
    "similar sources" adds up the targets of the nodes that share targets with the source.

    >>> A = sp.csr_array(np.eye(3, k=1))  # 0 → 1 → 2
    >>> heuristics(A)["resource allocation"](np.array([0]), None).round(3).tolist()
    [[0.5, 0.0, 0.5]]
    """
    edges = unweighted(A)
    links = unweighted(edges + edges.T)
    in_degree = edges.sum(axis=0)

    def discount(counts: np.ndarray, power: float) -> sp.dia_array:
        return sp.diags_array(np.maximum(counts, 1) ** -power)

    def product(first: sp.csr_array, *rest: sp.sparray) -> Scores:
        def scores(sources: np.ndarray, _: Array) -> np.ndarray:
            tile = reduce(matmul, rest, first[sources]).toarray()
            tile += TIE_BREAK * in_degree
            return tile

        return scores

    return {
        "common neighbours": product(links, links),
        "resource allocation": product(links, discount(links.sum(axis=1), 1), links),
        "similar sources": product(
            edges, discount(in_degree, 0.5), edges.T.tocsr(), discount(edges.sum(axis=1), 1), edges
        ),
    }
