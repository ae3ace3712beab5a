"""A trained network for other runtimes: ids `[B, T, F]` and lengths `[B]` in, tag ids `[B, T]` out, all int32.

Both formats read one step more than they are given, so that no sentence is empty, and decode with an extra
boundary tag K that stands before each sentence and fills every step after it. Viterbi then needs no lengths.
"""
