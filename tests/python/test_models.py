import copy
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import W, X, close, in_onnx_runtime, layer, op_types, parse, run, unary

import nomnigraph as nom

DTYPES = """float16 float32 float64 bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 bfloat16
    float8_e4m3fn float8_e5m2fnuz float4_e2m1fn int4 uint4 int2 uint2""".split()  # noqa: SIM905

BRANCHING = """(float[N,4] x, bool c) => (float[N,4] y) {
    a = Abs(x)
    y = If(c) <then_branch = t () => (float[N,4] p) { p = Neg(a) },
               else_branch = e () => (float[N,4] q) { q = Exp(x) }> }"""
DIAMOND = (
    "(float[4] x) => (float[4] y) { a = Abs(x) b = Neg(a) c = Exp(a) d = Add(b, c) y = Sin(d) }"
)


def test_shapes_are_formulas_in_named_sizes():
    model = parse(
        "(float[N,4] x, float[?] u) => (float[M,4] y, float[?] v)"
        " { y = Concat<axis=0>(x, x) v = Neg(u) }"
    )
    assert [value.shape for value in model.outputs] == [("2*N", 4), (None,)]


def test_attributes_include_defaults_and_operands_may_be_left_out():
    clip, softmax = parse(
        "(float[4] x, float m) => (float[4] y) { a = Clip(x, , m) y = Softmax(a) }"
    ).nodes
    assert clip.inputs[1] is None and clip.inputs[2].is_input
    assert dict(softmax.attributes) == {"axis": -1}
    assert softmax.outputs[0].is_output and not clip.outputs[0].is_output
    with pytest.raises(TypeError):
        softmax.attributes["axis"] = 0


def test_blocks_can_be_walked():
    model = parse(BRANCHING)
    absolute, branch = model.body.nodes
    assert op_types(model) == ["Abs", "If", "Neg", "Exp"]
    (negation,) = branch.blocks["then_branch"].nodes
    assert absolute.outputs[0].consumers == [negation]
    assert negation.block.owner == branch and model.body.owner is None
    assert branch in model.reachable(absolute)


def test_graph_algorithms():
    model = parse(DIAMOND)
    a, b, c, d, y = model.nodes
    assert model.dominators() == {a: None, b: a, c: a, d: a, y: d}
    assert model.dominators(b) == {b: None, d: b, y: d}
    assert model.post_dominators() == {a: d, b: d, c: d, d: y, y: None}
    assert model.reachable(b) == [b, d, y] and model.reaching(model.value("c")) == [c, a]
    assert model.binary_match(lambda node: node != c) == [[a, b], [d, y]]
    with pytest.raises(nom.Error, match="another model"):
        model.reachable(parse(DIAMOND).nodes[0])


@pytest.mark.parametrize("name", DTYPES)
def test_every_element_type_goes_in_and_out_as_onnx_stores_it(name):
    array = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0]]).astype(getattr(ml_dtypes, name, name))
    b = nom.Builder(25)
    b.output(b.constant(array.T, "w"), "w")
    model = b.build()
    stored = numpy_helper.to_array(model.to_onnx().graph.initializer[0])
    for got in stored, nom.load(model.to_bytes()).outputs[0].constant, run(model)[0]:
        assert got.dtype == array.dtype and np.array_equal(got, array.T)
    assert model.outputs[0].dtype == array.dtype
    assert not model.outputs[0].constant.flags.writeable


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LazilyNegated(OnlyDlpack):
    """As `tensor.conj().imag` is in PyTorch."""

    def resolve_neg(self):
        return -self.array


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x.astype(">f4"),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape),
        memoryview,
        OnlyDlpack,
        lambda x: LazilyNegated(-x),
        lambda x: OnlyDlpack(np.asfortranarray(x)),
    ],
)
def test_an_array_in_any_layout_gives_the_same(disguise):
    close(run(unary(lambda b, x: -x), x=disguise(X))[0], -X)


def test_scalars_and_empty_arrays():
    assert run(unary(lambda b, x: -x, shape=()), x=np.float32(2))[0].tolist() == -2
    assert run(layer(), x=X[:0])[0].shape == (0, 3)


def test_outputs_are_the_callers_own():
    b = nom.Builder()
    x = b.input("x", np.float32, (2, 4))
    negated = -x
    for name, value in {
        "a": b.Reshape(x, [8]),
        "b": b.constant(W),
        "c": negated,
        "d": negated,
    }.items():
        b.output(value, name)
    executable, given = nom.compile(b.build()), X.copy()
    first = executable.run({"x": given})
    for each in first[:3]:
        each[...] = 7
    assert np.array_equal(given, X) and np.array_equal(executable.run({"x": X + 1})[1], W)
    assert np.array_equal(first[3], -X)


def test_a_constant_is_a_copy_of_its_array():
    weights = W.copy()
    model = unary(lambda b, x: x @ weights)
    weights[...] = 0
    close(run(model, x=X)[0], X @ W)


@pytest.mark.parametrize("rows", [4, 100_000])
@pytest.mark.parametrize("is_external", [False, True])
def test_a_model_outlives_its_file(tmp_path, rows, is_external):
    weights = np.arange(rows * 4, dtype=np.float32).reshape(rows, 4)
    proto = unary(lambda b, x: x + weights, shape=(4,)).to_onnx()
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=0)
    model = nom.load(tmp_path / "m.onnx")
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert np.array_equal(model.nodes[0].inputs[1].constant, weights)


def test_a_model_is_saved_over_its_own_files(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(
        layer().to_onnx(),
        path,
        save_as_external_data=True,
        location="m.onnx.data",
        size_threshold=0,
    )
    for is_mapped in False, True:
        nom.load(path, mapped=is_mapped).save(path)
        close(run(nom.load(path), x=X)[0], np.maximum(X @ W * 3, 0))


def test_a_name_that_is_no_utf8_comes_back():
    model = nom.load(unary(lambda b, x: -x).to_bytes().replace(b"\n\x01x", b"\n\x01\xff"))
    close(nom.compile(model).run({model.inputs[0].name: X})[0], -X)
    assert "\ufffd" in repr(model)


def test_copies_and_pickles_keep_the_report():
    model = nom.optimize(unary(lambda b, x: b.Identity(-x) + 1))
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert other.report.fired == model.report.fired != {}
        close(in_onnx_runtime(other, x=X)[0], 1 - X)


def test_a_summary_shows_names_as_text():
    value = helper.make_tensor_value_info("<script>", onnx.TensorProto.FLOAT, [1])
    model = nom.load(helper.make_model(helper.make_graph([], "g", [value], [value])))
    assert "&lt;script&gt;" in model._repr_html_() and "<script>" not in model._repr_html_()
    assert repr(layer()) == "<Model (x: f32[N,4]) -> (y: f32[N,3]), 3 nodes, opset 20>"
    assert nom.info(layer()).operators == {"MatMul": 1, "Mul": 1, "Relu": 1}
