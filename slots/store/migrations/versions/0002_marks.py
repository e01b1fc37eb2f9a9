"""Format version 2: marks of withheld values, and values about the store. `upgrading.py` converts the rows."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    texts = ("owner", "layer", "uid", "subject", "digest", "visibility", "context")
    op.create_table(
        "marks",
        sa.Column("id", _ID, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        sa.Column("since", sa.Double, nullable=False),
        *(sa.Column(name, _ID, nullable=False) for name in ("own", "anchor", "start", "length")),
        sqlite_autoincrement=True,
    )
    for column in ("uid", "subject", "digest", "anchor"):
        op.create_index(f"marks_by_{column}", "marks", ["owner", column])
    op.create_table("meta", sa.Column("name", sa.Text, nullable=False), sa.Column("value", sa.Text, nullable=False))
