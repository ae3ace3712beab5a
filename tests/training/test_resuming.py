"""The model directory: resuming, refusing, cleaning, and surviving failures."""

import dataclasses
import errno
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import MAIN, ROOT, parse_records, run_zhner

import zhner
from zhner.app import model_utils
from zhner.config.merging import merge_config
from zhner.config.options import Options
from zhner.modeling.modelfile import read_model
from zhner.training.resolution import resolve_config
from zhner.training.run import lock_directory

pytestmark = pytest.mark.slow


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.suffix != ".log"}


def count_epochs(directory):
    record = directory / "training.json"
    return len(json.loads(record.read_bytes())["history"]) if record.exists() else 0


def have_same_weights(a, b):
    a, b = read_model(a).weights, read_model(b).weights
    return all(np.array_equal(a[name], b[name]) for name in a)


def interrupt_at(monkeypatch, step):
    original_step = model_utils.Trainer.run_step

    def interrupted(self, batches, lr, number):
        if number == step:
            raise KeyboardInterrupt
        return original_step(self, batches, lr, number)

    monkeypatch.setattr(model_utils.Trainer, "run_step", interrupted)


def test_a_moved_run_resumes_to_the_very_same_model(train, tmp_path):
    train("--max_epoch=4", "--ckpt_path=whole")
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 22)
        result = train("--max_epoch=4")
    assert result.status == 130 and "same command again to resume" in result.err
    shutil.move("ckpt", "模型 [1] *")
    assert "Resuming after epoch 2" in train("--max_epoch=4", "--ckpt_path=模型 [1] *").err
    assert have_same_weights("whole", "模型 [1] *")


@pytest.mark.parametrize(("step", "advice"), [(2, "again to resume"), (12, "again without --clean to resume")])
def test_an_interrupted_clean_run_says_what_keeps_its_epochs(step, advice, train, monkeypatch):
    interrupt_at(monkeypatch, step)
    assert advice in train("--clean=True").err


def test_an_interrupted_search_says_how_to_resume(cli, small_corpus, monkeypatch):
    interrupt_at(monkeypatch, 12)
    search = ["tune", f"--train_file={small_corpus}", "--max_epoch=2", "--output_file=best.json"]
    assert "again to resume" in cli(*search).err
    assert "again without --clean to resume" in cli(*search, "--clean=True").err


def test_a_finished_run_says_so_and_a_larger_max_epoch_continues(train, tmp_path, monkeypatch):
    first = train()
    again = train()
    assert again.status == 0 and "already finished" in again.err and again.out == first.out
    progress = []
    monkeypatch.setattr(model_utils, "compute_learning_rate", lambda settings, share: progress.append(share) or 0.001)
    assert train("--max_epoch=4").status == 0 and count_epochs(tmp_path / "ckpt") == 4
    assert 0.5 < progress[0] < 0.55 and 0.95 < progress[-1] < 1
    assert len(list((tmp_path / "ckpt" / "checkpoint").iterdir())) == 2


def test_any_other_change_is_refused_by_name(train, tmp_path):
    train()
    before = read_files(tmp_path / "ckpt")
    for flag, message in {
        "--dropout=0.3": "dropout: was 0.5, now 0.3",
        "--lr=0.01": "now 0.01",
        "--max_epoch=1": "max_epoch: was 2, now 1",
        f"--train_file={ROOT / 'data' / 'toy.dev'}": "train data: was 1",
        f"--test_file={ROOT / 'data' / 'toy.test'}": "test data: was None",
    }.items():
        result = train(flag)
        assert (
            result.status == 1
            and message in result.err
            and "--clean=True" in result.err
            and "--ckpt_path" in result.err
        )
    assert read_files(tmp_path / "ckpt") == before


def test_clean_keeps_the_old_run_until_there_is_a_new_model_and_never_touches_the_users_files(train, tmp_path):
    directory = tmp_path / "ckpt"
    train(f"--test_file={ROOT / 'data' / 'toy.test'}")
    user_files = [directory / part / "notes.txt" for part in ("", "checkpoint", "result", "summary")]
    for path in user_files:
        path.write_text("mine")
    before = read_files(directory)
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 3)
        train("--clean=True", "--lstm_dim=8")
    assert read_files(directory) == before
    assert train("--clean=True", "--lstm_dim=8", "--max_epoch=1").status == 0
    assert read_model(directory).settings.lstm_dim == 8
    assert all(path.read_text() == "mine" for path in user_files)
    assert not (directory / "result" / "test_predictions.txt").exists() and not list(
        directory.glob("checkpoint/epoch-2*")
    )


def test_a_lone_model_needs_clean_and_a_foreign_file_is_never_replaced(train, toy_model, tmp_path):
    (tmp_path / "ckpt").mkdir()
    shutil.copy(toy_model / "model.safetensors", "ckpt")
    assert "no record of its training" in train().err
    (tmp_path / "ckpt" / "model.safetensors").write_text("{}")
    assert train("--clean=True").status == 1 and (tmp_path / "ckpt" / "model.safetensors").read_text() == "{}"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100],
        lambda data: b"[]",
        lambda data: data.replace(b'"identity"', b'"identitx"'),
        lambda data: data.replace(b'"number": 1', b'"number": "1"'),
        lambda data: data.replace(b'"max_epoch": 24', b'"max_epoch": null'),
    ],
)
def test_a_damaged_record_is_reported_and_clean_moves_it_aside(train, tmp_path, damage):
    train("--arch=crf")
    record_path = tmp_path / "ckpt" / "training.json"
    record_path.write_bytes(damaged := damage(record_path.read_bytes()))
    assert "training.json is damaged" in train("--arch=crf").err
    assert train("--arch=crf", "--clean=True").status == 0
    assert (tmp_path / "ckpt" / "training.json.damaged").read_bytes() == damaged


def test_a_damaged_checkpoint_is_reported(train, tmp_path):
    train()
    next((tmp_path / "ckpt" / "checkpoint").glob("*.data*")).write_bytes(b"cut")
    assert "missing or damaged" in train("--max_epoch=3").err


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_best_model(train, tmp_path, monkeypatch):
    monkeypatch.setattr(
        model_utils, "compute_learning_rate", lambda settings, progress: 0.004 if progress < 0.5 else 1e38
    )
    result = train()
    assert result.status == 1 and "no longer finite in epoch 2" in result.err and "--lr" in result.err
    assert count_epochs(tmp_path / "ckpt") == 1 and zhner.load("ckpt")


def test_a_second_trainer_is_refused(train, tmp_path):
    with lock_directory(tmp_path / "ckpt" / ".zhner.lock"):
        result = train()
    assert result.status == 1 and "another run is training" in result.err


@pytest.mark.parametrize("failing", range(1, 10))
def test_a_full_disk_at_any_write_leaves_a_model_and_a_run_that_resumes(train, tmp_path, failing):
    train("--seed=5", "--max_epoch=1", "--lstm_dim=8")
    calls = iter(range(1, 100))

    def fsync(descriptor):
        if next(calls) >= failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = train("--clean=True", "--lstm_dim=8")
    assert result.status == 1 and "No space left" in result.err and "Free some space" in result.err
    assert zhner.load("ckpt") and not list(tmp_path.rglob("*.partial"))
    assert train(f"--clean={failing == 1}", "--lstm_dim=8").status == 0 and count_epochs(tmp_path / "ckpt") == 2


def test_a_real_write_failure_keeps_the_old_model(train, small_corpus, tmp_path):
    train()
    before = (tmp_path / "ckpt" / "model.safetensors").read_bytes()
    result = run_zhner(
        "--train=True",
        f"--train_file={small_corpus}",
        "--clean",
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert result.returncode == 1 and "model.safetensors" in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "ckpt" / "model.safetensors").read_bytes() == before


def test_a_read_only_directory_is_refused_before_training(train, small_corpus, tmp_path, unprivileged):
    train()
    before = read_files(tmp_path / "ckpt")
    (tmp_path / "ckpt").chmod(0o555)
    command = [*unprivileged, *MAIN, "--train=True", f"--train_file={small_corpus}", "--max_epoch=3"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "ckpt is read-only" in result.stderr and "Epoch" not in result.stderr
    assert read_files(tmp_path / "ckpt") == before


def test_kills_at_random_moments_lose_nothing_and_readers_always_get_a_whole_model(train, small_corpus, tmp_path):
    directory, rng = tmp_path / "ckpt", random.Random(0)
    command = [*MAIN, "--train=True", f"--train_file={small_corpus}", "--max_epoch=40"]
    for stop in ("in a save", signal.SIGKILL, signal.SIGKILL, signal.SIGINT):
        target = count_epochs(directory) + 1
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        while count_epochs(directory) < target and process.poll() is None:
            time.sleep(0.01)
        deadline = time.monotonic() + rng.uniform(0, 0.2)
        while time.monotonic() < deadline:
            read_model(directory)
        while stop == "in a save" and not list(directory.glob("checkpoint/*.partial")) and process.poll() is None:
            pass
        process.send_signal(signal.SIGKILL if stop == "in a save" else stop)
        stderr = process.communicate()[1]
        assert "Traceback" not in stderr and (stop != signal.SIGINT or "to resume" in stderr)
        assert zhner.load(directory).types == ["LOC", "ORG", "PER"] and count_epochs(directory) >= target
    assert train("--max_epoch=40").status == train("--max_epoch=40", "--ckpt_path=whole").status == 0
    assert have_same_weights("ckpt", "whole")


def test_chinese_paths_work_in_a_locale_that_is_not_utf8(small_corpus, tmp_path):
    shutil.copy(small_corpus, tmp_path / "训练 [1].txt")
    process_options = {"cwd": tmp_path, "env": {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}}
    result = run_zhner(
        "--train=True", "--train_file=训练 [1].txt", "--ckpt_path=模型 [a]", "--max_epoch=1", **process_options
    )
    assert result.returncode == 0 and "模型 [a]" in result.stdout, result.stderr
    assert parse_records(run_zhner("--ckpt_path=模型 [a]", input="北京", **process_options).stdout)[0]["text"] == "北京"


def test_a_format_1_run_keeps_its_own_dev_split_and_recipe_however_often_it_resumes(train):
    fixtures = ROOT / "tests" / "format1"
    shutil.copytree(fixtures / "automatic_dev_split", "ckpt")
    flags = f"--train_file={fixtures / 'corpus.jsonl'}", "--char_dim=4", "--seg_dim=2", "--lstm_dim=4"
    for epoch in (2, 3):
        assert f"Resuming after epoch {epoch}" in train(*flags, f"--max_epoch={epoch + 1}").err
    assert read_model("ckpt").settings.normalization == "unseen"
    assert resolve_config({}, Options(ckpt_path=str(fixtures / "bilstm_crf")))["dropout"] == 0.1


def test_a_format_1_run_resumes_at_its_own_width_under_a_preset_unless_the_flag_is_given():
    options = Options(ckpt_path=str(ROOT / "tests" / "format1" / "bilstm_crf"))
    flags = {"config_file": "accurate", "pre_emb": False}
    assert resolve_config(merge_config(flags), options)["lstm_dim"] == 8
    assert resolve_config(merge_config(flags | {"lstm_dim": 16}), options)["lstm_dim"] == 16
    assert resolve_config(merge_config(flags), dataclasses.replace(options, clean=True))["lstm_dim"] == 112
