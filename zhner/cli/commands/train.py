"""`--train=True`: train a model, or resume its training."""

from __future__ import annotations

from zhner.app.loader import Records, load_splits
from zhner.cli.commands import CommandContext
from zhner.cli.output import write_text
from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.training.distillation import distil_model, format_stages
from zhner.training.resolution import resolve_config
from zhner.training.results import format_summary
from zhner.training.training import train_model


def train_from_config(config: Config, options: Options, records: Records | None = None) -> str:
    """Returns the summary of the run."""
    config = resolve_config(config, options)
    splits = load_splits(config, options, records)
    if config.get("train_teacher") and not config.get("teacher"):
        result, stages = distil_model(config, options, splits)
        return format_stages(stages) + format_summary(result)
    return format_summary(train_model(config, options, splits))


def run_command(context: CommandContext) -> None:
    write_text(train_from_config(context.config, context.options))
