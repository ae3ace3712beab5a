"""The Python interface."""

import itertools
import json
import math
import os
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ROOT, list_triples
from hypothesis import given, settings
from hypothesis import strategies as st

import zhner
from zhner.formats import read_corpus
from zhner.util.textstream import MAX_TEXT_LENGTH

TEXTS = [sentence.text for sentence in read_corpus(ROOT / "data" / "toy.train").sentences]
MODEL_DIRECTORY = ROOT / "tests" / "format1" / "bilstm_softmax"


@pytest.fixture(scope="module")
def tagger():
    return zhner.load(MODEL_DIRECTORY, scores=True)


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(
    st.lists(
        st.text(st.sampled_from("张三在北京大學。a İ\0\r\n\t\u200b\u0301\u2028😀<>\ud800")) | st.text(), max_size=5
    )
)
def test_any_text_gives_ordered_entities_that_are_slices_of_it(tagger, texts):
    for text, entities in zip(texts, tagger.tag_many(texts), strict=True):
        assert entities == tagger.tag(text)
        edges = [edge for entity in entities for edge in (entity["start"], entity["end"])]
        assert edges == sorted(edges)
        assert all(entity["word"] == text[entity["start"] : entity["end"]] != "" for entity in entities)
        assert all(entity["word"] == entity["word"].strip() for entity in entities)
        assert all(0 <= entity["score"] <= 1 for entity in entities)


@pytest.mark.slow
def test_results_are_the_same_alone_in_any_batch_and_from_any_thread(tagger):
    alone = {text: tagger.tag(text) for text in TEXTS}
    shuffled = random.Random(0).choices(TEXTS, k=4000)
    assert list(tagger.tag_many(shuffled)) == [alone[text] for text in shuffled]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tagger.tag, TEXTS)) == list(alone.values())


def test_tag_many_streams_an_endless_input(tagger):
    assert list(itertools.islice(tagger.tag_many(itertools.cycle(TEXTS)), 3)) == [
        tagger.tag(text) for text in TEXTS[:3]
    ]


def test_what_is_not_text_is_refused_after_the_results_before_it(tagger):
    results = tagger.tag_many(["北京", 7])
    assert next(results) == tagger.tag("北京")
    with pytest.raises(TypeError, match="not int"):
        next(results)
    with pytest.raises(TypeError, match="use tag"):
        tagger.tag_many("北京")
    with pytest.raises(zhner.ZhnerError, match="limit"):
        tagger.tag("a" * (MAX_TEXT_LENGTH + 1))


def test_min_score_filters_with_or_without_scores(tagger):
    texts = [text[::-1] for text in TEXTS[:200]]
    all_entities = [entity for group in tagger.tag_many(texts) for entity in group]
    confident = [entity for group in zhner.load(MODEL_DIRECTORY, min_score=0.9).tag_many(texts) for entity in group]
    assert 0 < len(confident) < len(all_entities) and "score" not in confident[0]
    assert list_triples(confident) == list_triples(entity for entity in all_entities if entity["score"] >= 0.9)


def test_a_pickle_carries_the_model_and_its_options(tmp_path):
    shutil.copy(MODEL_DIRECTORY / "model.safetensors", tmp_path / "alone")
    original = zhner.load(
        tmp_path / "alone",
        scores=True,
        dictionary={"清岚片": "DRUG", "岚": "X"},
        force_dictionary=True,
        patterns="common",
    )
    (tmp_path / "alone").unlink()
    copy, text = pickle.loads(pickle.dumps(original)), "吃清岚片的山岚占12.5%"
    assert copy.tag(text) == original.tag(text) and {"DRUG", "X", "PERCENT"} <= {
        entity["type"] for entity in copy.tag(text)
    }
    assert copy.get_options() == json.loads(json.dumps(original.get_options()))


def test_a_document_is_split_at_sentence_ends_with_offsets_into_the_whole(tagger):
    first, second = "张三住在北京，" * 70 + "是的。", "李四在腾讯工作，" * 60
    shifted = [
        (start + len(first), end + len(first), entity_type)
        for start, end, entity_type in list_triples(tagger.tag(second))
    ]
    assert list_triples(tagger.tag(first + second)) == list_triples(tagger.tag(first)) + shifted != []


@pytest.mark.slow
def test_missing_values_have_no_entities_and_tables_are_refused(tagger):
    pandas = pytest.importorskip("pandas")
    table, expected = pandas.DataFrame({"text": ["张三住在北京", None, math.nan]}), [tagger.tag("张三住在北京"), [], []]
    for column in (table["text"], table["text"].astype("string"), table["text"].tolist()):
        assert list(tagger.tag_many(column)) == expected != [[], [], []]
    for value in (table, {"id": "张三住在北京"}):
        with pytest.raises(TypeError, match=f"{type(value).__name__} .*one column"):
            tagger.tag_many(value)


def test_evaluate_scores_records_and_files_alike(tagger, tmp_path):
    text = "张三住在北京。"
    entities = tagger.with_options(scores=False).tag(text)
    records = [{"text": text, "entities": entities}, {"text": text, "entities": []}]
    path = tmp_path / "gold.jsonl"
    path.write_text("\n".join(json.dumps(record, ensure_ascii=False) for record in records[::-1]), "utf-16-le")
    scores = tagger.evaluate(records[::-1])
    assert (scores.overall.precision, scores.overall.recall, scores.overall.gold) == (50, 100, len(entities))
    assert tagger.evaluate(path, encoding="utf-16-le") == scores
    assert tagger.evaluate([path, str(path)], encoding="utf-16-le").overall.gold == 2 * len(entities)
    with pytest.raises(zhner.ZhnerError, match="no files or records"):
        tagger.evaluate([])
    with pytest.raises(TypeError, match="not a dict"):
        tagger.evaluate(records[0])


def test_a_hub_model_loads_from_the_cache(tagger, tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--org--ner", "a" * 40
    shutil.copytree(MODEL_DIRECTORY, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("zhner.util.hub.find_remote_file", lambda source, filenames: None)
    assert zhner.load("hf://org/ner", scores=True).tag("张三住在北京") == tagger.tag("张三住在北京") != []
    with pytest.raises(zhner.ZhnerError, match="hf://org/other has no model.safetensors"):
        zhner.load("hf://org/other")


@pytest.mark.slow
def test_a_read_only_install_tags_without_tensorflow_or_changes_to_the_host(tmp_path, unprivileged):
    shutil.copytree(ROOT / "zhner", tmp_path / "zhner", ignore=shutil.ignore_patterns("__pycache__"))
    for directory in (tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())):
        directory.chmod(0o555)
    script = """if True:
        import logging, os, sys, zhner
        before = dict(os.environ)
        assert list(zhner.load(sys.argv[1]).tag_many(["我住在北京。"]))[0][0]["word"] == "北京"
        assert "tensorflow" not in sys.modules and dict(os.environ) == before
        assert not logging.root.handlers and logging.root.level == logging.WARNING
    """
    env = {name: value for name, value in os.environ.items() if name not in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    command = [*unprivileged, sys.executable, "-c", script, MODEL_DIRECTORY]
    process = subprocess.run(command, cwd=tmp_path, env=env | {"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert not list(tmp_path.rglob("*.nbi"))
