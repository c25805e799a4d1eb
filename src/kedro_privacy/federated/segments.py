"""Segments of customers, and what sets each apart."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kedro_privacy.core.intervals import wilson
from kedro_privacy.federated.data.columns import Column, quantiles
from kedro_privacy.federated.data.party_data import PartyData, Teams
from kedro_privacy.federated.mpc.team import Team, secure_sum
from kedro_privacy.federated.results import Segment, Trait
from kedro_privacy.tables.levels import MIN_PEOPLE

_MAX_TRAITS = 3
"""A rule of thumb. More would describe a segment more fully, and be harder to read."""
_MIN_CONTRAST = 0.1
"""By how much a trait's share inside a segment must exceed its share outside.

A rule of thumb: with many customers, gaps too small to matter would pass `_MIN_Z` alone.
"""
_MIN_Z = 3.5
"""Each segment is tried on many conditions, so one must stand well clear of chance.

By the normal approximation, about one in 4,000 unrelated conditions passes.
"""


def band_edges(team: Team, scores: np.ndarray, count: int) -> np.ndarray:
    """Where a binary model's scores divide into bands of about equal size."""
    return np.array(quantiles(team, [np.sort(scores[:, 1])], count)[0][1:])


def segments_of(scores: Any, clusters: Any, edges: np.ndarray | None) -> np.ndarray:
    """k-means' clusters; or bands of a binary model's score; or the likeliest class."""
    if clusters is not None:
        return clusters
    if scores.shape[1] == 2 and edges is not None:
        return edges.searchsorted(scores[:, 1])
    return scores.argmax(axis=1)


def profiles(
    teams: Teams,
    shared: PartyData,
    segment_numbers: np.ndarray | None,
    count: int,
    classes: Sequence[Any],
) -> tuple[Segment, ...]:
    """For the leader. `shared` holds the columns whose owners agree to show them."""
    team = teams.columns
    owned: list[tuple[str | None, Column]] = [(None, column) for column in shared.columns]
    if not team.alone:
        # The cuts and categories name the bins. The rest of a column stays with its owner.
        plain = [
            Column(**c.model_dump(exclude={"rest", "bounds", "mean", "scale"}))
            for c in shared.columns
        ]
        if team.leads:
            told = [
                plain,
                *(team.link.receive_json(n, "columns", list[Column]) for n in team.members[1:]),
            ]
            owned = [(n, c) for n, each in zip(team.members, told, strict=True) for c in each]
        else:
            team.link.send(team.members[0], "columns", plain)
    counts = teams.counts(shared, segment_numbers, count) if len(shared.ordered(team)) else ()
    if segment_numbers is None or counts is None:
        return ()
    y = np.zeros(len(segment_numbers), int) if shared.y is None else shared.y
    kinds = max(len(classes), 1)
    cells = np.bincount(segment_numbers * kinds + y, minlength=count * kinds)
    outcomes, found = secure_sum(teams.rows, cells).reshape(count, kinds), []
    for number, by_class in enumerate(outcomes):
        if (size := int(by_class.sum())) < MIN_PEOPLE:
            if size:
                found.append(Segment(number=number))
            continue
        traits = (_trait(*pair, bins, number) for pair, bins in zip(owned, counts, strict=True))
        strongest = sorted(filter(None, traits), key=lambda each: each.outside - each.inside)
        # Of two classes, the first's rate follows from the second's.
        shown = [1] if len(classes) == 2 else range(len(classes))
        found.append(
            Segment(
                number=number,
                customers=size,
                share=size / outcomes.sum(),
                outcomes={str(classes[k]): wilson(by_class[k] / size, size) for k in shown},
                traits=tuple(strongest[:_MAX_TRAITS]),
            )
        )
    return tuple(found)


def _trait(party: str | None, column: Column, counts: np.ndarray, number: int) -> Trait | None:
    inside, outside = counts[number], counts.sum(axis=0) - counts[number]
    if outside.sum() < MIN_PEOPLE:
        return None
    best, contrast = None, _MIN_CONTRAST
    for condition, bins in _conditions(column):
        one, other = (each[bins].sum() / each.sum() for each in (inside, outside))
        both = counts[:, bins].sum() / counts.sum()
        chance = (both * (1 - both) * (1 / inside.sum() + 1 / outside.sum())) ** 0.5
        if one - other > max(contrast, _MIN_Z * chance) and inside[bins].sum() >= MIN_PEOPLE:
            best, contrast = (condition, round(one, 2), round(other, 2)), one - other
    if best is None:
        return None
    return Trait(
        party=party, column=column.name, condition=best[0], inside=best[1], outside=best[2]
    )


def _conditions(column: Column) -> Iterator[tuple[str, slice]]:
    yield "is missing", slice(1)
    for at, name in enumerate(column.categories, 1):
        yield f"is {name}", slice(at, at + 1)
    for at, cut in enumerate(column.cuts, 2):
        yield f"up to {column.format_cut(cut)}", slice(1, at)
        yield f"over {column.format_cut(cut)}", slice(at, None)
