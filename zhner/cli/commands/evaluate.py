"""`evaluate`: score a saved model on labelled files."""

from __future__ import annotations

import dataclasses
import logging

import orjson

from zhner.cli.commands import CommandContext
from zhner.cli.output import write_text
from zhner.config.options import Options
from zhner.config.settings import MODEL_FILE
from zhner.evaluation.evaluator import Evaluation, evaluate_tagger
from zhner.evaluation.score_report import format_report
from zhner.formats import read_corpora
from zhner.inference.tagger import load_from_options
from zhner.modeling.modelfile import resolve_model_path
from zhner.scoring import bootstrap_f1_interval
from zhner.training.job import Epoch
from zhner.training.paths import Paths
from zhner.training.record import read_record
from zhner.training.report import render_report
from zhner.util.errors import ZhnerError
from zhner.util.files import write_atomically

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> None:
    options = context.options
    if options.output_format not in (None, "text", "json"):
        raise ZhnerError(f"--output_format={options.output_format} is not for evaluate. Choose from text, json.")
    sentences = read_corpora(options.test_file, options, "evaluate").sentences
    tagger = load_from_options(dataclasses.replace(options, scores=True))
    if unknown_types := {span.type for sentence in sentences for span in sentence.spans} - set(tagger.types):
        names = ", ".join(sorted(unknown_types))
        logger.warning(f"{', '.join(options.test_file)}: {names} not in the training data, counted as missed")
    evaluation = evaluate_tagger(tagger, sentences)
    low, high = bootstrap_f1_interval(sentences, evaluation.spans)
    if options.output_format == "json":
        scores = evaluation.scores.to_json() | {"f1_interval": [low, high]}
        output = orjson.dumps(scores, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()
    else:
        output = format_report(evaluation.scores)
    write_text(output, options.output_file)
    logger.info(f"F1 {evaluation.scores.overall.f1:.2f} (95% bootstrap interval {low:.2f} to {high:.2f})")
    _write_report(evaluation, options)


def _write_report(evaluation: Evaluation, options: Options) -> None:
    model_path = resolve_model_path(options.ckpt_path)
    paths = Paths(dataclasses.replace(options, ckpt_path=str(model_path.parent)))
    history, mentions = (_read_history(paths), _read_mentions(paths)) if model_path.name == MODEL_FILE else ([], None)
    try:
        write_atomically(paths.evaluation_report, render_report({"test": evaluation}, history, mentions))
    except OSError as error:
        if options.result_path:
            raise
        logger.warning(f"no report: {error.filename}: {error.strerror}. Give a writable --result_path.")
    else:
        logger.info(f"Report: {paths.evaluation_report}")


def _read_history(paths: Paths) -> list[Epoch]:
    try:
        return read_record(paths).history if paths.record.exists() else []
    except (OSError, ZhnerError):
        logger.warning(f"{paths.record} is damaged or unreadable, so the report omits the training curves.")
        return []


def _read_mentions(paths: Paths) -> set[str] | None:
    try:
        mentions = orjson.loads(paths.mentions.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        mentions = None
    if isinstance(mentions, list) and all(isinstance(mention, str) for mention in mentions):
        return set(mentions)
    logger.warning(f"{paths.mentions} is damaged or unreadable, so the report omits seen and unseen entities.")
    return None
