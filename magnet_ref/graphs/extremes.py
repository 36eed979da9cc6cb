"""Reading an eigenvector: where in a graph to take it, and which nodes stand out in it."""

import numpy as np
import scipy.sparse as sp

from .matrices import is_signed, row_sums

NAMED = 3  # nodes of each kind
ROUND_THE_BACK = 0.01  # if more than this share of the edges pass behind the circle, the phases have no ends
NEGLIGIBLE = 1e-6  # of the largest modulus


def main_component(A: sp.csr_array) -> np.ndarray:
    """The rows of the largest weakly connected component. Edges that cancel in A + Aᵀ join nothing in L, nor here.

    >>> main_component(sp.csr_array([[0, 0, 0], [0, 0, 1], [0, 0, 0]])).tolist()
    [1, 2]
    """
    _, component = sp.csgraph.connected_components(A + A.T, directed=False)
    return np.flatnonzero(component == np.bincount(component).argmax())


def centred_phases(u: np.ndarray) -> np.ndarray:
    """Each entry's phase, from −π to π about their mean. A phase common to all of them means nothing."""
    turns = np.exp(1j * np.angle(u))
    return np.angle(turns * np.exp(-1j * np.angle(turns.sum())))


def phase_follows_edges(A: sp.csr_array, q: float, phase: str) -> bool:
    """Whether the lowest eigenvector's phase tends to fall along edges. It does unless a sign or a weight turns it."""
    if is_signed(A) or not (A != A.T).nnz:
        return False
    most_flow = A.data.max() if phase == "weight" else 1
    return bool(0 < q * most_flow < 0.5)


def ends(A: sp.csr_array, u: np.ndarray) -> dict[str, np.ndarray]:
    """The senders of highest phase in u and the receivers of lowest, or nothing if the phases go round the circle.

    >>> ends(sp.csr_array([[0, 1, 0], [0, 0, 1], [0, 0, 0]]), np.array([1j, 1, -1j]))
    {'upstream': array([0]), 'downstream': array([2])}
    """
    phases = centred_phases(u)
    sources, targets = A.nonzero()
    if np.mean(abs(phases[sources] - phases[targets]) > np.pi) > ROUND_THE_BACK:
        return {}
    surplus = row_sums(A - A.T)  # asking for this too leaves out the few nodes that did pass behind
    found = {}
    for end, sign in (("upstream", 1), ("downstream", -1)):
        order = np.argsort(-sign * phases, kind="stable")
        fits = (sign * surplus[order] > 0) & (sign * phases[order] > 0)
        found[end] = order[fits][:NAMED]
    return found if all(map(len, found.values())) else {}


def largest(u: np.ndarray) -> np.ndarray:
    """The entries of greatest modulus.

    >>> largest(np.array([1j, 0, -2]))
    array([2, 0])
    """
    rows = np.argsort(-abs(u), kind="stable")[:NAMED]
    return rows[abs(u[rows]) > NEGLIGIBLE * abs(u).max()]
