"""Any model as a scikit-learn estimator, as in `Classifier("lda")` or `Regressor(model)`."""

from __future__ import annotations

import copy
from types import ModuleType
from typing import Any, Self

import numpy as np

from derive.adapters.optional import require
from derive.adapters.roles import default_settings, is_classifier, is_matrix
from derive.language.errors import ModelError
from derive.loading import load_estimator
from derive.runtime.data.tables import Headed
from derive.runtime.errors import DataError, FitError
from derive.runtime.estimator import Estimator
from derive.runtime.spec import Array, Column, Spec

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin, RegressorMixin  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["Classifier", "Density", "Regressor"]


class _Likelihood(BaseEstimator):
    """`model` is a shipped model's name, a `Model`, or a generated module.

    `ridge`, and any other constant of the model, is a parameter that a search can tune.
    After fitting, `result_` is the `Fit` and `params_` its estimates.
    """

    _has_target = True
    # `fit` takes sample_weight without naming it. scikit-learn holds an estimator that names it
    # to fit singular data, such as 15 rows of 30 columns, which have no maximum-likelihood fit.
    __metadata_request__fit = {"sample_weight": None}

    def __init__(
        self,
        model: Any,
        *,
        ridge: Any = None,
        fixed: Any = None,
        start: Any = None,
        **settings: Any,
    ) -> None:
        self.model, self.ridge, self.fixed, self.start = model, ridge, fixed, start
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        own = {name: params.pop(name) for name in self._get_param_names() if name in params}
        self._settings = self._settings | params
        return super().set_params(**own)

    def __sklearn_clone__(self) -> Self:
        """Clones share the model, which never changes, and so it is compiled only once."""
        bare = copy.copy(self)
        bare.model = None
        return BaseEstimator.__sklearn_clone__(bare).set_params(model=self.model)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(self.model, ModuleType):
            return state | {"model": self._estimator()}
        return state

    def _estimator(self) -> Estimator:
        model = self.model
        if isinstance(model, Estimator):  # a module, once unpickled
            return model
        if isinstance(model, str):
            return load_estimator(model)
        module = model.compile() if hasattr(model, "compile") else model
        if not hasattr(module, "estimator"):
            raise ModelError(f"model is a shipped model's name or a Model, not {model!r}.")
        return module.estimator()

    def _inputs(self, estimator: Spec) -> list[Column]:
        """The data arguments that the columns of X fill, in order."""
        target = estimator.prediction.target if self._has_target and estimator.prediction else None
        return [column for column in estimator.data if column.name != target]

    def _amended(self, tags: Any) -> Any:
        """scikit-learn's tags, with what the model's domains say."""
        try:
            estimator = self._estimator()
        except ModelError:  # which `fit` will report
            return tags
        positive = any(column.within.low >= 0 for column in self._inputs(estimator))
        tags.input_tags.positive_only = positive
        tags.input_tags.sparse = [is_matrix(c) for c in self._inputs(estimator)] == [True]
        if tags.classifier_tags and estimator.prediction:
            tags.classifier_tags.multi_class = estimator.prediction.kind != "binary"
            tags.classifier_tags.poor_score = positive  # on the Gaussian blobs of the checks
        if tags.regressor_tags and estimator.prediction:
            (target,) = (c for c in estimator.data if c.name == estimator.prediction.target)
            tags.target_tags.positive_only = target.within.low >= 0
        return tags

    def _validated(self, *data: Any, **options: Any) -> Any:
        sparse = self.__sklearn_tags__().input_tags.sparse
        return validate_data(self, *data, accept_sparse=sparse and "csr", **options)

    def _arguments(self, estimator: Spec, X: Array) -> dict[str, Any]:
        """A scalar argument takes one column of X, and a vector all that the others leave."""
        inputs = self._inputs(estimator)
        vectors = sum(map(is_matrix, inputs))
        spare = X.shape[1] - len(inputs)
        if vectors > 1 or spare < 0 or (spare and not vectors):
            raise DataError(
                f"{estimator.name} takes {', '.join(column.name for column in inputs)}, "
                f"which cannot be matched to X with {X.shape[1]} feature(s)."
            )
        names, arguments, at = getattr(self, "feature_names_in_", None), {}, 0
        for column in inputs:
            end = at + 1 + spare * is_matrix(column)
            values = X if len(inputs) == 1 else X[:, at:end]
            arguments[column.name] = (
                values if names is None else Headed(values, list(names[at:end]))
            )
            at = end
        return arguments

    def _fit(self, estimator: Estimator, X: Array, y: Array, sample_weight: Array = None) -> Self:
        settings = default_settings(estimator)
        given = self._settings | ({} if self.ridge is None else {"ridge": self.ridge})
        if unknown := given.keys() - settings.keys():
            raise ValueError(
                f"{estimator.name} has no setting {min(unknown)}. "
                f"It has {', '.join(settings) or 'none'}."
            )
        arguments = self._arguments(estimator, X)
        data = [arguments.get(column.name, y) for column in estimator.data]
        try:
            self.result_ = estimator.fit(
                data, sample_weight, settings | given, self.start, self.fixed, "auto", {}
            )
        except FitError as error:
            if cause := self._usual_cause(X, sample_weight):
                error.args = (f"{cause} {error}",)
            raise
        self.params_ = self.result_.params
        return self

    def _usual_cause(self, X: Array, weights: Array) -> str:
        """In the words by which scikit-learn's own tools recognise it."""
        if X.shape[0] == 1:
            return "There is only 1 sample."
        if weights is not None and not np.any(weights):
            return "Every sample weight is zero."
        if self.__sklearn_tags__().input_tags.positive_only and X.min() < 0:
            return "Negative values in data."
        return ""

    def _coefficients(self) -> tuple[Array, Array]:
        """The intercepts and the slopes, where one parameter multiplies one design."""
        fit = self.result_
        names = [n for c in fit.spec.data if c.structure == "design" for n in c.coefficients]
        if len(names) != 1:
            raise AttributeError(f"{fit.model} has no one set of coefficients. See params_.")
        values = fit.params[names[0]]
        values = np.atleast_2d(values) if is_classifier(fit.spec) else values
        if fit.schema.settings["intercept"]:
            return values[..., 0][()], values[..., 1:]
        return np.zeros(values.shape[:-1])[()], values

    @property
    def intercept_(self) -> Array:
        return self._coefficients()[0]

    @property
    def coef_(self) -> Array:
        return self._coefficients()[1]

    def _new_rows(self, X: Any) -> dict[str, Any]:
        check_is_fitted(self)
        return self._arguments(self.result_.spec, self._validated(X, reset=False))


class Classifier(ClassifierMixin, _Likelihood):
    """A model whose response is a class, or is binary."""

    def __sklearn_tags__(self) -> Any:
        return self._amended(super().__sklearn_tags__())

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        estimator = self._estimator()
        if not is_classifier(estimator):
            raise ModelError(f"{estimator.name} is not a classifier. Try Regressor or Density.")
        X, y = self._validated(X, y)
        check_classification_targets(y)
        count = len(np.unique(y))
        if count > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise DataError(
                f"Only binary classification is supported. y has {count} classes, "
                f"and {estimator.name} takes two."
            )
        weights = np.asarray(params.get("sample_weight"))
        weighted = weights.shape == y.shape
        if len(np.unique(y[weights != 0] if weighted else y)) == 1:
            which = " with a sample_weight above 0" * weighted
            raise DataError(f"y has only one class{which}, and a classifier needs two.")
        self._fit(estimator, X, y, **params)
        self.classes_ = self.result_.classes.astype(y.dtype)
        return self

    def predict(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return self.result_.predict(**rows).astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return self.result_.predict_proba(**rows)

    def predict_log_proba(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return self.result_.predict_log_proba(**rows)

    # As in scikit-learn, a classifier of counts has none.
    @available_if(lambda self: not self.__sklearn_tags__().input_tags.positive_only)
    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second of two classes, or else each class's log-probability."""
        logs = np.nan_to_num(self.predict_log_proba(X), neginf=-1e300)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs


class Regressor(RegressorMixin, _Likelihood):
    """A model whose response has a mean in closed form."""

    def __sklearn_tags__(self) -> Any:
        return self._amended(super().__sklearn_tags__())

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        estimator = self._estimator()
        if estimator.prediction is None or is_classifier(estimator):
            raise ModelError(
                f"{estimator.name} has no mean in closed form to predict. "
                "Try Classifier or Density, or declare the model's response=."
            )
        X, y = self._validated(X, y, y_numeric=True)
        return self._fit(estimator, X, y, **params)

    def predict(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return self.result_.predict(**rows)


class Density(DensityMixin, _Likelihood):
    """Any model, with all its data in the columns of X."""

    _has_target = False

    def __sklearn_tags__(self) -> Any:
        return self._amended(super().__sklearn_tags__())

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        return self._fit(self._estimator(), self._validated(X), None, **params)

    def score_samples(self, X: Any) -> Array:
        """The log-density of each row."""
        rows = self._new_rows(X)
        return self.result_.log_density(**rows)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-density."""
        return float(np.average(self.score_samples(X), weights=sample_weight))
