"""What holds for whole networks: they follow a relabelling of the nodes, and at q = 0 they are ChebNet."""

import numpy as np
from helpers import features
from hypothesis import given
from hypothesis import strategies as st

import magnet_ref as mr
from magnet_ref.crosscheck.strategies import charges, graphs
from magnet_ref.graphs.operators import CONVS

seeds = st.integers(0, 2**32)
shapes = st.fixed_dictionaries(
    {"conv": st.sampled_from(list(CONVS)), "order": st.integers(0, 3), "layers": st.integers(1, 3), "rng": seeds}
)
kinds_of_features = st.sampled_from(["narrow", "wide", "sparse", None])


def fitted(A, X, scaling=False, **settings):
    model = mr.NodeClassifier(hidden=3, epochs=1, scaling=scaling, dtype="float64", **settings)
    return model.fit(A, X, np.arange(len(A)) % 2, train=[0, 1], val=[2])


@given(A=graphs(3), q=charges(), shape=shapes, kind=kinds_of_features, seed=seeds)
def test_relabelling_the_nodes_permutes_the_output(backend, A, q, shape, kind, seed):
    X, order = features(kind, len(A)), np.random.default_rng(seed).permutation(len(A))
    model = fitted(A, X, q=q, backend=backend, scaling=True, **shape)
    moved = model.predict_proba(A[order][:, order], kind and X[order])
    np.testing.assert_allclose(moved, model.predict_proba(A, X)[order], atol=1e-9)


def real_chebnet(A, X, weights, layers):
    """ChebNet on the symmetrised graph, from the eigenvalues: Tₖ(λ) = cos(k arccos λ)."""
    S = (A + A.T) / 2
    root = np.sqrt(np.where(S.any(axis=1), S.sum(axis=1), 1))
    values, U = np.linalg.eigh(-S / np.outer(root, root))
    for layer in range(layers):
        filters = [U * np.cos(k * np.arccos(values.clip(-1, 1))) @ U.T for k in range(len(weights["conv0.weight"]))]
        X = sum(T @ X @ W for T, W in zip(filters, weights[f"conv{layer}.weight"], strict=True))
        X = np.maximum(X + weights[f"conv{layer}.bias"], 0)
    return X


@given(A=graphs(3), order=st.integers(1, 3), layers=st.integers(1, 3), seed=seeds)
def test_q_zero_is_chebnet(backend, A, order, layers, seed):
    X = features("narrow", len(A))
    model = fitted(A, X, conv="magnet", q=0, order=order, layers=layers, rng=seed, backend=backend)
    Z, (W_re, W_im) = real_chebnet(A, X, model.weights_, layers), np.split(model.weights_["head.weight"], 2)
    odds = np.exp(Z @ (W_re + W_im) + model.weights_["head.bias"])
    np.testing.assert_allclose(model.embed(A, X), np.hstack([Z, Z]), atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(A, X), odds / odds.sum(axis=1, keepdims=True), atol=1e-9)
