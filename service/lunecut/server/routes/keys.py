"""Named keys, and the audit trail."""

from typing import Annotated

from fastapi import Body, Path, Query, Request

from lunecut.app import keys
from lunecut.server.routing import API, Cursor, Served, new_router
from lunecut.store import keys as stored
from lunecut.wire.keys import AuditEntry, Identity, IssuedKey, Key, NewKey
from lunecut.wire.names import MODEL_NAME
from lunecut.wire.paging import PAGE, Page, PageSize

router = new_router(API, "Keys")
KeyName = Annotated[str, Path(pattern=f"^{MODEL_NAME}$", examples=["churn-ci"])]
Author = Annotated[str | None, Query(pattern=r"^[ -~]{1,100}$", description="Only those of the key with this name.")]
EXAMPLES = [{"name": "churn-ci", "role": "write", "models": ["churn*"], "datasets": ["churn*"]}]


@router.get("/whoami")
async def whoami(request: Request) -> Identity:
    """The caller's own key: its name, its role and its limits."""
    name, roles, key_scope = request.scope["caller"]
    return Identity(name=name, role=roles[-1], **key_scope._asdict() if key_scope else {})


@router.post("/keys", status_code=201)
async def create_key(service: Served, new: Annotated[NewKey, Body(examples=EXAMPLES)]) -> IssuedKey:
    """The reply is the only place where the secret is shown. Every replica accepts it within a second."""
    issued = await service.write(keys.issue_key, new, bool(service.settings.api_keys))
    await service.refresh_keys()
    return issued


@router.get("/keys")
async def list_keys(service: Served, cursor: Cursor = None, limit: PageSize = PAGE) -> Page[Key]:
    """By name, revoked ones too. The keys in the environment are not listed."""
    return await service.read(stored.list_keys, cursor, limit)


@router.delete("/keys/{name}", status_code=204)
async def revoke_key(service: Served, name: KeyName) -> None:
    """This process refuses the key at once, and every other within a second."""
    await service.erase(keys.revoke_key, name, bool(service.settings.api_keys))
    await service.refresh_keys()


@router.get("/audit")
async def list_changes(
    service: Served, author: Author = None, cursor: Cursor = None, limit: PageSize = PAGE
) -> Page[AuditEntry]:
    """Every request that wrote something, with its key's name. Newest first."""
    return await service.read(stored.list_audit, author, cursor, limit)
