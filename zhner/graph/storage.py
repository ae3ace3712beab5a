"""Checkpoints and TensorBoard events as bytes.

TensorFlow writes them to its in-memory file system, and Python does the disk I/O: TensorFlow reads a
path as a glob, so it cannot restore from one with brackets, and it does not report a failed event write.
"""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping

from zhner.graph import tf, v1


@contextlib.contextmanager
def _create_memory_prefix() -> Iterator[str]:
    directory = f"ram://{uuid.uuid4().hex}"
    tf.io.gfile.makedirs(directory)
    try:
        yield f"{directory}/saved"
    finally:
        tf.io.gfile.rmtree(directory)


def _read_file(path: str) -> bytes:
    with tf.io.gfile.GFile(path, "rb") as file:
        return file.read()


def serialize_checkpoint(saver: v1.train.Saver, session: v1.Session) -> dict[str, bytes]:
    """The files of a Saver checkpoint, by their suffixes."""
    with _create_memory_prefix() as prefix:
        saver.save(session, prefix, write_meta_graph=False, write_state=False)
        return {suffix: _read_file(prefix + suffix) for suffix in (".index", ".data-00000-of-00001")}


def restore_checkpoint(saver: v1.train.Saver, session: v1.Session, files: Mapping[str, bytes]) -> None:
    with _create_memory_prefix() as prefix:
        for suffix, data in files.items():
            with tf.io.gfile.GFile(prefix + suffix, "wb") as file:
                file.write(data)
        saver.restore(session, prefix)


def serialize_events(points: Iterable[tuple[int, str, float]]) -> bytes:
    """Records for an event file, from (step, name, value)."""
    with _create_memory_prefix() as path:
        with tf.io.TFRecordWriter(path) as writer:
            for step, name, value in points:
                summary = v1.Summary(value=[v1.Summary.Value(tag=name, simple_value=value)])
                writer.write(v1.Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())
        return _read_file(path)
