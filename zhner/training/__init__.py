"""Training runs: their inputs, their directory, their trainers and their results."""
