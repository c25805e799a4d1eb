import traceback

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold

from imbalanced import SMOTE, make_pipeline
from kedro_privacy import FeatureMinimizer, PrivacyError
from samples import people_table

X, y, person = people_table()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X[:0], y[:0]), "X is empty"),
        ((X[[]], y), "X is empty"),
        ((X, y * 0), "only one class"),
        ((X, y[1:]), "900 rows but y has 899"),
        ((X, y[::-1]), r"different indexes.*y\.loc\[X\.index\]"),
        ((X, y, person[::-1]), "X and subjects have different indexes"),
        ((X, y, person.where(person > 0)), "id is missing in 60 row"),
        ((X, y.where(y > 0)), "y is missing"),
        ((X, X["noise"]), "continuous.*Use a regressor"),
        ((X, y.map({0: "no", 1: "yes"}).mask(X["noise"] > 2, "Yes ")), "letter case or stray"),
        ((X.set_axis(list("aabc"), axis=1), y), "duplicate column names: 'a'"),
        ((X.assign(noise=np.inf), y), "infinite values in 'noise'"),
        ((X.assign(noise=[[1]] * 900), y), "'noise' holds lists"),
        ((X.assign(noise=np.nan), y), r"missing values \(NaN\) in 'noise'.*imputer"),
        ((X.assign(noise=["1.5", " N/A"] * 450), y), "'noise'.*placeholders such as N/A"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(PrivacyError, match=message):
        FeatureMinimizer(LogisticRegression()).fit(*data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 5}, "for 5% write 0.05"),
        ({"threshold": -0.1}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"threshold": "1%"}, "from 0 to 1"),
        ({"keep": ["Signal"]}, "Did you mean 'signal'"),
        ({"subject_column": "user"}, "subject_column names 'user', which is not a column"),
        ({"subject_column": "badge", "keep": "badge"}, "never output"),
        ({"feature_groups": [["badge", "noise"], ["noise"]]}, "'noise' in two groups"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"adversary": LinearRegression()}, "must be a classifier"),
        ({"max_time": 0}, "positive number of seconds"),
        ({"cv": 2}, "Use 4 or more"),
        ({"cv": GroupKFold(3)}, "needs subjects"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureMinimizer(LogisticRegression(), **options).fit(X, y)


def test_transform_names_a_kept_column_that_is_absent():
    minimizer = FeatureMinimizer(LogisticRegression(), keep=["noise"], random_state=0).fit(X, y)
    with pytest.raises(PrivacyError, match="lacks 'noise'"):
        minimizer.transform(X.drop(columns="noise"))


@pytest.mark.parametrize("way", ["parameter", "integer column", "float column"])
def test_a_sampler_placed_ahead_is_noticed(way):
    uneven = (y == 0) | (np.arange(len(y)) % 3 == 0)
    table, labels, ids = X[uneven], y[uneven], person[uneven]
    column = None if way == "parameter" else "who"
    minimizer = FeatureMinimizer(LogisticRegression(), subject_column=column)
    pipeline = make_pipeline(SMOTE(random_state=0), minimizer, LogisticRegression())
    if column:
        table = table.assign(who=ids.astype(int if way == "integer column" else float))
    extra = {} if column else {"featureminimizer__subjects": ids.to_numpy()}
    with pytest.raises(PrivacyError, match=r"SMOTE.*move it after"):
        pipeline.fit(table, labels, **extra)


def test_an_estimators_own_error_cannot_quote_a_cell():
    table = X.assign(name="Zebulon" + " Quartz")
    with pytest.raises(PrivacyError, match="text in 'name'") as caught:
        FeatureMinimizer(LogisticRegression()).fit(table, y)
    assert "Zebulon" not in "".join(traceback.format_exception(caught.value))
