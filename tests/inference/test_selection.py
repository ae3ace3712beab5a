import types

import numpy as np
import pytest

from zhner.inference import selection
from zhner.inference.batches import Batch
from zhner.text.normalization import Normalizer


class StubTagger:
    """Each 龘 in a text adds 1 to its uncertainty."""

    threads = 1
    model = types.SimpleNamespace(normalizer=Normalizer())

    def measure_uncertainty(self, texts):
        return np.array([text.count("龘") + 0.01 for text in texts])


def select(texts, count, labelled_texts=()):
    batches = (Batch(texts[index : index + 500]) for index in range(0, len(texts), 500))
    return [record["text"] for record in selection.select_texts(StubTagger(), batches, count, labelled_texts)]


def test_texts_are_ranked_by_uncertainty_per_character():
    long_text = "龘" * 3 + "".join(map(chr, range(0x4E00, 0x4E80)))
    assert select(["今天下雨", long_text, "龘在上海", "龘和龘去北京"], 3) == ["龘和龘去北京", "龘在上海", long_text]


def test_blank_duplicate_and_labelled_texts_are_never_selected():
    texts = ["", " ", "。", "龘在Shanghai", "龘 在 shanghai！", "龘去北京。", "今天下雨"]
    assert select(texts, 10, ["龘去北京"]) == ["龘在Shanghai", "今天下雨"]


def test_a_flood_of_texts_from_one_template_does_not_displace_the_others(monkeypatch):
    candidate_counts, rank_candidates = [], selection._rank_candidates
    monkeypatch.setattr(
        selection,
        "_rank_candidates",
        lambda candidates, count: candidate_counts.append(len(candidates)) or rank_candidates(candidates, count),
    )
    flood = [f"龘龘龘的订单{number}已发货" for number in range(10_000, 16_000)]
    selected = select(["李龘住在上海", *flood, "龘明去了北京大学"], 3)
    assert selected == [flood[0], "李龘住在上海", "龘明去了北京大学"]
    assert max(candidate_counts) < 3000  # The pool is never held in memory.


@pytest.mark.parametrize("text_field", ["text", "body"])
def test_records_keep_their_fields(text_field):
    batch = Batch(["今天", "龘"], [{"id": 1, text_field: "今天"}, {"id": 2, text_field: "龘"}], text_field)
    assert selection.select_texts(StubTagger(), [batch, None], 1) == [{"id": 2, "text": "龘"}]
