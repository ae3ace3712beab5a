"""Which command the arguments ask for, and whether their flags belong to it."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from zhner.cli.commands import COMMANDS
from zhner.config.flags import DATA
from zhner.config.merging import FLAGS, Config
from zhner.modeling.architectures import ARCHITECTURE_FLAGS, get_architecture
from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)


def select_command(arguments: Sequence[str], explicit_flags: Config) -> str:
    """`arguments` are the positional ones."""
    unexpected = arguments[1:] if arguments and arguments[0] in COMMANDS else arguments
    if unexpected and unexpected[0].lower() in ("true", "false"):
        raise ZhnerError(
            f"unexpected argument {unexpected[0]!r}. Join a flag to its value with =, as in --train={unexpected[0]}."
        )
    if unexpected:
        raise ZhnerError(
            f"{unexpected[0]!r} is not a command, and files are given by flags such as --input_file. "
            "Quote a glob, as in --input_file='*.txt'. See --help."
        )
    command = arguments[0] if arguments else "train" if explicit_flags.get("train") else "tag"
    if explicit_flags.get("train", command == "train") != (command == "train"):
        raise ZhnerError(f"{command} and --train={explicit_flags['train']} are different commands. Give one of them.")
    return command


def validate_command_flags(command: str, explicit_flags: Config, config: Config) -> None:
    """Refuse a missing flag, or one that shows that another command was meant. Warn of flags without effect."""
    for name in COMMANDS[command].required_flags:
        if not config.get(name):
            raise ZhnerError(f"{command} needs --{name}. See --help.")
    unused = [name for name in explicit_flags if command not in FLAGS[name].commands and name != "train"]
    for name in unused:
        is_training_flag = command == "tag" and "train" in FLAGS[name].commands
        if is_training_flag and "train" not in explicit_flags:
            raise ZhnerError(f"--{name} is for training. Add --train=True, or omit it to tag.")
        if FLAGS[name].group == DATA and not is_training_flag:
            raise ZhnerError(f"{command} does not take --{name}, which is for {', '.join(FLAGS[name].commands)}.")
    if unused:
        logger.warning(f"{command} does not use {_format_flags(unused)}.")
    if command in ("train", "tune"):
        inapplicable = ARCHITECTURE_FLAGS.difference(get_architecture(config.get("arch")).flags)
        if ignored := [name for name in explicit_flags if name in inapplicable]:
            logger.warning(f"--arch={config.get('arch', FLAGS['arch'].default)} does not use {_format_flags(ignored)}.")


def _format_flags(names: Sequence[str]) -> str:
    return ", ".join(f"--{name}" for name in names)
