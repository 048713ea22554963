"""Alembic's entry point. `schema.migrate` supplies the connection and holds the transaction."""

from alembic import context

from agent_reach.stores.schema import version

context.configure(
    connection=context.config.attributes["connection"], version_table=version.name, render_as_batch=True
)
context.run_migrations()
