"""Each operator alone beside ONNX Runtime, on one thread and about a million elements.

A case is a line of ONNX's text. Its operands are known by their names, which `OPERANDS` explains.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime

OPSET, LIMIT = 23, 2.0
RANDOM = np.random.default_rng(0)


def real(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def whole(end: int, *shape: int, dtype: Any = np.int64) -> Any:
    return RANDOM.integers(0, end, shape).astype(dtype)


# Those that start with a capital are constants of the model.
OPERANDS: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("x", "y"), lambda: real(1024, 1024)),
    **dict.fromkeys(
        ("unit", "unit2"), lambda: RANDOM.uniform(0.01, 0.99, (1024, 1024)).astype("f")
    ),
    **dict.fromkeys(("p", "q"), lambda: real(1024, 1024) > 0),
    **dict.fromkeys(("i", "j"), lambda: 1 + whole(7, 1024, 1024, dtype=np.uint32)),
    **dict.fromkeys(("thin", "thin2"), lambda: real(1 << 18, 3)),
    **dict.fromkeys(("Row", "Row2"), lambda: real(1024)),
    **dict.fromkeys(("Channels", "Channels2"), lambda: 1 + real(64) ** 2),
    **dict.fromkeys(("heads", "heads2", "heads3"), lambda: real(1, 8, 512, 64)),
    **dict.fromkeys(("Angles", "Angles2"), lambda: real(1, 512, 32)),
    "large": lambda: 1 + real(1024, 1024) ** 2,
    "bytes": lambda: whole(256, 1024, 1024, dtype=np.uint8),
    "Bytes": lambda: whole(100, 1024, 256, dtype=np.int8),
    "places": lambda: whole(1024, 1024, 1024),
    "rows": lambda: RANDOM.permutation(1024),
    "column": lambda: RANDOM.permutation(1024)[:, None],
    "pairs": lambda: whole(1024, 1 << 18, 2),
    "chosen": lambda: real(1024) > 0,
    "image": lambda: real(1, 64, 128, 128),
    "grid": lambda: np.tanh(real(1, 128, 128, 2)),
    "theta": lambda: real(8, 2, 3),
    "squares": lambda: real(4096, 8, 8),
    "signal": lambda: real(256, 1024, 1),
    "sound": lambda: real(1, 1 << 16, 1),
    "steps": lambda: real(128, 4, 256),
    "Matrix": lambda: real(1024, 256),
    "Filters": lambda: real(64, 64, 3, 3),
    "Depthwise": lambda: real(64, 1, 3, 3),
    **{f"Gates{n}{x}": lambda n=n: real(1, n * 256, 256) / 16 for n in (1, 3, 4) for x in "wr"},  # type: ignore[misc]
    "Scale": lambda: np.array(0.05, np.float32),
    "Zero": lambda: np.array(128, np.uint8),
}

UNARY = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Hardmax
    IsInf IsNaN LeakyRelu LogSoftmax LpNormalization Mish Neg NonZero Reciprocal Relu Round Selu
    Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Tan Tanh ThresholdedRelu Transpose Trilu
    RandomNormalLike RandomUniformLike EyeLike"""
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
OTHERS = """Acosh(large); Bernoulli(unit); Not(p); BitwiseNot(i); Pow(unit, y); Mod(i, j)
    Mod<fmod=1>(x, y); BitShift<direction="LEFT">(i, j); PRelu(x, Row); Clip(x, Scale)
    Where(p, x, y); Add(thin, thin2); Cast<to=10>(x); Cast<to=6>(x); Cast<to=1>(places)
    Softmax<axis=0>(x); Softmax(thin); ReduceSum(thin, [1]); ReduceSum(thin, [0])
    ReduceMax(thin, [1]); ArgMax<axis=1>(x); ArgMin<axis=0>(x); CumSum(x, 0); CumSum(x, 1)
    r, r2 = TopK(x, [8]); Gather(x, rows); Gather<axis=1>(x, rows)
    GatherElements<axis=1>(x, places); GatherElements(x, places); GatherND(x, pairs)
    ScatterElements<axis=1, reduction="add">(x, places, y); ScatterND(x, column, y)
    Compress<axis=0>(x, chosen); Concat<axis=0>(x, y); Concat<axis=1>(thin, thin2)
    r, r2 = Split<axis=1, num_outputs=2>(x); Slice(x, [1], [999], [1], [2]); Pad(x, [1, 2, 3, 4])
    Tile(thin, [1, 2]); Pad<mode="reflect">(image, [0, 0, 1, 1, 0, 0, 1, 1])
    Expand(column, [1024, 1024]); Transpose(thin); Transpose<perm=[0, 2, 3, 1]>(image)
    DepthToSpace<blocksize=2>(image); SpaceToDepth<blocksize=2>(image)
    CenterCropPad(x, [1000, 1100]); OneHot(rows, 1024, [0, 1])
    Resize(image, "", "", [1, 64, 256, 256])
    Resize<mode="linear">(image, "", "", [1, 64, 256, 256])
    Resize<mode="cubic">(image, "", "", [1, 64, 200, 200]); GridSample(image, grid)
    AffineGrid(theta, [8, 1, 128, 128]); MatMul(x, Matrix); Gemm<transB=1>(x, y)
    Einsum<equation="ij,kj->ik">(x, y); Conv<pads=[1, 1, 1, 1]>(image, Filters)
    Conv<group=64>(image, Depthwise); ConvTranspose<strides=[2, 2]>(image, Filters)
    MaxPool<kernel_shape=[3, 3], strides=[2, 2]>(image)
    AveragePool<kernel_shape=[3, 3], strides=[2, 2]>(image); LpPool<kernel_shape=[2, 2]>(image)
    GlobalAveragePool(image); GlobalMaxPool(image); GlobalLpPool(image); LRN<size=5>(image)
    LayerNormalization(x, Row, Row2); RMSNormalization(x, Row)
    BatchNormalization(image, Channels, Channels, Channels2, Channels2)
    InstanceNormalization(image, Channels, Channels2)
    GroupNormalization<num_groups=8>(image, Channels, Channels2)
    MeanVarianceNormalization(image); Attention<is_causal=1>(heads, heads2, heads3)
    RotaryEmbedding(heads, Angles, Angles2); LSTM<hidden_size=256>(steps, Gates4w, Gates4r)
    GRU<hidden_size=256>(steps, Gates3w, Gates3r); RNN<hidden_size=256>(steps, Gates1w, Gates1r)
    QuantizeLinear(x, Scale, Zero); DequantizeLinear(bytes, Scale, Zero)
    r, r2, r3 = DynamicQuantizeLinear(x); MatMulInteger(bytes, Bytes)
    SoftmaxCrossEntropyLoss(x, rows); NegativeLogLikelihoodLoss(x, rows); Det(squares)
    DFT(signal); STFT(sound, 128, "", 512); Unique(rows)"""


def cases() -> list[str]:
    lines = [f"{name}(x)" for name in UNARY.split()]
    lines += [f"{name}(unit)" for name in ("Acos", "Asin", "Atanh", "Log", "Sqrt")]
    lines += [f"{name}(x, y)" for name in BINARY.split()]
    lines += [f"{name}(p, q)" for name in ("And", "Or", "Xor")]
    lines += [f"Bitwise{name}(i, j)" for name in ("And", "Or", "Xor")]
    lines += [f"Reduce{name}(unit, [{axis}])" for name in REDUCTIONS.split() for axis in (0, 1)]
    return lines + [line.strip() for line in re.split("[;\n]", OTHERS)]


def model_of(case: str) -> tuple[Any, dict[str, Any]]:
    arrays: dict[str, Any] = {}

    def named(found: re.Match[str]) -> str:
        word = found[0]
        name = word if word in OPERANDS else f"Literal{len(arrays)}"
        arrays[name] = OPERANDS[word]() if word in OPERANDS else np.array(json.loads(word))
        return name

    head, _, operands = case.rpartition("(")
    operands = re.sub(r"\[.*?\]|\w+", named, operands)
    node = onnx.parser.parse_node(f"{'' if head.startswith('r, ') else 'r = '}{head}({operands}")
    feeds = {name: array for name, array in arrays.items() if name[0].islower()}
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feeds.items()
    ]
    constants = [onnx.numpy_helper.from_array(a, n) for n, a in arrays.items() if n not in feeds]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph([node], "g", inputs, outputs, constants)
    opset = helper.make_opsetid("", OPSET)
    return helper.make_model(graph, opset_imports=[opset], ir_version=11), feeds


def peer_ms(model: Any, feeds: dict[str, Any], repeat: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def main() -> int:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--nom", default="build/cli/nom")
    flags.add_argument("--repeat", type=int, default=7, help="the best of this many runs counts")
    flags.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases")
    options = flags.parse_args()
    onnxruntime.set_default_logger_severity(4)
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        path, data = Path(folder, "model.onnx"), Path(folder, "data.npz")
        for case in filter(re.compile(options.pattern).search, cases()):
            model, feeds = model_of(case)
            onnx.save(model, path)
            np.savez(data, **feeds)
            command = [options.nom, "bench", path, "--data", data, "--threads", "1", "--json"]
            said = subprocess.check_output([*command, "--repeat", str(options.repeat)])
            ours = json.loads(said)["min_ms"]
            try:
                theirs = peer_ms(model, feeds, options.repeat)
            except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
                print(f"{'':>6} {ours:>8.3f} {'':>8}  {case}")
                continue
            ratios[case] = ours / theirs
            print(f"{ours / theirs:>6.2f} {ours:>8.3f} {theirs:>8.3f}  {case}", flush=True)
    slow = [case for case, ratio in ratios.items() if ratio > LIMIT]
    mean = np.exp(np.log(list(ratios.values())).mean())
    print(f"{len(ratios)} cases, geometric mean {mean:.2f}, {len(slow)} above {LIMIT}")
    return 1 if slow else 0


if __name__ == "__main__":
    raise SystemExit(main())
