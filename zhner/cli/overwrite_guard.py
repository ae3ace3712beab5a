"""The check, before a command starts, that its outputs are writable and are not among its inputs."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.config.settings import FILE_SETTINGS, MODEL_FILE
from zhner.training.paths import Paths
from zhner.util.errors import ZhnerError
from zhner.util.files import expand_paths

_STDOUT = 1
_CORPUS_FLAGS = ("train_file", "dev_file", "test_file", "unlabelled_file", "input_file")


def _get_file_identity(path: Path | int) -> tuple[int, int] | None:
    """The device and inode of a regular file. `path` may be a file descriptor."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _list_corpus_files(value: str) -> Iterator[Path]:
    """The files of a path, glob or directory, and both halves of each brat document among them."""
    with contextlib.suppress(ZhnerError, OSError):  # The command itself reports an unreadable path.
        for path in expand_paths([value]):
            yield path
            if path.name and path.with_suffix(".ann").exists():
                yield from (path.with_suffix(".ann"), path.with_suffix(".txt"))


def _list_inputs(command: str, config: Config, options: Options) -> Iterator[tuple[str, Path | int]]:
    """Each input file, with a label for error messages."""
    values = {name: config.get(name) for name in (*FILE_SETTINGS, "config_file", "dictionary", "patterns")}
    if command in ("tag", "evaluate", "export", "select"):
        values["ckpt_path"] = options.ckpt_path
    for name, value in values.items():
        if value:
            yield from ((f"--{name}={value}", path) for path in (Path(value), Path(value, MODEL_FILE)))
    for name in _CORPUS_FLAGS:
        for value in getattr(options, name):
            yield from ((f"--{name}={value}", file) for file in _list_corpus_files(value))
    if command == "tag" and not options.input_file:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            yield "standard input", sys.stdin.fileno()


def check_outputs(command: str, config: Config, options: Options) -> None:
    paths = Paths(options)
    named_outputs = {name: value for name in ("output_file", "review_file") if (value := getattr(options, name))}
    outputs: list[Path | int] = [*map(Path, named_outputs.values()), *([] if options.output_file else [_STDOUT])]
    outputs += {"train": paths.list_outputs(), "evaluate": [paths.evaluation_report]}.get(command, [])
    outputs_by_identity = {identity: output for output in outputs if (identity := _get_file_identity(output))}
    for label, file in _list_inputs(command, config, options) if outputs_by_identity else ():
        if (identity := _get_file_identity(file)) in outputs_by_identity:
            output = outputs_by_identity[identity]
            target = "standard output" if output == _STDOUT else output
            raise ZhnerError(f"writing {target} would destroy an input, {label}. Choose another output path.")
    if len({Path(value).resolve() for value in named_outputs.values()}) < len(named_outputs):
        raise ZhnerError(f"--output_file and --review_file are both {options.review_file}. Give each its own path.")
    if command == "train" and sum(each.resolve() == paths.log.resolve() for each in paths.list_outputs()) > 1:
        raise ZhnerError(f"--log_file={options.log_file} is a file that training writes itself. Choose another path.")
    directories = {each.parent for each in paths.list_outputs()} if command in ("train", "compare", "tune") else set()
    for name, value in named_outputs.items():
        if not Path(value).absolute().parent.is_dir():
            raise ZhnerError(f"--{name}={value} is in a directory that does not exist. Create it first.")
        if command != "export" and os.path.isdir(value):
            raise ZhnerError(f"--{name}={value} must be a file, but it is a directory.")
        if not os.path.exists(value):
            directories.add(Path(value).parent)
    for directory in sorted(directories):
        _check_writable(directory)


def _check_writable(directory: Path) -> None:
    ancestor = next(each for each in (directory, *directory.absolute().parents) if os.path.exists(each))
    if not ancestor.is_dir():
        raise ZhnerError(f"{ancestor} must be a directory, but it is a file. Choose another path.")
    if not os.access(ancestor, os.W_OK):
        raise ZhnerError(f"{ancestor} is read-only. Change its permissions, or choose another path.")
