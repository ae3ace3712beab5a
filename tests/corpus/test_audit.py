import pytest

from zhner.annotation.spans import Sentence, Span
from zhner.corpus.audit import check_splits, describe_corpus
from zhner.formats import Corpus, read_corpus
from zhner.util.diagnostics import WarningCollector
from zhner.util.errors import ZhnerError

TRAIN = [Sentence("去鹭汀", [Span(1, 3, "LOC")], "train:1"), Sentence("", [], "train:2")]


def test_the_report_lists_statistics_and_problems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town = "鹭 B-LOC\n汀 I-LOC\n\n"
    (tmp_path / "f").write_text(f"{town}{town}鹭 O\n汀 O\n\n去 O\n见 O\n岑 I-PER\n", "utf-8")
    assert describe_corpus(read_corpus("f")).splitlines() == [
        "format: conll",
        "scheme: iob",
        "sentences: 4 (1 with no entities)",
        "characters: 9",
        "length: shortest 2, median 2, 95th percentile 3, longest 3 at f:10",
        "entities: 3",
        "  LOC: 2 (1 distinct), such as '鹭汀'",
        "  PER: 1 (1 distinct), such as '岑'",
        "problems:",
        "  1 mention with no B tag, kept: f:12 (starts on I-PER)",
        "  1 duplicate sentence: f:4 (same as f:1)",
        "  1 sentence labelled two ways: f:7 (differs from f:1)",
        "mentions labelled only in some locations: 1",
        "  '鹭汀': LOC 2 (f:1, f:4); unlabelled 1 (f:7)",
    ]
    (tmp_path / "f").write_text(town, "utf-8")
    assert describe_corpus(read_corpus("f")).endswith("problems: none\n")


def test_disjoint_splits_give_no_warning(caplog):
    check_splits(TRAIN, {"dev": [Sentence("雾桥", [Span(0, 2, "LOC")]), Sentence("", [])]}, "train")
    assert not caplog.messages


def test_leaks_and_unseen_types_are_summarized(caplog):
    dev = [Sentence("去鹭汀", [Span(1, 3, "ORG")], f"dev:{line}") for line in range(1, 6)]
    check_splits(TRAIN, {"dev": dev}, "train")
    leak, unseen = caplog.messages
    assert leak.startswith("5 sentences also in train") and leak.endswith("dev:3; and 2 more")
    assert "not in the training data" in unseen and "ORG first at dev:1 (5 in all)" in unseen


def test_a_training_set_needs_entities():
    with pytest.raises(ZhnerError, match="train.txt: the training data has no entities"):
        check_splits([Sentence("好", [])], {}, "train.txt")


def test_inconsistent_mentions_are_listed_with_the_likeliest_errors_first():
    labellings = [
        *[("去长城", [Span(1, 3, "LOC")])] * 3,
        ("买长城", [Span(1, 3, "ORG")]),
        ("长城汽车", [Span(0, 4, "ORG")]),  # Inside another label, so not unlabelled.
        ("AI和京", [Span(0, 2, "TECH"), Span(3, 4, "LOC")]),
        ("京剧MAIL", []),  # A single character, and part of a Latin word.
        ("用AI看长城", []),
    ]
    sentences = [Sentence(text, spans, f"f:{number}") for number, (text, spans) in enumerate(labellings, 1)]
    report = describe_corpus(Corpus(sentences, "jsonl", None, WarningCollector()), max_listed_mentions=1)
    assert report.splitlines()[-4:] == [
        "mentions labelled with several types: 1",
        "  '长城': LOC 3 (f:1, f:2); ORG 1 (f:4); unlabelled 1 (f:8)",
        "mentions labelled only in some locations: 2 (the first 1)",
        "  '长城': LOC 3 (f:1, f:2); ORG 1 (f:4); unlabelled 1 (f:8)",
    ]
