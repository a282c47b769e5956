"""A classifier's decision regions, and which classes it confuses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.adapters.plots.canvas import dots, literal, mesh, panels
from derive.adapters.plots.sample import Columns, Sample
from derive.adapters.roles import is_classifier
from derive.runtime.spec import Array

Logits = Callable[[Array], Array]  # of each class, at rows of features
_MOST_NAMED = 10  # the colours then repeat


def draw_classifier(sample: Sample) -> Any:
    prediction = sample.spec.prediction
    if prediction is None or not is_classifier(sample.spec):
        return None
    given = [column for column in sample.spec.data if column.name != prediction.target]
    codes = sample.columns[prediction.target].astype(int)
    names = list(map(literal, sample.data.classes[prediction.target]))

    def logits(columns: Columns) -> Array:
        values = sample.evaluate(prediction.formula, columns)
        return values if values.ndim > 1 else np.column_stack([np.zeros(len(values)), values])

    def logits_at(points: Array) -> Array:
        return logits(sample.arguments(given, points))

    features, titles = sample.features(given)
    has_space = bool(titles) and all(column.structure != "label" for column in given)
    figure, axes = panels(1 + has_space, sample.fit.model)
    own = logits({column.name: sample.columns[column.name] for column in given})
    _confusion(axes[-1], codes, own.argmax(axis=1), sample.weights, names)
    if has_space:
        draw = _curves if len(titles) == 1 else _regions
        draw(axes[0], sample, features, titles, codes[sample.shown], logits_at)
    if has_space and len(names) <= _MOST_NAMED:
        marks = [axes[0].plot([], [], "o", color=f"C{code}")[0] for code in range(len(names))]
        axes[0].legend(marks, names, fontsize="small", ncols=1 + (len(names) > 5))
    return figure


def _confusion(
    panel: Any, codes: Array, predicted: Array, weights: Array, names: list[str]
) -> None:
    size = len(names)
    counts = np.bincount(codes * size + predicted, weights, size * size).reshape(size, size)
    panel.imshow(counts, cmap="Blues", vmin=0)
    right = counts.trace() / counts.sum()
    panel.set(title=f"{right:.1%} of the fitted rows right", xlabel="predicted", ylabel="observed")
    if size > _MOST_NAMED:
        return
    panel.set_xticks(range(size), names, rotation=90 * (len("".join(names)) > 32))
    panel.set_yticks(range(size), names)
    for (down, across), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        style = {"ha": "center", "va": "center", "size": 10 if size < 6 else 7}
        panel.text(across, down, f"{count:.0f}", color=colour, **style)


def _curves(
    panel: Any,
    sample: Sample,
    features: Array,
    titles: list[str],
    codes: Array,
    logits: Logits,
) -> None:
    grid = np.linspace(features.min(), features.max(), 300)
    values = logits(grid[:, None])
    chances = np.exp(values - values.max(axis=1, keepdims=True))
    for code, curve in enumerate(chances.T / chances.sum(axis=1)):
        own = features[codes == code, 0]
        panel.plot(grid, curve, color=f"C{code}")
        panel.plot(own, np.full(len(own), -0.05 * (code + 1)), "|", color=f"C{code}", alpha=0.5)
    panel.set(xlabel=titles[0], ylabel="probability", yticks=np.linspace(0, 1, 6))


def _regions(
    panel: Any,
    sample: Sample,
    features: Array,
    titles: list[str],
    codes: Array,
    logits: Logits,
) -> None:
    """On the plane of two columns, or else on the plane that best parts the classes."""
    origin, heading = features.mean(axis=0), "Decision regions"
    if pair := sample.chosen_pair(titles) or ([0, 1] if len(titles) == 2 else None):
        plane, points = np.eye(len(titles))[pair], features[:, pair]
        origin[pair] = 0
        labels = [titles[at] for at in pair]
        heading += ", other columns at their means" * (len(titles) > 2)
    else:
        points, plane = _discriminant_plane(features - origin, codes)
        labels, heading = ["first discriminant", "second discriminant"], f"{heading}, in a plane"
    dots(panel, *points.T, c=[f"C{code}" for code in codes], zorder=2)
    limits = panel.get_xlim(), panel.get_ylim()
    x, y = mesh(panel)
    values = np.nan_to_num(logits(origin + np.column_stack([x.ravel(), y.ravel()]) @ plane))
    for code in np.unique(values.argmax(axis=1)):
        lead = values[:, code] - np.delete(values, code, axis=1).max(axis=1, initial=-1e300)
        panel.contourf(x, y, lead.reshape(x.shape), [0, 1e308], colors=f"C{code}", alpha=0.15)
    panel.set(title=heading, xlabel=labels[0], ylabel=labels[1], xlim=limits[0], ylim=limits[1])


def _discriminant_plane(centred: Array, codes: Array) -> tuple[Array, Array]:
    """The rows' coordinates, and the two directions in which those move a row."""
    scales = np.where(centred.std(axis=0) > 0, centred.std(axis=0), 1)
    left, sizes, _ = np.linalg.svd(centred / scales, full_matrices=False)
    whitened = left[:, : max(np.sum(sizes > 1e-8 * sizes[0]), 2)] * len(codes) ** 0.5
    sums = np.array([whitened[codes == c].sum(0) / np.sum(codes == c) ** 0.5 for c in set(codes)])
    # With two classes only one direction parts them, and the widest spread supplies the other.
    spread = 1e-6 * np.diag(sizes[: whitened.shape[1]] ** 2)
    points = whitened @ np.linalg.eigh(sums.T @ sums + spread)[1][:, :-3:-1]
    return points, points.T @ centred / len(codes)
