"""Reading a parameter's description: which of its words are said of the value, and not denied."""

import re
from collections.abc import Iterator

LITERAL = r"""(?:'[^'\n]*'(?!\w)|"[^"\n]*"(?![A-Za-z0-9])|`[^`\n]*`|“[^”\n]*”|‘[^’\n]*’|「[^」\n]*」)"""
_LONGEST = 600

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\beg)[.!?]\s+(?=[A-Z*('\"`])|[。；\n]")
_BULLET = re.compile(r"\n\s*(?:[-*•]|\d+\.)\s")
_ASIDE = re.compile(rf"(?<!\w){LITERAL}|\([^()]*\)")
_CLAUSE_START = re.compile(r"^.*(?:;|\bbut\b|, (?:so )?use\b|, now\b)|^(?:if|when|unless)\b[^,]*,", re.IGNORECASE)
_CLAUSE_END = re.compile(r"(?:;|\b(?:but|that|if|when|unless|otherwise|defaults?)\b|, (?:so )?use\b).*", re.IGNORECASE)
_DENIED_BEFORE = re.compile(
    r"\b(?:(?:can)?not|never|instead of|rather than|unlike|avoid|except|deprecated|ignored?|excluding|omit|reserved"
    r"|previously|formerly|forbidden|invalid|disallowed|unsupported)\b|n't\b|不要|不能|不是|而非"
    r"|\b(?:without|no) [^,(]*$",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"(?:\b(?:is|are|does|do|will|wo) ?(?:not|n't|no longer)|\bnot (?:be )?(?:allowed|supported|accepted|used|included)"
    r"|\b(?:is|are|be) (?:deprecated|omitted|rejected|refused|removed|stripped|ignored|forbidden|invalid"
    r"|unsupported))\b",
    re.IGNORECASE,
)
_OF_THE_OUTCOME = re.compile(
    r"^\s*(?:(?:it|this|the value) will be|(?:it |the tool )?returns"
    r"|(?:the )?(?:response|result|output)s? (?:shows?|has|have|is|are|will|uses?))\b"
    r"|\b(?:(?:converted|normali[sz]ed) to|that returns)\b[^,(]*$",
    re.IGNORECASE,
)
"""What the server makes of the value."""
_REFERENCE = re.compile(r"(?:\w+ ){0,3}(?:path|url|uri|file ?name) (?:to|of|where|for)\b", re.IGNORECASE)
_JSON = re.compile(
    r"""\bjson[\s-]*(?:string|text|object|array|list|dict|encoded|formatted|seriali[sz]ed|stringified|字符串|格式)
    (?![a-z]*\ file)
    | \bjson(?=[\s-]*format)
    | (?:^|(?<=^an\ )|(?<=^a\ )|(?<=\bas\ )|(?<=\bas\ a\ )|(?<=\bin\ )|(?<=\bvalid\ )|(?<=optional\ )|(?<=optional\W\ )
      |(?<=stringified\ )|(?<=seriali[sz]ed\ )|(?<=encoded\ ))
      json\b(?![\s-]*(?:file|path|pointer|key|field|url|response|output))""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def sentences(description: str) -> list[str]:
    """Up to the first bullet, which is about one part or case of the value. One that the limit cuts is left out."""
    prose = _BULLET.split(description[: _LONGEST + 1])[0]
    found = _SENTENCE_END.split(prose)
    if len(prose) > _LONGEST:
        found.pop()
    return [sentence.strip() for sentence in found if sentence.strip()]


def before(found: re.Match[str]) -> str:
    return found.string[: found.start()]


def after(found: re.Match[str]) -> str:
    return found.string[found.end() :]


def stated(pattern: re.Pattern[str], sentences: list[str]) -> Iterator[re.Match[str]]:
    """The matches that their clause does not deny, before or after them."""
    for sentence in sentences:
        for found in pattern.finditer(sentence):
            start = _CLAUSE_START.sub("", _ASIDE.sub("", before(found)))
            end = _CLAUSE_END.sub("", _ASIDE.sub("", after(found)))
            if not (_DENIED_BEFORE.search(start) or _OF_THE_OUTCOME.search(start) or _DENIED_AFTER.search(end)):
                yield found


def of_content(pattern: re.Pattern[str], sentences: list[str]) -> Iterator[re.Match[str]]:
    """Stated of the value itself. In `Path to a file in CSV format`, the format is the file's."""
    return (found for found in stated(pattern, sentences) if not _REFERENCE.match(before(found)))


def json_mentions(sentences: list[str]) -> Iterator[re.Match[str]]:
    """Where they say that the value is, or may be, JSON."""
    return of_content(_JSON, sentences)
