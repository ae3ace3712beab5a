"""Writing and reading small corpus files in tests."""

import json

from zhner.config.options import Options
from zhner.formats import read_corpora


def write_file(path, *lines):
    """Each line is a string, or a value to write as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines).encode())
    return path


def read_paths(*paths, purpose="convert", **options):
    return read_corpora(list(map(str, paths)), Options(**options), purpose)


def read_lines(directory, *lines, **options):
    """Write `lines` to the file `f`, and read it."""
    return read_paths(write_file(directory / "f", *lines), **options)


def list_content(corpus):
    return [(sentence.text, sentence.spans) for sentence in corpus.sentences]
