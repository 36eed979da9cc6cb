"""The walk head on every target of some sources, as margins of one class over its rivals.

A pair that no walk joins needs no counting and no hidden layer, so the work follows the sources' neighbourhoods.
"""

import numpy as np

from ...backends.walks import ROUTES, PairNetwork
from .walk_head import PairScorer, blended, is_close

JOINED = 2**18  # pairs that are scored at a time, where no kernel does it


class WalkMargins:
    """The head's margin of the class `edge` over each of its `rivals` is offset + gain · MagNet's margin."""

    def __init__(self, scorer: PairScorer, edge: int, rivals: list[int]) -> None:
        self.scorer = scorer
        self.walks = scorer.walks
        head = scorer.head
        self.gains = head.blend[:, 1]  # for distant and for close pairs

        classes = np.eye(len(rivals) + 1, dtype=head.blend.dtype)
        self.contrast = classes[:, [edge]] - classes[:, rivals]  # turns logits into margins

        # Where no walk joins u and v, the offset is by_source[u] + by_target[v].
        nodes = np.arange(len(self.walks.degrees))
        first = np.zeros_like(nodes)
        none = np.zeros((len(nodes), ROUTES), self.walks.dtype)
        weighted = none[:, : ROUTES * head.weighted]
        self.by_source, by_target = (
            self.offsets(scorer.from_counts(np.column_stack(ends), none, weighted, none[:, 0]), is_close(none))
            for ends in [(nodes, first), (first, nodes)]
        )
        self.by_target = by_target - by_target[:, :1]

        hidden = head.weights["hidden.weight"].T.copy()
        hidden[:, 0] += head.weights["hidden.bias"]  # the first input is 1
        last = np.concatenate([head.weights["direct.weight"], head.weights["output.weight"]]) @ self.contrast
        blend = np.column_stack([head.blend[:, 0], head.blend[:, 2:] @ self.contrast])
        self.network = PairNetwork(self.walks.degrees, hidden, last.T.copy(), blend)

    def __call__(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offsets [rivals, sources, nodes], and whether each pair [sources, nodes] is close.

        Where the source has an edge already, the offsets mean nothing.
        """
        walks = self.walks
        offsets = np.add(self.by_source[:, sources, None], self.by_target[:, None], order="C")
        ranks = walks.walker.pagerank(sources, walks.tolerance)
        if score_joined := getattr(walks.walker, "score_joined", None):  # the steps below, in one kernel
            return offsets, score_joined(walks.steps, sources, ranks, self.network, offsets)

        close = walks.close(sources)
        joined = np.argwhere(close | (ranks > 0))
        for start in range(0, len(joined), JOINED):
            rows, targets = joined[start : start + JOINED].T
            pairs = np.column_stack([sources[rows], targets])
            from_walks = self.scorer.from_walks(pairs, walks.routes(pairs), ranks[rows, targets])
            offsets[:, rows, targets] = self.offsets(from_walks, close[rows, targets])
        return offsets, close

    def offsets(self, from_walks: np.ndarray, close: np.ndarray) -> np.ndarray:
        """The margins [rivals, m] that the scorer's logits [m, classes] would give if MagNet's were 0."""
        logits = blended(self.scorer.head.blend, from_walks, np.zeros_like(from_walks), close)
        return np.einsum("cr,mc->rm", self.contrast, logits, order="C")
