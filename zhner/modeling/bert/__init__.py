"""A fine-tuned BERT-style encoder with a linear layer, on PyTorch and transformers."""
