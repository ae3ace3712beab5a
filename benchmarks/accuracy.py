"""Train on public corpora with several seeds, and print the F1 and the training time of each as a table.

    python benchmarks/accuracy.py CORPORA WORK [--corpora resume,weibo] [--seeds 1,2,3] [--variant 1k] [zhner flags ...]

CORPORA has a directory for each corpus, with its files under their published names, as in zhner's download cache.
Models go under WORK, and a stopped run resumes. The variants are:

    whole      the published splits
    1k         1,000 labelled sentences, with the others as unlabelled text; 500 for dev and 1,500 for test
    repeated   40% of the dev and test sentences are in train too
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from zhner.config.merging import merge_config  # noqa: E402
from zhner.config.options import Options  # noqa: E402
from zhner.formats import get_writer, read_corpora, sentence_to_record  # noqa: E402

MAIN = [sys.executable, str(ROOT / "main.py")]
SPLITS = ("train", "dev", "test")
# Train, dev and test. Where test labels are hidden, dev serves as test, and the last 1,000 training sentences as dev.
FILE_NAMES: dict[str, list[str]] = {
    "peoples_daily": [f"example.{split}" for split in SPLITS],
    "resume": [f"{split}.char.bmes" for split in SPLITS],
    "weibo": [f"weiboNER_2nd_conll.{split}" for split in SPLITS],
    "uner": [f"zh_gsdsimp-ud-{split}.iob2" for split in SPLITS],
    "cluener": ["train.json", "dev.json"],
    "cmeee": ["train_data_all.txt", "val_data.txt"],
}


class Result(NamedTuple):
    dev_f1: float
    test_f1: float
    seconds: float


def write_splits(corpus_directory: Path, variant: str, output_directory: Path) -> dict[str, Path]:
    """The data flags of one corpus, and their files."""
    paths = (str(corpus_directory / name) for name in FILE_NAMES[corpus_directory.name])
    train, *others = (read_corpora([path], Options(), "train").sentences for path in paths)
    train, dev, test = (train, *others) if len(others) == 2 else (train[:-1000], train[-1000:], *others)
    splits = {"train": train, "dev": dev, "test": test}
    if variant == "1k":
        splits = {"train": train[:1000], "dev": dev[:500], "test": test[:1500], "unlabelled": train[1000:]}
    if variant == "repeated":
        splits["train"] = [*train, *dev[: len(dev) * 2 // 5], *test[: len(test) * 2 // 5]]
    output_directory.mkdir(parents=True, exist_ok=True)
    files = {f"{name}_file": output_directory / f"{name}.jsonl" for name in splits}
    for path, sentences in zip(files.values(), splits.values(), strict=True):
        path.write_bytes(get_writer("jsonl").encode(list(map(sentence_to_record, sentences))))
    return files


def run_zhner(*arguments: str) -> str:
    process = subprocess.run([*MAIN, *arguments], capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr[-2000:])
    return process.stdout


def train_and_score(files: dict[str, Path], model_directory: Path, flags: list[str]) -> Result:
    """Test is left out of the timed run, unless it is needed to keep its texts out of those that a teacher labels."""
    data_flags = [f"--{name}={path}" for name, path in files.items() if name != "test_file" or has_teacher(flags)]
    start_time = time.perf_counter()
    run_zhner("--train=True", f"--ckpt_path={model_directory}", *data_flags, *flags)
    seconds = time.perf_counter() - start_time
    dev_f1, test_f1 = (
        json.loads(
            run_zhner(
                "evaluate", f"--ckpt_path={model_directory}", f"--test_file={files[name]}", "--output_format=json"
            )
        )["overall"]["f1"]
        for name in ("dev_file", "test_file")
    )
    return Result(dev_f1, test_f1, seconds)


def has_teacher(flags: list[str]) -> bool:
    values = dict(flag.removeprefix("--").partition("=")[::2] for flag in flags)
    config = merge_config(values)
    return bool(config.get("teacher") or config.get("train_teacher"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("corpora_directory", type=Path, metavar="CORPORA")
    parser.add_argument("work_directory", type=Path, metavar="WORK")
    parser.add_argument("--corpora", default=",".join(FILE_NAMES))
    parser.add_argument("--seeds", default="1,2,3")
    parser.add_argument("--variant", choices=("whole", "1k", "repeated"), default="whole")
    parser.add_argument("--jobs", type=int, default=1, help="trainings at a time; with several, add --threads=1")
    options, flags = parser.parse_known_args()
    print("| corpus | dev F1 | test F1 | test F1 of each seed | seconds |\n| --- | --- | --- | --- | --- |")
    with ThreadPoolExecutor(options.jobs) as pool:
        futures = {}
        for corpus in options.corpora.split(","):
            directory = options.work_directory / f"{corpus}-{options.variant}"
            files = write_splits(options.corpora_directory / corpus, options.variant, directory)
            if not has_teacher(flags):
                files.pop("unlabelled_file", None)
            futures[corpus] = [
                pool.submit(train_and_score, files, directory / f"seed-{seed}", [*flags, f"--seed={seed}"])
                for seed in options.seeds.split(",")
            ]
        for corpus, corpus_futures in futures.items():
            results = [future.result() for future in corpus_futures]
            dev_f1, test_f1, seconds = map(statistics.mean, zip(*results, strict=True))
            by_seed = ", ".join(f"{result.test_f1:.2f}" for result in results)
            print(f"| {corpus} | {dev_f1:.2f} | {test_f1:.2f} | {by_seed} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
