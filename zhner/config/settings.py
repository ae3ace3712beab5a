"""The flags that determine a trained model, as resolved. They are saved in the model file."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from zhner.config.flags import NETWORK, RECIPE, TRAINING_COMMANDS, declare_flag

MODEL_FILE = "model.safetensors"
ARCHITECTURE_NAMES = ("bilstm_crf", "bilstm_softmax", "crf", "bert")
DEFAULT_CHAR_DIM = 100
DEFAULT_ENCODER = "hf://google-bert/bert-base-chinese@8f23c25b06e129b6c986331a13d8d025a92cf0ea"
LEARNING_RATES = {"adam": 0.004, "sgd": 0.1, "adagrad": 0.1}
FILE_SETTINGS = ("emb_file", "lexicon", "template", "init_from", "encoder", "teacher")
_FOLD_COMMANDS = f"{TRAINING_COMMANDS} check"
_LEARNING_RATES_HELP = ", ".join(f"{rate} for {name}" for name, rate in LEARNING_RATES.items())


def _declare_width(default: int, help: str, **constraints: Any) -> Any:
    return declare_flag(default, int, NETWORK, help, maximum=2048, **constraints)


def _declare_rate(default: float, help: str, maximum: float = 0.99, **constraints: Any) -> Any:
    return declare_flag(default, float, RECIPE, help, maximum=maximum, **constraints)


def _declare_count(default: int, help: str, **constraints: Any) -> Any:
    return declare_flag(default, int, RECIPE, help, **constraints)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Field names are keys in saved files. The values as the user gave them are a `Config`."""

    arch: str = declare_flag(
        "bilstm_crf",
        str,
        NETWORK,
        "the architecture; check --folds defaults to crf",
        "train tune check",
        choices=ARCHITECTURE_NAMES,
    )
    char_dim: int = _declare_width(
        DEFAULT_CHAR_DIM,
        f"width of the character embedding: {DEFAULT_CHAR_DIM}, or that of emb_file",
        minimum=1,
        automatic=True,
    )
    seg_dim: int = _declare_width(20, "width of the word-boundary embedding; 0 disables it")
    pos_dim: int = _declare_width(0, "width of the part-of-speech embedding")
    dict_dim: int = _declare_width(0, "width of each of the nine embeddings of jieba's dictionary words")
    bigram_dim: int = _declare_width(0, "width of each of the two character-bigram embeddings")
    lexicon_dim: int = _declare_width(16, "width of each of the three embeddings of lexicon terms")
    lstm_dim: int = _declare_width(100, "units in each direction of the LSTM", minimum=1)
    segmenter: str = declare_flag("rjieba", str, NETWORK, "the word segmenter", choices=("rjieba", "jieba"))
    tag_schema: str = declare_flag("iobes", str, NETWORK, "the model's tag scheme", choices=("iobes", "iob"))
    normalization: str = declare_flag(
        "full",
        str,
        NETWORK,
        "which text is normalized; unseen keeps the characters that the training text has as written",
        choices=("full", "unseen", "none"),
    )
    lower: bool = declare_flag(True, bool, NETWORK, "look up letters in lower case")
    zeros: bool = declare_flag(False, bool, NETWORK, "look up every digit as 0")
    emb_file: str | None = declare_flag(
        None, str, NETWORK, "character vectors: a file, a model directory or hf://ORG/NAME[@REVISION]"
    )
    pre_emb: bool = declare_flag(False, bool, NETWORK, "False ignores emb_file; True requires it", automatic=True)
    lexicon: str | None = declare_flag(None, str, NETWORK, "a list of terms and their types, used as a feature")
    template: str | None = declare_flag(None, str, NETWORK, "a CRF++ feature template for arch=crf", "train compare")
    encoder: str | None = declare_flag(
        None,
        str,
        NETWORK,
        "the encoder of arch=bert: a model directory or hf://ORG/NAME[@REVISION]; by default bert-base-chinese",
        "train",
    )
    init_from: str | None = declare_flag(None, str, NETWORK, "a trained model to start from", "train tune")
    drop_old_types: bool = declare_flag(
        False, bool, NETWORK, "remove the types of init_from that the new data lacks", "train tune"
    )
    teacher: str | None = declare_flag(None, str, NETWORK, "a trained model that labels more training text", "train")
    train_teacher: bool = declare_flag(
        False, bool, NETWORK, "first fine-tune the encoder in CKPT/teacher, and use it as the teacher", "train"
    )

    max_epoch: int = _declare_count(
        24, "passes over the data; by default more for less data", commands=_FOLD_COMMANDS, minimum=1, automatic=True
    )
    min_epoch: int = _declare_count(
        24,
        "passes over the labelled text that max_epoch defaults to: 24, or 20 for a large corpus",
        minimum=1,
        automatic=True,
    )
    patience: int = _declare_count(
        0, "stop after this many epochs without a better dev F1 or loss; 0 never stops early"
    )
    batch_size: int = _declare_count(20, "sentences per step", minimum=1, maximum=4096)
    optimizer: str = declare_flag("adam", str, RECIPE, "the update rule", choices=tuple(LEARNING_RATES))
    lr: float = declare_flag(
        LEARNING_RATES["adam"],
        float,
        RECIPE,
        f"peak learning rate; by default {_LEARNING_RATES_HELP}",
        minimum=1e-12,
        automatic=True,
    )
    lr_schedule: str = declare_flag(
        "linear", str, RECIPE, "linear warms up, then decays", choices=("linear", "constant")
    )
    clip: float = declare_flag(5.0, float, RECIPE, "limit on each element of a gradient", minimum=1e-12)
    dropout: float = _declare_rate(
        0.5, "dropout rate of the concatenated embedding: 0.5, less for a large or repetitive corpus", automatic=True
    )
    output_dropout: float = _declare_rate(0.25, "dropout rate of the LSTM's output: up to 0.25", automatic=True)
    swap_rate: float = _declare_rate(
        0.1, "share of sentences with their mentions swapped: up to 0.1, or 0.25 with a teacher", 1, automatic=True
    )
    unknown_rate: float = _declare_rate(
        0.3, "probability that a character seen once is masked: up to 0.3", automatic=True
    )
    feature_dropout: float = _declare_rate(
        0.08, "probability that each feature of a character is masked: up to 0.08", automatic=True
    )
    word_dropout: float = _declare_rate(0.0, "probability that all the characters of a word are masked")
    average_epochs: float = declare_flag(
        2.0, float, RECIPE, "save weights averaged over about this many epochs; 0 disables averaging"
    )
    weight_decay: float = _declare_rate(
        0.05, "each step decays the kernels by this times the learning rate: up to 0.05", automatic=True
    )
    mask_transitions: bool = declare_flag(True, bool, RECIPE, "exclude illegal tag sequences from the loss too")
    redraw_batches: bool = declare_flag(True, bool, RECIPE, "group sentences into new batches each epoch")
    lazy_updates: bool = declare_flag(True, bool, RECIPE, "Adam updates only the embedding rows that a batch uses")
    vector_lr: float = _declare_rate(0.2, "learning rate of pre-trained vectors, as a share of lr", 1)
    teacher_chars: int = _declare_count(
        2_000_000, "the most characters that the teacher labels", commands="train", minimum=1, automatic=True
    )
    seed: int = _declare_count(1, "the same seed gives the same model", commands=_FOLD_COMMANDS, maximum=2**31 - 1)

    def get_width(self, feature_name: str) -> int:
        """The width of a feature's embedding; 0 when the feature is disabled."""
        return 0 if feature_name == "lexicon" and not self.lexicon else getattr(self, f"{feature_name}_dim")

    def to_json(self) -> dict[str, Any]:
        """Paths are reduced to their base names, so that a shared model does not disclose local directories."""
        values = dataclasses.asdict(self)
        for key in FILE_SETTINGS:
            if values[key] and not values[key].startswith("hf://"):
                values[key] = os.path.basename(os.path.abspath(values[key])).encode(errors="replace").decode()
        return values

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Settings:
        """Keys that are not settings are ignored. A missing or null setting takes its field's default."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: values[name] for name in names if values.get(name) is not None})
