"""The files of a pre-trained BERT-style model, in a directory or on the hub. No code in them is run."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zhner.util import hub
from zhner.util.errors import ZhnerError

CONFIG_FILE = "config.json"
# Each in order of preference.
VOCABULARY_FILES = ("vocab.txt", "tokenizer.json")
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_PARSE_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class PretrainedModel:
    """`source` is a directory or `hf://ORG/NAME[@REVISION]`, and `flag` identifies it in error messages.

    The constructor checks `source` without reading a file or using the network.
    """

    def __init__(self, source: str, flag: str) -> None:
        self.source, self._flag = source, flag
        self._directory = None if source.startswith(hub.PREFIX) else Path(os.path.expanduser(source))
        if self._directory is None:
            try:
                hub.parse_source(source)
            except ZhnerError as error:
                raise ZhnerError(f"--{flag}={error}") from None
        elif not os.path.isdir(self._directory):
            raise ZhnerError(
                f"--{flag}={source} is not a directory. Give a model directory or {hub.PREFIX}ORG/NAME[@REVISION]."
            )
        else:
            self.resolve_file(VOCABULARY_FILES)
            self.resolve_file(WEIGHT_FILES)

    def find_local_file(self, filenames: Sequence[str]) -> Path | None:
        """The first of `filenames` that can be read without a download."""
        if self._directory is None:
            return hub.find_cached_file(self.source, filenames)
        return next((self._directory / name for name in filenames if os.path.isfile(self._directory / name)), None)

    def resolve_file(self, filenames: Sequence[str]) -> Path:
        """The first of `filenames` that the model has, downloaded if necessary."""
        try:
            path = self.find_local_file(filenames) if self._directory else hub.fetch_file(self.source, filenames)
        except hub.DownloadError as error:
            alternative = ", or --pre_emb=False to train without vectors" if self._flag == "emb_file" else ""
            raise ZhnerError(
                f"{error}\nWith a copy of the model's files, pass --{self._flag}=DIRECTORY{alternative}."
            ) from None
        if path is None:
            raise ZhnerError(
                f"{self.source} has no {' or '.join(filenames)}. --{self._flag} needs a complete BERT-style model."
            )
        return path

    def read_config(self) -> dict[str, Any]:
        path = self.resolve_file([CONFIG_FILE])
        try:
            return {**json.loads(path.read_bytes())}
        except _PARSE_ERRORS as error:
            raise _build_parse_error(path, "configuration", error) from None

    def read_vocabulary(self) -> dict[str, int]:
        """Each token with its first row in the embedding table."""
        path = self.resolve_file(VOCABULARY_FILES)
        token_ids: dict[str, int] = {}
        try:
            text = path.read_text(encoding="utf-8-sig")
            # Not splitlines(): U+2028 is a token of bert-base-chinese, and every later id would shift.
            pairs = _parse_tokenizer(path, text) if path.suffix == ".json" else enumerate(text.split("\n"))
            for token_id, token in pairs:
                if not (isinstance(token, str) and isinstance(token_id, int) and token_id >= 0):
                    raise ValueError(f"{token!r} has id {token_id!r}")
                token_ids.setdefault(token, token_id)
        except _PARSE_ERRORS as error:
            raise _build_parse_error(path, "vocabulary", error) from None
        return token_ids

    def read_tensors(self, is_selected: Callable[[str], bool]) -> dict[str, np.ndarray]:
        """The tensors whose names are selected, as float32. A shard that holds none of them is not fetched."""
        path = self.resolve_file(WEIGHT_FILES)
        paths = [path]
        if path.suffix == ".json":
            paths = [self.resolve_file([filename]) for filename in _list_shards(path, is_selected)]
        tensors = {}
        for path in paths:
            read_file = _read_safetensors if path.suffix == ".safetensors" else _read_bin_file
            for name, tensor in read_file(path, is_selected).items():
                if not np.isfinite(tensor).all():
                    raise ZhnerError(f"{path}: tensor {name} has values that are not finite. Use another model.")
                tensors[name] = tensor
        return tensors

    def check_token_ids(self, token_ids: dict[str, int], row_count: int) -> None:
        for token, token_id in token_ids.items():
            if token_id >= row_count:
                raise ZhnerError(
                    f"{self.source}: {token!r} has id {token_id}, but the embedding table has {row_count} rows. "
                    "Take the vocabulary and the weights from the same model."
                )


def _build_parse_error(path: Path, content: str, error: Exception) -> ZhnerError:
    return ZhnerError(f"{path}: not a readable {content} ({type(error).__name__}: {error}). Copy or download it again.")


def _parse_tokenizer(path: Path, text: str) -> list[tuple[int, str]]:
    """The (id, token) pairs of a tokenizer.json."""
    tokenizer = json.loads(text)
    if (tokenizer.get("decoder") or {}).get("type") == "ByteLevel":
        raise ZhnerError(f"{path}: this model's tokens are bytes, not characters. Use a BERT-style model.")
    vocabulary = tokenizer["model"]["vocab"]
    if isinstance(vocabulary, list):  # Unigram: [token, score], in order of id.
        return [(token_id, token) for token_id, (token, _) in enumerate(vocabulary)]
    return [(token_id, token) for token, token_id in vocabulary.items()]


def _list_shards(index_path: Path, is_selected: Callable[[str], bool]) -> list[str]:
    try:
        weight_map = json.loads(index_path.read_bytes())["weight_map"]
        filenames = sorted({filename for name, filename in weight_map.items() if is_selected(name)})
        for filename in filenames:
            if Path(filename).name != filename:
                raise ValueError(f"shard {filename!r} is outside the model's directory")
    except _PARSE_ERRORS as error:
        raise _build_parse_error(index_path, "shard index", error) from None
    return filenames


def _read_safetensors(path: Path, is_selected: Callable[[str], bool]) -> dict[str, np.ndarray]:
    import ml_dtypes  # noqa: F401  (registers the bfloat16 type with NumPy)
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as file:
            return {name: np.asarray(file.get_tensor(name), np.float32) for name in filter(is_selected, file.keys())}
    except (SafetensorError, *_PARSE_ERRORS) as error:
        raise _build_parse_error(path, "safetensors file", error) from None


def _read_bin_file(path: Path, is_selected: Callable[[str], bool]) -> dict[str, np.ndarray]:
    from zhner.vectors.torch_file import read_torch_file

    try:
        return read_torch_file(path, is_selected)
    except Exception as error:  # The unpickler and the archive reader raise many types.
        raise _build_parse_error(path, "PyTorch file of plain tensors", error) from None
