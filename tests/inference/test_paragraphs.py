import pytest

from zhner.inference.paragraphs import ParagraphJoiner


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("周建\n平住在上海。\n\n\n李四", [(1, "周建平住在上海。"), (5, "李四")]),
        ("标题\n　　周建\n平来了。\n　　李四", [(1, "标题"), (2, "周建平来了。"), (4, "李四")]),
        ("  周建\n  平来了", [(1, "周建平来了")]),
        ("货款请汇到中国工商银\n行。\n李四来了", [(1, "货款请汇到中国工商银行。"), (3, "李四来了")]),
        ("张三来了。\n李四走了。", [(1, "张三来了。李四走了。")]),
        ("他在New\nYork住了20\n19天", [(1, "他在New York住了2019天")]),
    ],
)
def test_lines_are_joined_however_they_are_divided_into_blocks(text, expected):
    lines = text.split("\n")
    for index in range(len(lines)):
        joiner = ParagraphJoiner()
        assert (
            joiner.add_lines(lines[:index], 1) + joiner.add_lines(lines[index:], index + 1) + joiner.flush() == expected
        )
