"""Training through the command line, from the life cycle to each flag."""

import random
import re

import numpy as np
import pytest
from helpers import CASES, ROOT, list_triples, parse_records, read_history, run_zhner

import zhner
from zhner.annotation.spans import Sentence, Span
from zhner.app import conlleval, loader, model_utils
from zhner.app.data_utils import TrainingData
from zhner.config.merging import merge_config
from zhner.config.options import Options
from zhner.formats import read_corpus
from zhner.graph import tf, v1
from zhner.modeling.builder import MAX_TYPES
from zhner.modeling.modelfile import read_model
from zhner.text.chunking import TRAINING_CHUNK_LENGTH, chunk_sentence
from zhner.training.job import Splits
from zhner.training.training import build_training_job


def test_the_toy_model_finds_names_that_it_never_saw(toy_model):
    result = run_zhner("--train=False", f"--ckpt_path={toy_model}", input="周建平住在上海。\n\n我在南京大学读书。\n")
    first, blank, last = parse_records(result.stdout)
    assert list_triples(first["entities"]) == [(0, 3, "PER"), (5, 7, "LOC")]
    assert blank == {"text": "", "entities": []}
    assert list_triples(last["entities"]) == [(2, 6, "ORG")]
    assert result.stderr == ""
    assert max(epoch["dev_f1"] for epoch in read_history(toy_model)) > 70


def test_a_run_writes_only_under_its_directory(toy_model):
    assert list(toy_model.parent.iterdir()) == [toy_model]


def test_the_saved_model_is_the_best_on_dev_and_its_predictions_score_the_same(toy_model):
    best = max(read_history(toy_model), key=lambda epoch: (epoch["dev_f1"], -epoch["dev_loss"]))
    for split in ("dev", "test"):
        lines = (toy_model / "result" / f"{split}_predictions.txt").read_text("utf-8").split("\n")
        assert conlleval.evaluate(lines).overall.f1 == pytest.approx(best[f"{split}_f1"])


def test_the_checkpoint_is_a_savers_and_tracks_the_best_scores(toy_model):
    epochs = read_history(toy_model)
    reader = tf.train.load_checkpoint(str(toy_model / "checkpoint" / f"epoch-{len(epochs)}"))
    for split in ("dev", "test"):
        assert reader.get_tensor(f"best_{split}_f1") == pytest.approx(max(epoch[f"{split}_f1"] for epoch in epochs))


def test_classic_trains_on_the_graph_backend_and_tags(cli, tmp_path):
    result = cli("--train=True", "--config_file=classic", "--max_epoch=12")
    assert result.status == 0 and "graph backend" in result.err
    assert read_model("ckpt").encoder.vocabularies["seg"] == {"segmenter": "jieba"}
    tagged = run_zhner("--train=False", "--config_file=classic", input="我住在北京。", cwd=tmp_path)
    assert list_triples(parse_records(tagged.stdout)[0]["entities"]) == [(3, 5, "LOC")]
    assert tagged.stderr == ""


def test_logs_results_and_events_go_where_they_are_told(train, tmp_path):
    result = train("--result_path=r", "--summary_path=s", "--log_file=logs/run.log", "--steps_check=4")
    log = (tmp_path / "logs" / "run.log").read_text("utf-8")
    for text in (result.err, log):
        assert "Epoch 2/2: training loss" in text and "dev loss" in text and "step 4/" in text
        scores = re.findall(r"accuracy: .* FB1: +([\d.]+)", text)
        assert scores == [f"{epoch['dev_f1']:.2f}" for epoch in read_history(tmp_path / "ckpt")]
        assert "Diagnosis" in text
    assert result.out.startswith("Dev F1") and "test F1" not in result.out
    assert {path.name for path in (tmp_path / "r").iterdir()} == {"dev_predictions.txt", "report.html"}
    events = v1.train.summary_iterator(str(next((tmp_path / "s").iterdir())))
    losses = [value.simple_value for event in events for value in event.summary.value if value.tag == "loss/dev"]
    assert losses == pytest.approx([epoch["dev_loss"] for epoch in read_history(tmp_path / "ckpt")])


def test_a_seed_gives_one_model_on_any_number_of_cores(train, tmp_path):
    for name, flags in {"a": ["--threads=1"], "b": ["--threads=2"], "c": ["--seed=2"]}.items():
        train(f"--ckpt_path={name}", *flags)
    a, b, c = (read_model(name).weights["lstm_kernel"] for name in "abc")
    assert np.array_equal(a, b) and not np.array_equal(a, c)


@pytest.mark.parametrize(
    "flags",
    [
        ["--optimizer=sgd", "--tag_schema=BIO", "--seg_dim=0"],
        ["--optimizer=adagrad", "--word_dim=33", "--lstm_dim=21", "--zeros", "--batch_size=7"],
        ["--arch=bilstm_softmax", "--pos_dim=8", "--dict_dim=4", "--bigram_dim=4"],
        ["--arch=bilstm_softmax", "--backend=graph", "--device=cpu"],
    ],
)
def test_other_settings_learn_too(train, small_corpus, tmp_path, flags):
    assert train("--max_epoch=12", *flags).status == 0
    epochs = read_history(tmp_path / "ckpt")
    assert epochs[-1]["train_loss"] < 0.8 * epochs[0]["train_loss"]
    assert zhner.load("ckpt").evaluate(small_corpus).overall.f1 > 20


def test_it_can_overfit_any_types_and_whitespace(cli):
    corpus = CASES / "conll" / "space_token.txt"
    assert (
        cli("--train=True", f"--train_file={corpus}", f"--dev_file={corpus}", "--max_epoch=60", "--lr=0.02").status == 0
    )
    (sentence,) = read_corpus(corpus).sentences
    assert list_triples(zhner.load("ckpt").tag(sentence.text)) == list(sentence.spans)


def test_a_held_out_tenth_and_the_test_file_stay_out_of_the_vocabulary(small_corpus):
    options = Options(train_file=(str(small_corpus),), test_file=(str(ROOT / "data" / "toy.test"),))
    splits = loader.load_splits({}, options)
    assert 10 < len(splits.dev) < 30 and len(splits.train) + len(splits.dev) == 200
    assert splits.dev == loader.load_splits({"seed": 2}, options).dev
    chars = build_training_job({}, splits).model.encoder.vocabularies["char"]["chars"]
    assert set(chars) == set("".join(sentence.text for sentence in build_training_job({}, splits).examples).lower())


@pytest.mark.parametrize(
    ("dev", "message"),
    [
        ("unseen_tag.dev", "dev: processed 5 tokens with 2 phrases"),
        ("unseen_type.dev", "DRUG"),
        ("leaked.dev", "1 sentence also in train"),
    ],
)
def test_dev_files_that_differ_from_train(train, dev, message):
    result = train(f"--train_file={CASES / 'split' / 'small.train'}", f"--dev_file={CASES / 'split' / dev}")
    assert result.status == 0 and message in result.err


def test_a_best_of_zero_is_saved_with_a_warning(train):
    result = train(f"--dev_file={CASES / 'conll' / 'odd_type_names.txt'}", "--max_epoch=1")
    assert result.status == 0 and "best dev F1 is 0" in result.err and read_model("ckpt")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        (f"--train_file={CASES / 'conll' / 'all_o.txt'}", "no entities"),
        (f"--dev_file={CASES / 'conll' / 'all_o.txt'}", "cannot select the best epoch"),
        (f"--train_file={CASES / 'split' / 'small.train'}", "--dev_file"),
        ("--dataset=resume", "either"),
    ],
)
def test_data_that_cannot_train_is_refused(train, flag, message):
    result = train(flag)
    assert result.status == 1 and message in result.err


def test_too_many_types_are_refused(train, tmp_path):
    (tmp_path / "many").write_text("".join(f"{chr(0x4E00 + n)} S-T{n}\n\n" for n in range(300)), "utf-8")
    assert f"limit of {MAX_TYPES}" in train("--train_file=many", "--dev_file=many").err


def test_a_gpu_that_is_not_there_is_an_error(train, monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda entity_type: [])
    result = train("--device=gpu")
    assert result.status == 1 and "no GPU" in result.err


@pytest.mark.parametrize(
    ("flags", "gpus", "expected"),
    [
        ({}, ["GPU:0"], ("fused", False)),
        ({"device": "cpu"}, ["GPU:0"], ("fused", False)),
        ({"device": "gpu"}, ["GPU:0"], ("graph", True)),
        ({"config_file": "classic"}, ["GPU:0"], ("graph", True)),
        ({"config_file": "classic"}, [], ("graph", False)),
        ({"config_file": "classic", "device": "cpu"}, ["GPU:0"], ("graph", False)),
    ],
)
def test_only_the_graph_backend_uses_a_gpu(monkeypatch, flags, gpus, expected):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda device_type: gpus)
    assert model_utils.select_backend(Options.from_config(merge_config(flags))) == expected


def test_long_documents_are_split_without_cutting_an_entity():
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("字。，", [rng.choice([20, 5000]), 1, 1], k=rng.randint(1, 1500)))
        edges = sorted(rng.sample(range(len(text) + 1), min(len(text) + 1, rng.choice([2, 10, 200]))))
        spans = [Span(start, end, "T") for start, end in zip(edges[::2], edges[1::2], strict=False)]
        offset, rebuilt = 0, []
        for chunk in chunk_sentence(Sentence(text, spans)):
            assert chunk.text == text[offset : offset + len(chunk.text)]
            assert len(chunk.text) <= TRAINING_CHUNK_LENGTH or chunk.spans[-1].end == len(chunk.text)
            rebuilt += [Span(start + offset, end + offset, entity_type) for start, end, entity_type in chunk.spans]
            offset += len(chunk.text)
        assert (offset, rebuilt) == (len(text), spans)


def test_swapped_mentions_keep_their_types_and_each_sentence_comes_once(small_corpus):
    splits = loader.load_splits({}, Options(train_file=(str(small_corpus),)))
    model = build_training_job({"swap_rate": 1, "unknown_rate": 0, "feature_dropout": 0, "lower": False}, splits).model
    chars = "?" + model.encoder.vocabularies["char"]["chars"]
    known = {(each.text[start:end], entity_type) for each in splits.train for start, end, entity_type in each.spans}
    texts = []
    for batches in TrainingData(splits.train, model, 1).iterate_batches(1, 2):
        for ids, targets, length in (row for batch in batches for row in zip(*batch, strict=True)):
            texts.append("".join(chars[number] for number in ids[:length, 0]))
            for index, tag in enumerate(targets[:length]):
                if model.tagset.opens[tag]:
                    start = index
                if tag and model.tagset.may_end[tag]:
                    assert (texts[-1][start : index + 1], model.tagset.types[model.tagset.type_indexes[tag]]) in known
    assert len(texts) == len(splits.train)
    assert len(set(texts) - {each.text for each in splits.train}) > len(texts) / 2


@pytest.mark.parametrize("features", [{}, {"seg_dim": 0, "pos_dim": 4}])
def test_word_dropout_hides_whole_words(features):
    sentences = [Sentence("北京大学", [Span(0, 4, "ORG")])] * 200
    settings = dict(word_dropout=0.5, swap_rate=0, unknown_rate=0, feature_dropout=0, **features)
    model = build_training_job(settings, Splits(sentences, sentences, [])).model
    chars = np.concatenate([batch.ids[:, :, 0] for (batch,) in TrainingData(sentences, model, 1).iterate_batches(1, 1)])
    hidden = (chars == 0).sum(1).tolist()
    assert set(hidden) == {0, 4} and 70 < hidden.count(4) < 130
