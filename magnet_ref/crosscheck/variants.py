"""The dense formulas of the specification, with any set of known differences applied."""

from collections.abc import Iterable

import numpy as np

from .. import specification
from ..graphs.operators import CONVS
from .differences import Difference

NO_SPECTRUM = 1e-9  # a λ_max below this is rounding: L is 0


class Variant:
    """MagNet as an implementation with these `differences` computes it. With none, it is the specification.

    `"self-loops-dropped" in variant` asks whether it has the difference with that key.
    """

    def __init__(self, differences: Iterable[Difference] = ()) -> None:
        self.differences = frozenset(differences)
        self.keys = {difference.key for difference in self.differences}
        self.epsilon = sum(difference.epsilon for difference in self.differences)  # at most one has any

    def __contains__(self, key: str) -> bool:
        return key in self.keys

    def toggled(self, *toggles: Difference) -> "Variant":
        """This variant with each of `toggles` switched off, or switched on in place of any other in its slot."""
        slots = {toggle.slot for toggle in toggles}
        untouched = [difference for difference in self.differences if difference.slot not in slots]
        return Variant(untouched + [toggle for toggle in toggles if toggle not in self.differences])

    def edges(self, A: np.ndarray) -> np.ndarray:
        """A as the implementation reads it."""
        if "weights-ignored" in self:
            A = np.sign(A)
        if "signs-ignored" in self:
            A = abs(A)
        if "negative-edges-dropped" in self:
            A = A.clip(min=0)
        if "self-loops-dropped" in self:
            A = specification.dense(A, self_loops="drop")
        if "two-way-edges-dropped:early" in self:
            A = A * ~two_way(A)
        return A

    def symmetrised(self, A: np.ndarray) -> np.ndarray:
        """A_s = (A + Aᵀ)/2."""
        if "symmetrised-by-max" in self:
            return np.maximum(A, A.T)
        if "symmetrised-by-sum" in self:
            return A + A.T
        return (A + A.T) / 2

    def charge(self, A: np.ndarray, q: float) -> float:
        """The q that reaches Θ."""
        if "q-clamped" in self:
            q = min(q, 0.25)
        if "q-in-radians" in self:
            q = q / (2 * np.pi)
        if "q-relative" in self:
            one_way = int(np.sum((A != 0) & (A.T == 0)))
            q = q / max(min(one_way, len(A)), 1)
        return -q if "phase-conjugated" in self else q

    def theta(self, A: np.ndarray, q: float) -> np.ndarray:
        """Θ = 2πq (A − Aᵀ)."""
        if "phase-ignores-weights" in self:
            return specification.theta(A, q, "presence")
        if "phase-from-ratio" in self:
            return specification.theta(A, q, "ratio")
        if "phase-from-sign" in self:
            return 2 * np.pi * q * np.sign(A - A.T)
        return specification.theta(A, q)

    def hermitian(self, A: np.ndarray, q: float) -> np.ndarray:
        """H = A_s ⊙ exp(iΘ)."""
        q = self.charge(A, q)
        if "phase-per-edge" in self:
            turned = A * np.exp(2j * np.pi * q)
            H = (turned + turned.conj().T) / (1 if "symmetrised-by-sum" in self else 2)
        else:
            H = self.symmetrised(A) * np.exp(1j * self.theta(A, q))
        if "two-way-edges-dropped" in self:
            H[two_way(A)] = 0
        if "two-way-edges-dropped:balanced" in self:
            H[two_way(A) & (A == A.T)] = 0
        if "self-loops-zeroed" in self:
            np.fill_diagonal(H, 0)
        return H

    def degrees(self, A: np.ndarray) -> np.ndarray:
        """The row sums of (|A| + |Aᵀ|)/2."""
        if "out-degree" in self or "out-degree:ones" in self:
            return abs(A).sum(axis=1)
        if "in-degree" in self or "in-degree:ones" in self:
            return abs(A).sum(axis=0)
        if "degree-after-cancelling" in self:
            return abs(self.symmetrised(A)).sum(axis=1)
        if "degree-signed" in self:
            return self.symmetrised(A).sum(axis=1)
        return self.symmetrised(abs(A)).sum(axis=1)

    def normalised(self, H: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        """Hᵤᵥ / √(dᵤ dᵥ), and 0 where either degree is 0."""
        degrees = np.maximum(degrees, self.epsilon if "degree-clamped" in self else 0)
        if "out-degree:ones" in self or "in-degree:ones" in self:
            degrees[degrees == 0] = 1
        if "degree-epsilon" in self:
            degrees += self.epsilon
        roots = np.sqrt(degrees)
        if "degree-epsilon:root" in self:
            roots += self.epsilon
        divisors = roots[:, None] * roots
        if "degree-epsilon:pair" in self:
            divisors += self.epsilon
        if "degree-epsilon:product" in self:
            divisors = np.sqrt(divisors**2 + self.epsilon)
        divisors[divisors == 0] = np.inf
        return H / divisors

    def identity(self, degrees: np.ndarray) -> np.ndarray:
        """The I in L_N."""
        if "isolated-diagonal-zero" in self:
            return np.diag(degrees > 0)
        if "isolated-diagonal-zero:scaled" in self:
            return self.normalised(np.diag(degrees), degrees)
        return np.eye(len(degrees))

    def laplacian(self, A: np.ndarray, q: float, normalized: bool = True) -> np.ndarray:
        """L_N = I − D^-½ H D^-½, or L_U = D − H."""
        A = self.edges(A)
        H = self.hermitian(A, q)
        degrees = self.degrees(A)
        if normalized:
            H = self.normalised(H, degrees)
            diagonal = self.identity(degrees)
        else:
            diagonal = np.diag(degrees)
        if "sign-flipped:edges" in self:
            return diagonal + H
        if "sign-flipped:laplacian" in self:
            return H - diagonal
        return diagonal - H

    def shifted_laplacian(self, A: np.ndarray, q: float) -> np.ndarray:
        """L_N − I, which Chebyshev layers multiply by."""
        L = self.laplacian(A, q)
        if "lambda-max-computed" in self:
            largest = np.linalg.eigvalsh(L)[-1]
            if largest > NO_SPECTRUM:
                L = 2 * L / largest
        if "shift-missing" in self:
            return L
        if "sign-flipped:shift" in self:
            return L + np.eye(len(A))
        return L - np.eye(len(A))

    def gcn_matrix(self, A: np.ndarray, q: float) -> np.ndarray:
        """D^-½ H D^-½ of A + I."""
        A = self.edges(A)
        loops = np.diag(A.diagonal() == 0) if "self-loops-filled" in self else np.eye(len(A))
        A = A + loops / (2 if "symmetrised-by-sum" in self else 1)  # either way, A_s gains I
        return self.normalised(self.hermitian(A, q), self.degrees(A))

    def propagation_matrix(self, A: np.ndarray, q: float, conv: str) -> np.ndarray:
        """M, for any kind of layer."""
        if CONVS[conv].chebyshev:
            M = self.shifted_laplacian(A, q)
        elif conv in ("magnet-gcn", "gcn"):
            M = self.gcn_matrix(A, q)
        else:
            M = specification.propagation_matrix(self.edges(A), conv, q, renormalize="renormalized" in self)
        return -M if "sign-flipped" in self else M

    def filters(self, M: np.ndarray, conv: str, count: int) -> np.ndarray:
        """The `count` matrices that go with the weights: Tₖ(M) = 2 M Tₖ₋₁ − Tₖ₋₂, or M alone in the GCN forms."""
        if not CONVS[conv].chebyshev:
            return M[None]
        factor = 1 if "recurrence-without-2" in self else 2
        sign = 1 if "sign-flipped:recurrence" in self else -1
        first = 1 if "k-off-by-one:shifted" in self else 0
        T = [np.eye(len(M), dtype=M.dtype), M]
        while len(T) < first + count:
            T.append(factor * M @ T[-1] + sign * T[-2])
        filters = np.array(T[first : first + count])
        if "k-off-by-one" in self:
            filters[-1] = 0
        return filters

    def split_filters(self, M: np.ndarray, conv: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The filters that the real and the imaginary part of X go through: Z = Σₖ (Tₖ X_re + i Uₖ X_im) Wₖ."""
        if "not-a-complex-product" in self:
            return (1 + 1j) * self.filters(M.real, conv, count), (1 + 1j) * self.filters(M.imag.T, conv, count)
        T = self.filters(M, conv, count)
        return T, T

    def layer(self, T: np.ndarray, U: np.ndarray, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Z = Σₖ Tₖ X Wₖ, from `split_filters`."""
        return ((T @ X.real + 1j * U @ X.imag) @ weights).sum(axis=0)

    def gradients(
        self, T: np.ndarray, U: np.ndarray, X: np.ndarray, weights: np.ndarray, G: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """dX = Σₖ Tₖᴴ G Wₖᵀ and dWₖ = Re(Xᴴ Tₖᴴ G), from `split_filters`."""

        def back(conjugate: bool) -> np.ndarray:
            """Tₖᴴ G for each k; or Tₖᵀ G, if the conjugate is forgotten."""
            adjoints = [filters.conj().mT if conjugate else filters.mT for filters in (T, U)]
            return (adjoints[0] @ G).real + 1j * (adjoints[1] @ G).imag

        conjugate = "missing-conjugate" not in self
        dX = (back(conjugate and "missing-conjugate:dX" not in self) @ weights.mT).sum(axis=0)
        if "gradient-conjugated" in self:
            dX = dX.conj()

        if "missing-conjugate:dweights" in self:
            dweights = X.T @ back(not conjugate)
        elif "missing-conjugate:features" in self:
            dweights = X.T @ back(conjugate)
        else:
            dweights = X.conj().T @ back(conjugate)
        return dX, dweights.real

    def activation(self, Z: np.ndarray) -> np.ndarray:
        """z where −π/2 ≤ arg z < π/2, else 0."""
        if "relu-passes-plus-i" in self:
            return Z * (Z.real >= 0)
        if "relu-blocks-minus-i" in self:
            return Z * (Z.real > 0)
        if "relu-split" in self:
            return np.maximum(Z.real, 0) + 1j * np.maximum(Z.imag, 0)
        return specification.complex_relu(Z)[0]


def two_way(A: np.ndarray) -> np.ndarray:
    """Where both u → v and v → u are edges, for u ≠ v."""
    return (A != 0) & (A.T != 0) & ~np.eye(len(A), dtype=bool)
