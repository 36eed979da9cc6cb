"""What the estimators share: their settings, the forward pass of a fitted network, and their saved state."""

import copy
import textwrap
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from .. import checks
from ..atomic import FilePath
from ..backends import Array, Backend, get_backend, gpu_memory
from ..data.tables import Columns
from ..graphs import matrices
from ..graphs.operators import CONVS, Operator
from ..nn.layers import Layer
from ..nn.network import Network
from ..nn.parameters import Weights
from ..nn.training import History
from . import given, saving, settings
from .architecture import WEIGHINGS, Architecture
from .features import Encoder
from .given import ForModel
from .identity import Fingerprint, OtherGraph
from .saving import State, require
from .selection import Trial, set_up_threads
from .work import both


class Learned:
    """What `fit` finds. They are declared apart from the settings, so that they are no arguments of the constructor."""

    architecture_: Architecture
    encoder_: Encoder
    weights_: Weights
    classes_: np.ndarray
    history_: History
    trials_: list[Trial]
    columns_: Columns | None = None
    feature_names_: list[str] | None = None
    fingerprint_: Fingerprint | None = None
    node_ids_: Any = None
    reading_: dict[str, Any] | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Learned):
    """Follows scikit-learn's conventions: the constructor only stores, and what `fit` finds ends in `_`."""

    conv: str | Operator | Layer = "auto"
    q: float | str = "auto"
    order: int = 1
    layers: int = 2
    hidden: int = 32
    activation: bool = True
    normalize: bool = False
    dropout: float = 0.5
    lr: float = 0.01
    weight_decay: float | str = "auto"
    epochs: int = 1000
    patience: int | None = 100
    phase: str = "ratio"
    self_loops: str = "keep"
    renormalize: bool = False
    edge_weights: str = "auto"
    node_vectors: bool | str = "auto"
    scaling: bool = True
    backend: str | Backend = "auto"
    dtype: Any = "float32"
    rng: int | np.random.Generator | None = 0
    progress: bool = True

    def __init_subclass__(cls) -> None:
        """Put the shared entries into the subclass's docstring, so that `help` lists everything in one place."""
        for line, entries in [("{settings}", settings.SETTINGS), ("{attributes}", settings.ATTRIBUTES)]:
            if cls.__doc__ and line in cls.__doc__:
                indent = cls.__doc__.partition(line)[0].rpartition("\n")[2]
                cls.__doc__ = cls.__doc__.replace(indent + line, textwrap.indent(entries, indent))

    def __repr__(self) -> str:
        """The call that makes this estimator, with only the settings that were changed."""
        changed = []
        for field in fields(self):
            value = repr(getattr(self, field.name))
            if value != repr(field.default):
                changed.append(f"{field.name}={value}")
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "architecture_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn calls this, so it is there

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. `deep` is there for scikit-learn, and changes nothing."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change settings for the next `fit`. Only `backend` affects a model that is already fitted."""
        for name, value in params.items():
            setattr(self, checks.choice("a setting", name, self.get_params()), value)
        return self

    @property
    def conv_(self) -> str | Operator | Layer:
        """The kind of layer that was fitted."""
        return self.architecture_.conv

    @property
    def q_(self) -> float:
        """The q that was given, chosen or learned; 0 for the real kinds of layer."""
        return float(self.architecture_.q)

    def propagation_matrix(self, A: object) -> sp.csr_array:
        """The matrix that the fitted layers multiply by.

        Parameters
        ----------
        A : graph

        Returns
        -------
        CSR [nodes, nodes]
            In the order of A's nodes.
        """
        architecture = fitted_architecture(self)
        polar = architecture.polar(matrices.graph(A, architecture.self_loops))
        return architecture.operator.at(polar, self.q_)

    def embed(self, A: object, X: object = None) -> np.ndarray:
        """The last layer's output.

        Parameters
        ----------
        A : graph
        X : array, table or None
            Features of the kind that `fit` was given.

        Returns
        -------
        array [nodes, 2 · hidden]
            A row [Re, Im] for each node, in the order of A's nodes. The real kinds of layer have only [Re].
        """
        network, Z = self._forward(A, X)
        return network.ops.to_numpy(Z).reshape(len(Z), -1)

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one `.npz` file, which `magnet_ref.load` reads back.

        Parameters
        ----------
        path : str or path
            The file gets exactly this name, and is replaced only once it is whole.
        """
        kind = next(cls for cls in type(self).__mro__ if Estimator in cls.__bases__)
        saving.write(path, state_of(self, kind), lambda state: restored(kind, state))

    def _state(self) -> State:
        """What a subclass has learned beyond the shared attributes, as nested plain values and arrays."""
        return {}

    def _restore(self, state: State) -> None:
        """Set what `_state` gave, and raise ValueError if it does not fit the shared attributes, which are set."""

    def _check(self) -> int:
        """Refuse bad settings, and return the seed of every random draw in a fit."""
        if not isinstance(self.conv, Operator | Layer):
            checks.choice("conv", self.conv, ["auto", *CONVS])
        if isinstance(self.q, str):
            checks.choice("q, if it is not a number,", self.q, ["auto", "learn"])
        else:
            checks.number("q", self.q)
        settings.check_sizes(self.order, self.layers, self.hidden)
        checks.integer("epochs", self.epochs, 1)
        if self.patience is not None:
            checks.integer("patience, if it is not None,", self.patience, 1)
        checks.number("dropout", self.dropout, below=1)
        checks.number("lr", self.lr)
        if self.weight_decay != "auto":
            checks.number('weight_decay, if it is not "auto",', self.weight_decay)
        checks.choice("phase", self.phase, matrices.FLOWS)
        checks.choice("edge_weights", self.edge_weights, ["auto", *WEIGHINGS])
        checks.choice("dtype", getattr(self.dtype, "__name__", str(self.dtype)), ["float32", "float64"])
        if self.node_vectors != "auto":
            checks.flag('node_vectors, if it is not "auto",', self.node_vectors)
        for name in ("activation", "normalize", "scaling", "renormalize", "progress"):
            checks.flag(name, getattr(self, name))
        if self.rng is not None and not isinstance(self.rng, np.random.Generator):
            checks.integer("rng, if it is not None or a Generator,", self.rng, 0)
        return int(np.random.default_rng(self.rng).integers(2**63))

    def _given(self, A: object, X: object) -> ForModel:
        """The arguments of a fitted model's method, checked. A may be such a result already."""
        fitted_architecture(self)
        return A if isinstance(A, ForModel) else given.for_model(self, A, X)

    def _forward(self, A: object, X: object = None) -> tuple[Network, Array]:
        """`forward` for this model's own network. A may be what `given.for_model` has made already."""
        data = self._given(A, X)
        return forward(get_backend(self.backend), self.architecture_, self.encoder_, self.weights_, data)


Model = TypeVar("Model", bound=Estimator)


def checked_seed(model: Estimator) -> int:
    """Refuse bad settings, and return the seed of every random draw in a fit."""
    return model._check()


def plain(model: Model) -> Model:
    """An unfitted copy with Python's scalars for NumPy's, in which sizes would overflow and rates lose digits."""
    scalars = {name: value.item() for name, value in model.get_params().items() if isinstance(value, np.generic)}
    return replace(model, **scalars)


def given_architecture(model: Estimator, head: str) -> Architecture:
    """The settings that define the network, some of which may still be "auto"."""
    values: dict[str, Any] = plain(model).get_params() | {"head": head, "dtype": np.dtype(model.dtype).name}
    return Architecture(**{name: values[name] for name in Architecture._fields if name in values})


def fitted_architecture(model: Estimator) -> Architecture:
    """The architecture that `fit` decided on, or an error if there has been no fit."""
    if not hasattr(model, "architecture_"):
        raise ValueError(f"this {type(model).__name__} is not fitted; call fit first")
    return model.architecture_


def require_known_nodes(encoder: Encoder, data: ForModel) -> None:
    """Never give one graph's node vectors to the nodes of another."""
    if encoder.node_vectors and data.fitted_rows is None:
        raise OtherGraph(
            f"this model learned a vector for each of {encoder.node_vectors:,} nodes, so A must have the same nodes, "
            "by id or else as its first rows, and most of the same edges; to predict on other graphs, fit with "
            "node_vectors=False"
        )


@gpu_memory()
def forward(
    ops: Backend, architecture: Architecture, encoder: Encoder, weights: Weights, data: ForModel
) -> tuple[Network, Array]:
    """A trained network on `ops`, and its last layer's output [nodes, planes, width] for every node of `data`."""
    require_known_nodes(encoder, data)
    classes = len(weights["head.bias"])
    shapes = architecture.shapes(encoder.width, classes)
    if {name: array.shape for name, array in weights.items()} != shapes:  # kernels do not check bounds
        raise ValueError(f"weights_ does not suit this model; give it arrays of the shapes {shapes}")
    network = architecture.network(ops, encoder.width, classes, weights)
    A = architecture.weighed(data.A)
    with np.errstate(all="ignore"):
        encoded, polar = both(
            lambda: encoder.encode(ops, A, data.X, architecture.dtype, fitted_rows=data.fitted_rows),
            lambda: architecture.polar(A),
            set_up_threads(ops, A),
        )
        graph = network.on(polar, encoded)
        del polar  # it is large, and the graph has its own copy
        Z, _ = network.embed(graph)
        if not ops.xp.isfinite(Z.sum()):
            raise ValueError(f"X is so large that {architecture.dtype} overflows; give it in the units used for fit")
    return network, Z


def state_of(model: Estimator, kind: type[Estimator]) -> State:
    """All of a fitted model of this `kind`, as plain values and arrays."""
    network = saving.pack_network(fitted_architecture(model), model.encoder_, model.weights_)
    values = {field.name: getattr(model, field.name) for field in fields(kind)}
    values["backend"] = portable_name(model.backend)
    values["dtype"] = np.dtype(model.dtype).name
    if isinstance(model.rng, np.random.Generator):
        values["rng"] = copy.deepcopy(model.rng).integers(2**63)
    return {
        "kind": kind.__name__,
        "settings": values,
        **network,
        **saving.pack_inputs(model),
        "classes": model.classes_,
        "history": asdict(model.history_),
        "trials": [trial._asdict() for trial in model.trials_],
        "own": model._state(),
    }


def restored(kind: type[Model], state: State) -> Model:
    """The model that `state_of` took apart, checked."""
    model = kind().set_params(**state["settings"])
    classes = model.classes_ = state["classes"]
    require(classes.ndim == 1 and len(set(classes)) == len(classes) > 1, "the classes are not two or more, distinct")
    saving.unpack_inputs(model, state)
    nodes = model.fingerprint_.count if model.fingerprint_ else 0
    model.architecture_, model.encoder_, model.weights_ = saving.unpack_network(state, len(classes), nodes)
    width = model.columns_.width if model.columns_ else 0
    require(model.encoder_.feature_columns in (0, width), "the encoder does not fit the columns")
    model.history_ = History(**state["history"])
    model.trials_ = [Trial(**trial) for trial in state["trials"]]
    model._restore(state["own"])
    return model


def portable_name(backend: str | Backend) -> str:
    """A CPU backend keeps its name, and with it its rounding. The next machine may have no other."""
    if isinstance(backend, Backend) and backend.xp is np:
        backend = {"Backend": "numpy", "NumbaBackend": "numba"}.get(type(backend).__name__, "auto")
    return str(backend) if backend in ("numpy", "numba") else "auto"
