"""Train PyGSD on Texas and compare its probabilities with ours; then compare autograd's gradients with ours."""

from unittest import mock

import numpy as np
import torch
from torch.nn.functional import nll_loss
from torch_geometric_signed_directed.nn.directed import MagNet_node_classification

import magnet_ref as mr
from magnet_ref.nn.training import Trainer

Q = 0.15

data = mr.datasets.load("texas")
A = data.adjacency
X = data.features.toarray()
train, val, _ = data.split(0)
truth = torch.tensor(data.labels[train])


def probabilities_gap():
    """After PyGSD has trained, and its weights are loaded here."""
    x = torch.tensor(X)
    edges = torch.tensor(np.array(A.nonzero(), np.int64))
    torch.manual_seed(0)
    net = MagNet_node_classification(X.shape[1], 32, q=Q, label_dim=5, activation=True, dropout=0.5)
    optimizer = torch.optim.Adam(net.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(200):
        optimizer.zero_grad()
        nll_loss(net(x, x, edges)[train], truth).backward()
        optimizer.step()
    ours = mr.pygsd.load(net.state_dict(), Q, activation=True).predict_proba(A, X)
    theirs = net.eval()(x, x, edges).exp().detach().numpy()
    return abs(theirs - ours).max()


def gradients_gap():
    """After one step here that moves no weight, and the model is exported."""
    model = mr.NodeClassifier("magnet", q=Q, self_loops="drop", lr=0, dropout=0, epochs=1, dtype="float64")
    with mock.patch.object(Trainer, "__init__", autospec=True, side_effect=Trainer.__init__) as trainer:
        model.fit(A, X, data.labels, train, val)
    network = trainer.call_args.args[1].network

    export = mr.pygsd.export(model, A, X)
    net = MagNet_node_classification(**export.arguments).double().eval()
    net.load_state_dict({name: torch.tensor(array) for name, array in export.state.items()})
    inputs = {name: torch.tensor(array) for name, array in export.inputs.items()}
    nll_loss(net(**inputs)[train], truth).backward()

    # Exported in place of the weights, our gradients take PyGSD's names and shapes.
    model.weights_ = {name: parameter.grad for name, parameter in network.parameters.items()}
    ours = mr.pygsd.export(model, A, X).state
    return max(abs(net.get_parameter(name).grad.numpy() - gradient).max() for name, gradient in ours.items())


print(f"| Probabilities after 200 epochs, float32 | {probabilities_gap():.0e} |")
print(f"| Gradients of every weight against autograd, float64 | {gradients_gap():.0e} |")
