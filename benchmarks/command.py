"""`derive fit` on a CSV file, against a script of pandas and a peer: python -m benchmarks.command

Each side is a whole process, start-up included, and its time is the best of five turns.
"""

from __future__ import annotations

import compileall
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, TURNS = 1_000_000, 5
# For each model: the parameter to compare, and a peer's script that leaves it in `found`.
PEERS = {
    "gamma": ("shape", "from scipy import stats; found = stats.gamma.fit(d.x, floc=0)[0]"),
    "linear_regression": (
        "beta",
        "import numpy as np; X = np.column_stack([np.ones(len(d)), d.iloc[:, :-1]]);"
        "found = np.linalg.lstsq(X, d.y)[0]",
    ),
    "logistic_regression": (
        "beta",
        "from sklearn.linear_model import LogisticRegression as L;"
        "m = L(C=1e300, solver='newton-cholesky', tol=1e-8).fit(d.iloc[:, :-1], d.y);"
        "found = [*m.intercept_, *m.coef_[0]]",
    ),
    "lda": (
        "mu",
        "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as L;"
        "found = L(solver='lsqr').fit(d.iloc[:, :-1], d.y).means_",
    ),
}


def table_for(model: str) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    if model == "gamma":
        return pd.DataFrame({"x": rng.gamma(2, 3, ROWS)})
    X = pd.DataFrame(rng.normal(size=(ROWS, 5)).round(6), columns=list("abcde"))
    score = X.sum(axis=1) / 2 + rng.logistic(size=ROWS)
    responses = {
        "linear_regression": score.round(6),
        "logistic_regression": (score > 0).astype(int),
        "lda": pd.qcut(score, 3, ["low", "middle", "high"]),
    }
    return X.assign(y=responses[model])


def timed(*arguments: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *arguments], text=True)
    return time.perf_counter() - start, output


def main() -> None:
    for package in ("derive", "generated"):  # as installing does, and has done for the peers
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    print("| Model | `derive fit` | pandas and peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for model, (param, peer) in PEERS.items():
            table_for(model).to_csv(path, index=False)
            script = (
                f"import sys, numpy, pandas; d = pandas.read_csv(sys.argv[1]); {peer};"
                "print(numpy.ravel(found).tolist())"
            )
            sides = [("-m", "derive", "fit", model, str(path), "--json"), ("-c", script, str(path))]
            turns = [[timed(*side) for side in sides] for _ in range(TURNS)]
            (ours, fit), (theirs, found) = map(min, zip(*turns, strict=True))
            estimate = np.ravel(json.loads(fit)["params"][param])
            np.testing.assert_allclose(estimate, json.loads(found), atol=1e-6)
            print(f"| `{model}` | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
