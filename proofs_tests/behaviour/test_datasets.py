"""Loading, on small made-up files in each published format, served from the loopback address."""

import csv
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

from magnet_ref import datasets
from magnet_ref.datasets import NAMES, load, per_class_split

LISTED = list(csv.DictReader(datasets.MANIFEST.read_text().splitlines(), delimiter="\t"))
N = 600
RNG = np.random.default_rng(0)
EDGES = np.unique([[0, 0], *RNG.integers(N - 1, size=(900, 2))], axis=0)  # a self-loop; the last node is isolated
PATTERN = sp.csr_array((np.ones(len(EDGES)), tuple(EDGES.T)), shape=(N, N))
WEIGHTED = sp.csr_array((RNG.integers(1, 9, len(EDGES)), tuple(EDGES.T)), shape=(N, N))
FEATURES = RNG.integers(2, size=(N, 4))
LABELS = RNG.permutation(np.repeat([0, 1, 2], [100, 200, 300]))
MASKS = {
    part: np.random.default_rng(1).integers(3, size=(10, N)) == i for i, part in enumerate(("train", "val", "test"))
}
LABEL_FILE = "telegram/telegram_labels.npy"


def saved(save, *args, **named):
    buffer = BytesIO()
    save(buffer, *args, **named)
    return buffer.getvalue()


def made_up(file):
    if file.endswith("edges.txt"):
        return saved(np.savetxt, EDGES, "%d", "\t", header="node_id\tnode_id", comments="")
    if file.endswith("label.txt"):
        rows = (f"{i}\t{','.join(map(str, FEATURES[i]))}\t{LABELS[i]}\n" for i in range(N))
        return ("node_id\tfeature\tlabel\n" + "".join(rows)).encode()
    if "_split_" in file:
        return saved(np.savez, **{f"{part}_mask": mask[int(file[-5])].astype(np.uint8) for part, mask in MASKS.items()})
    if file.endswith("directed.npz"):
        masks = {f"{part}_masks": mask for part, mask in MASKS.items()}
        return saved(np.savez, edges=EDGES, node_features=FEATURES, node_labels=LABELS, **masks)
    if file.startswith("email"):
        return saved(np.savetxt, list(enumerate(LABELS)) if "labels" in file else EDGES, "%d")
    if file.startswith("telegram"):
        return saved(np.save, LABELS) if file == LABEL_FILE else saved(sp.save_npz, WEIGHTED)
    matrices = {"adj": WEIGHTED, "attr": sp.csr_array(FEATURES)}
    parts = {f"{key}_{p}": getattr(M, p) for key, M in matrices.items() for p in ("data", "indices", "indptr", "shape")}
    return saved(np.savez, labels=LABELS.astype(np.int8), **parts)


def reply(body, status=200, length=None):
    return b"HTTP/1.0 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, length or len(body), body)


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A server, a manifest that points only at it, and an empty cache."""
    site = SimpleNamespace(files={row["file"]: made_up(row["file"]) for row in LISTED}, replies={}, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = self.path[1:]
            site.requests.append(file)
            if (answer := site.replies.get(file, reply(site.files[file]))) is None:
                self.rfile.read()  # silent until the client hangs up
            else:
                self.wfile.write(answer)

    def publish():
        rows = (
            f"{file}\t{len(body)}\t{hashlib.sha256(body).hexdigest()}\thttp://127.0.0.1:{server.server_port}/{file}\n"
            for file, body in site.files.items()
        )
        datasets.MANIFEST.write_text("file\tbytes\tsha256\turl\n" + "".join(rows))

    monkeypatch.setattr(datasets, "MANIFEST", tmp_path / "manifest.tsv")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("MAGNET_REF_DATA", raising=False)
    site.cache, site.publish = tmp_path / "magnet-ref", publish
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        publish()
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield site
        server.shutdown()


@pytest.mark.parametrize("name", NAMES)
def test_each_format_is_read_and_each_file_is_downloaded_once(name, site):
    weighted = name in ("cora_ml", "citeseer", "telegram")
    featureless = name in ("telegram", "email")
    published_splits = not weighted and not featureless
    for data in load(name), load(name):
        assert data.name == name
        assert re.search(r"\d{4}", data.credit)
        assert isinstance(data.adjacency, sp.csr_array)
        assert (data.adjacency != (WEIGHTED if weighted else PATTERN)).nnz == 0
        assert data.features is None if featureless else np.array_equal(data.features.toarray(), FEATURES)
        assert np.array_equal(data.labels, LABELS)
        for i in range(10):
            protocol = (0.6, 0.2) if featureless else (20, 500)
            masked = [np.flatnonzero(mask[i]) for mask in MASKS.values()]
            wanted = masked if published_splits else per_class_split(LABELS, *protocol, rng=i)
            assert all(map(np.array_equal, data.split(i), wanted))
    assert sorted(site.requests) == sorted(file for file in site.files if file.startswith(f"{name}/"))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda body: reply(body[::-1]), "wrong checksum"),
        (lambda body: reply(body[:100], length=len(body)), "got 100 bytes"),
        (lambda body: reply(body + b"more", length=10**12), "wrong checksum"),
        (lambda body: reply(b"", 404), "404"),
        (lambda body: b"not HTTP\r\n", "broken reply"),
        (lambda body: None, "timed out"),
    ],
    ids=["corrupt", "truncated", "too long", "not found", "garbled", "silent"],
)
def test_a_failed_download_is_explained_and_leaves_nothing(fault, message, site, monkeypatch):
    site.replies[LABEL_FILE] = fault(site.files[LABEL_FILE])
    with monkeypatch.context() as patch:
        patch.setattr(datasets, "TIMEOUT", 0.1 if message == "timed out" else 30)
        with pytest.raises(OSError, match=f"{LABEL_FILE}.*{message}.*MAGNET_REF_DATA"):
            datasets.fetch(LABEL_FILE)
    assert not list((site.cache / "telegram").iterdir())
    site.replies.clear()
    assert np.array_equal(load("telegram").labels, LABELS)


def test_a_damaged_cache_is_repaired(site):
    load("telegram")
    (site.cache / LABEL_FILE).write_bytes(saved(np.save, LABELS[::-1]))
    assert np.array_equal(load("telegram").labels, LABELS)
    assert (site.cache / LABEL_FILE).read_bytes() == site.files[LABEL_FILE]


def test_the_data_folder_is_only_read(site, tmp_path, monkeypatch):
    load("telegram")
    folder = site.cache.rename(tmp_path / "mine")
    monkeypatch.setenv("MAGNET_REF_DATA", str(folder))
    site.requests.clear()
    assert np.array_equal(load("telegram").labels, LABELS)
    with pytest.raises(OSError, match=r"citeseer\.npz is missing"):
        load("citeseer")
    (folder / LABEL_FILE).write_bytes(b"edited")
    with pytest.raises(OSError, match="wrong checksum"):
        load("telegram")
    assert (folder / LABEL_FILE).read_bytes() == b"edited"
    assert not site.requests
    assert not site.cache.exists()


def test_a_pickle_is_refused_even_with_the_right_checksum(site):
    site.files[LABEL_FILE] = saved(np.save, LABELS.astype(object))
    site.publish()
    with pytest.raises(ValueError, match="allow_pickle"):
        load("telegram")


def test_every_address_is_pinned_to_a_commit():
    assert all(re.match(r"https://.*/[0-9a-f]{40}/", row["url"]) for row in LISTED)


def test_bad_names_and_splits_are_refused_and_splits_are_copies():
    with pytest.raises(ValueError, match="name must be one of 'cornell'"):
        load("cora")
    data = load("telegram")
    with pytest.raises(ValueError, match="from 0 to 9"):
        data.split(-1)
    data.split(0).train[:] = -1
    assert data.split(0).train.min() >= 0


@pytest.mark.parametrize(
    ("train", "val", "per_class", "n_val"),
    [(20, 500, [20] * 3, 500), (0.6, 0.2, [60, 120, 180], 120), (0.001, 0, [1] * 3, 0), (5, 0.5, [5] * 3, 300)],
)
def test_a_split_partitions_the_nodes(train, val, per_class, n_val):
    split = per_class_split(np.array(["a", "b", "c"])[LABELS], train, val, rng=3)
    assert np.array_equal(np.sort(np.concatenate(split)), np.arange(N))
    assert np.bincount(LABELS[split.train]).tolist() == per_class
    assert len(split.val) == n_val
    if isinstance(val, float):
        assert np.allclose(np.bincount(LABELS[split.val]), val * np.bincount(LABELS))
    assert all(map(np.array_equal, split, per_class_split(LABELS, train, val, rng=3)))
    assert not np.array_equal(split.train, per_class_split(LABELS, train, val, rng=4).train)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((LABELS, 101, 0), "train must be an integer from 1 to 100"),
        ((LABELS, 20.0, 0), "train must"),
        ((LABELS, 20, 541), "val must be an integer from 0 to 540"),
        ((LABELS, 0.6, 0.5), "no test nodes"),
        ((FEATURES,), "labels must"),
    ],
)
def test_an_impossible_split_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        per_class_split(*arguments)
