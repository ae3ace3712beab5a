"""The model file, the decoder, and a package for each architecture."""
