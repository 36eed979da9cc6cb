"""Layers, heads, losses and the training loop, to build networks of your own. See `docs/extending.md`.

Nothing here knows of labels, settings or files. To read it, start from `Supervised.gradient` in `objectives.py`, which
is a whole pass forwards and backwards.
"""

from ..graphs.matrices import Polar
from ..graphs.operators import CONVS, Operator
from .checking import check_gradients
from .heads import Head, HermitianHead, NodeHead, SideBySideHead
from .layers import Convolution, Layer
from .losses import CrossEntropy, Loss
from .network import Network
from .objectives import supervised
from .plain import PlainHead, PlainLayer, PlainLoss
from .training import History, train

__all__ = [
    "CONVS",
    "Convolution",
    "CrossEntropy",
    "Head",
    "HermitianHead",
    "History",
    "Layer",
    "Loss",
    "Network",
    "NodeHead",
    "Operator",
    "PlainHead",
    "PlainLayer",
    "PlainLoss",
    "Polar",
    "SideBySideHead",
    "check_gradients",
    "supervised",
    "train",
]
