"""The list as one SQL expression, in the subset that SQLite and Postgres share."""

from math import isnan

from lunecut.data.cells.dates import END_OF_DAYS, FIRST_DAY, HALF_MILLISECOND, DatePart
from lunecut.data.cells.meaning import CategoryMeaning, DateMeaning, NumberMeaning
from lunecut.data.cells.schema import Feature
from lunecut.data.cells.spelling import MISSING_AMONG_NUMBERS, written_number
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList, OperatingPoint, Step
from lunecut.model.export import refuse_text
from lunecut.model.rules import applied_steps
from lunecut.model.soft_list import MAX_LOGIT, MIN_LOGIT, SoftShares
from lunecut.model.terms import Term

# SQLite refuses an expression more than 1,000 deep, and each + adds a level, so long sums are nested in groups.
GROUP = 50
DIGITS = "0123456789"
PADDING = " \t\r\n\xa0"


def to_sql(model: DecisionList) -> str:
    """A CASE expression over columns named after the features. It gives the label as text.

    NULL is a missing value. A date column is a DATE, a TIMESTAMP or ISO 8601 text, in UTC unless it has an offset.
    """
    default = _text(model.classes[model.default.label])
    if not model.steps:
        return default + "\n"
    refuse_text(model, "SQL")
    if model.decision and model.shifts() is None:
        return _decided(model, model.decision)
    cases = [
        f"  WHEN {_margin(model, step)} > 0\n  THEN {_text(model.classes[step.label])}\n"
        for step in applied_steps(model)
    ]
    return f"CASE\n{''.join(cases)}  ELSE {default}\nEND\n"


def _decided(model: DecisionList, decision: OperatingPoint) -> str:
    """The soft reading of `model.soft_list`, in logarithms, since Postgres fails on a product that underflows."""
    assert isinstance(model.calibration, SoftShares)
    steps, labels = range(len(model.steps)), [ending.label for ending in model.endings]
    margins = [
        f"{sharpness!r} * ({_margin(model, step)})"
        for step, sharpness in zip(model.steps, model.calibration.sharpness, strict=True)
    ]
    held = [
        f"CASE WHEN m{k} > {MAX_LOGIT} THEN {MAX_LOGIT} WHEN m{k} < {MIN_LOGIT} THEN {MIN_LOGIT} ELSE m{k} END"
        for k in steps
    ]
    passes = [f"-LN(1 + EXP(z{k}))" for k in steps]
    logs = [" + ".join([*(f"p{j}" for j in steps[: k + 1]), f"z{k}"]) for k in steps] + [
        " + ".join(f"p{j}" for j in steps)
    ]
    parts = [f"CASE WHEN {log} < -300 THEN 0 ELSE EXP({log}) END" for log in logs]
    shares = [
        " + ".join(f"{row[code]!r} * e{k}" for k, row in enumerate(model.calibration.shares))
        for code in range(len(model.classes))
    ]
    sizes = [f"SQRT({share})" if model.calibration.root else f"({share})" for share in shares]
    is_flagged = f"{sizes[decision.label]} >= {decision.threshold!r} * ({_sum(sizes)})"
    # The first claim stands unless it is the decided class's. Then the other step that takes most of the row has it.
    others = [k for k, label in enumerate(labels) if label != decision.label]
    names = [_text(model.classes[label]) for label in labels]
    fallback = names[others[-1]]
    if len({labels[k] for k in others}) > 1:
        wins = (f" WHEN {' AND '.join(f'e{k} >= e{j}' for j in others if j > k)} THEN {names[k]}" for k in others[:-1])
        first = "".join(f" WHEN m{k} > 0 THEN {names[k] if k in others else 'NULL'}" for k in steps)
        last = names[-1] if len(steps) in others else "NULL"
        fallback = f"COALESCE(CASE{first} ELSE {last} END, CASE{''.join(wins)} ELSE {fallback} END)"
    source = ""
    for letter, columns in (("m", margins), ("z", held), ("p", passes), ("e", parts)):
        named = ",\n  ".join(f"{column} AS {letter}{k}" for k, column in enumerate(columns))
        # The limit keeps a database from writing each column out again wherever it is used.
        source = f" FROM (SELECT {'*, ' if source else ''}{named}\n {source} LIMIT 1 OFFSET 0) AS {letter}"
    decided = _text(model.classes[decision.label])
    return f"(SELECT CASE WHEN {is_flagged} THEN {decided}\n  ELSE {fallback} END\n{source})\n"


def _margin(model: DecisionList, step: Step) -> str:
    parts = []
    by_category: dict[int, dict[int, float]] = {}
    for weight, term in zip(model.weights_of(step), model.terms, strict=True):
        if weight and term.kind == "category":
            weights = by_category.setdefault(term.feature, {})
            weights[term.category] = weights.get(term.category, 0.0) + weight
        elif weight and term.kind == "points" and not term.cycle:
            weights = by_category.setdefault(term.feature, {})
            weights |= {code: weights.get(code, 0.0) + weight * points for code, points in term.points}
        elif weight:
            parts.append(_weighted(model.features[term.feature], term, weight))
    parts += [_category_weight(model.features[index], weights) for index, weights in by_category.items()]
    parts.append(_double(repr(step.bias)))
    while len(parts) > GROUP:
        parts = [f"({_sum(parts[start : start + GROUP])})" for start in range(0, len(parts), GROUP)]
    return _sum(parts)


def _weighted(feature: Feature, term: Term, weight: float) -> str:
    if feature.kind == "categorical":  # of its terms, only the flag for a missing cell comes here
        return _category_weight(feature, {}, missing=weight)
    cell = _number(feature)
    if term.cycle:
        cases = "".join(f" WHEN {value} THEN {weight * points!r}" for value, points in term.points)
        return _double(f"(SELECT CASE {_date_part(term.cycle)}{cases} ELSE 0 END {_hours(cell)})" if cases else "0")
    if term.kind == "missing":
        return _double(f"CASE WHEN {cell} IS NULL THEN {weight!r} ELSE 0 END")
    if term.kind == "code":
        return _double(f"CASE WHEN {cell} = {term.code!r} THEN {weight!r} ELSE 0 END")
    value = f"COALESCE({cell}, {feature.fill!r})"
    ends = [(sign, end) for sign, end in (("<", term.low), (">", term.high)) if end is not None]
    if ends:  # the two databases have no name in common for the greater of two numbers
        value = f"CASE {''.join(f'WHEN {value} {sign} {end!r} THEN {end!r} ' for sign, end in ends)}ELSE {value} END"
    scaled = f"(({value} {'+' if term.centre < 0 else '-'} {abs(term.centre)!r}) / {term.scale!r})"
    return f"{weight!r} * {scaled}" + (f" * {scaled}" if term.kind == "square" else "")


def _hours(days: str) -> str:
    """A table of one row, whose `hours` are the whole ones since the 1st of March of the year 0, a Wednesday."""
    exact = f"(SELECT ({days} + {HALF_MILLISECOND!r}) * 24 AS exact LIMIT 1 OFFSET 0) AS exact"
    whole = "CAST(exact AS BIGINT)"  # which one database rounds and the other cuts
    floor = f"{whole} - CASE WHEN {whole} > exact THEN 1 ELSE 0 END"
    return f"FROM (SELECT {floor} + 719468 * 24 AS hours FROM {exact}) AS hours"


def _date_part(part: DatePart) -> str:
    def rest(number: str, divisor: int) -> str:  # drivers take % for a parameter
        return f"({number} - {number} / {divisor} * {divisor})"

    if part != "month":
        return rest("hours", 24) if part == "hour" else rest("(hours / 24 + 2)", 7)
    of_century = f"({rest('(hours / 24 * 4 + 3)', 146_097)} / 4)"
    of_year = f"({rest(f'({of_century} * 4 + 3)', 1461)} / 4)"
    return rest(f"(({of_year} * 5 + 2) / 153 + 2)", 12)


def _category_weight(feature: Feature, weights: dict[int, float], missing: float = 0.0) -> str:
    """The weight of the cell's category, 0 if it has none, or `missing`. The text is looked up as it is, then lowered.

    The databases differ in what LOWER does beyond ASCII, so each result that they may give is listed.
    """
    meaning = CategoryMeaning(feature)

    def weight_of(code: float) -> float:
        return missing if isnan(code) else weights.get(int(code), 0.0)

    listed = meaning.listed(weights)
    lowered = {}
    for text, code in listed.items():
        for key in _lowered(text):
            # Not `aa` if training told it from `AA`, nor `na` because `NA` is missing.
            place = meaning.categories.find(key)
            if weight_of(meaning.cell(key)) == weight_of(code) != 0 and place == meaning.categories.find(key.upper()):
                lowered[key] = weight_of(code)
    others = [text for text in feature.categories if not lowered.keys().isdisjoint(_lowered(text))]
    exact = {
        text: weight
        for text in [*listed, *others]
        if {lowered.get(key, 0.0) for key in _lowered(text)} != {weight := weight_of(meaning.cell(text))}
    }
    whole = f"CAST({_name(feature.name)} AS TEXT)"
    text = plain = _trimmed(whole)
    if any(written_number(key) is not None for key in lowered):  # 7.500 from a NUMERIC column is 7.5
        is_decimal = f"TRIM(LTRIM({text}, '-'), '{DIGITS}') = '.'"
        plain = f"CASE WHEN {is_decimal} THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"
    padded = {key: exact.pop(key) for key in list(exact) if key != key.strip(PADDING)}
    padded |= {key: weight_of(meaning.cell(key)) for key in feature.categories if key != key.strip(PADDING)}
    found = _looked_up(whole, padded, _looked_up(text, exact, _looked_up(f"LOWER({plain})", lowered, "0")))
    return _double(f"CASE WHEN {whole} IS NULL THEN {missing!r} ELSE {found} END" if missing else found)


def _lowered(text: str) -> list[str]:
    if text.isascii():
        return [text.lower()]
    return [text.encode().lower().decode(), text.lower(), "".join(letter.lower()[0] for letter in text)]


def _looked_up(text: str, weights: dict[str, float], otherwise: str) -> str:
    cases = "".join(f" WHEN {_text(key)} THEN {weight!r}" for key, weight in weights.items())
    return f"CASE {text}{cases} ELSE {otherwise} END" if cases else otherwise


def _trimmed(text: str) -> str:
    return f"TRIM({text}, '{PADDING}')"


def _number(feature: Feature) -> str:
    """The cell as a double, or NULL if it is missing."""
    text = f"CAST({_name(feature.name)} AS TEXT)"
    if feature.date_format:
        return _date(DateMeaning(feature), f"TRIM({text})")
    number = _double(_name(feature.name))
    # SQLite lets a word stand among numbers, and casts it to 0. Postgres can store NaN, and ranks it above all.
    is_number = f"{number} <> 0 OR substr(LTRIM({text}, ' +-.'), 1, 1) = '0'"
    return _without(f"CASE WHEN {is_number} THEN NULLIF({number}, 'NaN') END", NumberMeaning(feature).missing_numbers)


def _without(number: str, markers: list[float]) -> str:
    for marker in markers:
        number = f"NULLIF({number}, {marker!r})"
    return number


def _date(meaning: DateMeaning, text: str) -> str:
    """SQL has no way to refuse a cell but to fail, so one that is no date overflows an integer."""
    markers = sorted(word for word in {*MISSING_AMONG_NUMBERS, *meaning.feature.missing} if word.strip(DIGITS) != word)
    failure = f"abs(0 * length({text}) - 9223372036854775807 - 1)"
    in_calendar = f"{_double(text)} >= {FIRST_DAY} AND {_double(text)} < {END_OF_DAYS}"
    days = (
        f"CASE WHEN {text} IS NULL OR TRIM({text}, '{DIGITS}') = {text}"
        f" OR {text} IN ({', '.join(map(_text, markers))}) THEN NULL"
        f" WHEN substr({text}, 5, 1) = '-' AND substr({text}, 8, 1) = '-' THEN {_days_since_epoch(text)}"
        f" WHEN TRIM(LTRIM({text}, '-'), '{DIGITS}') NOT IN ('', '.') THEN {failure}"
        f" WHEN {_without(_double(text), meaning.missing_numbers)} IS NULL THEN NULL"
        f" WHEN {in_calendar} THEN {_double(text)} ELSE {failure} END"
    )
    return _without(days, meaning.missing_days)


def _days_since_epoch(text: str) -> str:
    """The databases share no date function, so this is the Gregorian calendar in integer arithmetic."""
    year, month, day, hour, minute = (
        f"CAST('0' || substr({text}, {start}, {length}) AS INTEGER)"
        for start, length in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2))
    )
    # Years that start in March end with their leap day.
    march_year = f"({year} - (14 - {month}) / 12)"
    march_month = f"({month} + 9 - ({month} + 9) / 12 * 12)"
    before_year = f"{march_year} * 1461 / 4 - ({march_year} / 100 + 1) * 3 / 4"
    days = f"{before_year} + ({march_month} * 153 + 2) / 5 + {day} - 719469"
    zone = f"LTRIM(substr({text}, 17), '{DIGITS}:. ')"
    second = _double(f"'0' || substr(REPLACE(substr({text}, 17), {zone}, ''), 2)")
    hhmmss = f"CAST(substr(REPLACE(RTRIM({zone}, 'ZzUTCGM'), ':', '') || '000000', 1, 7) AS INTEGER)"
    offset = f"({hhmmss} - {hhmmss} / 100 * 40 - {hhmmss} / 10000 * 2400)"  # in seconds
    return f"({days} + ({hour} * 3600 + {minute} * 60 + {second} - {offset}) / 86400)"


def _sum(parts: list[str]) -> str:
    return "\n     + ".join(parts)


def _double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _name(name: str) -> str:
    if not name:
        raise InvalidInput("SQL cannot name a column whose name is empty. Name it and train again.")
    return _quoted(name, '"')


def _text(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InvalidInput(f"SQL cannot hold the NUL character in {text[:40]!r}. Export another format.")
    return mark + text.replace(mark, mark * 2) + mark
