"""Checks and times whole models on CUDA beside PyTorch, with all tensors on the device.

Exits with 1 if a result is wrong or a target is missed. With --rehearse the models are tiny,
PyTorch runs on the CPU if it is installed, and no time is judged.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from compare import PyTorch, Tensor

HEAD = 64


def transformer(torch: Any, width: int, depth: int) -> Any:
    """Takes x, and then a cache of keys and of values for each layer, if it is to decode."""
    nn = torch.nn

    def layer() -> Any:
        up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        return nn.ModuleDict(
            {
                "qkv": nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)),
                "out": nn.Linear(width, width),
                "mlp": nn.Sequential(nn.LayerNorm(width), up, nn.GELU(), down),
            }
        )

    def forward(layers: Any, x: Tensor, *cache: Tensor) -> tuple[Tensor, ...]:
        grown = []
        for index, parts in enumerate(layers):
            heads = parts["qkv"](x).reshape(*x.shape[:2], -1, HEAD).transpose(1, 2)
            q, k, v = heads.chunk(3, 1)
            if cache:
                k, v = torch.cat([cache[2 * index], k], 2), torch.cat([cache[2 * index + 1], v], 2)
                grown += [k, v]
            mixed = nn.functional.scaled_dot_product_attention(q, k, v)
            x = x + parts["out"](mixed.transpose(1, 2).flatten(2))
            x = x + parts["mlp"](x)
        return x, *grown

    kind = type("Transformer", (nn.ModuleList,), {"forward": forward})
    return kind(layer() for _ in range(depth)).eval()


def cases(torch: Any, is_tiny: bool) -> dict[str, tuple[Any, list[Tensor]]]:
    width, depth, batch, length = (HEAD, 1, 1, 4) if is_tiny else (768, 12, 8, 512)
    cache = [torch.randn(1, width // HEAD, length, HEAD) for _ in range(2 * depth)]
    model = transformer(torch, width, depth)
    return {
        "encoder": (model, [torch.randn(batch, length, width)]),
        "decoding": (model, [torch.randn(1, 1, width), *cache]),
    }


def ours(torch: Any, model: Any, inputs: list[Tensor], command: list[str], calls: int) -> float:
    """gpu_timings compares its outputs with PyTorch's before it times anything."""
    numpy: Any = importlib.import_module("numpy")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        torch.onnx.export(model, tuple(inputs), folder / "model.onnx", dynamo=False)
        for kind, tensors in ("input", inputs), ("output", model(*inputs)):
            for index, tensor in enumerate(tensors):
                numpy.save(folder / f"{kind}_{index}.npy", tensor.numpy())
        said = subprocess.check_output([*command, "--model", name, str(calls)])
    return float(json.loads(said)["seconds"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("timings", nargs="+", help="the command that starts gpu_timings")
    options = parser.parse_args()
    if not all(importlib.util.find_spec(package) for package in ("torch", "onnx")):
        print(f"{sys.executable} lacks torch or onnx, so there are no whole models.")
        return 0 if options.rehearse else 1

    pytorch = PyTorch("cpu" if options.rehearse else "cuda")
    torch, calls, missed = pytorch.torch, 1 if options.rehearse else 20, []
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    print(f"{'microseconds':<12} {'nom':>9} {'eager':>9} {'compile':>9}")
    for name, (model, inputs) in cases(torch, options.rehearse).items():
        own = ours(torch, model.cpu(), inputs, options.timings, calls)
        model, inputs = model.to(pytorch.device), [each.to(pytorch.device) for each in inputs]
        compiled = torch.compile(model, backend="eager" if options.rehearse else "inductor")
        eager, fused = (pytorch.seconds(work, inputs, calls) for work in (model, compiled))
        print(f"{name:<12} {own * 1e6:>9.1f} {eager * 1e6:>9.1f} {fused * 1e6:>9.1f}", flush=True)
        if own > fused and not options.rehearse:
            missed.append(name)
    for name in missed:
        print(f"MISSED {name}: no slower than torch.compile")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
