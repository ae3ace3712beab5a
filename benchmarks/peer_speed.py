"""Time other taggers beside zhner's on the same sentences, each on one thread and after loading.

    python benchmarks/peer_speed.py CORPUS --model DIRECTORY [--model DIRECTORY ...] [--spacy_python PYTHON]

A model may be of any architecture. PYTHON is an interpreter that has spaCy and zh_core_web_sm.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

BATCH_SENTENCES, MIN_SECONDS = 200, 4.0
CRFSUITE_SENTENCES = 3000  # Those that its model is trained on.


def measure_rate(tag_batch: Callable[[Any], Iterable[object]], sentences: Sequence[Any]) -> float:
    """Characters a second, over as many batches as take MIN_SECONDS. `len` of a sentence counts its characters."""
    batches = [sentences[first : first + BATCH_SENTENCES] for first in range(0, len(sentences), BATCH_SENTENCES)]
    list(tag_batch(sentences[:10]))
    char_count, start_time, remaining = 0, time.perf_counter(), itertools.cycle(batches)
    while (seconds := time.perf_counter() - start_time) < MIN_SECONDS:
        batch = next(remaining)
        list(tag_batch(batch))
        char_count += sum(map(len, batch))
    return char_count / seconds


def measure_crfsuite(sentences: Sequence[Any]) -> Iterator[tuple[str, float]]:
    """python-crfsuite with the features of the default template, built as strings in Python, as its users do."""
    import numpy as np
    import pycrfsuite

    from zhner.annotation.schemes import spans_to_tags
    from zhner.modeling.template.syntax import parse_template, read_template
    from zhner.segment import Text

    template = parse_template(read_template(ROOT / "config" / "default.template"), "default.template")

    def extract_features(text: str) -> list[tuple[str, ...]]:
        boundaries = np.zeros(len(text), np.int32)
        Text([text]).write_boundaries("rjieba", boundaries)
        columns = [f"{'^' * 8}{values}{'$' * 8}" for values in (text, "".join(map(str, boundaries.tolist())))]
        lines = []
        for name, macros in template.unigrams:
            windows = (columns[column][8 + row : 8 + row + len(text)] for row, column in macros)
            lines.append(map("".join, zip([name] * len(text), *windows, strict=True)))
        return list(zip(*lines, strict=True))

    trainer, tagger = pycrfsuite.Trainer("lbfgs", {"c1": 0.05, "max_iterations": 30}, False), pycrfsuite.Tagger()
    for text, spans, _ in sentences[:CRFSUITE_SENTENCES]:
        trainer.append(extract_features(text), spans_to_tags(len(text), spans, "iobes"))
    with tempfile.TemporaryDirectory() as directory:
        trainer.train(f"{directory}/model")
        tagger.open(f"{directory}/model")
    texts = [sentence.text for sentence in sentences]
    yield "CRFsuite", measure_rate(lambda batch: map(tagger.tag, map(extract_features, batch)), texts)
    items = [pycrfsuite.ItemSequence(extract_features(text)) for text in texts[:CRFSUITE_SENTENCES]]
    yield "CRFsuite, without feature extraction", measure_rate(lambda batch: map(tagger.tag, batch), items)


def print_spacy_rate() -> None:
    """Runs in spaCy's interpreter, with the texts as JSON on standard input."""
    import spacy

    pipeline = spacy.load("zh_core_web_sm", enable=["ner"])
    print(measure_rate(pipeline.pipe, json.load(sys.stdin)))


def measure_taggers(options: argparse.Namespace) -> Iterator[tuple[str, float]]:
    import zhner
    from zhner.formats import read_corpus

    sentences = read_corpus(options.corpus).sentences
    texts = [sentence.text for sentence in sentences]
    for model in options.model:
        tagger = zhner.load(model, threads=1)
        yield f"{model} (--arch={tagger.model.settings.arch})", measure_rate(tagger.tag_many, texts)
    yield from measure_crfsuite(sentences)
    if options.spacy_python:
        command = [options.spacy_python, "-c", "import peer_speed; peer_speed.print_spacy_rate()"]
        environment = os.environ | {"PYTHONPATH": str(ROOT / "benchmarks")}
        rate = subprocess.check_output(command, input=json.dumps(texts), env=environment, text=True)
        yield "spaCy zh_core_web_sm, entities only", float(rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", action="append", required=True)
    parser.add_argument("--spacy_python")
    options = parser.parse_args()
    print("| tagger | characters a second |\n| --- | --- |")
    for name, rate in measure_taggers(options):
        print(f"| {name} | {rate:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
