"""Releases: set an alias, roll it back, watch for drift, compare two versions, and promote on those grounds."""

from typing import Annotated

from fastapi import Body, Query, Request
from sqlalchemy.orm import Session

from lunecut.app.releases import aliases, gate
from lunecut.core.processes import ProcessPool
from lunecut.server import tasks
from lunecut.server.routing import (
    API,
    AliasName,
    Force,
    IdempotencyKey,
    ModelName,
    NumberCursor,
    PathVersion,
    Served,
    computed_by,
    is_large_dataset,
    new_router,
)
from lunecut.serving.drift import Stretch, drift_of
from lunecut.store import aliases as stored
from lunecut.store.idempotency import idempotency_of, once
from lunecut.store.refusals import count_refusals
from lunecut.wire.aliases import Alias, AliasEvent, AliasState, Target, VersionNumber
from lunecut.wire.comparison import (
    Comparison,
    ComparisonQuery,
    Contest,
    Promotion,
    PromotionRequest,
    RowSource,
)
from lunecut.wire.drift import Drift, DriftQuery
from lunecut.wire.names import PRODUCTION
from lunecut.wire.paging import PAGE, Page, PageSize

router = new_router(f"{API}/models/{{name}}", "Releases")
TARGET_EXAMPLES = [{"version": 1}, {"version": 1, "canary": {"version": 2, "share": 0.1}, "shadow": 3}]
IfRevision = Annotated[
    int | None, Query(ge=0, description="Refuse unless the alias is still at this `revision`, or for 0 is absent.")
]
PROMOTION_EXAMPLES = [{"version": 2, "if_version": 1, "evidence": {"metric": "roc_auc"}}]


@router.get("/aliases/{alias}")
async def get_alias(service: Served, name: ModelName, alias: AliasName) -> AliasState:
    """The version that it means, its canary, and where a rollback leads."""
    return await service.read(aliases.state_of, name, alias)


@router.put("/aliases/{alias}")
async def set_alias(
    service: Served,
    name: ModelName,
    alias: AliasName,
    target: Annotated[Target, Body(examples=TARGET_EXAMPLES)],
    force: Force = False,
    if_revision: IfRevision = None,
) -> Alias:
    """This process follows at once, and every other within a second."""
    for version in target.in_use():
        await service.catalog.find(name, version)
    await service.store_omissions()
    changed = await service.write(aliases.set_alias, name, alias, target, force, if_revision)
    await service.catalog.refresh()
    return changed


@router.delete("/aliases/{alias}", status_code=204)
async def delete_alias(service: Served, name: ModelName, alias: AliasName) -> None:
    """Its versions and its history stay."""
    await service.write(stored.delete_alias, name, alias)
    await service.catalog.refresh()


@router.post("/aliases/{alias}/rollback")
async def roll_back(
    service: Served,
    name: ModelName,
    alias: AliasName,
    to: Annotated[VersionNumber | None, Query(description="Refuse unless it leads to this version.")] = None,
    if_revision: IfRevision = None,
    idempotency_key: IdempotencyKey = None,
) -> Alias:
    """Ends the canary if there is one. Otherwise goes back a version, and one more with each further call."""

    def work(session: Session) -> str:
        idempotency = idempotency_of(idempotency_key, "rollback", name, alias, to, if_revision)
        return once(
            session, idempotency, lambda: aliases.roll_back(session, name, alias, to, if_revision).model_dump_json()
        )

    if earlier := (await service.read(aliases.state_of, name, alias)).rollback_to:
        await service.catalog.find(name, earlier)
    changed = Alias.model_validate_json(await service.write(work))
    await service.catalog.refresh()
    return changed


@router.get("/aliases/{alias}/history")
async def get_alias_history(
    service: Served, name: ModelName, alias: AliasName, cursor: NumberCursor = None, limit: PageSize = PAGE
) -> Page[AliasEvent]:
    """Newest first."""
    return await service.read(stored.alias_history, name, alias, cursor, limit)


@router.get("/versions/{version}/drift")
async def get_drift(
    service: Served, request: Request, name: ModelName, version: PathVersion, asked: Annotated[DriftQuery, Query()]
) -> Drift:
    """How far its scores, and each feature's points, are spread otherwise than in training."""
    if asked.dataset_id or asked.since or asked.until or service.catalog.logs.get(name):
        is_large, pool = await _prepared(service, name, asked)
        found = await computed_by(request, tasks.drift.drift, name, version, asked, is_large=is_large, pool=pool)
    else:
        loaded = await service.catalog.find(name, version)
        (traffic := loaded.traffic).settle()
        found = drift_of(version, "process", loaded.features, traffic.reference, list(map(Stretch, traffic.recent)))
    if asked.dataset_id:
        return found
    await service.store_refusals()
    requests, latest = await service.read(count_refusals, name, asked)
    return found.model_copy(update={"refused_requests": requests, "last_refused_at": latest})


@router.get("/comparison")
async def compare_versions(
    service: Served, request: Request, name: ModelName, asked: Annotated[ComparisonQuery, Query()]
) -> Comparison:
    """Two versions on the same rows: each figure's gain, with its interval. Nothing is stored."""
    champion = asked.champion
    if not (champion or asked.champion_column):
        champion = (await service.read(stored.get_alias, name, PRODUCTION)).version
    return await _compared(service, request, name, champion, asked.challenger, asked)


@router.post("/aliases/{alias}/promote")
async def promote(
    service: Served,
    request: Request,
    name: ModelName,
    alias: AliasName,
    asked: Annotated[PromotionRequest, Body(examples=PROMOTION_EXAMPLES)],
    force: Force = False,
) -> Promotion:
    """Moves the alias if the conditions hold, and is a 409 otherwise. A canary or shadow of another version stays."""
    seen, comparison = await service.read(gate.alias_to_move, name, alias, asked), None
    await service.catalog.find(name, asked.version)
    if grounds := gate.grounds_to_show(seen, asked):
        champion = None if grounds.champion_column else seen.version
        comparison = await _compared(service, request, name, champion, asked.version, grounds)
    await service.store_omissions()
    promotion = await service.write(gate.promote, seen, asked, comparison, force)
    await service.catalog.refresh()
    return promotion


async def _compared(
    service: Served, request: Request, name: str, champion: int | None, challenger: int, rows: Contest
) -> Comparison:
    is_large, pool = await _prepared(service, name, rows)
    return await computed_by(
        request, tasks.comparison.compare, name, champion, challenger, rows, is_large=is_large, pool=pool
    )


async def _prepared(service: Served, name: str, rows: RowSource) -> tuple[bool, ProcessPool | None]:
    """Whether reading the rows is large work, and where it is done if not by a helper."""
    if rows.dataset_id:
        return await is_large_dataset(service, rows.dataset_id), None
    return False, await service.prediction_log.ready(name)
