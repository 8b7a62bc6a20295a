"""The promotion rule: an alias moves only from where it was seen, and on grounds that hold."""

from sqlalchemy.orm import Session

from lunecut.app.releases.aliases import set_alias
from lunecut.errors import Conflict
from lunecut.store.aliases import find_alias, get_alias
from lunecut.store.revision import begin_change
from lunecut.wire.aliases import Alias, Target
from lunecut.wire.comparison import Comparison, Promotion, PromotionRequest, RequiredGain


def alias_to_move(session: Session, model: str, alias: str, asked: PromotionRequest) -> Alias:
    """A version that beats a model outside Lunecut may be the first that an alias means."""
    if asked.grounds and asked.grounds.champion_column and not asked.if_version:
        return find_alias(session, model, alias) or Alias(model=model, alias=alias, version=asked.version)
    return get_alias(session, model, alias)


def grounds_to_show(seen: Alias, asked: PromotionRequest) -> RequiredGain | None:
    """What the version must gain. Nothing over itself, if the alias means it already, as after a lost reply."""
    if seen.version == asked.version:
        return asked.grounds if asked.grounds and asked.grounds.champion_column else None
    _require_at(seen, asked.if_version or seen.version)
    return asked.grounds


def promote(
    session: Session, seen: Alias, asked: PromotionRequest, comparison: Comparison | None, force: bool
) -> Promotion:
    """`seen` is the alias as it was before the comparison. A canary or shadow of some other version stays."""
    if grounds := grounds_to_show(seen, asked):
        assert comparison is not None
        _require_gain(comparison, grounds)
    begin_change(session)
    current, version = alias_to_move(session, seen.model, seen.alias, asked), asked.version
    _require_at(current, seen.version)
    canary = current.canary if current.canary and current.canary.version != version else None
    target = Target(version=version, canary=canary, shadow=None if current.shadow == version else current.shadow)
    return Promotion(**dict(set_alias(session, seen.model, seen.alias, target, force)), comparison=comparison)


def _require_at(alias: Alias, version: int) -> None:
    if alias.version != version:
        cause = f"The alias {alias.alias!r} now means version {alias.version}, not {version}."
        raise Conflict(cause, "Look at the alias again.", if_version=[str(alias.version)]).coded("alias_moved")


def _require_gain(comparison: Comparison, grounds: RequiredGain) -> None:
    if comparison.is_lopsided:
        raise Conflict(
            f"{comparison.warnings[0]} Rows that the champion's answers chose flatter any challenger.",
            "Send outcomes for every kind of answer, set until to leave out rows whose outcomes are still to come, "
            "or name a dataset_id.",
            evidence=(),
        ).coded("lopsided_outcomes")
    difference, rows = comparison.metrics.get(grounds.metric), f"{comparison.rows:,} rows"
    if difference is None and comparison.champion_column and comparison.metrics:
        cause = f"A column of scores has no {grounds.metric}. It has {', '.join(comparison.metrics)}."
    elif grounds.metric in ("answered_share", "answered_accuracy") and difference is None and comparison.rows:
        cause = f"To compare {grounds.metric}, a version's decision needs otherwise, and both must answer some rows."
    elif difference is None or difference.interval is None:
        cause = f"The {rows} are too few, or of too few classes, to compare {grounds.metric} on."
    elif (interval := difference.interval).low <= grounds.min_gain:
        cause = (
            f"On {rows}, version {comparison.challenger} gains {difference.gain:+.4f} in {grounds.metric} over "
            f"{comparison.champion_text()}, within {interval.low:+.4f} to {interval.high:+.4f}. That is not surely "
            f"above {grounds.min_gain:g}."
        )
    else:
        return
    raise Conflict(cause, "The alias stays as it is.", evidence=()).coded("not_better")
