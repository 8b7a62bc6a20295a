"""A table's cells, read in SQL as `data.cells.meaning` reads them. What SQL cannot read ends the query."""

from collections.abc import Collection
from math import isnan

import numpy as np

from lunecut.data.cells.dates import DAY_SECONDS, END_OF_DAYS, FIRST_DAY, HALF_MILLISECOND, DatePart
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import CategoryMeaning, DateMeaning, NumberMeaning, largest_value
from lunecut.data.cells.spelling import MISSING_AMONG_NUMBERS, SPACES, written_number
from lunecut.model.export.sql.writer import Writer, among, case, looked_up, number

DIGITS = "0123456789"
IN_A_WORD = "abcdefghijklmnopqrstuvwxyz #/!?.-()<>$–—\\"
FEW_CATEGORIES = 12  # for each of which a cell may be lowered again
COMMON_CATEGORIES = 100  # are known at sight even if they have no points, which spares most rows the search
MARCH_OF_YEAR_0 = 719_468  # days before 1970. A year that starts in March ends with its leap day


def number_column(sql: Writer, feature: Feature) -> str:
    """A double, or NULL if the cell is missing. A date counts days since 1970, and a clock seconds."""
    cell = sql.cell(feature.name)
    text = f"TRIM({sql.spelled('CAST({0} AS TEXT)', cell)})"
    if feature.written_date:
        value = sql.let(feature.name, "days", _days(sql, feature, text))
        for marker in DateMeaning(feature).missing_days:
            value = f"NULLIF({value}, {number(marker)})"
    elif feature.clock:
        seconds = sql.let(feature.name, "seconds", _seconds(sql, feature, sql.let(feature.name, "text", text)))
        value = _checked(sql, feature, seconds, text)
    else:
        value = _checked(sql, feature, sql.double(cell), text)
        if sql.dialect in (None, "sqlite"):  # SQLite lets text stand among numbers, and casts any of it
            whens = [f"TYPEOF({cell}) <> 'text' THEN {value}"] if sql.dialect else []
            whens += [*_words(sql, feature, text), f"{_is_number(sql, text)}\n        THEN {value}"]
            value = case(whens, _refusal(sql, feature, "number", text))
    return sql.let(feature.name, "value", value)


def _checked(sql: Writer, feature: Feature, value: str, text: str) -> str:
    """NULL for NaN and for a marker. A number that is too large ends the query."""
    whens = []
    for marker in NumberMeaning(feature).missing_numbers:
        whens.append(f"{value} = {number(marker)} THEN NULL")
        # A 4-byte column holds -99.9 as another number, which only its text tells from a true one.
        if abs(marker) <= float(np.finfo(np.float32).max) and (stored := float(np.float32(marker))) != marker:
            whens.append(f"{value} = {number(stored)} THEN NULLIF({sql.double(text)}, {number(marker)})")
    whens.append(f"ABS({value}) <= {number(largest_value(feature))} THEN {value}")
    is_nan = f"IS_NAN({value})" if sql.dialect == "bigquery" else f"{text} IN ('NaN', 'nan', '-nan')"
    return case([*whens, f"{value} IS NULL OR {is_nan} THEN NULL"], _refusal(sql, feature, "usable number", text))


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
        forms = (text, text + ".", "+" + text, text.replace(".", ","))
        for key in (key for form in forms for key in _lowered(form)):
            # Not `aa` if training told it from `AA`, nor `na` because `NA` is missing.
            is_one = meaning.categories.find(key) == meaning.categories.find(key.upper())
            if is_one and result(key) == result(text) != whole:
                lowered[key] = result(text)
    alike = [text for text in feature.categories if not lowered.keys().isdisjoint(_lowered(text))]
    exact = {
        sql.text(text): result(text)
        for text in [*listed, *alike]
        if {lowered.get(key, whole) for key in _lowered(text)} != {result(text)}
    }

    trimmed = _unknown_text(sql, feature, whole, weighed)
    plain = f"LOWER({trimmed})"
    if any(" " in key for key in lowered):
        plain = f"REPLACE(REPLACE({plain}, '  ', ' '), '  ', ' ')"
    if any(written_number(key) is not None for key in lowered):  # 7.500 from a NUMERIC column is 7.5
        is_decimal = sql.spelled(f"TRIM(LTRIM({{0}}, '-'), '{DIGITS}') = '.'", trimmed)
        shortest = sql.spelled("RTRIM(RTRIM({0}, '0'), '.')", trimmed)
        plain = f"CASE WHEN {is_decimal} THEN {shortest} ELSE {plain} END"
    if len(weighed) > FEW_CATEGORIES:
        plain = sql.let(feature.name, "lowered", plain)
    whens = [f"{trimmed} IS NULL THEN {whole}", *looked_up(trimmed, exact)]
    whens += looked_up(plain, {sql.text(key): found for key, found in lowered.items()})
    return sql.let(feature.name, "value", case(whens, whole))


def _unknown_text(sql: Writer, feature: Feature, whole: str, weighed: Collection[int]) -> str:
    """The trimmed cell, or NULL if it is a category as training spelled it."""
    whens, padding = [], sql.text(SPACES)
    if sql.dialect:  # so that the query can be pasted
        controls = (f"CHR({ord(space)})" for space in SPACES if space < " ")
        padding = " || ".join([*map(sql.spelled, controls), sql.text("".join(s for s in SPACES if s >= " "))])
    elif feature.name not in feature.categories:
        whens.append(f"{_is_misnamed(sql, feature, whole)} THEN CAST({sql.failure('', whole)} AS TEXT)")
    padded = [text for text in feature.categories if text != text.strip(SPACES)]
    if known := [*feature.categories[:COMMON_CATEGORIES], *(feature.categories[code] for code in weighed), *padded]:
        whens.append(f"{among(whole, map(sql.text, dict.fromkeys(known)))} THEN NULL")
    return sql.let(feature.name, "unknown", case(whens, sql.spelled("TRIM({0}, {1})", whole, padding)))


def _lowered(text: str) -> list[str]:
    text = text.replace("  ", " ").replace("  ", " ")
    if text.isascii():
        return [text.lower()]
    return [text.encode().lower().decode(), text.lower(), "".join(letter.lower()[0] for letter in text)]


def _days(sql: Writer, feature: Feature, written: str) -> str:
    """Every engine writes its dates as ISO 8601, so all but the commonest types are read from their text."""
    cell, zoned = sql.cell(feature.name), _refusal(sql, feature, "time without a zone (use AT TIME ZONE)", written)
    whens = _typed_days(sql, feature, zoned)
    if sql.dialect == "duckdb":  # which then drops all work on the text
        written = f"CASE WHEN NOT {_is_duckdb_date(cell)} THEN {written} END"
    text = sql.let(feature.name, "text", written)
    zone = sql.let(feature.name, "zone", sql.spelled(f"LTRIM(SUBSTR({{0}}, 17), '{DIGITS}:. ')", text))
    if feature.local_time and sql.dialect in (None, "postgres"):
        # The literal takes the column's type. It suits a number too, and comes back as it was only from text.
        is_typed = f"CAST(COALESCE(NULLIF({cell}, {cell}), '010101') AS TEXT) <> '010101'"
        whens.append(f"CASE WHEN {zone} NOT IN ('', '+00') THEN {is_typed} END THEN {zoned}")

    def part(start: int, size: int = 2, of: str = text) -> str:
        return sql.double(f"SUBSTR({of}, {start}, {size})")

    if sql.dialect in (None, "sqlite"):
        is_day = f"SUBSTR({text}, 1, 10) LIKE '____-__-__' AND TRIM(SUBSTR({text}, 1, 10), '{DIGITS}-') = ''"
        is_day += f"\n        AND {_between(text, 6, 1, 12)} AND {_between(text, 9, 1, 31)} AND {text} >= '0001'"
        months = sql.let(feature.name, "months", f"CASE WHEN {is_day} THEN {part(1, 4)} * 12 + {part(6)} - 3 END")
        day = f"{_first_day(months)} + {part(9)} - 1"
        is_none = f"{months} IS NULL OR {day} >= {_first_day(f'({months} + 1)')}"
        day = case([f"{is_none} THEN {_refusal(sql, feature, 'such day', text)}"], f"{day} - {MARCH_OF_YEAR_0}")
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
        f"        AND {_between(text, 12, 0, 24)} AND {_between(text, 15, 0, 59)} AND {second} < 61\n"
        f"        THEN {day}\n        + ({clock}) / {DAY_SECONDS}"
    )
    return case([*whens, f"{_is_number(sql, text)}\n        THEN {in_calendar}"], refusal)


def _first_day(months: str) -> str:
    """Both count from March of the year 0."""
    year = f"FLOOR({months} / 12)"
    return (
        f"FLOOR({year} * 365.25) - FLOOR({months} / 1200) + FLOOR({months} / 4800)\n"
        f"        + FLOOR(({months} - 12 * {year}) * 30.6 + 0.5)"
    )


def _typed_days(sql: Writer, feature: Feature, refusal: str) -> list[str]:
    """A column with a zone has lost the time that it showed. It counts in UTC, unless the session shows another."""
    cell = sql.cell(feature.name)
    if sql.dialect == "spark":  # whose text is in the session's zone, and does not say so
        is_zoned, moment = f"TYPEOF({cell}) = 'timestamp'", f"CAST({cell} AS TIMESTAMP)"
        if feature.local_time:
            shifted = f"TO_UTC_TIMESTAMP({moment}, CURRENT_TIMEZONE()) <> {moment}"
            return [f"{is_zoned} AND {shifted} THEN {refusal}"]
        return [f"{is_zoned} THEN UNIX_MICROS({moment}) / {DAY_SECONDS}e6"]
    if sql.dialect != "duckdb":
        return []
    in_utc, shown = (f"EPOCH(CAST({cell} AS {kind})) / {DAY_SECONDS}" for kind in ("TIMESTAMPTZ", "TIMESTAMP"))
    zoned = f"CASE WHEN {in_utc} <> {shown} THEN {refusal} ELSE {in_utc} END" if feature.local_time else in_utc
    return [f"TYPEOF({cell}) = 'TIMESTAMP WITH TIME ZONE' THEN {zoned}", f"{_is_duckdb_date(cell)} THEN {shown}"]


def _is_duckdb_date(cell: str) -> str:
    return f"REGEXP_MATCHES(TYPEOF({cell}), '^(DATE|TIMESTAMP)')"


def _seconds(sql: Writer, feature: Feature, text: str) -> str:
    rest = sql.let(feature.name, "rest", sql.spelled(f"LTRIM({{0}}, '{DIGITS}')", text))
    first = sql.double(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))")
    minutes, seconds, last = (sql.double(f"SUBSTR({rest}, {place})") for place in ("2, 2", 5, 2))
    is_clock = f"{rest} <> {text} AND SUBSTR({rest}, 1, 1) = ':' AND {_between(rest, 2, 0, 59)}"

    def ends(start: int) -> str:
        return sql.spelled(f"RTRIM(SUBSTR({{0}}, {start}), '{DIGITS}') IN ('', '.')", rest)

    whens = [
        f"{is_clock} AND SUBSTR({rest}, 4, 1) = ':' AND {_between(rest, 5, 0, 59)} AND {ends(7)}\n"
        f"        THEN {first} * 3600 + {minutes} * 60 + {seconds}",
        f"{is_clock} AND SUBSTR({rest}, 4, 1) = '.' AND {ends(4)} THEN {first} * 60 + {last}",
        f"{is_clock} AND LENGTH({rest}) = 3 THEN ({first} * 60 + {last}){' * 60' * (feature.clock == 'h:mm')}",
        f"{_is_number(sql, text)} THEN {sql.double(text)}",
    ]
    return case([*_words(sql, feature, text), *whens], _refusal(sql, feature, "time such as 13:45:00", text))


def _words(sql: Writer, feature: Feature, text: str) -> list[str]:
    """The WHENs for a cell among numbers or dates that is none."""
    whens = [] if sql.dialect else [f"{_is_misnamed(sql, feature, text)} THEN {sql.failure('', text)}"]
    if not (feature.written_date or feature.clock) and 0 <= feature.low <= feature.high <= 1:
        whens += [f"LOWER({text}) = 'true' THEN 1", f"LOWER({text}) = 'false' THEN 0"]
    usual = sorted(MISSING_AMONG_NUMBERS) if feature.missing_words != "none" else []
    words = ["", *usual, *(word.lower() for word in feature.missing if written_number(word) is None)]
    whens.append(f"{text} IS NULL OR {among(f'LOWER({text})', map(sql.text, words))} THEN NULL")
    if feature.missing_words == "any":
        is_word = sql.spelled("TRIM(LOWER({0}), {1}) = ''", text, sql.text(IN_A_WORD))
        whens.append(f"{is_word} OR {among(f'SUBSTR({text}, 1, 1)', map(sql.text, '<>≤≥~'))} THEN NULL")
    return whens


def _is_misnamed(sql: Writer, feature: Feature, text: str) -> str:
    """Some engines take a name in double quotes for text, if no column has it."""
    return among(text, map(sql.text, dict.fromkeys([feature.name, feature.name.strip(" ")])))


def _is_number(sql: Writer, text: str) -> str:
    """SQLite would take the start of `1-2`, `1.2.3` or `5E` for one."""
    template = (
        f"LOWER(RTRIM(LTRIM(LTRIM({{0}}, '+-'), '{DIGITS}.'), '{DIGITS}')) IN ('', 'e', 'e+', 'e-')"
        f" AND RTRIM({{0}}, '{DIGITS}.') <> {{0}} AND SUBSTR(LTRIM({{0}}, '+-.'), 1, 1) BETWEEN '0' AND '9'"
        " AND SUBSTR({0}, 2, 1) NOT IN ('+', '-') AND LENGTH({0}) - LENGTH(REPLACE({0}, '.', '')) < 2"
    )
    return sql.spelled(template, text)


def _between(text: str, start: int, low: int, high: int) -> str:
    """Whether the two digits that start there are."""
    return f"SUBSTR({text}, {start}, 2) BETWEEN '{low:02}' AND '{high:02}'"


def _refusal(sql: Writer, feature: Feature, wanted: str, text: str) -> str:
    return sql.failure(f"No {wanted} in {feature.name}: ", text)
