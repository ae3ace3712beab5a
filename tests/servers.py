"""`main.py serve` in a subprocess, on a free loopback port."""

import contextlib
import re
import subprocess

from helpers import MAIN, ROOT

MODEL_DIRECTORY = ROOT / "tests" / "format1" / "bilstm_crf"
SENTENCE = "王小明毕业于清华大学。张三住在北京。"  # From that model's training data.


@contextlib.contextmanager
def start_server(*flags):
    """Yields the process and its port."""
    command = [*MAIN, "serve", f"--ckpt_path={MODEL_DIRECTORY}", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8") as process:
        try:
            line = process.stdout.readline()
            match = re.match(r"Serving on http://127\.0\.0\.1:(\d+)", line)
            assert match, line
            yield process, int(match[1])
        finally:
            process.kill()
