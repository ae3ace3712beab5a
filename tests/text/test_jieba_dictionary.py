import numpy as np

from zhner.text.features import PARTS_OF_SPEECH
from zhner.text.jieba_dictionary import parse_jieba_dictionary, read_jieba_dictionary


def test_arrays_equal_the_split_lines():
    tags = PARTS_OF_SPEECH.split()
    ids = {tag: number for number, tag in enumerate(tags, 1)}
    rows = [row for row in map(str.split, read_jieba_dictionary().splitlines()) if len(row[0]) > 1]
    columns = parse_jieba_dictionary(tags)
    assert columns.codes.tobytes().decode("utf-32-le").split() == [word for word, _, _ in rows]
    assert np.array_equal(columns.lengths, [len(word) for word, _, _ in rows])
    assert np.array_equal(columns.counts, [min(int(count), 999) for _, count, _ in rows])
    assert np.array_equal(columns.tag_ids, [ids.get(tag, 0) for _, _, tag in rows])
