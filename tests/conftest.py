import os
from pathlib import Path

import pytest

# The tests run in parallel on small inputs, where BLAS threads only compete with one another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--reference", type=Path, help="a folder with cases/ and notes/")


@pytest.fixture(scope="session")
def reference(request):
    """The folder of other people's data, which is not part of this repository."""
    folder = request.config.getoption("--reference")
    if folder is None:
        pytest.skip("needs --reference")
    return folder
