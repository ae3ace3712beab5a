"""Fine-tuning a BERT-style encoder."""

from __future__ import annotations

import dataclasses
import logging
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from tqdm import tqdm

from zhner.annotation.spans import Sentence
from zhner.config.options import Options
from zhner.modeling.bert.batching import bucket_by_length
from zhner.modeling.bert.classifier import TokenClassifier, load_classifier
from zhner.modeling.bert.network import select_device
from zhner.modeling.bert.tokens import split_sequence
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text
from zhner.training.job import Epoch
from zhner.training.recipe import compute_linear_decay
from zhner.training.results import score_epoch
from zhner.training.run import Run
from zhner.util.parallel import count_cores

logger = logging.getLogger(__name__)

FROZEN_SHARE = 1 / 3  # Of the layers, from the bottom. The embeddings are always frozen.
LAYER_DECAY = 0.9  # Each layer's learning rate, as a share of that of the layer above it.
HEAD_LR_FACTOR = 20
WARM_UP_SHARE = 0.1
WEIGHT_DECAY = 0.01
LENGTH_NOISE = 0.3  # Lengths are scaled by up to this share before sorting, so that batches differ between epochs.
# (max_tokens, max_padding) of one forward pass. A larger batch accumulates its gradient, which bounds memory.
PASS_LIMITS = {"cpu": (1024, 0.25), "cuda": (8192, 1.0)}
CHECKPOINT_SUFFIX = ".data-00000-of-00001"
_IGNORED_TARGET = -100
_LAYER_INDEX = re.compile(r"\.layer\.(\d+)\.")


class Example(NamedTuple):
    char_ids: np.ndarray  # [T]
    tag_ids: np.ndarray  # [T]


def encode_examples(model: TrainedModel, sentences: Sequence[Sentence], max_length: int) -> list[Example]:
    examples = []
    for sentence in sentences:
        char_ids = model.encoder.encode(Text([sentence.text]))[0]
        tag_ids = np.array(model.tagset.encode_spans(len(char_ids), sentence.spans), np.int64)
        windows = split_sequence(len(char_ids), max_length)
        examples += [Example(char_ids[start:end], tag_ids[start:end]) for start, end, _, _ in windows]
    return examples


def _compute_lr_factor(name: str, layer_count: int) -> float:
    """A parameter's learning rate, as a multiple of --lr. 0 freezes it."""
    if name.startswith("head."):
        return HEAD_LR_FACTOR
    if match := _LAYER_INDEX.search(name):
        index = int(match[1])
        return 0 if index < int(FROZEN_SHARE * layer_count) else LAYER_DECAY ** (layer_count - 1 - index)
    return 0 if "embedding" in name else 1


class Trainer:
    """A classifier and its optimizer. Frozen parameters keep sharing the memory of the initial model."""

    def __init__(self, classifier: TokenClassifier, device: str) -> None:
        self.classifier, self.device = classifier.to(device).train(), device
        self._parameters: dict[str, torch.nn.Parameter] = {}
        groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
        for name, parameter in classifier.named_parameters():
            lr_factor = _compute_lr_factor(name, classifier.config.num_hidden_layers)
            if parameter.requires_grad_(lr_factor > 0).requires_grad:
                parameter.data = parameter.data.clone()
                self._parameters[name] = parameter
                groups.setdefault((lr_factor, WEIGHT_DECAY if parameter.ndim > 1 else 0), []).append(parameter)
        self._optimizer = torch.optim.AdamW(
            [
                {"params": group, "lr_factor": factor, "weight_decay": decay}
                for (factor, decay), group in groups.items()
            ],
            fused=True,
        )
        self._uses_bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def train_batch(self, batch: Sequence[Example], lr: float, loss_scale: float) -> float:
        """One update, on the summed loss times `loss_scale`. Returns the summed loss."""
        lengths = [len(example.char_ids) for example in batch]
        losses = []
        for indexes in bucket_by_length(range(len(batch)), lengths, *PASS_LIMITS[self.device]):
            loss = self._compute_loss([batch[index] for index in indexes])
            (loss * loss_scale).backward()
            losses.append(loss.detach())
        torch.nn.utils.clip_grad_norm_(self._parameters.values(), 1.0, foreach=True)
        for group in self._optimizer.param_groups:
            group["lr"] = lr * group["lr_factor"]
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(sum(losses))

    def _compute_loss(self, examples: Sequence[Example]) -> torch.Tensor:
        with torch.autocast(self.device, torch.bfloat16, self._uses_bfloat16):
            scores = self.classifier([example.char_ids for example in examples])  # [B, T, K]
        rows = [torch.from_numpy(example.tag_ids) for example in examples]
        targets = torch.nn.utils.rnn.pad_sequence(rows, True, _IGNORED_TARGET).to(self.device)  # [B, T]
        return torch.nn.functional.cross_entropy(
            scores.float().flatten(0, 1), targets.flatten(), ignore_index=_IGNORED_TARGET, reduction="sum"
        )

    def get_weights(self) -> dict[str, np.ndarray]:
        """On a CPU these are views, valid until the next update."""
        return {name: tensor.cpu().numpy() for name, tensor in self.classifier.state_dict().items()}

    def serialize_checkpoint(self) -> bytes:
        tensors: dict[str, torch.Tensor] = {}
        for name, parameter in self._parameters.items():
            state = {"value": parameter.data, **self._optimizer.state[parameter]}
            tensors |= {f"{name}/{key}": tensor for key, tensor in state.items()}
        return safetensors.torch.save(tensors)

    def restore_checkpoint(self, files: Mapping[str, bytes]) -> None:
        tensors = safetensors.torch.load(files[CHECKPOINT_SUFFIX])
        for name, parameter in self._parameters.items():
            parameter.data.copy_(tensors.pop(f"{name}/value"))
            keys = ("step", "exp_avg", "exp_avg_sq")
            self._optimizer.state[parameter] = {key: tensors.pop(f"{name}/{key}").to(self.device) for key in keys}


def draw_batches(examples: Sequence[Example], batch_size: int, rng: np.random.Generator) -> list[list[Example]]:
    """Examples of similar length, in random order."""
    lengths = np.array([len(example.char_ids) for example in examples])
    order = np.argsort(lengths * rng.uniform(1 - LENGTH_NOISE, 1 + LENGTH_NOISE, len(lengths)), kind="stable")
    starts = rng.permutation(np.arange(0, len(order), batch_size))
    return [[examples[index] for index in order[start : start + batch_size]] for start in starts]


def train_epochs(run: Run, options: Options) -> Iterator[Epoch]:
    """Train to the end of the run, yielding each epoch once it is recorded."""
    initial_model, threads = run.job.model, options.threads or count_cores()
    trainer = Trainer(load_classifier(initial_model), select_device(options.device))
    examples = encode_examples(initial_model, run.job.examples, trainer.classifier.max_length)
    logger.info(
        f"Fine-tuning {run.settings.encoder} on {len(examples):,} sentences with types "
        f"{', '.join(initial_model.tagset.types)}: {run.max_epoch} epochs of "
        f"{math.ceil(len(examples) / run.settings.batch_size):,} steps, on the "
        f"{'GPU' if trainer.device == 'cuda' else 'CPU'}."
    )
    run.restore_checkpoint(trainer.restore_checkpoint, KeyError, RuntimeError, safetensors.SafetensorError)
    while not run.is_finished:
        start_time, number = time.perf_counter(), len(run.history) + 1
        torch.set_num_threads(threads)
        running_loss = _train_epoch(trainer, examples, run, options.steps_check)
        model = dataclasses.replace(initial_model, weights=trainer.get_weights())
        if not all(np.isfinite(array).all() for array in model.weights.values()):
            raise run.build_divergence_error()
        logger.info(f"Epoch {number}/{run.max_epoch}: training loss {running_loss:.4f}")
        dev_f1, test_f1 = score_epoch(model, run.job.splits, options)
        epoch = Epoch(number, time.perf_counter() - start_time, dev_f1, test_f1, running_loss)
        run.record_epoch(epoch, model, {CHECKPOINT_SUFFIX: trainer.serialize_checkpoint()})
        yield epoch


def _train_epoch(trainer: Trainer, examples: Sequence[Example], run: Run, steps_check: int) -> float:
    """The mean loss of a sentence. Batches and dropout depend only on the seed and the epoch's number."""
    settings, number = run.settings, len(run.history) + 1
    rng = np.random.default_rng([settings.seed, number])
    batches = draw_batches(examples, settings.batch_size, rng)
    loss_scale = len(batches) / sum(len(example.char_ids) for example in examples)  # Equal for every character.
    losses: list[float] = []
    with (
        torch.random.fork_rng([torch.cuda.current_device()] if trainer.device == "cuda" else []),
        tqdm(batches, f"Epoch {number}/{run.max_epoch}", leave=False, disable=None, unit="step") as progress_bar,
    ):
        torch.manual_seed(int(rng.integers(2**31)))
        for step, batch in enumerate(progress_bar, 1):
            progress = (number - 1 + (step - 0.5) / len(batches)) / run.max_epoch
            lr = settings.lr * compute_linear_decay(progress, WARM_UP_SHARE)
            losses.append(trainer.train_batch(batch, lr, loss_scale))
            if not math.isfinite(losses[-1]):
                raise run.build_divergence_error()
            if step % steps_check == 0:
                mean_loss = np.mean(losses[-steps_check:]) / settings.batch_size
                logger.info(f"Epoch {number}, step {step:,}/{len(batches):,}: loss {mean_loss:.4f}")
    return sum(losses) / len(examples)
