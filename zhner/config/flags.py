"""The declaration of one flag, and the validation of its values."""

from __future__ import annotations

import dataclasses
import math
import os
from typing import Any, NamedTuple

from zhner.annotation.schemes import SCHEME_ALIASES
from zhner.util.errors import ZhnerError

NETWORK, RECIPE, DATA, RUN, TAGGING, OTHER = "Network", "Recipe", "Data", "Running", "Tagging", "Other commands"
TRAINING_COMMANDS = "train compare tune"
_TYPE_DESCRIPTIONS = {int: "a whole number", float: "a number", bool: "true or false", str: "a string"}


class Flag(NamedTuple):
    """`commands` are those that use the flag. A number lies in [`minimum`, `maximum`].

    An `automatic` flag has no fixed default: training resolves it from the data and the other flags.
    A `repeated` flag may be given several times, and its value is a tuple.
    """

    value_type: type
    default: Any
    group: str
    commands: tuple[str, ...]
    help: str
    minimum: float = 0
    maximum: float = math.inf
    choices: tuple[str, ...] = ()
    automatic: bool = False
    repeated: bool = False


def declare_flag(
    default: Any, value_type: type, group: str, help: str, commands: str = TRAINING_COMMANDS, **constraints: Any
) -> Any:
    """A dataclass field that carries its `Flag`."""
    flag = Flag(value_type, default, group, tuple(commands.split()), help, **constraints)
    return dataclasses.field(default=default, metadata={"flag": flag})


def validate_value(flag: Flag, value: Any, label: str) -> Any:
    """Return `value` in its canonical form. `label` identifies the flag in error messages."""
    if flag.repeated:
        values = value if isinstance(value, list | tuple) else () if value is None else (value,)
        return tuple(_validate_scalar(flag, each, label) for each in values)
    if value is None and (flag.default is None or flag.automatic):
        return None
    return _validate_scalar(flag, value, label)


def _validate_scalar(flag: Flag, value: Any, label: str) -> Any:
    if flag.value_type is float and type(value) is int:
        value = float(value)
    if flag.value_type is int and type(value) is float and value.is_integer():
        value = int(value)
    if flag.value_type is str and isinstance(value, os.PathLike):
        value = os.fspath(value)
    actual_type = type(value)
    if actual_type is not flag.value_type:
        raise ZhnerError(f"{label}={value!r:.80} is not {_TYPE_DESCRIPTIONS[flag.value_type]}.")
    if flag.choices:
        choice = SCHEME_ALIASES.get(value.lower(), value.lower())
        if choice not in flag.choices:
            raise ZhnerError(f"{label}={value} is not a valid choice. Choose from {', '.join(flag.choices)}.")
        return choice
    if flag.value_type is str:
        if not value:
            raise ZhnerError(f"{label} is empty. Give it a value, or omit it.")
        return os.path.expanduser(value)
    if flag.value_type is not bool and not (flag.minimum <= value <= flag.maximum and math.isfinite(value)):
        lower_bound = "above 0" if 0 < flag.minimum < 1 else f"of at least {flag.minimum}"
        upper_bound = f" and at most {flag.maximum}" if math.isfinite(flag.maximum) else ""
        raise ZhnerError(f"{label}={value} is out of range. Give a number {lower_bound}{upper_bound}.")
    return value
