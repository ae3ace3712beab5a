"""`zhner.train`: the command `--train=True` as a function."""

from __future__ import annotations

import os
from typing import Any

from zhner.app.loader import CORPUS_FLAGS
from zhner.cli.commands.train import train_from_config
from zhner.cli.exit_status import format_os_error
from zhner.cli.overwrite_guard import check_outputs
from zhner.cli.validation import validate_command_flags
from zhner.config.merging import merge_config, validate_flags
from zhner.config.options import Options
from zhner.inference.tagger import Tagger, load
from zhner.util.errors import ZhnerError


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not (
        value and all(isinstance(each, str | os.PathLike) for each in value)
    )


def train(**flags: Any) -> Tagger:
    """Train or resume a model in `ckpt_path`, and return its tagger. The keywords are the command line's flags.

    `train_file`, `dev_file`, `test_file` and `unlabelled_file` each take a path, a list of paths, or a list of
    records such as `{"text": "我住在北京", "entities": [{"start": 3, "end": 5, "type": "LOC"}]}`.
    """
    records = {name: flags[name] for name in (*CORPUS_FLAGS, "unlabelled_file") if _is_record_list(flags.get(name))}
    for index, record in enumerate(records.get("unlabelled_file", ())):
        if not (isinstance(record, dict) and isinstance(record.get("text"), str)):
            raise ZhnerError(
                f'unlabelled_file[{index}] is {record!r:.60}; expected a record such as {{"text": "..."}}.'
            )
    given = {name: value for name, value in flags.items() if name not in records and value is not None}
    explicit_flags = validate_flags(given, "")
    try:
        config = merge_config(explicit_flags)
        validate_command_flags("train", explicit_flags, config)
        options = Options.from_config(config)
        check_outputs("train", config, options)
        train_from_config(config, options, records)
    except OSError as error:
        raise ZhnerError(format_os_error(error)) from error
    return load(options.ckpt_path, threads=options.threads, device=options.device)
