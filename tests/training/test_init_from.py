"""Starting from another model."""

import json

import pytest
from helpers import ROOT, list_triples

import zhner
from zhner.app.loader import load_splits
from zhner.config.merging import merge_config
from zhner.config.options import Options
from zhner.corpus.splitting import hash_text
from zhner.training.resolution import resolve_config
from zhner.training.training import build_training_job

pytestmark = pytest.mark.slow

DRUGS = ("清岚片", "云舒胶囊", "安络口服液", "松石颗粒", "青黛散")
PATTERNS = ("患者每天服用{}两次。", "医生开了一盒{}。", "{}应在饭后使用。", "张三在北京买了{}。", "停用{}后好转。")
TEXT = "周建平在上海买了清岚片。"


@pytest.fixture
def drug_file(tmp_path):
    records = [
        {"text": pattern.format(drug), "entities": [{"start": start, "end": start + len(drug), "type": "DRUG"}]}
        for drug in DRUGS
        for pattern in PATTERNS
        for start in [pattern.index("{")]
    ]
    (tmp_path / "drugs.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return tmp_path / "drugs.jsonl"


def score_on_toy_test(cli, model_directory):
    flags = f"--ckpt_path={model_directory}", f"--test_file={ROOT / 'data' / 'toy.test'}", "--result_path=result"
    return json.loads(cli("evaluate", *flags, "--output_format=json").out)["overall"]["f1"]


def test_types_that_the_new_data_lacks_are_kept_and_are_not_errors_on_dev(cli, train, toy_model, drug_file):
    result = train(f"--train_file={drug_file}", f"--dev_file={drug_file}", f"--init_from={toy_model}")
    assert "Keeping LOC, ORG, PER" in result.err and "F1 100.00" in result.out
    assert list_triples(zhner.load("ckpt").tag(TEXT)) == [(0, 3, "PER"), (4, 6, "LOC"), (8, 11, "DRUG")]
    assert score_on_toy_test(cli, "ckpt") > score_on_toy_test(cli, toy_model) - 2


def test_old_types_can_be_dropped(train, toy_model, drug_file):
    train(f"--train_file={drug_file}", f"--init_from={toy_model}", "--drop_old_types", "--max_epoch=30")
    tagger = zhner.load("ckpt")
    assert tagger.types == ["DRUG"] and (8, 11, "DRUG") in list_triples(tagger.tag(TEXT))


def test_an_added_lexicon_starts_without_effect(toy_model, tmp_path):
    (tmp_path / "terms.tsv").write_text("上海\tLOC\n", "utf-8")
    config = resolve_config({"init_from": str(toy_model), "lexicon": str(tmp_path / "terms.tsv")}, Options(clean=True))
    model = build_training_job(config, load_splits(config, Options())).model
    assert "lexicon_embedding" in model.weights
    assert zhner.Tagger(model).tag(TEXT) == zhner.load(toy_model).tag(TEXT) != []


def test_dev_is_held_out_from_texts_that_the_base_model_never_saw(toy_model):
    files = tuple(str(ROOT / "data" / name) for name in ("toy.train", "toy.dev"))
    splits = load_splits({"init_from": str(toy_model)}, Options(train_file=files))
    assert len(splits.base_text_hashes) >= 900 and splits.dev
    assert not {hash_text(sentence.text) for sentence in splits.dev} & splits.base_text_hashes


def test_the_width_of_a_preset_yields_to_the_base_model_but_a_flag_does_not():
    flags = {"config_file": "accurate", "pre_emb": False, "char_dim": 6, "pos_dim": 2, "dict_dim": 1}
    flags["init_from"] = str(ROOT / "tests" / "format1" / "bilstm_crf")
    assert resolve_config(merge_config(flags), Options(clean=True))["lstm_dim"] == 8
    with pytest.raises(zhner.ZhnerError, match="lstm_dim=16, but"):
        resolve_config(merge_config(flags | {"lstm_dim": 16}), Options(clean=True))
