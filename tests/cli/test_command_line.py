"""Flags, config files, and the commands that train nothing."""

import json
import shutil
import subprocess
import sys

import pytest
from helpers import CASES, ROOT, parse_records

import zhner
from zhner.app import main
from zhner.cli.commands import COMMANDS
from zhner.config.merging import FLAGS, merge_config

TOY_TEST = ROOT / "data" / "toy.test"
USAGE_ERRORS = {
    "--train False": "--train=False",
    "--train=True corpus.txt": "not a command",
    "evalute": "not a command",
    "check --train=True": "different commands",
    "--train --dropuot=0.3": "dropout",
    "--train --dropout=1": "at most 0.99",
    "--train --lr=0": "above 0",
    "--train --lr=nan": "out of range",
    "--train --batch_size=ten": "ten",
    "--train --max_epoch=0": "at least 1",
    "--train --optimizer=lion": "adam, sgd, adagrad",
    "--train --tag_schema=xyz": "iobes, iob",
    "--train --device=gpu --backend=fused": "CPU only",
    "--train --pre_emb=True": "--emb_file",
    "--train --emb_file=nowhere.vec": "nowhere.vec",
    "--train --config_file=fancy": "accurate, classic",
    "--train --train_file=nowhere.txt": "nowhere.txt",
    "--train --train_file=": "is empty",
    f"--train --dev_file={TOY_TEST}": "need --train_file",
    "--train --input_file=corpus.txt": "does not take --input_file",
    "--train --dataset=msra": "peoples_daily",
    "--train --init_from=nowhere": "no model at",
    "--train_file=corpus.txt": "Add --train=True",
    "evaluate": "needs --test_file",
    f"convert --input_file={TOY_TEST} --output_format=xml": "jsonl",
    f"convert --input_file={TOY_TEST} --output_file=no/directory": "does not exist",
}


@pytest.mark.parametrize(("line", "message"), USAGE_ERRORS.items())
def test_a_usage_error_is_named_and_nothing_is_written(cli, tmp_path, line, message):
    result = cli(*line.split())
    assert (result.status, result.out) == (1, "") and message in result.err
    assert not list(tmp_path.iterdir())


def test_usage_errors_and_help_never_load_tensorflow(tmp_path):
    script = f"""if True:
        import sys, main
        main.main(["main.py", "--help"])
        assert not {{"numpy", "numba"}} & set(sys.modules)
        for line in {list(USAGE_ERRORS)!r}:
            main.main(["main.py", *line.split()])
        assert "tensorflow" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True).returncode == 0


def test_help_lists_every_flag_and_command(cli):
    text = cli("--help").out
    assert all(f"--{name}" in text for name in FLAGS) and all(
        f"\n  {command.usage} " in text for command in COMMANDS.values()
    )
    assert cli("--version").out == f"zhner {zhner.__version__}\n"


def test_flags_win_over_a_config_file(tmp_path):
    (tmp_path / "mine.json").write_text('{"lr": 1, "word_dim": 50, "tag_schema": "BIO"}', "utf-8-sig")
    _, given = main.parse_arguments(["main.py", f"--config_file={tmp_path / 'mine.json'}", "--char_dim=100"])
    config = merge_config(given)
    assert (config["lr"], config["char_dim"], config["tag_schema"]) == (1.0, 100, "iob")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"lr": ,}', "c.json:2:"),
        ("[]", "one JSON object"),
        ('{"drpout": 0}', "dropout?"),
        ('{"lr": "0.1"}', "a number"),
    ],
)
def test_a_bad_config_file_is_refused(cli, tmp_path, content, message):
    (tmp_path / "c.json").write_text(content)
    assert message in cli("--train=True", "--config_file=c.json").err


def test_check_describes_a_corpus(cli):
    result = cli("check", f"--input_file={CASES / 'conll' / 'orphan_inside.txt'}")
    assert "scheme: iob" in result.out and "orphan_inside.txt:18" in result.out and result.err == ""


def test_convert_round_trips_and_spares_its_inputs(cli):
    cli("convert", f"--input_file={TOY_TEST}", "--output_format=BMES", "--output_file=bmes")
    assert (
        parse_records(cli("convert", "--input_file=bmes").out)
        == parse_records(cli("convert", f"--input_file={TOY_TEST}").out)
        != []
    )
    shutil.copytree(CASES / "brat" / "basic", "brat")
    for source, target in (("bmes", "bmes"), ("brat", "brat/doc.ann"), ("brat/doc.ann", "brat/doc.txt")):
        assert "would destroy an input" in cli("convert", f"--input_file={source}", f"--output_file={target}").err
    assert "would destroy an input" in cli("--train=True", "--train_file=bmes", "--log_file=bmes").err


def test_evaluate_gives_the_training_runs_score_on_any_format(cli, toy_model, tmp_path):
    best = max(json.loads((toy_model / "training.json").read_bytes())["history"], key=lambda epoch: epoch["dev_f1"])
    cli("convert", f"--input_file={TOY_TEST}", "--output_format=labelstudio", "--output_file=export.json")
    common = "evaluate", f"--ckpt_path={toy_model}", "--result_path=results"
    scores = json.loads(cli(*common, "--test_file=export.json", "--output_format=json").out)
    assert scores["overall"]["f1"] == pytest.approx(best["test_f1"]) and set(scores["by_type"]) == {"LOC", "ORG", "PER"}
    assert f"FB1: {best['test_f1']:6.2f}" in cli(*common, f"--test_file={TOY_TEST}").out
    assert (tmp_path / "results" / "evaluation.html").stat().st_size > 1000


def test_a_missing_extra_gets_its_install_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "zhner.cli.commands.tune", raising=False)
    assert 'pip install ".[tune]"' in cli("tune", "--output_file=best.json").err


def test_a_whole_number_in_a_config_file_may_have_a_point(tmp_path):
    path = tmp_path / "saved.json"
    path.write_text('{"char_dim": 64.0}')
    assert repr(merge_config({"config_file": str(path)})["char_dim"]) == "64"
    path.write_text('{"char_dim": 64.5}')
    with pytest.raises(zhner.ZhnerError, match="not a whole number"):
        merge_config({"config_file": str(path)})
