"""What each plot draws, against SciPy's distributions."""

import importlib

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn.datasets import load_iris

from derive.generated import gamma, lda, linear_regression, poisson_regression, weibull_censored

matplotlib.use("agg")
X, y = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def closing():
    yield
    pyplot.close("all")


def points(panel):
    return np.asarray(panel.collections[0].get_offsets()).T


@pytest.mark.parametrize(
    ("name", "truth", "fitted"),
    [
        ("gamma", stats.gamma(0.5), lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
        ("normal", stats.norm(1e6, 1e-2), lambda mu, sigma2: stats.norm(mu, sigma2**0.5)),
        ("cauchy", stats.cauchy(), stats.cauchy),
        ("beta", stats.beta(0.5, 2), stats.beta),
        ("poisson", stats.poisson(4), lambda rate: stats.poisson(rate)),
        ("geometric", stats.geom(0.3), stats.geom),
    ],
)
def test_quantiles_are_the_fitted_distributions(name, truth, fitted):
    x = truth.rvs(100, random_state=0)
    fit = importlib.import_module(f"derive.generated.{name}").fit(x)
    expected, observed = points(fit.plot().axes[1])
    wanted = fitted(**fit.params).ppf((np.arange(100) + 0.5) / 100)
    np.testing.assert_array_equal(observed, np.sort(x))
    centre = np.median(x)
    np.testing.assert_allclose(
        expected - centre, wanted - centre, rtol=5e-3, atol=1e-3 * stats.iqr(x)
    )


def test_residuals_of_a_line_are_standardised():
    fit = linear_regression.fit(X[:, :2], X[:, 2])
    means, scores = points(fit.plot().axes[1])
    np.testing.assert_allclose(means, fit.predict(X[:, :2]))
    np.testing.assert_allclose(scores, (X[:, 2] - means) / fit.params["sigma2"] ** 0.5, atol=0.01)


def test_residuals_of_counts_lie_on_their_steps():
    counts = np.random.default_rng(0).poisson(X[:, 3])
    means, scores = points(poisson_regression.fit(X[:, 3], counts).plot().axes[1])
    shares = stats.norm.cdf(scores)
    assert np.all(shares >= stats.poisson.cdf(counts - 1, means) - 1e-6)
    assert np.all(shares <= stats.poisson.cdf(counts, means) + 1e-6)


def test_residuals_of_a_users_model(decay, lives):
    fit = decay.compile().fit(data=lives)
    _, scores = points(fit.plot().axes[1])
    wanted = stats.expon.cdf(lives.life, scale=fit.predict(lives))
    np.testing.assert_allclose(stats.norm.cdf(scores), wanted, atol=2e-3)


def test_censored_lifetimes_show_kaplan_meier(lives):
    times, seen = np.minimum(lives.life, 3 + lives.heat.abs()), lives.life < 3 + lives.heat.abs()
    steps, _ = weibull_censored.fit(times, seen).plot().axes[0].lines
    wanted = stats.ecdf(stats.CensoredData.right_censored(times, ~seen)).sf.probabilities
    np.testing.assert_allclose(steps.get_ydata()[1:], wanted)


@pytest.mark.parametrize("width", [2, 4])
def test_each_point_lies_in_the_region_of_its_predicted_class(width):
    fit = lda.fit(X[:, :width], y)
    regions, confusion = fit.plot().axes
    inside = [c.get_paths()[0].contains_points(points(regions).T) for c in regions.collections[1:]]
    predicted = fit.predict(X[:, :width])
    np.testing.assert_array_equal(np.argmax(inside, axis=0), predicted)
    assert confusion.images[0].get_array().trace() == np.sum(predicted == y)


def test_profile_and_trace():
    fit = gamma.fit(X[:, 3])
    values, heights = fit.plot("profile", params=["shape"]).axes[0].lines[0].get_data()
    wanted = [stats.gamma.logpdf(X[:, 3], a, scale=X[:, 3].mean() / a).sum() for a in values]
    np.testing.assert_allclose(heights + fit.loglik, wanted)
    assert fit.plot("trace").axes[0].lines[0].get_ydata()[-1] == fit.loglik


def test_names_are_not_typeset(trial):
    odd = r"cost $\nothing$"
    figure = lda.fit(
        trial[["dose"]].set_axis([odd], axis=1), trial.site.replace("east", odd)
    ).plot()
    figure.canvas.draw()
    assert figure.axes[0].get_xlabel() == r"cost \$\nothing\$"


def test_many_rows_of_narrow_numbers_with_weights():
    rng = np.random.default_rng(0)
    x, weights = rng.gamma(3, size=300_000).astype("float32"), rng.integers(3, size=300_000)
    expected, observed = points(gamma.fit(x, weights=weights).plot().axes[1])
    np.testing.assert_allclose(observed, expected, rtol=0.05, atol=0.02)


def test_a_kind_that_does_not_suit():
    with pytest.raises(ValueError, match="does not suit"):
        gamma.fit(X[:, 3]).plot("regions")
