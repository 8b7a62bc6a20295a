"""The promotion rule: an alias moves only from where it was seen, and on grounds that hold."""

from sqlalchemy.orm import Session

from lunecut.app.releases.aliases import set_alias
from lunecut.errors import Conflict
from lunecut.store.aliases import get_alias
from lunecut.store.revision import begin_change
from lunecut.wire.aliases import Alias, Target
from lunecut.wire.comparison import Comparison, Promotion, PromotionRequest, RequiredGain


def grounds_to_show(seen: Alias, asked: PromotionRequest) -> RequiredGain | None:
    """What the version must gain over the alias's own. Nothing if it is that already, as after a lost reply."""
    if seen.version == asked.version:
        return None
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
    current, version = get_alias(session, seen.model, seen.alias), asked.version
    _require_at(current, seen.version)
    canary = current.canary if current.canary and current.canary.version != version else None
    target = Target(version=version, canary=canary, shadow=None if current.shadow == version else current.shadow)
    return Promotion(**dict(set_alias(session, seen.model, seen.alias, target, force)), comparison=comparison)


def _require_at(alias: Alias, version: int) -> None:
    if alias.version != version:
        cause = f"The alias {alias.alias!r} now means version {alias.version}, not {version}."
        raise Conflict(cause, "Look at the alias again.", if_version=[str(alias.version)]).coded("alias_moved")


def _require_gain(comparison: Comparison, grounds: RequiredGain) -> None:
    difference, rows = comparison.metrics.get(grounds.metric), f"{comparison.rows:,} rows"
    if difference is None or difference.interval is None:
        cause = f"The {rows} are too few, or of too few classes, to compare {grounds.metric} on."
    elif (interval := difference.interval).low <= grounds.min_gain:
        cause = (
            f"On {rows}, version {comparison.challenger} gains {difference.gain:+.4f} in {grounds.metric} over "
            f"version {comparison.champion}, within {interval.low:+.4f} to {interval.high:+.4f}. That is not surely "
            f"above {grounds.min_gain:g}."
        )
    else:
        return
    raise Conflict(cause, "The alias stays as it is.", evidence=()).coded("not_better")
