"""Keeping an input's field when the output needs its name."""

from __future__ import annotations

import itertools
from collections.abc import Container
from typing import Any


def find_unused_name(name: str, used_names: Container[str]) -> str:
    """The first of NAME, NAME_2, NAME_3 and so on that is not in `used_names`."""
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in used_names)


def rename_field(record: dict[str, Any], name: str) -> None:
    """Move `record[name]`, if there is one, to input_NAME."""
    if name in record:
        record[find_unused_name(f"input_{name}", record)] = record.pop(name)
