"""Likelihood-ratio tests and rankings, and the comparisons that must be refused."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from scipy import sparse, stats

from derive import Count, DataError, FitError, Model, Real
from derive.generated import (
    bernoulli,
    exponential,
    gamma,
    lda,
    linear_regression,
    logistic_regression,
    lognormal,
    multinomial_naive_bayes,
    multivariate_normal,
    normal,
    poisson,
    poisson_mixture,
    probit_regression,
    qda,
    uniform,
    weibull,
    weibull_censored,
)
from derive.runtime.inference.comparison import compare_fits, likelihood_ratio_test
from derive.runtime.inference.levels import chi_square_tail
from tests.models.references import N, sample, with_intercept

(AMOUNTS,), (COUNTS,) = sample("gamma"), sample("poisson")


@pytest.mark.parametrize("df", [1, 2, 3, 10, 501])
@pytest.mark.parametrize("statistic", [0, 1e-8, 0.7, 12, 480, 1200])
def test_the_chi_square_tail(statistic, df):
    expected = stats.chi2.sf(statistic, df)
    assert chi_square_tail(statistic, df) == pytest.approx(expected, rel=1e-11, abs=0)


def test_three_ways_to_test_coefficients_match_statsmodels():
    X, y = sample("logistic_regression")
    fit, theirs = logistic_regression.fit(X, y), sm.Logit(y, with_intercept(X)).fit(disp=0)
    expected = pytest.approx((theirs.llr, 2, theirs.llr_pvalue), rel=1e-6)
    zeros = {"beta": {1: 0, 2: 0}}
    assert fit.lr_test(fixed=zeros) == expected
    assert likelihood_ratio_test(logistic_regression.fit(X, y, fixed=zeros), fit) == expected
    assert fit.lr_test(bernoulli.fit(y)) == expected


def test_values_that_the_fit_holds_stay_held():
    X, y = sample("linear_regression")
    fit = linear_regression.fit(X, y, fixed={"beta": {1: 0}})
    expected = linear_regression.fit(X[:, 1], y).lr_test(fixed={"beta": {1: -0.4}})
    assert fit.lr_test(fixed={"beta": {2: -0.4}}) == pytest.approx(expected)


def test_a_special_case_may_be_another_model():
    fit = gamma.fit(AMOUNTS)
    assert fit.lr_test(exponential.fit(AMOUNTS)) == pytest.approx(fit.lr_test(fixed={"shape": 1}))
    data = sample("qda")
    assert qda.fit(*data).lr_test(lda.fit(*data)).df == 6


def test_no_correlation():
    (X,) = sample("multivariate_normal")
    test = multivariate_normal.fit(X).lr_test(fixed={"Sigma": {(1, 0): 0}})
    assert test[:2] == pytest.approx((-N * np.log1p(-(np.corrcoef(X.T)[0, 1] ** 2)), 1))


def test_a_value_on_the_edge_of_its_range_halves_the_p_value():
    x = np.repeat([0, 1, 3, 4, 5, 7], [10, 2, 4, 5, 4, 2])
    test = poisson_mixture.fit(x).lr_test(fixed={"rate": {0: 0}})
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)


def test_an_edge_of_the_support_has_its_exact_p_value():
    test = uniform.fit([1, 2, 4], fixed={"low": 0}).lr_test(fixed={"high": 5})
    assert test.p_value == pytest.approx(0.8**3)


def test_fits_that_are_not_nested_are_refused():
    with pytest.raises(FitError, match="Both fits have 2"):
        gamma.fit(AMOUNTS).lr_test(weibull.fit(AMOUNTS))
    counts = sample("poisson_mixture")
    with pytest.raises(FitError, match="numbers of components"):
        poisson_mixture.fit(*counts).lr_test(poisson.fit(*counts))
    with pytest.raises(FitError, match="higher likelihood"):
        normal.fit(AMOUNTS).lr_test(gamma.fit(AMOUNTS, fixed={"shape": 2.5}))
    X, y = sample("logistic_regression")
    fits = [logistic_regression.fit(X, y, fixed={"beta": held}) for held in ({0: 0}, {1: 0, 2: 0})]
    with pytest.raises(FitError, match="holds a value"):
        likelihood_ratio_test(*fits)
    with pytest.raises(FitError, match="penalised"):
        logistic_regression.fit(X, y, ridge=1).lr_test(bernoulli.fit(y))


def test_a_ranking():
    fits = [module.fit(AMOUNTS) for module in (normal, exponential, gamma, lognormal)]
    for by in ("aic", "bic"):
        ranking, scores = compare_fits(fits, by=by), np.sort([getattr(fit, by) for fit in fits])
        assert ranking.best is fits[2]
        assert [row.delta for row in ranking] == pytest.approx(scores - scores[0])
        odds = np.exp(-(scores - scores[0]) / 2)
        assert [row.weight for row in ranking] == pytest.approx(odds / odds.sum())
    assert str(ranking).splitlines()[3].startswith("gamma ")
    assert [row.name for row in fits[2].compare(fits[2])] == ["gamma (1)", "gamma (2)"]
    assert "&lt;b&gt;" in compare_fits({"<b>": fits[0]})._repr_html_()


def test_the_same_values_compare_in_any_order_with_weights_and_without_their_rows():
    values, counts = np.unique(COUNTS, return_counts=True)
    tallied = pickle.loads(pickle.dumps(poisson.fit(values, weights=counts)))
    assert compare_fits(poisson.fit(COUNTS), tallied)[1].delta == pytest.approx(0, abs=1e-9)


def test_a_sparse_matrix_is_the_same_data_as_its_dense_form():
    X, y = sample("multinomial_naive_bayes")
    fits = [multinomial_naive_bayes.fit(form, y) for form in (X, sparse.csr_array(X))]
    assert compare_fits(fits)[1].delta == pytest.approx(0, abs=1e-9)


def test_regressions_compare_by_their_response():
    X, y = sample("logistic_regression")
    assert len(compare_fits(logistic_regression.fit(X, y), probit_regression.fit(X[:, 0], y))) == 2
    dose, count, a = sp.symbols("dose count a")
    logpdf = count * a * dose - sp.exp(a * dose) - sp.loggamma(count + 1)
    own = Model("own", logpdf=logpdf, data={dose: Real, count: Count}, params={a: Real}).compile()
    assert compare_fits(own.fit(AMOUNTS, COUNTS), poisson.fit(COUNTS)).best.model == "poisson"
    with pytest.raises(DataError, match="declare response="):
        compare_fits(own.fit(AMOUNTS, COUNTS), own.fit(AMOUNTS, COUNTS + 1))
    size = sp.Symbol("size")
    line = Model(
        "line", logpdf=-((size - a * dose) ** 2), data={dose: Real, size: Real}, params={a: Real}
    )
    for values, message in [(COUNTS + 1, "values differ"), (COUNTS, "probabilities")]:
        with pytest.raises(DataError, match=message):
            compare_fits(own.fit(AMOUNTS, COUNTS), line.compile().fit(AMOUNTS, values))


def test_different_data_are_refused():
    X, y = sample("logistic_regression")
    nudged = AMOUNTS + 1e-9 * (np.arange(N) == 7)
    for first, second, message in [
        (gamma.fit(AMOUNTS), gamma.fit(AMOUNTS[1:]), "150 and 149 rows"),
        (gamma.fit(AMOUNTS), weibull.fit(nudged), "values differ"),
        (gamma.fit(AMOUNTS), normal.fit(np.log(AMOUNTS)), "values differ"),
        (logistic_regression.fit(X, y), probit_regression.fit(X, y[::-1]), "values differ"),
        (logistic_regression.fit(X, y), lda.fit(X, y), "explains y and the other X and y"),
        (weibull.fit(AMOUNTS), weibull_censored.fit(AMOUNTS, y), "event marks censored rows"),
        (logistic_regression.fit(X, y), multinomial_naive_bayes.fit(X > 0, y), "X and y"),
        (poisson.fit(COUNTS), normal.fit(COUNTS), "probabilities .* a density"),
        (logistic_regression.fit(X, y), linear_regression.fit(X, y), "probabilities"),
    ]:
        for compare in (compare_fits, likelihood_ratio_test):
            with pytest.raises(DataError, match=message):
                compare(first, second)


def test_an_exact_fit_is_refused():
    with pytest.raises(FitError, match="passes through every row"):
        compare_fits(linear_regression.fit([1, 2, 3], [2, 4, 6]), normal.fit([2, 4, 6]))
