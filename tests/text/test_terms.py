import pytest
from helpers import write_workbook

import zhner
from zhner.text.terms import read_terms, validate_terms

EXPECTED = {"清岚片": "DRUG", "Vita Plus": "BRAND"}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, file_encoding="utf-8", name="terms.txt", **options):
        (tmp_path / name).write_bytes(content.encode(file_encoding))
        return read_terms(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        "清岚片\tDRUG\nVita Plus\tBRAND",
        "\ufeff清岚片\tDRUG\r\n\r\n Vita Plus \t BRAND\t9\r\n清岚片\tDRUG\r\n",
        "清岚片\tDRUG\rVita Plus\tBRAND\r",
        "清岚片\u200b\tDRUG\nVita Plus\tBRAND\u200b\n",
        "# 药品\n清岚片\tDRUG\nVita Plus\tBRAND\n",
        "Term\tType\n清岚片\tDRUG\nVita Plus\tBRAND\n",
        "名称\t类型\n清岚片\tDRUG\nVita Plus\tBRAND\n",
        "實體類型\t藥品\nDRUG\t清岚片\nBRAND\tVita Plus\n",
        "编号,名称,类别\n1,清岚片,DRUG\n2,Vita Plus,BRAND\n",
        '清岚片,DRUG\n"Vita Plus","BRAND"\n,\n',
        "药品表,\n,\n名称,类型\n清岚片,DRUG\nVita Plus,BRAND\n",
        "\t清岚片\tDRUG\n\tVita Plus\tBRAND\n",
        "清岚片;DRUG\nVita Plus;BRAND\n",
        "sep=;\n清岚片;DRUG\nVita Plus;BRAND\n",
        "清岚片，DRUG\nVita Plus, BRAND\n",
        "清岚片\t100\tDRUG\nVita Plus\t50\tBRAND\n",
        "清岚片 100 DRUG\nVita Plus　BRAND\n",
    ],
)
def test_layouts(read, content):
    assert read(content) == EXPECTED


def test_encodings(read):
    assert read("臺北\t地名\n", "utf-16") == read("臺北\t地名\n", "big5", encoding="big5") == {"臺北": "地名"}


def test_a_utf8_list_is_read_beside_input_in_another_encoding(read):
    assert read("北京\tLOC\n", encoding="gbk") == {"北京": "LOC"}
    assert read("AI\tTECH\n", "utf-16-le", encoding="utf-16-le") == {"AI": "TECH"}


def test_a_workbook_with_notes_and_several_lists(tmp_path, caplog):
    first, *others = EXPECTED.items()
    path = write_workbook(
        tmp_path / "terms.xlsx", notes=[("作者", "张三")], a=[("名称", "类型"), first], b=[("term", "type"), *others]
    )
    assert read_terms(path) == EXPECTED
    assert "terms.xlsx[notes]: skipped" in caplog.text
    with pytest.raises(zhner.ZhnerError, match=r"terms.xlsx\[b\]:1: .* is ORG here but LOC"):
        read_terms(write_workbook(path, a=[("北京", "LOC")], b=[("北京", "ORG")]))


def test_cells_that_only_resemble_syntax(read):
    assert read('iPhone\tTAG\n"a,\t""b"""\tX\n#话题#\tTOPIC\n') == {"iPhone": "TAG", 'a,\t"b"': "X", "#话题#": "TOPIC"}
    assert read("北京\t1\n", known_types=["1"]) == read("term\ttype\n北京\t1\n") == {"北京": "1"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("北京\tLOC\n上海 LOC", ":2: .*a tab"),
        ("北京\n上海\n", ":1: .*a tab"),
        ("北京\tLOC\n北京\tORG", ":2: .*LOC above. Keep one"),
        ("DRUG\t清岚片\nDRUG\t雾桥胶囊\n", ":2: .*look swapped"),
        ("清岚片\t100\n", ":1: .*a number but no type"),
        ("清岚片 3 n\n云计算 5\n", ":2: .*a number but no type"),
        ("北京\tLOC\n" + "长" * 201 + "\tX\n", ":2: .*longer than 200"),
        ("\n", "no terms"),
        ("名称\t类型\n", "no terms"),
    ],
)
def test_errors_name_the_line(read, content, message):
    with pytest.raises(zhner.ZhnerError, match=f"terms.txt.*{message}"):
        read(content)


def test_swapped_columns_are_reported(read, caplog):
    read("IBM\tORG\n")
    assert not caplog.text
    read("DRUG\t清岚片\nORG\t青槐医院\n")
    assert "the columns look swapped" in caplog.text
    with pytest.raises(zhner.ZhnerError, match="the columns look swapped"):
        read("LOC\t鹭汀\nORG\t青槐医院\n", known_types=["LOC", "ORG"])


@pytest.mark.parametrize("terms", [["北京"], {"北京": 1}, {"": "X"}, {"a\0": "X"}])
def test_an_invalid_mapping_is_refused(terms):
    with pytest.raises(zhner.ZhnerError, match="dictionary"):
        validate_terms(terms)
