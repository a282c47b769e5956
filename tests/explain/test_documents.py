"""What a derivation says."""

import re

import pytest

from tests.explain.own_models import MODELS

STEPS = {
    "bernoulli": ["p̂ = (1/n) ∑ᵢ xᵢ = x̄", "= −n/(p̂ (1 − p̂)) < 0", "the maximum is global"],
    "binomial": ["C(trialsᵢ, xᵢ)", "p̂ = (∑ᵢ xᵢ) / (∑ᵢ trialsᵢ)"],
    "normal": ["through ∑ᵢ xᵢ and ∑ᵢ xᵢ²", "σ̂² = (1/n) ∑ᵢ (xᵢ − μ̂)²", "ℐ(σ², σ²) = n/(2σ⁴)"],
    "isotropic_gaussian": ["∑ᵢ ‖xᵢ − μ̂‖²"],
    "lda": ["tr(Σ⁻¹S)", "Σ⁻¹SΣ⁻¹", "= nₖ/n", "Bayes' rule", "(xᵢ − μₖ)ᵀΣ⁻¹(xᵢ − μₖ)"],
    "linear_regression": ["XᵀXβ = Xᵀy", "β̂ = (XᵀX)⁻¹Xᵀy", "‖y − Xβ̂‖²", "(XᵀX + ridge D)⁻¹"],
    "logistic_regression": ["= Xᵀ(y − p)", "= −XᵀWX", "β ← β + (XᵀWX)⁻¹ Xᵀ(y − p)"],
    "gamma": ["= shape/x̄", "No closed form was found for shape", "ℓₚ(shape) ="],
    "weibull": ["((1/n) ∑ᵢ xᵢ^shape)^(1/shape)"],
    "pareto": ["minᵢ xᵢ", "edge of the support"],
    "poisson_mixture": ["E step", "weightₖ ← (1/n) ∑ᵢ rᵢₖ"],
    "mean_equals_variance": ["is rejected: it lies below the domain"],
    "coin_with_prior": ["N independent rows", "p̂ = (∑ᵢ kᵢ + a − 1) / (∑ᵢ nᵢ + a + b − 2)"],
    "straight_line": ["b̂ = (∑ᵢ (xᵢ − x̄) (yᵢ − ȳ)) / (∑ᵢ (xᵢ − x̄)²)"],
    "precision": ["tr(ΩS)"],
    "hardy_weinberg": ["n₀ = ∑ᵢ [xᵢ = 0]", "p̂ = (n₁ + 2n₀) / (2n)"],
    "gev": ["uᵢ = 1 + ξ (xᵢ − loc) / scale"],
    "lines_by_site": ["∑[i: siteᵢ = k] zᵢzᵢᵀ"],
    "bivariate_normal": ["solve only together"],
}


@pytest.mark.parametrize("name", STEPS)
def test_the_steps_are_in_textbook_notation(derived, name):
    text = " ".join(derived(name).text().split())
    for step in STEPS[name]:
        assert step in text


def test_sections_come_in_order_with_no_trace_of_the_compiler(derivation):
    text = derivation.markdown()
    titles = re.findall(r"^## \d+\. (.*)", text, re.MULTILINE)
    assert titles[:3] == ["Model", "Likelihood", "Log-likelihood"]
    assert titles.index("Score") < titles.index("Second-order check")
    assert not re.search(r"(?i)\d{6}|softplus|expit|row_|slope|responsibility|none exists", text)


def test_global_is_said_only_with_a_proof(derivation):
    text = derivation.markdown()
    claims = "the maximum is global" in text or "finds is the global one" in text
    assert claims == derivation.narrator.plan.is_global
    assert claims != ("Nothing here proves" in text)


@pytest.mark.parametrize("name", ["lda", "linear_regression", "logistic_regression"])
def test_a_penalty_that_is_off_comes_last(derived, name):
    steps, penalty = derived(name).markdown().split("With the penalty")
    assert "ridge" in penalty
    assert "ridge" not in steps[steps.index("## 2.") :]


def test_the_text_and_the_code_do_not_depend_on_which_came_first():
    first, second = MODELS["michaelis_menten"](), MODELS["michaelis_menten"]()
    text, code = first.derive().markdown(), first.source()
    assert (second.source(), second.derive().markdown()) == (code, text)


def test_a_notebook_gets_typeset_steps(derived):
    fragment = derived("normal")._repr_html_()
    assert fragment.startswith("<article") and "<mfrac>" in fragment
    assert repr(derived("bernoulli")) == "<Derivation of bernoulli: p̂ = x̄>"
