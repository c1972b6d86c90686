"""The blend's rough uncertainty about a number, which its prediction intervals are scaled by."""

from collections.abc import Sequence

import numpy as np

from nearbayes.models.auto.member import Member, MemberOutputs


def spread_shares(members: Sequence[Member], weights: np.ndarray) -> np.ndarray:
    """Each member's say in the spread: its share of the weight of those that have spreads."""
    has_spreads = np.array([member.has_spreads for member in members], bool)
    shares = weights * has_spreads
    if not shares.any():
        shares[np.flatnonzero(has_spreads)[:1]] = 1
    return shares / (shares.sum() or 1)


def blend_spreads(
    members: Sequence[Member], weights: np.ndarray, outputs: MemberOutputs
) -> np.ndarray:
    """The root of the members' mean variance plus the variance among their predictions."""
    shares = spread_shares(members, weights)
    weights = weights * [member.default_share > 0 for member in members]
    predictions = outputs.contributions[..., 0]
    weights = weights / (weights.sum() or 1)
    means = (predictions * weights).sum(axis=1, keepdims=True)
    among_members = (np.square(predictions - means) * weights).sum(axis=1)
    return np.sqrt((np.square(outputs.spreads) * shares).sum(axis=1) + among_members)
