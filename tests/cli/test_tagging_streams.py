"""Tagging plain text on the command line: files, directories, pipes and terminals."""

import json
import os
import subprocess

import pexpect
import pytest
from helpers import CASES, MAIN, list_triples, parse_records

from zhner.formats import read_corpus
from zhner.util.textstream import MAX_TEXT_LENGTH

TEXT = "张三住在北京。\n\n李四在腾讯工作\n"


def start_process(flags):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*MAIN, *flags], bufsize=0, **pipes)


def spawn_terminal(*flags):
    env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    return pexpect.spawn(MAIN[0], [*MAIN[1:], *flags], encoding="utf-8", timeout=300, env=env)


def test_awkward_lines_come_back_unchanged_and_in_order(tag):
    index = json.loads((CASES / "index.json").read_text("utf-8"))
    case = next(case for case in index if case["file"] == "predict/awkward_lines.txt")
    result = tag((CASES / case["file"]).read_bytes())
    assert [record["text"] for record in parse_records(result.out)] == [
        sentence["text"] for sentence in case["sentences"]
    ]


@pytest.mark.parametrize(
    ("encoding", "line_ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gbk", "\n"), ("utf-8", "\r")]
)
def test_encodings_and_line_endings_give_the_same_output(tag, encoding, line_ending):
    assert tag(TEXT.replace("\n", line_ending).encode(encoding)) == tag(TEXT)


def test_many_batches_keep_their_order(tag):
    texts = [f"{number}号：张三住在北京" * (number % 5) for number in range(4000)]
    tagged = parse_records(tag("\n".join(texts), "--threads=3").out)
    assert [record["text"] for record in tagged] == texts
    assert [len(record["entities"]) for record in tagged] == [2 * (number % 5) for number in range(4000)]


def test_a_line_over_the_limit_is_refused(tag):
    result = tag("北京\n" + "a" * (MAX_TEXT_LENGTH + 1))
    assert result.status == 1 and "input.txt:2: the line is over the limit" in result.err


@pytest.mark.parametrize("output_format", ["jsonl", "doccano", "bmes"])
def test_predictions_can_be_read_back_as_a_corpus(tag, output_format):
    tag(TEXT, f"--output_format={output_format}", "--output_file=out", "--scores")
    expected = [(each["text"], list_triples(each["entities"])) for each in parse_records(tag(TEXT).out) if each["text"]]
    assert [(each.text, list(each.spans)) for each in read_corpus("out").sentences if each.text] == expected


def test_label_studio_gets_scored_predictions_and_no_annotations(tag):
    (task,) = json.loads(tag("张三住在北京。", "--output_format=labelstudio").out)
    assert "annotations" not in task
    assert [(each["value"]["text"], each["score"]) for each in task["predictions"][0]["result"]] == [
        ("张三", 1),
        ("北京", 1),
    ]


def test_repeated_inputs_of_mixed_formats_are_read_in_order(tag, tmp_path):
    (tmp_path / "b.json").write_text('[{"id": 2, "text": "李四"}]', "utf-8")
    (tmp_path / "c.csv").write_bytes("id,text\n3,北京\n".encode("gbk"))
    tagged = parse_records(tag("张三", "--input_file=b.json", "--input_file=c.csv").out)
    assert [(record.get("id"), record["entities"][0]["word"]) for record in tagged] == [
        (None, "张三"),
        (2, "李四"),
        ("3", "北京"),
    ]


@pytest.mark.parametrize("value", ["docs", "docs/**/*", "docs/**"])
def test_records_of_a_directory_or_glob_have_their_file_and_line(cli, model_flags, tmp_path, value):
    (tmp_path / "docs" / "sub").mkdir(parents=True)
    contents = {"10.txt": "北京", "2.txt": "\n张三\n", "sub/a.jsonl": '\n{"text": "李四", "line": "x"}', ".hidden": "x"}
    for name, content in (contents | {"image.png": "\x89PNG\0"}).items():
        (tmp_path / "docs" / name).write_text(content, "utf-8")
    result = cli(*model_flags, f"--input_file={value}")
    assert [
        (each["file"], each["line"], each["text"], each.get("input_line")) for each in parse_records(result.out)
    ] == [
        ("docs/2.txt", 1, "", None),
        ("docs/2.txt", 2, "张三", None),
        ("docs/10.txt", 1, "北京", None),
        ("docs/sub/a.jsonl", 2, "李四", "x"),
    ]
    assert "skipped 1 binary file(s), such as docs/image.png" in result.err


def test_a_missing_later_input_fails_before_any_tagging(tag, tmp_path):
    (tmp_path / "b.csv").write_text("id,body\n1,x\n")
    for value, message in [("*.none", "no file matches"), ("b.csv", "no column is named 'text'")]:
        result = tag(TEXT, f"--input_file={value}")
        assert (result.status, result.out) == (1, "") and message in result.err


def test_join_lines_tags_an_entity_that_spans_a_line_break(tag):
    tagged = parse_records(tag("货款请汇到中国工商银\r\n行，联系人是张\r\n三。\r\n\r\n李四\r\n", "--join_lines").out)
    assert [record["text"] for record in tagged] == ["货款请汇到中国工商银行，联系人是张三。", "李四"]
    assert [entity["word"] for entity in tagged[0]["entities"]] == ["中国工商银行", "张三"]


@pytest.mark.slow
def test_a_slow_pipe_gets_each_answer_and_a_closed_one_ends_quietly(model_flags):
    with start_process(model_flags) as process:
        for text in ("", "张三\r住在\r北京。", "", "李四"):
            line = f"{text}\n".encode()
            process.stdin.write(line[:-1])
            process.stdin.write(line[-1:])
            assert json.loads(process.stdout.readline())["text"] == text
        process.stdout.close()
        process.stdin.write(TEXT.encode())
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@pytest.mark.slow
@pytest.mark.parametrize("key", ["c", "d"])
def test_the_prompt_edits_highlights_and_exits_quietly(model_flags, key):
    child = spawn_terminal("--train=False", *model_flags)
    child.expect(">")
    child.send("三住在北京。\x01张\r")  # Ctrl-A moves to the start of the line.
    child.expect(r"\x1b\[[\d;]*m张三")
    child.expect("北京  4-6")
    child.expect(">")
    child.sendcontrol(key)
    assert "Traceback" not in child.read() and child.wait() == 0


@pytest.mark.slow
def test_a_terminal_shows_progress(model_flags, small_corpus, tmp_path):
    tagging = spawn_terminal(*model_flags, f"--input_file={small_corpus}", f"--output_file={tmp_path / 'out'}")
    training = spawn_terminal("--train", f"--train_file={small_corpus}", f"--ckpt_path={tmp_path}", "--max_epoch=1")
    assert "Tagging:" in tagging.read() and "step/s" in training.read()
