"""The text of --help."""

from __future__ import annotations

import textwrap

from zhner.cli.commands import COMMANDS
from zhner.config.flags import DATA
from zhner.config.merging import FLAG_ALIASES, FLAGS

_INTRODUCTION = "zhner finds named entities in Chinese text. `zhner` and `python main.py` are the same command.\n"
_EXAMPLES = """\
Examples
  zhner --train=True --dataset=peoples_daily --ckpt_path=ckpt_news
  zhner --train=True --train_file=labelled.jsonl --config_file=accurate --ckpt_path=ckpt_mine
  zhner --train=False --ckpt_path=ckpt_mine --input_file=notes.txt --output_file=notes.jsonl --scores
  zhner evaluate --ckpt_path=ckpt_mine --test_file=held_out.jsonl
"""


def describe_flag(name: str) -> tuple[str, str]:
    """The flag with its default, and its description."""
    flag = FLAGS[name]
    has_default = not (flag.default is None or flag.automatic or flag.repeated)
    description = flag.help + (f": {', '.join(flag.choices)}" if flag.choices else "")
    description += "".join(f" (also --{alias})" for alias, target in FLAG_ALIASES.items() if target == name)
    return f"--{name}" + (f"={flag.default}" if has_default else ""), description + " (repeatable)" * flag.repeated


def group_flags() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {DATA: []}
    for name, flag in FLAGS.items():
        groups.setdefault(flag.group, []).append(name)
    return groups


def format_help() -> str:
    commands = [f"  {command.usage:16}{command.summary}" for command in COMMANDS.values()]
    lines = [_INTRODUCTION, "Commands", *commands, "  --version, --help\n", _EXAMPLES]
    for group, names in group_flags().items():
        lines.append(group)
        for usage, description in map(describe_flag, names):
            lines.append(textwrap.fill(description, 110, initial_indent=f"  {usage:25} ", subsequent_indent=" " * 28))
        lines.append("")
    return "\n".join(lines)
