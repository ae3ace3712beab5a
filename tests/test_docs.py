"""The manual's commands and snippets run. Serving, Spark and export have tests of their own for theirs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

from zhner.cli.flags_page import format_flags_page

PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE_PAGES = (
    *("data-formats", "dictionaries", "distillation", "labelling"),
    *("tagging", "text", "training", "tutorial"),
)


def read_page(page):
    return (ROOT / page).read_text("utf-8")


def list_figures(line):
    return set(re.findall(r"(?<![\w.,])\d[\d,]*(?:\.\d+)?", line))


def list_code_blocks(page):
    """Blocks marked sh or python. Those that install or download are left unmarked."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", read_page(page), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in RUNNABLE_PAGES)])
def test_the_page_runs_from_top_to_bottom(page, toy_model, tmp_path):
    for name in ("main.py", "conlleval.py", "data"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copytree(toy_model, tmp_path / "ckpt")
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    assert list_code_blocks(page)
    for language, code in list_code_blocks(page):
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        result = subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, encoding="utf-8")
        assert result.returncode == 0, (code, result.stderr)
        for shown in re.findall(r"^# (\{.*)", code, re.M):
            assert shown in result.stdout


def test_both_readmes_have_the_same_commands():
    assert list_code_blocks("README.zh.md") == list_code_blocks("README.md")


@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_the_readmes_figures_are_those_of_the_benchmarks_page(page):
    """The figures of each row of the README's tables all occur in one row of the benchmarks page."""
    section = re.search(r"^## (?:Speed and accuracy|速度与准确率)\n(.*?)^## ", read_page(page), re.M | re.S)[1]
    rows = [list_figures(line.split("|", 2)[2]) for line in section.split("\n") if line.startswith("|")]
    benchmark_rows = [
        list_figures(line) for line in read_page("docs/benchmarks.md").split("\n") if line.startswith("|")
    ]
    assert sum(map(len, rows)) >= 15
    assert not [row for row in rows if not any(row <= benchmark_row for benchmark_row in benchmark_rows)]


def test_the_flags_page_is_current():
    assert (ROOT / "docs" / "flags.md").read_text("utf-8") == format_flags_page() + "\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
