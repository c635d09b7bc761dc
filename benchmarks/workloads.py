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

# Here the last axis is too short for a loop of its own to pay.
SHORT_AXES = {
    "scaling 3 colours": Workload(scale_and_shift, [[341, 3]], [[3]] * 2),
    "scaling planes of 49": Workload(scale_and_shift, [[21, 49]], [[21, 1]] * 2),
    "softmax over 13": Workload(masked_softmax, [[79, 13]], [[13]]),
    "unit vectors of 4": Workload(unit_vectors, [[256, 4]]),
    "sums of 16": Workload(sums, [[64, 16]]),
    "lengths of pairs": Workload(lengths, [[512, 2]]),
}
