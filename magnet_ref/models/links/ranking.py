"""The best new targets of each source. Every target is scored, for a few sources at a time."""

import math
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
SOURCES_STEP = 16  # a tile has a multiple of this many sources, which fill vector registers
FAN = 64  # `top` first takes the greatest of this many scores
BYTES_EACH = 64  # peak memory for each target returned
EDGE = 1  # the class u → v

Scores = Callable[[np.ndarray, Array], Array]  # from some sources, on the host and on the backend, to [sources, nodes]


def best_targets(
    ops: Backend, scores: Scores, A: sp.csr_array, sources: np.ndarray, k: int, shown: bool = False, cost: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The k best targets [sources, k] that are neither the source nor among its edges, best first, and their scores.

    Where there are too few, a row ends in targets of −1 with scores of −∞. Progress is `shown`, or not. Tiles are
    smaller if `scores` has a `cost` of several times their memory.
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
    fitting = (TILE if xp is np else GPU_TILE) // cost // nodes
    size = max(fitting - fitting % SOURCES_STEP, math.ceil(SOURCES_STEP / cost))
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


def edge_odds(network: Network, Z: Array, walks: PairScorer | None, shifts: np.ndarray) -> tuple[Scores, int]:
    """The log-odds of the class u → v, with `shifts` [classes] added to the logits; and their cost in memory."""
    ops = network.ops
    rivals = [rival for rival in range(len(shifts)) if rival != EDGE]
    keys = Z.reshape(len(Z), -1)
    from_walks = walks.of_targets(ops, EDGE, rivals) if walks else None
    if_distant, if_close = walks.head.blend[:, 1] if walks else (1, 1)  # the weight of MagNet's logits

    def product(query: Array) -> Array:
        if walks and ops.is_numba:  # BLAS's threads would go on spinning, and hold up the walks
            return ops.matmul(keys[:, None], query.T)[:, 0].T.copy()
        return query @ keys.T

    def scores(_: np.ndarray, sources: Array) -> Array:
        margins = []  # logit of u → v less that of each rival class
        for rival in rivals:
            query, offset = queries(network, Z[sources], rival)
            margins.append(product(query))
            margins[-1] += offset
        if from_walks:
            offsets, close = from_walks(sources)
            gains = close * (if_close - if_distant)
            gains += if_distant
            for margin, offset in zip(margins, offsets, strict=True):
                margin *= gains
                margin += offset
        for rival, margin in zip(rivals, margins, strict=True):
            if shifts[EDGE] != shifts[rival]:
                margin += float(shifts[EDGE] - shifts[rival])
        return margins[0] if len(rivals) == 1 else -ops.xp.logaddexp(-margins[0], -margins[1])

    return scores, from_walks.cost if from_walks else 1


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
