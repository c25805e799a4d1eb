"""The table of attacks. The policy's limits, the measurements and the reports all follow it.

`verify` reads this table on machines that should not load pandas, so each entry imports its
attack only when it runs.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kedro_privacy.risk.results import Risk

if TYPE_CHECKING:
    from kedro_privacy.risk.targets import ModelTarget, TableTarget

Risks = Mapping[str, Risk | None]
"""By name. None where the rows do not allow the attack."""


@dataclass(frozen=True)
class Attack:
    """One risk. Its attack is on a table, or on a fitted model."""

    name: str
    """Its key under `limits`, and in the evidence."""
    title: str
    meaning: str
    """What the attacker tries, for a reader with no training in statistics."""
    needs: str
    """What it takes to measure it, for the message that says why it was not."""
    on_table: Callable[["TableTarget"], Risks] | None = None
    on_model: Callable[["ModelTarget"], Risk | None] | None = None
    per_column: bool = False
    """Whether there is one risk for each sensitive column, called `<name>.<column>`."""


def _identification(target: "TableTarget") -> Risks:
    attack = target.identification
    return attack.measure(target.view, target.runner) if attack else {}


def _singling_out(target: "TableTarget") -> Risks:
    from kedro_privacy.risk.singling_out import singling_out

    return {"singling_out": singling_out(target.data, target.view, target.split.test)}


def _linking(target: "TableTarget") -> Risks:
    from kedro_privacy.risk.linking import linking

    if target.identification is None:
        return {}
    return {"linking": linking(target.data, target.view, *target.identification.split, target.seed)}


def _inference(target: "TableTarget") -> Risks:
    from kedro_privacy.risk.inference import inference_by_column

    return inference_by_column(target)


def _membership(target: "ModelTarget") -> Risk | None:
    from kedro_privacy.risk.membership import membership

    return membership(target.model, target.train, target.test, target.seed)


_SEVERAL_ROWS = "enough rows, a `subject`, and several rows a person"

ATTACKS = (
    Attack(
        "identification",
        title="Identification from one row",
        meaning="naming the person behind a new row",
        needs=_SEVERAL_ROWS,
        on_table=_identification,
    ),
    # The attack above gives the next two risks too, from the same guesses.
    Attack(
        "identification_ten_rows",
        title="Identification from ten rows",
        meaning="naming the person behind ten new rows that belong together",
        needs="a `subject`, and most rows to be of people with 15 or more",
    ),
    Attack(
        "most_exposed",
        title="Most exposed people",
        meaning="identification of the most exposed tenth",
        needs=_SEVERAL_ROWS,
    ),
    Attack(
        "linking",
        title="Linking",
        meaning="matching two rows of a person never seen",
        needs=_SEVERAL_ROWS,
        on_table=_linking,
    ),
    Attack(
        "singling_out",
        title="Singling out",
        meaning="finding a row that is like nobody else's",
        needs="enough rows",
        on_table=_singling_out,
    ),
    Attack(
        "inference",
        title="Inferring",
        meaning="telling it from the model's features",
        needs="enough rows, and that column with two common values",
        on_table=_inference,
        per_column=True,
    ),
    Attack(
        "membership",
        title="Membership",
        meaning="telling from the model who was trained on",
        needs="enough rows in both splits",
        on_model=_membership,
    ),
)


def attack_for(risk: str) -> Attack | None:
    """The entry for a name such as `linking` or `inference.sex`."""
    name, _, column = risk.partition(".")
    matches = (each for each in ATTACKS if each.name == name and each.per_column == bool(column))
    return next(matches, None)


def is_on_model(risk: str) -> bool:
    attack = attack_for(risk)
    return attack is not None and attack.on_model is not None


def risk_title(risk: str) -> str:
    """Evidence from a later version may name a risk that is not in the table."""
    attack = attack_for(risk)
    return f"{attack.title} {risk.partition('.')[2]}".strip() if attack else risk


def risk_names(sensitive: Iterable[str]) -> list[str]:
    """Every risk of a table with these sensitive columns."""
    columns, names = list(sensitive), []
    for attack in ATTACKS:
        if attack.per_column:
            names += [f"{attack.name}.{column}" for column in columns]
        else:
            names.append(attack.name)
    return names


def attack_model(target: "ModelTarget") -> dict[str, Risk]:
    """What each attack on a fitted model reaches."""
    found = {attack.name: attack.on_model(target) for attack in ATTACKS if attack.on_model}
    return {name: risk for name, risk in found.items() if risk}
