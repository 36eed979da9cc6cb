"""Every public name is documented, every package is shipped, and no two classes share a name."""

import ast
import inspect
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import magnet_ref as mr

ROOT = Path(__file__).parents[2]
SOURCES = [path for top in ("magnet_ref", "backends") for path in (ROOT / top).rglob("*.py")]
MODULES = [mr, mr.nn, mr.crosscheck, mr.datasets, mr.files, mr.metrics, mr.plot, mr.pygsd]
PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in MODULES
    for name in getattr(module, "__all__", [])
    if inspect.isfunction(value := getattr(module, name)) or inspect.isclass(value)
}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_public_module_lists_its_names_and_the_reference_page_has_them(module):
    listed = set(
        re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", (ROOT / "docs/reference.md").read_text("utf-8"))))
    )
    assert set(module.__all__) <= listed


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_own_docstring(name):
    assert len(PUBLIC[name].__doc__.split()) > 4


@pytest.mark.parametrize("name", [*FUNCTIONS, "magnet_ref.NodeClassifier", "magnet_ref.LinkPredictor"])
def test_a_docstring_names_every_parameter_and_has_an_example(name):
    described, prompt, _ = inspect.getdoc(PUBLIC[name]).partition(">>>")
    assert prompt
    assert set(inspect.signature(PUBLIC[name]).parameters) - set(re.findall(r"\w+", described)) == set()


def test_no_two_classes_share_a_name():
    trees = [ast.parse(path.read_text("utf-8")) for path in SOURCES]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_package_is_shipped():
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert {f"magnet_ref.{name}" if name.startswith("backends") else name for name in folders} == set(shipped)
