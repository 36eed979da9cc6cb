"""Whether a graph is the one that a model was fitted on, and which of its nodes is which.

Node vectors and known labels belong to particular nodes. Equal ids do not show that two graphs share their nodes, since
both may count from 0. So a sample of the fitted graph's edges, the witnesses, must be found again too.
Nor do equal edges, since all grids or paths of one size have them. So features, if any, must be alike as well.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import home, to_host
from ..graphs.index import ABSENT, NodeIndex
from ..graphs.matrices import with_values
from .features import Features

MOST_WITNESSES = 1000
FEWEST_WITNESSES = 20  # a part of the graph that holds fewer could match by luck
DENSE_IN_FIT = 0.5  # in a denser graph, an edge says little unless it is a heavy one
DENSE_LATER = 0.75  # above DENSE_IN_FIT, so that adding edges never hides a witness
MOST_SKETCHED = 250  # nodes whose features are summed up
SKETCH_COLUMNS = 16
CONSTANT = 1e-6  # a feature that varies by a smaller share of its size shows only rounding
ALIKE = 0.5  # the correlation of two sketches from which they are of the same nodes


class OtherGraph(ValueError):
    """A model that needs its own nodes was given another graph."""


class OtherFeatures(UserWarning):
    """A graph has the edges of the fit, but its features show it to be another."""


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """What a model keeps of its graph, to know it again.

    Attributes
    ----------
    count : int
        The number of its nodes.
    witnesses : array [m, 2]
        Some of its edges, as rows.
    by_weight : bool
        Whether only the heavier edges of a dense graph count.
    spread : array [features] or None
        Each feature's standard deviation among the sketched nodes, which are evenly spaced rows.
    sketch : array [sketched nodes, columns] or None
        Their features in those units, folded into a few columns.

    Examples
    --------
    >>> path = sp.eye_array(5, k=1, format="csr")
    >>> fingerprint = Fingerprint.of(path[:4, :4])
    >>> fingerprint.fitted_rows(path, NodeIndex(5)), fingerprint.fitted_rows(path.T.tocsr(), NodeIndex(5))
    (array([ 0,  1,  2,  3, -1]), None)
    """

    count: int
    witnesses: np.ndarray
    by_weight: bool = True
    spread: np.ndarray | None = None
    sketch: np.ndarray | None = None

    @classmethod
    def of(cls, A: sp.csr_array, X: Features = None) -> "Fingerprint":
        """The witnesses are evenly spread. Self-loops are left out: they survive any renumbering."""
        edges = telling_edges(A, DENSE_IN_FIT).tocoo(copy=False)
        between = np.flatnonzero(edges.row != edges.col)
        sample = between[:: len(between) // MOST_WITNESSES + 1]
        fingerprint = cls(A.shape[0], to_host(np.column_stack([edges.row[sample], edges.col[sample]])))
        if X is None:
            return fingerprint
        rows = sparse_rows(X, fingerprint.sketched)
        largest = abs(rows).max(axis=0).toarray()
        scaled = in_units(rows, largest)  # so that no square overflows
        spread = largest * np.sqrt(np.maximum(scaled.power(2).mean(axis=0) - scaled.mean(axis=0) ** 2, 0))
        spread[spread < CONSTANT * largest] = 0
        return replace(fingerprint, spread=spread, sketch=folded(in_units(rows, spread)))

    @property
    def sketched(self) -> np.ndarray:
        """The rows of the nodes that `sketch` describes."""
        return np.arange(0, self.count, self.count // MOST_SKETCHED + 1)

    def has_features(self, X: Features, fitted_rows: np.ndarray) -> bool:
        """Whether the nodes that were matched have features like those of the fit, as far as anything tells."""
        if X is None or self.sketch is None or self.spread is None:
            return True
        rows = np.flatnonzero(np.isin(fitted_rows, self.sketched))
        if len(rows) < min(FEWEST_WITNESSES, self.count):
            return True
        then = self.sketch[np.searchsorted(self.sketched, fitted_rows[rows])]
        now = folded(in_units(sparse_rows(X, rows), self.spread))
        then = then - then.mean(axis=0)
        now = now - now.mean(axis=0)
        return not (then * now).sum() < ALIKE * np.linalg.norm(then) * np.linalg.norm(now)

    def fitted_rows(self, A: sp.csr_array, nodes: NodeIndex, fitted_ids: np.ndarray | None = None) -> np.ndarray | None:
        """The row that each node of A had in the fitted graph, or −1 for a new node. None means another graph.

        Nodes are matched by id if both graphs have ids. Otherwise the first rows of A are the fitted graph's.
        """
        if nodes.ids is not None and fitted_ids is not None:
            rows = NodeIndex(self.count, fitted_ids).find(nodes.ids)
            return rows if (rows != ABSENT).any() and self.recognises(A, rows) else None
        rows = np.arange(nodes.count)
        rows[self.count :] = ABSENT
        if nodes.count < self.count or not self.recognises(A, rows):
            return None
        if nodes.count > self.count:  # a node that was put among the old ones, not after them, moves the last rows
            last = np.argsort(self.witnesses.max(axis=1))[-FEWEST_WITNESSES:]
            return rows if replace(self, witnesses=self.witnesses[last]).recognises(A, rows) else None
        return rows

    def recognises(self, A: sp.csr_array, fitted_rows: np.ndarray) -> bool:
        """Whether the share of the witnesses that A has is nearer to all of them than to what chance gives."""
        old = np.flatnonzero(fitted_rows != ABSENT)
        if not len(self.witnesses):  # a graph without edges has only its nodes to go by
            return len(old) == self.count
        if len(old) < len(fitted_rows):
            old_rows = home(A).asarray(old)
            A = A[old_rows][:, old_rows]
        row_now = np.full(self.count, ABSENT)
        row_now[fitted_rows[old]] = np.arange(len(old))
        witnesses = row_now[self.witnesses]
        witnesses = witnesses[(witnesses != ABSENT).all(axis=1)]
        if len(witnesses) < min(FEWEST_WITNESSES, len(self.witnesses) / 2):
            return False
        A = telling_edges(A, DENSE_LATER) if self.by_weight else A
        found = float((A[witnesses[:, 0], witnesses[:, 1]] != 0).mean())
        chance = A.nnz / len(old) ** 2
        return found >= (1 + chance) / 2


def sparse_rows(X: Features, rows: np.ndarray) -> sp.csr_array:
    """Some rows of dense or sparse features, on the host."""
    assert X is not None
    return checks.canonical(to_host(X[home(X).asarray(rows)]))


def in_units(X: sp.csr_array, units: np.ndarray) -> sp.csr_array:
    """Each column divided by its unit, or 0 where that is 0."""
    return with_values(X, X.data / np.where(units > 0, units, np.inf)[X.indices])


def folded(X: sp.csr_array) -> np.ndarray:
    """Column j of the result is the sum of X's columns j, j + SKETCH_COLUMNS, and so on."""
    entries = X.tocoo()
    shape = X.shape[0], min(X.shape[1], SKETCH_COLUMNS)
    return sp.coo_array((entries.data, (entries.row, entries.col % SKETCH_COLUMNS)), shape=shape).toarray()


def telling_edges(A: sp.csr_array, dense: float) -> sp.csr_array:
    """The edges that tell a graph's nodes apart: all, or the heavier ones if A is denser than `dense`."""
    if A.nnz <= dense * A.shape[0] ** 2 or A.data.min() == A.data.max():
        return A
    return checks.canonical(with_values(A, A.data * (A.data > A.data.mean())))
