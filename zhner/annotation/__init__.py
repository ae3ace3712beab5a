"""Spans, tags and tag schemes."""
