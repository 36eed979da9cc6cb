"""MagNet, the neural network for directed graphs, with every gradient derived by hand."""

from . import crosscheck, datasets, metrics, nn, plot, pygsd
from .data.splits import split_links
from .files import read_graph
from .graphs.clusters import cluster
from .graphs.encodings import positional_encodings
from .graphs.generators import dsbm
from .graphs.matrices import hermitian_adjacency, magnetic_laplacian
from .graphs.operators import propagation_matrix
from .graphs.spectral import fourier_transform, inverse_fourier_transform, spectral_filter, spectrum
from .models.links.predictor import LinkPredictor
from .models.loading import load
from .models.nodes.classifier import NodeClassifier
from .models.tuning import tune
from .nn.functional import chebyshev_conv, complex_relu

__version__ = "0.2.0"

__all__ = [
    "LinkPredictor",
    "NodeClassifier",
    "chebyshev_conv",
    "cluster",
    "complex_relu",
    "crosscheck",
    "datasets",
    "dsbm",
    "fourier_transform",
    "hermitian_adjacency",
    "inverse_fourier_transform",
    "load",
    "magnetic_laplacian",
    "metrics",
    "nn",
    "plot",
    "positional_encodings",
    "propagation_matrix",
    "pygsd",
    "read_graph",
    "spectral_filter",
    "spectrum",
    "split_links",
    "tune",
]
