"""The check on what was spent."""

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.record import Check, Measurements, Spending, Validation
from kedro_privacy.evidence.terms import BudgetPolicy
from kedro_privacy.ldp.results import Budget, exceeds


def followed(before: Spending, now: Spending) -> Spending:
    """`now`, unless its ledger has forgotten something that the evidence knew."""
    if before.account is None:
        return now
    known = before.account.draws
    if now.account is not None and now.account.draws[: len(known)] == known:
        return now
    problem = (
        f"The ledger no longer lists the {len(known)} draw(s) that earlier evidence saw, so its "
        "total is too low. Restore it."
    )
    return before.model_copy(update={"problems": (problem,)})


def epsilon_check(measured: Measurements, budget: BudgetPolicy, redraws: str | None) -> Check:
    spending = measured.spending
    if spending is None or spending.account is None or spending.problems:
        reason = " ".join(spending.problems) if spending else "The ledger was not read."
        return Check(id="epsilon", status=Status.ERROR, reason=reason)
    account, cap = spending.account, Budget(budget.epsilon, budget.delta)
    guarantees = [table.guarantee for table in spending.tables.values()]
    found = measured.validation or Validation()
    results = (each for each in (found.report, found.preprocessing) if each)
    guarantees += [each.guarantee for each in results if each.guarantee]
    over = exceeds(account.spent, cap)
    faults = []
    if drafts := [name for each in guarantees for name in each.drafts]:
        faults.append(
            f"The bounds of {listed(dict.fromkeys(drafts))} were read from private data. Once "
            "someone has confirmed them as public, remove `draft`."
        )
    if any(draw.insecure for draw in account.draws):
        faults.append("The ledger lists a draw with insecure_seed, which has no guarantee.")
    cautions = [
        f"{name} has {listed(table.guarantee.passthrough)} with no noise, so its whole rows have "
        "no guarantee."
        for name, table in spending.tables.items()
        if table.guarantee.passthrough
    ]
    if found.topic and (draws := sum(each.topic == found.topic for each in account.draws)) > 1:
        repeats = f"The audit of this model on these rows was drawn {draws} times"
        if redraws is None or found.report is None or found.report.earlier_draws != draws - 1:
            faults.append(f"{repeats}. Say why under `audit.redraws`, and audit again.")
        else:
            cautions.append(f"{repeats}: {redraws}")
    if any(draw.unit != "person" for draw in account.draws):
        cautions.append("That takes each person to have one row, which was not checked.")
    spent = (
        f"{len(account.draws)} draw(s) spent {account.spent}, {'over' if over else 'within'} the "
        f"cap of {cap}."
    )
    status = Status.FAIL if over or faults else Status.PASS
    return Check(id="epsilon", status=status, reason=" ".join([spent, *cautions[::-1], *faults]))
