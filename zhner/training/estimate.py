"""The plan that `train_teacher` logs before it starts: its download, and the approximate time of each stage."""

from __future__ import annotations

import logging
import time

import numpy as np

from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.kernels.emissions import add_product
from zhner.kernels.simd import pad_matrix
from zhner.training.job import Splits
from zhner.training.recipe import count_chars, count_labelled_copies, select_max_epoch
from zhner.training.resolution import resolve_settings
from zhner.training.unlabelled import compute_teacher_budget
from zhner.util.errors import import_extra
from zhner.util.parallel import count_cores

logger = logging.getLogger(__name__)

# A training step's multiply-adds for each weight and character, as a multiple of the forward pass's: three
# products, at the share of the product kernel's rate that a whole step reaches.
_STEP_COST = 6.0


def _measure_product_rate() -> float:
    """The multiply-adds a second of the kernels' matrix product, on one core."""
    result, left, right = (pad_matrix(np.ones(shape)) for shape in ((240, 384), (240, 384), (384, 384)))
    durations = []
    for _ in range(5):
        start_time = time.perf_counter()
        add_product(result, left, right)
        durations.append(time.perf_counter() - start_time)
    return 240 * 384 * 384 / min(durations)


def _estimate_bilstm_seconds(config: Config, splits: Splits, teacher_chars: int, product_rate: float) -> float:
    settings = resolve_settings(config)
    labelled_copies = count_labelled_copies(splits, teacher_chars)
    char_count = labelled_copies * count_chars(splits.train) + teacher_chars
    example_count = len(splits.train) * char_count // count_chars(splits.train)
    max_epoch = config.get("max_epoch") or select_max_epoch(settings, example_count, labelled_copies, teacher_chars > 0)
    input_width = settings.char_dim + settings.seg_dim + settings.pos_dim + 9 * settings.dict_dim
    weight_count = settings.lstm_dim * (6 * input_width + 8 * settings.lstm_dim)
    return _STEP_COST * weight_count * char_count * max_epoch / product_rate


def _format_duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} h" if seconds > 5400 else f"{max(1, round(seconds / 60))} min"


def log_distillation_plan(config: Config, teacher_config: Config, options: Options, splits: Splits) -> None:
    bert_estimate = import_extra("zhner.training.bert_estimate", "bert")
    logger.info(bert_estimate.describe_download(teacher_config))
    teacher_chars = compute_teacher_budget(splits, config)
    product_rate = _measure_product_rate() * min(2, options.threads or count_cores())
    tuning_seconds, labelling_seconds = bert_estimate.estimate_teacher_seconds(
        teacher_config, options, count_chars(splits.train), teacher_chars
    )
    stages = {
        "train a baseline without a teacher": _estimate_bilstm_seconds(config, splits, 0, product_rate),
        "fine-tune the teacher": tuning_seconds,
        f"label {teacher_chars:,} characters (--teacher_chars)": labelling_seconds,
        "train the student": _estimate_bilstm_seconds(config, splits, teacher_chars, product_rate),
    }
    lines = "".join(f"\n  {_format_duration(seconds):>7}  {stage}" for stage, seconds in stages.items())
    logger.info(f"Estimated time on this machine, from the start: {_format_duration(sum(stages.values()))}{lines}")
