"""The known ways to differ from the specification, and the dense formulas with any set of them applied.

A convention is a choice that someone could make on purpose; a fault is not. A key is a name, followed by ":variant"
where one name has several forms.
"""

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from .. import specification
from ..graphs.operators import CONVS


class Difference(NamedTuple):
    kind: str  # "convention" or "fault"
    stage: str  # where it acts: "matrix", "layer", "backward" or "activation"
    slot: str  # differences in one slot exclude each other
    description: str


# fmt: off
DIFFERENCES = {key: Difference(*fields) for key, *fields in [
    ("self-loops-dropped", "convention", "matrix", "loops", "self-loops are removed from A"),
    ("self-loops-zeroed", "fault", "matrix", "loops", "self-loops are zeroed but still count in the degrees"),
    ("phase-conjugated", "convention", "matrix", "sign", "the phase is exp(−iΘ), as if every edge were reversed"),
    ("phase-ignores-weights", "convention", "matrix", "flow", 'Θ comes from the 0/1 pattern, as with phase="presence"'),
    ("phase-from-ratio", "convention", "matrix", "flow", 'Θ = 2πq (A − Aᵀ)/(A + Aᵀ), as with phase="ratio"'),
    ("phase-from-sign", "convention", "matrix", "flow", "Θ = 2πq sign(A − Aᵀ)"),
    ("weights-ignored", "convention", "matrix", "flow", "every edge counts as 1, in A_s and in Θ"),
    ("q-in-radians", "convention", "matrix", "q", "Θ lacks the factor 2π"),
    ("q-clamped", "convention", "matrix", "q", "q above 0.25 is read as 0.25"),
    ("symmetrised-by-max", "convention", "matrix", "mean", "A_s = max(A, Aᵀ), not the mean"),
    ("symmetrised-by-sum", "convention", "matrix", "mean", "A_s = A + Aᵀ, not the mean"),
    ("isolated-diagonal-zero", "convention", "matrix", "isolated", "an isolated node's diagonal in L_N is 0, not 1"),
    ("two-way-edges-dropped", "fault", "matrix", "two-way", "two-way edges are zeroed but still count in the degrees"),
    ("two-way-edges-dropped:balanced", "fault", "matrix", "two-way",
     "two-way edges of equal weight, where A − Aᵀ stores nothing, are zeroed but still count in the degrees"),
    ("two-way-edges-dropped:early", "fault", "matrix", "two-way", "two-way edges are removed from A"),
    ("lambda-max-computed", "convention", "layer", "scale", "M = 2 L_N / λ_max − I, with the true λ_max in place of 2"),
    ("self-loops-filled", "convention", "layer", "scale", "a self-loop is added only where there is none"),
    ("renormalized", "convention", "layer", "scale", "DiGCN's matrix is normalised again, as with renormalize=True"),
    ("k-off-by-one", "convention", "layer", "terms", "K counts terms, not the order, so the last term is left out"),
    ("k-off-by-one:shifted", "fault", "layer", "terms", "Wₖ is paired with Tₖ₊₁, so T₀ is left out"),
    ("not-a-complex-product", "fault", "layer", "product",
     "Z = (a − b) + i(a + b), with a = Σ Tₖ(Re M) X_re Wₖ and b = Σ Tₖ(Im Mᵀ) X_im Wₖ, as in PyGSD 1.1.1"),
    ("missing-conjugate", "fault", "backward", "adjoint",
     "the backward pass uses Mᵀ for Mᴴ; if the forward pass does too, declare phase-conjugated"),
    ("missing-conjugate:dX", "fault", "backward", "adjoint", "dX uses Tₖᵀ for Tₖᴴ"),
    ("missing-conjugate:dweights", "fault", "backward", "dweights", "dWₖ uses (Tₖ X)ᵀ for (Tₖ X)ᴴ"),
    ("missing-conjugate:features", "fault", "backward", "dweights", "dWₖ uses Xᵀ for Xᴴ"),
    ("gradient-conjugated", "convention", "backward", "dX", "dX is ∂loss/∂Re X − i ∂loss/∂Im X"),
    ("relu-passes-plus-i", "convention", "activation", "relu", "it passes Re z ≥ 0, which includes +i"),
    ("relu-blocks-minus-i", "convention", "activation", "relu", "it passes only Re z > 0, which excludes −i"),
    ("relu-split", "fault", "activation", "relu", "it applies a real ReLU to each part by itself"),
]}
# fmt: on
CONVENTIONS = [key for key, difference in DIFFERENCES.items() if difference.kind == "convention"]
PHASES = {"phase-ignores-weights": "presence", "phase-from-ratio": "ratio"}


def edges(A: np.ndarray, on: Set[str]) -> np.ndarray:
    """A as the implementation reads it."""
    A = specification.dense(A > 0 if "weights-ignored" in on else A, "drop" if "self-loops-dropped" in on else "keep")
    return A * ~two_way(A) if "two-way-edges-dropped:early" in on else A


def two_way(A: np.ndarray) -> np.ndarray:
    return (A > 0) & (A.T > 0) & ~np.eye(len(A), dtype=bool)


def polar(A: np.ndarray, q: float, on: Set[str]) -> tuple[np.ndarray, np.ndarray]:
    """A_s and exp(iΘ). The latter is 0 wherever an entry is lost after the degrees are counted."""
    A = edges(A, on)
    A_s = np.maximum(A, A.T) if "symmetrised-by-max" in on else (A + A.T) / (1 if "symmetrised-by-sum" in on else 2)
    q = min(q, 0.25) if "q-clamped" in on else q / (2 * np.pi) if "q-in-radians" in on else q
    flow = (A > A.T) * 1.0 if "phase-from-sign" in on else A
    theta = specification.theta(flow, q, next((PHASES[key] for key in on if key in PHASES), "weight"))
    phase = np.exp(-1j * theta if "phase-conjugated" in on else 1j * theta)
    if "two-way-edges-dropped" in on:
        phase[two_way(A)] = 0
    if "two-way-edges-dropped:balanced" in on:
        phase[two_way(A) & (A == A.T)] = 0
    if "self-loops-zeroed" in on:
        np.fill_diagonal(phase, 0)
    return A_s, phase


def laplacian(A: np.ndarray, q: float, normalized: bool, on: Set[str]) -> np.ndarray:
    A_s, phase = polar(A, q, on)
    if not normalized:
        return np.diag(A_s.sum(axis=1)) - A_s * phase
    diagonal = np.diag(A_s.any(axis=1)) if "isolated-diagonal-zero" in on else np.eye(len(A))
    return diagonal - specification.normalise(A_s) * phase


def propagation_matrix(A: np.ndarray, q: float, conv: str, on: Set[str]) -> np.ndarray:
    if conv == "digcn":
        return specification.propagation_matrix(edges(A, on), conv, q, renormalize="renormalized" in on)
    if CONVS[conv].chebyshev:
        L = laplacian(A, q, True, on)
        largest = np.linalg.eigvalsh(L)[-1] if "lambda-max-computed" in on else 2
        return 2 * L / (largest if largest > 1e-9 else 2) - np.eye(len(A))
    A_s, phase = polar(A, q, on)
    loops = np.diag(A_s.diagonal() == 0) if "self-loops-filled" in on else np.eye(len(A))
    return specification.normalise(A_s + loops) * phase


def filters(M: np.ndarray, conv: str, count: int, on: Set[str]) -> np.ndarray:
    """The `count` matrices that go with the weights: Tₖ(M), or M alone in the GCN forms."""
    if not CONVS[conv].chebyshev:
        return M[None]
    if "k-off-by-one:shifted" in on:
        return np.array(specification.chebyshev(M, count)[1:])
    T = np.array(specification.chebyshev(M, count - 1))
    if "k-off-by-one" in on:
        T[-1] = 0
    return T


def layer(M: np.ndarray, X: np.ndarray, weights: np.ndarray, conv: str, on: Set[str]) -> np.ndarray:
    def product(M: np.ndarray, X: np.ndarray) -> np.ndarray:
        return (filters(M, conv, len(weights), on) @ X @ weights).sum(axis=0)

    if "not-a-complex-product" in on:
        return (1 + 1j) * product(M.real, X.real) + (-1 + 1j) * product(M.imag.T, X.imag)
    return product(M, X)


def gradients(
    M: np.ndarray, X: np.ndarray, weights: np.ndarray, G: np.ndarray, conv: str, on: Set[str]
) -> tuple[np.ndarray, np.ndarray]:
    def backward(M: np.ndarray, X: np.ndarray, G: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        T = filters(M.T if "missing-conjugate" in on else M.conj().T, conv, len(weights), on)
        dX = ((T.conj() if "missing-conjugate:dX" in on else T) @ G @ weights.mT).sum(axis=0)
        left = X.T if "missing-conjugate:features" in on or "missing-conjugate:dweights" in on else X.conj().T
        return dX, (left @ (T.conj() if "missing-conjugate:dweights" in on else T) @ G).real

    if "not-a-complex-product" in on:
        real, imag = backward(M.real, X.real, G.imag + G.real), backward(M.imag.T, X.imag, G.imag - G.real)
        dX, dweights = real[0] + 1j * imag[0], real[1] + imag[1]
    else:
        dX, dweights = backward(M, X, G)
    return dX.conj() if "gradient-conjugated" in on else dX, dweights


def activation(Z: np.ndarray, on: Set[str]) -> np.ndarray:
    if "relu-passes-plus-i" in on:
        return Z * (Z.real >= 0)
    if "relu-blocks-minus-i" in on:
        return Z * (Z.real > 0)
    if "relu-split" in on:
        return np.maximum(Z.real, 0) + 1j * np.maximum(Z.imag, 0)
    return specification.complex_relu(Z)[0]
