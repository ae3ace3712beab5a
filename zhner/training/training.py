"""Training one model, of any architecture, with or without a teacher."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence

from zhner.annotation.spans import Sentence
from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.inference.tagger import load
from zhner.modeling.architectures import get_architecture
from zhner.training.job import Epoch, Job, Splits
from zhner.training.log_file import log_to_file
from zhner.training.paths import Paths
from zhner.training.record import format_differences
from zhner.training.results import TrainingResult, evaluate_run, log_diagnosis, write_results
from zhner.training.run import Run, check_same_run, find_record_to_resume, hint_on_interrupt, lock_directory
from zhner.training.teacher import check_teacher_types, compute_teacher_checksum, label_texts
from zhner.training.unlabelled import generate_teacher_texts

logger = logging.getLogger(__name__)


def build_training_job(config: Config, splits: Splits) -> Job:
    return get_architecture(config.get("arch")).import_stage("job_builder")(config, splits)


def _build_student_job(config: Config, options: Options, splits: Splits) -> Job:
    """A conflict with the directory's earlier run is reported before the slow labelling."""
    teacher, paths = load(config["teacher"], threads=options.threads, device=options.device), Paths(options)
    check_teacher_types(teacher, config["teacher"], splits)
    fingerprints = {"teacher": compute_teacher_checksum(config["teacher"])}
    if record := find_record_to_resume(paths, options.clean):
        check_same_run(paths, format_differences({"teacher": None} | record.signature, fingerprints))
    get_architecture(config.get("arch")).import_stage("trainer")
    train_types = splits.list_train_types()

    def label_train_types(texts: Sequence[str]) -> list[Sentence]:
        return [
            sentence._replace(spans=[span for span in sentence.spans if span.type in train_types])
            for sentence in label_texts(teacher, fingerprints["teacher"], texts, paths.teacher_labels)
        ]

    labelled = label_train_types(splits.unlabelled)
    labelled += label_train_types(generate_teacher_texts(splits, labelled, config))
    job = build_training_job(config, splits._replace(model_labelled=labelled))
    return job._replace(fingerprints={**job.fingerprints, **fingerprints})


def train_model(
    config: Config, options: Options, splits: Splits, on_epoch_end: Callable[[Epoch], None] | None = None
) -> TrainingResult:
    """Train or resume in `options.ckpt_path`, and write the results. `config` comes from `resolve_config`.

    `on_epoch_end` may raise to stop the run.
    """
    paths, run = Paths(options), None
    with lock_directory(paths.lock), hint_on_interrupt(lambda: bool(options.clean and run and run.history)):
        if config.get("teacher"):
            job = _build_student_job(config, options, splits)
        else:
            job = build_training_job(config, splits)
        run = Run(job, paths, options.clean, config)
        with log_to_file(paths.log):
            if run.is_finished:
                logger.info(f"{paths.directory} has already finished training. {run.format_resume_hint()}")
            else:
                for epoch in run.architecture.import_stage("trainer")(run, options):
                    if on_epoch_end:
                        on_epoch_end(epoch)
            result = evaluate_run(run, options)
            write_results(result)
            log_diagnosis(result)
    return result
