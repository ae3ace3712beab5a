import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
MAIN = [sys.executable, str(ROOT / "main.py")]


def run_zhner(*args, input=None, cwd=None, env=None, **options):
    """Run the command line in a process of its own."""
    return subprocess.run(
        [*MAIN, *map(str, args)],
        input=input or "",
        cwd=cwd,
        env=env and {**os.environ, **env},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
        **options,
    )


def parse_records(output):
    return [json.loads(line) for line in output.split("\n") if line]


def list_triples(entities):
    return [(entity["start"], entity["end"], entity["type"]) for entity in entities]


def read_history(model_directory):
    return json.loads((model_directory / "training.json").read_bytes())["history"]


def write_workbook(path, **rows_by_sheet):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(path) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path
