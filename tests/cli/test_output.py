"""--output_file is replaced only by a complete file, and is never an input."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import MAIN, parse_records

from zhner.cli.output import open_output, write_text

INVALID_LINE = b"\xe5\x8c\xff\n"


@pytest.fixture
def output_path(tmp_path):
    (tmp_path / "out.json").write_text("old")
    return tmp_path / "out.json"


def test_a_failure_on_the_first_line_leaves_only_the_existing_file(tag, output_path):
    assert tag(INVALID_LINE, "--output_file=out.json").status == 1
    assert output_path.read_text() == "old" and sorted(os.listdir()) == ["input.txt", "out.json"]


def test_partial_results_are_kept_beside_the_existing_file(tag, output_path):
    for name in ("out.partial.json", "out.partial-2.json"):
        result = tag("张三\n".encode() * 3 + INVALID_LINE, "--output_file=out.json")
        assert "input.txt:4: not valid UTF-8" in result.err
        assert f"out.json is unchanged. The partial results are in {name}." in result.err
        assert (
            output_path.read_text() == "old" and len(parse_records(output_path.with_name(name).read_text("utf-8"))) == 3
        )


def test_a_new_file_holds_the_partial_results_itself(tag, tmp_path):
    assert "partial results are in new." in tag("张三\n".encode() + INVALID_LINE, "--output_file=new").err
    assert len(parse_records((tmp_path / "new").read_text("utf-8"))) == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupt_or_a_full_disk_names_the_partial_file(output_path, error):
    with pytest.raises(type(error), match="out.partial.json"), open_output(str(output_path)) as stream:
        stream.write(b"new")
        raise error
    assert output_path.read_text() == "old"


def test_replacing_keeps_a_symlink_and_the_permissions(output_path, tmp_path):
    output_path.chmod(0o640)
    (tmp_path / "link").symlink_to("out.json")
    write_text("new", str(tmp_path / "link"))
    assert (tmp_path / "link").is_symlink() and output_path.read_text() == "new"
    assert output_path.stat().st_mode & 0o777 == 0o640 and len(os.listdir(tmp_path)) == 2


def test_a_fifo_is_written_directly(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit((tmp_path / "fifo").read_text)
        write_text("new", str(tmp_path / "fifo"))
    assert received.result() == "new" and (tmp_path / "fifo").is_fifo()


def test_descriptor_paths_are_written_through(output_path, capfd):
    with open(output_path, "a") as file:
        write_text(" new", f"/dev/fd/{file.fileno()}")
    write_text("printed", "/dev/stdout")
    assert (output_path.read_text(), capfd.readouterr().out) == ("old new", "printed")


@pytest.mark.slow
def test_sigterm_leaves_the_existing_file_and_valid_partial_json(model_flags, output_path):
    command = [*MAIN, *model_flags, f"--output_file={output_path}", "--output_format=labelstudio"]
    partial_path, deadline = output_path.with_name("out.partial.json"), time.monotonic() + 300
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write("张三\n".encode())
        while not (partial_path.exists() and partial_path.stat().st_size):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM and str(partial_path) in process.stderr.read().decode()
    assert output_path.read_text() == "old"
    assert [task["data"]["text"] for task in json.loads(partial_path.read_bytes())] == ["张三"]


@pytest.mark.parametrize("value", ["docs/a.txt", "link", "docs/*.txt", "docs"])
def test_no_input_of_a_repeated_flag_is_overwritten(tag, tmp_path, value):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "a.txt").write_text("kept")
    (tmp_path / "link").symlink_to("docs/a.txt")
    result = tag("北京", f"--input_file={value}", "--input_file=input.txt", "--output_file=./docs/a.txt")
    assert "would destroy an input" in result.err and (tmp_path / "link").read_text() == "kept"


def test_the_model_is_not_overwritten(tag, model_flags):
    model_path = f"{model_flags[0].partition('=')[2]}/model.safetensors"
    assert "would destroy an input" in tag("北京", f"--output_file={model_path}").err


@pytest.mark.slow
def test_redirected_streams_are_guarded_too(model_flags, output_path):
    with open(output_path) as source, open(output_path, "a") as appended:
        assert subprocess.run([*MAIN, *model_flags, f"--output_file={output_path}"], stdin=source).returncode == 1
        assert subprocess.run([*MAIN, *model_flags, f"--input_file={output_path}"], stdout=appended).returncode == 1
    assert output_path.read_text() == "old"


def test_a_missing_model_or_input_leaves_the_output_unchanged(cli, model_flags, output_path, tmp_path):
    (tmp_path / "in").write_text("text")
    assert "--train=True" in cli("--input_file=in", "--output_file=out.json").err
    assert "nowhere" in cli(*model_flags, "--input_file=nowhere", "--output_file=out.json").err
    assert output_path.read_text() == "old"
