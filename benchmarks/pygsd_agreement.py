"""Train PyGSD on Texas and compare its probabilities with ours; then compare autograd's gradients with ours."""

from unittest import mock

import numpy as np
import torch
from torch.nn.functional import nll_loss
from torch_geometric_signed_directed.nn.directed import MagNet_node_classification

import magnet_ref as mr
from magnet_ref.models import estimator

data = mr.datasets.load("texas")
A, X, y, (train, val, _) = data.adjacency, data.features.toarray().astype(np.float32), data.labels, data.split(0)
x, edges, truth = torch.tensor(X), torch.tensor(np.array(A.nonzero(), np.int64)), torch.tensor(y[train]).long()

torch.manual_seed(0)
net = MagNet_node_classification(X.shape[1], 32, q=0.15, label_dim=5, activation=True, dropout=0.5)
optimizer = torch.optim.Adam(net.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(200):
    optimizer.zero_grad()
    nll_loss(net(x, x, edges)[train], truth).backward()
    optimizer.step()
ours = mr.pygsd.load(net.state_dict(), 0.15, activation=True).predict_proba(A, X)
theirs = net.eval()(x, x, edges).exp().detach().numpy()
print(f"| Probabilities after 200 epochs, float32 | {abs(theirs - ours).max():.0e} |")

model = mr.NodeClassifier("magnet", q=0.15, self_loops="drop", lr=0, dropout=0, epochs=1, dtype="float64")
with mock.patch.object(estimator, "train", wraps=estimator.train) as training:
    export = mr.pygsd.export(model.fit(A, X, y, train, val), A, X)
net.double().zero_grad()
net.load_state_dict({name: torch.tensor(array) for name, array in export.state.items()})
nll_loss(net(**{name: torch.tensor(array) for name, array in export.inputs.items()})[train], truth).backward()
model.weights_ = {name: weights.grad for name, weights in training.call_args.args[0].network.parameters.items()}
gaps = [abs(net.get_parameter(name).grad.numpy() - g).max() for name, g in mr.pygsd.export(model, A, X).state.items()]
print(f"| Gradients of every weight against autograd, float64 | {max(gaps):.0e} |")
