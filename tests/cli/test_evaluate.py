"""The evaluate command, in this process."""

import json
import logging
import shutil

import pytest
from helpers import CASES, ROOT

from zhner.cli.commands import CommandContext, evaluate
from zhner.config.options import Options


def evaluate_model(directory, **flags):
    test_file = (str(CASES / "split" / "nested_gold.jsonl"),)
    options = Options(ckpt_path=str(directory), test_file=test_file, threads=1, **flags)
    evaluate.run_command(CommandContext({}, options, ()))


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(ROOT / "tests" / "format1" / "bilstm_crf", tmp_path / "ckpt")


def test_every_gold_span_counts_and_the_interval_is_not_on_stdout(model_directory, capsys, caplog):
    caplog.set_level(logging.INFO)
    evaluate_model(model_directory)
    output = capsys.readouterr().out
    assert " tokens with 4 phrases" in output and "interval" not in output
    assert "95% bootstrap interval" in caplog.text
    evaluate_model(model_directory, output_format="json")
    scores = json.loads(capsys.readouterr().out)
    assert scores["f1_interval"][0] <= scores["overall"]["f1"] <= scores["f1_interval"][1]


@pytest.mark.parametrize("name", ["training.json", "training_mentions.json"])
@pytest.mark.parametrize("content", ['{"zhner": 1, "hist', "[[1]]"])
def test_a_damaged_record_only_shortens_the_report(model_directory, name, content, caplog):
    (model_directory / name).write_text(content)
    evaluate_model(model_directory)
    assert f"{name} is damaged" in caplog.text
    (report,) = model_directory.glob("result/*.html")
    assert "北京大学" in report.read_text("utf-8")
