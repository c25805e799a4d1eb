"""The kinds of personal data that a field can be marked as, and what a column's name hints at."""

import re
from typing import Literal, get_args

Identifier = Literal[
    "name",
    "postal address",
    "e-mail address",
    "phone number",
    "bank account",
    "card number",
    "national number",
    "IP address",
    "birth date",
    "other identifier",
]
SpecialCategory = Literal[
    "racial or ethnic origin",
    "political opinions",
    "religion or beliefs",
    "trade union membership",
    "genetic or biometric data",
    "health",
    "sex life or orientation",
    "criminal record",
    "other special category",
]
Kind = Identifier | SpecialCategory

_SPECIAL: dict[SpecialCategory, str] = {
    "racial or ethnic origin": "race racial ethnic ethnicity",
    "political opinions": "political politics",
    "religion or beliefs": "religion religious faith",
    "trade union membership": "union",
    "genetic or biometric data": "genetic dna genotype biometric fingerprint",
    "health": "health diagnosis disease disability disabled medication medical pregnant pregnancy "
    "pregnancies glucose insulin blood bmi smoker smoking smokes diabetes diabetic diagnoses icd "
    "diseases disabilities medications illness illnesses symptom symptoms allergy allergies hiv "
    "cancer asthma dementia hypertension cholesterol depression mental psychiatric",
    "sex life or orientation": "sexual sexuality",
    "criminal record": "criminal conviction convictions convicted offence offences offense "
    "offenses felony felonies arrest arrests priors recid recidivism incarcerated",
}
_PHRASES: dict[SpecialCategory, str] = {
    "political opinions": "party (affiliation|membership)",
    "sex life or orientation": "sex (orientation|life)",
}
_ANY = "([a-z]+ )*"
"""Ahead of a term that means one thing only, as in `pilot_dob`."""
_IDENTIFIERS: dict[Identifier, str] = {
    "name": f"name|name (first|last)|{_ANY}(surname|forename|[fl] ?name|"
    "(first|last|full|given|family|middle|maiden|user) ?name)",
    "postal address": f"addr(ess)?|street( name)?|{_ANY}(street|postal|mailing|home|residential|"
    "billing|shipping|delivery) ?addr(ess)?",
    "e-mail address": f"mail( ?address)?|{_ANY}e ?mail( ?address)?",
    "phone number": "((mobile|cell) ?)?(tele)?phone( (home|work|mobile|cell))?|mobile|tel|msisdn|"
    f"{_ANY}(phone|mobile|contact) ?(number|no)",
    "bank account": f"{_ANY}(iban|bank account)",
    "card number": "(credit|debit|payment) ?card|card|cc num",
    "national number": f"{_ANY}(ssn|nino|bsn|pesel|passport|social security|tax id)|nhs|"
    "national( insurance)?|driv(ers?|ing) licen[cs]e",
    "IP address": "((src|dst|source|remote|last|login) )*ip(v| ?addr(ess)?)?",
    "birth date": f"{_ANY}(dob|birth ?(date|day|dt)|date ?(of ?)?birth)|born",
}
_WHOSE = (
    "(customer|client|user|patient|employee|applicant|member|owner|person|student|contact|holder"
    "|passenger|driver|guest|home|work|billing|shipping|primary|cust|emp|emergency|personal) "
)
_THINGS = (
    "product item model brand company business organisation organization shop store vendor "
    "supplier merchant bank school hospital hotel team department job course plan campaign event "
    "city town county state region country place station airport airline category class group type "
    "file column feature app device game track album movie book month day"
)
"""What has a name, and is no person."""


def words(name: str) -> set[str]:
    return set(_in_order(name))


def _in_order(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def special_category(name: str) -> SpecialCategory | None:
    """The category of GDPR Art. 9 or 10 that a column's name hints at."""
    own = words(name)
    by_word = (kind for kind, hints in _SPECIAL.items() if own & set(hints.split()))
    text = " ".join(_in_order(name))
    by_phrase = (kind for kind, phrase in _PHRASES.items() if re.search(rf"\b{phrase}\b", text))
    return next(by_word, None) or next(by_phrase, None)


def may_be_a_name(name: str) -> bool:
    """Whether it names something that may be a person, as `pilot_name` does."""
    own = words(name)
    return "name" in own and own.isdisjoint(_THINGS.split())


def identifier(name: str) -> Identifier | None:
    """The whole name must fit, since `phone_minutes` and `product_name` identify nobody."""
    text = " ".join(_in_order(name))
    for kind, pattern in _IDENTIFIERS.items():
        if re.fullmatch(f"({_WHOSE})*({pattern})( (number|no|nr|num|id|line))?", text):
            return kind
    return None


def is_special(kind: Kind) -> bool:
    return kind in get_args(SpecialCategory)


def legal_class(kind: Kind) -> str:
    if not is_special(kind):
        return "direct identifier"
    return "Art. 10" if kind == "criminal record" else "Art. 9"
