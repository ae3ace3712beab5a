import math
from collections import Counter

import numpy as np
import pytest

from zhner.annotation.spans import Sentence, Span
from zhner.training.label_errors import Dispute, assign_folds, find_disputes

TEXT = "张三在北京大学读书"
PERSON, CITY, SCHOOL = Span(0, 2, "PER"), Span(3, 5, "LOC"), Span(3, 7, "ORG")


class StubTagger:
    def __init__(self, spans):
        self.entities = [{"start": start, "end": end, "type": each, "score": 0.9} for start, end, each in spans]

    def tag_many(self, texts):
        return [self.entities for _ in texts]

    def measure_uncertainty(self, texts):
        return np.full(len(texts), math.log(2))


@pytest.mark.parametrize(
    ("labelled", "predicted", "expected"),
    [
        ([PERSON, SCHOOL], [PERSON, SCHOOL], []),
        ([PERSON, CITY], [PERSON, SCHOOL], [(0.9, [CITY], [SCHOOL])]),
        ([PERSON], [PERSON._replace(type="LOC")], [(0.9, [PERSON], [PERSON._replace(type="LOC")])]),
        ([PERSON], [SCHOOL], [(0.9, [], [SCHOOL]), (0.5, [PERSON], [])]),
        ([CITY, SCHOOL], [SCHOOL], []),
        ([CITY, SCHOOL], [CITY], []),
    ],
    ids=["agreement", "boundary", "type", "missing_and_spurious", "nested_outer", "nested_inner"],
)
def test_overlapping_differences_form_one_dispute(labelled, predicted, expected):
    disputes = find_disputes(StubTagger(predicted), [Sentence("", []), Sentence(TEXT, labelled)], [1])
    assert disputes == [Dispute(pytest.approx(confidence), 1, *spans) for confidence, *spans in expected]


def test_copies_share_a_fold_and_every_fold_has_entities():
    sentences = [Sentence(f"张三{number}", [PERSON] if number < 3 else []) for number in range(30)] * 2
    folds = assign_folds(sentences, 3, 1)
    assert folds[:30] == folds[30:] and sorted(folds[:3]) == [0, 1, 2] and set(Counter(folds).values()) == {20}
