"""The model file: a safetensors file of the weights and a JSON description (settings, vocabularies, normalizer).

The metadata entry `zhner` holds the format number and a checksum. In format 2 the description is a tensor of bytes,
since the header is limited to 100 MB, and the checksum covers it. In format 1 it is part of the metadata entry.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from zhner.annotation.schemes import TagSet
from zhner.config.settings import ARCHITECTURE_NAMES, MODEL_FILE, Settings
from zhner.text.chunking import ChunkingRules
from zhner.text.features import Encoder
from zhner.text.normalization import Normalizer, build_unseen_normalizer
from zhner.util.errors import ZhnerError

FORMAT = 2
METADATA_KEY = "zhner"
DESCRIPTION_TENSOR = "zhner.description"
# The settings by which a format-1 model is recognized as the classic preset, which reads raw text.
_CLASSIC_SETTINGS = {"segmenter": "jieba", "lr_schedule": "constant", "mask_transitions": False, "swap_rate": 0}


@dataclasses.dataclass(frozen=True)
class TrainedModel:
    settings: Settings
    encoder: Encoder
    tagset: TagSet
    chunking: ChunkingRules
    weights: dict[str, np.ndarray]
    network_config: str = ""  # Text that only the architecture reads: a feature template, or an encoder's JSON.
    normalizer: Normalizer = dataclasses.field(default_factory=Normalizer)

    def to_bytes(self) -> bytes:
        description = {
            "settings": self.settings.to_json(),
            "types": self.tagset.types,
            "chunking": self.chunking._asdict(),
            "vocabularies": self.encoder.vocabularies,
            "network_config": self.network_config,
            "normalizer": self.normalizer.to_json(),
        }
        tensors = {name: np.ascontiguousarray(array) for name, array in self.weights.items()}
        tensors[DESCRIPTION_TENSOR] = np.frombuffer(orjson.dumps(description), np.uint8)
        header = {"format": FORMAT, "crc32": _compute_checksum(tensors, FORMAT)}
        return safetensors.numpy.save(tensors, {METADATA_KEY: orjson.dumps(header).decode()})

    @classmethod
    def from_bytes(cls, data: bytes, source_name: object) -> TrainedModel:
        """`source_name` identifies the data in error messages."""
        with _report_damage(source_name):
            tensors = safetensors.numpy.load(data)
            metadata = orjson.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__")
            return _build_model(_parse_header(metadata, source_name), tensors)

    def check_tensors(self, expected_shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Raise ValueError unless the weights are float32 of these shapes. The kernels do not check bounds."""
        shapes = {name: array.shape for name, array in self.weights.items() if array.dtype == np.float32}
        for name in sorted(shapes.keys() | expected_shapes.keys()):
            if shapes.get(name) != expected_shapes.get(name):
                raise ValueError(f"tensor {name} has shape {shapes.get(name)}; expected {expected_shapes.get(name)}")


def _compute_checksum(tensors: Mapping[str, np.ndarray], format_number: int) -> int:
    checksum = 0
    for name, array in sorted(tensors.items()):
        if format_number > 1:
            checksum = zlib.crc32(orjson.dumps([name, array.dtype.name, array.shape]), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return checksum


@contextlib.contextmanager
def _report_damage(source_name: object) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ZhnerError(
            f"{source_name}: the file is truncated, damaged or not a model ({error}). Copy it again."
        ) from None


def _parse_header(metadata: Mapping[str, str] | None, source_name: object) -> dict[str, Any]:
    if not metadata or METADATA_KEY not in metadata:
        raise ZhnerError(f"{source_name}: this is not a zhner model. Give the directory that training wrote.")
    header = orjson.loads(metadata[METADATA_KEY])
    if header["format"] > FORMAT:
        raise ZhnerError(
            f"{source_name}: the model has format {header['format']}; this zhner reads up to {FORMAT}. Upgrade zhner."
        )
    return header


def _upgrade_description(header: Mapping[str, Any]) -> dict[str, Any]:
    """A format-1 header as a description, without a normalizer."""
    is_classic = all(header["settings"].get(name) == value for name, value in _CLASSIC_SETTINGS.items())
    settings = header["settings"] | {"normalization": "none" if is_classic else "unseen"}
    return {**header, "settings": settings, "chunking": header["cutting"], "network_config": header["template"]}


def _build_model(header: Mapping[str, Any], tensors: dict[str, np.ndarray]) -> TrainedModel:
    if header["crc32"] != _compute_checksum(tensors, header["format"]):
        raise ValueError("wrong checksum")
    is_format_1 = header["format"] == 1
    description = _upgrade_description(header) if is_format_1 else orjson.loads(tensors.pop(DESCRIPTION_TENSOR).data)
    if not all(np.isfinite(array).all() for array in tensors.values()):
        raise ValueError("some weights are not finite")
    settings, encoder = Settings.from_json(description["settings"]), Encoder(description["vocabularies"])
    if settings.arch not in ARCHITECTURE_NAMES:
        raise ValueError(f"unknown architecture {settings.arch}")
    if not is_format_1:
        normalizer = Normalizer.from_json(description["normalizer"])
    elif settings.normalization == "unseen":
        normalizer = build_unseen_normalizer(encoder.list_known_characters())
    else:
        normalizer = Normalizer()
    tagset, chunking = TagSet(description["types"], settings.tag_schema), ChunkingRules(**description["chunking"])
    return TrainedModel(settings, encoder, tagset, chunking, tensors, description["network_config"], normalizer)


def resolve_model_path(path: str | os.PathLike[str]) -> Path:
    """The model file itself, given it or its directory."""
    path = Path(path).expanduser()
    return path if os.path.isfile(path) else path / MODEL_FILE


def read_model(path: str | os.PathLike[str]) -> TrainedModel:
    file = resolve_model_path(path)
    try:
        file.open("rb").close()  # safetensors reports every failure to open as a missing file.
        # One mapping of one file, so a concurrent save cannot mix two models, and each tensor is copied only once.
        with _report_damage(file), safetensors.safe_open(file, "np") as reader:
            header = _parse_header(reader.metadata(), file)
            return _build_model(header, {name: reader.get_tensor(name) for name in reader.keys()})  # noqa: SIM118
    except (FileNotFoundError, NotADirectoryError):
        raise ZhnerError(
            f"no model at {file}. Train one with --train=True --ckpt_path={path} "
            "(add --train_file=YOURS or --dataset=peoples_daily), or point --ckpt_path at a trained model."
        ) from None
    except OSError as error:
        raise ZhnerError(f"{file}: cannot read the model ({error.strerror or error}).") from None
