import json

import pytest
from helpers import ROOT

import zhner

pytestmark = pytest.mark.slow


def test_compare_trains_three_architectures_that_all_tag(cli, small_corpus):
    flags = "compare", f"--train_file={small_corpus}", f"--test_file={ROOT / 'data' / 'toy.test'}", "--max_epoch=8"
    result = cli(*flags)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.out.split("\n")[4:-1]]
    assert [row[0] for row in rows] == ["crf", "bilstm_softmax", "bilstm_crf"]
    for arch, _, _, f1, *_ in rows:
        scored = cli("evaluate", f"--ckpt_path=ckpt/compare/{arch}", flags[2], "--output_format=json")
        assert 20 < json.loads(scored.out)["overall"]["f1"] == pytest.approx(float(f1), abs=0.01)
        tagger = zhner.load(f"ckpt/compare/{arch}", scores=True, dictionary={"甲乙": "PER"}, force_dictionary=True)
        assert {"word": "甲乙", "start": 1, "end": 3, "type": "PER", "score": 1} in tagger.tag("见甲乙了")


def test_options_that_an_architecture_does_not_use_are_named(train):
    assert "--arch=crf does not use --max_epoch, --dropout" in train("--arch=crf", "--dropout=0.2").err


def test_tune_resumes_never_reads_test_and_writes_a_config(cli, train, small_corpus, tmp_path):
    flags = ["tune", f"--train_file={small_corpus}", "--test_file=absent", "--max_epoch=8", "--fraction=0.8"]
    flags += ["--lstm_dim=16", "--output_file=best.json"]
    assert "Trial 2/2" in cli(*flags, "--trials=2").err
    more = cli(*flags, "--trials=7")
    assert more.status == 0 and "Trial 2/" not in more.err and "Trial 7/7" in more.err and "pruned" in more.err
    best = json.loads((tmp_path / "best.json").read_bytes())
    assert best["lstm_dim"] == 16 and 3e-4 <= best["lr"] <= 1e-2 and {"char_dim", "dropout", "batch_size"} <= set(best)
    assert train("--config_file=best.json").status == 0
    assert zhner.load("ckpt").model.settings.lr == best["lr"]
    assert "fraction: was 0.8, now 0.5" in cli(*flags, "--fraction=0.5").err
