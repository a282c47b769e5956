"""What a field case states, and how a fit is held against its reference."""

import importlib
import inspect
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
REFERENCES = FOLDER / "references.json"


@dataclass
class Case:
    """A likelihood typed twice: in SymPy for `derive`, and in NumPy or SciPy for the reference.

    The functions take the data columns and then the parameters, by position in declared order.
    """

    model: partial  # Of Model, lacking only the name.
    sample: list
    truth: list = field(default_factory=list)  # The values simulated from; never given to derive.
    density: Callable | None = None  # Log-density of each row.
    penalty: Callable | None = None  # Log-prior, of the parameters alone.
    closed: str = ""  # The parameters that have a textbook closed form.
    formula: Callable | None = None  # The estimates from the data, in place of a search.
    errors: Callable | None = None  # Their standard errors, in place of differences.
    regular: bool = True  # False at an edge or a kink, where standard errors do not apply.
    mirror: Callable | None = None  # Maps a maximum to its equal, as by swapping two components.
    ties: dict = field(default_factory=dict)  # Half-widths of flat tops, as of a change point.
    step: float = 0.04  # Of the differences, in standard errors: smaller near a kink.
    raises: str = ""
    options: dict = field(default_factory=dict)  # The keywords of fit.

    @property
    def domains(self):
        return {str(symbol): domain for symbol, domain in self.model.keywords["params"].items()}

    def loglik(self, values):
        return float(np.sum(self.density(*self.sample, *values) * self.options.get("weights", 1)))

    def objective(self, values):
        return self.loglik(values) + (self.penalty(*values) if self.penalty else 0)


def recipes():
    """Every function of the batch files that takes a generator first, by name."""
    found = {}
    for path in sorted(FOLDER.glob("batch*.py")):
        batch = importlib.import_module(f"{__package__}.{path.stem}")
        for name, value in vars(batch).items():
            if inspect.isfunction(value) and value.__code__.co_varnames[:1] == ("rng",):
                assert name not in found, f"two cases are called {name}"
                found[name] = value
    return found


def simulate(recipe, seed=0, **size):
    return recipe(np.random.default_rng([zlib.crc32(recipe.__name__.encode()), seed]), **size)


def flatten(values):
    return np.concatenate([np.ravel(value) for value in values]).astype(float)


def check_fit(case, fit, maxima):
    """Estimates to 1e-6, standard errors to 1e-5 and the log-likelihood to 1e-9."""
    estimates = flatten(fit.params[name] for name in case.domains)
    expected = min(maxima, key=lambda maximum: np.abs(maximum["params"] - estimates).sum())
    ties = flatten(
        np.full(np.shape(fit.params[name]), case.ties.get(name, 0)) for name in case.domains
    )
    tied = np.abs(estimates - expected["params"]) <= ties
    np.testing.assert_allclose(
        estimates[~tied], np.array(expected["params"])[~tied], rtol=1e-6, err_msg="estimates"
    )
    np.testing.assert_allclose(fit.loglik, expected["loglik"], rtol=1e-9, err_msg="loglik")
    if case.regular:
        stderr = flatten(fit.stderr[name] for name in case.domains)
        np.testing.assert_allclose(stderr, expected["stderr"], rtol=1e-5, err_msg="stderr")
