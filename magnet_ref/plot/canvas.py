"""What all the pictures share: figures and their files, colours, and users' text."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..atomic import FilePath, atomic_write
from ..data.labels import encode

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
PANEL = (5.0, 4.2)  # inches
DPI = 120
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a3d9a", "#8c6d31")
BLUE, ORANGE = COLOURS[:2]
GREY = "#555555"
PALE = "#c8c8c8"
VERBATIM = {"parse_math": False, "usetex": False}  # for any text that holds a user's id or label
MAX_LETTERS = 20


def figure(rows: int = 1, columns: int = 1) -> "Figure":
    """An empty figure, with room for this many panels.

    Parameters
    ----------
    rows, columns : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> left, right = figure(1, 2).subplots(1, 2)
    """
    try:
        import matplotlib.figure
    except ImportError as error:
        raise ImportError("plots need matplotlib. Run: pip install 'magnet-ref[plot]'") from error
    width, height = PANEL
    return matplotlib.figure.Figure((columns * width, rows * height), layout="constrained")


def save(figure: "Figure", path: FilePath) -> None:
    """Write a figure atomically, as PNG, SVG or PDF by the end of its name.

    Parameters
    ----------
    figure : Figure
    path : str or Path

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(figure(), f"{folder}/empty.svg")
    """
    form = file_format(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=form, dpi=DPI, bbox_inches="tight")


def file_format(path: FilePath) -> str:
    """The format that `save` would write, or the error that would stop it. Call it before long work.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    {"png", "svg", "pdf"}

    Examples
    --------
    >>> file_format("phases.PNG")
    'png'
    """
    form = Path(path).suffix[1:].lower()
    if form not in FORMATS:
        raise ValueError(f"cannot draw to {path}: end its name with one of .{', .'.join(FORMATS)}.")
    figure()
    return form


def panel(ax: "Axes | None") -> "Axes":
    """The given axes, or those of a new figure, in our style."""
    ax = figure().subplots() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shortened(value: object) -> str:
    """An id or a label as one short line: its start and its end, if it is long."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    half = MAX_LETTERS // 2
    return text if len(text) <= MAX_LETTERS else f"{text[:half]}…{text[1 - half :]}"


def commonest(y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """At most `most` names fit to print, the last of which may stand for all the rarest classes, and y's codes."""
    classes, codes = encode(y)
    if len(classes) <= most:
        return [shortened(label) for label in classes], codes
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: most - 1])
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    return [*map(shortened, classes[kept]), f"{len(classes) - len(kept):,} others"], places[codes]


def shaded_table(ax: "Axes", names: list[str], shades: np.ndarray, cells: np.ndarray) -> None:
    """A square table with `shades` from 0 to 1. Its `cells` are written in, unless they would be too small to read."""
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1)
    size = np.clip(110 / len(names), 7, 10)  # points
    cell_size = min(size, 280 / len(names) / max(len(str(cell)) for cell in cells.flat))
    if cell_size >= 6:
        for row, column in np.argwhere(cells):
            colour = "white" if shades[row, column] > 0.55 else "black"
            ax.text(column, row, cells[row, column], ha="center", va="center", color=colour, size=cell_size)
    crowded = sum(map(len, names)) > 24 and max(map(len, names)) > 2
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(names)), names, size=size, **VERBATIM, **slant)
    ax.set_yticks(range(len(names)), names, size=size, **VERBATIM)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color=PALE)
