"""zhner.scoring and conlleval.py."""

import json
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zhner.annotation.schemes import SCHEMES, spans_to_tags
from zhner.annotation.spans import Sentence, Span
from zhner.annotation.tags import parse_tags, tags_to_spans
from zhner.app import conlleval
from zhner.evaluation.score_report import format_report
from zhner.scoring import bootstrap_f1_interval, score_sentences, score_spans
from zhner.util.errors import ZhnerError

seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)

LINES = """\
祁 B-PER B-PER
望 I-PER I-PER
在 O B-ORG
雾 B-LOC B-LOC
桥 I-LOC O
-X- O O
咳 B-症状 I-症状
嗽 I-症状 I-症状

岑 B-PER B-LOC
"""
# What the Perl script, version 2004-01-26, prints for LINES.
REPORT = """\
processed 8 tokens with 4 phrases; found: 5 phrases; correct: 2.
accuracy:  50.00%; precision:  40.00%; recall:  50.00%; FB1:  44.44
              LOC: precision:   0.00%; recall:   0.00%; FB1:   0.00  2
              ORG: precision:   0.00%; recall:   0.00%; FB1:   0.00  1
              PER: precision: 100.00%; recall:  50.00%; FB1:  66.67  1
           症状: precision: 100.00%; recall: 100.00%; FB1: 100.00  1
"""


def generate_tag_pairs(prefixes):
    tag = st.sampled_from(
        ["O", *(f"{prefix}-{entity_type}" for prefix in prefixes for entity_type in ("PER", "GEO-TOWN"))]
    )
    return st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=4)


def format_lines(sentences, token="字", separator=" "):
    return [line for pairs in sentences for line in (*(separator.join((token, *pair)) for pair in pairs), "")]


def run_script(*arguments, stdin=b""):
    return subprocess.run([sys.executable, conlleval.__file__, *arguments], input=stdin, capture_output=True)


def test_the_report_is_the_perl_scripts():
    assert format_report(conlleval.evaluate(LINES.splitlines(keepends=True))) == REPORT
    assert format_report(conlleval.evaluate([])) == "processed 0 tokens with 0 phrases; found: 0 phrases; correct: 0.\n"


@seeded
@given(generate_tag_pairs("BI") | generate_tag_pairs("BIES"))
def test_any_tags_score_as_in_seqeval(sentences):
    from seqeval.metrics import accuracy_score, f1_score
    from seqeval.metrics.sequence_labeling import get_entities

    gold, predicted = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    expected, found = set(get_entities(gold)), set(get_entities(predicted))
    scores = conlleval.evaluate(format_lines(sentences))
    assert set(scores.by_type) == {entity_type for entity_type, _, _ in expected | found}
    for entity_type, counts in scores.by_type.items():
        assert counts == tuple(sum(e[0] == entity_type for e in each) for each in (expected, found, expected & found))
    assert scores.accuracy == pytest.approx(100 * accuracy_score(gold, predicted))
    if expected and found:
        assert scores.overall.f1 == pytest.approx(100 * f1_score(gold, predicted))


@seeded
@given(
    generate_tag_pairs("BI"),
    st.sampled_from(list(SCHEMES)),
    st.sampled_from(["{0}-{1}", "{0}_{1}", "{1}-{0}", "{1}_{0}"]),
    st.sampled_from("字 \t\u3000#,"),
    st.sampled_from(" \t"),
)
def test_scheme_spelling_and_tokens_do_not_change_the_score(sentences, scheme, spelling, token, separator):
    def parse_spans(tags):
        return tags_to_spans([parse_tags([tag])[tag] for tag in tags])

    def spell_tags(length, spans):
        return [t if t == "O" else spelling.format(*t.split("-", 1)) for t in spans_to_tags(length, spans, scheme)]

    gold = [Sentence("字" * len(pairs), parse_spans([tag for tag, _ in pairs])) for pairs in sentences]
    predicted = [parse_spans([tag for _, tag in pairs]) for pairs in sentences]
    respelled = [
        zip(spell_tags(len(text), expected), spell_tags(len(text), found), strict=True)
        for (text, expected, _), found in zip(gold, predicted, strict=True)
    ]
    from_lines = conlleval.evaluate(format_lines(respelled, token, separator))
    from_spans = score_sentences(gold, predicted)
    assert from_lines[:3] == from_spans[:3]
    if scheme == "iob":
        assert from_lines.correct_tokens == from_spans.correct_tokens


def test_overlapping_gold_spans_all_count():
    gold = [Sentence("鹭汀大学", [Span(0, 2, "LOC"), Span(0, 4, "ORG"), Span(1, 2, "LOC")])]
    scores = score_sentences(gold, [[Span(0, 4, "ORG")]])
    assert (scores.overall, scores.accuracy) == ((3, 1, 1), 100)


def test_the_bootstrap_interval_matches_plain_resampling():
    rng, spans = random.Random(0), [Span(index, index + 1, "X") for index in range(4)]
    gold = [Sentence("一二三四", spans[: rng.randrange(4)]) for _ in range(60)]
    predicted = [sorted(rng.sample(spans, rng.randrange(4))) for _ in gold]
    samples = [rng.choices(range(60), k=60) for _ in range(400)]
    f1_values = sorted(
        score_spans([(gold[index].spans, predicted[index]) for index in sample], 0, 0).overall.f1 for sample in samples
    )
    interval = bootstrap_f1_interval(gold, predicted)
    assert interval == pytest.approx((f1_values[10], f1_values[389]), abs=2)
    assert interval == bootstrap_f1_interval(gold[::-1], predicted[::-1])
    assert bootstrap_f1_interval(gold, [sentence.spans for sentence in gold]) == (100, 100)
    assert bootstrap_f1_interval([], []) == bootstrap_f1_interval([Sentence("一", [])], [[]]) == (0, 0)


def test_scores_as_json():
    scores = score_sentences([Sentence("岑去鹭汀", [Span(0, 1, "PER"), Span(2, 4, "LOC")])], [[Span(0, 1, "PER")]])
    data = json.loads(json.dumps(scores.to_json()))
    assert data["overall"] == {"precision": 100, "recall": 50, "f1": 200 / 3, "gold": 2, "found": 1, "correct": 1}
    assert (data["by_type"]["LOC"]["f1"], data["tokens"], data["accuracy"]) == (0, 4, 50)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("鹭 B-LOC\n", "f:1: '鹭' is not a tag"),
        ("去 O O\n了 O O\nO O\n", "f:3: .* has 2 columns"),
        ("去 O O\n了\n", "f:2: '了' lacks a tag"),
        ("去 O 0\n", "f:1: .* did you mean O"),
    ],
)
def test_errors_give_the_location_and_cause(text, message):
    with pytest.raises(ZhnerError, match=message):
        conlleval.evaluate(text.split("\n"), "f")


def test_the_perl_scripts_options(tmp_path, capsys):
    (tmp_path / "f").write_text("a b::N::N\nc::N::V_1\nd::-::-\n\ne::V_1::V_1\n", "utf-8")
    assert conlleval.main(["-l", "-r", "-o", "-", "-d", "::", str(tmp_path / "f")]) == 0
    assert capsys.readouterr().out.split("\n") == [
        r"        & Precision &  Recall  & F$_{\beta=1} \\\hline",
        r"N       &  100.00\% &  50.00\% &  66.67 \\",
        r"V\_1    &   50.00\% & 100.00\% &  66.67 \\\hline",
        r"Overall &   66.67\% &  66.67\% &  66.67 \\\hline",
        "",
    ]
    (tmp_path / "f").write_text(LINES.replace(" ", "\t"), "utf-8")
    assert conlleval.main(["-d", r"\t", str(tmp_path / "f")]) == 0
    assert capsys.readouterr().out == REPORT


def test_the_command(tmp_path):
    piped = run_script(stdin=LINES.encode())
    assert (piped.returncode, piped.stdout.decode()) == (0, REPORT)
    assert b"not strictly" in piped.stderr and b"<stdin>:7" in piped.stderr
    (tmp_path / "f").write_bytes(LINES.encode("utf-16"))
    assert run_script(str(tmp_path / "f")).stdout.decode() == REPORT
    failed = run_script(stdin=b"\n\xff O O\n")
    assert (failed.returncode, failed.stdout) == (1, b"")
    assert failed.stderr.startswith(b"error: <stdin>:2: not valid UTF-8")
