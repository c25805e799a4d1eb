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
    "pregnancies glucose insulin blood bmi smoker diabetes",
    "sex life or orientation": "sexual sexuality",
    "criminal record": "criminal conviction convictions convicted offence offences offense "
    "offenses felony felonies arrest arrests priors recid recidivism",
}
_IDENTIFIERS: dict[Identifier, str] = {
    "name": "name|surname|forename|(first|last|full|given|family|middle|maiden|user) ?name",
    "postal address": "address|street( name)?",
    "e-mail address": "(e ?)?mail( ?address)?",
    "phone number": "((mobile|cell) ?)?(tele)?phone|mobile|tel|msisdn",
    "bank account": "iban|bank account",
    "card number": "(credit|debit|payment) ?card|card|cc num",
    "national number": "ssn|nino|bsn|pesel|nhs|passport|social security|tax id|"
    "national( insurance)?",
    "IP address": "((src|dst|source|remote|last|login) )*ip(v| ?addr(ess)?)?",
    "birth date": "dob|birth ?(date|day)|date (of )?birth|born",
}
_WHOSE = (
    "(customer|client|user|patient|employee|applicant|member|owner|person|student|contact|holder"
    "|passenger|driver|guest|home|work|billing|shipping|primary) "
)


def words(name: str) -> set[str]:
    return set(_in_order(name))


def _in_order(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def special_category(name: str) -> SpecialCategory | None:
    """The category of GDPR Art. 9 or 10 that a column's name hints at."""
    own = words(name)
    return next((kind for kind, hints in _SPECIAL.items() if own & set(hints.split())), None)


def identifier(name: str) -> Identifier | None:
    """The whole name must fit, since `phone_minutes` and `product_name` identify nobody."""
    text = " ".join(_in_order(name))
    for kind, pattern in _IDENTIFIERS.items():
        if re.fullmatch(f"({_WHOSE})*({pattern})( (number|no|nr|num|id|line))?", text):
            return kind
    return None


def legal_class(kind: Kind) -> str:
    if kind in get_args(Identifier):
        return "direct identifier"
    return "Art. 10" if kind == "criminal record" else "Art. 9"
