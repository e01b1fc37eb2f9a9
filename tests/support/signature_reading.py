"""Reads a dispatcher's description as the manual explains it. It shares no code with what writes one."""

import json
import re
from dataclasses import dataclass, field, replace

TYPES = {"bool": "boolean", "int": "integer", "number": "number", "string": "string"}
JSON_TEXT = r'"(?:[^"\\]|\\.)*"'
WORD = rf'{JSON_TEXT}|[^\s,;:/(){{}}\[\]"|~#=]+(?<!\.)'
QUOTE = rf"{JSON_TEXT}|'[^']*'|[\w.+@:-]+(?<![.:])"
LABEL = r"#\w*(?:-\d+)?"
LEGEND = "action(required;optional): describe(tool), list"


@dataclass
class Form:
    """What is said of a value. One that says nothing allows anything."""

    choices: list = field(default_factory=list)
    more_choices: bool = False
    types: list = field(default_factory=list)
    items: "Form | None" = None
    objects: list = field(default_factory=list)
    """Each is `{name: Field}`, or None where the fields are left out."""
    quotes: list = field(default_factory=list)
    label: str = ""


@dataclass
class Field:
    form: Form
    required: bool


class Listing:
    """`members` has each action's alternatives, with all that is said once filled in; `shapes` has the labels."""

    def __init__(self, entry):
        description = entry["description"].partition(" Put parameters in args as JSON")[2].removesuffix("; see action")
        continued = entry["inputSchema"]["properties"]["action"].get("description", "")
        self.text = ", ".join(filter(None, [description.removeprefix(". "), continued]))
        self.place = 0
        self.members, self.shapes, self._usual, self._common = {}, {}, {}, []
        while not self._take(re.escape(LEGEND)):
            self._sentence()
            self._expect(r"\. ")
        while self._take(", "):
            self._member()
        self._expect("$")

    def _take(self, pattern):
        found = re.compile(pattern).match(self.text, self.place)
        if found:
            self.place = found.end()
        return found

    def _expect(self, pattern):
        found = self._take(pattern)
        assert found, f"Expected {pattern} at: {self.text[max(self.place - 40, 0) : self.place + 40]}"
        return found

    def _sentence(self):
        everyone = self._take(r"All (?:but (.+?) )?take \(")
        if everyone:
            self._common.append(((everyone[1] or "").split(), self._fields(r"\)")))
            return
        label = self._take(f"({LABEL})=")
        if label:
            self.shapes[label[1]] = self._alternatives()
            return
        name = _text(self._expect(WORD)[0])
        self._usual[name] = self._form()

    def _member(self):
        action = self._expect(r"([\w:-]+)(?: \[.*?\](?=[(,]|$))?")[1]
        while self._take(r"\|?\("):
            fields = self._fields(r"\)")
            for name in self._usual.keys() & fields.keys():
                if fields[name].form == Form():
                    fields[name] = replace(fields[name], form=self._usual[name])
            for exceptions, common in self._common:
                if action not in exceptions:
                    assert not fields.keys() & common.keys(), f"{action} has a parameter twice"
                    fields |= common
            self.members.setdefault(action, []).append(fields)

    def _fields(self, end):
        fields, required = {}, True
        while not self._take(end):
            if self._take(";"):
                required = False
            name = _text(self._expect(f" ?({WORD})")[1])
            fields[name] = Field(self._form(), required)
        return fields

    def _form(self):
        if self._take(r":|(?=[\[{~#])"):
            return self._alternatives()
        return Form()

    def _alternatives(self):
        label = self._take(LABEL)
        form = Form(label=label[0] if label else "")
        while not (label or self.text.startswith("~", self.place)):
            self._alternative(form)
            if not self._take(r"[|/]"):
                break
        while self._take("[~/]" if form.quotes else "~"):
            form.quotes.append(_text(self._expect(QUOTE)[0]))
        return form

    def _alternative(self, form):
        if self._take(r"\[\]"):
            form.items = Form()
        elif self._take(r"\["):
            form.items = self._alternatives()
            self._expect(r"\]")
        elif self._take(r"\{\.\.\.\}"):
            form.objects.append(None)
        elif self._take(r"\{"):
            form.objects.append(self._fields(r"\}"))
        elif self._take(r"\.\.\.(?![\w])"):
            form.more_choices = True
        else:
            word = self._expect(WORD)[0]
            if word in TYPES:
                form.types.append(TYPES[word])
            else:
                form.choices.append(_value(word))
            if self._take("="):
                self._expect(QUOTE)


def _text(word):
    if word.startswith('"'):
        return json.loads(word)
    return word[1:-1] if re.fullmatch("'.*'", word) else word


def _value(word):
    if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?|true|false", word):
        return json.loads(word)
    return json.loads(word) if word.startswith('"') else word
