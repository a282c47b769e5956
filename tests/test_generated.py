"""The checked-in estimators and derivations are exactly what the compiler writes."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def contents(folder):
    files = (path for path in folder.iterdir() if path.is_file() and path.name != "__init__.py")
    return {path.name: path.read_text(encoding="utf-8") for path in files}


def test_a_fresh_build_gives_the_same_files(tmp_path):
    """A new process has a new hash seed. On failure, run `make derive`."""
    command = [sys.executable, "-m", "derive", "build", "--shipped", "-o", tmp_path]
    environment = {**os.environ, "PYTHONHASHSEED": "random"}
    subprocess.run(command, cwd=ROOT, env=environment, check=True, capture_output=True)
    built, kept = contents(tmp_path), contents(ROOT / "generated")
    assert sorted(built) == sorted(kept)
    for name, text in built.items():
        assert kept[name] == text, f"generated/{name} is stale"
