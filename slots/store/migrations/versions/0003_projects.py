"""Format version 3: a project on every record, link, change, mark and key, and the table of projects."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_LIVE = "deleted IS NULL"
_SPECIAL = "(deleted IS NOT NULL OR expires IS NOT NULL OR visibility <> 'visible')"
_INDEXES = {
    "key": ("key project", f"{_LIVE} AND key IS NOT NULL"),
    "time": ("project occurred id", _LIVE),
    "importance": ("project importance updated id", _LIVE),
    "kind": ("project kind importance updated id", _LIVE),
    "exception": ("project visibility importance updated id", _SPECIAL),
}
_OLD_COLUMNS = {
    "bigint": "id",
    "text": "uid owner layer type key kind title body visibility tags data source",
    "float8": "importance created updated occurred expires deleted",
}
_REFUSAL = "the store has format 3 now, and this running Ariel is older. Upgrade Ariel, and restart it"


def upgrade() -> None:
    op.rename_table("records", "memories")
    for table in ("memories", "links", "changes", "marks"):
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
    if op.get_bind().dialect.name == "sqlite":
        _refuse_older_processes_on_sqlite()
    else:
        op.execute("ALTER SEQUENCE records_id_seq RENAME TO memories_id_seq")
        _refuse_older_processes_on_postgres()


def _refuse_older_processes_on_sqlite() -> None:
    """They check the format only when they open the store, and would go on to mix all projects.

    So the name by which they know the records is a view that fails. Outside a trigger, SQLite can raise a given text
    only as a bad JSON path.
    """
    columns = ", ".join(f"refusal AS {name}" for names in _OLD_COLUMNS.values() for name in names.split())
    op.execute(f"CREATE VIEW records AS SELECT {columns} FROM (SELECT json_extract('{{}}', '{_REFUSAL}') AS refusal)")
    op.execute(f"CREATE TRIGGER refuse_older INSTEAD OF INSERT ON records BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END")


def _refuse_older_processes_on_postgres() -> None:
    columns = ", ".join(f"{name} {kind}" for kind, names in _OLD_COLUMNS.items() for name in names.split())
    failing = f"LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
    op.execute(f"CREATE OR REPLACE FUNCTION ariel_refuse_reading() RETURNS TABLE ({columns}) {failing}")
    op.execute(f"CREATE OR REPLACE FUNCTION ariel_refuse_writing() RETURNS trigger {failing}")
    op.execute("CREATE VIEW records AS SELECT * FROM ariel_refuse_reading()")
    op.execute(
        "CREATE TRIGGER refuse_older INSTEAD OF INSERT ON records FOR EACH ROW EXECUTE FUNCTION ariel_refuse_writing()"
    )
