"""The BiLSTM architectures at tagging time."""
