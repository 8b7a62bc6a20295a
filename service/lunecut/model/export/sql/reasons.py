"""Each row's first reasons in SQL, as `model.explain` finds them."""

from collections.abc import Callable
from itertools import compress, groupby

import numpy as np

from lunecut.core.options.exporting import reason_columns
from lunecut.model.explain import MAX_CARDS, coalitions_of, handicaps, listed_reasons
from lunecut.model.export.sql.points import MAX_NAMED, Card, lead_of
from lunecut.model.export.sql.writer import Writer, among, case, number, plus, total
from lunecut.model.probabilities import FAR
from lunecut.model.walk import Walker

MAX_LEAD_TERMS = 8000  # in the leads of all sets of scorecards, which take about 70 bytes each


def why_no_reasons(walker: Walker, cards: list[Card], named: int | None) -> str | None:
    if walker.shifts is None:
        return "Reasons under this version's decision take a search that SQL cannot make."
    classes = len(set(walker.labels.tolist())) if named is None else 1
    lead_terms = 2 ** min(len(cards), MAX_CARDS) * classes * len(walker.biases) + len(cards) ** 2
    if lead_terms > MAX_LEAD_TERMS or len(set().union(*(card.tables for card in cards))) > MAX_NAMED:
        return "This version has too many steps or features for its reasons to be written in SQL."
    return None


def reason_results(sql: Writer, walker: Walker, cards: list[Card], label: str | int, count: int) -> dict[str, str]:
    """`label` is the class that the reasons speak for, or the column that has it."""
    sql.section(
        "pulls",
        "The rest gives the reasons. The scorecards share in the class's lead by their Shapley values, against an "
        "average row, and a pull is what one of a scorecard's points is then worth.",
    )
    pulls = _pulls(sql, walker, cards, label) if cards else []

    sql.section("shares", "What each feature adds to the lead, less a hair that breaks ties. The largest come first.")
    reasons, own = listed_reasons(walker.model)
    parts: dict[int, list[str]] = {}
    for card, pull in zip(cards, pulls, strict=True):
        for index, points in card.tables.items():
            parts.setdefault(own[index], []).append(f"{pull} * ({plus(points, -card.usual[index])})")
    hairs = handicaps(len(reasons))
    shares = {
        sql.let(reasons[place].wording or "", "share", plus(total(parts[place]), -hairs[place])): reasons[place]
        for place in sorted(parts)
    }
    results, left = {}, list(shares)
    for place in range(count):
        largest = sql.let("largest", str(place + 1), sql.greatest(["0", *left]))
        left = [f"CASE WHEN {share} < {largest} THEN {share} ELSE 0 END" for share in shares]
        for column, field in reason_columns(place).items():
            texts = {share: getattr(reason, field) for share, reason in shares.items()}
            whens = [f"{share} THEN {sql.text(text)}" for share, text in texts.items() if text]
            results[column] = case(whens, sql.text(None), largest)
    return results


def _pulls(sql: Writer, walker: Walker, cards: list[Card], label: str | int) -> list[str]:
    """As `explain._pulls`."""
    assert walker.shifts is not None
    labels, sharpness = walker.labels.tolist(), walker.calibrator.sharpness[:, 0]
    biases, usual_points = walker.biases[:, 0] + walker.shifts, [sum(card.usual.values()) for card in cards]
    usual = np.clip((np.take(usual_points, walker.cards) + biases) * sharpness, -FAR, FAR)

    def by_class(written: Callable[[int], str]) -> str:
        if isinstance(label, int):
            return written(label)
        *others, last = sorted(set(labels))
        return case([f"{code} THEN {written(code)}" for code in others], written(last), label)

    if len(set(labels)) == len(labels) == 2 and abs(usual[0]) < FAR:  # one step, which has the whole lead
        return [sql.let("pull", "0", by_class(lambda code: number(sharpness[0] * (1 if code == labels[0] else -1))))]
    logits = [
        sql.let(
            "clears", str(k), sql.held(f"({plus(cards[card].points, biases[k])}) * {number(sharpness[k])}", -FAR, FAR)
        )
        for k, card in enumerate(walker.cards.tolist())
    ]

    # Steps in a row that give one class count as their best, which is then worked out once for all classes.
    runs = [list(steps) for _, steps in groupby(range(len(logits)), labels.__getitem__)]
    of_runs, is_named = [labels[run[0]] for run in runs] + labels[-1:], 2**MAX_CARDS * len(runs) <= MAX_NAMED

    def lead_with(name: str, own: list[str]) -> str:
        bests = [sql.greatest([own[step] for step in run]) for run in runs]
        bests = [sql.let("best", name, best) if is_named and best not in own else best for best in bests]
        return sql.let("lead", name, by_class(lambda code: lead_of(sql, code, of_runs, bests, FAR)))

    def step_with(value: str, candidates: dict[int, str], otherwise: int) -> str:
        whens = "".join(f" WHEN {logit} THEN {step}" for step, logit in candidates.items())
        return f"CASE {value}{whens} ELSE {otherwise} END" if whens else str(otherwise)

    def deciding(code: int) -> str:
        return step_with(lead, {k: logit if labels[k] == code else f"-{logit}" for k, logit in enumerate(logits)}, 0)

    def best(code: int) -> str:
        own = {k: logit for k, logit in enumerate(logits) if labels[k] == code}
        return step_with(sql.greatest(list(own.values())), own, -1)

    lead = lead_with("of_row", logits)
    plane = sql.let("step", "deciding", by_class(deciding))
    coalitions, credits = coalitions_of(len(cards))
    ranks = _ranks(sql, cards, logits, plane, sql.let("step", "best", by_class(best))) if len(cards) > MAX_CARDS else []
    # Arithmetic on flags takes a third of the time that a CASE for each step of each set does.
    flags = [
        [sql.let(rank, f"is_{r}", sql.double(f"CASE WHEN {rank} = {r} THEN 1 ELSE 0 END")) for r in range(MAX_CARDS)]
        for rank in ranks
    ]
    leads = []
    for held in coalitions[:-1]:
        mixed = []
        for logit, value, card in zip(logits, map(number, usual), walker.cards.tolist(), strict=True):
            if ranks:
                mixed.append(f"({logit} + ({value} - {logit}) * {total(list(compress(flags[card], ~held)))})")
            else:
                mixed.append(logit if held[card] else f"({value})")
        leads.append(lead_with("".join(map(str, held.astype(int))), mixed))
    values = [
        total([f"{number(credit)} * {each}" for credit, each in zip(own, [*leads, lead], strict=True)])
        for own in credits
    ]
    if ranks:
        whens = [f"{rank} THEN {sql.let('value', str(rank), value)}" for rank, value in enumerate(values)]
        values = [case(whens, "0", rank) for rank in ranks]

    pulls = []
    for card, value, points in zip(cards, values, usual_points, strict=True):
        move = f"({plus(card.points, -points)})"
        slopes = [f"{plane} = {k} THEN SIGN({lead} * {logits[k]}) * {number(sharpness[k])}" for k in card.steps]
        pulls.append(
            sql.let("pull", str(card.steps[0]), case([f"ABS{move} > 1e-9 THEN {value} / {move}", *slopes], "0"))
        )
    return pulls


def _ranks(sql: Writer, cards: list[Card], logits: list[str], plane: str, best: str) -> list[str]:
    """Each scorecard's, from 0: the deciding one, the class's best, and then those nearest to claiming the row."""
    nearness = []
    for card in cards:
        steps = list(map(str, card.steps))
        whens = [f"{among(plane, steps)} THEN {number(3 * FAR)}", f"{among(best, steps)} THEN {number(2 * FAR)}"]
        nearness.append(sql.let("nearness", steps[0], case(whens, sql.greatest([logits[k] for k in card.steps]))))
    ranks = []
    for place, own in enumerate(nearness):
        ahead = [f"{other} >= {own}" for other in nearness[:place]] + [
            f"{other} > {own}" for other in nearness[place + 1 :]
        ]
        ranks.append(
            sql.let(
                "rank", str(cards[place].steps[0]), total([f"CASE WHEN {each} THEN 1 ELSE 0 END" for each in ahead])
            )
        )
    return ranks
