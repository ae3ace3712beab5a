"""The flags as the user gave them: validated, and merged over a config file or a preset."""

from __future__ import annotations

import dataclasses
import difflib
import os
from collections.abc import Mapping
from typing import Any

import orjson

from zhner.app import APP_DIRECTORY
from zhner.config.flags import Flag, validate_value
from zhner.config.options import Options
from zhner.config.settings import Settings
from zhner.util.errors import ZhnerError
from zhner.util.textfile import read_text

Config = Mapping[str, Any]  # Flag name to validated value, for the flags that were given.

PRESET_DIRECTORY = APP_DIRECTORY / "config"
FLAGS: dict[str, Flag] = {
    field.name: field.metadata["flag"] for owner in (Settings, Options) for field in dataclasses.fields(owner)
}
FLAG_ALIASES = {"word_dim": "char_dim"}


def validate_flags(values: Mapping[str, Any], label_prefix: str) -> dict[str, Any]:
    """`label_prefix` precedes each flag's name in error messages."""
    validated = {}
    for key, value in values.items():
        name, label = FLAG_ALIASES.get(key, key), label_prefix + key
        if name not in FLAGS:
            similar = difflib.get_close_matches(name, FLAGS, 1)
            raise ZhnerError(f"{label} is not a flag. " + (f"Did you mean {similar[0]}?" if similar else "See --help."))
        validated[name] = validate_value(FLAGS[name], value, label)
    return validated


def read_config(name: str) -> dict[str, Any]:
    """The validated flags of a JSON file, or of the preset called `name`."""
    presets = {path.stem: path for path in sorted(PRESET_DIRECTORY.glob("*.json"))}
    if not os.path.isfile(name) and name not in presets:
        raise ZhnerError(f"--config_file={name} is neither a file nor a preset. The presets are {', '.join(presets)}.")
    path = name if os.path.isfile(name) else presets[name]
    try:
        values = orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise ZhnerError(f"{path}:{error.lineno}: invalid JSON ({error.msg}). Correct the line.") from None
    if not isinstance(values, dict):
        raise ZhnerError(f'{path}:1: expected one JSON object of flags, such as {{"lr": 0.002}}.')
    for key in values.keys() & {"config_file", "train", "clean"}:
        raise ZhnerError(f"{path}: {key} cannot be set in a config file. Give it on the command line.")
    return validate_flags(values, f"{path}: ")


def merge_config(explicit_flags: Config) -> Config:
    """The values of `config_file`, overridden by `explicit_flags`."""
    file_config = read_config(explicit_flags["config_file"]) if explicit_flags.get("config_file") else {}
    has_own_vectors = "emb_file" in file_config or file_config.get("train_teacher")
    if has_own_vectors and os.path.isfile(explicit_flags.get("emb_file") or ""):
        file_config.pop("char_dim", None)  # That width belongs to the config file's own vectors.
    return {**file_config, **explicit_flags}
