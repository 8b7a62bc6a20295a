"""How large a table may be, and how to read its file. Whatever is left unset is told from the content."""

import codecs
from collections import Counter
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, PositiveInt, field_validator, model_validator

from lunecut.core.records import Record

Text = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]

SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ", "spaces": " "}
ROLES = ("id", "group", "time")
NO_FILE_ENCODINGS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}


class TableLimits(BaseModel):
    max_upload_bytes: PositiveInt = 256 * 2**20
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    max_classes: PositiveInt = 500


class ReadOptions(Record):
    label: Text | None = None
    """The column that holds the classes. By default the last one."""
    id: Text | None = None
    """The column that names a row in your own system. Empty for none."""
    group: Text | None = None
    """The column that ties rows together, such as a customer's. No split parts them. Empty for none."""
    time: Text | None = None
    """The column that says when a row happened. Scores come from the latest rows. Empty for none."""
    encoding: Text | None = None
    """The encoding of a text file, such as `cp1251` or `shift_jis`."""
    separator: str | None = None
    """`comma`, `semicolon`, `tab`, `pipe`, `space` (runs of spaces), or one punctuation character."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other of the two then separates thousands."""
    header: bool | None = None
    """Whether the table's first row holds the column names."""
    skip_rows: int | None = Field(None, ge=0, le=10_000)
    """How many lines stand above the table."""
    note_rows: int | None = Field(None, ge=0, le=20)
    """How many rows under the column names are no data, such as units or a survey's questions."""
    sheet: Text | None = None
    """A workbook's sheet, by name or by position from 1. By default the first."""
    numeric: list[Text] = []
    """Columns to read as numbers or dates. Other text in them counts as missing."""
    categorical: list[Text] = []
    """Columns to read as categories."""
    text: list[Text] = []
    """Columns to read as free text, such as messages and titles."""
    ignored: list[Text] = []
    """Columns to keep in downloads but not to learn from."""
    missing: list[Text] = []
    """More spellings of a missing cell, such as `-999`, or `days:-1` for that column alone."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February."""
    latest_year: int | None = Field(None, ge=1900, le=2200)
    """The latest year that two digits can mean. With 2030, `31` is 1931."""
    uneven_rows: Literal["skip", "fit"] | None = None
    """Rows with too few or too many cells: leave them out, or pad and cut them at the end."""
    duplicate_names: Literal["number"] | None = None
    """Columns that share a name: call the later ones `name_2`, `name_3` and so on."""
    similar_labels: Literal["merge", "keep"] | None = None
    """Labels such as `Yes` and `yes`, or `1` and `1.0`: one class under the commonest spelling, or separate ones."""
    missing_labels: Literal["skip", "keep"] | None = None
    """Labels such as `NA` and `?`: leave their rows out, or keep them as a class."""
    label_is_class: bool = False
    """Accept a label column that looks like a measurement or an identifier."""

    @field_validator("numeric", "categorical", "text", "ignored", "missing", mode="before")
    @classmethod
    def _one_as_a_list(cls, given: object) -> object:
        """So that Python takes `text="note"`, as a query string does."""
        return [given] if isinstance(given, str) else given

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        with suppress(LookupError, UnicodeError):
            "a".encode(encoding)  # refuses codecs such as base64
            if (name := codecs.lookup(encoding).name) not in NO_FILE_ENCODINGS:
                return name
        raise ValueError("Use the name of an encoding, such as utf-8, cp1252, cp1251, shift_jis or gbk")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator) != 1 or separator not in ",;\t |:~^!#$%&*/@_":
            raise ValueError("Use comma, semicolon, tab, pipe, space or one punctuation character")
        return separator

    @model_validator(mode="after")
    def _one_kind_each(self) -> Self:
        kinds = Counter(
            name for kind in (self.numeric, self.categorical, self.text, self.ignored) for name in set(kind)
        )
        if twice := [name for name, count in kinds.items() if count > 1]:
            raise ValueError(f"Column {min(twice)!r} is given two kinds. Keep one")
        return self
