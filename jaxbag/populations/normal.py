"""The normal quantile function in plain arithmetic, good to 13 digits.

With x = 2u − 1 and w = −log(1 − x²), Φ⁻¹(u) / x is so smooth in 1 / (w + 12) that one polynomial
serves every u that ``splitmix.fraction`` gives. In float64, XLA's own logarithm and ``erf_inv``
do not vectorise, and are four times as slow.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcinv, erfinv

_SHIFT, _LARGEST_W, _DEGREE = 12, 36, 31
_MANTISSA_BITS, _ROOT_HALF = 52, np.float64(0.5**0.5).view(np.int64)


def _ratio(z: np.ndarray) -> np.ndarray:
    w = 1 / z - _SHIFT
    x = np.sqrt(-np.expm1(-w))
    return math.sqrt(2) * np.where(x < 0.5, erfinv(x), erfcinv(np.exp(-w) / (1 + x))) / x


_RANGE = [1 / (_LARGEST_W + _SHIFT), 1 / _SHIFT]
_FIT = Chebyshev.interpolate(_ratio, _DEGREE, _RANGE).convert(_RANGE, Polynomial)
_ARTANH = 1 / np.arange(1, 21, 2)


def quantile(u: Float[Array, "..."]) -> Float[Array, "..."]:
    """Φ⁻¹(u), for u from 2⁻⁵³ to 1 − 2⁻⁵³."""
    offset, scale = _FIT.mapparms()
    return (2 * u - 1) * _polynomial(_FIT.coef, offset + scale / (_SHIFT - _log(4 * u * (1 - u))))


def _log(y: Array) -> Array:
    """y = 2ᵉ m with m within a factor √2 of 1, and log m = 2 artanh((m − 1) / (m + 1))."""
    bits = lax.bitcast_convert_type(y, jnp.int64)
    exponent = (bits - _ROOT_HALF) >> _MANTISSA_BITS
    m = lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), jnp.float64)
    s = (m - 1) / (m + 1)
    return exponent * math.log(2) + 2 * s * _polynomial(_ARTANH, s * s)


def _polynomial(coefficients: Sequence[float] | np.ndarray, x: Array) -> Array:
    """Estrin's scheme: unlike Horner's, few of its steps wait for each other."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]
