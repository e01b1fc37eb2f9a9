"""The PostgreSQL engine: an advisory lock per owner, and the server's own full-text index."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError

from slots.errors import StoreError
from slots.store.engines.backend import KEPT_CONNECTIONS, LOCK_WAIT_SECONDS, PREFIX, FullText, TokenQuery
from slots.store.tables import metadata

# Without these, a server that vanished from the network would hold a call for many minutes.
_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3}
_SESSION = f"""
    SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET jit = off; SET extra_float_digits = 3;
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# Behind a pooler, other programs get the same server session next, so each transaction brings its own settings.
_TRANSACTION = f"""
    SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET LOCAL jit = off; SET LOCAL extra_float_digits = 3;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
"""
# Locks on a pair of numbers never collide with the owners' locks, which are on a single one.
_STORE_LOCK = f"{int.from_bytes(b'arie')}, 0"
_TOKENS_PER_ROW = 20_000  # a tsvector holds at most 1 MB
_FIXES = {
    "53100": "Its disk is full. Free some space and try again",
    "55P03": f"Another process has held its lock for {LOCK_WAIT_SECONDS} s. Try again",
    "25006": "It is read-only. Point ARIEL_DATABASE_URL at the primary",
    "42501": "Grant this user CREATE on the schema, and the use of Ariel's tables",
    "3F000": "Create the schema that the URL's search_path names",
    "42P07": "Give Ariel a database or schema of its own",
    "22P05": "Create the database with ENCODING 'UTF8'",
}


class TsVectors:
    """PostgreSQL's full-text index. Tokens go in and are asked for as they are, whatever the server's locale."""

    def put(self, connection: Connection, record_id: int, tokens: Sequence[str]) -> None:
        starts = range(0, len(tokens) or 1, _TOKENS_PER_ROW)
        connection.exec_driver_sql(
            """WITH surplus AS (DELETE FROM record_terms WHERE id = %(id)s AND part > %(count)s)
            INSERT INTO record_terms (id, part, terms)
            SELECT %(id)s, part, terms::tsvector FROM unnest(%(parts)s::text[]) WITH ORDINALITY AS parts(terms, part)
            ON CONFLICT (id, part) DO UPDATE SET terms = excluded.terms""",
            {
                "id": record_id,
                "count": len(starts),
                "parts": [" ".join(tokens[start : start + _TOKENS_PER_ROW]) for start in starts],
            },
        )

    def drop(self, connection: Connection, record_id: int) -> None:
        connection.exec_driver_sql("DELETE FROM record_terms WHERE id = %s", (record_id,))

    def matching(self, connection: Connection, queries: Sequence[TokenQuery], limit: int) -> list[list[int]]:
        # A record of one row is matched whole. A longer one may hold each group in a different row.
        statement = f"""
            SELECT to_json(ARRAY(
                SELECT id FROM (
                    SELECT id FROM record_terms WHERE terms @@ (query->>'all')::tsquery
                    UNION
                    SELECT id FROM record_terms AS long
                    WHERE part = 2 AND json_array_length(query->'groups') > 1 AND NOT EXISTS (
                        SELECT FROM json_array_elements_text(query->'groups') AS wanted WHERE NOT EXISTS (
                            SELECT FROM record_terms WHERE id = long.id AND terms @@ wanted::tsquery))
                ) AS found ORDER BY id + 0 DESC LIMIT {limit:d}))
            FROM json_array_elements(%s::json) WITH ORDINALITY AS queries(query, position) ORDER BY position"""
        grouped = [[f"({'|'.join(group)})".replace(PREFIX, ":*") for group in query] for query in queries]
        asked = json.dumps([{"all": "&".join(groups), "groups": groups} for groups in grouped])
        return list(connection.exec_driver_sql(statement, (asked,)).scalars())

    def entries(self, connection: Connection, ids: Sequence[int]) -> dict[int, set[str]]:
        statement = "SELECT id, tsvector_to_array(terms) FROM record_terms WHERE id = ANY(%s::bigint[])"
        found: dict[int, set[str]] = {}
        for record_id, tokens in connection.exec_driver_sql(statement, (list(ids),)):
            found.setdefault(record_id, set()).update(tokens)
        return found

    def ids(self, connection: Connection) -> set[int]:
        return set(connection.exec_driver_sql("SELECT id FROM record_terms").scalars())

    def clear(self, connection: Connection) -> None:
        # Not TRUNCATE, which would show an empty index to reads that began earlier.
        connection.exec_driver_sql("DELETE FROM record_terms")


class _DriverConnection(psycopg.Connection):
    behind_pooler = False

    def configure(self) -> None:
        # A pooler such as PgBouncer announces a made-up process id, since it has no one server process to name.
        self.behind_pooler = self.execute("SELECT pg_backend_pid()").fetchone() != (self.info.backend_pid,)
        if self.behind_pooler:
            self.prepare_threshold = None  # a prepared statement would stay in a session that others use
        else:
            self.execute(_SESSION)


class Postgres:
    """The store in a PostgreSQL database, which several machines may share."""

    name = "postgresql"
    can_wipe = False  # erased rows leave the server's files as its vacuum and log recycling reach them

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | {"fallback_application_name": "ariel"} | _parameters_of(url)
        host, port, database = (self._parameters.get(name) for name in ("host", "port", "dbname"))
        self.location = f"{host or 'localhost'}:{port or 5432}/{database or ''}"
        self.fulltext: FullText = TsVectors()
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_size=KEPT_CONNECTIONS,
            max_overflow=-1,
            pool_use_lifo=True,
            use_native_hstore=False,
            hide_parameters=True,
        )

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._begun("REPEATABLE READ READ ONLY") as connection:
            yield connection
            connection.commit()  # a rollback would make the driver drop its prepared statements

    @contextmanager
    def writing(self, owner: str | None) -> Iterator[Connection]:
        if owner is None:
            locks = f"SELECT pg_advisory_xact_lock({_STORE_LOCK})"
        else:
            number = int.from_bytes(blake2b(owner.encode(), digest_size=7).digest())
            locks = f"SELECT pg_advisory_xact_lock_shared({_STORE_LOCK}); SELECT pg_advisory_xact_lock({number})"
        # At a stricter level the snapshot would date from before the wait for the lock.
        with self._begun("READ COMMITTED", locks) as connection:
            yield connection
            driver: Any = connection.connection.driver_connection
            if driver.info.transaction_status != psycopg.pq.TransactionStatus.INTRANS:
                # COMMIT would roll back without a word.
                raise StoreError(f"PostgreSQL at {self.location} refused a part of this write, so none was stored.")
            try:
                connection.commit()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                raise StoreError(
                    f"The connection to PostgreSQL at {self.location} broke during the commit, so this write may or "
                    "may not be stored. Once the database is back, check before you repeat it."
                ) from None

    def last_ids(self, connection: Connection, tables: Sequence[str]) -> dict[str, int]:
        statement = "SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM {}_id_seq"
        return {table: connection.exec_driver_sql(statement.format(table)).scalar_one() for table in tables}

    def skip_ids(self, connection: Connection, last: Mapping[str, int]) -> None:
        for table, own in self.last_ids(connection, list(last)).items():
            if last[table] > own:
                connection.exec_driver_sql(f"SELECT setval('{table}_id_seq', {last[table]:d})")

    def after_bulk_load(self, connection: Connection) -> None:
        connection.exec_driver_sql("ANALYZE (SKIP_LOCKED) memories, links, history, record_terms")

    def integrity(self, connection: Connection) -> str | None:
        problem = connection.exec_driver_sql(
            """SELECT 'The table ' || name || ' is missing. Restore a backup into a new database.'
            FROM unnest(%(tables)s::text[]) AS name WHERE to_regclass(name) IS NULL
            UNION ALL
            SELECT 'The index ' || indexrelid::regclass || ' is invalid. Run REINDEX INDEX on it.'
            FROM unnest(%(tables)s::text[]) AS name JOIN pg_index ON indrelid = to_regclass(name) WHERE NOT indisvalid
            UNION ALL
            SELECT 'Pages of this database have failed their checksum. Restore a backup into a new database.'
            FROM pg_stat_database WHERE datname = current_database() AND checksum_failures > 0""",
            {"tables": [*metadata.tables, "record_terms"]},
        ).scalar()
        return None if problem is None else str(problem)

    def is_missing(self) -> bool:
        return False

    def is_read_only(self) -> bool:
        return False

    def compact(self) -> None:
        """The server's own vacuum does this."""

    def clear_log(self) -> bool:
        return True

    def explain(self, error: Exception) -> str:
        # Only the primary message: the details quote rows.
        reported = error.diag.message_primary if isinstance(error, psycopg.Error) else None
        cause = reported or str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        state = getattr(error, "sqlstate", None)
        if state is None or state.startswith(("08", "57P")):
            return (
                f"PostgreSQL at {self.location} cannot be reached: {cause.rstrip('.')}. Nothing was changed. "
                "Check the database and ARIEL_DATABASE_URL, then try again; Ariel reconnects by itself."
            )
        fix = _FIXES.get(state, "Run memory_diagnose, and see the database's log")
        return f"PostgreSQL at {self.location} refused the call: {cause}. {fix}."

    def close(self) -> None:
        self.engine.dispose()

    def _begun(self, isolation: str, locks: str = "", *, retry: bool = True) -> Connection:
        """A connection in a transaction. Pooled ones die when the server restarts; the first to fail renews all."""
        connection = self.engine.connect()
        try:
            driver: Any = connection.connection.driver_connection
            settings = _TRANSACTION if driver.behind_pooler else ""
            connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL {isolation}; {settings}; {locks}")
        except BaseException as error:
            connection.close()
            if retry and isinstance(error, DBAPIError) and error.connection_invalidated:
                return self._begun(isolation, locks, retry=False)
            raise
        return connection

    def _connect(self) -> psycopg.Connection:
        # Autocommit leaves BEGIN to us, so that it shares one round trip with the locks.
        parameters: dict[str, Any] = self._parameters | {"client_encoding": "utf8"}
        connection = _DriverConnection.connect(autocommit=True, **parameters)
        try:
            connection.configure()
        except psycopg.Error:
            connection.close()
            raise
        return connection


def _parameters_of(url: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):  # their messages quote the URL
        raise StoreError("ARIEL_DATABASE_URL has a parameter that PostgreSQL cannot read. Check each.") from None
