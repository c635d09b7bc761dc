"""`nom opt` beside onnxscript, OnnxSlim and ONNX Runtime, on models from Hugging Face.

Each time covers reading, optimising and writing. The peers are imported before their clock starts,
while nom's time includes starting its process. nom's result is checked in ONNX Runtime.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer
import onnxslim
from common import Feeds, nom_json, parser, seconds, session
from huggingface_hub import hf_hub_download
from onnxscript import ir


@dataclass
class Subject:
    repository: str
    file: str
    feeds: Feeds


TOKENS = np.random.default_rng(0).integers(1, 100, (2, 19))
SUBJECTS = {
    "all-MiniLM-L6-v2": Subject(
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model.onnx",
        {
            "input_ids": TOKENS,
            "attention_mask": (TOKENS > 10).astype(np.int64),
            "token_type_ids": np.zeros_like(TOKENS),
        },
    ),
    "Piper ljspeech-medium": Subject(
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        # With both noise scales at 0, the voice is the same in every run.
        {
            "input": TOKENS[:1],
            "input_lengths": np.array([19]),
            "scales": np.array([0, 1, 0], np.float32),
        },
    ),
}


def with_nom(program: Path, source: Path, result: Path) -> None:
    nom_json(program, "opt", source, "-o", result)


def with_onnxscript(source: Path, result: Path) -> None:
    ir.save(onnxscript.optimizer.optimize(ir.load(source)), result)


def with_onnxslim(source: Path, result: Path) -> None:
    onnx.save(onnxslim.slim(onnx.load(source)), result)


def with_onnx_runtime(source: Path, result: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(result)
    onnxruntime.InferenceSession(source, options)


def count_nodes(graph: Any) -> int:
    """Constants aside: a Constant node and an initializer are the same thing."""
    inner = [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
    own = [node for node in graph.node if node.op_type != "Constant"]
    return len(own) + sum(map(count_nodes, inner))


def largest_error(source: Path, result: Path, feeds: Feeds) -> float:
    """Relative to the largest element of each output."""
    want, got = (session(path, optimised=False).run(None, feeds) for path in (source, result))
    return max(float(np.abs(a - b).max() / np.abs(b).max()) for a, b in zip(got, want, strict=True))


def seconds_of(optimise: Callable[[Path, Path], None], source: Path, result: Path) -> float:
    result.unlink(missing_ok=True)
    return seconds(partial(optimise, source, result))


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--repeat", type=int, default=3, help="the best of this many runs counts")
    flags.add_argument("models", nargs="*", default=list(SUBJECTS), help="the default is all")
    args = flags.parse_args()
    onnxruntime.set_default_logger_severity(3)
    tools: dict[str, Callable[[Path, Path], None]] = {
        "nom": partial(with_nom, args.nom),
        "onnxscript": with_onnxscript,
        "OnnxSlim": with_onnxslim,
        "ONNX Runtime, basic": with_onnx_runtime,
    }
    print("| model | tool | nodes | seconds |\n|---|---|---:|---:|")
    for name in args.models:
        subject = SUBJECTS[name]
        source = Path(hf_hub_download(subject.repository, subject.file))
        print(f"| {name} | as exported | {count_nodes(onnx.load(source).graph)} | |")
        for tool, optimise in tools.items():
            with tempfile.TemporaryDirectory() as folder:
                result = Path(folder) / "result.onnx"
                best = min(seconds_of(optimise, source, result) for _ in range(args.repeat))
                print(
                    f"| | {tool} | {count_nodes(onnx.load(result).graph)} | {best:.3g} |",
                    flush=True,
                )
                if (
                    tool == "nom"
                    and not (error := largest_error(source, result, subject.feeds)) < 1e-3
                ):
                    raise SystemExit(f"nom changed the results of {name} by {error:g}")


if __name__ == "__main__":
    main()
