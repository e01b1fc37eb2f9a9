"""Words that are spelt like a password, such as `Gh0stRider`. Some are names, such as `Falcon9Rack`."""

import re
from bisect import bisect
from collections.abc import Iterator

from slots.common.credentials.mentions import may_give_a_password
from slots.common.credentials.patterns import MASK, compiled, follows

_SIGN = "!@#$%^&*~"
_WORD = rf"(?<![\w/.{_SIGN}-])[\w{_SIGN}-]{{8,64}}+(?![\w/({_SIGN}-]|\.\w)"
_ODD = rf"[A-Za-z]\d|\d[A-Za-z]|[A-Za-z][{_SIGN}]+[A-Za-z\d]"
_NO_PASSWORD = r"[\da-fA-F-]+|[\dTZ-]+|[\w-]*_[\w-]*|\d+[a-z]{1,8}(?:-[a-z]+)*|.*\*\*.*"
"""A hash, a time, a name in code, an amount, or bold text."""

_ASCII_WORD = rf"(?a)(?<![\w/.\\{_SIGN}-])(?=[A-Za-z_{_SIGN}-]*+\d)[\w{_SIGN}-]{{8,64}}+(?![/(]|\.\w|[\w{_SIGN}-])"
_MIXED = rf"(?=.*[a-z]{{2}})(?:.*[A-Z]|.*[a-z\d][{_SIGN}]+[a-z\d]).*"
_VERSIONED = (
    "oauth|argon|pbkdf|base|sha-?|aes-?|rsa-?|hs|rs|ed|utf-?|ipv|wpa|pkcs#?|md|ec|s|v|u?int|float|route"
    "|win|windows|ubuntu|debian|python|java|node|postgres|postgresql|mysql|redis|yubikey"
)
_TECHNICAL = (
    rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(?:{_VERSIONED})\d|1password|auth0|i18n|k8s|log4j|neo4j|x509|e2e)"
    r"|2(?i:fa)\b|[a-z]@(?:\d|latest|next)\b|-\d+-|-\d{1,3}$|^[A-Z]+-\d|^-"
)
_WHOLE_TECHNICAL_NAME = rf"(?:v\d+(?:alpha|beta)\d|-Xm[sx]\d+[kmg]|(?:arm|amd)64|{_TECHNICAL})\d*+(?![a-z]{{4}})"
_CALLED_A_NAME = r"(?i)\b(?:named|called) [`\"']?\Z"
_BLANK_LINE = r"(?m)^(?!#|.*:\**[ \t\r]*$).*\n[ \t\r]*\n"
"""With the line before it, which is no heading."""
_SPACE = r"[ \xa0\u2009\u202f]"
_GAP = rf"(?P<gap>{_SPACE}|[.-]|)"
_CARD = (
    r"(?a)(?<![A-Za-z\d])(?<!\d[.-])(?="
    r"(?P<five>(?P<four>(?P<three>(?:[3-6]\d|2[2-7])\d\d" + _GAP + r"\d{4,6}(?P=gap)\d{4,5})"
    r"(?:(?P=gap)\d{4})?)(?:(?P=gap)\d{3})?)"
    r"(?![A-Za-z\d]|-\d))"
)
"""In three, four or five groups. It consumes nothing, since the number may start at any group of a row."""
_CARD_LENGTH = r"3\d{13}|.{15,23}"
"""With its gaps. Only Diners Club has 14 digits."""
_IBAN = (
    r"(?a)(?<![A-Za-z\d])(?="
    rf"(?P<number>[A-Z]{{2}}\d\d(?:{_SPACE}?[A-Z\d]{{4}}){{3,7}}(?:{_SPACE}?\d{{1,3}})?)"
    r"(?![A-Za-z\d-]))"
)
"""It consumes nothing either, since a match may run on into the next number."""
_NEAR = 150


def mask_odd_words(text: str) -> str:
    """For a text that nobody asked to keep, in which losing a name costs little."""
    text = _mask_accounts(text)
    text = compiled(_ASCII_WORD).sub(lambda match: MASK if _is_very_odd(match) else match[0], text)
    return compiled(_WORD).sub(_masked_if_odd, text)


def _masked_if_odd(match: re.Match[str]) -> str:
    word = match[0]
    is_odd = word.isascii() and compiled(_ODD).search(word) and not compiled(_NO_PASSWORD).fullmatch(word)
    if not is_odd:
        return word
    rest = compiled(_WHOLE_TECHNICAL_NAME).sub("-", word)
    return MASK if word.endswith("!") or compiled(_ODD).search(rest) else word


def _mask_accounts(text: str) -> str:
    """Numbers that overlap get one mask."""
    spans = [match.span("number") for match in compiled(_IBAN).finditer(text)]
    parts, end = [], 0
    for start, stop in sorted([*spans, *_card_spans(text)]):
        if start >= end:
            parts += [text[end:start], MASK]
        end = max(end, stop)
    return "".join([*parts, text[end:]])


def _card_spans(text: str) -> Iterator[tuple[int, int]]:
    for match in compiled(_CARD).finditer(text):
        readings = match.group("five", "four", "three") if match["gap"].isspace() else (match["five"],)
        if number := next(filter(_is_card, readings), None):
            yield match.start(), match.start() + len(number)


def _is_card(number: str) -> bool:
    """By Luhn's checksum."""
    if not compiled(_CARD_LENGTH).fullmatch(number):
        return False
    digits = [int(sign) for sign in reversed(number) if sign.isdigit()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def very_odd_words(text: str) -> Iterator[re.Match[str]]:
    """Those that few names resemble: small letters and digits, with a capital or an inner symbol."""
    return filter(_is_very_odd, compiled(_ASCII_WORD).finditer(text))


def _is_very_odd(match: re.Match[str]) -> bool:
    word = match[0].strip("*~")
    is_name = compiled(_TECHNICAL).search(word) and not word.endswith("!")
    return bool(compiled(_MIXED).fullmatch(word)) and not is_name and not follows(_CALLED_A_NAME, match)


def near_a_password(text: str) -> Iterator[re.Match[str]]:
    """The very odd words whose paragraph may give a password close to them."""
    breaks: list[int] = []
    judged: dict[tuple[int, int], bool] = {}
    for match in very_odd_words(text):
        breaks = breaks or [0, *(blank.end() for blank in compiled(_BLANK_LINE).finditer(text)), len(text)]
        paragraph = bisect(breaks, match.start())
        block = match.start() - match.start() % _NEAR  # neighbours share a window, which keeps the cost linear
        window = max(block - _NEAR, breaks[paragraph - 1]), min(block + 2 * _NEAR, breaks[paragraph])
        if window not in judged:
            judged[window] = may_give_a_password(text[window[0] : window[1]])
        if judged[window]:
            yield match
