"""The network of arch=bert, on tiny randomly initialized encoders."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from encoders import write_tiny_encoder

from zhner.annotation.spans import Sentence, Span
from zhner.inference.tagger import Tagger
from zhner.modeling.bert.batching import bucket_by_length
from zhner.modeling.bert.tokens import map_characters, split_sequence
from zhner.segment import Text
from zhner.training.job import Splits
from zhner.training.training import build_training_job
from zhner.util.errors import ZhnerError

TEXTS = ["张三在北京大学读书", "京", "李四从上海搬到深圳", "他在abc公司工作了很多年", "你好"]
SENTENCES = [Sentence(TEXTS[0], [Span(0, 2, "PER"), Span(3, 7, "ORG")])]


def test_characters_without_a_token_use_that_of_another_form():
    vocabulary = {
        token: index for index, token in enumerate(["[unused1]", "a", "e", "B", "b", "「", "1", "京", "##京"])
    }
    token_ids = map_characters(vocabulary)
    assert [token_ids[char] for char in "AＡéBＢ“１京 \u3000"] == [1, 1, 2, 3, 3, 5, 6, 7, 0, 0]
    assert "沪" not in token_ids


@pytest.mark.parametrize("max_length", [1, 2, 7, 62, 510])
def test_windows_fit_the_encoder_and_output_each_position_once(max_length):
    for length in (0, 1, max_length, max_length + 1, 5 * max_length + 3):
        windows = list(split_sequence(length, max_length))
        assert [index for _, _, start, end in windows for index in range(start, end)] == list(range(length))
        assert all(w.start <= w.output_start < w.output_end <= w.end <= w.start + max_length for w in windows)
    assert len(list(split_sequence(max_length, max_length))) == 1


def test_batches_respect_the_token_and_padding_limits():
    lengths = [10, 8, 10, 10, 50, 7, 3]
    assert list(bucket_by_length(range(7), lengths, 24, 0.0)) == [[4], [0, 2], [3], [1], [5], [6]]
    assert list(bucket_by_length(range(7), lengths, 60, 0.25)) == [[4], [0, 2, 3, 1], [5], [6]]


@pytest.fixture
def torch():
    pytest.importorskip("transformers")
    return pytest.importorskip("torch")


@pytest.fixture
def encoder(torch, tmp_path):
    return write_tiny_encoder(tmp_path / "encoder", "".join(TEXTS))


def build_model(encoder):
    return build_training_job({"arch": "bert", "encoder": str(encoder)}, Splits(SENTENCES, SENTENCES, [])).model


def score_texts(model, texts):
    from zhner.modeling.bert.network import BertNetwork

    return BertNetwork(model).score_characters(Text(texts))


def update_config(encoder, **values):
    path = encoder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.slow
@pytest.mark.parametrize("model_type", ["bert", "albert", "distilbert", "electra", "ernie", "roberta", "xlm-roberta"])
def test_scores_equal_those_of_transformers_for_each_model_type(torch, encoder, model_type):
    import transformers

    from zhner.modeling.bert.classifier import load_classifier

    values = json.loads((encoder / "config.json").read_text()) | {"model_type": model_type, "embedding_size": 16}
    torch.manual_seed(0)
    reference = transformers.AutoModelForMaskedLM.from_config(transformers.AutoConfig.for_model(**values)).eval()
    reference.save_pretrained(encoder, max_shard_size="20KB")
    (encoder / "model.safetensors").unlink(missing_ok=True)
    model, tokens = build_model(encoder), (encoder / "vocab.txt").read_text("utf-8").split()
    with torch.no_grad():
        hidden = reference.base_model(torch.tensor([list(map(tokens.index, ["[CLS]", *TEXTS[0], "[SEP]"]))]))[0]
        expected = hidden[0, 1:-1].numpy() @ model.weights["head.weight"].T
        padded = load_classifier(model)([model.encoder.encode(Text([text]))[0] for text in (TEXTS[3], TEXTS[0])])
    np.testing.assert_allclose(score_texts(model, TEXTS)[: len(expected)], expected, atol=1e-5)
    np.testing.assert_allclose(padded[1, : len(expected)], expected, atol=1e-5)
    assert score_texts(model, ["京" * 200]).any(axis=1).all()


@pytest.mark.slow
def test_int8_scores_are_close_to_float32_and_independent_of_the_batch(torch, tmp_path, monkeypatch):
    from zhner.modeling.bert import network

    if network.select_device("auto") != "cpu" or not network.is_quantization_supported():
        pytest.skip("int8 is used on x86 CPUs only")
    model = build_model(write_tiny_encoder(tmp_path, "".join(TEXTS), hidden_size=128, intermediate_size=256))
    texts = [*TEXTS, "", *TEXTS]
    scores = score_texts(model, texts)
    separate_scores = np.concatenate([score_texts(model, [text, ""]) for text in texts])[:-1]
    np.testing.assert_allclose(scores, separate_scores, atol=1e-6)
    monkeypatch.setattr(network, "is_quantization_supported", lambda: False)
    exact_scores = score_texts(model, texts)
    assert 0 < (scores - exact_scores).std() < 0.03 * exact_scores.std()


@pytest.mark.slow
def test_a_text_longer_than_the_encoder_is_scored_in_windows(encoder):
    model, text = build_model(encoder), "".join(TEXTS) * 4
    scores = score_texts(model, ["你好", text])[3:]
    for start, end, output_start, output_end in split_sequence(len(text), 62):
        expected = score_texts(model, [text[start:end]])[output_start - start : output_end - start]
        np.testing.assert_allclose(scores[output_start:output_end], expected, atol=1e-5)


@pytest.mark.slow
def test_a_pickled_tagger_needs_no_encoder_files(encoder):
    tagger = Tagger(build_model(encoder), scores=True)
    for path in encoder.iterdir():
        path.unlink()
    expected = tagger.tag_batch(TEXTS)
    assert any(expected) and pickle.loads(pickle.dumps(tagger)).tag_batch(TEXTS) == expected


@pytest.mark.slow
def test_configuration_keys_that_name_code_are_ignored(encoder):
    expected_model = build_model(encoder)
    (encoder / "custom.py").write_text("raise SystemExit('the code was run')")
    code_keys = {
        "auto_map": {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"},
        "attn_implementation": "no_such_kernel",
        "_attn_implementation_internal": "no_such_kernel",
    }
    update_config(encoder, **code_keys)
    assert build_model(encoder).network_config == expected_model.network_config
    edited_config = json.dumps(json.loads(expected_model.network_config) | code_keys)
    edited_model = dataclasses.replace(expected_model, network_config=edited_config)
    np.testing.assert_array_equal(score_texts(edited_model, TEXTS), score_texts(expected_model, TEXTS))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "expected_text"),
    [
        (lambda encoder: update_config(encoder, model_type="gpt2"), "model_type is 'gpt2'"),
        (lambda encoder: update_config(encoder, num_hidden_layers=4), r"layer\.3.* is missing"),
        (lambda encoder: update_config(encoder, num_hidden_layers=10**9), "num_hidden_layers=1000000000"),
        (lambda encoder: update_config(encoder, num_attention_heads=5), "configuration is invalid"),
        (lambda encoder: (encoder / "config.json").write_text("[1"), "not a readable configuration"),
        (lambda encoder: (encoder / "config.json").unlink(), r"has no config\.json"),
        (lambda encoder: (encoder / "vocab.txt").write_text("[UNK]\n[SEP]\n"), r"no \[CLS\]"),
        (lambda encoder: (encoder / "vocab.txt").write_text("\n" * 99 + "[UNK]\n[SEP]\n[CLS]"), "below vocab_size"),
    ],
)
def test_an_unusable_encoder_is_refused_with_the_cause(encoder, damage, expected_text):
    damage(encoder)
    with pytest.raises(ZhnerError, match=expected_text):
        build_model(encoder)


@pytest.mark.slow
def test_a_model_file_with_inconsistent_tensors_is_refused(encoder):
    model = build_model(encoder)
    weights = model.weights | {"head.bias": model.weights["head.bias"][1:]}
    with pytest.raises(ZhnerError, match=r"damaged.*head\.bias"):
        Tagger(dataclasses.replace(model, weights=weights))
