"""The array operations that MagNet needs, stated plainly over an array module. Tuned backends override them.

Activations are *planar*: real arrays [rows, planes, width] whose two planes are Re and Im. A single plane is a
real array; where it meets two planes it broadcasts, and so stands for x + ix.

An addend (`plus`, `minus`) is a planar array whose rows are cut, or extended with zeros, to fit the result.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from . import formulas

Array: TypeAlias = Any  # an array of the backend's array module
SparseMatrix: TypeAlias = Any  # a real or complex CSR matrix of the backend's sparse module


def on_device(value: Any) -> bool:
    """Whether `value` is one of CuPy's, told without importing CuPy."""
    return type(value).__module__.partition(".")[0] in ("cupy", "cupyx", "cupy_backends")


def to_host(value: Any) -> Any:
    """A CuPy array or sparse matrix as a NumPy or SciPy one, and anything else as it is."""
    return value.get() if on_device(value) else value


class Backend:
    """NumPy and SciPy by default; given `cupy` and `cupyx.scipy.sparse`, a correct GPU backend."""

    def __init__(self, xp: Any = np, sparse: Any = scipy.sparse) -> None:
        self.xp, self.sparse = xp, sparse

    def __getstate__(self) -> dict[str, Any]:
        """Modules cannot be pickled or copied, so they go by name."""
        return vars(self) | {"xp": self.xp.__name__, "sparse": self.sparse.__name__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, xp=import_module(state["xp"]), sparse=import_module(state["sparse"]))

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """`values` as a row-major array of this backend. It may share their memory."""
        return self.xp.asarray(self._near(values), dtype=dtype, order="C")

    def to_numpy(self, array: Array) -> np.ndarray:
        return np.asarray(to_host(array))

    def write(self, array: Array, values: Any) -> None:
        """Copy values into an existing array."""
        array[...] = self.xp.asarray(self._near(values))

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        array = self.empty(shape, dtype)
        array.fill(0)
        return array

    def operator(self, data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> SparseMatrix:
        """A CSR matrix over these arrays of this backend. Later writes to its `data` take effect."""
        return self.sparse.csr_matrix((data, indices, indptr), shape=shape)

    def matvec(self, M: SparseMatrix, x: Array) -> Array:
        """M x, for any real sparse matrix and a float64 vector. It serves the set-up, and no layer."""
        return M @ x

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        """A function that does what `step` does, perhaps by replaying a recording of it.

        `step` must do all its work through the operations below, the same ones on the same arrays every time,
        and leave its results in arrays that already exist.
        """
        return step

    def matmul(self, X: Array, W: Array, plus: Array | None = None) -> Array:
        """X W + plus, for X [rows, planes, in] and W [in, out]. Here `plus` may also be a vector."""
        return self._add((X.reshape(-1, len(W)) @ W).reshape(*X.shape[:2], W.shape[1]), plus)

    def outer(self, X: Array, G: Array, out: Array) -> None:
        """out = Re(Xᴴ G), which for planar arrays is XᵀG over all rows and planes."""
        out[...] = X.reshape(-1, X.shape[2]).T @ G.reshape(-1, G.shape[2])

    def propagate(
        self,
        M: SparseMatrix,
        X: Array,
        scale: int = 1,
        plus: Array | None = None,
        minus: Array | None = None,
        out: Array | None = None,
    ) -> Array:
        """scale · M X + plus − minus. A complex M gives two planes; a real one takes and gives one."""
        if M.dtype.kind == "c":
            Z = M @ (X[:, 0] + 1j * X[:, -1])
            Z = self.xp.stack([Z.real, Z.imag], axis=1)
        else:
            Z = (M @ X[:, 0])[:, None]
        Z = self._add(self._add(self.asarray(scale * Z), plus), None if minus is None else -minus)
        if out is not None:
            out[...] = Z
        return Z

    def fold(self, G: Array) -> Array:
        """Re G + Im G as one plane: the adjoint of x ↦ x + ix."""
        return G.sum(axis=1, keepdims=True)

    def total(self, G: Array, out: Array) -> None:
        """out = the sum of G over all rows and planes."""
        out[...] = G.sum(axis=(0, 1), dtype=np.float64)

    def activate(self, Z: Array, bias: Array, relu: bool = True) -> Array:
        """Add bias · (1 + i) to Z and apply the complex ReLU, in place. Returns where it passed, [rows, width]."""
        Z += bias
        mask = formulas.passes(Z[:, 0], Z[:, -1]) | (not relu)
        Z *= mask[:, None]
        return mask

    def gate(self, G: Array, mask: Array, out: Array) -> None:
        """Zero G in place wherever `mask` is False, then put its `total` in `out`."""
        G *= mask[:, None]
        self.total(G, out)

    def normalize(self, Z: Array) -> Array:
        """Scale each row of Z, over its planes and width, to unit length in place. Returns the factor of each row."""
        scales = 1 / self.xp.sqrt((Z * Z).sum(axis=(1, 2)) + formulas.LENGTH_FLOOR)
        Z *= scales[:, None, None]
        return scales

    def normalize_grad(self, Z: Array, scales: Array, G: Array) -> None:
        """G = (G − Z ⟨Z, G⟩) · scale in place, row by row. Z and `scales` come from `normalize`, and are cut to fit."""
        unit = Z[: len(G)]
        G -= unit * (unit * G).sum(axis=(1, 2), keepdims=True)
        G *= scales[: len(G), None, None]

    def dropout(self, X: Array, keep: int, key: Array) -> Array:
        """Keep each entry with chance keep / 2³², and rescale. The mask depends on the uint32 `key[0]` alone."""
        bits = formulas.random_bits(self.xp.arange(X.size, dtype=np.uint32) + key).reshape(X.shape)
        return X * (bits < keep) * (2**32 / keep)

    def cross_entropy(self, logits: Array, labels: Array, weights: Array, out: Array) -> Array:
        """The gradient of Σᵢ weightsᵢ · −log softmax(logitsᵢ)[labelsᵢ], for logits [rows, 1, classes].

        `out` gets that loss and the weighted accuracy, in which a tie for first place is shared.
        """
        xp, z = self.xp, logits[:, 0]
        z = z - z.max(axis=1, keepdims=True)
        odds, truth = xp.exp(z), labels[:, None] == xp.arange(z.shape[1])
        norm, first = odds.sum(axis=1), z == 0
        out[0] = (weights * (xp.log(norm) - (z * truth).sum(axis=1))).sum()
        out[1] = (weights * (first & truth).sum(axis=1) / first.sum(axis=1)).sum()
        return (weights[:, None] * (odds / norm[:, None] - truth))[:, None]

    def pair(self, Z: Array, pairs: Array, product: bool) -> Array:
        """For each pair (u, v): z_u ⊙ conj(z_v) if `product`, or else z_u beside z_v."""
        u, v = Z[pairs[:, 0]], Z[pairs[:, 1]]
        return self._times(u, v, -1) if product else self.xp.concatenate([u, v], axis=2)

    def pair_grad(self, Z: Array, pairs: Array, product: bool, G: Array) -> Array:
        """The gradient for Z: each pair sends G ⊙ z_v to u and conj(G) ⊙ z_u to v, or else each half of G."""
        xp, ends = self.xp, pairs.ravel()
        u, v = Z[pairs[:, 0]], Z[pairs[:, 1]]
        sent = (self._times(G, v, 1), self._times(u, G, -1)) if product else xp.split(G, 2, axis=2)
        starts = xp.arange(len(ends) + 1, dtype=np.int32)
        gather = self.operator(xp.ones(len(ends), Z.dtype), ends, starts, (len(ends), len(Z)))
        return self.asarray(gather.T.tocsr() @ xp.stack(sent, axis=1).reshape(len(ends), -1)).reshape(Z.shape)

    def adam(self, w: Array, g: Array, m: Array, v: Array, settings: Array) -> None:
        """Update the flat arrays w, m and v in place. `settings` holds the six scalars of `formulas.adam`."""
        w[...], m[...], v[...] = formulas.adam(w, g, m, v, *settings)

    def _near(self, values: Any) -> Any:
        """CuPy copies from the host by itself, but NumPy does not copy from the device."""
        return to_host(values) if self.xp is np else values

    def _add(self, Z: Array, addend: Array | None) -> Array:
        if addend is not None and addend.ndim == 1:
            Z += addend
        elif addend is not None:
            Z[: len(addend)] += addend[: len(Z)]
        return Z

    def _times(self, a: Array, b: Array, sign: int) -> Array:
        """a ⊙ b, with b conjugated if `sign` is −1."""
        re, im = b[:, 0], sign * b[:, 1]
        return self.xp.stack([a[:, 0] * re - a[:, 1] * im, a[:, 0] * im + a[:, 1] * re], axis=1)
