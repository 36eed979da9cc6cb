"""Elementwise formulas that every backend shares. They use only operators, so the same text runs on whole NumPy
or CuPy arrays, on SIMD registers in the CPU kernels, and on scalars in the GPU kernels.

No name here may contain "in0" or "in1", which `cupyx.jit` replaces as text.
"""

from typing import Any

LENGTH_FLOOR = 1e-12  # added to a row's squared length, so that a row of zeros can be normalised


def passes(re: Any, im: Any) -> Any:
    """Whether −π/2 ≤ arg z < π/2, from the signs alone: `angle` misjudges −0.0. For a real x, pass x twice."""
    return (re > 0) | ((re == 0) & (im <= 0))


def random_bits(counter: Any) -> Any:
    """32 random bits from a 32-bit counter, by two rounds of xor-shift and multiply."""
    x = counter & 0xFFFFFFFF
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & 0xFFFFFFFF
    x = ((x ^ (x >> 15)) * 0x735A2D97) & 0xFFFFFFFF
    return x ^ (x >> 15)


def adam(w: Any, g: Any, m: Any, v: Any, decay: Any, rate1: Any, rate2: Any, step: Any, eps: Any, tiny: Any) -> Any:
    """The next w, m and v. The rates are 1 − β, and `step` and `eps` carry the bias corrections.

    Weight decay shrinks unused weights for ever, and subnormal numbers are many times slower on some processors.
    So a weight below `tiny`, the cube root of the least normal number, becomes 0, and m and v stay clear too.
    """
    g = g + decay * w
    m = m + rate1 * (g - m)
    v = v + rate2 * (g * g + tiny * tiny - v)
    w = w - step * m / (v**0.5 + eps)
    return w * ((w > tiny) | (w < -tiny)), m * ((m > tiny * tiny) | (m < -tiny * tiny)), v
