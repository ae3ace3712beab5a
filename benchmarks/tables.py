"""Compare the rate and the peak memory of tagging a table with those of tagging the same texts as a plain file.

    python benchmarks/tables.py MODEL TEXT_FILE [--rows 1000000] [--threads N]

The lines of TEXT_FILE are repeated to fill the rows, beside an id and a date. Each table is written in its own format.
The time of a run on one row, which is start-up, is subtracted. It needs the extra `tables`.
"""

from __future__ import annotations

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

MAIN = Path(__file__).resolve().parent.parent / "main.py"
OUTPUT_SUFFIXES = {"txt": "jsonl", "csv": "csv", "parquet": "parquet"}


def write_inputs(text_path: Path, row_count: int, directory: Path) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    texts = list(itertools.islice(itertools.cycle(text_path.read_text("utf-8").strip().split("\n")), row_count))
    table = pa.table({"id": [f"{index:07}" for index in range(row_count)], "date": ["2024-01-05"] * row_count})
    table = table.append_column("text", pa.array(texts))
    (directory / f"{row_count}.txt").write_text("\n".join(texts) + "\n", "utf-8")
    csv.write_csv(table, directory / f"{row_count}.csv")  # It quotes every string, which is the slower form to read.
    parquet.write_table(table, directory / f"{row_count}.parquet")


def measure_run(input_path: Path, flags: list[str]) -> tuple[float, float, float]:
    """Wall-clock seconds, CPU seconds, and peak memory in MB."""
    output_path = input_path.with_name(f"output.{OUTPUT_SUFFIXES[input_path.suffix[1:]]}")
    output_path.unlink(missing_ok=True)
    start_time = time.perf_counter()
    command = [sys.executable, str(MAIN), f"--input_file={input_path}", f"--output_file={output_path}", *flags]
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tagging {input_path} failed")
    return time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("text_path", type=Path, metavar="TEXT_FILE")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    flags = [f"--ckpt_path={arguments.model}", f"--threads={arguments.threads}"]
    print("| input | rows a second | share of plain | share by CPU time | MB for one row | MB for all |")
    print("| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's.
            for row_count in (1, arguments.rows):
                pool.submit(write_inputs, arguments.text_path, row_count, directory).result()
        measure_run(directory / "1.txt", flags)  # Compiles the kernels.
        plain_times = None
        for suffix in OUTPUT_SUFFIXES:
            startup, full = (measure_run(directory / f"{count}.{suffix}", flags) for count in (1, arguments.rows))
            seconds, cpu_seconds = full[0] - startup[0], full[1] - startup[1]
            plain_times = plain_times or (seconds, cpu_seconds)
            print(
                f"| {suffix} | {arguments.rows / seconds:,.0f} | {plain_times[0] / seconds:.0%} | "
                f"{plain_times[1] / cpu_seconds:.0%} | {startup[2]:.0f} | {full[2]:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
