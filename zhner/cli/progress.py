"""A progress bar over the bytes of a streamed input."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def show_read_progress(
    description: str, total_bytes: int | None, is_enabled: bool = True
) -> Iterator[Callable[[int], object] | None]:
    """Yields the callback for each read, or None if standard error is not a terminal."""
    if not (is_enabled and sys.stderr.isatty()):
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total_bytes, desc=description, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update
