"""The best new targets of each source. Every target is scored, for a few sources at a time."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from ... import memory
from ...backends import Array, Backend
from ...graphs.matrices import rows_of
from ...nn.heads import HermitianHead
from ...nn.network import Network
from ..work import Progress
from .walk_head import PairScorer

TILE = 2**22  # scores at a time on the CPU
GPU_TILE = 2**27
FEWEST_SOURCES = 16  # in a tile, or the product that makes it would wait for memory
JOINED = 2**18  # pairs that the walk head scores at a time
FAN = 64  # `top` first takes the greatest of this many scores
BYTES_EACH = 64  # peak memory for each target returned
EDGE = 1  # the class u → v

Scores = Callable[[np.ndarray, Array], Array]  # from some sources, on the host and on the backend, to [sources, nodes]


def best_targets(
    ops: Backend, scores: Scores, A: sp.csr_array, sources: np.ndarray, k: int, shown: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The k best targets [sources, k] that are neither the source nor among its edges, best first, and their scores.

    Where there are too few, a row ends in targets of −1 with scores of −∞. Progress is `shown`, or not.
    """
    memory.require(BYTES_EACH * len(sources) * k, f"listing {len(sources) * k:,} targets", "lower k, or give sources")
    xp = ops.xp
    nodes = A.shape[0]
    itself = sp.csr_array((np.ones(len(sources), bool), sources, np.arange(len(sources) + 1)), (len(sources), nodes))
    known = A[sources].astype(bool) + itself
    known_rows = ops.asarray(rows_of(known))
    known_columns = ops.asarray(known.indices)
    on_backend = ops.asarray(sources)

    found = xp.full((len(sources), k), -1, np.int64)
    best = xp.full((len(sources), k), -np.inf)
    size = max((TILE if xp is np else GPU_TILE) // nodes, FEWEST_SOURCES)
    firsts = range(0, len(sources), size)
    with Progress("ranking targets", "batch", shown and len(firsts) > 1, len(firsts)) as progress:
        for first in firsts:
            last = min(first + size, len(sources))
            tile = scores(sources[first:last], on_backend[first:last])
            entries = slice(known.indptr[first], known.indptr[last])
            tile[known_rows[entries] - first, known_columns[entries]] = -np.inf
            columns = top(ops, tile, min(k, nodes))
            found[first:last, :nodes] = columns
            best[first:last, :nodes] = xp.take_along_axis(tile, columns, axis=1)
            progress.advance()

    targets = ops.to_numpy(found)
    values = ops.to_numpy(best)
    order = np.lexsort((targets, -values))
    targets = np.take_along_axis(targets, order, axis=1)
    values = np.take_along_axis(values, order, axis=1)
    return np.where(values > -np.inf, targets, -1), values


def top(ops: Backend, tile: Array, k: int) -> Array:
    """The columns [rows, k] of each row's k greatest entries, in no order."""
    xp = ops.xp
    rows, columns = tile.shape
    groups = columns // FAN
    if groups < 4 * k:
        return xp.argpartition(tile, -k, axis=1)[:, -k:]

    # The k greatest lie in the k groups with the greatest maxima, or among the last columns, which fill no group.
    maxima = tile[:, : FAN * groups].reshape(rows, FAN, groups).max(axis=1)
    members = top(ops, maxima, k)[:, :, None] + groups * xp.arange(FAN)
    ungrouped = xp.broadcast_to(xp.arange(FAN * groups, columns), (rows, columns - FAN * groups))
    candidates = xp.concatenate([members.reshape(rows, -1), ungrouped], axis=1)
    chosen = xp.argpartition(xp.take_along_axis(tile, candidates, axis=1), -k, axis=1)[:, -k:]
    return xp.take_along_axis(candidates, chosen, axis=1)


def edge_odds(network: Network, Z: Array, walks: PairScorer | None, shifts: np.ndarray) -> Scores:
    """The log-odds of the class u → v, with `shifts` [classes] added to the logits."""
    ops = network.ops
    rivals = [rival for rival in range(len(shifts)) if rival != EDGE]
    keys = Z.reshape(len(Z), -1)
    with_walks = walk_margins(ops, walks, rivals) if walks else None

    def scores(sources: np.ndarray, on_backend: Array) -> Array:
        margins = []  # logit of u → v less that of each rival class
        for rival in rivals:
            query, offset = queries(network, Z[on_backend], rival)
            margins.append(query @ keys.T)
            margins[-1] += offset
        if with_walks:
            with_walks(margins, sources, on_backend)
        for rival, margin in zip(rivals, margins, strict=True):
            if shifts[EDGE] != shifts[rival]:
                margin += float(shifts[EDGE] - shifts[rival])
        return margins[0] if len(rivals) == 1 else -ops.xp.logaddexp(-margins[0], -margins[1])

    return scores


def queries(network: Network, Z: Array, rival: int) -> tuple[Array, Array]:
    """For the sources' rows Z, (query, offset) such that MagNet's margin over `rival` is query[u] · z_v + offset[u]."""
    xp = network.ops.xp
    W = network.parameters["head.weight"].value
    bias = network.parameters["head.bias"].value
    w = W[:, EDGE] - W[:, rival]
    offset = bias[EDGE] - bias[rival]
    if isinstance(network.head, HermitianHead):  # a · Re(z_u conj z_v) + b · Im(z_u conj z_v)
        a, b = w.reshape(2, -1)
        re, im = Z.reshape(len(Z), 2, -1).transpose(1, 0, 2)
        return xp.concatenate([a * re + b * im, a * im - b * re], axis=1), offset
    for_u, for_v = w.reshape(Z.shape[1], 2, -1).transpose(1, 0, 2).reshape(2, -1)
    return xp.tile(for_v, (len(Z), 1)), Z.reshape(len(Z), -1) @ for_u[:, None] + offset


def walk_margins(
    ops: Backend, scorer: PairScorer, rivals: list[int]
) -> Callable[[list[Array], np.ndarray, Array], None]:
    """A function that turns MagNet's margins for some sources into the walk head's, in place."""
    by_source, by_target, gain = scorer.unjoined()
    source_terms = [ops.asarray(by_source[:, EDGE] - by_source[:, rival]) for rival in rivals]
    target_terms = [ops.asarray(by_target[:, EDGE] - by_target[:, rival]) for rival in rivals]

    def rewrite(margins: list[Array], sources: np.ndarray, on_backend: Array) -> None:
        is_joined, ranks = scorer.walks.reached(sources)
        joined = np.flatnonzero(is_joined)
        places = ops.asarray(joined)
        logits = np.zeros((len(joined), len(rivals) + 1), ranks.dtype)
        for rival, margin in zip(rivals, margins, strict=True):
            logits[:, rival] = -ops.to_numpy(margin.take(places))

        for start in range(0, len(joined), JOINED):
            span = slice(start, start + JOINED)
            rows, targets = np.divmod(joined[span], is_joined.shape[1])
            pairs = np.column_stack([sources[rows], targets])
            logits[span] = scorer.logits(pairs, logits[span], ranks.take(joined[span]))

        for rival, margin, source_term, target_term in zip(rivals, margins, source_terms, target_terms, strict=True):
            margin *= gain
            margin += source_term[on_backend, None]
            margin += target_term
            margin.reshape(-1)[places] = ops.asarray(logits[:, EDGE] - logits[:, rival])

    return rewrite
