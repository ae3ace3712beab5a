"""Linear layers in 8-bit integers, for tagging on x86 CPUs.

Each token has its own scale, and integer sums are exact, so a token's output does not depend on its batch.
"""

from __future__ import annotations

import platform

import torch

MIN_QUANTIZED_WIDTH = 128  # A narrower product takes less time than quantizing its input.
_MAX_WEIGHT = 63  # Without VNNI, oneDNN adds pairs of products in 16 bits, which 8-bit weights would overflow.
_ROW_MULTIPLE = 16  # oneDNN compiles a kernel for each shape, so row counts are rounded up.


class QuantizedLinear(torch.nn.Module):
    """Weights are scaled for each output, and inputs for each row."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()  # [out, in]
        self._weight_scales = weight.abs().amax(1).clamp(min=1e-12) / _MAX_WEIGHT
        integers = (weight / self._weight_scales[:, None]).round_()
        self._packed_weight = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), [512, linear.in_features])
        self._weight_sums = integers.sum(1) * self._weight_scales
        self._zero_points = torch.zeros(linear.out_features, dtype=torch.int64)
        self._bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)  # [M, in], approximated by integers * scales + minimums
        minimums = rows.amin(1, keepdim=True)
        scales = (rows.amax(1, keepdim=True) - minimums).clamp_(min=1e-6) / 255
        integers = torch.empty((len(rows) + -len(rows) % _ROW_MULTIPLE, rows.shape[1]), dtype=torch.uint8)
        integers[: len(rows)] = (rows - (minimums - scales / 2)).mul_(1 / scales)  # The cast truncates.
        weight = self._packed_weight, self._weight_scales, self._zero_points
        outputs = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 0, *weight, None, 1.0, 0, torch.float32, "none", [], ""
        )[: len(rows)]  # [M, out]
        torch.addcmul(self._bias, outputs, scales, out=outputs).addcmul_(minimums, self._weight_sums)
        return outputs.unflatten(0, inputs.shape[:-1])


def is_quantization_supported() -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and torch.backends.mkldnn.is_available() and hasattr(torch.ops.onednn, "qlinear_pointwise")


def quantize_linear_layers(module: torch.nn.Module) -> None:
    """Replace the wide linear layers of `module`, in place."""
    for name, child in list(module.named_children()):
        if isinstance(child, torch.nn.Linear) and min(child.weight.shape) >= MIN_QUANTIZED_WIDTH:
            setattr(module, name, QuantizedLinear(child))
        else:
            quantize_linear_layers(child)
