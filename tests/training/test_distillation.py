"""The distilled preset, with a tiny random encoder."""

import pytest
from helpers import ROOT, run_zhner

import zhner
from zhner.training import distillation

pytest.importorskip("transformers")
pytestmark = pytest.mark.slow


@pytest.fixture
def distil(train, tmp_path):
    from encoders import write_tiny_encoder

    write_tiny_encoder(tmp_path / "encoder")
    flags = "--config_file=distilled", "--encoder=encoder", "--char_dim=8", "--lstm_dim=16", "--teacher_chars=3000"
    return lambda *more: train(*flags, f"--test_file={ROOT / 'data' / 'toy.test'}", *more)


def read_model_bytes(directory):
    return (directory / "model.safetensors").read_bytes()


def test_a_teacher_that_is_worse_than_the_baseline_is_not_used(distil, tmp_path):
    result = distil("--max_epoch=15")
    assert result.status == 0 and "Teacher: dev F1" in result.out and "keeping the baseline" in result.out
    assert read_model_bytes(tmp_path / "ckpt") == read_model_bytes(tmp_path / "ckpt" / "baseline")
    assert not (tmp_path / "ckpt" / "student").exists()


def test_the_student_is_kept_and_a_repeated_command_does_no_work(distil, train, tmp_path, monkeypatch):
    monkeypatch.setattr(distillation.TrainingResult, "dev_f1", 50)
    result = distil()
    assert result.err.index("Estimated time") < result.err.index("Epoch 1")
    assert all(f"{stage}: dev F1" in result.out for stage in ("Baseline", "Teacher", "Student"))
    assert result.out.count("test F1") == 4
    assert read_model_bytes(tmp_path / "ckpt") == read_model_bytes(tmp_path / "ckpt" / "student")
    assert zhner.load("ckpt/teacher").model.settings.arch == "bert"
    repeated = distil()
    assert repeated.out == result.out and "Epoch" not in repeated.err and "Labelled" not in repeated.err
    imports = run_zhner("--train=False", input="北京", env={"PYTHONPROFILEIMPORTTIME": "1"}, cwd=tmp_path).stderr
    assert "numba" in imports and " torch" not in imports

    assert "lr: was 0.006, now 0.01" in distil("--lr=0.01").err
    cleaned = distil("--lr=0.01", "--clean")
    assert cleaned.status == 0 and "Fine-tuning" not in cleaned.err and "Labelled" not in cleaned.err
    assert "train_teacher: was True, now False" in train().err


def test_another_run_in_the_directory_is_refused_before_any_training(distil, train):
    train()
    result = distil()
    assert result.status == 1 and "train_teacher: was False, now True" in result.err and "Epoch" not in result.err
