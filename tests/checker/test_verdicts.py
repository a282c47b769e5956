"""What each verdict means, and what the report says with it."""

import pytest
from sympy import exp, symbols

from derive import Model, Positive
from derive.checker import check_text

POISSON = r"$$\ell(\lambda) = \sum_{i=1}^n (x_i\log\lambda - \lambda - \log x_i!)$$" + "\n"


def verdicts(text, model=None):
    return [str(step.verdict) for step in check_text(text, model).steps]


@pytest.mark.parametrize(
    ("side", "verdict"),
    [
        (r"n\bar x\log\lambda - n\lambda", "right"),
        (r"n\bar x\log\lambda - n\lambda + C", "right"),
        (r"n\bar x\log\lambda - n\lambda - \sum_i \log x_i!", "right"),
        (r"n\bar x\log\lambda - n\lambda - \sum_i \log x_i^2 - 1", "wrong"),
        (r"n\bar x\log\lambda - n\lambda - 2\sum_i \log x_i!", "wrong"),
        (r"n\bar x\log\lambda - \lambda + C", "wrong"),
        (r"n\bar x\log\lambda - n\lambda + \lambda\omega", "unread"),
        (r"\int_0^1 \lambda", "unread"),
        (r"\sum_{i=1}^n (x\log\lambda - \lambda)", "slip"),
    ],
)
def test_a_constant_may_be_dropped_but_not_miswritten(side, verdict):
    assert verdicts(POISSON + f"$$= {side}$$", "poisson") == ["right", verdict]


def test_a_slip_that_the_next_line_inherits_is_wrong():
    text = r"""$$\ell(\lambda) = \sum_{i=1}^n (x_1\log\lambda - \lambda)$$
    $$\ell'(\lambda) = n x_1/\lambda - n$$"""
    assert verdicts(text, "poisson") == ["wrong", "follows"]


def test_a_second_mistake_does_not_follow_from_the_first():
    text = POISSON + "$$\\ell'(\\lambda) = \\bar x/\\lambda - n$$\n$$\\hat\\lambda = 3\\bar x$$"
    assert verdicts(text, "poisson") == ["right", "wrong", "wrong"]


def test_the_counterexample_can_be_redone_by_hand():
    step = check_text(POISSON + r"$$\hat\lambda = \sum_i x_i/(n-1)$$", "poisson").steps[-1]
    rows = [float(x) for x in step.counterexample.values["x"].strip("()").split(",")]
    assert float(step.counterexample.written) == pytest.approx(sum(rows) / (len(rows) - 1), 1e-4)
    assert float(step.counterexample.expected) == pytest.approx(sum(rows) / len(rows), 1e-4)
    assert step.cause == "n - 1 for n"


@pytest.mark.parametrize("side", [r"\theta^3 - N\bar y", r"\frac{N\bar y}{\theta} + N"])
def test_the_correction_is_right_and_in_the_writers_symbols(side):
    start = r"$$l(\theta) = \sum_{i=1}^N (y_i\ln\theta - \theta)$$" + "\n"
    step = check_text(start + rf"$$l'(\theta) = {side}$$", "poisson").steps[-1]
    assert r"\theta" in step.correction and "N" in step.correction
    assert verdicts(f"{start}$${step.correction}$$", "poisson") == ["right", "right"]


def test_a_users_own_model():
    x, s = symbols("x s")
    density = x / s**2 * exp(-(x**2) / (2 * s**2))
    model = Model("rayleigh", pdf=density, data={x: Positive}, params={s: Positive})
    text = r"""$$\ell(\sigma) = -2n\log\sigma - \sum_i \frac{r_i^2}{2\sigma^2} + \text{const}$$
    $$\hat\sigma^2 = \frac{1}{2n}\sum_i r_i^2$$
    $$\hat\sigma = \frac{1}{2n}\sum_i r_i$$"""
    assert verdicts(text, model) == ["right", "right", "wrong"]


def test_a_comment_sets_the_model_of_a_section():
    estimate = "$$\\hat\\lambda = \\bar x$$\n"
    report = check_text(f"<!-- model: poisson -->\n{estimate}% model: exponential\n{estimate}")
    assert [part.model for part in report.parts] == ["poisson", "exponential"]
    assert report.first_wrong_line == 4


def test_one_file_may_cover_several_models():
    second = r"$$\ell(p) = \sum_{i=1}^n (x_i\log p + (1-x_i)\log(1-p))$$"
    report = check_text(f"# First\n{POISSON}# Second\n{second}")
    assert [part.model for part in report.parts] == ["poisson", "bernoulli"]
    assert report


def test_a_comment_that_names_no_shipped_model_is_reported():
    (part,) = check_text("<!-- model: poison -->\n" + POISSON).parts
    assert part.model == "poisson" and "poison is no shipped model" in part.basis


def test_one_parameters_condition_does_not_excuse_anothers_estimate():
    text = r"""$$\ell = -n\log\sigma - \sum_i (x_i-\mu)^2/(2\sigma^2)$$
    $$\sum_i (x_i-\mu)/\sigma^2 = 0$$
    $$\hat\sigma^2 = \sum_i (x_i-\hat\mu)^2$$"""
    assert verdicts(text, "normal") == ["right", "right", "wrong"]


@pytest.mark.parametrize(("estimate", "first"), [(r"\bar x", "right"), (r"n\bar x", "wrong")])
def test_later_lines_show_how_far_a_sum_was_meant_to_reach(estimate, first):
    start = r"$$\ell = \sum_{i=1}^n x_i\log\lambda - \lambda$$"
    assert verdicts(f"{start}\n$$\\hat\\lambda = {estimate}$$", "poisson")[0] == first


@pytest.mark.parametrize(
    ("power", "verdict"), [("-a-1", "right"), ("-a", "right"), ("-a+1", "wrong")]
)
def test_a_constant_in_an_exponent_is_held_to_the_same_rule(power, verdict):
    assert verdicts(rf"$$L(a, m) = \prod_i a m^a x_i^{{{power}}}$$", "pareto") == [verdict]
