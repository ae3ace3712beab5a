"""The layout of the loss and F1 charts. templates/chart.html renders it as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from zhner.training.job import Epoch

PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM = 66, 502, 22, 176  # In a view box of 520 by 216.
MIN_LOSS = 0.001  # A logarithmic axis has no zero.

Curves = dict[str, list[tuple[int, float]]]  # The epoch numbers and values of each split.


class Axis(NamedTuple):
    """Maps the values `minimum` to `maximum` onto the coordinates `start` to `end`."""

    label: str
    ticks: Sequence[float]
    minimum: float
    maximum: float
    start: float = PLOT_BOTTOM
    end: float = PLOT_TOP
    scale: Callable[[float], float] = float

    def get_coordinate(self, value: float) -> float:
        low, high = self.scale(self.minimum), self.scale(self.maximum)
        fraction = (self.scale(max(value, self.minimum)) - low) / (high - low)
        return round(self.start + (self.end - self.start) * fraction, 1)


class Chart(NamedTuple):
    title: str
    x_axis: Axis
    y_axis: Axis
    curves: Curves


def _select_tick_step(extent: float) -> int:
    """The least of 1, 2, 5, 10, 20, ... that covers `extent` in six steps."""
    return next(step for power in range(10) for digit in (1, 2, 5) if 6 * (step := digit * 10**power) >= extent)


def _build_epoch_axis(first: int, last: int) -> Axis:
    step = _select_tick_step(last - first)
    return Axis("Epoch", sorted({first, *range(step, last + 1, step)}), first, last, PLOT_LEFT, PLOT_RIGHT)


def _build_f1_axis(values: Sequence[float]) -> Axis:
    step = _select_tick_step(max(values) - min(values))
    low = min(math.floor(min(values) / step) * step, 100 - step)
    high = max(math.ceil(max(values) / step) * step, low + step)
    return Axis("F1 (%)", range(low, high + 1, step), low, high)


def _build_loss_axis(values: Sequence[float]) -> Axis:
    low, high = (math.floor(math.log10(max(value, MIN_LOSS))) for value in (min(values), max(values)))
    ticks = [10.0**power for power in range(low, high + 2)]
    return Axis("Loss (log scale)", ticks, ticks[0], ticks[-1], scale=math.log10)


def _collect_curves(history: Sequence[Epoch], metric: str, splits: Sequence[str]) -> Curves:
    curves: Curves = {}
    for split in splits:
        for epoch in history:
            if (value := getattr(epoch, f"{split}_{metric}")) is not None and math.isfinite(value):
                curves.setdefault(split, []).append((epoch.number, value))
    return curves


def build_charts(history: Sequence[Epoch]) -> list[Chart]:
    """The charts that have data. A history of one epoch has none."""
    if len(history) < 2:
        return []
    x_axis, charts = _build_epoch_axis(history[0].number, history[-1].number), []
    for title, metric, splits, build_y_axis in (
        ("Loss by epoch, without dropout", "loss", ("train", "dev"), _build_loss_axis),
        ("F1 by epoch", "f1", ("dev", "test"), _build_f1_axis),
    ):
        if curves := _collect_curves(history, metric, splits):
            values = [value for points in curves.values() for _, value in points]
            charts.append(Chart(title, x_axis, build_y_axis(values), curves))
    return charts
