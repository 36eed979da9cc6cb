"""The Hermitian matrices of a directed graph, sparse throughout. `A[u, v]` is the weight of the edge u → v.

Each is a real symmetric matrix times the phase exp(iΘ), where Θ = 2πq · flow and the flow is antisymmetric.
`phase` says what the flow is; all three agree on 0/1 graphs.

    "weight"     A − Aᵀ, the paper's. Heavy edges wrap: at q = 0.25 a weight of 3 looks reversed
    "ratio"      (A − Aᵀ) / (|A| + |Aᵀ|), which cannot wrap for q < 0.5
    "presence"   sign A − sign Aᵀ

Negative weights give the signed magnetic Laplacian (He et al., 2022): the signs stay in A_s = (A + Aᵀ)/2, and the
degrees D_s are the row sums of (|A| + |Aᵀ|)/2. Self-loops count like any other edge unless `self_loops="drop"`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..backends import home
from . import intake

# The flow along each entry (u, v), from the weights of u → v and of v → u.
FLOWS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "weight": lambda out, back: out - back,
    "ratio": lambda out, back: (out - back) / (abs(out) + abs(back)),
    "presence": lambda out, back: np.sign(out) - np.sign(back),
}


class Polar(NamedTuple):
    """The matrix magnitude ⊙ exp(2πi q flow), for every q at once.

    Parameters
    ----------
    magnitude : csr_array [n, n]
        Real. Its entries may be negative.
    flow : ndarray [magnitude.nnz]
        One value for each stored entry of `magnitude`.

    Examples
    --------
    >>> polar = Polar(sp.csr_array([[0, 2.0], [2.0, 0]]), flow=np.array([1.0, -1.0]))
    >>> polar.at(0.25).toarray().imag.tolist()
    [[0.0, 2.0], [-2.0, 0.0]]
    """

    magnitude: sp.csr_array
    flow: np.ndarray

    @classmethod
    def real(cls, matrix: sp.csr_array) -> "Polar":
        """A real matrix, which is the same at every q."""
        return cls(matrix, np.zeros_like(matrix.data))

    def at(self, q: float) -> sp.csr_array:
        """The complex matrix at charge `q`."""
        angle = 2 * np.pi * checks.number("q", q)  # of a flow of 1
        if ((self.flow == 0) | (abs(self.flow) == 1)).all():  # as on any unweighted graph: three exponentials will do
            flows = home(self.flow).asarray([-1.0, 0.0, 1.0])
            values = np.exp(1j * (angle * flows)).take(self.flow.astype(np.int8) + 1)
        else:
            values = np.exp(1j * (angle * self.flow))
        values *= self.magnitude.data
        return with_values(self.magnitude, values)


def hermitian_adjacency(A: object, q: float, *, phase: str = "weight", self_loops: str = "keep") -> sp.csr_array:
    """H = A_s ⊙ exp(iΘ), with A_s = (A + Aᵀ)/2 and Θ = 2πq (A − Aᵀ). An isolated node's row is zero.

    Parameters
    ----------
    A : matrix [n, n] or graph
        `A[u, v]` is the weight of the edge u → v.
    q : float
        The charge, at least 0: how much direction counts.
    phase : {"weight", "ratio", "presence"}
        What stands for A − Aᵀ in Θ: itself, (A − Aᵀ) / (|A| + |Aᵀ|), or sign A − sign Aᵀ.
    self_loops : {"keep", "drop"}
        Whether self-loops count like other edges.

    Returns
    -------
    csr_array [n, n], complex128

    Examples
    --------
    >>> A = [[0, 1, 0], [0, 0, 1], [0, 1, 0]]  # 0 → 1 ⇄ 2
    >>> H = hermitian_adjacency(A, 0.25).toarray()
    >>> bool(np.allclose(H, [[0, 0.5j, 0], [-0.5j, 0, 1], [0, 1, 0]]))
    True
    """
    return symmetrised(graph(A, self_loops), phase).at(q)


def magnetic_laplacian(
    A: object, q: float, normalized: bool = True, *, phase: str = "weight", self_loops: str = "keep"
) -> sp.csr_array:
    """L_N = I − (D_s^-½ A_s D_s^-½) ⊙ exp(iΘ), or L_U = D_s − H.

    Both are positive semidefinite, and the eigenvalues of L_N lie in [0, 2], with negative weights too. D_s^-½ is 0
    on an isolated node, so its diagonal is 1 in L_N and 0 in L_U.

    Parameters
    ----------
    A : matrix [n, n] or graph
        `A[u, v]` is the weight of the edge u → v.
    q : float
        The charge, at least 0: how much direction counts.
    normalized : bool
        L_N if true, and L_U if not.
    phase, self_loops : str
        As for `hermitian_adjacency`.

    Returns
    -------
    csr_array [n, n], complex128

    Examples
    --------
    >>> L = magnetic_laplacian([[0, 1, 0], [0, 0, 0], [0, 0, 0]], 0.25).toarray()  # 0 → 1, and 2 alone
    >>> bool(np.allclose(L, [[1, -1j, 0], [1j, 1, 0], [0, 0, 1]]))
    True
    """
    A = graph(A, self_loops)
    if normalized:
        return identity(A) - normalised_adjacency(A, phase).at(q)
    D_s = sp.diags_array(degrees(both_ways(A)), format="csr")
    return D_s - symmetrised(A, phase).at(q)


def graph(A: object, self_loops: str, stay: bool = False) -> sp.csr_array:
    """A checked copy of `A`, with its self-loops kept or dropped. If it may `stay` on a GPU, all below works there."""
    adjacency = intake.adjacency(A, stay)
    if checks.choice("self_loops", self_loops, ("keep", "drop")) == "keep":
        return adjacency
    adjacency.data[rows_of(adjacency) == adjacency.indices] = 0
    return checks.canonical(adjacency)


def both_ways(A: sp.csr_array) -> sp.csr_array:
    """A + iAᵀ. This i is no phase: one sparse sum lines the weight of u → v up with that of v → u."""
    return A + 1j * A.T.tocsr()


def symmetrised(A: sp.csr_array, phase: str) -> Polar:
    """A_s, and the flow along each of its entries."""
    return polar_of(both_ways(A), phase)


def normalised_adjacency(A: sp.csr_array, phase: str) -> Polar:
    """D_s^-½ A_s D_s^-½, and the flow along each of its entries."""
    both = both_ways(A)
    A_s, flow = polar_of(both, phase)
    degree = degrees(both) if is_signed(A) else row_sums(A_s)
    return Polar(normalised(A_s, degree, degree), flow)


def polar_of(both: sp.csr_array, phase: str) -> Polar:
    """`symmetrised`, from the result of `both_ways`."""
    out = both.data.real
    back = both.data.imag
    flow = FLOWS[checks.choice("phase", phase, FLOWS)](out, back)
    return Polar(with_values(both, (out + back) / 2), flow)


def degrees(both: sp.csr_array) -> np.ndarray:
    """The diagonal of D_s, from the result of `both_ways`."""
    sizes = abs(both.data.real) + abs(both.data.imag)
    return row_sums(with_values(both, sizes / 2))


def normalised(S: sp.csr_array, row_degrees: np.ndarray, column_degrees: np.ndarray) -> sp.csr_array:
    """D_rows^-½ S D_columns^-½, in which D^-½ is 0 where the degree is."""
    row_roots = np.sqrt(np.where(row_degrees > 0, row_degrees, np.inf))
    column_roots = np.sqrt(np.where(column_degrees > 0, column_degrees, np.inf))
    divisors = row_roots.take(rows_of(S))
    divisors *= column_roots.take(S.indices)
    return with_values(S, np.divide(S.data, divisors, out=divisors))


def with_values(S: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    """The matrix with the pattern of S and these stored values."""
    return home(S).sparse.csr_array((values, S.indices, S.indptr), shape=S.shape)


def unweighted(S: sp.csr_array) -> sp.csr_array:
    """A 1 for each stored entry."""
    return with_values(S, np.ones_like(S.data, np.float64))


def signs(S: sp.csr_array) -> sp.csr_array:
    """A 1 or a −1 for each stored entry."""
    return with_values(S, np.sign(S.data))


def is_signed(A: sp.csr_array) -> bool:
    return bool((A.data < 0).any())


def rows_of(S: sp.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return S.tocoo(copy=False).row


def row_sums(S: sp.csr_array) -> np.ndarray:
    ops = home(S)
    return ops.matvec(S, ops.xp.ones(S.shape[1]))


def identity(S: sp.csr_array) -> sp.csr_array:
    return home(S).sparse.eye_array(S.shape[0], format="csr")
