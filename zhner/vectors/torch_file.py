"""The tensors of a file that `torch.save` wrote. Its pickle can construct only dictionaries and tensor records.

`torch.load(weights_only=True)` refuses the format of PyTorch 1.5 and earlier, which many Chinese encoders have.
That format is five pickles and then each storage with its length. The later format is a zip archive.
"""

from __future__ import annotations

import collections
import math
import pickle
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

_STORAGE_DTYPES = {
    "DoubleStorage": np.float64,
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}
_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C


class _TensorRecord(NamedTuple):
    """The offset and the strides count elements."""

    storage_key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _RestrictedUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.storage_dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGE_DTYPES:
            return name
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _TensorRecord(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise ValueError(f"its pickle refers to {module}.{name}, which is not a tensor and could run code")

    def persistent_load(self, persistent_id: Any) -> str:
        _, storage_type, storage_key, *_ = persistent_id
        self.storage_dtypes[storage_key] = np.dtype(_STORAGE_DTYPES[storage_type])
        return storage_key


def _build_tensor(record: _TensorRecord, data: bytes, dtype: np.dtype) -> np.ndarray:
    if math.prod(record.shape) * dtype.itemsize > len(data):
        raise ValueError(f"a tensor of shape {record.shape} is larger than its storage")
    strides = [stride * dtype.itemsize for stride in record.strides]
    view = np.ndarray(record.shape, dtype, data, record.offset * dtype.itemsize, strides)  # NumPy checks the bounds.
    return view.astype(np.float32, order="C")


def _load_records(
    file: IO[bytes], is_selected: Callable[[str], bool]
) -> tuple[dict[str, _TensorRecord], Mapping[str, np.dtype]]:
    unpickler = _RestrictedUnpickler(file)
    records = {name: record for name, record in unpickler.load().items() if is_selected(name)}
    return records, unpickler.storage_dtypes


def _read_archive(file: IO[bytes], is_selected: Callable[[str], bool]) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        directory = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{directory}/data.pkl") as pickle_file:
            records, dtypes = _load_records(pickle_file, is_selected)
        return {
            name: _build_tensor(
                record, archive.read(f"{directory}/data/{record.storage_key}"), dtypes[record.storage_key]
            )
            for name, record in records.items()
        }


def _read_legacy_file(file: IO[bytes], is_selected: Callable[[str], bool]) -> dict[str, np.ndarray]:
    magic_number, _, _ = (_RestrictedUnpickler(file).load() for _ in range(3))
    if magic_number != _LEGACY_MAGIC_NUMBER:
        raise ValueError("torch.save did not write it")
    records, dtypes = _load_records(file, is_selected)
    tensors = {}
    for key in _RestrictedUnpickler(file).load():
        data = file.read(int.from_bytes(file.read(8), "little") * dtypes[key].itemsize)
        for name, record in records.items():
            if record.storage_key == key:
                tensors[name] = _build_tensor(record, data, dtypes[key])
    return tensors


def read_torch_file(path: Path, is_selected: Callable[[str], bool]) -> dict[str, np.ndarray]:
    """The tensors whose names are selected, as float32. A damaged file can raise any of pickle's many errors."""
    with path.open("rb") as file:
        is_archive = file.peek(4).startswith(b"PK\x03\x04")
        return (_read_archive if is_archive else _read_legacy_file)(file, is_selected)
