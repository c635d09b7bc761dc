"""Fused kernels beside ONNX Runtime, Inductor and XLA, and two whole models beside ONNX Runtime.

Prints one Markdown table. Every contestant's results are first checked against those of ONNX
Runtime with its optimisations off. All are pinned to the same processors and take turns; the best
run of each counts. The ratio is nom's time over the fastest peer's.

"Compiling" is nom's time for each fused group of a model with 50 copies of the kernel on one row:
`compile`, and what the first run takes longer, as that generates the machine code.
"""

import ctypes
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
import onnx
import torch
from common import Feeds, nom_json, parser, read_tensor, seconds, session, write_feeds
from networks import Graph, Value, encoder, normal, resnet50
from torch._inductor.cpu_vec_isa import pick_vec_isa
from workloads import GRADIENTS, SHORT_AXES, WORKLOADS, Workload

ROWS = {"256K": 256, "16M": 16384}
PEERS = ("ONNX Runtime", "Inductor", "XLA")
POINTWISE = ("abs", "erf", "exp", "relu", "sigmoid", "sqrt", "tanh")
REDUCTIONS = ("max", "mean", "sum")
PROCESSORS = sorted(os.sched_getaffinity(0))

TORCH = SimpleNamespace(
    **{name: getattr(torch, name) for name in POINTWISE},
    max=lambda x: x.amax(-1, keepdim=True),
    mean=lambda x: x.mean(-1, keepdim=True),
    sum=lambda x: x.sum(-1, keepdim=True),
    split=lambda x, count: x.chunk(count, -1),
)
JAX = SimpleNamespace(
    **{name: getattr(jax.lax, name, None) or getattr(jax.nn, name) for name in POINTWISE},
    **{name: partial(getattr(jax.numpy, name), axis=-1, keepdims=True) for name in REDUCTIONS},
    split=partial(jax.numpy.split, axis=-1),
)


@dataclass
class Contest:
    model: onnx.ModelProto
    feeds: Feeds
    # Those besides ONNX Runtime. Each computes the model's outputs from the feeds.
    peers: dict[str, Callable[[], Sequence[Any]]] = field(default_factory=dict)


@dataclass
class Case:
    group: str
    name: str
    threads: int
    prepare: Callable[[], Contest]
    workload: Workload | None = None


def as_onnx(workload: Workload, rows: int, copies: int = 1) -> onnx.ModelProto:
    graph = Graph()

    def reduce(name: str, x: Value) -> Value:
        return graph.op(f"Reduce{name.title()}", x, [-1])

    functions = SimpleNamespace(
        **{name: partial(graph.op, name.title()) for name in POINTWISE},
        **{name: partial(reduce, name) for name in REDUCTIONS},
        split=lambda x, count: graph.ops(count, "Split", x, axis=-1, num_outputs=count),
    )
    outputs: list[Value] = []
    for copy in range(copies):
        shapes = enumerate(workload.shapes(rows))
        operands = [graph.input(f"x{copy}_{index}", shape) for index, shape in shapes]
        outputs += workload.formula(functions, *operands)
    return graph.model(outputs)


def kernel_contest(workload: Workload, rows: int) -> Contest:
    if not pick_vec_isa():
        sys.exit("Inductor cannot build vector code here, so it would be no fair peer.")
    model = as_onnx(workload, rows)
    operands = [normal(*shape) for shape in workload.shapes(rows)]
    tensors, arrays = [*map(torch.tensor, operands)], [*map(jax.device_put, operands)]
    inductor = torch.compile(workload.formula, dynamic=False, fullgraph=True)
    xla = jax.jit(partial(workload.formula, JAX))

    def run_xla() -> Any:
        results = xla(*arrays)
        results[0].block_until_ready()
        return results

    feeds = {each.name: data for each, data in zip(model.graph.input, operands, strict=True)}
    return Contest(model, feeds, {"Inductor": partial(inductor, TORCH, *tensors), "XLA": run_xla})


def network_contest(network: Callable[[], tuple[onnx.ModelProto, Feeds]]) -> Contest:
    return Contest(*network())


def cases() -> Iterator[Case]:
    for name, workload in WORKLOADS.items():
        for size, rows in ROWS.items():
            prepare = partial(kernel_contest, workload, rows)
            yield Case("kernels", f"{name}, {size}", 1, prepare, workload)
    for name, workload in GRADIENTS.items():
        yield Case("gradients", name, 1, partial(kernel_contest, workload, ROWS["256K"]), workload)
    for name, workload in SHORT_AXES.items():
        prepare = partial(kernel_contest, workload, ROWS["256K"])
        yield Case("short axes", name, 1, prepare, workload)
    for name, network in ("encoder", encoder), ("ResNet-50", resnet50):
        for threads, label in [(1, "1 thread"), (2, "2 threads")][: len(PROCESSORS)]:
            yield Case("models", f"{name}, {label}", threads, partial(network_contest, network))


def check(contestant: str, results: Sequence[Any], expected: Sequence[Any]) -> None:
    for got, want in zip(results, expected, strict=True):
        typical = float(np.abs(want).mean())
        if got.shape != want.shape or not np.allclose(np.asarray(got), want, 1e-3, 1e-3 * typical):
            sys.exit(f"{contestant} gives other results than ONNX Runtime without optimisations.")


def least_ms(work: Callable[[], object], repeat: int) -> float:
    return 1000 * min(seconds(work) for _ in range(repeat))


def race(nom: Path, case: Case, folder: Path, turns: int) -> dict[str, float]:
    """The milliseconds of each contestant."""
    os.sched_setaffinity(0, PROCESSORS[: case.threads])
    contest = case.prepare()
    onnx.save(contest.model, path := folder / "model.onnx")
    flags = ["--data", write_feeds(folder, contest.feeds), "--threads", case.threads]
    peers = {"ONNX Runtime": partial(session(path, case.threads).run, None, contest.feeds)}
    everyone = peers | contest.peers

    expected = session(path, optimised=False).run(None, contest.feeds)
    nom_json(nom, "run", path, *flags, "--out-dir", folder)
    check("nom", [read_tensor(folder / f"output_{k}.pb") for k in range(len(expected))], expected)
    for name, run in everyone.items():
        check(name, run(), expected)

    repeat = max(4, int(100 / min(least_ms(run, 2) for run in everyone.values())))
    rounds = [
        {"nom": nom_json(nom, "bench", path, *flags, "--repeat", repeat)["min_ms"]}
        | {name: least_ms(run, repeat) for name, run in everyone.items()}
        for _ in range(turns)
    ]
    return {name: min(each[name] for each in rounds) for name in rounds[0]}


def compiling_ms(nom: Path, workload: Workload, folder: Path, turns: int) -> float:
    onnx.save(as_onnx(workload, rows=1, copies=50), path := folder / "copies.onnx")
    reports = [nom_json(nom, "bench", path, "--threads", 1, "--repeat", 5) for _ in range(turns)]
    groups = sum(kernel["fused"] for kernel in reports[0]["kernels"])
    return float(min(r["compile_ms"] + r["first_ms"] - r["min_ms"] for r in reports) / groups)


def favour_the_peers() -> None:
    # On large tensors they are several times slower unless malloc keeps what they free.
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in (trim_threshold, -1), (mmap_max, 0), (arena_max, 1):
        ctypes.CDLL(None).mallopt(option, value)
    # The Inductor of conda-forge finds its vector functions only if this library is loaded already.
    if (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
        os.environ["LD_PRELOAD"] = str(sleef)
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
    torch.set_num_threads(1)
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--turns", type=int, default=3, help="of each contestant")
    flags.add_argument("pattern", nargs="?", default="", help="of the cases to run, such as 256K")
    options = flags.parse_args()
    chosen = [case for case in cases() if re.search(options.pattern, case.name)]
    if not chosen:
        flags.error("the cases are: " + "; ".join(case.name for case in cases()))
    favour_the_peers()

    print(f"| ms | nom | {' | '.join(PEERS)} | ratio | compiling |\n|---|" + "---:|" * 6)
    ratios: dict[str, list[float]] = {}
    for case in chosen:
        with tempfile.TemporaryDirectory() as name:
            folder, compiling = Path(name), ""
            times = race(options.nom, case, folder, options.turns)
            if case.workload:
                compiling = f"{compiling_ms(options.nom, case.workload, folder, options.turns):.2f}"
        ratio = times["nom"] / min(times[peer] for peer in PEERS if peer in times)
        ratios.setdefault(case.group, []).append(ratio)
        cells = [f"{times[each]:.3g}" if each in times else "" for each in ("nom", *PEERS)]
        print(f"| {case.name} | {' | '.join(cells)} | {ratio:.2f} | {compiling} |", flush=True)
    for group, values in ratios.items():
        print(f"| {group}, geometric mean | | | | | {statistics.geometric_mean(values):.2f} | |")
        print(f"| {group}, worst | | | | | {max(values):.2f} | |")


if __name__ == "__main__":
    main()
