"""How large a table may be."""

from pydantic import BaseModel, PositiveInt


class TableLimits(BaseModel):
    max_upload_bytes: PositiveInt = 256 * 2**20
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    max_classes: PositiveInt = 500
