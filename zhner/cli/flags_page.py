"""Prints docs/flags.md: `python -m zhner.cli.flags_page`."""

from __future__ import annotations

from zhner.cli.help import describe_flag, group_flags
from zhner.config.merging import FLAGS

_INTRODUCTION = """\
# Flags

Write a flag as `--name=value`. A `--config_file` is a JSON object with the same names, and flags override it. Its paths
are relative to the working directory, and it gives a repeatable flag one string or a list. A flag shown without a
default is unset, or is resolved from the data. `train` below is `--train=True`, and `tag` is `--train=False`."""


def format_flags_page() -> str:
    lines = [_INTRODUCTION]
    for group, names in group_flags().items():
        lines += ["", f"## {group}", "", "| flag and default | meaning | commands |", "| --- | --- | --- |"]
        for name in names:
            usage, description = describe_flag(name)
            lines.append(f"| `{usage}` | {description} | {', '.join(FLAGS[name].commands)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(format_flags_page())
