"""Features, pre-trained vectors, and starting from another model."""

import os

import numpy as np
import pytest
from helpers import CASES

import zhner
from zhner.annotation.spans import Sentence, Span
from zhner.app import loader
from zhner.config.merging import merge_config
from zhner.config.options import Options
from zhner.config.settings import Settings
from zhner.modeling.modelfile import read_model
from zhner.segment import Text
from zhner.text.features import Encoder, VocabularySources
from zhner.training.job import Splits
from zhner.training.resolution import resolve_config
from zhner.training.training import build_training_job

ALL_FEATURES = Settings(pos_dim=4, dict_dim=4, bigram_dim=4, lexicon="terms")


def fit_encoder(settings, texts=(), lexicon=None):
    return Encoder.fit(settings, VocabularySources(texts, (), lexicon or {}), {})


def encode_feature(encoder, name, text):
    return encoder.encode(Text([text]))[encoder.rows[list(encoder.vocabularies).index(name)]].tolist()


@pytest.mark.parametrize("segmenter", [pytest.param("jieba", marks=pytest.mark.slow), "rjieba"])
def test_boundaries(segmenter):
    assert encode_feature(fit_encoder(Settings(segmenter=segmenter)), "seg", "我在清华大学") == [[0, 0, 1, 2, 2, 3]]


def test_lower_and_zeros_affect_lookups_only_when_on():
    (folded,) = encode_feature(fit_encoder(Settings(zeros=True), ["A7İ"]), "char", "Aa7３İb")
    (plain,) = encode_feature(fit_encoder(Settings(lower=False), ["A7İ"]), "char", "Aa7３İb")
    assert folded[0] == folded[1] != folded[2] == folded[3] and 0 not in folded[:5] and folded[5] == 0
    assert [number > 0 for number in plain] == [True, False, True, False, True, False]


@pytest.mark.slow
def test_each_feature_marks_what_it_should():
    encoder = fit_encoder(ALL_FEATURES, ["在北京"] * 3, {"北京大学": "ORG", "北京": "LOC", "在": "LOC"})
    tags = encoder.vocabularies["pos"]["tags"]
    assert [(tags[n // 4 - 1], n % 4) for n in encode_feature(encoder, "pos", "在北京")[0]] == [
        ("p", 0),
        ("ns", 1),
        ("ns", 3),
    ]
    assert encode_feature(encoder, "lexicon", "在北京大学") == [[2, 1, 0, 0, 0], [0, 0, 1, 1, 0], [2, 0, 2, 0, 1]]
    ending, starting = encode_feature(encoder, "bigram", "去北京")
    assert ending[:2] == [0, 0] and ending[2] == starting[1] > 0 and starting[2] > 0
    words = np.array(encode_feature(encoder, "dict", "北京大学"))
    assert tags[(words[0, 0] - 1) // 3 - 1] == "ns" and words[0, 0] == words[2, 1]
    assert tags[(words[6, 0] - 1) // 3 - 1] == "nt" and words[6, 0] == words[7, 1] == words[7, 2] == words[8, 3]


@pytest.mark.parametrize("segmenter", [pytest.param("jieba", marks=pytest.mark.slow), "rjieba"])
def test_no_feature_looks_at_a_neighbouring_sentence(segmenter):
    texts = ["在北", "京\r", "\n1.", "5%", "", "a", "b大学", "\ud800"] * 3
    encoder = fit_encoder(Settings(**{**vars(ALL_FEATURES), "segmenter": segmenter}), texts, {"北京": "LOC"})
    together, start = encoder.encode(Text(texts)), 0
    for text in texts:
        assert np.array_equal(together[:, start : start + len(text)], encoder.encode(Text([text])))
        start += len(text) + 1


@pytest.mark.slow
def test_vectors_set_the_width_and_keep_characters_that_train_lacks(train):
    result = train(f"--emb_file={CASES / 'vectors' / 'word2vec.txt'}", "--config_file=accurate")
    model = read_model("ckpt")
    assert (
        model.settings.char_dim == 4
        and "characters covered" in result.err
        and model.settings.emb_file == "word2vec.txt"
    )
    row = model.weights["char_embedding"][encode_feature(model.encoder, "char", "鹭")[0][0]]
    assert row / row[0] == pytest.approx(np.array([1.5, 0.0, -0.75, 0.125]) / 1.5)


@pytest.mark.slow
def test_vector_files_that_do_not_fit(train):
    assert "--char_dim" in train(f"--emb_file={CASES / 'vectors' / 'wrong_dim.txt'}", "--char_dim=100").err
    assert "words_only.txt: 0 characters covered" in train(f"--emb_file={CASES / 'vectors' / 'words_only.txt'}").err


@pytest.mark.slow
def test_the_accurate_preset_with_a_lexicon_needs_only_its_model_file(train, tmp_path):
    (tmp_path / "terms.tsv").write_text("北京\t城市\n", "utf-8")
    flags = "--config_file=accurate", "--pre_emb=False", "--lexicon=terms.tsv", "--max_epoch=12"
    assert train(*flags).status == 0
    (tmp_path / "terms.tsv").write_text("上海\t城市\n", "utf-8")
    assert "lexicon: was checksum" in train(*flags).err
    os.remove("terms.tsv")
    tagger = zhner.load("ckpt", scores=True, dictionary={"清岚片": "DRUG"})
    assert tagger.model.encoder.vocabularies["lexicon"]["terms"] == {"北京": "城市"}
    assert [entity["word"] for entity in tagger.tag("他在北京买了清岚片")] == ["北京", "清岚片"]
    assert train(*flags[:2], "--max_epoch=1", "--backend=graph", "--ckpt_path=graph").status == 0


@pytest.mark.parametrize(
    ("characters", "flags", "rate"),
    [(1000, {}, 0.5), (600_000, {}, 0.4), (900_000, {}, 0.3), (900_000, {"dropout": 0.5}, 0.5)],
)
def test_the_accurate_preset_lowers_dropout_on_a_large_corpus_unless_it_is_given(characters, flags, rate):
    merged_config = merge_config({"config_file": "accurate", "pre_emb": False, **flags})
    sentences = [Sentence("北京" * 48 + f"{index:04}", [Span(0, 2, "LOC")]) for index in range(characters // 100 + 1)]
    job = build_training_job(merged_config, Splits(sentences[1:], sentences[:1], []))
    assert job.model.settings.dropout == rate


@pytest.mark.slow
def test_init_from_keeps_what_was_learned_and_grows_characters_and_types(toy_model, tmp_path):
    new = str(tmp_path / "new")
    (tmp_path / "new").write_text("吃 O\n龘 S-DRUG\n", "utf-8")
    config = resolve_config({"init_from": str(toy_model)}, Options())
    child, parent = (
        build_training_job(config, loader.load_splits(config, Options(train_file=(new,), dev_file=(new,)))).model,
        read_model(toy_model),
    )
    assert child.tagset.types == [*parent.tagset.types, "DRUG"]
    assert encode_feature(parent.encoder, "char", "龘") == [[0]] != encode_feature(child.encoder, "char", "龘")
    assert np.array_equal(
        child.weights["transitions"][-1, : len(parent.tagset)], parent.weights["transitions"][-1, :-1]
    )
    assert zhner.Tagger(child).tag("张三住在北京。") == zhner.Tagger(parent).tag("张三住在北京。") != []


@pytest.mark.slow
def test_init_from_neither_changes_shape_nor_overwrites_its_source(train, toy_model):
    assert "has 100" in train(f"--init_from={toy_model}", "--lstm_dim=50").err
    assert "would destroy an input" in train(f"--init_from={toy_model}", f"--ckpt_path={toy_model}", "--clean").err
