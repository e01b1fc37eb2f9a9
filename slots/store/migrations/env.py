"""Alembic's entry point. The store passes in a connection that is locked and in a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
