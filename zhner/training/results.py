"""What training reports: each epoch's scores, and the saved model's predictions, report and summary."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import orjson

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import flatten_sentence
from zhner.config.options import Options
from zhner.corpus.splitting import hash_training_texts
from zhner.evaluation.evaluator import Evaluation, evaluate_tagger
from zhner.evaluation.score_report import format_report
from zhner.formats.columns import escape_tokens
from zhner.inference.tagger import Tagger
from zhner.modeling.architectures import get_architecture
from zhner.modeling.modelfile import TrainedModel, read_model
from zhner.scoring import bootstrap_f1_interval, score_sentences
from zhner.training.diagnosis import diagnose_history
from zhner.training.job import Splits, find_best_epoch
from zhner.training.report import render_report
from zhner.training.run import Run
from zhner.training.stopping import count_entities
from zhner.util.files import write_atomically

logger = logging.getLogger(__name__)


class TrainingResult(NamedTuple):
    run: Run
    evaluations: Mapping[str, Evaluation]  # Of the saved model, on "dev" and, if there is one, "test".

    @property
    def dev_f1(self) -> float:
        return self.evaluations["dev"].scores.overall.f1


def _evaluate_splits(tagger: Tagger, splits: Splits) -> dict[str, Evaluation]:
    evaluations = {}
    for name, sentences in {"dev": splits.dev, "test": splits.test}.items():
        if sentences:
            labelled_types = {span.type for sentence in sentences for span in sentence.spans}
            evaluations[name] = _ignore_types(evaluate_tagger(tagger, sentences), splits.kept_types - labelled_types)
    return evaluations


def _ignore_types(evaluation: Evaluation, ignored_types: frozenset[str]) -> Evaluation:
    if not ignored_types:
        return evaluation
    entities = [[each for each in own if each["type"] not in ignored_types] for own in evaluation.entities]
    spans = [[span for span in own if span.type not in ignored_types] for own in evaluation.spans]
    return Evaluation(evaluation.sentences, entities, spans, score_sentences(evaluation.sentences, spans))


def score_epoch(model: TrainedModel, splits: Splits, options: Options) -> tuple[float, float | None]:
    """Log the conlleval report for dev and for test, and return their F1. A slow architecture scores only dev."""
    if get_architecture(model.settings.arch).is_slow:
        splits = splits._replace(test=[])
    f1_by_split = {}
    tagger = Tagger(model, threads=options.threads, device=options.device)
    for name, evaluation in _evaluate_splits(tagger, splits).items():
        logger.info(f"{name}: {format_report(evaluation.scores).rstrip()}")
        f1_by_split[name] = evaluation.scores.overall.f1
    return f1_by_split["dev"], f1_by_split.get("test")


def _format_predictions(evaluation: Evaluation) -> Iterator[str]:
    for (text, gold, _), predicted in zip(map(flatten_sentence, evaluation.sentences), evaluation.spans, strict=True):
        tag_columns = (spans_to_tags(len(text), spans, "iob") for spans in (gold, predicted))
        yield from map("\t".join, zip(escape_tokens(text), *tag_columns, strict=True))
        yield ""


def evaluate_run(run: Run, options: Options) -> TrainingResult:
    """The model is read back from its file, so that the scores are those that the user gets."""
    tagger = Tagger(read_model(run.paths.model), scores=True, threads=options.threads, device=options.device)
    return TrainingResult(run, _evaluate_splits(tagger, run.job.splits))


def write_results(result: TrainingResult) -> None:
    run, paths, splits = result.run, result.run.paths, result.run.job.splits
    for name, evaluation in result.evaluations.items():
        write_atomically(paths.predictions[name], "\n".join([*_format_predictions(evaluation), ""]).encode())
    mentions = {sentence.text[start:end] for sentence in splits.train for start, end, _ in sentence.spans}
    write_atomically(paths.mentions, orjson.dumps(sorted(mentions)))
    write_atomically(paths.text_hashes, b"".join(sorted(hash_training_texts(splits.train) | splits.base_text_hashes)))
    write_atomically(paths.report, render_report(result.evaluations, run.history, mentions))


def log_diagnosis(result: TrainingResult) -> None:
    run = result.run
    if run.has_stopped_early:
        logger.info(
            f"--patience={run.settings.patience} stopped the run after epoch {len(run.history)} of {run.max_epoch}."
        )
    if run.architecture.has_epochs:
        logger.info(diagnose_history(run.history))
    if not result.dev_f1:
        logger.warning(
            "the best dev F1 is 0: the model finds no entity correctly. Check the labels with the check command, "
            "then add data, raise --max_epoch or try another --lr."
        )


def format_f1(evaluation: Evaluation) -> str:
    low, high = bootstrap_f1_interval(evaluation.sentences, evaluation.spans)
    return f"{evaluation.scores.overall.f1:.2f} (95% interval {low:.1f} to {high:.1f})"


def format_summary(result: TrainingResult) -> str:
    run, evaluations = result
    scores = f"{'Dev' if run.keeps_last_epoch else 'Best dev'} F1 {format_f1(evaluations['dev'])}"
    if run.architecture.has_epochs:
        scores += f" at epoch {find_best_epoch(run.history).number} of {len(run.history)}"
    if "test" in evaluations:
        scores += f"; its test F1 is {format_f1(evaluations['test'])}"
    if run.keeps_last_epoch:
        entity_count = count_entities(run.job.splits.dev)
        scores += f"\nDev has too few entities ({entity_count}) to select an epoch, so the last epoch is kept."
    return f"{scores}\nModel: {run.paths.model}\nReport: {run.paths.report}\n"
