import numpy as np
import pytest
from support import W, X, close, op_types, parse, run, unary

import nomnigraph as nom


@nom.operator(
    "acme::Cube",
    pointwise=True,
    gradient="grad cube: y = acme::Cube(x, scale=s) given dy => x: dy * 3 * s * x * x",
)
def cube(x, *, scale=1.0):
    return scale * x.astype(np.float64) ** 3


def sorted_types(x, *, axis):
    return x, nom.Type(np.int64, x.shape)


@nom.operator("acme::Sort", types=sorted_types, outputs=2)
def sort(x, *, axis=-1):
    return np.sort(x, axis), np.argsort(x, axis)


def test_an_unknown_operator_gets_a_meaning():
    model = parse("(float[N,4] x) => (float[N,4] y) { a = acme.Cube<scale=2.0>(x) y = Neg(a) }")
    with pytest.raises(nom.Error, match="Cube"):
        nom.compile(model)
    close(nom.compile(model, rules=cube).run({"x": X})[0], -2 * X**3)
    assert nom.load(model.to_bytes(), rules=cube).nodes[0].outputs[0].shape == ("N", 4)
    assert cube(np.array(2)) == 8


def test_it_works_in_rules_checks_folding_and_gradients():
    rule = "approx rule cubed: x * x * x => acme::Cube(x) if is_float(x)"
    model = unary(lambda b, x: x * x * x)
    after = nom.optimize(model, rules=[rule, cube], verify=True)
    assert op_types(after) == ["Cube"]
    assert nom.check([cube, rule]).failed == []
    close(run(nom.grad(after, verify=True), x=X, y_grad=np.ones_like(X))[1], 3 * X**2)
    back = "approx rule back: acme::Cube(x) => Pow(x, 3)"
    assert op_types(nom.optimize(after, rules=[cube, back], passes="rules")) == ["Pow"]
    folded = nom.optimize(unary(lambda b, x: x @ b[cube](W), rules=cube))
    close(folded.nodes[0].inputs[1].constant, W**3)


def test_types_keep_named_sizes():
    model = unary(lambda b, x: b[sort](-x, _outputs=2)[1], rules=sort)
    assert (model.outputs[0].dtype, model.outputs[0].shape) == (np.int64, ("N", 4))
    assert run(model, x=X)[0].tolist() == [[3, 2, 1, 0]] * 2


def test_a_size_may_depend_on_the_data():
    @nom.operator("acme::Positive", types=lambda x, floor=None: nom.Type(x.dtype, (None,)))
    def positive(x, floor=None):
        return x[x > (0 if floor is None else floor)]

    close(run(unary(lambda b, x: -b[positive](x), rules=positive), x=X)[0], -X[X > 0])
    close(run(unary(lambda b, x: b[positive](x, 1), rules=positive), x=X)[0], X[X > 1])


def test_a_kernel_may_keep_and_write_its_operands():
    kept = []

    @nom.operator("acme::Keep")
    def keep(x):
        kept.append(x)
        x += 1
        return x

    def build(b, x):
        negated = -x
        return b[keep](negated) + negated

    executable = nom.compile(unary(build, rules=keep))
    close(executable.run({"x": X})[0], 1 - 2 * X)
    executable.run({"x": 0 * X})
    close(kept[0], 1 - X)


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda x: x[0], nom.Error, r"Bad.*returned f32\[4\] for f32\[2,4\]"),
        (lambda x: None, nom.Error, "array of numbers"),
        (lambda x: {}["mine"], KeyError, "mine"),
    ],
)
def test_a_faulty_kernel_raises(kernel, error, message):
    bad = nom.operator("acme::Bad")(kernel)
    with pytest.raises(error, match=message):
        run(unary(lambda b, x: b[bad](x), rules=bad), x=X)


def test_a_faulty_definition_is_refused():
    with pytest.raises(nom.Error, match="domain"):
        nom.operator("Cube")(lambda x: x)
    with pytest.raises(nom.Error, match=r"\* before 'scale=2'"):
        nom.operator("acme::A")(lambda x, scale=2: x)
    twice = nom.operator("acme::A", types=lambda x: (x.dtype, (x.shape[0] * 2,)))(lambda x: x)
    with pytest.raises(nom.Error, match="no operand has a size 'NN'"):
        unary(lambda b, x: b[twice](x), rules=twice)
