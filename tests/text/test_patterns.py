import pytest
from helpers import write_workbook

import zhner
from zhner.inference.patterns import read_patterns
from zhner.inference.patterns_common import COMMON_PATTERNS

EXAMPLES = {
    "DATE": "2024年3月5日|2024 年 3 月|二〇二四年十二月三十一日|一九九八年|3月5号|十月份|正月初一|"
    "2024-03-05|2024/3/5|２０２４年３月",
    "TIME": "14:30|9：05：59|下午三点半|晚上8点|10时30分|十點二十分|上午 9:30",
    "MONEY": "100元|1,200.5万元|三千五百美元|壹佰贰拾元整|3元5角|12萬歐元|¥99.9|￥５００|US$3|人民币20亿元|五十多万元",
    "PERCENT": "12.5%|８％|百分之十二点五|千分之三|3个百分点",
    "PHONE": "13800138000|+86 138-0013-8000|010-62751234|(0571)88881234|400-800-1234|138\u200b00138000",
    "ID_NUMBER": "11010519491231002X|11010519491231002x|４４０５２４１８８００１０１００１４",
    "EMAIL": "zhou.jp+1@mail.example.com",
    "URL": "https://www.example.com/news?id=12&a=b#c|www.example.cn",
}


@pytest.mark.parametrize("entity_type", EXAMPLES)
def test_common_patterns(build_tagger, entity_type):
    words = EXAMPLES[entity_type].split("|")
    results = build_tagger(patterns="common").tag_batch([f"这是{word}。" for word in words])
    assert [[(entity["word"], entity["type"]) for entity in entities] for entities in results] == [
        [(word, entity_type)] for word in words
    ]


@pytest.mark.parametrize(
    "text",
    [
        "110105194912310021",
        "订单9138001380001",
        "十分好，快一点，一时兴起",
        "一元化领导，百分百，万元户",
        "2024-13-45",
        "第13月",
        "三十年",
    ],
)
def test_what_only_resembles_a_common_pattern(find_words, text):
    assert find_words(text, patterns="common") == []


def test_patterns_are_added_like_terms(find_words):
    patterns = {r"[A-Z]\d{3}": "CODE", r"工号(?P<entity>\d+)": "STAFF", r"^[\u4e00-\u9fa5]{2}": "HEAD", "x*": "EMPTY"}
    names, text = {"G101国道": "LOC"}, "甲方的工号77在G101国道坐G102和Ｇ１０３，不坐G1040和G105\ud800"
    assert find_words(text, names, patterns=patterns, dictionary={"G105": "O"}) == [
        "甲方/HEAD", "77/STAFF", "G101国道/LOC", "G102/CODE", "Ｇ１０３/CODE",
    ]  # fmt: skip


def test_no_match_is_split_with_a_long_line(build_tagger):
    url = "http://a.cn/?q=1;r=" + "x" * 80
    entities = build_tagger(patterns="common").tag("".join("的 " * gap + url for gap in range(1, 300, 3)))
    assert [entity["word"] for entity in entities] == [url] * 100


def test_an_expression_that_would_backtrack_exponentially_finishes(find_words):
    assert find_words("a" * 5000 + "，aab", patterns={"(a+)+b": "X"}) == ["aab/X"]


def test_a_pattern_file(tmp_path):
    path = tmp_path / "patterns.txt"
    path.write_bytes(
        "正则\t类型\r\n# 注释\r\n\r\n合同 ?\\d+\tCONTRACT\r\n#\\w+#\tTOPIC\r\n[A-Z]{2} \\d+  CODE\r\n".encode("gbk")
    )
    assert read_patterns(path, "gbk") == {r"合同 ?\d+": "CONTRACT", r"#\w+#": "TOPIC", r"[A-Z]{2} \d+": "CODE"}
    path.write_text("a\tA\ncommon\n")
    assert read_patterns(path) == {"a": "A"} | COMMON_PATTERNS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", '\\d{1,2}\tA\tA note\r"\\w"\tB\t\t\r'),
        ("p.tsv", 'Monthly report\n\nid\ttype\tpattern\n1\tA\t\\d{1,2}\n2\tB\t"\\w"\n'),
        ("p.tsv", '"\\d{1,2}"\tA\n"""\\w"""\tB\n'),
        ("p.csv", '类型,正则\nA,"\\d{1,2}"\n,\nB,"""\\w"""\n'),
    ],
    ids=["notes", "title and heading", "quoted", "csv"],
)
def test_pattern_files_as_spreadsheets_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_patterns(tmp_path / name) == {r"\d{1,2}": "A", r'"\w"': "B"}


def test_patterns_in_a_workbook(tmp_path):
    heading = ("pattern", "type")
    path = write_workbook(
        tmp_path / "p.xlsx", notes=[("Author", "Li")], a=[heading, (r"\d+", "A")], b=[heading, ("a,b", "B")]
    )
    assert read_patterns(path) == {r"\d+": "A", "a,b": "B"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tA\n(b\tB", ":2: .*missing \\)"),
        ("(?<=a)b\tB", ":1: .*no lookaround"),
        ("\\d+", ":1: .*a tab"),
        ("CODE\t\\d+", ":1: .*a tab"),
        ("a\tA\na\tB", ":2: .*A above"),
        ("# none", ": no patterns"),
    ],
)
def test_errors_name_the_line(tmp_path, capfd, content, message):
    (tmp_path / "patterns.txt").write_text(content)
    with pytest.raises(zhner.ZhnerError, match=f"patterns.txt{message}"):
        read_patterns(tmp_path / "patterns.txt")
    assert not capfd.readouterr().err
