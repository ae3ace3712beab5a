"""The model directory during training: its lock, its checkpoints, and the rules for resuming.

Each epoch writes the model (if it is the best), then the checkpoint, then the record that names that
checkpoint. Each write is atomic, so a run that is killed at any moment resumes from its last complete epoch.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import filelock

from zhner.config.merging import Config
from zhner.modeling.architectures import get_architecture
from zhner.modeling.modelfile import TrainedModel, read_model
from zhner.training.job import Epoch, Job
from zhner.training.paths import Paths
from zhner.training.record import (
    RECORD_FORMAT,
    DamagedRecordError,
    Record,
    build_resume_signature,
    format_differences,
    read_record,
    write_record,
)
from zhner.training.stopping import MIN_DEV_ENTITIES, count_entities, count_stalled_epochs, is_new_best
from zhner.util.errors import DivergenceError, ZhnerError
from zhner.util.files import write_atomically

logger = logging.getLogger(__name__)

REMEDIES = "give another --ckpt_path to keep both models, or add --clean=True to restart and replace this one"
_CHECKPOINT_NAME = re.compile(r"epoch-(\d+)\.(index|data-\d+-of-\d+)(\.partial)?")


class ResumeError(ZhnerError):
    """The directory holds a run that the job cannot continue. --clean replaces it."""


@contextlib.contextmanager
def lock_directory(lock_file: Path) -> Iterator[None]:
    """Reserve a directory for one process. The operating system releases the lock when the process dies."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ZhnerError(
            f"another run is training in {lock_file.parent}. Wait for it, or give another --ckpt_path."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def hint_on_interrupt(has_cleaned: Callable[[], bool]) -> Iterator[None]:
    """Add the way to resume to a KeyboardInterrupt. Once `has_cleaned()`, --clean would discard the new progress."""
    try:
        yield
    except KeyboardInterrupt:
        condition = "without --clean " if has_cleaned() else ""
        raise KeyboardInterrupt(f"Run the same command again {condition}to resume.") from None


def find_record_to_resume(paths: Paths, clean: bool) -> Record | None:
    """None if the directory is free to train in. A model that is not replaceable raises ZhnerError."""
    if paths.record.exists():
        try:
            record = read_record(paths)
        except DamagedRecordError:
            if not clean:
                raise
        else:
            return None if clean else record
    if paths.model.exists():
        try:
            read_model(paths.model)
        except ZhnerError:
            raise ZhnerError(
                f"{paths.model} is not a model that this zhner can read. Move it away, or give another --ckpt_path."
            ) from None
        if not clean:
            raise ResumeError(
                f"{paths.directory} holds a model but no record of its training, so it cannot resume: {REMEDIES}."
            )
    return None


def check_same_run(paths: Paths, differences: str) -> None:
    """`differences` comes from `format_differences`."""
    if differences:
        raise ResumeError(
            f"{paths.directory} holds a run with other data or settings:\n{differences}"
            f"Restore the old values to resume, {REMEDIES}."
        )


class Run:
    """A job in a directory. Constructing one changes nothing there."""

    def __init__(self, job: Job, paths: Paths, clean: bool, config: Config) -> None:
        self.job, self.paths, self.settings = job, paths, job.model.settings
        self.architecture = get_architecture(self.settings.arch)
        self.history: list[Epoch] = []
        self.max_epoch = self.settings.max_epoch
        self.keeps_last_epoch = self.architecture.has_epochs and count_entities(job.splits.dev) < MIN_DEV_ENTITIES
        self._signature, self._origin_format = build_resume_signature(job), RECORD_FORMAT
        if record := find_record_to_resume(paths, clean):
            self._resume(record, config.get("max_epoch") or record.max_epoch)

    def _resume(self, record: Record, max_epoch: int) -> None:
        differences = format_differences(record.signature, self._signature)
        if max_epoch < record.max_epoch and self.architecture.has_epochs:
            differences += f"  max_epoch: was {record.max_epoch}, now {max_epoch} (it can only grow)\n"
        check_same_run(self.paths, differences)
        if record.history and not self.paths.model.exists():
            raise ResumeError(f"{self.paths.model} is missing, so the run cannot resume: restore it, {REMEDIES}.")
        self.history, self.max_epoch, self._origin_format = record.history, max_epoch, record.origin_format

    @property
    def has_stopped_early(self) -> bool:
        is_stalled = 0 < self.settings.patience <= count_stalled_epochs(self.history, self.max_epoch)
        return is_stalled and len(self.history) < self.max_epoch

    @property
    def is_finished(self) -> bool:
        return len(self.history) >= (self.max_epoch if self.architecture.has_epochs else 1) or self.has_stopped_early

    def format_resume_hint(self) -> str:
        if not self.architecture.has_epochs:
            return "Add --clean=True to restart."
        limit = "--patience" if self.has_stopped_early else f"--max_epoch than {self.max_epoch}"
        return f"Give a larger {limit} to continue, or --clean=True to restart."

    def restore_checkpoint(self, restore: Callable[[dict[str, bytes]], None], *errors: type[Exception]) -> None:
        """Call `restore` with the last epoch's files by suffix, if there is one. `errors` indicate damaged files."""
        if not self.history:
            return
        paths = [path for path, number in self._list_checkpoints() if number == len(self.history)]
        try:
            restore({path.suffix: path.read_bytes() for path in paths})
        except errors:
            raise ZhnerError(
                f"{self.paths.checkpoints} is missing or damaged, so the run cannot resume: {REMEDIES}."
            ) from None
        logger.info(f"Resuming after epoch {len(self.history)}.")

    def build_divergence_error(self) -> DivergenceError:
        saved_model_note = f"The best model so far is kept in {self.paths.model}. " if self.history else ""
        other_flag = " or --clip" if "clip" in self.architecture.flags else ""
        return DivergenceError(
            f"the loss is no longer finite in epoch {len(self.history) + 1}. {saved_model_note}"
            f"Train again with a lower --lr (it was {self.settings.lr}){other_flag}: {REMEDIES}."
        )

    def _list_checkpoints(self) -> list[tuple[Path, int]]:
        names = os.listdir(self.paths.checkpoints) if self.paths.checkpoints.is_dir() else []
        matches = filter(None, map(_CHECKPOINT_NAME.fullmatch, names))
        return [(self.paths.checkpoints / match[0], int(match[1])) for match in matches]

    def record_epoch(self, epoch: Epoch, model: TrainedModel, checkpoint: Mapping[str, bytes]) -> None:
        """Record an epoch. The files of an earlier run stay until the first epoch is complete."""
        epoch = epoch._replace(was_saved=self.keeps_last_epoch or is_new_best(epoch, self.history))
        self._commit([*self.history, epoch], model.to_bytes() if epoch.was_saved else None, checkpoint)
        if epoch.was_saved and not self.keeps_last_epoch:
            logger.info(f"Best dev F1 so far: saved {self.paths.model}")

    def copy_from(self, source: Run) -> None:
        """Take the model and the history of a finished run of the same job in another directory."""
        self.max_epoch = source.max_epoch
        self._commit(source.history, source.paths.model.read_bytes(), {})

    def _commit(self, history: list[Epoch], model_bytes: bytes | None, checkpoint: Mapping[str, bytes]) -> None:
        if not self.history:
            self._back_up_damaged_record()
            self._write_record([])
        if model_bytes:
            write_atomically(self.paths.model, model_bytes)
        if not self.history:
            for stale_path in self.paths.list_results():
                stale_path.unlink(missing_ok=True)
        for suffix, data in checkpoint.items():
            write_atomically(self.paths.checkpoints / f"epoch-{len(history)}{suffix}", data)
        self._write_record(history)
        self.history = history
        for path, number in self._list_checkpoints():
            if number != len(history) or not checkpoint:
                path.unlink()

    def _back_up_damaged_record(self) -> None:
        """It may be a file of the user's own."""
        try:
            read_record(self.paths)
        except FileNotFoundError:
            pass
        except DamagedRecordError:
            backup = self.paths.record.rename(f"{self.paths.record}.damaged")
            logger.warning(f"{self.paths.record} was not a record of training: moved it to {backup}")

    def _write_record(self, history: list[Epoch]) -> None:
        write_record(self.paths, Record(self._signature, self.max_epoch, history, self._origin_format))
