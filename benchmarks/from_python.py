"""The installed Python package beside ONNX Runtime and onnxscript."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxscript import ir
from onnxscript.rewriter import pattern

import nomnigraph as nom

FLOAT = onnx.TensorProto.FLOAT


def model_of(nodes: list[Any], shape: list[int], weights: list[Any]) -> Any:
    x = helper.make_tensor_value_info(nodes[0].input[0], FLOAT, shape)
    y = helper.make_tensor_value_info(nodes[-1].output[0], FLOAT, shape)
    graph = helper.make_graph(nodes, "g", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def in_new_python(script: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", script]))


def importing() -> None:
    for name in "nomnigraph", "onnxruntime", "onnxscript":
        script = (
            f"import time; t = time.perf_counter(); import {name}; print(time.perf_counter() - t)"
        )
        median = statistics.median(in_new_python(script) for _ in range(7))
        print(f"import {name:<12} {median * 1e3:8.1f} ms")


def calling() -> None:
    proto = model_of([helper.make_node("Relu", ["x"], ["y"])], [1, 16], [])
    feeds = {"x": np.linspace(-1, 1, 16, dtype=np.float32)[None]}
    executable = nom.compile(nom.load(proto))
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    assert np.array_equal(executable.run(feeds), session.run(None, feeds))
    calls = lambda: executable.run(feeds), lambda: session.run(None, feeds)
    rounds = [[timeit.timeit(call, number=5000) / 5000 for call in calls] for _ in range(20)]
    ours, theirs = np.min(rounds, axis=0) * 1e6
    print(f"one call: {ours:.2f} µs, ONNX Runtime {theirs:.2f} µs, ratio {ours / theirs:.2f}")


def rewriting(count: int = 10_000) -> None:
    """A chain in which two of every ten nodes match. Only applying the rule is timed."""
    names = ["Abs", "Sqrt", "Tanh", "Sin", "Cos", "Relu", "Sigmoid", "Erf", "Neg", "Exp"] * count
    nodes = [helper.make_node(name, [f"v{at}"], [f"v{at + 1}"]) for at, name in enumerate(names)]
    proto = model_of(nodes, [4], [])

    def result(op: Any, x: Any) -> Any:
        return op.Reciprocal(op.Exp(x))

    ours, theirs = [], []
    for _ in range(3):
        model, start = nom.load(proto), time.perf_counter()
        after = nom.optimize(
            model, rules=nom.rule("Exp(Neg(x))", approx=True)(result), passes="rules"
        )
        ours.append(time.perf_counter() - start)
        peer, start = ir.serde.deserialize_model(proto), time.perf_counter()
        fired = pattern.RewriteRule(lambda op, x: op.Exp(op.Neg(x)), result).apply_to_model(peer)
        theirs.append(time.perf_counter() - start)
        assert after.report.fired["result"] == fired == count
    print(
        f"a Python rule, {count} times in {len(nodes)} nodes: {min(ours):.3f} s,"
        f" onnxscript {min(theirs):.3f} s, ratio {min(ours) / min(theirs):.3f}"
    )


def loading(folder: Path, layers: int = 33, width: int = 4096) -> None:
    size, weights = width * width * 4, []
    with open(folder / "weights", "wb") as file:
        for at in range(layers):
            np.full((width, width), at, np.float32).tofile(file)
            tensor = onnx.TensorProto(name=f"w{at}", data_type=FLOAT, dims=[width, width])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": at * size, "length": size}.items():
                tensor.external_data.add(key=key, value=str(value))
            weights.append(tensor)
    nodes = [
        helper.make_node("MatMul", [f"v{at}", f"w{at}"], [f"v{at + 1}"]) for at in range(layers)
    ]
    onnx.save(model_of(nodes, [1, width], weights), folder / "large.onnx")

    def private_bytes() -> int:
        rows = [line.split() for line in Path("/proc/self/smaps_rollup").read_text().splitlines()]
        return sum(int(row[1]) * 1024 for row in rows if row[0].startswith("Private_"))

    for is_mapped in False, True:
        before, start = private_bytes(), time.perf_counter()
        model = nom.load(folder / "large.onnx", mapped=is_mapped)
        print(
            f"loading {nom.info(model).weight_bytes / 1e9:.1f} GB with mapped={is_mapped}:"
            f" {time.perf_counter() - start:.3f} s,"
            f" {(private_bytes() - before) / 1e6:.1f} MB more private memory"
        )
        del model


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    importing()
    calling()
    with tempfile.TemporaryDirectory() as folder:
        loading(Path(folder))
    rewriting()


if __name__ == "__main__":
    main()
