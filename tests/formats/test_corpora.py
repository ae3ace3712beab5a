"""Several files as one corpus, offset conventions, unreadable records, and the convert command."""

import json
import re
from types import SimpleNamespace

import pytest
from corpus_files import list_content, read_lines, read_paths, write_file
from helpers import CASES, ROOT

from zhner.cli.commands import convert
from zhner.config.options import Options
from zhner.formats import read_corpus
from zhner.util.errors import ZhnerError

EXPECTED = [("去北京了", [(1, 3, "LOC")])]
RECORD = {"text": "去北京了", "entities": [{"word": "北京", "start": 1, "end": 3, "type": "LOC"}]}
COLUMNS = "去 O\n北 B-LOC\n京 I-LOC\n了 O\n"
LABELLED = [sentence for sentence in read_corpus(ROOT / "data" / "toy.dev").sentences if sentence.spans][:25]


def build_shifted_records(start_shift, end_shift):
    return [
        {"text": text, "spans": [[start + start_shift, end + end_shift, name] for start, end, name in spans]}
        for text, spans, _ in LABELLED
    ]


def test_files_globs_and_directories_mix(tmp_path, caplog):
    write_file(tmp_path / "d" / "1.jsonl", RECORD)
    write_file(tmp_path / "d" / "2.txt", COLUMNS)
    write_file(tmp_path / "d" / "3.txt", "去北京了")
    write_file(tmp_path / "d" / "3.ann", "T1\tLOC 1 3\t北京")
    write_file(tmp_path / "d" / "README.md", "# 语料")
    write_file(tmp_path / "d" / "p" / "a_labels.txt", "O B-LOC I-LOC O")
    write_file(tmp_path / "d" / "p" / "a_sentences.txt", "去 北 京 了")
    corpus = read_paths(tmp_path / "d", tmp_path / "d" / "[12].*", tmp_path / "d" / "3.txt")
    assert (list_content(corpus), caplog.messages) == (EXPECTED * 7, [])
    assert (corpus.format, len(corpus.extra_fields)) == ("jsonl, conll, brat, parallel", 7)


@pytest.mark.parametrize(
    ("shifts", "flag"), [((0, 0), None), ((0, -1), "inclusive"), ((1, 1), "from1"), ((1, 0), "from1,inclusive")]
)
def test_the_offset_convention_is_inferred_and_reported(tmp_path, shifts, flag, caplog):
    records, expected = build_shifted_records(*shifts), [sentence[:2] for sentence in LABELLED]
    assert list_content(read_lines(tmp_path, *records, offsets=flag)) == expected
    assert not caplog.messages
    assert list_content(read_lines(tmp_path, *records)) == expected
    assert re.findall(r"--offsets=(\S+) confirms", caplog.text) == ([flag] if flag else [])
    for index, record in enumerate(records):
        write_file(tmp_path / "documents" / f"{index}.json", record)
    assert list_content(read_paths(tmp_path / "documents")) == expected


def test_offsets_that_fit_no_convention_are_refused(tmp_path):
    for records in (build_shifted_records(3, 4), build_shifted_records(0, -1) + build_shifted_records(1, 0)):
        with pytest.raises(ZhnerError, match="no offset convention clearly fits.*--offsets="):
            read_lines(tmp_path, *records)
    with pytest.raises(ZhnerError, match="--offsets=utf16,graphemes is not valid"):
        read_lines(tmp_path, RECORD, offsets="utf16,graphemes")


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        (RECORD, '{"text": '),
        (RECORD, {"text": "去北京了"}),
        (RECORD, RECORD | {"text": "去"}),
        (COLUMNS, "去 O\n北\n"),
        ("去北京了\tO B-LOC I-LOC O", "去北京了\tO B-LOC"),
        ("去/O 北京/LOC 了/O", "去/O 北京"),
        ("去{{LOC:北京}}了", "去{{LOC:北京了"),
        ("去北京了|||1 2 LOC|||", "去北京了|||1 LOC|||"),
    ],
    ids=lambda value: json.dumps(value, ensure_ascii=False)[:30],
)
def test_unreadable_records_by_purpose(tmp_path, valid, invalid, caplog):
    lines = [valid] * 50 + [invalid] + [valid] * 49
    assert list_content(read_lines(tmp_path, *lines, purpose="train")) == EXPECTED * 99
    assert re.search(r"1 of 100 records left out as unreadable: \S+f:(51|252)\.", caplog.text)
    for purpose, path_lines in ("train", [*lines, invalid]), ("convert", lines), ("evaluate", lines):
        with pytest.raises(ZhnerError, match=r"f:(51|252): .*--skip_bad_records"):
            read_lines(tmp_path, *path_lines, purpose=purpose)
        assert len(read_lines(tmp_path, *path_lines, purpose=purpose, skip_bad_records=True).sentences) == 99
    corpus = read_lines(tmp_path, *lines, *[invalid] * 14, purpose="check")
    assert corpus.error_count == sum(line.startswith("error: ") for line in corpus.problems.format_summary()) == 15


def test_check_continues_after_an_unreadable_file(tmp_path):
    (tmp_path / "binary").write_bytes(b"\xff\xfe\xfd")
    paths = tmp_path / "binary", write_file(tmp_path / "plain", "去北京了"), write_file(tmp_path / "valid", RECORD)
    corpus = read_paths(*paths, purpose="check")
    assert (list_content(corpus), corpus.error_count) == (EXPECTED, 2)
    assert ["binary:1" in corpus.problems.errors[0], "plain:1" in corpus.problems.errors[1]] == [True, True]


def convert_file(path, output_format, directory):
    options = Options(input_file=(str(path),), output_format=output_format, output_file=str(directory / "output"))
    convert.run_command(SimpleNamespace(options=options))
    return (directory / "output").read_text("utf-8")


def test_convert_keeps_other_fields(tmp_path):
    fields = {"id": "doc-17", "meta": {"source": "x"}, "label": "news"}
    record = fields | RECORD | {"entities": [RECORD["entities"][0] | {"id": 4}]}
    path = write_file(tmp_path / "f", record)
    assert json.loads(convert_file(path, "jsonl", tmp_path)) == record
    (task,) = json.loads(convert_file(path, "labelstudio", tmp_path))
    assert (task["data"], list(task)) == (fields | {"text": "去北京了"}, ["data", "annotations"])
    example = json.loads(convert_file(path, "doccano", tmp_path))
    assert (example["id"], example["input_label"], example["label"]) == ("doc-17", "news", [[1, 3, "LOC"]])


def test_convert_reports_what_a_format_cannot_hold(tmp_path, caplog):
    assert "LOC" not in convert_file(CASES / "split" / "nested_gold.jsonl", "iob", tmp_path)
    assert "2 of 4 entities (50.0%) left out" in caplog.text
    path = write_file(tmp_path / "f", {"text": " ", "entities": []}, RECORD)
    assert json.loads(convert_file(path, "doccano", tmp_path))["text"] == "去北京了"
    assert "1 of 2 texts left out" in caplog.text
