"""Fit the polynomials of kernels/src/cpu/Formulas-inl.h, and print their coefficients.

Needs NumPy. The errors that result are measured by `build/benchmarks/accuracy`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]


def minimax(x: Array, y: Array, weight: Array, degree: int) -> Array:
    """Least squares, reweighted by the error until its peaks are level (Lawson's method)."""
    basis = np.vander(x, degree + 1)
    emphasis: Array = np.ones_like(x)
    coefficients: Array = np.zeros(degree + 1)
    for _ in range(500):
        scale = weight * np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * scale[:, None], y * scale, rcond=None)[0]
        error = np.abs(basis @ coefficients - y) * weight
        emphasis = emphasis * error / np.sum(emphasis * error)
    return coefficients


def exp_remainder() -> Array:
    """P in expm1(r) = r + r * r * P(r), for |r| up to log(2) / 2."""
    r = np.linspace(-0.347, 0.347, 4000)
    return minimax(r, (np.expm1(r) - r) / r**2, np.abs(r**2 / np.expm1(r)), 4)


def stretched(x: Array, y: Array, complement: Array, k: float, degree: int) -> Array:
    """P in y = t / sqrt(k + t * t), with t = x + x ** 3 * P(x * x). `complement` is 1 - y."""
    rest = complement * (1 + y)
    t = y * np.sqrt(k / rest)
    unit = x[-1] ** 2
    scaled = minimax(x * x / unit, (t - x) / x**3, rest * x**3 / t, degree)
    return np.asarray(scaled / unit ** np.arange(degree, -1, -1))


def tanh_stretch() -> Array:
    x = np.linspace(0.01, 9.1, 4000)
    return stretched(x, np.tanh(x), 2 / (np.exp(2 * x) + 1), 1, 5)


def erf_stretch() -> Array:
    x = np.linspace(0.01, 4.0, 4000)
    erf, erfc = np.vectorize(math.erf)(x), np.vectorize(math.erfc)(x)
    return stretched(x, erf, erfc, math.pi / 4, 7)


def log_remainder() -> Array:
    """P in log(1 + f) = f + f * f * P(f), for 1 + f between the square roots of 1 / 2 and 2."""
    f = np.linspace(math.sqrt(0.5) - 1, math.sqrt(2) - 1, 4000)
    return minimax(f, (np.log1p(f) - f) / f**2, np.abs(f**2 / np.log1p(f)), 7)


if __name__ == "__main__":
    for fit in (exp_remainder, tanh_stretch, erf_stretch, log_remainder):
        print(fit.__name__, ", ".join(f"{np.float32(each):.9g}F" for each in fit()))
