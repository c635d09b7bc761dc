"""Eager arrays beside PyTorch, and an LSTM cell under `jit` beside `nom bench` on its traced graph.

    ninja -C build cli/nom benchmarks/arrays examples/lstm_example
    python benchmarks/arrays.py [--data FOLDER]

Each time is the least of several turns, which the two sides take in alternation on one processor.
The cell's values, and those of its graph in ONNX Runtime, are first checked against PyTorch's, or
against FOLDER/output_K.pb for FOLDER/input_K.pb. Exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from common import nom_json, read_tensor
from onnx import numpy_helper

# Batch, input and hidden size.
CELLS = [(1, 16, 16), (16, 128, 128), (128, 512, 512)]


def run(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def compare(
    name: str, ours: Callable[[], float], peer: Callable[[], float], target: float, turns: int
) -> bool:
    times = [(ours(), peer()) for _ in range(turns)]
    own, other = min(pair[0] for pair in times), min(pair[1] for pair in times)
    met = own / other < target
    print(
        f"{name:<44} {own * 1e6:9.3f} us {other * 1e6:9.3f} us   ratio {own / other:.2f}, "
        f"target {target:.2f}{'' if met else ': MISSED'}"
    )
    return met


def torch_add() -> float:
    operands = {"a": torch.arange(16.0), "b": torch.arange(16.0) * 2}
    with torch.inference_mode():
        return min(timeit.repeat("a + b", globals=operands, number=1000, repeat=300)) / 1000


def write_cell(folder: Path, batch: int, width: int, hidden: int) -> None:
    torch.manual_seed(0)
    x, hx, cx = torch.randn(batch, width), torch.randn(batch, hidden), torch.randn(batch, hidden)
    wx, wh = (torch.randn(rows, 4 * hidden) / rows**0.5 for rows in (width, hidden))
    results = torch.lstm_cell(x, (hx, cx), wx.T, wh.T)
    for kind, tensors in ("input", (x, hx, cx, wx, wh)), ("output", results):
        for index, tensor in enumerate(tensors):
            onnx.save_tensor(numpy_helper.from_array(tensor.numpy()), folder / f"{kind}_{index}.pb")


def check_cell(build: Path, data: Path, folder: Path) -> None:
    inputs = [data / f"input_{index}.pb" for index in range(5)]
    run(build / "examples/lstm_example", *inputs, folder=folder)
    onnx.checker.check_model(folder / "lstm.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "lstm.onnx")
    feeds = {
        each.name: read_tensor(path)
        for each, path in zip(session.get_inputs(), inputs, strict=True)
    }
    for index, name in enumerate(["hy", "cy"]):
        wanted = read_tensor(data / f"output_{index}.pb")
        for got in np.load(folder / f"{name}.npy"), session.run([name], feeds)[0]:
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


def time_cell(name: str, build: Path, data: Path, folder: Path, turns: int) -> bool:
    def bench() -> float:
        report = nom_json(build / "cli/nom", "bench", folder / "lstm.onnx", "--data", data)
        return float(report["min_ms"]) / 1000

    def jitted() -> float:
        return float(run(build / "benchmarks/arrays", "lstm", data))

    check_cell(build, data, folder)
    return compare(f"LSTM cell {name}, jit : nom bench", jitted, bench, 1.1, turns)


def time_gradient(name: str, build: Path, data: Path, turns: int) -> bool:
    def timer(mode: str) -> Callable[[], float]:
        return lambda: float(run(build / "benchmarks/arrays", mode, data))

    title = f"LSTM cell {name}, grad(jit) : grad"
    return compare(title, timer("grad"), timer("eager"), 1, turns)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--data", type=Path, help="another cell's inputs and outputs")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    build, turns = arguments.build.resolve(), arguments.turns
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)

    def add() -> float:
        return float(run(build / "benchmarks/arrays", "add"))

    met = [compare("add of 16 floats, eager : PyTorch", add, torch_add, 0.5, turns)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for sizes in CELLS:
            write_cell(folder, *sizes)
            cell = "x".join(map(str, sizes))
            met.append(time_cell(cell, build, folder, folder, turns))
            # At the largest size, matrix products take all of the time either way.
            if sizes != CELLS[-1]:
                met.append(time_gradient(cell, build, folder, turns))
        if arguments.data:
            met.append(time_cell("of --data", build, arguments.data.resolve(), folder, turns))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
