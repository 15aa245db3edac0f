"""A digest of numbers, by which a result folder knows its data."""

import hashlib
from typing import Any

import numpy as np


def digest_of(*arrays: Any) -> str:
    """SHA-256 of the arrays' shapes and values, alike on every machine."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(np.shape(array)).encode())
        digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()
