"""The figures and the chart of docs/speed.md."""

from __future__ import annotations

import os
import platform
import statistics
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.costs import Cost
from benchmarks.timing import AGREEMENT, Result

PAGE = Path(__file__).parent.parent / "docs" / "speed.md"
MARK = "<!-- `python -m benchmarks --write` writes everything below. -->"
_PACKAGES = ("numpy", "scipy", "scikit-learn", "statsmodels", "glum", "lifelines", "iminuit", "jax")
_SMALL_BYTES = 100_000
HEADINGS = ("Work", "Data", "derive, ms", "Fastest peer", "Peer, ms", "Ratio", "Target", "Memory")


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:#.2g}"


def cells(result: Result) -> list[str]:
    loose = f" (within {result.gap:.0e})" if result.gap > AGREEMENT else ""
    return [
        result.name,
        result.shape,
        _digits(result.seconds * 1e3),
        result.peer + loose,
        _digits(result.peer_seconds * 1e3),
        _digits(result.ratio),
        f"{result.target:g}",
        f"{result.memory:.2f}" if result.input_bytes > _SMALL_BYTES else "",
    ]


def headline(results: Sequence[Result]) -> str:
    ratios = [result.ratio for result in results]
    met = sum(result.ratio >= result.target for result in results)
    return (
        f"Over {len(ratios)} rows the geometric mean is {statistics.geometric_mean(ratios):.1f} "
        f"and the median {statistics.median(ratios):.1f}. {met} are at their targets, and a peer "
        f"is faster in {sum(ratio < 1 for ratio in ratios)}."
    )


def hardware() -> str:
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    blas = next(found for found in threadpool_info() if found["user_api"] == "blas")
    return (
        f"{os.cpu_count()} cores of {next(names, platform.machine())}, {platform.system()}, "
        f"Python {platform.python_version()}, {blas['internal_api']} {blas['version']} with "
        f"{blas.get('architecture', 'its default')} kernels and {blas['num_threads']} threads"
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def write_page(results: Sequence[Result], costs: Sequence[Cost]) -> None:
    short = sorted((r for r in results if r.ratio < max(r.target, 1)), key=lambda r: r.ratio)
    sections = [
        PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK,
        "## Results",
        headline(results),
        f"Measured on {hardware()}; {', '.join(f'{p} {version(p)}' for p in _PACKAGES)}.",
        "![The ratio for each row of the benchmark](speed.svg)",
        "## Where a peer wins or a target is missed",
        _table(HEADINGS, map(cells, short)) if short else "Nowhere.",
        "## The other rows",
        _table(HEADINGS, (cells(result) for result in results if result not in short)),
        "## Growth, memory, import and compile",
        _table(
            ("Cost", "Ratio", "Limit", "Measured"),
            ((c.what, _digits(c.figure), f"{c.limit:g}", c.detail) for c in costs),
        ),
    ]
    PAGE.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    _draw(results, PAGE.with_suffix(".svg"))


def _draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names = sorted(
        {result.name: None for result in results},
        key=lambda name: statistics.geometric_mean(r.ratio for r in results if r.name == name),
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 8}):
        figure = Figure(figsize=(7.5, 1 + 0.16 * len(names)), layout="constrained")
        axes = figure.subplots()
        for is_small, label, marker in ((True, "small input", "o"), (False, "large input", "s")):
            own = [r for r in results if (r.input_bytes <= _SMALL_BYTES) == is_small]
            places = [names.index(result.name) for result in own]
            axes.scatter([r.ratio for r in own], places, 14, marker=marker, label=label, zorder=2)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", xlabel="the fastest peer's time ÷ ours", ylim=(-1, len(names)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_yticks(range(len(names)), names)
        axes.grid(color="0.92")
        axes.legend(loc="lower right")
        figure.savefig(path, metadata={"Date": None})
