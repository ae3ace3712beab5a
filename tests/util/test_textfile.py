import pytest

from zhner.util.errors import ZhnerError
from zhner.util.textfile import read_text, split_lines

TEXT = "我 O\r\n们 O\r\n住 O\r\n在 O\r\n北 B-LOC\r\n京 I-LOC\r\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.txt"


@pytest.mark.parametrize(
    "data",
    [TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "gbk")]
    + [f"\ufeff{TEXT}".encode(name) for name in ("utf-16-be", "gb18030")],
)
def test_encodings_give_the_same_text(path, data):
    path.write_bytes(data)
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    "text",
    [
        "",
        "北京",
        "鹭汀\tLOC",
        "é",
        "😀",
        "龘靐齉爩麤龗灪吁",
        "# coding: gbk\n北京",
        "\0\1北京",
        "《红楼梦》过\n",
        "胡立君：男，",
    ],
)
def test_short_or_odd_utf8_is_never_taken_for_gbk(path, text):
    path.write_bytes(text.encode())
    assert read_text(path) == text


def test_big5_is_refused_until_it_is_named(path):
    text = "今天上午，台北市政府的官員在立法院說明了明年的預算。\n"
    path.write_bytes(text.encode("big5"))
    with pytest.raises(ZhnerError, match="file.txt:1: not valid UTF-8.*--encoding=big5"):
        read_text(path)
    assert read_text(path, "big5") == text


def test_an_invalid_byte_is_reported_with_its_line_number(path):
    path.write_bytes(TEXT.encode("gbk") + b"\xff O\n")
    with pytest.raises(ZhnerError, match=r"file.txt:7: not valid GBK \(bytes ff\)"):
        read_text(path, "gbk")


def test_unreadable_paths_are_named(path):
    with pytest.raises(ZhnerError, match="file.txt: No such file"):
        read_text(path)
    with pytest.raises(ZhnerError, match="is a directory"):
        read_text(path.parent)
    path.write_text("x")
    with pytest.raises(ZhnerError, match="--encoding=klingon"):
        read_text(path, "klingon")


def test_lines_end_only_at_line_ends():
    assert split_lines("a\u2028b\x85\r\nc\rd") == ["a\u2028b\x85\r", "c\rd"]
    assert split_lines("a\rb") == ["a", "b"]
