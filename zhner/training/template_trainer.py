"""Training the template CRF with CRFsuite."""

from __future__ import annotations

import dataclasses
import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pycrfsuite
from tqdm import tqdm

from zhner.annotation.spans import Sentence
from zhner.config.merging import PRESET_DIRECTORY, Config
from zhner.config.options import Options
from zhner.modeling.builder import build_untrained_model
from zhner.modeling.modelfile import TrainedModel
from zhner.modeling.template.kernels import compile_template, compute_feature_keys
from zhner.modeling.template.syntax import parse_template, read_template
from zhner.segment import Text
from zhner.training.crfsuite import encode_names, read_weights
from zhner.training.fingerprints import fingerprint_bytes
from zhner.training.job import Epoch, Job, Splits
from zhner.training.resolution import resolve_settings
from zhner.training.results import score_epoch
from zhner.training.run import Run
from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)

ITERATIONS = 100
PARAMETERS = {"c1": 0.05, "c2": 0.01, "max_iterations": ITERATIONS, "feature.possible_transitions": True}
TEMPORARY_FILE = "crfsuite.partial"  # Fixed, so that the next run removes the file of a killed one.


class _Trainer(pycrfsuite.BaseTrainer):
    progress_bar: tqdm

    def message(self, message: str) -> None:
        """CRFsuite calls this with each line of its log, which is also when Ctrl-C takes effect."""
        if message.startswith("***** Iteration"):
            self.progress_bar.update()


def _encode_examples(model: TrainedModel, sentences: Iterable[Sentence]) -> Iterator[tuple[list, list]]:
    """Each sentence's attributes and labels."""
    template, tagset = parse_template(model.network_config, "the template"), model.tagset
    compiled_template = compile_template(template)
    labels = encode_names(np.arange(len(tagset)))
    for sentence in sentences:
        items = encode_names(compute_feature_keys(model.encoder.encode(Text([sentence.text])), *compiled_template).T)
        gold = [labels[tag_id] for tag_id in tagset.encode_spans(len(items), sentence.spans)]
        if template.transitions:
            yield items, gold
        else:  # CRFsuite always learns transitions, but sequences of one character give it none to learn.
            yield from (([item], [label]) for item, label in zip(items, gold, strict=True))


def train_crfsuite(model: TrainedModel, sentences: Sequence[Sentence], path: Path) -> None:
    """Write CRFsuite's own model file."""
    trainer = _Trainer("lbfgs", PARAMETERS)
    with tqdm(sentences, "Features", leave=False, disable=None, unit="sentence") as progress_bar:
        for items, labels in _encode_examples(model, progress_bar):
            trainer.append(items, labels)
    with tqdm(desc="Training", total=ITERATIONS, leave=False, disable=None, unit="iteration") as trainer.progress_bar:
        trainer.train(os.fsencode(path))


def _train_weights(model: TrainedModel, sentences: Sequence[Sentence], temporary_path: Path) -> TrainedModel:
    try:
        temporary_path.write_bytes(b"")  # An unwritable directory fails now, not after training.
        train_crfsuite(model, sentences, temporary_path)
        data = temporary_path.read_bytes()
    except pycrfsuite.CRFSuiteError as error:
        raise ZhnerError(f"CRFsuite failed with code {error.code}. Try less data or a shorter template.") from None
    finally:
        temporary_path.unlink(missing_ok=True)
    try:
        return dataclasses.replace(model, weights=read_weights(data, len(model.tagset)))
    except ValueError:
        raise ZhnerError(
            f"CRFsuite could not write all of {temporary_path}. Free some space, then run the command again."
        ) from None


def build_job(config: Config, splits: Splits) -> Job:
    settings = resolve_settings(config, template=str(PRESET_DIRECTORY / "default.template"))
    template = read_template(str(settings.template))
    model, examples = build_untrained_model(settings, [*splits.train, *splits.model_labelled])
    fingerprints = {"template": fingerprint_bytes([template.encode()])}
    return Job(dataclasses.replace(model, network_config=template), splits, examples, fingerprints)


def train_epochs(run: Run, options: Options) -> Iterator[Epoch]:
    """The whole of training counts as one epoch."""
    start_time, splits = time.perf_counter(), run.job.splits
    logger.info(f"Training a template CRF on {len(splits.train):,} sentences, for up to {ITERATIONS} iterations.")
    model = _train_weights(run.job.model, run.job.examples, run.paths.directory / TEMPORARY_FILE)
    dev_f1, test_f1 = score_epoch(model, splits, options)
    epoch = Epoch(1, time.perf_counter() - start_time, dev_f1, test_f1)
    run.record_epoch(epoch, model, {})
    yield epoch
