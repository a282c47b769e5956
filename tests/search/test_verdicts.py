"""Each kind of trouble gets its verdict on any model, and a maximum close to it is still found."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sympy import Abs, Idx, IndexedBase, Max, Piecewise, Sum, cos, exp, log, loggamma, pi, symbols

from derive import (
    Binary,
    Count,
    DataError,
    Design,
    FitError,
    Model,
    NoMaximumError,
    NonNegative,
    NotIdentifiedError,
    Positive,
    Real,
    Unit,
)
from derive.generated import (
    beta,
    cauchy,
    dirichlet,
    gamma,
    gamma_regression,
    gaussian_naive_bayes,
    gumbel,
    isotropic_qda,
    laplace,
    lda,
    linear_regression,
    logistic_regression,
    lognormal,
    negative_binomial_regression,
    normal,
    pareto,
    poisson,
    probit_regression,
    softmax_regression,
    student_t,
    uniform,
    von_mises,
    weibull,
)

x, y, a, b, c, s = symbols("x y a b c s")
j = Idx("j", symbols("d", integer=True, positive=True))
X, w = symbols("X w", cls=IndexedBase)
DOSES = np.arange(12.0)


def with_normal_errors(mean, *params):
    logpdf = -((y - mean) ** 2) / (2 * s) - log(2 * pi * s) / 2
    domains = {**dict.fromkeys(params, Real), s: Positive}
    return Model("curve", logpdf=logpdf, data={x: Real, y: Real}, params=domains).compile()


def cloglog():
    p = 1 - exp(-exp(Sum(X[j] * w[j], j)))
    density = p**y * (1 - p) ** (1 - y)
    return Model("cloglog", pdf=density, data={X: Design, y: Binary}, params={w: Real}).compile()


def root_in_mpmath(loglik, near):
    """The stationary point beside `near`, in logarithms of the parameters, to 60 digits."""
    with mpmath.workdps(80):

        def scaled(*logs):
            return loglik(*map(mpmath.exp, logs))

        orders = np.eye(len(near), dtype=int).tolist()
        scores = [lambda *at, order=order: mpmath.diff(scaled, at, order) for order in orders]
        root = mpmath.findroot(scores, [mpmath.log(value) for value in near], tol=1e-50)
        return [float(mpmath.exp(value)) for value in root]


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize(
    "module", [logistic_regression, probit_regression, softmax_regression, None]
)
def test_separation_is_refused_and_a_narrow_overlap_is_not(module, unit):
    module = module or cloglog()
    outcome = (DOSES > 5).astype(int)
    for doses in (DOSES, np.where(DOSES == 5, 6, DOSES)):  # complete, then quasi-complete
        with pytest.raises(NoMaximumError, match="separate"):
            module.fit((doses + 100) * unit, outcome)
    overlapping = np.where(DOSES == 5, 6 + 1e-9, DOSES) * unit
    fit = module.fit(overlapping, outcome)
    assert fit.status == "maximum"
    assert np.abs(module.gradient(fit.params, overlapping, outcome)[0]) < 1e-12


def test_separation_by_a_rare_flag_in_many_rows_names_the_column():
    rng = np.random.default_rng(0)
    covariates = np.column_stack([rng.normal(size=30_000), np.arange(30_000) % 9973 == 5])
    outcome = (rng.random(30_000) < 0.4) | (covariates[:, 1] == 1)
    with pytest.raises(NoMaximumError, match=r"column 1 of X.*ridge="):
        logistic_regression.fit(covariates, outcome)
    assert logistic_regression.fit(covariates, outcome, ridge=1.0).status == "maximum"


def test_a_group_of_zero_counts_is_separation():
    counts = np.array([0, 9, 1, 14, 2, 30, 0, 0, 0])
    with pytest.raises(NoMaximumError, match="column 0"):
        negative_binomial_regression.fit(np.arange(9) > 5, counts)


@pytest.mark.parametrize("value", [0.1, 0.7])
@pytest.mark.parametrize(
    "module",
    [
        normal,
        lognormal,
        gamma,
        beta,
        weibull,
        gumbel,
        laplace,
        student_t,
        uniform,
        pareto,
        von_mises,
    ],
)
def test_constant_data_have_no_maximum(module, value):
    with pytest.raises(NoMaximumError):
        module.fit(np.full(7, value))


@pytest.mark.parametrize("module", [gaussian_naive_bayes, isotropic_qda])
def test_a_constant_class_is_named(module):
    points = [[0.1, 0.7]] * 3 + [[1, 2], [2, 5], [4, 3]]
    with pytest.raises(NoMaximumError, match="class 'flat'"):
        module.fit(points, ["flat"] * 3 + ["spread"] * 3)


def test_a_column_that_is_constant_within_classes_is_named():
    points = np.column_stack([np.sin(DOSES), 0.1 + 0.3 * (DOSES > 5)])
    with pytest.raises(NoMaximumError, match="column 1 of X is constant within classes"):
        lda.fit(points, DOSES > 5)


def test_light_tails_send_the_degrees_of_freedom_to_infinity():
    with pytest.raises(NoMaximumError, match="df goes to infinity"):
        student_t.fit(DOSES)


@pytest.mark.parametrize("module", [linear_regression, logistic_regression, gamma_regression])
def test_columns_that_tie_up_to_rounding_are_named(module):
    celsius = np.sin(DOSES) * 17.3
    covariates = np.column_stack([celsius, np.cos(DOSES), celsius * 1.8 + 32])
    with pytest.raises(NotIdentifiedError, match="intercept, column 0 of X and column 2 of X"):
        module.fit(covariates, 1 + DOSES % 2)


@pytest.mark.parametrize("mean", [a * b * x + c, a * exp(b + c * x), (a + b) * x + c])
def test_parameters_that_tie_are_named(mean):
    with pytest.raises(NotIdentifiedError, match="a and b"):
        with_normal_errors(mean, a, b, c).fit(DOSES / 10, np.exp(DOSES / 9) + np.sin(DOSES) / 9)


def test_estimates_on_closed_edges():
    fit = poisson.fit([0, 0, 0])
    assert (fit.status, fit.params["rate"], fit.loglik) == ("boundary", 0, 0)
    assert np.isnan(fit.stderr["rate"])

    density = Piecewise(
        (a + (1 - a) * exp(-b), x < 1), ((1 - a) * exp(x * log(b) - b - loggamma(x + 1)), True)
    )
    inflated = Model("zip", pdf=density, data={x: Count}, params={a: Unit, b: Positive}).compile()
    fit = inflated.fit([0, 1, 1, 1, 2, 2, 1, 3])
    assert (fit.status, fit.params["a"]) == ("boundary", 0)
    assert_allclose([fit.params["b"], fit.stderr["b"]], [11 / 8, np.sqrt(11) / 8])

    logpdf = -((x - a) ** 2) / (2 * s) - log(s) / 2
    signal = Model("signal", logpdf=logpdf, data={x: Real}, params={a: NonNegative, s: Positive})
    fit = signal.compile().fit([-3.0, 1.0, -1.0])
    assert (fit.status, fit.params["a"]) == ("boundary", 0)
    assert_allclose(fit.params["s"], 11 / 3)


def test_exact_fits_return_their_coefficients():
    fit = linear_regression.fit(DOSES, 3 - 2 * DOSES)
    assert (fit.status, fit.params["sigma2"]) == ("boundary", 0)
    assert_allclose(fit.params["beta"], [3, -2], rtol=1e-15)
    fit = with_normal_errors(a * exp(-b * x), a, b).fit(DOSES, 5 * np.exp(-0.3 * DOSES))
    assert_allclose([fit.params["a"], fit.params["b"]], [5, 0.3], rtol=1e-12)
    assert fit.params["s"] < 1e-28


def test_nearly_constant_data_keep_their_digits():
    values = 0.3 + 1e-8 * np.sin(DOSES)
    exact = [mpmath.mpf(value) for value in values]

    def beta_loglik(p, q):
        terms = ((p - 1) * mpmath.log(v) + (q - 1) * mpmath.log(1 - v) for v in exact)
        return mpmath.fsum(terms) - len(exact) * mpmath.log(mpmath.beta(p, q))

    found = list(beta.fit(values).params.values())
    assert_allclose(found, root_in_mpmath(beta_loglik, found), rtol=1e-8)
    values = np.round(values * 2.0**50) / 2.0**50  # so that the two shares total exactly 1
    shares = dirichlet.fit(np.column_stack([values, 1 - values]))
    assert_allclose(shares.params["alpha"], list(beta.fit(values).params.values()), rtol=1e-8)

    logpdf = -a * log(b) - loggamma(a) + (a - 1) * log(x) - x / b
    by_scale = Model("own", logpdf=logpdf, data={x: Positive}, params={a: Positive, b: Positive})
    assert_allclose(by_scale.compile().fit(values).params["a"], gamma.fit(values).params["shape"])

    with mpmath.workdps(50):
        logs = [mpmath.log(v) for v in map(mpmath.mpf, 7e5 + 1e-6 * DOSES)]
        variance = float(mpmath.fsum((v - mpmath.fsum(logs) / 12) ** 2 for v in logs) / 12)
    assert_allclose(lognormal.fit(7e5 + 1e-6 * DOSES).params["sigma2"], variance, rtol=1e-10)


def test_huge_counts_keep_the_log_likelihood():
    counts = 1e15 + np.round(3e7 * np.sin(DOSES))
    with mpmath.workdps(50):
        rate = mpmath.fsum(counts) / 12
        exact = mpmath.fsum(
            k * mpmath.log(rate) - rate - mpmath.loggamma(k + 1) for k in map(mpmath.mpf, counts)
        )
    assert_allclose(poisson.fit(counts).loglik, float(exact), rtol=1e-12)


def test_least_absolute_deviations_match_a_linear_program():
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(60, 2)) * [1, 1000]
    outcome = covariates @ [2, 0.003] + 5 + rng.laplace(size=60)
    logpdf = -Abs(y - Sum(X[j] * w[j], j)) / s - log(2 * s)
    model = Model("lad", logpdf=logpdf, data={X: Design, y: Real}, params={w: Real, s: Positive})
    constraints = np.hstack([np.ones((60, 1)), covariates, np.eye(60), -np.eye(60)])
    bounds = [(None, None)] * 3 + [(0, None)] * 120
    best = optimize.linprog([0] * 3 + [1] * 120, A_eq=constraints, b_eq=outcome, bounds=bounds)
    fit = model.compile().fit(covariates, outcome)
    assert_allclose(fit.params["w"], best.x[:3], rtol=1e-8)
    assert_allclose(fit.params["s"], best.fun / 60, rtol=1e-10)
    assert np.isnan(fit.stderr["w"]).all()


def test_a_change_point_is_the_best_of_all_splits():
    rng = np.random.default_rng(2)
    years = np.arange(1900.0, 2000)
    levels = 10 + (years > 1968) + rng.normal(size=100)
    fit = with_normal_errors(Piecewise((a, x <= c), (b, True)), a, b, c).fit(years, levels)
    spreads = [sum(part.var() * len(part) for part in np.split(levels, [k])) for k in range(1, 100)]
    assert np.floor(fit.params["c"]) == years[np.argmin(spreads)]
    assert_allclose(fit.params["s"], min(spreads) / 100)


@pytest.mark.parametrize("seed", range(4))
def test_a_knot_is_at_least_as_good_as_any_on_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    at = np.sort(rng.uniform(40, 340, 40))
    outcome = 2 * at + 3 * np.maximum(at - 220, 0) + 40 * rng.normal(size=40)
    fit = with_normal_errors(a * x + b * Max(x - c, 0), a, b, c).fit(at, outcome)
    designs = (
        np.column_stack([at, np.maximum(at - k, 0)]) for k in np.linspace(at[1], at[-2], 2000)
    )
    least = min(np.linalg.lstsq(design, outcome)[1][0] for design in designs)
    assert least * (1 - 1e-3) <= fit.params["s"] * 40 <= least * (1 + 1e-9)


def test_of_equal_maxima_the_one_reached_from_the_start_wins():
    module = with_normal_errors(exp(-a * x) + exp(-b * x), a, b)
    outcome = np.exp(-0.1 * DOSES) + np.exp(-DOSES) + np.sin(DOSES) / 200
    first, second = (
        module.fit(DOSES, outcome, start={"a": p, "b": q}) for p, q in [(0.2, 2), (2, 0.2)]
    )
    assert first.params["a"] < first.params["b"]
    assert_allclose(
        [second.params["b"], second.params["a"]], [first.params["a"], first.params["b"]]
    )


def test_a_maximum_against_the_support_is_on_the_boundary():
    domains = {a: Real, s: Positive}
    model = Model(
        "box", pdf=1 / (2 * s), support=(x - a) ** 2 <= s**2, data={x: Real}, params=domains
    )
    fit = model.compile().fit([1, 2, 4], fixed={"a": 2.6})
    assert (fit.status, fit.params["s"]) == ("boundary", pytest.approx(1.6, rel=1e-14))


def test_too_many_entries_are_refused_before_any_work():
    with pytest.raises(FitError, match="6001 parameter entries"):
        logistic_regression.fit(np.ones((2, 6000)), [0, 1], ridge=1.0)


def test_a_curved_ridge_is_not_a_maximum():
    with pytest.raises(NotIdentifiedError, match="loc and scale"):
        cauchy.fit([1, 2])  # every point of a half circle through the two rows ties


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("module", [normal, gamma, cauchy])
def test_values_whose_squares_overflow_are_named_as_the_cause(module, unit):
    with pytest.raises(DataError, match="other units"):
        module.fit((DOSES + 1) * unit)


def test_a_knot_is_found_with_a_slope_held():
    at = np.linspace(40, 340, 30)
    outcome = 450 + 7 * np.maximum(at - 215, 0) + 20 * np.sin(at)
    module = with_normal_errors(a + b * Max(x - c, 0), a, b, c)
    free = module.fit(at, outcome)
    held = module.fit(at, outcome, fixed={"b": free.params["b"]})
    assert_allclose(list(held.params.values()), list(free.params.values()), rtol=1e-7)


def test_an_edge_at_which_the_density_diverges_is_no_maximum():
    shifted = (x - c) / b
    model = Model(
        "threshold",
        pdf=a / b * shifted ** (a - 1) * exp(-(shifted**a)),
        data={x: Real},
        params={a: Positive, b: Positive, c: Real},
        support=x >= c,
    ).compile()
    quantiles = -np.log1p(-(DOSES + 0.5) / 12)
    fit = model.fit(1e4 + 300 * quantiles ** (1 / 2.5))
    assert (fit.status, fit.params["a"] > 1) == ("maximum", True)
    with pytest.raises(NoMaximumError):
        model.fit(1e4 + 300 * quantiles ** (1 / 0.6))


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e4])
def test_a_wave_on_an_even_grid_gets_its_slowest_alias(unit):
    times = np.arange(60.0)
    signal = 3 * np.cos(0.9 * times + 0.4) + np.random.default_rng(0).normal(0, 0.3, 60)
    fit = with_normal_errors(a * cos(b * x + c), a, b, c).fit(times * unit, signal)
    assert_allclose(fit.params["b"] * unit, 0.9, rtol=0.01)


def test_sliding_down_a_ridge_towards_zero_is_no_runaway():
    rng = np.random.default_rng(209)
    at = rng.uniform(0.1, 2, 25)
    outcome = 3 * at / (1 + at) + 0.1 * rng.normal(size=25)
    with pytest.raises(NotIdentifiedError, match="a, b and c"):
        with_normal_errors(a * x / (b + c * x), a, b, c).fit(at, outcome)
