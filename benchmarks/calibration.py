"""How often a model's entities are correct, by their score.

python benchmarks/calibration.py MODEL_DIRECTORY LABELLED_FILE
"""

from __future__ import annotations

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import zhner  # noqa: E402
from zhner.evaluation.evaluator import evaluate_tagger  # noqa: E402
from zhner.formats import read_corpus  # noqa: E402

EDGES = (0, 0.5, 0.7, 0.9, 0.99, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("labelled", type=Path)
    options = parser.parse_args()
    result = evaluate_tagger(zhner.load(options.model, scores=True), read_corpus(options.labelled).sentences)
    scores, is_correct = np.array(
        [
            (entity["score"], span in sentence.spans)
            for sentence, entities, spans in zip(result.sentences, result.entities, result.spans, strict=True)
            for entity, span in zip(entities, spans, strict=True)
        ]
    ).T
    bins, total_error = np.digitize(scores, EDGES[1:-1]), 0.0
    print("| score | entities | mean score | share correct |\n| --- | --- | --- | --- |")
    for bin_index, (low, high) in enumerate(itertools.pairwise(EDGES)):
        if (in_bin := bins == bin_index).any():
            means = f"{scores[in_bin].mean():.3f} | {is_correct[in_bin].mean():.3f}"
            print(f"| {low} to {high} | {in_bin.sum():,} | {means} |")
            total_error += abs((scores - is_correct)[in_bin].sum())
    print(f"\nExpected calibration error: {total_error / len(scores):.3f}")


if __name__ == "__main__":
    main()
