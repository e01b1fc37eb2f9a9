"""The few words of a parameter's description that say how to write its value: a layout, an example or a unit.

Each is a run of the author's text, whole. Where the text leaves a doubt, there is no quote.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from slots.search.text.terms import split_names

Quotes = tuple[tuple[str, ...], ...]
"""Things that all hold of a value, each with its alternatives."""
LONGEST_QUOTE = 48
_LONGEST_PROSE = 600
_MOST_VALUES = 8
_KEPT = 20_000

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\beg)[.!?]\s+(?=[A-Z*(])|[。；\n]")
_BULLET = re.compile(r"\n\s*(?:[-*•]|\d+\.)\s")
_DENIAL = re.compile(
    r"\b(not|never|without|instead|rather than|unlike|avoid|except|deprecated|ignored?|excluding)\b|n't\b"
    r"|不要|不能|不是|而非",
    re.IGNORECASE,
)
_CLAUSE_START = re.compile(r".*(?:[;；]|\bbut\b|^(?:if|when|unless)\b[^,]*,)", re.IGNORECASE)

_LITERAL = r"""(?:'[^'\n]*'(?!\w)|"[^"\n]*"|`[^`\n]*`|“[^”\n]*”|‘[^’\n]*’|「[^」\n]*」)"""
_EXAMPLE = (
    r"(?:\be\.?g\b\.?|\bsuch as|\bfor (?:example|instance)|\bexamples?(?: include| values?)?|\blike"
    r"|\b(?:common|typical) values|例如|比如|示例|如)"
)
_FORMAT = r"(?:\bformat(?:ted)?(?: of| as| is)?|\bform(?: of)?|\bpattern|格式为?)"
_ONE_OF = r"(?:\b(?:options|values|choices)(?: are| include)?|\beither|\bone of|\b(?:can|must) be|可选值?|:)"
_LEAD = r"[\s:：,，]*"
_EXAMPLE_LITERAL = re.compile(rf"{_EXAMPLE}{_LEAD}(\[\s*)?({_LITERAL})", re.IGNORECASE)
_EXAMPLE_BARE = re.compile(
    rf"{_EXAMPLE}[:：,，]?\s+([\w/#@.+*-][^\s,，()（）]*?)(?=[,，)）]\s|\)|\.?$| or )", re.IGNORECASE
)
_FORMAT_LITERAL = re.compile(rf"{_FORMAT}{_LEAD}({_LITERAL})|\bin (?:the )?({_LITERAL}) format", re.IGNORECASE)
_GLOSS = r"(?: \([^()]*\)| for [^,'\"`]+?)?"
_VALUES = re.compile(
    rf"{_ONE_OF}{_LEAD}((?:{_LITERAL}{_GLOSS}(?:,? (?:or|and) |[,，、] ?| ?[|/] ?))+{_LITERAL})", re.IGNORECASE
)

_TIME_FIELD = r"(?:YYYY|yyyy|YY|MMM?|mm|DD|dd|HH|hh|SSS?|sss?|Www|Qn)"
_TIME_WORD = rf"(?:{_TIME_FIELD}|[-/.:T+±Z\[\]])+"
_LAYOUT = re.compile(rf"(?<![A-Za-z0-9]){_TIME_FIELD}{_TIME_WORD}(?:,? (?={_TIME_FIELD}){_TIME_WORD})*(?: AM/PM)?")
_ZONE = re.compile(r"\b(?:UTC|GMT)\b(?![+-])")
_WHOLE = re.compile(
    r"\b(?<!\bor )(?<!\bor a )(?:\w+[- ](?:separated|delimited)|separated (?:by|with) \w+"
    r"|JSON[- ](?:array|object|string|formatted|encoded)|(?<=\bas )JSON|JSON(?= format))\b",
    re.IGNORECASE,
)
"""The value is made of parts, so an example may be of one part alone."""
_SPELLING = re.compile(
    r"\b(?:(?:ISO|RFC)[- ]?\d{3,4}(?:-\d)?(?: alpha-\d)?|E\.164|base64(?:url)?|(?:upper|lower)[- ]?case"
    r"|(?:two|three|\d)-(?:letter|digit)|(?:digits|letters) only|no spaces|absolute(?= (?:file )?path)"
    r"|(?<!or )(?-i:[A-Z]{3,})(?= format))\b",
    re.IGNORECASE,
)

_UNIT = (
    r"(?:(?:nano|micro|milli)?seconds|ms|secs|minutes|hours|days|weeks|months|years|(?:kilo|mega|giga)?bytes|[KMGT]i?B"
    r"|dollars|euros|USD|EUR|GBP|cents|pence|(?:minor|major|whole)(?: currency)? (?:units?|dollars|euros|pounds)"
    r"|basis points|percent(?:age)?"
    r"|(?:kilo|milli|centi)?(?:grams|met(?:re|er)s|lit(?:re|er)s)|[kcm]m|kg|ml|k?Wh|miles|feet|inches|pounds|pixels|points"
    r"|(?:degrees )?(?:Celsius|Fahrenheit)|degrees|radians)"
)
_MEASURED = re.compile(
    rf"(?:\bin |\bas an? |^(?:the )?(?:\w+ )?number of |^how many |\(|^|, )({_UNIT})\b(?![- ]?\d)", re.IGNORECASE
)
_COUNTED = re.compile(rf"^(?:\w+ ){{0,2}}(?:number of|how many|count of) (?!{_UNIT}\b)", re.IGNORECASE)
_EPOCH = re.compile(r"\b(?:unix|epoch)\b", re.IGNORECASE)
_ORIGIN = re.compile(
    r"\b(?:(?:zero|one|[01])[- ](?:based|indexed)|(?:start|count)(?:s|ing)? (?:at|from) (?:[01]|zero)(?![.,:]?\d)"
    r"|0 (?:is|=|represents|means) (?:the )?first|first \w+ is 0|exclusive)\b",
    re.IGNORECASE,
)
_SCALE = re.compile(r"(?<![\w.-])0(?:\.0)?(?: ?[-–] ?| to | and )(?:1(?:\.0)?|100)(?![.,]?\d)")
_MEANING = r"[^\W\d_][\w-]*(?: (?!(?:and|or)\b)[^\W\d_][\w-]*){0,3}"
_LEGEND = re.compile(
    rf"(?<![\w.-])['\"`]?(-?\d+|[A-Z][A-Z\d]{{0,3}})['\"`]?(?: ?= ?|: | (?:for|is|means|represents|indicates) | \()"
    rf"['\"]?({_MEANING})(?=['\"]?(?:[,;.)]|$| and | or ))",
    re.MULTILINE,
)


@lru_cache(_KEPT)
def for_text(name: str, description: str, *, is_item: bool = False) -> Quotes:
    """Quotes for a string. `is_item` says that the description is that of the list which holds it."""
    sentences = _sentences(description)
    whole = next(_stated(_WHOLE, sentences), None)
    examples = list(_examples(sentences, is_item))
    if whole and not is_item:
        return each([next(filter(_has_parts, examples), whole[0])])
    layouts = next(filter(None, map(_layouts, sentences)), ())
    if layouts:
        return (layouts, *each(_zone(layouts[0], sentences)))
    values = _values(sentences)
    if values and name not in values:  # "either `path` or `url`" speaks of parameters
        return (values,)
    formats = [_inside(found[1] or found[2]) for found in _stated(_FORMAT_LITERAL, sentences)]
    shown = [*examples, *filter(_fits, formats)][:1]
    return each(shown or _spellings(sentences))


@lru_cache(_KEPT)
def for_number(name: str, description: str) -> Quotes:
    """Quotes for a number: its unit unless the name has it, where it counts from, and its scale or its codes."""
    sentences = _sentences(description)
    epoch = _distinct(_EPOCH, sentences[:1])[:1]
    notes = each([*epoch, *_unit(name, sentences), *_distinct(_ORIGIN, sentences)[:1]])
    scale = _distinct(_SCALE, sentences)[:1]
    codes = tuple(f"{code}={meaning}" for code, meaning in legend(description).items() if code.lstrip("-").isdigit())
    if scale or not codes or re.search(r"\) to -?\d", description):  # the two ends of a range are no codes
        return (*notes, *each(scale))
    return (*notes, codes)


def each(texts: Iterable[str]) -> Quotes:
    return tuple((text,) for text in texts)


def legend(description: str) -> dict[str, str]:
    """What each code stands for, where the description explains several, as in `1 = urgent, 2 = routine`."""
    pairs = _LEGEND.findall(description[:_LONGEST_PROSE])
    meanings = dict(pairs)
    return meanings if len(meanings) == len(pairs) > 1 else {}


def _sentences(description: str) -> list[str]:
    """Up to the first bullet, which is about one part or case of the value. One that the limit cuts is left out."""
    prose = _BULLET.split(description[: _LONGEST_PROSE + 1])[0]
    sentences = _SENTENCE_END.split(prose)
    if len(prose) > _LONGEST_PROSE:
        sentences.pop()
    return [sentence.strip() for sentence in sentences if sentence.strip()]


def _stated(pattern: re.Pattern[str], sentences: list[str]) -> Iterator[re.Match[str]]:
    """The matches that their clause does not deny."""
    for sentence in sentences:
        for found in pattern.finditer(sentence):
            if not _DENIAL.search(_CLAUSE_START.sub("", sentence[: found.start()])):
                yield found


def _distinct(pattern: re.Pattern[str], sentences: list[str]) -> tuple[str, ...]:
    return tuple({found[0].lower(): found[0] for found in _stated(pattern, sentences)}.values())


def _examples(sentences: list[str], is_item: bool) -> Iterator[str]:
    for found in _stated(_EXAMPLE_LITERAL, sentences):
        example = _inside(found[2])
        is_list = example.startswith("[")
        if _fits(example) and not (is_list if is_item else found[1]):
            yield example
    for found in _stated(_EXAMPLE_BARE, sentences):
        if _fits(found[1]) and re.search(r"\d|\w[/_.:@]\w", found[1]):  # a plain word may be prose
            yield found[1]


def _has_parts(example: str) -> bool:
    return example.startswith(("[", "{")) or bool(re.search("[,;|]", example))


def _layouts(sentence: str) -> tuple[str, ...]:
    """Layouts of a date or a time. One that goes on in signs that are not known would be cut, so it is left out."""
    layouts: list[str] = []
    for found in _stated(_LAYOUT, [sentence]):
        literal = _enclosing_literal(found)
        bare = found[0].rstrip(".:")
        starts = re.search(r"(?:^|[\s(:]|[^\x00-\x7f])$", sentence[: found.start()])
        ends = re.match(r"$|[,;)]|[^\x00-\x7f]| (?![A-Z]{1,3}\b(?<!UTC)(?<!GMT)|[+±\[])", sentence[found.end() :])
        if len(re.findall(_TIME_FIELD, bare)) < 2:
            continue
        if _fits(literal):
            layouts.append(literal)
        elif starts and ends and _fits(bare) and not literal and not layouts:
            layouts.append(bare)
    return tuple(dict.fromkeys(layouts))[:_MOST_VALUES]


def _enclosing_literal(found: re.Match[str]) -> str:
    for literal in re.finditer(rf"(?<!\w){_LITERAL}", found.string):
        if literal.start() < found.start() < literal.end():
            return _inside(literal[0])
    return ""


def _zone(layout: str, sentences: list[str]) -> tuple[str, ...]:
    """A time that carries no offset is silently wrong in another zone."""
    if "hh" not in layout.lower() or "Z" in layout:
        return ()
    return _distinct(_ZONE, sentences)


def _spellings(sentences: list[str]) -> tuple[str, ...]:
    """None where it speaks of both cases, since each then holds of some values only."""
    found = _distinct(_SPELLING, sentences)
    return () if sum(text.lower().endswith("case") for text in found) > 1 else found


def _values(sentences: list[str]) -> tuple[str, ...]:
    """Choices that only the prose lists."""
    for found in _stated(_VALUES, sentences):
        values = [_inside(literal) for literal in re.findall(_LITERAL, found[1])]
        is_example = re.search(rf"{_EXAMPLE}\W*$", found.string[: found.start(1)], re.IGNORECASE)
        if len(values) <= _MOST_VALUES and all(map(_fits, values)) and not is_example:
            return tuple(dict.fromkeys(values))
    return ()


def _unit(name: str, sentences: list[str]) -> tuple[str, ...]:
    """Not for a count of something else, and not where the text names two units."""
    if not sentences or _COUNTED.match(sentences[0]) or re.search(rf"\b{_UNIT}\b", split_names(name), re.IGNORECASE):
        return ()
    for sentence in sentences[:2]:
        units = {found[1].lower(): found[1] for found in _stated(_MEASURED, [sentence])}
        is_gloss = any(f"({unit})" in sentence for unit in list(units.values())[1:])  # as in "minor units (cents)"
        if len(units) == 1 or is_gloss:
            return tuple(units.values())[:1]
        if units:
            break
    return ()


def _inside(literal: str) -> str:
    return literal[1:-1]


def _fits(text: str) -> bool:
    return 0 < len(text.strip()) <= LONGEST_QUOTE
