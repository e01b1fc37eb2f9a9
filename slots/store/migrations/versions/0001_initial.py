"""Format version 1: records, links, changes, keys, embeddings and the full-text index."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_LIVE = "deleted IS NULL"
_SPECIAL = "(deleted IS NOT NULL OR expires IS NOT NULL OR visibility <> 'visible')"


def _table(name: str, *columns: sa.Column[Any]) -> None:
    # Without AUTOINCREMENT, SQLite would give an erased record's id to a new one.
    op.create_table(name, sa.Column("id", _ID, primary_key=True), *columns, sqlite_autoincrement=True)


def _columns(kind: Any, names: str, *, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def _index(name: str, columns: str, where: str | None = None, *, unique: bool = False) -> None:
    condition = None if where is None else sa.text(where)
    table = name.partition("_by_")[0]
    op.create_index(name, table, columns.split(), unique=unique, sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    _table(
        "records",
        *_columns(sa.Text, "uid owner layer type kind visibility"),
        *_columns(sa.Double, "importance created updated occurred"),
        *_columns(sa.Double, "expires deleted", nullable=True),
        *_columns(sa.Text, "key", nullable=True),
        *_columns(sa.Text, "source title tags data body"),
    )
    _index("records_by_uid", "owner uid", unique=True)
    _index("records_by_key", "owner layer type key", f"{_LIVE} AND key IS NOT NULL", unique=True)
    _index("records_by_time", "owner layer type occurred id", _LIVE)
    _index("records_by_importance", "owner layer type importance updated id", _LIVE)
    _index("records_by_kind", "owner layer type kind importance updated id", _LIVE)
    _index("records_by_exception", "owner layer type visibility importance updated id", _SPECIAL)

    _table(
        "links",
        *_columns(sa.Text, "owner relation"),
        *_columns(_ID, "origin_id target_id"),
        *_columns(sa.Double, "weight created"),
    )
    _index("links_by_origin", "owner origin_id target_id relation", unique=True)
    _index("links_by_target", "owner target_id")

    _table(
        "changes",
        *_columns(sa.Text, "owner layer type operation actor batch"),
        *_columns(_ID, "record_id"),
        *_columns(sa.Double, "time"),
        *_columns(sa.Text, "key before after", nullable=True),
    )
    _index("changes_by_record", "owner record_id id")
    _index("changes_by_type", "owner layer type id")

    _table(
        "api_keys",
        *_columns(sa.Text, "hash owner label role surface"),
        *_columns(sa.Double, "created"),
        *_columns(sa.Double, "last_used revoked", nullable=True),
    )
    _index("api_keys_by_hash", "hash", unique=True)

    _table(
        "record_vectors",
        *_columns(_ID, "record_id"),
        *_columns(sa.Text, "owner model digest"),
        *_columns(sa.LargeBinary, "signs vector"),
    )
    _index("record_vectors_by_record", "record_id model", unique=True)
    _index("record_vectors_by_owner", "owner model id")

    if op.get_bind().dialect.name == "sqlite":
        op.execute("CREATE VIRTUAL TABLE record_terms USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)")
    else:
        op.execute("CREATE TABLE record_terms (id bigint, part int, terms tsvector NOT NULL, PRIMARY KEY (id, part))")
        # Every search reads the whole list of pending entries, so it is kept short.
        op.execute(
            "CREATE INDEX record_terms_by_term ON record_terms USING gin (terms) WITH (gin_pending_list_limit=64)"
        )
        # Finds the few records whose tokens take more than one row.
        op.execute("CREATE INDEX record_terms_by_length ON record_terms (id) WHERE part = 2")
