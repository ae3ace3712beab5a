"""`export`: write a saved model for ONNX Runtime or TensorFlow."""

from __future__ import annotations

import functools
import logging
import os
from pathlib import Path

from zhner.cli.commands import CommandContext
from zhner.modeling.architectures import get_architecture
from zhner.util.errors import ZhnerError, import_extra

logger = logging.getLogger(__name__)

FORMATS = ("onnx", "savedmodel")


def run_command(context: CommandContext) -> None:
    options = context.options
    output_format, target = options.output_format, options.output_file
    if output_format not in FORMATS:
        reason = (
            f"--output_format={output_format} is not for export" if output_format else "export needs --output_format"
        )
        raise ZhnerError(f"{reason}. Choose from {', '.join(FORMATS)}.")
    if not target:
        raise ZhnerError("export needs --output_file: a file for onnx, or a directory for savedmodel.")
    from zhner.modeling.modelfile import read_model

    model = read_model(options.ckpt_path)
    if not get_architecture(model.settings.arch).is_exportable:
        raise ZhnerError(
            f"{options.ckpt_path} has --arch={model.settings.arch}, which cannot be exported. "
            "Train one with --arch=bilstm_crf or --arch=bilstm_softmax."
        )
    if output_format == "onnx":
        onnx_model = import_extra("zhner.export.onnx_model", "export")
        is_replaceable, write_model = onnx_model.is_replaceable, onnx_model.write_model
    else:
        saved_model = import_extra("zhner.export.saved_model", "tensorflow")
        from zhner.app.model import Model

        is_replaceable, write_model = (
            saved_model.is_replaceable,
            functools.partial(saved_model.write_model, network=Model),
        )

    path = Path(os.path.realpath(target))
    try:
        if os.path.lexists(path) and not is_replaceable(path):
            raise ZhnerError(
                f"--output_file={target} already exists and is not an earlier {output_format} export. "
                f"Name a new {'file' if output_format == 'onnx' else 'directory'}, or remove it yourself."
            )
        write_model(model, path)
    except OSError as error:
        raise ZhnerError(f"--output_file={target} cannot be written ({error.strerror}). Choose another path.") from None
    logger.info(f"Exported {options.ckpt_path} to {target}.")
