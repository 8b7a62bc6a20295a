"""Options of the answers that a prediction and a SQL export give."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lunecut.core.records import ClassName, Record

USUAL_REASONS = 3

DialectName = Literal["postgres", "sqlite", "duckdb", "spark", "bigquery", "snowflake"]


class ReasonOptions(Record):
    reasons: int | None = Field(None, ge=0, le=20)
    """How many of each row's strongest reasons to give."""
    reasons_for: Annotated[ClassName, Field(max_length=1000)] | None = None
    """Explain what speaks for this class, whatever the label is."""


class SqlOptions(ReasonOptions):
    dialect: DialectName | None = None
    """The engine. Left out, the SQL runs in Postgres, SQLite and DuckDB alike."""
    table: str | None = Field(None, min_length=1, max_length=1000)
    """Makes the SQL a whole query over this table or view. Dots part it from its schema and database."""
    prefix: str = Field("", max_length=100)
    """Stands before the name of each column that the query adds."""

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.table and not self.dialect:
            raise ValueError("A whole query is written for one engine. Give dialect with table")
        if not self.table and (self.prefix or self.reasons or self.reasons_for is not None):
            raise ValueError("An expression gives only the label. Give table for a whole query")
        if not self.table and self.dialect in ("spark", "bigquery", "snowflake"):
            raise ValueError(f"For {self.dialect}, the SQL is a whole query. Give table")
        return self


def reason_columns(place: int) -> dict[str, str]:
    """The columns of a row's reason, from 0, each with the field of a `Reason` that it holds."""
    return {f"reason_{place + 1}": "wording", f"reason_code_{place + 1}": "code"}
