"""The layout of a model directory."""

from __future__ import annotations

from pathlib import Path

from zhner.config.options import Options
from zhner.config.settings import MODEL_FILE


class Paths:
    """Everything that training and `evaluate` write."""

    def __init__(self, options: Options) -> None:
        self.directory = Path(options.ckpt_path)
        self.model = self.directory / MODEL_FILE
        self.record = self.directory / "training.json"
        self.lock = self.directory / ".zhner.lock"
        self.mentions = self.directory / "training_mentions.json"
        self.text_hashes = self.directory / "training_texts.hashes"
        self.teacher_labels = self.directory / "teacher_labels.jsonl"
        self.checkpoints = self.directory / "checkpoint"
        self.log = Path(options.log_file or self.directory / "train.log")
        self.events = Path(options.summary_path or self.directory / "summary") / "events.out.tfevents.zhner"
        result_directory = Path(options.result_path or self.directory / "result")
        self.predictions = {split: result_directory / f"{split}_predictions.txt" for split in ("dev", "test")}
        self.report = result_directory / "report.html"
        self.evaluation_report = result_directory / "evaluation.html"

    def list_results(self) -> list[Path]:
        """The files that describe one run, and that a new run removes."""
        return [self.mentions, self.text_hashes, self.events, self.report, *self.predictions.values()]

    def list_outputs(self) -> list[Path]:
        return [self.model, self.record, self.teacher_labels, self.log, *self.list_results()]
