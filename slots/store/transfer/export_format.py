"""The export file: one JSON document with an owner's records, links and history. Reading one trusts nothing."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from slots.common.textfile import read_text
from slots.common.validation import first_problem
from slots.errors import ToolError
from slots.store.model import EVERYWHERE, LONGEST_PROJECT_NAME, Type, is_project_name
from slots.store.tables import to_json
from slots.store.transfer import files

FORMAT = "ariel-export"
VERSION = 3
"""Format 4 of the store added nothing that an export holds."""

_Number = Annotated[float, AfterValidator(lambda number: number + 0.0)]  # the engines disagree on -0.0
_Time = Annotated[_Number, Field(ge=-62_135_596_800, lt=253_402_300_800)]  # the years 1 to 9999
_Share = Annotated[_Number, Field(ge=0, le=1)]
_Uid = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Type = Annotated[Type, Field(strict=False), AfterValidator(str)]
_Layer = Literal["user", "agent"]
_ProjectId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{0,64}$")]
_SECTIONS = {"records": 1, "links": 1, "changes": 1, "marks": 2, "projects": 3}
"""Each with the first format that has it."""


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class State(_Strict):
    """A record's changeable fields, as a file may give them."""

    type: _Type
    key: Annotated[str, Field(min_length=1)] | None = None
    kind: str = ""
    title: str = ""
    body: str = ""
    importance: _Share = 0.5
    visibility: Literal["visible", "pinned", "private", "hidden", "withheld", "withheld_pinned"] = "visible"
    tags: list[str] = []
    data: dict[str, JsonValue] = {}
    source: str = ""
    occurred: _Time
    expires: _Time | None = None
    deleted: _Time | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> "State":
        if self.key is None and self.type in (Type.FACT, Type.PAGE):
            raise ValueError(f"a {self.type} needs a key")
        if self.data and self.type in _DATA:
            try:
                _DATA[self.type].model_validate(self.data)
            except ValidationError as error:
                raise ValueError(f"in the data of a {self.type}, {first_problem(error)}") from None
        return self


class _CopiedFact(State):
    type: Literal["fact"]  # type: ignore[assignment]
    uid: _Uid


class _Facts(_Strict):
    facts: list[_CopiedFact]


class _BranchWrite(_Strict):
    key: str
    merged: State | None = None


class _Stashed(_Strict):
    type: Literal["note", "message"]
    key: str | None


class _ProposedFields(_Strict):
    importance: _Share = 0.5
    title: str = ""
    wiki_type: str = ""
    tags: list[str] = []


class _Proposal(_Strict):
    kind: Literal["core_write", "wiki_write"]
    key: str
    fields: _ProposedFields
    batch: str = ""


# Tools later write these types' data into records, so it is held to the same rules as a record.
_DATA: dict[str, type[_Strict]] = {
    Type.SNAPSHOT: _Facts,
    Type.BRANCH: _Facts,
    Type.BRANCH_FACT: _BranchWrite,
    Type.STASHED: _Stashed,
    Type.PROPOSAL: _Proposal,
}


class FileRecord(State):
    """A record in an export."""

    uid: _Uid
    layer: _Layer
    created: _Time
    updated: _Time
    project: _ProjectId = EVERYWHERE


class FileLink(_Strict):
    """A link in an export, which names its ends by uid."""

    origin: _Uid
    target: _Uid
    relation: str
    weight: _Share
    created: _Time
    project: _ProjectId = EVERYWHERE


class LoggedState(State):
    """A record's state before or after a change."""

    kept: dict[str, Annotated[int, Field(ge=0)]] = {}
    """What the change left out, as `deltas.py` describes."""

    @model_validator(mode="after")
    def _is_whole_if_a_fact(self) -> "LoggedState":
        if self.kept and self.type == Type.FACT:
            raise ValueError("a fact's state is always whole")
        return self


class FileMark(_Strict):
    """The mark of a private or hidden value in an export."""

    layer: _Layer
    uid: _Uid
    subject: Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]
    digest: Annotated[str, Field(pattern=r"^([0-9a-f]{24})?$")]
    visibility: Literal["private", "hidden"]
    since: _Time
    own: Literal[0, 1]
    anchor: Annotated[int, Field(ge=-1, lt=2**31)]
    start: Annotated[int, Field(ge=0, lt=2**31)]
    length: Annotated[int, Field(ge=0, lt=2**31)]
    context: Annotated[str, Field(pattern=r"^([0-9]{1,10}( [0-9]{1,10}){0,500})?$")]
    project: _ProjectId = EVERYWHERE


class FileProject(_Strict):
    """A project in an export. Records name it by its uid."""

    uid: _Uid
    name: str
    path: str = ""
    remote: str = ""

    @model_validator(mode="after")
    def _has_a_name(self) -> "FileProject":
        if not is_project_name(self.name):
            raise ValueError(f"a project's name has 1 to {LONGEST_PROJECT_NAME} printable characters")
        return self


class FileChange(_Strict):
    """An entry of the change log in an export."""

    record: _Uid | None = None
    """None for a record that is gone, such as an old message."""
    layer: _Layer
    type: _Type
    key: str | None = None
    operation: str
    before: LoggedState | None = None
    after: LoggedState | None = None
    actor: str
    batch: _Uid
    time: _Time
    project: _ProjectId = EVERYWHERE


@dataclass(frozen=True)
class Export:
    """One owner's records, links, changes, marks and projects, as read from a file and not yet checked."""

    path: Path
    owner: str
    records: list[Any]
    links: list[Any]
    changes: list[Any]
    marks: list[Any] = field(default_factory=list)
    projects: list[Any] = field(default_factory=list)
    made: float = field(default=0, kw_only=True)

    def refusal(self, place: str, problem: str) -> ToolError:
        return ToolError(f"{self.path.name} was not imported: {place}: {problem.rstrip('.')}. Nothing was changed.")


_Item = TypeVar("_Item", bound=_Strict)


def read_export(path: Path, most_bytes: int) -> Export:
    """The document, with its items still unchecked: `checked` takes them one at a time."""
    with files.explaining(path, "read"):
        if path.stat().st_size > most_bytes:
            raise ToolError(f"{path.name} is over the limit of {most_bytes:,} bytes. Raise ARIEL_MAX_IMPORT_BYTES.")
        try:
            document = json.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise ToolError(f"{path.name} is cut short or not JSON{place}. Export it again.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ToolError(f"{path.name} is not an Ariel export. memory_data and `ariel store export` write them.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ToolError(f"{path.name} has format {version}, and this Ariel reads up to {VERSION}. Upgrade Ariel.")
    known_version = version if isinstance(version, int) and version >= 1 else 0
    shapes: dict[str, type] = {"owner": str}
    shapes |= {name: list for name, first in _SECTIONS.items() if first <= known_version}
    wrong = [name for name, shape in shapes.items() if not isinstance(document.get(name), shape)]
    if not known_version:
        wrong.append("version")
    if wrong:
        raise ToolError(f"{path.name} lacks a valid `{wrong[0]}`. Export it again.")
    made = document.get("exported_at")
    return Export(path, *(document[name] for name in shapes), made=made if isinstance(made, int | float) else 0)


def checked(model: type[_Item], item: Any) -> _Item:
    """Raises ToolError, naming the field but never quoting its value."""
    try:
        # With escaped backslashes out of the way, what is left is a real NUL.
        if b"\\u0000" in to_json(item).encode().replace(b"\\\\", b""):
            raise ValueError
    except (ValueError, RecursionError):
        raise ToolError("it holds a NUL, a lone surrogate, an endless number or too deep a nesting") from None
    try:
        return model.model_validate(item)
    except ValidationError as error:
        raise ToolError(str(first_problem(error))) from None
