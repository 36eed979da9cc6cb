"""A step is replayed only where that is the same as running it."""

from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.backends.recording import Recording


def halve_in_place(ops, Z, W):
    Z *= 0.5
    return Z


def assign(ops, Z, W):
    Z[0] = 1
    return Z


def swallow_the_refusal(ops, Z, W):
    with suppress(Exception):
        np.negative(Z, out=Z)
    return Z


BEYOND_THE_BACKEND = {
    "a product": lambda ops, Z, W: 0.5 * Z,
    "in place": halve_in_place,
    "a ufunc": lambda ops, Z, W: np.tanh(Z),
    "a sum": lambda ops, Z, W: Z / Z.sum(),
    "a copy": lambda ops, Z, W: Z.copy(),
    "assignment": assign,
    "picked rows": lambda ops, Z, W: Z[[0, 0, 2]],
    "a comparison": lambda ops, Z, W: ops.matmul(Z, W) if np.any(Z == 0) else Z,
    "a swallowed refusal": swallow_the_refusal,
    "weights of its own making": lambda ops, Z, W: ops.matmul(Z, 0.5 * W),
    "reading the weights": lambda ops, Z, W: Z[: int(ops.to_numpy(W)[0, 0])],
    "zeros": lambda ops, Z, W: ops.matmul(Z, W, plus=ops.zeros(Z.shape, Z.dtype)),
}


def captured(backend, layer):
    """Whether a step through `layer` is replayed, and what it gives as the weights change."""
    ops = get_backend(backend)
    X, W, out = np.arange(12.0).reshape(3, 2, 2), np.ones((2, 2)), np.zeros(2)

    def step():
        ops.total(layer(ops, ops.matmul(X, W), W), out)

    run = ops.capture(step)
    results = []
    for weight in (2, 1, 0.01):
        W[0] = weight
        run()
        results.append(out.copy())
    return run is not step, results


@pytest.mark.parametrize("name", BEYOND_THE_BACKEND)
def test_a_step_that_goes_beyond_the_backend_runs_plainly(name):
    is_replayed, results = captured("numba", BEYOND_THE_BACKEND[name])
    assert not is_replayed
    np.testing.assert_allclose(results, captured("numpy", BEYOND_THE_BACKEND[name])[1])


def test_a_step_of_operations_and_views_is_replayed():
    def layer(ops, Z, W):
        return ops.matmul(Z[1:].reshape(-1, 1, 2)[:-1], W.T)

    is_replayed, results = captured("numba", layer)
    assert is_replayed
    np.testing.assert_allclose(results, captured("numpy", layer)[1])


@pytest.mark.parametrize("settings", [{"q": 0.2, "normalize": True}, {"q": "learn"}], ids=str)
def test_every_epoch_of_our_own_models_is_replayed(settings):
    A, y = mr.dsbm(60, density=0.3)
    ops, replayed = get_backend("numba"), []
    capture = ops.capture

    def watched(step):
        run = capture(step)
        replayed.append(run is not step)
        return run

    ops.capture = watched
    mr.NodeClassifier("magnet", epochs=1, backend=ops, **settings).fit(A, None, y)
    mr.LinkPredictor(conv="magnet", epochs=1, backend=ops, **settings).fit(A)
    assert len(replayed) >= 2
    assert all(replayed)


@given(sizes=st.lists(st.integers(1, 300), min_size=2, max_size=12), data=st.data())
def test_scratch_arrays_that_are_alive_together_never_overlap(sizes, data):
    recording = Recording()
    arrays = [recording.scratch((size,), np.uint8) for size in sizes]
    for uses in data.draw(st.lists(st.lists(st.integers(0, len(sizes) - 1), max_size=3), max_size=15)):
        recording.add(None, [arrays[i] for i in uses])
    block = np.empty(recording.pack(alignment=64), np.uint8)
    assert all(array.allocation.start % 64 == 0 for array in arrays)
    for a, b in combinations(arrays, 2):
        if a.allocation.first <= b.allocation.last and b.allocation.first <= a.allocation.last:
            assert not np.shares_memory(a.within(block), b.within(block))


def test_a_chain_of_scratch_arrays_needs_room_for_two():
    recording = Recording()
    arrays = [recording.scratch((64,), np.uint8) for _ in range(10)]
    for i in range(9):
        recording.add(None, arrays[i : i + 2])
    assert recording.pack(alignment=64) == 128
