"""Releases: promote, canary, roll back."""

from typing import Annotated

from fastapi import Body, Query
from sqlalchemy.orm import Session

from lunecut.api.routing import (
    API,
    AliasName,
    Force,
    IdempotencyKey,
    ModelName,
    NumberCursor,
    Served,
    new_router,
)
from lunecut.store import aliases
from lunecut.store.idempotency import idempotency_of, once
from lunecut.wire.aliases import Alias, AliasEvent, AliasState, Target, VersionNumber
from lunecut.wire.paging import PAGE, Page, PageSize

router = new_router(f"{API}/models/{{name}}/aliases/{{alias}}", "Releases")
EXAMPLES = [{"version": 1}, {"version": 1, "canary": {"version": 2, "share": 0.1}, "shadow": 3}]


@router.get("")
async def get_alias(service: Served, name: ModelName, alias: AliasName) -> AliasState:
    """The version that it means, its canary, and where a rollback leads."""
    return await service.read(aliases.get_alias, name, alias)


@router.put("")
async def set_alias(
    service: Served,
    name: ModelName,
    alias: AliasName,
    target: Annotated[Target, Body(examples=EXAMPLES)],
    force: Force = False,
) -> Alias:
    """This process follows at once, and every other within a second."""
    for version in target.in_use():
        await service.catalog.find(name, version)
    changed = await service.write(aliases.set_alias, name, alias, target, force)
    await service.catalog.refresh()
    return changed


@router.delete("", status_code=204)
async def delete_alias(service: Served, name: ModelName, alias: AliasName) -> None:
    """Its versions and its history stay."""
    await service.write(aliases.delete_alias, name, alias)
    await service.catalog.refresh()


@router.post("/rollback")
async def roll_back(
    service: Served,
    name: ModelName,
    alias: AliasName,
    to: Annotated[VersionNumber | None, Query(description="Refuse unless it leads to this version.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Alias:
    """Ends the canary if there is one. Otherwise goes back a version, and one more with each further call."""

    def work(session: Session) -> str:
        idempotency = idempotency_of(idempotency_key, "rollback", name, alias, to)
        return once(session, idempotency, lambda: aliases.roll_back(session, name, alias, to).model_dump_json())

    if earlier := (await service.read(aliases.get_alias, name, alias)).rollback_to:
        await service.catalog.find(name, earlier)
    changed = Alias.model_validate_json(await service.write(work))
    await service.catalog.refresh()
    return changed


@router.get("/history")
async def get_alias_history(
    service: Served, name: ModelName, alias: AliasName, cursor: NumberCursor = None, limit: PageSize = PAGE
) -> Page[AliasEvent]:
    """Newest first."""
    return await service.read(aliases.alias_history, name, alias, cursor, limit)
