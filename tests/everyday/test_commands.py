"""`derive fit`, `predict`, `compare` and `new`."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

ROOT = str(Path(__file__).parents[2])


@pytest.fixture(autouse=True)
def files(derive, trial):
    trial.to_csv("trial.csv", index=False)


def start(code):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"PYTHONPATH": ROOT}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **pipes)


def command(*arguments, before="", after=""):
    return start(
        f"import sys\n{before}\nfrom derive.cli import main\n"
        f"status = main({list(arguments)})\n{after}\nsys.exit(status)"
    )


def test_the_only_choice_of_columns_needs_no_names(derive):
    iris = load_iris(as_frame=True)
    species = iris.target_names[iris.target]
    iris.data.assign(id=range(150), species=species).to_csv("iris.csv", index=False)
    fit = derive("fit", "lda", "iris.csv", "--save", "fit.json", "--json").json
    assert fit["columns"] == {"X": list(iris.data), "y": ["species"]}
    iris.data.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", sep=";", index=False)
    predicted = pd.read_csv(io.StringIO(derive("predict", "fit.json", "new.csv").out))
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(iris.data, species)
    assert list(predicted.prediction) == list(peer.predict(iris.data))
    np.testing.assert_allclose(predicted.iloc[:, -3:], peer.predict_proba(iris.data), atol=1e-9)


def test_several_choices_are_listed_even_if_one_has_a_bad_cell(derive, trial):
    trial.assign(dose=trial.dose.mask(trial.index == 3, -1)).drop(columns="y").to_csv("t.csv")
    outcome = derive("fit", "gamma", "t.csv")
    assert outcome.status == 2
    assert 'x=COLUMN, choosing from "dose" and "weight"' in outcome.err


def test_formula_fit_and_prediction(derive, trial):
    formula = "Y ~ center(Dose) + site"
    fit = derive("fit", "logistic_regression", "trial.csv", formula, "--json", "--save=f.json").json
    peer = smf.logit("y ~ center(dose) + site", trial).fit(disp=0)
    np.testing.assert_allclose(fit["params"]["beta"], peer.params.iloc[[0, 3, 1, 2]], rtol=1e-6)
    Path("new.csv").write_text("site,dose\nsouth,2\nsouth,\nsouth,4\n")
    found = derive("predict", "f.json", "new.csv", "--json", "--missing=drop").json["p_1"]
    wanted = peer.predict(pd.DataFrame({"site": "south", "dose": [2, 4]}))
    assert found == [pytest.approx(wanted[0]), None, pytest.approx(wanted[1])]
    Path("new.csv").write_text("site,dose\nsouth,2\nwest,4\n")
    assert 'row 3, column "site" holds "west"' in derive("predict", "f.json", "new.csv").err


def test_a_formula_fills_a_flag_from_yes_and_no(derive, trial):
    Path("censored.py").write_text(
        "from sympy import *\nfrom derive import Binary, Design, Model, Positive, Real\n"
        "j = Idx('j', symbols('d', integer=True, positive=True))\n"
        "(X, b), (t, seen) = symbols('X b', cls=IndexedBase), symbols('t seen')\n"
        "eta = Sum(X[j] * b[j], j)\n"
        "model = Model('censored', logpdf=seen * eta - t * exp(eta), params={b: Real},\n"
        "              data={t: Positive, seen: Binary, X: Design})"
    )
    trial.assign(y=np.where(trial.y, "Yes", "No")).to_csv("t.csv")
    fit = derive("fit", "censored.py", "t.csv", "dose + y ~ 1", "--json").json
    assert fit["params"]["b"] == [pytest.approx(np.log(trial.y.sum() / trial.dose.sum()))]


def test_an_infinite_cell_never_becomes_a_whole_number(derive):
    Path("t.csv").write_text("x,y\n1,2\ninf,4\n5,3\n2,8\n")
    assert "row 3 (y = 4, x = inf)" in derive("fit", "linear_regression", "t.csv", "y~x").err


def test_groups_equal_separate_fits(derive, trial):
    fits = derive("fit", "gamma", "trial.csv", "--by", "site", "x=dose", "--json").json
    assert fits["groups"] == ["east", "north", "south"]
    shapes = [stats.gamma.fit(part, floc=0)[0] for _, part in trial.dose.groupby(trial.site)]
    assert fits["params"]["shape"] == pytest.approx(shapes)


def test_a_refused_group_is_reported_beside_the_others(derive):
    Path("t.csv").write_text("g,x\na,1\na,3\nb,2\nb,2\n")
    outcome = derive("fit", "normal", "t.csv", "--by", "g")
    assert outcome.status == 1
    assert "2 (0.707)" in outcome.out
    assert "b: NoMaximumError" in outcome.out


def test_weights_single_values_constants_and_fixed(derive, trial):
    Path("t.csv").write_text("heads,n\n1,5\n2,0\n4,1\n")
    fit = derive("fit", "binomial", "t.csv", "trials=10", "--weights=n", "--json").json
    assert (fit["nobs"], fit["params"]["p"]) == (6, pytest.approx(9 / 60))
    words = ["y=weight", "X=dose", "ridge=0", "--no-intercept", "--fixed", "sigma2=4", "--json"]
    fit = derive("fit", "linear_regression", "trial.csv", *words).json
    slope = trial.dose @ trial.weight / (trial.dose @ trial.dose)
    assert fit["params"] == {"beta": [pytest.approx(slope)], "sigma2": 4}
    assert fit["stderr"]["sigma2"] is None
    fit = derive("fit", "gaussian_mixture", "trial.csv", "x=dose", "components=1", "--json").json
    assert fit["params"]["mu"] == [pytest.approx(trial.dose.mean())]


def test_a_row_outside_the_support_is_named(derive):
    Path("t.csv").write_text("x,trials\n1,5\n\n7,6\n")
    assert (
        "row 4 (x = 7, trials = 6) is outside the support" in derive("fit", "binomial", "t.csv").err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit gama trial.csv", "Did you mean gamma?"),
        ("fit gamma nowhere.csv", "nowhere.csv: No such file"),
        ("fit gamma .", "Is a directory"),
        ("fit gamma trial.csv z=dose", "takes x=COLUMN"),
        ("fit gamma trial.csv shape=2", "--fixed shape=2"),
        ("fit gamma trial.csv x=dose,weight", "takes one column"),
        ("fit lda trial.csv y=site ridge=much", "takes a number"),
        ("fit gamma trial.csv x=dose --level 95", "between 0 and 1"),
        ("fit gamma trial.csv x=dose --plot out.txt", ".png"),
        ("fit gamma trial.csv x=dose --save trial.csv", "left as it is"),
        ("fit gamma trial.csv x=dose --by site --save f.json", "--by"),
        ("predict trial.csv trial.csv", "not a saved fit"),
        ("compare trial.csv", "name one of"),
        ("compare trial.csv dose --models lda", "one column of numbers"),
        ("new model --like nothing", "not a shipped model"),
        ("", "usage"),
    ],
)
def test_bad_usage(derive, trial, arguments, message):
    outcome = derive(*arguments.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert pd.read_csv("trial.csv").equals(trial)


def test_predicted_text_stays_text_in_a_spreadsheet(derive):
    Path("t.csv").write_text("@x,y\n-1,=A1\n-2.5,=A1\n3,+B\n4.5,+B\n")
    derive("fit", "lda", "t.csv", "--save", "f.json")
    lines = derive("predict", "f.json", "t.csv").out.splitlines()
    assert lines[0] == "'@x,y,prediction,p_+B,p_=A1"
    assert lines[1].startswith("-1,'=A1,'=A1,")


def test_a_new_model_is_fitted_saved_and_applied(derive, trial):
    assert derive("new", "waits").status == 0
    fit = derive("fit", "waits.py", "trial.csv", "x=dose", "--json", "--save", "f.json").json
    sigma = np.sqrt(np.mean(trial.dose**2) / 2)
    assert (fit["model"], fit["params"]["sigma"]) == ("waits", pytest.approx(sigma))
    assert "--model" in derive("predict", "f.json", "trial.csv").err
    found = derive("predict", "f.json", "trial.csv", "--model", "waits.py", "--json").json
    np.testing.assert_allclose(found["log_density"], stats.rayleigh.logpdf(trial.dose, 0, sigma))
    Path("waits.py").write_text("mine")
    assert derive("new", "waits").status == 2
    assert Path("waits.py").read_text() == "mine"


def test_a_new_model_like_a_shipped_one(derive, trial):
    derive("new", "my counts", "--like", "poisson")
    fit = derive("fit", "my counts.py", "trial.csv", "x=y", "--json").json
    assert (fit["model"], fit["params"]["rate"]) == ("my counts", pytest.approx(trial.y.mean()))


@pytest.mark.parametrize("ending", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_a_plot(derive, ending):
    arguments = ["fit", "normal", "trial.csv", "x=dose", "--plot", image := Path(f"p.{ending}")]
    assert [derive(*arguments).status for _ in range(2)] == [0, 0]
    assert ending.encode() in image.read_bytes()[:200].lower()
    image.write_text("a photograph")
    assert derive(*arguments).status == 2


def test_compare_never_mixes_densities_and_probabilities(derive):
    counts = np.random.default_rng(0).negative_binomial(2, 0.2, 300) + 1
    pd.DataFrame({"n": counts}).to_csv("t.csv", index=False)
    discrete = derive("compare", "t.csv", "n", "--json").json["ranking"]
    continuous = derive("compare", "t.csv", "--continuous", "--json").json["ranking"]
    assert {r["model"] for r in discrete} == {
        *["poisson", "negative_binomial", "geometric", "poisson_mixture"]
    }
    aics = {row["model"]: row["aic"] for row in continuous}
    assert list(aics.values()) == sorted(aics.values())
    assert not aics.keys() & {"poisson", "beta", "von_mises"}
    peer = stats.gamma.logpdf(counts, *stats.gamma.fit(counts, floc=0)).sum()
    assert aics["gamma"] == pytest.approx(4 - 2 * peer)
    assert derive("compare", "t.csv", "--models", "poisson,gamma").status == 1


def test_standard_input_needs_no_compiler_and_no_pandas():
    after = "print(sorted({'sympy', 'jinja2', 'pandas'} & set(sys.modules)))"
    out, err = command("fit", "poisson", "-", after=after).communicate("k\n1\n4\n\n")
    assert ("2.5" in out, out.splitlines()[-1], err) == (True, "[]", "")


def test_a_closed_pipe_is_quiet():
    with command("fit", "poisson", "-") as process:
        process.stdout.close()
        process.stdin.write("k\n1\n4\n")
        process.stdin.close()
        assert (process.wait(), process.stderr.read()) == (141, "")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_an_interruption_is_quiet():
    Path("slow.py").write_text("import time\nprint('ready', flush=True)\ntime.sleep(60)")
    before = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with command("fit", "slow.py", "trial.csv", before=before) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "")


@pytest.mark.parametrize(
    ("package", "arguments", "extra"),
    [
        ("pyarrow", "gamma trial.csv x=dose", "files"),
        ("openpyxl", "gamma t.xlsx x=dose", "files"),
        ("matplotlib", "gamma trial.csv x=dose --plot p.png", "plot"),
        ("formulaic", "linear_regression trial.csv weight~dose", "frames"),
        ("narwhals", "linear_regression trial.csv weight~dose", "frames"),
    ],
)
def test_a_missing_package_gives_the_install_command(trial, package, arguments, extra):
    trial.to_excel("t.xlsx")
    process = command("fit", *arguments.split(), before=f"sys.modules[{package!r}] = None")
    _, err = process.communicate()
    assert process.returncode == 2
    assert f"needs {package}" in err
    assert f'pip install ".[{extra}]"' in err


def test_missing_scikit_learn_gives_the_install_command():
    _, err = start("import sys; sys.modules['sklearn'] = None; import derive.sklearn").communicate()
    assert 'pip install ".[sklearn]"' in err
