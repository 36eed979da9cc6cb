"""Runs the GPU backend on the CPU: g++ compiles the very source that NVRTC would, and the threads run in turn.

That is a faithful schedule, since the kernels use no barriers, shuffles or atomics; one that did would not compile
here. Every index is checked against its axis, and every pack against its alignment.
"""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache, partial
from unittest import mock

import fake_cupy
import numpy as np
import pytest
from cupy._core import core
from cupy.cuda import compiler

from magnet_ref.backends.gpu import backend, launch, replay

MOST_ARGUMENT_BYTES = 4096
C_TYPES = {"bool": "bool", "int32": "int", "int64": "long long", "float32": "float", "float64": "double"}

CUDA = """
#define __global__ static
#define __device__
#define powf __builtin_powf
#define pow __builtin_pow
#define CHECK(condition) if (!(condition)) give_up()
typedef long ptrdiff_t;
static struct { unsigned x; } threadIdx, blockIdx;
static void* way_out[5];
__attribute__((noinline)) static void give_up() { __builtin_longjmp(way_out, 1); }
template <class T> T min(T a, T b) { return a < b ? a : b; }
""" + "".join(
    f"static inline float {name}(float x) {{ return __builtin_{name}f(x); }}\n"
    f"static inline double {name}(double x) {{ return __builtin_{name}(x); }}\n"
    for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")
)

# CUDA copies each argument's bytes and converts nothing, so a scalar must have exactly its parameter's type.
DRIVER = """
struct Pointer { void* address; template <class T> operator T*() { return (T*)address; } };
template <class T> struct Scalar {
  void* address;
  operator T() { return *(T*)address; }
  template <class Other> operator Other() = delete;
};
extern "C" int run(int blocks, int threads, int backwards, void** args) {
  if (__builtin_setjmp(way_out)) return 1;
  for (long i = 0, count = (long)blocks * threads; i < count; i++) {
    long thread = backwards ? count - 1 - i : i;
    blockIdx.x = thread / threads;
    threadIdx.x = thread - blockIdx.x * (long)threads;
    launch(ARGUMENTS);
  }
  return 0;
}
"""


def c_type(arg):
    return "Pointer" if isinstance(arg, fake_cupy.ndarray) else f"Scalar<{C_TYPES[arg.dtype.name]}>"


@cache
def built(source, types):
    """The function that runs every thread of a kernel, for arguments of these types."""
    arguments = ", ".join(f"{name}{{args[{i}]}}" for i, name in enumerate(types))
    program = CUDA + source.replace('extern "C" ', "") + DRIVER.replace("ARGUMENTS", arguments)
    options = ["-std=c++17", "-O0", "-pipe", "-shared", "-fPIC", "-nostdlib", "-Wl,-Bsymbolic", "-fno-exceptions"]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernel.so"
        subprocess.run(["g++", *options, "-xc++", "-", "-o", library], input=program, text=True, check=True)
        return ctypes.CDLL(library).run


def emulate(source, blocks, threads, args, backwards):
    values = [arg.host if isinstance(arg, fake_cupy.ndarray) else np.array(arg) for arg in args]
    addresses = np.array([value.ctypes.data for value in values])
    strayed = built(source, tuple(map(c_type, args)))(blocks, threads, backwards, addresses.ctypes)
    assert not strayed, "a kernel went outside an array"


def install(monkeypatch, backwards=False, execute=True):
    """Make backend="cupy" run here. Unless `execute`, kernels are only counted.

    Returns the sources of the kernels launched, a set that grows with each new one.
    """
    if execute and not shutil.which("g++"):
        pytest.skip("needs g++")
    sources = set()

    def kernel(source, grid, block, args):
        assert 0 < grid[0] < 2**31
        assert 0 < block[0] <= 1024
        assert grid[1:] == block[1:] == (1, 1)
        assert 8 * len(args) <= MOST_ARGUMENT_BYTES
        sources.add(source)
        run = partial(emulate, source, grid[0], block[0], backwards=backwards) if execute else lambda args: None
        fake_cupy.enqueue(run, args)

    if not execute:  # nor are large products, and scratch memory is left untouched
        monkeypatch.setattr(
            fake_cupy.cupy, "matmul", partial(fake_cupy.call, lambda *a, out: out, fake_cupy.real.matmul)
        )
        monkeypatch.setattr(fake_cupy.cupy, "empty", fake_cupy.cupy.zeros)
    monkeypatch.setattr(launch, "compiled", cache(lambda *key: partial(kernel, launch.source(*key))))
    monkeypatch.setattr(backend, "cupy", fake_cupy.cupy)
    monkeypatch.setattr(backend, "sparse", fake_cupy.sparse)
    monkeypatch.setattr(replay, "cupy", fake_cupy.cupy)
    return sources


def compile_for_h100(source, output="cubin"):
    """What NVRTC makes of a source, as "cubin" or "ptx".

    This is `RawKernel`'s own way, but for the two steps that need a GPU: asking for its kind, and loading the result.
    """
    module = type("Module", (compiler.function.Module,), {"load": mock.Mock(), "_set_mapping": mock.Mock()})
    target = {"cubin": "-arch=sm_90", "ptx": "-arch=compute_90"}[output]
    with (
        mock.patch.object(compiler, "function", mock.Mock(Module=module)),
        mock.patch.object(compiler, "_get_arch_for_options_for_nvrtc", return_value=(target, output)),
        mock.patch.dict("os.environ", CUPY_CACHE_IN_MEMORY="1"),
    ):
        core.compile_with_cache(source, launch.OPTIONS, arch="90", prepend_cupy_headers=False)
    return module.load.call_args.args[0]
