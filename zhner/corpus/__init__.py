"""Whole corpora: public datasets, audits and splits."""
