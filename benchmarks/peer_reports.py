"""Cross-check other packages, and print the reports. Needs the `peers` extra, and networkx 3.7 for its own.

    python benchmarks/peer_reports.py [NAME ...]

Each adapter is also an example of how to hand your own code to `magnet_ref.crosscheck`.
"""

import argparse
from functools import cache, partial
from importlib.metadata import version

import numpy as np
import torch
from scipy.sparse import coo_array, csgraph
from torch_geometric.nn import ChebConv, GCNConv
from torch_geometric_signed_directed.nn.directed import MagNetConv, complex_relu_layer
from torch_geometric_signed_directed.nn.general import MSConv
from torch_geometric_signed_directed.utils.directed import get_magnetic_Laplacian
from torch_geometric_signed_directed.utils.general import get_magnetic_signed_Laplacian

from magnet_ref import crosscheck


def edge_list(A):
    """PyG's edge_index [2, edges] and edge_weight [edges]."""
    return torch.tensor(np.array(A.nonzero())), torch.tensor(A[A.nonzero()])


def pygsd_laplacian(A, q, normalization="sym", build=get_magnetic_Laplacian, **options):
    index, real, imag = build(*edge_list(A), normalization, num_nodes=len(A), q=q, **options)
    return coo_array((torch.complex(real, imag).numpy(), tuple(index.numpy())), shape=A.shape)


msgnn_laplacian = partial(pygsd_laplacian, build=get_magnetic_signed_Laplacian)


@cache  # making a layer is slow; with cached=False it keeps nothing of the graph
def pygsd_layer(kind, shape, q, cached):
    terms, inputs, outputs = shape
    return kind(inputs, outputs, terms - 1, q, trainable_q=False, cached=cached, bias=False).double()


def pygsd_forward(A, q, X, weights, cached=False, kind=MagNetConv):
    layer = pygsd_layer(kind, tuple(weights.shape), q, cached)
    return torch.complex(*torch.func.functional_call(layer, {"weight": weights}, (X.real, X.imag, *edge_list(A))))


def pygsd_conv(A, q, X, weights, **options):
    return pygsd_forward(A, q, torch.tensor(X), torch.tensor(weights), **options)


def pygsd_gradients(A, q, X, weights, G):
    X, weights = torch.tensor(X, requires_grad=True), torch.tensor(weights, requires_grad=True)
    return torch.autograd.grad(pygsd_forward(A, q, X, weights), (X, weights), torch.tensor(G))


def pygsd_relu(Z):
    return torch.complex(*complex_relu_layer()(torch.tensor(Z.real), torch.tensor(Z.imag)))


def pyg_chebconv(A, q, X, weights):
    """On A_s, with the order passed as K, as someone who knows MagNet's K would."""
    layer = ChebConv(*weights.shape[1:], K=len(weights) - 1, bias=False)
    for linear, W in zip(layer.lins, weights, strict=False):
        linear.weight.data = torch.tensor(W.T)
    return layer(torch.tensor(X), *edge_list((A + A.T) / 2))


def pyg_gcnconv(A, q, X, weights):
    layer = GCNConv(*weights.shape[1:], bias=False)
    layer.lin.weight.data = torch.tensor(weights[0].T)
    return layer(torch.tensor(X), *edge_list((A + A.T) / 2))


def networkx_laplacian(A, q):
    import networkx as nx

    return nx.magnetic_laplacian_matrix(nx.from_numpy_array(A, create_using=nx.DiGraph), q=q, normalized=True)


def scipy_laplacian_layer(A, q, X, weights):
    return X @ weights[0] + (csgraph.laplacian((A + A.T) / 2, normed=True) @ X - X) @ weights[1]


PYGSD, PYG = "torch_geometric_signed_directed", "torch_geometric"
PEERS = {  # name: (package, check)
    "pygsd-laplacian": (PYGSD, partial(crosscheck.laplacian, pygsd_laplacian)),
    "pygsd-unnormalized": (PYGSD, partial(crosscheck.laplacian, partial(pygsd_laplacian, normalization=None), False)),
    "pygsd-conv": (PYGSD, partial(crosscheck.conv, pygsd_conv)),
    "pygsd-cached": (PYGSD, partial(crosscheck.conv, partial(pygsd_conv, cached=True))),
    "pygsd-gradients": (PYGSD, partial(crosscheck.gradients, pygsd_gradients)),
    "pygsd-relu": (PYGSD, partial(crosscheck.activation, pygsd_relu)),
    "pygsd-on-signs": (
        PYGSD,
        partial(crosscheck.laplacian, partial(pygsd_laplacian, normalization=None), False, signed=True),
    ),
    "msgnn-laplacian": (PYGSD, partial(crosscheck.laplacian, msgnn_laplacian, signed=True)),
    "msgnn-cancelling": (
        PYGSD,
        partial(crosscheck.laplacian, partial(msgnn_laplacian, absolute_degree=False), signed=True),
    ),
    "msgnn-conv": (PYGSD, partial(crosscheck.conv, partial(pygsd_conv, kind=MSConv), signed=True)),
    "pyg-chebconv": (PYG, partial(crosscheck.conv, pyg_chebconv, "chebnet")),
    "pyg-gcnconv": (PYG, partial(crosscheck.conv, pyg_gcnconv, "gcn")),
    "networkx": ("networkx", partial(crosscheck.laplacian, networkx_laplacian, max_q=0.5)),
    "scipy": ("scipy", partial(crosscheck.conv, scipy_laplacian_layer, "chebnet", orders=[1])),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PEERS)} (default: all)")
    names = parser.parse_args().names or list(PEERS)
    if unknown := [name for name in names if name not in PEERS]:
        parser.error(f"no peer is called {unknown[0]}; choose from {', '.join(PEERS)}")
    for name in names:
        package, check = PEERS[name]
        print(f"== {name}, {package} {version(package)}\n{check()}\n")


if __name__ == "__main__":
    main()
