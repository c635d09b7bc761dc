"""Formulas that a compiler should make one kernel each.

They are written once for all contestants: `f` has the contestant's own functions, of which `sum`,
`mean`, `max` and `split` work along the last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Tensor = Any
Results = tuple[Tensor, ...]
WIDTH = 1024


def lstm_gates(f: Any, gates: Tensor, state: Tensor) -> Results:
    admit, forget, candidate, emit = f.split(gates, 4)
    state = f.sigmoid(forget) * state + f.sigmoid(admit) * f.tanh(candidate)
    return f.sigmoid(emit) * f.tanh(state), state


def bias_gelu(f: Any, x: Tensor, bias: Tensor) -> Results:
    shifted = x + bias
    return (shifted * (f.erf(shifted / 2**0.5) + 1.0) * 0.5,)


def adam_step(f: Any, weights: Tensor, slope: Tensor, first: Tensor, second: Tensor) -> Results:
    """The second moment comes in as noise, hence its `abs`. 1.25 stands for the bias correction."""
    first = first * 0.9 + slope * 0.1
    second = f.abs(second) * 0.999 + slope * slope * 0.001
    step = first / (f.sqrt(second) * 1.25 + 1e-8)
    return weights - step * 0.001, first, second


def cheap_chain(f: Any, x: Tensor, y: Tensor, z: Tensor) -> Results:
    """So little arithmetic that memory decides."""
    once = f.relu(x * y + z)
    twice = f.relu(once * x + y)
    return (twice * z + x,)


def layer_norm(f: Any, x: Tensor, gain: Tensor, bias: Tensor) -> Results:
    deviation = x - f.mean(x)
    variance = f.mean(deviation * deviation)
    return (deviation / f.sqrt(variance + 1e-5) * gain + bias,)


def masked_softmax(f: Any, scores: Tensor, mask: Tensor) -> Results:
    logits = scores * 0.125 + mask
    powers = f.exp(logits - f.max(logits))
    return (powers / f.sum(powers),)


def scale_and_shift(f: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Results:
    return (f.relu(x * scale + shift),)


def unit_vectors(f: Any, x: Tensor) -> Results:
    return (x / f.sqrt(f.sum(x * x) + 1e-6),)


def sums(f: Any, x: Tensor) -> Results:
    return (f.sum(f.abs(x)),)


def lengths(f: Any, points: Tensor) -> Results:
    x, y = f.split(points, 2)
    return (f.sqrt(x * x + y * y),)


def lstm_backward(
    f: Any, gates: Tensor, state: Tensor, by_output: Tensor, by_state: Tensor
) -> Results:
    admit, forget, candidate, emit = f.split(gates, 4)
    admit, forget, candidate, emit = (
        f.sigmoid(admit),
        f.sigmoid(forget),
        f.tanh(candidate),
        f.sigmoid(emit),
    )
    shown = f.tanh(forget * state + admit * candidate)
    total = by_state + by_output * emit * (1.0 - shown * shown)
    return (
        total * candidate * admit * (1.0 - admit),
        total * state * forget * (1.0 - forget),
        total * admit * (1.0 - candidate * candidate),
        by_output * shown * emit * (1.0 - emit),
        total * forget,
    )


def gru_backward(f: Any, gates: Tensor, hidden: Tensor, state: Tensor, slope: Tensor) -> Results:
    reset, keep, fresh = f.split(gates, 3)
    reset, keep = f.sigmoid(reset), f.sigmoid(keep)
    fresh = f.tanh(fresh + reset * hidden)
    inner = slope * (1.0 - keep) * (1.0 - fresh * fresh)
    by_keep = slope * (state - fresh) * keep * (1.0 - keep)
    return inner * hidden * reset * (1.0 - reset), by_keep, inner, inner * reset, slope * keep


def gelu_backward(f: Any, x: Tensor, slope: Tensor) -> Results:
    below = (f.erf(x * 0.70710678) + 1.0) * 0.5
    return x * below, slope * (below + x * f.exp(x * x * -0.5) * 0.39894228)


def swiglu_backward(f: Any, gate: Tensor, up: Tensor, slope: Tensor) -> Results:
    opened = f.sigmoid(gate)
    return slope * up * opened * (gate * (1.0 - opened) + 1.0), slope * gate * opened


def norm_backward(f: Any, x: Tensor, slope: Tensor, gain: Tensor) -> Results:
    deviation = x - f.mean(x)
    inverse = 1.0 / f.sqrt(f.mean(deviation * deviation) + 1e-5)
    normal, scaled = deviation * inverse, slope * gain
    return (scaled - f.mean(scaled) - normal * f.mean(scaled * normal)) * inverse, slope * normal


def rms_backward(f: Any, x: Tensor, slope: Tensor, gain: Tensor) -> Results:
    inverse = 1.0 / f.sqrt(f.mean(x * x) + 1e-5)
    normal, scaled = x * inverse, slope * gain
    return (scaled - normal * f.mean(scaled * normal)) * inverse, slope * normal


def softmax_backward(f: Any, scores: Tensor, slope: Tensor) -> Results:
    powers = f.exp(scores - f.max(scores))
    weights = powers / f.sum(powers)
    return weights, weights * (slope - f.sum(weights * slope))


def residual_norm(f: Any, x: Tensor, update: Tensor, gain: Tensor) -> Results:
    total = x + update
    inverse = 1.0 / f.sqrt(f.mean(total * total) + 1e-5)
    return total, total * inverse * gain, inverse


def complex_backward(f: Any, a: Tensor, b: Tensor, slope: Tensor) -> Results:
    (ar, ai), (br, bi), (sr, si) = (f.split(each, 2) for each in (a, b, slope))
    return sr * br + si * bi, si * br - sr * bi, sr * ar + si * ai, si * ar - sr * ai


def highway_backward(f: Any, gate: Tensor, fresh: Tensor, x: Tensor, slope: Tensor) -> Results:
    opened, bent = f.sigmoid(gate), f.tanh(fresh)
    by_gate = slope * (bent - x) * opened * (1.0 - opened)
    return by_gate, slope * opened * (1.0 - bent * bent), slope * (1.0 - opened)


def centred_rmsprop(
    f: Any, weights: Tensor, slope: Tensor, mean: Tensor, square: Tensor, speed: Tensor
) -> Results:
    mean, square = mean * 0.99 + slope * 0.01, f.abs(square) * 0.99 + slope * slope * 0.01
    speed = speed * 0.9 + slope / f.sqrt(square + mean * mean + 1e-3)
    return weights - speed * 0.01, mean, square, speed


def gaussian_backward(
    f: Any, mean: Tensor, spread: Tensor, noise: Tensor, slope: Tensor
) -> Results:
    deviation = f.exp(spread * 0.5)
    by_spread = (slope * noise * deviation + deviation * deviation - 1.0) * 0.5
    return mean + noise * deviation, slope + mean, by_spread


@dataclass
class Workload:
    formula: Callable[..., Results]
    # The shapes of the first operands, less their first axis, which is the number of rows.
    each_row: list[list[int]]
    # Those of the others.
    shared: list[list[int]] = field(default_factory=list)

    def shapes(self, rows: int) -> list[list[int]]:
        return [[rows, *shape] for shape in self.each_row] + self.shared


WORKLOADS = {
    "LSTM gates": Workload(lstm_gates, [[4 * WIDTH], [WIDTH]]),
    "bias and GELU": Workload(bias_gelu, [[WIDTH]], [[WIDTH]]),
    "Adam step": Workload(adam_step, [[WIDTH]] * 4),
    "cheap chain": Workload(cheap_chain, [[WIDTH]] * 3),
    "layer norm": Workload(layer_norm, [[WIDTH]], [[WIDTH]] * 2),
    "masked softmax": Workload(masked_softmax, [[WIDTH]], [[WIDTH]]),
}

# These have several results, and many values that are alive at once.
GRADIENTS = {
    "LSTM backward": Workload(lstm_backward, [[4 * WIDTH]] + [[WIDTH]] * 3),
    "GRU backward": Workload(gru_backward, [[3 * WIDTH]] + [[WIDTH]] * 3),
    "GELU backward": Workload(gelu_backward, [[WIDTH]] * 2),
    "SwiGLU backward": Workload(swiglu_backward, [[WIDTH]] * 3),
    "layer norm backward": Workload(norm_backward, [[WIDTH]] * 2, [[WIDTH]]),
    "RMS norm backward": Workload(rms_backward, [[WIDTH]] * 2, [[WIDTH]]),
    "softmax backward": Workload(softmax_backward, [[WIDTH]] * 2),
    "residual and norm": Workload(residual_norm, [[WIDTH]] * 2, [[WIDTH]]),
    "complex product backward": Workload(complex_backward, [[2 * WIDTH]] * 3),
    "highway backward": Workload(highway_backward, [[WIDTH]] * 4),
    "centred RMSprop": Workload(centred_rmsprop, [[WIDTH]] * 5),
    "Gaussian backward": Workload(gaussian_backward, [[WIDTH]] * 4),
}

# Here the last axis is too short for a loop of its own to pay.
SHORT_AXES = {
    "scaling 3 colours": Workload(scale_and_shift, [[341, 3]], [[3]] * 2),
    "scaling planes of 49": Workload(scale_and_shift, [[21, 49]], [[21, 1]] * 2),
    "softmax over 13": Workload(masked_softmax, [[79, 13]], [[13]]),
    "unit vectors of 4": Workload(unit_vectors, [[256, 4]]),
    "sums of 16": Workload(sums, [[64, 16]]),
    "lengths of pairs": Workload(lengths, [[512, 2]]),
}
