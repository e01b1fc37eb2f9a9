"""The short notation in which a dispatcher's description shows its members: `name(required;optional)`.

A parameter is `limit`, `status:open/paid`, `cc[]`, `issued{gte lte}` or `lines[{sku qty;note}]`.
It has a type, format or unit only where its name does not tell and its schema does.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from mcp_server.gateway import schemas
from mcp_server.gateway.schemas import Schema
from mcp_server.messages import compact
from tiers import Binding, Card

OR = "/"
"""Between choices. It merges with the next word into one token, which `|` seldom does."""
_DEPTH = 3
_MOST_CHOICES, _SAMPLE_CHOICES = 16, 4
_BARE = re.compile(r"[^\s,;:/(){}\[\]\"]+")
_READS_AS_SWITCH = re.compile(
    r"^(is|has|use|with|no|all|show|incl|excl|skip|enable|dry|force|ignore|accept|approve|success)|(only|ed)$",
    re.IGNORECASE,
)
_FORMATS = {"date": "YYYY-MM-DD", "date-time": "ISO8601", "time": "HH:MM:SS", "duration": "ISO8601-duration"}
_DATE_LAYOUT = re.compile(r"\b(?:YYYY|MM|DD|HH)(?:[-/.:T ]?(?:YYYY|YY|MM|DD|HH|SS|mm|ss|Www|Qn))+\b")
_UNITS = {
    "cents": r"cents|pence|minor units?",
    "basis-points": r"basis points?|bps",
    "unix-ms": r"(unix|epoch).{0,20}(milliseconds|ms)|(milliseconds|ms) since",
    "unix-s": r"unix|epoch",
    "ms": r"milliseconds?|ms|millis",
    "seconds": r"seconds|secs",
    "minutes": r"minutes|mins",
    "hours": r"hours",
    "days": r"days",
    "bytes": r"bytes",
}
_UNIT_IN_TEXT = {unit: re.compile(rf"\b({words})\b", re.IGNORECASE) for unit, words in _UNITS.items()}
_MEASURE = re.compile(
    r"\b(?:[kmg]i?b|[km]?g|[kcm]m|ml|k?wh?|(?:kilo|milli|centi)?(?:grams|met(?:re|er)s|lit(?:re|er)s)|celsius|miles)\b",
    re.IGNORECASE,
)
_LOOKS_UNQUOTED = re.compile(r"-?[\d.]+|true|false|null")
_SWITCH_AS_TEXT = re.compile(r"""["'`](true|false)["'`]""")


@dataclass(frozen=True)
class Parameter:
    name: str
    form: str
    """What follows the name: its choices, unit, brackets or fields."""
    required: bool

    def __str__(self) -> str:
        return self.name + self.form


_known: WeakKeyDictionary[Card, list[Parameter]] = WeakKeyDictionary()


def parameters_of(card: Card) -> list[Parameter]:
    if card not in _known:
        found = _parameters(card.schema, card.schema, _DEPTH)
        # The instructions say once that every memory tool takes an owner.
        _known[card] = [given for given in found if given.name != card.owner_arg or card.binding is Binding.TARGET]
    return _known[card]


def written(parameters: Iterable[Parameter]) -> str:
    required: list[str] = []
    optional: list[str] = []
    for parameter in parameters:
        (required if parameter.required else optional).append(str(parameter))
    return " ".join(required) + (f";{' '.join(optional)}" if optional else "")


def _parameters(schema: Any, root: Schema, depth: int) -> list[Parameter]:
    properties, required = schemas.members(schema, root)
    return [
        Parameter(_word(name), _form(name, field, root, depth), name in required) for name, field in properties.items()
    ]


def _form(name: str, schema: Any, root: Schema, depth: int, about: str = "") -> str:
    found = schemas.branches(schema, root)
    allowed = {kind for branch in found for kind in schemas.types(branch)} - {"null"}
    texts = (str(part.get("description", "")) for part in (schema, *found) if isinstance(part, Mapping))
    about = "\n".join(dict.fromkeys([about, *texts]))
    if choices := [choice for branch in found for choice in schemas.choices(branch) if choice not in ("", None)]:
        words = list(dict.fromkeys(_choice(choice) + _legend(choice, about) for choice in choices))
        complete = all(schemas.choices(branch) or branch.get("type") == "null" for branch in found)
        shown = words if len(words) <= _MOST_CHOICES else words[:_SAMPLE_CHOICES]
        return ":" + OR.join(shown if complete and shown is words else [*shown, "..."])
    if "array" in allowed:
        item = _form(name, schemas.schema_of_items(found), root, depth - 1, about) if depth else ""
        return f"[{item.removeprefix(':')}]"
    if "object" in allowed:
        return "{" + (written(_parameters(schema, root, depth - 1)) if depth > 0 else "") + "}"
    hint = _hint(name, allowed, found, about)
    return f":{hint}" if hint else ""


def _hint(name: str, allowed: set[str], found: list[Schema], about: str) -> str | None:
    if allowed == {"boolean"}:
        return None if _READS_AS_SWITCH.search(name) else "bool"
    if allowed and allowed <= {"integer", "number"}:
        return _unit(name, about) or _share(found)
    if allowed != {"string"}:
        return None
    if layout := _DATE_LAYOUT.search(about):
        # A time that carries no offset is silently wrong in another zone.
        zone = "-UTC" if "HH" in layout[0] and re.search(r"\b(UTC|GMT)\b", about) else ""
        return (compact(layout[0]) if " " in layout[0] else layout[0]) + zone
    known = (_FORMATS.get(str(branch.get("format"))) for branch in found)
    return next(filter(None, known), "string" if _SWITCH_AS_TEXT.search(about) else None)


def _unit(name: str, about: str) -> str | None:
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).replace("_", " ")
    if _MEASURE.search(words) or any(pattern.search(words) for pattern in _UNIT_IN_TEXT.values()):
        return None
    named = next((unit for unit, pattern in _UNIT_IN_TEXT.items() if pattern.search(about)), None)
    return named or (measure[0] if (measure := _MEASURE.search(about)) else None)


def _share(found: list[Schema]) -> str | None:
    """A share may be a fraction or a percentage."""
    return "0-1" if any(branch.get("maximum") == 1 and "number" in schemas.types(branch) for branch in found) else None


def _choice(value: Any) -> str:
    return _word(value) if isinstance(value, str) and not _LOOKS_UNQUOTED.fullmatch(value) else compact(value)


def _legend(choice: Any, about: str) -> str:
    """What a code of one sign, such as `1` or `R`, stands for, where the description says `1 = urgent`."""
    code = str(choice)
    found = re.search(rf"(?<![\w.-]){re.escape(code)} ?[=:] ?([^\W\d_]{{2,20}})", about) if len(code) == 1 else None
    return f"={found[1]}" if found else ""


def _word(text: str) -> str:
    return text if _BARE.fullmatch(text) else compact(text)
