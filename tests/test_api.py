"""zhner.train."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT, list_triples

import zhner

RECORDS = [
    {
        "text": f"{name}住在{city}。",
        "entities": [{"start": 0, "end": 2, "type": "PER"}, {"start": 4, "end": 6, "type": "LOC"}],
    }
    for name in ("张三", "李四", "王五", "赵六")
    for city in ("北京", "上海", "广州")
]


def test_records_and_paths_train_and_nothing_is_printed(tmp_path, small_corpus, capfd):
    tagger = zhner.train(train_file=RECORDS, dev_file=RECORDS, arch="crf", ckpt_path=tmp_path / "a", lexicon=None)
    assert list_triples(tagger.tag("张三住在上海。")) == [(0, 2, "PER"), (4, 6, "LOC")]
    assert zhner.train(train_file=[small_corpus], arch="crf", ckpt_path=tmp_path / "b").types == ["LOC", "ORG", "PER"]
    assert capfd.readouterr().out == "" and "FB1" in (tmp_path / "a" / "train.log").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"drpout": 0.1}, "Did you mean dropout"),
        ({"lr": "fast"}, "not a number"),
        ({"train_file": "absent.txt"}, "absent.txt"),
        ({"train_file": [{"text": "北京", "entities": [{"start": 0, "end": 9, "type": "LOC"}]}]}, "train_file"),
        ({"train_file": []}, "train_file"),
        ({"train_file": RECORDS, "unlabelled_file": [{"body": "北京"}]}, r"unlabelled_file\[0\]"),
        ({"train_file": RECORDS, "dataset": "resume"}, "either"),
    ],
)
def test_bad_input_raises_zhner_error(tmp_path, flags, message):
    with pytest.raises(zhner.ZhnerError, match=message):
        zhner.train(ckpt_path=tmp_path / "ckpt", **flags)


@pytest.mark.slow
def test_it_trains_twice_inside_an_event_loop_beside_a_users_modules_and_leaves_logging_alone(tmp_path):
    for name in ("model", "loader", "main", "data_utils", "model_utils"):
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'\n")
    script = f"""if True:
        import asyncio, logging, model, zhner

        def describe_logging():
            loggers = logging.root, logging.getLogger("zhner")
            return [(each.level, each.propagate, list(each.handlers)) for each in loggers]

        async def train_twice():  # As in a notebook's cell.
            for name in "ab":
                tagger = zhner.train(train_file={RECORDS!r}, ckpt_path=name, max_epoch=40, lstm_dim=16, lr=0.03)
                assert [each["word"] for each in tagger.tag("张三住在北京。")] == ["张三", "北京"]

        before = describe_logging()
        asyncio.run(train_twice())
        assert describe_logging() == before and model.OWNER == "user"
    """
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "") and "Epoch" not in result.stderr, result.stderr
