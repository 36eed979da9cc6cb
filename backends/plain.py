"""The array operations that MagNet needs, stated plainly over an array module. Tuned backends override them.

Activations are *planar*: real arrays [rows, planes, width] whose two planes are Re and Im. A single plane is a
real array; where it meets two planes it broadcasts, and so stands for x + ix.

An addend (`plus`, `minus`) is a planar array whose rows are cut, or extended with zeros, to fit the result.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, DTypeLike

from . import formulas, recording

# On a GPU these are CuPy's classes of the same names.
Array: TypeAlias = np.ndarray
SparseMatrix: TypeAlias = scipy.sparse.csr_matrix


def on_device(value: object) -> bool:
    """Whether `value` is one of CuPy's, told without importing CuPy."""
    return type(value).__module__.partition(".")[0] in ("cupy", "cupyx", "cupy_backends")


def to_host(value: Any) -> Any:
    """A CuPy array or sparse matrix as a NumPy or SciPy one, and anything else as it is."""
    return value.get() if on_device(value) else value


class Backend:
    """The operations under the layers, in NumPy and SciPy. The other backends inherit from it and are tested on it.

    Parameters
    ----------
    xp, sparse : module
        The array module and its sparse module. Given `cupy` and `cupyx.scipy.sparse`, it is a correct GPU backend.

    Examples
    --------
    >>> ops = Backend()
    >>> X = ops.asarray([[[1.0], [2.0]]])  # one row, which holds 1 + 2i
    >>> ops.matmul(X, ops.asarray([[10.0]])).tolist()
    [[[10.0], [20.0]]]
    """

    is_numba = False  # then it has kernels for the walks, and for a whole Hermitian head
    most_fused_outputs = 0  # of that head

    def __init__(self, xp: ModuleType = np, sparse: ModuleType = scipy.sparse) -> None:
        self.xp = xp
        self.sparse = sparse

    @property
    def threads(self) -> int:
        """How many of its own it runs on."""
        return 1

    def __getstate__(self) -> dict[str, Any]:
        """Modules cannot be pickled or copied, so they go by name."""
        return vars(self) | {"xp": self.xp.__name__, "sparse": self.sparse.__name__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, xp=import_module(state["xp"]), sparse=import_module(state["sparse"]))

    # Making and moving arrays. These serve the set-up, and no recorded step.

    def asarray(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        """`values` as a row-major array of this backend. It may share their memory."""
        return self.xp.asarray(self._near(values), dtype=dtype, order="C")

    def to_numpy(self, array: Array) -> np.ndarray:
        """An array of this backend as a NumPy one. It may share its memory."""
        recording.forbid("reading an array")
        return np.asarray(to_host(array))

    def write(self, array: Array, values: ArrayLike) -> None:
        """Copy values into an existing array."""
        recording.forbid("writing to an array")
        array[...] = self.xp.asarray(self._near(values))

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A new array whose values are not set."""
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A new array of zeros."""
        array = self.empty(shape, dtype)
        array.fill(0)
        return array

    def operator(self, data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> SparseMatrix:
        """A CSR matrix over these arrays of this backend. Later writes to its `data` take effect."""
        return self.sparse.csr_matrix((data, indices, indptr), shape=shape)

    def matvec(self, M: SparseMatrix, x: Array) -> Array:
        """M x, for any real sparse matrix and a float64 vector."""
        return M @ x

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        """A function that does what `step` does: a replay of its operations, or else `step` itself.

        A step can be replayed if it does all its work through the operations below, the same ones on the same arrays
        every time, and leaves its results in arrays that already exist. One that computes with an operation's result
        in any other way, or hands an operation an array of its own making, is noticed and returned as it is.
        What cannot be noticed is plain work on an array that outlives the step, such as `W.grad *= 2`.
        """
        return step

    # Products.

    def matmul(self, X: Array, W: Array, plus: Array | None = None) -> Array:
        """X W + plus, for X [rows, planes, in] and W [in, out]. Here `plus` may also be a vector [out]."""
        rows, planes, depth = X.shape
        product = X.reshape(-1, depth) @ W
        return self._add(product.reshape(rows, planes, W.shape[1]), plus)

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
            product = M @ (X[:, 0] + 1j * X[:, -1])
            Z = self.xp.stack([product.real, product.imag], axis=1)
        else:
            Z = (M @ X[:, 0])[:, None]
        Z = self._add(self.asarray(scale * Z), plus)
        if minus is not None:
            Z = self._add(Z, -minus)
        if out is not None:
            out[...] = Z
        return Z

    # Sums.

    def fold(self, G: Array) -> Array:
        """Re G + Im G as one plane: the adjoint of x ↦ x + ix."""
        return G.sum(axis=1, keepdims=True)

    def total(self, G: Array, out: Array) -> None:
        """out = the sum of G over all rows and planes."""
        out[...] = G.sum(axis=(0, 1), dtype=np.float64)

    # A learned q.

    def turn(self, t: Array, magnitudes: Array, flows: Array, out: Array, derivative: bool = False) -> None:
        """out = magnitudes ⊙ exp(2πi q · flows) for q = ¼ sigmoid(4 t[0]), or else the `derivative` of that by t[0].

        `out` is complex, and like the two real vectors it has a value for each stored entry of a sparse matrix.
        """
        xp = self.xp
        q = (1 + xp.tanh(2 * t)) / 8
        angles = 2 * np.pi * flows
        values = magnitudes * (xp.cos(q * angles) + 1j * xp.sin(q * angles))
        if derivative:
            dq_dt = 4 * q * (1 - 4 * q)
            values = values * (1j * angles) * dq_dt
        out[...] = values

    def clear(self, out: Array) -> None:
        """out = 0."""
        out[...] = 0

    def add_inner(self, U: Array, V: Array, out: Array) -> None:
        """out[0] += Re⟨U, V⟩, which for planar arrays of one shape is the sum of U ⊙ V."""
        out += (U * V).sum()

    # Row by row.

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
        counters = self.xp.arange(X.size, dtype=np.uint32) + key
        kept = formulas.random_bits(counters).reshape(X.shape) < keep
        return X * kept * (2**32 / keep)

    def cross_entropy(self, logits: Array, labels: Array, weights: Array, out: Array) -> Array:
        """The gradient of Σᵢ weightsᵢ · −log softmax(logitsᵢ)[labelsᵢ], for logits [rows, 1, classes].

        `out` gets that loss and the weighted accuracy, in which a tie for first place is shared.
        """
        xp = self.xp
        z = logits[:, 0] - logits[:, 0].max(axis=1, keepdims=True)
        truth = labels[:, None] == xp.arange(z.shape[1])
        odds = xp.exp(z)
        norm = odds.sum(axis=1)
        losses = xp.log(norm) - (z * truth).sum(axis=1)
        out[0] = (weights * losses).sum()

        first = z == 0
        out[1] = (weights * (first & truth).sum(axis=1) / first.sum(axis=1)).sum()

        G = weights[:, None] * (odds / norm[:, None] - truth)
        return G[:, None]

    # Pairs of nodes.

    def pair(self, Z: Array, pairs: Array, product: bool) -> Array:
        """For each pair (u, v): z_u ⊙ conj(z_v) if `product`, or else z_u beside z_v."""
        u = Z[pairs[:, 0]]
        v = Z[pairs[:, 1]]
        return self._times(u, v, conjugate=True) if product else self.xp.concatenate([u, v], axis=2)

    def pair_grad(self, Z: Array, pairs: Array, product: bool, G: Array) -> Array:
        """The gradient for Z: each pair sends G ⊙ z_v to u and conj(G) ⊙ z_u to v, or else each half of G."""
        xp = self.xp
        if product:
            to_u = self._times(G, Z[pairs[:, 1]], conjugate=False)
            to_v = self._times(Z[pairs[:, 0]], G, conjugate=True)
        else:
            to_u, to_v = xp.split(G, 2, axis=2)
        ends = pairs.ravel()
        sent = xp.stack([to_u, to_v], axis=1).reshape(len(ends), -1)

        # Row e of `gather` picks the node ends[e], so its transpose sums what each node is sent.
        ones = xp.ones(len(ends), Z.dtype)
        one_a_row = xp.arange(len(ends) + 1, dtype=np.int32)
        gather = self.operator(ones, ends, one_a_row, (len(ends), len(Z)))
        return self.asarray(gather.T.tocsr() @ sent).reshape(Z.shape)

    # The optimiser.

    def adam(self, w: Array, g: Array, m: Array, v: Array, settings: Array) -> None:
        """Update the flat arrays w, m and v in place. `settings` holds the six scalars of `formulas.adam`."""
        w[...], m[...], v[...] = formulas.adam(w, g, m, v, *settings)

    def _near(self, values: ArrayLike) -> ArrayLike:
        """CuPy copies from the host by itself, but NumPy does not copy from the device."""
        return to_host(values) if self.xp is np else values

    def _add(self, Z: Array, addend: Array | None) -> Array:
        if addend is not None and addend.ndim == 1:
            Z += addend
        elif addend is not None:
            Z[: len(addend)] += addend[: len(Z)]
        return Z

    def _times(self, a: Array, b: Array, conjugate: bool) -> Array:
        """a ⊙ b, or a ⊙ conj(b)."""
        a_re, a_im = a[:, 0], a[:, 1]
        b_re, b_im = b[:, 0], -b[:, 1] if conjugate else b[:, 1]
        return self.xp.stack([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re], axis=1)
