"""What a gradient costs: the nodes and run time of `nom grad`'s model over the forward model's.

It measures a transformer encoder that it builds, and each FOLDER that holds a model.onnx and a
test_data_set_0. The gradient is with respect to all weights, and the forward model is the one that
`nom opt` writes. Both run on one thread and in turns, and the best run of each counts.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from common import Feeds, nom_json, parser, read_tensor, session, write_feeds
from networks import encoder, normal


def stored_feeds(folder: Path) -> Feeds:
    inputs = onnx.load(folder / "model.onnx").graph.input
    paths = (folder / f"test_data_set_0/input_{index}.pb" for index in range(len(inputs)))
    return {
        value.name: read_tensor(path)
        for value, path in zip(inputs, paths, strict=True)
        if path.exists()
    }


def cpu_ms(runner: Any, feeds: Feeds) -> float:
    start = time.process_time()
    runner.run(None, feeds)
    return 1000 * (time.process_time() - start)


def nom_ms(nom: Path, model: Path, feeds: Feeds, repeat: int) -> float:
    folder = write_feeds(model.with_suffix(".inputs"), feeds)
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
    flags = parser(__doc__)
    flags.add_argument("--repeat", type=int, default=10, help="the best of this many runs counts")
    flags.add_argument("--layers", type=int, default=12, help="of the encoder; 0 leaves it out")
    flags.add_argument("--width", type=int, default=768)
    flags.add_argument("--tokens", type=int, default=128)
    flags.add_argument("folders", nargs="*", type=Path)
    options = flags.parse_args()

    print("| model | nodes | ratio | ONNX Runtime | ratio | nom | ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for folder in options.folders:
        measure(
            options.nom, folder.name, folder / "model.onnx", stored_feeds(folder), options.repeat
        )
    if options.layers > 0:
        with tempfile.TemporaryDirectory() as scratch:
            model, feeds = encoder(options.layers, options.width, options.tokens, 20, dynamic=True)
            onnx.save(model, path := Path(scratch, "encoder.onnx"))
            name = f"encoder, {options.layers} layers of {options.width}"
            measure(options.nom, name, path, feeds, options.repeat)


if __name__ == "__main__":
    main()
