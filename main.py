"""zhner's command line: parse and validate the flags, then run a command. Large libraries are imported after that."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

from zhner import __version__
from zhner.cli.commands import COMMANDS, CommandContext
from zhner.cli.exit_status import run_to_exit_status
from zhner.cli.help import format_help
from zhner.cli.logs import log_to_stderr
from zhner.cli.output import write_text
from zhner.cli.overwrite_guard import check_outputs
from zhner.cli.validation import select_command, validate_command_flags
from zhner.config.merging import FLAG_ALIASES, FLAGS, Config, merge_config, validate_flags
from zhner.config.options import Options
from zhner.util.errors import ZhnerError, import_extra

_HELP_FLAGS = {"--help", "-h", "-help", "--helpfull", "--helpshort"}
_DEFINE_BY_TYPE: dict[type, Callable[..., Any]] = {
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    str: flags.DEFINE_string,
}


def define_flags() -> flags.FlagValues:
    """A new registry, so that absl's global one is left to the host program."""
    flag_values = flags.FlagValues()
    for name, flag in FLAGS.items():
        define = flags.DEFINE_multi_string if flag.repeated else _DEFINE_BY_TYPE[flag.value_type]
        define(name, None, flag.help, flag_values=flag_values)
    for alias, name in FLAG_ALIASES.items():
        flags.DEFINE_alias(alias, name, flag_values=flag_values)
    return flag_values


def parse_arguments(argv: Sequence[str]) -> tuple[list[str], Config]:
    """The positional arguments, and the flags that were given."""
    flag_values = define_flags()
    try:
        arguments = flag_values(list(argv))[1:]
    except (flags.Error, UnicodeDecodeError) as error:
        raise ZhnerError(f"{str(error).rstrip('.')}. See --help.") from None
    explicit_flags = {name: flag_values[name].value for name in FLAGS if flag_values[name].present}
    return arguments, validate_flags(explicit_flags, "--")


def dispatch_command(argv: Sequence[str]) -> None:
    if _HELP_FLAGS.intersection(argv[1:]):
        return write_text(format_help())
    if "--version" in argv[1:]:
        return write_text(f"zhner {__version__}\n")
    arguments, explicit_flags = parse_arguments(argv)
    command = select_command(arguments, explicit_flags)
    config = merge_config(explicit_flags)
    validate_command_flags(command, explicit_flags, config)
    options = Options.from_config(config)
    check_outputs(command, config, options)
    module_name, extra = f"zhner.cli.commands.{command}", COMMANDS[command].extra
    module = import_extra(module_name, extra) if extra else importlib.import_module(module_name)
    return module.run_command(CommandContext(config, options, explicit_flags))


def main(argv: Sequence[str] | None = None) -> int:
    with log_to_stderr():
        return run_to_exit_status(lambda: dispatch_command(sys.argv if argv is None else argv))


if __name__ == "__main__":
    sys.exit(main())
