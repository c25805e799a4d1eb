"""`training`: the model was made from the training rows, and the test rows are new to it."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case, not_assessed
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.statement import Check
from kedro_privacy.evidence.training import Training

_FIT_ALIKE = (
    "If it is fitted with weights, name them as `sample_weight`. If the training code does more, "
    "such as resampling, move that into a Pipeline, or name the code as `fit`."
)


def check_training(case: Case) -> Iterator[Check]:
    found = case.measured.training
    yield not_assessed("training") if found is None else training(found, case.policy)


def training(found: Training, policy: ModelPolicy) -> Check:
    if faults := list(_faults(found)):
        status, reason = Status.FAIL, " ".join(faults)
    elif doubt := _doubt(found, policy):
        status, reason = Status.INCONCLUSIVE, doubt
    else:
        status, reason = Status.PASS, _grounds(found, policy)
    return Check(id="training", status=status, reason=reason)


def _faults(found: Training) -> Iterator[str]:
    if found.record == "changed":
        yield (
            f"{listed(found.changed)} changed after the model was trained, so the figures are "
            "about other rows than it learned from. Train it again."
        )
    elif found.record == "swapped":
        yield (
            "The model was trained on the rows that the policy calls `test`. Swap `train` and "
            "`test` there."
        )
    elif found.split_confirmed is False:
        yield (
            "Clones fitted on the rows that `split` describes do not match the model, so it may "
            "have seen its test rows. Copy the training code's arguments to `train_test_split`. "
            "If they are right, seed the model and put all its steps into a Pipeline, or make the "
            "split outside the training code."
        )
    elif found.clones == "saw the test rows":
        yield (
            "The model has seen its test rows, which flatters every figure: it scores "
            f"{found.stored_score:.4g} on them, and clones fitted on the training rows "
            f"{found.clone_score:.4g}. If the split changed, train it again. Check that `train` "
            "and `test` are not swapped. If it is meant to be fitted on both, set "
            "`refit_on_all_rows: true`."
        )
    if found.repeated_rows:
        yield (
            f"{found.repeated_rows:.0%} of the test rows are training rows too, which flatters the "
            "score and hides membership. A join can repeat rows, and so does upsampling: drop the "
            "copies before the split, and upsample only after it."
        )
    elif found.known_people:
        yield (
            f"{found.known_people:.0%} of the test rows are about people in the training rows, and "
            "each person has one label, so the model is tested on answers that it was given. "
            "Split by person, as GroupShuffleSplit does."
        )


def _doubt(found: Training, policy: ModelPolicy) -> str | None:
    if found.scores_differ:
        return (
            f"The model scores {found.stored_score:.4g} on the test rows, and its clones "
            f"{found.clone_score:.4g}, so what they show of features is not about this model. "
            f"{_FIT_ALIKE}"
        )
    if found.clones != "unlike":
        return None
    if policy.refit_on_all_rows:
        doubt = "no clone's figures can stand for it"
    elif found.record == "training rows only":
        return None
    elif policy.coarsen:
        doubt = "it may have learned from exact values"
    elif found.stores_rows:
        doubt = "the rows that it stores may be others"
    else:
        return None
    return (
        f"Clones fitted on these rows behave differently from the model, so {doubt}. If the rows "
        f"have changed, train it again. {_FIT_ALIKE} If a part of it was fitted beforehand, on "
        "rows that you know, waive `training`."
    )


def _grounds(found: Training, policy: ModelPolicy) -> str:
    rows = "all rows" if policy.refit_on_all_rows else "the training rows"
    if found.clones == "identical":
        grounds = f"A clone fitted on {rows} gives the same answers as the model."
    elif found.record == "training rows only":
        grounds = f"By its training record, the model was given {rows} and no other data."
    elif found.split_confirmed:
        grounds = "The model is nearer to clones fitted on the described split than on others."
    elif found.clones == "alike":
        grounds = f"The model behaves like clones fitted on {rows}."
    else:
        grounds = f"Clones fitted on {rows} differ from the model, and score about the same."
    if policy.refit_on_all_rows:
        return f"{grounds} It has seen the test rows, so every figure comes from a clone."
    if found.clones == "identical" or found.record == "training rows only":
        return grounds
    return f"{grounds} Nothing shows that it has seen the test rows."
