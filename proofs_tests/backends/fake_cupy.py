"""A stand-in for CuPy's arrays, sparse matrices and streams that computes with NumPy and refuses what CuPy refuses.

Host arrays never mix with its arrays, reductions give arrays and not scalars, a function or method must exist in the
installed CuPy and take the arguments given, fresh memory is poisoned, and only kernels may run during a capture.
"""

import inspect
import types
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pytest
import scipy.sparse as sp

real = pytest.importorskip("cupy")
real_sparse = pytest.importorskip("cupyx.scipy.sparse")


@dataclass
class State:
    """What has been asked of the device."""

    capturing: list | None = None  # the launches of the graph that is being captured
    downloads: list = field(default_factory=list)  # the size of each copy to the host, which waits for the device
    uploads: int = 0  # copies from the host
    routines: int = 0  # calls of CuPy's functions that compute, each of which is at least one launch
    launches: int = 0  # of our kernels, alone or in graphs
    graph_launches: int = 0


state = State()
VIEWS = {"reshape", "view", "ravel", "transpose"}  # methods that launch nothing


def unwrap(value, host_allowed=False):
    if isinstance(value, ndarray | Sparse):
        return value.host
    if (isinstance(value, np.ndarray) or sp.issparse(value)) and not host_allowed:
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, tuple | list):
        return type(value)(unwrap(item, host_allowed) for item in value)
    return value


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    if isinstance(value, tuple | list):
        return type(value)(map(wrap, value))
    return Sparse(value) if sp.issparse(value) else value


@cache
def signature_of(function):
    with suppress(ValueError):  # compiled methods have none
        return inspect.signature(function)


def call(function, original, *args, **kwargs):
    """NumPy's or SciPy's `function`, standing in for CuPy's `original`."""
    assert state.capturing is None, "only kernels may run while a stream is captured"
    state.routines += getattr(original, "__name__", "") not in VIEWS
    if isinstance(original, real.ufunc):
        assert set(kwargs) <= {"out", "dtype", "casting"}
        assert not any(isinstance(arg, list | tuple) for arg in args)
    elif signature := signature_of(original):
        signature.bind(*args, **kwargs)
    return wrap(function(*unwrap(args), **{name: unwrap(value) for name, value in kwargs.items()}))


def method(owner, bound, original):
    """The method `bound` of a host array or matrix, standing in for CuPy's unbound `original`."""
    return partial(call, lambda _, *args, **kwargs: bound(*args, **kwargs), original, owner)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __module__ = "cupy"

    def __init__(self, host):
        assert host.dtype.kind in "biufc"
        self.host = host

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        assert method == "__call__"
        return call(ufunc, getattr(real, ufunc.__name__), *args, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        return call(function, getattr(real, function.__name__), *args, **kwargs)

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self.host.ctypes.data)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        original = getattr(real.ndarray, name)
        value = getattr(self.host, name)
        return method(self, value, original) if callable(value) else wrap(value)

    def __getitem__(self, index):
        result = self.host[unwrap(index, host_allowed=True)]
        state.routines += (
            isinstance(result, np.ndarray) and not np.may_share_memory(result, self.host) and result.size > 0
        )
        if any(
            isinstance(part, ndarray) and part.dtype == bool for part in (index if type(index) is tuple else [index])
        ):
            state.downloads.append(1)  # the count of a mask
        return wrap(result)

    def __setitem__(self, index, value):
        assert state.capturing is None
        assert not isinstance(value, list | tuple)
        state.routines += 1
        self.host[unwrap(index, host_allowed=True)] = unwrap(value)

    def __iter__(self):
        return map(wrap, self.host)

    def __len__(self):
        return len(self.host)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def get(self):
        assert state.capturing is None
        state.downloads.append(self.size)
        return self.host.copy()

    def set(self, host):
        assert (host.dtype, host.shape) == (self.dtype, self.shape)
        assert self.flags.c_contiguous
        state.uploads += 1
        self.host[...] = host


class Sparse:
    __module__ = "cupyx.scipy.sparse"
    __array_ufunc__ = None

    def __init__(self, host):
        if host.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")
        vars(self)["host"] = host

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.host, name)
        if not callable(value):
            return wrap(value)
        original = getattr(getattr(real_sparse, type(self.host).__name__), name)
        return method(self, value, original)

    def __setattr__(self, name, value):
        setattr(self.host, name, unwrap(value))

    def __getitem__(self, index):
        return wrap(self.host[unwrap(index, host_allowed=True)])

    def __matmul__(self, other):
        if not self.host.has_canonical_format:  # CuPy then swaps the matrix's arrays for new ones
            vars(self)["host"] = self.host.tocoo().asformat(self.format)
        product = self.host @ unwrap(other)
        return wrap(product if sp.issparse(product) else np.asfortranarray(product))

    def __add__(self, other):
        return wrap(self.host + unwrap(other))

    def __sub__(self, other):
        return wrap(self.host - unwrap(other))

    def __rmul__(self, other):
        return wrap(unwrap(other) * self.host)

    def __truediv__(self, other):
        return wrap(self.host / unwrap(other))

    def __neg__(self):
        return wrap(-self.host)

    def get(self):
        state.downloads.append(self.nnz)
        return self.host.copy()


class Stream:
    def __init__(self, non_blocking):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *error):
        assert state.capturing is None

    def begin_capture(self):
        state.capturing = []

    def end_capture(self):
        nodes = state.capturing
        state.capturing = None

        def launch():
            state.graph_launches += 1
            for run, held in nodes:
                args = [arg() if isinstance(arg, weakref.ref) else arg for arg in held]
                assert all(arg is not None for arg in args), "a graph uses memory that went back to the pool"
                enqueue(run, args)

        return types.SimpleNamespace(launch=launch)


def enqueue(run, args):
    """Run a kernel, or add it to the graph being captured, which like CUDA's does not keep its arrays alive."""
    if state.capturing is None:
        state.launches += 1
        run(args)
    else:
        state.capturing.append((run, [weakref.ref(arg) if isinstance(arg, ndarray) else arg for arg in args]))


class Module:
    """The functions of `host` that CuPy's module `original` has too, and some of its own."""

    def __init__(self, host, original, **own):
        self.host = host
        self.original = original
        vars(self).update(own)

    def __getattr__(self, name):
        return partial(call, getattr(self.host, name), getattr(self.original, name))


def asarray(values, dtype=None, order=None):
    if isinstance(values, ndarray):
        return wrap(np.asarray(values.host, dtype, order))
    state.uploads += 1
    return wrap(np.array(values, dtype, order=order))


def empty(shape, dtype=float):
    """Memory with every bit set but one in 32, which reads as NaN, or as an index that is far out of range."""
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    poison = np.full(size // 4 + 1, 2**31 - 1, np.int32)
    return wrap(poison.view(np.uint8)[:size].view(dtype).reshape(shape))


def to_device(value):
    return Sparse(value.copy()) if sp.issparse(value) else asarray(value)


runtime = types.SimpleNamespace(getDeviceCount=lambda: 1, CUDARuntimeError=real.cuda.runtime.CUDARuntimeError)
cuda = types.SimpleNamespace(Stream=Stream, runtime=runtime)
argsort = partial(call, partial(np.argsort, kind="stable"), real.argsort)
cupy = Module(np, real, asarray=asarray, empty=empty, argsort=argsort, cuda=cuda)
sparse = Module(sp, real_sparse, issparse=lambda value: isinstance(value, Sparse))
