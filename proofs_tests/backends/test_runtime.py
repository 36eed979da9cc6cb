"""The numba backend gives one result on any number of threads, from threads and child processes, and anywhere."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import magnet_ref as mr
from magnet_ref.backends import get_backend


def weights(threads, replay=True):
    A, y = mr.dsbm(3000, density=0.01)
    ops = get_backend("numba", threads)
    if not replay:
        ops.capture = lambda step: step
    settings = {"conv": "magnet", "q": 0.2, "order": 2, "epochs": 10, "backend": ops}
    return [mr.NodeClassifier(**settings).fit(A, None, y).weights_, mr.LinkPredictor(**settings).fit(A).weights_]


@pytest.fixture(scope="module")
def serial():
    return weights(1, replay=False)


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_replay_on_any_number_of_threads_changes_no_bit(serial, threads):
    np.testing.assert_equal(weights(threads), serial)


def test_concurrent_fits(serial):
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(list(pool.map(weights, [2] * 3)), [serial] * 3)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_child_processes(serial, method):
    weights(2)  # the parent has threads of its own
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        np.testing.assert_equal(pool.submit(weights, 2).result(timeout=120), serial)


def python(code, **environment):
    subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)


def test_the_numpy_backend_loads_nothing_heavy():
    python(
        "import sys, magnet_ref as mr; A, y = mr.dsbm(50);"
        "mr.NodeClassifier(backend='numpy', epochs=1).fit(A, None, y).predict(A);"
        "assert not {'numba', 'cupy', 'matplotlib', 'pyarrow', 'hypothesis', 'torch'} & set(sys.modules)"
    )


def test_works_where_no_cache_can_be_written():
    python(
        "from numba.core import caching; caching.CacheImpl._locator_classes = [];"  # as if no folder were writable
        "import magnet_ref as mr; assert mr.complex_relu([1, -1], backend='numba')[0].tolist() == [1, 0]"
    )
