"""The Hermitian matrices of a directed graph, sparse throughout. `A[u, v]` is the weight of the edge u → v.

Each is a real symmetric matrix of magnitudes times the phase exp(iΘ), where Θ = 2πq · flow and the flow is
antisymmetric. `phase` says what the flow is; all three agree on 0/1 graphs.

    "weight"     A − Aᵀ, the paper's. Heavy edges wrap: at q = 0.25 a weight of 3 looks reversed
    "ratio"      (A − Aᵀ) / (A + Aᵀ), which cannot wrap for q < 0.5
    "presence"   A − Aᵀ of the 0/1 pattern

Self-loops count like any other edge unless `self_loops="drop"`.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import home

TELEPORT = 0.1  # DiGCN's chance of jumping to a random node
FLOWS = {
    "weight": lambda out, back: out - back,
    "ratio": lambda out, back: (out - back) / (out + back),
    "presence": lambda out, back: np.sign(out) - np.sign(back),
}


class Conv(NamedTuple):
    """What distinguishes one kind of layer from another."""

    magnetic: bool  # complex arithmetic with a phase, or real arithmetic with none
    chebyshev: bool  # Σₖ Tₖ(M) X Wₖ, or Mᴷ X W


CONVS = {
    "magnet": Conv(magnetic=True, chebyshev=True),
    "magnet-gcn": Conv(magnetic=True, chebyshev=False),
    "chebnet": Conv(magnetic=False, chebyshev=True),
    "gcn": Conv(magnetic=False, chebyshev=False),
    "digcn": Conv(magnetic=False, chebyshev=False),
}


class Polar(NamedTuple):
    """The matrix magnitude ⊙ exp(2πi q flow), for every q at once."""

    magnitude: sp.csr_array  # real and symmetric
    flow: np.ndarray  # one value for each stored entry of `magnitude`

    def at(self, q: float) -> sp.csr_array:
        """The complex matrix at charge `q`."""
        theta = 2 * np.pi * checks.number("q", q) * self.flow
        return with_values(self.magnitude, self.magnitude.data * np.exp(1j * theta))


def hermitian_adjacency(A: Any, q: float, *, phase: str = "weight", self_loops: str = "keep") -> sp.csr_array:
    """H = A_s ⊙ exp(iΘ), with A_s = (A + Aᵀ)/2. An isolated node's row is zero.

    >>> A = [[0, 1, 0], [0, 0, 1], [0, 1, 0]]  # 0 → 1 ⇄ 2
    >>> H = hermitian_adjacency(A, 0.25).toarray()
    >>> bool(np.allclose(H, [[0, 0.5j, 0], [-0.5j, 0, 1], [0, 1, 0]]))
    True
    """
    return symmetrised(graph(A, self_loops), phase).at(q)


def magnetic_laplacian(
    A: Any, q: float, normalized: bool = True, *, phase: str = "weight", self_loops: str = "keep"
) -> sp.csr_array:
    """L_N = I − (D_s^-½ A_s D_s^-½) ⊙ exp(iΘ), or L_U = D_s − H if not `normalized`.

    D_s^-½ is 0 on an isolated node, so its diagonal is 1 in L_N and 0 in L_U.

    >>> L = magnetic_laplacian([[0, 1, 0], [0, 0, 0], [0, 0, 0]], 0.25).toarray()  # 0 → 1, and 2 alone
    >>> bool(np.allclose(L, [[1, -1j, 0], [1j, 1, 0], [0, 0, 1]]))
    True
    """
    A_s, flow = symmetrised(graph(A, self_loops), phase)
    if normalized:
        return identity(A_s) - Polar(normalised(A_s), flow).at(q)
    return sp.diags_array(row_sums(A_s), format="csr") - Polar(A_s, flow).at(q)


def propagation_matrix(
    A: Any,
    conv: str = "magnet",
    q: float = 0.25,
    *,
    phase: str = "weight",
    self_loops: str = "keep",
    renormalize: bool = False,
) -> sp.csr_array:
    """The Hermitian matrix M that a layer of kind `conv` multiplies by.

        "magnet"       L_N − I
        "magnet-gcn"   (D̃_s^-½ Ã_s D̃_s^-½) ⊙ exp(iΘ), with Ã_s = A_s + I
        "chebnet"      "magnet" at q = 0, real
        "gcn"          "magnet-gcn" at q = 0, real
        "digcn"        ½(P + Pᵀ), real, with P = Π^½ P̃ Π^-½, P̃ = D̃⁻¹(A + I) and Π the PageRank of P̃

    The real kinds ignore `q`. `renormalize` normalises DiGCN's matrix symmetrically once more, as its authors'
    code does. An isolated node's diagonal is 0 in the Chebyshev forms and 1 in the others.

    >>> M = propagation_matrix([[0, 2, 0], [0, 0, 0], [0, 0, 0]], "gcn").toarray()
    >>> bool(np.allclose(M, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]))
    True
    """
    polar = polar_propagation(graph(A, self_loops), checks.choice("conv", conv, CONVS), phase, renormalize)
    return polar.at(q) if CONVS[conv].magnetic else polar.magnitude


def polar_propagation(A: sp.csr_array, conv: str, phase: str, renormalize: bool = False) -> Polar:
    """`propagation_matrix` of a checked graph, before q is chosen."""
    if conv == "digcn":
        S, flow = symmetrised(pagerank_walk(A), phase)
        return Polar(normalised(S) if renormalize else S, np.zeros_like(flow))
    if CONVS[conv].chebyshev:
        A_s, flow = symmetrised(A, phase)
        return Polar(-normalised(A_s), flow)
    A_s, flow = symmetrised(A + identity(A), phase)
    return Polar(normalised(A_s), flow)


def graph(A: Any, self_loops: str, stay: bool = False) -> sp.csr_array:
    """A checked copy of `A`, with its self-loops kept or dropped. If it may `stay` on a GPU, all below works there."""
    A = checks.adjacency(A, stay)
    if checks.choice("self_loops", self_loops, ("keep", "drop")) == "drop":
        A.data[rows_of(A) == A.indices] = 0
        A = checks.canonical(A)
    return A


def both_ways(A: sp.csr_array) -> sp.csr_array:
    """A + iAᵀ: one sparse sum lines the weight of u → v up with that of v → u."""
    return A + 1j * A.T.tocsr()


def symmetrised(A: sp.csr_array, phase: str) -> Polar:
    """A_s, and the flow along each of its entries."""
    both = both_ways(A)
    out, back = both.data.real, both.data.imag
    return Polar(with_values(both, (out + back) / 2), FLOWS[checks.choice("phase", phase, FLOWS)](out, back))


def normalised(S: sp.csr_array) -> sp.csr_array:
    """D^-½ S D^-½, with D the row sums of the symmetric S."""
    degree = row_sums(S)
    root = np.sqrt(np.where(degree > 0, degree, np.inf))
    return with_values(S, S.data / (root[rows_of(S)] * root[S.indices]))


def pagerank_walk(A: sp.csr_array) -> sp.csr_array:
    """Π^½ P̃ Π^-½. The added self-loops leave no sinks, and teleporting keeps every rank positive."""
    looped = A + identity(A)
    rows = rows_of(looped)
    walk = with_values(looped, looped.data / row_sums(looped)[rows])
    ops, inward = home(A), walk.T.tocsr()
    rank = ops.xp.ones(A.shape[0])  # n times the PageRank; only ratios matter
    for _ in range(500):  # the error shrinks by 1 − TELEPORT a step, or faster
        rank, previous = (1 - TELEPORT) * ops.matvec(inward, rank) + TELEPORT, rank
        if abs(rank / previous - 1).max() < 1e-13:
            break
    return with_values(walk, walk.data * np.sqrt(rank[rows] / rank[walk.indices]))


def with_values(S: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    """The matrix with the pattern of S and these stored values."""
    return home(S).sparse.csr_array((values, S.indices, S.indptr), shape=S.shape)


def unweighted(S: sp.csr_array) -> sp.csr_array:
    return with_values(S, np.ones_like(S.data, np.float64))


def rows_of(S: sp.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return S.tocoo(copy=False).row


def row_sums(S: sp.csr_array) -> np.ndarray:
    ops = home(S)
    return ops.matvec(S, ops.xp.ones(S.shape[1]))


def identity(S: sp.csr_array) -> sp.csr_array:
    return home(S).sparse.eye_array(S.shape[0], format="csr")
