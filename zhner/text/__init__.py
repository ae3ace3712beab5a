"""Text processing shared by training and tagging."""
