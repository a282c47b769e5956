import ast
import collections
import functools
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

from derive import Design, Model, ModelError, Positive, Real
from derive.emit.bundle import runtime_functions, runtime_names
from derive.loading import load_model

BUILT = ["normal", "gamma", "lda", "logistic_regression", "gaussian_mixture", "pareto"]

ISOLATED = """
import importlib.util, sys
for name in {blocked}:
    sys.modules[name] = None
import numpy as np

def load(name):
    spec = importlib.util.spec_from_file_location(name, name + ".py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert name not in sys.modules
    return module

rng = np.random.default_rng(0)
x, X, y = rng.gamma(2, 1, 60), rng.normal(size=(60, 2)), np.arange(60) % 2
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standalone")
    for name in BUILT:
        (folder / f"{name}.py").write_text(load_model(name).source(), encoding="utf-8")
    return folder


@functools.cache
def run_file(path):
    namespace = {"__name__": "unlisted"}
    exec(path.read_text(encoding="utf-8"), namespace)
    return namespace


def run_isolated(folder, blocked, code):
    script = ISOLATED.format(blocked=("derive", "sympy", "jinja2", "mpmath", *blocked)) + code
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def ruff(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "ruff", *map(str, arguments), "--no-cache"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_runtime_names_are_unique():
    assert [name for name, count in collections.Counter(runtime_names()).items() if count > 1] == []


def test_the_runtime_leaves_the_names_of_a_module_free():
    own = load_model("lda").compile()
    defined = {n for n, f in vars(own).items() if getattr(f, "__module__", "") == own.__name__}
    assert {"fit", "estimator", "statistics"} <= defined
    assert (defined | {"responsibilities"}).isdisjoint([*runtime_names(), *runtime_functions()])


def test_fits_without_derive_sympy_or_scipy(folder):
    code = """
fit = load("normal").fit(x)
assert np.allclose([fit.params["mu"], fit.params["sigma2"]], [x.mean(), x.var()])
assert "sigma2" in fit.summary() and fit.conf_int()["mu"][0] < x.mean()
assert np.allclose(load("normal").fit_groups(x, by=y).params["mu"], [x[::2].mean(), x[1::2].mean()])
assert load("lda").fit(X + 9 * y[:, None], y).predict([[9, 9]]) == [1]
assert load("pareto").fit(x).params["xm"] == x.min()
assert load("gaussian_mixture").fit(X[:, 0] + 9 * y).params["mu"][1] > 8
assert load("logistic_regression").fit(X, y).status == "maximum"
"""
    run_isolated(folder, ["scipy"], code)


def test_holds_only_what_the_model_can_reach(folder):
    texts = {name: (folder / f"{name}.py").read_text(encoding="utf-8") for name in BUILT}
    for piece, users in [
        ("def em_starts", ["gaussian_mixture"]),
        ("def climb_with_corners", ["pareto"]),
        ("def _basis", ["logistic_regression"]),
        ("def relative_distances", ["lda"]),
        ("def trigamma", ["gamma"]),
    ]:
        assert [name for name, text in texts.items() if piece in text] == users


@pytest.mark.parametrize("method", ["auto", "newton"])
@pytest.mark.parametrize("name", BUILT)
def test_agrees_with_the_module_that_shares_the_runtime(folder, name, method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 2)) + 1e4, np.arange(80) % 2
    data = [X, y] if name in ("lda", "logistic_regression") else [rng.gamma(2, 1, 80) + 9 * y]
    found = run_file(folder / f"{name}.py")["fit"](*data, method=method)
    expected = load_model(name).compile().fit(*data, method=method)
    assert str(found.summary()) == str(expected.summary())


def test_special_functions_come_from_scipy(folder):
    code = """
from scipy import stats
assert np.isclose(load("gamma").fit(x).params["shape"], stats.gamma.fit(x, floc=0)[0])
"""
    run_isolated(folder, [], code)


@pytest.mark.parametrize("name", BUILT)
def test_imports_only_the_standard_library_numpy_and_scipy(folder, name):
    nodes = list(ast.walk(ast.parse((folder / f"{name}.py").read_text(encoding="utf-8"))))
    modules = [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    outside = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    assert outside <= {"numpy", "scipy"}


def test_is_clean_under_ruff(folder):
    ruff("check", "--isolated", "--line-length=100", "--select=B,C4,E,F,I,RET,SIM,UP,W", folder)
    ruff("format", "--isolated", "--line-length=100", "--diff", folder)


AWKWARD = [
    ("lambda", "class", "None"),
    ("β", "µ", "σ²"),
    ("weights", "start", "data"),
    ("missing", "params", "by"),
    ("np", "n", "fit"),
    ("rows", "block", "stats"),
    ("sums", "row_sums", "estimator"),
    ("Array", "residual", "Estimator"),
    ("λ", "lambda", "lambda_"),
    ("日本", "語", "1st"),
    ('a"""\nraise SystemExit\n"""', "it's\\", "{{ x }}\r# \x00"),
]


@pytest.mark.parametrize("names", AWKWARD, ids=ascii)
def test_any_names_work(names):
    data, param, constant = names
    x, mu, sd = map(sp.Symbol, names)
    model = Model(
        data,
        logpdf=-((x - mu) ** 2) / (2 * sd**2) - sp.log(2 * sp.pi * sd**2) / 2,
        data={x: Real},
        params={mu: Real},
        constants={sd: 1},
        description=" ".join(names) + '"""\nraise SystemExit\n\\',
    )
    modules = [vars(model.compile())]
    if names in AWKWARD[-4::3]:
        modules.append({"__name__": "unlisted"})
        exec(model.source(), modules[-1])
    for module in modules:
        named = {data: [1.0, 2.0, 3.0, 6.0], constant: 4}
        fit = module["fit"](**named)
        assert (fit.params[param], fit.stderr[param]) == pytest.approx((3, 2))
        assert module["gradient"]({param: 2.0}, **named) == pytest.approx([4 / 16])
        assert module["fit"]([1.0, 5.0], weights=[3, 1]).params[param] == pytest.approx(2)


def test_a_keyword_that_python_normalises_is_found():
    x, rate = sp.symbols("\N{MICRO SIGN} rate")
    model = Model("m", logpdf=sp.log(rate) - rate * x, data={x: Positive}, params={rate: Positive})
    assert model.compile().fit(μ=np.array([1.0, 3.0])).params["rate"] == 0.5


def test_a_constant_cannot_take_the_place_of_the_intercept_option():
    j = sp.Idx("j", sp.Symbol("d", integer=True))
    X, beta = sp.symbols("X beta", cls=sp.IndexedBase)
    y, shift = sp.symbols("y intercept")
    with pytest.raises(ModelError, match="intercept"):
        Model(
            "m",
            logpdf=-((y - shift - sp.Sum(X[j] * beta[j], j)) ** 2),
            data={X: Design, y: Real},
            params={beta: Real},
            constants={shift: 0},
        ).source()
