import os

import pytest

from zhner.util.errors import ZhnerError
from zhner.util.textstream import TextStream


def read_lines(path, data, lines):
    """Append to `lines`, so that the caller has them after an error."""
    path.write_bytes(data)
    with open(path, "rb") as file:
        for block in TextStream(file.fileno(), "input").iterate_blocks():
            assert block.first_line_number == len(lines) + 1
            lines += (line.removesuffix("\r") for line in block.lines)
    return lines


@pytest.mark.parametrize("line_count", [3, 200_000])
@pytest.mark.parametrize(
    ("encoding", "line_ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gbk", "\n"), ("utf-8", "\r")]
)
def test_encodings_and_line_endings_give_the_same_lines(tmp_path, encoding, line_ending, line_count):
    data = f"张三住在北京{line_ending}".join([""] * (line_count + 1)).encode(encoding)
    assert read_lines(tmp_path / "input", data, []) == ["张三住在北京"] * line_count


def test_a_cr_file_may_end_in_lf(tmp_path):
    assert read_lines(tmp_path / "input", b"a\rb\rc\n", []) == ["a", "b", "c"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("prefix", ["", "a", "aa"])
def test_the_encoding_sample_may_end_inside_a_character(tmp_path, encoding, prefix):
    text = prefix + "张三住在北京" * 25_000
    assert read_lines(tmp_path / "input", text.encode(encoding), []) == [text]


@pytest.mark.parametrize("valid_count", [1, 20_000])
def test_the_lines_before_an_invalid_byte_are_delivered(tmp_path, valid_count):
    lines = []
    with pytest.raises(ZhnerError, match=f"input:{valid_count + 1}: not valid UTF-8"):
        read_lines(tmp_path / "input", "张三住在北京。\n".encode() * valid_count + b"\xe5\x8c\xff\nx\n", lines)
    assert len(lines) == valid_count


def test_a_stray_cr_in_a_pipes_first_read_is_not_a_line_ending():
    read_end, write_end = os.pipe()
    chunks = [b"a\rb", b"c\nd\re\n"]

    def write_next_chunk(_byte_count=0):
        if chunks:
            os.write(write_end, chunks.pop(0))

    write_next_chunk()
    assert next(TextStream(read_end, "pipe", on_read=write_next_chunk).iterate_blocks()).lines == ["a\rbc", "d\re"]
    os.close(read_end)
    os.close(write_end)
