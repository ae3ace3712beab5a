"""The spaCy component, in real pipelines."""

import inspect
import pickle
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

import zhner

spacy = pytest.importorskip("spacy")

from spacy.tokens import Doc, DocBin, Span  # noqa: E402

from zhner.inference.tagger import Tagger  # noqa: E402
from zhner.spacy import create_component  # noqa: E402
from zhner.spacy.alignment import AlignmentWarning, set_entities  # noqa: E402

MODEL_DIRECTORY = ROOT / "tests" / "format1" / "bilstm_crf"
TEXTS = ["张三住在北京。", "", "😀𠮷 李四在腾讯工作\n  王小明毕业于清华大学。 ", " "]


@pytest.fixture(scope="module")
def vocab():
    return spacy.blank("zh").vocab


def create_pipeline(**config):
    nlp = spacy.blank("zh")
    nlp.add_pipe("zhner", config={"path": str(MODEL_DIRECTORY), **config})
    return nlp


def list_entities(doc):
    return [
        {"word": s.text, "start": s.start_char, "end": s.end_char, "type": s.label_, "score": s._.zhner_score}
        for s in doc.ents
    ]


def build_entities(doc, *spans):
    return [
        {"word": doc.text[start:end], "start": start, "end": end, "type": entity_type, "score": 0.5}
        for start, end, entity_type in spans
    ]


def test_calling_and_piping_give_the_entities_of_the_tagger(monkeypatch):
    nlp, expected = create_pipeline(), list(zhner.load(MODEL_DIRECTORY, scores=True).tag_many(TEXTS))
    assert [entity["word"] for entity in expected[0]] == ["张三", "北京"]
    assert [list_entities(nlp(text)) for text in TEXTS] == expected
    batch_sizes, tag_batch = [], Tagger.tag_batch
    monkeypatch.setattr(
        Tagger, "tag_batch", lambda self, texts: batch_sizes.append(len(texts)) or tag_batch(self, texts)
    )
    docs = list(nlp.pipe(TEXTS, batch_size=3))
    assert batch_sizes == [3, 1]
    assert [list_entities(doc) for doc in docs] == [doc._.zhner_entities for doc in docs] == expected
    stored_docs = DocBin().from_bytes(DocBin(docs=docs, store_user_data=True).to_bytes()).get_docs(nlp.vocab)
    assert [list_entities(doc) for doc in stored_docs] == expected


def test_the_config_has_every_keyword_of_load():
    assert set(inspect.signature(zhner.load).parameters) - set(inspect.signature(create_component).parameters) == {
        "scores"
    }


@pytest.mark.slow
def test_a_saved_pipeline_needs_none_of_the_original_files(tmp_path):
    source = shutil.copytree(MODEL_DIRECTORY, tmp_path / "source")
    (source / "terms.tsv").write_text("天气\tTOPIC\n", "utf-8")
    (source / "patterns.tsv").write_text("[0-9]{3}\tCODE\n", "utf-8")
    nlp = create_pipeline(path=str(source), dictionary=str(source / "terms.tsv"), patterns=str(source / "patterns.tsv"))
    text = "张三住在北京。天气，123"
    expected = list_entities(nlp(text))
    assert {entity["type"] for entity in expected} == {"PER", "LOC", "TOPIC", "CODE"}
    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(source)
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for restored in (spacy.load(tmp_path / "pipeline"), from_bytes, pickle.loads(pickle.dumps(nlp))):
        assert list_entities(restored(text)) == expected
    strict = spacy.load(tmp_path / "pipeline", config={"components.zhner.min_score": 1.0})
    assert list_entities(strict(text)) == [entity for entity in expected if entity["score"] == 1] != expected


def test_a_missing_model_is_a_zhner_error(tmp_path):
    with pytest.raises(zhner.ZhnerError, match="no model at"):
        create_pipeline(path=str(tmp_path))("北京")


def test_tokens_are_split_at_entity_boundaries_and_keep_their_annotations(vocab):
    doc = Doc(
        vocab,
        words=["张三李四们", "访华", "。", "好"],
        spaces=[False, True, False, False],
        tags=["NR", "VV", "PU", "VA"],
        heads=[1, 1, 1, 3],
        deps=["nsubj", "ROOT", "punct", "ROOT"],
    )
    entities = build_entities(doc, (0, 2, "PER"), (2, 4, "PER"), (6, 7, "LOC"))
    set_entities(doc, entities, split_tokens=True, overwrite_ents=False)
    assert list_entities(doc) == entities
    assert [(token.text, token.tag_, token.dep_, token.head.text) for token in doc] == [
        *(("张三", "NR", "nsubj", "访"), ("李四", "NR", "dep", "张三"), ("们", "NR", "dep", "张三")),
        *(("访", "VV", "ROOT", "访"), ("华", "VV", "dep", "访"), ("。", "PU", "punct", "访")),
        ("好", "VA", "ROOT", "好"),
    ]
    assert [sentence.text for sentence in doc.sents] == ["张三李四们访华 。", "好"]


def test_splitting_keeps_the_sentences_of_an_unparsed_document(vocab):
    doc = Doc(vocab, words=["访华", "好"], spaces=[False, False], sent_starts=[True, True])
    set_entities(doc, build_entities(doc, (1, 2, "LOC")), split_tokens=True, overwrite_ents=False)
    assert [sentence.text for sentence in doc.sents] == ["访华", "好"]
    assert [span.text for span in doc.ents] == ["华"]


def test_without_splitting_entities_expand_and_a_collision_is_reported(vocab):
    doc = Doc(vocab, words=["中美", "访华"], spaces=[False, False])
    entities = build_entities(doc, (0, 1, "LOC"), (1, 2, "LOC"), (3, 4, "LOC"))
    with pytest.warns(AlignmentWarning, match="split_tokens=True"):
        set_entities(doc, entities, split_tokens=False, overwrite_ents=False)
    assert [span.text for span in doc.ents] == [token.text for token in doc] == ["中美", "访华"]
    assert doc._.zhner_entities == entities


def test_spaces_between_tokens_are_trimmed_from_entities(vocab):
    doc = Doc(vocab, words=["北京", "上海", "好"], spaces=[True, True, True])
    with pytest.warns(AlignmentWarning):
        set_entities(doc, build_entities(doc, (2, 6, "LOC"), (7, 8, "SPACE")), split_tokens=True, overwrite_ents=False)
    assert [span.text for span in doc.ents] == ["上海"]


@pytest.mark.parametrize(("overwrite_ents", "expected"), [(False, "北京大学"), (True, "北京")])
def test_entities_of_earlier_components(vocab, overwrite_ents, expected):
    doc = Doc(vocab, words=["今天", "张三", "北京大学", "上海"], spaces=[False] * 4)
    doc.ents = [Span(doc, 0, 1, "DATE"), Span(doc, 2, 3, "ORG")]
    set_entities(doc, build_entities(doc, (2, 4, "PER"), (4, 6, "LOC"), (8, 10, "LOC")), True, overwrite_ents)
    assert [span.text for span in doc.ents] == ["今天", "张三", expected, "上海"]


@pytest.mark.slow
def test_importing_the_entry_point_does_not_import_numba():
    code = "import sys, zhner.spacy; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


def test_the_example_in_the_manual_runs(tmp_path, monkeypatch, capsys):
    section = (ROOT / "docs" / "spark.md").read_text("utf-8").partition("\n## spaCy\n")[2]
    shutil.copytree(MODEL_DIRECTORY, tmp_path / "ckpt")
    monkeypatch.chdir(tmp_path)
    exec(section.partition("```python\n")[2].partition("```")[0], {})
    assert "('北京', 'LOC', " in capsys.readouterr().out
