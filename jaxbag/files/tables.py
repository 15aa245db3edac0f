"""Checks that the tables of a study file share."""

from collections.abc import Collection, Mapping
from typing import Any

from jaxbag.core.checks import check_name

TOP_LEVEL = (
    *("format", "repetitions", "seed", "curves", "bias_variance"),
    *("target_mcse", "max_repetitions", "on_failure", "baseline"),
)
_COUNTS = {
    *("repetitions", "max_repetitions", "bias_variance", "seed", "d", "folds"),
    *("n_train", "n_test", "n_estimators", "max_samples", "max_features"),
}


def table(value: Any, title: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """A copy of a TOML table, all of whose keys are known."""
    if not isinstance(value, Mapping):
        raise ValueError(f"{title} must be a table of keys and values, not {value!r}.")
    for key in value if known is not None else ():
        if key in TOP_LEVEL and key not in (known or ()):
            raise ValueError(f"{key} stands in {title}. Move it to the top, above the first table.")
        check_name(f"key in {title}:", key, known or ())
    return dict(value)


def text(value: Any, key: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{key} must be text in quotes, not {value!r}.")
    return value


def setting(key: str, value: Any) -> Any:
    """A value as Python spells it. TOML has no None, and people write 1e4 for a count."""
    if key in _COUNTS and isinstance(value, float) and value > 1 and value.is_integer():
        return int(value)
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    return {"none": None, "true": True, "false": False}.get(word, word)
