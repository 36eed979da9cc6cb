"""Rebuild the tables of docs/link-accuracy.md and docs/splits.md. That page says what $MAGNET_REF_DATA must hold.

python -m benchmarks.link_accuracy                       every table
python -m benchmarks.link_accuracy recommend --jobs 8    one table, on eight cores
python -m benchmarks.link_accuracy --resume runs.jsonl   keep each result there, and skip those that it already has
"""

import argparse
import copy
import multiprocessing
import os
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

import magnet_ref as mr
from magnet_ref import metrics
from magnet_ref.backends import get_backend

from .accuracy import NAMES
from .paper_accuracy import PAPER
from .runner import Runner, show

FOLDER = Path(os.environ.get("MAGNET_REF_DATA", ""))
FILES = {  # the graphs that are not among `magnet_ref.datasets`
    "KONECT Cora": "konect_cora/out.subelj_cora_cora",
    "Bitcoin-Alpha": "signed/bitcoin_alpha.csv",
    "Wikipedia votes": "signed/wikirfa.csv",
    "C. elegans": "formats/celegansneural.gml",
    "Java classes": "formats/Java.gexf",
    "GR-QC authors": "formats/ca-GrQc.mtx",
    "Cora": "formats/cora.cites",
}
TITLES = NAMES | {"email": "Email", "chameleon_filtered": "Chameleon, filtered"}
WEB = ["cornell", "texas", "wisconsin"]
SPLITS = {"email": 3, "KONECT Cora": 3, "telegram": 3, "C. elegans": 3} | dict.fromkeys(WEB, 10)  # and otherwise 1
SIGN_SPLITS = {"Bitcoin-Alpha": 5, "Wikipedia votes": 1}
TASKS = {"direction": "Direction", "existence": "Existence", "three_class": "Three-class"}
TASK_SPLITS = dict.fromkeys(WEB, 5) | {"citeseer": 1}
PAPERS_MODEL = PAPER | {"conv": "magnet", "q": 0.15, "hidden": 16, "lr": 0.01, "epochs": 1000, "patience": 200}


def graph(name: str) -> tuple[sp.csr_array, Any]:
    """The adjacency matrix, and the features if there are any."""
    if name not in FILES:
        data = mr.datasets.load(name)
        return data.adjacency, data.features
    return mr.read_graph(FOLDER / FILES[name]).adjacency, None


def predictor(task: str, seed: int, **settings: Any) -> mr.LinkPredictor:
    return mr.LinkPredictor(task, rng=seed, backend=get_backend("numba", threads=1), progress=False, **settings)


def recommending(name: str, features: bool, seed: int) -> dict[str, Any]:
    """The default model's top ten. Its chances are also checked on sources that are drawn blindly."""
    A, X = graph(name)
    X = X if features else None
    split = mr.split_links(A, rng=seed)
    model = predictor("existence", seed).fit(split.graph, X, val=split.val)
    sources = np.random.default_rng(seed).permutation(A.shape[0])[:2000]
    targets, chances = model.recommend(split.graph, X, sources)
    held = np.concatenate([pairs[labels == 1] for pairs, labels in (split.val, split.test)])
    blind = {"stated": float(np.nanmean(chances)), "right": metrics.precision_at_k(held, sources, targets)}
    return model.evaluate_recommendations(split.graph, X, *split.test) | blind


def ranking(name: str, method: str, split: int) -> dict[str, float]:
    """A method's scores on a DirLinkBench split, which numbers the nodes of the largest component."""
    whole, X = graph(name)
    _, component = connected_components(whole, connection="weak")
    nodes = np.flatnonzero(component == np.bincount(component).argmax())
    with np.load(FOLDER / "dirlinkbench" / f"{name}.npz") as file:
        parts = {part: pairs[split] for part, pairs in file.items()}

    def labelled(part: str) -> tuple[np.ndarray, np.ndarray]:
        edges = parts[f"pos_{part}"]
        others = parts[f"neg_{part}"]
        return np.r_[edges, others], np.repeat([1, 0], [len(edges), len(others)])

    A = sp.csr_array((np.ones(len(parts["pos_train"])), parts["pos_train"].T), shape=(len(nodes), len(nodes)))
    X = X[nodes] if method == "Defaults" else None
    pairs, labels = labelled("test")
    if method == "Untrained PageRank":
        scores = pagerank(A, pairs)
    else:
        scores = predictor("existence", split).fit(A, X, val=labelled("val")).predict_proba(A, X, pairs)[:, 1]
    return {"hits": metrics.hits_at_k(labels, scores, 100), "auc": metrics.auc(labels, scores)}


def pagerank(A: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Personalised PageRank on the symmetrised graph, from u to v plus from v to u."""
    links = (A + A.T).toarray() > 0
    ranks = np.linalg.inv(np.eye(len(links)) - 0.85 * links / np.maximum(links.sum(axis=1, keepdims=True), 1))
    return (ranks + ranks.T)[*pairs.T]


def signs(name: str, seed: int) -> dict[str, list[float]]:
    """AUC and macro-F1 of the default model, and of a logistic regression."""
    from sklearn.linear_model import LogisticRegression

    split = mr.split_links(graph(name)[0], "sign", val=0.04, test=0.2, rng=seed)
    model = predictor("sign", seed).fit(split.graph, val=split.val)
    regression = LogisticRegression(max_iter=1000).fit(
        sign_features(split.graph, split.train.pairs), split.train.labels
    )
    pairs, labels = split.test
    chances = {
        "Defaults": model.predict_proba(split.graph, None, pairs)[:, 1],
        "Logistic regression": regression.predict_proba(sign_features(split.graph, pairs))[:, 1],
    }
    return {key: [metrics.auc(labels, p), metrics.macro_f1(labels, 1 * (p > 0.5))] for key, p in chances.items()}


def sign_features(A: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """The sign of the reverse edge, and both ends' signed degrees without the pair's own edge."""
    u, v = pairs.T
    columns = [np.sign(A[v, u])]
    for side in (1.0 * (A > 0), 1.0 * (A < 0)):
        out = side.sum(axis=1)
        into = side.sum(axis=0)
        own = side[u, v]
        columns += [np.log1p(count) for count in (out[u] - own, into[v] - own, into[u], out[v])]
    return np.column_stack(columns)


def papers_task(task: str, name: str, seed: int) -> dict[str, float]:
    """The accuracy of each model on one split."""
    A, features = graph(name)
    split = mr.split_links(A, task, rng=seed)
    edges = split.graph > 0
    degrees = np.column_stack([edges.sum(axis=1), edges.sum(axis=0)])
    ours = predictor(task, seed, head="linear", **PAPERS_MODEL).fit(split.graph, degrees, split.train, split.val)
    scores = {
        "PyGSD's MagNet": pygsd_accuracy(split, degrees, seed),
        "The same model here": metrics.accuracy(
            split.test.labels, ours.predict(split.graph, degrees, split.test.pairs)
        ),
    }
    for title, X in {"Defaults, no features": None, "Defaults": features}.items():
        scores[title] = predictor(task, seed).fit(split.graph, X, val=split.val).score(split.graph, X, *split.test)
    return scores


def pygsd_accuracy(split: Any, degrees: np.ndarray, seed: int) -> float:
    """PyGSD's own link model with the settings `PAPERS_MODEL`, at its epoch of least validation loss."""
    import torch
    from torch.nn.functional import nll_loss
    from torch_geometric_signed_directed.nn import MagNet_link_prediction

    torch.manual_seed(seed)
    torch.set_num_threads(1)
    given = PAPERS_MODEL
    classes = int(split.train.labels.max()) + 1
    model = MagNet_link_prediction(2, given["hidden"], given["q"], given["order"], classes, cached=True)
    adam = torch.optim.Adam(model.parameters(), lr=given["lr"], weight_decay=given["weight_decay"])
    X = torch.as_tensor(degrees, dtype=torch.float32)
    index = torch.as_tensor(np.stack(split.graph.nonzero())).long()

    def forward(part: Any) -> tuple[Any, Any]:
        return model(X, X, index, torch.as_tensor(part.pairs)), torch.as_tensor(part.labels)

    losses = []
    for epoch in range(given["epochs"]):
        model.train()
        adam.zero_grad()
        nll_loss(*forward(split.train)).backward()
        adam.step()
        model.eval()
        with torch.no_grad():
            losses.append(nll_loss(*forward(split.val)).item())
        if np.argmin(losses) == epoch:
            best = copy.deepcopy(model.state_dict())
        if epoch - np.argmin(losses) >= given["patience"]:
            break
    model.load_state_dict(best)
    outputs, labels = forward(split.test)
    return metrics.accuracy(labels.numpy(), outputs.argmax(dim=1).numpy())


def pygsd_faults(name: str) -> dict[str, float]:
    """Means over ten of PyGSD's existence and three-class splits."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric_signed_directed.utils import link_class_split

    def as_set(pairs: Any) -> set[tuple[int, int]]:
        return set(map(tuple, pairs.tolist()))

    def either_way(pairs: set[tuple[int, int]]) -> set[frozenset[int]]:
        return set(map(frozenset, pairs))

    index = torch.as_tensor(np.stack(mr.datasets.load(name).adjacency.nonzero())).long()
    edges = as_set(index.T)
    data = Data(edge_index=index, edge_weight=torch.ones(index.shape[1]))
    rows = []
    random.seed(0)  # its negatives ignore its own seed
    splits = [link_class_split(data, splits=10, task=task) for task in ("existence", "three_class_digraph")]
    for existence, three in zip(*(each.values() for each in splits), strict=True):
        train, val, test = (as_set(existence[part]["edges"]) for part in ("train", "val", "test"))
        seen = as_set(existence["graph"].T)
        held = test & edges
        negatives = train - edges
        kept = as_set(torch.cat([three["graph"].T, three["val"]["edges"], three["test"]["edges"]]))
        rows.append({
            "Existence: test edges whose reverse is in the training graph (%)":
                100 * np.mean([(v, u) in seen for u, v in held]),
            "Existence: test edges that are self-loops (%)": 100 * np.mean([u == v for u, v in held]),
            "Existence: pairs in both validation and test, in either order": len(either_way(val) & either_way(test)),
            "Existence: test negatives that are also training negatives, in either order":
                len(either_way(test - edges) & either_way(negatives)),
            "Existence: training negatives that are reversed edges (%)":
                100 * np.mean([(v, u) in edges for u, v in negatives]),
            "Three-class: edges that are neither in the graph nor held out": len(edges - kept),
        })  # fmt: skip
    return {fault: float(np.mean([row[fault] for row in rows])) for fault in rows[0]}


def percent(results: list[Any], *keys: Any) -> np.ndarray:
    """The entry at these keys of each result."""
    for key in keys:
        results = [result[key] for result in results]
    return 100 * np.array(results)


def recommend_table(run: Runner) -> None:
    rows = {}
    for name in [*FILES, *mr.datasets.NAMES]:
        for features in [False] if graph(name)[1] is None else [False, True]:
            results = run(recommending, [name], [features], range(SPLITS.get(name, 1)))
            best = max(results[0]["heuristics"], key=lambda each: percent(results, "heuristics", each, "recall").mean())
            keys = [["recall"], ["heuristics", best, "recall"], ["precision"], ["heuristics", best, "precision"]]
            keys += [["mean_chance"], ["stated"], ["right"]]
            title = f"{TITLES.get(name, name)}{', features' * features} | {len(results)} | {best}"
            rows[title] = [percent(results, *key).mean() for key in keys]
    columns = ["Recall", "Its recall", "Precision", "Its precision", "Stated", "Any source: stated", "Right"]
    show("Graph | Splits | Best heuristic", columns, rows)


def ranking_table(run: Runner) -> None:
    rows = {}
    for method in ("Defaults", "Defaults, no features", "Untrained PageRank"):
        results = [run(ranking, [name], [method], range(5)) for name in ("cora_ml", "citeseer")]
        rows[method] = [percent(each, key) for each in results for key in ("hits", "auc")]
    show("Model", ["Cora-ML, Hits@100", "AUC", "CiteSeer, Hits@100", "AUC"], rows)


def sign_table(run: Runner) -> None:
    results = [run(signs, [name], range(count)) for name, count in SIGN_SPLITS.items()]
    rows = {key: [percent(each, key, score).squeeze() for each in results for score in (0, 1)] for key in results[0][0]}
    show("Model", [column for name in SIGN_SPLITS for column in (f"{name}, AUC", "Macro-F1")], rows)


def tasks_table(run: Runner) -> None:
    for task, title in TASKS.items():
        results = [run(papers_task, [task], [name], range(count)) for name, count in TASK_SPLITS.items()]
        rows = {key: [percent(each, key).squeeze() for each in results] for key in results[0][0]}
        show(title, [NAMES[name] for name in TASK_SPLITS], rows)


def splitter_table(run: Runner) -> None:
    names = ["texas", "cora_ml", "telegram"]
    results = run(pygsd_faults, names)
    show("PyGSD", [NAMES[name] for name in names], {fault: [row[fault] for row in results] for fault in results[0]})


TABLES = {
    "recommend": recommend_table,
    "ranking": ranking_table,
    "sign": sign_table,
    "tasks": tasks_table,
    "splitter": splitter_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", nargs="?", choices=TABLES)
    parser.add_argument("--jobs", type=int, help="processes to run at once (default: one for each core)")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="where to keep results between runs")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        run = Runner(pool, options.resume)
        for name in [options.table] if options.table else TABLES:
            TABLES[name](run)


if __name__ == "__main__":
    main()
