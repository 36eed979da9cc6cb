"""Pictures of a graph and of a fitted model. They need matplotlib, which is imported only when one is drawn.

Each function returns a matplotlib `Figure`. It draws on `ax` if that is given, and otherwise on a new figure that
pyplot knows nothing of, so no global state changes. Labels are shown as they are, never as mathematics.
"""

import warnings
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from . import checks, metrics
from .atomic import FilePath, atomic_write
from .data.labels import as_labels, encode, labelled
from .graphs import matrices
from .graphs.spectral import spectrum
from .models.estimator import fitted_architecture

FORMATS = ("png", "svg", "pdf")
PANEL = (5.0, 4.2)  # inches
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a3d9a", "#8c6d31")
GREY, PALE = "#555555", "#c8c8c8"
VERBATIM = {"parse_math": False, "usetex": False}
MAX_CLASSES, MAX_LETTERS, MAX_POINTS = 20, 20, 5000
EXACT_NODES, STEPS = 2000, 100  # past this many nodes, an eigenvector gets at most this many steps

Figure: TypeAlias = Any
Axes: TypeAlias = Any


def training(model: Any, ax: Axes = None) -> Figure:
    """The training and validation loss after each epoch, with the epoch whose weights were kept."""
    history, ax = trained(model).history_, panel(ax)
    epochs, best = np.arange(1, len(history.val_loss) + 1), history.best_epoch
    ax.plot(epochs, history.train_loss, color=COLOURS[1], linewidth=1, label="training")
    ax.plot(epochs, history.val_loss, color=COLOURS[0], label="validation")
    ax.plot(best + 1, history.val_loss[best], "o", color=COLOURS[0], mec="white", label=f"kept: epoch {best + 1}")
    ax.set(title="Training", xlabel="epoch", ylabel="loss", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax.figure


def charge(model: Any, ax: Axes = None) -> Figure:
    """The validation accuracy at each q that `fit` tried, for each kind of layer.

    Where other settings varied too, a point is the trial with the lowest validation loss, as `fit` chooses by that.
    """
    ax, best = panel(ax), {}
    for trial in sorted(trained(model).trials_, key=lambda trial: -trial.val_loss):
        best[trial.conv, trial.q] = chosen = trial
    for conv, colour in zip(sorted({conv for conv, _ in best}), COLOURS, strict=False):
        points = sorted((q, 100 * trial.val_accuracy) for (kind, q), trial in best.items() if kind == conv)
        ax.plot(*zip(*points, strict=True), "o-", color=colour, label=conv)
    ax.plot(chosen.q, 100 * chosen.val_accuracy, "o", ms=13, mfc="none", color=GREY, label="lowest loss")
    ax.set(title="Does direction help?", xlabel="q (0 ignores direction)", ylabel="validation accuracy (%)")
    ax.margins(0.08)
    ax.set_yticks([tick for tick in ax.get_yticks() if ax.get_ylim()[0] <= tick <= min(ax.get_ylim()[1], 100)])
    ax.legend(frameon=False)
    return ax.figure


def confusion(labels: Any, predicted: Any, ax: Axes = None) -> Figure:
    """How often each class was predicted as each, shaded by the share of its row. Past 20, rare classes are merged."""
    labels, predicted = (as_labels(y, len(labels)).astype(object) for y in (labels, predicted))
    if not len(labels) or not labelled(both := np.concatenate([labels, predicted])).all():
        raise ValueError("labels and predicted must not be empty or hold -1, None or NaN; leave out unlabelled nodes")
    names, codes = commonest(both, MAX_CLASSES)
    counts, ax = metrics.confusion_matrix(*codes.reshape(2, -1)), panel(ax)
    shares, size = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.clip(110 / len(names), 7, 10)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if (digits := min(size, 280 / len(names) / len(str(counts.max())))) >= 6:  # points; any smaller is illegible
        for i, j in np.argwhere(counts):
            colour = "white" if shares[i, j] > 0.55 else "black"
            ax.text(j, i, counts[i, j], ha="center", va="center", color=colour, size=digits)
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, names)) > 24 else {}
    ax.set_xticks(range(len(names)), names, size=size, **VERBATIM, **slant)
    ax.set_yticks(range(len(names)), names, size=size, **VERBATIM)
    ax.set(
        title=f"{(labels == predicted).sum():,} of {len(labels):,} predicted right", xlabel="predicted", ylabel="true"
    )
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color=PALE)
    return ax.figure


def phases(
    A: Any,
    y: Any = None,
    q: float = 0.25,
    ax: Axes = None,
    *,
    vector: int = 0,
    normalized: bool = True,
    phase: str = "ratio",
) -> Figure:
    """The nodes around a circle, by their phase in an eigenvector of the magnetic Laplacian, and coloured by `y`.

    In the lowest eigenvector, `vector=0`, the phase falls by up to 2πq along an edge, so edges tend to run clockwise.
    Nodes of greater modulus lie further out, by rank. Only the largest weakly connected component has comparable
    phases, and at most 5,000 of its nodes are drawn. Past 2,000 nodes the vector gets at most 100 steps, each linear
    in the edges, and the caption says if it is then still approximate.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import

    A, ax = checks.adjacency(A), panel(ax)
    n, component = A.shape[0], connected_components(A, connection="weak")[1]
    y = None if y is None else as_labels(y, n)
    nodes = np.flatnonzero(component == np.bincount(component).argmax())
    vector = checks.integer("vector", vector, 0, min(len(nodes), 20) - 1)
    u, exact = eigenvector(A[nodes][:, nodes], q, vector, normalized, phase)
    drawn = np.random.default_rng(0).permutation(len(nodes))[:MAX_POINTS]  # shuffled, so that no class hides another
    u, nodes = u[drawn], nodes[drawn]
    turn = np.exp(1j * np.angle(u))
    turn *= np.exp(1j * (np.pi / 2 - np.angle(turn.sum())))  # a common phase means nothing; put the mean at the top
    rank = (abs(u).argsort(kind="stable").argsort() + 0.5) / len(u)
    z = turn * np.sqrt(0.16 + 0.84 * rank)  # evenly over the area of a ring

    scatter(ax, z, None if y is None else y[nodes])
    spread = max(abs(np.angle(turn * -1j)).max() + 0.08, 0.4)
    arc = 1j * np.exp(
        1j * (spread if spread < np.pi / 2 else np.pi) * np.linspace(-1, 1, 200)
    )  # a fan, if that holds all
    for radius in (0.35, 1.05):
        ax.plot(radius * arc.real, radius * arc.imag, color=PALE, linewidth=0.8)
    if vector == 0 and 0 < q < 0.5 and phase != "weight":
        arrow = {"arrowstyle": "->", "color": GREY, "connectionstyle": "arc3,rad=-0.35"}
        ax.annotate("", (0.16, 0.16), (-0.16, 0.16), arrowprops=arrow)
        ax.text(0, 0.08, "edges", ha="center", va="center", color=GREY)
    caption = f"{'' if exact else 'approximate '}eigenvector {vector + 1}, q = {q:.3g}"
    caption += f", {len(z):,} of {n:,} nodes" if len(z) < n else ""
    ax.set(title="Nodes by magnetic phase", xlabel=caption, aspect="equal", xticks=[], yticks=[])
    ax.update_datalim([(0, 0)])
    ax.margins(0.02)
    ax.spines[:].set_visible(False)
    return ax.figure


def summary(model: Any, A: Any, y: Any = None, tested: tuple[Any, Any] | None = None) -> Figure:
    """`phases`, `charge` if q was searched, `training`, and the `confusion` of `tested`, (labels, predicted)."""
    architecture = fitted_architecture(model)
    A = architecture.weighed(matrices.graph(A, architecture.self_loops))
    panels = [lambda ax: phases(A, y, model.q_ or 0.25, ax, phase=architecture.phase)]
    if len({trial.q for trial in model.trials_}) > 1:
        panels.append(lambda ax: charge(model, ax))
    panels.append(lambda ax: training(model, ax))
    if tested is not None:
        panels.append(lambda ax: confusion(*tested, ax))
    rows, columns = (2, 2) if len(panels) == 4 else (1, len(panels))
    whole = figure(rows, columns)
    for draw, part in zip(panels, whole.subfigures(rows, columns, wspace=0.06, hspace=0.06).flat, strict=True):
        draw(part.subplots())
    return whole


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure atomically, as PNG, SVG or PDF by the end of its name."""
    form = file_format(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=form, dpi=120, bbox_inches="tight")


def file_format(path: FilePath) -> str:
    """The format that `save` would write, or the error that would stop it being drawn."""
    form = Path(path).suffix[1:].lower()
    if form not in FORMATS:
        raise ValueError(f"cannot draw to {path}: end its name with one of .{', .'.join(FORMATS)}.")
    figure()
    return form


def figure(rows: int = 1, columns: int = 1) -> Figure:
    """An empty figure with room for this many panels."""
    try:
        import matplotlib.figure
    except ImportError as error:
        raise ImportError("plots need matplotlib. Run: pip install 'magnet-ref[plot]'") from error
    return matplotlib.figure.Figure((columns * PANEL[0], rows * PANEL[1]), layout="constrained")


def trained(model: Any) -> Any:
    fitted_architecture(model)
    if not model.history_.val_loss:
        raise ValueError("this model's weights were imported, so it has no training to draw; call fit first")
    return model


def panel(ax: Axes) -> Axes:
    ax = figure().subplots() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def scatter(ax: Axes, z: np.ndarray, y: np.ndarray | None) -> None:
    """Complex numbers as points, coloured by their labels, with the unlabelled ones pale and underneath."""
    colours = np.full(len(z), COLOURS[0] if y is None else PALE)
    known = np.zeros(len(z), bool) if y is None else labelled(y)
    if y is not None and known.any():
        names, codes = commonest(y[known], len(COLOURS))
        colours[known] = np.array(COLOURS)[codes]
        key = [*COLOURS[: len(names)], *[PALE] * (not known.all())]
        handles = [ax.plot([], [], "o", color=colour, label="class")[0] for colour in key]
        legend = ax.legend(handles=handles, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
        for text, name in zip(legend.get_texts(), [*names, "unlabelled"], strict=False):
            text.set(text=name, **VERBATIM)  # afterwards, since a legend leaves out labels that start with _
    order = known.argsort(kind="stable")
    ax.scatter(z.real[order], z.imag[order], np.clip(8000 / len(z), 4, 30), colours[order], linewidths=0)


def commonest(y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """At most `most` names fit to print, the last of which may stand for all the rarest classes, and y's codes."""
    classes, codes = encode(y)
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: most - (len(classes) > most)])
    names = ["".join(c if c.isprintable() else " " for c in str(label)) for label in classes[kept]]
    half = MAX_LETTERS // 2
    names = [name if len(name) <= MAX_LETTERS else f"{name[:half]}…{name[1 - half :]}" for name in names]
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    return names + [f"{len(classes) - len(kept):,} others"] * (len(kept) < len(classes)), places[codes]


def eigenvector(A: sp.csr_array, q: float, index: int, normalized: bool, phase: str) -> tuple[np.ndarray, bool]:
    """An eigenvector of a connected graph, in bounded time, and whether it converged."""
    from scipy.sparse.linalg import lobpcg  # slow to import

    if A.shape[0] <= EXACT_NODES:
        return spectrum(A, q, index + 1, normalized, phase=phase).vectors[:, index], True
    L = matrices.magnetic_laplacian(A, q, normalized, phase=phase)
    L, start = L / abs(L.data).max(), np.random.default_rng(0).standard_normal((A.shape[0], index + 1)) + 0j
    start[:, 0] = 1 + start[:, 0] / 100  # near the answer at q = 0
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it ran out of steps
        values, vectors = lobpcg(L, start, largest=False, tol=1e-6, maxiter=STEPS)
    u = vectors[:, index]
    return u, bool(np.linalg.norm(L @ u - values[index] * u) < 1e-5)
