"""The known ways to differ from the specification. `variants.py` has their formulas.

A convention is a choice that someone could make on purpose; a fault is not.
"""

from typing import Literal, NamedTuple

Stage = Literal["matrix", "signs", "layer", "backward", "activation"]


class Difference(NamedTuple):
    """One way to differ."""

    key: str  # a name, followed by ":form" where one name has several forms
    kind: Literal["convention", "fault"]
    stage: Stage  # where it acts, which decides the checks that can see it
    slot: str  # differences in one slot exclude each other
    description: str
    epsilon: float = 0.0  # only in the slot "guard", where it is measured from the function

    @property
    def name(self) -> str:
        return self.key.partition(":")[0]


def convention(key: str, stage: Stage, slot: str, description: str) -> Difference:
    return Difference(key, "convention", stage, slot, description)


def fault(key: str, stage: Stage, slot: str, description: str) -> Difference:
    return Difference(key, "fault", stage, slot, description)


# Findings are listed in this order, and of two that explain the results equally well, the earlier is named.
TABLE = [
    # Reading A
    convention("self-loops-dropped", "matrix", "loops", "self-loops are removed from A"),
    fault("self-loops-zeroed", "matrix", "loops", "self-loops are zeroed but still count in the degrees"),
    convention("weights-ignored", "matrix", "weights", "every edge has size 1, in A_s and in Θ"),
    fault("signs-ignored", "signs", "signs", "A is read as |A|"),
    fault("negative-edges-dropped", "signs", "signs", "edges of negative weight are removed from A"),
    # The phase
    convention("phase-conjugated", "matrix", "turn", "the phase is exp(−iΘ), as if every edge were reversed"),
    convention("phase-ignores-weights", "matrix", "flow", 'Θ ignores the weights, as with phase="presence"'),
    convention("phase-from-ratio", "matrix", "flow", 'Θ = 2πq (A − Aᵀ)/(|A| + |Aᵀ|), as with phase="ratio"'),
    convention("phase-from-sign", "matrix", "flow", "Θ = 2πq sign(A − Aᵀ)"),
    convention(
        "phase-per-edge",
        "matrix",
        "flow",
        "each edge turns by itself, H = (exp(2πiq) A + exp(−2πiq) Aᵀ)/2, as in Huang, Wang and Li (2025)",
    ),
    convention("q-in-radians", "matrix", "q", "Θ lacks the factor 2π"),
    convention("q-clamped", "matrix", "q", "q above 0.25 is read as 0.25"),
    convention(
        "q-relative",
        "matrix",
        "relative",
        "q is divided by the lesser of the numbers of nodes and of one-way edges, as in Geisler et al. (2023)",
    ),
    # The symmetric part
    convention("symmetrised-by-max", "matrix", "mean", "A_s = max(A, Aᵀ), not the mean"),
    convention("symmetrised-by-sum", "matrix", "mean", "A_s = A + Aᵀ, not the mean"),
    convention("isolated-diagonal-zero", "matrix", "isolated", "an isolated node's diagonal in L_N is 0, not 1"),
    convention(
        "isolated-diagonal-zero:scaled",  # it parts from the last only beside an epsilon or a clamp
        "matrix",
        "isolated",
        "L_N is computed as D^-½ (D − H) D^-½, so an isolated node's diagonal is 0, not 1",
    ),
    fault("two-way-edges-dropped", "matrix", "two-way", "two-way edges are zeroed but still count in the degrees"),
    fault(
        "two-way-edges-dropped:balanced",
        "matrix",
        "two-way",
        "two-way edges of equal weight, where A − Aᵀ stores nothing, are zeroed but still count in the degrees",
    ),
    fault("two-way-edges-dropped:early", "matrix", "two-way", "two-way edges are removed from A"),
    # The degrees
    fault("out-degree", "matrix", "degree", "the degrees are the row sums of A, not of A_s"),
    fault("out-degree:ones", "matrix", "degree", "the degrees are the row sums of A, not of A_s, with 1 in place of 0"),
    fault("in-degree", "matrix", "degree", "the degrees are the column sums of A, not of A_s"),
    fault("in-degree:ones", "matrix", "degree", "the degrees are A's column sums, not A_s's, with 1 in place of 0"),
    convention("degree-after-cancelling", "signs", "degree", "the degrees come from |A + Aᵀ|/2, not (|A| + |Aᵀ|)/2"),
    fault("degree-signed", "signs", "degree", "the degrees keep their signs, and do not come from (|A| + |Aᵀ|)/2"),
    fault("degree-clamped", "matrix", "guard", "degrees below {epsilon} are raised to it; mask those that are 0"),
    fault("degree-epsilon", "matrix", "guard", "{epsilon} is added to each degree; mask those that are 0"),
    fault("degree-epsilon:root", "matrix", "guard", "{epsilon} is added to each √d; mask the degrees that are 0"),
    fault("degree-epsilon:pair", "matrix", "guard", "{epsilon} is added to √(dᵤ dᵥ); mask the degrees that are 0"),
    fault("degree-epsilon:product", "matrix", "guard", "{epsilon} is added to dᵤ dᵥ; mask the degrees that are 0"),
    # From L to M
    fault("sign-flipped", "layer", "flip", "the layer multiplies by −M, as with I − L_N in place of L_N − I"),
    fault("sign-flipped:edges", "matrix", "flip", "the edges are added to L's diagonal, not subtracted from it"),
    fault("sign-flipped:laplacian", "matrix", "flip", "the Laplacian is −L"),
    fault("shift-missing", "layer", "shift", "the layer multiplies by L_N, not by L_N − I"),
    fault("sign-flipped:shift", "layer", "shift", "the layer multiplies by L_N + I, not by L_N − I"),
    convention("lambda-max-computed", "layer", "scale", "M = 2 L_N / λ_max − I, with the true λ_max in place of 2"),
    convention("self-loops-filled", "layer", "scale", "a self-loop is added only where there is none"),
    convention("renormalized", "layer", "scale", "DiGCN's matrix is normalised again, as with renormalize=True"),
    # The layer
    fault("recurrence-without-2", "layer", "double", "Tₖ = M Tₖ₋₁ − Tₖ₋₂, where Chebyshev's recurrence has 2 M Tₖ₋₁"),
    fault("sign-flipped:recurrence", "layer", "flip", "Chebyshev's recurrence adds Tₖ₋₂, and should subtract it"),
    convention("k-off-by-one", "layer", "terms", "K counts terms, not the order, so the last term is left out"),
    fault("k-off-by-one:shifted", "layer", "terms", "Wₖ is paired with Tₖ₊₁, so T₀ is left out"),
    fault(
        "not-a-complex-product",
        "layer",
        "product",
        "Z = (a − b) + i(a + b), with a = Σ Tₖ(Re M) X_re Wₖ and b = Σ Tₖ(Im Mᵀ) X_im Wₖ, as in PyGSD 1.1.1",
    ),
    # The backward pass
    fault(
        "missing-conjugate",
        "backward",
        "adjoint",
        "the backward pass uses Mᵀ for Mᴴ; if the forward pass does too, declare phase-conjugated",
    ),
    fault("missing-conjugate:dX", "backward", "adjoint", "dX uses Tₖᵀ for Tₖᴴ"),
    fault("missing-conjugate:dweights", "backward", "dweights", "dWₖ uses (Tₖ X)ᵀ for (Tₖ X)ᴴ"),
    fault("missing-conjugate:features", "backward", "dweights", "dWₖ uses Xᵀ for Xᴴ"),
    convention("gradient-conjugated", "backward", "dX", "dX is ∂loss/∂Re X − i ∂loss/∂Im X"),
    # The activation
    convention("relu-passes-plus-i", "activation", "relu", "it passes Re z ≥ 0, which includes +i"),
    convention("relu-blocks-minus-i", "activation", "relu", "it passes only Re z > 0, which excludes −i"),
    fault("relu-split", "activation", "relu", "it applies a real ReLU to each part by itself"),
]
DIFFERENCES = {difference.key: difference for difference in TABLE}
CONVENTIONS = list(dict.fromkeys(difference.name for difference in TABLE if difference.kind == "convention"))
