"""Formulas as the comments of generated code have them."""

import pytest

from derive.algebra.notation import Notation
from derive.algebra.symbols import Symbols


@pytest.mark.parametrize(
    ("name", "param", "formula"),
    [
        ("logistic_regression", "beta", "∂ℓ/∂β = ∑ᵢ (yᵢ − expit(xᵢᵀβ)) xᵢ"),
        ("linear_regression", "beta", "∂ℓ/∂β = (1/σ²) Xᵀ(y − Xβ)"),
        ("multivariate_normal", "mu", "∂ℓ/∂μ = Σ⁻¹ ∑ᵢ (xᵢ − μ)"),
        ("dirichlet", "alpha", "∂ℓ/∂αⱼ = ∑ᵢ log xᵢⱼ + n ψ(∑ₗ αₗ) − n ψ(αⱼ)"),
    ],
)
def test_a_derivative_is_a_matrix_formula_where_it_has_one(derived, name, param, formula):
    plan = derived(name).plan
    (unknown,) = (u for u in plan.likelihood.gradient if u.tensor.name == param)
    notation = Notation(plan.problem.graph)
    assert notation.derivative([unknown], plan.likelihood.gradient[unknown]).text == formula


@pytest.mark.parametrize(
    ("name", "term"), [("gamma", "(shape − 1) ∑ᵢ log xᵢ"), ("qda", "∑ₖ nₖ log det Σ[k]")]
)
def test_a_sum_comes_last_and_is_never_taken_for_the_matrix(derived, name, term):
    plan = derived(name).plan
    assert term in Notation(plan.problem.graph).text(plan.likelihood.value)


@pytest.mark.parametrize(
    ("name", "text", "latex"),
    [
        ("sigma2", "σ²", r"\sigma^2"),
        ("beta0", "β₀", r"\beta_0"),
        ("lambda_", "λ", r"\lambda"),
        ("V_max", "V_max", r"V_{\mathrm{max}}"),
        ("log_rate", "log_rate", r"\mathrm{log\_rate}"),
        ("class", "class", r"\mathrm{class}"),
    ],
)
def test_names(name, text, latex):
    symbol = Symbols().name(name)
    assert (symbol.text, symbol.latex) == (text, latex)


def test_two_names_never_share_a_symbol():
    names = [
        "beta",
        "β",
        "sigma",
        "sigma2",
        "x1",
        "x_1",
        "lambda",
        "lambda_",
        "lamda",
        "mu_a",
        "μ_a",
    ]
    symbols = Symbols()
    symbols.declare(names)
    assert len({symbols.name(name).latex for name in names}) == len(names)
