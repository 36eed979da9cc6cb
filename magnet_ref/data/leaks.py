"""Features that were computed from the graph itself, and so still count the links that are held out of it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs.matrices import row_sums, unweighted, with_values
from ..graphs.operators import pagerank
from . import tables

ALIKE = 0.95  # a rank correlation from which a column is taken for a count of links
WORTH_RANKING = 0.5  # a plain correlation, which is much quicker to find
FEWEST_NODES = 20  # among fewer, a column could match by luck


def link_counts(A: sp.csr_array) -> np.ndarray:
    """What people compute from a graph and call features, [nodes, kinds]: degrees of each kind, and PageRank."""
    edges = unweighted(A)
    columns = [row_sums(unweighted(edges + edges.T))]
    for values in (edges.data, A.data, abs(A.data), A.data > 0, A.data < 0):
        counted = with_values(A, values / abs(values * 1.0).max(initial=np.finfo(float).tiny))
        out = row_sums(counted)
        into = row_sums(counted.T)
        columns += [out, into, out + into, out - into]
    walk = sp.diags_array(1 / np.maximum(row_sums(edges), 1)) @ edges
    return np.unique(np.column_stack([*columns, pagerank(walk)]), axis=1)


def likeness(X: Any, A: sp.csr_array) -> np.ndarray:
    """For each column of an array or a table, about its greatest rank correlation, in size, with the `link_counts`."""
    if tables.is_table(X):
        columns = [np.zeros(A.shape[0]) if isinstance(each, tables.Text) else each for each in tables.read(X)]
        X = np.nan_to_num(np.column_stack(columns))
    found = np.zeros(X.shape[1])
    if A.shape[0] < FEWEST_NODES:
        return found
    counts = link_counts(A)
    counts_ranked = ranks(counts)
    for column in np.flatnonzero(correlation(X, np.hstack([counts, counts_ranked])) >= WORTH_RANKING):
        values = X[:, [column]]
        found[column] = correlation(ranks(values.toarray() if checks.is_sparse(X) else values), counts_ranked)[0]
    return found


def counts_links(X: Any, A: sp.csr_array) -> np.ndarray:
    """The mask of the columns of X that only repeat what the graph A says of its nodes.

    >>> A = sp.csr_array(np.tri(30, k=-1))
    >>> counts_links(np.column_stack([np.log1p(A.sum(axis=0)), np.arange(30) % 2]), A).tolist()
    [True, False]
    """
    return likeness(X, A) >= ALIKE


def counts_held_out(X: Any, graph: sp.csr_array, edges: np.ndarray) -> np.ndarray:
    """The mask of the columns of X that count links, and match `graph` far better once it has `edges` [m, 2] back."""
    whole = checks.canonical(unweighted(graph) + sp.csr_array((np.ones(len(edges)), edges.T), shape=graph.shape))
    with_edges = likeness(X, whole)
    suspect = with_edges >= ALIKE
    return suspect & (1 - with_edges < (1 - likeness(X, graph)) / 2) if suspect.any() else suspect


def ranks(columns: np.ndarray) -> np.ndarray:
    """Each entry's place in its column, from 0 to 1. Equal entries share the middle of their places."""
    ranked = []
    for column in columns.T:
        _, kinds, sizes = np.unique(column, return_inverse=True, return_counts=True)
        ranked.append((sizes.cumsum() - sizes / 2)[kinds] / len(column))
    return np.column_stack(ranked)


def correlation(X: Any, Y: np.ndarray) -> np.ndarray:
    """For each column of the dense or sparse X, its greatest correlation, in size, with a column of Y."""
    centred = Y - Y.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    directions = centred[:, lengths > 0] / lengths[lengths > 0]
    with np.errstate(all="ignore"):
        if checks.is_sparse(X):
            X = X.astype(float)
            spread = np.sqrt(X.power(2).sum(axis=0) - X.sum(axis=0) ** 2 / X.shape[0])
        else:
            spread = X.std(axis=0, dtype=float) * np.sqrt(len(X))
        sizes = abs(X.T @ directions).max(axis=1, initial=0) / spread
    return np.where(spread > 0, np.nan_to_num(sizes), 0)
