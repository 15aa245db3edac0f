"""Digests of the code that gives a study its numbers: jaxbag's own, and the user's."""

import hashlib
import uuid
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.checks import is_ours
from jaxbag.core.protocols import HasEndings, HasSubsets, Learner, Mode, Rule
from jaxbag.ensemble.combine import Aggregator
from jaxbag.ensemble.traced import fit_ensemble
from jaxbag.runtime.compilation import engine_settings
from jaxbag.runtime.device import Device
from jaxbag.study.source import Dimensions
from jaxbag.version import __version__

UNKNOWN = "unknown:"
"""It starts the digest of a program that calls back to Python, which equals no other."""
_WITHOUT_NUMBERS = {"cli", "files", "plots", "reference", "report"}


def _source_digest() -> str:
    root, digest = Path(__file__).parents[1], hashlib.sha256(__version__.encode())
    for parts in sorted(path.relative_to(root).parts for path in root.rglob("*.py")):
        if parts[0] not in _WITHOUT_NUMBERS:
            digest.update(root.joinpath(*parts).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


SOURCE = _source_digest()
"""Taken on import, since an upgrade may change the files under a running process."""


class Programs:
    """What users' learners and rules compute at this moment. Each is traced once."""

    def __init__(self) -> None:
        self._digests: dict[Hashable, str] = {}

    def digest(self, learner: Learner, rule: Rule, dimensions: Dimensions) -> str:
        """Empty for jaxbag's own. Unlike source text, it follows helpers and global values too."""
        if is_ours(type(learner)) and is_ours(type(rule)):
            return ""
        leaves, structure = jax.tree.flatten(learner)
        key = structure, tuple(map(np.shape, leaves)), rule, dimensions[:3]
        if key not in self._digests:
            text = _program(learner, rule, *dimensions[:3])
            known = hashlib.sha256(text.encode()).hexdigest()
            self._digests[key] = f"{UNKNOWN}{uuid.uuid4()}" if "callback" in text else known
        return self._digests[key]


def _program(learner: Learner, rule: Rule, n: int, d: int, n_classes: int) -> str:
    """One fit and its use, in JAX's portable text."""

    def fit_and_classify(learner: Learner, X: Any, y: Any) -> Any:
        ensemble = fit_ensemble(learner, X, y, jnp.ones(n), n_classes, Device(), (Mode.STABLE,))
        models, queries = ensemble.models, ensemble.queries(X, ensemble.bounds)
        results = [models, Aggregator(rule, ensemble).choices(queries)]
        if isinstance(learner, HasSubsets):
            results.append(jax.vmap(lambda one: learner.embed(one, jnp.arange(d), d + 1))(models))
        if isinstance(learner, HasEndings):
            results.append(learner.endings(models))
        return results

    with engine_settings():
        data = jax.ShapeDtypeStruct((n, d), float), jax.ShapeDtypeStruct((n,), np.int32)
        traced = jax.jit(fit_and_classify).trace(learner, *data)
        return traced.lower(lowering_platforms=("cpu",)).as_text()
