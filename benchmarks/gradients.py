"""What a gradient costs: the nodes and run time of `nom grad`'s model over the forward model's.

    pip install onnx onnxruntime
    python benchmarks/gradients.py [FOLDER...]

It measures a transformer encoder that it builds, and each FOLDER that holds a model.onnx and a
test_data_set_0. The gradient is with respect to all weights, and the forward model is the one that
`nom opt` writes. Both run on one thread and in turns, and the best run of each counts.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Feeds = dict[str, Any]
RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return np.asarray(RANDOM.normal(size=shape), np.float32)


def encoder(layers: int, width: int, tokens: int) -> tuple[onnx.ModelProto, Feeds]:
    """BERT's layers as exporters write them, with a dynamic batch and length."""
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def op(kind: str, *operands: Any, **attributes: Any) -> str:
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                constants.append(numpy_helper.from_array(operand, f"c{len(constants)}"))
            names.append(operand if isinstance(operand, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"v{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def number(value: float) -> Any:
        return np.array(value, np.float32)

    def linear(x: str, size_in: int, size_out: int) -> str:
        weight = normal(size_in, size_out) / number(size_in**0.5)
        return op("Add", op("MatMul", x, weight), normal(size_out))

    def norm(x: str, residual: str) -> str:
        return op("LayerNormalization", op("Add", x, residual), normal(width), normal(width))

    def heads(x: str, perm: list[int]) -> str:
        split = op("Reshape", linear(x, width, width), np.array([0, 0, 12, width // 12]))
        return op("Transpose", split, perm=perm)

    x = "x"
    for _ in range(layers):
        scores = op("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        weights = op("Softmax", op("Div", scores, number((width / 12) ** 0.5)))
        mixed = op("Transpose", op("MatMul", weights, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = norm(linear(op("Reshape", mixed, np.array([0, 0, width])), width, width), x)
        x = norm(linear(op("Gelu", linear(x, width, 4 * width)), 4 * width, width), x)

    def value(name: str) -> Any:
        return helper.make_tensor_value_info(name, 1, ["batch", "tokens", width])

    graph = helper.make_graph(nodes, "encoder", [value("x")], [value(x)], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
    return model, {"x": normal(1, tokens, width)}


def stored_feeds(folder: Path) -> Feeds:
    inputs = onnx.load(folder / "model.onnx").graph.input
    paths = (folder / f"test_data_set_0/input_{index}.pb" for index in range(len(inputs)))
    return {
        value.name: numpy_helper.to_array(onnx.load_tensor(path))
        for value, path in zip(inputs, paths, strict=True)
        if path.exists()
    }


def nom_json(nom: Path, *arguments: object) -> Any:
    command = [str(nom), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options)


def cpu_ms(runner: Any, feeds: Feeds) -> float:
    start = time.process_time()
    runner.run(None, feeds)
    return 1000 * (time.process_time() - start)


def nom_ms(nom: Path, model: Path, feeds: Feeds, repeat: int) -> float:
    folder = model.with_suffix(".inputs")
    folder.mkdir(exist_ok=True)
    for index, (name, array) in enumerate(feeds.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"input_{index}.pb")
    flags = ["--data", folder, "--threads", 1, "--repeat", repeat]
    return float(nom_json(nom, "bench", model, *flags)["min_ms"])


def measure(nom: Path, name: str, model: Path, feeds: Feeds, repeat: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        forward, joint = Path(scratch, "forward.onnx"), Path(scratch, "joint.onnx")
        before = sum(nom_json(nom, "opt", model, "-o", forward)["after"].values())
        report = nom_json(nom, "grad", model, "-o", joint, "--weights")
        runners = session(forward), session(joint)
        outputs = [each for each in runners[0].run(None, feeds) if each.dtype.kind == "f"]
        cotangents = [normal(*each.shape).astype(each.dtype) for each in outputs]
        all_feeds = feeds | dict(zip(report["inputs"], cotangents, strict=True))
        turns = [(cpu_ms(runners[0], feeds), cpu_ms(runners[1], all_feeds)) for _ in range(repeat)]
        del runners
        peer = np.min(turns, axis=0)
        own = nom_ms(nom, forward, feeds, repeat), nom_ms(nom, joint, all_feeds, repeat)
    print(
        f"| {name} | {before} | {report['nodes'] / before:.1f} "
        f"| {peer[0]:.3g} ms | {peer[1] / peer[0]:.1f} | {own[0]:.3g} ms | {own[1] / own[0]:.1f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nom", type=Path, default=Path("build/cli/nom"))
    parser.add_argument("--repeat", type=int, default=10, help="the best of this many runs counts")
    parser.add_argument("--layers", type=int, default=12, help="of the encoder; 0 leaves it out")
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("folders", nargs="*", type=Path)
    options = parser.parse_args()

    print("| model | nodes | ratio | ONNX Runtime | ratio | nom | ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for folder in options.folders:
        measure(
            options.nom, folder.name, folder / "model.onnx", stored_feeds(folder), options.repeat
        )
    if options.layers > 0:
        with tempfile.TemporaryDirectory() as scratch:
            model, feeds = encoder(options.layers, options.width, options.tokens)
            onnx.save(model, path := Path(scratch, "encoder.onnx"))
            name = f"encoder, {options.layers} layers of {options.width}"
            measure(options.nom, name, path, feeds, options.repeat)


if __name__ == "__main__":
    main()
