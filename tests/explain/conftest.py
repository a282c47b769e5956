from functools import cache
from pathlib import Path

import pytest

from derive import models
from derive.loading import load_model
from tests.explain.own_models import MODELS

FOLDER = Path(models.__file__).parent


@cache
def _derivation(name):
    """Of a model that no other test has worked on, written out as `derive build` would."""
    model = MODELS[name]() if name in MODELS else load_model(str(FOLDER / f"{name}.py"))
    derivation = model.derive()
    derivation.markdown()
    return derivation


@pytest.fixture(scope="session")
def derived():
    """The derivation of a shipped model, or of one in own_models.py, by its name."""
    return _derivation


@pytest.fixture(params=[*models.names(), *MODELS])
def derivation(request):
    return _derivation(request.param)
