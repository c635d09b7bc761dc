"""Times nomnigraph's CUDA kernels beside PyTorch eager, torch.compile and a copy on the device.

Exits with 1 if a target is missed. With --rehearse it runs the same steps on small tensors, with
PyTorch on the CPU if it is installed, and judges nothing.
"""

import argparse
import importlib.util
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Timings.cpp has the same three kernels, and times them in the same way.
WIDTH = 1024
ROUNDS = 7
SMALL, LARGE = 1 << 12, 1 << 24

Tensor = Any
Work = Callable[..., Any]


@dataclass
class Rivals:
    """Seconds a call. The copy moves as many bytes as the kernel must."""

    eager: float
    compiled: float
    copy: float


class PyTorch:
    def __init__(self, device: str) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.device = device
        if device == "cuda" and not self.torch.cuda.is_available():
            sys.exit("This PyTorch sees no CUDA device.")

    def case(self, name: str, rows: int) -> tuple[Work, list[Tensor]]:
        torch = self.torch

        def lstm_cell(gates: Tensor, cx: Tensor) -> tuple[Tensor, ...]:
            i, f, g, o = gates.chunk(4, 1)
            cy = f.sigmoid() * cx + i.sigmoid() * g.tanh()
            return o.sigmoid() * cy.tanh(), cy

        def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
            return torch.nn.functional.gelu(x + bias)

        def adam_step(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
            mean, square = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * (g * g)
            return p - 0.001 * mean / (square.sqrt() + 1e-8), mean, square

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, device=self.device)

        if name == "lstm_cell":
            return lstm_cell, [normal(rows, 4 * WIDTH), normal(rows, WIDTH)]
        if name == "bias_gelu":
            return bias_gelu, [normal(rows, WIDTH), normal(WIDTH)]
        return adam_step, [*(normal(rows, WIDTH) for _ in range(3)), normal(rows, WIDTH).abs()]

    def wait(self) -> None:
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def seconds(self, work: Work, operands: list[Tensor], calls: int) -> float:
        work(*operands)
        self.wait()
        rounds = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(calls):
                work(*operands)
            self.wait()
            rounds.append((time.perf_counter() - start) / calls)
        return statistics.median(rounds)

    def measure(self, name: str, elements: int, moved: int, calls: int) -> Rivals:
        work, operands = self.case(name, elements // WIDTH)
        backend = "inductor" if self.device == "cuda" else "eager"
        compiled = self.torch.compile(work, backend=backend, dynamic=False, fullgraph=True)
        source = self.torch.randn(moved // 8, device=self.device)
        return Rivals(
            self.seconds(work, operands, calls),
            self.seconds(compiled, operands, calls),
            self.seconds(self.torch.empty_like(source).copy_, [source], calls),
        )


def targets(elements: int, ours: float, rivals: Rivals) -> dict[str, bool]:
    if elements == SMALL:
        return {"half of torch.compile's time": ours <= rivals.compiled / 2}
    return {
        "90% of the copy's bandwidth": rivals.copy / ours >= 0.9,
        "no slower than torch.compile": ours <= rivals.compiled,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("timings", nargs="+", help="the command that starts gpu_timings")
    options = parser.parse_args()

    pytorch = None
    if importlib.util.find_spec("torch"):
        pytorch = PyTorch("cpu" if options.rehearse else "cuda")
        print(f"PyTorch {pytorch.torch.__version__} on {pytorch.device}")
    else:
        print(f"{sys.executable} has no PyTorch, so there is nothing to compare with.")

    print(f"{'microseconds':<12} {'elements':>9} {'kernels':>7} {'nom':>9}", end=" ")
    print(f"{'eager':>9} {'compile':>9} {'copy':>9} {'of copy':>8}")
    missed = []
    sizes = [(SMALL, 1), (4 * SMALL, 1)] if options.rehearse else [(SMALL, 2000), (LARGE, 50)]
    for elements, calls in sizes:
        ran = subprocess.run([*options.timings, str(elements), str(calls)], stdout=subprocess.PIPE)
        if ran.returncode != 0:
            return 1
        for row in map(json.loads, ran.stdout.splitlines()):
            name, ours = row["name"], row["seconds"]
            line = f"{name:<12} {elements:>9} {row['kernels']:>7} {ours * 1e6:>9.1f}"
            if pytorch:
                rivals = pytorch.measure(name, elements, row["bytes"], calls)
                for seconds in rivals.eager, rivals.compiled, rivals.copy:
                    line += f" {seconds * 1e6:>9.1f}"
                line += f" {rivals.copy / ours:>8.0%}"
                verdicts = targets(elements, ours, rivals)
                missed += [f"{name} at {elements}: {t}" for t, met in verdicts.items() if not met]
            print(line, flush=True)

    if options.rehearse:
        print("A rehearsal: these times say nothing about any GPU.")
        return 0
    for target in missed:
        print(f"MISSED {target}")
    return 1 if missed or not pytorch else 0


if __name__ == "__main__":
    sys.exit(main())
