import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import W, X, close, in_onnx_runtime, layer, op_types, parse, run, unary

import nomnigraph as nom

Y = np.maximum(X @ W * 3, 0)
CHAIN = "(float[2,4] x) => (float[2,4] y) { a = Abs(x) b = Sqrt(a) c = Neg(b) y = Exp(c) }"


def test_a_report_has_the_facts_of_the_command_line(tmp_path):
    model = unary(lambda b, x: b.Identity(x * 0.5 * (1 + b.Erf(x / math.sqrt(2)))), opset=17)
    model.save(tmp_path / "m.onnx")
    program = [Path(sys.executable).with_name("nom"), "opt", tmp_path / "m.onnx", "--json"]
    facts = json.loads(subprocess.run(program, check=True, capture_output=True).stdout)
    report = nom.optimize(model).report
    assert {**report.facts, "rewrite_ms": 0} == {**facts, "rewrite_ms": 0}
    assert "add opset=20" in repr(report) and "--" not in repr(report)
    assert op_types(nom.optimize(model, opset=report.newer_opset)) == ["Gelu"]
    with pytest.raises(AttributeError, match="before"):
        _ = report.beforr


def test_shapes_opsets_targets_and_float16():
    model = unary(lambda b, x: b.Mish(x @ W))
    fitted = nom.optimize(
        model, opset=13, shape={"x": (2, 4)}, target="allow MatMul, Softplus, Tanh, Mul"
    )
    assert (fitted.opset, fitted.outputs[0].shape) == (13, (2, 3))
    close(in_onnx_runtime(fitted, x=X)[0], run(model, x=X)[0])
    half = nom.optimize(model, float16=True, data={"x": X})
    assert 0 < half.report.float16["errors"]["y"] < 1e-2
    with pytest.raises(nom.Error, match="exact=True and float16=True"):
        nom.optimize(model, exact=True, float16=True)


def test_steps_can_be_listed_skipped_and_traced(tmp_path):
    model = unary(lambda b, x: b.Abs(x) + b.Abs(x))
    assert "merge_duplicates" in [step["name"] for step in nom.steps().built_in]
    assert op_types(nom.optimize(model, skip="merge_duplicates")).count("Abs") == 2
    assert op_types(nom.optimize(model, trace=tmp_path)).count("Abs") == 1
    assert "merge_duplicates" in (tmp_path / "index.html").read_text()


def test_what_cannot_be_verified_fails_unless_allowed():
    model = parse("(float[4] x) => (float[4] y) { a = acme.Mystery(x) y = Neg(a) }")
    options = dict(rules="rule gone: acme::Mystery(x) => x", verify=True)
    with pytest.raises(nom.Error, match="allow_unchecked=True"):
        nom.optimize(model, **options)
    assert nom.optimize(model, **options, allow_unchecked=True).report.verify["unverified"]


def test_gradients_whole_and_split():
    want, ones = X.T @ (3.0 * (Y > 0)), np.ones_like(Y)
    close(run(nom.grad(layer(), weights=True), x=X, y_grad=ones)[1], want)
    forward, backward = nom.grad(layer(), wrt="w", split=True)
    values = dict(zip([value.name for value in forward.outputs], run(forward, x=X), strict=True))
    values |= {"x": X, "w": W, "y_grad": ones}
    close(run(backward, **{value.name: values[value.name] for value in backward.inputs})[0], want)


def test_cutting_and_joining():
    model = parse(CHAIN)
    head = nom.edit(model, output="b", rename={"x": "image"}, dynamic={"x": {0: "N"}}, verify=True)
    assert (head.inputs[0].name, head.outputs[0].shape) == ("image", ("N", 4))
    whole = nom.edit(head, then=nom.edit(model, input="b"), verify=True)
    assert nom.compare(nom.edit(whole, rename={"image": "x"}), model, data={"x": X})
    assert [value.name for value in nom.edit(model, expose="[ac]").outputs] == ["y", "a", "c"]


def test_partition():
    parts = nom.partition(parse(CHAIN), "allow Abs, Sqrt, Exp", verify=True)
    assert [op_types(each) for each in parts.regions.values()] == [["Abs", "Sqrt"], ["Exp"]]
    close(in_onnx_runtime(parts.model, x=X)[0], np.exp(-np.sqrt(abs(X))))
    assert "2 regions" in repr(parts)


def test_compare_finds_the_first_difference():
    comparison = nom.compare(parse(CHAIN), parse(CHAIN.replace("Neg", "Sin")))
    assert not comparison and comparison.first == "c" and comparison.errors["y"] > 0.1
    assert nom.compare(parse(CHAIN), parse(CHAIN.replace("Abs", "Neg"))).errors == {"y": math.inf}


def test_reduce():
    assert op_types(nom.reduce(parse(CHAIN), lambda model: "Neg" in op_types(model))) == ["Neg"]


def test_pictures(tmp_path):
    rule = nom.rule("Relu(x)", name="plain")(lambda op, x: op.Max(x, 0))
    assert nom.dot(layer(), match=rule).report.matches == 1
    change = nom.dot(layer(), diff=nom.optimize(layer(), rules=rule, passes="rules"))
    assert repr(change) == "<Picture: 1 removed, 1 added, 0 changed>"
    change.save(tmp_path / "change.png")
    assert (tmp_path / "change.png").read_bytes().startswith(b"\x89PNG")
    assert "Relu" not in nom.dot(layer(), around="x", depth=1).source


def test_compiling_and_timing():
    executable = nom.compile(layer(), threads=1, verify=True)
    assert executable.report.verify["whole_runs"] > 0 and "1 thread" in repr(executable)
    noisy = nom.compile(unary(lambda b, x: b.RandomNormalLike(x)), seed=1)
    assert np.array_equal(noisy.run({"x": X}), noisy.run({"x": X}))
    assert nom.bench(layer(), data={"x": X}, repeat=3).repeat == 3
    assert "__global__" in nom.cuda_sources(layer())[0]


def test_ir_text_is_lowered(tmp_path):
    path = tmp_path / "f.ir"
    path.write_text("graph(%x : Tensor):\n  %y : Tensor = aten::neg(%x)\n  return (%y)\n")
    close(run(nom.load(path), x=X)[0], -X)
    close(in_onnx_runtime(nom.optimize(nom.load(path), data={"x": X}), x=X)[0], -X)
