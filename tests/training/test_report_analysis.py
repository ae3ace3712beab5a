from collections import Counter

from evaluations import EVERY_CATEGORY, build_evaluation
from hypothesis import given, settings
from hypothesis import strategies as st

from zhner.scoring import Counts
from zhner.training.report.analysis import ErrorCategory, analyze_errors, sample_errors


def list_errors(evaluation):
    return [(error.category, error.gold, error.predicted) for error in analyze_errors(evaluation, None).errors]


def test_errors_are_sorted_by_descending_score_with_missed_last():
    assert list_errors(EVERY_CATEGORY) == [
        (ErrorCategory.TYPE, [(0, 2, "ORG")], [(0, 2, "PER")]),
        (ErrorCategory.BOUNDARY, [(2, 6, "ORG")], [(2, 4, "LOC"), (4, 6, "ORG")]),
        (ErrorCategory.SPURIOUS, [], [(0, 2, "PER")]),
        (ErrorCategory.MISSED, [(0, 2, "PER")], []),
    ]
    assert [error.score for error in analyze_errors(EVERY_CATEGORY, None).errors] == [0.9, 0.7, 0.0, None]


def test_adjacent_spans_are_separate_errors():
    evaluation = build_evaluation(("北京上海", [(0, 2, "LOC")], [(2, 4, "LOC", 0.5)]))
    assert analyze_errors(evaluation, None).category_counts == {ErrorCategory.MISSED: 1, ErrorCategory.SPURIOUS: 1}


def test_nested_gold_spans_are_classified_separately():
    inner, outer = (0, 2, "LOC"), (0, 4, "ORG")

    def list_errors_for(*predicted):
        return list_errors(build_evaluation(("北京大学", [inner, outer], [(*span, 0.5) for span in predicted])))

    missed_inner = (ErrorCategory.MISSED, [inner], [])
    assert list_errors_for() == [missed_inner, (ErrorCategory.MISSED, [outer], [])]
    assert list_errors_for(outer) == [missed_inner]
    assert list_errors_for((0, 4, "PER")) == [(ErrorCategory.TYPE, [outer], [(0, 4, "PER")]), missed_inner]
    assert list_errors_for((2, 4, "ORG")) == [(ErrorCategory.BOUNDARY, [outer], [(2, 4, "ORG")]), missed_inner]
    assert list_errors_for((1, 3, "ORG")) == [(ErrorCategory.BOUNDARY, [inner, outer], [(1, 3, "ORG")])]


def test_seen_and_unseen_mentions():
    def count_by_novelty(mentions):
        return analyze_errors(EVERY_CATEGORY, mentions).counts_by_novelty

    assert count_by_novelty({"北京", "华为"}) == {"seen": Counts(2, 3, 1), "unseen": Counts(2, 2, 0)}
    assert count_by_novelty(set()) == {"seen": Counts(0, 0, 0), "unseen": Counts(4, 5, 1)}
    assert count_by_novelty(None) is None


def test_sampling_keeps_rare_errors_and_the_order():
    common = [("北京", [], [(0, 2, "LOC", score / 10)]) for score in range(2, 10)]
    rare = [("张三", [], [(0, 2, "PER", 0.1)]), ("北京", [(0, 2, "LOC")], [])]
    errors = analyze_errors(build_evaluation(*rare, *common), None).errors
    assert [error.score for error in sample_errors(errors, 4)] == [0.9, 0.8, 0.1, None]
    assert sample_errors(errors, 10) == errors


ENTITY_TYPES = st.sampled_from(["A", "missed"])
OFFSET_PAIRS = st.sets(st.integers(0, 8), min_size=2, max_size=2).map(sorted)
OVERLAPPING_SPANS = st.sets(st.builds(lambda offsets, name: (*offsets, name), OFFSET_PAIRS, ENTITY_TYPES), max_size=5)


@st.composite
def draw_flat_spans(draw):
    offsets = sorted(draw(st.sets(st.integers(0, 8))))
    entity_types = [draw(st.none() | ENTITY_TYPES) for _ in offsets[1:]]
    return [span for span in zip(offsets, offsets[1:], entity_types, strict=False) if span[2]]


@settings(derandomize=True, deadline=None, database=None)
@given(OVERLAPPING_SPANS.map(sorted), draw_flat_spans())
def test_each_unmatched_span_is_in_one_error_and_the_confusion_table_sums_to_the_scores(gold, predicted):
    evaluation = build_evaluation(("一二三四五六七八", gold, [(*span, 0.5) for span in predicted]))
    analysis = analyze_errors(evaluation, None)
    listed_spans = Counter(span for error in analysis.errors for span in error.gold + error.predicted)
    assert listed_spans == Counter(set(gold) ^ set(predicted))
    for name, counts in evaluation.scores.by_type.items():
        row_sum = sum(count for (row, _), count in analysis.confusion.items() if row == name)
        column_sum = sum(count for (_, column), count in analysis.confusion.items() if column == name)
        assert (row_sum, column_sum, analysis.confusion[name, name]) == counts
