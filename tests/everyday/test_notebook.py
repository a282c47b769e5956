import json
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot
from statsmodels.formula.api import logit

NOTEBOOK = Path(__file__).parents[2] / "examples" / "coins_to_classifiers.ipynb"


def test_the_example_notebook_runs(capsys):
    matplotlib.use("agg")
    names = {}
    for cell in json.loads(NOTEBOOK.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert len(pyplot.get_fignums()) == 3
    pyplot.close("all")
    assert names["coin_fit"].params["p"] == pytest.approx(0.8)
    assert names["lda_fit"].aic < names["pooled_fit"].aic
    rows = names["two_species"].eval("y = 1 * (species == 'virginica')")
    peer = logit("y ~ petal_length + petal_width", rows).fit(disp=0)
    assert names["logit_fit"].loglik == pytest.approx(peer.llf)
    assert "separate" in capsys.readouterr().out
