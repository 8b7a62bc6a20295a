"""Run by `lunecut migrate`, which hands over a connection that holds the schema lock."""

from alembic import context

from lunecut.store.migrate import VERSION_TABLE
from lunecut.store.schema import Base

connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    target_metadata=Base.metadata,
    version_table=VERSION_TABLE,
    version_table_schema=connection.dialect.default_schema_name,
    render_as_batch=True,  # SQLite alters a table by copying it
)
with context.begin_transaction():
    context.run_migrations()
