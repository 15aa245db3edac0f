"""Bias and variance under 0–1 loss: James's systematic and variance effects (2003).

With q(k | x) the chance over repetitions that a method chooses k, and c(x) its likeliest choice,

    bias = E[max_k P(k | x) − P(c | x)],    variance = E[P(c | x) − Σ_k q(k | x) P(k | x)],

so that error = Bayes error + bias + variance. The instability is E[1 − q(c | x)].

R repetitions find c(x) only roughly, which overstates the bias in proportion to 1 / R. Comparing
with groups of R / 10 measures that excess, and it is taken off.
"""

import numpy as np

from jaxbag.study.records import GROUPS, Record

PARTS = "bias", "variance", "instability"


def estimates(record: Record, baseline: Record | None) -> np.ndarray:
    """Each part and then its standard error: of the record, or of it less the baseline."""
    parts = _parts(record) - (0 if baseline is None else _parts(baseline))
    whole, jackknifed, probes = parts[0], parts[1:], parts.shape[2]
    # Noise that differs from probe to probe is in their own variance, and is not counted twice.
    common = (GROUPS - 1) * (jackknifed.mean(2).var(0) - jackknifed.var(0).mean(1) / probes)
    variance = whole.var(1) / max(probes - 1, 1) + np.maximum(common, 0)
    return np.column_stack([whole.mean(1), np.sqrt(variance)]).ravel()


def _parts(record: Record) -> np.ndarray:
    """(1 + groups, parts, probes): from all repetitions, and then without each group in turn."""
    votes, posteriors = record.sum("votes"), record.sum("posteriors")
    if votes is None or posteriors is None:
        return np.full((1 + GROUPS, len(PARTS), 1), np.nan)
    posteriors, total = posteriors / posteriors.sum(0), votes.sum(0)
    pooled = np.array([_at_probes(total - left_out, posteriors) for left_out in (0, *votes)])
    alone = np.array([_at_probes(group, posteriors) for group in votes])
    if np.isnan(alone).any():  # a group has no repetition
        pooled[1:] = np.nan
        return pooled
    groups = np.array([GROUPS] + [GROUPS - 1] * GROUPS)[:, None, None]
    mean_alone = np.array([alone.sum(0) - left_out for left_out in (0, *alone)]) / groups
    return pooled - (mean_alone - pooled) / (groups - 1)


def _at_probes(votes: np.ndarray, posteriors: np.ndarray) -> list[np.ndarray]:
    with np.errstate(invalid="ignore"):
        shares, usual = votes / votes.sum(0), votes == votes.max(0)
    # Sharing a tie out keeps the order of the classes from mattering.
    right = (posteriors * usual).sum(0) / usual.sum(0) + 0 * shares[0]
    return [posteriors.max(0) - right, right - (shares * posteriors).sum(0), 1 - shares.max(0)]
