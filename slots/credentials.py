"""Recognising credentials in text, so that they reach no store, log or error."""

import re
from typing import Any

MASK = "[masked]"

# Only shapes that an issuer has made distinctive: hashes, UUIDs and other random-looking text must survive.
_TOKENS = (
    r"ariel_[0-9a-f]{8}_[A-Za-z0-9_-]{32,}",
    r"sk-(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{16,}",
    r"sk-(?=[A-Za-z_-]{0,200}[A-Z0-9])[A-Za-z0-9_-]{0,200}?[A-Za-z0-9]{20}[A-Za-z0-9_-]*",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9]{24,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_[A-Za-z0-9_]{22,}",
    r"glpat-[A-Za-z0-9_-]{20,}",
    r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}(?![0-9A-Z])",
    r"AIza[A-Za-z0-9_-]{35}",
    r"ya29\.[A-Za-z0-9_-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    r"pypi-AgE[A-Za-z0-9_-]{30,}",
    r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{20,}",
    r"\d{8,10}:AA[A-Za-z0-9_-]{33}",
    r"eyJ[A-Za-z0-9_-]{8,}+\.eyJ[A-Za-z0-9_-]{4,}+\.[A-Za-z0-9_-]{8,}",
)
_SECRET_NAME = r"(?:password|passwd|passphrase|secret(?:[_-]?access)?(?:[_-]?key)?|api[_-]?key|(?:access|auth|api|refresh)[_-]?token)"  # noqa: E501
_NOT_A_REFERENCE = r"(?![<{\[%*]|\$(?!\d\w*[A-Za-z]))"
_ASSIGNED = rf"""(?i:{_SECRET_NAME})["']?[ \t]{{0,4}}[=:][ \t]{{0,4}}"""
_STEP = r"[a-z0-9_.-]{1,99}"
_PATH = rf"(?:~|\.{{0,2}})(?:/{_STEP}){{2,20}}|(?:~|\.\.?)/{_STEP}|(?:{_STEP}/){{1,20}}{_STEP}\.[a-z]{{2,4}}"
_MEASURE = r"\d{1,3}-(?:character|char|digit|letter|word|bit|byte|day)s?"
_NO_PATH_OR_MEASURE = rf"""(?!(?:{_PATH}|{_MEASURE})(?:$|[\s"'`,;)]))"""
_UNQUOTED = r"""(?:[^\s"',;&()\[]|&(?![\w.-]{1,40}=|&|\s|$))"""  # `&name=` starts a query's next field
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"()-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z ]{0,40}-----|(?:\s+[A-Za-z0-9+/=]{16,})*)",
        rf"(?<![A-Za-z0-9])()(?<!eyJ)(?:{'|'.join(_TOKENS)})",
        rf"(://[^\s:/@]{{0,128}}:){_NOT_A_REFERENCE}[^\s/]{{1,256}}(?=@)",
        r"(\b[Bb]earer\s{1,4}|[Aa]uthorization: ?Basic )(?=[A-Za-z._~+/-]{0,200}[\d=])[A-Za-z0-9._~+/-]{16,}=*",
        # A named secret counts only with a digit or symbol in it, so that prose and code such as
        # `password: required` or `api_key = settings.api_key` stay as written.
        rf"""({_ASSIGNED}(["'])){_NOT_A_REFERENCE}{_NO_PATH_OR_MEASURE}"""
        r"""(?=[^\s"']{0,200}[\d!@#+/^&])[^"'\n]{6,200}+(?=\2)""",
        rf"""({_ASSIGNED}["']?){_NOT_A_REFERENCE}{_NO_PATH_OR_MEASURE}"""
        rf"""(?={_UNQUOTED}{{0,200}}[\d!@#+/^]){_UNQUOTED}{{6,}}+(?![(\[])""",
    )
]
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_SHORTEST_SECRET = 10


def mask(text: str) -> tuple[str, int]:
    """The text with each credential replaced, and how many there were."""
    found = 0
    if len(text) >= _SHORTEST_SECRET:
        for pattern in _PATTERNS:
            text, count = pattern.subn(rf"\1{MASK}", text)
            found += count
    return text, found


def mask_json(value: Any) -> tuple[Any, int]:
    """As `mask`, through lists and objects. A field with a name such as `password` is masked whole."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        items = [mask_json(item) for item in value]
        return [item for item, _ in items], sum(count for _, count in items)
    if not isinstance(value, dict):
        return value, 0
    masked, found = {}, 0
    for name, item in value.items():
        is_secret = isinstance(item, str) and item not in ("", MASK) and _SECRET_FIELD.search(name)
        safe_name, in_name = mask(name)
        masked[safe_name], in_item = (MASK, 1) if is_secret else mask_json(item)
        found += in_name + in_item
    return masked, found
