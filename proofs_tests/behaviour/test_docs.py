"""Every example in the README and the manual runs, and every relative link leads somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
OPTIONAL = (
    r"need matplotlib|needs (Dask|igraph)|No module named '(matplotlib|distributed|networkx|pandas|cupy|torch\w*)'"
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_examples(page):
    """Run the `python` blocks, which share their variables, and the `$ ` lines of `console` blocks, in order."""
    text, variables = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        code = re.sub(f"(?m)^{block[1]}", "", block[3])
        if block[2] == "python":
            exec(compile("\n" * text.count("\n", 0, block.start(3)) + code, page, "exec"), variables)
        elif block[2] == "console":
            for command in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", code):
                done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
                assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def broken_links(page):
    def prose(path):
        return FENCE.sub("", path.read_text("utf-8"))

    def anchors(path):
        titles = re.findall(r"(?m)^#+ (.*)", prose(path))
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

    for link in re.findall(r"(?:\]\(|\bsrc=\")(?!\w+:)([^)\" ]+)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            yield link


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """Work in an empty folder, where `magnet-ref` and `python` are this interpreter's and nothing is downloaded."""
    for name in ("bin", "data", "here"):
        (tmp_path / name).mkdir()
    for name, arguments in [("magnet-ref", "-m magnet_ref"), ("python", "")]:
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("MAGNET_REF_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.chdir(tmp_path / "here")


@each_page
def test_examples_run(page, empty_folder):
    try:
        run_examples(page)
    except (ImportError, AssertionError) as error:
        if missing := re.search(OPTIONAL, str(error)):
            pytest.skip(missing[0])
        raise


@each_page
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_faults_in_a_page_are_noticed(empty_folder):
    page = Path("page.md")
    page.write_text(
        "# A `b`\n[a](#a-b) [b](page.md#c) ![c](gone.png)\n```console\n$ true\n$ true && \\\n  exit 3\n```\n"
    )
    assert list(broken_links(page)) == ["page.md#c", "gone.png"]
    with pytest.raises(AssertionError, match="exit 3"):
        run_examples(page)
    page.write_text("```python\nx = 0\n```\n```py\nnot run\n```\n- item\n  ```python\n  1 / x\n  ```\n")
    with pytest.raises(ZeroDivisionError):
        run_examples(page)
