"""Compare `select` with random choice, for the same number of characters labelled.

    python benchmarks/selection.py CORPORA WORK [--corpora peoples_daily,cluener,cmeee] [--seeds 1,2,3] [--arch crf]

Both start from the same 200 random training sentences, and the other training sentences are the pool. In each round
`select` adds --count texts, and random choice adds texts up to the same total of characters. CORPORA is as for
accuracy.py. Results are saved in WORK after each training, so a run that is stopped resumes. It uses one core.
"""

from __future__ import annotations

import argparse
import json
import random
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from accuracy import FILE_NAMES

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from zhner.annotation.spans import Sentence
from zhner.evaluation.evaluator import evaluate_tagger
from zhner.formats import read_corpus
from zhner.inference.batches import Batch
from zhner.inference.selection import select_texts
from zhner.inference.tagger import Tagger
from zhner.training.recipe import count_chars
from zhner.training.temporary_model import train_temporary_model
from zhner.util.files import write_atomically
from zhner.util.parallel import batch_by_size

INITIAL_COUNT, ROUND_COUNT = 200, 3


def measure_curves(
    pool: list[Sentence], test: list[Sentence], config: dict[str, Any], count: int, result_path: Path
) -> dict[str, list[dict[str, Any]]]:
    """For each strategy, the characters labelled and the test F1 before the first round and after each."""
    random.Random(config["seed"]).shuffle(pool)
    index_by_text = {sentence.text: index for index, sentence in enumerate(pool)}
    curves = json.loads(result_path.read_bytes()) if result_path.exists() else {"select": [], "random": []}

    def add_point(strategy: str, labelled: list[Sentence], selects_next: bool) -> None:
        tagger = Tagger(train_temporary_model(config, labelled, 1), threads=1)
        batches = map(Batch, batch_by_size(index_by_text, len))
        records = select_texts(tagger, batches, count, (each.text for each in labelled)) if selects_next else []
        f1, selected = (
            evaluate_tagger(tagger, test).scores.overall.f1,
            [index_by_text[each["text"]] for each in records],
        )
        curves[strategy].append({"characters": count_chars(labelled), "f1": f1, "selected": selected})
        write_atomically(result_path, json.dumps(curves).encode())

    while len(curves["select"]) <= ROUND_COUNT:
        selected = [pool[index] for point in curves["select"] for index in point["selected"]]
        add_point("select", pool[:INITIAL_COUNT] + selected, len(curves["select"]) < ROUND_COUNT)
    curves["random"] = curves["random"] or curves["select"][:1]
    totals = np.cumsum([len(sentence.text) for sentence in pool])
    for point in curves["select"][len(curves["random"]) :]:
        add_point("random", pool[: np.searchsorted(totals, point["characters"]) + 1], False)
    return curves


def format_row(corpus: str, runs: list[dict[str, list[dict[str, Any]]]]) -> str:
    """The last cell is the share of random choice's added characters with which `select` reaches its final F1."""

    def average_curve(strategy: str, key: str) -> list[float]:
        return [statistics.mean(run[strategy][index][key] for run in runs) for index in range(ROUND_COUNT + 1)]

    characters, selected_f1 = average_curve("select", "characters"), average_curve("select", "f1")
    random_f1 = average_curve("random", "f1")
    needed = np.interp(random_f1[-1], np.maximum.accumulate(selected_f1), characters, right=np.nan)
    share = (needed - characters[0]) / (characters[-1] - characters[0])
    rounds = [f"{first:.1f} / {second:.1f}" for first, second in zip(selected_f1[1:], random_f1[1:], strict=True)]
    cells = [corpus, f"{characters[0]:,.0f} to {characters[-1]:,.0f}", f"{selected_f1[0]:.1f}", *rounds]
    return f"| {' | '.join(cells)} | {'not reached' if np.isnan(share) else f'{share:.0%}'} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora_directory", type=Path, metavar="CORPORA")
    parser.add_argument("work_directory", type=Path, metavar="WORK")
    parser.add_argument("--corpora", default="peoples_daily,cluener,cmeee")
    parser.add_argument("--seeds", default="1,2,3")
    parser.add_argument("--count", type=int, default=100, help="texts that select adds in a round")
    parser.add_argument("--arch", default="crf")
    parser.add_argument("--max_epoch", type=int, help="for a BiLSTM; by default as in training")
    arguments = parser.parse_args()
    rounds = " | ".join(f"round {number}: select / random" for number in range(1, ROUND_COUNT + 1))
    print(f"| corpus | characters | first F1 | {rounds} | added characters for random's last F1 |")
    print("| --- " * (ROUND_COUNT + 4) + "|")
    for corpus in arguments.corpora.split(","):
        paths = [arguments.corpora_directory / corpus / name for name in FILE_NAMES[corpus]]
        train, test = read_corpus(paths[0]).sentences, read_corpus(paths[-1]).sentences
        pool, runs = list({sentence.text: sentence for sentence in train if sentence.text}.values()), []
        for seed in map(int, arguments.seeds.split(",")):
            config = {"arch": arguments.arch, "max_epoch": arguments.max_epoch, "seed": seed}
            name = "-".join(map(str, [corpus, arguments.count, *config.values()]))
            runs.append(
                measure_curves(list(pool), test, config, arguments.count, arguments.work_directory / f"{name}.json")
            )
        print(format_row(corpus, runs), flush=True)


if __name__ == "__main__":
    main()
