"""Keeping the garbage collector away from the objects that exist once a command has started."""

from __future__ import annotations

import atexit
import gc
import sys


def freeze_heap() -> None:
    """Exclude all present objects, most of them numba's, from later collections. The one at exit is then fast too."""
    gc.freeze()
    if "torch" in sys.modules:  # Its extension modules print a report of every object that outlives them.
        atexit.register(gc.unfreeze)
