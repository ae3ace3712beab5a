"""Named-entity recognition for Chinese text: `zhner.load("ckpt").tag("我住在北京")`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from zhner.annotation.spans import Entity
from zhner.util.errors import ZhnerError

if TYPE_CHECKING:
    from zhner.api import train
    from zhner.inference.tagger import Tagger, load

__all__ = ["Entity", "Tagger", "ZhnerError", "load", "train"]
__version__ = "0.2.0"

# Imported on first use, so that commands which tag nothing never import numba.
_MODULE_BY_NAME = {"Tagger": "zhner.inference.tagger", "load": "zhner.inference.tagger", "train": "zhner.api"}


def __getattr__(name: str) -> Any:
    if name in _MODULE_BY_NAME:
        return getattr(importlib.import_module(_MODULE_BY_NAME[name]), name)
    raise AttributeError(f"module 'zhner' has no attribute {name!r}")
