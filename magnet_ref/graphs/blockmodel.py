"""A degree-corrected block model of a directed graph, fitted by variational EM. `cluster` is built on it.

Each node u lies in one cluster c(u), and the weight of u → v is Poisson with mean θᵤ θᵥ ω[c(u), c(v)]. The activity θᵤ
is proportional to u's in- plus out-degree, so hubs form no cluster of their own, while senders and receivers do. The
rates ω are 1 in a graph with no structure, and have a gamma prior with that mean. In a signed graph, the
positive and the negative edges are two layers, each with its own rates.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its subpackages load when first used, which keeps `import magnet_ref` quick
import scipy.sparse as sp

from .matrices import both_ways, degrees, is_signed

PRIOR = 0.5  # the prior on a rate is worth this much observed weight, and as much expected
DAMPING = 0.7  # the share of an update that is taken; all nodes move at once, so whole updates would oscillate
SETTLED = 2e-3  # EM stops once a step would move less than this share of the nodes
LEAST_LOG_ODDS = -15  # keeps products of memberships clear of subnormal numbers, which are slow
TINY = np.finfo(np.float32).tiny
LEAST_DISPERSION = 0.01  # times the mean weight; a complete graph with equal weights has none at all


@dataclass(frozen=True, eq=False)
class Grouping:
    """Soft clusters, and all that the model needs to know of them."""

    membership: np.ndarray  # [nodes, k]: the chance that each node is in each cluster
    sizes: np.ndarray  # [k]: the nodes in each cluster
    mass: np.ndarray  # [k]: the sum of their θ
    observed: np.ndarray  # [layers, k, k]: the weight from each cluster to each
    expected: np.ndarray  # [layers, k, k]: the same if there were no structure

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def rates(self) -> np.ndarray:
        """The posterior mean of ω."""
        return (self.observed + PRIOR) / (self.expected + PRIOR)

    @cached_property
    def evidence(self) -> float:
        """A lower bound on log P(graph | k), up to a constant.

        The rates and the clusters' shares are integrated out, so a cluster that explains only noise lowers it.
        """
        R = self.membership
        log_gamma = scipy.special.gammaln
        edges = log_gamma_integral(self.observed + PRIOR, self.expected + PRIOR) - log_gamma_integral(PRIOR, PRIOR)
        partition = log_gamma(self.k) + log_gamma(self.sizes + 1).sum() - log_gamma(len(R) + self.k)
        entropy = -np.einsum("ur,ur->u", R, np.log(R + TINY)).sum(dtype=np.float64)
        return float(edges.sum() + partition + entropy)

    def merged(self) -> "Grouping":
        """The same, with the two clusters joined that send and receive most alike.

        That is Ward's rule on √ω, on which scale Poisson noise is the same at every rate.
        """
        mass = self.mass + TINY
        roots = np.sqrt(self.rates * self.observed.sum(axis=(1, 2), keepdims=True))
        profiles = np.hstack([way * np.sqrt(mass) for layer in roots for way in (layer, layer.T)])
        first, second = np.triu_indices(self.k, 1)
        losses = scipy.spatial.distance.pdist(profiles, "sqeuclidean") / (1 / mass[first] + 1 / mass[second])
        kept = first[losses.argmin()]
        dropped = second[losses.argmin()]

        def joined(sums: np.ndarray) -> np.ndarray:
            """Along the last axis."""
            rest = np.delete(sums, dropped, axis=-1)
            rest[..., kept] += sums[..., dropped]
            return rest

        observed, expected = (joined(joined(table).mT).mT for table in (self.observed, self.expected))
        return Grouping(joined(self.membership), joined(self.sizes), joined(self.mass), observed, expected)


class BlockModel:
    """The model of one graph, which must have no self-loops and no isolated nodes."""

    def __init__(self, A: sp.csr_array) -> None:
        counts = (A / dispersion(A)).astype(np.float32)
        self.layers = [layer for layer in (counts.maximum(0), (-counts).maximum(0)) if layer.nnz]
        self.transposes = [layer.T.tocsr() for layer in self.layers]
        self.totals = np.array([layer.data.sum(dtype=np.float64) for layer in self.layers])[:, None, None]
        self.theta = activity(A).astype(np.float32)

    def fit(self, membership: np.ndarray, steps: int) -> Grouping:
        """Improve `membership` by at most this many steps of EM."""
        grouping, sent = self.measure(membership)
        for _ in range(steps):
            R = self.posterior(grouping, sent)
            R -= grouping.membership
            moved = abs(R).sum() / 2
            R *= DAMPING
            R += grouping.membership
            grouping, sent = self.measure(R)
            if moved < SETTLED * len(R):
                break
        return grouping

    def measure(self, R: np.ndarray) -> tuple[Grouping, list[np.ndarray]]:
        """The M step: the sums over the clusters R, and in each layer, the weight that each node sends to each.

        The sums are rescaled to their known totals, which undoes float32's drift.
        """
        sent = [layer @ R for layer in self.layers]
        observed = np.array([R.T @ block for block in sent], np.float64)
        observed *= self.totals / observed.sum(axis=(1, 2), keepdims=True)

        sizes = (np.ones_like(self.theta) @ R).astype(np.float64)
        sizes *= len(R) / sizes.sum()

        mass = (self.theta @ R).astype(np.float64)
        active = self.theta[:, None] * R
        pairs = np.maximum(np.outer(mass, mass) - active.T @ active, 0)  # no node is paired with itself
        return Grouping(R, sizes, mass, observed, self.totals * pairs / pairs.sum()), sent

    def posterior(self, grouping: Grouping, sent: list[np.ndarray]) -> np.ndarray:
        """The E step: each node's chances, given those of all the others."""
        R = grouping.membership
        theta = self.theta[:, None]
        digamma = scipy.special.digamma

        # A cluster costs a node the weight that it would expect there, to and from all other nodes …
        one_way = (self.totals * grouping.rates).sum(axis=0)
        others = theta * R
        np.subtract(grouping.mass.astype(np.float32), others, out=others)
        log_odds = others @ (one_way + one_way.T).astype(np.float32)
        log_odds *= -theta
        log_odds += digamma(grouping.sizes + 1).astype(np.float32)

        # … and earns it log ω for each unit of weight that it has.
        log_rates = (digamma(grouping.observed + PRIOR) - np.log(grouping.expected + PRIOR)).astype(np.float32)
        scratch = others
        for outward, transpose, log_rate in zip(sent, self.transposes, log_rates, strict=True):
            log_odds += np.matmul(outward, log_rate.T, out=scratch)
            log_odds += np.matmul(transpose @ R, log_rate, out=scratch)
        return softmax(log_odds)


def softmax(log_odds: np.ndarray) -> np.ndarray:
    """Each row as chances, in place."""
    log_odds -= np.take_along_axis(log_odds, log_odds.argmax(axis=1, keepdims=True), axis=1)  # quicker than `max`
    odds = np.exp(np.maximum(log_odds, LEAST_LOG_ODDS, out=log_odds), out=log_odds)
    odds /= np.einsum("ur->u", odds)[:, None]
    return odds


def log_gamma_integral(shape: np.ndarray | float, rate: np.ndarray | float) -> np.ndarray:
    """log ∫ ω^(shape − 1) exp(−rate · ω) dω."""
    return scipy.special.gammaln(shape) - shape * np.log(rate)


def activity(A: sp.csr_array) -> np.ndarray:
    """θ: each node's absolute degree, scaled so that θᵤ θᵥ sums to 1 over all pairs u ≠ v."""
    degree = degrees(both_ways(A))
    return degree / np.sqrt(degree.sum() ** 2 - degree @ degree)


def dispersion(A: sp.csr_array) -> float:
    """How much weight counts as one observation: the variance of A over its mean, which is 1 for Poisson counts.

    It is 1 in a sparse 0/1 graph and 2 if every edge runs both ways. It grows with the spread of the weights, and is
    small in a complete graph, where only the weights vary. Dividing by it keeps chance from passing for structure.
    """
    W = abs(A)
    total = W.data.sum()
    theta = activity(A)

    # Sums over the pairs u ≠ v, about their mean μ = total · θθᵀ. Signs vary even where no edge is missing.
    squared_means = total**2 * ((theta @ theta) ** 2 - np.sum(theta**4))
    explained = 0 if is_signed(A) else 2 * total * (theta @ (W @ theta)) - squared_means
    variance = W.data @ W.data - explained  # Σ (A − μ)²
    covariance = W.multiply(W.T).sum() - explained  # Σ (A − μ)(Aᵀ − μ)
    least = LEAST_DISPERSION * W.data.mean()
    correlation = abs(covariance) / max(variance, least * total)

    # Where most edges are present, a missing one must surprise the model no more than its true −log(1 − density).
    density = A.nnz / (A.shape[0] * (A.shape[0] - 1))
    if 0.5 < density < 1:
        least = max(least, W.data.mean() * density / -np.log1p(-density))
    return float(max(variance / total, least) * (1 + correlation))
