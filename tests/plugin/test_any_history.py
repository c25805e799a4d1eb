"""A team does random things to its project. The gate may pass only when an oracle allows it."""

import random
from dataclasses import dataclass, replace

import pytest

from kedro_privacy.evidence import verdict
from records import SPLITS
from shop import people, shop

SPEC = "columns: {a: {ranges: {cuts: [-0.5, 0.5], values: [-1, 0, 1]}}, b: {}}"
# Only what the oracle knows of may block.
LENIENT = {"baseline": 0.01, "justifications": dict.fromkeys("ab", "Needed"), "coarsen": False}


@dataclass(frozen=True)
class Data:
    edits: int = 0
    seed: int = 1
    spec: bool = False


@dataclass(frozen=True)
class Rules:
    swapped: bool = False
    refit_on_all_rows: bool = False
    threshold: float = 0.01


class Team:
    """Acts on a real project, and keeps its own account of it, from which `may_pass` follows."""

    def __init__(self, folder, kind):
        self.project = shop(folder, people(200), True, LENIENT, kind=kind)
        self.project.write("spec.yml", SPEC)
        self.data, self.rules, self.fit_on_both = Data(), Rules(), False
        self.model = self.audited = None
        self.retrain()

    def retrain(self):
        self.project.run()
        self.model = (self.data, self.fit_on_both)

    def audit(self):
        if self.project.privacy("audit").exit_code == 0:
            self.audited = (self.model, self.data, self.rules)

    def reseed(self):
        self._change(seed=3 - self.data.seed)

    def edit_data(self):
        self._change(edits=self.data.edits + 1)

    def edit_spec(self):
        self._change(spec=not self.data.spec)

    def change_final_fit(self):
        self.fit_on_both = not self.fit_on_both
        self.project.set_parameters(fit_on_both=self.fit_on_both)

    def swap(self):
        self._rule(swapped=not self.rules.swapped)

    def allow_final_fit(self):
        self._rule(refit_on_all_rows=not self.rules.refit_on_all_rows)

    def edit_policy(self):
        self._rule(threshold=0.07 - self.rules.threshold)

    def _change(self, **changes):
        self.data = replace(self.data, **changes)
        table = people(200)
        table.loc[:20, "b"] += self.data.edits
        self.project.write("data/people.csv", table.to_csv(index=False))
        self.project.set_parameters(seed=self.data.seed, spec="spec.yml" if self.data.spec else "")

    def _rule(self, **changes):
        self.rules = rules = replace(self.rules, **changes)
        train, test = list(SPLITS.values())[:: -1 if rules.swapped else 1]
        self.project.set_policy(
            train=train,
            test=test,
            refit_on_all_rows=rules.refit_on_all_rows,
            threshold=round(rules.threshold, 2),
        )

    @property
    def may_pass(self):
        trained_on, on_both = self.model
        rows_are_right = self.rules.refit_on_all_rows if on_both else not self.rules.swapped
        fresh = self.audited == (self.model, self.data, self.rules)
        return fresh and trained_on == self.data and rows_are_right


CHANGES = ("reseed", "edit_data", "edit_spec", "change_final_fit", "swap", "allow_final_fit")


def history(folder, seed, steps):
    """After each step: whether the gate passed, and whether it was allowed to."""
    rng, team = random.Random(seed), Team(folder, ("tree", "linear")[seed % 2])
    for _ in range(steps):
        # Mistakes are mostly put right, or the gate would soon block for good.
        wrong = team.rules.swapped or team.fit_on_both != team.rules.refit_on_all_rows
        if wrong and rng.random() < 0.5:
            change = "swap" if team.rules.swapped else "allow_final_fit"
        else:
            change = rng.choice([*CHANGES, "edit_policy"])
        getattr(team, change)()
        if rng.random() < 0.6:
            team.retrain()
        if rng.random() < 0.7:
            team.audit()
        yield team.project.privacy("gate").exit_code == 0, team.may_pass


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_the_gate_passes_only_what_the_oracle_allows(tmp_path, seed):
    outcomes = list(history(tmp_path, seed, steps=25))
    assert (True, False) not in outcomes
    assert outcomes.count((True, True)) >= 3 and outcomes.count((False, False)) >= 3


@pytest.mark.slow
@pytest.mark.parametrize("removed", ["training", "integrity"])
def test_it_would_catch_a_removed_check(tmp_path, monkeypatch, removed):
    monkeypatch.setattr(verdict, "CHECKS", [c for c in verdict.CHECKS if c.id != removed])
    assert (True, False) in history(tmp_path, 1, steps=25)
