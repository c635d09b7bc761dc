import numpy as np
import onnx.parser
import onnxruntime

import nomnigraph as nom

X = np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)
W = np.arange(12, dtype=np.float32).reshape(4, 3) / 7 - 0.5


def parse(text, opset=20):
    head = f'<ir_version: 10, opset_import: ["" : {opset}, "acme" : 1]>'
    return nom.load(onnx.parser.parse_model(f"{head} g {text}"))


def layer():
    """Relu(x @ W * 3)."""
    b = nom.Builder()
    x = b.input("x", np.float32, ("N", 4))
    b.output(b.Relu(x @ b.constant(W, "w") * 3), "y")
    return b.build()


def unary(build, dtype=np.float32, shape=("N", 4), **options):
    b = nom.Builder(**options)
    b.output(build(b, b.input("x", dtype, shape)), "y")
    return b.build()


def op_types(model):
    return [node.op_type for node in model.nodes]


def run(model, **inputs):
    return nom.compile(model).run(inputs)


def in_onnx_runtime(model, **inputs):
    onnx.checker.check_model(model.to_onnx(), full_check=True)
    return onnxruntime.InferenceSession(model.to_bytes()).run(None, inputs)


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
