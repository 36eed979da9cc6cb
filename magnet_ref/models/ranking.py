"""The best new targets of each source, found tile by tile so that memory does not grow with sources × nodes."""

import numpy as np
import scipy.sparse as sp

from .. import memory
from ..backends import Array
from ..nn.heads import HermitianHead
from ..nn.network import Network

SOURCES, TARGETS = 256, 4096  # the size of a tile
BYTES_EACH = 64  # peak memory for each target returned


def best_targets(
    network: Network, Z: Array, A: sp.csr_array, sources: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k targets with the highest P(u → v) that are neither u nor among its edges in A, and those chances."""
    memory.require(BYTES_EACH * len(sources) * k, f"listing {len(sources) * k:,} targets", "lower k, or give sources")
    targets, odds = np.empty((len(sources), k), np.int64), np.empty((len(sources), k))
    for start in range(0, len(sources), SOURCES):
        batch = slice(start, start + SOURCES)
        targets[batch], odds[batch] = map(network.ops.to_numpy, scan(network, Z, A, sources[batch], k))
    order = np.lexsort((targets, -odds))
    targets, odds = np.take_along_axis(targets, order, axis=1), np.take_along_axis(odds, order, axis=1)
    real = odds > -np.inf
    return np.where(real, targets, -1), np.where(real, np.exp(-np.logaddexp(0, -odds)), np.nan)


def scan(network: Network, Z: Array, A: sp.csr_array, sources: np.ndarray, k: int) -> tuple[Array, Array]:
    """For a few sources, the k best new targets in no order, and their log-odds: −∞ where there are too few."""
    ops, xp, n = network.ops, network.ops.xp, len(Z)
    keys, span = Z.reshape(n, -1), max(TARGETS, min(k, n))
    itself = sp.csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)), (len(sources), n))
    known, rivals = (A[sources] + itself).tocsc(), queries(network, Z[ops.asarray(sources)])
    found, best = xp.full((len(sources), k), -1), xp.full((len(sources), k), -np.inf, Z.dtype)
    for first in range(0, n, span):
        margins = [query @ keys[first : first + span].T + offset for query, offset in rivals]
        tile = margins[0] if len(margins) == 1 else -xp.logaddexp(-margins[0], -margins[1])
        tile[tuple(map(ops.asarray, known[:, first : first + span].tocoo().coords))] = -np.inf
        rows = xp.flatnonzero(tile.max(axis=1) > best.min(axis=1))  # after the first tiles, few
        if not len(rows):
            continue
        merged = xp.concatenate([best[rows], tile[rows]], axis=1)
        top = xp.argpartition(merged, -k, axis=1)[:, -k:]
        earlier = xp.take_along_axis(found[rows], xp.minimum(top, k - 1), axis=1)
        found[rows], best[rows] = xp.where(top < k, earlier, first + top - k), xp.take_along_axis(merged, top, axis=1)
    return found, best


def queries(network: Network, Z: Array) -> list[tuple[Array, Array]]:
    """For each class but 1, (query, offset) such that logit₁ − logit_c of (u, v) is query[u] · z_v + offset[u]."""
    xp, W, bias = network.ops.xp, network.parameters["head.weight"].value, network.parameters["head.bias"].value
    result = []
    for rival in (0, 2)[: len(bias) - 1]:
        w, offset = W[:, 1] - W[:, rival], bias[1] - bias[rival]
        if isinstance(network.head, HermitianHead):  # a · Re(z_u conj z_v) + b · Im(z_u conj z_v)
            (a, b), (re, im) = w.reshape(2, -1), Z.reshape(len(Z), 2, -1).transpose(1, 0, 2)
            result.append((xp.concatenate([a * re + b * im, a * im - b * re], axis=1), offset))
        else:
            for_u, for_v = w.reshape(Z.shape[1], 2, -1).transpose(1, 0, 2).reshape(2, -1)
            result.append((xp.tile(for_v, (len(Z), 1)), Z.reshape(len(Z), -1) @ for_u[:, None] + offset))
    return result
