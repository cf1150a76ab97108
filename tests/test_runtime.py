"""Running a network on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from wholeheart.methods.inference import rewriting, runtime
from wholeheart.methods.inference.model import SHIPPED


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("fused/coarse", (1, 1, 32, 16, 48)),
        ("fused/fine", (1, 4, 48, 16, 32)),
        ("graph/pool", (2, 1, 32, 64)),
    ],
)
def test_a_rewritten_network_gives_the_files_own_outputs_in_any_thread(name, shape):
    batches = np.random.default_rng(0).normal(0, 300, (3, *shape)).astype(np.float32)
    batches[:, :, 1:] /= 300
    path, core = SHIPPED / f"{name}.onnx", runtime._import_openvino().Core()
    plain = core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(runtime.load_network(path, "cpu", "f32"), batches))
    np.testing.assert_allclose(found, [plain(batch)[0] for batch in batches], atol=1e-3)


def test_the_shipped_network_has_the_layers_that_the_rewriting_looks_for():
    graph = runtime._import_openvino().Core().read_model(SHIPPED / "fused" / "fine.onnx")
    count = len(graph.get_ops())
    rewriting.flatten_windows(graph)
    assert len(graph.get_ops()) > count
    assert rewriting.split_at_head(graph)
