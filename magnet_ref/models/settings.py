"""The settings and the fitted attributes that both estimators have: what they mean, and their limits."""

from .. import checks

MOST_ORDER = 100
MOST_LAYERS = 100
MOST_HIDDEN = 2**16

# Each estimator's docstring gets these in place of the lines {settings} and {attributes}.
SETTINGS = """\
conv : str, Operator or Layer
    The kind of layer: "magnet", "magnet-gcn" or another of `docs/matrices.md`; your own; or "auto".
q : float, "learn" or "auto"
    How much direction counts, usually from 0 to ¼. The real kinds of layer ignore it.
order : int
    The degree K of each layer's polynomial, up to 100. At 0 the layers do not use the edges.
layers, hidden : int
    How many layers, up to 100, and their width, up to 65,536.
activation : bool
    Whether the layers end in the complex ReLU.
normalize : bool
    Whether each layer scales its rows to unit length.
dropout : float
    The share of the last layer's output that is dropped before the head.
lr : float
    Adam's step.
weight_decay : float or "auto"
    The L2 penalty added to the gradient. "auto" falls as the training data grow.
epochs : int
    The most epochs in a fit.
patience : int or None
    Stop this long after the best epoch. None runs every epoch.
phase : str
    How weights enter the phase: "weight" as in the paper, "ratio" or "presence".
self_loops : "keep" or "drop"
    What becomes of the graph's own self-loops.
renormalize : bool
    Whether "digcn" normalises its matrix symmetrically once more, as its authors' code does.
edge_weights : "keep", "ignore", "unsigned" or "auto"
    Whether the weights count, or only their signs, or not even those.
node_vectors : bool or "auto"
    Whether to learn a vector for each node. A node that comes after the fit gets zeros.
scaling : bool
    Whether to scale the features.
backend : str or Backend
    "numba", which "auto" means; "numpy"; or "cupy".
dtype : "float32" or "float64"
    The precision of the network.
rng : int, Generator or None
    The seed of every random draw.
progress : bool
    Whether to show the progress of a fit."""

ATTRIBUTES = """\
classes_ : array
    The classes, in the order of the columns of `predict_proba`.
conv_, q_, architecture_
    The kind of layer, q and the other settings of the network, with every "auto" decided.
weights_ : dict of arrays
    `conv0.weight` [terms, in, out], `conv0.bias` [out], and so on to `head.weight` and `head.bias`.
    A Chebyshev layer has K + 1 terms, and the others one.
history_ : History
    The loss and the accuracy of each epoch, and the epoch that was kept.
trials_ : list of Trial
    How each candidate for the "auto" settings did.
encoder_ : Encoder
    How the first layer's input is made and scaled.
columns_ : Columns or None
    How the columns of X become numbers. Its `notes` say what was encoded, filled or left out.
feature_names_ : list of str or None
    The columns of X that are used, if X had names.
node_ids_, fingerprint_
    The ids and a sample of the edges, by which a model that keeps anything for particular nodes knows them again.
reading_ : dict or None
    How the graph's files were read, which `magnet-ref predict` repeats."""


def check_sizes(order: object, layers: object, hidden: object) -> None:
    """Refuse a network of an impossible size."""
    checks.integer("order", order, 0, MOST_ORDER)
    checks.integer("layers", layers, 1, MOST_LAYERS)
    checks.integer("hidden", hidden, 1, MOST_HIDDEN)
