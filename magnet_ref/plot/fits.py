"""Pictures of a fitted model."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks, metrics
from ..data.labels import as_labels, labelled
from ..graphs import intake, matrices
from ..graphs.operators import CONVS
from ..models.estimator import Estimator, fitted_architecture
from .canvas import BLUE, COLOURS, GREY, ORANGE, commonest, figure, panel, shaded_table
from .eigenvectors import phases

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_CLASSES = 20


def training(model: Estimator, ax: "Axes | None" = None) -> "Figure":
    """The training and validation loss after each epoch, with the epoch whose weights were kept.

    Parameters
    ----------
    model : NodeClassifier or LinkPredictor
        Fitted.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import magnet_ref as mr
    >>> A, y = mr.dsbm(60, clusters=2)
    >>> model = mr.NodeClassifier("magnet", q=0.25, epochs=5, backend="numpy").fit(A, y=y)
    >>> training(model).axes[0].get_title()
    'Training'
    """
    require_training(model)
    history = model.history_
    epochs = np.arange(1, len(history.val_loss) + 1)
    kept = history.best_epoch
    ax = panel(ax)
    ax.plot(epochs, history.train_loss, color=ORANGE, linewidth=1, label="training")
    ax.plot(epochs, history.val_loss, color=BLUE, label="validation")
    ax.plot(kept + 1, history.val_loss[kept], "o", color=BLUE, mec="white", label=f"kept: epoch {kept + 1}")
    ax.set(title="Training", xlabel="epoch", ylabel="loss", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax.figure


def charge(model: Estimator, ax: "Axes | None" = None) -> "Figure":
    """The validation accuracy at each q that `fit` tried, for each kind of layer.

    Where other settings varied too, a point is the trial with the lowest validation loss among those scored on the
    most folds. A kind of layer that has no q is a level line.

    Parameters
    ----------
    model : NodeClassifier or LinkPredictor
        Fitted.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import magnet_ref as mr
    >>> A, y = mr.dsbm(60, clusters=2)
    >>> model = mr.NodeClassifier("magnet", epochs=5, backend="numpy").fit(A, y=y)
    >>> charge(model).axes[0].get_title()
    'Does direction help?'
    """
    require_training(model)
    worst_first = sorted(model.trials_, key=lambda trial: (trial.folds, -trial.val_loss))
    best = {(trial.conv, trial.q): trial for trial in worst_first}
    chosen = worst_first[-1]
    ax = panel(ax)
    for conv, colour in zip(sorted({conv for conv, _ in best}), COLOURS, strict=False):
        points = sorted((q, 100 * trial.val_accuracy) for (kind, q), trial in best.items() if kind == conv)
        if has_charge(conv):
            ax.plot(*zip(*points, strict=True), "o-", color=colour, label=conv)
        else:
            ax.axhline(points[0][1], linestyle="--", linewidth=1, color=colour, label=f"{conv} (no q)")
    place = chosen.q if has_charge(chosen.conv) else max(q for _, q in best) / 2
    ax.plot(place, 100 * chosen.val_accuracy, "o", ms=13, mfc="none", color=GREY, label="chosen")
    ax.set(title="Does direction help?", xlabel="q (0 ignores direction)", ylabel="validation accuracy (%)")
    ax.margins(0.08)
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= min(high, 100)])
    ax.legend(frameon=False)
    return ax.figure


def confusion(labels: ArrayLike, predicted: ArrayLike, ax: "Axes | None" = None) -> "Figure":
    """How often each class was predicted as each, shaded by the share of its row. Past 20, rare classes are merged.

    Parameters
    ----------
    labels, predicted : array [m], dict or Series
        The true and the predicted class of each node. If both have ids, they are joined by them.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> confusion(["a", "a", "b"], ["a", "b", "b"]).axes[0].get_title()
    '2 of 3 predicted right'
    """
    true, guessed = side_by_side(labels, predicted)
    both = np.concatenate([true, guessed])
    if not len(both) or not labelled(both).all():
        raise ValueError("labels and predicted must not be empty or hold -1, None or NaN; leave out unlabelled nodes")
    names, codes = commonest(both, MAX_CLASSES)
    counts = metrics.confusion_matrix(*codes.reshape(2, -1))
    ax = panel(ax)
    shaded_table(ax, names, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), counts)
    ax.set(title=f"{(true == guessed).sum():,} of {len(true):,} predicted right", xlabel="predicted", ylabel="true")
    return ax.figure


def summary(
    model: Estimator, A: object, y: object = None, tested: tuple[ArrayLike, ArrayLike] | None = None
) -> "Figure":
    """`phases`, `charge` if q was searched, `training`, and `confusion` if there is a test, in one figure.

    Parameters
    ----------
    model : NodeClassifier or LinkPredictor
        Fitted.
    A : matrix [n, n] or graph
        Whose phases to draw, at the model's q, or at 0.25 if that is 0.
    y : array [n], dict or Series, optional
        Labels to colour the nodes by.
    tested : (labels, predicted), optional
        The arguments of `confusion`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import magnet_ref as mr
    >>> A, y = mr.dsbm(60, clusters=2)
    >>> model = mr.NodeClassifier("magnet", q=0.25, epochs=5, backend="numpy").fit(A, y=y)
    >>> [ax.get_title() for ax in summary(model, A, y).axes]
    ['Nodes by magnetic phase', 'Training']
    """
    architecture = fitted_architecture(model)
    as_the_model_sees_it = architecture.weighed(matrices.graph(A, architecture.self_loops))
    graph = intake.with_ids(as_the_model_sees_it, intake.nodes(A))
    panels = [partial(phases, graph, y, model.q_ or 0.25, phase=architecture.phase)]
    tried = {(trial.conv, trial.q) for trial in model.trials_}
    if len(tried) > len({conv for conv, _ in tried}):  # some kind of layer met more than one q
        panels.append(partial(charge, model))
    panels.append(partial(training, model))
    if tested is not None:
        panels.append(partial(confusion, *tested))

    shape = (2, 2) if len(panels) == 4 else (1, len(panels))
    whole = figure(*shape)
    parts = whole.subfigures(*shape, squeeze=False, wspace=0.06, hspace=0.06)
    for draw, part in zip(panels, parts.flat, strict=True):
        draw(ax=part.subplots())
    return whole


def has_charge(conv: str) -> bool:
    return conv not in CONVS or CONVS[conv].magnetic


def require_training(model: Estimator) -> None:
    fitted_architecture(model)
    if not model.history_.val_loss:
        raise ValueError("this model's weights were imported, so it has no training to draw; call fit first")


def side_by_side(labels: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both as arrays of objects in one order: joined by id if both have ids, and otherwise by position."""
    if hasattr(labels, "keys") and hasattr(predicted, "keys") and list(labels.keys()) != list(predicted.keys()):
        lacking = [node for node in labels.keys() if node not in predicted]  # noqa: SIM118, a Series iterates its values
        if lacking:
            raise ValueError(f"predicted has no class for {checks.a_few(lacking)}; leave those nodes out of labels")
        predicted = [predicted[node] for node in labels.keys()]  # noqa: SIM118
    true, guessed = (
        as_labels(list(y.values()) if isinstance(y, Mapping) else y, len(labels)) for y in (labels, predicted)
    )
    return true.astype(object), guessed.astype(object)
