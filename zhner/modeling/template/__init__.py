"""The feature-template CRF: its syntax, its features, training and tagging."""
