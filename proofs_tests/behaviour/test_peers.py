"""The cross-check names the differences of real packages, and takes PyTorch's tensors. Needs the `peers` extra."""

import runpy
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from magnet_ref import crosscheck

with warnings.catch_warnings(action="ignore"):  # their own deprecations
    torch = pytest.importorskip("torch")
    pytest.importorskip("torch_geometric_signed_directed")
    PEERS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "peer_reports.py"))["PEERS"]

PRODUCT = ["not-a-complex-product"] if version("torch_geometric_signed_directed") == "1.1.1" else []
DIFFERENCES = {
    "pygsd-laplacian": ["self-loops-dropped"],
    "pygsd-unnormalized": [],  # a self-loop cancels in D_s − H
    "pygsd-conv": ["self-loops-dropped", *PRODUCT],
    "pygsd-gradients": ["self-loops-dropped", *PRODUCT],
    "pygsd-cached": ["stale-cache"],
    "pygsd-relu": ["relu-passes-plus-i"],
    "pygsd-on-signs": ["degree-signed"],
    "msgnn-laplacian": ["self-loops-dropped"],
    "msgnn-cancelling": ["self-loops-dropped", "degree-after-cancelling"],
    "msgnn-conv": ["self-loops-dropped", *PRODUCT],
    "pyg-chebconv": ["self-loops-dropped", "k-off-by-one"],
    "pyg-gcnconv": ["self-loops-filled"],
    "networkx": ["self-loops-dropped", "phase-ignores-weights"],
    "scipy": ["self-loops-dropped", "isolated-diagonal-zero"],
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_the_differences_are_named_and_nothing_else_differs(name):
    if name == "networkx":
        pytest.importorskip("networkx", "3.7")
    _, check = PEERS[name]
    report = check()
    assert report.names == DIFFERENCES[name]
    if all(finding.kind == "convention" for finding in report.findings):
        crosscheck.assert_agrees(check(conventions=report.names, precision="float64"))


def laplacian(A, q):
    A = torch.tensor(A, dtype=torch.float32)
    S = (A + A.T) / 2
    root = S.sum(1).rsqrt().nan_to_num(posinf=0)
    return torch.eye(len(A)) - torch.polar(root[:, None] * S * root, 2 * torch.pi * q * (A - A.T))


def forward(A, q, X, weights):
    M = laplacian(A, q) - torch.eye(len(A))
    T = [X, M @ X]
    while len(T) < len(weights):
        T.append(2 * M @ T[-1] - T[-2])
    return torch.einsum("kni,kio->no", torch.stack(T), weights.to(X.dtype))


def leaves(*arrays):
    return [
        torch.tensor(a, dtype=torch.cfloat if np.iscomplexobj(a) else torch.float, requires_grad=True) for a in arrays
    ]


def autograd(A, q, *arrays):
    X, weights, G = leaves(*arrays)
    return torch.autograd.grad(forward(A, q, X, weights), (X, weights), G)


@pytest.mark.parametrize(
    ("check", "fn"),
    [
        (crosscheck.laplacian, laplacian),
        (crosscheck.laplacian, lambda A, q: laplacian(A, q).to_sparse()),
        (crosscheck.laplacian, lambda A, q: laplacian(A, q).mH),
        (crosscheck.conv, lambda A, q, *arrays: forward(A, q, *leaves(*arrays))),
        (crosscheck.gradients, autograd),
    ],
    ids=["dense", "sparse", "lazy conjugate", "requires grad", "autograd"],
)
def test_right_float32_pytorch_code_raises_no_alarm(check, fn):
    report = check(fn)
    crosscheck.assert_agrees(report)
    assert report.returned == "float32"
