"""A tagging command whose model needs no training, and predicts only the terms of a dictionary."""

import dataclasses

import numpy as np
import pytest
from models import build_random_model

TERMS = {"张三": "PER", "李四": "PER", "北京": "LOC", "中国工商银行": "ORG"}


@pytest.fixture(scope="session")
def model_flags(tmp_path_factory):
    directory, model = tmp_path_factory.mktemp("model"), build_random_model()
    weights = {name: np.zeros_like(tensor) for name, tensor in model.weights.items()}
    weights["logits_bias"][list(model.tagset.tags).index("O")] = 5
    (directory / "model.safetensors").write_bytes(dataclasses.replace(model, weights=weights).to_bytes())
    (directory / "terms.tsv").write_text("".join(f"{term}\t{each}\n" for term, each in TERMS.items()), "utf-8")
    return [f"--ckpt_path={directory}", f"--dictionary={directory / 'terms.tsv'}", "--force_dictionary"]


@pytest.fixture
def tag(cli, model_flags, tmp_path):
    """Write `content` to the file `name`, and tag that."""

    def run_tagging(content, *flags, name="input.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli(*model_flags, f"--input_file={name}", *flags)

    return run_tagging
