import traceback

import numpy as np
import pytest
from support import W, X, close, in_onnx_runtime, layer, op_types, parse, run, unary

import nomnigraph as nom


def apply(model, *rules, **options):
    return nom.optimize(model, rules=rules, passes=["rules"], **options)


def test_every_kind_of_name_reaches_the_function():
    seen = {}

    @nom.rule("$f(y @ Concat(xs..., axis=a), **rest)")
    def look(op, f, y, xs, a, rest):
        seen.update(f=f, y=y.name, xs=[x.name for x in xs], a=a, rest=rest, opset=op.opset)

    text = "(float[2] p, float[3] q) => (float[5] z)"
    text += " { y = Concat<axis=0>(p, q) z = Elu<alpha=0.5>(y) }"
    apply(parse(text), look)
    assert seen == dict(f="Elu", y="y", xs=["p", "q"], a=0, rest={"alpha": 0.5}, opset=20)


@pytest.mark.parametrize(("rank", "answer", "count"), [(2, True, 1), (2, False, 0), (3, True, 0)])
def test_a_text_guard_and_a_python_guard_must_both_hold(rank, answer, count):
    @nom.rule(
        "Relu(x)",
        when=[f"rank(x) == {rank}", lambda x: answer and x.shape == ("N", 3)],
        approx=True,
    )
    def as_max(op, x):
        return op.Max(x, 0)

    after = apply(layer(), as_max, verify=True)
    assert after.report.fired["as_max"] == count
    close(in_onnx_runtime(after, x=X)[0], np.maximum(X @ W * 3, 0))


def test_a_python_guard_is_explained_by_its_name():
    def is_wide(x):
        return x.shape[1] > 100

    rule = nom.rule("Relu(x)", when=is_wide, name="wide")(lambda op, x: x)
    report = nom.explain(layer(), rule)
    assert "is_wide" in repr(report) and "test_rules.py" in repr(report)
    assert report.explain["wide"][0]["cause"] == "guard"


def test_a_rule_with_two_roots_and_an_operator_from_text():
    @nom.rule("Sin(x), Cos(x)")
    def both(op, x):
        return op["acme::SinCos"](x, _outputs=2)

    model = unary(lambda b, x: b.Sin(x) / b.Cos(x))
    after = apply(model, "op acme::SinCos(x) = Sin(x), Cos(x)", both, verify=True)
    assert op_types(after) == ["SinCos", "Div"] and after.nodes[0].domain == "acme"
    close(in_onnx_runtime(after, x=X)[0], np.tan(X))


def test_a_rule_matches_by_meaning_and_may_return_an_array():
    @nom.rule("like(x * Sigmoid(x))", approx=True)
    def swish(op, x):
        return op.Swish(x)

    @nom.rule("Exp(w)", when="is_const(w)", approx=True)
    def fold(op, w):
        return np.exp(w.constant)

    model = unary(lambda b, x: x / (1 + b.Exp(-x)) @ b.Exp(W), opset=24)
    assert op_types(apply(model, swish, fold, verify=True)) == ["Swish", "MatMul"]


def test_rules_come_from_files_and_from_indented_text(tmp_path):
    path = tmp_path / "my.rules"
    path.write_bytes("\ufeffapprox rule gone: Relu(x) => Max(x, 0)\r\n".encode("utf-16-le"))
    text = """
        approx rule gone: Relu(x)
            => Max(x, 0)
    """
    for rules in path, str(path), text:
        assert apply(layer(), rules).report.fired["gone"] == 1
    with pytest.raises(FileNotFoundError):
        apply(layer(), "absent.rules")


def test_an_exception_comes_out_as_itself_with_its_traceback():
    mine = ZeroDivisionError("mine")

    def fails(x):
        raise mine

    model = layer()
    in_guard = nom.rule("Relu(x)", when=fails)(lambda op, x: x)
    in_result = nom.rule("Relu(x)")(lambda op, x: fails(op.Neg(x)))
    for rule in in_guard, in_result:
        for call in lambda r: apply(model, r), lambda r: nom.explain(model, r), nom.check:
            with pytest.raises(ZeroDivisionError) as raised:
                call(rule)
            assert raised.value is mine
            assert "fails" in [frame.name for frame in traceback.extract_tb(raised.tb)]
    assert op_types(model) == ["MatMul", "Mul", "Relu"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (nom.rule("Relu(x)")(lambda op, y: y), "takes 'y'.*names only: x"),
        (nom.rule("Relu(x)")(lambda x: x), "must be `op`"),
        (nom.rule("Rellu(x)")(lambda op, x: x), "(?s)test_rules.py.*did you mean 'Relu'"),
        (nom.rule("Relu(x)", when="rnak(x) == 2")(lambda op, x: x), "rank"),
        (nom.rule("Relu(x)")(lambda op, x: op.Rellu(x)), "did you mean 'Relu'"),
        (nom.rule("Relu(x)")(lambda op, x: (x, x)), "returned 2 values"),
        (nom.rule("Relu(x)")(lambda op, x: x.producer), "one of its `outputs`"),
        (nom.rule("Relu(x)", name="loops")(lambda op, x: op.Relu(op.Abs(x))), "loops.*own result"),
    ],
)
def test_a_mistake_in_a_rule_is_named(rule, message):
    with pytest.raises(nom.Error, match=message):
        apply(layer(), rule)


def test_a_rule_that_cannot_have_an_effect_is_not_passed_over_in_silence():
    doubles = nom.rule("x * s", when="is_const(s)")(lambda op, x, s: x * np.array([3.0]))
    with pytest.warns(UserWarning, match="refused.*f64"):
        assert op_types(apply(layer(), doubles)) == op_types(layer())
    with pytest.raises(nom.Error, match="never be applied"):
        nom.optimize(layer(), rules=doubles, passes=["clean"])
    with pytest.raises(TypeError, match="@nom.rule"):
        nom.optimize(layer(), rules=[lambda op, x: x])


def test_check_tells_right_from_wrong():
    @nom.rule("MatMul(x, w) * s", when="is_const(w) and is_const(s) and rank(s) == 0", approx=True)
    def right(op, x, w, s):
        return x @ (w.constant * s.constant)

    wrong = nom.rule("Abs(x)", name="wrong")(lambda op, x: op.Relu(x))
    report = nom.check([right, wrong, "rule twice: Neg(Neg(x)) => x"])
    assert (report.passed, report.failed) == (["right", "twice"], ["wrong"])
    assert not report and "counter-example" in repr(report)
    assert nom.check("rule twice: Neg(Neg(x)) => x") and not nom.check([])


def test_a_pass_builds_in_steps_that_are_verified():
    def as_max(rw):
        for node in rw.nodes:
            if node.op_type == "Relu":
                assert rw.replace(node, lambda op, x=node.inputs[0]: op.Max(x, 0))
                assert not node.is_alive

    after = nom.optimize(layer(), passes=["clean", as_max], verify=True)
    assert op_types(after) == ["MatMul", "Mul", "Max"] and after.report.fired["as_max"] == 1


def test_a_wrong_step_among_many_is_blamed_on_its_pass():
    def careless(rw):
        for node in rw.nodes:
            try:
                if node.op_type == "Sin":
                    rw.replace(node, lambda op, x=node.inputs[0]: op.Cos(x))
            except Exception:
                pytest.fail("what ends a replay is no ordinary exception")

    model = unary(lambda b, x: b.Sin(b.Sin(b.Sin(x))))
    with pytest.raises(nom.RulesAtFault) as raised:
        nom.optimize(model, passes=careless, verify=True)
    assert raised.value.names == ["careless"]


def test_a_refused_step_raises_and_changes_nothing():
    def tries(rw):
        product, scale, relu = rw.nodes
        with pytest.raises(nom.Refusal, match="shape"):
            rw.replace(relu, rw.inputs[0])
        with pytest.raises(nom.Refusal, match="cycle|depend"):
            rw.replace(product, relu.outputs[0])
        with pytest.raises(nom.Error, match="in use"):
            rw.erase(scale)
        with pytest.raises(nom.Error, match="lambda op"):
            scale.outputs[0] * 2
        with pytest.raises(nom.Error, match="inside another step"):
            rw.replace(relu, lambda op: rw.replace(scale, product.outputs[0]))
        assert not rw.replace(relu, lambda op: None) and not rw.replace(relu, relu.outputs[0])

    assert op_types(nom.optimize(layer(), passes=[tries])) == op_types(layer())


def test_a_pass_changes_weights_inputs_and_outputs():
    def change(rw):
        rw.replace(rw.value("w"), -W)
        bias = rw.add_input("bias", np.float32, (3,))
        product = rw.nodes[0].outputs[0]
        rw.replace(product, lambda op: product + bias)
        rw.add_output(rw.nodes[2].outputs[0], "scaled")
        rw.drop_output(rw.outputs[0])
        rw.rename(rw.inputs[0], "image")

    after = nom.optimize(layer(), passes=[change])
    assert op_types(after) == ["MatMul", "Add", "Mul"]
    close(run(after, image=X, bias=W[0])[0], (X @ -W + W[0]) * 3)


def test_a_refusal_that_leaves_a_pass_shows_where_it_arose():
    def wrong(rw):
        rw.replace(rw.outputs[0], lambda op: rw.inputs[0] @ rw.inputs[0].shape[1])

    with pytest.raises(nom.Refusal) as raised:
        nom.optimize(layer(), passes=wrong)
    assert {"wrong", "<lambda>"} <= {frame.name for frame in traceback.extract_tb(raised.tb)}
