"""Every kernel, in every form that the backend launches, compiles for an H100. This needs NVRTC, but no GPU."""

import inspect

import fake_gpu
import pytest
import test_backends

from magnet_ref.backends.gpu import backend, kernels, launch


def forms_launched(monkeypatch, dtype):
    """The forms of all operations, taken once as small and once as large."""
    forms = []
    fake_gpu.install(monkeypatch, execute=False)
    monkeypatch.setattr(launch, "source", lambda launched, chain_lengths: forms.extend(launched))
    for threshold in (2**60, 0):
        monkeypatch.setattr(backend, "CUBLAS_FROM", threshold)
        monkeypatch.setattr(backend, "PACKED_FROM", threshold)
        for operation in test_backends.OPERATIONS:
            test_backends.run(operation, backend.CupyBackend(), 70, 8, dtype)
    monkeypatch.undo()
    return forms


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_kernel_compiles_for_sm_90(monkeypatch, dtype):
    forms = forms_launched(monkeypatch, dtype)
    assert {form.function for form in forms} == {
        value for value in vars(kernels).values() if inspect.isfunction(value) and value.__module__ == kernels.__name__
    }
    for form in forms:
        slips = dtype == "float32" and "double" in launch.translated(form).code
        assert not slips, f"{form.function.__name__} slips into double precision"

    distinct = tuple(dict.fromkeys(forms))
    kernel = launch.compiled(distinct, (1,) * len(distinct))
    assert kernel.name.encode() in fake_gpu.compile_for_h100(kernel.code)


def test_a_packed_sparse_product_loads_16_bytes_at_a_time(monkeypatch):
    forms = forms_launched(monkeypatch, "float32")
    form = next(form for form in forms if form.packed and form.function is kernels.propagate)
    assert b"ld.global.v4.f32" in fake_gpu.compile_for_h100(launch.source((form,), (1,)), "ptx")
