"""Imports run one way, between modules and between packages."""

import ast
import graphlib

from helpers import ROOT

from zhner.config.settings import ARCHITECTURE_NAMES
from zhner.modeling.architectures import ARCHITECTURES

# Each entry imports only from those after it.
LAYERS = """
    __main__ app.main app.conlleval api cli app.model_utils app.model app.data_utils app.loader training
    server spark spacy export evaluation inference modeling corpus text formats scoring segment graph vectors
    config annotation kernels util app
""".split()  # noqa: SIM905
FILES = {f"zhner.app.{path.stem}": path for path in ROOT.glob("*.py")} | {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("zhner/**/*.py")
}


def list_imports(module):
    imported = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            imported |= {name if name in FILES else node.module for name in names}
    return imported


# The package's __init__ imports its public names lazily, so an import of `zhner` is not a dependency on them.
GRAPH = {module: list_imports(module) for module in FILES if module != "zhner"}


def get_layer(module):
    parts = module.split(".")
    return LAYERS.index(".".join(parts[1 : 3 if parts[1] == "app" else 2]))


def list_reachable_libraries(module):
    visited, stack = set(), [module]
    while stack:
        new = GRAPH.get(stack.pop(), set()) - visited
        visited |= new
        stack += new
    return {name.split(".")[0] for name in visited}


def test_the_top_level_is_six_modules_that_are_imported_through_the_app_package():
    names = {path.stem for path in ROOT.glob("*.py")}
    assert names == {"conlleval", "data_utils", "loader", "main", "model", "model_utils"}
    assert not [module for module, imported in GRAPH.items() if imported & names]


def test_each_package_imports_only_from_lower_layers():
    pairs = [(module, name) for module, imported in GRAPH.items() for name in imported if name in GRAPH]
    assert len(pairs) > 100
    assert not [(module, name) for module, name in pairs if get_layer(name) < get_layer(module)]


def test_modules_have_no_import_cycle():
    order = list(graphlib.TopologicalSorter(GRAPH).static_order())
    assert order.index("zhner.inference.tagger") < order.index("zhner.app.model_utils")


def test_only_main_imports_absl():
    assert [module for module, imported in GRAPH.items() if "absl" in imported] == ["zhner.app.main"]


def test_tagging_and_input_checks_import_no_training_framework():
    for module in ("zhner.cli.commands.tag", "zhner.server", "zhner.cli.commands.train", "zhner.training.bilstm_job"):
        assert not {"tensorflow", "torch"} & list_reachable_libraries(module)
    assert "tensorflow" in list_reachable_libraries("zhner.app.model_utils")


def test_every_architecture_is_a_choice_of_the_arch_flag():
    assert tuple(ARCHITECTURES) == ARCHITECTURE_NAMES
