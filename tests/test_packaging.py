"""pyproject.toml, the requirements and the imports agree."""

import ast
import importlib.metadata
import sys
import tomllib

import pytest
from helpers import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
CORE = [Requirement(line) for line in PROJECT["dependencies"]]
EXTRAS = {name: list(map(Requirement, lines)) for name, lines in PROJECT["optional-dependencies"].items()}
# Imported directly, but in whichever version the declared dependencies require. `google` is protobuf.
INDIRECT_DEPENDENCIES = {"google", "llvmlite", "srsly", "starlette"}


def read_pins(file_name):
    lines = (ROOT / file_name).read_text("utf-8").splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith(("#", "-r"))]


def select_requirements(requirements, python_version):
    return [
        item for item in requirements if not item.marker or item.marker.evaluate({"python_version": python_version})
    ]


def list_imported_modules():
    for path in [*ROOT.glob("*.py"), *ROOT.glob("zhner/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.slow
def test_every_third_party_import_is_a_declared_dependency():
    declared = {canonicalize_name(item.name) for items in (CORE, *EXTRAS.values()) for item in items}
    distributions = importlib.metadata.packages_distributions()
    modules = set(list_imported_modules()) - sys.stdlib_module_names - INDIRECT_DEPENDENCIES
    assert "numba" in modules
    undeclared = [
        name for name in modules if declared.isdisjoint(map(canonicalize_name, distributions.get(name, [name])))
    ]
    assert undeclared == []


@pytest.mark.parametrize("python_version", ["3.11", "3.14", "3.15"])
def test_every_core_dependency_has_one_pin_within_its_range(python_version):
    pins = select_requirements(read_pins("requirements.txt"), python_version)
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    requirements = select_requirements(CORE + EXTRAS["addons"], python_version)
    assert set(versions) == {canonicalize_name(item.name) for item in requirements}
    assert [item for item in requirements if versions[canonicalize_name(item.name)] not in item.specifier] == []
    assert ("tensorflow" in versions) == (python_version != "3.15")


@pytest.mark.parametrize("extra", sorted(set(EXTRAS) - {"all", "addons"}))
def test_every_extra_is_pinned_for_the_tests(extra):
    python_version = (ROOT / ".python-version").read_text().strip()
    pins = select_requirements(read_pins("requirements-dev.txt"), python_version)
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for requirement in select_requirements(EXTRAS[extra], python_version):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier
    assert (extra in EXTRAS["all"][0].extras) == (extra != "bert")
