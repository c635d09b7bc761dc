"""The rule driver beside MLIR 19's greedy driver, and `nom opt` on a large file beside `cp`.

Prints one Markdown table. The contestants take turns, and the best turn of each counts. MLIR's side
is mlir/Rewriting.cpp, which is compiled on first use and needs libmlir-19-dev and llvm-19-dev.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from common import nom_json, parser, seconds
from networks import Graph, normal

RULES = "rule fma: x * y + z => acme::Fma(x, y, z)\nrule double_neg: Neg(Neg(x)) => x\n"
ABSENT = "Sin Cos Tan Exp Log Sqrt Abs Ceil Floor Erf Atan Asin Acos".split()  # noqa: SIM905
# Each operator of the chain, and the one before it.
LINKS = [
    ("Mul({}, k)", "Tanh({})"),
    ("Add({}, k)", "Mul({}, j)"),
    ("Neg({})", "Add({}, j)"),
    ("Tanh({})", "Neg({})"),
]


def idle_rules() -> str:
    """100 rules that start like the chain, and fail one or two operators down."""
    patterns = [root.format(f"{op}(x)") for root, _ in LINKS for op in ABSENT[:12]]
    patterns += [root.format(inner.format(f"{op}(x)")) for root, inner in LINKS for op in ABSENT]
    return "".join(f"rule idle_{index}: {each} => x\n" for index, each in enumerate(patterns))


def mlir_program(llvm: Path, program: Path) -> Path:
    source = Path(__file__).parent / "mlir/Rewriting.cpp"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        if not (llvm / "include/mlir").is_dir():
            sys.exit(f"{llvm} has no MLIR. Install libmlir-19-dev and llvm-19-dev, or give --llvm.")
        program.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++20", "-O2", "-DNDEBUG", f"-isystem{llvm}/include"]
        libraries = [f"-L{llvm}/lib", f"-Wl,-rpath,{llvm}/lib", "-lMLIR", "-lLLVM-19"]
        subprocess.run(["g++", *flags, source, "-o", program, *libraries], check=True)
    return program


def chain(blocks: int) -> onnx.ModelProto:
    graph = Graph()
    x, scale, shift = (graph.input(name, [4]) for name in ("x", "scale", "shift"))
    for _ in range(blocks):
        x = graph.op("Tanh", graph.op("Neg", graph.op("Neg", x * scale + shift)))
    return graph.model([x])


def perceptron(megabytes: int) -> onnx.ModelProto:
    graph, width = Graph(), 707  # 2 MB a layer
    x = graph.input("x", [1, width])
    for _ in range(megabytes // 2):
        x = graph.op("Relu", x @ normal(width, width))
    return graph.model([x])


def nom_rewriting(nom: Path, model: Path, rules: Path, blocks: int) -> float:
    report = nom_json(nom, "opt", model, "--rules", rules, "--passes", "rules")
    if [report["fired"].get(rule) for rule in ("fma", "double_neg")] != [blocks, blocks]:
        sys.exit(f"Each of two rules should have fired {blocks} times: {report['fired']}")
    return float(report["rewrite_ms"]) / 1000


def mlir_rewriting(program: Path, blocks: int, idle: int) -> float:
    return float(subprocess.check_output([program.resolve(), str(blocks), str(idle)]))


def copy(source: Path, target: Path) -> None:
    subprocess.run(["cp", "--reflink=never", source, target], check=True)
    subprocess.run(["sync", target], check=True)


def race(
    title: str, ours: Callable[[], float], peer: str, theirs: Callable[[], float], turns: int
) -> None:
    own, other = map(min, zip(*((ours(), theirs()) for _ in range(turns)), strict=True))
    cells = f"{own * 1000:.1f} ms | {peer} | {other * 1000:.1f} ms | {own / other:.2f}"
    print(f"| {title} | {cells} |", flush=True)


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--operators", type=int, default=1_000_000, help="0 leaves the chain out")
    flags.add_argument("--megabytes", type=int, default=400, help="0 leaves the file out")
    flags.add_argument("--turns", type=int, default=3, help="of each contestant")
    flags.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-19"))
    options = flags.parse_args()
    blocks = options.operators // 5

    print("| work | nom | peer | its time | ratio |\n|---|---:|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        model, rules, result = (Path(folder, name) for name in ("in.onnx", "my.rules", "out.onnx"))
        if blocks > 0:
            mlir = mlir_program(options.llvm, Path("build/benchmarks/mlir_rewriting"))
            onnx.save(chain(blocks), model)
            for idle, text in (0, RULES), (100, idle_rules() + RULES):
                rules.write_text(text)
                ours = partial(nom_rewriting, options.nom, model, rules, blocks)
                title = f"{2 + idle} rules on {5 * blocks:,} operators"
                race(
                    title, ours, "MLIR", partial(mlir_rewriting, mlir, blocks, idle), options.turns
                )
        if options.megabytes >= 2:
            onnx.save(perceptron(options.megabytes), model)
            race(
                f"`nom opt` on {options.megabytes} MB",
                partial(seconds, partial(nom_json, options.nom, "opt", model, "-o", result)),
                "`cp` and `sync`",
                partial(seconds, partial(copy, model, Path(folder, "copy.onnx"))),
                options.turns,
            )


if __name__ == "__main__":
    main()
