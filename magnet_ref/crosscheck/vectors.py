"""The small cases of the checks with their right answers, for implementations in other languages."""

import numpy as np

from .cases import ORDERS, SMALL, Case
from .contracts import ActivationContract, Contract, ConvContract, GradientsContract, LaplacianContract
from .report import Json, jsonable
from .variants import Variant


def vectors(seed: int = 0, signed: bool = False) -> dict[str, Json]:
    """Inputs, outputs and gradients, as `magnet-ref vectors` writes them.

    Parameters
    ----------
    seed : int
        Seeds the random cases.
    signed : bool
        Whether to add graphs with negative weights.

    Returns
    -------
    dict
        `format`, `version`, `seed`, and a list of vectors for each check, in types that `json.dumps` takes.

    Examples
    --------
    >>> vectors()["laplacian"][0]["inputs"]
    {'adjacency': [[0.0]], 'q': 0.25}
    """
    contracts = {
        "laplacian": LaplacianContract(signed=signed),
        "unnormalized_laplacian": LaplacianContract(normalized=False, signed=signed),
        "conv": ConvContract(orders=ORDERS, signed=signed),
        "gradients": GradientsContract(orders=ORDERS, signed=signed),
        "activation": ActivationContract(),
    }
    document: dict[str, Json] = {"format": "magnet-ref vectors", "version": 1, "seed": seed}
    for name, contract in contracts.items():
        cases = contract.cases(np.random.default_rng(seed))
        document[name] = [vector(contract, case) for case in cases if len(case.adjacency) <= SMALL]
    return document


def vector(contract: Contract, case: Case) -> Json:
    outputs = dict(zip(contract.outputs, contract.expected(case, Variant()), strict=True))
    return {
        "inputs": jsonable(contract.arguments(case)),
        "outputs": {name: jsonable(output.value) for name, output in outputs.items()},
        "slack": {name: float(output.slack.max()) for name, output in outputs.items()},
    }
