"""MagNet in PyTorch, twice: `Tuned` has every algebraic saving that we know of, and `PyGSD` is what users pick today.

An epoch is a training step and a validation loss, with dropout 0.5 before the head and fused Adam.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional as F

import magnet_ref as mr
from magnet_ref.models.features import as_dense

from .workloads import Workload

warnings.filterwarnings("ignore", message="Sparse")

WARM_UP = 3  # epochs before a CUDA graph is captured


class SparseProduct(torch.autograd.Function):
    """matrix @ x, with the transpose built once instead of on every backward pass."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transpose: Tensor, x: Tensor) -> Tensor:
        ctx.transpose = transpose
        return matrix @ x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transpose @ grad.contiguous()


def csr(matrix: sp.sparray, dtype: str) -> Tensor:
    matrix = sp.csr_array(matrix, dtype=dtype).sorted_indices()
    parts = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
    return torch.sparse_csr_tensor(*map(torch.as_tensor, parts), size=matrix.shape)


def glorot(rows: int, columns: int) -> Tensor:
    return torch.nn.init.xavier_uniform_(torch.empty(rows, columns))


class Layers(torch.nn.Module):
    """The layers on [Re; Im] stacked, under the symmetric real form of M. The last computes only the rows `seen`."""

    def __init__(self, work: Workload, seen: np.ndarray | None) -> None:
        super().__init__()
        n, width = work.X.shape
        M = mr.propagation_matrix(work.A, work.conv, work.q)
        self.planes = 2 if M.dtype.kind == "c" else 1
        self.chebyshev = work.conv in ("magnet", "chebnet")
        self.order = work.order
        if self.planes == 2:
            M = sp.block_array([[M.real, -M.imag], [M.imag, M.real]], format="csr")
        self.M = csr(M, work.dtype)

        self.seen = None
        if seen is not None:
            seen = np.r_[seen, seen + n] if self.planes == 2 else seen
            self.seen = torch.as_tensor(seen)
            self.last = csr(M[seen], work.dtype), csr(M[seen].T, work.dtype)

        if sp.issparse(work.X):
            self.x = csr(work.X, work.dtype)
            self.x_t = csr(work.X.T, work.dtype)
        else:
            self.x = torch.as_tensor(work.X.astype(work.dtype, copy=False))
            self.x_t = None
        self.narrow = width <= work.hidden and self.x_t is None and seen is not None
        if self.narrow:  # propagate the features once, before training
            self.x = torch.cat(self.expand(self.M, self.x.repeat(self.planes, 1), None), 1)

        terms = work.order + 1 if self.chebyshev else 1
        first = [glorot(width, work.hidden) for _ in range(terms)]
        self.first = torch.nn.Parameter(torch.cat(first, 0 if self.narrow else 1))
        self.rest = torch.nn.ParameterList(
            torch.stack([glorot(work.hidden, work.hidden) for _ in range(terms)]) for _ in range(work.layers - 1)
        )
        self.bias = torch.nn.Parameter(torch.zeros(work.layers, work.hidden))

    def expand(self, M: Tensor, z: Tensor, seen: Tensor | None) -> list[Tensor]:
        """The layer's polynomials of M times z, on the rows `seen` or on all."""
        terms = [z]
        for k in range(1, self.order + 1):
            cut = k == self.order and seen is not None
            term = SparseProduct.apply(*(self.last if cut else (M, M)), terms[-1])
            if not self.chebyshev:
                terms = []  # only the highest power has weights
            elif cut:
                terms = [earlier.index_select(0, seen) for earlier in terms]
            terms.append(2 * term - terms[-2] if self.chebyshev and k > 1 else term)
        return terms

    def project(self) -> Tensor:
        return self.x @ self.first if self.x_t is None else SparseProduct.apply(self.x, self.x_t, self.first)

    def first_layer(self, M: Tensor, y: Tensor) -> Tensor:
        """Clenshaw's recurrence on the projected features, which are real and shared by both planes."""
        ys = y.chunk(self.order + 1, 1) if self.chebyshev else [y]
        b = ys[-1].repeat(self.planes, 1)
        older = None
        for k in reversed(range(self.order)):
            z = SparseProduct.apply(M, M, b)
            if self.chebyshev:
                own = ys[k] if k else ys[0] + self.bias[0]
                z = ((2 * z if k else z).view(self.planes, *own.shape) + own).flatten(0, 1)
                z = z if older is None else z - older
            older = b
            b = z
        return b if self.chebyshev else b + self.bias[0]

    def relu(self, z: Tensor) -> Tensor:
        if self.planes == 1:
            return z.relu()
        z = z.view(2, -1, z.shape[1])
        return (z * (z[0] >= 0)).flatten(0, 1)

    def forward(self, M: Tensor, projected: Tensor | None = None) -> Tensor:
        """The last layer's output before its ReLU."""
        if self.narrow:
            z = torch.addmm(self.bias[0], self.x, self.first)
        else:
            z = self.first_layer(M, self.project() if projected is None else projected)
        for i, W in enumerate(self.rest, 1):
            terms = self.expand(M, self.relu(z), self.seen if i == len(self.rest) else None)
            z = self.bias[i]
            for k, term in enumerate(terms):
                z = torch.addmm(z, term, W[k])
        return z


class Tuned(torch.nn.Module):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.layers = Layers(work, np.r_[work.train, work.val])
        self.head = torch.nn.Linear(self.layers.planes * work.hidden, int(work.y.max()) + 1)
        self.train_y = torch.as_tensor(work.y[work.train])
        self.val_y = torch.as_tensor(work.y[work.val])

    def forward(self) -> tuple[Tensor, Tensor]:
        """The training and validation losses, from one pass through the layers."""
        z = self.layers.relu(self.layers(self.layers.M))
        z = torch.cat(z.view(2, -1, z.shape[1]).unbind(), 1) if self.layers.planes == 2 else z
        with torch.no_grad():
            val = F.cross_entropy(self.head(z[len(self.train_y) :]), self.val_y)
        return F.cross_entropy(self.head(F.dropout(z[: len(self.train_y)], 0.5)), self.train_y), val


class TunedLinks(torch.nn.Module):
    """The Hermitian head in GCN form, trained on a fresh third of the edges, hidden from M, as `LinkPredictor` is.

    It does a little less: negatives are not checked against the edges, and both passes share the first projection.
    """

    def __init__(self, work: Workload) -> None:
        super().__init__()
        self.layers = Layers(work, None)
        self.head = torch.nn.Linear(2 * work.hidden, 2)
        self.n = work.A.shape[0]

        u, v = (work.A - sp.tril(work.A).multiply(work.A.T)).nonzero()  # each linked pair once
        order = np.random.default_rng(0).permutation(len(u))
        u, v = u[order], v[order]
        self.m = len(u) // 3  # links hidden in an epoch
        numbers = sp.csr_array((np.arange(1, len(u) + 1), (u, v)), shape=work.A.shape)
        numbers = numbers + numbers.T
        rows = np.repeat(np.arange(2 * self.n), self.layers.M.crow_indices().diff().cpu().numpy()) % self.n
        columns = self.layers.M.col_indices().cpu().numpy() % self.n
        self.link, self.rows, self.columns = map(torch.as_tensor, (numbers[rows, columns], rows, columns))
        self.ends = torch.as_tensor(np.c_[u, v].astype(np.int64))
        self.val_pairs, self.val_y = map(torch.as_tensor, work.val)

        A_s = ((work.A + work.A.T) / 2 + sp.eye_array(self.n)).tocoo()
        tally = sp.csr_array((A_s.data, (A_s.row, numbers[A_s.coords])), shape=(self.n, len(u) + 1))
        self.tally = csr(tally, work.dtype)  # times the links shown, gives the degrees
        self.degree = torch.as_tensor(tally.sum(axis=1).astype(work.dtype))
        self.labels = torch.tensor([1, 0, 0]).repeat_interleave(self.m)
        self.weights = torch.tensor([0.5, 0.025, 0.475]).repeat_interleave(self.m) / self.m

    def features(self, z: Tensor, pairs: Tensor) -> Tensor:
        z = torch.complex(*z.view(2, self.n, -1))
        return torch.view_as_real(z.index_select(0, pairs[:, 0]) * z.index_select(0, pairs[:, 1]).conj()).flatten(1)

    def forward(self) -> tuple[Tensor, Tensor]:
        M = self.layers.M
        projected = self.layers.project()
        device = self.ends.device
        with torch.no_grad():
            val = F.cross_entropy(self.head(self.features(self.layers(M, projected), self.val_pairs)), self.val_y)
            hidden = 3 * torch.arange(self.m, device=device) + torch.randint(3, (self.m,), device=device)
            shown = torch.ones(len(self.ends) + 1, device=device).index_fill_(0, hidden + 1, 0)
            gain = (self.degree / (self.tally @ shown)).sqrt()
            factors = (
                shown.index_select(0, self.link) * gain.index_select(0, self.rows) * gain.index_select(0, self.columns)
            )
            thinned = torch.sparse_csr_tensor(M.crow_indices(), M.col_indices(), M.values() * factors, M.shape)
            edges = self.ends[hidden]
            pairs = torch.cat([edges, edges.flip(1), torch.randint(self.n, (self.m, 2), device=device)])
        logits = self.head(F.dropout(self.features(self.layers(thinned, projected), pairs), 0.5))
        return F.cross_entropy(logits, self.labels, reduction="none") @ self.weights, val


class PyGSD(torch.nn.Module):
    def __init__(self, work: Workload) -> None:
        from torch_geometric_signed_directed.nn.directed import MagNet_node_classification

        super().__init__()
        self.x = torch.as_tensor(as_dense(work.X))
        self.edges = torch.as_tensor(np.stack(work.A.nonzero()).astype(np.int64))
        self.y, self.train_rows, self.val_rows = map(torch.as_tensor, (work.y, work.train, work.val))
        self.net = MagNet_node_classification(
            work.X.shape[1], work.hidden, q=work.q, K=work.order, label_dim=int(work.y.max()) + 1,
            layer=work.layers, activation=True, dropout=0.5, cached=True,
        )  # fmt: skip

    def loss(self, rows: Tensor) -> Tensor:
        return F.nll_loss(self.net(self.x, self.x, self.edges)[rows], self.y[rows])

    def forward(self) -> tuple[Tensor, Tensor]:
        """The training and validation losses, from one pass in each mode."""
        with torch.no_grad():
            self.net.eval()
            val = self.loss(self.val_rows)
        self.net.train()
        return self.loss(self.train_rows), val


@torch.no_grad()
def predict(work: Workload) -> Tensor:
    """Every node's class by `Tuned`'s layers, starting from the graph. The weights are random."""
    layers = Layers(work, None)
    z = layers.relu(layers(layers.M))
    rows = torch.cat(z.view(layers.planes, -1, z.shape[1]).unbind(), 1)
    return torch.nn.Linear(rows.shape[1], int(work.y.max()) + 1)(rows).argmax(dim=1)


def as_cuda_graph(epoch: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """A function that replays `epoch` as one CUDA graph."""
    side = torch.cuda.Stream()  # PyTorch asks for a warm-up away from the default stream
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP):
            epoch()
    torch.cuda.current_stream().wait_stream(side)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = epoch()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


def run(peer: str, work: Workload, epochs: int, device: str, graph: bool = False) -> tuple[list[float], float]:
    """The seconds that each epoch took, and the last validation loss. With `graph`, epochs replay a CUDA graph."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.set_default_dtype(getattr(torch, work.dtype))
    is_links = work.y is None
    tuned = TunedLinks if is_links else Tuned
    with torch.device(device):
        model = PyGSD(work) if peer == "pygsd" else tuned(work)
    decay = 0 if is_links else 5e-4
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2, weight_decay=decay, fused=True, capturable=graph)

    def epoch() -> Tensor:
        optimizer.zero_grad()
        train, val = model()
        train.backward()
        optimizer.step()
        return val

    step = as_cuda_graph(epoch) if graph else epoch
    seconds = []
    for _ in range(epochs):
        start = time.perf_counter()
        loss = step().item()
        seconds.append(time.perf_counter() - start)
    return seconds, loss
