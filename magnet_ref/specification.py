"""Start here: the whole of MagNet, forwards and backwards, in plain complex NumPy.

The matrices are dense, nothing is optimised, and no code is shared with the rest of the package, whose fast paths
are all tested against this file. It trusts its arguments. Parts 1 to 4 are the paper (Zhang et al., 2021), with a few
options marked as ours; parts 5 and 6 go beyond it.

Each step returns its output Z and a function `backprop`, which takes the gradient of Z to those of the step's inputs.
The loss is real, so the gradient of a complex array is written

    G = ∂loss/∂Re Z + i ∂loss/∂Im Z.

A small change δZ then changes the loss by ⟨G, δZ⟩ = Re tr(Gᴴ δZ). Every `backprop` below follows from moving what
multiplies δ to the other side: ⟨G, T δX W⟩ = ⟨Tᴴ G Wᴴ, δX⟩. The gradient of a real array is the real part of that.

>>> A = np.eye(5, k=1)  # the path 0 → 1 → 2 → 3 → 4
>>> X = np.ones((5, 1))
>>> nodes, labels = np.array([0, 4]), np.array([0, 1])  # only direction tells the two ends apart
>>> net = MagNet(chebyshev(propagation_matrix(A, "magnet", q=0.25), order=1))
>>> rng = np.random.default_rng(0)
>>> weights = train(net, initial_weights(net, features=1, hidden=8, classes=2, rng=rng), X, nodes, labels, rng)
>>> probabilities(net, weights, X, nodes).argmax(axis=1).tolist()
[0, 1]
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax

Weights = dict[str, np.ndarray]  # as in a fitted model's `weights_`
Backprop = Callable[[np.ndarray], np.ndarray]
Backprops = Callable[[np.ndarray], tuple[np.ndarray, ...]]  # for a step with several inputs

# 1. The matrices. A[u, v] is the weight of the edge u → v, and ⊙ is the elementwise product.


def dense(A: ArrayLike, self_loops: str = "keep") -> np.ndarray:
    """A as float64, with its self-loops kept or dropped."""
    A = np.array(A, dtype=np.float64)
    return A - np.diag(np.diag(A)) if self_loops == "drop" else A


def theta(A: np.ndarray, q: float, phase: str = "weight") -> np.ndarray:
    """Θ = 2πq (A − Aᵀ). Ours: two other values of `phase`, under which heavy edges do not wrap around the circle."""
    if phase == "presence":
        A = np.sign(A)
    if phase == "ratio":
        both_ways = abs(A) + abs(A.T)
        A = A / np.where(both_ways > 0, both_ways, 1)
    return 2 * np.pi * q * (A - A.T)


def degrees(A: np.ndarray) -> np.ndarray:
    """The diagonal of D_s: the row sums of A_s = (A + Aᵀ)/2. Negative weights count by size (He et al., 2022)."""
    return (abs(A) + abs(A.T)).sum(axis=1) / 2


def inverse_root(degrees: np.ndarray) -> np.ndarray:
    """The matrix D^-½, with 0 for a node of degree 0."""
    return np.diag([degree**-0.5 if degree > 0 else 0.0 for degree in degrees])


def normalise(A: np.ndarray) -> np.ndarray:
    """D_s^-½ A_s D_s^-½."""
    scale = inverse_root(degrees(A))
    return scale @ ((A + A.T) / 2) @ scale


def hermitian_adjacency(A: ArrayLike, q: float, *, phase: str = "weight", self_loops: str = "keep") -> np.ndarray:
    """H = A_s ⊙ exp(iΘ)."""
    A = dense(A, self_loops)
    return (A + A.T) / 2 * np.exp(1j * theta(A, q, phase))


def magnetic_laplacian(
    A: ArrayLike, q: float, normalized: bool = True, *, phase: str = "weight", self_loops: str = "keep"
) -> np.ndarray:
    """L_N = I − (D_s^-½ A_s D_s^-½) ⊙ exp(iΘ), or L_U = D_s − H."""
    A = dense(A, self_loops)
    if normalized:
        return np.eye(len(A)) - normalise(A) * np.exp(1j * theta(A, q, phase))
    return np.diag(degrees(A)) - hermitian_adjacency(A, q, phase=phase)


def propagation_matrix(
    A: ArrayLike, conv: str, q: float, *, phase: str = "weight", self_loops: str = "keep", renormalize: bool = False
) -> np.ndarray:
    """The matrix M that a kind of layer multiplies by. The paper has the first two kinds."""
    A = dense(A, self_loops)
    identity = np.eye(len(A))
    if conv == "magnet":  # 2 L_N / λ_max − I. The paper's text has the true λ_max; we take its bound, 2
        return magnetic_laplacian(A, q, phase=phase) - identity
    if conv == "magnet-gcn":
        return normalise(A + identity) * np.exp(1j * theta(A, q, phase))
    return real_matrix(A, conv, renormalize)


def chebyshev(M: np.ndarray, order: int) -> list[np.ndarray]:
    """The filters of a "magnet" layer: T₀(M), …, T_order(M). A "magnet-gcn" layer has one, Mᵒʳᵈᵉʳ."""
    T = [np.eye(len(M), dtype=M.dtype), M]
    while len(T) <= order:
        T.append(2 * M @ T[-1] - T[-2])
    return T[: order + 1]


# 2. The steps, each with its gradient beneath it.


def convolution(T: list[np.ndarray], X: np.ndarray, W: np.ndarray) -> tuple[np.ndarray, Backprops]:
    """Z = Σₖ Tₖ X Wₖ, for filters Tₖ [nodes, nodes], X [nodes, in] and real W [filters, in, out]."""
    terms = range(len(T))
    Z = np.sum([T[k] @ X @ W[k] for k in terms], axis=0)

    def backprop(G: np.ndarray) -> tuple[np.ndarray, ...]:
        U = [T[k].conj().T @ G for k in terms]  # MagNet's Tₖ is Hermitian, so this is Tₖ G
        dX = np.sum([U[k] @ W[k].T for k in terms], axis=0)
        dW = np.stack([(X.conj().T @ U[k]).real for k in terms])
        dT = np.stack([G @ (X @ W[k]).conj().T for k in terms])  # needed only to learn q
        return dX, dW, dT

    return Z, backprop


def add_bias(Z: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """Z + b (1 + i), for a real b [out]. `backprop` gives the gradient of b; that of Z is G itself."""
    unit = 1 + 1j if np.iscomplexobj(Z) else 1
    return Z + b * unit, lambda G: (G.real + G.imag).sum(axis=0)


def complex_relu(Z: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """z where −π/2 ≤ arg z < π/2, else 0. It jumps on the imaginary axis, and has no derivative there."""
    passes = (Z.real > 0) | ((Z.real == 0) & (Z.imag <= 0))
    return Z * passes, lambda G: G * passes


def unwind(Z: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """[Re Z, Im Z]: complex rows as real ones twice as long."""
    if not np.iscomplexobj(Z):
        return unchanged(Z)
    return np.hstack([Z.real, Z.imag]), rewind


def rewind(H: np.ndarray) -> np.ndarray:
    """The complex rows whose unwinding is H."""
    real, imaginary = np.split(H, 2, axis=1)
    return real + 1j * imaginary


def unchanged(Z: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """A step that is switched off."""
    return Z, lambda G: G


def gather(Z: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """The rows of these nodes. A node that is taken several times gets the sum of their gradients."""

    def backprop(G: np.ndarray) -> np.ndarray:
        dZ = np.zeros_like(Z)
        np.add.at(dZ, nodes, G)
        return dZ

    return Z[nodes], backprop


def side_by_side(Z: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """The paper's link head: z_u beside z_v, for each row (u, v) of `pairs`.

    Unwound, that is [Re u, Re v, Im u, Im v]. The paper unwinds first, which only reorders the head's weights.
    """
    z_u, back_u = gather(Z, pairs[:, 0])
    z_v, back_v = gather(Z, pairs[:, 1])

    def backprop(G: np.ndarray) -> np.ndarray:
        G_u, G_v = np.split(G, 2, axis=1)
        return back_u(G_u) + back_v(G_v)

    return np.hstack([z_u, z_v]), backprop


def hermitian_product(Z: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """Our link head: z_u ⊙ conj(z_v). Its real part is symmetric in u and v, and its imaginary part antisymmetric."""
    z_u, back_u = gather(Z, pairs[:, 0])
    z_v, back_v = gather(Z, pairs[:, 1])
    return z_u * z_v.conj(), lambda G: back_u(G * z_v) + back_v(G.conj() * z_u)


def linear(H: np.ndarray, W: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, Backprops]:
    """H W + b, all real. `backprop` gives the gradients of H, W and b."""
    return H @ W + b, lambda G: (G @ W.T, H.T @ G, G.sum(axis=0))


def cross_entropy(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean of −log P(label), and its gradient for the logits."""
    one_hot = np.eye(logits.shape[1])[labels]
    log_p = log_softmax(logits, axis=1)
    loss = -(one_hot * log_p).sum(axis=1).mean()
    return loss, (np.exp(log_p) - one_hot) / len(labels)


# 3. The network.


@dataclass(frozen=True)
class MagNet:
    """A network on one graph, without its weights."""

    T: list[np.ndarray]  # the filters, which every layer shares
    layers: int = 2
    head: str = "node"  # or for links "linear", the paper's, or "hermitian", ours
    activation: bool = True  # ours: False leaves the ReLU out
    normalize: bool = False  # ours: whether each layer ends by scaling its rows to unit length


def embed(net: MagNet, weights: Weights, X: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Weights]]:
    """The last layer's output [nodes, hidden], from real features X. `backprop` gives the layers' gradients."""
    Z = X + 1j * X if np.iscomplexobj(net.T[0]) else X  # as the authors' code makes real features complex
    tape = []
    for i in range(net.layers):
        feeds_product = net.head == "hermitian" and i == net.layers - 1  # which needs both signs, so no ReLU
        Z, back_conv = convolution(net.T, Z, weights[f"conv{i}.weight"])
        Z, back_bias = add_bias(Z, weights[f"conv{i}.bias"])
        Z, back_relu = complex_relu(Z) if net.activation and not feeds_product else unchanged(Z)
        Z, back_scale = unit_rows(Z) if net.normalize else unchanged(Z)
        tape.append((back_conv, back_bias, back_relu, back_scale))

    def backprop(G: np.ndarray) -> Weights:
        gradients = {"filters": np.zeros_like(net.T)}  # they are no weights: only `charge_gradient` reads this
        for i in reversed(range(net.layers)):
            back_conv, back_bias, back_relu, back_scale = tape[i]
            G = back_scale(G)
            G = back_relu(G)
            gradients[f"conv{i}.bias"] = back_bias(G)
            G, dW, dT = back_conv(G)
            gradients[f"conv{i}.weight"] = dW
            gradients["filters"] += dT
        return gradients

    return Z, backprop


def forward(
    net: MagNet, weights: Weights, X: np.ndarray, places: np.ndarray, kept: np.ndarray | float = 1.0
) -> tuple[np.ndarray, Callable[[np.ndarray], Weights]]:
    """The logits [m, classes] of `places`: nodes [m], or for a link head pairs [m, 2].

    `kept` is the dropout mask, already divided by the chance of keeping an entry. `backprop` gives every gradient.
    """
    Z, back_layers = embed(net, weights, X)
    product = hermitian_product if np.iscomplexobj(Z) else product_of_halves
    read = {"node": gather, "linear": side_by_side, "hermitian": product}[net.head]
    rows, back_read = read(Z, places)
    H, back_unwind = unwind(rows)
    logits, back_linear = linear(H * kept, weights["head.weight"], weights["head.bias"])

    def backprop(G: np.ndarray) -> Weights:
        G, dW, db = back_linear(G)
        G = G * kept
        G = back_unwind(G)
        G = back_read(G)
        return back_layers(G) | {"head.weight": dW, "head.bias": db}

    return logits, backprop


def probabilities(net: MagNet, weights: Weights, X: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The chance of each class [m, classes]."""
    logits, _ = forward(net, weights, X, places)
    return softmax(logits, axis=1)


def loss_and_gradients(
    net: MagNet, weights: Weights, X: np.ndarray, places: np.ndarray, labels: np.ndarray, kept: np.ndarray | float = 1.0
) -> tuple[float, Weights]:
    """The cross-entropy at `places`, and its gradient for each of `weights`."""
    logits, backprop = forward(net, weights, X, places, kept)
    loss, G = cross_entropy(logits, labels)
    return loss, backprop(G)


# 4. Training.


def initial_weights(net: MagNet, features: int, hidden: int, classes: int, rng: np.random.Generator) -> Weights:
    """Glorot-uniform matrices. Ours: small random biases, since zero ones leave values on the ReLU's jump."""
    weights = {}

    def add(name: str, *shape: int) -> None:
        inputs, outputs = shape[-2:]
        weights[f"{name}.weight"] = rng.uniform(-1, 1, shape) * np.sqrt(6 / (inputs + outputs))
        weights[f"{name}.bias"] = rng.uniform(-0.01, 0.01, outputs)

    for i in range(net.layers):
        add(f"conv{i}", len(net.T), hidden if i else features, hidden)
    parts = 2 if np.iscomplexobj(net.T[0]) else 1  # Re and Im
    ends = 2 if net.head == "linear" else 1  # u and v
    add("head", parts * ends * hidden, classes)
    return weights


def train(
    net: MagNet,
    weights: Weights,
    X: np.ndarray,
    places: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    epochs: int = 100,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    dropout: float = 0.5,
) -> Weights:
    """The weights after `epochs` steps of Adam on the whole graph, with the L2 penalty added to the gradient.

    The paper, and the estimators, also watch a validation loss, and keep the epoch where it is least.
    """
    beta1, beta2, epsilon = 0.9, 0.999, 1e-8
    weights = dict(weights)
    mean = {name: np.zeros_like(w) for name, w in weights.items()}
    square = {name: np.zeros_like(w) for name, w in weights.items()}
    for step in range(1, epochs + 1):
        draws = rng.random((len(places), len(weights["head.weight"])))
        kept = (draws >= dropout) / (1 - dropout)
        _, gradients = loss_and_gradients(net, weights, X, places, labels, kept)
        for name, w in weights.items():
            g = gradients[name] + weight_decay * w
            mean[name] = beta1 * mean[name] + (1 - beta1) * g
            square[name] = beta2 * square[name] + (1 - beta2) * g**2
            unbiased_mean = mean[name] / (1 - beta1**step)
            unbiased_square = square[name] / (1 - beta2**step)
            weights[name] = w - lr * unbiased_mean / (np.sqrt(unbiased_square) + epsilon)
    return weights


# 5. Beyond the paper. With real filters, the network above stays real throughout.


def real_matrix(A: np.ndarray, conv: str, renormalize: bool = False) -> np.ndarray:
    """M for the real kinds of layer. "chebnet" has the filters `chebyshev(M, order)`, and the others [Mᵒʳᵈᵉʳ]."""
    identity = np.eye(len(A))
    if conv == "chebnet":  # "magnet" at q = 0
        return -normalise(A)
    if conv == "gcn":  # "magnet-gcn" at q = 0
        return normalise(A + identity)
    if conv == "dir-out":  # D_out^-½ A D_in^-½ (Rossi et al., 2023)
        return inverse_root(abs(A).sum(axis=1)) @ A @ inverse_root(abs(A).sum(axis=0))
    if conv == "dir-in":
        return real_matrix(A, "dir-out").T
    teleport = 0.1  # "digcn" (Tong et al., 2020)
    walk = (A + identity) / (A + identity).sum(axis=1, keepdims=True)
    pagerank = np.linalg.solve(identity - (1 - teleport) * walk.T, np.full(len(A), teleport / len(A)))
    P = np.diag(pagerank**0.5) @ walk @ np.diag(pagerank**-0.5)
    return normalise(P) if renormalize else (P + P.T) / 2


def product_of_halves(Z: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """The Hermitian head on a real network: the two halves of each row serve as Re and Im."""
    products, back_product = hermitian_product(rewind(Z), pairs)

    def backprop(G: np.ndarray) -> np.ndarray:
        dZ, _ = unwind(back_product(G))
        return dZ

    return products, backprop


def unit_rows(Z: np.ndarray) -> tuple[np.ndarray, Backprop]:
    """Each row divided by its length. The small constant keeps a row of zeros at zero."""
    length = np.sqrt((abs(Z) ** 2).sum(axis=1, keepdims=True) + 1e-12)
    unit = Z / length

    def backprop(G: np.ndarray) -> np.ndarray:
        along = (unit.conj() * G).real.sum(axis=1, keepdims=True)  # stretching a row changes nothing
        return (G - along * unit) / length

    return unit, backprop


def charge_gradient(A: np.ndarray, conv: str, q: float, order: int, gradients: Weights, phase: str = "weight") -> float:
    """∂loss/∂q = Σₖ ⟨dTₖ, Tₖ′⟩, for the `gradients` of a "magnet" or "magnet-gcn" network. A prime is d/dq."""
    M = propagation_matrix(A, conv, q, phase=phase)
    M_prime = 1j * theta(A, 1, phase) * M
    if conv == "magnet-gcn":  # the product rule on M M ⋯ M
        power = np.linalg.matrix_power
        T_prime = [np.zeros_like(M)]
        for j in range(order):
            T_prime[0] += power(M, j) @ M_prime @ power(M, order - 1 - j)
    else:  # and on Tₖ₊₁ = 2 M Tₖ − Tₖ₋₁
        T = chebyshev(M, order)
        T_prime = [np.zeros_like(M), M_prime]
        for k in range(1, order):
            T_prime.append(2 * M_prime @ T[k] + 2 * M @ T_prime[k] - T_prime[k - 1])
    return np.vdot(gradients["filters"], T_prime[: order + 1]).real


# 6. Our default link head, which also reads a pair's own entries in the powers of the magnetic matrix.


def routes(A: ArrayLike) -> dict[str, np.ndarray]:
    """The products of one to three steps, forwards by N = D^-½ A D^-½ or backwards by Nᵀ; "><" names N Nᵀ.

    D is the in- plus out-degree, and self-loops are dropped.
    """
    A = dense(A, self_loops="drop")
    scale = inverse_root(2 * degrees(A))
    N = scale @ A @ scale
    products = {"": np.eye(len(A))}
    for length in range(3):
        for route in [route for route in products if len(route) == length]:
            products[route + ">"] = products[route] @ N
            products[route + "<"] = products[route] @ N.T
    del products[""]
    return products


def walk_profile(A: ArrayLike, length: int, forwards: int) -> np.ndarray:
    """Φ(l, j), which sums the walks of l steps of which j go forwards (Huang, Wang and Li, 2025).

    For H = e^(iθ) N + e^(−iθ) Nᵀ, Hˡ = Σⱼ Φ(l, j) e^(iθ(2j − l)). Without weights, two-way edges or self-loops,
    H is MagNet's I − L_N at θ = 2πq.
    """
    return np.sum([R for route, R in routes(A).items() if (len(route), route.count(">")) == (length, forwards)], axis=0)


def pushed_pagerank(A: ArrayLike, tolerance: float) -> np.ndarray:
    """The mass that reaches v from u along links, when a node keeps it until it has `tolerance` for each neighbour."""
    A = dense(A, self_loops="drop")
    links = (A != 0) | (A.T != 0)
    neighbours = np.maximum(links.sum(axis=1), 1)
    held = arrived = np.eye(len(A))
    for _ in range(16):
        moved = held * (held > tolerance * neighbours)
        passed = 0.85 * (moved / neighbours) @ links
        held = held - moved + passed
        arrived = arrived + passed
    return arrived


def walk_inputs(A: ArrayLike, pairs: np.ndarray, weighted: bool, tolerance: float) -> np.ndarray:
    """A row for each pair: a 1, and the logarithms of its routes, of its PageRank and of both ends' degrees."""
    A = dense(A, self_loops="drop")
    edges = 1.0 * (A != 0)
    counts = routes(edges)
    totals = [np.sum([R for route, R in counts.items() if len(route) == length], axis=0) for length in (2, 3)]

    def scaled(counts: dict[str, np.ndarray]) -> list[np.ndarray]:  # an edge that is there is not read off its own link
        return [1e3 * R * (1 - edges if len(route) == 1 else 1) for route, R in counts.items()]

    of_pairs = [*scaled(counts), 1e3 * totals[0], 1e3 * totals[1], 1e6 * pushed_pagerank(A, tolerance)]
    of_nodes = [edges.sum(axis=1), edges.sum(axis=0), (edges * edges.T).sum(axis=1)]
    if weighted:
        of_pairs += scaled(routes(A))
        mean = abs(A).sum() / edges.sum()
        for part in (A < 0, A.clip(min=0) / mean, -A.clip(max=0) / mean):
            of_nodes += [part.sum(axis=1), part.sum(axis=0)]
    u, v = pairs.T
    X = np.column_stack([M[u, v] for M in of_pairs] + [x[u] for x in of_nodes] + [x[v] for x in of_nodes])
    return np.column_stack([np.ones(len(pairs)), np.sign(X) * np.log1p(abs(X))])


def walk_scorer(
    X: np.ndarray, joined: np.ndarray, weights: Weights
) -> tuple[np.ndarray, Callable[[np.ndarray], Weights]]:
    """Logits from `walk_inputs`: linear, plus a hidden layer for the pairs that a walk has `joined`.

    A model's logits are a · these + b · MagNet's + c, with one (a, b, c) for pairs within three steps and one beyond.
    """
    H, back_hidden = linear(X * joined[:, None], weights["hidden.weight"], weights["hidden.bias"])
    H, back_relu = complex_relu(H)

    def backprop(G: np.ndarray) -> Weights:
        _, dW, db = back_hidden(back_relu(G @ weights["output.weight"].T))
        return {"hidden.weight": dW, "hidden.bias": db, "output.weight": H.T @ G, "direct.weight": X.T @ G}

    return H @ weights["output.weight"] + X @ weights["direct.weight"], backprop
