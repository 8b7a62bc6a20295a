"""Run by `lunecut migrate`, which hands over a connection that holds the schema lock."""

from alembic import context

from lunecut.store.schema import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,  # SQLite alters a table by copying it
)
with context.begin_transaction():
    context.run_migrations()
