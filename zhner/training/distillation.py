"""`train_teacher`: train without a teacher, fine-tune one, train its student, and keep the better model.

Each stage is an ordinary run in a subdirectory, so each resumes on its own.
"""

from __future__ import annotations

import dataclasses
import logging

from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.modeling.architectures import get_architecture
from zhner.training.estimate import log_distillation_plan
from zhner.training.job import Splits
from zhner.training.log_file import log_to_file
from zhner.training.paths import Paths
from zhner.training.record import format_differences
from zhner.training.results import TrainingResult, format_f1, write_results
from zhner.training.run import (
    ResumeError,
    Run,
    check_same_run,
    find_record_to_resume,
    hint_on_interrupt,
    lock_directory,
)
from zhner.training.training import train_model

logger = logging.getLogger(__name__)

TEACHER_ARCHITECTURE = "bert"
_TEACHER_FLAGS = ("encoder", "seed", "tag_schema", "normalization")  # The other settings are the student's.


def _train_stage(name: str, config: Config, options: Options, splits: Splits) -> TrainingResult:
    """--clean restarts a stage only if its data or settings have changed: the same run would give the same model."""
    stage_options = dataclasses.replace(options.nest_directory(name), clean=False)
    logger.info(f"Training the {name} in {stage_options.ckpt_path}")
    if name == "student":
        stage_options = dataclasses.replace(stage_options, summary_path=options.summary_path)
    if name != "teacher" and (options.backend, options.device) == ("auto", "gpu"):  # The GPU is for the teacher.
        stage_options = dataclasses.replace(stage_options, device="auto")
    try:
        return train_model(config, stage_options, splits)
    except ResumeError:
        if not options.clean:
            raise
    return train_model(config, dataclasses.replace(stage_options, clean=True), splits)


def distil_model(config: Config, options: Options, splits: Splits) -> tuple[TrainingResult, dict[str, TrainingResult]]:
    """The result in `options.ckpt_path`, and that of each stage by name."""
    paths = Paths(options)
    teacher_config = {"arch": TEACHER_ARCHITECTURE} | {name: config[name] for name in _TEACHER_FLAGS if name in config}
    for stage_config in (teacher_config, config):  # Report a missing library before any slow work.
        get_architecture(stage_config.get("arch")).import_stage("trainer")
    with lock_directory(paths.lock), hint_on_interrupt(lambda: False):
        if record := find_record_to_resume(paths, options.clean):
            signature = {"train_teacher": False} | record.signature
            check_same_run(paths, format_differences(signature, {"train_teacher": True}))
        with log_to_file(paths.log):
            log_distillation_plan(config, teacher_config, options, splits)
            stages = {
                "baseline": _train_stage("baseline", config, options, splits),
                "teacher": _train_stage("teacher", teacher_config, options, splits),
            }
            if stages["teacher"].dev_f1 >= stages["baseline"].dev_f1:
                student_config = {**config, "teacher": str(stages["teacher"].run.paths.directory)}
                stages["student"] = _train_stage("student", student_config, options, splits)
            best = stages[_select_stage(stages)]
            result = best._replace(run=Run(best.run.job, paths, True, config))
            result.run.copy_from(best.run)
            write_results(result)
    return result, stages


def _select_stage(stages: dict[str, TrainingResult]) -> str:
    return "student" if "student" in stages and stages["student"].dev_f1 >= stages["baseline"].dev_f1 else "baseline"


def format_stages(stages: dict[str, TrainingResult]) -> str:
    lines = [
        f"{name.capitalize()}: "
        + ", ".join(f"{split} F1 {format_f1(each)}" for split, each in stage.evaluations.items())
        for name, stage in stages.items()
    ]
    if _select_stage(stages) == "baseline":
        worse_stage = "student" if "student" in stages else "teacher"
        lines.append(
            f"The {worse_stage} is worse on dev than the baseline, which had no teacher: keeping the baseline."
        )
    return "\n".join(lines) + "\n"
