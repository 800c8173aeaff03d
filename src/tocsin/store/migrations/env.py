"""Alembic's entry point: it migrates the connection that `tocsin.store.db.migrate` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
