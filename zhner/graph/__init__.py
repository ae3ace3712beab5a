"""The parts of the TensorFlow graph that model.py builds on. Import `tf` and `v1` from here, to silence its logs."""

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Otherwise the first Session of a process fixes the thread count of all later ones, and with it their rounding.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "true")

# TensorFlow imports this module if it can, and with it Keras, SciPy and pandas. The graph uses none of them, so the
# import is made to fail. `tf.keras` still loads on first use.
_KERAS_OPTIMIZERS = "keras.src.optimizers"
sys.modules.setdefault(_KERAS_OPTIMIZERS, None)  # type: ignore[arg-type]
try:
    import tensorflow as tf
    from tensorflow.core.protobuf.config_pb2 import CallableOptions
finally:
    if sys.modules[_KERAS_OPTIMIZERS] is None:
        del sys.modules[_KERAS_OPTIMIZERS]

v1 = tf.compat.v1
tf.get_logger().setLevel("ERROR")

__all__ = ["CallableOptions", "tf", "v1"]
