"""Every corpus and scoring case of tests/cases/index.json, through the library."""

import json
import re

import pytest
from helpers import CASES

from zhner.app import conlleval
from zhner.config.options import Options
from zhner.corpus.audit import check_splits
from zhner.formats import read_corpora, read_corpus
from zhner.util.errors import ZhnerError
from zhner.util.textfile import read_text, split_lines

INDEX = json.loads((CASES / "index.json").read_text("utf-8"))
# The cases for which the index permits an error or a warning without fixing its text.
ERRORS = {
    "conll/surrogate_halves.txt": "not valid UTF-8",
    "layouts/brat_stale_text": "1.ann:1: .* does not match its stored text '澜峰集圑': the text there is '澜峰集团'",
}
WARNINGS = {
    "doccano/numeric_labels.jsonl": "numeric label",
    "doccano/utf16_offsets.jsonl": "read as UTF-16",
    "labelstudio/two_annotators.json": "several annotations",
    "layouts/ccks2020_one_based.jsonl": "--offsets=from1,inclusive confirms it",
    "layouts/doccano_graphemes.jsonl": "read as grapheme clusters .*--offsets=utf16",
    "layouts/inclusive_end_no_word.jsonl": "--offsets=inclusive confirms it",
    "layouts/labelstudio_corrected.json": "several annotations",
    "layouts/lac_pos_tags.tsv": "parts of speech.*LOC, PER",
    "layouts/peoples_daily_pos.txt": "parts of speech.*nr, ns, nt",
    "spreadsheets/blank_cells_for_o.csv": "empty tag cells were read as O",
}


def list_cases(role):
    return [pytest.param(case, id=case["file"]) for case in INDEX if case["role"] == role]


def assert_message(message, path, expected):
    assert str(path) in message
    if lines := expected.get("line_any_of") or ("line" in expected and [expected["line"]]):
        assert any(re.search(rf"{re.escape(str(path))}:{line}\b", message) for line in lines)
    if "record" in expected:
        assert f"{path}, record {expected['record']}" in message
    if "record_id" in expected:
        assert f"id {expected['record_id']}" in message
    for words in expected["says"]:
        assert words in message.replace(str(CASES), "")


@pytest.mark.parametrize("case", list_cases("corpus"))
def test_corpus(case, caplog):
    path = CASES / case["file"]
    if "error" in case or case["file"] in ERRORS:
        with pytest.raises(ZhnerError, match=ERRORS.get(case["file"])) as raised:
            read_corpus(path)
        assert_message(str(raised.value), path, case.get("error", {"says": []}))
        return
    paths = [str(path / part) for part in case.get("parts", ())] or [str(path)]
    sentences = read_corpora(paths, Options(), "convert").sentences
    assert [(text, list(map(list, spans))) for text, spans, _ in sentences] == [
        (each["text"], [[start, end, entity_type or "ENT"] for start, end, entity_type in each["entities"]])
        for each in case["sentences"]
    ]
    if "companion_sentences" in case:
        train_path = CASES / case["companions"][0]
        check_splits(read_corpus(train_path).sentences, {str(path): sentences}, str(train_path))
    assert len(caplog.messages) == ("warning" in case or case["file"] in WARNINGS), caplog.messages
    if "warning" in case:
        assert_message(caplog.messages[0], path, case["warning"])
    elif case["file"] in WARNINGS:
        assert re.search(WARNINGS[case["file"]], caplog.messages[0])


@pytest.mark.parametrize("case", list_cases("score"))
def test_score(case):
    scores = conlleval.evaluate(split_lines(read_text(CASES / case["file"])))
    assert scores.overall._asdict() == case["counts"]
