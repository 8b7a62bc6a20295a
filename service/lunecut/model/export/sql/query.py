"""From points to the answers: an expression that gives a row's label, or a whole query that gives them all."""

import numpy as np

from lunecut.core.options.exporting import USUAL_REASONS, SqlOptions
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.explain import named_class
from lunecut.model.export import free_name, refuse_text
from lunecut.model.export.sql.points import MAX_NAMED, MAX_NESTING, card_columns, lead_of
from lunecut.model.export.sql.reasons import reason_results, why_no_reasons
from lunecut.model.export.sql.writer import Writer, among, case, looked_up, number, plus, total
from lunecut.model.probabilities import FAR, Odds
from lunecut.model.scale import LEAST_CHANCE, score_line
from lunecut.model.soft_list import LEAD, MAX_LOGIT, MIN_LOGIT, SoftShares
from lunecut.model.walk import Walker

LEAST_LOG = -300  # of a part that is multiplied further, since Postgres fails on a product that underflows


def to_sql(model: DecisionList, options: SqlOptions, version: int | None = None) -> str:
    refuse_text(model, "SQL")
    sql, walker = Writer(options.dialect, options.table, (feature.name for feature in model.features)), Walker(model)
    cards = card_columns(sql, model)
    answers = _Answers(sql, walker, [cards[card].points for card in walker.cards.tolist()])
    if options.table is None:
        return sql.expression(answers.label)

    results = {"label": answers.label}
    results |= {f"probability_{name}": chance for name, chance in zip(model.classes, answers.chances, strict=True)}
    results |= {"confidence": answers.confidence, "step": answers.step}
    if version is not None:
        results["version"] = str(version)
    if scale := model.scale:
        rest = list(answers.chances)
        own = rest.pop(model.classes.index(scale.label))
        odds = " / ".join(sql.greatest([chance, number(LEAST_CHANCE)]) for chance in (own, total(rest)))
        start, slope = score_line(scale)
        results["score"] = f"{number(start)} + {number(slope)} * LN({odds})"

    named, remark = named_class(walker, options.reasons_for), ""
    if count := USUAL_REASONS if options.reasons is None else options.reasons:
        if not (cause := why_no_reasons(walker, cards, named)):
            results |= reason_results(sql, walker, cards, answers.code if named is None else named, count)
        elif options.reasons or named is not None:
            raise InvalidInput(f"{cause} Ask the service or the JSON export for them.")
        else:
            remark = f"-- {cause}\n"
    return remark + sql.query(_renamed(results, options.prefix, model))


def _renamed(results: dict[str, str], prefix: str, model: DecisionList) -> dict[str, str]:
    """A name that a feature or an earlier result has, in any letter case, gains underscores."""
    taken, renamed = {feature.name.lower() for feature in model.features}, {}
    for name, result in results.items():
        wanted = (prefix + name).lower()
        taken.add(free := free_name(wanted, taken))
        renamed[prefix + name + free.removeprefix(wanted)] = result
    return renamed


class _Answers:
    """The columns or expressions of the walk and the probabilities, from those of each step's points."""

    def __init__(self, sql: Writer, walker: Walker, points: list[str]) -> None:
        self.sql, self.model, self.labels = sql, walker.model, walker.labels.tolist()
        model, biases, sharpness = walker.model, walker.biases[:, 0], walker.calibrator.sharpness[:, 0]
        sql.section("walk", "The first step whose cut-off the row passes claims it. The last is the default.")
        cut_offs = -biases if walker.shifts is None else -biases - walker.shifts
        claims = [f"{own} > {number(cut_offs[step])} THEN {step}" for step, own in enumerate(points)]
        self.step = sql.let("step", "first", case(claims, str(len(points))))

        sql.section("chances", "Each step's margin in log odds, and from these the chance of each class.")
        self.logits = [
            self._of_step("log_odds", step, f"({plus(own, biases[step])}) * {number(sharpness[step])}")
            for step, own in enumerate(points)
        ]
        if isinstance(model.calibration, Odds):
            self.chances = self._by_leads(model.calibration)
        else:
            self.chances = self._by_soft_shares(model.calibration)

        sql.section("labels", "The class of the step, by its place among the classes.")
        # Cut-offs cannot say that a class is always or never given.
        if model.decision and (walker.shifts is None or np.abs(walker.shifts * sharpness).max() > FAR - 1):
            self.step = self._overruled(model.decision)
        self.code = sql.let("class", "given", self._by_step(list(map(str, self.labels))))
        if isinstance(model.calibration, SoftShares) and not model.decision:
            self.chances = self._moved()
        self.confidence = self._by_step([self.chances[label] for label in self.labels])
        self.label = self._by_step([sql.text(model.classes[label]) for label in self.labels])
        if doubt := model.doubt:
            is_doubted = f"{self.confidence} < {number(doubt.threshold)}"
            self.label = case([f"{is_doubted} THEN {sql.text(doubt.otherwise)}"], self.label)

    def _by_step(self, results: list[str]) -> str:
        others = {str(step): result for step, result in enumerate(results) if result != results[-1]}
        return case(looked_up(self.step, others), results[-1])

    def _of_step(self, stem: str, step: int, expression: str) -> str:
        return self.sql.let(stem, str(step), expression) if len(self.labels) <= MAX_NAMED else f"({expression})"

    def _of_classes(self, stem: str, expressions: dict[int, str]) -> dict[int, str]:
        return {code: self.sql.let(stem, self.model.classes[code], each) for code, each in expressions.items()}

    def _by_leads(self, odds: Odds) -> list[str]:
        """As `Leads.chances`."""
        sql, given = self.sql, sorted(set(self.labels))
        found = given[:1] if len(given) == 2 else given
        leads = {code: sql.held(lead_of(sql, code, self.labels, self.logits, FAR), -FAR, FAR) for code in found}
        self.leads = self._of_classes("lead", leads)
        shares = {code: f"1 / (1 + EXP(-{lead}))" for code, lead in self.leads.items()}
        if len(given) == 2:
            self.leads[given[1]], shares[given[1]] = (
                f"-{self.leads[given[0]]}",
                f"1 / (1 + EXP({self.leads[given[0]]}))",
            )
        else:
            weights = self._of_classes("weight", shares)
            whole = sql.let("weight", "total", total([each for code, each in weights.items() if code != odds.apart]))
            left = "" if odds.apart is None else f" * (1 - {weights[odds.apart]})"
            shares = {code: each if code == odds.apart else f"{each} / {whole}{left}" for code, each in weights.items()}
        chances = {code: sql.double(number(floor)) for code, floor in enumerate(odds.floors)}
        for code, share in shares.items():
            span = number(max(1 - sum(odds.floors), 0.0))
            chances[code] = f"{number(odds.floors[code])} + {span} * {share}" if any(odds.floors) else share
        return list(self._of_classes("chance", chances).values())

    def _by_soft_shares(self, soft: SoftShares) -> list[str]:
        """As `SoftList.chances`, in logarithms."""
        sql, stops = self.sql, list[str]()
        self.log_parts = []
        for step, logit in enumerate(self.logits):
            held = self._of_step("held", step, sql.held(logit, MIN_LOGIT, MAX_LOGIT))
            if len(stops) >= MAX_NESTING:
                stops = [sql.let("stops", f"before_{step}", total(stops))]
            stops.append(self._of_step("stop", step, f"LN(1 + EXP({held}))"))
            self.log_parts.append(self._of_step("log_part", step, f"{held} - {total(stops)}"))
        self.log_parts.append(sql.let("log_part", "default", sql.double(f"-{total(stops)}")))
        parts = [f"EXP({sql.greatest([each, str(LEAST_LOG)])})" for each in self.log_parts]
        parts = [self._of_step("part", step, part) for step, part in enumerate(parts)]
        sizes = {}
        for code in range(len(self.model.classes)):
            size = total(
                [f"{number(row[code] / sum(row))} * {part}" for row, part in zip(soft.shares, parts, strict=True)]
            )
            sizes[code] = f"SQRT({size})" if soft.root else size
        sizes = self._of_classes("size", sizes)
        whole = sql.let("size", "total", total(list(sizes.values())))
        return list(self._of_classes("chance", {code: f"{size} / {whole}" for code, size in sizes.items()}).values())

    def _moved(self) -> list[str]:
        """Towards the label, until it just leads."""
        sql, own = self.sql, self._by_step([self.chances[label] for label in self.labels])
        rivals = [f"CASE WHEN {self.code} = {code} THEN 0 ELSE {each} END" for code, each in enumerate(self.chances)]
        lead = sql.let("chance", "lead", sql.least([f"{own} - {sql.greatest(rivals)}", "0.5"]))
        move = sql.let("chance", "move", sql.greatest([f"({LEAD} * (2 + {lead}) - {lead}) / (1 - {lead})", "0"]))
        return [
            f"({each} + {move} * (CASE WHEN {self.code} = {code} THEN 1 ELSE 0 END - {each}))"
            for code, each in enumerate(self.chances)
        ]

    def _overruled(self, decision: OperatingPoint) -> str:
        """As `Walker.steps`: the first claim if it is on the decision's side, and else the likeliest step there."""
        sql, sides = self.sql, []
        for is_flagged in (True, False):
            steps = [step for step, label in enumerate(self.labels) if (label == decision.label) == is_flagged]
            if isinstance(self.model.calibration, Odds):
                nearness = {step: self.leads[self.labels[step]] for step in steps}
            else:
                nearness = {step: self.log_parts[step] for step in steps}
            most = sql.let("nearest", "side", sql.greatest(list(dict.fromkeys(nearness.values()))))
            whens = [f"{among(self.step, map(str, steps))} THEN {self.step}"]
            for step in steps:
                # Of a class's steps, the first that the row clears by its lead is the one that decides it.
                is_decided = isinstance(self.model.calibration, Odds) and step < len(self.logits)
                clears = f" AND ({self.logits[step]} >= {most} OR {most} = {-FAR})" if is_decided else ""
                whens.append(f"{nearness[step]} = {most}{clears} THEN {step}")
            sides.append(case(whens, str(steps[-1])))
        is_likely = f"{self.chances[decision.label]} >= {number(decision.threshold)}"
        return sql.let("step", "decided", case([f"{is_likely} THEN {sides[0]}"], sides[1]))
