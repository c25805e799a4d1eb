"""`epsilon`: what was spent is within the cap, and all of it is accounted for."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.policy_sections import BudgetPolicy
from kedro_privacy.evidence.record import BudgetUsage, FairnessResult, Measurements
from kedro_privacy.evidence.statement import Check
from kedro_privacy.ldp.results import Account, Budget, exceeds


def check_epsilon(case: Case) -> Iterator[Check]:
    if case.policy.budget:
        yield _epsilon(case.measured, case.policy.budget, case.policy.audit.redraws)


def check_ledger_continuity(before: BudgetUsage, now: BudgetUsage) -> BudgetUsage:
    """`now`, unless its ledger has forgotten something that the evidence knew."""
    if before.account is None:
        return now
    known = before.account.draws
    if now.account is not None and now.account.draws[: len(known)] == known:
        return now
    problem = (
        f"The ledger no longer lists the {len(known)} draw(s) that earlier evidence saw, so its "
        "total is too low. Restore it, or for another population delete that evidence."
    )
    return before.model_copy(update={"problems": (problem,)})


def _epsilon(measured: Measurements, budget: BudgetPolicy, redraws: str | None) -> Check:
    spending = measured.spending
    if spending is None or spending.account is None or spending.problems:
        reason = " ".join(spending.problems) if spending else "The ledger was not read."
        return Check(id="epsilon", status=Status.ERROR, reason=reason)
    account, cap = spending.account, Budget(budget.epsilon, budget.delta)
    guarantees = [table.guarantee for table in spending.tables.values()]
    found = measured.validation or FairnessResult()
    results = (each for each in (found.report, found.preprocessing) if each)
    guarantees += [each.guarantee for each in results if each.guarantee]
    over = exceeds(account.spent, cap)
    faults = []
    if drafts := [name for each in guarantees for name in each.drafts]:
        faults.append(
            f"The bounds of {listed(dict.fromkeys(drafts))} were read from private data. Once "
            "someone has confirmed them as public, remove `draft`."
        )
    current = {table.stored for table in spending.tables.values()}
    topics = {found.topic, found.table_topic} - {None}
    others = [d for d in account.draws if d.stored not in current and d.topic not in topics]
    if drafts := [n for draw in others for n in draw.drafts if n not in budget.public_bounds]:
        faults.append(
            f"The ledger lists noise under draft bounds for {listed(dict.fromkeys(drafts))}. If "
            "those were public, list the columns under `budget.public_bounds`."
        )
    if any(draw.insecure for draw in account.draws):
        faults.append("The ledger lists a draw with insecure_seed, which has no guarantee.")
    cautions = list(
        dict.fromkeys(
            f"{draw.purpose} left {listed(draw.passthrough)} with no noise, so its whole rows have "
            "no guarantee."
            for draw in account.draws
            if draw.passthrough
        )
    )
    for what, draws, counted in _repeatable(account, found, measured.fingerprint.model):
        if draws > 1 and (redraws is None or not counted):
            faults.append(
                f"{what} was drawn {draws} times. Say why under `audit.redraws`, and audit again."
            )
        elif draws > 1:
            cautions.append(f"{what} was drawn {draws} times: {redraws}")
    if any(draw.unit != "person" for draw in account.draws):
        cautions.append("That takes each person to have one row, which was not checked.")
    spent = (
        f"{len(account.draws)} draw(s) spent {account.spent}, {'over' if over else 'within'} the "
        f"cap of {cap}."
    )
    status = Status.FAIL if over or faults else Status.PASS
    return Check(id="epsilon", status=status, reason=" ".join([spent, *cautions[::-1], *faults]))


def _repeatable(
    account: Account, found: FairnessResult, model: str
) -> Iterator[tuple[str, int, bool]]:
    """What could be drawn until it passes, how often it was, and if the figures allow for it."""
    if found.topic:
        draws = account.draws_on(found.topic, model)
        counted = found.report is not None and found.report.earlier_draws == draws - 1
        yield "The audit of this model, or of these rows,", draws, counted
    if found.table_topic:
        yield "The table for the preprocessing check", account.draws_on(found.table_topic), True
