"""Opening a saved model, of whichever kind."""

from typing import Any

from .. import checks
from ..atomic import FilePath
from . import saving
from .estimator import Estimator, restored
from .links.predictor import LinkPredictor
from .nodes.classifier import NodeClassifier

KINDS: dict[str, type[Estimator]] = {"NodeClassifier": NodeClassifier, "LinkPredictor": LinkPredictor}


def load(path: FilePath) -> Any:
    """The model that `model.save(path)` or `--save` wrote. Nothing is unpickled.

    Parameters
    ----------
    path : str or path
        A file of this release or of an earlier one. A damaged, foreign or newer file raises ValueError.

    Returns
    -------
    NodeClassifier or LinkPredictor
        One that was fitted on a GPU gets `backend="auto"`.

    Examples
    --------
    >>> import tempfile
    >>> from magnet_ref import dsbm
    >>> A, y = dsbm(50)
    >>> model = NodeClassifier("magnet", q=0.25, epochs=5, backend="numpy").fit(A, None, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz")
    NodeClassifier(conv='magnet', q=0.25, epochs=5, backend='numpy')
    """
    return saving.read(path, lambda state: restored(KINDS[checks.choice("kind", state["kind"], KINDS)], state))
