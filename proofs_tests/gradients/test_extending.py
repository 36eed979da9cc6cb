"""Parts of a user's own: they train rightly on every backend, and their mistakes are caught."""

import numpy as np
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref import nn

A, Y = mr.dsbm(120, clusters=3, density=0.1)
X = np.random.default_rng(0).standard_normal((120, 3))
TRAIN, VAL = np.arange(114, -1, -6), np.arange(1, 120, 12)
PAIRS = np.random.default_rng(0).integers(120, size=(40, 2))


class Global(nn.PlainLayer):
    """Z = (M M X + the mean row) W, which looks at every node."""

    def shapes(self, inputs):
        return {"weight": (inputs, self.width)}

    def apply(self, M, X, weights):
        mixed = M @ (M @ X) + X.mean(axis=0)

        def backprop(G):
            U = G @ weights["weight"].T
            dX = self.adjoint(M) @ (self.adjoint(M) @ U) + U.mean(axis=0)
            return dX, {"weight": (mixed.conj().T @ G).real}

        return mixed @ weights["weight"], backprop

    def adjoint(self, M):
        return M.conj().T


class Halved(nn.Convolution):
    """Array code on top of a recordable layer, which a replay would skip."""

    def forward(self, graph, X, parameters, reach):
        Z, backprop = super().forward(graph, X, parameters, reach)
        Z *= 0.5
        return 0.5 * Z, lambda G: backprop(0.25 * G)


class Difference(nn.PlainHead):
    def apply(self, Z, places):
        u, v = places.T

        def backprop(G):
            dZ = np.zeros_like(Z)
            np.add.at(dZ, u, G)
            np.subtract.at(dZ, v, G)
            return dZ

        return Z[u] - Z[v], backprop


class Modulus(nn.PlainHead):
    def apply(self, Z, places):
        def backprop(G):
            dZ = np.zeros_like(Z)
            dZ[places] = 2 * G.real * Z[places]
            return dZ

        return abs(Z[places]) ** 2, backprop


class SquaredError(nn.PlainLoss):
    def apply(self, outputs, targets):
        return ((outputs - targets) ** 2).sum(axis=1), 2 * (outputs - targets)


TWISTED = nn.Operator(lambda A, phase: nn.Polar(A / 8, np.ones(A.nnz)), magnetic=True, chebyshev=True)  # not Hermitian
NETWORKS = {
    "a plain layer between ours": ([nn.Convolution(4), Global(5), nn.Convolution(4)], nn.NodeHead(3)),
    "a plain layer alone": ([Global(5)], nn.NodeHead(3)),
    "a real plain layer": ([Global(5, operator=nn.CONVS["dir-in"])] * 2, nn.NodeHead(3)),
    "a subclass with array code": ([Halved(4)] * 2, nn.NodeHead(3)),
    "an operator": ([nn.Convolution(4, order=2, operator=TWISTED)] * 2, nn.NodeHead(3)),
    "a node head": ([nn.Convolution(4)] * 2, Modulus(3)),
    "a pair head": ([nn.Convolution(4)] * 2, Difference(3)),
}


def objective(layers, head, backend, loss=None, features=X):
    network = nn.Network(layers, head, 3, q=0.2, backend=backend, dtype="float64")
    places = (PAIRS[:30], PAIRS[30:]) if isinstance(head, Difference) else (TRAIN, VAL)
    classes = [Y[rows.reshape(len(rows), -1)[:, 0]] for rows in places]
    targets = classes if loss is None else [np.eye(3)[part] for part in classes]
    sets = zip(places, targets, strict=True)
    return nn.supervised(network, A, features, loss or nn.CrossEntropy(), *sets, dropout=0.3)


@pytest.mark.parametrize("loss", [None, SquaredError()], ids=["cross-entropy", "squared error"])
@pytest.mark.parametrize("name", NETWORKS)
def test_own_parts_have_right_gradients_and_train_alike_on_every_backend(fast_backend, name, loss):
    fast, plain = (objective(*NETWORKS[name], backend, loss) for backend in (fast_backend, "numpy"))
    assert max(nn.check_gradients(fast).values()) < 1e-5
    ours, expected = nn.train(fast, epochs=30), nn.train(plain, epochs=30)
    np.testing.assert_allclose(ours.train_loss, expected.train_loss, atol=1e-9)
    assert min(ours.train_loss) < ours.train_loss[0]
    assert len(ours.val_accuracy) == (0 if loss else 30)


@pytest.mark.parametrize("features", [X, sp.csr_array(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", [name for name in NETWORKS if "pair" not in name])
def test_prediction_on_all_rows_gives_the_kept_validation_loss(backend, name, features):
    task = objective(*NETWORKS[name], backend, SquaredError(), features)
    history = nn.train(task, epochs=5)
    errors = task.network.predict(A, X)[VAL] - np.eye(3)[Y[VAL]]
    assert (errors**2).sum(axis=1).mean() == pytest.approx(min(history.val_loss))


class Offsets(nn.PlainLayer):
    """Z = X + a row for each node, so it must always see the nodes in one order."""

    def shapes(self, inputs):
        return {"weight": (120, inputs)}

    def apply(self, M, X, weights):
        return X + weights["weight"], lambda G: (G, {"weight": G.real})


class Marked(nn.PlainHead):
    """Scales each node's row by a number of its own."""

    def apply(self, Z, places):
        def backprop(G):
            dZ = np.zeros_like(Z)
            dZ[places] = G * X[places, :1]
            return dZ

        return Z[places] * X[places, :1], backprop


class Picked(nn.PlainLoss):
    """Minus the output of the right class, which needs integer targets."""

    def apply(self, outputs, targets):
        return -outputs[np.arange(len(targets)), targets], -np.eye(3)[targets]


@pytest.mark.parametrize(("layer", "head"), [(Offsets(3), nn.NodeHead(3)), (nn.Convolution(3), Marked(3))])
def test_parts_that_know_particular_nodes_see_them_in_the_callers_order(layer, head):
    network = nn.Network([layer], head, 3, backend="numpy", dtype="float64")
    history = nn.train(nn.supervised(network, A, X, Picked(), (TRAIN, Y[TRAIN]), (VAL, Y[VAL])), 5, monitor="last")
    assert -network.predict(A, X)[TRAIN, Y[TRAIN]].mean() == pytest.approx(history.train_loss[-1])


def test_only_parts_that_say_so_themselves_are_replayed():
    ours = [nn.Convolution(4)]
    assert objective(ours, nn.NodeHead(3), "numpy").can_replay
    assert not objective([Halved(4)], nn.NodeHead(3), "numpy").can_replay
    assert not objective(ours, Modulus(3), "numpy").can_replay
    assert not objective(ours, nn.NodeHead(3), "numpy", SquaredError()).can_replay


def test_a_false_promise_to_be_recordable_still_trains_rightly(fast_backend):
    class Promised(Halved):
        recordable = True

    fast, plain = (objective([Promised(4)] * 2, nn.NodeHead(3), backend) for backend in (fast_backend, "numpy"))
    np.testing.assert_allclose(nn.train(fast, 10).train_loss, nn.train(plain, 10).train_loss, atol=1e-9)


def test_a_missing_conjugate_is_caught_in_the_layers_before_it():
    class Wrong(Global):
        def adjoint(self, M):
            return M.T

    task = objective([nn.Convolution(4), Wrong(4)], nn.NodeHead(3), "numpy")
    before = task.parameters.flat.value.copy()
    with pytest.raises(AssertionError, match=r": conv0.weight by \S+ conv0.bias by \S+ The mistake"):
        nn.check_gradients(task)
    np.testing.assert_array_equal(task.parameters.flat.value, before)


def test_a_wrong_shape_never_reaches_a_kernel():
    class Narrow(Global):
        def apply(self, M, X, weights):
            Z, backprop = super().apply(M, X, weights)
            return Z[:, 1:], backprop

    with pytest.raises(ValueError, match=r"Narrow's output must have the shape \(120, 4\), not \(120, 3\)"):
        nn.train(objective([Narrow(4)], nn.NodeHead(3), "numpy"))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"shapes": lambda self, inputs: {"bias": self.width}}, "Mine.shapes must give tuples"),
        ({"apply": lambda self, M, X, weights: X}, "Mine's apply must end in: return Z, backprop"),
        ({"apply": lambda self, M, X, weights: (X, lambda G: G)}, "Mine's backprop must end in: return dX"),
        ({"apply": lambda self, M, X, weights: (X, lambda G: (G, {}))}, "gradient for 'weight' must have the shape"),
        ({"apply": lambda self, M, X, weights: (X * np.nan, lambda G: (G, weights))}, "the loss is NaN"),
    ],
)
def test_a_newcomers_mistakes_are_named(methods, message):
    with pytest.raises(ValueError, match=message):
        nn.check_gradients(objective([type("Mine", (Global,), methods)(3)], nn.NodeHead(3), "numpy"))


def test_an_operator_that_reaches_past_neighbours_is_computed_whole(backend):
    far = nn.Operator(lambda A, phase: nn.Polar.real(A @ A @ A / 100))
    network = nn.Network([nn.Convolution(4, operator=far)], nn.NodeHead(1), 3, backend=backend, dtype="float64")
    history = nn.train(nn.supervised(network, A, X, SquaredError(), ([0], [[1.0]]), ([1], [[2.0]])), epochs=1)
    assert (network.predict(A, X)[1, 0] - 2) ** 2 == pytest.approx(history.val_loss[0])


@pytest.mark.parametrize("conv", [Global(8), Offsets(3), Halved(8), TWISTED], ids=lambda conv: type(conv).__name__)
def test_an_estimator_takes_a_layer_or_an_operator(fast_backend, conv, tmp_path):
    fast, plain = (
        mr.NodeClassifier(conv, q=0.2, epochs=20, dtype="float64", backend=backend).fit(A, X, Y, TRAIN, VAL)
        for backend in (fast_backend, "numpy")
    )
    chances = fast.predict_proba(A, X)
    np.testing.assert_allclose(chances, plain.predict_proba(A, X), atol=1e-9)
    assert -np.log(chances[VAL, Y[VAL]]).mean() == pytest.approx(min(fast.history_.val_loss))
    with pytest.raises(ValueError, match="of your own cannot be stored"):
        fast.save(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": ([0, 120], [0, 1])}, "train must hold node indices from 0 to 119"),
        ({"train": ([0, 1], [0, 3])}, "classes from 0 to 2"),
        ({"train": ([0, 1], [0])}, "a target for each of its 2 places"),
        ({"val": ([1], [0])}, "each node at most once"),
        ({"train": ([[0, 1]], [0]), "val": ([[1, 2]], [0])}, "NodeHead reads nodes"),
        ({"X": X[:, :2]}, r"X must have the shape \(120, 3\)"),
    ],
)
def test_bad_examples_are_named(change, message):
    network = nn.Network([nn.Convolution(4)], nn.NodeHead(3), 3, backend="numpy")
    arguments = {"A": A, "X": X, "loss": nn.CrossEntropy(), "train": ([0, 1], [0, 1]), "val": ([2], [0])}
    with pytest.raises(ValueError, match=message):
        nn.train(nn.supervised(network, **arguments | change))
