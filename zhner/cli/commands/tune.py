"""`tune`: search settings with Optuna, by dev F1, and write the best as a config file."""

from __future__ import annotations

import dataclasses
import logging
import os
import random
from collections.abc import Collection
from pathlib import Path
from typing import Any

import optuna
import orjson
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from zhner.app.loader import load_splits
from zhner.cli.commands import CommandContext
from zhner.cli.logs import suppress_info_logs
from zhner.cli.output import write_text
from zhner.config.merging import Config
from zhner.config.settings import FILE_SETTINGS, Settings
from zhner.modeling.architectures import get_architecture
from zhner.training.job import Epoch, Splits
from zhner.training.record import build_resume_signature, format_differences
from zhner.training.resolution import get_vector_source, resolve_config
from zhner.training.run import hint_on_interrupt, lock_directory
from zhner.training.training import build_training_job, train_model
from zhner.util.errors import DivergenceError, ZhnerError

logger = logging.getLogger(__name__)

SEARCH_SPACE: dict[str, BaseDistribution] = {
    "char_dim": CategoricalDistribution([50, 100, 200, 300]),
    "lstm_dim": CategoricalDistribution([64, 100, 128, 192]),
    "lr": FloatDistribution(3e-4, 1e-2, log=True),
    "dropout": FloatDistribution(0.1, 0.7, step=0.05),
    "batch_size": CategoricalDistribution([8, 20, 32, 64]),
}
_FINISHED_STATES = (TrialState.COMPLETE, TrialState.PRUNED)


def _select_space(config: Config, explicit_flags: Collection[str]) -> dict[str, BaseDistribution]:
    """An explicit flag is not searched, nor is a width that a vector file or `init_from` determines."""
    fixed = {*explicit_flags, *(("char_dim", "lstm_dim") if config.get("init_from") else ())}
    if os.path.isfile(get_vector_source(config) or ""):
        fixed.add("char_dim")
    if not SEARCH_SPACE.keys() <= set(get_architecture(config.get("arch")).flags) or fixed >= SEARCH_SPACE.keys():
        raise ZhnerError(
            f"nothing to tune: it searches a BiLSTM's {', '.join(SEARCH_SPACE)}, except those given as flags."
        )
    return {name: distribution for name, distribution in SEARCH_SPACE.items() if name not in fixed}


def _sample_splits(splits: Splits, fraction: float, seed: int) -> Splits:
    train = random.Random(seed).sample(splits.train, round(fraction * len(splits.train)))
    if not any(sentence.spans for sentence in train):
        raise ZhnerError(f"--fraction={fraction} leaves no entities to train on. Give a larger one.")
    return splits._replace(train=train)


def _open_study(journal: Path, signature: dict[str, Any], clean: bool) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if clean:
        journal.unlink(missing_ok=True)
    study = optuna.create_study(
        study_name="zhner",
        storage=JournalStorage(JournalFileBackend(str(journal))),
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=max(1, signature["max_epoch"] // 4)),
        load_if_exists=True,
    )
    if differences := format_differences(study.user_attrs.get("about", signature), signature):
        raise ZhnerError(
            f"{journal.parent} holds a search with other data or settings:\n{differences}"
            "Restore the old values to resume, give another --ckpt_path, or add --clean=True to restart the search."
        )
    study.set_user_attr("about", signature)
    return study


def _format_config(config: Config) -> str:
    """The settings of `config` as a config file that works from any directory."""
    values = {field.name: config[field.name] for field in dataclasses.fields(Settings) if field.name in config}
    for name in values.keys() & FILE_SETTINGS:
        if os.path.exists(values[name] or ""):
            values[name] = os.path.abspath(values[name])
    return orjson.dumps(values, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def run_command(context: CommandContext) -> None:
    """The first trial is the given settings, so the result is never worse on dev than they are."""
    config, options = resolve_config(context.config, context.options.nest_directory("tune")), context.options
    space = _select_space(config, context.explicit_flags)
    job = build_training_job(config, load_splits(config, options, with_test=False))
    settings = job.model.settings
    splits = _sample_splits(job.splits, options.fraction, settings.seed)
    directory, epochs = Path(options.ckpt_path) / "tune", settings.max_epoch
    trial_options = dataclasses.replace(options.nest_directory("tune", "trial"), clean=True)

    def run_trial(trial: optuna.Trial, values: dict[str, Any]) -> tuple[TrialState, float | None]:
        def on_epoch_end(epoch: Epoch) -> None:
            trial.report(epoch.dev_f1, epoch.number)
            if epoch.number < epochs and trial.should_prune():
                raise optuna.TrialPruned

        try:
            with suppress_info_logs():
                result = train_model({**config, "max_epoch": epochs, **values}, trial_options, splits, on_epoch_end)
        except (optuna.TrialPruned, DivergenceError):
            return TrialState.PRUNED, None
        return TrialState.COMPLETE, result.dev_f1

    with lock_directory(directory / ".zhner.lock"), hint_on_interrupt(lambda: options.clean):
        signature = build_resume_signature(job) | {
            "max_epoch": epochs,
            "fraction": options.fraction,
            "searched": list(space),
        }
        study = _open_study(directory / "journal.log", signature, options.clean)
        while (trial_count := len(study.get_trials(False, _FINISHED_STATES))) < options.trials:
            study.sampler = optuna.samplers.TPESampler(seed=settings.seed + trial_count, n_startup_trials=6)
            trial = study.ask(space if trial_count else {})
            values = {name: getattr(job.model.settings, name) for name in space} | trial.params
            values = {name: round(value, 6) for name, value in values.items()}
            trial.set_user_attr("values", values)
            state, f1 = run_trial(trial, values)
            study.tell(trial, f1, state)
            logger.info(
                f"Trial {trial_count + 1}/{options.trials}: {values}: {'pruned' if f1 is None else f'dev F1 {f1:.2f}'}"
            )
        if not study.get_trials(False, [TrialState.COMPLETE]):
            raise ZhnerError("no trial trained to the end. Give more --trials, or a lower --lr.")
        write_text(_format_config({**context.config, **study.best_trial.user_attrs["values"]}), options.output_file)
        write_text(f"Best dev F1 {study.best_value:.2f}. Train with --config_file={options.output_file}\n", None)
