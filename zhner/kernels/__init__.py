"""numba kernels, shared by the fused training backend and the tagger.

Dimension letters: B sentences, T steps, N characters, D input width, H LSTM width, K tags.
Kernels that tag avoid NumPy's reductions: loading one from the cache would import a third of numba, and SciPy.
"""
