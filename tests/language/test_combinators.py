import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit
from sympy import exp, log, pi, sqrt

from derive import (
    Model,
    ModelError,
    Positive,
    Real,
    censored,
    interval_censored,
    mixture,
    regression,
    truncated,
    zero_inflated,
)
from derive.loading import load_model
from derive.models import (
    beta,
    binomial,
    cauchy,
    exponential,
    gamma,
    geometric,
    gumbel,
    laplace,
    linear_regression,
    lognormal,
    multivariate_normal,
    negative_binomial,
    normal,
    pareto,
    poisson,
    student_t,
    uniform,
    weibull,
)

x, a, b = sp.symbols("x a b")


def scalar(pdf, domain=Positive):
    return Model("own", pdf=pdf, data={x: domain}, params={a: Positive, b: Positive})


# Each family, values for its parameters, and SciPy's distribution at those values.
FAMILIES = {
    "exponential": (exponential, [0.7], stats.expon(scale=1 / 0.7)),
    "weibull": (weibull, [1.5, 2], stats.weibull_min(1.5, scale=2)),
    "gamma": (gamma, [2.5, 2], stats.gamma(2.5, scale=0.5)),
    "normal": (normal, [1, 4], stats.norm(1, 2)),
    "lognormal": (lognormal, [0.3, 0.25], stats.lognorm(0.5, scale=np.exp(0.3))),
    "gumbel": (gumbel, [1, 2], stats.gumbel_r(1, 2)),
    "cauchy": (cauchy, [1, 2], stats.cauchy(1, 2)),
    "laplace": (laplace, [1, 2], stats.laplace(1, 2)),
    "beta": (beta, [2, 3], stats.beta(2, 3)),
    "pareto": (pareto, [1, 2], stats.pareto(2)),
    "uniform": (uniform, [1, 3], stats.uniform(1, 2)),
    "poisson": (poisson, [3], stats.poisson(3)),
    "geometric": (geometric, [0.3], stats.geom(0.3)),
    "log_logistic": (
        scalar(a / b * (x / b) ** (a - 1) / (1 + (x / b) ** a) ** 2),
        [2, 3],
        stats.fisk(2, scale=3),
    ),
    "logistic": (
        scalar(exp(-(x - a) / b) / (b * (1 + exp(-(x - a) / b)) ** 2), Real),
        [2, 3],
        stats.logistic(2, 3),
    ),
    "gompertz": (scalar(a * exp(b * x - a / b * (exp(b * x) - 1))), [2, 1], stats.gompertz(2)),
    "lomax": (scalar(a / b * (1 + x / b) ** (-a - 1)), [2, 3], stats.lomax(2, scale=3)),
    "inverse_gamma": (
        scalar(b**a / sp.gamma(a) * x ** (-a - 1) * exp(-b / x)),
        [2, 3],
        stats.invgamma(2, scale=3),
    ),
    "frechet": (
        scalar(a / b * (x / b) ** (-1 - a) * exp(-((x / b) ** -a))),
        [2, 3],
        stats.invweibull(2, scale=3),
    ),
    "nakagami": (
        scalar(2 * (a / b) ** a / sp.gamma(a) * x ** (2 * a - 1) * exp(-a * x**2 / b)),
        [2, 4],
        stats.nakagami(2, scale=2),
    ),
}


def loglik(model, values, *data):
    return model.compile().loglik(dict(zip(map(str, model.params), values, strict=True)), *data)


def log_density(truth, z):
    return truth.logpmf(z) if hasattr(truth, "pmf") else truth.logpdf(z)


def assert_maximises(fit, objective):
    """`objective` takes the estimates as one flat vector."""
    found = np.concatenate([np.ravel(value) for value in fit.params.values()])
    assert fit.loglik == pytest.approx(objective(found), rel=1e-10)
    with np.errstate(all="ignore"):
        rival = minimize(lambda v: -objective(v), found * 1.02, method="Nelder-Mead")
    assert fit.loglik >= -rival.fun - 1e-8


@pytest.mark.parametrize("name", FAMILIES)
def test_censoring_integrates_the_density(name):
    model, values, truth = FAMILIES[name]
    z, step = truth.ppf([0.1, 0.5, 0.6, 0.999]), hasattr(truth, "pmf")
    event = [0, 1, 0, 0]
    for side, tail in (("right", truth.logsf(z - step)), ("left", truth.logcdf(z))):
        expected = np.where(event, log_density(truth, z), tail).sum()
        assert loglik(censored(model, side), values, z, event) == pytest.approx(expected, 1e-11)


@pytest.mark.parametrize("name", ["weibull", "gamma", "normal", "poisson", "pareto", "laplace"])
def test_truncation_divides_by_the_mass_between_its_limits(name):
    model, values, truth = FAMILIES[name]
    step = hasattr(truth, "pmf")
    low, *z, high = truth.ppf([0.3, 0.5, 0.7, 0.9])
    mass = truth.cdf(high) - truth.cdf(low - step)
    expected = np.sum(log_density(truth, z) - np.log(mass))
    assert loglik(truncated(model, low, high), values, z) == pytest.approx(expected, 1e-11)
    expected = np.sum(log_density(truth, z) - truth.logsf(low - step))
    assert loglik(truncated(model, "entry"), values, z, [low] * 2) == pytest.approx(expected, 1e-11)


def test_a_censored_tail_stays_finite_where_its_probability_underflows():
    assert loglik(censored(normal), [0, 1], [60], [0]) == pytest.approx(stats.norm.logsf(60), 1e-13)
    assert loglik(censored(gamma), [2, 1], [900], [0]) == pytest.approx(np.log(901) - 900, 1e-13)


def test_a_censored_exponential_keeps_its_closed_form():
    fit = censored(exponential).fit([1, 2, 3, 4], [1, 0, 1, 1])
    assert (fit.iterations, fit.params["rate"]) == (0, pytest.approx(0.3))


def test_a_limit_before_the_threshold_does_not_hold_the_threshold_down():
    fit = censored(pareto).compile().fit([0.5, 2, 3, 5, 8], [0, 1, 1, 1, 0])
    assert fit.params["xm"] == pytest.approx(2)
    assert fit.params["alpha"] == pytest.approx(3 / np.log([1.5, 2.5, 4]).sum())


@pytest.mark.parametrize("name", ["weibull", "lognormal", "gamma"])
def test_intervals_may_be_exact_or_open_at_either_end(name):
    model, _, truth = FAMILIES[name]
    z = truth.rvs(80, random_state=0)
    low, high = np.floor(2 * z) / 2, np.floor(2 * z) / 2 + 0.5
    low[:9], high[:9], high[9:20] = z[:9], z[:9], np.inf
    family = {
        "weibull": lambda v: stats.weibull_min(v[0], scale=v[1]),
        "lognormal": lambda v: stats.lognorm(np.sqrt(v[1]), scale=np.exp(v[0])),
        "gamma": lambda v: stats.gamma(v[0], scale=1 / v[1]),
    }[name]

    def objective(v):
        at = family(v)
        return at.logpdf(z[:9]).sum() + np.log(at.cdf(high[9:]) - at.cdf(low[9:])).sum()

    assert_maximises(interval_censored(model).compile().fit(low, high), objective)


def test_a_stated_distribution_function_is_used_and_checked():
    def phi(z):
        return (1 + sp.erf(z / sqrt(2))) / 2

    wald = scalar(sqrt(b / (2 * pi * x**3)) * exp(-b * (x - a) ** 2 / (2 * a**2 * x)))
    cdf = phi(sqrt(b / x) * (x / a - 1)) + exp(2 * b / a) * phi(-sqrt(b / x) * (x / a + 1))
    expected = stats.invgauss(2 / 3, scale=3).logsf(4)
    assert loglik(censored(wald, cdf=cdf), [2, 3], [4], [0]) == pytest.approx(expected)
    with pytest.raises(ModelError, match="not the distribution function"):
        censored(wald, cdf=phi(sqrt(b / x) * (x / a - 1)))
    with pytest.raises(ModelError, match="State it with cdf="):
        censored(wald)


def test_a_zero_inflated_count_and_its_hurdle():
    rng = np.random.default_rng(0)
    k = rng.poisson(2, 200) * (rng.random(200) < 0.7)

    def objective(v):
        return np.log(v[1] * (k == 0) + (1 - v[1]) * stats.poisson.pmf(k, v[0])).sum()

    inflated = zero_inflated(poisson).compile().fit(k)
    assert_maximises(inflated, objective)
    hurdle = zero_inflated(truncated(poisson, low=1)).compile().fit(k)
    assert hurdle.params["inflation"] == pytest.approx(np.mean(k == 0))
    assert hurdle.params["rate"] == pytest.approx(inflated.params["rate"])


def test_zeros_beside_a_continuous_density_are_a_point_mass():
    z = np.array([0, 0, 1.0, 2.0, 7.0])
    fit = zero_inflated(lognormal).compile().fit(z)
    assert fit.iterations == 0
    assert [*fit.params.values()] == pytest.approx([np.log(z[2:]).mean(), np.log(z[2:]).var(), 0.4])


def test_an_inflated_binomial_takes_many_trials():
    expected = np.log(0.8) + stats.binom.logpmf(300, 1000, 0.3)
    assert loglik(zero_inflated(binomial), [0.3, 0.2], [300], [1000]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("base", "param", "link", "shipped"),
    [
        ("bernoulli", "p", None, "logistic_regression"),
        ("bernoulli", "p", "probit", "probit_regression"),
        ("poisson", "rate", None, "poisson_regression"),
        ("normal", "mu", None, "linear_regression"),
    ],
)
def test_a_link_gives_the_shipped_regression(base, param, link, shipped):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    y = X[:, 0] + rng.normal(size=60) > 0
    own = regression(load_model(base), param, link).compile()
    for ridge in (0, 2):
        expected = load_model(shipped).compile().fit(X, y, ridge=ridge)
        if not (ridge and base == "normal"):  # there the shipped prior is in units of the noise
            assert own.fit(X, y, ridge=ridge).params["beta"] == pytest.approx(
                expected.params["beta"]
            )


def test_survival_regression_with_delayed_entry():
    rng = np.random.default_rng(1)
    X, entry = rng.normal(size=(150, 1)), rng.uniform(0, 0.3, 150)
    t, event = entry + rng.weibull(2, 150) * np.exp(X[:, 0] / 2), rng.random(150) < 0.7

    def objective(v):
        at = stats.weibull_min(v[0], scale=np.exp(v[1] + v[2] * X[:, 0]))
        return np.sum(np.where(event, at.logpdf(t), at.logsf(t)) - at.logsf(entry))

    for model in (
        regression(censored(truncated(weibull, "entry")), "scale"),
        censored(truncated(regression(weibull, "scale"), "entry")),
    ):
        assert_maximises(model.compile().fit(X, t, entry, event), objective)


def test_a_tobit_model_is_proved_to_have_one_maximum():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(80, 1))
    y = np.maximum(0, 0.5 + X[:, 0] + rng.normal(size=80))

    def objective(v):
        at = stats.norm(v[0] + v[1] * X[:, 0], np.sqrt(v[2]))
        return np.where(y > 0, at.logpdf(y), at.logcdf(y)).sum()

    model = regression(censored(normal, "left"), "mu")
    assert_maximises(model.compile().fit(X, y, y > 0), objective)
    assert "1/√sigma2, beta/√sigma2" in model.plan.unpenalised_concavity
    assert not model.plan.concavity


def test_two_parameters_may_have_their_own_covariates():
    rng = np.random.default_rng(3)
    X, Z = rng.normal(size=(2, 300, 1))
    k = rng.negative_binomial(3, 3 / (3 + np.exp(1 + X[:, 0] / 2))) * (
        rng.random(300) > expit(Z[:, 0])
    )

    def objective(v):
        extra, mean = expit(v[3] + v[4] * Z[:, 0]), np.exp(v[0] + v[1] * X[:, 0])
        counts = stats.nbinom.pmf(k, v[2], v[2] / (v[2] + mean))
        return np.log(extra * (k == 0) + (1 - extra) * counts).sum()

    model = regression(regression(zero_inflated(negative_binomial), "mu"), "inflation", design="Z")
    assert_maximises(model.compile().fit(X, Z, k), objective)


@pytest.mark.parametrize(
    "model",
    [
        lambda: load_model("gaussian_mixture"),
        lambda: load_model("poisson_mixture"),
        lambda: load_model("multivariate_gaussian_mixture"),
        lambda: mixture(normal, shared="sigma2"),
        lambda: mixture(censored(exponential)),
        lambda: mixture(multivariate_normal, shared="Sigma"),
        lambda: mixture(linear_regression),
    ],
)
def test_a_mixture_of_closed_forms_has_an_m_step(model):
    plan = model().plan
    assert {p for step in plan.mixture.steps for p in step.params} == set(plan.problem.params)


def test_a_mixture_of_regressions_finds_both_lines():
    rng = np.random.default_rng(4)
    X = rng.uniform(0, 3, (200, 1))
    y = np.where(rng.random(200) < 0.4, 1 + 2 * X[:, 0], 4 - X[:, 0]) + rng.normal(0, 0.2, 200)
    fit = mixture(regression(normal, "mu"), shared="sigma2").compile().fit(X, y)
    assert fit.params["beta"] == pytest.approx(np.array([[1, 2], [4, -1]]), abs=0.15)


def test_a_mixture_can_be_censored():
    values = [[0.3, 0.7], [1, 0.2]]
    expected = np.log(0.3 * np.exp(-2) + 0.7 * np.exp(-0.4))
    assert loglik(censored(mixture(exponential)), values, [2], [0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: censored("gamma"), "A Model is needed"),
        (lambda: censored(gamma, "both"), "interval_censored"),
        (lambda: censored(gamma, event="rate"), "Choose another with event="),
        (lambda: censored(student_t), "State it with cdf="),
        (lambda: censored(multivariate_normal), "one scalar"),
        (lambda: truncated(censored(weibull), 1), "censor last"),
        (lambda: truncated(gamma), "low=, high= or both"),
        (lambda: truncated(gamma, 3, 1), "is above"),
        (lambda: truncated(poisson, 0.5), "whole numbers"),
        (lambda: regression(gamma, "scale"), "parameters: shape, rate"),
        (lambda: regression(gamma, "rate", "loglog"), "link= is one of"),
        (lambda: regression(gamma, "rate", lambda eta: 1), "SymPy expression"),
        (lambda: mixture(gamma, 0), "at least 1"),
        (lambda: mixture(poisson, shared="rate"), "all the same"),
    ],
)
def test_misuse_is_named(build, message):
    with pytest.raises(ModelError, match=message):
        build()


def test_a_link_may_be_any_function():
    model = regression(exponential, "rate", lambda eta: log(1 + exp(eta)))
    expected = stats.expon(scale=1 / np.log1p(np.exp(2))).logpdf(3)
    assert loglik(model, [[1, 0.5]], [[2.0]], [3]) == pytest.approx(expected)
