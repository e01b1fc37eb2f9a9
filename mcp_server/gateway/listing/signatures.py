"""The short notation in which a dispatcher's description shows its members: `name(required;optional)`.

A parameter is `limit`, `status:open/paid`, `cc[]`, `issued{gte lte}` or `lines[{sku qty;note}]`. What follows a colon
or stands in brackets is true of the schema. What follows `~` says how to write the value, in the author's words.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from mcp_server.gateway.listing import quotes
from mcp_server.gateway.listing.quotes import Quotes
from mcp_server.gateway.schema import reader
from mcp_server.gateway.schema.reader import Schema, Shape, Shapes
from mcp_server.messages import compact
from tiers import Binding, Card

_OR = "/"
"""Between choices. It merges with the next word into one token, which `|` seldom does."""
_DEEPEST = 6
"""Lists and objects inside each other."""
_MOST_INNER_FIELDS = 500
_MOST_OBJECTS = 8
_LONGEST_REPEAT = 40
_MOST_CHOICES, _SAMPLE_CHOICES = 24, 4
_LONGEST_PATTERN = 32
_BARE = re.compile(r"[^\s,;:/(){}\[\]\"|~#=]+")
_BARE_QUOTE = re.compile(r"[\w.+@-]+(?::[\w.+-]+)*")
_HAS_A_FORM = re.compile(r"\w\w[:=/]\w\w")
"""Such a default, as `status:active`, is an example too."""
_TYPE_WORDS = {"boolean": "bool", "integer": "int", "number": "number", "string": "string"}
_LOOKS_UNQUOTED = re.compile("|".join([r"-?[\d.]+(e[+-]?\d+)?", "true", "false", "null", *_TYPE_WORDS.values()]))
_READS_AS_SWITCH = re.compile(
    r"^(is|has|use|with|no|all|show|incl|excl|skip|enable|dry|force|ignore|accept|approve|success)|(only|ed)$",
    re.IGNORECASE,
)
_FORMATS = {"date": "YYYY-MM-DD", "date-time": "ISO8601", "time": "HH:MM:SSZ", "duration": "ISO8601-duration"}
_STRUCTURE = frozenset(["properties", "required", "items", "prefixItems", "type", "enum", "const"])
_Identity = frozenset[frozenset[int]]


@dataclass(frozen=True)
class Parameter:
    """One parameter, as a dispatcher's description shows it."""

    name: str
    form: str
    """What follows the name: its choices, quotes, brackets or fields."""
    required: bool

    def __str__(self) -> str:
        return self.name + self.form


@dataclass(frozen=True)
class Signature:
    """One tool's parameters."""

    alternatives: list[list[Parameter]]
    """Most tools have one."""
    shapes: Mapping[str, str]
    """By label, the shapes that hold themselves or that the tool has in several places."""
    inner_names: frozenset[str]
    """The names of the fields inside its parameters."""


_known: WeakKeyDictionary[Card, Signature] = WeakKeyDictionary()


def signature_of(card: Card, labelled: Mapping[str, str]) -> Signature:
    """`labelled` has the shapes of the dispatcher's other members. A label keeps the meaning that it has there."""
    if card not in _known:
        _known[card] = _Writer(card, "").signature()
    signature = _known[card]
    if any(labelled.get(label, shape) != shape for label, shape in signature.shapes.items()):
        return _Writer(card, f"-{len(labelled)}").signature()
    return signature


def written(parameters: Iterable[Parameter]) -> str:
    required: list[str] = []
    optional: list[str] = []
    for parameter in parameters:
        (required if parameter.required else optional).append(str(parameter))
    if not optional:
        return " ".join(required)
    return f"{' '.join(required)};{' '.join(optional)}"


class _Writer:
    """Writes one tool's signature. Each shape is written once, so the work follows the schema's size."""

    def __init__(self, card: Card, suffix: str) -> None:
        self._card, self._suffix = card, suffix
        self._top = Shapes(card.schema).top
        self._labels: dict[_Identity, str] = {}
        self._begin()

    def _begin(self) -> None:
        self._forms: dict[_Identity, str | None] = {}
        """None while a shape is being written."""
        self._inner_names: set[str] = set()
        self._room = _MOST_INNER_FIELDS

    def signature(self) -> Signature:
        alternatives = self._objects(self._top, 0)
        while self._labels:  # a shape's first use was written before it turned out to need a label
            known = len(self._labels)
            self._begin()
            alternatives = self._objects(self._top, 0)
            if len(self._labels) == known:
                break
        shapes = {self._labels[shape]: form for shape, form in self._forms.items() if form and shape in self._labels}
        # The instructions say once that every memory tool takes an owner.
        hidden = self._card.owner_arg if self._card.binding is not Binding.TARGET else None
        shown = [[given for given in found if given.name != hidden] for found in alternatives]
        return Signature(shown or [[]], shapes, frozenset(self._inner_names))

    def _objects(self, shapes: list[Shape], depth: int) -> list[list[Parameter]]:
        """The alternatives, each with its own fields. Those that have and need the same are merged, as are many."""
        groups: dict[tuple[frozenset[str], frozenset[str]], list[Shape]] = {}
        for shape in shapes:
            if "object" in shape.types:
                names = frozenset([*shape.fields, *shape.required])
                groups.setdefault((names, frozenset(shape.needed)), []).append(shape)
        if len(groups) > _MOST_OBJECTS:
            without_fields = groups.pop((frozenset(), frozenset()), None)
            merged = self._parameters([shape for group in groups.values() for shape in group], depth)
            return [merged, []] if without_fields else [merged]
        return [self._parameters(group, depth) for group in groups.values()]

    def _parameters(self, shapes: list[Shape], depth: int) -> list[Parameter]:
        fields, required = reader.members(shapes)
        if depth:
            self._room -= len(fields)
            self._inner_names.update(map(_word, fields))
        return [
            Parameter(_word(name), self._form(name, field, depth), name in required)
            for name, field in fields.items()
            if field  # one that allows nothing cannot be given
        ]

    def _form(self, name: str, shapes: list[Shape], depth: int, of_list: str = "") -> str:
        """`of_list` is the description of the list that holds the value."""
        shapes = [shape for shape in shapes if shape.types - {"null"}]
        if not shapes or reader.allows_any_value(shapes):
            return _quoted(_text_quotes(name, shapes)) if len(shapes) == 1 else ""
        if any({"array", "object"}.intersection(shape.type_names) for shape in shapes):
            return self._once(name, shapes, depth)
        return _scalar(name, shapes, of_list)

    def _once(self, name: str, shapes: list[Shape], depth: int) -> str:
        identity = frozenset(
            frozenset(id(part) for part in shape.parts if _STRUCTURE & part.keys()) for shape in shapes
        )
        if identity not in self._forms:
            if depth >= _DEEPEST or (depth and self._room <= 0):
                return self._containers(name, shapes, None)
            self._forms[identity] = None
            self._forms[identity] = self._containers(name, shapes, depth + 1)
        else:
            earlier = self._forms[identity]
            if earlier is None or len(earlier) > _LONGEST_REPEAT:
                self._label(identity, name, shapes)
        if identity in self._labels:
            return self._labels[identity]
        return self._forms[identity] or ""

    def _label(self, identity: _Identity, name: str, shapes: list[Shape]) -> None:
        """It is named after its title, or else after the field that has it."""
        if identity in self._labels:
            return
        titles = (part.get("title") for part in shapes[0].parts if "properties" in part)
        stem = re.sub(r"\W", "", str(next(titles, None) or name))[:_LONGEST_REPEAT]
        taken = set(self._labels.values())
        labels = (f"#{stem}{number or ''}{self._suffix}" for number in count())
        self._labels[identity] = next(label for label in labels if label not in taken)

    def _containers(self, name: str, shapes: list[Shape], depth: int | None) -> str:
        """A list or an object, and whatever else the value may be. Without a depth, their insides are left out."""
        lists = [shape for shape in shapes if "array" in shape.type_names]
        objects = [shape for shape in shapes if "object" in shape.type_names]
        forms = []
        if lists and depth:
            items = reader.items(lists)
            item = self._form(name, items, depth, _description(lists))
            if _types(items) == {"integer"} and not item.startswith(":"):  # a plural does not tell numbers from names
                item = "int" + item
            forms.append(f"[{item.removeprefix(':')}]")
        elif lists:
            forms.append("[]")
        if depth:
            forms += [f"{{{written(parameters)}}}" for parameters in self._objects(objects, depth)]
        elif objects:
            forms.append("{...}")
        return "|".join([*dict.fromkeys(forms), *_scalar_alternatives(shapes, "")])


def _scalar(name: str, shapes: list[Shape], of_list: str) -> str:
    """Its choices; or else the type, format or unit that the name does not tell."""
    about = _description(shapes)
    if any(_shown_choices(shape) for shape in shapes):
        choices = "|".join(_scalar_alternatives(shapes, about or of_list))
        return f":{choices}{_how_written(name, [shape for shape in shapes if not shape.choices], of_list)}"
    if _types(shapes) == {"boolean"}:
        return "" if _READS_AS_SWITCH.search(name) else ":bool"
    if re.search(r"""(['"`])(true|false)\1""", about, re.IGNORECASE) and _types(shapes) == {"string"}:
        return ":string"
    return _how_written(name, shapes, of_list)


def _how_written(name: str, shapes: list[Shape], of_list: str) -> str:
    allowed = _types(shapes)
    if allowed == {"number"} and all(map(_is_fraction, shapes)):
        return "~0-1"
    found: Quotes = ()
    if allowed & {"integer", "number"}:
        found = quotes.for_number(name, _description(shapes) or of_list)
    if "string" in allowed and not found:
        found = _text_quotes(name, shapes) or quotes.for_text(name, of_list, is_item=True)
    return _quoted(found)


def _types(shapes: list[Shape]) -> set[str]:
    return {kind for shape in shapes for kind in shape.type_names} - {"null"}


def _scalar_alternatives(shapes: list[Shape], about: str) -> list[str]:
    """The choices, and then the types of which any value will do."""
    meanings = quotes.legend(about)
    choices = (choice for shape in shapes for choice in _shown_choices(shape))
    words = list(dict.fromkeys(_explained(choice, meanings) for choice in choices))
    if len(words) > _MOST_CHOICES:
        words = [*words[:_SAMPLE_CHOICES], "..."]
    kinds = (kind for shape in shapes if not shape.choices for kind in shape.type_names if kind in _TYPE_WORDS)
    return list(filter(None, [_OR.join(words), *(_TYPE_WORDS[kind] for kind in dict.fromkeys(kinds))]))


def _shown_choices(shape: Shape) -> list[Any]:
    return [choice for choice in shape.choices if choice not in ("", None) and not isinstance(choice, list | dict)]


def _explained(choice: Any, meanings: Mapping[str, str]) -> str:
    word = compact(choice)
    if isinstance(choice, str) and not _LOOKS_UNQUOTED.fullmatch(choice):
        word = _word(choice)
    if str(choice) in meanings:
        return f"{word}={_quote(meanings[str(choice)])}"
    return word


def _description(shapes: list[Shape]) -> str:
    texts = (part.get("description") for shape in shapes for part in shape.parts)
    return "\n".join(dict.fromkeys(text for text in texts if isinstance(text, str)))


def _text_quotes(name: str, shapes: list[Shape]) -> Quotes:
    """From the description, or else from the schema's own keywords, where only one alternative could mean them."""
    found = quotes.for_text(name, _description(shapes))
    if found or len(shapes) != 1:
        return found
    return quotes.each([text for part in shapes[0].parts for text in _keyword_quotes(part)][:1])


def _keyword_quotes(part: Schema) -> Iterator[str]:
    if str(part.get("format")) in _FORMATS:
        yield _FORMATS[part["format"]]
    examples = part.get("examples")
    for example in examples if isinstance(examples, list) else [part.get("example")]:
        if isinstance(example, str) and 0 < len(example) <= quotes.LONGEST_QUOTE:
            yield example
    pattern = part.get("pattern")
    if isinstance(pattern, str) and re.fullmatch(rf"\^\S{{1,{_LONGEST_PATTERN}}}", pattern):
        yield pattern
    default = part.get("default")
    if isinstance(default, str) and _HAS_A_FORM.search(default) and len(default) <= quotes.LONGEST_QUOTE:
        yield default


def _is_fraction(shape: Shape) -> bool:
    """A share may be a fraction or a percentage."""
    return any((part.get("minimum"), part.get("maximum")) == (0, 1) for part in shape.parts)


def _quoted(found: Quotes) -> str:
    return "".join("~" + _OR.join(map(_quote, alternatives)) for alternatives in found)


def _quote(text: str) -> str:
    """Single quotes cost less than double ones, which JSON escapes."""
    if _BARE_QUOTE.fullmatch(text) and not text.endswith("."):
        return text
    if "'" in text or not text.isprintable():
        return compact(text)
    return f"'{text}'"


def _word(text: str) -> str:
    return text if _BARE.fullmatch(text) and not text.endswith(".") else compact(text)
