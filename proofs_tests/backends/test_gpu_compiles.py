"""Every kernel, in every form that the backend launches, compiles for an H100. This needs NVRTC, but no GPU."""

from unittest import mock

import fake_cupy
import fake_gpu
import pytest
import test_backends
from cupy._core import core
from cupy.cuda import compiler

from magnet_ref.backends.gpu import backend, kernels


@pytest.mark.parametrize(("dtype", "simple"), [("float32", True), ("float64", False)])
def test_every_kernel_compiles_for_sm_90(monkeypatch, dtype, simple):
    launched = {}

    def note(kernel, grid, block, args):
        types = fake_gpu.types_of(args, simple)
        launched[kernel, *map(str, types)] = types

    fake_gpu.on_launch(monkeypatch, note)
    monkeypatch.setattr(backend, "cupy", fake_cupy.cupy)
    monkeypatch.setattr(backend, "sparse", fake_cupy.sparse)
    for large in (backend.LARGE, 0):
        monkeypatch.setattr(backend, "LARGE", large)
        for operation in test_backends.OPERATIONS:
            test_backends.run(operation, backend.CupyBackend(), 70, 5, dtype)
    defined = {value for value in vars(kernels).values() if getattr(value, "_device", None) is False}
    assert {kernel for kernel, *_ in launched} == defined

    source = '#include "cupy/float16.cuh"\n'  # one program for all, since the headers take most of the time
    for i, ((kernel, *_), types) in enumerate(launched.items()):
        result = fake_gpu.transpile(kernel, types)
        code = result.code.replace('extern "C"', "")
        assert dtype == "float64" or "double" not in code, f"{result.func_name} slips into double precision"
        source += f"namespace form{i} {{\n{code}\n}}\n"

    # CuPy's own way to a kernel, but for the two steps that need a GPU: asking for its kind, and loading the result.
    module = type("Module", (compiler.function.Module,), {"load": mock.Mock(), "_set_mapping": mock.Mock()})
    monkeypatch.setattr(compiler, "function", mock.Mock(Module=module))
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", lambda arch: ("-arch=sm_90", "cubin"))
    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    core.compile_with_cache(source, result.options, arch="90")
    (cubin,) = module.load.call_args.args
    assert all(f"form{i}".encode() in cubin for i in range(len(launched)))
