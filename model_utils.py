"""A Model in a Session: restore, train, evaluate, checkpoint."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import logging
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from tqdm import tqdm

from zhner.app.data_utils import Batch, EncodedSentences, TrainingData, encode_sentences
from zhner.app.model import Model
from zhner.config.options import Options
from zhner.config.settings import Settings
from zhner.graph import CallableOptions, storage, tf, v1
from zhner.graph.update import build_train_op
from zhner.modeling.builder import prepare_examples
from zhner.modeling.modelfile import TrainedModel
from zhner.training.job import Epoch
from zhner.training.recipe import compute_linear_decay
from zhner.training.results import score_epoch
from zhner.training.run import Run
from zhner.training.stopping import WARM_UP_SHARE
from zhner.util.errors import ZhnerError
from zhner.util.parallel import count_cores, map_in_order

logger = logging.getLogger(__name__)

DECAY_INTERVAL = 16  # Steps. Weight decay and averaging update every weight, so they are applied in bulk.


def select_backend(options: Options) -> tuple[str, bool]:
    """The backend, and whether it runs on a GPU."""
    backend = ("graph" if options.device == "gpu" else "fused") if options.backend == "auto" else options.backend
    uses_gpu = options.device != "cpu" and backend == "graph" and bool(tf.config.list_physical_devices("GPU"))
    if options.device == "gpu" and not uses_gpu:
        raise ZhnerError(
            "--device=gpu, but TensorFlow finds no GPU. Install tensorflow[and-cuda], or use --device=cpu."
        )
    return backend, uses_gpu


def compute_learning_rate(settings: Settings, progress: float) -> float:
    """`progress` runs from 0 to 1 over the whole run."""
    if settings.lr_schedule == "constant":
        return settings.lr
    return settings.lr * compute_linear_decay(progress, WARM_UP_SHARE)


class Trainer:
    """The training graph and its Session.

    The fused backend divides each batch between two Models that share their weights, one for each of two cores.
    The number is fixed so that a seed gives the same model on any machine. `averages` are what is scored and saved.
    """

    def __init__(self, spec: TrainedModel, backend: str, uses_gpu: bool, threads: int) -> None:
        self.spec, settings = spec, spec.settings
        self.threads = min(threads, 2) if backend == "fused" else threads
        with tf.Graph().as_default() as graph:
            initial_values = {name: v1.placeholder(tf.float32, array.shape) for name, array in spec.weights.items()}
            self.weights = _create_variables(initial_values, "")
            self.averages = _create_variables(initial_values, "average/") if settings.average_epochs else self.weights
            self.best_dev_f1 = tf.Variable(0.0, trainable=False, name="best_dev_f1")
            self.best_test_f1 = tf.Variable(0.0, trainable=False, name="best_test_f1")

            self._dropout_seed, self._rates = v1.placeholder(tf.int32, [2]), v1.placeholder(tf.float32, [2])
            lr, per_sentence = tf.unstack(self._rates)
            shards = range(2 if backend == "fused" else 1)
            self.shards = [Model(spec, self.weights, backend, self._dropout_seed + [0, 16 * shard]) for shard in shards]
            losses = [tf.reduce_sum(shard.losses) * per_sentence for shard in self.shards]
            with tf.control_dependencies([build_train_op(losses, self.weights, settings, lr)]):
                step = tf.identity(tf.add_n(losses))  # add_n of one shard makes no op to attach the update to.
            step_inputs = [
                self._dropout_seed,
                self._rates,
                *(each for shard in self.shards for each in _list_inputs(shard)),
            ]
            self._scorer = Model(spec, self.averages, backend)

            self._decay_rates = v1.placeholder(tf.float32, [2])
            decay_rate, averaging_rate = tf.unstack(self._decay_rates)
            kernels = [variable for name, variable in self.weights.items() if name.endswith("_kernel")]
            with tf.control_dependencies([each.assign_sub(decay_rate * each, read_value=False) for each in kernels]):
                pairs = zip(self.averages.values(), self.weights.values(), strict=True)
                self._decay_op = tf.group(
                    [mean.assign_add(averaging_rate * (current - mean), read_value=False) for mean, current in pairs]
                )
            self._f1 = v1.placeholder(tf.float32, [2])
            best_scores = zip((self.best_dev_f1, self.best_test_f1), tf.unstack(self._f1), strict=True)
            self._update_best_op = tf.group([best.assign(tf.maximum(best, f1)) for best, f1 in best_scores])
            self.saver = v1.train.Saver(save_relative_paths=True, max_to_keep=None)
            initialize = v1.global_variables_initializer()
        config = v1.ConfigProto(
            allow_soft_placement=True,
            device_count=None if uses_gpu else {"GPU": 0},
            gpu_options=v1.GPUOptions(allow_growth=True),
            intra_op_parallelism_threads=1 if backend == "fused" else threads,
            inter_op_parallelism_threads=self.threads,
            use_per_session_threads=True,
        )
        self.session = v1.Session(graph=graph, config=config)
        # Session.run would spend a tenth of each step working out its arguments again.
        callable_options = CallableOptions(feed=[each.name for each in step_inputs], fetch=[step.name])
        self._step = self.session._make_callable_from_options(callable_options)
        self.session.run(initialize, {initial_values[name]: array for name, array in spec.weights.items()})

    def run_step(self, batches: Sequence[Batch], lr: float, number: int) -> float:
        """Train on one batch, divided between the shards, and return its loss."""
        sentences = sum(len(batch.lengths) for batch in batches)
        dropout_seed = np.array([self.spec.settings.seed, 64 * number % 2**31], np.int32)
        return float(self._step(dropout_seed, np.array([lr, 1 / sentences], np.float32), *itertools.chain(*batches))[0])

    def apply_decay_and_averaging(self, decay_rate: float, averaging_rate: float) -> None:
        """Scale the kernels by 1 - `decay_rate`, then move the averages towards the weights by `averaging_rate`."""
        self.session.run(self._decay_op, {self._decay_rates: (decay_rate, averaging_rate)})

    def update_best_scores(self, dev_f1: float, test_f1: float) -> None:
        self.session.run(self._update_best_op, {self._f1: (dev_f1, test_f1)})

    def compute_loss(self, data: EncodedSentences) -> float:
        """The mean over sentences, without dropout."""

        def sum_losses(batch: Batch) -> float:
            feed = dict(zip(_list_inputs(self._scorer), batch, strict=True))
            return float(self.session.run(self._scorer.losses, feed).sum())

        batches = map(data.build_batch, data.bucket_by_length(32))
        return sum(map_in_order(sum_losses, batches, self.threads, lambda batch: batch.targets.size)) / len(
            data.lengths
        )

    def copy_model(self) -> TrainedModel:
        return dataclasses.replace(self.spec, weights=self.session.run(self.averages))


def _create_variables(initial_values: Mapping[str, tf.Tensor], scope: str) -> dict[str, tf.Variable]:
    variables = {}
    for name, value in initial_values.items():
        with tf.device("/cpu:0" if name.endswith("_embedding") else ""):
            variables[name] = tf.Variable(value, trainable=not scope, name=scope + name)
    return variables


def _list_inputs(model: Model) -> list[tf.Tensor]:
    """In the order of a Batch."""
    return [model.ids, model.targets, model.lengths]


def train_epochs(run: Run, options: Options) -> Iterator[Epoch]:
    """Train to the end of the run, yielding each epoch once it is safely recorded."""
    spec, splits, threads = run.job.model, run.job.splits, options.threads or count_cores()
    examples = run.job.examples
    backend, uses_gpu = select_backend(options)
    data = TrainingData(examples, spec, threads)
    dev = prepare_examples(spec, run.job.dev_targets or splits.dev)
    sample = random.Random(0).sample(examples, min(len(examples), len(dev)))
    loss_sets = encode_sentences(sample, spec, threads), encode_sentences(dev, spec, threads)
    trainer = Trainer(spec, backend, uses_gpu, threads)
    logger.info(
        f"Training on {len(examples):,} sentences with types {', '.join(spec.tagset.types)}: {run.max_epoch} "
        f"epochs of {data.steps:,} steps, on the {backend} backend and the {'GPU' if uses_gpu else 'CPU'}."
    )
    with trainer.session:
        restore = functools.partial(storage.restore_checkpoint, trainer.saver, trainer.session)
        run.restore_checkpoint(restore, tf.errors.OpError, ValueError)
        while not run.is_finished:
            start_time, number = time.perf_counter(), len(run.history) + 1
            summary_points: list[tuple[int, str, float]] = []
            running_loss = _train_epoch(trainer, data, run, options.steps_check, summary_points)
            model = trainer.copy_model()
            train_loss, dev_loss = map(trainer.compute_loss, loss_sets)
            if not (math.isfinite(dev_loss) and all(np.isfinite(array).all() for array in model.weights.values())):
                raise run.build_divergence_error()
            logger.info(f"Epoch {number}/{run.max_epoch}: training loss {train_loss:.4f}, dev loss {dev_loss:.4f}")
            dev_f1, test_f1 = score_epoch(model, splits, options)
            trainer.update_best_scores(dev_f1, test_f1 or 0)
            checkpoint = storage.serialize_checkpoint(trainer.saver, trainer.session)
            epoch = Epoch(number, time.perf_counter() - start_time, dev_f1, test_f1, running_loss, train_loss, dev_loss)
            run.record_epoch(epoch, model, checkpoint)
            curves = {"loss/train": train_loss, "loss/dev": dev_loss, "f1/dev": dev_f1, "f1/test": test_f1}
            summary_points += [
                (number * data.steps, name, value) for name, value in curves.items() if value is not None
            ]
            run.paths.events.parent.mkdir(parents=True, exist_ok=True)
            with open(run.paths.events, "ab") as events:
                events.write(storage.serialize_events(summary_points))
            yield epoch


def _train_epoch(
    trainer: Trainer, data: TrainingData, run: Run, steps_check: int, summary_points: list[tuple[int, str, float]]
) -> float:
    """Returns the mean loss of the batches, and adds the logged ones to `points`."""
    settings, finished_epochs = run.settings, len(run.history)
    batches = data.iterate_batches(finished_epochs + 1, len(trainer.shards))
    losses: list[float] = []
    with tqdm(
        batches, f"Epoch {finished_epochs + 1}/{run.max_epoch}", data.steps, leave=False, disable=None, unit="step"
    ) as bar:
        for step, batch in enumerate(bar, finished_epochs * data.steps + 1):
            lr = compute_learning_rate(settings, (step - 0.5) / (run.max_epoch * data.steps))
            losses.append(trainer.run_step(batch, lr, step))
            if not math.isfinite(losses[-1]):
                raise run.build_divergence_error()
            pending_steps = (len(losses) - 1) % DECAY_INTERVAL + 1
            if pending_steps == DECAY_INTERVAL or len(losses) == data.steps:
                horizon = min(
                    settings.average_epochs * data.steps, step / 4
                )  # Shorter at first, so that early weights decay quickly.
                trainer.apply_decay_and_averaging(
                    min(1, pending_steps * lr * settings.weight_decay), pending_steps / max(pending_steps, horizon)
                )
            if step % steps_check == 0:
                mean_loss = float(np.mean(losses[-steps_check:]))
                summary_points.append((step, "loss/batches", mean_loss))
                logger.info(f"Epoch {finished_epochs + 1}, step {len(losses):,}/{data.steps:,}: loss {mean_loss:.4f}")
    return float(np.mean(losses))
