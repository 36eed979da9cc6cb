"""Runs the GPU backend on the CPU: the CUDA C++ that `cupyx.jit` writes is compiled by g++, and threads run in turn.

That is a faithful schedule, since the kernels use no barriers, shuffles or atomics; one that did would not compile
here. Every index is checked against its axis.
"""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import fake_cupy
import numpy as np
import pytest
from cupyx.jit import _compile, _cuda_typerules, _cuda_types, _interface

from magnet_ref.backends.gpu import backend, replay

PRELUDE = Path(__file__).with_suffix(".h").read_text()
LAUNCH = """
extern "C" int launch(long* sizes, void** args, int backwards) {
  long threads = sizes[0] * sizes[1] * sizes[2] * sizes[3];
  blockDim = {unsigned(sizes[2]), unsigned(sizes[3])}, strays = 0;
  for (long t = 0; t < threads; t++) {
    long i = backwards ? threads - 1 - t : t, block = i / (sizes[2] * sizes[3]);
    threadIdx = {unsigned(i %% sizes[2]), unsigned(i / sizes[2] %% sizes[3])};
    blockIdx = {unsigned(block %% sizes[0]), unsigned(block / sizes[0])};
    %s(%s);
  }
  return strays;
}
"""


def types_of(args, simple=True):
    """The C++ types of a kernel's arguments. `simple` arrays are contiguous, and small enough for 32-bit offsets."""
    return tuple(
        _cuda_types.CArray(arg.dtype, arg.ndim, simple, simple)
        if isinstance(arg, fake_cupy.ndarray)
        else _cuda_typerules.get_ctype_from_scalar("cuda", arg)
        for arg in args
    )


def transpile(kernel, types):
    return _compile.transpile(kernel._func, ['extern "C"', "__global__"], kernel._mode, types, _cuda_types.void)


@cache
def compiled(kernel, signature):
    types = [ctype for _, ctype in signature]
    result = transpile(kernel, types)
    arguments = ", ".join(f"*({ctype}*)args[{i}]" for i, ctype in enumerate(types))
    source = PRELUDE + result.code.replace('#include "cupy/float16.cuh"', "") + LAUNCH % (result.func_name, arguments)
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-std=c++17", "-Og", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-xc++", "-", "-o", f"{folder}/k"]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(f"{folder}/k").launch


def launch(kernel, grid, block, args, backwards):
    assert 0 < grid[0] < 2**31
    assert 0 < grid[1] < 2**16
    assert 0 < block[0] * block[1] <= 1024
    assert grid[2] == block[2] == 1
    types = types_of(args)
    function = compiled(kernel, tuple((str(ctype), ctype) for ctype in types))
    packed = [
        np.array([arg.host.ctypes.data, *arg.shape, *arg.strides])
        if isinstance(arg, fake_cupy.ndarray)
        else np.array(arg, ctype.dtype)
        for arg, ctype in zip(args, types, strict=True)
    ]

    def run():
        pointers = np.array([arg.ctypes.data for arg in packed])
        strays = function(np.array([*grid[:2], *block[:2]]).ctypes, pointers.ctypes, backwards)
        assert not strays, f"{kernel.__name__} went outside an array"

    fake_cupy.enqueue(run, args)


def install(monkeypatch, backwards=False):
    """Make backend="cupy" run here."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    on_launch(monkeypatch, partial(launch, backwards=backwards))
    monkeypatch.setattr(backend, "cupy", fake_cupy.cupy)
    monkeypatch.setattr(backend, "sparse", fake_cupy.sparse)
    monkeypatch.setattr(replay, "cupy", fake_cupy.cupy)


def on_launch(monkeypatch, function):
    monkeypatch.setattr(_interface._JitRawKernel, "__call__", lambda *args: function(*args))
