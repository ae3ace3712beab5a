"""The flags that say what a command reads and writes, and how it runs. They are not saved."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from zhner.config.flags import DATA, OTHER, RUN, TAGGING, TRAINING_COMMANDS, declare_flag
from zhner.util.errors import ZhnerError

DEVICES = ("auto", "cpu", "gpu")
_TAGGING_COMMANDS = "tag evaluate serve"
_CORPUS_COMMANDS = f"{TRAINING_COMMANDS} evaluate check convert select"
_READING_COMMANDS = f"{_CORPUS_COMMANDS} tag"
_MODEL_COMMANDS = f"{TRAINING_COMMANDS} {_TAGGING_COMMANDS} select"


def _declare_files(help: str, commands: str = TRAINING_COMMANDS) -> Any:
    return declare_flag((), str, DATA, help, commands, repeated=True)


@dataclasses.dataclass(frozen=True)
class Options:
    train_file: tuple[str, ...] = _declare_files(
        "labelled sentences; with no file or dataset, the toy corpus", f"{TRAINING_COMMANDS} select"
    )
    dev_file: tuple[str, ...] = _declare_files("sentences that select the best epoch; by default a tenth of train")
    test_file: tuple[str, ...] = _declare_files("sentences to score", f"{TRAINING_COMMANDS} evaluate")
    unlabelled_file: tuple[str, ...] = _declare_files(
        "text for the teacher to label, or replay text for init_from", "train"
    )
    dataset: str | None = declare_flag(
        None, str, DATA, "a public corpus to download: peoples_daily, resume, weibo or uner"
    )
    input_file: tuple[str, ...] = _declare_files(
        "the input; tagging reads stdin without it", "tag check convert select"
    )
    input_format: str | None = declare_flag(
        None, str, DATA, "a corpus format; for tagging, text, jsonl, csv, tsv, xlsx or parquet", _READING_COMMANDS
    )
    encoding: str | None = declare_flag(
        None, str, DATA, "the input's encoding, where it is not detected", f"{_READING_COMMANDS} serve"
    )
    text_column: str | None = declare_flag(
        None, str, DATA, "the column (by name or number) or JSON field that holds the text", _READING_COMMANDS
    )
    label_column: str | None = declare_flag(
        None, str, DATA, "the column (by name or number) or JSON field that holds the labels", _CORPUS_COMMANDS
    )
    offsets: str | None = declare_flag(
        None,
        str,
        DATA,
        "how a corpus counts offsets: standard, or any of inclusive, from1, utf16, graphemes, joined by commas",
        _CORPUS_COMMANDS,
    )
    skip_bad_records: bool = declare_flag(
        False, bool, DATA, "skip unreadable corpus records instead of stopping", _CORPUS_COMMANDS
    )
    keep_unlabelled: bool = declare_flag(
        False, bool, DATA, "read an export's unlabelled tail as text without entities", _CORPUS_COMMANDS
    )
    join_lines: bool = declare_flag(
        False, bool, DATA, "join the hard-wrapped lines of plain text into paragraphs", "train tag select"
    )
    output_file: str | None = declare_flag(
        None, str, DATA, "the output, instead of stdout", "tag evaluate check convert select compare tune export"
    )
    output_format: str | None = declare_flag(
        None,
        str,
        DATA,
        "jsonl, doccano, labelstudio, a tag scheme, or (tag, select) csv, tsv, xlsx, parquet; "
        "to evaluate, text or json; to export, onnx or savedmodel",
        "tag evaluate check convert select export",
    )

    train: bool = declare_flag(False, bool, RUN, "True trains, False tags", "train tag")
    ckpt_path: str = declare_flag("ckpt", str, RUN, "the model directory", f"{_MODEL_COMMANDS} export")
    config_file: str | None = declare_flag(
        None,
        str,
        RUN,
        "a JSON file of flags, or a preset: classic, accurate, distilled. Flags override it",
        f"{_MODEL_COMMANDS} check",
    )
    clean: bool = declare_flag(False, bool, RUN, "restart training instead of resuming")
    result_path: str | None = declare_flag(
        None, str, RUN, "directory for predictions and reports; by default CKPT/result", "train evaluate"
    )
    summary_path: str | None = declare_flag(
        None, str, RUN, "directory for TensorBoard events; by default CKPT/summary", "train"
    )
    log_file: str | None = declare_flag(
        None, str, RUN, "file that the log is appended to; by default CKPT/train.log", "train"
    )
    steps_check: int = declare_flag(500, int, RUN, "log the loss every this many steps", "train", minimum=1)
    backend: str = declare_flag(
        "auto", str, RUN, "auto is fused, or graph with --device=gpu", choices=("auto", "fused", "graph")
    )
    device: str = declare_flag(
        "auto",
        str,
        RUN,
        "auto uses a GPU, if there is one, only for arch=bert and the graph backend",
        _MODEL_COMMANDS,
        choices=DEVICES,
    )
    threads: int | None = declare_flag(
        None, int, RUN, "cores to use; by default all", f"{_MODEL_COMMANDS} check", minimum=1, maximum=1024
    )

    scores: bool = declare_flag(False, bool, TAGGING, "give each entity its probability", "tag serve")
    min_score: float = declare_flag(
        0.0, float, TAGGING, "drop entities of lower probability", _TAGGING_COMMANDS, maximum=1
    )
    dictionary: str | None = declare_flag(
        None, str, TAGGING, "a list of terms and their types, to tag as entities", _TAGGING_COMMANDS
    )
    force_dictionary: bool = declare_flag(
        False, bool, TAGGING, "tag every occurrence of a term, even inside a word or a longer entity", _TAGGING_COMMANDS
    )
    patterns: str | None = declare_flag(
        None, str, TAGGING, "a file of regular expressions and their types, or common", _TAGGING_COMMANDS
    )

    count: int = declare_flag(
        100,
        int,
        OTHER,
        "texts to select, or disputed labels and inconsistent mentions to list",
        "select check",
        minimum=1,
        maximum=100_000,
    )
    folds: int | None = declare_flag(
        None, int, OTHER, "cross-validate with this many folds, to find label errors", "check", minimum=2, maximum=20
    )
    review_file: str | None = declare_flag(
        None, str, OTHER, "file for the sentences whose labels --folds disputes", "check"
    )
    trials: int = declare_flag(20, int, OTHER, "total number of trials", "tune", minimum=1)
    fraction: float = declare_flag(
        1.0, float, OTHER, "share of the training data that a trial uses", "tune", minimum=1e-6, maximum=1
    )
    host: str = declare_flag("127.0.0.1", str, OTHER, "the address to serve on", "serve")
    port: int = declare_flag(8000, int, OTHER, "the port to serve on; 0 takes a free one", "serve", maximum=65535)

    def __post_init__(self) -> None:
        if self.device == "gpu" and self.backend == "fused":
            raise ZhnerError("--backend=fused runs on the CPU only. Use --backend=graph with --device=gpu.")

    def nest_directory(self, *names: str) -> Options:
        """The options of an inner run, which writes only to this subdirectory of `ckpt_path`."""
        ckpt_path = os.path.join(self.ckpt_path, *names)
        return dataclasses.replace(self, ckpt_path=ckpt_path, result_path=None, summary_path=None, log_file=None)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Options:
        """Keys that are not options are ignored."""
        return cls(**{field.name: config[field.name] for field in dataclasses.fields(cls) if field.name in config})
