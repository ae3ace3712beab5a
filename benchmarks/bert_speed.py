"""The CPU tagging rate, F1 and peak memory of an arch=bert model, against plain float32 PyTorch.

    python benchmarks/bert_speed.py MODEL_DIRECTORY LABELLED_FILE [--threads=2] [--sentences=1500]

The baselines run the same weights through transformers in float32, in padded batches of 32 sentences:
in the file's order, and sorted by length. All three decode in the same way.
"""

import argparse
import os
import resource
import sys
import time
from collections.abc import Sequence
from pathlib import Path

os.environ["CUDA_VISIBLE_DEVICES"] = ""
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import torch

from zhner.annotation.spans import Sentence, Span
from zhner.evaluation.evaluator import evaluate_tagger
from zhner.formats import read_corpus
from zhner.inference.tagger import Tagger, load
from zhner.modeling.bert.classifier import load_classifier
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text

BASELINE_BATCH_SIZE = 32


class BaselineNetwork:
    def __init__(self, model: TrainedModel, is_sorted: bool) -> None:
        self.model, self.classifier, self.is_sorted = model, load_classifier(model), is_sorted

    def score_characters(self, text: Text) -> np.ndarray:
        char_ids = self.model.encoder.encode(text)[0]
        starts = np.cumsum(text.lengths + 1) - text.lengths - 1
        lengths = np.minimum(text.lengths, self.classifier.max_length)
        order = np.argsort(lengths) if self.is_sorted else np.arange(len(lengths))
        scores = np.zeros((len(char_ids), len(self.model.tagset)), np.float32)
        for first in range(0, len(order), BASELINE_BATCH_SIZE):
            rows = [slice(starts[i], starts[i] + lengths[i]) for i in order[first : first + BASELINE_BATCH_SIZE]]
            with torch.inference_mode():
                batch_scores = self.classifier([char_ids[row] for row in rows]).numpy()
            for row, sentence_scores in zip(rows, batch_scores, strict=True):
                scores[row] = sentence_scores[: row.stop - row.start]
        return scores


def measure_tagger(name: str, tagger: Tagger, sentences: Sequence[Sentence]) -> tuple[float, set[tuple[int, Span]]]:
    """Print the figures. Returns the rate in characters a second, and the set of predicted spans."""
    tagger.tag(sentences[0].text)
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    evaluation = evaluate_tagger(tagger, sentences)
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    rate = sum(len(sentence.text) for sentence in sentences) / seconds
    f1 = evaluation.scores.overall.f1
    print(f"{name:26} {rate:7,.0f} characters/s  {cpu_seconds:7.1f} CPU seconds  F1 {f1:.2f}", flush=True)
    return rate, {(index, span) for index, spans in enumerate(evaluation.spans) for span in spans}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_directory")
    parser.add_argument("labelled_file")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--sentences", type=int, default=1500)
    arguments = parser.parse_args()
    sentences = read_corpus(arguments.labelled_file).sentences[: arguments.sentences]
    tagger = load(arguments.model_directory, threads=arguments.threads)
    rate, spans = measure_tagger("zhner", tagger, sentences)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB", flush=True)
    tagger.threads = 1  # One caller, whose batches use PyTorch's threads.
    torch.set_num_threads(arguments.threads)
    for name, is_sorted in {"float32, sorted by length": True, "float32, in file order": False}.items():
        tagger._pipeline._network = BaselineNetwork(tagger.model, is_sorted)
        baseline_rate, baseline_spans = measure_tagger(name, tagger, sentences)
        print(
            f"  zhner is {rate / baseline_rate:.2f} times as fast, and finds {len(spans & baseline_spans):,} of these "
            f"{len(baseline_spans):,} entities and {len(spans - baseline_spans):,} others",
            flush=True,
        )


if __name__ == "__main__":
    main()
