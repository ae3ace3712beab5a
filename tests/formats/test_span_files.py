"""JSON and brat corpora."""

import json

import numpy as np
import pytest
from corpus_files import list_content, read_lines

from zhner.formats import read_corpus, read_records
from zhner.util.errors import ZhnerError

TEXT = "去鹭汀了"
EXPECTED = [(TEXT, [(1, 3, "LOC")])]
ENTITY = {"word": "鹭汀", "start": 1, "end": 3, "type": "LOC"}
REGION = {"start": 1, "end": 3, "text": "鹭汀", "labels": ["LOC"]}


def build_task(data, *values):
    return {"data": data, "annotations": [{"result": [{"type": "labels", "value": value} for value in values]}]}


@pytest.mark.parametrize("layout", [json.dumps, lambda r: json.dumps([r]), lambda r: json.dumps(r, indent=1)])
@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("jsonl", {"id": 7, "label": "news", "text": TEXT, "entities": [ENTITY | {"score": 0.9}]}),
        ("jsonl", {"text": TEXT, "entities": [{"start": "1", "end": 3.0, "label": "LOC"}]}),
        ("doccano", {"text": TEXT, "label": [[1, 3, "LOC"]], "entities": []}),
        ("doccano", {"text": TEXT, "label": ["news"], "entities": [[1, 3, "LOC"]]}),
        ("labelstudio", build_task({"title": "别的", "text": "别的话", "body": TEXT}, REGION)),
        ("labelstudio", {"id": 1, "sentence": TEXT, "entities": [REGION], "created_at": "2031"}),
        ("cluener", {"text": TEXT, "label": {"LOC": {"鹭汀": [[1, 2]]}}}),
        ("cmeee", {"text": TEXT, "entities": [{"start_idx": 1, "end_idx": 2, "type": "LOC", "entity": "鹭汀"}]}),
        ("ccks", {"originalText": TEXT, "entities": [{"start_pos": 1, "end_pos": 3, "label_type": "LOC"}]}),
    ],
)
def test_formats_are_recognised_in_any_json_layout(tmp_path, name, record, layout, caplog):
    corpus = read_lines(tmp_path, layout(record))
    assert (corpus.format, corpus.scheme, list_content(corpus), caplog.messages) == (name, None, EXPECTED, [])


@pytest.mark.parametrize(
    "record",
    [
        {"content": TEXT, "entities": [{"startOffset": 1, "endOffset": 3, "tag": "LOC"}]},
        {"正文内容": TEXT, "found": [{"begin": 1, "end": 3, "category": "LOC"}]},
        {"text": TEXT, "mention_data": [{"mention": "鹭汀", "offset": "1", "type": "LOC"}]},
        {"text": TEXT, "entities": [{"name": "鹭汀", "pos": [1, 3], "type": "LOC"}]},
        {"text": TEXT, "entities": [{"start": 1, "end": 3, "entity": "LOC", "value": "鹭汀镇"}]},
        {"text": TEXT, "label": [["LOC", 1, 3]]},
        {"text": TEXT, "label": [[9, 1, 3, "LOC"]]},
        {"text": TEXT, "label": [["鹭汀", "LOC", "1", "3"]]},
        {"text": TEXT, "label": [[[1, 3], "LOC"]]},
        {"text": TEXT, "label": [["LOC", "鹭汀"]]},
        {"text": TEXT, "label": {"LOC": ["鹭汀"]}},
        {"text": TEXT, "entities": {"LOC": [[1, 3]]}},
        {"text": TEXT, "entities": {"鹭汀": "LOC"}},
        {"instruction": "找出实体", "input": TEXT, "output": '[{"entity_text": "鹭汀", "entity_label": "LOC"}]'},
        {"tokens": ["去", "鹭汀", "了"], "spans": [{"start": 1, "end": 2, "type": "LOC"}]},
        {"tokens": ["去", "鹭汀", "了"], "pos_tags": ["v", "n", "u"], "ner_tags": ["O", "S-LOC", "O"]},
        {"text": TEXT, "labels": "O B-LOC I-LOC O"},
        {"text": list(TEXT), "label": ["O", "B-LOC", "I-LOC", "O"]},
        {"context": "去 鹭 汀 了", "entity_label": "LOC", "start_position": [1], "end_position": [2], "query": "地名"},
        {"data": [{"text": TEXT, "entities": [ENTITY]}], "labels": ["LOC"]},
        {"doc-1": {"text": TEXT, "entities": [ENTITY]}},
        [TEXT, {"entities": [[1, 3, "LOC"]]}],
        [[list(TEXT), ["O", "B-LOC", "I-LOC", "O"]]],
        [[["去", "O"], ["鹭汀", "S-LOC"], ["了", "O"]]],
        f"[({TEXT!r}, {{'entities': [(1, 3, 'LOC')]}})]",
    ],
    ids=lambda value: json.dumps(value, ensure_ascii=False)[:70],
)
def test_fields_get_their_roles(tmp_path, record, caplog):
    assert (list_content(read_lines(tmp_path, record)), caplog.messages) == (EXPECTED, [])


def test_flags_select_fields(tmp_path):
    record = {"text": "别的", "body": TEXT, "entities": [], "gold": [[1, 3, "LOC"]]}
    assert list_content(read_lines(tmp_path, record, text_column="body", label_column="gold")) == EXPECTED


def test_label_column_selects_a_label_studio_control(tmp_path):
    record = {"text": TEXT, "first": [REGION | {"labels": ["ORG"]}], "second": [REGION], "annotation_id": 1}
    assert list_content(read_lines(tmp_path, record, label_column="second")) == EXPECTED


def test_relation_prompts_and_rejected_records_are_left_out(tmp_path, caplog):
    prompts = {"LOC": {"text": "鹭汀", "start": 1, "end": 3}, "鹭汀的动作": {"text": "去", "start": 0, "end": 1}}
    records = [{"content": TEXT, "prompt": prompt, "result_list": [result]} for prompt, result in prompts.items()]
    assert list_content(read_lines(tmp_path, *records)) == EXPECTED
    answers = [{"answer": "reject", "spans": [ENTITY]}, {"answer": "accept", "spans": [ENTITY]}, {"answer": "accept"}]
    records = [answer | {"text": TEXT, "_input_hash": 1} for answer in answers]
    assert list_content(read_lines(tmp_path, *records)) == [*EXPECTED, (TEXT, [])]
    assert "1 relation left out" in caplog.text and "1 record left out, being rejected" in caplog.text


def test_in_memory_records():
    records = [{"text": TEXT, "entities": [ENTITY]}, (TEXT, {"entities": [(np.int64(1), 3, "LOC")]})]
    assert [list_content(read_records([record], "examples")) for record in records] == [EXPECTED] * 2
    with pytest.raises(ZhnerError, match="examples, record 2: 7 is not a record"):
        read_records([records[0], 7], "examples")


def test_a_relation_project_ignores_a_stale_label_even_without_entities(tmp_path):
    record = {"text": TEXT, "label": [[0, 1, "X"]], "entities": [], "relations": []}
    assert list_content(read_lines(tmp_path, record)) == [(TEXT, [])]


def test_the_unlabelled_tail_of_a_doccano_export_is_left_out(tmp_path, caplog):
    labelled, empty = {"text": TEXT, "label": [[1, 3, "LOC"]]}, {"text": "没标", "label": []}
    records = [labelled] * 6 + [empty] + [labelled] * 6 + [empty] * 5
    assert len(read_lines(tmp_path, *records).sentences) == 13
    assert "5 records with no labels" in caplog.text and "--keep_unlabelled" in caplog.text
    assert len(read_lines(tmp_path, *records, keep_unlabelled=True).sentences) == 18
    assert len(read_lines(tmp_path, *[labelled, empty, empty] * 6, empty).sentences) == 19


@pytest.mark.parametrize("order", [1, -1])
def test_json_and_json_min_exports_agree(tmp_path, order):
    data = {"title": "岑的话", "body": TEXT}
    title = {"start": 0, "end": 1, "text": "岑", "labels": ["PER"]}
    versions = [(1, "2031-02-01", REGION), (2, "2031-01-01", REGION | {"labels": ["ORG"]})][::order]
    annotations = [
        {
            "id": number,
            "updated_at": date,
            "result": [{"to_name": "a", "value": title}, {"to_name": "b", "value": body}],
        }
        for number, date, body in versions
    ]
    flat = [
        data | {"id": 5, "l1": [title], "l2": [body], "annotation_id": number, "updated_at": date}
        for number, date, body in versions
    ]
    for export in ([{"id": 5, "data": data, "annotations": annotations}], flat):
        corpus = read_lines(tmp_path, export)
        assert list_content(corpus) == [("岑的话", [(0, 1, "PER")]), *EXPECTED]
        assert corpus.extra_fields[0].record == {"id": 5}


def test_records_without_entities_do_not_decide_the_format(tmp_path):
    entity = {"start_offset": 1, "end_offset": 3, "label": "LOC"}
    corpus = read_lines(tmp_path, {"text": "", "entities": []}, "", {"text": TEXT, "entities": [entity]})
    assert list_content(corpus) == [("", []), *EXPECTED]
    assert corpus.sentences[1].place.endswith("f:3")


def test_two_sets_of_labels_are_reported(tmp_path, caplog):
    record = {"text": TEXT, "entities": [ENTITY], "label": [[0, 1, "X"]]}
    assert list_content(read_lines(tmp_path, record)) == EXPECTED
    assert "--label_column=label" in caplog.text
    assert list_content(read_lines(tmp_path, record, input_format="doccano")) == [(TEXT, [(0, 1, "X")])]


def test_overlapping_spans_are_all_kept(tmp_path):
    spans = [(1, 3, "A"), (1, 3, "B"), (1, 4, "A"), (2, 3, "C")]
    entities = [{"start": start, "end": end, "type": name, "word": TEXT[start:end]} for start, end, name in spans]
    assert list_content(read_lines(tmp_path, {"text": TEXT, "entities": entities[::-1] * 2})) == [(TEXT, spans)]


def test_doccano_files_that_count_code_points(tmp_path, caplog):
    ambiguous, decisive = {"text": "😀去鹭汀了", "label": [[2, 4, "LOC"]]}, {"text": "😀鹭汀", "label": [[1, 3, "LOC"]]}
    assert read_lines(tmp_path, ambiguous).sentences[0].spans == [(1, 3, "LOC")]
    assert read_lines(tmp_path, ambiguous, input_format="doccano_codepoints").sentences[0].spans == [(2, 4, "LOC")]
    assert read_lines(tmp_path, ambiguous, decisive).sentences[0].spans == [(2, 4, "LOC")]
    assert "read as code points" in caplog.text


def test_one_doccano_user_is_read(tmp_path):
    labels = [{"label": "LOC", "start_offset": i, "end_offset": j, "user": i} for i, j in [(1, 3), (0, 1)]]
    assert list_content(read_lines(tmp_path, {"text": TEXT, "annotations": labels})) == EXPECTED


def test_json_min_repeats_and_unlabelled_tasks(tmp_path, caplog):
    corpus = read_lines(
        tmp_path,
        [
            {"id": 1, "text": TEXT, "ner": [REGION], "annotator": 1},
            {"id": 1, "text": TEXT, "annotator": 2},
            {"id": 2, "text": "没标", "annotator": "", "annotation_id": None},
            {"id": 3, "text": "没有", "annotator": 1},
        ],
    )
    assert list_content(corpus) == [*EXPECTED, ("没有", [])]
    assert "1 task left out" in caplog.text and "1 task with several annotations" in caplog.text


def test_label_studio_spells_out_line_breaks(tmp_path):
    region = {"start": 0, "end": 3, "text": "鹭\\n汀", "labels": ["LOC"]}
    assert list_content(read_lines(tmp_path, [build_task({"text": "鹭\n汀"}, region)])) == [("鹭\n汀", [(0, 3, "LOC")])]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": TEXT, "entities": [ENTITY | {"word": "雾桥"}]}, "does not match its stored text '雾桥'.*'鹭汀'"),
        ({"text": TEXT, "entities": [ENTITY | {"start": -3, "end": -1}]}, "negative offset"),
        ({"text": TEXT, "entities": [ENTITY | {"start": True}]}, "offset True is not a whole number"),
        ({"text": TEXT, "entities": [ENTITY | {"type": ""}]}, "type is ''"),
        ({"text": TEXT, "entities": [{"from": 1}]}, "needs start, end and type"),
        ({"text": None, "entities": []}, "must be a string"),
        ({"a": TEXT, "b": TEXT, "entities": []}, "no \"text\", only \\['a'.*--text_column"),
        ({"text": TEXT, "entities": [{"word": "雾桥", "type": "LOC"}]}, "does not occur in the text"),
        ({"text": TEXT, "entities": [{"word": "鹭汀", "type": "LOC", "s": 1, "e": 3}]}, "needs start, end and type"),
        ({"tokens": list(TEXT), "ner_tags": [0, 1, 2, 0]}, "does not name them"),
        ({"tokens": list(TEXT), "tags": ["O", "B-LOC", "I-LOC"]}, "has 4 tokens, but there are 3 tags"),
        ({"train": [{"text": TEXT}], "dev": [{"text": TEXT}]}, "under each of .'train', 'dev'."),
        ({"text": TEXT, "label": "好评"}, "not a list of entities"),
        ({"text": TEXT, "label": {"LOC": 3}}, "'LOC' holds"),
        (
            {"text": TEXT, "entities": [{"start_idx": 1, "end_idx": 2, "type": "LOC"}]},
            "Choose one: .*--offsets=inclusive",
        ),
        ([{"data": {"text": TEXT}, "predictions": []}], "no sentences. 1 task left out"),
        ([[TEXT, 3]], "is not a record"),
        ("{'text': print()}", "f:1: invalid JSON"),
        ('// an export\n{"text": "x"}', "f:1: invalid JSON"),
        ('[\n{"text": "x"},\n{"text"]', "f:3: invalid JSON"),
        ('{"text": ' + "[" * 1024 + "]" * 1024 + "}", "f:1: invalid JSON.*depth"),
        ("[]", "no sentences"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_give_the_location_and_cause(tmp_path, record, message):
    with pytest.raises(ZhnerError, match=message):
        read_lines(tmp_path, record)


def write_brat(directory, name, text, annotations):
    (directory / name).parent.mkdir(exist_ok=True)
    (directory / f"{name}.txt").write_bytes(text.encode())
    (directory / f"{name}.ann").write_bytes(annotations.encode())
    return directory / f"{name}.ann"


def test_a_brat_directory(tmp_path, caplog):
    for name in ("a", "more/b", ".trash/c"):
        write_brat(tmp_path, name, TEXT, "T1\tLOC 1 3\t鹭汀\r\n")
    (tmp_path / "unlabelled.txt").write_text("x")
    assert list_content(read_corpus(tmp_path)) == EXPECTED * 2
    assert "1 text left out" in caplog.text
    assert list_content(read_corpus(tmp_path / "a.txt")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "start"),
    [("好\r\n鹭汀", 3), ("好\r\n鹭汀", 2), ("好\n鹭汀", 3), ("\ufeff好\n鹭汀", 3), ("\ufeff好\r\n鹭汀", 4)],
)
def test_brat_text_saved_again(tmp_path, text, start):
    (sentence,) = read_corpus(write_brat(tmp_path, "a", text, f"T1\tLOC {start} {start + 2}\t鹭汀\n")).sentences
    assert sentence.spans == [(len(sentence.text) - 2, len(sentence.text), "LOC")]


def test_brat_event_triggers_and_long_ids(tmp_path):
    annotations = "T1\tMove 0 1\t去\nT2\tLOC 1 3\t鹭汀\nE1\tMove:T1 To:T2\nRel1\tNear Arg1:T2 Arg2:T2\n"
    assert list_content(read_corpus(write_brat(tmp_path, "a", TEXT, annotations))) == EXPECTED


def test_brat_errors(tmp_path):
    with pytest.raises(ZhnerError, match="holds no files"):
        read_corpus(tmp_path)
    with pytest.raises(ZhnerError, match="a.ann:2: .* is not a brat annotation"):
        read_corpus(write_brat(tmp_path, "a", TEXT, "\nT1\tLOC 1\t鹭汀\n"))
