"""Rearrange a `LightUNet`'s graph for the CPU as it is loaded. It computes the same.

Its layers are known by the names that the export gives them. Any other network is left as it is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_FIRST_LAYERS = ("/stem/stem.0/Conv/WithoutBiases", "/detail/Conv/WithoutBiases")
_FEATURES = "/coarse_head/Conv"
_SLAB, _OVERLAP = 16, 2  # Slices. Enlarging looks one voxel of the features to each side.


def flatten_windows(graph: Any) -> None:
    """Window the input as one row. With channels last, OpenVINO would take a voxel at a time."""
    from openvino import opset13 as ops

    layers = _layers_of(graph)
    if not layers.keys() >= {*_FIRST_LAYERS}:
        return
    image = graph.get_parameters()[0].output(0)
    users = image.get_target_inputs()
    row = ops.reshape(image, [0, 0, -1], special_zero=True)
    for user in users:
        user.replace_source_output(row.output(0))
    is_spatial = np.arange(len(image.get_partial_shape())) >= 2
    shape = ops.multiply(ops.shape_of(image), is_spatial.astype(np.int64))
    for name in _FIRST_LAYERS:
        windows = layers[name].input(0)
        unfolded = ops.reshape(windows.get_source_output(), shape, special_zero=True)
        windows.replace_source_output(unfolded.output(0))
    graph.validate_nodes_and_infer_types()


def split_at_head(graph: Any) -> tuple[Any, Any] | None:
    """Of a 3D labelling network: the trunk, and the head that takes the input and its features."""
    import openvino
    from openvino import opset13 as ops

    logits = graph.output(0).get_partial_shape()
    if _FEATURES not in _layers_of(graph) or len(logits) != 5 or logits[1] == 1:
        return None
    trunk = graph.clone()
    trunk = openvino.Model([_layers_of(trunk)[_FEATURES]], trunk.get_parameters())
    features = _layers_of(graph)[_FEATURES].output(0)
    given = ops.parameter(features.get_partial_shape(), np.float32)
    for user in features.get_target_inputs():
        user.replace_source_output(given.output(0))
    return trunk, openvino.Model(graph.get_results(), [*graph.get_parameters(), given])


def in_slabs(
    head: Callable[..., np.ndarray], batch: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """The head's output. All at once, its layers would take most of the memory."""
    count, size = batch.shape[2], _SLAB + 2 * _OVERLAP
    logits = np.empty(0, np.float32)
    for first in range(0, count, _SLAB):
        start = max(min(first - _OVERLAP, count - size), 0)  # Every slab has the same shape.
        own = head(
            np.ascontiguousarray(batch[:, :, start : start + size]),
            np.ascontiguousarray(features[:, :, start // 2 : (start + size) // 2]),
        )
        if not first:
            logits = np.empty((*own.shape[:2], *batch.shape[2:]), np.float32)
        logits[:, :, first : first + _SLAB] = own[:, :, first - start : first - start + _SLAB]
    return logits


def _layers_of(graph: Any) -> dict[str, Any]:
    return {layer.get_friendly_name(): layer for layer in graph.get_ops()}
