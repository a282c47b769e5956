"""The result of a fit, and all that can be asked of it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.atomic import FilePath
from derive.runtime.data.inputs import Dataset
from derive.runtime.errors import FitError
from derive.runtime.extensions import adapter
from derive.runtime.inference.comparison import (
    Comparison,
    LikelihoodRatio,
    compare_fits,
    likelihood_ratio_test,
)
from derive.runtime.inference.covariance import Information
from derive.runtime.inference.delta import Derived, delta_method
from derive.runtime.inference.estimate import Estimate, public_values
from derive.runtime.inference.intervals import (
    Intervals,
    Target,
    check_can_profile,
    chosen_entries,
    intervals_from,
    profile_curve,
    profile_ends,
)
from derive.runtime.inference.levels import central_level, wald_interval
from derive.runtime.inference.prediction import Predictor
from derive.runtime.inference.report import Report
from derive.runtime.inference.sandwich import sandwich_covariance
from derive.runtime.inference.saving import Kept, read_fit, write_fit
from derive.runtime.inference.summary import listed_entries, summary_of, table_of
from derive.runtime.layout import Layout
from derive.runtime.search.solver import Solution
from derive.runtime.spec import Array, Values

_MOST_ENTRIES_KEPT = 1000  # past this, a saved fit has standard errors but no covariance


class Iterate(NamedTuple):
    params: Values
    loglik: float


class Fit:
    """A verified maximum. The estimates are ready; inference is worked out when asked for.

    Calls that take `data=` read the rows again. They refuse if the rows have changed or the fit
    was loaded, unless given them: as an array, a tuple, a frame, or a dict that may hold weights.
    """

    def __init__(self, layout: Layout, data: Dataset, solution: Solution) -> None:
        self._adopt(Estimate.of(layout, data, solution))
        self._trail = solution.trail

    def _adopt(self, estimate: Estimate) -> None:
        self.estimate, self.spec, self.schema = estimate, estimate.layout.spec, estimate.data
        self.model = self.spec.name
        self.params = public_values(estimate.params)
        self.loglik, self.nobs, self.dropped = estimate.loglik, estimate.nobs, estimate.data.dropped
        self.iterations, self.is_global = estimate.iterations, estimate.is_global
        self.status = "boundary" if estimate.on_edge.any() else "maximum"
        self.cov_type = "information"
        self.metadata: dict[str, Any] = {}  # JSON values of the user's, saved with the fit

    @property
    def n_params(self) -> int:
        """The number of free parameters."""
        return self.estimate.n_params

    @property
    def aic(self) -> float:
        return self.estimate.aic

    @property
    def bic(self) -> float:
        return self.estimate.bic

    @cached_property
    def trace(self) -> list[Iterate]:
        """The start and each iterate; for a closed form or a loaded fit, the estimate alone."""
        point, named, iterates = self.estimate.point, self.estimate.layout.named, []
        if point is not None:
            for vector, loglik in self._trail[:-1]:
                values = point.objective.for_user(named(vector))
                iterates.append(Iterate(public_values(values), loglik))
        return [*iterates, Iterate(self.params, self.loglik)]

    def dataset(self, data: Any = None) -> Dataset:
        """The rows that were fitted, checked against the log-likelihood."""
        return self.estimate.dataset(data)

    # Uncertainty

    @cached_property
    def _information(self) -> Information:
        if self.estimate.point is None:
            raise FitError(
                "This fit was saved without its covariance, which is kept where it is known, for "
                f"at most {_MOST_ENTRIES_KEPT} parameter entries. Fit it again."
            )
        return Information(self.estimate, self.estimate.point)

    @cached_property
    def _covariance(self) -> Array:
        with np.errstate(all="ignore"):
            return self._information.covariance

    @cached_property
    def _errors(self) -> Array:
        with np.errstate(all="ignore"):
            return np.sqrt(self._information.variances)

    @property
    def cov(self) -> Array:
        """In the declared order, without a simplex's last entry or a matrix's upper triangle."""
        own = self.estimate.layout.declared.own
        return self._covariance[np.ix_(own, own)]

    @cached_property
    def stderr(self) -> Values:
        """NaN for an entry that is fixed, on an edge, or at a corner of the likelihood."""
        return public_values(self.estimate.layout.named(self._errors))

    def conf_int(
        self,
        level: float = 0.95,
        method: str = "wald",
        *,
        params: Iterable[Target] | None = None,
        side: str = "both",
        data: Any = None,
    ) -> Intervals:
        """`(low, high)` for each parameter, by the method "wald" or "profile".

        `params` picks some, by name or as `("beta", 1)`. `side` "lower" or "upper" gives one bound.
        """
        estimate, level = self.estimate, central_level(level, side)
        chosen = chosen_entries(estimate, params)
        if method == "wald":
            low, high = wald_interval(estimate.vector, self._errors, level)
        elif method == "profile":
            entries = np.concatenate([np.ravel(places) for places in chosen.values()])
            with np.errstate(all="ignore"):
                low, high = profile_ends(*self._for_profiles(data), entries, level, side)
        else:
            raise ValueError(f'method is "wald" or "profile", not {method!r}.')
        return intervals_from(estimate, chosen, low, high, side)

    def profile(self, param: Target, values: Any = None, data: Any = None) -> tuple[Array, Array]:
        """Values of one entry, such as `("beta", 1)`, and the highest log-likelihood at each."""
        with np.errstate(all="ignore"):
            return profile_curve(*self._for_profiles(data), param, values)

    def _for_profiles(self, data: Any) -> tuple[Estimate, Dataset, Array]:
        self._check_trusts_likelihood("A profile")
        check_can_profile(self.estimate)
        return self.estimate, self.dataset(data), self._covariance

    def _check_trusts_likelihood(self, what: str) -> None:
        if self.cov_type != "information":
            raise ValueError(
                f"{what} takes the likelihood to be right, so it has no sandwich form. "
                "Use Wald intervals, or the original fit."
            )

    def sandwich(self, cluster: Any = None, data: Any = None) -> Fit:
        """The same fit, with errors that hold even if the model is wrong.

        `cluster` has a label for each row; rows that share one may depend on each other.
        """
        with np.errstate(all="ignore"):
            covariance = sandwich_covariance(self.estimate, self.dataset(data), cluster)
            errors = np.sqrt(covariance.diagonal())
        kind = "sandwich" if cluster is None else "cluster sandwich"
        return fit_from(
            Kept(self.estimate, errors, covariance, kind, {**self.metadata}), self.trace
        )

    def delta(self, function: Callable[[Values], Array]) -> Derived:
        """A function of `params`, to a number or an array, with its delta-method error."""
        with np.errstate(all="ignore"):
            return delta_method(self.estimate, self._covariance, function)

    # Tests and comparisons

    def lr_test(
        self, other: Fit | None = None, *, fixed: Mapping[str, Any] | None = None, data: Any = None
    ) -> LikelihoodRatio:
        """The likelihood-ratio test against a nested fit, or of the values in `fixed`."""
        self._check_trusts_likelihood("A likelihood ratio")
        if (other is None) == (not fixed) or isinstance(other, Mapping):
            raise TypeError('lr_test takes another fit, or values such as fixed={"shape": 1}.')
        if other is None:
            rows = self.dataset(data)
            with np.errstate(all="ignore"):
                other = Fit(self.estimate.layout, rows, self.estimate.restricted(rows, fixed or {}))
        return likelihood_ratio_test(self, other)

    def compare(self, *others: Fit, by: str = "aic") -> Comparison:
        """This fit and others to the same data, ranked by "aic" or "bic"."""
        return compare_fits(self, *others, by=by)

    # New rows

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.spec, self.schema, self.estimate.params)

    @property
    def classes(self) -> Array:
        return self._predictor.classes

    def predict(self, *data: Any, **named: Any) -> Array:
        """The mean of a regression, or the most probable class."""
        with np.errstate(all="ignore"):
            return self._predictor.predict(data, named)

    def predict_proba(self, *data: Any, **named: Any) -> Array:
        """One column for each class, in sorted order."""
        with np.errstate(all="ignore"):
            return self._predictor.probabilities(data, named)

    def predict_log_proba(self, *data: Any, **named: Any) -> Array:
        with np.errstate(all="ignore"):
            return self._predictor.probabilities(data, named, log=True)

    def log_density(self, *data: Any, **named: Any) -> Array:
        """The log-density of each row at the estimate."""
        with np.errstate(all="ignore"):
            return self._predictor.log_density(data, named)

    # Showing

    def _errors_or_reason(self) -> tuple[Array, list[str]]:
        """The estimates are worth showing even where their errors are refused."""
        try:
            return self._errors, []
        except FitError as error:
            return np.full(self.estimate.layout.size, np.nan), [f"No standard errors. {error}"]

    def table(self, level: float = 0.95) -> dict[str, Any]:
        """Columns: parameter, estimate, stderr, z, p_value, low, high and note."""
        errors, _ = self._errors_or_reason()
        return table_of(self.estimate, errors, level, listed_entries(self.estimate))

    def summary(self, level: float = 0.95, max_rows: int | None = 100) -> Report:
        """The estimates with their errors and Wald intervals, as text."""
        errors, remarks = self._errors_or_reason()
        if self.cov_type != "information":
            remarks.append(f"The standard errors are {self.cov_type} errors.")
        with np.errstate(all="ignore"):
            return summary_of(self.estimate, errors, level, max_rows, remarks)

    def to_frame(self, level: float = 0.95, backend: str | None = None) -> Any:
        """`table` as a pandas, Polars or Arrow frame."""
        return adapter("frames").to_frame(self.table(level), backend)

    def plot(self, kind: str = "auto", **options: Any) -> Any:
        """A matplotlib figure of what suits the model, or of kind "profile" or "trace"."""
        return adapter("plots").plot(self, kind, **options)

    def __repr__(self) -> str:
        shown = ", ".join(
            f"{name}={np.array2string(np.asarray(v), precision=6, separator=', ')}"
            if np.size(v) <= 8 and np.ndim(v) < 2
            else f"{name}=<{' x '.join(map(str, v.shape))} array>"
            for name, v in self.params.items()
        )
        return f"Fit({self.model}: {shown}; loglik={self.loglik:.8g}, {self.status})"

    def _repr_html_(self) -> str:
        return self.summary().markup

    # Keeping

    def _kept(self) -> Kept:
        errors = covariance = None
        with contextlib.suppress(FitError):  # the copy then refuses them too
            errors = self._errors
            if self.estimate.layout.size <= _MOST_ENTRIES_KEPT:
                covariance = self._covariance
        return Kept(self.estimate.without_rows(), errors, covariance, self.cov_type, self.metadata)

    def save(self, path: FilePath) -> None:
        """Write the fit as JSON that holds no rows. `load` reads it back."""
        write_fit(path, self._kept())

    def __reduce__(self) -> tuple[Any, ...]:
        return fit_from, (self._kept(), self.trace)


def fit_from(kept: Kept, trace: list[Iterate] | None = None) -> Fit:
    fit = Fit.__new__(Fit)
    fit._adopt(kept.estimate)
    fit.cov_type, fit.metadata = kept.cov_type, kept.metadata
    if kept.errors is not None:
        fit._errors = kept.errors
    if kept.covariance is not None:
        fit._covariance = kept.covariance
    if trace:
        fit.trace = trace
    return fit


def load_fit(path: FilePath, model: Any = None) -> Fit:
    """The fit that `Fit.save` wrote. To predict with a model of your own, pass it or its module."""
    return fit_from(read_fit(path, model))
