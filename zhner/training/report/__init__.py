"""The HTML report. `analysis` computes its numbers, `charts` lays out its curves, and `page` renders templates/."""

from zhner.training.report.page import render_report

__all__ = ["render_report"]
