"""Turn what callers pass into clean values, or raise an error that names the argument and the remedy."""

import math
from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from . import memory
from .backends import get_backend, home, on_device, to_host

MAX_NODES = 2**31 - 1  # node indices are 32-bit
MAX_WEIGHT = 1e290  # so that a sum of MAX_NODES weights is finite
DLPACK_CPU = 1  # DLPack's number for the host's memory


def a_few(values: Iterable[object], count: int = 5) -> str:
    """The first few values, for a message.

    >>> a_few(["ann", 7, "7"], count=2)
    "'ann', 7, ..."
    """
    first = [value.item() if isinstance(value, np.generic) else value for value in islice(values, count + 1)]
    texts = [text if len(text) <= 50 else text[:50] + "..." for text in map(repr, first[:count])]
    return ", ".join(texts) + (", ..." if len(first) > count else "")


def choice(name: str, value: object, options: Collection[str]) -> str:
    """`value`, which must be one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def flag(name: str, value: object) -> bool:
    """`value`, which must be True or False."""
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    """`value` as an int in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be an integer {limits}, not {value!r}")
    return int(value)


def number(name: str, value: object, low: float = 0, below: float = math.inf) -> float:
    """`value` as a float in [low, below)."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be a number, at least {low} and {limit}, not {value!r}")
    return float(value)


def imported(value: Any) -> Any:
    """An array of another framework, on any device, as one of NumPy's or SciPy's. Anything else stays as it is."""
    if isinstance(value, np.ndarray) or on_device(value):
        return value
    if hasattr(type(value), "requires_grad"):
        return _from_torch(value)
    if hasattr(type(value), "__dlpack_device__"):
        if not hasattr(value, "__array__") or value.__dlpack_device__()[0] != DLPACK_CPU:
            return np.from_dlpack(value, device="cpu")
    elif hasattr(value, "__cuda_array_interface__"):
        return to_host(get_backend("cupy").xp.asarray(value))
    return value


def _from_torch(tensor: Any) -> Any:
    """No protocol carries a tensor that is sparse, has a gradient, or holds a float that NumPy lacks."""
    tensor = tensor.detach().cpu()
    if str(tensor.dtype) == "torch.bfloat16":
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy(force=True)
    entries = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape))


def host(value: object) -> np.ndarray:
    """Anything like an array, on any device, as a NumPy array. It may share memory."""
    return np.asarray(to_host(imported(value)))


def unmasked(name: str, value: object) -> np.ndarray:
    """`value` as a NumPy array. A masked one is refused, since converting it would expose what the mask hides."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; replace them with {name}.filled(value), or leave them out")
    try:
        return host(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged; give every row the same length") from error


def matrix(name: str, value: object, kinds: str = "biuf", stay: bool = False) -> Any:
    """`value` as a two-dimensional dense or sparse array whose dtype is of one of `kinds`. It may share memory.

    One of CuPy's comes to the host, unless it may `stay`.
    """
    wanted = f"{name} must be a two-dimensional array or sparse matrix of {'' if 'c' in kinds else 'real '}numbers"
    value = imported(value if stay else to_host(value))
    array: Any = value if on_device(value) or sp.issparse(value) else unmasked(name, value)
    if array.ndim == 2 and array.dtype == object:  # as from a DataFrame whose columns differ in type
        try:
            array = array.astype(complex if "c" in kinds else float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{wanted}; encode text as numbers and fill in what is missing ({error})") from error
    if array.ndim != 2 or array.dtype.kind not in kinds:
        raise ValueError(f"{wanted}, not {type(value).__name__} of shape {array.shape} and dtype {array.dtype}")
    if sp.issparse(array) and hasattr(array, "indptr"):
        try:  # SciPy's constructors take the indices on trust, and its kernels and ours then read where they point
            type(array)(array).check_format()
        except ValueError as error:
            raise ValueError(f"{name} is a malformed sparse matrix ({error}); check its indices and shape") from error
    return array


def in_range(name: str, indices: np.ndarray, nodes: int) -> np.ndarray:
    """`indices` as int64, each of which must be the row of a node."""
    if indices.size and not 0 <= indices.min() <= indices.max() < nodes:
        raise ValueError(f"{name} must hold node indices from 0 to {nodes - 1}, not {indices.min()} to {indices.max()}")
    return indices.astype(np.int64)


def finite(name: str, values: np.ndarray | list[float]) -> None:
    """Refuse NaN and infinity."""
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity; replace those entries with finite numbers")


def is_sparse(array: object) -> bool:
    """Whether `array` is a sparse matrix of SciPy's or of CuPy's."""
    return home(array).sparse.issparse(array)


def canonical(array: Any, dtype: DTypeLike = np.float64) -> sp.csr_array:
    """A CSR copy in `dtype`, with sorted columns, duplicates summed and no stored zeros."""
    sparse = home(array).sparse
    if on_device(array):  # of CuPy's formats, only COO takes any dense dtype and is sure to keep a NaN
        copy = sparse.coo_matrix(array, dtype=dtype, copy=True)
    else:
        if sp.issparse(array) and array.format == "coo":  # convert first: uint8 duplicates would wrap when summed
            array = sp.coo_array((array.data.astype(dtype), (array.row, array.col)), shape=array.shape)
        copy = sp.csr_array(array, dtype=dtype, copy=True)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    copy = sparse.csr_array(copy)
    if max(copy.nnz, *copy.shape) <= MAX_NODES:
        copy.indices = copy.indices.astype(np.int32, copy=False)
        copy.indptr = copy.indptr.astype(np.int32, copy=False)
    return copy


def adjacency(A: Any, stay: bool = False) -> sp.csr_array:
    """A canonical float64 copy of the square, finite matrix `A`, on the host unless it may `stay`.

    What a user gives for a graph goes through `graphs.intake.adjacency`, which takes more than matrices.
    """
    A = matrix("A", A, stay=stay)
    if A.shape[0] != A.shape[1]:
        raise ValueError(f"A must be square, not {A.shape}; for an edge list, use magnet_ref.read_graph(edges)")
    if not 0 < A.shape[0] <= MAX_NODES:
        raise ValueError(f"A must have from 1 to {MAX_NODES:,} nodes, not {A.shape[0]:,}")
    memory.require(32 * A.shape[0], f"a graph of {A.shape[0]:,} nodes", "number the nodes of A from 0, without gaps")
    A = canonical(A)
    finite("A", A.data)
    if A.nnz and max(A.data.max(), -A.data.min()) > MAX_WEIGHT:
        raise ValueError("A has weights above 1e290, so its degrees could overflow; divide A by its largest weight")
    return A
