"""Tagging JSON: it is never taken for plain text, and no field is lost."""

import json
import os
import threading

import pytest
from helpers import parse_records

RECORDS = [{"id": 1, "text": "张三住在北京。"}, {"id": 2, "text": "今天下雨。"}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
LAYOUTS = {
    "lines": LINES,
    "blank_lines": "\n" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(RECORDS),
    "indented_array": json.dumps(RECORDS, indent=2),
    "indented_objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.fixture
def tag_pipe(cli, model_flags, tmp_path):
    def run_tagging(content, *flags):
        os.mkfifo(tmp_path / "pipe")
        threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content], daemon=True).start()
        result = cli(*model_flags, "--input_file=pipe", *flags)
        (tmp_path / "pipe").unlink()
        return result

    return run_tagging


def summarize_output(result):
    return [(record["id"], [entity["word"] for entity in record["entities"]]) for record in parse_records(result.out)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_is_recognized_by_its_content(tag, tag_pipe, layout):
    expected = [(1, ["张三", "北京"]), (2, [])]
    assert summarize_output(tag(LAYOUTS[layout], name="input.json")) == expected
    assert summarize_output(tag(LAYOUTS[layout], name="input.txt")) == expected
    assert summarize_output(tag_pipe(LAYOUTS[layout].encode())) == expected


@pytest.mark.parametrize("line", ["[图片]张三", "[1] 张三", "{张三}", '["张三"]说', '"张三"'])
def test_text_that_begins_with_a_bracket_is_plain_text(tag, line):
    assert parse_records(tag(line).out)[0]["text"] == line


def test_input_format_text_overrides_the_content(tag):
    assert parse_records(tag(LINES, "--input_format=text").out)[0]["text"].startswith('{"id"')


def test_strings_are_records(tag):
    assert tag('["张三", "李四"]') == tag('"\\u5f20三"\n"李四"', name="in.jsonl") == tag("张三\n李四")


def test_other_fields_pass_through(tag):
    source = '{"id": 12345678901234567890123, "text": "张三", "meta": {"a": [1.10]}, "price": NaN, "entities": [7]}'
    assert parse_records(tag(source).out) == [
        {
            "id": 12345678901234567890123,
            "text": "张三",
            "meta": {"a": [1.1]},
            "price": None,
            "input_entities": [7],
            "entities": [{"word": "张三", "start": 0, "end": 2, "type": "PER"}],
        }
    ]


def test_renaming_entities_overwrites_no_field(tag):
    (record,) = parse_records(tag('{"text": "", "entities": 1, "input_entities": 2}').out)
    assert record == {"text": "", "entities": [], "input_entities": 2, "input_entities_2": 1}


def test_null_texts_pass_through_and_are_counted(tag):
    result = tag('{"id": 1, "text": "张三"}\n{"id": 2, "text": null}\n{"id": 3, "text": NaN}')
    assert parse_records(result.out)[1] == {"id": 2, "text": None, "entities": []}
    assert "2 records have a null 'text'" in result.err and "input.txt:2" in result.err


def test_text_column_names_the_field(tag):
    source = '{"body": "张三", "text": "title"}'
    (record,) = parse_records(tag(source, "--text_column=body").out)
    assert (record["body"], record["text"], record["entities"][0]["word"]) == ("张三", "title", "张三")
    (record,) = parse_records(tag(source, "--text_column=body", "--output_format=doccano").out)
    assert (record["text"], record["input_text"], record["label"]) == ("张三", "title", [[0, 2, "PER"]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "invalid JSON"),
        ('{"body": "x"}', "The fields are: 'body'"),
        ("[1]", "1 is not a record"),
        ('{"text": 1}', "not a string"),
        ("[" * 5000, "invalid JSON"),
        ('{"text": "\\ud800"}', "invalid JSON"),
        ('{"text": "\\ud800", "x": NaN}', "unpaired surrogate"),
        ('{"text": "", "x": ' + "[" * 254 + "1" + "]" * 254 + "}", "nested over 254"),
    ],
    ids=range(8),
)
def test_an_invalid_record_stops_the_run_at_its_line(tag, line, message):
    result = tag('{"text": "北京", "x": ' + "[" * 253 + "1" + "]" * 253 + "}\n" + line)
    assert result.status == 1 and "input.txt:2:" in result.err and message in result.err
    assert len(parse_records(result.out)) == 1


def test_a_pipe_is_utf8_unless_an_encoding_is_given(tag_pipe, tmp_path):
    (tmp_path / "terms.tsv").write_text("AI\tORG\n")
    assert "pipe:1: not valid UTF-8" in tag_pipe("张三住在北京".encode("gbk")).err
    result = tag_pipe("张三住在北京".encode("gbk"), "--encoding=gbk", "--dictionary=terms.tsv")
    assert parse_records(result.out) == [{"text": "张三住在北京", "entities": []}]


def test_a_pipe_can_be_written_as_a_table(tag_pipe):
    result = tag_pipe("id,body\n007,张三\n".encode(), "--text_column=body", "--output_format=csv")
    assert result.out == "\ufeffid,body,word,type,start,end\r\n007,张三,张三,PER,0,2\r\n"
    result = tag_pipe((LINES * 3000 + '{"text": "", "late": 1}').encode(), "--output_format=csv")
    assert result.status == 1 and "'late', which the table's header lacks" in result.err
