"""Six formulas that a compiler should make one kernel each.

They are written once for all contestants: `f` has the contestant's own functions, of which `sum`,
`mean`, `max` and `quarters` work along the last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Tensor = Any
Results = tuple[Tensor, ...]
WIDTH = 1024


def lstm_gates(f: Any, gates: Tensor, state: Tensor) -> Results:
    admit, forget, candidate, emit = f.quarters(gates)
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


@dataclass
class Workload:
    formula: Callable[..., Results]
    # The widths of the first operands, which have rows. The others are vectors.
    matrices: list[int]
    vectors: int = 0

    def shapes(self, rows: int) -> list[list[int]]:
        return [[rows, width] for width in self.matrices] + [[WIDTH]] * self.vectors


WORKLOADS = {
    "LSTM gates": Workload(lstm_gates, [4 * WIDTH, WIDTH]),
    "bias and GELU": Workload(bias_gelu, [WIDTH], vectors=1),
    "Adam step": Workload(adam_step, [WIDTH] * 4),
    "cheap chain": Workload(cheap_chain, [WIDTH] * 3),
    "layer norm": Workload(layer_norm, [WIDTH], vectors=2),
    "masked softmax": Workload(masked_softmax, [WIDTH], vectors=1),
}
