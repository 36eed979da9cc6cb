"""What a layer is, and MagNet's own."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass

from .. import checks
from ..backends import Array
from ..graphs.operators import CONVS, Operator
from . import steps
from .blocks import Reach, TurningBlocks
from .filters import Filter, project_then_propagate, propagate_then_project
from .inputs import FLOWS, ByFlow, GraphInput, Input
from .parameters import Parameter, Shapes
from .steps import Backprop

MOST_PRECOMPUTED = 2**30  # bytes


@dataclass(eq=False)
class Layer(ABC):
    """A map from the nodes' rows to new ones, on a backend's planar arrays. For complex NumPy, see `PlainLayer`.

    A class that does all of its work through the backend's operations may say `recordable = True`, and its epochs
    are then replayed without Python. That is never inherited.

    Parameters
    ----------
    width : int
        The number of columns that it gives.
    operator : Operator
        Where its matrix M comes from, such as `CONVS["gcn"]`. The default is MagNet's, L_N − I.
    """

    width: int
    _: KW_ONLY
    operator: Operator = CONVS["magnet"]

    def __post_init__(self) -> None:
        checks.integer("width", self.width, 1)
        if not isinstance(self.operator, Operator):
            raise ValueError(f"operator must be an Operator, such as nn.CONVS['magnet-gcn'], not {self.operator!r}")

    @property
    def hops(self) -> int | None:
        """How many edges away a row of its output looks, which lets it skip rows. None means anywhere."""
        return None

    @abstractmethod
    def shapes(self, inputs: int) -> Shapes:
        """The shape of each of its arrays of weights, by name, for an input of this many columns."""

    @abstractmethod
    def forward(
        self, graph: GraphInput, X: Input, parameters: dict[str, Parameter], reach: Reach
    ) -> tuple[Array, Backprop]:
        """The output [reach.forward[0], planes, width] and the way back, as for the functions of `steps`."""

    def prepare(self, graph: GraphInput) -> None:  # noqa: B027
        """As a network's first layer, do once what need not be done in every epoch."""


@dataclass(eq=False)
class Convolution(Layer):
    """MagNet's layer, σ(Σₖ Tₖ(M) X Wₖ + b (1 + i)), or in GCN form σ(Mᴷ X W + b (1 + i)).

    Parameters
    ----------
    width : int
        The number of columns that it gives.
    order : int
        K, at least 1.
    relu : bool
        Whether σ is the complex ReLU, or nothing.
    normalize : bool
        Whether each row is then scaled to unit length.
    operator : Operator
        M, and which of the two forms it takes. The default is MagNet's, L_N − I.

    Examples
    --------
    >>> Convolution(16, order=2).shapes(inputs=5)
    {'weight': (3, 5, 16), 'bias': (16,)}
    """

    recordable = True

    order: int = 1
    relu: bool = True
    normalize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integer("order", self.order, 1)

    @property
    def hops(self) -> int:
        return self.order

    def shapes(self, inputs: int) -> Shapes:
        terms = self.order + 1 if self.operator.chebyshev else 1
        return {"weight": (terms, inputs, self.width), "bias": (self.width,)}

    def forward(
        self, graph: GraphInput, X: Input, parameters: dict[str, Parameter], reach: Reach
    ) -> tuple[Array, Backprop]:
        Z, back_filter = self.filtered(graph, X, parameters["weight"], reach)
        Z, back_activation = steps.activation(graph.ops, Z, parameters["bias"], self.relu)
        backprops = [back_filter, back_activation]
        if self.normalize:
            Z, back_scale = steps.unit_rows(graph.ops, Z)
            backprops.append(back_scale)
        return Z, steps.chain(backprops)

    def filtered(self, graph: GraphInput, X: Input, W: Parameter, reach: Reach) -> tuple[Array, Backprop]:
        """Σₖ Pₖ X Wₖ, in the order of multiplication that suits X."""
        P = self.filter(graph)
        is_first = X is graph.X  # features have no gradient
        if is_first and graph.expanded is not None:
            return propagate_then_project(P, graph.expanded, W, reach, needs_dX=False)
        if is_first and graph.by_flow and graph.slope:
            P = P._replace(M=graph.by_flow.M)
            expanded = P.expand(graph.by_flow.X, reach.from_input.forward)
            return propagate_then_project(
                P, expanded, W, reach, needs_dX=False, slope=graph.slope._replace(M=graph.by_flow.M)
            )
        is_narrow = X.sparse is None and X.dense_width < self.width
        if is_first and not (is_narrow and graph.learns_q):  # or `prepare` would have taken narrow features
            return project_then_propagate(P, X, W, reach, needs_dX=False, slope=graph.slope)
        assert X.dense is not None
        expanded = P.expand(X.dense, reach.from_input.forward)
        return propagate_then_project(P, expanded, W, reach, needs_dX=not is_first, slope=graph.slope)

    def prepare(self, graph: GraphInput) -> None:
        """Propagate fixed, narrow, dense features once and for all, unless that takes too much memory."""
        X = graph.X.dense
        if X is None or graph.X.sparse is not None or graph.M.mutable or X.shape[2] > 2 * self.width:
            return
        planes = 2 if self.operator.magnetic else 1
        if isinstance(graph.M, TurningBlocks):
            if self.order == 1 and (1 + len(FLOWS)) * X.nbytes <= MOST_PRECOMPUTED:
                graph.by_flow = graph.by_flow or ByFlow.of(graph.M, X)
        elif self.order * planes * X.nbytes <= MOST_PRECOMPUTED:
            graph.expanded = self.filter(graph).expand(X, graph.reach.from_input.forward)

    def filter(self, graph: GraphInput) -> Filter:
        return Filter(graph.ops, graph.M, graph.adjoint, self.order, self.operator.chebyshev)
