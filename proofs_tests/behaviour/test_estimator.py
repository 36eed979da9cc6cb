"""What both estimators show to Python and to scikit-learn."""

import inspect
import re

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import magnet_ref as mr

A, Y = mr.dsbm(40, clusters=2, density=0.3)
each_kind = pytest.mark.parametrize("kind", [mr.NodeClassifier, mr.LinkPredictor])


def fitted(model):
    model.set_params(conv="magnet", q=0.2, epochs=2, backend="numpy")
    return model.fit(A, y=Y) if isinstance(model, mr.NodeClassifier) else model.fit(A)


@each_kind
def test_repr_shows_only_what_was_changed(kind):
    assert repr(kind()) == f"{kind.__name__}()"
    assert repr(kind(q=0.1, hidden=kind().hidden, rng=None)) == f"{kind.__name__}(q=0.1, rng=None)"


@each_kind
def test_scikit_learn_takes_it_for_a_classifier(kind):
    model = fitted(kind())
    check_is_fitted(model)
    assert is_classifier(model)
    twin = clone(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    np.testing.assert_equal(fitted(twin).weights_, model.weights_)


@each_kind
def test_help_lists_every_setting_and_every_fitted_attribute(kind):
    entries = re.findall(r"(?m)^(\w+(?:, \w+)*)(?: :.*)?\n    \S", inspect.getdoc(kind))
    assert sorted(set(vars(fitted(kind()))) - set(", ".join(entries).split(", "))) == []
