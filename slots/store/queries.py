"""Statements that select an owner's records. Each shape is built once, because building costs more than running."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypedDict

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    bindparam,
    exists,
    func,
    literal_column,
    not_,
    or_,
    select,
    text,
)

from slots.store.model import LAYERS, SEARCHABLE, SHOWN_VISIBILITIES, Order, Record, Scope
from slots.store.tables import RECORD_COLUMNS, records


class Filters(TypedDict, total=False):
    """Conditions on records; all must hold, and None means no condition."""

    id: int | None
    ids: list[int] | None
    key: str | None
    kind: str | None
    title: str | None
    visibility: str | None
    sources: Sequence[str] | None
    pinned: bool | None
    recallable: bool | None
    """Facts and episodes."""
    searchable: bool | None
    deliberate: bool | None
    """Episodes with no project that no hook has saved."""
    tags_containing: str | None
    """Engines differ on case, so check the result where it matters."""
    min_importance: float | None
    max_importance: float | None
    occurred_since: float | None
    occurred_until: float | None
    created_since: float | None
    created_until: float | None
    updated_since: float | None
    updated_until: float | None


_c = records.c
# The condition of the index `records_by_exception`, word for word: planners match it by its text.
_EXCEPTIONAL = text("(deleted IS NOT NULL OR expires IS NOT NULL OR visibility <> 'visible')")
# Likewise of `records_by_deliberate_time`.
_DELIBERATE = text("type = 'episode' AND project = '' AND (source NOT IN ('ariel hook', 'memory_hook'))")
_EMPTY: dict[str, Any] = {"body": literal_column("''"), "data": literal_column("'{}'")}
_WITHOUT_CONTENTS = [_EMPTY.get(column.name, column) for column in RECORD_COLUMNS]
_CONDITIONS: dict[str, Any] = {
    "id": _c.id == bindparam("id"),
    "ids": _c.id.in_(bindparam("ids", expanding=True)),
    "key": _c.key == bindparam("key"),
    "kind": _c.kind == bindparam("kind"),
    "title": _c.title == bindparam("title"),
    "visibility": _c.visibility == bindparam("visibility"),
    "sources": _c.source.in_(bindparam("sources", expanding=True)),
    "pinned": (_c.visibility == literal_column("'pinned'")) & _EXCEPTIONAL,
    "recallable": _c.type.in_([literal_column("'fact'"), literal_column("'episode'")]),
    "searchable": _c.type.in_([literal_column(f"'{type}'") for type in SEARCHABLE]),
    "deliberate": _DELIBERATE,
    "tags_containing": _c.tags.contains(bindparam("tags_containing"), escape="/"),
    "min_importance": _c.importance >= bindparam("min_importance"),
    "max_importance": _c.importance <= bindparam("max_importance"),
    "occurred_since": _c.occurred >= bindparam("occurred_since"),
    "occurred_until": _c.occurred <= bindparam("occurred_until"),
    "created_since": _c.created >= bindparam("created_since"),
    "created_until": _c.created <= bindparam("created_until"),
    "updated_since": _c.updated >= bindparam("updated_since"),
    "updated_until": _c.updated <= bindparam("updated_until"),
    "type": _c.type == bindparam("type"),
    "layer": _c.layer == bindparam("layer"),
    "project": _c.project == bindparam("project"),
}
_ORDERS: dict[Order | None, tuple[Any, ...]] = {
    None: (),
    Order.NEWEST: (_c.occurred.desc(), _c.id.desc()),
    Order.OLDEST: (_c.occurred, _c.id),
    Order.CREATED: (_c.created.desc(), _c.id.desc()),
    Order.CHANGED: (_c.updated.desc(), _c.id.desc()),
    Order.IMPORTANT: (_c.importance.desc(), _c.updated.desc(), _c.id.desc()),
}
SORT_KEYS: dict[Order, Callable[[Record], tuple[float, ...]]] = {
    Order.NEWEST: lambda record: (-record.occurred, -record.id),
    Order.OLDEST: lambda record: (record.occurred, record.id),
    Order.CREATED: lambda record: (-record.created, -record.id),
    Order.CHANGED: lambda record: (-record.updated, -record.id),
    Order.IMPORTANT: lambda record: (-record.importance, -record.updated, -record.id),
}
"""The same orders, for merging the records of several projects."""


def shown(table: FromClause) -> ColumnElement[bool]:
    """Whether a row is fit for a search or a context. Takes the parameter `now`."""
    visible = table.c.visibility.in_([literal_column(f"'{name}'") for name in SHOWN_VISIBILITIES])
    return table.c.deleted.is_(None) & visible & or_(table.c.expires.is_(None), table.c.expires > bindparam("now"))


def unshadowed(table: FromClause, *, while_unexpired: bool) -> ColumnElement[bool]:
    """Whether no other record has this row's key in the project that the parameter `home` names."""
    own = records.alias()
    same = [own.c[name] == table.c[name] for name in ("owner", "layer", "type", "key")]
    same += [own.c.project == bindparam("home"), own.c.deleted.is_(None), own.c.id != table.c.id]
    if while_unexpired:
        same.append(or_(own.c.expires.is_(None), own.c.expires > bindparam("now")))
    return or_(table.c.key.is_(None), ~exists().where(*same))


_SCOPES: dict[Scope, tuple[Any, ...]] = {
    Scope.SHOWN: (shown(records),),
    Scope.LIVE: (_c.deleted.is_(None),),
    Scope.BINNED: (_c.deleted.is_not(None), _EXCEPTIONAL),
    Scope.WITHHELD: (not_(shown(records)), _EXCEPTIONAL),
    Scope.EXCEPTIONAL: (_EXCEPTIONAL,),
    Scope.ANY: (),
}


def bound_values(filters: Filters, **more: Any) -> dict[str, Any]:
    values = {name: value for name, value in {**filters, **more}.items() if value is not None and value is not False}
    tag = values.get("tags_containing")
    if tag:
        values["tags_containing"] = tag.replace("/", "//").replace("%", "/%").replace("_", "/_")
    return values


@lru_cache(maxsize=512)
def statement(
    given: tuple[str, ...], scope: Scope, order: Order | None, *, counting: bool = False, contents: bool = True
) -> Select[Any]:
    """The statement for the bound values of these names, which always include `owner` and `now`."""
    conditions = [_CONDITIONS[name] for name in given if name in _CONDITIONS]
    # An expression cannot use an index, which keeps the planner on the primary key when ids are given.
    by_id = "id" in given or "ids" in given
    owner = _c.owner.concat(literal_column("''")) if by_id else _c.owner
    if "layer" not in given and not by_id:
        conditions.append(_c.layer.in_([literal_column(f"'{layer}'") for layer in LAYERS]))
    # A record that is named by its id can be changed, though it is not shown.
    if "home" in given and (scope is Scope.SHOWN or (scope is Scope.LIVE and not by_id)):
        conditions.append(unshadowed(records, while_unexpired=scope is Scope.SHOWN))
    if counting:
        query = select(func.count())
    else:
        columns = RECORD_COLUMNS if contents else _WITHOUT_CONTENTS
        query = select(*columns).order_by(*_ORDERS[order])
    query = query.select_from(records).where(owner == bindparam("owner"), *conditions, *_SCOPES[scope])
    if "limit" in given:
        query = query.limit(bindparam("limit"))
    return query
