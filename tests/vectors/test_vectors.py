"""Pre-trained vectors from files and model directories. All of them are synthetic."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from zhner.util.errors import ZhnerError
from zhner.vectors import check_source, read_vectors
from zhner.vectors.pretrained import PretrainedModel

CASES = Path(__file__).parents[1] / "cases"
VECTOR_CASES = [case for case in json.loads((CASES / "index.json").read_bytes()) if case["role"] == "vectors"]
SEEDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
CLEAN = "3 2\n祁 0.5 -1.0\n鹭汀 3.0 4.0\n𠮷 0.25 2.0\n"
EXPECTED = {"祁": [0.5, -1.0], "𠮷": [0.25, 2.0]}


def read_as_dict(source, dim=None):
    chars, table = read_vectors(str(source), dim)
    assert table.dtype == np.float32 and table.ndim == 2 and len(set(chars)) == len(chars)
    return dict(zip(chars, table.tolist(), strict=True))


def read_error_message(source, dim=None):
    with pytest.raises(ZhnerError) as caught:
        read_vectors(str(source), dim)
    return str(caught.value)


def build_binary_file(rows, width, end=b"\n", encoding="utf-8"):
    body = b"".join(key.encode(encoding) + b" " + np.array(row, "<f4").tobytes() + end for key, row in rows)
    return b"%d %d\n" % (len(rows), width) + body


def build_text_file(rows, width, header=True):
    body = "".join(f"{key} {' '.join(map(str, row))}\n" for key, row in rows)
    return (f"{len(rows)} {width}\n" * header + body).encode()


@pytest.fixture
def write_file(tmp_path):
    def write_file(content):
        path = tmp_path / "vectors"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


# Vector files


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("case", VECTOR_CASES, ids=lambda case: case["file"])
def test_cases(case, compress, write_file):
    path = write_file(compress((CASES / case["file"]).read_bytes()))
    if error := case.get("error"):
        message = read_error_message(path, case["char_dim"])
        location = (
            f":{error['line']}:" if "line" in error else f": record {error['record']}" if "record" in error else ":"
        )
        assert message.startswith(f"{path}{location}")
        assert all(words in message.removeprefix(str(path)) for words in error["says"])
    else:
        expected = {key: row for key, row in case["vectors"].items() if len(key) == 1}
        assert read_as_dict(path, case["char_dim"]) == read_as_dict(path) == expected
        assert read_vectors(str(path), None).table.shape == (len(expected), case["char_dim"])


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "   "),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("0.5", "+5E-01"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("gb18030"),
        lambda text: ("\ufeff" + text).encode("utf-16-le"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
    ],
)
def test_ways_of_saving_give_one_result(save, header, write_file, caplog):
    assert read_as_dict(write_file(save(CLEAN if header else CLEAN.partition("\n")[2]))) == EXPECTED
    assert not caplog.records


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_the_encoding_of_a_long_file_is_found_from_its_start(encoding, write_file):
    rows = [(chr(0x4E00 + number), [number + 0.5] * 10) for number in range(5000)]
    assert read_as_dict(write_file(build_text_file(rows, 10).decode().encode(encoding))) == dict(rows)


def test_keys_that_cannot_be_decoded_get_advice_that_works(write_file):
    message = read_error_message(write_file(build_binary_file([("祁", [1, 2])], 2, encoding="gbk")))
    assert "record 1: the key is not valid UTF-8" in message and "Save the file with UTF-8 keys" in message


@pytest.mark.parametrize("build_file", [build_text_file, build_binary_file])
def test_a_rare_key_cut_in_mid_character_is_skipped(build_file, write_file, caplog):
    rows = [("祁", [1, 2]), ("鹭汀", [3, 4])] + [(f"w{number}", [5, 6]) for number in range(200)]
    assert read_as_dict(write_file(build_file(rows, 2).replace("汀".encode(), "汀".encode()[:2]))) == {"祁": [1, 2]}
    assert "1 of 202 keys" in caplog.text


@pytest.mark.parametrize("build_file", [build_text_file, build_binary_file])
def test_whitespace_and_repeated_keys(build_file, write_file):
    keys = [" ", "", "祁", "祁", "。\r", "\u3000", "\u2028", "#", "7", "\x00"]
    rows = [(key, [number + 0.5, 1.0]) for number, key in enumerate(keys)]
    assert read_as_dict(write_file(build_file(rows, 2))) == {key: row for key, row in reversed(rows) if len(key) == 1}


def test_keys_with_spaces_are_not_characters(write_file):
    path = write_file(". . . 9 9\nA 股 9 9\n第 1 9 9\nA 1 2\n第 3 4\n")
    assert read_as_dict(path) == {"A": [1, 2], "第": [3, 4]}


def test_the_numbers_of_dropped_rows_are_not_parsed(write_file):
    assert read_as_dict(write_file("祁 1 2\n汀 3 4\n鹭汀 nan oops\n祁 oops\n")) == {"祁": [1, 2], "汀": [3, 4]}


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("", ": the file is empty"),
        ("祁 1 2\n汀 3 4\n鹭 5\n", ":3: '鹭' has 1 numbers where other rows have 2"),
        ("祁 1 2\n汀 3 4\n鹭 0.5 6 7\n", ":3: '鹭' has 3 numbers"),
        ("祁 1 2\n汀 3 4\n鹭 x 6\n", ":3: not a dense vector, at 'x'"),
        ("祁 1 2\n汀 3 1e39\n", ":2: the vector of '汀' holds 1e+39, which is not finite"),
        ("2 3\n祁 1 2\n汀 3 4\n", ":2: the row has 2 numbers, but the header says 3"),
        ("2 9\n鹭汀 3:0.5 7:1.5\n医院 1:0.5\n", ":2: not a dense vector"),
        ("祁 0,5 1,5\n", ":1: not a dense vector, at '1,5'"),
        ("祁,0.5,1.5\n", ":1: not a dense vector"),
        ("祁 B-PER\n望 I-PER\n", ":1: not a dense vector"),
        ("3 2\n祁 1 2\n汀 3 0.1", ": the file is truncated"),
        ("1 99999999\n", ": the vectors have 99999999 numbers"),
        (b"x" * 2_000_000, ":1: the line is over"),
        (build_binary_file([("祁", [1, np.inf])], 2), ": record 1: the vector of '祁' holds inf"),
        (build_binary_file([("祁", [1, 2]), ("1", [3, 4])], 2)[:-11], ": the file is truncated"),
        (gzip.compress(CLEAN.encode())[:-9], ": the file is truncated"),
        (b"PK\x03\x04\x14\x00", ": this is a zip archive"),
        (pickle.dumps({}), ": this is a pickle"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_errors_name_the_location_and_the_cause(content, expected_text, write_file):
    path = write_file(content)
    assert read_error_message(path).startswith(f"{path}{expected_text}")


def test_a_compressed_tar_archive_is_named(write_file):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        archive.add(write_file(CLEAN), "vectors.txt")
    assert "tar archive" in read_error_message(write_file(data.getvalue()))


def test_a_file_shortened_by_whole_lines_only_warns(write_file, caplog):
    assert read_as_dict(write_file(CLEAN.replace("3 2", "90000 2"))) == EXPECTED
    assert "declares 90000 rows, but there are 3" in caplog.text


@pytest.mark.parametrize("build_file", [build_text_file, build_binary_file])
def test_a_large_word_file_is_streamed(build_file, write_file):
    row = [0.123046875] * 300
    read_vectors(str(write_file(CLEAN)), None)  # so that imports are not counted
    word = build_file([("鹭汀", row)], 300).partition(b"\n")[2]
    path = write_file(b"20001 300\n" + word * 20_000 + build_file([("祁", row)], 300).partition(b"\n")[2])
    tracemalloc.start()
    try:
        assert read_as_dict(path) == {"祁": row}
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@SEEDED
@given(
    keys=st.lists(st.text("祁鹭𠮷a1#\u3000", min_size=1, max_size=2), min_size=1, max_size=8),
    width=st.integers(2, 9),
    seed=st.integers(0, 1000),
)
def test_every_format_gives_back_what_was_written(keys, width, seed, write_file):
    table = np.random.default_rng(seed).normal(size=(len(keys), width)).astype(np.float32)
    rows = list(zip(keys, table.tolist(), strict=True))
    expected = {key: row for key, row in reversed(rows) if len(key) == 1}
    for content in (
        build_text_file(rows, width),
        build_text_file(rows, width, header=False),
        build_binary_file(rows, width),
        build_binary_file(rows, width, end=b""),
    ):
        assert read_as_dict(write_file(content)) == expected


@st.composite
def draw_damaged_file(draw):
    data = (CASES / draw(st.sampled_from(VECTOR_CASES))["file"]).read_bytes()
    data = draw(st.sampled_from([data, data, gzip.compress(data, mtime=0), bz2.compress(data), lzma.compress(data)]))
    offset = draw(st.integers(0, len(data)))
    return data[:offset] + draw(st.binary(max_size=4)) + data[offset + draw(st.integers(0, 30)) :]


@pytest.mark.slow
@settings(SEEDED, max_examples=400)
@given(data=st.binary() | draw_damaged_file())
def test_any_bytes_give_vectors_or_a_clear_error(data, write_file):
    path = write_file(data)
    try:
        vectors = read_as_dict(path)
    except ZhnerError as error:
        assert str(error).startswith(f"{path}:")
    else:
        assert all(len(char) == 1 and np.isfinite(row).all() for char, row in vectors.items())


# Model directories

TOKENS = ["[PAD]", "祁", "\u2028", "##祁", "鹭", "鹭汀", "a", "祁", *"汀望舒雾桥县"]
TABLE_NAME = "bert.embeddings.word_embeddings.weight"
CHAR_ROWS = [1, 2, 4, 6, *range(8, 14)]
TABLE = np.random.default_rng(0).normal(3, 1, (len(TOKENS), 120)).astype(np.float32)


def save_table(directory, table, name=TABLE_NAME):
    other = np.ones((4, 120), np.float32)
    save_file({"bert.embeddings.position_embeddings.weight": other, name: table}, directory / "model.safetensors")


@pytest.fixture
def model(tmp_path):
    directory = tmp_path / "model"
    directory.mkdir()
    (directory / "vocab.txt").write_bytes("".join(f"{token}\n" for token in TOKENS).encode())
    save_table(directory, TABLE)
    return directory


def use_tokenizer(directory, vocabulary, **other_keys):
    (directory / "vocab.txt").unlink()
    (directory / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}, **other_keys}))


def test_a_model_gives_the_principal_components_of_its_characters(model):
    chars, table = read_vectors(str(model), 3)
    assert chars == [TOKENS[row] for row in CHAR_ROWS]
    centred = TABLE[CHAR_ROWS] - TABLE[CHAR_ROWS].mean(axis=0)
    axes = np.linalg.svd(centred)[2][:3]
    expected = np.stack([centred @ axis * np.sign(max(axis, key=abs)) for axis in axes], axis=1)
    np.testing.assert_allclose(table, expected, atol=1e-4)
    assert table.dtype == np.float32


def test_the_width_of_a_model(model):
    assert read_vectors(str(model), None).table.shape == (len(CHAR_ROWS), 100)
    assert read_vectors(str(model), 120).table.shape == (len(CHAR_ROWS), 120)
    assert "--char_dim to 120 or less" in read_error_message(model, 121)
    (model / "vocab.txt").write_text("[PAD]\nword\n")
    assert read_vectors(str(model), 7).table.shape == (0, 7)


@pytest.mark.parametrize(
    "vocabulary", [{token: TOKENS.index(token) for token in TOKENS}, [[token, -1.0] for token in TOKENS]]
)
def test_tokenizer_json_stands_in_for_vocab_txt(model, vocabulary):
    expected = read_as_dict(model, 3)
    use_tokenizer(model, vocabulary)
    assert read_as_dict(model, 3) == expected


def test_a_vocabulary_saved_on_windows(model):
    expected = read_as_dict(model, 3)
    (model / "vocab.txt").write_bytes("\r\n".join(TOKENS).encode("utf-8-sig"))
    assert read_as_dict(model, 3) == expected


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_weights(model, dtype):
    save_table(model, TABLE.astype(dtype).astype(np.float32))
    expected = read_as_dict(model, 3)
    save_table(model, TABLE.astype(dtype), "embeddings.word_embeddings.weight")
    assert read_as_dict(model, 3) == expected


@pytest.mark.parametrize(
    ("damage", "expected_text"),
    [
        (lambda model: (model / "vocab.txt").unlink(), "no vocab.txt or tokenizer.json"),
        (lambda model: (model / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda model: (model / "vocab.txt").write_bytes(b"\xff\n"), "not a readable vocabulary"),
        (lambda model: os.truncate(model / "model.safetensors", 500), "not a readable safetensors file"),
        (lambda model: save_table(model, TABLE, "wte.weight"), "no table named"),
        (lambda model: save_table(model, TABLE[:5]), "'a' has id 6"),
        (lambda model: save_table(model, TABLE * np.nan), "not finite"),
        (lambda model: use_tokenizer(model, None), "not a readable vocabulary"),
        (lambda model: use_tokenizer(model, {"ä": 0}, decoder={"type": "ByteLevel"}), "tokens are bytes"),
    ],
)
def test_a_damaged_model_is_refused(model, damage, expected_text):
    damage(model)
    message = read_error_message(model)
    assert message.startswith(str(model)) and expected_text in message


def save_shards(directory, save, suffix):
    """The index also names a shard that is absent, and that holds no embedding table."""
    (directory / "model.safetensors").unlink()
    save({TABLE_NAME: TABLE}, directory / f"shard-1{suffix}")
    weight_map = {TABLE_NAME: f"shard-1{suffix}", "bert.pooler.dense.weight": f"shard-2{suffix}"}
    index_name = "pytorch_model.bin.index.json" if suffix == ".bin" else "model.safetensors.index.json"
    (directory / index_name).write_text(json.dumps({"weight_map": weight_map}))


def test_only_the_shard_with_the_table_is_read(model):
    expected = read_as_dict(model, 3)
    save_shards(model, save_file, ".safetensors")
    assert read_as_dict(model, 3) == expected


def test_a_shard_outside_the_directory_is_refused(model):
    (model / "model.safetensors").rename(model.parent / "outside.safetensors")
    index = {"weight_map": {TABLE_NAME: "../outside.safetensors"}}
    (model / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "outside the model's directory" in read_error_message(model)


@pytest.mark.slow
@pytest.mark.parametrize("is_archive", [False, True])
def test_pytorch_files_give_the_tensors_that_were_saved(model, is_archive):
    torch = pytest.importorskip("torch")
    expected, table = read_as_dict(model, 3), torch.tensor(TABLE)
    state = torch.nn.LayerNorm(3).state_dict() | {
        TABLE_NAME: torch.nn.Parameter(table),
        "view": table[2:, 1::3].T,
        "bfloat16": table.bfloat16(),
        "ids": torch.arange(5).expand(1, -1),
    }
    save_shards(model, lambda _, path: torch.save(state, path, _use_new_zipfile_serialization=is_archive), ".bin")
    assert read_as_dict(model, 3) == expected
    path = (model / "shard-1.bin").rename(model / "pytorch_model.bin")
    tensors = PretrainedModel(str(model), "encoder").read_tensors(lambda name: True)
    assert {name: array.tolist() for name, array in tensors.items()} == {
        name: tensor.tolist() for name, tensor in state.items()
    }
    os.truncate(path, 2000)
    assert "not a readable PyTorch file" in read_error_message(model)


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_pickled_call_in_pytorch_weights_is_not_run(model, is_archive):
    marker, path = model / "created", model / "pytorch_model.bin"

    class Call:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    (model / "model.safetensors").unlink()
    path.write_bytes(data := pickle.dumps({TABLE_NAME: Call()}))
    if is_archive:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/data.pkl", data)
    assert "mkdir, which is not a tensor" in read_error_message(model)
    assert not marker.exists()


# check_source


def test_check_source(model, write_file, tmp_path):
    for source in (model, write_file("not read yet"), "hf://org/model", "hf://org/model@refs/pr/1"):
        check_source(str(source))
    invalid_names = ("hf://", "hf://a/b/c", "hf://a b/c", "hf://../x", "hf://a/b@", "hf://a/b@../x", "hf://a/b@x y")
    for source in (tmp_path / "absent", tmp_path, "", "x" * 5000, *invalid_names):
        with pytest.raises(ZhnerError, match="--emb_file"):
            check_source(str(source))
