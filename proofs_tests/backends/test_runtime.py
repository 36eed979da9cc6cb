"""The numba backend gives one result on any number of threads, from threads and child processes, and anywhere."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.backends.cpu import compiler, kernels, runtime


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


def helpers():
    return [thread for thread in threading.enumerate() if thread.name == "magnet-ref"]


def all_end(threads):
    for thread in threads:
        thread.join(timeout=30)
    return not any(thread.is_alive() for thread in threads)


def test_programs_share_their_helpers_and_leave_none_running(monkeypatch):
    assert all_end(helpers())
    monkeypatch.setattr(runtime, "IDLE_SECONDS", 600)
    ops, G = get_backend("numba", 3), np.ones((10**5, 1, 32), np.float32)
    out = np.zeros(32, np.float32)
    programs = [ops.capture(lambda: ops.total(G, out)) for _ in range(10)]
    for program in programs:
        program()
    started = helpers()
    monkeypatch.undo()
    programs[0]()
    assert len(started) == 2
    assert all_end(started)  # though the programs still exist
    out[:] = 0
    programs[0]()
    assert (out == len(G)).all()


def python(code, **environment):
    subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)


def test_the_numpy_backend_loads_nothing_heavy():
    python(
        "import sys, magnet_ref as mr; A, y = mr.dsbm(50);"
        "mr.NodeClassifier(backend='numpy', epochs=1).fit(A, None, y).predict(A);"
        "assert not {'numba', 'cupy', 'matplotlib', 'pyarrow', 'hypothesis', 'torch'} & set(sys.modules)"
    )


def test_a_default_fit_leaves_no_thread_of_any_kind():
    python(
        "import threading, magnet_ref as mr; from magnet_ref.backends import get_backend; A, y = mr.dsbm(100);"
        "mr.NodeClassifier(epochs=2, backend=get_backend('numba', 2)).fit(A, None, y);"
        "[thread.join(30) for thread in threading.enumerate()[1:]]; assert threading.active_count() == 1"
    )


def test_numba_s_own_thread_setting_holds():
    python(
        "import numba; from magnet_ref.backends import get_backend, limits; limits.cores = lambda: 8;"
        "ops = get_backend('numba'); assert ops.threads == 3; numba.set_num_threads(2); assert ops.threads == 2",
        NUMBA_NUM_THREADS="3",
    )


def test_without_the_jit_a_fit_runs_on_numpy():
    python(
        "import magnet_ref as mr; A, y = mr.dsbm(50); settings = dict(conv='magnet', q=0.2, epochs=2);"
        "fits = [mr.NodeClassifier(backend=name, **settings).fit(A, None, y) for name in ('auto', 'numpy')];"
        "assert fits[0].history_ == fits[1].history_",
        NUMBA_DISABLE_JIT="1",
    )


def compile_afresh():
    """Compile and run a kernel as a new process would. Returns whether it came from the cache."""
    parameters = ("part", None), ("parts", None), ("out", np.dtype(float)), ("size", None)
    function = compiler.compiled.__wrapped__(kernels.clear(), parameters)
    out = np.ones(3)
    function.ctypes(0, 1, out.ctypes.data_as(function.ctypes.argtypes[2]), 2)
    assert out.tolist() == [0, 0, 1]
    return function.cache_hits > 0


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("damaged", ["*.nbc", "*.nbi"])
def test_a_damaged_cache_is_made_again(cache_folder, damaged):
    assert not compile_afresh()
    (file,) = cache_folder.rglob(damaged)
    file.write_bytes(b"")
    assert not compile_afresh()
    assert compile_afresh()


@pytest.mark.parametrize("failing", ["IndexDataCacheFile._open_for_write", "_CacheLocator.ensure_cache_path"])
def test_kernels_compile_where_no_cache_can_be_written(cache_folder, monkeypatch, failing):
    def fail(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(f"numba.core.caching.{failing}", fail)
    assert not compile_afresh()
    assert not list(cache_folder.rglob("*.nb?"))


def test_no_kernel_is_compiled_in_too_little_memory(monkeypatch):
    monkeypatch.setattr(compiler.limits, "spare_memory", lambda: (2e7, "ulimit -v"))
    with pytest.raises(MemoryError, match="numba needs about 70 MB, and ulimit -v leaves 20 MB"):
        compile_afresh()


def test_the_cache_lies_outside_the_package(monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    folder = os.path.realpath(compiler.ForgivingCache(kernels.clear()).cache_path)
    assert not folder.startswith(os.path.realpath(compiler.HERE))
