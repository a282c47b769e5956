"""Reference maxima, from each case's NumPy likelihood and nothing of the compiler's.

`python -m tests.field.reference [CASE ...]` recomputes references.json.
"""

import json
import sys

import numpy as np
from scipy import optimize, special
from sympy import Interval

from derive import NonNegative, Positive, Unit

from .case import REFERENCES, flatten, recipes, simulate

STARTS = 8


def maxima(case):
    """The case's best regular maximum and its mirror image, if it has one."""
    with np.errstate(all="ignore"):
        best = case.formula(*case.sample) if case.formula else search(case)
        equals = [best, case.mirror(*best)] if case.mirror else [best]
        return [describe(case, values) for values in equals]


def describe(case, values):
    record = {"params": flatten(values).tolist(), "loglik": case.loglik(values)}
    if case.errors:
        record["stderr"] = flatten(case.errors(*case.sample, *values)).tolist()
    elif case.regular:
        point, axes = polish(case, flatten(values))
        np.testing.assert_allclose(point, flatten(values), rtol=1e-7, err_msg="not stationary")
        record["stderr"] = np.linalg.norm(axes, axis=1).tolist()
    return record


def unflatten(case, point):
    pieces = np.split(point, np.cumsum([np.size(value) for value in case.truth])[:-1])
    return [p.reshape(np.shape(value))[()] for p, value in zip(pieces, case.truth, strict=True)]


def around_truth(domain, true, shift):
    """The value `shift` away from the true one, on a scale that cannot leave the domain."""
    if domain is Positive or domain is NonNegative:
        return true * np.exp(shift)
    bounds = Interval(0, 1) if domain is Unit else domain
    if not isinstance(bounds, Interval):
        return true + shift * np.where(true == 0, 1, np.abs(true))
    low, high = float(bounds.inf), float(bounds.sup)
    if np.isinf(high - low):
        end = low if np.isinf(high) else high
        return end + (true - end) * np.exp(shift)
    return low + (high - low) * special.expit(special.logit((true - low) / (high - low)) + shift)


def search(case):
    """Nelder-Mead from the true values and from others, each end polished by Newton's method."""

    def values(shifts):
        moves = zip(case.domains.values(), case.truth, unflatten(case, shifts), strict=True)
        return [around_truth(*move) for move in moves]

    def cost(shifts):
        height = case.objective(values(shifts))
        return -height if np.isfinite(height) else 1e300

    size = flatten(case.truth).size
    spreads = np.linspace(0, 0.8, STARTS)[:, None]
    ends = []
    for start in spreads * np.random.default_rng(0).normal(size=(STARTS, size)):
        simplex = start + 0.1 * np.eye(size + 1, size, -1)
        options = {"initial_simplex": simplex, "xatol": 1e-6, "maxfev": 600 * size}
        ends.append(optimize.minimize(cost, start, method="Nelder-Mead", options=options))
    for end in sorted(ends, key=lambda end: end.fun):
        try:
            return unflatten(case, polish(case, flatten(values(end.x)))[0])
        except np.linalg.LinAlgError:
            continue  # A degenerate corner, such as a component on a single row.
    raise ArithmeticError("no start reached a regular maximum")


def polish(case, point):
    """Newton's method in units of standard errors: the maximum, and a root of its covariance."""

    def loglik(at):
        return case.objective(unflatten(case, at))

    axes = np.diag([axis_length(loglik, point, unit) for unit in np.eye(point.size)])
    for _ in range(12):
        gradient, hessian = derivatives(loglik, point, axes, case.step)
        root = np.linalg.inv(np.linalg.cholesky(-hessian)).T
        move = root.T @ gradient
        axes = axes @ root
        point = point + axes @ move
        if np.abs(move).max() < 1e-8 and np.abs(hessian + np.eye(point.size)).max() < 1e-6:
            return point, axes
    raise np.linalg.LinAlgError("Newton's method did not settle")


def axis_length(loglik, point, unit):
    """Roughly how far one parameter can move before the log-likelihood falls by a half."""
    top, length = loglik(point), abs(point @ unit) or 1.0
    for _ in range(60):
        if 2 * top - loglik(point + length * unit) - loglik(point - length * unit) < 1:
            break
        length /= 2
    return length


def derivatives(loglik, point, axes, step):
    """Central differences along the axes at three steps, extrapolated to a step of zero."""
    gradient = hessian = 0
    for h, weight in (step, 1 / 45), (step / 2, -20 / 45), (step / 4, 64 / 45):
        moves = h * axes.T
        slopes = np.array([loglik(point + u) - loglik(point - u) for u in moves])
        bends = np.array(
            [
                [
                    (loglik(point + u + v) - loglik(point + u - v))
                    - (loglik(point - u + v) - loglik(point - u - v))
                    for u in moves
                ]
                for v in moves
            ]
        )
        gradient = gradient + weight * slopes / (2 * h)
        hessian = hessian + weight * bends / (2 * h) ** 2
    return gradient, hessian


def main(names):
    known = recipes()
    stored = json.loads(REFERENCES.read_text()) if names else {}
    for name in names or known:
        case = simulate(known[name])
        stored[name] = [] if case.raises else maxima(case)
    lines = [f"{json.dumps(name)}: {json.dumps(stored[name])}" for name in known if name in stored]
    REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
