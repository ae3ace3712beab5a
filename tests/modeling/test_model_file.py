import dataclasses
import json
import pickle
import random
import shutil

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT
from models import ALL_FEATURES, TEXTS, build_random_model

import zhner
from zhner.modeling.modelfile import TrainedModel, read_model
from zhner.text.features import Encoder
from zhner.text.normalization import Normalizer, fit_full_normalizer

FIXTURES = ROOT / "tests" / "format1"
FORMAT_1_FILE = FIXTURES / "bilstm_softmax" / "model.safetensors"


def rewrite_header(data, change):
    weights = safetensors.numpy.load(data)
    header = json.loads(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]["zhner"])
    change(header)
    return safetensors.numpy.save(weights, {"zhner": json.dumps(header)})


@pytest.mark.parametrize(
    "path",
    [
        *(f"format{number}/{name}" for number in (1, 2) for name in ("bilstm_crf", "bilstm_softmax", "crf")),
        pytest.param("format2/bert", marks=pytest.mark.slow),
    ],
)
def test_released_models_still_open_and_tag_the_same(path):
    directory = ROOT / "tests" / path
    if directory.name == "bert":
        pytest.importorskip("transformers")
    tolerance = 0.05 if directory.name == "bert" else 2e-3  # BERT's int8 arithmetic differs between processors.
    tagger = zhner.load(directory, scores=True)
    for record in json.loads((directory.parent / "expected.json").read_text("utf-8"))[directory.name]:
        assert tagger.tag(record["text"]) == [pytest.approx(each, abs=tolerance) for each in record["entities"]] != []


@pytest.mark.slow
@pytest.mark.parametrize("format_name", ["format1", "format2"])
def test_a_released_directory_still_resumes(cli, format_name):
    """Both formats' fixtures were trained on the inputs in FIXTURES."""
    shutil.copytree(ROOT / "tests" / format_name / "bilstm_crf", "ckpt")
    flags = f"--config_file={FIXTURES / 'settings.json'}", f"--lexicon={FIXTURES / 'terms.tsv'}", "--max_epoch=41"
    result = cli(
        "--train", f"--train_file={FIXTURES / 'corpus.jsonl'}", f"--dev_file={FIXTURES / 'corpus.jsonl'}", *flags
    )
    assert result.status == 0 and "Resuming after epoch 40" in result.err


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:-10], "truncated"),
        (lambda data: data[:-10] + b"0123456789", "damaged"),
        (lambda data: pickle.dumps({"weights": 1}), "not a model"),
        (lambda data: safetensors.numpy.save({"w": np.zeros(3)}), "not a zhner model"),
        (lambda data: rewrite_header(data, lambda header: header.update(format=99)), "format 99"),
        (lambda data: rewrite_header(data, lambda header: header["settings"].update(arch="lstm")), "architecture lstm"),
        (lambda data: rewrite_header(data, lambda header: header["vocabularies"].update(other={})), "damaged"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, corrupt, message):
    (tmp_path / "model.safetensors").write_bytes(corrupt(FORMAT_1_FILE.read_bytes()))
    with pytest.raises(zhner.ZhnerError, match=f"model.safetensors: .*{message}"):
        zhner.load(tmp_path)


@pytest.mark.slow
def test_a_changed_byte_in_a_format_1_header_gives_a_working_model_or_a_clear_error(tmp_path):
    data, rng, refused_count = FORMAT_1_FILE.read_bytes(), random.Random(0), 0
    for _ in range(200):
        index = rng.randrange(8 + int.from_bytes(data[:8], "little"))
        (tmp_path / "model").write_bytes(data[:index] + bytes([rng.choice(b'019az"-')]) + data[index + 1 :])
        try:
            zhner.load(tmp_path / "model").tag("张三住在北京")
        except zhner.ZhnerError:
            refused_count += 1
    assert refused_count > 50


@pytest.mark.slow
def test_the_model_file_shows_no_sentence_and_no_directory(toy_model):
    data = (toy_model / "model.safetensors").read_bytes()
    assert "住在北京".encode() not in data and str(ROOT).encode() not in data and str(toy_model).encode() not in data


def test_tensors_that_do_not_match_the_settings_are_refused(tmp_path):
    data = rewrite_header(FORMAT_1_FILE.read_bytes(), lambda header: header["types"].append("MORE"))
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(zhner.ZhnerError, match="damaged: tensor logits_bias has shape"):
        zhner.load(tmp_path / "model")


def test_a_saved_model_is_read_back_whole(tmp_path):
    model = dataclasses.replace(
        build_random_model(**ALL_FEATURES), normalizer=fit_full_normalizer([]), network_config="U0"
    )
    (tmp_path / "model").write_bytes(model.to_bytes())
    loaded = read_model(tmp_path / "model")
    assert loaded.to_bytes() == model.to_bytes() and loaded.weights.keys() == model.weights.keys()
    texts = [*TEXTS, "張 三 在 北 京"]
    assert zhner.Tagger(loaded, scores=True).tag_batch(texts) == zhner.Tagger(model, scores=True).tag_batch(texts)


def test_any_changed_byte_is_detected():
    data, rng = build_random_model().to_bytes(), random.Random(0)
    assert data.count(b"LOC") == 1
    header_end = len(data[: 8 + int.from_bytes(data[:8], "little")].rstrip(b" "))
    for index in [data.index(b"LOC") + 2, *range(header_end), *rng.sample(range(len(data)), 200)]:
        with pytest.raises(zhner.ZhnerError, match="^damaged: "):
            TrainedModel.from_bytes(data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :], "damaged")


def test_the_header_does_not_grow_with_the_lexicon_and_names_the_format():
    model = build_random_model(**ALL_FEATURES)
    lexicon = {
        "types": model.encoder.vocabularies["lexicon"]["types"],
        "terms": {f"词{n}": "place" for n in range(9999)},
    }
    data = dataclasses.replace(model, encoder=Encoder({**model.encoder.vocabularies, "lexicon": lexicon})).to_bytes()
    header_size = int.from_bytes(data[:8], "little")
    assert (
        header_size < 2000 and json.loads(json.loads(data[8 : 8 + header_size])["__metadata__"]["zhner"])["format"] == 2
    )
    assert TrainedModel.from_bytes(data, "data").encoder.vocabularies["lexicon"] == lexicon


def test_a_format_1_model_normalizes_what_it_lacks_unless_it_is_classic():
    model = read_model(FORMAT_1_FILE)
    tagger = zhner.Tagger(model)
    assert model.settings.normalization == "unseen"
    assert (
        [entity["word"] for entity in tagger.tag("張 三 住 在 北 京 。")]
        == [" ".join(entity["word"]).replace("张", "張") for entity in tagger.tag("张三住在北京。")]
        != []
    )
    classic = json.loads((ROOT / "config" / "classic.json").read_bytes())
    del classic["normalization"]
    data = rewrite_header(FORMAT_1_FILE.read_bytes(), lambda header: header["settings"].update(classic))
    model = TrainedModel.from_bytes(data, "classic")
    assert (model.settings.normalization, model.normalizer) == ("none", Normalizer())
