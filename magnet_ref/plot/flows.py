"""Who sends to whom among clusters."""

from typing import TYPE_CHECKING

import numpy as np

from ..data import ids
from ..data.labels import labelled
from ..graphs import intake, matrices
from ..graphs.clusters import weights_between
from .canvas import BLUE, GREY, ORANGE, PALE, VERBATIM, commonest, figure, panel, shaded_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_CLUSTERS = 24
MAX_ARROWS = 24
FAINT = 0.1  # a net flow below this share of the heaviest is not drawn


def clusters(A: object, labels: object) -> "Figure":
    """The net flows between clusters as arrows, and a table of where each cluster sends its edges' weight.

    Clusters are in the order of their labels, which from `cluster` is upstream to downstream. Past 24, the smallest
    are merged. Weights count by their size, and a signed graph gets a third panel for the share that is negative.

    Parameters
    ----------
    A : matrix [n, n] or graph
    labels : array [n], dict or Series
        Each node's cluster, or any other class. Nodes with −1 or none are left out.

    Returns
    -------
    Figure

    Examples
    --------
    >>> [ax.get_title() for ax in clusters(np.eye(4, k=2), [0, 0, 1, 1]).axes]
    ['Net flow between clusters', 'Where each cluster sends (%)']
    """
    adjacency = matrices.graph(A, "drop")
    y = ids.labels(labels, intake.nodes(A))
    known = labelled(y)
    if not known.any():
        raise ValueError("labels puts no node in a cluster; pass the result of magnet_ref.cluster(A)")
    codes = np.full(len(y), -1)
    names, codes[known] = commonest(y[known], MAX_CLUSTERS)
    between = weights_between(abs(adjacency), codes)

    tables = {"Where each cluster sends (%)": shares(between, between.sum(axis=1, keepdims=True))}
    if matrices.is_signed(adjacency):
        tables["How much of that is negative (%)"] = shares(weights_between((-adjacency).maximum(0), codes), between)

    whole = figure(1, 1 + len(tables))
    first, *others = map(panel, whole.subplots(1, 1 + len(tables)))
    arrows(first, names, np.bincount(codes[known]), between - between.T)
    for ax, (title, table) in zip(others, tables.items(), strict=True):
        shaded_table(ax, names, shares(table, table.max()), np.rint(100 * table).astype(int))
        ax.set(title=title, xlabel="to", ylabel="from")
    return whole


def shares(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return np.divide(parts, wholes, out=np.zeros_like(parts), where=wholes > 0)


def arrows(ax: "Axes", names: list[str], sizes: np.ndarray, net: np.ndarray) -> None:
    """The clusters down a line, with an area for their size. Flows down it curve right, and flows back curve left."""
    k = len(names)
    diameters = min(30, 210 / k) * np.sqrt(np.maximum(sizes / sizes.max(), 0.1))  # points
    ax.scatter(np.zeros(k), range(k), diameters**2, PALE, edgecolors=GREY, linewidths=0.6, zorder=3)

    heaviest = np.argsort(-net, axis=None, kind="stable")[:MAX_ARROWS]
    for source, target in zip(*np.divmod(heaviest[::-1], k), strict=True):
        if net[source, target] > FAINT * net.max():
            strength = net[source, target] / net.max()
            arrow = {
                "arrowstyle": "-|>",
                "connectionstyle": f"arc3,rad={-0.9 if abs(source - target) == 1 else -0.7}",
                "color": BLUE if source < target else ORANGE,
                "linewidth": 0.5 + 3 * strength,
                "alpha": 0.35 + 0.6 * strength,
                "shrinkA": diameters[source] / 2 + 1,
                "shrinkB": diameters[target] / 2 + 1,
            }
            ax.annotate("", (0, target), (0, source), arrowprops=arrow)

    ticks = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
    ax.set_yticks(range(k), ticks, size=np.clip(200 / k, 7, 10), **VERBATIM)
    ax.set(title="Net flow between clusters", ylabel="cluster (nodes)", xlim=(-1, 1), ylim=(k - 0.5, -0.5), xticks=[])
    ax.set_xlabel("blue runs down the list, and orange back up", color=GREY)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
