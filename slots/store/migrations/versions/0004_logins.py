"""Format version 4: when a key expires, and each person's own logins."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("expires", sa.Double))
    op.create_table(
        "logins",
        sa.Column("id", _ID, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("owner", "server", "name", "value")),
        sa.Column("expires", sa.Double),
    )
    op.create_index("logins_by_name", "logins", ["owner", "server", "name"], unique=True)
    op.create_index("logins_by_link", "logins", ["name"])
