"""training.json: the resume signature and the history of a run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from zhner.training.fingerprints import fingerprint_splits
from zhner.training.job import Epoch, Job
from zhner.training.paths import Paths
from zhner.util.errors import ZhnerError
from zhner.util.files import write_atomically

RECORD_FORMAT = 2
_STOPPING_SETTINGS = ("max_epoch", "min_epoch", "patience")  # Excluded from the resume signature.


class Record(NamedTuple):
    signature: dict[str, Any]
    max_epoch: int
    history: list[Epoch]
    origin_format: int = RECORD_FORMAT  # The format in which the run began, whose split and defaults it keeps.


class DamagedRecordError(ZhnerError):
    """training.json exists, but is not a record."""


def build_resume_signature(job: Job) -> dict[str, Any]:
    """What must stay the same for a run to resume. Files count by their content, not their path."""
    settings = {name: value for name, value in job.model.settings.to_json().items() if name not in _STOPPING_SETTINGS}
    return settings | fingerprint_splits(job.splits) | dict(job.fingerprints)


def format_differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """One line for each changed value. A key that `old` lacks is newer than it, and is not compared."""
    return "".join(
        f"  {name}: was {old[name]}, now {value}\n" for name, value in new.items() if old.get(name, value) != value
    )


def read_record(paths: Paths) -> Record:
    try:
        values = orjson.loads(paths.record.read_bytes())
        if values["zhner"] > RECORD_FORMAT:
            raise ZhnerError(f"{paths.record} has format {values['zhner']}, from a newer zhner. Upgrade zhner.")
        history = [Epoch(**epoch) for epoch in values["history"]]
        record = Record(values["identity"], values["max_epoch"], history, values.get("origin_format", values["zhner"]))
        if _is_well_typed(record):
            return record
    except (ValueError, LookupError, TypeError):
        pass
    raise DamagedRecordError(
        f"{paths.record} is damaged, or is not a record of training, so the run cannot resume. "
        "Restore it, give another --ckpt_path, or add --clean=True to restart."
    )


def _is_well_typed(record: Record) -> bool:
    return (
        isinstance(record.signature, dict)
        and "train data" in record.signature
        and all(isinstance(value, int) for value in (record.max_epoch, record.origin_format))
        and [epoch.number for epoch in record.history] == list(range(1, len(record.history) + 1))
        and all(isinstance(value, int | float | None) for epoch in record.history for value in epoch)
        and not any(None in (epoch.seconds, epoch.dev_f1) for epoch in record.history)
    )


def write_record(paths: Paths, record: Record) -> None:
    values = {
        "zhner": RECORD_FORMAT,
        "origin_format": record.origin_format,
        "identity": record.signature,
        "max_epoch": record.max_epoch,
        "history": [epoch._asdict() for epoch in record.history],
    }
    write_atomically(paths.record, orjson.dumps(values, option=orjson.OPT_INDENT_2))
