"""What `derive show` writes passes the checker, and no longer does once it is mutated."""

import re

import pytest

from derive.checker import check_text
from derive.loading import load_model

# One of each kind of step.
MODELS = [
    "binomial",
    "categorical",
    "gamma",
    "isotropic_gaussian",
    "laplace",
    "linear_regression",
    "logistic_regression",
    "pareto",
    "poisson_mixture",
]
MUTATIONS = {
    "sign": (r"(?<=[^&] )- ", "+ "),
    "factor": (r"\\frac\{(?!\\partial)", r"\\frac{3 "),
    "index": (r"x_i", "x_1"),
    "power": (r"\)\^2", ")^3"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_derivation_passes(name):
    model = load_model(name)
    report = check_text(model.derive().markdown(), model)
    assert report and not any(step.verdict == "slip" for step in report.steps)
    assert sum(step.verdict == "right" for step in report.steps) >= 5


def test_the_latex_of_a_derivation_passes_without_naming_its_model():
    report = check_text(load_model("weibull").derive().latex())
    assert report and report.parts[0].model == "weibull"


@pytest.mark.parametrize("kind", MUTATIONS)
def test_a_mutation_is_caught_at_its_line(kind):
    lines = load_model("normal").derive().markdown().split("\n")
    pattern, replacement = MUTATIONS[kind]
    mutable = [
        at
        for at, line in enumerate(lines)
        if re.search(pattern, line) and re.match(r"\\frac|\\hat|&", line) and " f(" not in line
    ]
    assert mutable
    for at in mutable[:: max(1, len(mutable) // 3)]:
        mutated = [*lines[:at], re.sub(pattern, replacement, lines[at], count=1)]
        end = lines.index("```", at)
        report = check_text("\n".join(mutated + lines[at + 1 : end + 1]), "normal")
        caught = [step.line for step in report.steps if step.verdict in ("wrong", "slip")]
        assert caught[:1] == [at + 1], mutated[-1]
