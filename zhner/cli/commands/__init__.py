"""The table of commands. Each is a module here with `run_command(context)`, imported only when it runs."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from zhner.config.merging import Config
from zhner.config.options import Options


class CommandContext(NamedTuple):
    config: Config  # The flags, merged over the config file.
    options: Options
    explicit_flags: Collection[str]  # The names of the flags on the command line.


class Command(NamedTuple):
    usage: str
    summary: str
    required_flags: tuple[str, ...] = ()
    extra: str | None = None  # The optional dependencies that its module imports.


COMMANDS = {
    "train": Command("--train=True", "train a model, or resume its training"),
    "tag": Command("--train=False", "tag text: a prompt on a terminal, otherwise standard input or --input_file"),
    "evaluate": Command("evaluate", "score a saved model on --test_file", ("test_file",)),
    "check": Command("check", "describe the corpus in --input_file and list its problems", ("input_file",)),
    "convert": Command("convert", "rewrite the corpus in --input_file as --output_format", ("input_file",)),
    "select": Command("select", "pick the --count texts of --input_file most worth labelling", ("input_file",)),
    "compare": Command("compare", "train a template CRF, a BiLSTM and a BiLSTM-CRF, and tabulate them"),
    "tune": Command("tune", "search settings and write the best to --output_file", ("output_file",), "tune"),
    "serve": Command("serve", "answer POST /tag over HTTP", extra="serve"),
    "export": Command(
        "export", "write the model to --output_file as ONNX or a SavedModel", ("output_format", "output_file")
    ),
}
