"""What the source imports is what an installation asks for."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def imported():
    for path in (ROOT / "app.py", *(ROOT / "bertviz_core").rglob("*.py"), *(ROOT / "pages").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def named(lines):
    return {canonicalize_name(found[0]) for line in lines if (found := re.match(r"[\w.-]+", line))}


def test_both_lists_name_every_package_that_the_source_imports():
    pinned = named((ROOT / "requirements.txt").read_text().splitlines())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert pinned == named(project["dependencies"])
    optional = named((ROOT / "requirements-site.txt").read_text().splitlines())
    assert optional == named(project["optional-dependencies"]["site"])
    pinned |= optional
    modules = set(imported()) - sys.stdlib_module_names - {"bertviz_core", "pages"}
    packages = packages_distributions()
    assert "torch" in modules
    assert [module for module in modules if not named(packages.get(module, [])) & pinned] == []


def floors():
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    return {
        canonicalize_name(package.name): Version(bound.version)
        for package in wanted
        for bound in package.specifier
        if bound.operator == ">="
    }


def test_the_oldest_versions_go_together():
    """Streamlit and transformers are installed at about their floors, so what they ask of the others counts."""
    oldest = floors()
    for package in ("streamlit", "transformers", "huggingface_hub"):
        for need in map(Requirement, requires(package)):
            if (name := canonicalize_name(need.name)) in oldest and not need.marker:
                assert oldest[name] in need.specifier, f"{package} needs {need}"
    assert oldest["pyarrow"] >= Version("16")  # 14 installs beside numpy 2, and then cannot be imported
