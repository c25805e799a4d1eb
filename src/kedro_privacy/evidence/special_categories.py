"""What a column's name hints at."""

import re

_SPECIAL = {
    "racial or ethnic origin": "race racial ethnic ethnicity",
    "political opinions": "political politics",
    "religion or beliefs": "religion religious faith",
    "trade union membership": "union",
    "genetic or biometric data": "genetic dna genotype biometric fingerprint",
    "health": "health diagnosis disease disability disabled medication medical pregnant pregnancy "
    "pregnancies glucose insulin blood bmi smoker diabetes",
    "sex life or orientation": "sexual sexuality",
}


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def special_category(name: str) -> str | None:
    """The category of GDPR Art. 9 that a column's name hints at."""
    return next(
        (kind for kind, hints in _SPECIAL.items() if words(name) & set(hints.split())), None
    )
