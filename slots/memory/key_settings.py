"""Creating and editing an API key from what an operator asks for. `ariel keys` and `memory_api_key` both do it here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from slots.errors import ArgumentError
from slots.memory.periods import span_seconds, time_of
from slots.memory.views import present
from slots.parameters import Payload, Result
from slots.store.keys import Keys, Terms, is_usable, moment
from tiers import Catalog, Detail, Exposure, ExposureError, Meta, Rule, Viewer, parse, resolve

_NEVER = "never"
_YEAR_10000 = 253_402_300_800
_SURFACE = ("expose", "profile", "meta", "detail", "read_only")
_CLEARABLE = ("label", "expires", "project", "operator", "surface", *_SURFACE)
_META_SPELLINGS = {"1": "on", "true": "on", "0": "off", "false": "off"}


def _meta_word(given: Any) -> str:
    word = str(given).strip().lower()
    return _META_SPELLINGS.get(word, word)


class KeySettings(Payload):
    """What is asked of a key. None leaves a thing as it is, and `clear` takes one back to a new key's default."""

    label: str | None = None
    expires: str | None = None
    project: str | None = None
    operator: bool | None = None
    expose: str | None = None
    profile: str | None = None
    meta: Annotated[Literal["on", "off", "split"], BeforeValidator(_meta_word)] | None = None
    detail: Literal["signatures", "names"] | None = None
    read_only: bool | None = None
    clear: list[str] = Field(default_factory=list)


class UnknownSelection(ArgumentError):
    """A key's selection does not resolve. Even under `expose` that is an error: nobody watches a key's warnings."""


def create_key(keys: Keys, owner: str, asked: KeySettings, catalog: Callable[[], Catalog], now: float) -> Result:
    """The new key with its secret, and any `warnings`. `catalog` is called only if a selection needs checking."""
    terms = _applied(asked, Terms(), now)
    warnings = _check_selection(asked, catalog)
    created = keys.create(
        owner,
        now=now,
        label=terms.label,
        operator=terms.operator,
        surface=terms.surface,
        project=terms.project,
        expires=terms.expires,
    )
    warnings += _operator_warnings(asked, created, catalog)
    return created | present(warnings=warnings)


def edit_key(keys: Keys, id_or_key: str, asked: KeySettings, catalog: Callable[[], Catalog], now: float) -> Result:
    """The key as it is now, with what `changed` and any `warnings`."""
    if asked == KeySettings():
        raise ArgumentError(f"Name something to change or to clear: {', '.join(_CLEARABLE)}.")
    warnings = _check_selection(asked, catalog)
    edited = keys.edit(id_or_key, lambda terms: _applied(asked, terms, now))
    warnings += _operator_warnings(asked, edited, catalog)
    if not is_usable(edited, now):
        warnings.append(f"The key expired at {edited['expires']}, and is refused until `expires` is changed.")
    return edited | present(warnings=warnings)


def _applied(asked: KeySettings, terms: Terms, now: float) -> Terms:
    cleared = _cleared(asked)
    if "label" in cleared or asked.label is not None:
        terms = replace(terms, label=asked.label or "")
    if "operator" in cleared or asked.operator is not None:
        terms = replace(terms, operator=bool(asked.operator))
    if "project" in cleared:
        terms = replace(terms, project=None)
    if asked.project is not None:
        terms = replace(terms, project=asked.project.strip())
    if "expires" in cleared:
        terms = replace(terms, expires=None)
    if asked.expires is not None:
        terms = replace(terms, expires=_expiry(asked.expires, now))
    if "surface" in cleared:
        terms = replace(terms, surface=Exposure())
    if any(name in cleared or getattr(asked, name) is not None for name in _SURFACE):
        terms = replace(terms, surface=_narrowed(asked, cleared, terms.surface))
    return terms


def _cleared(asked: KeySettings) -> set[str]:
    names = {name.strip().replace("-", "_") for name in asked.clear}
    if not names <= set(_CLEARABLE):
        raise ArgumentError(f"Only these can be cleared: {', '.join(_CLEARABLE)}.")
    for name in sorted(names - {"surface"}):
        if getattr(asked, name) is not None:
            raise ArgumentError(f"`{name}` is both given and cleared. Keep one.")
    return names


def _narrowed(asked: KeySettings, cleared: set[str], surface: Exposure | None) -> Exposure:
    if surface is None:
        raise ArgumentError("This key's surface is damaged, or from a newer Ariel. To replace it, clear `surface` too.")
    if _selection_name(surface) in cleared:
        surface = replace(surface, selection=None, profile=False)
    if "meta" in cleared:
        surface = replace(surface, meta=Meta.OFF)
    if "detail" in cleared:
        surface = replace(surface, detail=None)
    if "read_only" in cleared or asked.read_only is not None:
        surface = replace(surface, read_only=bool(asked.read_only))
    selected = _selected(asked)
    if selected:
        surface = replace(surface, selection=selected.selection, profile=selected.profile)
    if asked.meta is not None:
        surface = replace(surface, meta=Meta(asked.meta))
    if asked.detail is not None:
        surface = replace(surface, detail=Detail(asked.detail))
    return surface


def _selected(asked: KeySettings) -> Exposure | None:
    """The selection that is asked for, if one is."""
    if asked.expose is not None and asked.profile is not None:
        raise ArgumentError("`expose` and `profile` are one choice. Keep one.")
    if asked.profile is not None:
        return Exposure(asked.profile, profile=True)
    if asked.expose is not None:
        return Exposure(asked.expose)
    return None


def _selection_name(surface: Exposure) -> str:
    return "profile" if surface.profile else "expose"


def _expiry(given: str, now: float) -> float | None:
    """A date is in UTC, and includes its whole day."""
    if given.strip().lower() == _NEVER:
        return None
    time = _time_ahead(given, now)
    if time is None or not 0 <= time < _YEAR_10000:
        raise ArgumentError(
            "For `expires`, give a span (30m, 12h, 90d, 2w), an ISO date or time (2030-06-30), or never."
        )
    if time <= now:
        raise ArgumentError(f"`expires` is {moment(time)}, which has passed. Give a later time, or revoke the key.")
    return time


def _time_ahead(given: str, now: float) -> float | None:
    span = span_seconds(given)
    if span is not None:
        return now + span
    try:
        return time_of("expires", given, now, is_end=True)
    except ArgumentError:
        return None


def _check_selection(asked: KeySettings, catalog: Callable[[], Catalog]) -> list[str]:
    """The selection's warnings. Raises UnknownSelection."""
    selected = _selected(asked)
    if selected is None or not selected.selection:
        return []
    known = catalog()
    try:
        selection = parse(selected.selection, known, strict=True)
        selection.check()
        if selection.unmatched and not known.pending:
            raise ExposureError(selection.unmatched[0])
    except ExposureError as error:
        raise UnknownSelection(f"In `{_selection_name(selected)}`: {error}") from None
    return list(selection.warnings)


def _operator_warnings(asked: KeySettings, key: Result, catalog: Callable[[], Catalog]) -> list[str]:
    selected = _selected(asked)
    if key["operator"] or selected is None or not selected.selection:
        return []
    seen = resolve(catalog(), selected, Viewer())
    if any(verdict.rule is Rule.OPERATOR for verdict in seen.verdicts.values()):
        return ["The selection holds restricted tools, which only an operator's key gets."]
    return []
