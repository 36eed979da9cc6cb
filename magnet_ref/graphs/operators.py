"""The matrix M that each kind of layer multiplies by."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import home
from . import matrices
from .matrices import Polar, identity, normalised, row_sums, rows_of, with_values

TELEPORT = 0.1  # DiGCN's chance of jumping to a random node
PAGERANK_STEPS = 500  # at most; the error shrinks by 1 − TELEPORT a step, or faster
PAGERANK_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Operator:
    """How a kind of layer gets its matrix M from a graph. Give one of your own wherever a `conv` is named.

    Parameters
    ----------
    build : function (A, phase) → Polar
        M for every q, from a float64 `csr_array`. For a real matrix, return `Polar.real(M)`. Training may
        reorder the nodes of A, so M must follow from A alone.
    magnetic : bool
        Whether the layer is complex and depends on q, or real and ignores it.
    chebyshev : bool
        Whether the layer is Σₖ Tₖ(M) X Wₖ, or Mᴷ X W.
    hermitian : bool
        A promise that M = Mᴴ, which saves storing Mᴴ for the backward pass.
    local : bool
        A promise that M links a node only to itself and to its neighbours, which lets training skip distant rows.
    signed : bool
        Whether M means anything for negative weights.

    Examples
    --------
    >>> total = Operator(lambda A, phase: Polar.real(A.T.tocsr()))  # each node sums what points to it
    >>> propagation_matrix([[0, 3], [0, 0]], total).toarray().tolist()
    [[0.0, 0.0], [3.0, 0.0]]
    """

    build: Callable[[sp.csr_array, str], Polar]
    magnetic: bool = False
    chebyshev: bool = False
    hermitian: bool = False
    local: bool = False
    signed: bool = True

    def polar(self, A: sp.csr_array, phase: str) -> Polar:
        """M of a checked graph, before q is chosen."""
        checks.choice("phase", phase, matrices.FLOWS)
        if not self.signed and matrices.is_signed(A):
            raise ValueError(
                "A has negative weights, and this kind of layer has no meaning for them; "
                "use conv='magnet' or 'magnet-gcn', which read them as signs"
            )
        polar = self.build(A, phase)
        M = polar.magnitude if isinstance(polar, Polar) else None
        if M is None or getattr(M, "format", None) != "csr" or M.shape != A.shape or M.dtype.kind != "f":
            raise ValueError(f"an operator must give Polar.real(M) or Polar(M, flow), for a real CSR M {A.shape}")
        return polar

    def at(self, polar: Polar, q: float) -> sp.csr_array:
        """M at charge `q`."""
        return polar.at(q) if self.magnetic else polar.magnitude


def rescaled_laplacian(A: sp.csr_array, phase: str) -> Polar:
    """L_N − I, whose eigenvalues lie in [−1, 1], where Chebyshev's polynomials are bounded."""
    magnitude, flow = matrices.normalised_adjacency(A, phase)
    return Polar(-magnitude, flow)


def looped_adjacency(A: sp.csr_array, phase: str) -> Polar:
    """(D̃_s^-½ Ã_s D̃_s^-½) ⊙ exp(iΘ), with Ã = A + I."""
    return matrices.normalised_adjacency(A + identity(A), phase)


def digcn(A: sp.csr_array, phase: str) -> Polar:
    """½(P + Pᵀ), with P = Π^½ P̃ Π^-½. The added self-loops leave no sinks, and teleporting no rank of 0."""
    looped = A + identity(A)
    rows = rows_of(looped)
    walk = with_values(looped, looped.data / row_sums(looped)[rows])
    rank = pagerank(walk)
    P = with_values(walk, walk.data * np.sqrt(rank[rows] / rank[walk.indices]))
    return Polar.real(matrices.symmetrised(P, phase).magnitude)


def renormalised_digcn(A: sp.csr_array, phase: str) -> Polar:
    """DiGCN's matrix, normalised symmetrically once more, as its authors' code does."""
    S = digcn(A, phase).magnitude
    degree = row_sums(S)
    return Polar.real(normalised(S, degree, degree))


def pagerank(walk: sp.csr_array) -> np.ndarray:
    """n times the PageRank of a row-stochastic matrix."""
    ops = home(walk)
    inward = walk.T.tocsr()
    rank = ops.xp.ones(walk.shape[0])
    for _ in range(PAGERANK_STEPS):
        previous = rank
        rank = (1 - TELEPORT) * ops.matvec(inward, rank) + TELEPORT
        if abs(rank / previous - 1).max() < PAGERANK_TOLERANCE:
            break
    return rank


def from_targets(A: sp.csr_array, phase: str) -> Polar:
    """D_out^-½ A D_in^-½: each node gathers from the nodes that it points to."""
    sizes = with_values(A, abs(A.data))
    return Polar.real(normalised(A, row_sums(sizes), row_sums(sizes.T)))


def from_sources(A: sp.csr_array, phase: str) -> Polar:
    """The transpose of `from_targets`: each node gathers from the nodes that point to it."""
    return from_targets(A.T.tocsr(), phase)


CONVS = {
    "magnet": Operator(rescaled_laplacian, magnetic=True, chebyshev=True, hermitian=True, local=True),
    "magnet-gcn": Operator(looped_adjacency, magnetic=True, hermitian=True, local=True),
    "chebnet": Operator(rescaled_laplacian, chebyshev=True, hermitian=True, local=True),
    "gcn": Operator(looped_adjacency, hermitian=True, local=True),
    "digcn": Operator(digcn, hermitian=True, local=True, signed=False),
    "dir-out": Operator(from_targets, local=True),
    "dir-in": Operator(from_sources, local=True),
}


def operator_of(conv: str | Operator, renormalize: bool = False) -> Operator:
    """The operator of that name; an `Operator` is returned as it is."""
    if isinstance(conv, Operator):
        return conv
    operator = CONVS[checks.choice("conv", conv, CONVS)]
    if conv == "digcn" and renormalize:
        return replace(operator, build=renormalised_digcn)
    return operator


def propagation_matrix(
    A: object,
    conv: str | Operator = "magnet",
    q: float = 0.25,
    *,
    phase: str = "weight",
    self_loops: str = "keep",
    renormalize: bool = False,
) -> sp.csr_array:
    """The matrix M that a layer of kind `conv` multiplies by.

        "magnet"       L_N − I
        "magnet-gcn"   (D̃_s^-½ Ã_s D̃_s^-½) ⊙ exp(iΘ), with Ã = A + I
        "chebnet"      "magnet" at q = 0, real
        "gcn"          "magnet-gcn" at q = 0, real
        "digcn"        ½(P + Pᵀ), real, with P = Π^½ P̃ Π^-½, P̃ = D̃⁻¹(A + I) and Π the PageRank of P̃
        "dir-out"      D_out^-½ A D_in^-½, real and not symmetric
        "dir-in"       the transpose of "dir-out"

    An isolated node's diagonal is 1 where I is added, and 0 elsewhere.

    Parameters
    ----------
    A : matrix [n, n] or graph
        `A[u, v]` is the weight of the edge u → v. "digcn" refuses negative weights.
    conv : str or Operator
        The kind of layer.
    q : float
        The charge. The real kinds ignore it.
    phase, self_loops : str
        As for `hermitian_adjacency`.
    renormalize : bool
        Whether to normalise DiGCN's matrix symmetrically once more, as its authors' code does.

    Returns
    -------
    csr_array [n, n], complex128 or float64

    Examples
    --------
    >>> M = propagation_matrix([[0, 2, 0], [0, 0, 0], [0, 0, 0]], "gcn").toarray()
    >>> bool(np.allclose(M, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]))
    True
    """
    operator = operator_of(conv, renormalize)
    polar = operator.polar(matrices.graph(A, self_loops), phase)
    return operator.at(polar, q)
