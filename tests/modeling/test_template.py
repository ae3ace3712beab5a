"""The template CRF: its syntax, its feature keys, and its agreement with CRFsuite's own tagger."""

import dataclasses
import itertools
import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pycrfsuite
import pytest

import zhner
from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Sentence, Span
from zhner.app import loader
from zhner.config.merging import PRESET_DIRECTORY
from zhner.config.options import Options
from zhner.inference.tagger import Tagger
from zhner.modeling.modelfile import read_model
from zhner.modeling.template.kernels import compile_template, compute_feature_keys
from zhner.modeling.template.network import TemplateNetwork
from zhner.modeling.template.syntax import parse_template, read_template
from zhner.segment import Text
from zhner.training import template_trainer
from zhner.training.crfsuite import encode_names, read_weights
from zhner.training.job import Splits
from zhner.training.training import build_training_job, train_model
from zhner.util.errors import ZhnerError

DEFAULT = PRESET_DIRECTORY / "default.template"
TINY = [
    Sentence("张三住在北京", [Span(0, 2, "PER"), Span(4, 6, "LOC")]),
    Sentence("上海的李四来了", [Span(0, 2, "LOC"), Span(3, 5, "PER")]),
]


def train_template_model(directory, sentences, template=DEFAULT):
    """Our model, and the file that CRFsuite wrote for it."""
    model = build_training_job({"arch": "crf", "template": str(template)}, Splits(sentences, sentences, [])).model
    template_trainer.train_crfsuite(model, sentences, file := directory / "model.crfsuite")
    return dataclasses.replace(model, weights=read_weights(file.read_bytes(), len(model.tagset))), file


@pytest.fixture(scope="module")
def splits():
    return loader.load_splits({}, Options())


@pytest.fixture(scope="module")
def trained(tmp_path_factory, splits):
    return train_template_model(tmp_path_factory.mktemp("crf"), splits.train[:200])


@pytest.fixture
def model(trained):
    return trained[0]


@pytest.fixture
def reference(trained):
    tagger = pycrfsuite.Tagger()
    with tagger.open(str(trained[1])):
        yield tagger


def extract_attributes(model, text):
    keys = compute_feature_keys(
        model.encoder.encode(Text([text])), *compile_template(parse_template(model.network_config, ""))
    )
    return encode_names(keys.T)


@pytest.mark.parametrize(
    "line, message",
    [
        ("X00:%x[0,0]", "not a template line"),
        ("U00:%x[0]", "malformed macro"),
        ("U00:%x[0，0]", "malformed macro"),
        ("U00:x[0,0]", "malformed macro"),
        ("U00:%x[0,-1]", "malformed macro"),
        ("U00:%x[" + "9" * 5000 + ",0]", "malformed macro"),
        ("U00:%x[0,2]", "no column 2"),
        ("U00:%x[-9,0]", "row -9"),
        ("U00:" + "%x[0,0]" * 9, "limit of 8"),
        ("B00:%x[0,0]", "B cannot take macros"),
    ],
    ids=lambda value: value[:20],
)
def test_an_invalid_line_is_reported_with_its_location(tmp_path, line, message):
    (path := tmp_path / "t").write_text(f"# comment\nU:%x[0,0]\n{line}\n", "utf-8")
    with pytest.raises(ZhnerError, match=f"t:3: .*{message}"):
        read_template(path)


@pytest.mark.parametrize(
    "text, message", [("", "no line"), ("U\nB\n", "no line"), ("U:%x[0,0]\n" * 101, "t:101: .*100")]
)
def test_too_few_or_too_many_lines_are_rejected(text, message):
    with pytest.raises(ZhnerError, match=message):
        parse_template(text, "t")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_encodings_crlf_and_spaces_give_the_same_template(tmp_path, encoding):
    (path := tmp_path / "t").write_bytes("# 特征模板\r\n\r\n U0:%x[ -1, 0]/%x[+1,1] \r\nB".encode(encoding))
    assert parse_template(read_template(path), path) == parse_template("U0:%x[-1,0]/%x[1,1]\nB\n", "")


def test_keys_are_equal_exactly_when_the_expanded_lines_are():
    template = parse_template("U0:%x[-2,0]\nU0:%x[2,0]\nU1:%x[0,0]\nU1:%x[0,1]\nU2:%x[-1,0]/%x[1,0]/%x[0,1]\nU3", "")
    rng, pairs = np.random.default_rng(0), set()
    for length in [1, 2, 3, 9] * 30:
        ids = rng.integers(0, 4, (2, length), np.int32)
        keys = compute_feature_keys(ids, *compile_template(template))
        for (f, line), t in itertools.product(enumerate(template.unigrams), range(length)):
            values = [
                f"_B{t + row}" if t + row < 0 else f"_B+{t + row - length}" if t + row >= length else ids[c, t + row]
                for row, c in line.macros
            ]
            pairs.add((keys[f, t], (line.name, *values)))
    assert len(pairs) == len({key for key, _ in pairs}) == len({feature for _, feature in pairs}) > 100


def test_keys_are_those_that_saved_models_hold():
    keys = compute_feature_keys(
        np.array([[5], [2]], np.int32), *compile_template(parse_template("U0:%x[-1,0]/%x[0,0]/%x[0,1]/%x[1,0]", ""))
    )
    assert keys.tolist() == [[0xE6843D8B924F68D2]]


def test_weights_are_those_of_crfsuites_dump(model, reference):
    weights, dump = model.weights, reference.info()
    features = zip(
        weights["feature_keys"].repeat(weights["feature_sizes"]).tolist(), weights["feature_tags"].tolist(), strict=True
    )
    states = {(int(key, 16), int(tag, 16)): weight for (key, tag), weight in dump.state_features.items()}
    assert dict(zip(features, weights["feature_weights"].tolist(), strict=True)) == pytest.approx(states, abs=2e-6)
    transitions = np.zeros_like(weights["transitions"])
    for (source, target), weight in dump.transitions.items():
        transitions[int(source, 16), int(target, 16)] = weight
    np.testing.assert_allclose(weights["transitions"], transitions, atol=2e-6)


def test_scores_give_crfsuites_marginals(model, reference, splits):
    network, transitions = TemplateNetwork(model), np.exp(model.weights["transitions"][:-1, :-1].astype(float))
    for text in [*(each.text for each in splits.test[:20]), "京", "🙂𠮷\0北京"]:
        emit = np.exp(network.score_characters(Text([text])).astype(float))
        alpha, beta = emit.copy(), np.ones_like(emit)
        for t in range(1, len(text)):
            alpha[t] *= alpha[t - 1] @ transitions / alpha[t - 1].sum()
            beta[-t - 1] = transitions @ (emit[-t] * beta[-t]) / beta[-t].sum()
        expected = np.zeros_like(emit)
        reference.set(extract_attributes(model, text))
        for t, label in itertools.product(range(len(text)), reference.labels()):
            expected[t, int(label, 16)] = reference.marginal(label, t)
        np.testing.assert_allclose(alpha * beta / (alpha * beta).sum(1, keepdims=True), expected, atol=1e-5)


def test_tags_are_crfsuites(model, reference, splits):
    texts = [each.text for each in splits.test]
    predicted = list(Tagger(model).tag_many(texts))
    assert sum(map(len, predicted)) > 50
    for text, entities in zip(texts, predicted, strict=True):
        spans = [Span(each["start"], each["end"], each["type"]) for each in entities]
        expected_tags = [int(label, 16) for label in reference.tag(extract_attributes(model, text))]
        legal = all(model.tagset.legal[i][j] for i, j in itertools.pairwise([-1, *expected_tags, 0]))
        assert not legal or spans_to_tags(len(text), spans, "iobes") == [model.tagset.tags[k] for k in expected_tags]


def test_a_sentence_is_scored_identically_alone_and_in_a_batch(model):
    network, texts, row = TemplateNetwork(model), ["", "北京", "", "", "张", "我住在上海", ""], 0
    batch_scores = network.score_characters(Text(texts))
    for text in texts:
        np.testing.assert_array_equal(batch_scores[row : row + len(text)], network.score_characters(Text([text])))
        row += len(text) + 1


def test_a_tag_absent_from_training_comes_only_from_the_dictionary(tmp_path):
    model, _ = train_template_model(tmp_path, TINY)  # No entity has one character or three.
    assert not any(Tagger(model, scores=True).tag_many(list("张北京李🙂")))
    tagger = Tagger(model, scores=True, dictionary={"王": "PER", "石家庄": "LOC"}, force_dictionary=True)
    predicted = tagger.tag("王住在石家庄")
    assert [(each["word"], each["score"]) for each in predicted] == [("王", 1), ("石家庄", 1)]


def test_a_corpus_of_one_tag_has_no_weights_and_still_tags(tmp_path):
    model, _ = train_template_model(tmp_path, [Sentence("京", [Span(0, 1, "LOC")])])
    assert not model.weights["feature_keys"].size
    assert [each["word"] for each in Tagger(model).tag("沪")] == ["沪"]


def test_without_b_there_are_no_transitions(tmp_path):
    (template := tmp_path / "t").write_text("U0:%x[0,0]\n")
    model, _ = train_template_model(tmp_path, TINY, template)
    assert not model.weights["transitions"].any()
    assert [each["word"] for each in Tagger(model).tag("李四住在上海")] == ["李四", "上海"]


@pytest.mark.parametrize(
    "name, corrupt",
    [
        ("feature_keys", np.zeros_like),
        ("feature_sizes", lambda array: array + 1),
        ("feature_tags", lambda array: array + 1000),
        ("feature_tags", lambda array: -array.astype(np.int16)),
        ("feature_weights", lambda array: array[:-1]),
        ("tag_bias", lambda array: array[:-1]),
        ("transitions", lambda array: array[:-1]),
    ],
)
def test_inconsistent_tensors_are_rejected(model, name, corrupt):
    with pytest.raises(ZhnerError, match="tensors are inconsistent"):
        Tagger(dataclasses.replace(model, weights=model.weights | {name: corrupt(model.weights[name])}))


def run_training(directory):
    return train_model({"arch": "crf"}, Options(ckpt_path=str(directory)), Splits(TINY, TINY, TINY))


def test_train_save_load_and_tag(tmp_path):
    (directory := tmp_path / "模型 [1]").mkdir()
    (directory / template_trainer.TEMPORARY_FILE).write_text("left by a killed run")
    history = run_training(directory).run.history
    assert [(epoch.number, epoch.dev_f1, epoch.test_f1) for epoch in history] == [(1, 100, 100)]
    assert not (directory / template_trainer.TEMPORARY_FILE).exists()
    tagger = pickle.loads(pickle.dumps(zhner.load(directory)))
    assert [(each["word"], each["type"]) for each in tagger.tag("张三住在北京")] == [("张三", "PER"), ("北京", "LOC")]
    run_training(tmp_path / "again")
    assert read_model(tmp_path / "again").to_bytes() == read_model(directory).to_bytes()


def test_ctrl_c_stops_training_and_leaves_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr(template_trainer.tqdm, "update", lambda *_: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start with it ignored.
    try:
        with pytest.raises(KeyboardInterrupt):
            run_training(tmp_path)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert set(os.listdir(tmp_path)) <= {"train.log", ".zhner.lock"}


@pytest.mark.parametrize("byte_count", [0, 1000, -1])
def test_a_truncated_crfsuite_model_is_reported(tmp_path, monkeypatch, trained, byte_count):
    data = trained[1].read_bytes()[:byte_count]
    monkeypatch.setattr(template_trainer, "train_crfsuite", lambda *arguments: Path(arguments[-1]).write_bytes(data))
    with pytest.raises(ZhnerError, match="Free some space"):
        run_training(tmp_path)
