"""A fit as a versioned JSON file."""

from __future__ import annotations

import importlib
import sys
from typing import Any, NamedTuple

import numpy as np

from derive.runtime.atomic import FilePath, write_atomically
from derive.runtime.errors import DataError, FitError
from derive.runtime.inference.encoding import numbers_to_json
from derive.runtime.inference.estimate import Estimate
from derive.runtime.inference.record import (
    AbsentCode,
    Record,
    estimate_from_json,
    estimate_to_json,
    outline_from_json,
    outline_to_json,
    sample_densities,
)
from derive.runtime.origin import home_of
from derive.runtime.spec import Array, Spec

_FORMAT, _FORMAT_VERSION = "derive-fit", 1
_SHIPPED = "derive.generated."


class Kept(NamedTuple):
    """All that outlasts a fit's rows. The arrays run over every entry, or are None if not kept."""

    estimate: Estimate
    errors: Array
    covariance: Array
    cov_type: str
    metadata: dict[str, Any]


def write_fit(path: FilePath, kept: Kept) -> None:
    import json  # late, as most fits are never saved

    estimate, spec = kept.estimate, kept.estimate.layout.spec
    errors = None if kept.errors is None else estimate.layout.named(kept.errors)
    record = {
        "format": _FORMAT,
        "version": _FORMAT_VERSION,
        "model": spec.name,
        "shipped": home_of(spec) == _SHIPPED + spec.name,
        **estimate_to_json(estimate),
        "stderr": errors and {name: numbers_to_json(value) for name, value in errors.items()},
        "cov_type": kept.cov_type,
        "covariance": None if kept.covariance is None else numbers_to_json(kept.covariance),
        "outline": outline_to_json(spec),
        "sample_densities": None
        if isinstance(spec.log_density, AbsentCode)
        else numbers_to_json(sample_densities(estimate)),
        "metadata": kept.metadata,
    }
    lines = []
    for key, value in record.items():
        try:
            lines.append(f'  "{key}": {json.dumps(value, allow_nan=False)}')
        except (TypeError, ValueError) as error:
            raise TypeError(f"The fit's {key} cannot be saved as JSON: {error}.") from error
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_fit(path: FilePath, model: Any) -> Kept:
    record = _read_record(path)
    spec = None if model is None else _spec_of(model)
    try:
        return _kept_from(record, spec, path)
    except FitError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataError(
            f"{path} is damaged ({type(error).__name__}: {error}). Save the fit again."
        ) from error


def _read_record(path: FilePath) -> Record:
    import json

    try:
        with open(path, "rb") as file:
            record = json.load(file)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not a saved fit: it is not JSON, or is cut short.") from error
    if not isinstance(record, dict) or record.get("format") != _FORMAT:
        raise DataError(f"{path} is not a saved fit. Give a file that fit.save() wrote.")
    if record.get("version") != _FORMAT_VERSION:
        raise DataError(
            f"{path} is in version {record.get('version')} of the format, and this release reads "
            f"version {_FORMAT_VERSION}. Upgrade derive, and build any standalone estimator again."
        )
    return record


def _spec_of(model: Any) -> Spec:
    module = model.compile() if hasattr(model, "compile") else model
    spec = module.estimator() if hasattr(module, "estimator") else module
    if not isinstance(spec, Spec):
        raise TypeError(
            "model is a Model, or a module that shares derive's runtime. "
            "A standalone estimator loads its fits with its own load(path)."
        )
    return spec


def _shipped_spec(name: str) -> Spec | None:
    """Only a shipped module is imported at a file's word, and only where derive is in use."""
    if not (name.isidentifier() and "derive" in sys.modules):
        return None
    try:
        return importlib.import_module(_SHIPPED + name).estimator()
    except ModuleNotFoundError:
        return None


def _kept_from(record: Record, spec: Spec | None, path: FilePath) -> Kept:
    name = record["model"]
    outline = outline_from_json(name, record["outline"])
    spec = spec or (_shipped_spec(name) if record["shipped"] else None) or outline
    advice = "Load it with the model that made it, or fit again."
    if (held := _signature_of(outline)) != (wanted := _signature_of(spec)):
        raise DataError(f"{path} holds a fit of {held}, not of {wanted}. {advice}")
    estimate = estimate_from_json(record, spec)
    if spec is not outline and record["sample_densities"] is not None:
        saved, found = np.array(record["sample_densities"], float), sample_densities(estimate)
        comparable = np.isfinite(saved) & np.isfinite(found)
        if not np.allclose(saved[comparable], found[comparable], rtol=1e-5, atol=1e-5):
            raise DataError(f"{path} holds a fit of another likelihood named {name}. {advice}")
    layout, errors, covariance = estimate.layout, record["stderr"], record["covariance"]
    if errors is not None:
        errors = layout.flat({name: np.array(errors[name], float) for name in spec.names})
    if covariance is not None:
        covariance = np.array(covariance, float).reshape(layout.size, layout.size)
    return Kept(estimate, errors, covariance, str(record["cov_type"]), dict(record["metadata"]))


def _signature_of(spec: Spec) -> str:
    return f"{spec.name}({', '.join(c.name for c in spec.data)}; {', '.join(spec.names)})"
