"""The rules that all parties apply alike: dropping rows, holding some out, screening columns."""

import hashlib

import numpy as np
import pandas as pd

from kedro_privacy.federated.data.party_data import PartyData, Teams
from kedro_privacy.federated.mpc.keys import RandomStream
from kedro_privacy.federated.mpc.team import Team, reveal


def complete_rows(team: Team, table: pd.DataFrame, max_missing: float) -> np.ndarray:
    """Rows that no member finds too empty. A random number for a flag hides who, and how many."""
    empty = table.isna().sum(axis=1).to_numpy() > max_missing * table.shape[1]
    flags = np.where(empty, RandomStream().integers(empty.shape, np.uint64), np.uint64(0))
    return np.flatnonzero(reveal(team, flags, "members") == 0)


def is_held_out(keys: np.ndarray, seed: int, share: float) -> np.ndarray:
    """By id, so that a customer of two parties is on the same side at both."""
    digests = (hashlib.sha256(f"{seed}:{key}".encode()).digest()[:4] for key in keys)
    return np.frombuffer(b"".join(digests), ">u4") < share * 2**32


def screen_columns(teams: Teams, data: PartyData, min_information: float) -> list[bool]:
    """For each of this party's columns, whether it tells enough about the label."""
    team, counts = teams.columns, teams.counts(data, data.y, data.classes)
    if counts is None:
        return team.link.receive_json(team.members[0], "kept", list[bool])
    kept = np.array([is_informative(each, min_information) for each in counts], bool)
    owners = np.repeat(team.members, [len(data.shapes[name]) for name in team.members])
    for name in team.members[1:]:
        team.link.send(name, "kept", kept[owners == name].tolist())
    return kept[owners == team.me].tolist()


def is_informative(counts: np.ndarray, min_information: float) -> bool:
    """Whether a class's information value beats chance's by the minimum, and by two deviations."""
    counts = counts[:, counts.sum(axis=0) > 0]
    freedom = counts.shape[1] - 1
    for inside in counts[counts.sum(axis=1) > 0]:
        outside = counts.sum(axis=0) - inside
        one, other = ((each + 0.5) / (each + 0.5).sum() for each in (inside, outside))
        unit = 1 / inside.sum() + 1 / max(outside.sum(), 1)
        excess = (one - other) @ np.log(one / other) - freedom * unit
        if freedom and excess >= max(min_information, 2 * (2 * freedom) ** 0.5 * unit):
            return True
    return False
