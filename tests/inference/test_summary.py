"""What a summary says, as text and in a notebook."""

import numpy as np
import pandas as pd

from derive.generated import (
    bernoulli,
    laplace,
    linear_regression,
    logistic_regression,
    multivariate_normal,
    normal,
    softmax_regression,
)
from tests.models.references import sample


def test_the_summary_of_a_coin():
    assert repr(bernoulli.fit([1] * 8 + [0] * 2).summary()).splitlines() == [
        "bernoulli: global maximum, in closed form",
        "10 rows",
        "log-likelihood -5.0040242, AIC 12.008048, BIC 12.310634",
        "",
        "parameter  estimate  std. error     2.5%   97.5%",
        "p               0.8      0.1265  0.55208  1.0479",
    ]


def test_names_labels_dropped_rows_and_marks():
    X, y = sample("softmax_regression")
    frame = pd.DataFrame(X, columns=["dose", "age"]).assign(age=lambda f: f.age.where(f.index > 1))
    labels = np.array(["bus", "car", "tram"])[y]
    fit = softmax_regression.fit(frame, labels, missing="drop", fixed={"beta": {(2, 1): 0.5}})
    notes = dict(zip(fit.table()["parameter"], fit.table()["note"], strict=True))
    assert notes["beta[bus, intercept]"] == "reference"
    assert (notes["beta[car, age]"], notes["beta[tram, dose]"]) == ("", "fixed")
    assert "148 rows (2 more dropped for missing values)" in fit.summary()
    assert "0  boundary" in bernoulli.fit([0, 0]).summary()
    assert "corner" in laplace.fit([1, 2, 4]).summary()
    assert "through every row" in linear_regression.fit([1, 2, 3], [2, 4, 6]).summary()


def test_the_event_the_penalty_and_the_kind_of_error_are_stated():
    X, y = sample("logistic_regression")
    summary = logistic_regression.fit(X, np.where(y, "yes", "no"), ridge=2).sandwich().summary()
    for fact in ("y is 'yes' and not 'no'", "ridge = 2", "penalised", "sandwich errors"):
        assert fact in summary


def test_an_estimate_has_digits_enough_to_show_its_error():
    assert "1000000002.5" in normal.fit(1e9 + np.array([1, 2, 3, 4])).summary()


def test_a_symmetric_matrix_is_listed_once_and_a_long_table_is_cut():
    fit = multivariate_normal.fit(np.random.default_rng(0).normal(size=(50, 20)))
    assert len(fit.table()["parameter"]) == 20 + 210
    assert "130 more entries" in fit.summary()
    assert "Sigma[19, 19]" in fit.summary(max_rows=None)


def test_a_columns_name_stays_text_in_a_notebook():
    X, y = sample("linear_regression")
    page = linear_regression.fit(pd.DataFrame(X, columns=["<script>", "a&b"]), y)._repr_html_()
    assert "beta[&lt;script&gt;]" in page
    assert "<script>" not in page
