"""A `Config` to `Settings`: validation before any slow work, and the defaults that depend on other flags."""

from __future__ import annotations

import os
from typing import Any

from zhner.config.merging import Config, read_config
from zhner.config.options import Options
from zhner.config.settings import DEFAULT_ENCODER, Settings
from zhner.modeling.architectures import get_architecture
from zhner.modeling.modelfile import read_model
from zhner.modeling.template.syntax import read_template
from zhner.text.features import FEATURES
from zhner.training.paths import Paths
from zhner.training.recipe import REGULARIZERS
from zhner.training.record import read_record
from zhner.util.errors import ZhnerError
from zhner.vectors import check_source

_FORMAT_1_KEY = "is_format_1_run"  # Not a flag: only `resolve_config` sets it.
_INHERITED_SETTINGS = (
    *("arch", "lstm_dim", "segmenter", "tag_schema", "normalization", "lower", "zeros"),
    *(f"{name}_dim" for name in FEATURES),
)


def resolve_config(config: Config, options: Options) -> Config:
    """Check the flags against each other and their files, and add those that `init_from` or a format-1 run fixes."""
    config = {name: value for name, value in config.items() if value is not None}
    config = _read_format_1_defaults(options) | config | _read_earlier_width(config, options)
    if config.get("init_from"):
        config |= _read_inherited_settings(config)
    elif config.get("train_teacher") and "emb_file" not in config:  # The vectors need no second download.
        config["emb_file"] = config.get("encoder", DEFAULT_ENCODER)
    if config.get("pre_emb") and not config.get("emb_file"):
        raise ZhnerError("--pre_emb=True needs vectors. Add --emb_file=FILE, or omit --pre_emb.")
    if vector_source := get_vector_source(config):
        check_source(vector_source)
    if config.get("lexicon") and config.get("lexicon_dim") == 0:
        raise ZhnerError("--lexicon_dim=0 disables --lexicon. Omit one of the two.")
    if config.get("encoder") and not (
        config.get("train_teacher") or "encoder" in get_architecture(config.get("arch")).flags
    ):
        raise ZhnerError("--encoder needs --arch=bert or --config_file=distilled. Add one of them.")
    if config.get("template"):
        read_template(config["template"])
    return config


def _read_format_1_signature(options: Options) -> dict[str, Any]:
    """Empty unless the run that is being resumed began in format 1."""
    paths = Paths(options)
    if options.clean or not paths.record.exists() or (record := read_record(paths)).origin_format > 1:
        return {}
    return record.signature


def _read_format_1_defaults(options: Options) -> dict[str, Any]:
    """A run that began in format 1 resumes with the recipe and the text processing of that format."""
    if not (signature := _read_format_1_signature(options)):
        return {}
    recipe = {name: signature[name] for name in ("dropout", *REGULARIZERS) if name in signature}
    return recipe | {"normalization": "unseen", _FORMAT_1_KEY: True}


def _read_earlier_width(config: Config, options: Options) -> dict[str, Any]:
    """A preset's `lstm_dim` differs between versions, so it yields to that of a base model or a format-1 run."""
    name = config.get("config_file")
    if not name or os.path.isfile(name) or config.get("lstm_dim") != read_config(name).get("lstm_dim", 0):
        return {}
    if config.get("init_from"):
        return {"lstm_dim": None}
    return {"lstm_dim": _read_format_1_signature(options).get("lstm_dim", config["lstm_dim"])}


def is_format_1_run(config: Config) -> bool:
    return _FORMAT_1_KEY in config


def get_vector_source(config: Config) -> str | None:
    return None if config.get("pre_emb") is False else config.get("emb_file")


def resolve_settings(config: Config, **defaults: Any) -> Settings:
    """The flags of `config` that apply to its architecture, over `defaults`, over the declared defaults."""
    applicable = get_architecture(config.get("arch")).flags
    explicit = {name: value for name, value in config.items() if name in applicable and value is not None}
    return Settings.from_json(defaults | explicit)


def _read_inherited_settings(config: Config) -> dict[str, Any]:
    model_directory = config["init_from"]
    parent = read_model(model_directory).settings
    if "init_from" not in get_architecture(parent.arch).flags:
        raise ZhnerError(
            f"--init_from={model_directory} has --arch={parent.arch}, which cannot be trained further. "
            f"To learn from its output, use --teacher={model_directory}."
        )
    names = [name for name in _INHERITED_SETTINGS if name != "lexicon_dim" or parent.lexicon]
    for name in names:
        if config.get(name) not in (None, getattr(parent, name)) and not is_format_1_run(config):
            raise ZhnerError(
                f"{name}={config[name]}, but --init_from={model_directory} has {getattr(parent, name)}. "
                "The network keeps its shape: omit the flag or the preset that sets it."
            )
    return {name: getattr(parent, name) for name in names}
