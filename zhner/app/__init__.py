"""The six top-level modules, importable as `zhner.app.NAME` so that they never collide with a user's own model.py.

The wheel holds them here, with config/ and data/. In a checkout they are at its root.
"""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
APP_DIRECTORY = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "main.py").is_file() else _PACKAGE_DIRECTORY.parents[1]

__path__ = [str(APP_DIRECTORY)]
