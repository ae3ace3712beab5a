"""Writing then reading keeps a corpus, and any bytes give sentences or a clear error."""

import io
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from corpus_files import list_content, read_paths
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Sentence, Span
from zhner.formats import READERS, WRITERS, get_writer, read_corpus, sentence_to_record, write_chunks
from zhner.util.errors import ZhnerError

CASES = Path(__file__).parents[1] / "cases"
SAMPLES = [
    (CASES / case["file"]).read_bytes()[:3000]
    for case in json.loads((CASES / "index.json").read_text("utf-8"))
    if case["role"] == "corpus" and (CASES / case["file"]).is_file()
]
SPECIAL_CHARACTERS = "鹭汀 \t\n\r\u3000\u2028\x85\ufeff\0#=/,;\"'\\[{}<>-_01OBn😀𠮷"
TYPES = ["LOC", "Job Title", "症状", "B", "O", "SUB-B", "7", 'a,"b"', "x/O", "a,O"]
RECORD = {"text": "😀鹭汀", "entities": [{"word": "鹭汀", "start": 1, "end": 3, "type": "LOC", "score": 0.5}], "id": 7}


def seed_examples(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus") / "corpus"


@st.composite
def generate_sentence(draw):
    text, spans = "", []
    piece = st.text(st.sampled_from(SPECIAL_CHARACTERS) | st.characters(codec="utf-8"), min_size=1, max_size=3)
    for word, entity_type in draw(st.lists(st.tuples(piece, st.none() | st.sampled_from(TYPES)), max_size=4)):
        if entity_type:
            spans.append(Span(len(text), len(text) + len(word), entity_type))
        text += word
    return Sentence(text, spans)


def write_batches(name, *batches):
    out = io.BytesIO()
    write_chunks(WRITERS[name], (WRITERS[name].encode(batch) if batch else b"" for batch in batches), out)
    return out.getvalue()


@pytest.mark.parametrize("name", ["jsonl", "doccano", "labelstudio", "iob", "iob1", "iobes", "bmes", "bilou"])
@seed_examples(40)
@given(corpus=st.lists(generate_sentence(), min_size=1, max_size=3).filter(lambda corpus: any(s.text for s in corpus)))
def test_writing_then_reading_keeps_text_and_spans(path, name, corpus):
    if name in ("doccano", "labelstudio"):  # their readers trim what a mouse selects by accident
        corpus = [
            Sentence(text, [s for s in spans if text[s.start : s.end] == text[s.start : s.end].strip()])
            for text, spans, _ in corpus
        ]
    is_written = {"jsonl": lambda _: True, "labelstudio": lambda _: True, "doccano": str.strip}.get(name, bool)
    assume(any(is_written(sentence.text) for sentence in corpus))
    path.write_bytes(write_batches(name, [], *([sentence_to_record(sentence)] for sentence in corpus)))
    restored = read_paths(path, keep_unlabelled=True, offsets="utf16" if name == "doccano" else None)
    expected = [sentence[:2] for sentence in corpus if is_written(sentence.text)]
    assert [sentence[:2] for sentence in restored.sentences] == expected


def render_tags(text, spans):
    return spans_to_tags(len(text), spans, "iobes")


def render_markup(template, plain="{}"):
    def render_line(text, spans):
        parts, end = [], 0
        for span in spans:
            parts += [plain.format(text[end : span.start])] * (end < span.start)
            parts.append(template.format(word=text[span.start : span.end], type=span.type))
            end = span.end
        return "".join(parts + [plain.format(text[end:])] * (end < len(text)))

    return render_line


RENDERERS = {
    "boson": render_markup("{{{{{type}:{word}}}}}"),
    "yedda": render_markup("[@{word}#{type}*]"),
    "xml": render_markup("<{type}>{word}</{type}>"),
    "chunks": render_markup("{word}/{type} ", "{}/o "),
    "pipes": lambda text, spans: "|||".join([text, *(f"{start} {end - 1} {name}" for start, end, name in spans), ""]),
    "tag_cell": lambda text, spans: f"{text}\t{' '.join(render_tags(text, spans))}",
    "paddle": lambda text, spans: "\t".join(map("\x02".join, (text, render_tags(text, spans)))),
    "alternating": lambda text, spans: "\n".join(map(" ".join, (text, render_tags(text, spans)))),
    "tag_list": lambda text, spans: json.dumps({"tokens": list(text), "tags": render_tags(text, spans)}),
    "literals": lambda text, spans: repr((text, {"entities": [tuple(span) for span in spans]})),
}


@pytest.mark.parametrize("layout", RENDERERS)
@seed_examples(25)
@given(
    pieces=st.lists(
        st.tuples(*[st.text("鹭汀岑去，。7aO😀", min_size=1, max_size=3)] * 2, st.sampled_from(["LOC", "Drug"])),
        min_size=1,
        max_size=4,
    )
)
def test_each_layout_reads_back(path, layout, pieces):
    expected = [
        (f"去{before}{word}了", [Span(1 + len(before), 1 + len(before + word), name)]) for before, word, name in pieces
    ]
    path.write_bytes("\n".join(RENDERERS[layout](*sentence) for sentence in expected).encode())
    assert list_content(read_paths(path, offsets="inclusive" if layout == "pipes" else "standard")) == expected


def test_tagging_output_is_a_label_studio_prediction():
    writer = get_writer("labelstudio", is_prediction=True)
    task = json.loads(writer.encode([RECORD]))
    assert (list(task), task["predictions"][0]["score"], writer.needs_scores) == (["data", "predictions"], 0.5, True)
    assert task["predictions"][0]["result"][0]["value"]["text"] == "鹭汀"


def test_what_each_writer_writes():
    assert json.loads(write_batches("jsonl", [RECORD])) == RECORD
    assert json.loads(write_batches("doccano", [RECORD])) == {"text": "😀鹭汀", "id": 7, "label": [[2, 4, "LOC"]]}
    value = {"start": 1, "end": 3, "text": "鹭汀", "labels": ["LOC"]}
    region = {"id": "e0", "from_name": "label", "to_name": "text", "type": "labels", "value": value, "score": 0.5}
    task = {"data": {"text": "😀鹭汀", "id": 7}, "annotations": [{"result": [region]}]}
    assert json.loads(write_batches("labelstudio", [RECORD, RECORD], [RECORD])) == [task] * 3
    for name, tags in {"conll": "BI", "bio": "BI", "iob1": "II", "bioes": "BE", "bilou": "BL"}.items():
        assert write_batches(name, [RECORD]).decode() == f"😀\tO\n鹭\t{tags[0]}-LOC\n汀\t{tags[1]}-LOC\n\n"


def test_output_stays_valid_when_the_input_fails():
    def chunks():
        yield WRITERS["labelstudio"].encode([RECORD])
        raise ZhnerError("bad line")

    out = io.BytesIO()
    with pytest.raises(ZhnerError, match="bad line"):
        write_chunks(WRITERS["labelstudio"], chunks(), out)
    assert len(json.loads(out.getvalue())) == 1
    assert json.loads(write_batches("labelstudio")) == []


def test_what_a_format_cannot_hold_is_refused():
    with pytest.raises(ZhnerError, match="cannot hold the type"):
        write_batches("iob", [sentence_to_record(Sentence("岑", [Span(0, 1, "a\tb")]))])
    with pytest.raises(ZhnerError, match="cannot be written as JSON"):
        write_batches("jsonl", [RECORD | {"extra": json.loads("[" * 300 + "]" * 300)}])


def assert_valid_or_refused(path, data, input_format=None):
    path.write_bytes(data)
    try:
        corpus = read_corpus(path, input_format)
    except ZhnerError as error:
        assert str(path) in str(error)
        return
    for text, spans, location in corpus.sentences:
        assert location.startswith(str(path))
        assert list(spans) == sorted(set(spans))
        assert all(0 <= start < end <= len(text) and entity_type for start, end, entity_type in spans)


FRAGMENTS = st.sampled_from(
    [*SPECIAL_CHARACTERS, "\n\n", "\n", " O\n", "\tB-X\n", "I-X", "/O ", "1\t", "# text = ", "tag", "-DOCSTART-"]
    + ["|||", "{{X:", "}}", "[@", "#X*]", "<X>", "</X>", "/nr ", "]nt", " O O", "\x02", "text,", "sep=,"]
)
NOISE = st.binary(max_size=4) | st.lists(FRAGMENTS, max_size=12).map(lambda parts: "".join(parts).encode())


@pytest.mark.slow
@seed_examples(400)
@given(data=NOISE, input_format=st.none() | st.sampled_from(list(READERS)))
def test_any_bytes(path, data, input_format):
    assert_valid_or_refused(path, data, input_format)


@pytest.mark.slow
@seed_examples(400)
@given(sample=st.sampled_from(SAMPLES), at=st.floats(0, 1), cut=st.integers(0, 9), noise=NOISE)
def test_damaged_files(path, sample, at, cut, noise):
    text = sample.decode(errors="ignore")
    at = int(at * len(text))
    assert_valid_or_refused(path, text[:at].encode() + noise + text[at + cut :].encode())


def iterate_slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value))[:5] if isinstance(value, list) else ():
        yield value, key
        yield from iterate_slots(value[key])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "doccano/entities.jsonl",
        "doccano/utf16_offsets.jsonl",
        "labelstudio/old_utf16.json",
        "labelstudio/min.json",
        "cluener/inclusive.json",
        "cmeee/nested.json",
        "ccks/ccks2019.txt",
        *(f"layouts/{name}.jsonl" for name in ("entity_list", "uie_prompts")),
        *(
            f"layouts/{name}.json"
            for name in ("five_field_labels", "mrc", "rasa", "spacy_pairs", "tokens_tags", "w2ner")
        ),
    ],
)
def test_any_value_in_any_field(path, name):
    document, _ = json.JSONDecoder().raw_decode((CASES / name).read_text("utf-8-sig"))
    document = document[:1] if isinstance(document, list) else document
    for parent, key in islice(iterate_slots(document), 26):
        original = parent[key]
        for parent[key] in (None, True, -1, 1e300, "", "x", [], [[]], [None], {}, [{}], {"x": 1}):
            assert_valid_or_refused(path, json.dumps(document).encode())
        parent[key] = original


@seed_examples(150)
@given(
    text=st.text("鹭 \r\n😀\ufeff", max_size=6),
    rows=st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.text("鹭 😀;\t", max_size=2)), max_size=2),
)
def test_any_brat_offsets(path, text, rows):
    path.with_suffix(".txt").write_bytes(text.encode())
    lines = "".join(f"T1\tX {start} {end}\t{word}\n" for start, end, word in rows)
    assert_valid_or_refused(path.with_suffix(".ann"), lines.encode())


def test_no_heavy_library_is_imported():
    code = (
        "import sys, conlleval, zhner.corpus.audit; sys.exit(bool({'numpy', 'numba', 'tensorflow'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=CASES.parent.parent).returncode == 0
