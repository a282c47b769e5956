"""The rows of the speed benchmark: the work, its data, its peers and its target ratio."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.stats

from benchmarks import peers, samples, user_models
from benchmarks.peers import Peers, discrete_model, glum, read_from, scipy_exact, scipy_search
from benchmarks.samples import Make
from benchmarks.timing import Answer, Work

SMALL, TALL = 1000, 500_000
_SLOW_PEER_ROWS = 50_000  # where a peer would take many seconds on TALL rows


def shipped(name: str) -> Any:
    return import_module(f"derive.generated.{name}")


def estimates(module: Callable[[], Any], *names: str) -> Callable[..., Answer]:
    """Our side: the public `fit`, and every estimate or those that the peers also give."""

    def fit(*data: Any) -> Answer:
        weights = {"weights": data[2]} if data[2:] else {}
        params = module().fit(*data[:2], **weights).params
        return [params[name] for name in names or params]

    return fit


def _fit_of(name: str, *names: str) -> Callable[..., Answer]:
    module = shipped(name)
    return estimates(lambda: module, *names)


def _both(
    name: str, make: Make, rivals: Peers, rows: int = TALL, targets: tuple[float, float] = (1, 2)
) -> Iterator[Work]:
    for length, target in zip((SMALL, rows), targets, strict=True):
        yield Work(name, length, make, _fit_of(name), rivals, target)


def _drawn(method: str, *arguments: Any, shift: float = 0) -> Make:
    return lambda random, rows: [getattr(random, method)(*arguments, size=rows) + shift]


def _same(*values: Any) -> Answer:
    return values


def _distributions() -> Iterator[Work]:
    few = _SLOW_PEER_ROWS
    normal = scipy_exact("norm", lambda loc, scale: [loc, scale**2])
    yield from _both("normal", _drawn("normal", 3, 2), normal, 2_000_000, (0.5, 2))
    gamma = scipy_exact("gamma", lambda shape, _, scale: [shape, 1 / scale], floc=0)
    yield from _both("gamma", _drawn("gamma", 2.5, 2), gamma, 2_000_000, (0.5, 2))
    weibull = scipy_search("weibull_min", lambda shape, _, scale: [shape, scale], floc=0)
    yield from _both("weibull", lambda r, n: [3 * r.weibull(1.7, n)], weibull, TALL, (20, 40))
    rivals = {"lifelines": peers.lifelines_weibull, **weibull}
    yield from _both("weibull_censored", samples.censored, rivals, few)
    lognormal = scipy_exact("lognorm", lambda s, _, scale: [np.log(scale), s**2], floc=0)
    yield from _both("lognormal", _drawn("lognormal", 1, 0.5), lognormal)
    exponential = scipy_exact("expon", lambda _, scale: [1 / scale], floc=0)
    yield from _both("exponential", _drawn("exponential", 2), exponential)
    beta = scipy_exact("beta", lambda a, b, *_: [a, b], floc=0, fscale=1)
    yield from _both("beta", _drawn("beta", 2, 3), beta)
    yield from _both("laplace", _drawn("laplace", 3, 2), scipy_exact("laplace", _same))
    yield from _both("gumbel", _drawn("gumbel", 3, 2), scipy_exact("gumbel_r", _same))
    uniform = scipy_exact("uniform", lambda loc, scale: [loc, loc + scale])
    yield from _both("uniform", _drawn("uniform", 1, 5), uniform)
    pareto = scipy_exact("pareto", lambda alpha, _, scale: [scale, alpha], floc=0)
    yield from _both("pareto", _drawn("pareto", 3, shift=1), pareto)
    von_mises = scipy_exact("vonmises", lambda kappa, loc, _: [loc, kappa], fscale=1)
    yield from _both("von_mises", _drawn("vonmises", 1, 3), von_mises)
    yield from _both(
        "cauchy", _drawn("standard_cauchy", shift=3), scipy_search("cauchy", _same), few
    )
    yield from _both(
        "student_t",
        _drawn("standard_t", 4, shift=3),
        scipy_search("t", _same, 3, loc=2, scale=1),
        few,
    )
    gev = scipy_search("genextreme", lambda c, loc, scale: [loc, scale, -c])
    yield from _both("gev", lambda r, n: [10 * r.exponential(size=n) ** -0.2], gev, few)
    dirichlet = user_models.OPTIMISERS["dirichlet"]
    yield from _both("dirichlet", _drawn("dirichlet", [1, 2, 3, 4]), dirichlet, few)


def _counts() -> Iterator[Work]:
    few = _SLOW_PEER_ROWS
    shares = {"scikit-learn": lambda x: [peers.class_shares(x)[1]]}
    yield from _both("bernoulli", _drawn("binomial", 1, 0.3), shares)
    shares = {"scikit-learn": lambda y: [peers.class_shares(y)]}
    yield from _both("categorical", _drawn("integers", 6), shares)
    binomial = {"statsmodels": peers.binomial_glm}
    yield from _both("binomial", lambda r, n: [r.binomial(9, 0.3, n), np.full(n, 9)], binomial, few)
    poisson = discrete_model("Poisson", lambda fit: [np.exp(fit.params)])
    yield from _both("poisson", _drawn("poisson", 4), poisson, few)
    failures = discrete_model(
        "NegativeBinomial", lambda fit: [1 / (1 + np.exp(fit.params))], loglike_method="geometric"
    )["statsmodels newton"]
    geometric = {"statsmodels": lambda x, *, tol: failures(x - 1, tol=tol)}
    yield from _both("geometric", _drawn("geometric", 0.3), geometric, few)
    spread = discrete_model("NegativeBinomial", lambda f: [np.exp(f.params[0]), 1 / f.params[1]])
    yield from _both("negative_binomial", _drawn("negative_binomial", 3, 0.4), spread, few)


def _mixtures() -> Iterator[Work]:
    few = _SLOW_PEER_ROWS
    yield from _both("gaussian_mixture", samples.two_bumps, peers.scikit_mixture("diag"), few)
    yield from _both(
        "multivariate_gaussian_mixture",
        lambda r, n: samples.two_bumps(r, n, 3),
        peers.scikit_mixture("full"),
        few,
    )
    yield from _both(
        "poisson_mixture",
        lambda r, n: [r.poisson(np.where(r.random(n) < 0.4, 2, 9)).astype(float)],
        user_models.OPTIMISERS["poisson_mixture"],
        few,
    )


def _regression(outcome: str, rows: int, width: int, target: float, form: str = "") -> Work:
    def newton(name: str) -> Peers:
        usable = form not in ("weights", "sparse")
        return discrete_model(name, lambda fit: [fit.params]) if usable else {}

    exact = {} if form == "weights" else {"numpy lstsq": peers.least_squares}
    rivals = {
        "linear": {"scikit-learn": peers.scikit_least_squares} | glum("normal") | exact,
        "logistic": peers.scikit_glm("LogisticRegression") | glum("binomial") | newton("Logit"),
        "probit": newton("Probit"),
        "poisson": peers.scikit_glm("PoissonRegressor") | glum("poisson") | newton("Poisson"),
        "gamma": peers.scikit_glm("GammaRegressor") | glum("gamma"),
        "negative_binomial": discrete_model(
            "NegativeBinomial", lambda fit: [fit.params[:-1], 1 / fit.params[-1]]
        ),
        "heteroscedastic": user_models.OPTIMISERS["heteroscedastic_regression"],
    }[outcome]
    name = f"{outcome}_regression"
    ours = _fit_of(name, *["beta"] * (outcome in ("linear", "gamma")))
    title = f"{name}, {form}" if form else name
    return Work(title, rows, samples.regression(outcome, width, form), ours, rivals, target)


def _regressions() -> Iterator[Work]:
    yield _regression("linear", 500, 5, 0.5)
    yield _regression("linear", TALL, 20, 3)
    yield _regression("linear", 50_000, 200, 2)
    yield _regression("logistic", 500, 5, 2)
    yield _regression("logistic", TALL, 20, 4)
    yield _regression("logistic", 50_000, 200, 2)
    for form in ("correlated", "badly scaled", "Fortran order", "weights"):
        yield _regression("linear", 200_000, 20, 2, form)
        yield _regression("logistic", 200_000, 20, 2, form)
    yield _regression("logistic", 200_000, 300, 2, "sparse")
    for outcome in ("probit", "poisson", "gamma", "negative_binomial", "heteroscedastic"):
        yield _regression(outcome, 500, 5, 1)
        yield _regression(outcome, 200_000 if outcome in ("poisson", "gamma") else 100_000, 20, 2)
    rivals = peers.scikit_glm("LogisticRegression")
    for rows, width, classes, target in ((500, 5, 3, 1), (200_000, 20, 3, 2), (50_000, 20, 10, 2)):
        name, make = "softmax_regression", samples.softmax(width, classes)
        yield Work(f"{name}, {classes} classes", rows, make, _fit_of(name), rivals, target)


def _classifiers() -> Iterator[Work]:
    bayes = peers.scikit_naive_bayes
    rivals = {
        "lda": read_from(peers.scikit_lda, lambda m: [m.priors_, m.means_, m.covariance_]),
        "gaussian_naive_bayes": read_from(bayes, lambda m: [m.class_prior_, m.theta_, m.var_]),
        "qda": read_from(peers.scikit_qda, lambda m: [m.priors_, m.means_, m.covariance_]),
        "isotropic_lda": read_from(
            bayes, lambda m: [m.class_prior_, m.theta_, m.class_prior_ @ m.var_.mean(axis=1)]
        ),
        "isotropic_qda": read_from(bayes, lambda m: [m.class_prior_, m.theta_, m.var_.mean(1)]),
        "bernoulli_naive_bayes": peers.scikit_counts("BernoulliNB", binarize=None),
        "multinomial_naive_bayes": peers.scikit_counts("MultinomialNB"),
        "multivariate_normal": {
            "scipy.stats": scipy.stats.multivariate_normal.fit,
            "scikit-learn": peers.scikit_gaussian,
        },
        "isotropic_gaussian": {"scikit-learn": peers.scikit_isotropic},
    }
    makers: dict[str, Callable[[int], Make]] = {
        "bernoulli_naive_bayes": partial(samples.counts, most=1),
        "multinomial_naive_bayes": partial(samples.counts, most=6),
        "multivariate_normal": lambda d: lambda r, n: samples.clusters(d)(r, n)[:1],
        "isotropic_gaussian": lambda d: lambda r, n: samples.clusters(d)(r, n)[:1],
    }
    for name, own in rivals.items():
        targets = (5, 5) if name in ("lda", "gaussian_naive_bayes") else (1, 2)
        for rows, width, target in zip((500, TALL), (5, 20), targets, strict=True):
            make = makers.get(name, samples.clusters)(width)
            yield Work(name, rows, make, _fit_of(name), own, target)
    for name in ("lda", "gaussian_naive_bayes", "qda"):
        for form, make in (
            ("100 classes", samples.clusters(20, 100)),
            ("Fortran order", samples.clusters(20, order="F")),
        ):
            yield Work(f"{name}, {form}", 200_000, make, _fit_of(name), rivals[name], 2)


def _users() -> Iterator[Work]:
    for name, make in user_models.DRAWS.items():
        ours = estimates(partial(user_models.compiled, name))
        for rows, target in ((SMALL, 2), (TALL, 10)):
            yield Work(f"user's {name}", rows, make, ours, user_models.OPTIMISERS[name], target)


def _prediction(name: str, make: Make, train: Any, method: str, rows: int, target: float) -> Work:
    def fitted(random: samples.Random, length: int) -> Any:
        X, y = make(random, length)
        return X, shipped(name).fit(X[:5000], y[:5000]), train(X[:5000], y[:5000])

    rival = {"scikit-learn": lambda X, _, theirs: [getattr(theirs, method)(X)]}
    ours = lambda X, fit, _: [getattr(fit, method)(X)]  # noqa: E731
    return Work(f"{name}, {method}", rows, fitted, ours, rival, target)


def _after_the_fit() -> Iterator[Work]:
    def logistic(X: Any, y: Any) -> Any:
        settings = {"C": np.inf, "solver": "newton-cholesky", "tol": 1e-12}
        return peers.scikit("linear_model.LogisticRegression", **settings).fit(X, y)

    def linear(X: Any, y: Any) -> Any:
        return peers.scikit("linear_model.LinearRegression").fit(X, y)

    def errors(X: Any, y: Any) -> Answer:
        fit = shipped("logistic_regression").fit(X, y)
        return [fit.params["beta"], fit.stderr["beta"]]

    for rows, width, target in ((500, 5, 1), (TALL, 20, 2)):
        binary, clusters = samples.regression("logistic", width), samples.clusters(width)
        for name, make, train, method in (
            ("linear_regression", samples.regression("linear", width), linear, "predict"),
            ("logistic_regression", binary, logistic, "predict_proba"),
            ("lda", clusters, peers.scikit_lda, "predict"),
            ("qda", clusters, peers.scikit_qda, "predict_proba"),
            ("gaussian_naive_bayes", clusters, peers.scikit_naive_bayes, "predict_proba"),
        ):
            yield _prediction(name, make, train, method, rows, target)
        rivals = discrete_model("Logit", lambda fit: [fit.params, fit.bse])
        yield Work(
            "logistic_regression, stderr", min(rows, 200_000), binary, errors, rivals, target
        )


def _groups() -> Iterator[Work]:
    single = scipy_search("weibull_min", lambda shape, _, scale: [shape, scale], floc=0)

    def make(random: samples.Random, rows: int) -> Any:
        return [3 * random.weibull(1.7, (rows, 50)), np.repeat(np.arange(rows), 50)]

    def ours(x: Any, by: Any) -> Answer:
        params = shipped("weibull").fit_groups(x.ravel(), by=by).params
        return [np.column_stack(list(params.values()))]

    def loop(x: Any, _: Any) -> Answer:
        return [[single["scipy.stats"](group, tol=1e-5) for group in x]]

    yield Work("weibull, fit_groups", 2000, make, ours, {"scipy.stats loop": loop}, 100)


def all_works() -> list[Work]:
    parts = (_distributions, _counts, _mixtures, _regressions, _classifiers, _users)
    return [work for part in (*parts, _after_the_fit, _groups) for work in part()]
