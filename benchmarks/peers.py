"""The other libraries, each unpenalised, with its answer in our order and parametrisation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.optimize
import scipy.special
import scipy.stats

from benchmarks.timing import Answer, Contender

Peers = dict[str, Contender]


def scikit(path: str, **settings: Any) -> Any:
    module, name = path.split(".")
    return getattr(import_module(f"sklearn.{module}"), name)(**settings)


def statsmodels() -> Any:
    return import_module("statsmodels.api")


def with_ones(X: Any) -> Any:
    return np.column_stack([np.ones(len(X)), X])


def scipy_exact(name: str, convert: Callable[..., Answer], **held: float) -> Peers:
    """A distribution for which SciPy has a closed form or a root-finder of its own."""
    return {"scipy.stats": lambda x: convert(*getattr(scipy.stats, name).fit(x, **held))}


def scipy_search(
    name: str, convert: Callable[..., Answer], *shapes: float, **known: float
) -> Peers:
    """SciPy's general search. It takes starting values where its own may lead it astray."""

    def fit(x: Any, event: Any = None, *, tol: float) -> Answer:
        data = x if event is None else scipy.stats.CensoredData.right_censored(x, event == 0)
        search = partial(scipy.optimize.fmin, xtol=tol / 100, ftol=np.inf, maxfun=2000)
        return convert(*getattr(scipy.stats, name).fit(data, *shapes, optimizer=search, **known))

    return {"scipy.stats": fit}


def optimisers(
    loss: Callable[..., Any], start: Callable[..., Sequence[float]], convert: Callable[..., Answer]
) -> Peers:
    """General optimisers on `loss(numpy, special, theta, *data)`, which has no bounds."""

    def minuit(*data: Any, tol: float) -> Answer:
        search = import_module("iminuit").Minuit(
            lambda theta: loss(np, scipy.special, theta, *data), np.array(start(*data))
        )
        search.errordef, search.strategy, search.tol = 0.5, 0, tol * 1e2
        return convert(*search.migrad().values)

    def differences(*data: Any, tol: float) -> Answer:
        def mean_loss(theta: Any) -> float:
            return loss(np, scipy.special, theta, *data) / len(data[0])

        return convert(*_lbfgs(mean_loss, start(*data), None, tol))

    @cache
    def compiled() -> Any:
        jax = import_module("jax")
        jax.config.update("jax_enable_x64", True)
        own = partial(loss, jax.numpy, import_module("jax.scipy.special"))
        return jax, jax.jit(jax.value_and_grad(lambda t, *data: own(t, *data) / len(data[0])))

    def autodiff(*data: Any, tol: float) -> Answer:
        jax, both = compiled()
        placed = jax.device_put(data)
        return convert(*_lbfgs(lambda t: jax.device_get(both(t, *placed)), start(*data), True, tol))

    return {"JAX": autodiff, "iminuit": minuit, "scipy.optimize": differences}


def _lbfgs(loss: Callable[..., Any], start: Sequence[float], jac: Any, tol: float) -> Any:
    options = {"gtol": tol, "ftol": 0}
    return scipy.optimize.minimize(loss, start, method="L-BFGS-B", jac=jac, options=options).x


def _coefficients(fitted: Any) -> Answer:
    return [fitted.intercept_, fitted.coef_]


def _scikit_glm(name: str, solver: str, X: Any, y: Any, w: Any = None, *, tol: float) -> Answer:
    unpenalised = {"C": np.inf} if name == "LogisticRegression" else {"alpha": 0}
    model = scikit(f"linear_model.{name}", solver=solver, tol=tol, max_iter=300, **unpenalised)
    model.fit(X, y, sample_weight=w)
    if np.ndim(model.coef_) == 1 or len(model.coef_) == 1:
        return _coefficients(model)
    beta = np.column_stack(_coefficients(model))
    return [beta - beta[0]]


def scikit_glm(name: str) -> Peers:
    solvers = ("newton-cholesky", "lbfgs")
    return {f"scikit-learn {solver}": partial(_scikit_glm, name, solver) for solver in solvers}


def glum(family: str, **settings: Any) -> Peers:
    def fit(X: Any, y: Any, w: Any = None, *, tol: float) -> Answer:
        model = import_module("glum").GeneralizedLinearRegressor(
            family=family, alpha=0, gradient_tol=tol, **settings
        )
        return _coefficients(model.fit(X, y, sample_weight=w))

    return {"glum": fit}


def discrete_model(name: str, read: Callable[[Any], Answer], **settings: Any) -> Peers:
    """One of statsmodels' discrete models. Given no covariates, it has the intercept alone."""

    def fit(method: str, *data: Any, tol: float) -> Answer:
        design = with_ones(data[0]) if data[1:] else np.ones((len(data[0]), 1))
        model = getattr(statsmodels(), name)(data[-1], design, **settings)
        stop = {"tol" if method == "newton" else "gtol": tol}
        return read(model.fit(method=method, disp=False, maxiter=200, **stop))

    methods = ("newton", "bfgs") if name == "NegativeBinomial" else ("newton",)
    return {f"statsmodels {method}": partial(fit, method) for method in methods}


def binomial_glm(x: Any, trials: Any, *, tol: float) -> Answer:
    api = statsmodels()
    model = api.GLM(np.column_stack([x, trials - x]), np.ones(len(x)), api.families.Binomial())
    return [scipy.special.expit(model.fit(tol=tol).params)]


def class_shares(y: Any) -> Any:
    return scikit("dummy.DummyClassifier").fit(y, y).class_prior_


def lifelines_weibull(x: Any, event: Any, *, tol: float) -> Answer:
    fitter = import_module("lifelines").WeibullFitter()
    fitter.fit(x, event, fit_options={"ftol": tol / 1e3, "gtol": tol})
    return [fitter.rho_, fitter.lambda_]


def least_squares(X: Any, y: Any) -> Answer:
    return [np.linalg.lstsq(with_ones(X), y)[0]]


def scikit_least_squares(X: Any, y: Any, w: Any = None) -> Answer:
    model = scikit("linear_model.Ridge", alpha=0, solver="cholesky")
    return _coefficients(model.fit(X, y, sample_weight=w))


def scikit_mixture(covariance: str) -> Peers:
    def fit(X: Any, *, tol: float) -> Answer:
        model = scikit(
            "mixture.GaussianMixture",
            n_components=2,
            covariance_type=covariance,
            reg_covar=0,
            tol=tol / 1e4,
            max_iter=1000,
            random_state=0,
        ).fit(X.reshape(len(X), -1))
        order = model.means_[:, 0].argsort()
        return [model.weights_[order], model.means_[order], model.covariances_[order]]

    return {"scikit-learn": fit}


def scikit_gaussian(X: Any) -> Answer:
    model = scikit("covariance.EmpiricalCovariance", store_precision=False).fit(X)
    return [model.location_, model.covariance_]


def scikit_isotropic(X: Any) -> Answer:
    model = scikit("preprocessing.StandardScaler").fit(X)
    return [model.mean_, model.var_.mean()]


def scikit_lda(X: Any, y: Any) -> Any:
    return scikit("discriminant_analysis.LinearDiscriminantAnalysis", solver="lsqr").fit(X, y)


def scikit_qda(X: Any, y: Any) -> Any:
    name = "discriminant_analysis.QuadraticDiscriminantAnalysis"
    return scikit(name, solver="eigen", store_covariance=True).fit(X, y)


def scikit_naive_bayes(X: Any, y: Any, w: Any = None) -> Any:
    return scikit("naive_bayes.GaussianNB", var_smoothing=0).fit(X, y, sample_weight=w)


def scikit_counts(name: str, **settings: Any) -> Peers:
    def fit(X: Any, y: Any) -> Answer:
        model = scikit(f"naive_bayes.{name}", alpha=0, **settings).fit(X, y)
        return [np.exp(model.class_log_prior_), np.exp(model.feature_log_prob_)]

    return {"scikit-learn": fit}


def read_from(fit: Callable[..., Any], read: Callable[[Any], Answer]) -> Peers:
    return {"scikit-learn": lambda *data: read(fit(*data))}
