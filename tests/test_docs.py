"""Every `python` and `sh` block of the docs runs as written, and every link leads somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")


def examples(page):
    return [m for m in BLOCK.finditer(page.read_text("utf-8")) if m[1] in ("python", "sh")]


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


@pytest.mark.pretrained
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for block in examples(page):
        if block[1] == "python":
            lines_above = block.string.count("\n", 0, block.start(2))
            exec(compile("\n" * lines_above + block[2], page, "exec"), names)
        else:
            command = ["bash", "-euo", "pipefail", "-c", block[2]]
            done = subprocess.run(command, input="", capture_output=True, text=True, timeout=900)
            assert done.returncode == 0, f"{block[2]}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in LINK.findall(prose(PAGES[0]))}
    assert [page.name for page in PAGES[1:] if page not in linked] == []
