"""Whatever Python code does, it gets an exception and the interpreter lives."""

import contextlib
import random
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import W, X, close, layer, op_types, parse, run

import nomnigraph as nom

ENDLESS = """(float[4] x) => (float[4] y) <bool yes = {1}> {
    y = Loop(, yes, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] u) {
        d = Identity(c) u = Sin(v) }> }"""


def test_a_view_that_outlives_its_call_raises():
    kept = []
    rule = nom.rule("Relu(x)", when=lambda x: not kept.append(x))(
        lambda op, x: kept.extend([x, op])
    )
    nom.optimize(layer(), rules=rule, passes=["rules", lambda rw: kept.extend([rw, rw.body])])
    in_guard, in_rule, op, rw, body = kept
    uses = (
        lambda: in_guard.shape,
        lambda: -in_rule,
        lambda: op.Neg(X),
        lambda: rw.nodes,
        lambda: body.nodes,
    )
    for use in uses:
        with pytest.raises(nom.Error, match="has returned"):
            use()
    assert "cannot be used" in repr(in_rule)


def test_a_value_from_another_model_raises():
    model = layer()
    stranger = model.nodes[1].outputs[0]
    with pytest.raises(nom.Error, match="another model"):
        nom.optimize(model, rules=nom.rule("Relu(x)")(lambda op, x: stranger))
    with pytest.raises(nom.Error, match="another model"):
        nom.optimize(model, passes=lambda rw: rw.replace(stranger, rw.inputs[0]))


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({"x": X.astype(np.float64)}, nom.Error, r"'x' must be f32\[N,4\], but got f64"),
        ({"x": X.astype(np.complex64)}, nom.Error, "c64"),
        ({"x": "text"}, nom.Error, "(?s)array of numbers.*'x'"),
        ({"x": None}, nom.Error, "array of numbers"),
        ({"x": np.zeros([1] * 32 + [1] * (np.__version__ >= "2"))}, nom.Error, "axes|must be"),
        ({"y": X}, nom.Error, "no input 'y'"),
        ({}, nom.Error, "'x'.*not given"),
        ({0: X}, TypeError, "name of an input"),
        ([X], TypeError, "dict"),
    ],
)
def test_wrong_inputs_raise(inputs, error, message):
    with pytest.raises(error, match=message):
        nom.compile(layer()).run(inputs)


def test_wrong_options_raise():
    with pytest.raises(TypeError, match="opset cannot be '13'"):
        nom.optimize(layer(), opset="13")
    with pytest.raises(TypeError, match="nom.load makes one"):
        nom.optimize(layer().to_onnx())
    with pytest.raises(ValueError, match="null character"):
        layer().save("other.onnx\0.onnx")
    with pytest.raises(TypeError, match="got GraphProto"):
        nom.load(layer().to_onnx().graph)
    with pytest.raises(nom.Error, match="finished Model"):
        nom.optimize(layer(), passes=lambda rw: nom.Model(rw).to_bytes())


def test_many_threads_may_use_one_model_but_one_alone_a_pass():
    model = layer()
    rule = nom.rule("Relu(x)", approx=True)(lambda op, x: time.sleep(0.001) or op.Max(x, 0))
    with ThreadPoolExecutor(4) as pool:
        for after in pool.map(lambda _: nom.optimize(model, rules=rule, verify=True), range(16)):
            close(run(after, x=X)[0], np.maximum(X @ W * 3, 0))
        with pytest.raises(nom.Error, match="one thread"):
            nom.optimize(model, passes=lambda rw: pool.submit(lambda: rw.nodes).result())
        with pytest.raises(nom.Error, match="one thread"):
            pool.submit(nom.Builder().input, "x", np.float32, ()).result()


def test_random_calls_in_a_pass_leave_a_model_that_can_be_written():
    names = ["Add", "Neg", "MatMul", "Concat", "Reshape", "Split", "If", "Loop", "Cast", "Where"]

    def thrash(rw, dice):
        pool = [None, 1, 2.5, [0, -1], "x", X, W, np.bool_(True), rw.body, *rw.inputs]

        def pick():
            return dice.choice(pool)

        def build(op, *parameters):
            pool.extend(parameters)
            keys = dice.choice([[], [], ["axis"], ["to"], ["body"], ["then_branch", "else_branch"]])
            keywords = {key: build if len(key) > 4 or key == "body" else pick() for key in keys}
            with contextlib.suppress(nom.Error, TypeError):
                operands = [pick() for _ in range(dice.randrange(4))]
                pool.append(op[dice.choice(names)](*operands, **keywords))
            return pool[-1]

        for step in range(40):
            pool += [each for node in rw.nodes[-3:] for each in (node, *node.outputs)]
            action = dice.choice(
                [
                    *[lambda: rw.replace(pick(), build)] * 6,
                    lambda: rw.replace(pick(), pick()),
                    lambda: rw.erase(pick()),
                    lambda: rw.drop_input(pick()),
                    lambda: rw.dominators(pick()),
                    lambda step=step: rw.add_output(pick(), f"out{step}"),
                ]
            )
            with contextlib.suppress(nom.Error, TypeError):
                action()

    changed = 0
    for seed in range(150):
        after = nom.optimize(layer(), passes=lambda rw, seed=seed: thrash(rw, random.Random(seed)))
        assert len(nom.load(after.to_bytes()).outputs) == len(after.outputs)
        changed += op_types(after) != op_types(layer())
    assert changed > 20


def test_ctrl_c_stops_an_endless_run_and_progress_is_shown():
    seen = []

    def listen(doing, seconds):
        seen.append(doing)
        if doing:
            signal.raise_signal(signal.SIGINT)

    executable = nom.compile(parse(ENDLESS))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    nom.set_progress(listen)
    try:
        with pytest.raises(KeyboardInterrupt):
            executable.run({"x": X[0]})
    finally:
        nom.set_progress()
        signal.signal(signal.SIGINT, handler)
    assert seen == ["running", ""]


def in_new_python(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_signal_from_outside_is_answered():
    script = f"""
        import signal, sys
        from support import X, nom, parse
        executable = nom.compile(parse({ENDLESS!r}))
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(print("stopped")))
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        executable.run({{"x": X[0]}})"""
    assert in_new_python(script) == "stopped\n"


def test_the_interpreter_ends_while_a_daemon_thread_works():
    script = f"""
        import threading, time
        from support import X, nom, parse
        keep = nom.operator("acme::Keep")(lambda x: x)
        executable = nom.compile(parse({ENDLESS!r}), rules=keep)
        def rewrite():
            while True:
                nom.optimize(parse({ENDLESS!r}))
        threading.Thread(target=executable.run, args=[{{"x": X[0]}}], daemon=True).start()
        threading.Thread(target=rewrite, daemon=True).start()
        time.sleep(0.3)"""
    assert in_new_python(script) == ""


def test_importing_needs_neither_numpy_nor_onnx():
    script = "import sys, nomnigraph; print({'numpy', 'onnx', 'ml_dtypes'} & set(sys.modules))"
    assert in_new_python(script) == "set()\n"
