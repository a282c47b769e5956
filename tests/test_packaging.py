"""The wheel holds all that the product needs, and nothing beside `derive`."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = {"derive": "derive", "generated": "derive/generated", "templates": "derive/templates"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder into which a freshly built wheel was unpacked."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


def test_the_wheel_has_every_file(installed):
    assert {path.name.split("_")[0] for path in installed.iterdir()} == {"derive"}
    missing = [
        path
        for folder, target in FOLDERS.items()
        for path in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in path.parts
        and not (installed / target / path.relative_to(ROOT / folder)).exists()
    ]
    assert missing == []


def test_the_wheel_works_outside_the_checkout(installed, tmp_path):
    def run(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(installed)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8")

    assert "score" in run("-m", "derive", "show", "normal").lower()
    run("-m", "derive", "build", "normal", "-o", ".")
    assert run("-c", "import normal; print(normal.fit([1, 3]).params['mu'])") == "2.0\n"
    script = (
        "import sys; from derive.generated import lda\n"
        "print(lda.__file__, {'sympy', 'jinja2', 'scipy'} & set(sys.modules))"
    )
    assert run("-c", script) == f"{installed / 'derive' / 'generated' / 'lda.py'} set()\n"
