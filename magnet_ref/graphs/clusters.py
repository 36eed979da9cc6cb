"""Groups of nodes that send and receive alike, found with no labels.

The leading vectors of A + Aᵀ show communities, and those of A − Aᵀ show flow: up to scale, they are the real and the
imaginary part of the Hermitian adjacency. They give a first guess with too many clusters. A block model then refines
that guess, and merges its clusters two at a time.
"""

import numpy as np
import scipy  # its subpackages load when first used, which keeps `import magnet_ref` quick
import scipy.sparse as sp

from .. import checks, memory
from .blockmodel import BlockModel, Grouping
from .matrices import both_ways, degrees, graph, is_signed, with_values

MAX_CLUSTERS = 1000
GUESSES = (8, 16, 32, 64)  # how many clusters the search for k starts from
NEARLY_ALL = 0.75  # if this share of a guess's clusters are kept, the next guess is tried
PATIENCE = 3  # merges in a row that may lower the evidence before the search moves on
MOST_SPARE = 16  # clusters beyond a given k in the first guess
FIRST_STEPS = 20  # of EM, on a guess
MERGE_STEPS = 2  # after a merge that lowered the evidence
LAST_STEPS = 30
WIDTH = 32  # leading vectors of each matrix
ROUNDS = 8  # of subspace iteration, each of four products
SAMPLE = 2000  # nodes from which a guess's centres are found
BYTES_PER_CHANCE = 48  # peak memory for each node and cluster


def cluster(
    A: object, k: int | None = None, rng: int | np.random.Generator | None = 0, *, stray: int | None = None
) -> np.ndarray:
    """Group the nodes that send and receive alike, be they communities or stages of a flow.

    The weight of u → v is modelled as Poisson, with mean θᵤ θᵥ ω[cluster of u, cluster of v] and θ the degrees.

    Parameters
    ----------
    A : matrix [n, n] or graph
        `A[u, v]` is the weight of the edge u → v, and may be negative. Self-loops are ignored.
    k : int, optional
        How many clusters, up to 1,000. By default, the likeliest number from 1 to 64.
    rng : int or Generator
        Seeds the first guess.
    stray : int, optional
        The label for nodes that are isolated or in a tiny component, such as −1. By default, the largest cluster's.

    Returns
    -------
    ndarray [n] of int
        Each node's cluster, in the graph's own node order. Clusters are numbered from 0, upstream to downstream.

    Examples
    --------
    >>> A = np.kron([[0, 0, 1], [1, 0, 0], [0, 0, 0]], np.ones((3, 3)))  # {3, 4, 5} → {0, 1, 2} → {6, 7, 8}
    >>> cluster(A).tolist()
    [1, 1, 1, 0, 0, 0, 2, 2, 2]
    """
    adjacency = graph(A, "drop")
    if not adjacency.nnz:
        raise ValueError("the graph has no edges between different nodes, so there is nothing to cluster by; add some")
    stray = None if stray is None else checks.integer("stray", stray, -1)
    rows = rows_to_place(adjacency)
    k = None if k is None else checked_count(k, len(rows), adjacency.shape[0])
    memory.require(
        BYTES_PER_CHANCE * len(rows) * max(WIDTH, k + MOST_SPARE if k else GUESSES[-1]),
        f"clustering {len(rows):,} nodes",
        "ask for a small k, or keep only the best connected nodes",
    )

    core = adjacency[rows][:, rows]
    found = np.zeros(len(rows), np.intp) if k == 1 else partition(tempered(core), k, np.random.default_rng(rng))
    found = places_downstream(weights_between(abs(core), found), np.bincount(found))[found]
    labels = np.full(adjacency.shape[0], np.bincount(found).argmax() if stray is None else stray)
    labels[rows] = found
    return labels


def weights_between(A: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """The total weight from each cluster to each, [k, k]. Nodes labelled −1 are left out.

    >>> weights_between(sp.csr_array([[0, 2, 3], [0, 0, 4], [0, 0, 0]]), np.array([0, 0, 1])).tolist()
    [[2.0, 7.0], [0.0, 0.0]]
    """
    rows = np.flatnonzero(labels >= 0)
    members = sp.csr_array((np.ones(len(rows)), (rows, labels[rows])), shape=(len(labels), labels.max() + 1))
    return (members.T @ A @ members).toarray()


def rows_to_place(A: sp.csr_array) -> np.ndarray:
    """All but the strays: isolated nodes and tiny components, which would otherwise use up the clusters.

    They come in an order that keeps neighbours close in memory, which halves the time of a large product.
    """
    _, component = sp.csgraph.connected_components(A, connection="weak")
    sizes = np.bincount(component)
    least = max(2, np.sqrt(sizes.max()) / 2)
    order = sp.csgraph.reverse_cuthill_mckee(abs(A))
    return order[sizes[component[order]] >= least]


def checked_count(k: int, placed: int, nodes: int) -> int:
    k = checks.integer("k", k, 1)
    if k > min(placed, MAX_CLUSTERS):
        strays = f", not counting {nodes - placed:,} that are isolated or in tiny components" if placed < nodes else ""
        raise ValueError(
            f"cannot make {k:,} clusters of {placed:,} nodes{strays}; "
            f"give a k of at most {min(placed, MAX_CLUSTERS):,}, or leave it out to have it chosen"
        )
    return k


def tempered(A: sp.csr_array) -> sp.csr_array:
    """Each weight as ±log(1 + |w| / median): the unit no longer matters, and no one edge outweighs the rest."""
    logs = np.log(abs(A.data))
    relative = np.maximum(logs - np.median(logs), np.log(1e-6))  # lighter edges would vanish in float32
    return with_values(A, np.sign(A.data) * np.logaddexp(0, relative))


def partition(A: sp.csr_array, k: int | None, rng: np.random.Generator) -> np.ndarray:
    """Each node's cluster, in no particular order, and with no cluster empty."""
    model = BlockModel(A)
    embedding = Embedding(A, rng)
    grouping = likeliest(model, embedding) if k is None else merged_down(model, embedding, k)
    chances = model.fit(grouping.membership, LAST_STEPS).membership
    _, labels = np.unique(chances.argmax(axis=1), return_inverse=True)
    while k is not None and labels.max() + 1 < k:  # more were asked for than the model can tell apart
        labels = embedding.split_largest(labels)
    return labels


def merged_down(model: BlockModel, embedding: "Embedding", k: int) -> Grouping:
    """At most k clusters. Starting from more keeps two true ones from being stuck in one."""
    spare = min(k // 2 + 1, MOST_SPARE)
    grouping = model.fit(embedding.guess(k + spare), FIRST_STEPS)
    while grouping.k > k:
        grouping = one_fewer(model, grouping)
    return grouping


def one_fewer(model: BlockModel, grouping: Grouping) -> Grouping:
    """Merge two clusters. If that cost evidence, their nodes may belong elsewhere, so let them move."""
    merged = grouping.merged()
    return merged if merged.evidence > grouping.evidence else model.fit(merged.membership, MERGE_STEPS)


def likeliest(model: BlockModel, embedding: "Embedding") -> Grouping:
    """The clusters with the most evidence, among a single one and those met in merging down from each guess."""
    best = model.fit(np.ones((len(model.theta), 1), np.float32), steps=0)
    for count in GUESSES:
        grouping = model.fit(embedding.guess(count), FIRST_STEPS)
        met: list[float] = []
        while grouping.k > 1:
            if grouping.evidence > best.evidence:
                best = grouping
            met.append(grouping.evidence)
            if max(met[-PATIENCE:]) < max(met):
                break
            grouping = one_fewer(model, grouping)
        if best.k < NEARLY_ALL * count:
            break
    return best


def places_downstream(between: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each cluster's place from upstream to downstream, by Tideman's ranked pairs.

    Net flows are taken from the heaviest down, unless they would close a cycle. So a cycle is cut at its weakest step.
    Of clusters that this leaves level, the larger comes first.
    """
    net = between - between.T
    k = len(net)
    reaches = np.eye(k, dtype=bool)
    heaviest_first = np.argsort(-net, axis=None, kind="stable")[: np.count_nonzero(net > 0)]
    for source, target in zip(*np.divmod(heaviest_first, k), strict=True):
        if not (reaches[source, target] or reaches[target, source]):
            reaches[reaches[:, source]] |= reaches[target]
    return np.lexsort((-sizes, -reaches.sum(axis=1))).argsort()


class Embedding:
    """The nodes as points, from the leading vectors of N + Nᵀ and N − Nᵀ, with N = D^-½ A D^-½.

    D is the degree plus its mean, which keeps the vectors from settling on a few nodes of low degree. A signed graph
    adds the vectors of |N|, for clusters that the signs hide.
    """

    def __init__(self, A: sp.csr_array, rng: np.random.Generator) -> None:
        degree = degrees(both_ways(A))
        scale = sp.diags_array((degree + degree.mean()) ** -0.5, format="csr")
        N = (scale @ A @ scale).astype(np.float32)
        views = [N, abs(N)] if is_signed(A) else [N]
        self.parts = [leading_vectors(M, rng) for view in views for M in (view + view.T, view - view.T)]
        self.sample = rng.permutation(A.shape[0])[:SAMPLE]

    def points(self, k: int) -> np.ndarray:
        """Points of about unit length, in which to look for k clusters."""
        columns = []
        for squares, vectors in self.parts:
            top = squares[: k + 2]
            noise = 0.99 * top[-1]  # a vector counts by how far it stands above the last
            columns.append(vectors[:, : len(top)] * np.sqrt(top - noise))
        points = np.hstack(columns)
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        return points / (lengths + 0.01 * lengths.mean())

    def guess(self, k: int) -> np.ndarray:
        """One-hot rows for at most k clusters: Ward's method on a sample, and then the nearest centre."""
        points = self.points(k)
        sample = points[self.sample]
        tree = scipy.cluster.hierarchy.ward(scipy.spatial.distance.pdist(sample))
        groups = scipy.cluster.hierarchy.fcluster(tree, k, "maxclust")
        centres = np.array([sample[groups == group].mean(axis=0) for group in np.unique(groups)])
        nearest, _ = scipy.cluster.vq.vq(points, centres)
        return np.eye(len(centres), dtype=np.float32)[nearest]

    def split_largest(self, labels: np.ndarray) -> np.ndarray:
        """The labels after cutting the largest cluster in two, across its longest axis."""
        members = np.flatnonzero(labels == np.bincount(labels).argmax())
        points = self.points(labels.max() + 2)[members]
        points -= points.mean(axis=0)
        _, axes = np.linalg.eigh(points.T @ points)
        along = points @ axes[:, -1]
        leaving = np.clip(np.count_nonzero(along < 0), 1, len(members) - 1)
        labels = labels.copy()
        labels[members[along.argsort()[:leaving]]] = labels.max() + 1
        return labels


def leading_vectors(M: sp.csr_array, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Roughly, the largest squared singular values of a symmetric or antisymmetric M, and their vectors.

    A fixed number of rounds bounds the time. EM makes up for what they leave unconverged.
    """
    X = rng.standard_normal((M.shape[0], min(WIDTH, M.shape[0])), np.float32)
    for _ in range(ROUNDS):
        X, _ = scipy.linalg.qr(M @ (M @ (M @ (M @ X))), mode="economic", check_finite=False)
    image = M @ X
    squares, rotation = np.linalg.eigh(image.T @ image)
    return np.maximum(squares[::-1], 0), X @ rotation[:, ::-1]
