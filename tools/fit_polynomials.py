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


def exp2_remainder() -> Array:
    """P in 2 ** f - 1 = f * P(f), for |f| up to 1 / 2."""
    f = np.linspace(-0.5, 0.5, 4000)
    quotient = np.expm1(f * math.log(2)) / f
    return minimax(f, quotient, 1 / quotient, 5)


def erf_exponent() -> Array:
    """P in erf(a) = 1 - 2 ** (a * P(a)), for a up to 4."""
    a = np.linspace(1e-4, 4.0, 8000)
    erf, erfc = np.vectorize(math.erf)(a), np.vectorize(math.erfc)(a)
    return minimax(a, np.log2(erfc) / a, a * erfc / erf, 7)


def log_remainder() -> Array:
    """P in log(1 + f) = f + f * f * P(f), for 1 + f between the square roots of 1 / 2 and 2."""
    f = np.linspace(math.sqrt(0.5) - 1, math.sqrt(2) - 1, 4000)
    return minimax(f, (np.log1p(f) - f) / f**2, np.abs(f**2 / np.log1p(f)), 7)


if __name__ == "__main__":
    for fit in (exp_remainder, exp2_remainder, erf_exponent, log_remainder):
        print(fit.__name__, ", ".join(f"{np.float32(each):.9g}F" for each in fit()))
