"""Tables with a sentence on each row, workbooks, Parquet, markup and slash items."""

import json
import re

import pytest
from corpus_files import list_content, read_lines, read_paths
from helpers import ROOT, write_workbook

from zhner.util.errors import ZhnerError

EXPECTED = [("去北京了", [(1, 3, "LOC")]), ("下雨", [])]


@pytest.mark.parametrize(
    "text",
    [
        "去北京了\tO B-LOC I-LOC O\n下雨\tO O",
        "O S-LOC O\t去 北京 了\nO\t下雨\n",
        "第一批\n\n句子;标注\r\n去北京了;O B-LOC I-LOC O\r\n;\r\n下雨;O O\r\n",
        'q,a\n去北京了,"O,B-LOC,I-LOC,O"\n下雨,"O,O"',
        ",tokens,tags\n0,\"['去', '北京', '了']\",\"['O', 'S-LOC', 'O']\"\n1,['下雨'],['O']",
        'id,text,label\n1,去北京了,"[[1, 3, ""LOC""]]"\n2,下雨,[]',
        "text,word,type,start,end\n去北京了,北京,LOC,1,3\n下雨,,,,",
        "文本\t实体\t类型\n去北京了\t北京\tLOC\n下雨\t\t",
        "去 北 京 了\nO B-LOC I-LOC O\n\n下 雨\nO O\n",
        "['去', '北京', '了']\t['O', 'S-LOC', 'O']\n['下雨']\t['O']",
        "```csv\ntext, type, start, end\n去北京了, LOC, 1.0, 3.0\n下雨, , , \n```\n",
        "id,text,tags\n1,去北京了,O B-LOC I-LOC O\n2,下雨,O O\n合计,,",
        "去北京了|||1 2 LOC|||\n下雨|||",
        "去{{LOC:北京}}了\r\n下雨\r\n",
        "去[$北京#LOC*]了\n下雨",
        "去<LOC>北京</LOC>了\n下雨",
        '<?xml version="1.0"?>\n<doc>\n<s>去<ENAMEX TYPE="LOC">北京</ENAMEX>了</s>\n<s>下雨</s>\n</doc>',
        "去 <START:LOC> 北京 <END> 了\n下雨",
        "nlu:\n- intent: go\n  examples: |\n    - 去[北京](LOC)了\n    - 下雨",
        "去/O 北京/LOC 了/O\n下雨/O",
    ],
)
def test_layouts_give_the_same_sentences(tmp_path, text, caplog):
    assert (list_content(read_lines(tmp_path, text)), caplog.messages) == (EXPECTED, [])


@pytest.mark.parametrize("template", ["{spaced} {tags}", "{text} {tags}", "{spaced} ||| {tags}", "{tags}-seq-{spaced}"])
def test_tokens_and_tags_on_one_line(tmp_path, template):
    line = template.format(text="去北京了", spaced="去 北 京 了", tags="O B-LOC I-LOC O")
    assert list_content(read_lines(tmp_path, line, line)) == EXPECTED[:1] * 2


LAYOUT_TABLE = (ROOT / "docs" / "data-formats.md").read_text("utf-8").partition("## Layouts")[2].partition("\n## ")[0]
DOCUMENTED_EXAMPLES = re.findall(r"^\| (?!`(?:parallel|brat|ccks2017)`).* \| `([^`]*京[^`]*)`.*\|$", LAYOUT_TABLE, re.M)


def test_the_manuals_examples_are_read(tmp_path):
    assert len(DOCUMENTED_EXAMPLES) > 20
    for example in DOCUMENTED_EXAMPLES:
        text = example.replace("⏎", "\n").replace("⇥", "\t").replace("\\|", "|")
        ((text, ((start, end, _),), _),) = read_lines(tmp_path, text).sentences
        assert text[start:end] in ("北京", "北京大学"), example


def test_markup_may_nest(tmp_path):
    expected = [("北京大学", [(0, 2, "LOC"), (0, 4, "ORG")])]
    assert list_content(read_lines(tmp_path, "[@[@北京#LOC*]大学#ORG*]")) == expected


def test_only_a_surname_joins_the_next_name(tmp_path):
    corpus = read_lines(tmp_path, "欧阳/nr 明/nr 李/nr 华/nr 汤姆/nrf 杰克/nrf 在/p [北京/ns 饭店/n]/nz 。/w")
    assert corpus.sentences[0].spans == [(0, 3, "nr"), (3, 5, "nr"), (5, 7, "nr"), (7, 9, "nr"), (10, 12, "ns")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("去{{LOC:北京}}了\n去{{LOC:北京了", "f:2: .* has no closing mark"),
        ("去<LOC>北京</ORG>了", "f:1: '</ORG>' has no opening mark"),
        ("去北京了\tO B-LOC I-LOC O\n下雨了\tO O", "f:2: .* has 3 tokens, but there are 2 tags"),
        ("text,tags\n去北京了,O B-LOC I-LOC O\n下雨,", "f:3: the text has no tags"),
        ("text,label\n去北京了,好评\n下雨,差评", "f:2: \"label\" is '好评', not a list"),
        ("id,text\n1,去北京了\n2,下雨", "f:2: the record has no labels"),
        ("O B-LOC I-LOC O\nO O", "no file with their sentences"),
        ("<p>去北京了</p>\n<p>下雨</p>", "f:1: .* has no tag"),
    ],
)
def test_errors_give_the_location_and_cause(tmp_path, text, message):
    with pytest.raises(ZhnerError, match=message):
        read_lines(tmp_path, text)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["标题"], [], ["text", "tags"], ["去北京了", "O B-LOC I-LOC O"], ["下雨", "O O"]], EXPECTED),
        (
            [["字", "标签"], [1, "O"], ['"', "O"], [" ", "O"], ["京", "B-LOC"], [], ["雨", "O"]],
            [('1" 京', [(3, 4, "LOC")]), ("雨", [])],
        ),
    ],
)
def test_workbooks(tmp_path, rows, expected):
    assert list_content(read_paths(write_workbook(tmp_path / "f.xlsx", data=rows))) == expected
    assert list_content(read_paths(write_workbook(tmp_path / "f.xlsx", notes=[["标注说明"]], data=rows))) == expected
    with pytest.raises(ZhnerError, match="labels on several sheets: 'train', 'test'"):
        read_paths(write_workbook(tmp_path / "f.xlsx", train=rows, test=rows))


def test_parquet_files(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    features = {"ner_tags": {"feature": {"names": ["O", "B-LOC", "I-LOC"], "_type": "ClassLabel"}, "_type": "List"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    tags = ["O", "B-LOC", "O", "O"]
    for columns in (
        {"tokens": [list("去北京了"), list("下雨")], "ner_tags": [[0, 1, 2, 0], [0, 0]]},
        {"text": ["去北京了", "下雨"], "entities": [[{"start": 1, "end": 3, "type": "LOC"}], []]},
        {"sentence_id": [0, 0, 0, 1], "token": ["去", "北京", "了", "下雨"], "tag": tags},
    ):
        parquet.write_table(pyarrow.table(columns, metadata=metadata), tmp_path / "f.parquet")
        assert list_content(read_paths(tmp_path / "f.parquet")) == EXPECTED
