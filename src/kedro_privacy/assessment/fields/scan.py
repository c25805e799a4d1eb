"""Marking direct identifiers and special categories. Only a kind and a count leave this module."""

import ipaddress
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cache, partial
from importlib import import_module

import pandas as pd
import phonenumbers
from stdnum import iban, luhn

from kedro_privacy.evidence.fields import Mark
from kedro_privacy.evidence.special_categories import (
    Kind,
    identifier,
    may_be_a_name,
    special_category,
)

_SCANNED = 1_000
"""Cells of each column, drawn at random. A kind that fills 1 in 200 is then nearly always seen."""
_MAX_CHARACTERS = 2_000
"""Of one cell, so that a column of documents takes no longer than one of notes."""
_MIN_SHARE = 0.7
"""Of the distinct values. One random number in ten passes a check digit."""
_MIN_DISTINCT = 5
"""So many random numbers all pass a check digit once in 100,000 times."""
_FIRST_LOOK = 20
"""Values on which each validator is tried, before it is given the rest."""
_MAX_LEVELS = 12
"""A column such as `phone` with so few values, all repeated, says whether there is one."""
_NATIONAL_NUMBERS = (
    *("be.nn", "bg.egn", "br.cpf", "ca.sin", "ch.ssn", "cn.ric", "cz.rc", "de.idnr", "ee.ik"),
    *("es.dni", "es.nie", "fi.hetu", "fr.nir", "gb.nhs", "gr.amka", "hr.oib", "ie.pps"),
    *("in_.aadhaar", "is_.kennitala", "it.codicefiscale", "nl.bsn", "no.fodselsnummer"),
    *("pl.pesel", "pt.nif", "ro.cnp", "se.personnummer", "si.emso", "za.idnr"),
)
"""Those of python-stdnum's personal numbers that have a check digit."""
_REGIONS = ("US", "GB", "DE", "FR", "IT", "ES", "NL", "PL", "SE", "IN", "BR", "AU")
"""Where a phone number with no country code is looked up."""
_TERMS: dict[Kind, str] = {
    "racial or ethnic origin": "caucasian|african.american|hispanic|latin[oa]|asian.*|"
    "native.american|amer.indian.*|pacific.islander|roma|white.british|black.african",
    "religion or beliefs": "christian(ity)?|(roman )?catholic|protestant|muslim|islam|jewish|"
    "judaism|hindu(ism)?|buddhis[tm]|sikh(ism)?|atheis[tm]|agnostic",
    "political opinions": "democrat|republican|labour|tory|socialist|communist|libertarian",
    "sex life or orientation": "(hetero|homo|bi|pan|a)sexual|gay|lesbian|queer",
    "health": ".*(diabetes|cancer|asthma|hypertension|arthritis|dementia|epilepsy|hepatitis).*|"
    r"hiv|depression|schizophrenia|obesity|[a-tv-z]\d\d\.\d{1,2}",
    "criminal record": "felony|misdemeanou?r|burglary|robbery|assault|homicide|convicted|acquitted",
}
_EMAIL = re.compile(r"[\w.+-]@[\w-]+(\.[\w-]+)*\.[^\W\d_]{2,}")
_NAME = re.compile(r"(?:[^\W\d_]|['.-])+(?:,? (?:[^\W\d_]|['.-])+){0,4}")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_DATE = re.compile(r"(\d{4})[-/.]\d\d?[-/.]\d\d?(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.](\d{4})")
_MIN_AGE, _MAX_AGE, _MIN_YEARS_APART = 18, 90, 8
"""Birth dates: the median is an adult's, and the quartiles are further apart than most events'."""

Test = Callable[[str], bool]


def scan(name: str, column: pd.Series, header: str = "") -> Mark | None:
    """What the values show, or else what the field's name or the column's own header suggests."""
    filled = column.dropna()
    if len(filled) > _SCANNED:
        filled = filled.sample(_SCANNED, random_state=0)
    cells = _as_text(filled)
    for kind, matches in _matches(cells) if cells else ():
        if matches:
            return Mark(kind=kind, basis="values", matches=matches, scanned=len(cells))
    named = identifier(name) or identifier(header)
    if not named and may_be_a_name(name) and _look_like_names(cells):
        named = "name"
    if named and _could_identify(filled):
        return Mark(kind=named, basis="name")
    special = special_category(name) or special_category(header)
    return Mark(kind=special, basis="name") if special else None


def is_identifier(text: str) -> bool:
    """Whether one text, such as a column's name, is by itself somebody's."""
    return any(test(text) for test in (_has_email, _has_iban, _has_phone, _is_card, _is_ip))


def _could_identify(filled: pd.Series) -> bool:
    distinct = filled.astype(str).nunique()
    return bool(distinct > min(_MAX_LEVELS, len(filled) / 2))


def _look_like_names(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(bool, map(_NAME.fullmatch, cells))) >= _MIN_SHARE * len(cells)


def _as_text(filled: pd.Series) -> list[str]:
    """Nothing for numbers that are too short to be anyone's, or that have decimals."""
    if filled.dtype.kind in "bmc" or filled.empty:
        return []
    if filled.dtype.kind in "iuf":
        numbers = filled.to_numpy(float)
        if not 1e7 <= numbers.max() < 1e19 or numbers.min() < 0 or (numbers % 1).any():
            return []
        return [str(int(each)) for each in filled]
    return [text for each in filled if (text := str(each).strip()[:_MAX_CHARACTERS])]


def _matches(cells: Sequence[str]) -> Iterator[tuple[Kind, int]]:
    # These are too distinct to occur by chance, so one inside a note counts.
    yield "e-mail address", sum(map(_has_email, cells))
    yield "bank account", sum(map(_has_iban, cells))
    yield "phone number", sum(map(_has_phone, cells))
    distinct = list(dict.fromkeys(cells))
    for kind, test in _formats() if len(distinct) >= _MIN_DISTINCT else ():
        first = distinct[:_FIRST_LOOK]
        if sum(map(test, first)) >= _MIN_SHARE * len(first) / 2:
            valid = set(filter(test, distinct))
            if len(valid) >= max(_MIN_SHARE * len(distinct), _MIN_DISTINCT):
                yield kind, sum(cell in valid for cell in cells)
    yield "birth date", _birth_dates(cells)
    for kind, pattern in _TERMS.items():
        terms = {each for each in distinct if re.fullmatch(pattern, each.lower())}
        # One term may be a surname or a town, and a few among many may be too.
        if len(terms) >= max(2, len(distinct) / 5):
            yield kind, sum(cell in terms for cell in cells)


@cache
def _formats() -> list[tuple[Kind, Test]]:
    national = (import_module(f"stdnum.{name}").is_valid for name in _NATIONAL_NUMBERS)
    return [
        ("IP address", _is_ip),
        ("card number", _is_card),
        ("national number", _is_ssn),
        *(("national number", partial(_is_national, test)) for test in national),
        *(("phone number", partial(_is_local_phone, region)) for region in _REGIONS),
    ]


def _has_email(text: str) -> bool:
    return "@" in text and bool(_EMAIL.search(text))


def _has_iban(text: str) -> bool:
    return any(iban.is_valid(each, check_country=False) for each in _IBAN.findall(text))


def _has_phone(text: str) -> bool:
    """With its country code. A signed amount or a time zone has a plus too."""
    if not re.search(r"(?<![\w:.])\+\d[\d ()-]{8}", text) or re.fullmatch(r"\+\d+\.\d+", text):
        return False
    return bool(phonenumbers.PhoneNumberMatcher(text, None).has_next())


def _is_local_phone(region: str, text: str) -> bool:
    """Bare digits are a phone number somewhere, so it takes a leading zero or a separator."""
    if not re.fullmatch(r"[\d ().-]{9,20}", text) or re.fullmatch(r"[1-9]\d*|-?\d*\.\d+", text):
        return False
    if _DATE.fullmatch(text):
        return False
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(text, region))
    except phonenumbers.NumberParseException:
        return False


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _is_card(text: str) -> bool:
    digits = re.sub(r"[ -]", "", text)
    return bool(re.fullmatch(r"[2-6]\d{13,18}", digits) and luhn.is_valid(digits))


def _is_ssn(text: str) -> bool:
    """It has no check digit, so only its dashes tell it from any other number."""
    dashed = re.fullmatch(r"\d{3}-\d\d-\d{4}", text)
    return bool(dashed and import_module("stdnum.us.ssn").is_valid(text))


def _is_national(is_valid: Test, text: str) -> bool:
    return 8 <= len(text) <= 22 and text.isascii() and is_valid(text)


def _birth_dates(cells: Sequence[str]) -> int:
    found = filter(None, map(_DATE.fullmatch, cells))
    ages = pd.Series([date.today().year - int(each[1] or each[2]) for each in found], dtype=float)
    if len(ages) < max(_MIN_SHARE * len(cells), _MIN_DISTINCT):
        return 0
    low, median, high = ages.quantile([0.25, 0.5, 0.75])
    return len(ages) if _MIN_AGE <= median <= _MAX_AGE and high - low >= _MIN_YEARS_APART else 0
