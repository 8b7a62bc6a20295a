"""Named columns become a chain of SELECTs in one engine's dialect, whose spelling sqlglot knows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from lunecut.core.options.exporting import DialectName
from lunecut.errors import InvalidInput

GROUP = 32  # SQLite can mix up the constants among a function's further arguments, and refuses a long, flat sum
MAX_STEM = 24  # Postgres cuts a name at 63 bytes
WIDTH = 110
OWN_NAME = re.compile(r"\w+__\w+")


class Column(NamedTuple):
    stage: int
    section: tuple[str, str]
    expression: str


def number(value: float) -> str:
    """A long one has an exponent, or some engines would take it for a decimal and compute slowly with it."""
    text = repr(float(value) + 0.0).removesuffix(".0")
    return text + "e0" if len(text) > 9 and "e" not in text else text


def plus(expression: str, value: float) -> str:
    return f"{expression} {'-' if value < 0 else '+'} {number(abs(value))}" if value else expression


def case(whens: Iterable[str], otherwise: str, subject: str = "") -> str:
    """Each of `whens` is `CONDITION THEN RESULT` and has a line, which may end with a comment."""
    lines = "".join(f"\n      WHEN {when}" for when in whens)
    return f"{f'CASE {subject}'.strip()}{lines}\n      ELSE {otherwise}\n    END" if lines else otherwise


def total(parts: Sequence[str]) -> str:
    is_short = sum(len(part) + 3 for part in parts) < WIDTH - 30
    return _grouped(parts, lambda group: f"({(' + ' if is_short else chr(10) + '      + ').join(group)})")


def among(subject: str, values: Iterable[str]) -> str:
    first, *others = values
    return f"{subject} IN ({_listed([first, *others])})" if others else f"{subject} = {first}"


def looked_up(subject: str, results: Mapping[str, str]) -> list[str]:
    """The WHENs that give each value's result, one for each different result."""
    values: dict[str, list[str]] = {}
    for value, result in results.items():
        values.setdefault(result, []).append(value)
    return [f"{among(subject, own)} THEN {result}" for result, own in values.items()]


class Writer:
    """Without a dialect, it keeps to what Postgres, SQLite and DuckDB share."""

    def __init__(self, dialect: DialectName | None, table: str | None, features: Iterable[str]) -> None:
        self.dialect, self.table = dialect, table
        # The others can leave columns out of `*`, so a table's own pass through the chain.
        self.is_per_row = table is None or dialect in ("postgres", "sqlite")
        self.columns: dict[str, Column] = {}
        self.taken = {name.lower() for name in features}
        self.heading, self.first_stage = ("", ""), 0

    def spelled(self, template: str, *parts: object) -> str:
        """A piece of DuckDB's SQL in this dialect, with the parts in its `{0}`, `{1}` and so on."""
        return (_transpiled(template, self.dialect) if self.dialect else template).format(*parts)

    def double(self, expression: str) -> str:
        return self.spelled("CAST({0} AS DOUBLE PRECISION)", expression)

    def text(self, text: str | None) -> str:
        if text is None:
            return self.spelled("CAST(NULL AS TEXT)")
        return exp.Literal.string(_without_nul(text)).sql(self.dialect or "postgres")

    def name(self, name: str) -> str:
        if not name:
            raise InvalidInput("SQL cannot name a column or a table whose name is empty. Give it a name.")
        if self.dialect == "sqlite":  # which would take an unknown name in double quotes for text
            return "`" + _without_nul(name).replace("`", "``") + "`"
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.dialect or "postgres")

    def cell(self, name: str) -> str:
        return f"source.{self.name(name)}" if self.table and self.is_per_row else self.name(name)

    def greatest(self, parts: Sequence[str]) -> str:
        return self._extreme(parts, "GREATEST", "MAX")

    def least(self, parts: Sequence[str]) -> str:
        return self._extreme(parts, "LEAST", "MIN")

    def held(self, expression: str, low: float, high: float) -> str:
        return self.least([self.greatest([expression, number(low)]), number(high)])

    def failure(self, message: str, text: str) -> str:
        """Ends the query, if the engine allows with the message and the cell's text. Its type is a number's."""
        said = f"{self.text(message)} || {text}"
        if self.dialect is None:
            return f"ABS(0 * LENGTH({text}) - 9223372036854775807 - 1)"
        if self.dialect == "sqlite":
            return f"JSON_EXTRACT('0', {said})"
        return self.double(f"RAISE_ERROR({said})" if self.dialect == "spark" else said)

    def section(self, title: str, remark: str) -> None:
        """The columns that follow come after all so far."""
        self.heading = title, remark
        self.first_stage = 1 + max((column.stage for column in self.columns.values()), default=0)

    def let(self, stem: str, role: str, expression: str) -> str:
        """Names a column, which is computed once, and only if the result needs it."""
        name = first = re.sub(r"^(?=\d)", "x", f"{_plain(stem)}__{_plain(role)}")
        while name in self.taken:
            name = f"{first}_{len(self.taken)}" if name == first else name + "_"
        self.taken.add(name)
        stage = max([self.first_stage, *(self.columns[used].stage + 1 for used in self._used(expression))])
        self.columns[name] = Column(stage, self.heading, expression)
        return name

    def expression(self, result: str) -> str:
        chain, last, _ = self._chain([result], "")
        return f"({chain}SELECT {result}{last})\n" if chain else result + "\n"

    def query(self, results: Mapping[str, str]) -> str:
        """The table's columns, and then these."""
        assert self.table
        # Snowflake keeps a name in capitals unless it was made in quotes.
        parts = (part.upper() if self.dialect == "snowflake" else part for part in self.table.split("."))
        table = ".".join(map(self.name, parts))
        chain, last, names = self._chain(results.values(), "" if self.is_per_row else f"\n  FROM {table}")
        named = ",\n  ".join(f"{expression} AS {self.name(name)}" for name, expression in results.items())
        if self.dialect == "postgres":
            return (
                f"SELECT source.*, answer.*\nFROM {table} AS source CROSS JOIN LATERAL (\n"
                f"{chain}SELECT\n  {named}{last}\n) AS answer\n"
            )
        if self.dialect == "sqlite":  # whose only lateral join is that with a function, so the results pass as JSON
            values, lines = list(results.values()), ",\n  ".join
            packed = lines(f"JSON_ARRAY({lines(values[at : at + GROUP])})" for at in range(0, len(values), GROUP))
            unpacked = lines(
                f"JSON_EXTRACT(answer.value, '$[{at // GROUP}][{at % GROUP}]') AS {self.name(name)}"
                for at, name in enumerate(results)
            )
            return (
                f"SELECT source.*,\n  {unpacked}\nFROM {table} AS source, JSON_EACH((\n"
                f"{chain}SELECT JSON_ARRAY(JSON_ARRAY({packed})){last}\n)) AS answer\n"
            )
        own = self.spelled("SELECT * EXCLUDE ({0})", _listed(names)) if names else "SELECT *"
        return f"{chain}{own},\n  {named}{last}\n"

    def _chain(self, results: Iterable[str], source: str) -> tuple[str, str, list[str]]:
        """The WITH clause that the results need, the FROM that reads it, and the names of its columns."""
        needed = {name for result in results for name in self._used(result)}
        for name, column in reversed(self.columns.items()):
            if name in needed:
                needed.update(self._used(column.expression))
        names = sorted((name for name in self.columns if name in needed), key=lambda name: self.columns[name].stage)
        # The limit keeps an engine from writing each column out again wherever it is used.
        fence = " LIMIT 1 OFFSET 0" if self.is_per_row else ""
        stages, section = list[str](), None
        for _, own in groupby(names, lambda name: self.columns[name].stage):
            columns = {name: self.columns[name] for name in own}
            earlier, section = section, next(iter(columns.values())).section
            remark = "".join(f"  -- {line}\n" for line in wrap(section[1], WIDTH)) * (section != earlier)
            stage = f"{section[0]}__{len(stages) + 1}"
            listed = ",".join(f"\n    {column.expression} AS {name}" for name, column in columns.items())
            stages.append(f"{stage} AS (\n{remark}  SELECT{' *,' if source else ''}{listed}{source}{fence}\n)")
            source = f"\n  FROM {stage}"
        return f"WITH {', '.join(stages)}\n" if stages else "", source.replace("\n  ", "\n", 1), names

    def _used(self, expression: str) -> list[str]:
        return [name for name in OWN_NAME.findall(expression) if name in self.columns]

    def _extreme(self, parts: Sequence[str], function: str, aggregate: str) -> str:
        if self.dialect is None:  # Postgres and SQLite have no name in common for it
            rows = " AS one UNION ALL SELECT ".join
            return _grouped(parts, lambda own: f"(SELECT {aggregate}(one) FROM (SELECT {rows(own)}) AS several)")
        return _grouped(parts, lambda own: f"{aggregate if self.dialect == 'sqlite' else function}({_listed(own)})")


@cache
def _transpiled(template: str, dialect: str) -> str:
    (written,) = sqlglot.transpile(re.sub(r"\{(\d)\}", r"part_\1", template), "duckdb", dialect)
    return re.sub(r"part_(\d)", r"{\1}", written)


def _grouped(parts: Sequence[str], joined: Callable[[Sequence[str]], str]) -> str:
    while len(parts) > 1:
        groups = (parts[start : start + GROUP] for start in range(0, len(parts), GROUP))
        parts = [joined(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0] if parts else "0"


def _listed(parts: Sequence[str]) -> str:
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) > WIDTH - 30:
            lines.append(part)
        else:
            lines[-1] += f", {part}"
    return ",\n        ".join(lines)


def _plain(name: str) -> str:
    """As every engine takes it without quotes."""
    return re.sub("[^a-z0-9]+", "_", name.lower())[:MAX_STEM].strip("_") or "x"


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InvalidInput(f"SQL cannot hold the NUL character in {text[:40]!r}. Export another format.")
    return text
