"""Priors and shrinkage: checked with a message on the host, and by a flag where they are traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.checks import is_number, is_traced

_SUM_TOLERANCE = 1e-5


def check_shrinkage(shrinkage: Any) -> None:
    """Raise a ``ValueError`` unless this is ``"auto"`` or one number from 0 to 1."""
    if isinstance(shrinkage, str):
        sound = shrinkage == "auto"
    elif isinstance(shrinkage, jax.Array | np.ndarray):
        sound = not shrinkage.shape and (is_traced(shrinkage) or 0 <= shrinkage.item() <= 1)
    else:
        sound = is_number(shrinkage) and 0 <= shrinkage <= 1
    if not sound:
        raise ValueError(f"shrinkage must be a number from 0 to 1, or 'auto', not {shrinkage!r}.")


def sound_shrinkage(shrinkage: Any) -> Any:
    """Whether a checked, possibly traced, shrinkage is in range."""
    return isinstance(shrinkage, str) or (shrinkage >= 0) & (shrinkage <= 1)


def check_priors(priors: Any, n_classes: int) -> None:
    """Raise a ``ValueError`` that names the fault, unless these are None or K probabilities."""
    if priors is None:
        return
    if not isinstance(priors, jax.Array | np.ndarray | list | tuple):
        raise ValueError(
            f"priors has the wrong length or type: give {n_classes} numbers, not {priors!r}."
        )
    traced = is_traced(priors)
    values = jnp.asarray(priors) if traced else np.asarray(priors, dtype=object)
    if values.shape != (n_classes,):
        raise ValueError(
            f"priors has the wrong length: it must hold one number for each of the {n_classes} "
            f"classes, but it is {priors!r}."
        )
    if traced:
        return
    values = np.asarray(priors)
    if values.dtype.kind not in "fiu":
        raise ValueError(f"priors must be numbers, not {priors!r}.")
    if not np.isfinite(values).all():
        raise ValueError(f"priors must be finite, but they hold NaN or infinity: {priors!r}.")
    if values.min() < 0:
        raise ValueError(f"priors must not be negative, but one is {values.min():g}.")
    if abs(values.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(f"priors must sum to 1, not {values.sum():g}. Divide them by their sum.")


def sound_priors(priors: Any) -> Any:
    """Whether checked, possibly traced, priors are probabilities."""
    if priors is None:
        return True
    values = jnp.asarray(priors)
    return (values >= 0).all() & (jnp.abs(values.sum() - 1) <= _SUM_TOLERANCE)
