import pytest

from zhner.inference.batches import Batch, merge_small_batches
from zhner.util.errors import ZhnerError
from zhner.util.parallel import BATCH_CHARS


def build_batch(text, field="text"):
    return Batch([text], [{field: text}], field)


def test_only_small_batches_with_the_same_text_field_are_merged():
    large = "x" * BATCH_CHARS
    batches = [
        *map(build_batch, ["a", "b", large, "c"]),
        None,
        build_batch("d"),
        build_batch("e", "body"),
        Batch(["f"]),
    ]
    merged = list(merge_small_batches(batches))
    assert [batch and batch.texts for batch in merged] == [["a", "b", large], ["c"], None, ["d"], ["e"], ["f"]]
    assert merged[0].records == [{"text": "a"}, {"text": "b"}, {"text": large}]


def test_the_texts_before_an_error_are_not_lost():
    def read_batches():
        yield build_batch("a")
        raise ZhnerError("unreadable")

    merged = merge_small_batches(read_batches())
    assert next(merged).texts == ["a"]
    with pytest.raises(ZhnerError):
        next(merged)
