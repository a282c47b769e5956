"""Every Python example in the manual runs, a page at a time, and every link leads somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from derive.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(examples(page)), encoding="utf-8")
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`|\$[^$\n]*\$", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_shows_real_output(tmp_path, monkeypatch, capsys):
    readme = PAGES[0].read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(examples(PAGES[0])[0], names)
    print(names["model"].derive().text(), names["model"].source())
    Path("notes.md").write_text(re.search(r"```markdown\n(.*?)```", readme, re.S)[1])
    assert main(["check", "notes.md"]) == 1
    printed = {line.strip() for line in capsys.readouterr().out.splitlines()}
    shown = "".join(re.findall(r"^```text\n(.*?)^```", readme, re.M | re.S)).splitlines()
    assert [line for line in shown if line.strip() not in printed] == []
