"""Tables with text and empty cells, and the parts of the first layer's input."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import magnet_ref as mr
from magnet_ref.backends import get_backend
from magnet_ref.data import tables
from magnet_ref.models.features import Encoder, degrees

N = 60
A, Y = mr.dsbm(N, clusters=3, density=0.3)
RNG = np.random.default_rng(0)
AGE = np.where(np.arange(N) % 5, RNG.normal(40 + Y, 2), np.nan)
TOWN = RNG.choice(np.array(["Ayr", "Ely", "Rye", None]), N)
TABLE = pd.DataFrame({"age": AGE, "town": TOWN})
QUICK = {"conv": "magnet", "q": 0.2, "hidden": 4, "epochs": 5, "backend": "numpy"}


def by_hand(age=AGE, town=TOWN):
    indicators = [[cell == name for cell in town] for name in (None, "Ayr", "Ely", "Rye")]
    return np.column_stack([np.nan_to_num(age, nan=np.nanmean(AGE)), np.isnan(age), *indicators])


def fit(X, y=Y, **sets):
    return mr.NodeClassifier(**QUICK).fit(A, X, y, **sets)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype({"town": "category"}),
        pd.DataFrame(
            {"age": ["unknown" if np.isnan(age) else f" {age}" for age in AGE], "town": TABLE.town.fillna(" ")}
        ),
        pa.Table.from_pandas(TABLE),
        pa.concat_tables([pa.Table.from_pandas(part) for part in (TABLE[:9], TABLE[9:])]),
        pa.Table.from_pandas(TABLE.astype({"town": "category"})),
    ],
    ids=["plain", "nullable", "on arrow", "category", "as text", "arrow", "chunks", "dictionary"],
)
def test_a_table_gives_what_encoding_by_hand_gives(table):
    np.testing.assert_allclose(fit(table).embed(A, table), fit(by_hand()).embed(A, by_hand()), atol=1e-5)


def test_the_choices_are_saved_and_serve_a_table_that_differs(tmp_path):
    fit(TABLE).save(tmp_path / "model")
    model = mr.load(tmp_path / "model")
    for age, town in [(AGE[::-1] + 5, np.where(Y, TOWN, "Unseen")), (np.full(N, np.nan), np.full(N, None))]:
        later = pd.DataFrame({"more": "x", "Town": town, "age": age})
        np.testing.assert_allclose(model.embed(A, later), fit(by_hand()).embed(A, by_hand(age, town)), atol=1e-5)
    with pytest.raises(ValueError, match=r"column 'age' of X held numbers.*'old'"):
        model.embed(A, TABLE.assign(age="old"))


def test_a_category_is_the_same_as_text_and_as_a_number():
    model = fit(pd.DataFrame({"floor": RNG.choice(["1", "2", "roof"], N)}))
    floors = RNG.integers(1, 3, N)
    as_text = model.embed(A, pa.table({"floor": floors.astype(str)}))
    np.testing.assert_array_equal(model.embed(A, pa.table({"floor": floors * 1.0})), as_text)


def test_dates_are_numbers():
    days = RNG.integers(1000, size=N)
    expected = fit(days[:, None]).embed(A, days[:, None])
    times = pd.DataFrame({"joined": pd.to_datetime(days, unit="D", utc=True)})
    for table in (times, pa.Table.from_pandas(times), times - times.min()):
        np.testing.assert_allclose(fit(table).embed(A, table), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"bio": [f"about {i % 50}" for i in range(N)]}, "free text: 'bio'"),
        ({"blank": None}, "empty: 'blank'"),
        ({"y": 7 - Y}, "repeat the labels: 'y'"),
        ({"kind": np.array(["ham", "spam", "eggs"])[Y]}, "repeat the labels: 'kind'"),
        ({"is_1": Y == 1, "is_2": Y == 2}, "repeat the labels: 'is_1', 'is_2'"),
    ],
)
def test_columns_that_are_left_out_are_named_and_not_needed_again(more, reason):
    with pytest.warns(tables.ColumnsLeftOut, match=reason):
        model = fit(TABLE.assign(**more))
    assert model.feature_names_ == ["age", "town"]
    np.testing.assert_array_equal(model.embed(A, TABLE), fit(TABLE).embed(A, TABLE))


@pytest.mark.parametrize("copy", [Y * 2.0, np.array(["ham", "spam", "eggs"])[Y]], ids=["numbers", "text"])
def test_a_few_gaps_do_not_hide_a_copy_of_the_labels(copy):
    with pytest.warns(tables.ColumnsLeftOut, match="repeat the labels"):
        model = fit(TABLE.assign(copy=pd.Series(copy).where(np.arange(N) % 7 > 0)))
    assert model.feature_names_ == ["age", "town"]


def test_a_good_feature_is_no_copy_of_the_labels():
    assert fit(TABLE.assign(is_1=Y == 1)).feature_names_ == ["age", "town", "is_1"]
    two_a_class = np.concatenate([np.flatnonzero(label == Y)[:2] for label in range(3)])
    assert fit(TABLE.assign(lucky=Y), train=two_a_class).feature_names_ == ["age", "town", "lucky"]


def test_with_no_column_left_the_graph_alone_serves(tmp_path):
    names = pd.DataFrame({"name": [f"node {i}" for i in range(N)]})
    with pytest.warns(tables.ColumnsLeftOut):
        fit(names).save(tmp_path / "model")
    np.testing.assert_array_equal(mr.load(tmp_path / "model").embed(A, names), fit(None).embed(A))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(age=np.inf), "infinity"),
        (TABLE.assign(age=1j), "'age' is complex"),
        (TABLE.assign(age=[[1, 2]] * N), "'age' of X holds collections"),
        (pa.table({"age": [[1, 2]] * N}), "holds collections"),
        (TABLE[[]], "a column or more"),
        (TABLE[:9], "a row for each"),
        (TABLE.assign(blank=None).set_axis(["a", "a", "b"], axis=1), "a name of its own"),
    ],
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        fit(table)


def whole_input(encoder, A, X):
    dense, sparse, _ = encoder.encode(get_backend("numpy"), A, X, float, np.arange(N)[::-1])
    parts = [] if dense is None else [dense[:, 0]]
    return np.hstack(parts if sparse is None else [*parts, sparse[sparse.shape].toarray()])


@pytest.mark.parametrize("X", [by_hand(), sp.random_array((N, 40), density=0.1, rng=0).tocsr()], ids=["dense", "words"])
def test_degrees_and_node_vectors_stand_beside_the_features(X):
    parts = [whole_input(Encoder.fit(A, part, True, False), A, X) for part in (None, X)]
    together = whole_input(Encoder.fit(A, X, True, True, degrees=True), A, X)
    np.testing.assert_array_equal(together, np.hstack([*parts, np.eye(N)[::-1]]))


def test_signed_degrees_count_each_sign_apart():
    signed = A.toarray() * RNG.choice([-1, 1], (N, N))
    parts = [degrees(sp.csr_array(part * 1.0)) for part in (signed > 0, signed < 0)]
    np.testing.assert_array_equal(degrees(sp.csr_array(signed), signed=True), np.hstack(parts))
    assert Encoder.fit(sp.csr_array(signed), None, True, False).degree_columns == 8
