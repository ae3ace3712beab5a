import random

from zhner.text.chunking import ChunkingRules, split_windows
from zhner.util.parallel import BATCH_CHARS


def test_windows_own_each_character_once_and_read_a_bounded_amount():
    rng = random.Random(0)
    for _ in range(100):
        text = "".join(rng.choices("字。", [rng.choice([3, 300, 30_000]), 1], k=rng.randint(0, 9000)))
        windows = list(split_windows(text, ChunkingRules(longest=rng.choice([0, 20, 900]))))
        assert "".join(text[window.owned_start : window.owned_end] for window in windows) == text
        assert sum(window.end - window.start for window in windows) <= 2 * len(text)


def test_marks_inside_entities_are_not_stops():
    assert ChunkingRules().extend_for_mentions(["雅虎！", "北京"]) == ChunkingRules(
        ChunkingRules().stops.replace("！", ""), 3
    )


def test_a_long_line_without_punctuation_is_tagged_to_its_end(build_tagger):
    tagger, unit = build_tagger({"周建平": "PER", "北京大学": "ORG"}, threads=2), "周建平去了北京大学读书"
    count = 5 * BATCH_CHARS // len(unit)  # Long enough to use several threads.
    assert [(entity["start"], entity["end"]) for entity in tagger.tag(unit * count)] == [
        (first + start, first + end)
        for first in range(0, count * len(unit), len(unit))
        for start, end in ((0, 3), (5, 9))
    ]
