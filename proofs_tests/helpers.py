"""What several test files share."""

from functools import partial
from unittest import mock

import numpy as np
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref import specification
from magnet_ref.graphs.operators import CONVS
from magnet_ref.nn.training import Trainer


def matrices(module):
    """Every matrix as fn(A, q, **options)."""

    def propagation(A, q, conv, **options):
        return module.propagation_matrix(A, conv, q, **options)

    return {
        "H": module.hermitian_adjacency,
        "L_N": module.magnetic_laplacian,
        "L_U": partial(module.magnetic_laplacian, normalized=False),
        **{conv: partial(propagation, conv=conv) for conv in CONVS},
        "digcn renormalized": partial(propagation, conv="digcn", renormalize=True),
    }


OURS, DENSE = matrices(mr), matrices(specification)


def features(kind, n, seed=0):
    """Each of "narrow", "wide", "sparse" and None takes its own way through the first layer."""
    rng = np.random.default_rng(seed)
    if kind == "sparse":
        return sp.random_array((n, 40), density=0.2, rng=rng, format="csr")
    return kind and rng.standard_normal((n, 2 if kind == "narrow" else 9))


def objective_of(fit):
    """The first loss that `fit` goes on to train."""
    with mock.patch.object(Trainer, "__init__", autospec=True, side_effect=Trainer.__init__) as start:
        fit()
    return start.call_args_list[0].args[1]


def specified(A, conv, q, order, phase="ratio", self_loops="keep", **settings):
    """The specification's network with these settings."""
    M = specification.propagation_matrix(A, conv, q, phase=phase, self_loops=self_loops)
    filters = specification.chebyshev(M, order) if CONVS[conv].chebyshev else [np.linalg.matrix_power(M, order)]
    return specification.MagNet(filters, **settings)
