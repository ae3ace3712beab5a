"""The errors that are reported to users without a traceback."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

FIRST_PYTHON_WITHOUT_TENSORFLOW = (3, 15)


class ZhnerError(Exception):
    """An error in the input or the environment. The message gives the location, the value and the remedy."""


class DivergenceError(ZhnerError):
    """Training reached a loss that is not finite."""


def import_extra(module_name: str, extra: str) -> ModuleType:
    """Import a module that needs the optional dependencies of `extra`, or say how to install them."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise ZhnerError(f"this command needs {error.name}, which {_format_install_hint(extra)}") from None


def _format_install_hint(extra: str) -> str:
    if extra != "tensorflow":
        return f'is not installed. In the zhner source directory, run: pip install ".[{extra}]"'
    if sys.version_info < FIRST_PYTHON_WITHOUT_TENSORFLOW:
        return "is not installed. In the zhner source directory, run: pip install ."
    return (
        f"has no build for Python {sys.version_info.major}.{sys.version_info.minor}. In the zhner source directory, "
        'run: make train ARGS="YOUR FLAGS", which uses Python 3.14 and leaves it in .venv/bin/python. '
        "The model then works here too. --arch=crf and --arch=bert train without TensorFlow."
    )
