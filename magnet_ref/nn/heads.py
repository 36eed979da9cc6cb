"""From the last layer's rows to an output for each node or pair that is asked about."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from ..backends import Array, Backend
from . import steps
from .parameters import Parameter, Shapes
from .steps import Backprop, Dropout

if TYPE_CHECKING:
    from ..backends.cpu import NumbaBackend

Places = slice | Array  # a run of nodes, or in int32 nodes [m] or pairs of them [m, 2]


@dataclass(eq=False)
class Head(ABC):
    """Reads a row for each node or pair, then unwinds it to [Re, Im] and applies dropout and a linear map.

    It works on a backend's planar arrays, and may be `recordable` as a `Layer` may. For complex NumPy, see `PlainHead`.

    Parameters
    ----------
    outputs : int
        The number of classes, or of values to predict.
    """

    outputs: int

    @abstractmethod
    def read(self, ops: Backend, Z: Array, places: Places) -> tuple[Array, Backprop]:
        """A row [m, planes, columns] for each of `places`, and the way back to Z."""

    def columns(self, width: int) -> int:
        """How many columns `read` gives for rows of this width."""
        return width

    def shapes(self, planes: int, width: int) -> Shapes:
        return {"weight": (planes * self.columns(width), self.outputs), "bias": (self.outputs,)}

    def forward(
        self, ops: Backend, Z: Array, places: Places, parameters: dict[str, Parameter], drop: Dropout | None
    ) -> tuple[Array, Backprop]:
        """The outputs [m, 1, outputs], and the way back to Z."""
        rows, back_read = self.read(ops, Z, places)
        rows, back_unwind = steps.unwind(rows)
        rows, back_dropout = steps.dropout(ops, rows, drop)
        outputs, back_linear = steps.linear(ops, rows, parameters["weight"], parameters["bias"])
        return outputs, steps.chain([back_read, back_unwind, back_dropout, back_linear])


class NodeHead(Head):
    """Reads each node's own row, z_u.

    Parameters
    ----------
    outputs : int
        The number of classes, or of values to predict.

    Examples
    --------
    >>> NodeHead(3).shapes(planes=2, width=16)
    {'weight': (32, 3), 'bias': (3,)}
    """

    recordable = True

    def read(self, ops: Backend, Z: Array, places: Places) -> tuple[Array, Backprop]:
        if not isinstance(places, slice):
            raise ValueError("NodeHead reads nodes, not pairs; for links, use HermitianHead or SideBySideHead")
        # The training nodes come first, so their gradient is that of Z's leading rows as it stands.
        return Z[places], lambda G: G


class SideBySideHead(Head):
    """The paper's link head: reads z_u beside z_v for each pair (u, v).

    Parameters
    ----------
    outputs : int
        The number of classes, or of values to predict.

    Examples
    --------
    >>> SideBySideHead(2).shapes(planes=2, width=16)
    {'weight': (64, 2), 'bias': (2,)}
    """

    recordable = True

    def columns(self, width: int) -> int:
        return 2 * width

    def read(self, ops: Backend, Z: Array, places: Places) -> tuple[Array, Backprop]:
        pairs = as_pairs(self, places)
        return ops.pair(Z, pairs, product=False), lambda G: ops.pair_grad(Z, pairs, False, G)


class HermitianHead(Head):
    """Reads z_u ⊙ conj(z_v) for each pair (u, v), whose real part is symmetric and imaginary part antisymmetric.

    So that real layers can tell u → v from v → u too, the two halves of their rows serve as Re and Im.

    Parameters
    ----------
    outputs : int
        The number of classes, or of values to predict.

    Examples
    --------
    >>> HermitianHead(2).shapes(planes=2, width=16)
    {'weight': (32, 2), 'bias': (2,)}
    """

    recordable = True

    def read(self, ops: Backend, Z: Array, places: Places) -> tuple[Array, Backprop]:
        pairs = as_pairs(self, places)
        halves = Z.reshape(len(Z), 2, -1)

        def backprop(G: Array) -> Array:
            return ops.pair_grad(halves, pairs, True, G).reshape(Z.shape)

        return ops.pair(halves, pairs, product=True), backprop

    def forward(
        self, ops: Backend, Z: Array, places: Places, parameters: dict[str, Parameter], drop: Dropout | None
    ) -> tuple[Array, Backprop]:
        """The same steps as one, where the backend can. The pairs' rows, its largest arrays, are then never stored."""
        if type(self) is not HermitianHead or self.outputs > ops.most_fused_outputs:
            return super().forward(ops, Z, places, parameters, drop)
        W = parameters["weight"]
        bias = parameters["bias"]
        halves = Z.reshape(len(Z), 2, -1)
        outputs, back_head = cast("NumbaBackend", ops).hermitian_head(
            halves, as_pairs(self, places), W.value, bias.value, steps.chance_to_keep(drop), drop.key if drop else None
        )

        def backprop(G: Array) -> Array:
            ops.total(G, bias.grad)
            return back_head(G, W.grad).reshape(Z.shape)

        return outputs, backprop


def as_pairs(head: Head, places: Places) -> Array:
    if isinstance(places, slice) or places.ndim != 2:
        raise ValueError(f"{type(head).__name__} reads pairs [m, 2], not nodes; give pairs, or use NodeHead")
    return places
