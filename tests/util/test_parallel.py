"""The default thread count, batching, and the ordered map."""

import itertools
import os
import threading

import pytest

from zhner.util import parallel
from zhner.util.parallel import BATCH_CHARS, batch_by_size, count_cores, map_in_order

V1_PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}
CGROUPS = {  # /proc/self/cgroup, the files under /sys/fs/cgroup, and the expected count on 16 cores.
    "not linux": (None, {}, 16),
    "v2 unlimited": ("0::/\n", {"cpu.max": "max 100000\n"}, 16),
    "v2 container": ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
    "v2 fraction": ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
    "v2 above the cores": ("0::/\n", {"cpu.max": "6400000 100000\n"}, 16),
    "v2 ancestor": ("0::/pod/a:b\n", {"pod/cpu.max": "250000 100000\n", "pod/a:b/cpu.max": "800000 100000\n"}, 3),
    "v1 container": ("5:cpuset:/\n4:cpu,cpuacct:/docker/1\n", V1_PERIOD | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
    "v1 unlimited": ("1:cpu:/\n0::/\n", V1_PERIOD | {"cpu/cpu.cfs_quota_us": "-1\n"}, 16),
}


@pytest.mark.parametrize("case", CGROUPS)
def test_the_core_count_respects_the_cpu_quota(tmp_path, monkeypatch, case):
    memberships, files, expected = CGROUPS[case]
    for name, text in (files | ({"memberships": memberships} if memberships else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(parallel, "CGROUP_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(parallel, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    assert count_cores() == expected


def iterate_then_raise(items):
    yield from items
    raise OSError("read error")


def test_a_partial_batch_is_yielded_before_an_input_error():
    batches = batch_by_size(iterate_then_raise(["a" * 6, "b" * 6, "c"]), len, 20)
    assert [next(batches), next(batches)] == [["a" * 6, "b" * 6], ["c"]]
    with pytest.raises(OSError, match="read error"):
        next(batches)


def test_results_keep_their_order_when_a_later_item_finishes_first():
    second_is_done = threading.Event()

    def convert(item):
        if item == "b":
            second_is_done.set()
        assert second_is_done.wait(60)
        return item.upper()

    assert list(map_in_order(convert, "ab", 2, len)) == ["A", "B"]


@pytest.mark.parametrize("threads", [1, 3])
def test_pending_results_are_yielded_before_an_input_error(threads):
    results = map_in_order(str.upper, iterate_then_raise(["a", None, "b"]), threads, len)
    assert [next(results), next(results)] == ["A", "B"]
    with pytest.raises(OSError, match="read error"):
        next(results)


def test_the_read_ahead_is_bounded():
    counter = itertools.count()
    assert next(map_in_order(abs, counter, 2, lambda _: BATCH_CHARS)) == 0
    assert next(counter) <= 7
