"""The commands that decide what to label, and what to correct."""

import itertools
import json

import pytest
from helpers import parse_records
from models import build_random_model

import zhner

POOL = ["张三在北京大学读书", "你好", "李小明从上海搬到了深圳", "你好！", "", "中华人民共和国的首都"]


@pytest.fixture
def select(cli, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(build_random_model().to_bytes())
    (tmp_path / "pool.csv").write_text("id,body\n" + "".join(f"{i},{text}\n" for i, text in enumerate(POOL)), "utf-8")
    (tmp_path / "train.jsonl").write_text(json.dumps({"text": POOL[0], "entities": []}))
    return lambda *flags: cli("select", "--ckpt_path=.", "--input_file=pool.csv", "--text_column=body", *flags)


def test_select_writes_distinct_unlabelled_texts_with_their_predictions(select):
    result = select("--train_file=train.jsonl")
    selected, tagger = parse_records(result.out), zhner.load(".", scores=True)
    assert sorted(record["id"] for record in selected) == ["1", "2", "5"]
    assert [record["entities"] for record in selected] == [tagger.tag(record["text"]) for record in selected]
    assert "--count=100, but the pool has only 3" in result.err


def test_select_writes_other_formats(select, tmp_path):
    tasks = json.loads(select("--count=2", "--output_format=labelstudio").out)
    assert [sorted(task) for task in tasks] == [["data", "predictions"]] * 2
    select("--count=1", "--output_file=next.csv")
    header, first_row, *_ = (tmp_path / "next.csv").read_text("utf-8-sig").splitlines()
    assert header == "id,text,word,type,start,end,score" and tasks[0]["data"]["text"] in first_row


def test_select_refuses_a_pool_with_nothing_new(cli, select):
    result = cli("select", "--ckpt_path=.", "--input_file=train.jsonl", "--train_file=train.jsonl")
    assert result.status == 1 and "already in --train_file" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--review_file=out.jsonl"], "Add --folds"),
        (["--folds=2", "--review_file=out.xlsx"], "not a table"),
        (["--folds=2", "--review_file=train.jsonl"], "would destroy an input"),
        (["--folds=2", "--review_file=out", "--output_file=./out"], "Give each its own path"),
        (["--folds=2"], "needs that many different sentences with entities"),
    ],
)
def test_check_refuses_unusable_flags_before_training(cli, select, flags, message):
    result = cli("check", "--input_file=train.jsonl", *flags)
    assert result.status == 1 and message in result.err


def test_check_reports_unreadable_records_and_fails(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "北京", "entities": []}\n{"text": 1, "entities": []}\n', "utf-8")
    result = cli("check", "--input_file=in.jsonl")
    assert result.status == 1 and "in.jsonl:2" in result.out and "1 record(s)" in result.err


@pytest.mark.slow
def test_cross_validation_finds_corrupted_labels_and_writes_them_for_review(cli, tmp_path):
    names, verbs, cities = ["张三", "李四", "王五", "赵六"], ["住在", "去了", "离开"], ["北京", "上海", "杭州", "深圳"]
    texts = map("".join, itertools.product(names, verbs, cities, ["。", "！", "吗"]))
    corpus = [{"id": i, "text": text, "label": [[0, 2, "PER"], [4, 6, "LOC"]]} for i, text in enumerate(texts, 1)]
    corrupted_labels = {10: [[0, 2, "LOC"], [4, 6, "LOC"]], 50: [[0, 2, "PER"]], 90: [[0, 3, "PER"], [4, 6, "LOC"]]}
    for number, labels in corrupted_labels.items():
        corpus[number - 1]["label"] = labels
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, corpus)))
    result = cli("check", "--input_file=in.jsonl", "--folds=3", "--review_file=review", "--output_format=doccano")
    count, *listed = result.out.partition("disputed labels: ")[2].splitlines()
    confidences = [float(line.split()[0]) for line in listed]
    assert count == "3" and confidences == sorted(confidences, reverse=True)
    assert any(
        line.endswith("in.jsonl:10: labelled '张三' LOC, predicted '张三' PER, in '张三住在深圳。'") for line in listed
    )
    reviewed = parse_records((tmp_path / "review").read_text("utf-8"))
    assert {record["id"]: record["label"] for record in reviewed} == corrupted_labels
    assert all(record["disputes"] in line for record, line in zip(reviewed, listed, strict=True))
