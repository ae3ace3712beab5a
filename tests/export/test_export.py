"""Exports run in a fresh process that never imports zhner, and give the tagger's tags."""

import dataclasses
import errno
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rjieba
from helpers import run_zhner
from models import ALL_FEATURES, CLASSIC_FEATURES, TEXTS, build_padded_ids, build_random_model

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Span
from zhner.cli.commands import CommandContext, export
from zhner.config.options import Options
from zhner.config.settings import MODEL_FILE
from zhner.export.contents import build_description
from zhner.inference.tagger import Tagger
from zhner.modeling.bilstm.network import BilstmNetwork
from zhner.modeling.decoder import Decoder, ForcedSpans
from zhner.segment import Text
from zhner.text.normalization import fit_full_normalizer
from zhner.util.errors import ZhnerError

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "export.md").read_text("utf-8")
MAKE_IDS, RUN_ONNX, RUN_SAVED, ENCODER_IDS = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
FORMATS = pytest.mark.parametrize("output_format", ["onnx", pytest.param("savedmodel", marks=pytest.mark.slow)])
SENTENCES = [*TEXTS, "", "ÄBC１２3 𠮷野家\t的龘\r\n", "".join(TEXTS) * 7]
MESSY_SENTENCES = [
    *TEXTS[:5],
    "",
    "張 三 在 ⼤ 學 讀 書",
    "李\u200b小明在ＡＢＣ公司,工作!😀",
    "中華人民共和國的首都是北京",
]

RUN_BATCHES = """
import json, sys
import numpy as np

def load(path):
    if sys.argv[1] == "onnx":
        import onnxruntime
        session = onnxruntime.InferenceSession(path)
        return lambda ids, lengths: session.run(["tags"], {"ids": ids, "lengths": lengths})[0]
    import tensorflow as tf
    saved = tf.saved_model.load(path)
    return lambda ids, lengths: saved.signatures["serving_default"](
        ids=tf.constant(ids), lengths=tf.constant(lengths)
    )["tags"].numpy()

for path, batches in json.load(sys.stdin).items():
    run = load(path)
    for ids, shape, lengths in batches:
        tags = run(np.int32(ids).reshape(shape), np.int32(lengths))
        assert tags.dtype == np.int32
        print(tags.tolist())
"""
ASSERT_NO_ZHNER = "\nimport sys\nassert not {'zhner', 'numba', 'tensorflow_addons'} & set(sys.modules)"


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()


def save_model(model, directory):
    directory.mkdir(exist_ok=True)
    (directory / MODEL_FILE).write_bytes(model.to_bytes())
    return directory


def run_export(ckpt, output_format, target):
    options = Options(ckpt_path=str(ckpt), output_format=output_format, output_file=target and str(target))
    export.run_command(CommandContext({}, options, ()))


def format_entities(model, text):
    return repr([(item["word"], item["start"], item["end"], item["type"]) for item in Tagger(model).tag(text)])


def predict_tags(model, text):
    """The best path in float32. The tagger would quantize the weights, and trim the whitespace from entities."""
    encoded = Text([text])
    scores = BilstmNetwork(model, quantized=False).score_characters(encoded)
    rows, _ = Decoder(model).decode(scores, encoded.lengths, ForcedSpans())
    spans = [Span(start, end, model.tagset.types[type_index]) for _, start, end, type_index in rows]
    return spans_to_tags(len(text), spans, model.tagset.scheme)


def read_directory(directory):
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture
def ckpt(tmp_path):
    return save_model(build_random_model(), tmp_path / "ckpt")


@FORMATS
@pytest.mark.slow
def test_an_export_gives_the_taggers_tags(output_format, tmp_path):
    models = {
        "default": build_random_model(char_dim=100, lstm_dim=100, scale=3),
        "all features": build_random_model(**ALL_FEATURES, lstm_dim=17, scale=3),
        "softmax": build_random_model(arch="bilstm_softmax"),
        "iob, characters alone": build_random_model(
            **CLASSIC_FEATURES | {"seg_dim": 0}, tag_schema="iob", lstm_dim=33, scale=3
        ),
    }
    jobs, expected = {}, []
    for name, model in models.items():
        target = tmp_path / f"导出 [1] {name}"
        run_export(save_model(model, tmp_path / "模型 [2]"), output_format, target)
        jobs[str(target)] = batches = []
        for texts in (SENTENCES, ["京"], [""], ["", ""], ["", "京"]):
            ids, lengths = build_padded_ids(model, texts)
            ids[np.arange(ids.shape[1]) >= lengths[:, None]] = 10**9  # Padding may hold anything.
            batches.append([ids.tolist(), ids.shape, lengths.tolist()])
            rows = [[model.tagset.ids[tag] for tag in predict_tags(model, text)] for text in texts]
            expected.append([row + [0] * (ids.shape[1] - len(row)) for row in rows])
        assert len(np.unique(expected[-5])) > 3
    assert (
        list(
            map(
                json.loads,
                run_python(RUN_BATCHES + ASSERT_NO_ZHNER, output_format, input=json.dumps(jobs), cwd=tmp_path),
            )
        )
        == expected
    )


@pytest.mark.parametrize(
    "output_format, name, code", [("onnx", "ner.onnx", RUN_ONNX), ("savedmodel", "ner_saved", RUN_SAVED)]
)
@pytest.mark.slow
def test_the_command_and_the_manuals_code_give_the_taggers_tags(output_format, name, code, tmp_path):
    model = dataclasses.replace(build_random_model(scale=3), normalizer=fit_full_normalizer([]))
    save_model(model, tmp_path / "ckpt")
    process = run_zhner("export", f"--output_format={output_format}", f"--output_file={name}", cwd=tmp_path)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (0, "", 1), process.stderr
    lines = run_python(f"{MAKE_IDS}\ntexts = {MESSY_SENTENCES!a}\n{code}{ASSERT_NO_ZHNER}", cwd=tmp_path)
    assert lines == [format_entities(model, text) for text in MESSY_SENTENCES] and lines[-1] != "[]"


def test_the_manuals_encoder_code_serves_a_model_with_every_feature(tmp_path, monkeypatch, capsys):
    model = build_random_model(**ALL_FEATURES, scale=3)
    run_export(save_model(model, tmp_path / "ckpt"), "onnx", tmp_path / "ner.onnx")
    monkeypatch.chdir(tmp_path)
    exec(f"{MAKE_IDS}\ntexts = {TEXTS[:5]!a}\n{ENCODER_IDS}{RUN_ONNX}", {})
    lines = capsys.readouterr().out.splitlines()
    assert lines == [format_entities(model, text) for text in TEXTS[:5]]


def get_number(items, item):
    return items.index(item) + 1 if item in items else 0


def list_positions(word):
    return [1, *[2] * (len(word) - 2), 3] if word[1:] else [0]


def build_match_columns(text, label, sizes):
    spans = [(start, start + size) for size in sorted(sizes, reverse=True) for start in range(len(text) - size + 1)]
    matches = [(start, end - 1, label(text[start:end])) for start, end in spans if label(text[start:end])]
    roles = (lambda index, a, z: index == a, lambda index, a, z: a < index < z, lambda index, a, z: index == z)
    return [[next((n for a, z, n in matches if role(index, a, z)), 0) for index in range(len(text))] for role in roles]


def build_dict_columns(text, vocabulary):
    lines = Path(importlib.util.find_spec("jieba").origin).with_name("dict.txt").read_text("utf-8").splitlines()
    labels = {
        word: 1 + 3 * get_number(vocabulary["tags"], tag) + (int(count) >= 10) + (int(count) >= 200)
        for word, count, tag in map(str.split, lines)
        if word in text
    }
    return [
        column for sizes in ([2], [3], range(4, len(text))) for column in build_match_columns(text, labels.get, sizes)
    ]


SPECIFIED = {  # The manual's table of ids, written out without zhner's code.
    "char": lambda text, v: [[get_number(v["chars"], v["aliases"].get(char, char)) for char in text]],
    "pos": lambda text, v: [
        [4 * get_number(v["tags"], tag) + n for word, tag in rjieba.tag(text) for n in list_positions(word)]
    ],
    "seg": lambda text, v: [[position for word in rjieba.cut(text) for position in list_positions(word)]],
    "bigram": lambda text, v: [
        [get_number(v["pairs"], f"\0{text}\0"[index + shift : index + shift + 2]) for index in range(len(text))]
        for shift in (0, 1)
    ],
    "dict": build_dict_columns,
    "lexicon": lambda text, v: build_match_columns(
        text, lambda t: get_number(v["types"], v["terms"].get(t)), range(1, len(text))
    ),
}


@pytest.mark.slow
def test_the_manual_specifies_the_ids_of_every_feature():
    model, text, columns = build_random_model(**ALL_FEATURES, zeros=True), "".join(SENTENCES[:-1]) + "北京", []
    for feature in json.loads(json.dumps(build_description(model)))["features"]:
        assert f"| `{feature['name']}` | {feature['columns']} |" in MANUAL
        columns += SPECIFIED[feature["name"]](text, feature["vocabulary"])
    assert build_padded_ids(model, [text])[0][0].T.tolist() == columns


@pytest.mark.slow
def test_onnx_is_valid_uses_its_own_lstm_and_needs_no_tensorflow(ckpt, tmp_path):
    import onnx

    target = tmp_path / "ner.onnx"
    code = "import sys, main; assert not main.main(sys.argv); assert 'tensorflow' not in sys.modules"
    run_python(code, "export", f"--ckpt_path={ckpt}", "--output_format=onnx", f"--output_file={target}", cwd=ROOT)
    proto = onnx.load(target)
    onnx.checker.check_model(proto, full_check=True)
    assert [node.op_type for node in proto.graph.node].count("LSTM") == 1
    assert [item.domain for item in proto.opset_import] == [""]


@FORMATS
def test_an_earlier_export_is_replaced_whole_or_not_at_all(output_format, ckpt, tmp_path, monkeypatch):
    directory = tmp_path / "out"
    directory.mkdir()
    run_export(ckpt, output_format, directory / "ner")
    notes = "ner.partial" if output_format == "onnx" else "ner/notes.txt"
    (directory / notes).write_bytes(b"mine")
    before = read_directory(directory)
    save_model(build_random_model(["DRUG"]), ckpt)

    def fail_on_large_file(descriptor):
        if os.fstat(descriptor).st_size > 10_000:  # The description fits, and the model does not.
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_on_large_file)
        for name in ("ner", "new"):
            with pytest.raises(ZhnerError, match=f"{name} cannot be written .No space left"):
                run_export(ckpt, output_format, directory / name)
    assert read_directory(directory) == before

    run_export(ckpt, output_format, directory / "ner")
    after = read_directory(directory)
    assert after.keys() == before.keys() and after[notes] == b"mine"
    assert all(after[name] != before[name] for name in before if before[name] and name != notes)
    assert any(b"B-DRUG" in data for data in after.values() if data)


@FORMATS
@pytest.mark.slow
def test_what_is_not_an_earlier_export_is_left_alone(output_format, ckpt, tmp_path):
    import onnx

    (tmp_path / "notes.txt").write_text("我的笔记", "utf-8")
    (tmp_path / "link").symlink_to("notes.txt")
    onnx.save(onnx.ModelProto(producer_name="other"), tmp_path / "other.onnx")
    (tmp_path / "replaced").mkdir()
    run_export(ckpt, "savedmodel", tmp_path / "replaced")
    (tmp_path / "replaced" / "saved_model.pb").write_bytes(b"another model")
    before = read_directory(tmp_path)
    for name in ("notes.txt", "link", "other.onnx", "replaced", "ckpt", f"ckpt/{MODEL_FILE}", "."):
        with pytest.raises(ZhnerError, match=f"is not an earlier {output_format} export"):
            run_export(ckpt, output_format, tmp_path / name)
    assert read_directory(tmp_path) == before


@pytest.mark.parametrize(
    "output_format, target, message",
    [
        ("tflite", "out", "--output_format=tflite is not for export. Choose from onnx, savedmodel"),
        (None, "out", "needs --output_format"),
        ("onnx", None, "needs --output_file"),
        ("onnx", "out", "no model at"),
    ],
)
def test_flags_are_checked_before_the_model_is_read(output_format, target, message, tmp_path):
    with pytest.raises(ZhnerError, match=message):
        run_export(tmp_path / "missing", output_format, target and tmp_path / target)


@FORMATS
def test_a_template_crf_is_refused(output_format, tmp_path):
    model = build_random_model()
    model = dataclasses.replace(model, settings=dataclasses.replace(model.settings, arch="crf"))
    with pytest.raises(ZhnerError, match="--arch=crf, which cannot be exported"):
        run_export(save_model(model, tmp_path), output_format, tmp_path / "out")
    assert os.listdir(tmp_path) == [MODEL_FILE]


def test_a_missing_onnx_package_names_the_extra(ckpt, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "zhner.export.onnx_model", raising=False)
    with pytest.raises(ZhnerError, match=r"needs onnx.*\[export\]"):
        run_export(ckpt, "onnx", tmp_path / "out")
