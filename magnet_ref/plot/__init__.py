"""Pictures of a graph and of a fitted model. They need matplotlib, which is imported only when one is drawn.

Each function returns a matplotlib `Figure`. It draws on `ax` if that is given, and otherwise on a new figure that
pyplot knows nothing of, so no global state changes. Ids and labels are shown as they are, never as mathematics.
"""

from .canvas import figure, file_format, save
from .eigenvectors import phases
from .fits import charge, confusion, summary, training
from .flows import clusters

__all__ = ["charge", "clusters", "confusion", "figure", "file_format", "phases", "save", "summary", "training"]
