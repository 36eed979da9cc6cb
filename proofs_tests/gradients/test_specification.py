"""The specification's own backward pass against finite differences. The fast paths are then tested against it."""

import numpy as np
import pytest
from helpers import specified
from hypothesis import assume, given
from hypothesis import strategies as st

from magnet_ref import specification as spec
from magnet_ref.crosscheck.strategies import graphs
from magnet_ref.graphs.operators import CONVS

STEP = 1e-7
shapes = st.fixed_dictionaries(
    {"order": st.integers(0, 3), "layers": st.integers(1, 3), "activation": st.booleans(), "normalize": st.booleans()}
)


def example(net, nodes, seed):
    """Weights, and the other arguments of `loss_and_gradients`, with dropout and a node that is asked about twice."""
    rng = np.random.default_rng(seed)
    weights = spec.initial_weights(net, features=2, hidden=4, classes=3, rng=rng)
    places = np.array([0, 1, 1, 2] if net.head == "node" else [[0, 1], [1, 0], [2, 2], [1, 2]])
    kept = 2.0 * rng.integers(2, size=(4, len(weights["head.weight"])))
    return weights, (rng.standard_normal((nodes, 2)), places, np.array([0, 1, 2, 0]), kept)


def slope(loss):
    """d loss(step) / d step at 0."""
    above, middle, below = loss(STEP), loss(0), loss(-STEP)
    assume(abs(above + below - 2 * middle) < 1e-11)  # or the step crossed the ReLU's jump
    return pytest.approx((above - below) / (2 * STEP), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("head", ["node", "linear", "hermitian"])
@given(A=graphs(3, 8), conv=st.sampled_from(list(CONVS)), shape=shapes, seed=st.integers(0, 2**32))
def test_every_weights_gradient(head, A, conv, shape, seed):
    net = specified(A, conv, 0.17, head=head, **shape)
    weights, data = example(net, len(A), seed)
    _, gradients = spec.loss_and_gradients(net, weights, *data)
    for name, start in weights.items():
        along = np.random.default_rng(seed).standard_normal(start.shape)

        def loss(step, name=name, start=start, along=along):
            return spec.loss_and_gradients(net, weights | {name: start + step * along}, *data)[0]

        assert np.vdot(gradients[name], along) == slope(loss), name


@pytest.mark.parametrize("conv", ["magnet", "magnet-gcn"])
@given(A=graphs(3, 8) | graphs(3, 8, signed=True), q=st.floats(0.01, 0.24), shape=shapes, seed=st.integers(0, 2**32))
def test_the_gradient_of_q(conv, A, q, shape, seed):
    net = specified(A, conv, q, **shape)
    weights, data = example(net, len(A), seed)
    _, gradients = spec.loss_and_gradients(net, weights, *data)
    derived = spec.charge_gradient(A, conv, q, shape["order"], gradients, phase="ratio")
    assert derived == slope(
        lambda step: spec.loss_and_gradients(specified(A, conv, q + step, **shape), weights, *data)[0]
    )
