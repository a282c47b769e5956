from functools import cache

import pytest

from derive import models
from derive.loading import load_model
from tests.explain.own_models import MODELS


@cache
def _derivation(name):
    return (MODELS[name]() if name in MODELS else load_model(name)).derive()


@pytest.fixture(scope="session")
def derived():
    """The derivation of a shipped model, or of one in own_models.py, by its name."""
    return _derivation


@pytest.fixture(params=[*models.names(), *MODELS])
def derivation(request):
    return _derivation(request.param)
