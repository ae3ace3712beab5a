"""Time whole zhner processes, and print a Markdown table. Ratios are to the textbook build, classic_speed.py.

    python benchmarks/speed.py train TWO_COLUMN_CORPUS [--rounds 3] [zhner flags ...]
    python benchmarks/speed.py tag TWO_COLUMN_CORPUS --model DIRECTORY [--other DIRECTORY ...] [--rounds 3]
    python benchmarks/speed.py threads CORPUS --model DIRECTORY [--other DIRECTORY ...]

Each round times the baseline and then zhner. `threads` needs no TensorFlow. peer_speed.py times other taggers.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from zhner.formats import WRITERS, read_corpus, sentence_to_record  # noqa: E402
from zhner.util.parallel import count_cores  # noqa: E402

MAIN = [sys.executable, str(ROOT / "main.py")]
EPOCH_COUNT = 3  # The first is not timed.
TIME_ONE_SENTENCE = """
import sys, time, zhner
tagger, texts = zhner.load(sys.argv[1]), open(sys.argv[2], encoding="utf-8").read().split("\\n")[:300]
tagger.tag(texts[0])
start_time = time.perf_counter()
for text in texts:
    tagger.tag(text)
print(1000 * (time.perf_counter() - start_time) / len(texts))
"""


class Measurement(NamedTuple):
    name: str
    value: float
    ratio: float | None = None
    peak_megabytes: float | None = None


def start_process(*command: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for_peak_memory(process: subprocess.Popen[bytes]) -> float:
    """Wait for a process to succeed, and return its peak memory in MB."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args!r}")
    return usage.ru_maxrss / 1024


def time_process(*command: str) -> tuple[float, float]:
    """The seconds and peak MB of a whole process."""
    start_time = time.perf_counter()
    memory = wait_for_peak_memory(start_process(*command))
    return time.perf_counter() - start_time, memory


def measure_baseline(job: str, corpus: Path) -> dict[str, float]:
    command = [sys.executable, str(ROOT / "benchmarks" / "classic_speed.py"), job, str(corpus)]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def measure_training(options: argparse.Namespace, directory: Path) -> Iterator[Measurement]:
    """Epochs are timed from outside, from one checkpoint to the next: batching, scoring and saving are included."""
    sentences, dev_path = read_corpus(options.corpus).sentences, directory / "dev.jsonl"
    dev_path.write_bytes(WRITERS["jsonl"].encode([sentence_to_record(each) for each in sentences[:200]]))
    char_count = sum(len(each.text) for each in sentences[200:])
    train_path = directory / "train.jsonl"
    train_path.write_bytes(WRITERS["jsonl"].encode([sentence_to_record(each) for each in sentences[200:]]))
    for round_index in range(options.rounds):
        baseline_rate = measure_baseline("train", options.corpus)["train_chars_per_s"]
        yield Measurement("baseline: characters a second", baseline_rate)
        model_directory = directory / f"model{round_index}"
        paths = [f"--train_file={train_path}", f"--dev_file={dev_path}", f"--ckpt_path={model_directory}"]
        process = start_process(*MAIN, "--train=True", f"--max_epoch={EPOCH_COUNT}", *paths, *options.flags)
        end_times = []
        for epoch in range(1, EPOCH_COUNT + 1):
            while not (model_directory / "checkpoint" / f"epoch-{epoch}.index").exists():
                if process.poll() is not None:
                    sys.exit(f"failed: {process.args!r}")
                time.sleep(0.02)
            end_times.append(time.perf_counter())
        rate = (EPOCH_COUNT - 1) * char_count / (end_times[-1] - end_times[0])
        yield Measurement("whole epoch: characters a second", rate, rate / baseline_rate, wait_for_peak_memory(process))


def write_inputs(corpus: Path, directory: Path, char_count: int) -> None:
    texts = [sentence.text for sentence in read_corpus(corpus).sentences]
    joined, rng = "".join(texts), random.Random(0)
    starts = rng.sample(range(len(joined) - 8), len(joined) * 6 // 10)
    terms = sorted({joined[start : start + rng.randint(3, 8)] for start in starts})
    copy_count = max(1, round(char_count / len(joined)))
    contents = {
        "one": texts[:1],
        "small": texts,
        "large": texts * copy_count,
        "short": [joined[start : start + 5] for start in range(0, len(joined), 5)] * copy_count,
        "huge": [joined * copy_count],
        "repeated": ["好" * (char_count // 2)],
        "terms": [f"{term}\tTERM" for term in itertools.islice(terms, 500_000) if term == term.strip(' "')],
    }
    for name, lines in contents.items():
        (directory / name).write_text("\n".join(lines) + "\n", "utf-8")


def time_tagging(model: str, path: Path, *flags: str) -> tuple[float, float]:
    output_flag = f"--output_file={path.with_name('output.jsonl')}"
    return time_process(*MAIN, f"--ckpt_path={model}", f"--input_file={path}", output_flag, *flags)


def measure_tagging_rate(name: str, reference_rate: float | None, model: str, path: Path, *flags: str) -> Measurement:
    seconds, memory = time_tagging(model, path, *flags)
    with open(path, encoding="utf-8") as lines:
        rate = sum(len(line) - 1 for line in lines) / seconds
    return Measurement(f"{name}: characters a second", rate, reference_rate and rate / reference_rate, memory)


def prepare_tagging(options: argparse.Namespace, directory: Path) -> None:
    """Write the inputs in another process, since a child's peak memory starts from its parent's. Compile kernels."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_inputs, options.corpus, directory, options.chars).result()
    for model in (options.model, *options.other):
        time_tagging(model, directory / "one", "--scores")


def measure_tagging(options: argparse.Namespace, directory: Path) -> Iterator[Measurement]:
    """The main cases are timed in every round, each beside its reference, and the others once."""
    prepare_tagging(options, directory)
    model, large, dictionary_flag = options.model, directory / "large", f"--dictionary={directory / 'terms'}"
    time_tagging(model, directory / "one", dictionary_flag)
    baseline_rates = []
    for _ in range(options.rounds):
        baseline = measure_baseline("tag", options.corpus)
        baseline_rates.append(baseline["tag_chars_per_s"])
        yield Measurement("baseline: characters a second", baseline_rates[-1])
        yield (measurement := measure_tagging_rate("file", baseline_rates[-1], model, large))
        for other in options.other:
            yield measure_tagging_rate(f"{other} (ratio: to --model)", measurement.value, other, large)
        yield measure_tagging_rate("--dictionary", baseline_rates[-1], model, large, dictionary_flag)
        yield measure_tagging_rate("lines of five characters", baseline_rates[-1], model, directory / "short")
        command = [sys.executable, "-c", TIME_ONE_SENTENCE, os.path.abspath(model), str(directory / "small")]
        milliseconds = float(subprocess.check_output(command, cwd=ROOT))
        yield Measurement("Tagger.tag on one sentence: ms", milliseconds, baseline["one_line_ms"] / milliseconds)
        seconds, memory = time_tagging(model, directory / "one")
        yield Measurement("start to first answer: seconds", seconds, None, memory)
    cases = {
        "one copy of the corpus": ["small"],
        "--scores": ["large", "--scores"],
        "one huge line": ["huge"],
        "one repeated character": ["repeated"],
    }
    for case, (name, *flags) in cases.items():
        yield measure_tagging_rate(case, statistics.median(baseline_rates), model, directory / name, *flags)


def measure_thread_scaling(options: argparse.Namespace, directory: Path) -> Iterator[Measurement]:
    """Start-up time is subtracted, and ratios are to one thread. One thread tags --chars, and n tag √n times that."""
    prepare_tagging(options, directory)
    text, path, core_count = (directory / "large").read_text("utf-8"), directory / "scaled", count_cores()
    for model in (options.model, *options.other):
        startup_seconds, rates = time_tagging(model, directory / "one")[0], []
        for thread_count in sorted({min(2**power, core_count) for power in range(core_count.bit_length() + 1)}):
            copy_count = round(thread_count**0.5)
            with open(path, "w", encoding="utf-8") as file:
                file.writelines([text] * copy_count)
            seconds, memory = time_tagging(model, path, f"--threads={thread_count}")
            rates.append(copy_count * (len(text) - text.count("\n")) / (seconds - startup_seconds))
            name = f"{model}, --threads={thread_count}: characters a second"
            yield Measurement(name, rates[-1], rates[-1] / rates[0], memory)


def print_table(measurements: Iterable[Measurement]) -> None:
    rounds_by_name = defaultdict(list)
    for measurement in measurements:
        print(measurement, file=sys.stderr)
        rounds_by_name[measurement.name].append(measurement)
    print("| measure | median | ratio | ratio in each round | peak MB |\n| --- | --- | --- | --- | --- |")
    for name, rounds in rounds_by_name.items():
        value, ratios = statistics.median(each.value for each in rounds), [each.ratio for each in rounds if each.ratio]
        memory = max(each.peak_megabytes or 0 for each in rounds)
        cells = [
            name,
            f"{value:,.{0 if value > 50 else 3}f}",
            f"{statistics.median(ratios):.3g}" if ratios else "",
            ", ".join(f"{ratio:.3g}" for ratio in ratios) if len(ratios) > 1 else "",
            f"{memory:,.0f}" if memory else "",
        ]
        print(f"| {' | '.join(cells)} |")


JOBS = {"train": measure_training, "tag": measure_tagging, "threads": measure_thread_scaling}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="ckpt")
    parser.add_argument("--other", action="append", default=[], help="another model to time on the same file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chars", type=int, default=10_000_000, help="the size of the files to tag")
    options, flags = parser.parse_known_args()
    options.flags = flags
    if options.flags and options.job != "train":
        parser.error(f"unrecognized arguments: {' '.join(options.flags)}")
    with tempfile.TemporaryDirectory() as directory:
        print_table(JOBS[options.job](options, Path(directory)))


if __name__ == "__main__":
    main()
