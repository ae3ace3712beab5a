"""`compare`: train several architectures on one corpus, and tabulate their scores."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Sequence

from zhner.app.loader import load_splits
from zhner.cli.commands import CommandContext
from zhner.cli.logs import suppress_info_logs
from zhner.cli.output import write_text
from zhner.inference.tagger import Tagger, count_characters, load
from zhner.scoring import bootstrap_f1_interval
from zhner.training.job import find_best_epoch
from zhner.training.resolution import resolve_config
from zhner.training.results import TrainingResult
from zhner.training.training import train_model

logger = logging.getLogger(__name__)

COMPARED_ARCHITECTURES = ("crf", "bilstm_softmax", "bilstm_crf")
HEADINGS = (
    *("arch", "precision", "recall", "F1", "95% interval"),
    *("seconds to train", "best epoch", "characters tagged a second"),
)
TIMED_CHARS = 500_000


def _measure_tagging_rate(tagger: Tagger, texts: Sequence[str]) -> float:
    repeat_count = -(-TIMED_CHARS // count_characters(texts))
    start_time = time.perf_counter()
    for _ in tagger.tag_many(itertools.chain.from_iterable([texts] * repeat_count)):
        pass
    return repeat_count * count_characters(texts) / (time.perf_counter() - start_time)


def _format_row(result: TrainingResult, split_name: str, threads: int | None) -> list[str]:
    run, evaluation = result.run, result.evaluations[split_name]
    counts, texts = evaluation.scores.overall, [sentence.text for sentence in evaluation.sentences]
    return [
        run.settings.arch,
        *(f"{measure:.2f}" for measure in (counts.precision, counts.recall, counts.f1)),
        "{:.1f} to {:.1f}".format(*bootstrap_f1_interval(evaluation.sentences, evaluation.spans)),
        f"{sum(epoch.seconds for epoch in run.history):.0f}",
        f"{find_best_epoch(run.history).number} of {len(run.history)}" if run.architecture.has_epochs else "-",
        f"{round(_measure_tagging_rate(load(run.paths.model, threads=threads), texts), -3):,.0f}",
    ]


def run_command(context: CommandContext) -> None:
    runs = []
    for arch in COMPARED_ARCHITECTURES:
        options = context.options.nest_directory("compare", arch)
        runs.append((resolve_config({**context.config, "arch": arch}, options), options))
    splits = load_splits(*runs[0])
    split_name, rows = "test" if splits.test else "dev", [list(HEADINGS)]
    for config, options in runs:
        logger.info(f"Training {config['arch']} in {options.ckpt_path}")
        with suppress_info_logs():
            rows.append(_format_row(train_model(config, options, splits), split_name, options.threads))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    table = "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)
    write_text(f"Scores on {split_name}:\n\n{table}", context.options.output_file)
