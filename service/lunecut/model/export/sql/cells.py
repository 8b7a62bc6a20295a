"""A table's cells, read in SQL as `data.cells.meaning` reads them. What SQL cannot read ends the query."""

from collections.abc import Collection
from math import isnan

from lunecut.data.cells.dates import DAY_SECONDS, END_OF_DAYS, FIRST_DAY, HALF_MILLISECOND, DatePart
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import CategoryMeaning, DateMeaning, NumberMeaning
from lunecut.data.cells.spelling import MISSING_AMONG_NUMBERS, written_number
from lunecut.model.export.sql.writer import Writer, among, case, number

DIGITS = "0123456789"
IN_A_WORD = "abcdefghijklmnopqrstuvwxyz #/!?.-()<>$–—\\"  # all that the usual words for a missing cell hold
PADDING = " \t\r\n\xa0"
FEW_SPELLINGS = 12  # for each of which a cell may be lowered again
COMMON_CATEGORIES = 100  # are known at sight even if they have no points, which spares most rows the search
MARCH_OF_YEAR_0 = 719_468  # days before 1970. A year that starts in March ends with its leap day


def number_column(sql: Writer, feature: Feature) -> str:
    """A double, or NULL if the cell is missing. A date counts days since 1970, and a clock seconds."""
    cell = sql.cell(feature.name)
    text = f"TRIM({sql.spelled('CAST({0} AS TEXT)', cell)})"
    markers, value = NumberMeaning(feature).missing_numbers, sql.double(cell)
    if feature.written_date:
        value = sql.let(feature.name, "days", _days(sql, feature, text))
        markers = DateMeaning(feature).missing_days
    elif feature.clock:
        value = sql.let(feature.name, "seconds", _seconds(sql, feature, sql.let(feature.name, "text", text)))
    elif sql.dialect in (None, "sqlite"):  # SQLite lets text stand among numbers, and casts any of it
        whens = [f"TYPEOF({cell}) <> 'text' THEN {value}"] if sql.dialect else []
        whens += _words(sql, feature, text)
        whens.append(f"TRIM({text}, '{DIGITS}+-.eE') = '' THEN {value}")
        value = case(whens, _refusal(sql, feature, "number", text))
    elif sql.dialect == "bigquery":  # where NaN does not equal itself
        value = f"IF(IS_NAN({value}), NULL, {value})"
    else:
        value = f"NULLIF({value}, {sql.double(sql.text('NaN'))})"
    return sql.let(feature.name, "value", _without(value, markers))


def distance_column(sql: Writer, feature: Feature, own: str, later: str) -> str:
    overnight = f" + CASE WHEN {later} < {own} THEN {DAY_SECONDS} ELSE 0 END" if feature.clock else ""
    return sql.let(feature.name, "before", f"{later} - {own}{overnight}")


def part_column(sql: Writer, feature: Feature, days: str, part: DatePart) -> str:
    """As `dates.date_part`, by arithmetic, which no session's time zone or first day of the week can change."""
    moment = f"({days} + {number(HALF_MILLISECOND)})"
    if part == "month":
        day = sql.let(feature.name, "day", sql.double(f"FLOOR({moment}) + {MARCH_OF_YEAR_0}"))
        century = f"FLOOR(({day} + 0.75) / 36524.25)"
        julian = sql.let(feature.name, "julian", f"{day} + {century} - FLOOR({century} / 4)")
        count = f"FLOOR(({julian} - FLOOR(FLOOR(({julian} + 0.75) / 365.25) * 365.25) + 0.5) / 30.6) + 2"
    else:
        count = f"FLOOR({moment} * 24)" if part == "hour" else f"FLOOR({moment}) + 3"
    count, period = sql.let(feature.name, f"{part}s", count), {"hour": 24, "weekday": 7, "month": 12}[part]
    return sql.let(feature.name, part, f"{count} - {period} * FLOOR({count} / {period})")


def category_column(sql: Writer, feature: Feature, weighed: Collection[int], weighs_gaps: bool) -> str:
    """A weighed category as training spelled it, NULL for a missing cell if that is weighed, and else the cell's text.

    The text is looked up as it is, then trimmed, then lowered. Engines differ in what LOWER does beyond ASCII, so each
    result that they may give is listed.
    """
    meaning, whole = CategoryMeaning(feature), sql.spelled("CAST({0} AS TEXT)", sql.cell(feature.name))

    def result(text: str) -> str:
        code = meaning.cell(text)
        if isnan(code):
            return "NULL" if weighs_gaps else whole
        return sql.text(feature.categories[int(code)]) if code in weighed else whole

    listed, lowered = meaning.listed(weighed), {}
    for text in listed:
        for key in _lowered(text):
            # Not `aa` if training told it from `AA`, nor `na` because `NA` is missing.
            is_one = meaning.categories.find(key) == meaning.categories.find(key.upper())
            if is_one and result(key) == result(text) != whole:
                lowered[key] = result(text)
    alike = [text for text in feature.categories if not lowered.keys().isdisjoint(_lowered(text))]
    exact: dict[str, list[str]] = {}
    for text in dict.fromkeys([*listed, *alike]):
        if {lowered.get(key, whole) for key in _lowered(text)} != {result(text)}:
            exact.setdefault(result(text), []).append(sql.text(text))

    trimmed = _unknown_text(sql, feature, whole, weighed)
    plain = f"LOWER({trimmed})"
    if any(written_number(key) is not None for key in lowered):  # 7.500 from a NUMERIC column is 7.5
        is_decimal = sql.spelled(f"TRIM(LTRIM({{0}}, '-'), '{DIGITS}') = '.'", trimmed)
        shortest = sql.spelled("RTRIM(RTRIM({0}, '0'), '.')", trimmed)
        plain = f"CASE WHEN {is_decimal} THEN {shortest} ELSE {plain} END"
    if len(lowered) > FEW_SPELLINGS:
        plain = sql.let(feature.name, "lowered", plain)
    whens = [f"{trimmed} IS NULL THEN {whole}"]
    whens += [f"{among(trimmed, texts)} THEN {found}" for found, texts in exact.items()]
    whens += [f"{plain} = {sql.text(key)} THEN {found}" for key, found in lowered.items()]
    return sql.let(feature.name, "value", case(whens, whole))


def _unknown_text(sql: Writer, feature: Feature, whole: str, weighed: Collection[int]) -> str:
    """The trimmed cell, or NULL if it is a category as training spelled it."""
    whens, padding = [], sql.spelled("' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160)")
    if not sql.dialect:
        padding = sql.text(PADDING)
        if feature.name not in feature.categories:
            whens.append(f"{_is_misnamed(sql, feature, whole)} THEN CAST({sql.failure('', whole)} AS TEXT)")
    padded = [text for text in feature.categories if text != text.strip(PADDING)]
    if known := [*feature.categories[:COMMON_CATEGORIES], *(feature.categories[code] for code in weighed), *padded]:
        whens.append(f"{among(whole, map(sql.text, dict.fromkeys(known)))} THEN NULL")
    return sql.let(feature.name, "unknown", case(whens, sql.spelled("TRIM({0}, {1})", whole, padding)))


def _lowered(text: str) -> list[str]:
    if text.isascii():
        return [text.lower()]
    return [text.encode().lower().decode(), text.lower(), "".join(letter.lower()[0] for letter in text)]


def _days(sql: Writer, feature: Feature, written: str) -> str:
    """Every engine writes its dates as ISO 8601, so all but the commonest types are read from their text."""
    whens, cell = _typed_days(sql, feature), sql.cell(feature.name)
    if sql.dialect == "duckdb":  # which then drops all work on the text
        written = f"CASE WHEN NOT {_is_duckdb_date(cell)} THEN {written} END"
    text = sql.let(feature.name, "text", written)
    zone = sql.let(feature.name, "zone", sql.spelled(f"LTRIM(SUBSTR({{0}}, 17), '{DIGITS}:. ')", text))

    def part(start: int, size: int = 2, of: str = text) -> str:
        return sql.double(f"SUBSTR({of}, {start}, {size})")

    is_day = f"SUBSTR({text}, 1, 10) LIKE '____-__-__'"
    if sql.dialect in (None, "sqlite"):
        months = sql.let(feature.name, "months", f"CASE WHEN {is_day} THEN {part(1, 4)} * 12 + {part(6)} - 3 END")
        year = f"FLOOR({months} / 12)"
        day = (
            f"FLOOR({year} * 365.25) - FLOOR({months} / 1200) + FLOOR({months} / 4800)\n"
            f"        + FLOOR(({months} - 12 * {year}) * 30.6 + 0.5) + {part(9)} - {MARCH_OF_YEAR_0 + 1}"
        )
    else:
        day = sql.spelled("DATE_DIFF('day', DATE '1970-01-01', CAST({0} AS DATE))", f"SUBSTR({text}, 1, 10)")
    second = sql.double(f"'0' || SUBSTR(REPLACE(SUBSTR({text}, 17), {zone}, ''), 2)")
    clock = f"{part(12)} * 3600 + {part(15)} * 60\n        + {second}"
    if not feature.local_time:
        hhmmss = sql.spelled("REPLACE(RTRIM({0}, 'ZUTCGM'), ':', '') || '0000000'", zone)
        offset = sql.let(feature.name, "offset", hhmmss)
        sign = sql.double(f"SUBSTR({offset}, 1, 1) || '1'")
        clock += (
            f" - {sign}\n        * ({part(2, of=offset)} * 3600 + {part(4, of=offset)} * 60 + {part(6, of=offset)})"
        )
    is_zone = sql.spelled(f"TRIM({{0}}, '{DIGITS}+-:Z') IN ('', 'UTC', 'GMT')", zone)
    count, refusal = sql.double(text), _refusal(sql, feature, "ISO 8601 date", text)
    in_calendar = f"CASE WHEN {count} >= {FIRST_DAY} AND {count} < {END_OF_DAYS} THEN {count} ELSE {refusal} END"
    if markers := NumberMeaning(feature).missing_numbers:
        in_calendar = f"CASE WHEN {among(count, map(number, markers))} THEN NULL ELSE {in_calendar} END"
    whens += _words(sql, feature, text)
    whens.append(f"{text} LIKE '____-__-__' THEN {day}")
    whens.append(
        f"SUBSTR({text}, 1, 16) LIKE '____-__-_____:__' AND {is_zone}\n"
        f"        THEN {day}\n        + ({clock}) / {DAY_SECONDS}"
    )
    return case([*whens, f"{_is_plain_number(sql, text)}\n        THEN {in_calendar}"], refusal)


def _typed_days(sql: Writer, feature: Feature) -> list[str]:
    cell = sql.cell(feature.name)
    if sql.dialect == "spark" and not feature.local_time:  # whose text is in the session's zone, and does not say so
        return [f"TYPEOF({cell}) = 'timestamp' THEN UNIX_MICROS(CAST({cell} AS TIMESTAMP)) / {DAY_SECONDS}e6"]
    if sql.dialect != "duckdb":
        return []
    zoned = f"TYPEOF({cell}) = 'TIMESTAMP WITH TIME ZONE' THEN EPOCH(CAST({cell} AS TIMESTAMPTZ)) / {DAY_SECONDS}"
    shown = f"{_is_duckdb_date(cell)} THEN EPOCH(CAST({cell} AS TIMESTAMP)) / {DAY_SECONDS}"
    return [shown] if feature.local_time else [zoned, shown]


def _is_duckdb_date(cell: str) -> str:
    return f"REGEXP_MATCHES(TYPEOF({cell}), '^(DATE|TIMESTAMP)')"


def _seconds(sql: Writer, feature: Feature, text: str) -> str:
    rest = sql.let(feature.name, "rest", sql.spelled(f"LTRIM({{0}}, '{DIGITS}')", text))
    first = sql.double(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))")
    is_clock = sql.spelled(f"TRIM({{0}}, '{DIGITS}:.') = ''", rest)
    minutes, seconds, last = (sql.double(f"SUBSTR({rest}, {place})") for place in ("2, 2", 5, 2))
    whens = [
        f"{is_clock} AND SUBSTR({rest}, 1, 4) LIKE ':__:'\n        THEN {first} * 3600 + {minutes} * 60 + {seconds}",
        f"{is_clock} AND SUBSTR({rest}, 1, 4) LIKE ':__.' THEN {first} * 60 + {last}",
        f"{is_clock} AND {rest} LIKE ':__' THEN ({first} * 60 + {last}){' * 60' * (feature.clock == 'h:mm')}",
        f"{_is_plain_number(sql, text)} THEN {sql.double(text)}",
    ]
    return case([*_words(sql, feature, text), *whens], _refusal(sql, feature, "time such as 13:45:00", text))


def _words(sql: Writer, feature: Feature, text: str) -> list[str]:
    """The WHENs for a cell among numbers or dates that is none."""
    whens = [] if sql.dialect else [f"{_is_misnamed(sql, feature, text)} THEN {sql.failure('', text)}"]
    if not (feature.written_date or feature.clock) and 0 <= feature.low <= feature.high <= 1:
        whens += [f"LOWER({text}) = 'true' THEN 1", f"LOWER({text}) = 'false' THEN 0"]
    is_word = sql.spelled("TRIM(LOWER({0}), {1}) = ''", text, sql.text(IN_A_WORD))
    whens.append(f"{text} IS NULL OR {is_word} THEN NULL")
    usual = [word for word in sorted(MISSING_AMONG_NUMBERS) if word[0].isdigit() and feature.written_date]
    if markers := [*usual, *(word for word in feature.missing if written_number(word) is None)]:
        whens.append(f"{among(text, map(sql.text, markers))} THEN NULL")
    if feature.missing_words == "any":
        whens.append(f"{among(f'SUBSTR({text}, 1, 1)', map(sql.text, '<>≤≥~'))} THEN NULL")
    return whens


def _is_misnamed(sql: Writer, feature: Feature, text: str) -> str:
    """Some engines take a name in double quotes for text, if no column has it."""
    return among(text, map(sql.text, dict.fromkeys([feature.name, feature.name.strip(" ")])))


def _is_plain_number(sql: Writer, text: str) -> str:
    return sql.spelled(f"TRIM(LTRIM({{0}}, '-'), '{DIGITS}') IN ('', '.')", text)


def _refusal(sql: Writer, feature: Feature, wanted: str, text: str) -> str:
    return sql.failure(f"No {wanted} in {feature.name}: ", text)


def _without(value: str, markers: list[float]) -> str:
    for marker in markers:
        value = f"NULLIF({value}, {number(marker)})"
    return value
