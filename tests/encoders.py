"""Tiny randomly initialized encoders, written as model directories."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

SPECIAL_TOKENS = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]"]
TOY_TRAIN_FILE = Path(__file__).parents[1] / "data" / "toy.train"


def build_bert_weights(config, seed):
    """The tensors of a BERT checkpoint. NumPy alone makes them, so a test of vectors imports no PyTorch."""
    width, inner_width = config["hidden_size"], config["intermediate_size"]
    row_counts = {"word": config["vocab_size"], "position": config["max_position_embeddings"], "token_type": 2}
    rng = np.random.default_rng(seed)
    weights = {
        f"embeddings.{name}_embeddings.weight": rng.normal(0, 1 if name == "word" else 0.3, (row_count, width))
        for name, row_count in row_counts.items()
    }
    norm_names = ["embeddings.LayerNorm"]
    linear_shapes = {f"attention.{name}": (width, width) for name in ("self.query", "self.key", "self.value")} | {
        "attention.output.dense": (width, width),
        "intermediate.dense": (inner_width, width),
        "output.dense": (width, inner_width),
    }
    for prefix in (f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])):
        norm_names += [f"{prefix}.attention.output.LayerNorm", f"{prefix}.output.LayerNorm"]
        for name, shape in linear_shapes.items():
            weights[f"{prefix}.{name}.weight"] = rng.normal(0, 0.5 / shape[1] ** 0.5, shape)
            weights[f"{prefix}.{name}.bias"] = rng.normal(0, 0.02, shape[0])
    for name in norm_names:
        weights |= {f"{name}.weight": np.ones(width), f"{name}.bias": np.zeros(width)}
    return {f"bert.{name}": array.astype(np.float32) for name, array in weights.items()}


def write_tiny_encoder(directory, text=None, seed=0, **config):
    """Write an encoder whose tokens are the characters of `text`, by default the toy corpus. Returns `directory`.

    `config` overrides keys of config.json. With --lr=0.003, it learns the toy corpus in a few epochs.
    """
    text = TOY_TRAIN_FILE.read_text("utf-8") if text is None else text
    tokens = SPECIAL_TOKENS + sorted({char for char in text.lower() if not char.isspace()})
    config = {
        "model_type": "bert",
        "vocab_size": len(tokens),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_attention_heads": 2,
        "num_hidden_layers": 3,
        "max_position_embeddings": 64,
        "pad_token_id": 0,
    } | config
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "vocab.txt").write_bytes("".join(f"{token}\n" for token in tokens).encode())
    save_file(build_bert_weights(config, seed), directory / "model.safetensors")
    return directory
