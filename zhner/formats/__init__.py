"""Corpus files to sentences and back. readers.py and writers.py list the formats."""

from zhner.formats.corpora import Corpus, read_corpora, read_corpus, read_records
from zhner.formats.readers import READERS
from zhner.formats.writers import WRITERS, Writer, get_writer, sentence_to_record, write_chunks

__all__ = [
    "READERS",
    "WRITERS",
    "Corpus",
    "Writer",
    "get_writer",
    "read_corpora",
    "read_corpus",
    "read_records",
    "sentence_to_record",
    "write_chunks",
]
