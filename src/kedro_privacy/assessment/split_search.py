"""Finding the arguments of a split that is made inside the training code."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from kedro_privacy.assessment.described_split import positions
from kedro_privacy.assessment.trials import Entry, Outcome, Trials
from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.evidence.splits import Split

_USUAL_SIZES = (0.2, 0.25, 0.3, 0.33, 0.1, 0.15, 0.4)
_USUAL_SEEDS = (42, 0, 1, 123)
_MAX_HINTS = 8
"""Sizes, and seeds, that are taken from the project. Each multiplies the splits to try."""
_MAX_SECONDS = 30
"""Of fitting clones one split after another. It is a draft, and the team knows the answer."""
_MIN_Z = 3.0
"""A model that fits one side this much better than the other was hardly trained on both."""
_MAX_SUSPECTS = 3
"""One seed with neighbouring sizes gives nearly the same rows, so the best may not be right."""


def find_split(trials: Trials, entries: Sequence[Entry], hints: Sequence[float]) -> Outcome | None:
    """`entries` name one table as `train` and `test`. `hints` are the project's own numbers."""
    for entry in entries:
        unsplit = entry | {
            "split": {"test_size": 0.25, "random_state": 0},
            "refit_on_all_rows": True,
        }
        with suppress(PrivacyError):
            if trials.is_identical(entry):
                reason = (
                    "A clone fitted on the whole table gives the model's very answers. No row was "
                    "held out, so figures will come from a clone that is fitted on this split."
                )
                return Outcome(unsplit, "confirmed", reason)
    whole = trials.job(entries[0]).as_stored
    errors, y = np.sqrt(whole.model.errors(whole.train)), whole.train.y
    leads = {}
    for split in _candidates(hints, whole.train.classify):
        with suppress(ValueError):
            train, test = (errors[rows] for rows in positions(split, len(y), y))
            noise = errors.std() * np.sqrt(1 / len(train) + 1 / len(test))
            leads[split] = (test.mean() - train.mean()) / noise if noise else 0.0
    suspects = sorted(leads, key=lambda split: -leads[split])[:_MAX_SUSPECTS]
    suspects = [split for split in suspects if leads[split] > _MIN_Z]

    def described(splits: Sequence[Split]) -> Iterator[Entry]:
        deadline = time.monotonic() + _MAX_SECONDS
        for split, entry in product(splits, entries):
            if time.monotonic() < deadline:
                keys = {"test_size": split.test_size, **split.model_dump(exclude_defaults=True)}
                yield entry | {"split": keys}

    # Which rows a model fits best points to the split. A simple model must be fitted on each.
    for splits, exactly in ((suspects, True), (suspects, False), (list(leads), True)):
        for entry in described(splits):
            with suppress(PrivacyError):
                if not exactly or trials.is_identical(entry):
                    outcome = trials.outcome(entry)
                    if outcome.certainty != "not confirmed":
                        return outcome
    return None


def _candidates(hints: Sequence[float], classify: bool) -> Iterator[Split]:
    """The likeliest first."""
    shares = [round(min(each, 1 - each), 6) for each in hints if 0 < each < 1]
    whole = [each for each in hints if isinstance(each, int) and 0 <= each < 2**32]
    sizes = list(dict.fromkeys([*list(dict.fromkeys(shares))[:_MAX_HINTS], *_USUAL_SIZES]))
    seeds = list(dict.fromkeys([*list(dict.fromkeys(whole))[:_MAX_HINTS], *_USUAL_SEEDS]))
    sizes = [size for size in sizes if size > 0]
    pairs = sorted(product(sizes, seeds), key=lambda p: sizes.index(p[0]) + seeds.index(p[1]))
    for size, seed in pairs:
        yield Split(test_size=size, random_state=seed)
        if classify:
            yield Split(test_size=size, random_state=seed, stratify=True)
        if seed == seeds[0]:
            yield Split(test_size=size, shuffle=False)
