"""Scoring a tagger on labelled sentences."""
