"""Run an ONNX network: OpenVINO on the CPU, ONNX Runtime on CUDA.

Both report usage to their makers by default, so neither is imported anywhere else.
"""

import os
from collections.abc import Callable
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from threading import Lock
from typing import Any, Literal

import numpy as np

from wholeheart.core.errors import InputError, blaming
from wholeheart.core.process import hiding
from wholeheart.core.threads import usable_cores
from wholeheart.methods.inference.rewriting import flatten_windows, in_slabs, split_at_head

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "f32"]
Network = Callable[[np.ndarray], np.ndarray]

_TELEMETRY_MODULES = ("openvino_telemetry", "openvino.tools.ovc")
_PIXELS_AT_ONCE = 1 << 17  # Keeps each batch's working memory small.
_importing = Lock()


def load_network(path: Path, device: Device = "auto", precision: Precision = "auto") -> Network:
    """A function from a float32 batch of any size to the network's output."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {device!r}. Choose auto, cpu or cuda.")
    if precision not in ("auto", "f32"):
        raise InputError(f"There is no precision {precision!r}. Choose auto or f32.")
    if device != "cpu":
        try:
            return _on_cuda(path)
        except InputError:
            if device == "cuda":
                raise
    return _on_cpu(path, precision)


def load_when_used(path: Path, device: Device, precision: Precision) -> Network:
    """For a network that few scans need."""
    load = cache(partial(load_network, path, device, precision))
    return lambda batch: load()(batch)


def on_slices(network: Network, slices: np.ndarray) -> np.ndarray:
    """A 2D network's logits for (slices, rows, columns), with the channels first."""
    count = max(_PIXELS_AT_ONCE // slices[0].size, 1)
    batches = np.split(slices[:, None], range(count, len(slices), count))
    return np.concatenate([network(np.ascontiguousarray(b)).swapaxes(0, 1) for b in batches], 1)


def _on_cpu(path: Path, precision: Precision) -> Network:
    # OpenVINO's own choice is bf16 or f16 where the processor has it.
    settings = {"INFERENCE_PRECISION_HINT": "f32"} if precision == "f32" else {}
    # It keeps 1.5 MB of kernels for each size of input, and a batch meets hundreds of sizes.
    settings["CPU_RUNTIME_CACHE_CAPACITY"] = "200"
    if usable_cores() == 1:  # Pinned, every worker's one thread would sit on the same core.
        settings |= {"INFERENCE_NUM_THREADS": "1", "ENABLE_CPU_PINNING": "NO"}
    core, running = _import_openvino().Core(), Lock()
    with blaming(str(path)):
        graph = core.read_model(str(path))
        flatten_windows(graph)
        trunk, *heads = (
            core.compile_model(part, "CPU", {"PERFORMANCE_HINT": "LATENCY", **settings})
            for part in split_at_head(graph) or [graph]
        )

    def run(batch: np.ndarray) -> np.ndarray:
        with running:
            # A new request leaves earlier outputs alone.
            output = _infer(trunk.create_infer_request(), batch)
            for head in heads:
                trunk.release_memory()  # What follows needs it, and reuses its pages.
                output = in_slabs(partial(_infer, head.create_infer_request()), batch, output)
                head.release_memory()
        return output

    return run


def _infer(request: Any, *inputs: np.ndarray) -> np.ndarray:
    return request.infer(list(inputs), share_inputs=True, share_outputs=True)[0]


def _import_openvino() -> Any:
    """Import OpenVINO without its model converter, which is what sends usage data."""
    with _importing, hiding(*_TELEMETRY_MODULES):
        import openvino
    return openvino


def _on_cuda(path: Path) -> Network:
    try:
        metadata.version("onnxruntime-gpu")
    except metadata.PackageNotFoundError:
        raise InputError(
            "--device cuda needs the cuda extra. Install it with pip install '.[cuda]', "
            "or use --device cpu."
        ) from None
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The only switch that acts before the import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    onnxruntime.preload_dlls()
    with blaming(str(path)):
        session = onnxruntime.InferenceSession(
            str(path),
            providers=[("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"})],
            enable_fallback=False,
        )
    if "CUDAExecutionProvider" not in session.get_providers():
        raise InputError("No usable CUDA GPU was found. Check the driver, or use --device cpu.")
    name = session.get_inputs()[0].name
    return lambda batch: session.run(None, {name: batch})[0]
