"""Pictures of a fit, chosen by what the model says of its data."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np

from derive.adapters.optional import require
from derive.adapters.plots.classes import draw_classifier
from derive.adapters.plots.distributions import draw_distribution, draw_points, draw_survival
from derive.adapters.plots.likelihood import draw_profiles, draw_trace
from derive.adapters.plots.residuals import draw_residuals
from derive.adapters.plots.sample import Sample
from derive.files import GENERATED_MARK
from derive.runtime.atomic import write_atomically
from derive.runtime.inference.fit import Fit

_FORMATS = (".png", ".svg", ".pdf")
# Each draws and returns a figure, or returns None for a model that it does not suit.
_OF_THE_DATA = {
    "regions": draw_classifier,
    "density": draw_distribution,
    "points": draw_points,
    "survival": draw_survival,
    "residuals": draw_residuals,
}
_NEEDS = {
    "regions": "a classifier",
    "density": "a model of one column",
    "points": "a joint density of several columns",
    "survival": "a time and a censoring flag, with no covariates",
    "residuals": "a density of one uncensored response, given covariates",
}


def plot(fit: Fit, kind: str = "auto", **options: Any) -> Any:
    require("matplotlib", "plot")
    kinds = ["auto", *_OF_THE_DATA, "profile", "trace"]
    if kind not in kinds:
        raise ValueError(f"kind is one of {', '.join(kinds)}, not {kind!r}.")
    with np.errstate(all="ignore"):
        if kind == "trace":
            return draw_trace(fit, **options)
        if kind == "profile":
            return draw_profiles(fit, **options)
        data, columns = options.pop("data", None), options.pop("columns", None)
        if options:
            raise TypeError(f"plot() got an unexpected keyword argument {next(iter(options))!r}")
        sample = Sample(fit, fit.dataset(data), columns)
        for name, draw in _OF_THE_DATA.items():
            if kind in (name, "auto") and (figure := draw(sample)):
                return figure
        if kind == "auto":
            return draw_profiles(fit, data=data)
    raise ValueError(
        f"A plot of kind {kind!r} does not suit {fit.model}: "
        f"it needs {_NEEDS[kind]}. Leave the kind out."
    )


def check_image_path(path: Path) -> None:
    require("matplotlib", "plot")
    if path.suffix.lower() not in _FORMATS:
        raise OSError(f"{path} needs one of the endings {', '.join(_FORMATS)}.")
    if path.exists() and path.stat().st_size and GENERATED_MARK.encode() not in path.read_bytes():
        raise FileExistsError(f"{path} exists and derive did not draw it. Choose another name.")


def save_figure(fit: Fit, path: Path) -> None:
    require("matplotlib", "plot").use("agg")
    figure, image = plot(fit), io.BytesIO()
    figure.savefig(image, format=path.suffix[1:], dpi=150, metadata={"Creator": GENERATED_MARK})
    require("matplotlib.pyplot", "plot").close(figure)
    write_atomically(path, image.getvalue())
