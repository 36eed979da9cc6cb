"""The nodes by their phase in an eigenvector of the magnetic Laplacian."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..data import ids
from ..data.labels import labelled
from ..graphs import extremes, intake, matrices, spectral
from .canvas import BLUE, COLOURS, GREY, PALE, VERBATIM, commonest, panel, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_POINTS = 5000
MAX_VECTOR = 19
EXACT_NODES = 2000  # past this many nodes, an eigenvector gets at most STEPS steps
STEPS = 100
INNER = 0.4  # the radius of the ring's hole; its rim's is 1
LINE = 0.11  # the height of a line of text, on that scale


def phases(
    A: object,
    y: object = None,
    q: float = 0.25,
    ax: "Axes | None" = None,
    *,
    vector: int = 0,
    normalized: bool = True,
    phase: str = "ratio",
) -> "Figure":
    """The main component's nodes around a circle, by their phase in an eigenvector, with the extreme ones named.

    In the lowest eigenvector the phase falls by up to 2πq along an edge, so edges tend to run clockwise. Nodes of
    greater modulus lie further out, by rank. At most 5,000 are drawn. Past 2,000 nodes the vector gets at most 100
    steps, each linear in the edges, and the caption says if it is then still approximate.

    Parameters
    ----------
    A : matrix [n, n] or graph
    y : array [n], dict or Series, optional
        Labels to colour the nodes by.
    q : float
        The charge.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    vector : int
        Which eigenvector, from 0 for the lowest to 19.
    normalized, phase
        As for `magnetic_laplacian`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> phases([[0, 1, 0], [0, 0, 0], [0, 0, 0]]).axes[0].get_xlabel()  # 0 → 1, and 2 alone
    'eigenvector 1, q = 0.25\\nmain component: 2 of 3 nodes'
    """
    whole = intake.adjacency(A)
    nodes = intake.nodes(A)
    labels = None if y is None else ids.labels(y, nodes)
    rows = extremes.main_component(whole)
    main = whole[rows][:, rows]
    vector = checks.integer("vector", vector, 0, min(len(rows) - 1, MAX_VECTOR))
    ax = panel(ax)

    u, exact = eigenvector(main, q, vector, normalized, phase)
    follows_edges = vector == 0 and extremes.phase_follows_edges(main, q, phase)
    ends = extremes.ends(main, u) if follows_edges else {}
    named = ends or {"largest entries": extremes.largest(u)}
    angles = extremes.centred_phases(u)
    rank = (abs(u).argsort(kind="stable").argsort() + 0.5) / len(u)
    radii = np.sqrt(INNER**2 + (1 - INNER**2) * rank)  # evenly over the ring's area
    z = radii * 1j * np.exp(1j * angles)  # with the mean phase at the top

    drawn = sample(len(rows), np.concatenate(list(named.values())))
    scatter(ax, z[drawn], None if labels is None else labels[rows[drawn]])
    bottom = ring(ax, abs(angles).max())
    if follows_edges:
        arrow = {"arrowstyle": "->", "color": GREY, "connectionstyle": "arc3,rad=-0.35"}
        ax.annotate("", (0.16, 0.16), (-0.16, 0.16), arrowprops=arrow)
        ax.text(0, 0.08, "edges", ha="center", va="center", color=GREY)
    for side, (heading, points) in zip(["left", "right"], named.items(), strict=False):
        name_points(ax, heading, z[points], nodes.ids_of(rows[points]), side, bottom)

    caption = f"{'' if exact else 'approximate '}eigenvector {vector + 1}, q = {q:.3g}"
    if len(drawn) < len(rows):
        caption += f", {len(drawn):,} of {len(rows):,} nodes"
    if len(rows) < nodes.count:
        caption += f"\nmain component: {len(rows):,} of {nodes.count:,} nodes"
    ax.set(title="Nodes by magnetic phase", xlabel=caption, aspect="equal", xticks=[], yticks=[])
    ax.margins(0.02)
    ax.spines[:].set_visible(False)
    return ax.figure


def eigenvector(A: sp.csr_array, q: float, index: int, normalized: bool, phase: str) -> tuple[np.ndarray, bool]:
    """An eigenvector of a connected graph, in bounded time, and whether it converged."""
    if A.shape[0] <= EXACT_NODES:
        return spectral.spectrum(A, q, index + 1, normalized, phase=phase).vectors[:, index], True
    L = matrices.magnetic_laplacian(A, q, normalized, phase=phase)
    L = L / abs(L.data).max()
    start = np.random.default_rng(0).standard_normal((A.shape[0], index + 1)) + 0j
    start[:, 0] = 1 + start[:, 0] / 100  # near the answer at q = 0
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it ran out of steps
        values, vectors = sp.linalg.lobpcg(L, start, largest=False, tol=1e-6, maxiter=STEPS)
    u = vectors[:, index]
    return u, bool(np.linalg.norm(L @ u - values[index] * u) < 1e-5)


def sample(count: int, needed: np.ndarray) -> np.ndarray:
    """At most MAX_POINTS of `count` points, with the needed ones last. They are shuffled, so no class hides another."""
    shuffled = np.random.default_rng(0).permutation(count)
    return shuffled[np.isin(shuffled, needed).argsort(kind="stable")][-MAX_POINTS:]


def scatter(ax: "Axes", z: np.ndarray, y: np.ndarray | None) -> None:
    """Complex numbers as points, coloured by their labels, with the unlabelled ones pale and underneath."""
    colours = np.full(len(z), BLUE if y is None else PALE)
    known = np.zeros(len(z), bool) if y is None else labelled(y)
    if y is not None and known.any():
        names, codes = commonest(y[known], len(COLOURS))
        colours[known] = np.array(COLOURS)[codes]
        key = list(zip(names, COLOURS, strict=False))
        legend(ax, key if known.all() else [*key, ("unlabelled", PALE)])
    order = known.argsort(kind="stable")
    area = np.clip(8000 / len(z), 4, 30)
    ax.scatter(z.real[order], z.imag[order], area, colours[order], linewidths=0)


def legend(ax: "Axes", key: list[tuple[str, str]]) -> None:
    """A dot for each (name, colour), to the right of the axes."""
    dots = [ax.plot([], [], "o", color=colour, label="class")[0] for _, colour in key]
    box = ax.legend(handles=dots, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
    for text, (name, _) in zip(box.get_texts(), key, strict=True):
        text.set(text=name, **VERBATIM)  # afterwards, since a legend leaves out labels that start with _


def ring(ax: "Axes", spread: float) -> float:
    """Draw the ring's edges, or only a fan if the angles `spread` less than a quarter turn. Returns its lowest y."""
    reach = max(spread + 0.08, 0.4)
    arc = 1j * np.exp(1j * (reach if reach < np.pi / 2 else np.pi) * np.linspace(-1, 1, 200))
    rim = 1.05
    for radius in (INNER - 0.05, rim):
        ax.plot(radius * arc.real, radius * arc.imag, color=PALE, linewidth=0.8)
    return min(0, rim * arc.imag.min())


def name_points(ax: "Axes", heading: str, z: np.ndarray, names: np.ndarray, side: str, bottom: float) -> None:
    """Circle some points, and list their names below the ring on one side."""
    x = -1.05 if side == "left" else 1.05
    lines = [heading, *map(shortened, names)]
    for place, line in enumerate(lines, 1):
        style = {"color": GREY, "style": "italic"} if place == 1 else VERBATIM
        ax.text(x, bottom - LINE * (place - 1), line, ha=side, va="center", size=8, **style)
    ax.plot(z.real, z.imag, "o", ms=8, mfc="none", color="black", mew=0.7)
    ax.update_datalim([(x, bottom - LINE * len(lines))])
