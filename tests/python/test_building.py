import numpy as np
import pytest
from support import W, X, close, in_onnx_runtime, op_types, unary

import nomnigraph as nom


@pytest.mark.parametrize("opset", [11, 13, 20])
def test_numbers_lists_and_attributes_take_the_form_that_the_opset_needs(opset):
    def build(b, x):
        total = b.ReduceSum((1 - x) ** 2 / 4, axes=[1], keepdims=False)
        return b.Cast(b.Clip(b.Reshape(total, [-1, 1]), max=3), to=np.float64)

    (got,) = in_onnx_runtime(unary(build, opset=opset), x=X)
    assert got.dtype == np.float64
    close(got, np.minimum(((1 - X) ** 2 / 4).sum(1, keepdims=True), 3))


def test_an_array_on_the_left_and_several_results():
    model = unary(lambda b, x: b.TopK(W.T @ b.Transpose(x), [1], _outputs=2)[0], shape=(2, 4))
    close(in_onnx_runtime(model, x=X)[0], (W.T @ X.T).max(1, keepdims=True))


def test_branches_and_loops():
    def build(b, x):
        def body(op, trip, goes_on, total):
            is_even = op.Equal(op.Mod(trip, 2), 0)
            return goes_on, op.If(
                is_even, then_branch=lambda op: total + x, else_branch=lambda op: total
            )

        return b.Reshape(b.Loop(np.int64(5), np.bool_(True), x, body=body), [2, 4])

    close(in_onnx_runtime(unary(build), x=X)[0], 4 * X)


def test_a_mistake_adds_nothing():
    b = nom.Builder(13)
    x = b.input("x", np.float32, (2, 4))
    c = b.input("c", bool, ())
    for mistake, message in [
        (lambda: b.Rellu(x), "did you mean 'Relu'"),
        (lambda: b.Softmax(x, axes=1), "did you mean 'axis'"),
        (lambda: b.Relu(x, x), "at most 1 operand"),
        (lambda: x @ x, "MatMul"),
        (lambda: x + X.astype(np.float64), "f64"),
        (lambda: b.Mish(x), "opset"),
        (lambda: b.Pad(x, [0, 0, 1, 1], mode="mirror"), "only:.*reflect"),
        (lambda: b.Concat([x, x], axis=0), "operands of their own"),
        (lambda: b.If(c, then_branch=lambda op: -x), "else_branch"),
        (lambda: b.If(c, then_branch=lambda op: -x, else_branch=lambda op: (x, x)), "2 values"),
        (lambda: b.input("x", np.float32, ()), "already"),
        (lambda: b.input("z", np.float32, (-1, 3)), "give a name"),
        (lambda: x + nom.Builder().input("x", np.float32, (2, 4)), "another model"),
    ]:
        with pytest.raises(nom.Error, match=message):
            mistake()
    b.output(-x, "y")
    assert op_types(b.build()) == ["Neg"]


def test_a_built_model_is_apart_from_its_builder():
    b = nom.Builder()
    x = b.input("x", np.float32, (4,))
    b.output(-x, "y")
    first = b.build()
    b.output(b.Abs(x), "z")
    assert (op_types(first), op_types(b.build())) == (["Neg"], ["Neg", "Abs"])
    with pytest.raises(nom.Error, match="not here"):
        first.inputs[0] + 1
