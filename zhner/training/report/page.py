"""The report as one HTML file. Jinja2 renders the tables and charts, and page.js the list of errors."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from zhner.evaluation.evaluator import Evaluation
from zhner.scoring import bootstrap_f1_interval
from zhner.training.diagnosis import diagnose_history
from zhner.training.job import Epoch, find_best_epoch
from zhner.training.report.analysis import Analysis, ErrorCategory, TaggingError, analyze_errors, sample_errors
from zhner.training.report.charts import build_charts

MAX_LISTED_ERRORS = 20_000  # For each split. The tables count all errors.


class SplitReport(NamedTuple):
    name: str
    evaluation: Evaluation
    f1_interval: tuple[float, float]
    analysis: Analysis
    script_data: dict[str, Any]


def _build_script_data(errors: Sequence[TaggingError], entity_types: list[str]) -> dict[str, Any]:
    """What page.js reads. Each text is stored once and in full, so that a search covers all of it."""
    text_indexes: dict[str, int] = {}
    records = [
        {
            "category": error.category.value,
            "score": error.score,
            "location": os.path.basename(error.sentence.place),
            "textIndex": text_indexes.setdefault(error.sentence.text, len(text_indexes)),
            "gold": error.gold,
            "predicted": error.predicted,
        }
        for error in errors
    ]
    return {"types": entity_types, "texts": list(text_indexes), "errors": records}


def _build_split_report(name: str, evaluation: Evaluation, mentions: set[str] | None) -> SplitReport:
    analysis = analyze_errors(evaluation, mentions)
    script_data = _build_script_data(sample_errors(analysis.errors, MAX_LISTED_ERRORS), list(evaluation.scores.by_type))
    f1_interval = bootstrap_f1_interval(evaluation.sentences, evaluation.spans)
    return SplitReport(name, evaluation, f1_interval, analysis, script_data)


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zhner.training.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["decimal"] = "{:.2f}".format
    environment.globals["ErrorCategory"] = ErrorCategory
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def render_report(evaluations: Mapping[str, Evaluation], history: Sequence[Epoch], mentions: set[str] | None) -> bytes:
    """The page, in UTF-8. Entities must have scores. `mentions` are those of the training data, or None if unknown."""
    has_epochs = bool(history) and history[-1].dev_loss is not None
    template = _create_environment().get_template("page.html")
    page = template.render(
        splits=[_build_split_report(name, evaluation, mentions) for name, evaluation in evaluations.items()],
        diagnosis=diagnose_history(history) if has_epochs else None,
        charts=build_charts(history) if has_epochs else [],
        best_epoch=find_best_epoch(history).number if has_epochs else None,
    )
    return page.encode(errors="replace")  # A file name that is not UTF-8 holds lone surrogates.
