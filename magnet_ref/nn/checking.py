"""Hand-derived gradients against finite differences."""

import numpy as np

from .objectives import Objective

STEP = 1e-6
DIRECTIONS = 10  # tried for each array, until one crosses no jump


def check_gradients(objective: Objective, tolerance: float = 1e-5, rng: int = 0) -> dict[str, float]:
    """Compare the gradient of each array of weights with (loss(w + εd) − loss(w − εd)) / 2ε, for a random d.

    A direction that crosses the ReLU's jump is drawn again. The weights are left as they were.

    Parameters
    ----------
    objective : Objective
        As from `supervised`, for a network in float64.
    tolerance : float
        The largest relative error that passes.
    rng : int
        Seeds the directions and the dropout mask.

    Returns
    -------
    dict
        The relative error for each array, by name.

    Raises
    ------
    AssertionError
        Names the arrays whose gradients are wrong. A layer's dX is checked through the layers before it, so to check
        that, do not put it first.

    Examples
    --------
    >>> from magnet_ref.nn import Convolution, CrossEntropy, Network, NodeHead, supervised
    >>> network = Network([Convolution(4)], NodeHead(2), features=3, backend="numpy", dtype="float64")
    >>> objective = supervised(network, np.eye(3, k=1), np.eye(3), CrossEntropy(), ([0, 1], [0, 1]), ([2], [1]))
    >>> list(check_gradients(objective))
    ['conv0.weight', 'conv0.bias', 'head.weight', 'head.bias']
    """
    if objective.parameters.flat.value.dtype != np.float64:
        raise ValueError("finite differences need double precision; build the network with dtype='float64'")
    generator = np.random.default_rng(rng)
    errors = {name: relative_error(objective, name, generator) for name in objective.parameters}
    if wrong := [f"{name} by {error:.1e}" for name, error in errors.items() if not error <= tolerance]:
        raise AssertionError(
            f"gradients differ from finite differences: {', '.join(wrong)}. "
            "The mistake is in the last layer named, or in the dX that the part after it sends back"
        )
    return errors


@np.errstate(all="ignore")  # NaN is reported below
def relative_error(objective: Objective, name: str, rng: np.random.Generator) -> float:
    """How far one array's gradient is from the slope of the loss, along a random direction."""
    ops = objective.parameters.ops
    parameter = objective.parameters[name]
    start = ops.to_numpy(parameter.value).copy()
    key = ops.asarray([rng.integers(2**32)], np.uint32)
    scores = ops.zeros((2, 2), np.float64)

    def loss(weights: np.ndarray) -> float:
        ops.write(parameter.value, weights)
        objective.gradient(key, scores)
        return float(ops.to_numpy(scores)[0, 0])

    if not np.isfinite(loss(start)):
        raise ValueError("the loss is NaN or infinite, so it has no gradient to check; look at the forward pass")

    def slope(direction: np.ndarray, step: float) -> float:
        return (loss(start + step * direction) - loss(start - step * direction)) / (2 * step)

    for _ in range(DIRECTIONS):
        direction = rng.standard_normal(start.shape)
        measured = slope(direction, STEP)
        closer = slope(direction, STEP / 4)
        middle = loss(start)  # last, so that the weights and the gradient are those at `start`
        derived = float(np.vdot(ops.to_numpy(parameter.grad), direction))
        scale = max(abs(measured), abs(derived), 1e-3 * abs(middle), 1e-12)  # rounding hides a slope far below the loss
        if abs(measured - closer) <= 1e-6 * scale:  # or the step crossed a jump or a kink
            return abs(measured - derived) / scale
    raise ValueError(f"the loss is not smooth at the present {name}, so it has no gradient; try other weights")
