"""Errors, files and threads. Nothing here is specific to entities."""
