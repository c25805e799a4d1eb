"""Validating the search's candidates with the user's estimator, and ordering the fallbacks."""

from collections.abc import Iterator, Sequence

import numpy as np

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.scoring import Holdout, prefetch, relative_loss, within
from kedro_privacy.minimization.search import Search
from kedro_privacy.minimization.space import Candidate

# The share of `max_time` by which validation ends, to leave time for confirming and measuring.
TIME_SHARE = 0.55
# The best of many candidates looks better than it is, so it must clear the threshold with room.
_MARGIN = 0.8
# Swaps tried against the best candidate. More may find a safer one, at a fit for each fold.
_CHALLENGERS = 3
# Candidates fitted between two progress updates: enough to keep the workers busy.
_BATCH = 16
# Fallbacks come from bands of rising risk. The first is narrow, so that a near miss gives up little
# privacy. The bands then widen, so that few fits reach the full table.
_FIRST_RISK_STEP = 0.01
_RISK_STEP_GROWTH = 1.3


class CandidateValidator:
    """Scores the search's candidates with clones of the user's estimator, and picks the best.

    The best is the least risky candidate whose mean loss on the selection folds is within the
    threshold. A fit is costly, so chains of candidates are bisected, not tried in full.
    """

    def __init__(
        self,
        search: Search,
        folds: Sequence[Holdout],
        full: CollectionPlan,
        threshold: float,
        runner: JobRunner,
    ) -> None:
        self._search, self._folds, self._full, self._runner = search, folds, full, runner
        self._allowed = _MARGIN * threshold
        self._no_swaps = False
        self.losses: dict[Candidate, float] = {}

    def select(self) -> None:
        """Find the least risky proposal that the estimator bears out."""
        search = self._search
        with self._runner.stage("Trying your estimator", 0.0, 0.6):
            lines = [*search.chains, search.frontier()]
            for done, line in enumerate(lines):
                if done == 0 or not self._runner.time_exceeded(TIME_SHARE):
                    self._bisect(line)
                self._runner.advance((done + 1) / len(lines))
        with self._runner.stage("Swapping features", 0.6, 1.0):
            if not self._runner.time_exceeded(TIME_SHARE):
                self._challenge()

    def select_among(self, candidates: Sequence[Candidate], frontier: bool) -> None:
        """For another method's proposals, which get no swaps of ours."""
        self._no_swaps = True
        for start in range(0, len(candidates), _BATCH):
            self._try(candidates[start : start + _BATCH])
            self._runner.advance(start / len(candidates))
        lines = list(self._search.chains)
        if frontier:
            lines.append(self._search.frontier())
        for line in lines:
            self._bisect(line)

    def reconsider(self, threshold: float) -> None:
        """Select again for another threshold, with no new proposals."""
        self._allowed, self._no_swaps = _MARGIN * threshold, True
        self._bisect(self._search.frontier())

    def fallbacks(self) -> Iterator[CollectionPlan]:
        """Plans to try on unused rows: the best first, then ever safer bets."""
        search, best = self._search, self._best()
        if self._holds(best):
            yield search.space.plan(best)
        grown = [] if self._no_swaps else search.ranked_additions(best, TIME_SHARE)
        pool = {
            *self.losses,
            *search.frontier(),
            *(candidate for chain in search.chains for candidate in chain),
            *(best | set(grown[:count]) for count in (1, 2, 3, 5)),
            *(best | {unit} for unit in grown if best | {unit} in search.points),
        }
        risks = {candidate: search.risk(candidate) for candidate in sorted(pool, key=sorted)}
        # Among candidates of about the same risk, the most useful is the likeliest to hold.
        low, width = search.risk(best), _FIRST_RISK_STEP
        while low <= max(risks.values()):
            band = [c for c, risk in risks.items() if low <= risk < low + width and c != best]
            band = [c for c in band if within(self.losses.get(c, 0.0), self._allowed)]
            known = sorted((c for c in band if c in self.losses), key=self.losses.__getitem__)
            guess = sorted(band, key=lambda c: -search.points[c].utility)
            yield from map(search.space.plan, filter(self._holds, known[:2] or guess[:1]))
            low, width = low + width, width * _RISK_STEP_GROWTH
        # Where the risk hardly varies, the bands are few. Useless features should still go.
        larger = [c for c in search.chains[0] if len(best) < len(c) < len(search.everything)]
        while larger := larger[(len(larger) + 1) // 2 :]:
            yield from map(search.space.plan, filter(self._holds, larger[:1]))
        if best != search.everything and self._holds(search.everything):
            yield search.space.plan(search.everything)

    def _best(self) -> Candidate:
        held = [c for c, loss in self.losses.items() if within(loss, self._allowed)]
        return min(held, key=self._search.risk, default=self._search.everything)

    def _holds(self, candidate: Candidate) -> bool:
        self._try([candidate])
        return within(self.losses[candidate], self._allowed)

    def _try(self, candidates: Sequence[Candidate]) -> None:
        plans = [self._search.space.plan(candidate) for candidate in candidates]
        prefetch(self._folds, [self._full, *plans], self._runner)
        for candidate, plan in zip(candidates, plans, strict=True):
            self.losses[candidate] = relative_loss(self._score(self._full), self._score(plan))

    def _score(self, plan: CollectionPlan) -> float:
        return float(np.mean([fold.estimate(plan) for fold in self._folds]))

    def _safer(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        risk = self._search.risk(self._best())
        safer = [candidate for candidate in candidates if self._search.risk(candidate) < risk]
        # Whatever is much less useful than a known failure is not worth a fit.
        points = self._search.points
        failed = [c for c, loss in self.losses.items() if loss > 2 * self._allowed + 0.01]
        floor = max((points[c].utility for c in failed if c in points), default=-np.inf)
        return [c for c in safer if points[c].utility > floor or not self._no_swaps]

    def _bisect(self, line: Sequence[Candidate]) -> None:
        rising = self._safer(line)
        # Once there is a best to beat, a line whose most useful member fails is not worth more.
        if not rising or (self._best() != self._search.everything and not self._holds(rising[-1])):
            return
        low, high = 0, len(rising)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self._holds(rising[middle]) else (middle + 1, high)
            if self._runner.time_exceeded(TIME_SHARE):
                return

    def _challenge(self) -> None:
        search, best = self._search, self._best()
        # A pick that only just holds often fails on unused rows, so others are pruned too.
        lower_loss = [c for c, loss in self.losses.items() if loss < self.losses.get(best, 0.0)]
        for candidate in sorted(lower_loss, key=search.risk)[:_CHALLENGERS]:
            smaller = [candidate - {unit} for unit in search.least_useful(candidate, TIME_SHARE)]
            self._try(sorted(smaller[:3], key=search.risk)[:2])
        search.improve(self._best(), TIME_SHARE, steps=1)
        swaps = [c for c in self._safer(search.frontier()) if c not in self.losses]
        self._try(swaps[-_CHALLENGERS:])
        # Whatever the estimator can spare goes, however harmless.
        while not self._runner.time_exceeded(TIME_SHARE):
            best = self._best()
            smaller = [best - {unit} for unit in search.least_useful(best, TIME_SHARE)[:2]]
            if not any(map(self._holds, smaller)) or self._best() == best:
                return
