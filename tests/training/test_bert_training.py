"""Fine-tuning a tiny randomly initialized encoder."""

import shutil
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from encoders import TOY_TRAIN_FILE, write_tiny_encoder

import zhner
from zhner.config.options import Options
from zhner.formats import read_corpus
from zhner.modeling.modelfile import read_model
from zhner.training.job import Splits
from zhner.training.training import build_training_job, train_model
from zhner.util.errors import DivergenceError, ZhnerError

pytestmark = pytest.mark.slow


@pytest.fixture
def config(tmp_path):
    pytest.importorskip("transformers")
    return {"arch": "bert", "encoder": str(write_tiny_encoder(tmp_path / "encoder")), "lr": 0.003, "max_epoch": 2}


@pytest.fixture
def options(tmp_path):
    return Options(ckpt_path=str(tmp_path / "ckpt"), threads=1, device="cpu")


@pytest.fixture(scope="module")
def splits():
    """Dev is a part of train, so that its F1 shows whether the network learns."""
    sentences = read_corpus(str(TOY_TRAIN_FILE)).sentences[:60]
    return Splits(sentences, sentences[:20], [])


def interrupt_training(epoch):
    raise KeyboardInterrupt


def test_the_model_fits_its_data_and_tags_without_the_encoder_files(config, options, splits):
    initial_weights = build_training_job(config, splits).model.weights
    result = train_model(config | {"max_epoch": 6, "batch_size": 2, "lr": 0.005}, options, splits)
    assert result.dev_f1 > 40
    shutil.rmtree(config["encoder"])
    tagger = zhner.load(options.ckpt_path, scores=True, dictionary={"鹭汀": "TERM"})
    changed = {name for name, array in tagger.model.weights.items() if (array != initial_weights[name]).any()}
    assert {name.split(".")[3] for name in changed if name.startswith("encoder.")} == {"1", "2"}
    line = "".join(sentence.text for sentence in splits.train) * 3 + "鹭汀"
    entities = tagger.tag(line)
    assert len(entities) > 20 and (entities[-1]["type"], entities[-1]["end"]) == ("TERM", len(line))


def test_a_resumed_run_equals_an_uninterrupted_one(config, options, splits):
    with pytest.raises(KeyboardInterrupt):
        train_model(config, options, splits, interrupt_training)
    resumed_run = train_model(config, options, splits).run
    expected_run = train_model(config, options.nest_directory("uninterrupted"), splits).run
    assert len(resumed_run.history) == 2
    expected_weights = read_model(expected_run.paths.model).weights
    for name, array in read_model(resumed_run.paths.model).weights.items():
        np.testing.assert_array_equal(array, expected_weights[name])


def test_resuming_refuses_a_damaged_checkpoint_or_another_encoder(config, options, splits):
    run = train_model(config | {"max_epoch": 1}, options, splits).run
    for path in run.paths.checkpoints.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ZhnerError, match="missing or damaged"):
        train_model(config, options, splits)
    write_tiny_encoder(config["encoder"], seed=1)
    with pytest.raises(ZhnerError, match="encoder: was checksum"):
        train_model(config, options, splits)


def test_divergence_names_the_learning_rate(config, options, splits):
    with pytest.raises(DivergenceError, match="--lr"):
        train_model(config | {"lr": 1e30}, options, splits)


def test_a_missing_gpu_is_an_error(config, options, splits, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(ZhnerError, match="PyTorch finds no GPU"):
        train_model(config, Options(ckpt_path=options.ckpt_path, device="gpu"), splits)


def test_device_cpu_applies_to_scoring_and_tagging(config, options, splits, monkeypatch):
    def fail_gpu_query():
        raise AssertionError("the GPU was queried")

    monkeypatch.setattr("zhner.modeling.bert.network.torch", Mock(wraps=sys.modules["torch"]))
    monkeypatch.setattr("zhner.modeling.bert.network.torch.cuda.is_available", fail_gpu_query)
    train_model(config | {"max_epoch": 1}, options, splits)
    zhner.load(options.ckpt_path, device="cpu").tag("周建平住在上海。")
    with pytest.raises(AssertionError, match="queried"):
        zhner.load(options.ckpt_path)


def test_the_estimate_scales_with_the_characters_and_the_epochs(config, options, monkeypatch):
    from zhner.training import bert_estimate

    def run_in_one_second(function):
        function()
        return 1.0

    monkeypatch.setattr(bert_estimate, "_measure_seconds", run_in_one_second)
    training_seconds, labelling_seconds = bert_estimate.estimate_teacher_seconds(config, options, 1000, 5000)
    assert training_seconds > 0 and labelling_seconds > 0
    larger_estimate = bert_estimate.estimate_teacher_seconds(config | {"max_epoch": 6}, options, 2000, 20_000)
    assert larger_estimate == pytest.approx((6 * training_seconds, 4 * labelling_seconds))
