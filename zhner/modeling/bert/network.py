"""A fine-tuned encoder, prepared for tagging."""

from __future__ import annotations

import threading

import numpy as np
import torch

from zhner.modeling.bert.batching import bucket_by_length
from zhner.modeling.bert.classifier import TokenClassifier, load_classifier
from zhner.modeling.bert.quantization import is_quantization_supported, quantize_linear_layers
from zhner.modeling.bert.tokens import split_sequence
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text
from zhner.util.errors import ZhnerError

# (max_tokens, max_padding) of a batch. A CPU is limited by arithmetic, and a GPU by the number of calls.
BATCH_LIMITS = {"cpu": (1536, 0.0), "cuda": (16384, 0.4)}


def select_device(device: str) -> str:
    """PyTorch's name for the value of --device."""
    if device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if device == "gpu":
        raise ZhnerError("--device=gpu, but PyTorch finds no GPU. Install a CUDA build of torch, or use --device=cpu.")
    return "cpu"


def prepare_for_tagging(classifier: TokenClassifier, device: str) -> TokenClassifier:
    """Changes `classifier` in place: int8 on an x86 CPU, and float32 elsewhere."""
    if device == "cpu" and is_quantization_supported():
        quantize_linear_layers(classifier.encoder)
    return classifier.to(device).eval()


class BertNetwork:
    """Batches run one at a time, since each uses all `threads`."""

    is_multithreaded = True

    def __init__(self, model: TrainedModel, threads: int = 1, device: str = "auto") -> None:
        torch.set_num_threads(threads)
        self._device = select_device(device)
        self._classifier = prepare_for_tagging(load_classifier(model), self._device)
        self._encoder, self._tag_count = model.encoder, len(model.tagset)
        self._threads, self._lock = threads, threading.Lock()

    def score_characters(self, text: Text) -> np.ndarray:
        """`[N, K]`: each tag's score at each character. Separator rows are zero."""
        char_ids, lengths = self._encoder.encode(text)[0], text.lengths.tolist()
        offsets = (np.cumsum(text.lengths + 1) - text.lengths - 1).tolist()
        windows = [
            [offset + position for position in window]
            for offset, length in zip(offsets, lengths, strict=True)
            for window in split_sequence(length, self._classifier.max_length)
        ]
        sequences = [char_ids[start:end] for start, end, _, _ in windows]
        scores = np.zeros((len(char_ids), self._tag_count), np.float32)
        for batch in bucket_by_length(range(len(windows)), list(map(len, sequences)), *BATCH_LIMITS[self._device]):
            with self._lock, torch.inference_mode():
                torch.set_num_threads(self._threads)
                batch_scores = self._classifier([sequences[index] for index in batch]).cpu().numpy()
            for index, row in zip(batch, batch_scores, strict=True):
                start, _, output_start, output_end = windows[index]
                scores[output_start:output_end] = row[output_start - start : output_end - start]
        return scores
