"""The few words of a parameter's description that say how to write its value: a layout, an example or a unit.

Each is a run of the author's text, whole. Where the text leaves a doubt, there is no quote.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from mcp_server.gateway.schema import prose
from mcp_server.gateway.schema.prose import LITERAL, after, before, stated
from slots.search.text.terms import split_names

Quotes = tuple[tuple[str, ...], ...]
"""Things that all hold of a value, each with its alternatives."""
LONGEST_QUOTE = 48
_LONGEST_LEGEND = 600
_MOST_VALUES = 8
_KEPT = 20_000

_FOR_EXAMPLE = r"(?:\be\.?g\b\.?|\bfor (?:example|instance)|\bexamples?(?: include| values?)?|例如|比如|示例|如)"
_EXAMPLE = rf"(?:{_FOR_EXAMPLE}|\bsuch as|(?<!would )(?<!'d )\blike|\b(?:common|typical) values)"
_FORMAT = r"(?:\bformat(?:ted)?(?: of| as| is)?|\bform(?: of)?|\bpattern|格式为?)"
_ONE_OF = r"(?:\b(?:options|values|choices)(?: are| include)?|\beither|\bone of|\b(?:can|must) be|可选值?|:)"
_LEAD = r"[\s:：,，]*"
_EXAMPLE_LITERAL = re.compile(rf"{_EXAMPLE}{_LEAD}(\[\s*)?({LITERAL})", re.IGNORECASE)
_EXAMPLE_BARE = re.compile(rf"{_EXAMPLE}[:：,，]?\s+([\w/#@.+*-][^;()（）]*?)(?=[;)）]|\.?$|,? or )", re.IGNORECASE)
_OF_ANOTHER_THING = re.compile(r"\b(?:(?:of|for) an?|supports) \w+ $", re.IGNORECASE)
_OF_A_PART = re.compile(r"\b(?:with|without|no|including)\b", re.IGNORECASE)
_FRAGMENT = re.compile(r"[.+]\w{1,4}|\W+|.*[/:.]")
_NOT_YET_THE_VALUE = re.compile(r"\)? (?:followed by|(?:should|must|would) be|becomes|->|→)")
_PLACE = re.compile(r"[A-Z][^\W\dA-Z][\w.'-]*(?: [A-Z][\w.'-]*)*, [A-Z]{2}|\d+ [A-Z].*")
_TWO_PARTS = re.compile(r"\b(?:city(?:, | and )(?:state|country)|lat\w*(?:, ?| and )lo?ng?)", re.IGNORECASE)
_FORMAT_LITERAL = re.compile(
    rf"(?:{_FORMAT}{_LEAD}|\bin (?:the )?(?={LITERAL} format)|(?<!such )\bas (?=.\w+[,:/]))({LITERAL})", re.IGNORECASE
)
_FORMAT_BARE = re.compile(r"\bCity(?:, (?:State|ST|Country)\b)+")
_GLOSS = r"(?: \([^()]*\)| (?:for|to) [^,'\"`]+?)?"
_VALUES = re.compile(
    rf"{_ONE_OF}{_LEAD}((?:{LITERAL}{_GLOSS}(?:,? (?:or|and) |[,，、] ?| ?[|/] ?))+{LITERAL})"
    r"|\b(?:one of|options|values|choices): ((?:[\w-]+, )+(?:or )?(?!etc)[\w-]+(?: or [\w-]+)?)(?=\.?$|\))",
    re.IGNORECASE,
)
_MORE_VALUES = re.compile(r"(?: \([^()]*\))?,? (?:etc|\.\.\.|…|or\b|and\b|when\b|if\b)")

_TIME_FIELD = r"(?:YY(?:YY)?|yy(?:yy)?|MM|mm|DD|dd|HH|hh|SS|ss|Www|Qn|Mon|%[A-Za-z])"
_TIME_SIGN = r"(?:Month|Mon|Www|Qn|MI|24|%[A-Za-z]|[-YMDHSymdhs/.:T+±Z\[\]])"
_TIME_WORD = rf"(?=(?:[DMHdmh][-/.:]){{0,2}}{_TIME_FIELD}){_TIME_SIGN}+"
_LAYOUT = re.compile(
    rf"(?<![A-Za-z0-9]){_TIME_WORD}(?:(?:, ?| | (?:to|at|-|–) ){_TIME_WORD})*"
    r"(?: (?:AM/PM|am/pm|a(?=\.?$)))?(?![A-Za-z])"
)
_HALF_DAY = re.compile(r"\bam(?:/| or )pm\b", re.IGNORECASE)
_ZONE = re.compile(r"(?<!\bto )(?<!efault is )(?<!efault: )\b(?:UTC|GMT)\b(?![+-])")
_SEPARATED = re.compile(r"\b(?:\w+[- ](?:separated|delimited)|separated (?:by|with) (?:an? )?\w+)\b", re.IGNORECASE)
_ENCODING = re.compile(r"\b(?:base64(?:url)?|(?-i:[A-Z]{3,})(?= format))\b", re.IGNORECASE)
_SPELLING = re.compile(
    r"\b(?:(?:ISO|RFC)[- ]?\d{3,4}(?:-\d)?(?: alpha-\d)?|E\.164|(?<!one )(?<!\ban )(?:upper|lower)[- ]?case"
    r"|(?:two|three|\d)-(?:letter|digit)|(?:digits|letters) only|no spaces|absolute(?= (?:file )?path))\b",
    re.IGNORECASE,
)
_OPPOSITES = re.compile(r"\b(?:(?:upper|lower)(?=[- ]?case)|absolute|relative)", re.IGNORECASE)

_UNIT = (
    r"(?:(?:nano|micro|milli)?seconds|ms|secs|minutes|hours|days|weeks|months|years|(?:kilo|mega|giga)?bytes|[KMGT]i?B"
    r"|dollars|euros|USD|EUR|GBP|cents|pence|(?:minor|major|whole)(?: currency)? units?"
    r"|basis points|percent(?:age)?|(?<=as a )(?:decimal|fraction)"
    r"|(?:kilo|milli|centi)?(?:grams|met(?:re|er)s|lit(?:re|er)s)|[kcm]m|kg|ml|k?Wh|miles|feet|inches|pounds|lbs|ounces"
    r"|mph|pixels|points|Celsius|Fahrenheit|Kelvin|degrees|radians)"
)
_QUALIFIED_UNIT = rf"(?:(?:US|whole|square|cubic|nautical|(?:thousand|million|billion)s of) )*{_UNIT}\b"
_AFTER_A_UNIT = (
    r"(?:an?|the|to|for|from|of|in|on|at|by|as|with|within|without|and|or|if|when|where|that|which|since|before|after|until"
    r"|between|over|is|are|was|will|must|should|can|this|it|you|ago|back|ahead|each|e\.g|i\.e|such|like|defaults?"
    r"|relative|(?!squared|cubed)\w+(?:ed|ing))\b"
)
_MEASURED = re.compile(
    r"(?:\bin |\bas an? |^(?:the )?(?:\w+ )?number of |^(?:how many|max(?:imum)?|min(?:imum)?) |\(|, "
    r"|^(?!\w+ (?:of|not|in|on|for)\b))"  # "Days of the week" are no amount
    rf"({_QUALIFIED_UNIT}(?![- ]?\d)(?:[/^*·][\w^]+|,? (?:or|and) (?:in )?{_QUALIFIED_UNIT}"
    rf"| (?:or )?(?!{_AFTER_A_UNIT})[^\W\d]+)*)",
    re.IGNORECASE,
)
"""A unit, and every word after it until the sentence moves on: `USD cents`, `km/h`, `feet or meters`."""
_COUNTED = re.compile(
    rf"^(?:\w+ ){{0,2}}(?:(?:number of|how many|count of) (?!{_QUALIFIED_UNIT})|count\b(?! of))"
    rf"|^(?:max|min)(?:imum)? (?!{_QUALIFIED_UNIT})\w+[^siu]s\b(?! \(?in\b)",
    re.IGNORECASE,
)
_SCALED = re.compile(rf"\b{_UNIT} ?(?:[x×*/]|times) ?\d", re.IGNORECASE)
_PERCENT = re.compile(r"(?<![\w.])\d+(?:\.\d+)? (?:for|=|is|means|represents) \d+(?:\.\d+)?%")
_EPOCH = re.compile(
    r"\b(?:unix|epoch)(?=[ -](?:time|epoch|(?:milli)?seconds|ms))|(?:(?<=since )|(?<=since the ))epoch", re.IGNORECASE
)
_ORIGIN = re.compile(
    r"\b(?:(?:zero|one|[01])[- ](?:based|indexed)|(?:start|count)(?:s|ing)? (?:at|from) (?:[01]|zero)(?![.,:]?\d)"
    r"|0 (?:is|=|represents|means) (?:the )?first|first \w+ is 0|(?<!mutually[ -])exclusive(?! (?:with|of|to)\b))\b",
    re.IGNORECASE,
)
_SCALE = re.compile(r"(?<![\w.-])0(?:\.0)?(?: ?[-–] ?| to | and )(?:1(?:\.0)?|100)\b(?![.,]\d)")
_MEANING = r"[^\W\d_][\w-]*(?: (?!(?:and|or)\b)[^\W\d_][\w-]*){0,3}"
_LEGEND = re.compile(
    rf"(?<![\w.-])['\"`]?(-?\d+|[A-Z][A-Z\d]{{0,3}})['\"`]?(?: ?= ?|: | (?:for|is|means|represents|indicates) | \()"
    rf"['\"]?({_MEANING})(?=['\"]?(?:[,;.)]|$| and | or | -?\w+=))",
    re.MULTILINE,
)


@lru_cache(_KEPT)
def for_text(name: str, description: str, *, is_item: bool = False) -> Quotes:
    """Quotes for a string. `is_item` says that the description is that of the list which holds it."""
    sentences = prose.sentences(description)
    examples = list(_examples(sentences, is_item))
    wholes = _sole([*prose.of_content(_SEPARATED, sentences), *prose.json_mentions(sentences)])
    if wholes and not is_item:  # the value is made of parts, so an example may be of one part alone
        return each([next(filter(_has_parts, examples), wholes[0])])
    layouts = next(filter(None, map(_layouts, sentences)), ())
    if layouts:
        return (layouts, *each(_zone(layouts[0], sentences)))
    values = _values(sentences)
    if values and name not in values:  # "either `path` or `url`" speaks of parameters
        return (values,)
    formats = [_inside(found[1]) for found in stated(_FORMAT_LITERAL, sentences)]
    shown = [*examples, *filter(_fits, formats), *_distinct(_FORMAT_BARE, sentences)][:1]
    return each(shown or _spellings(sentences))


@lru_cache(_KEPT)
def for_number(name: str, description: str) -> Quotes:
    """Quotes for a number: its unit unless the name has it, where it counts from, and its scale or its codes."""
    sentences = prose.sentences(description)
    layouts = next(filter(None, map(_layouts, sentences[:1])), ())
    if layouts and all(map(str.isalpha, layouts)):
        return (layouts,)
    epoch = _distinct(_EPOCH, sentences[:1])[:1]
    unit = _distinct(_PERCENT, sentences)[:1] or _unit(name, sentences)
    notes = each([*epoch, *unit, *_distinct(_ORIGIN, sentences)[:1]])
    scale = _distinct(_SCALE, sentences)[:1]
    codes = tuple(f"{code}={meaning}" for code, meaning in legend(description).items() if code.lstrip("-").isdigit())
    if scale or not codes or re.search(r"\) to -?\d", description):  # the two ends of a range are no codes
        return (*notes, *each(scale))
    return (*notes, codes)


def each(texts: Iterable[str]) -> Quotes:
    return tuple((text,) for text in texts)


def legend(description: str) -> dict[str, str]:
    """What each code stands for, where the description explains several, as in `1 = urgent, 2 = routine`."""
    pairs = _LEGEND.findall(description[:_LONGEST_LEGEND])
    meanings = dict(pairs)
    return meanings if len(meanings) == len(pairs) > 1 else {}


def _distinct(pattern: re.Pattern[str], sentences: list[str]) -> tuple[str, ...]:
    return tuple({found[0].lower(): found[0] for found in stated(pattern, sentences)}.values())


def _sole(keywords: Iterable[re.Match[str]]) -> list[str]:
    """Those that are not offered as one way among others."""
    alone = (found for found in keywords if not re.search(r"\bor (?:as |in )?(?:an? )?$", before(found)))
    return [found[0] for found in alone if not after(found).startswith(" or ")]


def _examples(sentences: list[str], is_item: bool) -> Iterator[str]:
    for found in stated(_EXAMPLE_LITERAL, sentences):
        example = _inside(found[2])
        is_list = example.startswith("[")
        if _is_of_the_value(example, found) and not (is_list if is_item else found[1]):
            yield example
    for found in stated(_EXAMPLE_BARE, sentences):
        example = _bare_example(found)
        if _is_of_the_value(example, found):
            yield example


def _is_of_the_value(example: str, found: re.Match[str]) -> bool:
    """Not so in `the ticker of a company such as 'Apple'`, or in `with its extension (e.g. '.txt')`."""
    if _OF_ANOTHER_THING.search(before(found)) and not re.match(_FOR_EXAMPLE, found[0], re.IGNORECASE):
        return False
    if _OF_A_PART.search(before(found)) and _FRAGMENT.fullmatch(example):
        return False
    return _fits(example) and not _NOT_YET_THE_VALUE.match(after(found))


def _bare_example(found: re.Match[str]) -> str:
    """Without quotation marks, a plain word may be prose, and a comma may be the value's own or end it."""
    text = found[1]
    first, *others = re.split(", |，", text)
    if _PLACE.fullmatch(text) or (len(others) == 1 and _TWO_PARTS.search(before(found))):
        return text
    if others and (" " in first or not re.search("[A-Za-z]", first)):
        return ""
    is_prose = " " in first and re.search(r"(?<!\S)[a-z]{2,}\b", first)
    return first if re.search(r"\d|\w[/_.:@]\w", first) and not is_prose else ""


def _has_parts(example: str) -> bool:
    return example.startswith(("[", "{")) or bool(re.search("[,;|]", example))


def _layouts(sentence: str) -> tuple[str, ...]:
    """Layouts of a date or a time. One that goes on in signs that are not known would be cut, so it is left out."""
    layouts: list[str] = []
    for found in stated(_LAYOUT, [sentence]):
        literal = _enclosing_literal(found)
        bare = found[0].rstrip(".:")
        starts = re.search(r"(?:^|[\s(:]|[^\x00-\x7f])$", before(found))
        ends = re.match(r"$|[,;)]|[^\x00-\x7f]| (?![A-Z]{1,3}\b(?<!UTC)(?<!GMT)|[+±\[])", after(found))
        is_list = "," in bare and re.match(",? or ", after(found))
        if len(re.findall(rf"{_TIME_FIELD}|\b[DM]\b", bare)) < 2 or is_list:
            continue
        if _fits(literal):
            layouts.append(literal)
        elif starts and ends and _fits(bare) and not literal and not layouts:
            layouts.append(bare)
    if _HALF_DAY.search(sentence) and not any(map(_HALF_DAY.search, layouts)):
        return ()
    return tuple(dict.fromkeys(layouts))[:_MOST_VALUES]


def _enclosing_literal(found: re.Match[str]) -> str:
    for literal in re.finditer(rf"(?<!\w){LITERAL}", found.string):
        if literal.start() < found.start() < literal.end():
            return _inside(literal[0])
    return ""


def _zone(layout: str, sentences: list[str]) -> tuple[str, ...]:
    """A time that carries no offset is silently wrong in another zone."""
    if "hh" not in layout.lower() or "Z" in layout:
        return ()
    return _distinct(_ZONE, sentences)


def _spellings(sentences: list[str]) -> tuple[str, ...]:
    """None where it speaks of opposites, since each then holds of some values only."""
    if len(_distinct(_OPPOSITES, sentences)) > 1:
        return ()
    found = _sole([*stated(_SPELLING, sentences), *prose.of_content(_ENCODING, sentences)])
    return tuple({text.lower(): text for text in found}.values())


def _values(sentences: list[str]) -> tuple[str, ...]:
    """Choices that only the prose lists: all of them, or none."""
    for found in stated(_VALUES, sentences):
        values = _literals(found[1]) if found[1] else re.split(",? or |, ", found[2])
        is_example = re.search(rf"{_EXAMPLE}\W*$", found.string[: found.start(found.lastindex or 0)], re.IGNORECASE)
        goes_on = _MORE_VALUES.match(after(found)) or not set(values).issuperset(_literals(after(found)))
        if len(values) <= _MOST_VALUES and all(map(_fits, values)) and not is_example and not goes_on:
            return tuple(dict.fromkeys(values))
    return ()


def _literals(text: str) -> list[str]:
    return [_inside(literal) for literal in re.findall(LITERAL, text)]


def _unit(name: str, sentences: list[str]) -> tuple[str, ...]:
    """Not for a count of something else, nor for a multiple of a unit, nor where the text names two units."""
    if not sentences or _COUNTED.match(sentences[0]) or _SCALED.search(sentences[0]):
        return ()
    is_named = re.search(rf"\b{_UNIT}\b", split_names(name), re.IGNORECASE)
    for sentence in sentences[:2]:
        units = list({found[1].lower(): found[1] for found in stated(_MEASURED, [sentence])}.values())
        if not units:
            continue
        is_gloss = any(f"({unit})" in sentence for unit in units[1:])  # as in "minor units (cents)"
        is_new = not (is_named and units[0].isalpha())
        return (units[0],) if (len(units) == 1 or is_gloss) and is_new and _fits(units[0]) else ()
    return ()


def _inside(literal: str) -> str:
    return literal[1:-1]


def _fits(text: str) -> bool:
    return 0 < len(text.strip()) <= LONGEST_QUOTE
