"""Features that were computed from the graph itself, and so still count the links that are held out of it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..graphs.matrices import row_sums, unweighted, with_values
from ..graphs.operators import pagerank
from . import tables

ALIKE = 0.9  # a rank correlation from which a column is taken for a count of links
RELATED = 0.4  # one from which its name decides; and a plain correlation below which it is not worth ranking
NAMES = re.compile(
    "degree|centrality|page.?rank|between|closeness|hub|authorit|(?<![a-z])k?core|eigen|katz|harmonic", re.IGNORECASE
)
FEW_VALUES = 10  # a column with no more may be a count cut into bands
POWER_STEPS = 30  # towards hubs and authorities
FEWEST_NODES = 20  # among fewer, a column could match by luck


def link_counts(A: sp.csr_array) -> np.ndarray:
    """What people compute from a graph and call features, [nodes, kinds]: degrees, and centralities or their like."""
    edges = unweighted(A)
    links = unweighted(edges + edges.T)
    columns = [row_sums(links), row_sums(edges) * row_sums(edges.T)]
    for step in (edges, edges.T, links):  # the walks of two and of three steps
        columns += [step @ row_sums(step), step @ (step @ row_sums(step))]
    hubs = np.ones(A.shape[0])
    for _ in range(POWER_STEPS):
        hubs = edges @ (edges.T @ hubs)
        hubs /= hubs.max() or 1
    columns += [hubs, edges.T @ hubs]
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
    for column in np.flatnonzero(correlation(X, np.hstack([counts, counts_ranked])) >= RELATED):
        values = X[:, [column]].toarray() if checks.is_sparse(X) else X[:, [column]]
        found[column] = correlation(ranks(values), counts_ranked)[0]
        _, sizes = np.unique(values, return_counts=True)
        could_be_bands = len(sizes) <= FEW_VALUES and len(values) - sizes.max() >= FEWEST_NODES  # not a hub's own word
        if could_be_bands and any(are_bands(values[:, 0], count) for count in counts.T):
            found[column] = 1
    return found


def are_bands(values: np.ndarray, count: np.ndarray) -> bool:
    """Whether `values` is a rising or a falling function of `count`."""
    order = np.argsort(count)
    steps = np.diff(values[order].astype(float))
    return not steps[np.diff(count[order]) == 0].any() and bool((steps >= 0).all() or (steps <= 0).all())


def counts_links(X: object, A: sp.csr_array, names: Sequence[str] | None = None) -> np.ndarray:
    """The mask of the columns of X that only repeat what the graph A says of its nodes.

    >>> A = sp.csr_array(np.tri(30, k=-1))
    >>> counts_links(np.column_stack([np.log1p(A.sum(axis=0)), np.arange(30) % 2]), A).tolist()
    [True, False]
    """
    is_named_so = [bool(NAMES.search(name)) for name in names] if names else False
    return likeness(X, A) >= np.where(is_named_so, RELATED, ALIKE)


def counts_held_out(X: object, graph: sp.csr_array, edges: np.ndarray) -> np.ndarray:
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
