"""The part that each data argument plays in a model."""

from __future__ import annotations

from derive.runtime.spec import Column, Spec


def is_matrix(column: Column) -> bool:
    return bool(column.axes) and column.structure != "label"


def is_classifier(spec: Spec) -> bool:
    return spec.prediction is not None and spec.prediction.kind != "mean"


def responses(spec: Spec) -> list[str]:
    """What the model explains, as far as it says."""
    return [spec.prediction.target] if spec.prediction else list(spec.response)


def default_settings(spec: Spec) -> dict[str, float]:
    has_design = any(column.structure == "design" for column in spec.data)
    return {**spec.constants, **({"intercept": True} if has_design else {})}
