"""Format version 3: a project on every record, link, change, mark and key, and the table of projects."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_LIVE = "deleted IS NULL"
_SPECIAL = "(deleted IS NOT NULL OR expires IS NOT NULL OR visibility <> 'visible')"
_DELIBERATE = f"{_LIVE} AND type = 'episode' AND project = '' AND (source NOT IN ('ariel hook', 'memory_hook'))"
_INDEXES = {
    "key": ("key project", f"{_LIVE} AND key IS NOT NULL"),
    "time": ("project occurred id", _LIVE),
    "importance": ("project importance updated id", _LIVE),
    "kind": ("project kind importance updated id", _LIVE),
    "exception": ("project visibility importance updated id", _SPECIAL),
}
_RENAMED = {"records": "memories", "changes": "history"}
_REFUSAL = "the store has format 3 now, and this running Ariel is older. Upgrade Ariel, and restart it"


def upgrade() -> None:
    for old, new in _RENAMED.items():
        op.rename_table(old, new)
    for table in ("memories", "links", "history", "marks"):
        op.add_column(table, sa.Column("project", sa.Text, nullable=False, server_default=""))
    op.add_column("api_keys", sa.Column("project", sa.Text))
    for name, (columns, where) in _INDEXES.items():
        op.drop_index(f"records_by_{name}")
        op.create_index(
            f"records_by_{name}",
            "memories",
            f"owner layer type {columns}".split(),
            unique=name == "key",
            sqlite_where=sa.text(where),
            postgresql_where=sa.text(where),
        )
    op.create_index(
        "records_by_deliberate_time",
        "memories",
        ["owner", "layer", "type", "project", "occurred", "id"],
        sqlite_where=sa.text(_DELIBERATE),
        postgresql_where=sa.text(_DELIBERATE),
    )
    op.drop_index("links_by_origin")
    op.create_index("links_by_origin", "links", ["owner", "origin_id", "target_id", "relation", "project"], unique=True)
    op.create_table(
        "projects",
        sa.Column("id", _ID, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("owner", "uid", "name", "path", "remote")),
        sqlite_autoincrement=True,
    )
    for column in ("uid", "name"):
        op.create_index(f"projects_by_{column}", "projects", ["owner", column], unique=True)
    for old, new in _RENAMED.items():
        _refuse_older_processes(old, new)


def _refuse_older_processes(old: str, new: str) -> None:
    """They check the format only when they open the store, and would go on to mix all projects.

    So the name by which they know a table is a view that fails, with a text that their error quotes.
    """
    if op.get_bind().dialect.name == "sqlite":
        # SQLite renames no table or column beside such a view: a migration that does must drop it first.
        op.execute(f'CREATE VIEW {old} AS SELECT * FROM "{old} ({_REFUSAL})"')
        return
    op.execute(f"ALTER SEQUENCE {old}_id_seq RENAME TO {new}_id_seq")
    failing = f"LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
    op.execute(f"CREATE FUNCTION refuse_reading_{old}() RETURNS SETOF {new} {failing}")
    op.execute(f"CREATE FUNCTION refuse_writing_{old}() RETURNS trigger {failing}")
    op.execute(f"CREATE VIEW {old} AS SELECT * FROM refuse_reading_{old}()")
    op.execute(
        f"CREATE TRIGGER refuse INSTEAD OF INSERT OR UPDATE OR DELETE ON {old} "
        f"FOR EACH ROW EXECUTE FUNCTION refuse_writing_{old}()"
    )
