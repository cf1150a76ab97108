"""How far 16 bits move the default method's labels from f32's.

`auto` is bf16 where the processor has it. f16, which OpenVINO takes on ARM, is emulated: the input,
the weights and every operation's output are rounded to f16, but the sums within a convolution are
not.

WHOLEHEART_DATA=... python benchmarks/precision.py [auto] [f16]
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import onnx
from onnx import TensorProto
from onnx.helper import make_node

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.core.structures import Label
from wholeheart.methods.inference.model import SHIPPED


def in_f16(path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    graph, nodes = model.graph, []
    stated = [*graph.input, *graph.value_info]
    floats = {own.name for own in stated if own.type.tensor_type.elem_type == TensorProto.FLOAT}
    floats |= {own.name for own in graph.initializer}
    for node in graph.node:
        for place, name in enumerate(node.input):
            if name in floats:
                half, node.input[place] = f"{len(nodes)} half", f"{len(nodes)} rounded"
                nodes.append(make_node("Cast", [name], [half], to=TensorProto.FLOAT16))
                nodes.append(make_node("Cast", [half], [node.input[place]], to=TensorProto.FLOAT))
        nodes.append(node)
    rounded = onnx.helper.make_graph(nodes, "f16", graph.input, graph.output, graph.initializer)
    model.graph.CopyFrom(rounded)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda batch: session.run(None, {"image": batch})[0].astype("f2").astype("f4")


def agreement(first, second):
    labels = first.maps.labels.array, second.maps.labels.array
    scores = {"Heart": dice(first.maps.heart.array, second.maps.heart.array)}
    for label in list(Label)[:7]:
        scores[label.name] = dice(labels[0] == label, labels[1] == label)
    return scores


def main(kinds):
    data, full = Path(os.environ["WHOLEHEART_DATA"]), wholeheart.Model.load(precision="f32")
    models = {"auto": wholeheart.Model.load()}
    if "f16" in kinds:
        networks = {name: in_f16(SHIPPED / "fused" / f"{name}.onnx") for name in full.networks}
        models["f16"] = replace(full, networks=networks)
    for path in [*sorted(data.glob("planning/*/[dc]*")), data / "congenital" / "chd-1001.nii.gz"]:
        scan = wholeheart.read_scan(path)
        exact = wholeheart.segment(scan, model=full)
        for kind in kinds:
            scores = agreement(exact, wholeheart.segment(scan, model=models[kind]))
            print(path.relative_to(data), kind, *(f"{n} {own:.4f}" for n, own in scores.items()))


if __name__ == "__main__":
    main(sys.argv[1:] or ["auto", "f16"])
