"""Numeric settings: checked with a message on the host, and by a flag where they are traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.checks import check_name, is_number, is_traced

_SUM_TOLERANCE = 1e-5


def check_number(name: str, value: Any, low: float, high: float, also: str = "") -> None:
    """Raise a ``ValueError`` unless this is one number in the range, or a traced one."""
    if isinstance(value, jax.Array | np.ndarray):
        sound = not value.shape and (is_traced(value) or low <= value.item() <= high)
    else:
        sound = is_number(value) and low <= value <= high
    if not sound:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}{also}, not {value!r}.")


def in_range(value: Any, low: float, high: float) -> Any:
    """Whether a checked, possibly traced, number is in range."""
    return (value >= low) & (value <= high)


def spelt_out(priors: Any, count: int) -> Any:
    """``"uniform"`` as so many equal priors. Whatever is not a word is as it was."""
    if not isinstance(priors, str):
        return priors
    check_name("priors, if not a number for each class:", priors, ["uniform"])
    return np.full(count, 1 / count)


def check_priors(priors: Any, count: int, name: str = "priors", what: str = "classes") -> None:
    """Raise a ``ValueError`` that names the fault, unless these are None or probabilities."""
    if priors is None:
        return
    if not isinstance(priors, jax.Array | np.ndarray | list | tuple):
        raise ValueError(
            f"{name} has the wrong length or type: give {count} numbers, not {priors!r}."
        )
    traced = is_traced(priors)
    values = jnp.asarray(priors) if traced else np.asarray(priors, dtype=object)
    if values.shape != (count,):
        raise ValueError(
            f"{name} has the wrong length: it must hold one number for each of the {count} "
            f"{what}, but it is {priors!r}."
        )
    if traced:
        return
    values = np.asarray(priors)
    if values.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be numbers, not {priors!r}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, but they hold NaN or infinity: {priors!r}.")
    if values.min() < 0:
        raise ValueError(f"{name} must not be negative, but one is {values.min():g}.")
    if abs(values.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(f"{name} must sum to 1, not {values.sum():g}. Divide them by their sum.")


def sound_priors(priors: Any) -> Any:
    """Whether checked, possibly traced, priors are probabilities."""
    if priors is None:
        return True
    values = jnp.asarray(priors)
    return (values >= 0).all() & (jnp.abs(values.sum() - 1) <= _SUM_TOLERANCE)
