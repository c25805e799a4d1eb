import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbalanced import SMOTE
from imbalanced import make_pipeline as make_sampling_pipeline
from kedro_privacy import FeatureMinimizer
from samples import people_table


def minimizer(**options):
    return FeatureMinimizer(DecisionTreeClassifier(), coarsen=False, random_state=0, **options)


@pytest.mark.filterwarnings("ignore::kedro_privacy.PrivacyWarning")
@parametrize_with_checks(
    [
        FeatureMinimizer(LogisticRegression(), coarsen=False),
        FeatureMinimizer(Ridge()),
    ]
)
def test_passes_scikit_learns_checks(estimator, check, request):
    if "check_sample_weight_equivalence" in request.node.name:
        pytest.xfail("A row of weight 2 is held out whole, and two copies may fall on both sides.")
    check(estimator)


def test_subjects_may_be_a_column_which_is_never_output():
    X, y, person = people_table()
    fitted = minimizer(subject_column="who").fit(X.assign(who=person), y)
    assert fitted.report_.objective == "identification"
    assert list(fitted.transform(X.assign(who=person))) == ["signal"]
    assert fitted.get_support().tolist() == [False, False, True, False, False]


def test_subjects_may_be_a_column_of_an_array():
    X, y, person = people_table()
    table = np.column_stack([person, X])
    fitted = minimizer(subject_column=0).fit(table, y)
    assert fitted.get_feature_names_out().tolist() == ["x3"]
    assert np.array_equal(fitted.transform(table), X[["signal"]])


@pytest.mark.slow
def test_subjects_may_be_a_fit_parameter_of_a_grid_search():
    X, y, person = people_table()
    pipeline = make_pipeline(minimizer(), LogisticRegression())
    grid = {"featureminimizer__threshold": [0.01, 0.1]}
    search = GridSearchCV(pipeline, grid, cv=KFold(2, shuffle=True, random_state=0))
    search.fit(X, y, featureminimizer__subjects=person)
    assert search.best_estimator_[0].report_.objective == "identification"
    assert search.best_score_ > 0.99


def test_subjects_are_routed_without_being_requested():
    X, y, person = people_table()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(minimizer(), LogisticRegression()).fit(X, y, subjects=person)
    assert pipeline[0].report_.objective == "identification"


def test_works_ahead_of_a_sampler():
    X, y, person = people_table()
    steps = minimizer(subject_column="who"), SMOTE(random_state=0), LogisticRegression()
    pipeline = make_sampling_pipeline(*steps).fit(X.assign(who=person), y)
    assert pipeline.score(X[["signal"]], y) > 0.99


def test_set_output_names_the_kept_columns_of_an_array():
    X, y, person = people_table()
    output = minimizer().set_output(transform="pandas").fit_transform(X.values, y, subjects=person)
    assert isinstance(output, pd.DataFrame)
    assert list(output) == ["x2"]


def test_a_pickle_transforms_alike_and_holds_no_rows_or_ids():
    X, y, person = people_table()
    ids = "PLANTED" + person.astype(str)
    stored = pickle.dumps(minimizer().fit(X, y, subjects=ids))
    assert b"PLANTED" not in stored
    assert not any(value.tobytes() in stored for value in X.to_numpy().ravel())
    assert pickle.loads(stored).transform(X).equals(X[["signal"]])
