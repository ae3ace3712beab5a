"""Flag declarations, presets and config files."""
