"""The metrics against brute force: every way of breaking the ties is tried."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from magnet_ref import metrics

RANKING = [metrics.auc, metrics.mrr, lambda labels, scores: metrics.hits_at_k(labels, scores, 1)]
CLASSIFYING = [metrics.accuracy, metrics.balanced_accuracy, metrics.confusion_matrix]
tying_scores = st.lists(st.sampled_from([-np.inf, -0.0, 0.0, 0.5, np.inf]), min_size=1, max_size=5)


def every_rank(positive, negatives):
    """The positive's rank under each order of arrival, earlier arrivals winning ties."""
    scores = [positive, *negatives]
    orders = itertools.permutations(range(len(scores)))
    return [1 + sorted(order, key=lambda i: -scores[i]).index(0) for order in orders]


@given(tying_scores, tying_scores, st.integers(1, 7), st.randoms())
def test_ranking_metrics_are_means_over_all_tie_breaks(positives, negatives, k, random):
    ranks = np.array([every_rank(score, negatives) for score in positives])
    rows = [(1, score) for score in positives] + [(0, score) for score in negatives]
    random.shuffle(rows)
    labels, scores = zip(*rows, strict=True)
    assert metrics.auc(labels, scores) == pytest.approx(1 - np.mean(ranks - 1) / len(negatives))
    assert metrics.hits_at_k(labels, scores, k) == pytest.approx(np.mean(ranks <= k))
    assert metrics.mrr(labels, scores) == pytest.approx(np.mean(1 / ranks))


def test_a_constant_score_earns_chance_on_a_million_pairs():
    n = 500_000
    labels, scores = np.arange(2 * n) < n, np.zeros(2 * n, np.float32)
    assert metrics.auc(labels, scores) == 0.5
    assert metrics.hits_at_k(labels, scores, 100) == pytest.approx(100 / (n + 1))
    assert metrics.mrr(labels, scores) == pytest.approx((np.log(n + 1) + np.euler_gamma) / (n + 1))


def test_integer_scores_are_not_rounded_into_ties():
    assert metrics.auc([0, 1], [2**60, 2**60 + 1]) == 1


def test_any_k_beyond_the_negatives_is_a_hit():
    assert metrics.hits_at_k([0, 1], [1, 0], 10**30) == 1


@pytest.mark.parametrize(
    "names", [[0, 1, 2, 3], [-7.5, 0.0, 2.0, 1e9], ["a", "bb", "c", "é"], [False] * 2 + [True] * 2]
)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1), st.sampled_from([None, object]))
def test_class_metrics_match_counting(names, draws, dtype):
    rows = [(names[true], names[guess]) for true, guess in draws]
    labels, predicted = map(list, zip(*rows, strict=True))
    classes = sorted({*labels, *predicted})
    recalls = [rows.count((each, each)) / labels.count(each) for each in set(labels)]
    arguments = np.array(labels, dtype), predicted
    assert metrics.accuracy(*arguments) == pytest.approx(sum(true == guess for true, guess in rows) / len(rows))
    assert metrics.balanced_accuracy(*arguments) == pytest.approx(np.mean(recalls))
    assert metrics.confusion_matrix(*arguments).tolist() == [[rows.count((i, j)) for j in classes] for i in classes]


@pytest.mark.parametrize("metric", RANKING + CLASSIFYING)
@pytest.mark.parametrize(("labels", "values"), [([0, 1], [0]), ([0, 1], np.eye(2)), (np.eye(2), np.eye(2)), ([], [])])
def test_misshapen_arguments_are_refused(metric, labels, values):
    with pytest.raises(ValueError, match="equally long"):
        metric(labels, values)


@pytest.mark.parametrize("metric", RANKING)
@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([0, 1], [0.5, np.nan], "no NaN"),
        ([0, 1], [1j, 2], "real numbers"),
        ([0, 1], ["9", "10"], "real numbers"),
        ([1, 1], [0.5, 0.2], "all 1"),
        ([False, False], [0.5, 0.2], "all 0"),
        ([0, 1, 2], [0.5, 0.2, 0.1], "0 or 1"),
        (["0", "1"], [0.5, 0.2], "0 or 1"),
    ],
)
def test_what_cannot_be_ranked_is_refused(metric, labels, scores, message):
    with pytest.raises(ValueError, match=message):
        metric(labels, scores)


@pytest.mark.parametrize("metric", CLASSIFYING)
@pytest.mark.parametrize(
    ("labels", "predicted", "message"),
    [
        ([0, 1], ["0", "1"], "convert them alike"),
        ([0, -1], [0, 1], "unlabelled"),
        ([0, np.nan], [0, 1], "unlabelled"),
        (["a", None], ["a", "b"], "unlabelled"),
    ],
)
def test_missing_and_mismatched_labels_are_refused(metric, labels, predicted, message):
    with pytest.raises(ValueError, match=message):
        metric(labels, predicted)


def test_limits():
    with pytest.raises(ValueError, match="k must be an integer"):
        metrics.hits_at_k([0, 1], [0, 1], 0)
    with pytest.raises(ValueError, match="pass classes, not scores"):
        metrics.confusion_matrix(np.zeros(10**5), np.linspace(0, 1, 10**5))


def test_macro_f1_is_scikit_learns():
    from sklearn.metrics import f1_score

    labels, predicted = np.random.default_rng(0).integers([[3], [4]], size=(2, 50))
    assert metrics.macro_f1(labels, predicted) == pytest.approx(f1_score(labels, predicted, average="macro"))


def test_recall_is_a_mean_over_sources_and_precision_over_targets():
    edges = [[0, 1], [0, 2], [0, 3], [0, 3], [4, 1]]
    sources = [0, 4, 5]
    targets = np.array([[3, 9], [1, -1], [1, 2]])
    assert metrics.recall_at_k(edges, sources, targets) == pytest.approx((1 / 3 + 1) / 2)
    assert metrics.precision_at_k(edges, sources, targets) == pytest.approx(2 / 6)
    with pytest.raises(ValueError, match="a row for each"):
        metrics.recall_at_k(edges, sources, targets[:2])
    with pytest.raises(ValueError, match="no source has"):
        metrics.recall_at_k(edges, [5], [[1]])
