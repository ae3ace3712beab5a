"""An ordered map over threads, with a bounded amount of work in flight."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_CHARS = 32_768  # Work for one call: large enough to hide Python's overhead, small enough to stay in cache.
CGROUP_MEMBERSHIPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def count_cores() -> int:
    """The cores that this process may use, limited by its container's CPU quota."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([core_count, *map(math.ceil, _iterate_cpu_quotas())])


def _iterate_cpu_quotas() -> Iterator[float]:
    """The quota in cores of the process's cgroup and of each ancestor that has one, in cgroup v1 or v2."""
    try:
        memberships = [line.split(":", 2) for line in os.fsdecode(CGROUP_MEMBERSHIPS.read_bytes()).splitlines()]
    except OSError:  # Not Linux.
        return
    for _, controllers, path in memberships:
        if not controllers:
            mount, names = CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        cgroup = Path(path.lstrip("/"))
        for directory in (cgroup, *cgroup.parents):  # A container may have its own cgroup mounted as the root.
            try:
                quota, period = map(int, " ".join((mount / directory / name).read_text() for name in names).split())
            except (OSError, ValueError):  # No such cgroup, or the quota is "max".
                continue
            if quota > 0:
                yield quota / period


def batch_by_size(
    items: Iterable[Item], get_size: Callable[[Item], int], max_chars: int = BATCH_CHARS
) -> Iterator[list[Item]]:
    """Consecutive runs of about `max_chars` characters. If `items` raises, the partial batch is yielded first."""
    batch: list[Item] = []
    total = 0
    try:
        for item in items:
            total += get_size(item) + 4
            batch.append(item)
            if total >= max_chars:
                yield batch
                batch, total = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item | None], threads: int, get_size: Callable[[Item], int]
) -> Iterator[Result]:
    """function(item) for each item, in order. `items` is iterated on the calling thread.

    A None item means that the next item may block, so all pending results are yielded first,
    as they are when `items` raises.
    """
    if threads == 1:
        yield from (function(item) for item in items if item is not None)
        return
    pending: deque[tuple[Future[Result], int]] = deque()
    source, pending_chars = iter(items), 0
    pool = ThreadPoolExecutor(threads, "zhner")
    try:
        while True:
            try:
                item = next(source)
            except Exception as error:
                yield from (future.result() for future, _ in pending)
                if isinstance(error, StopIteration):
                    return
                raise
            if item is not None:
                pending.append((pool.submit(function, item), max(get_size(item), BATCH_CHARS // 2)))
                pending_chars += pending[-1][1]
            while pending and (item is None or pending_chars > 3 * threads * BATCH_CHARS or pending[0][0].done()):
                future, char_count = pending.popleft()
                pending_chars -= char_count
                yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
